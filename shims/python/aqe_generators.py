"""Generators that a test drives by `next` and `send`, since draining them would send nothing."""

from __future__ import annotations

import dis
import functools
import types
from typing import Any

# What follows a `yield` whose result is dropped, and the step of a `yield from`.
DROPPING = ("POP_TOP", "JUMP_BACKWARD_NO_INTERRUPT")


@functools.cache
def uses_sent_values(code: types.CodeType) -> bool:
    steps = [step.opname for step in dis.get_instructions(code) if step.opname != "RESUME"]
    return any(step == "YIELD_VALUE" and following not in DROPPING for step, following in zip(steps, steps[1:]))


def generator_methods(module: str, code: types.CodeType) -> list[dict[str, Any]]:
    known = {"kind": "method", "is_here": True, "line": code.co_firstlineno}
    return [
        {**known, "name": [module, f"{code.co_name}.__next__"]},
        {**known, "name": [module, f"{code.co_name}.send"], "params": [{"name": "value"}]},
    ]
