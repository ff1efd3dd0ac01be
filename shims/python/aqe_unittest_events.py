"""Tells aqe when each of unittest's tests starts, and how it ends."""

from __future__ import annotations

import contextlib
import functools
import os
import re
import sys
import tempfile
import unittest
from collections.abc import Callable
from time import perf_counter
from typing import Any

from aqe_channel import MAX_TEXT, emit, getpid
from aqe_workers import flush

# Tests may patch any of these.
fstat, pread = os.fstat, os.pread


def is_broken_module(test: Any) -> bool:
    """What the loader puts in the place of a module that it cannot import, or that skips itself."""
    return type(test).__module__ == "unittest.loader"


@functools.cache
def file_of(module: str) -> str:
    stems = [os.path.join(folder, *module.split(".")) for folder in sys.path]
    guesses = (stem + ending for stem in stems for ending in (".py", "/__init__.py"))
    path = getattr(sys.modules.get(module), "__file__", None) or next(filter(os.path.exists, guesses), None)
    return os.path.abspath(path) if path else module


def place_of(test: Any) -> tuple[str, str]:
    if is_broken_module(test):
        return file_of(test._testMethodName), ""
    if hasattr(test, "_dt_test"):
        return os.path.abspath(test._dt_test.filename or test.id()), test.id()
    if isinstance(test, unittest.FunctionTestCase):
        return file_of(test._testFunc.__module__), test.id()  # type: ignore[attr-defined]
    return file_of(type(test).__module__), f"{type(test).__qualname__}::{test._testMethodName}"


def own_output() -> None:
    """Gives a fork a file of its own for what it prints, so that each failure shows only its own output."""
    with tempfile.TemporaryFile() as fresh:
        os.dup2(fresh.fileno(), 1)
        os.dup2(fresh.fileno(), 2)


class Events:
    """Listens in on a result, whose class stays the runner's own."""

    def __init__(self, result: Any, tests: list[Any]) -> None:
        self.result = result
        # Those that have not started, for a failed `setUpClass` to be charged to.
        self.waiting = {id(test): test for test in tests}
        self.current: Any = None
        self.errors: list[str] = []
        self.status, self.started, self.printed_before, self.output = "passed", 0.0, 0, ""

    def watch(self, work: Callable[[], object]) -> None:
        listeners: dict[str, Callable[..., None]] = {
            "startTest": self.start,
            "stopTest": self.stop,
            "addError": self.fail,
            "addFailure": self.fail,
            "addSubTest": lambda test, subtest, error: self.fail(test, error, f"{subtest}\n") if error else None,
            "addSkip": self.skip,
            "addExpectedFailure": self.skip,
            "addUnexpectedSuccess": lambda _: self.errors.append("It passed, and was expected to fail."),
        }
        for name, listener in listeners.items():
            setattr(self.result, name, both(listener, getattr(self.result, name)))
        try:
            work()
        finally:
            for name in listeners:
                delattr(self.result, name)

    def start(self, test: Any) -> None:
        self.waiting.pop(id(test), None)
        self.current, self.errors, self.status, self.output = test, [], "passed", ""
        flush()
        self.started, self.printed_before = perf_counter(), fstat(1).st_size
        path, name = place_of(test)
        emit("start", file=path, name=name, pid=getpid())

    def stop(self, test: Any) -> None:
        # After an interrupt a test is stopped although nothing has become of it.
        if test is self.current and not isinstance(sys.exc_info()[1], KeyboardInterrupt):
            duration = 1000 * (perf_counter() - self.started)
            tell(
                test,
                "failed" if self.errors else self.status,
                "\n".join(self.errors),
                output=self.output,
                duration=duration,
            )
        self.current = None

    def fail(self, test: Any, error: Any, heading: str = "") -> None:
        text = heading + self.result._exc_info_to_string(error, test)
        if self.current is None:
            return self.end_outside(test, "failed", text)
        self.errors.append(text)
        flush()
        with contextlib.suppress(OSError):
            start = max(self.printed_before, fstat(1).st_size - MAX_TEXT)
            self.output = pread(1, MAX_TEXT, start).decode(errors="replace")

    def skip(self, test: Any, _: object) -> None:
        if self.current is None:
            self.end_outside(test, "skipped", "")
        elif test is self.current:
            self.status = "skipped"

    def end_outside(self, holder: Any, status: str, text: str) -> None:
        """unittest says nothing more of the tests behind a `setUpClass` or `setUpModule` that has failed or skipped."""
        if isinstance(holder, unittest.TestCase):
            self.waiting.pop(id(holder), None)
            return tell(holder, status, text)
        step, _, owner = holder.id().rstrip(")").partition(" (")
        lost = [test for test in self.waiting.values() if step.startswith("setUp") and owner in owners(test)]
        for test in lost:
            tell(self.waiting.pop(id(test)), status, text)
        if not lost and status == "failed":
            module = owner if step.endswith("Module") else owner.rpartition(".")[0]
            emit("result", file=file_of(module), name="", status=status, error=f"{holder.id()}\n{text}"[-MAX_TEXT:])


def owners(test: Any) -> tuple[str, str]:
    return type(test).__module__, f"{type(test).__module__}.{type(test).__qualname__}"


def both(first: Callable[..., None], second: Callable[..., Any]) -> Callable[..., Any]:
    def call(*passed: Any) -> Any:
        first(*passed)
        return second(*passed)

    return call


def tell(test: Any, status: str, error: str, **more: Any) -> None:
    path, name = place_of(test)
    line = re.search(rf'File "{re.escape(path)}", line (\d+)', error) if error else None
    emit("result", file=path, name=name, status=status, error=error[-MAX_TEXT:], line=line and int(line[1]), **more)
