"""Runs a generated file under the project's pytest, and writes which of its tests passed."""

from __future__ import annotations

import json
import random
import sys
from typing import Any

import pytest
from aqe_guard import Guard


class Outcomes:
    def __init__(self, guard: Guard, order: int) -> None:
        self.guard, self.order = guard, order
        self.positions: dict[str, int] = {}
        self.passed: list[bool] = []

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> Any:
        self.positions = {item.nodeid: position for position, item in enumerate(items)}
        self.passed = [False] * len(items)
        yield
        items.sort(key=lambda item: self.positions[item.nodeid], reverse=self.order == 1)
        if self.order > 1:
            random.Random(self.order).shuffle(items)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_call(self) -> Any:
        self.guard.reset()
        self.guard.armed = True
        yield
        self.guard.armed = False

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.when == "call" or not report.passed:
            self.passed[self.positions[report.nodeid]] = report.passed and not self.guard.attempts


def main(settings: dict[str, Any]) -> None:
    guard = Guard(settings)
    guard.install(unsteady=False)
    outcomes = Outcomes(guard, settings["order"])
    pytest.main(settings["arguments"], plugins=[outcomes])
    with open(settings["report"], "w", encoding="utf-8") as report:
        json.dump(outcomes.passed, report)


if __name__ == "__main__":
    with open(sys.argv[1], encoding="utf-8") as settings_file:
        main(json.load(settings_file))
