"""The entry point of a job's process. Its request comes on stdin, from `jobs/detach.py`."""

import asyncio
import json
import sys

from ..kernel.utf8 import use_utf8
from .invoke import invoke
from .jobs.running import run_job

if __name__ == "__main__":
    use_utf8()
    asyncio.run(run_job(json.load(sys.stdin), invoke))
