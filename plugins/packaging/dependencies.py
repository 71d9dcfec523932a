"""Locks a plugin's Python dependencies by hash, and installs them without running any of them."""

import json
import re
import sys
import tempfile
import venv
from collections.abc import Sequence
from pathlib import Path

from ...kernel import process
from ...kernel.documents import read_text
from ...kernel.errors import BadInput, OuroborosError
from ...kernel.files import write_atomically
from ...kernel.text import one_line
from ..environments import seal, site_packages
from ..manifest import Manifest
from .fetching import MAX_SECONDS

LOCK_FILE = "ouroboros.requirements.txt"
_OLDEST_PYTHON = "3.11"
_HEADING = "# Written by `ooo plugin pack`, for "
# A requirements file can also name indexes, files and URLs, and turn building back on. The one that
# we read is a stranger's, so it may hold this and nothing else.
_PINNED = re.compile(
    r"[A-Za-z0-9][\w.-]*==[0-9][\w.!+]*"
    r"( ;( [\w.'()<>=!~*][\w.'()<>=!~*+-]*)+)?"
    r"( --hash=sha256:[0-9a-f]{64})+",
    re.ASCII,
)
# Building a source distribution runs its code.
_WHEELS_ONLY = ("--only-binary", ":all:", "--python", sys.executable, "--no-python-downloads")


def locked(manifest: Manifest, folder: Path) -> list[str] | None:
    """The pinned requirements. None unless they were locked for the manifest as it now is."""
    path = folder / LOCK_FILE
    text = read_text(path) if path.is_file() else ""
    if text.splitlines()[:1] != [_heading(manifest)]:
        return None
    return _pinned(text, LOCK_FILE)


async def lock(manifest: Manifest, folder: Path) -> None:
    """Write the lock into a plugin's folder. What was locked before keeps its version if it can."""
    lines = [_heading(manifest), *await resolve(manifest, folder)]
    text = "\n".join(lines).replace(" --hash=", " \\\n    --hash=") + "\n"
    write_atomically(folder / LOCK_FILE, text.encode(), 0o644)


async def resolve(manifest: Manifest, folder: Path) -> list[str]:
    """The pinned requirements, for every system and Python that Ouroboros runs on."""
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "requirements.txt")
        if (folder / LOCK_FILE).is_file():
            # Without the hashes, which uv would otherwise keep as they are.
            earlier = _pinned(read_text(folder / LOCK_FILE), LOCK_FILE)
            output.write_text("\n".join(line.partition(" --hash=")[0] for line in earlier))
        await _uv(
            f"resolve the dependencies of `{manifest.name}`",
            *("compile", "-", "--output-file", str(output), "--generate-hashes", "--no-annotate"),
            *("--universal", "--python-version", _OLDEST_PYTHON),
            lines=manifest.dependencies,
        )
        return _pinned(output.read_text(), "What uv resolved")


async def build_environment(name: str, requirements: Sequence[str], environment: Path) -> None:
    """The environment's own Python is never started, since that would run a wheel's `.pth` file."""
    packages = site_packages(environment)
    await _uv(
        f"install the dependencies of `{name}`",
        *("install", "--requirements", "-", "--require-hashes", "--no-deps"),
        *("--target", str(packages), "--link-mode", "copy", "--no-compile-bytecode"),
        lines=requirements,
    )
    venv.create(environment, symlinks=True)
    # The plugin cannot write here, and would otherwise compile its imports anew on every call.
    # Compile errors are ignored: they matter only if the plugin imports that file.
    await process.run(
        [sys.executable, "-I", "-S", "-m", "compileall", "-qq", str(packages)],
        cwd=environment,
        env={},
        timeout=MAX_SECONDS,
    )
    seal(environment)


def _heading(manifest: Manifest) -> str:
    return _HEADING + json.dumps(sorted(manifest.dependencies))


def _pinned(text: str, shown: str) -> list[str]:
    lines = (line for line in text.splitlines() if not line.lstrip().startswith("#"))
    joined = "\n".join(lines).replace("\\\n", " ").split("\n")
    requirements = [" ".join(line.split()) for line in joined if line.strip()]
    for line in requirements:
        if not _PINNED.fullmatch(line):
            raise BadInput(
                f"{shown} holds `{one_line(line, 80)}`, which is no version with its hashes.",
                f"The plugin's author should delete {LOCK_FILE}, and pack it again.",
            )
    return requirements


async def _uv(purpose: str, *arguments: str, lines: Sequence[str]) -> None:
    """The user's own uv settings choose the index. It runs in `/`, where no project's can."""
    from uv import find_uv_bin

    finished = await process.run(
        [find_uv_bin(), "pip", *arguments, *_WHEELS_ONLY, "--quiet", "--color", "never"],
        cwd=Path("/"),
        env=process.inherited_environment(),
        stdin="\n".join(lines).encode(),
        timeout=MAX_SECONDS,
    )
    if finished.ending == "timed_out":
        raise OuroborosError(f"Cannot {purpose}: it took more than {MAX_SECONDS} s.")
    if not finished.succeeded:
        said = re.sub("[×╰├│─▶]", " ", finished.stderr.decode(errors="replace"))  # noqa: RUF001
        raise OuroborosError(
            f"Cannot {purpose}. uv says: {one_line(said, 700)}",
            "Only wheels are used. UV_DEFAULT_INDEX names another package index.",
        )
