"""A project's own commands, from `.ouroboros/mechanical.toml`."""

import re
import tomllib
from pathlib import Path

from pydantic import ConfigDict, Field, ValidationError

from ..documents import read_text
from ..errors import BadInput
from ..frozen import Frozen
from ..seed.model import Check, Criterion
from ..settings import Settings
from ..text import did_you_mean, syntax_hint
from ..workspace.environment import is_setup_command
from .verdicts import Subject

MECHANICAL_FILE = Path(".ouroboros", "mechanical.toml")
COMMANDS = ("lint", "build", "test", "static", "coverage")


class Mechanical(Frozen):
    # A misspelt key would be a check that silently never runs.
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    setup: str | None = None
    lint: str = ""
    build: str = ""
    test: str = ""
    static: str = ""
    coverage: str = ""
    timeout: int = Field(default=300, ge=1)
    coverage_threshold: float = Field(default=0.7, ge=0, le=1)

    def commands(self) -> dict[str, str]:
        """All that are declared, the setup first."""
        setup = {"setup": self.setup} if self.setup and is_setup_command(self.setup) else {}
        return setup | self._checks()

    def subjects(self) -> list[Subject]:
        """Each command as an invariant, so that work which breaks one is sent back to mend it."""
        return [self._subject(name, command) for name, command in self._checks().items()]

    def _checks(self) -> dict[str, str]:
        return {name: getattr(self, name) for name in COMMANDS if getattr(self, name)}

    def _subject(self, name: str, command: str) -> Subject:
        least = self.coverage_threshold if name == "coverage" else None
        wanted = "succeeds" if least is None else f"reports at least {least:.0%}"
        description = f"The project's {name} command, `{command}`, {wanted}"
        return Subject(
            criterion=Criterion(id=f"@{name}", description=description, invariant=True),
            check=Check(command=command, least_coverage=least, timeout=self.timeout),
            source="project",
        )


def project_commands(folder: Path, settings: Settings) -> Mechanical:
    """The project's file, under the user's settings."""
    mechanical = read_mechanical(folder)
    setup = settings.setup or mechanical.setup
    return (mechanical if settings.stage1_enabled else Mechanical()).but(setup=setup)


def read_mechanical(folder: Path) -> Mechanical:
    path = folder / MECHANICAL_FILE
    if not path.is_file():
        return Mechanical()
    text = re.sub(r"\r\n?", "\n", read_text(path))
    try:
        return Mechanical.model_validate(tomllib.loads(text))
    except tomllib.TOMLDecodeError as error:
        hint = syntax_hint(text, "Mend that line, or run `ooo detect --force`.")
        raise BadInput(f"{path}: {error}", hint) from None
    except ValidationError as invalid:
        error = invalid.errors()[0]
        key = str(error["loc"][0])
        if error["type"] != "extra_forbidden":
            raise BadInput(f"{path}: `{key}`: {error['msg'].lower()}.") from None
        known = list(Mechanical.model_fields)
        hint = did_you_mean(key, known) or f"The keys are {', '.join(known)}."
        raise BadInput(f"{path}: there is no key `{key}`.", hint) from None
