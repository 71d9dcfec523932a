"""Whether a plugin runs on this machine, by its manifest's `platforms`."""

import os
import sys
from collections.abc import Collection


def this_platform() -> str:
    """Like `linux-x86_64` or `macos-arm64`."""
    system = "macos" if sys.platform == "darwin" else sys.platform
    return f"{system}-{os.uname().machine.replace('aarch64', 'arm64')}"


def runs_here(platforms: Collection[str]) -> bool:
    here = this_platform()
    return not platforms or here in platforms or here.partition("-")[0] in platforms
