"""What a command's test runners reported, test by test."""

from ..frozen import Frozen
from ..text import counted, listed, one_line


class TestRun(Frozen):
    """A test's id is the same in any copy of the project, and is in one of the fields only."""

    __test__ = False  # For pytest, in this project's own tests.

    runners: tuple[str, ...]
    passed: tuple[str, ...] = ()
    failed: dict[str, str] = {}  # noqa: RUF012 (pydantic copies it)
    """With each one's message."""
    skipped: tuple[str, ...] = ()
    """Or expected to fail, or marked as still to do."""
    unfinished: tuple[str, ...] = ()
    """They were to run, and have no result."""
    unloadable: dict[str, str] = {}  # noqa: RUF012
    """Files, modules or packages whose tests could not even be listed, with the error."""
    is_complete: bool = True
    """Whether every runner that began also came to its end."""

    @property
    def has_results(self) -> bool:
        return bool(self.passed or self.failed or self.unloadable or self.unfinished)

    @property
    def has_stopped_early(self) -> bool:
        """At a failure, as pytest does under `-x` or where a file cannot be loaded."""
        return bool(self.failed or self.unloadable) and bool(
            self.unfinished or not self.is_complete
        )


class Tally(Frozen):
    """How the tests after the work compare with those before it."""

    now_pass: tuple[str, ...] = ()
    still_pass: int = 0
    new: int = 0
    """They pass, and were not tried on the old code."""
    failing: tuple[str, ...] = ()
    failed_before: tuple[str, ...] = ()
    """They fail as they did before the work, which is not blamed for it."""
    flaky: tuple[str, ...] = ()

    def describe(self) -> str:
        """As in "3 tests now pass (a, b, c), 412 still pass, 1 is flaky (d)"."""
        parts = [
            (len(self.failing), "fails", "fail", self.failing),
            (len(self.now_pass), "now passes", "now pass", self.now_pass),
            (self.still_pass, "still passes", "still pass", ()),
            (self.new, "is new", "are new", ()),
            (
                len(self.failed_before),
                "was failing before",
                "were failing before",
                self.failed_before,
            ),
            (len(self.flaky), "is flaky", "are flaky", self.flaky),
        ]
        texts: list[str] = []
        for count, singular, plural, names in (part for part in parts if part[0]):
            subject = f"{count:,}" if texts else counted(count, "test")
            named = f" ({listed(one_line(name, 120) for name in names)})" if names else ""
            texts.append(f"{subject} {singular if count == 1 else plural}{named}")
        return ", ".join(texts) or "no test ran"
