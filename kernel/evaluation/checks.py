"""Runs one check in a checkout."""

import os
import re
from collections.abc import Awaitable, Callable, Collection, Generator, Iterable
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from .. import process
from ..extensions import Extension
from ..files import remove_tree
from ..process.confinement import Confinement
from ..process.denials import denial_in
from ..process.shell import run_shell
from ..redaction import redact_text
from ..seed.model import Check, CheckFile
from ..text import counted, listed, one_line
from ..workspace.checkouts import Checkout
from .lint_findings import each_line_as_finding, read_findings, words_in
from .runners.recording import Recording, recording_tests
from .runners.reports import without_colours
from .verdicts import CheckResult

KEPT_OUTPUT_BYTES = 6000
# A secret that the cut would pass through has to be seen whole.
_REDACTED_BYTES = KEPT_OUTPUT_BYTES + 32_000
_BYTES_READ_FOR_FINDINGS = 8_000_000

# The total, as coverage.py, Istanbul's table, and then any tool that prints a percentage give it.
_TOTAL_COVERAGE = re.compile(r"(?im)^(?:total\b.*?(?=[\d.]+%)|All files\s*\|\s*)(\d+(?:\.\d+)?)")
# Neither a change, such as +0.5%, nor the progress that pytest shows as [100%].
_ANY_COVERAGE = re.compile(r"(?<![\d.+-])(\d+(?:\.\d+)?) ?%(?!\])")


async def run_check(
    check: Check,
    checkout: Checkout,
    confinement: Confinement,
    timeout: int,
    only: Collection[str] = (),
) -> CheckResult:
    """With `only`, the runners that can leave out all other tests do so."""

    async def run_command() -> CheckResult:
        with recording_tests(check, checkout, only) as recording:
            limit = check.timeout or timeout
            result = await _run_command(check, checkout, confinement, limit, recording)
            return result.but(tests=recording.results())

    return await _with_artifacts(check, checkout, run_command)


async def run_plugin_check(
    check: Check, extension: Extension, checkout: Checkout, commit: str, timeout: int
) -> CheckResult:
    from .plugin_checks import call_as_check

    async def run_command() -> CheckResult:
        output, limit = _Output(check.assertion or "", extension.secrets), check.timeout or timeout
        called = await call_as_check(
            extension, checkout, check.base or commit, commit, limit, output.take
        )
        result = _result_of(check, called.exit_code, output, checkout)
        if result.outcome == "held":
            return result
        if called.findings:
            problem = f"it has {counted(len(called.findings), 'finding')}"
            return result.but(findings=called.findings, problem=problem)
        # An error, or a bare count of faults, reads the same before the work and after it.
        names_a_file = any(_is_file_in(checkout.folder, each) for each in words_in(output.start))
        lines = each_line_as_finding(output.start) if names_a_file else ()
        return result.but(findings=(result.findings or lines) if lines else ())

    return await _with_artifacts(check, checkout, run_command)


async def _with_artifacts(
    check: Check, checkout: Checkout, run_command: Callable[[], Awaitable[CheckResult]]
) -> CheckResult:
    folder = checkout.folder
    # Looked at first: what the command itself writes is no artifact of the work.
    missing = [path for path in check.artifacts if not _exists_inside(folder, path)]
    absent = f"{listed(missing)} {'is' if len(missing) == 1 else 'are'} missing" if missing else ""
    has_content = any(
        _has_content(folder / path) for path in check.artifacts if path not in missing
    )
    empty = bool(check.artifacts) and not missing and not has_content
    if check.command is None:
        outcome = "failed" if missing else "held"
        return CheckResult(outcome=outcome, problem=absent, only_empty_files=empty)
    if checkout.setup_problem:
        return CheckResult(outcome="undecided", problem=checkout.setup_problem, setup_failed=True)
    with _laid_over(folder, check.files):
        result = await run_command()
    if not missing:
        return result.but(only_empty_files=empty)
    problem = ", and ".join(filter(None, [absent, result.problem]))
    return result.but(outcome="failed", problem=problem, command_held=result.outcome == "held")


def path_problem(path: str, project_files: Collection[str] = ()) -> str:
    """Why a check may not lay a file there, if it may not."""
    name = PurePosixPath(path)
    is_odd = not path.isprintable() or any(len(part.encode()) > 255 for part in name.parts)
    if is_odd or name.is_absolute() or not name.parts or {"..", ".git"} & set(name.parts):
        return f"had a file outside the project: {one_line(path, 80)}."
    if any(name.is_relative_to(each) or each.startswith(f"{name}/") for each in project_files):
        return f"would have replaced the project's own {name}."
    return ""


