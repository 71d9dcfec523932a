"""System calls by name, for those that Python's own library does not offer."""

import ctypes
import functools
import json
import os
from collections.abc import Mapping
from pathlib import Path

AUDIT_ARCHITECTURES = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}
_CAPABILITY_VERSION = 0x20080522
_MACHINE = os.uname().machine

_libc = ctypes.CDLL(None, use_errno=True)


@functools.cache
def call_numbers(machine: str) -> Mapping[str, int | None]:
    """None for a call that the architecture lacks. A test holds the table to Linux's headers."""
    table = json.loads(Path(__file__).with_name("linux_calls.json").read_bytes())
    return {name: numbers[machine] for name, numbers in table.items()}


def call(name: str, *arguments: int | bytes | None) -> int:
    number = call_numbers(_MACHINE)[name]
    words = [ctypes.c_long(each) if isinstance(each, int) else each for each in arguments]
    result = _libc.syscall(number, *words)
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def drop_capabilities() -> None:
    """Of the calling thread alone."""
    call("capset", _CAPABILITY_VERSION.to_bytes(8, "little"), bytes(24))


def name_of(descriptor: int) -> str:
    """Where the kernel says that an open file is, however it was reached."""
    return os.readlink(f"/proc/self/fd/{descriptor}")  # noqa: PTH115


def path_of(descriptor: int) -> Path:
    return Path(name_of(descriptor))
