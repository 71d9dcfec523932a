"""Finds in a command's output that the sandbox may have denied it something.

No verdict rests on this. It decides whether the user is pointed to the settings.
"""

import re

DENIAL_ADVICE = (
    "If the sandbox denied something that is needed, add its path to the setting "
    "`allow_read` or `allow_write` (OUROBOROS_ALLOW_READ, OUROBOROS_ALLOW_WRITE)"
)
# How programs print EACCES. A shell prints the same for a script that is not executable.
_DENIAL = re.compile(rb"(?i)permission denied|\bEACCES\b|\[Errno 13\]|os error 13\b")
# One of these is in each match. To look for them first is ten times as quick.
_DENIAL_WORDS = (b"permission denied", b"eacces", b"errno 13", b"error 13")
_NOT_EXECUTABLE = re.compile(rb"sh: (line )?\d+: (\./|\w)[^:]*(?<!\s): Permission denied")
_AROUND_BYTES = 200


def denial_in(output: bytes) -> str:
    """The first line that tells of one, or nothing."""
    lowered = output.lower()
    if not any(word in lowered for word in _DENIAL_WORDS):
        return ""
    output = output.replace(b"\\n", b"\n")  # An agent quotes its shell's output in JSON.
    for found in _DENIAL.finditer(output):
        before = output[max(0, found.start() - _AROUND_BYTES) : found.start()].rpartition(b"\n")[2]
        line = before + output[found.start() : found.end() + _AROUND_BYTES].partition(b"\n")[0]
        if b"cannot " in line or not _NOT_EXECUTABLE.search(line):
            return line.decode(errors="replace").strip()
    return ""
