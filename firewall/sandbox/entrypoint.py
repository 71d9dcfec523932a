"""Finds the files that the system executes in order to start one program."""

import os
import struct
from pathlib import Path

from ...kernel.process import find_executable

_DEEPEST_CHAIN = 6
_HEAD_BYTES = 4096
_ELF_64 = b"\x7fELF\x02"
_PT_INTERP = 3


def entry_programs(executable: Path, search_path: str | None) -> list[Path]:
    """The program, the interpreters that `#!` lines name, and the dynamic loader."""
    found: list[Path] = []
    waiting = [executable]
    while waiting and len(found) < _DEEPEST_CHAIN:
        program = waiting.pop()
        if program not in found and os.access(program, os.X_OK) and program.is_file():
            found.append(program)
            waiting += map(Path, _interpreters(program, search_path))
    return found


def _interpreters(program: Path, search_path: str | None) -> list[str]:
    try:
        with program.open("rb") as file:
            head = file.read(_HEAD_BYTES)
            if head.startswith(_ELF_64):
                return _loader(file.fileno(), head)
    except (OSError, OverflowError, struct.error):
        # Starting it will fail, and say why.
        return []
    if not head.startswith(b"#!"):
        return _framework_python(program.resolve())
    words = os.fsdecode(head[2:].partition(b"\n")[0].partition(b"\0")[0]).split()
    if words and Path(words[0]).name == "env":
        names = [word for word in words[1:] if not word.startswith("-") and "=" not in word]
        if names and (named := find_executable(names[0], search_path)):
            return [words[0], named]
    return words[:1]


def _framework_python(program: Path) -> list[str]:
    """In a framework build for macOS, such as Homebrew's, `bin/python3` only executes this."""
    if not program.match("bin/python*"):
        return []
    return [*map(str, program.parents[1].glob("Resources/Python.app/Contents/MacOS/Python*"))]


def _loader(descriptor: int, head: bytes) -> list[str]:
    table, entry_size, entries = struct.unpack_from("=Q14xHH", head, 32)
    for index in range(entries):
        entry = os.pread(descriptor, 16, table + index * entry_size)
        kind, offset = struct.unpack("=I4xQ", entry)
        if kind == _PT_INTERP:
            return [os.fsdecode(os.pread(descriptor, _HEAD_BYTES, offset).partition(b"\0")[0])]
    return []
