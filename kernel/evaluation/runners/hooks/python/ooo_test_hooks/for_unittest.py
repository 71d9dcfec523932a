"""Listens to the result that the outermost suite is run with, whichever runner made it."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, nullcontext
from functools import wraps
from typing import Any

from .record import Record, awaiting_tests, begin, describe, hide_own_frame, relative


def patch(module: Any) -> None:
    program, suite = module.TestProgram, module.BaseTestSuite
    program.__init__ = awaiting_tests("unittest", program.__init__, _runs_tests)
    call = suite.__call__

    @wraps(call)
    def call_and_record(tests: Any, *args: Any, **options: Any) -> Any:
        record = begin("unittest") if args else None
        try:
            with _recording(record, tests, args[0]) if record else nullcontext():
                return call(tests, *args, **options)
        except BaseException as error:
            hide_own_frame(error)
            raise

    suite.__call__ = call_and_record


def _runs_tests(*_: object) -> bool:
    return not {"-h", "--help"} & set(sys.argv)


@contextmanager
def _recording(record: Record, suite: Any, result: Any) -> Generator[None, None, None]:
    if wanted := set(record.wanted_ids()):
        _keep(suite, lambda test: _is_stand_in(test) or _id(test) in wanted)
    tests = [test for test in _tests_in(suite) if not _is_stand_in(test)]
    record.plan(map(_id, tests))
    listener = _Listener(record, tests)
    names = (name for name in vars(_Listener) if not name.startswith("_"))
    methods = {name: getattr(result, name) for name in names if hasattr(result, name)}
    has_ended = False
    try:
        for name, method in methods.items():
            setattr(result, name, _also_calling(getattr(listener, name), method))
        yield
        has_ended = True
    finally:
        record.close(has_ended)
        for name, method in methods.items():
            setattr(result, name, method)


def _also_calling(listen: Callable[..., None], method: Callable[..., Any]) -> Callable[..., Any]:
    def both(*args: Any, **options: Any) -> Any:
        # First, since testtools tries its own arguments, and falls back on a TypeError.
        returned = method(*args, **options)
        listen(*args, *options.values())
        return returned

    return both


class _Listener:
    """Its methods are those of `unittest.TestResult`."""

    def __init__(self, record: Record, tests: list[Any]) -> None:
        self._record = record
        self._with_passed_subtest: set[str] = set()
        self._with_skipped_subtest: set[str] = set()
        self._members: dict[str, list[str]] = {}
        for test in tests:
            module = type(test).__module__
            for group in (module, f"{module}.{type(test).__qualname__}"):
                self._members.setdefault(group, []).append(_id(test))

    def addSuccess(self, test: Any, *_: object) -> None:
        self._add("passed", test)

    def addError(self, test: Any, error: Any, *_: object) -> None:
        if _is_stand_in(test):
            file = _file_of_module(test._testMethodName, str(error[1]))
            self._record.add("unloadable", file, str(error[1]))
        else:
            self._add("failed", test, _message(error))

    addFailure = addError

    def addSkip(self, test: Any, *_: object) -> None:
        if type(test).__name__ == "_SubTest":
            test = test.test_case
            self._with_skipped_subtest.add(_id(test))
        self._add("skipped", test)

    addExpectedFailure = addSkip

    def addUnexpectedSuccess(self, test: Any, *_: object) -> None:
        self._add("failed", test, "It is marked as expected to fail, and it passed.")

    def addSubTest(self, test: Any, subtest: Any, error: Any) -> None:
        if error is None:
            self._with_passed_subtest.add(_id(test))
        else:
            case = subtest.id()[len(test.id()) :].strip()
            self._add("failed", test, f"{case} {_message(error)}")

    def stopTest(self, test: Any) -> None:
        """unittest reports no success for a test that skipped one of its subtests."""
        id = _id(test)
        if id in self._with_skipped_subtest and id in self._with_passed_subtest:
            self._add("passed", test)

    def _add(self, event: str, test: Any, message: str = "") -> None:
        """What happens in `setUpClass (module.Class)` and its like happens to all their tests."""
        fixture = re.fullmatch(r"(?:setUp|tearDown)(?:Class|Module) \((.+)\)", _name(test))
        for id in (fixture and self._members.get(fixture[1])) or [_id(test)]:
            self._record.add(event, id, message)


def _message(error: Any) -> str:
    """Twisted and testtools pass objects of their own in place of `sys.exc_info()`."""
    try:
        return describe(error[1], error[2])
    except (TypeError, LookupError):
        return str(error)


def _is_suite(test: Any) -> bool:
    return hasattr(test, "_tests") and hasattr(test, "addTests")


def _tests_in(suite: Any) -> Iterator[Any]:
    for each in suite:
        yield from _tests_in(each) if _is_suite(each) else [each]


def _keep(suite: Any, is_wanted: Callable[[Any], bool]) -> None:
    for inner in filter(_is_suite, suite):
        _keep(inner, is_wanted)
    suite._tests = [each for each in suite._tests if _is_suite(each) or is_wanted(each)]


def _is_stand_in(test: Any) -> bool:
    """The loader makes one for a module that fails, or skips itself, when it is imported."""
    return type(test).__module__ == "unittest.loader"


def _name(test: Any) -> str:
    return str(test.id() if callable(getattr(test, "id", None)) else type(test).__qualname__)


def _id(test: Any) -> str:
    if _is_stand_in(test):
        return test._testMethodName
    if (doctest := getattr(test, "_dt_test", None)) and doctest.filename:
        return f"{relative(doctest.filename)}::{doctest.name}"
    name, module, group = _name(test), type(test).__module__, type(test).__qualname__
    file = getattr(sys.modules.get(module), "__file__", None)
    if not file or module.startswith("unittest."):
        return name
    prefix = f"{module}.{group}."
    return f"{relative(file)}::{group}::{name[len(prefix) :] if name.startswith(prefix) else name}"


def _file_of_module(module: str, traceback: str) -> str:
    path = "/" + module.replace(".", "/")
    files = re.findall(r'File "(.+?)", line', traceback)
    named = (file for file in files if file.endswith((f"{path}.py", f"{path}/__init__.py")))
    return next(map(relative, named), module)
