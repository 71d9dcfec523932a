"""The entry point of a job's process. Its request comes on stdin, from `jobs/detach.py`."""

import asyncio
import json
import sys

from .invoke import invoke
from .jobs.running import run_job

if __name__ == "__main__":
    asyncio.run(run_job(json.load(sys.stdin), invoke))
