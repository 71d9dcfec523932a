"""Discards large folders without making the user wait."""

import asyncio
import os
import sys
from contextlib import suppress
from pathlib import Path

from ..files import locked, remove_tree
from ..home import Home
from ..process.detached import start_detached
from ..utf8 import own_module

# A folder with no more entries than this goes sooner than a process would start.
_SMALL = 4000


async def discard(folder: Path, home: Home) -> None:
    """`folder` lies in the home. It is gone from its place on return."""
    if not os.path.lexists(folder):
        return
    if _is_small(folder):
        await asyncio.to_thread(remove_tree, folder)
        return
    home.trash.mkdir(exist_ok=True)
    folder.rename(home.trash / os.urandom(6).hex())
    argv = [*own_module(__name__), str(home.path)]
    await start_detached(argv, cwd=Path("/"), stdin=b"", log=Path(os.devnull), pass_fds=())


def empty_trash(home: Home) -> None:
    """Also of what a remover that was killed has left."""
    if home.trash.exists():
        with locked(home.path / "trash.lock"):
            for entry in home.trash.iterdir():
                with suppress(OSError):
                    remove_tree(entry)


def _is_small(folder: Path) -> bool:
    count = 0
    for _, folders, files in os.walk(folder):
        count += len(folders) + len(files)
        if count > _SMALL:
            return False
    return True


if __name__ == "__main__":
    os.nice(10)
    empty_trash(Home(Path(sys.argv[1])))
