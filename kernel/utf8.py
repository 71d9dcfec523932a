"""Text is UTF-8 whatever the locale says: in arguments, file names, files and output.

Python's UTF-8 mode is asked for on the command line. A variable would reach the user's checks.
"""

import io
import locale
import os
import sys

PYTHON = (sys.executable, "-X", "utf8")


def own_module(name: str) -> list[str]:
    """Its command line. -P keeps the current folder, which is not trusted, off the import path."""
    return [*PYTHON, "-P", "-m", name]


def use_utf8() -> None:
    """Call it first: under another encoding, it starts the process again."""
    if locale.getpreferredencoding(False).lower() != "utf-8":
        os.execv(sys.executable, [*PYTHON, *map(_as_given, sys.orig_argv[1:])])
    # PYTHONIOENCODING overrules the mode.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")


def _as_given(argument: str) -> bytes:
    """The C library decoded it. `os.fsencode` cannot always undo that, as under EUC-KR."""
    import ctypes

    encode = ctypes.pythonapi.Py_EncodeLocale
    encode.argtypes, encode.restype = [ctypes.c_wchar_p, ctypes.c_void_p], ctypes.c_char_p
    return encode(argument, None)
