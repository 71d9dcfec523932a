"""Capability `program`: commands of ours and of other plugins, each granted by its name."""

from contextvars import ContextVar

from ...kernel.errors import BadInput, NotConfirmed
from ...kernel.redaction import redact_data, redact_text
from ...plugins.reserved_names import RESERVED_NAMES
from ...plugins.sdk.ouroboros_plugin import Invalid, Object
from ..call import Call
from ..first_party import first_party_program
from .seeds import given_seed, save_marked
from .session import CallSession, error_text

_waiting: ContextVar[tuple[str, ...]] = ContextVar("waiting plugins", default=())


class Programs:
    def __init__(self, session: CallSession) -> None:
        self._session = session

    async def call(
        self,
        program: str,
        command: str,
        arguments: Object | None = None,
        argv: list[str] | None = None,
    ) -> Object:
        """The SDK's `Gate` has already refused the arguments that a plugin may not give."""
        session, chain = self._session, (*_waiting.get(), self._session.plugin)
        if len(chain) > len(set(chain)) or program in chain:
            raise Invalid(f"program.call: plugins may not call in a circle ({', '.join(chain)}).")
        is_ours = program in RESERVED_NAMES
        named = await self._as_ours(program, command, arguments or {}) if is_ours else {}
        token = _waiting.set(chain)
        try:
            result = await session.context.invoke(Call(program, command, named, argv or ()))
        except NotConfirmed as error:
            error.hint = f"To run it without being asked: ooo --yes {session.plugin} ..."
            raise
        except BadInput as error:
            session.tell_later(f"{session.plugin}'s call of {program}: {error_text(error)}")
            raise Invalid(f"`{program}` refused its arguments. The user is told why.") from None
        finally:
            _waiting.reset(token)
        data, text = redact_data(result.data), redact_text(result.text)
        return {"exit_code": result.exit_code, "data": data, "text": text}

    async def _as_ours(self, program: str, command: str, arguments: Object) -> Object:
        """A Seed is given by its content, and marked as the plugin's, so that the user is asked."""
        session, named = self._session, dict(arguments)
        if "seed" in named:
            named["seed"] = str(await save_marked(session, (await given_seed(named["seed"])).seed))
        manifest = first_party_program(program)
        declared = manifest and manifest.command(command)
        if declared and any(each.name == "yes" for each in declared.options):
            named["yes"] = session.assume_yes
        return named
