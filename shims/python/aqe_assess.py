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
UNCHANGED = -1
JOB: dict[str, Any] = json.loads(os.environ.get("AQE_MUTANTS", "{}"))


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


def reach(items: list[Any]) -> tuple[list[list[int]], float]:
    """For each test, the mutants whose code it runs. And how many statements they run in all."""
    reached, plenty = [], 2**62
    counters.reset(steps=plenty)
    for _ in passes(items):
        reached.append(list(counters.reached))
        counters.reached.clear()
    return reached, plenty - counters.steps_left


def judge_mutants(items: list[Any]) -> None:
    started = time.monotonic()
    reached, steps = forked(lambda: reach(items), 600) or ([], 0)
    seconds = 2 + 5 * (time.monotonic() - started)

    def survives(tests: list[Any], mutant: int) -> bool:
        def work() -> bool:
            counters.reset(mutant, JOB["spare_steps"] + JOB["step_factor"] * steps)
            return all(passes(tests))

        return bool(forked(work, seconds))

    # Tests that fail here without a mutant would seem to kill every one.
    if not reached or not survives(items, UNCHANGED):
        return
    append("c0")
    reached = [set(mutants) for mutants in reached]
    for mutant in JOB["mutants"]:
        reaching = [item for item, mutants in zip(items, reached) if mutant in mutants]
        # A test that needs the others before it would fail without them, on any code.
        if not survives(reaching, mutant) and not survives(items, mutant):
            append(f"k{mutant}")
    append("e0")


@pytest.hookimpl(hookwrapper=True, trylast=True)
def pytest_collection_finish(session: Any) -> Iterator[None]:
    yield
    if os.environ.get("AQE_REVERSED"):
        session.items.reverse()
    if JOB:
        judge_mutants(session.items[:])


def pytest_sessionfinish() -> None:
    append(*(f"p{point}" for point in counters.points), *(f"m{mutant}" for mutant in counters.reached))
