"""A pytest plugin that collects once and forks its workers, where that is known to keep the verdict."""

from __future__ import annotations

import contextlib
import functools
import gc
import io
import os
import sys
import tempfile
from collections.abc import Iterator
from typing import Any

import pytest
from aqe_channel import JOB, emit
from aqe_pytest_coverage import Coverage
from aqe_pytest_events import Events
from aqe_pytest_plugins import Plugins
from aqe_workers import Pool, can_fork, slowest_first, wanted_workers

# What pytest does at its end about errors in finalizers and threads, by module and function.
LAST_CHECKS = {
    "_pytest.unraisableexception": "collect_unraisable",
    "_pytest.threadexception": "collect_thread_exception",
}


class Splitter:
    def __init__(self, events: Events, plugins: Plugins, coverage: Coverage) -> None:
        self.events, self.plugins, self.coverage = events, plugins, coverage

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: Any) -> bool | None:
        config = session.config
        is_xdist_worker = hasattr(config, "workerinput")
        if is_xdist_worker or config.option.collectonly or not self.plugins.allow_split(config):
            return None
        # Nothing but pytest-cov has anything to say at the end that aqe does not.
        config.option.no_summary = not self.coverage.plugin
        silence_terminal(config)
        groups = self.groups(session)
        workers = min(wanted_workers(), len(groups))
        if workers < 2 or not can_fork():
            run(session, iter(session.items))
            return True
        emit("split")
        with contextlib.suppress(AttributeError):
            config._tmp_path_factory.getbasetemp()
        pool = Pool(groups, workers)
        try:
            for number in range(1, workers):
                pool.fork(functools.partial(work_in_fork, session, number, workers, pool), self.coverage.save)
            with identity(config, 0, workers):
                run(session, pool.tests(0))
        finally:
            session.testsfailed += not pool.join()
        return True

    def groups(self, session: Any) -> list[list[Any]]:
        """The tests that stay together and in order: those of a file, and of files that share an `xdist_group`."""

        def file_of(item: Any) -> str:
            return self.events.place_of(item.nodeid)[0]

        leaders: dict[str, str] = {}

        def leader(key: str) -> str:
            return key if leaders.setdefault(key, key) == key else leader(leaders[key])

        files = [
            self.events.items[item.nodeid][1][0] if item.nodeid in self.events.items else file_of(item)
            for item in session.items
        ]
        for item, path in zip(session.items, files):
            for marker in item.iter_markers("xdist_group"):
                name = marker.args[0] if marker.args else marker.kwargs.get("name", "default")
                leaders[leader(path)] = leader(f"group {name}")
        # pytest-django puts the tests that empty the database last, and each worker must keep to that.
        keeps_order = session.config.pluginmanager.has_plugin("django") and "django.conf" in sys.modules
        groups: dict[tuple[str, int], list[Any]] = {}
        stretch, previous = 0, None
        for item, path in zip(session.items, files):
            key = leader(path)
            stretch, previous = stretch + (keeps_order and key != previous), key
            groups.setdefault((key, stretch if key == path else 0), []).append(item)
        return list(groups.values()) if keeps_order else slowest_first(list(groups.values()), file_of)


def silence_terminal(config: Any) -> None:
    """Nobody reads its line of dots, which takes a twentieth of a quick test's time."""
    terminal = config.pluginmanager.getplugin("terminalreporter")
    for name in ("logstart", "logreport", "logfinish"):
        for implementation in getattr(config.hook, f"pytest_runtest_{name}").get_hookimpls():
            if implementation.plugin is terminal:
                implementation.function = lambda *_: None


def run(session: Any, items: Iterator[Any]) -> None:
    terminal = session.config.pluginmanager.getplugin("terminalreporter")
    item = next(items, None)
    while item is not None:
        following = next(items, None)
        session.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
        if session.shouldfail or session.shouldstop:
            emit("problem", text=str(session.shouldfail or session.shouldstop))
            raise session.Failed(session.shouldfail or session.shouldstop)
        # pytest would keep every test's output and warnings to the end.
        item._report_sections.clear()
        if terminal:
            terminal.stats.clear()
        item = following


def work_in_fork(session: Any, number: int, workers: int, pool: Pool) -> bool:
    config = session.config
    renew_capture_files(config)
    with identity(config, number, workers):
        try:
            run(session, pool.tests(number))
        finally:
            session._setupstate.teardown_exact(None)
    checks = [getattr(sys.modules.get(module), name, None) for module, name in LAST_CHECKS.items()]
    if any(checks) and "error" in "".join([*config.getini("filterwarnings"), *(config.option.pythonwarnings or [])]):
        gc.collect()
        for check in filter(None, checks):
            check(config)
    return not session.testsfailed


def renew_capture_files(config: Any) -> None:
    """Each worker needs files of its own. The objects stay, since loggers may hold them."""
    capture = getattr(config.pluginmanager.getplugin("capturemanager"), "_global_capturing", None)
    for stream in filter(None, [getattr(capture, "out", None), getattr(capture, "err", None)]):
        with contextlib.suppress(io.UnsupportedOperation, AttributeError), tempfile.TemporaryFile() as fresh:
            os.dup2(fresh.fileno(), stream.tmpfile.fileno())


@contextlib.contextmanager
def identity(config: Any, number: int, workers: int) -> Iterator[None]:
    """That of a worker of pytest-xdist, by which plugins such as pytest-django keep their databases apart."""
    name, run_id = f"gw{number}", JOB["runId"]
    os.environ.update(PYTEST_XDIST_WORKER=name, PYTEST_XDIST_WORKER_COUNT=str(workers), PYTEST_XDIST_TESTRUNUID=run_id)
    config.workerinput = {"workerid": name, "workercount": workers, "testrunuid": run_id}
    # Workers meet in the parent of their temporary folders, so that must be new in each run.
    factory = getattr(config, "_tmp_path_factory", None)
    if factory:
        shared, factory._basetemp = factory._basetemp, factory._basetemp / f"popen-{name}"
        factory._basetemp.mkdir()
    try:
        yield
    finally:
        del config.workerinput
        if factory:
            factory._basetemp = shared
