"""What a model or a view is shown of a project's files. Secret files are named, and no more."""

import re

from .hiding import redact_text
from .public_files import is_plainly_public
from .secret_files import has_secret_name, holds_private_key, is_program

WITHHELD = "(may hold secrets, not shown)"

_PUTTY_KEY = "PuTTY-User-Key-File-"


def is_withheld(path: str, text: str) -> bool:
    """A PEM key under any other name is hidden by its shape."""
    return text.startswith(_PUTTY_KEY) or (has_secret_name(path) and not is_program(path, text))


def holds_secret(path: str, content: bytes | None) -> bool:
    """Unlike `is_withheld`, it lets the content speak for a file. None was not read."""
    if content is None:
        return has_secret_name(path)
    text = content.decode(errors="replace")
    looks_so = is_withheld(path, text) and not is_plainly_public(path, text)
    return looks_so or holds_private_key(content)


def split_patches(diff: str) -> list[str]:
    """One for each file of a diff that was made without renames."""
    return [patch for patch in re.split(r"(?m)^(?=diff --git )", diff) if patch]


def path_of(patch: str) -> str:
    """Its heading names the file twice, `a/NAME b/NAME`, in quotes if the name is unusual."""
    names = patch.partition("\n")[0].removeprefix("diff --git ")
    second = names[len(names) // 2 + 1 :]
    return second[3:-1] if second.startswith('"') else second[2:]


def redacted_patch(patch: str) -> str:
    if is_withheld(path_of(patch), patch) or re.search(rf"(?m)^[ +-]{_PUTTY_KEY}\d", patch):
        heading = re.split(r"(?m)^(?:index|---|@@) ", patch, maxsplit=1)[0]
        return f"{heading}{WITHHELD}\n"
    return redact_text(patch)
