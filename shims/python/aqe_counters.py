"""The globals that instrumented code calls."""

from __future__ import annotations

import builtins
from collections.abc import Callable, Iterable, Iterator
from typing import Any

MAX_STEPS = 8_000
MAX_HINTS = 120
HINTS_PER_SITE = 3


class Endless(BaseException):
    """The code has run more statements than any test should."""


class Counters:
    def __init__(self) -> None:
        self.describe: Callable[[Any], Any] | None = None
        self.reset()

    def reset(self, mutant: int = -1, steps: float = MAX_STEPS) -> None:
        self.mutant = mutant
        self.steps_left = steps
        self.last = -1
        self.points: set[int] = set()
        self.reached: set[int] = set()
        self.hints: list[list[Any]] = []
        self.logged: dict[int, int] = {}
        self.left: dict[int, Any] = {}

    def statement(self, point: int) -> None:
        self.points.add(point)
        self.last = point
        self.steps_left -= 1
        if self.steps_left < 0:
            raise Endless

    def spend(self, steps: int) -> None:
        """Counts work outside the file, such as output, which may be all that an endless loop does."""
        self.steps_left -= steps
        if self.steps_left < 0:
            raise Endless

    def branch(self, point: int, value: Any) -> Any:
        self.points.add(point if value else point + 1)
        return value

    def loop(self, point: int, items: Iterable[Any]) -> Iterator[Any]:
        count = 0
        for item in items:
            self.points.add(point + 3 if count else point)
            count += 1
            yield item
        self.points.update((point + 1,) if count else (point + 1, point + 2))

    def first(self, site: int, value: Any) -> Any:
        self.left[site] = value
        return value

    def second(self, site: int, value: Any) -> Any:
        self.hint(site, self.left.get(site), value)
        return value

    def hint(self, site: int, first: Any, second: Any) -> None:
        times = self.logged.get(site, 0)
        if self.describe and times < HINTS_PER_SITE and len(self.hints) < MAX_HINTS:
            self.logged[site] = times + 1
            self.hints.append([site, self.describe(first), self.describe(second)])

    def is_on(self, mutant: int) -> bool:
        self.reached.add(mutant)
        return mutant == self.mutant


counters = Counters()


def install_hooks() -> None:
    hooks = {
        "s": counters.statement,
        "b": counters.branch,
        "i": counters.loop,
        "l": counters.first,
        "r": counters.second,
        "m": counters.is_on,
    }
    for letter, hook in hooks.items():
        setattr(builtins, f"_aqe_{letter}", hook)
