"""Runs a generated file under the project's pytest, and writes which of its tests passed."""

from __future__ import annotations

import contextlib
import json
import os
import random
import sys
from collections.abc import Iterator
from os import close, pwrite, unlink
from os import open as open_descriptor
from signal import alarm
from typing import Any

import aqe_process
import pytest
from aqe_frames import is_importing
from aqe_guard import Guard
from aqe_machine import Machine

TEST_SECONDS = 5
WAITING, RUNNING, PASSED, FAILED, HARMFUL, LEAKING = b"?", b">", b"+", b"-", b"!", b"~"


class TestGuard(Guard):
    is_in_test = False

    def look_outside(self, whole: str, kind: str, event: str, written: str) -> None:
        asker = self.looks.asker() if self.is_in_test and whole.startswith(self.places.decoys) else None
        if asker and not is_importing(asker):
            self.refuse("files", event, whole)
        super().look_outside(whole, kind, event, written)


class Outcomes:
    """Keeps a mark for each test in a file, so that one which ends the process is known."""

    def __init__(self, guard: TestGuard, settings: dict[str, Any]) -> None:
        self.guard, self.settings = guard, settings
        self.report = os.open(settings["report"], os.O_WRONLY | os.O_CREAT)
        self.positions: dict[str, int] = {}
        self.before_set_up: dict[str, Any] = {}
        self.before_call: dict[str, Any] = {}
        self.changed: list[str] = []

    def note(self, node_id: str, mark: bytes) -> None:
        pwrite(self.report, mark, self.positions[node_id])

    @contextlib.contextmanager
    def watched(self) -> Iterator[None]:
        """While the journal is there, the sandbox keeps native code too from changing the checkout."""
        close(open_descriptor(self.settings["journal"], os.O_CREAT))
        self.guard.reset()
        self.guard.armed = True
        yield
        self.guard.armed = False
        unlink(self.settings["journal"])

    @contextlib.contextmanager
    def watched_loading(self) -> Iterator[None]:
        """The journal stays after an attempt, which tells aqe that the whole file is unsafe."""
        with self.watched():
            yield
            if self.guard.attempts:
                self.guard.armed = False
                with open(self.settings["journal"], "w", encoding="utf-8") as journal:
                    journal.write("{name} {path}".format(**self.guard.attempts[0]))
                os._exit(1)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: Any) -> Any:
        with self.watched_loading() if type(collector) is pytest.Module else contextlib.nullcontext():
            yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Any:
        with (
            self.watched_loading()
            if fixturedef.argname == self.settings["application_fixture"]
            else contextlib.nullcontext()
        ):
            yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> Any:
        self.positions = {item.nodeid: position for position, item in enumerate(items)}
        pwrite(self.report, WAITING * len(items), 0)
        yield
        order = self.settings["order"]
        items.sort(key=lambda item: self.positions[item.nodeid], reverse=order == 1)
        if order > 1:
            random.Random(order).shuffle(items)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: Any) -> Any:
        self.before_set_up, self.changed = aqe_process.read_all(), []
        yield
        now = aqe_process.read_all() if self.changed else {}
        if any(now.get(key) not in (self.before_set_up.get(key), self.before_call.get(key)) for key in self.changed):
            self.note(item.nodeid, LEAKING)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_call(self, item: Any) -> Any:
        self.note(item.nodeid, RUNNING)
        self.before_call = aqe_process.read_all()
        alarm(TEST_SECONDS)
        with self.watched():
            self.guard.is_in_test = True
            yield
            self.guard.is_in_test = False
        alarm(0)
        self.changed = aqe_process.differences(self.before_call, aqe_process.read_all())

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.when == "call" or not report.passed:
            self.note(report.nodeid, HARMFUL if self.guard.attempts else PASSED if report.passed else FAILED)


def main(settings: dict[str, Any]) -> None:
    guard = TestGuard(settings)
    if settings["machine"]:
        Machine(settings["machine"], lambda _: False).install()
    guard.places.lead_imports_to_copy(settings["python_root"])
    guard.install(unsteady=False)
    pytest.main(settings["arguments"], plugins=[Outcomes(guard, settings)])


if __name__ == "__main__":
    with open(sys.argv[1], encoding="utf-8") as settings_file:
        main(json.load(settings_file))
