"""Runs checks on commits, each pair of them once."""

import asyncio
from collections import defaultdict

from ..errors import Refused
from ..seed.model import Check
from ..workspace.checkouts import Checkouts
from .ports import check_commit
from .verdicts import CheckResult


class Checker:
    def __init__(self, checkouts: Checkouts, timeout: int, base: str | None = None) -> None:
        """A setup that fails on `base` is an error: no work is to blame, and none could pass."""
        self.checkouts = checkouts
        self.timeout = timeout
        self._base = base
        self._results: dict[tuple[Check, str], CheckResult] = {}
        self._locks = defaultdict[Check, asyncio.Lock](asyncio.Lock)

    async def run(self, check: Check, commit: str) -> CheckResult:
        async with self._locks[check]:
            if (check, commit) not in self._results:
                result = await check_commit(self.checkouts, check, commit, self.timeout)
                if result.setup_failed and commit == self._base:
                    hint = "Mend it, give another with --setup, or pass `--setup none`."
                    raise Refused(f"Before any work, {result.problem}.", hint)
                self._results[check, commit] = result
        return self._results[check, commit]
