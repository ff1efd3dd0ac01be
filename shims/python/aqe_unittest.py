"""Runs `python -m unittest` or Django's `manage.py test` for `aqe run`, and steps in where the suite starts."""

from __future__ import annotations

import functools
import itertools
import os
import runpy
import sys
import unittest
from collections.abc import Callable, Iterator
from typing import Any

from aqe_channel import IGNORED, JOB, emit, is_wanted, whole
from aqe_meter import Meter
from aqe_unittest_events import Events, is_broken_module, own_output, place_of
from aqe_workers import Pool, can_fork, slowest_first, wanted_workers

# The code with which unittest ends when it has found no test.
NO_TESTS = 5


class Run:
    """One run of a suite. Django's shim changes some of these fields."""

    def __init__(self, meter: Meter) -> None:
        self.meter = meter
        self.tests: list[Any] | None = None
        self.groups: list[list[Any]] = []
        self.workers = 1
        self.has_run = False
        self.is_explained = True
        self.keeps_order = False
        self.before_forks: Callable[[], None] = lambda: None
        self.in_fork: Callable[[int], None] = lambda _: None

    def choose(self, suite: Any, wanted: int) -> None:
        """Takes out the tests that are not to run, and decides how many workers run the others."""
        prune(suite)
        self.tests = list(cases(suite))
        emit("collected", tests=[place_of(test) for test in self.tests if not is_broken_module(test)])
        if JOB["task"] != "run":
            prune(suite, is_broken_module)
            self.tests = list(cases(suite))
        self.groups = [list(group) for _, group in itertools.groupby(self.tests, lambda test: place_of(test)[0])]
        if not self.keeps_order:
            self.groups = slowest_first(self.groups, lambda test: place_of(test)[0])
        # A suite of the project's own class may do work around its tests.
        self.is_explained &= is_plain(suite)
        if self.is_explained and min(wanted, len(self.groups)) > 1 and can_fork():
            self.workers = min(wanted, len(self.groups))
            emit("split")

    def run(self, suite: Any, result: Any) -> Any:
        if self.tests is None:
            self.choose(suite, wanted_workers())
        # Stopping early would hide the tests behind a flaky one.
        result.failfast = False
        if self.workers == 1:
            Events(result, self.tests or []).watch(lambda: suite(result))
        else:
            self.split(result)
        self.has_run = True
        return result

    def split(self, result: Any) -> None:
        self.before_forks()
        pool = Pool(self.groups, self.workers)
        try:
            for number in range(self.workers):
                pool.fork(functools.partial(self.work, number, pool, result), self.meter.save)
        finally:
            went_well = pool.join()
        result.testsRun = len(self.tests or [])
        if not went_well:
            result.errors.append((unittest.FunctionTestCase(pool.join), "A worker has failed."))

    def work(self, number: int, pool: Pool, result: Any) -> bool:
        own_output()
        self.in_fork(number)
        Events(result, self.tests or []).watch(lambda: Stream(pool.tests(number)).run(result))
        return bool(result.wasSuccessful())


class Stream(unittest.TestSuite):
    """A suite that learns its tests one by one."""

    _cleanup = False

    def __init__(self, tests: Iterator[Any]) -> None:
        super().__init__()
        self.tests = tests

    def __iter__(self) -> Iterator[Any]:
        return self.tests


def is_chosen(test: Any) -> bool:
    path, name = place = place_of(test)
    named = [wanted for file, wanted in JOB["namedTests"] if whole(file) == path]
    if is_broken_module(test):
        return path not in IGNORED and not JOB["only"]
    is_named = not named or any(f"{name}::".startswith(f"{wanted}::") for wanted in named)
    tags = (
        {*getattr(test, "tags", ()), *getattr(getattr(test, test._testMethodName, None), "tags", ())}
        if JOB["tags"]
        else ()
    )
    return is_named and is_wanted(place, lambda tag: tag in tags)


def prune(suite: Any, keeps: Callable[[Any], bool] = is_chosen) -> None:
    for test in suite:
        if isinstance(test, unittest.BaseTestSuite):
            prune(test, keeps)
    suite._tests = [test for test in suite if isinstance(test, unittest.BaseTestSuite) or keeps(test)]


def cases(suite: Any) -> Iterator[Any]:
    for test in suite:
        yield from cases(test) if isinstance(test, unittest.BaseTestSuite) else [test]


def is_plain(suite: Any) -> bool:
    inner = [test for test in suite if isinstance(test, unittest.BaseTestSuite)]
    return type(suite).run is unittest.TestSuite.run and all(map(is_plain, inner))


def step_in(run: Run) -> None:
    """The first suite that is called is the whole run. Those inside it, and those that tests make, are left alone."""
    suites: Any = unittest.BaseTestSuite
    call = suites.__call__

    def outermost(suite: Any, result: Any) -> Any:
        suites.__call__ = call
        try:
            return run.run(suite, result)
        finally:
            # A runner may call several suites in turn.
            suites.__call__, run.tests, run.workers = outermost, None, 1

    suites.__call__ = outermost


def start(run: Run) -> None:
    if JOB["isDjangoSite"] or os.environ.get("DJANGO_SETTINGS_MODULE"):
        from aqe_unittest_django import start_django

        return start_django(run)
    sys.path[0] = os.getcwd()
    sys.argv[1:] = ["discover", "-s", *JOB["start"]] if JOB["start"] else JOB["arguments"]
    runpy.run_module("unittest", run_name="__main__", alter_sys=True)


def main() -> None:
    run = Run(Meter())
    step_in(run)
    code: object = 0
    try:
        start(run)
    except SystemExit as ending:
        code = 0 if ending.code == NO_TESTS else ending.code
    run.meter.report()
    if run.has_run:
        emit("end", failed=bool(code), isExplained=run.is_explained)
    sys.exit(code)  # type: ignore[arg-type]
