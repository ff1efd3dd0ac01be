"""A pytest plugin that tells aqe when each test starts, and how it ends."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from typing import Any

import pytest
from aqe_channel import JOB, MAX_TEXT, emit, getpid

# A fixture for many tests may migrate a database or start a service, which is not the time of the first test.
SHARED_WORK_MS = 900_000


class Events:
    def __init__(self) -> None:
        self.config: Any = None
        self.current = ""
        # By node id: the item with its file and name, its reports so far, and how often a plugin has run it again.
        self.items: dict[str, tuple[Any, tuple[str, str]]] = {}
        self.reports: dict[str, list[Any]] = {}
        self.reruns: dict[str, int] = {}

    def place_of(self, node_id: str) -> tuple[str, str]:
        path, _, name = node_id.partition("::")
        return os.path.normpath(os.path.join(self.config.rootpath, path)), name

    @pytest.hookimpl(tryfirst=True)
    def pytest_configure(self, config: Any) -> None:
        self.config = config

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            status, error = ("failed", report.longreprtext[-MAX_TEXT:]) if report.failed else ("skipped", "")
            emit("result", file=self.place_of(report.nodeid)[0], name="", status=status, error=error)

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.current = nodeid
        self.start_clock()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Iterator[None]:
        is_shared = fixturedef.scope != "function" and not JOB["timeout"]
        if is_shared:
            self.start_clock(SHARED_WORK_MS)
        yield
        if is_shared:
            self.start_clock()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_teardown(self, nextitem: Any) -> None:
        if nextitem is None and not JOB["timeout"]:
            self.start_clock(SHARED_WORK_MS)

    def start_clock(self, milliseconds: float | None = None) -> None:
        # The first process of pytest-xdist has no items, and leaves the telling to its workers.
        if self.current in self.items:
            item, (path, name) = self.items[self.current]
            emit("start", file=path, name=name, pid=getpid(), timeout=milliseconds or self.own_timeout(item))

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.nodeid in self.items:
            self.reports.setdefault(report.nodeid, []).append(report)

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        self.current, reports = "", self.reports.pop(nodeid, [])
        if any(report.outcome == "rerun" for report in reports):
            self.reruns[nodeid] = self.reruns.get(nodeid, 0) + 1
        elif reports:
            item, (path, name) = self.items[nodeid]
            emit("result", file=path, name=name, retries=self.reruns.pop(nodeid, 0), **outcome(item, reports))

    def pytest_sessionfinish(self, exitstatus: int) -> None:
        # A plugin that runs the tests its own way may never say that one is over.
        for node_id in list(self.reports) if exitstatus != pytest.ExitCode.INTERRUPTED else []:
            if any(report.when == "teardown" for report in self.reports[node_id]):
                self.pytest_runtest_logfinish(node_id)

    def own_timeout(self, item: Any) -> float | None:
        """What the project has told pytest-timeout, in milliseconds."""
        if JOB["timeout"] or not hasattr(self.config.option, "timeout"):
            return None
        marker = item.get_closest_marker("timeout")
        with contextlib.suppress(ValueError, TypeError):
            marked = [*marker.args, marker.kwargs.get("timeout")][0] if marker else None
            return 1000 * float(marked if marker else self.config.option.timeout or self.config.getini("timeout"))  # type: ignore[arg-type]
        return None


def outcome(item: Any, reports: list[Any]) -> dict[str, Any]:
    failures = [report for report in reports if report.failed]
    # The time of a subtest is part of its test's.
    own = [report for report in reports if not hasattr(report, "context")]
    known = {"duration": 1000 * sum(report.duration for report in own), "line": (item.location[1] or 0) + 1}
    if not failures:
        return {**known, "status": "skipped" if any(report.skipped for report in own) else "passed"}
    entries = getattr(getattr(failures[0].longrepr, "reprtraceback", None), "reprentries", [])
    places = [getattr(entry, "reprfileloc", None) for entry in entries]
    lines = [place.lineno for place in places if place and os.path.basename(place.path) == item.path.name]
    error = "\n".join(described(report) for report in failures)[-MAX_TEXT:]
    output = "".join(text for _, text in reports[-1].sections)[-MAX_TEXT:]
    status = "timedOut" if "Failed: Timeout" in error else "failed"
    return {**known, "status": status, "error": error, "output": output, "line": (lines or [known["line"]])[0]}


def described(report: Any) -> str:
    return f"{report.head_line}\n{report.longreprtext}" if hasattr(report, "context") else report.longreprtext