def coverage_shortfall(output: str, least: float) -> str:
    """Without a total, as in Go's line for each package, the lowest figure counts."""
    figures = _TOTAL_COVERAGE.findall(output)[-1:] or _ANY_COVERAGE.findall(output)
    if not figures:
        return "its output gives no coverage figure"
    percent = min(map(float, figures))
    return f"coverage is {percent:g}%, below {least:.0%}" if percent / 100 < least else ""


async def _run_command(
    check: Check, checkout: Checkout, confinement: Confinement, timeout: int, recording: Recording
) -> CheckResult:
    assert check.command
    command, output = checkout.redirect.text(check.command), _Output(check.assertion or "")

    def take(data: bytes) -> None:
        output.take(data)
        recording.take_output(data)

    try:
        finished = await run_shell(
            command,
            checkout.folder,
            checkout.variables,
            recording.allowed_in(confinement),
            timeout,
            take,
            recording.variables,
        )
    except process.CannotStart as error:
        return CheckResult(outcome="undecided", problem=error.message.rstrip("."))
    if finished.ending != "exited":
        limit = f"{timeout} s" if finished.ending == "timed_out" else "the limit of output"
        problem = f"it {finished.ending.replace('_', ' ')} after {limit}"
        timed_out = finished.ending == "timed_out"
        return CheckResult(
            outcome="undecided", problem=problem, output=output.tail, timed_out=timed_out
        )
    result = _result_of(check, finished.exit_code, output, checkout)
    is_denied = confinement.sandbox and result.outcome != "held"
    return result.but(denial=one_line(redact_text(output.denial))) if is_denied else result


def _result_of(check: Check, exit_code: int, output: "_Output", checkout: Checkout) -> CheckResult:
    problems = [f"it exited with {exit_code}"] if exit_code else []
    problems += [] if output.found else [f"its output lacks the text `{check.assertion}`"]
    if check.least_coverage is not None and not problems:
        problems += filter(None, [coverage_shortfall(output.exact_tail, check.least_coverage)])
    if not problems:
        return CheckResult(outcome="held", output=output.tail)
    findings = read_findings(output.start, str(checkout.folder))
    return CheckResult(
        outcome="failed",
        problem=", and ".join(problems),
        output=output.tail,
        exit_code=exit_code,
        findings=findings,
    )


@contextmanager
def _laid_over(folder: Path, files: Iterable[CheckFile]) -> Generator[None]:
    """Whatever the work put in their way gives way, so that no link can lead them elsewhere."""
    made: list[Path] = []
    try:
        for file in files:
            for parent in reversed(Path(file.path).parents[:-1]):
                if (folder / parent).is_symlink() or not (folder / parent).is_dir():
                    (folder / parent).unlink(missing_ok=True)
                    (folder / parent).mkdir()
                    made.append(folder / parent)
            remove_tree(folder / file.path)
            made.append(folder / file.path)
            (folder / file.path).write_text(file.content, encoding="utf-8")
            (folder / file.path).chmod(0o755)
        yield
    finally:
        for path in made:
            remove_tree(path)


class _Output:
    """Searches all of the output for the assertion, while keeping only its start and its end."""

    def __init__(self, assertion: str, secrets: Collection[str] = ()) -> None:
        self._secrets = secrets
        self._wanted = assertion.encode()
        self._kept = b""
        self._start = bytearray()
        self.found = not assertion
        self.denial = ""

    def take(self, data: bytes) -> None:
        self._start += data[: _BYTES_READ_FOR_FINDINGS - len(self._start)]
        window = self._kept + data
        self.found = self.found or self._wanted in window
        self.denial = self.denial or denial_in(window[-len(data) - 200 :])
        self._kept = window[-max(_REDACTED_BYTES, len(self._wanted)) :]

    @property
    def start(self) -> str:
        return without_colours(self._start.decode(errors="replace"))

    @property
    def tail(self) -> str:
        redacted = redact_text(without_colours(self._kept.decode(errors="replace")), self._secrets)
        return redacted.encode()[-KEPT_OUTPUT_BYTES:].decode(errors="ignore")

    @property
    def exact_tail(self) -> str:
        """For a verdict alone."""
        return self._kept[-KEPT_OUTPUT_BYTES:].decode(errors="replace")


def _exists_inside(folder: Path, path: str) -> bool:
    real = Path(os.path.realpath(folder / path))
    return real.is_relative_to(folder) and real.exists()


def _is_file_in(folder: Path, word: str) -> bool:
    path = os.path.normpath(folder / word)
    return path.startswith(f"{folder}/") and os.path.isfile(path)  # noqa: PTH113 (never raises)


def _has_content(path: Path) -> bool:
    files = path.rglob("*") if path.is_dir() else [path]
    return any(file.is_file() and file.stat().st_size > 0 for file in files)
