"""A pytest plugin for `aqe test verify`: notes what the tests reach, and runs them once for each mutant."""

from __future__ import annotations

import json
import os
import signal
import time
from collections.abc import Callable, Iterator
from typing import Any

import pytest
from _pytest.runner import runtestprotocol
from aqe_counters import counters, install_hooks

install_hooks()
counters.reset(steps=float("inf"))


def append(*lines: str) -> None:
    with open(TRACE, "a", encoding="utf-8") as trace:
        trace.writelines(f"{line}\n" for line in lines)


TRACE = os.environ["AQE_TRACE"]
MUTANTS: list[int] = json.loads(os.environ.get("AQE_MUTANTS", "[]"))


def forked(work: Callable[[], Any], seconds: float) -> Any:
    """What `work` returns in a process of its own, or `None` if that dies or takes too long."""
    answer, answering = os.pipe()
    child = os.fork()
    if child == 0:
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.setitimer(signal.ITIMER_REAL, seconds)
            with open(answering, "w", encoding="utf-8") as pipe:
                json.dump(work(), pipe)
        finally:
            os._exit(0)
    os.close(answering)
    with open(answer, encoding="utf-8") as received:
        text = received.read()
    os.waitpid(child, 0)
    return json.loads(text) if text else None


def passes(items: list[Any]) -> Iterator[bool]:
    for item, following in zip(items, [*items[1:], None]):
        yield not any(report.failed for report in runtestprotocol(item, log=False, nextitem=following))


def reach(items: list[Any]) -> list[list[int]]:
    """For each test, the mutants whose code it runs."""
    reached = []
    for _ in passes(items):
        reached.append(list(counters.reached))
        counters.reached.clear()
    return reached


def survives(items: list[Any], mutant: int, steps: float) -> bool:
    counters.reset(mutant, steps)
    return all(passes(items))


@pytest.hookimpl(hookwrapper=True, trylast=True)
def pytest_collection_finish(session: Any) -> Iterator[None]:
    yield
    if os.environ.get("AQE_REVERSED"):
        session.items.reverse()
    if MUTANTS:
        items, started = session.items[:], time.monotonic()
        reached = [set(mutants) for mutants in forked(lambda: reach(items), 600)]
        limit = 2 + 5 * (time.monotonic() - started)
        for mutant in MUTANTS:
            reaching = [item for item, mutants in zip(items, reached) if mutant in mutants]
            # A test that needs the others before it would fail without them, on any code.
            for tests in (reaching, items):
                if forked(lambda tests=tests, mutant=mutant: survives(tests, mutant, 5e6), limit):  # type: ignore[misc]
                    break
            else:
                append(f"k{mutant}")


def pytest_sessionfinish() -> None:
    append(*(f"p{point}" for point in counters.points), *(f"m{mutant}" for mutant in counters.reached))
