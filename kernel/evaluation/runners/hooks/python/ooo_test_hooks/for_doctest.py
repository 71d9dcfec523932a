"""Each docstring or text file with examples is one test."""

from __future__ import annotations

import ast
import sys
from functools import wraps
from types import CodeType
from typing import Any

from .record import awaiting_tests, begin, describe, relative


def patch(module: Any) -> None:
    run = module.DocTestRunner.run
    module._test = awaiting_tests("doctest", module._test, _runs_tests)

    @wraps(run)
    def run_and_record(runner: Any, test: Any, *args: Any, **options: Any) -> Any:
        record = begin("doctest")
        if record is None:
            return run(runner, test, *args, **options)
        file = relative(test.filename) if test.filename else ""
        id, counts = f"{file}::{test.name}" if file else test.name, None
        record.plan([id] if test.examples else [])
        messages = _collect_messages(runner, file)
        try:
            counts = run(runner, test, *args, **options)
            if counts.failed:
                record.add("failed", id, "\n".join(messages))
            elif test.examples:
                has_run = counts.attempted > getattr(counts, "skipped", 0)
                record.add("passed" if has_run else "skipped", id)
            return counts
        finally:
            del runner.report_failure, runner.report_unexpected_exception
            record.close(is_complete=counts is not None)

    module.DocTestRunner.run = run_and_record


def patched_program(source: str, file: str) -> CodeType:
    """For `python -m doctest`: it patches itself just before its last statement starts it."""
    tree = ast.parse(source, file)
    call = f"sys.modules[{__name__!r}].patch(sys.modules['__main__'])"
    tree.body[-1:-1] = ast.parse(call).body
    return compile(tree, file, "exec", dont_inherit=True)


def _runs_tests() -> bool:
    return not {"-h", "--help"} & set(sys.argv)


def _collect_messages(runner: Any, file: str) -> list[str]:
    messages: list[str] = []

    def listening(report: Any) -> Any:
        def listen(out: Any, test: Any, example: Any, got: Any) -> Any:
            got_text = got if isinstance(got, str) else describe(got[1], None)
            place = f"at {file}:{(test.lineno or 0) + example.lineno + 1}"
            wanted = f"Expected: {example.want.strip()}\nGot: {got_text.strip()}"
            messages.append(f">>> {example.source}{wanted}\n{place}")
            return report(out, test, example, got)

        return listen

    runner.report_failure = listening(runner.report_failure)
    runner.report_unexpected_exception = listening(runner.report_unexpected_exception)
    return messages
