"""Tells whether this process runs beneath an agent that Ouroboros started.

Such an agent may have our MCP server among its tools, and would hand its task back to us.
"""

import os
from contextlib import suppress

MARK = "OUROBOROS_AGENT"


def started_by_our_agent() -> bool:
    """Some CLIs clear their MCP servers' environment, so we look at our ancestors as well."""
    if os.environ.get(MARK):
        return True
    import psutil

    for ancestor in psutil.Process().parents():
        # The sandbox hides the environment of the keeper above an agent, but not its command line.
        with suppress(psutil.Error, OSError):
            if ancestor.cmdline()[-1:] == [MARK]:
                return True
    return False
