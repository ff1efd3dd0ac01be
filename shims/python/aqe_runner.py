"""Runs a pytest suite for `aqe run`: collects once, forks workers, and appends each event to a file."""

from __future__ import annotations

import contextlib
import gc
import json
import os
import re
import sys
import threading
import traceback
from collections.abc import Iterator
from typing import Any

MAX_TEXT = 16_000
HERE = os.path.dirname(__file__)

with open(os.environ.pop("AQE_JOB"), encoding="utf-8") as job_file:
    JOB: dict[str, Any] = json.load(job_file)
# Tests may patch any of these.
write, encode, getpid, leave = os.write, json.JSONEncoder().encode, os.getpid, os._exit
EVENTS = os.open(JOB["events"], os.O_WRONLY | os.O_APPEND)


def emit(kind: str, **fields: Any) -> None:
    write(EVENTS, (encode({"e": kind, **fields}) + "\n").encode())


def start_coverage() -> Any:
    try:
        import coverage
    except ImportError:
        emit("missing", package="coverage")
        return leave(0) if JOB["needsCoverage"] else None
    meter = coverage.Coverage(data_file=os.path.join(JOB["coverage"], "data"), data_suffix=True)
    if JOB["sources"]:
        meter.set_option("run:source", JOB["sources"])
    elif not any(meter.get_option(f"run:{name}") for name in ("source", "source_pkgs", "include")):
        meter.set_option("run:include", [os.path.join(JOB["root"], "*")])
        meter.set_option("run:omit", [*(meter.get_option("run:omit") or []), "*/site-packages/*", f"{HERE}/*"])  # type: ignore[misc]
    meter.start()
    return meter


METER = start_coverage() if JOB["coverage"] else None
try:
    import pytest
    from aqe_bytecode import shared
except ImportError:
    emit("missing", package="pytest")
    leave(0)


