"""The arrays of numpy and the frames of pandas, which `==` does not compare."""

from __future__ import annotations

import sys
from typing import Any

MAX_CELLS = 40


def is_a(value: Any, module: str, *names: str) -> bool:
    return any(isinstance(value, getattr(sys.modules.get(module), name, ())) for name in names)


def table_contents(value: Any) -> list[tuple[str, Any]]:
    """What a test reads from such a value to get plain data, each with that data. Empty for any other value."""
    if is_a(value, "numpy", "generic"):
        return [("item()", value.item())]
    is_frame = is_a(value, "pandas", "DataFrame")
    if not (is_frame or is_a(value, "pandas", "Series", "Index") or is_a(value, "numpy", "ndarray")):
        return []
    if value.size > MAX_CELLS:
        return [("shape", value.shape)]
    return [('to_dict("list")', value.to_dict("list"))] if is_frame else [("tolist()", value.tolist())]
