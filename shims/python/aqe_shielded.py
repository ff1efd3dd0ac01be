"""Finds the modules that a patched import has left unlike a plain one. A test file keeps those to itself."""

from __future__ import annotations

import contextlib
import sys
import types
from collections.abc import Iterator
from typing import Any
from unittest import mock

from aqe_frames import module_of, stack


class Shielded:
    def __init__(self) -> None:
        self.loaded_before = set(sys.modules)
        self.callers: set[str] = set()

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        call = mock.CallableMixin.__call__

        def note_callers(patch: Any, /, *arguments: Any, **options: Any) -> Any:
            self.callers.update(module_of(frame) for frame in stack(sys._getframe()))
            return call(patch, *arguments, **options)

        with mock.patch.object(mock.CallableMixin, "__call__", note_callers):
            yield

    def among(self, modules: list[types.ModuleType]) -> list[str]:
        """Those that have called a patch, and those that have taken anything from one of these."""
        names: set[str] = set()
        values: set[int] = set()
        new = [module for module in modules if module.__name__ not in self.loaded_before]
        for module in new if self.callers else ():
            own = [value for name, value in vars(module).items() if not name.startswith("__")]
            if module.__name__ in self.callers or any(id(value) in values for value in own):
                names.add(module.__name__)
                values.update(id(value) for value in own if is_made_by(module, value))
                values.add(id(module))
        # A package that is imported anew must get its modules anew.
        packages = tuple(f"{name}." for name in names)
        return sorted(names.union(module.__name__ for module in new if module.__name__.startswith(packages)))


def is_made_by(module: types.ModuleType, value: Any) -> bool:
    if issubclass(type(value), (type, types.FunctionType)):
        return bool(value.__module__ == module.__name__)
    is_shared = type(value).__module__ in ("builtins", "typing", "__future__", "logging")
    return type(value) in (dict, list, set) or not is_shared
