"""Collects the results of the test runners that one command starts."""

import json
import tempfile
from collections.abc import Collection, Generator, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ...files import remove_tree
from ...process.confinement import Confinement
from ...seed.model import Check
from ...workspace.checkouts import Checkout
from ..tests import TestRun
from .cargo import read_cargo
from .files import read_lines
from .go import read_go_command, read_go_package
from .injection import HOOKS, hook_variables, hooked_venv
from .junit import junit_files, read_junit
from .records import read_record
from .reports import Report, combine
from .tap import TapReader


class Recording:
    def __init__(self, check: Check, checkout: Checkout, records: Path) -> None:
        self.variables = hook_variables(check.command or "", checkout, records)
        self._checkout = checkout
        self._records = records
        self._junit = check.junit
        self._stale_junit = junit_files(checkout.folder, check.junit)
        self._tap = TapReader()

    def allowed_in(self, confinement: Confinement) -> Confinement:
        # Ouroboros may itself be installed in a hidden folder, such as the project's venv.
        readable = [HOOKS] if confinement.hides(HOOKS) else []
        return confinement.widened(readable=readable, writable=[self._records])

    def take_output(self, data: bytes) -> None:
        self._tap.take(data)

    def results(self) -> TestRun | None:
        """None if no known runner was seen to start."""
        folder = self._checkout.folder
        written = junit_files(folder, self._junit).items() - self._stale_junit.items()
        reports = [*self._recorded(), *(read_junit(file, folder) for file, _ in sorted(written))]
        # A runner with a hook may print the same results as TAP.
        return combine(reports or self._tap.reports(), [str(folder), str(self._checkout.root)])

    def _recorded(self) -> Iterator[Report]:
        files: list[Path] = []
        with suppress(OSError):
            files = [] if self._records.is_symlink() else sorted(self._records.iterdir())
        for file in files:
            if file.suffix == ".jsonl":
                yield from filter(None, [read_record(read_lines(file))])
            elif file.suffix == ".go":
                yield read_go_command(file)
            elif file.suffix == ".gopackage":
                yield read_go_package(file, self._checkout.folder)
            elif file.suffix == ".cargo":
                yield from read_cargo(file, self._checkout.folder)


@contextmanager
def recording_tests(
    check: Check, checkout: Checkout, only: Collection[str]
) -> Generator[Recording]:
    """With `only`, the runners that can leave out all other tests do so."""
    records = Path(tempfile.mkdtemp(prefix="ooo-tests-")).resolve()
    try:
        if only:
            (records / "only").write_text(json.dumps(sorted(only)))
        with hooked_venv(checkout):
            yield Recording(check, checkout, records)
    finally:
        remove_tree(records)
