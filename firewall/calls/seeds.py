"""Capabilities `seed` and `handoff`. Every Seed that is stored here is marked as the plugin's."""

import asyncio
import hashlib
import shlex
from base64 import b64decode
from contextlib import suppress
from pathlib import Path

from ...kernel.errors import BadInput
from ...kernel.files import write_atomically
from ...kernel.seed.files import LoadedSeed, load_seed, parse_seed, save_seed
from ...kernel.seed.model import Seed
from ...plugins.sdk.ouroboros_plugin import Invalid, NotFound, Object, encode
from .session import CallSession, error_text

# A Seed at the size limit takes seconds to read or write. These do that in a thread, so that the
# plugin's timeout and Ctrl-C are still heard.


async def given_seed(content: str | Object) -> LoadedSeed:
    text = content if isinstance(content, str) else encode(content).decode()
    try:
        return await asyncio.to_thread(parse_seed, text, "Seed")
    except BadInput as error:
        raise Invalid(error_text(error)) from None


async def stored_seed(session: CallSession, id: str) -> Seed:
    """The SDK's `Gate` has already refused an `id` that would lead out of the folder."""
    path = session.context.home.seeds / f"{id}.yaml"
    if not path.is_file():
        raise NotFound(f"There is no Seed `{id}`.")
    return (await asyncio.to_thread(load_seed, path)).seed


async def save_marked(session: CallSession, seed: Seed) -> Path:
    origin = f"plugin:{session.plugin}"
    return await asyncio.to_thread(save_seed, seed, session.context.home, origin)


class Seeds:
    def __init__(self, session: CallSession) -> None:
        self._session = session

    async def validate(self, seed: str | Object) -> Object:
        understood, warnings = await given_seed(seed)
        return {"seed": understood.model_dump(mode="json"), "warnings": warnings}

    async def read(self, id: str) -> Object:
        return {"seed": (await stored_seed(self._session, id)).model_dump(mode="json")}

    async def save(self, seed: str | Object) -> Object:
        understood, warnings = await given_seed(seed)
        return {"id": (await save_marked(self._session, understood)).stem, "warnings": warnings}


class Handoff:
    def __init__(self, session: CallSession) -> None:
        self._session = session

    async def seed(self, seed: str | Object) -> Object:
        understood, warnings = await given_seed(seed)
        path = await save_marked(self._session, understood)
        goal = self._session.redacted(understood.goal, 100)
        self._announce(f"a Seed: {goal}\n  To review and run it: ooo run {shlex.quote(str(path))}")
        return {"id": path.stem, "warnings": warnings}

    async def artifact(self, name: str, text: str | None = None, base64: str = "") -> Object:
        content = b64decode(base64) if text is None else text.encode()
        # As a plain file, a Seed would lack the mark that makes `run` ask first.
        with suppress(Invalid, UnicodeDecodeError):
            await self.seed(content.decode("utf-8-sig"))
            return {}
        # A folder for each content, so that nothing that was handed off is ever replaced.
        folder = self._session.context.home.path / "handoffs" / self._session.plugin
        path = folder / hashlib.sha256(content).hexdigest()[:12] / name
        with suppress(FileExistsError):
            write_atomically(path, content, replace=False)
        self._announce(f"a file: {path}")
        return {}

    def _announce(self, what: str) -> None:
        self._session.tell_later(f"{self._session.plugin} handed you {what}")
