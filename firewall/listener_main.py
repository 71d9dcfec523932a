"""The entry point of the listeners' process. Its request comes from `roles/listening.py`."""

import asyncio
import json
import sys

from ..kernel.utf8 import use_utf8
from .invoke import invoke
from .roles.following import follow

if __name__ == "__main__":
    use_utf8()
    asyncio.run(follow(json.load(sys.stdin), invoke))
