"""Runs a generated file under the project's pytest, and writes which of its tests passed."""

from __future__ import annotations

import json
import os
import random
import sys
from os import pwrite as write
from signal import alarm
from typing import Any

import pytest
from aqe_guard import Guard

TEST_SECONDS = 5


class Outcomes:
    """A test counts as failed from its start until it has passed, so one that ends the process is the one to go."""

    def __init__(self, guard: Guard, order: int, report: str) -> None:
        self.guard, self.order = guard, order
        self.report = os.open(report, os.O_WRONLY | os.O_CREAT)
        self.positions: dict[str, int] = {}

    def note(self, node_id: str, has_passed: bool) -> None:
        write(self.report, b"+" if has_passed else b"-", self.positions[node_id])

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> Any:
        self.positions = {item.nodeid: position for position, item in enumerate(items)}
        write(self.report, b"?" * len(items), 0)
        yield
        items.sort(key=lambda item: self.positions[item.nodeid], reverse=self.order == 1)
        if self.order > 1:
            random.Random(self.order).shuffle(items)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_call(self, item: Any) -> Any:
        self.note(item.nodeid, False)
        self.guard.reset()
        self.guard.armed = True
        alarm(TEST_SECONDS)
        yield
        alarm(0)
        self.guard.armed = False

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.when == "call" or not report.passed:
            self.note(report.nodeid, report.passed and not self.guard.attempts)


def main(settings: dict[str, Any]) -> None:
    guard = Guard(settings)
    guard.install(unsteady=False)
    pytest.main(settings["arguments"], plugins=[Outcomes(guard, settings["order"], settings["report"])])


if __name__ == "__main__":
    with open(sys.argv[1], encoding="utf-8") as settings_file:
        main(json.load(settings_file))
