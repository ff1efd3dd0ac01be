"""Runs pytest for `aqe run`. It is also the plugin that pytest, and each worker of pytest-xdist, loads.

PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import gc
import os
import sys
from collections.abc import Iterator
from typing import Any

from aqe_channel import HERE, IGNORED, JOB, JOB_FILE, emit, is_wanted, leave, note_seed, whole
from aqe_meter import Meter
from aqe_workers import can_fork, wanted_workers

# Imports and collection make many objects that live on, and little garbage.
gc.disable()
METER = Meter()
try:
    import pytest
except ImportError:
    emit("missing", package="pytest")
    leave(0)
if getattr(pytest, "version_tuple", (0,))[0] < JOB["oldest"]["pytest"][0]:
    leave(1)

from aqe_bytecode import shared  # noqa: E402
from aqe_pytest_coverage import Coverage  # noqa: E402
from aqe_pytest_events import Events  # noqa: E402
from aqe_pytest_plugins import Plugins  # noqa: E402
from aqe_pytest_split import Splitter  # noqa: E402

FLAGS = ["-qq", "--continue-on-collection-errors", "--color=no", "-p", __name__]
COVERAGE, EVENTS, PLUGINS = Coverage(METER), Events(), Plugins()


def pytest_addoption(pluginmanager: Any) -> None:
    for plugin in (COVERAGE, EVENTS, PLUGINS, Splitter(EVENTS, PLUGINS, COVERAGE)):
        pluginmanager.register(plugin)


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_cmdline_main(config: Any) -> Iterator[None]:
    option = config.option
    # Stopping early would hide the tests behind a flaky one.
    option.maxfail = 0
    if option.tbstyle == "auto":
        option.tbstyle = "short"
    if getattr(option, "randomly_seed", None) == "default":
        option.randomly_seed = JOB["seed"]
        note_seed(JOB["seed"])
    # syrupy would take the snapshots of the tests that are left out for unused ones.
    if hasattr(option, "warn_unused_snapshots") and not JOB["isWhole"]:
        option.warn_unused_snapshots = True
    # A project that asks for pytest-xdist gets it.
    if getattr(option, "numprocesses", None):
        option.numprocesses = JOB["workers"] or option.numprocesses
    yield


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes() -> None:
    os.environ["AQE_JOB"] = JOB_FILE
    gc.enable()


@pytest.hookimpl(hookwrapper=True)
def pytest_collection(session: Any) -> Iterator[None]:
    tests = [path for test in JOB["likely"] if (path := whole(test)) not in IGNORED]
    uses_xdist = session.config.pluginmanager.has_plugin("dsession") or hasattr(session.config, "workerinput")
    workers = 1 if uses_xdist else wanted_workers()
    with shared(JOB["bytecode"], session.config, tests, workers - 1 if workers > 1 and can_fork() else 0):
        yield
    gc.enable()


def pytest_ignore_collect(collection_path: Any) -> bool | None:
    # A package's `__init__.py` stands for all that is in it.
    return (str(collection_path) in IGNORED and collection_path.name != "__init__.py") or None


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_collection_modifyitems(config: Any, items: list[Any]) -> Iterator[None]:
    # A worker of pytest-xdist adds a test's group to its id.
    node_ids = {id(item): item.nodeid for item in items} if hasattr(config, "workerinput") else {}
    yield
    chosen: list[Any] = []
    others: list[Any] = []
    for item in items:
        place = EVENTS.place_of(node_ids.get(id(item), item.nodeid))
        EVENTS.items[item.nodeid] = item, place
        (chosen if is_wanted(place, item.get_closest_marker) else others).append(item)
    emit("collected", tests=[EVENTS.items[item.nodeid][1] for item in chosen])
    items[:] = chosen if JOB["task"] == "run" else []
    if others:
        config.hook.pytest_deselected(items=others)


def main() -> None:
    # As under the `pytest` command, this folder hides no installed package.
    sys.path[:] = [*sys.path[1:], os.getcwd(), HERE]
    sys.argv[:] = ["pytest", *FLAGS, *JOB["paths"], *JOB["arguments"]]
    code = int(pytest.main(sys.argv[1:]))
    code = 0 if code == pytest.ExitCode.NO_TESTS_COLLECTED else code
    COVERAGE.report()
    emit("end", failed=code != 0, isExplained=code <= 1 and PLUGINS.leave_verdict_to_tests and not COVERAGE.has_floor)
    gc.freeze()
    sys.exit(code)
