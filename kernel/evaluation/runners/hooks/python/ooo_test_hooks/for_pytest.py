"""Gives pytest a plugin that no option, setting or entry point has to name."""

from __future__ import annotations

import os
from functools import wraps
from typing import Any

from .record import Record, begin, describe, hide_own_frame, relative, select

_RUNNING_NO_TESTS = (
    *("help", "version", "markers", "collectonly", "cacheshow"),
    *("showfixtures", "show_fixtures_per_test", "setuponly", "setupplan"),
)
_NO_TESTS_COLLECTED = 5


def patch(module: Any) -> None:
    prepare = module._prepareconfig

    @wraps(prepare)
    def prepare_and_record(*args: Any, **options: Any) -> Any:
        # Before the first conftest.py is imported, which may already end the process.
        record = begin("pytest")
        try:
            config = prepare(*args, **options)
        except BaseException as error:
            hide_own_frame(error)
            if record:
                _add_conftest_error(record, error)
                record.close(is_complete=False)
            raise
        if record and any(getattr(config.option, name, None) for name in _RUNNING_NO_TESTS):
            record.discard()
        elif record:
            config.pluginmanager.register(_Recorder(config, record), "ooo-recorder")
        if record or os.environ.get("PYTEST_XDIST_WORKER"):
            config.pluginmanager.register(_Selector(config, record), "ooo-selector")
        return config

    module._prepareconfig = prepare_and_record


def _add_conftest_error(record: Record, error: Any) -> None:
    if type(error).__name__ == "ConftestImportFailure":
        cause = error.__cause__ or error.__context__ or error
        record.add("unloadable", relative(str(error.path)), describe(cause, cause.__traceback__))


def _marked(**options: bool) -> Any:
    """As `pytest.hookimpl`, which cannot be imported while pytest itself is."""

    def mark(function: Any) -> Any:
        function.pytest_impl = options
        return function

    return mark


def _id_of_item(item: Any) -> str:
    _, separator, name = item.nodeid.partition("::")
    return relative(str(getattr(item, "path", None) or item.fspath)) + separator + name


class _Selector:
    """Under xdist the workers collect the tests, so they are told which ones are wanted."""

    def __init__(self, config: Any, record: Record | None) -> None:
        self._config = config
        self._wanted = record.wanted_ids() if record else []
        if self._wanted:
            # Each wanted test is to get a result, whatever else fails.
            config.option.continue_on_collection_errors = True
            config.option.maxfail = 0

    @_marked(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["ooo_wanted"] = self._wanted

    @_marked(trylast=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        if wanted := self._wanted or getattr(self._config, "workerinput", {}).get("ooo_wanted"):
            selected = select(map(_id_of_item, items), wanted)
            items[:] = [item for item in items if _id_of_item(item) in selected]

    def pytest_sessionfinish(self, session: Any) -> None:
        # The wanted tests may all belong to a later runner of the command, which must still start.
        if self._wanted and session.exitstatus == _NO_TESTS_COLLECTED:
            session.exitstatus = 0


class _Recorder:
    def __init__(self, config: Any, record: Record) -> None:
        self._record = record
        self._root = str(getattr(config, "rootpath", None) or config.rootdir)
        self._ids: dict[str, str] = {}
        self._awaiting_teardown: set[str] = set()
        self._has_finished = self._was_cut_short = False
        config.add_cleanup(lambda: record.close(self._has_finished and not self._was_cut_short))

    def pytest_collection_finish(self, session: Any) -> None:
        self._was_cut_short |= bool(session.shouldfail)
        self._ids = {item.nodeid: _id_of_item(item) for item in session.items}
        self._record.plan(self._ids.values())

    @_marked(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        if not self._ids:
            self._ids = {each: self._id(each) for each in ids}
            self._record.plan(self._ids.values())

    @_marked(optionalhook=True)
    def pytest_testnodedown(self, error: object) -> None:
        self._was_cut_short |= error is not None

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self._record.add("unloadable", self._id(report.nodeid), _message(report))
        elif report.skipped:
            self._record.add("skipped", self._id(report.nodeid))

    def pytest_runtest_logreport(self, report: Any) -> None:
        id = self._id(report.nodeid)
        if report.failed:
            self._record.add("failed", id, _message(report))
        elif hasattr(report, "context"):
            return  # A subtest. Its test has a report of its own.
        elif report.skipped:
            self._record.add("skipped", id)
        elif not report.passed:
            self._awaiting_teardown.discard(id)  # A plugin is going to try it again.
        elif report.when == "call":
            self._awaiting_teardown.add(id)
        elif report.when == "teardown" and id in self._awaiting_teardown:
            self._awaiting_teardown.remove(id)
            self._record.add("passed", id)

    def pytest_keyboard_interrupt(self) -> None:
        """Also for `pytest.exit`, and where a file that cannot be loaded stops the run."""
        self._was_cut_short = True

    def pytest_internalerror(self) -> None:
        self._was_cut_short = True

    def pytest_sessionfinish(self) -> None:
        self._has_finished = True

    def _id(self, node_id: str) -> str:
        if node_id in self._ids:
            return self._ids[node_id]
        file, separator, name = node_id.partition("::")
        return relative(f"{self._root}/{file}") + separator + name


def _message(report: Any) -> str:
    crash = getattr(report.longrepr, "reprcrash", None)
    if crash is None:
        return str(getattr(report.longrepr, "errorstring", report.longreprtext))
    places = [f"at {relative(crash.path)}:{crash.lineno}"]
    for entry in report.longrepr.reprtraceback.reprentries[:1]:
        if start := getattr(entry, "reprfileloc", None):
            places.append(f"at {relative(start.path)}:{start.lineno}")
    return "\n".join([crash.message, *dict.fromkeys(places)])