class Runner:
    def __init__(self) -> None:
        self.ignored = {os.path.join(JOB["root"], path) for path in JOB["ignored"]}
        self.workers: int = JOB["workers"]
        self.names: dict[str, tuple[str, str]] = {}
        self.reports: list[Any] = []
        self.config: Any = None

    def place(self, node_id: str) -> tuple[str, str]:
        path, _, name = node_id.partition("::")
        return os.path.normpath(os.path.join(self.config.rootpath, path)), name

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: Any, args: list[str]) -> Iterator[None]:
        # aqe does the work of pytest-cov and pytest-xdist itself.
        if hasattr(early_config.known_args_namespace, "no_cov"):
            early_config.known_args_namespace.no_cov = True
            args.append("--no-cov")
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: Any) -> Iterator[None]:
        self.config = config
        asked = getattr(config.option, "numprocesses", None)
        if asked is not None:
            self.workers = max(asked, 1) if isinstance(asked, int) and not JOB["fixesWorkers"] else self.workers
            config.option.numprocesses, config.option.dist = 0, "no"
        yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_collection(self) -> Iterator[None]:
        tests = [path for test in JOB["likely"] if (path := os.path.join(JOB["root"], test)) not in self.ignored]
        helpers = self.workers - 1 if threading.active_count() == 1 else 0
        with shared(JOB["bytecode"], self.config, tests, helpers):
            yield

    def pytest_ignore_collect(self, collection_path: Any) -> bool | None:
        return str(collection_path) in self.ignored or None

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            status, error = ("failed", report.longreprtext[-MAX_TEXT:]) if report.failed else ("skipped", "")
            emit("result", file=self.place(report.nodeid)[0], name="", status=status, error=error)

    def pytest_collection_finish(self, session: Any) -> None:
        pattern = re.compile(JOB["filter"] or "")
        only, skipped = (
            {(os.path.join(JOB["root"], path), name) for path, name in JOB[key]} for key in ("only", "skipped")
        )
        self.names = {item.nodeid: self.place(item.nodeid) for item in session.items}

        def is_wanted(item: Any) -> bool:
            path, name = place = self.names[item.nodeid]
            has_tag = not JOB["tags"] or any(item.get_closest_marker(tag) for tag in JOB["tags"])
            matches = pattern.search(f"{path[len(JOB['root']) + 1 :]}::{name}") or pattern.search(name)
            is_chosen = (
                (not only or JOB["inOrder"] or place in only) and place not in skipped and path not in self.ignored
            )
            return bool(has_tag and matches and is_chosen)

        items = list(filter(is_wanted, session.items))
        while only and items and self.names[items[-1].nodeid] not in only:
            items.pop()
        session.items[:] = items
        emit("collected", tests=[self.names[item.nodeid] for item in items])

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: Any) -> bool:
        gc.enable()
        by_file: dict[str, list[Any]] = {}
        for item in [] if JOB["dryRun"] else session.items:
            by_file.setdefault(self.names[item.nodeid][0], []).append(item)
        workers = min(self.workers, len(by_file))
        # A fork has none of its parent's threads.
        if workers < 2 or threading.active_count() > 1:
            self.run(iter([] if JOB["dryRun"] else session.items))
        else:
            known = {os.path.join(JOB["root"], path): time for path, time in JOB["durations"].items()}
            self.share(
                sorted(by_file.values(), key=lambda it: -known.get(self.names[it[0].nodeid][0], len(it))), workers
            )
        return True

    def share(self, files: list[list[Any]], workers: int) -> None:
        emit("split")
        # Forks share a file's position, so each read takes another turn.
        turns = os.open(JOB["events"] + ".turns", os.O_RDWR | os.O_CREAT | os.O_TRUNC)
        os.pwrite(turns, b"".join(at.to_bytes(4, "little") for at in range(len(files))), 0)
        read = os.read

        def items() -> Iterator[Any]:
            while turn := read(turns, 4):
                yield from files[int.from_bytes(turn, "little")]

        # Each worker needs capture files of its own.
        self.config.pluginmanager.getplugin("capturemanager").stop_global_capturing()
        with contextlib.suppress(AttributeError):
            self.config._tmp_path_factory.getbasetemp()
        gc.freeze()
        children = []
        for number in range(1, workers):
            children.append(os.fork())
            if children[-1] == 0:
                try:
                    self.work(number, workers, items())
                    if METER:
                        METER.stop()
                        METER.save()
                except BaseException:
                    traceback.print_exc()
                finally:
                    leave(0)
        self.work(0, workers, items())
        for child in children:
            with contextlib.suppress(ChildProcessError):
                os.waitpid(child, 0)

    def work(self, number: int, workers: int, items: Iterator[Any]) -> None:
        capture = self.config.pluginmanager.getplugin("capturemanager")
        capture.start_global_capturing()
        capture.suspend_global_capture()
        # Plugins such as pytest-django keep their databases apart by this identity.
        os.environ.update(PYTEST_XDIST_WORKER=f"gw{number}", PYTEST_XDIST_WORKER_COUNT=str(workers))
        self.config.workerinput = {"workerid": f"gw{number}", "workercount": workers, "testrunuid": JOB["runId"]}
        self.run(items)
        del self.config.workerinput

    def run(self, items: Iterator[Any]) -> None:
        item = next(items, None)
        while item is not None:
            following = next(items, None)
            path, name = self.names[item.nodeid]
            emit("start", file=path, name=name, pid=getpid(), timeout=self.own_timeout(item))
            self.reports = []
            self.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
            emit("result", file=path, name=name, **self.outcome(item))
            item = following

    def own_timeout(self, item: Any) -> float | None:
        """What the project has told pytest-timeout, in milliseconds."""
        if not hasattr(self.config.option, "timeout"):
            return None
        marker = item.get_closest_marker("timeout")
        with contextlib.suppress(ValueError, TypeError):
            marked = [*marker.args, marker.kwargs.get("timeout")][0] if marker else None
            return 1000 * float(marked if marker else self.config.option.timeout or self.config.getini("timeout"))  # type: ignore[arg-type]
        return None

    def pytest_runtest_logreport(self, report: Any) -> None:
        self.reports.append(report)

    def outcome(self, item: Any) -> dict[str, Any]:
        failed = next((report for report in self.reports if report.failed), None)
        outcome = {
            "duration": 1000 * sum(report.duration for report in self.reports),
            "line": (item.location[1] or 0) + 1,
            "retries": sum(report.outcome == "rerun" for report in self.reports),
        }
        # pytest would keep every test's output to the end.
        item._report_sections.clear()
        if failed is None:
            self.config.pluginmanager.getplugin("terminalreporter").stats.clear()
            is_skipped = any(report.skipped and not hasattr(report, "context") for report in self.reports)
            return {**outcome, "status": "skipped" if is_skipped else "passed"}
        entries = getattr(getattr(failed.longrepr, "reprtraceback", None), "reprentries", [])
        places = [getattr(entry, "reprfileloc", None) for entry in entries]
        lines = [place.lineno for place in places if place and os.path.basename(place.path) == item.path.name]
        error = failed.longreprtext[-MAX_TEXT:]
        output = "".join(text for _, text in self.reports[-1].sections)[-MAX_TEXT:]
        status = "timedOut" if "Failed: Timeout" in error else "failed"
        return {**outcome, "status": status, "error": error, "output": output, "line": (lines or [outcome["line"]])[0]}


def main() -> None:
    # As under the `pytest` command, this folder hides no installed package.
    sys.path[:] = [*sys.path[1:], os.getcwd()]
    sys.argv[:] = ["pytest", *JOB["arguments"]]
    # Collection makes many objects that live on, and little garbage.
    gc.disable()
    code = pytest.main(sys.argv[1:], plugins=[Runner()])
    if METER:
        METER.stop()
        METER.save()
        with contextlib.suppress(Exception):
            METER.combine([JOB["coverage"]])
            METER.lcov_report(outfile=os.path.join(JOB["coverage"], "lcov.info"), ignore_errors=True)
    emit("end")
    gc.freeze()
    sys.exit(0 if code == pytest.ExitCode.NO_TESTS_COLLECTED else int(code))


if __name__ == "__main__":
    main()
