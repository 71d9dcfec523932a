"""Tells a check that calls a plugin from one for the shell. No I/O."""

import re
import shlex

from ..seed.model import Check

# Words alone: nothing that a shell would expand, redirect or chain.
_PLAIN_CALL = re.compile(r"""(ooo|ouroboros)([ \t]+([\w@%+=:,./-]|'[^']*'|"[^"$`\\]*")++)++""")


def plugin_words(check: Check) -> list[str]:
    """What follows `ooo`, if that is all that the command does."""
    command = (check.command or "").strip()
    return shlex.split(command)[1:] if _PLAIN_CALL.fullmatch(command) else []
