"""File operations that stay safe under crashes and concurrent processes."""

import fcntl
import os
from collections.abc import AsyncGenerator, Generator, Iterable
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from pathlib import Path


def write_atomically(
    path: Path, content: bytes | Iterable[bytes], mode: int = 0o600, *, replace: bool = True
) -> None:
    """After a crash, `path` holds all of its old content or all of the new.

    Without `replace`, a file that is already there raises FileExistsError.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".ouroboros-{os.urandom(6).hex()}.tmp")
    try:
        with os.fdopen(os.open(scratch, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.writelines([content] if isinstance(content, bytes) else content)
            file.flush()
            os.fsync(file.fileno())
        if replace:
            scratch.replace(path)
        else:
            path.hardlink_to(scratch)
    except OSError as error:
        error.filename, error.filename2 = (
            str(path),
            None,
        )  # The scratch file means nothing to a user.
        raise
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def locked(path: Path, *, wait: bool = True, shared: bool = False) -> Generator[int]:
    """Hold an advisory lock, which the system releases however this process ends.

    Without `wait`, a lock held elsewhere raises BlockingIOError. Yields the lock's descriptor:
    a child that inherits it holds the lock too.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        kind = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
        fcntl.flock(file, kind if wait else kind | fcntl.LOCK_NB)
        yield file.fileno()


def remove_tree(folder: Path) -> None:
    """Remove a folder of ours, also where a tool made parts of it read-only (Go's cache does)."""
    if folder.is_symlink() or not folder.is_dir():
        folder.unlink(missing_ok=True)
        return
    with suppress(OSError):
        folder.rmdir()
        return
    import shutil

    with suppress(PermissionError):
        shutil.rmtree(folder)
        return
    folder.chmod(0o700)
    for parent, names, _ in os.walk(folder):
        for child in (Path(parent, name) for name in names):
            if not child.is_symlink():
                child.chmod(0o700)
    shutil.rmtree(folder)


@asynccontextmanager
async def locked_in_turn(path: Path) -> AsyncGenerator[int]:
    """Waits without blocking the event loop, on which the lock's holder may depend."""
    import asyncio  # Too slow to import for the commands that need no loop.

    with ExitStack() as held:
        while True:
            with suppress(BlockingIOError):
                descriptor = held.enter_context(locked(path, wait=False))
                break
            await asyncio.sleep(0.01)
        yield descriptor


def given_path(cwd: Path, text: str) -> Path:
    """A path from an argument. A tool call has no shell to expand its `~`."""
    return cwd / os.path.expanduser(text)  # noqa: PTH111 (an unknown ~user must not raise)
