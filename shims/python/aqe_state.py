"""Puts a module's variables back between cases."""

from __future__ import annotations

import contextlib
import copy
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any

from aqe_values import name_of

MISSING = object()


class ModuleState:
    """The variables of the module, its classes and their instances in it, as the import left them."""

    def __init__(self, module: types.ModuleType) -> None:
        classes = [it for it in vars(module).values() if type(it) is not type(module) and issubclass(type(it), type)]
        owners: list[tuple[str, Any]] = [("", module)]
        owners += [(f"{it.__qualname__}.", it) for it in classes if it.__module__ == module.__name__ and name_of(it)]
        singletons = [
            (name, it) for name, it in vars(module).items() if type(it) in classes and hasattr(it, "__dict__")
        ]
        owners += [(f"{name}.", it) for name, it in singletons]
        self.owners = [(prefix, owner, dict(vars(owner))) for prefix, owner in owners]
        variables = [
            (prefix + name, it) for prefix, _, saved in self.owners for name, it in saved.items() if name[:2] != "__"
        ]
        self.containers = [
            (name, it, copy.copy(it))
            for name, it in variables
            if issubclass(type(it), (dict, list, set)) and len(it) < 500
        ]
        self.caches = [it for _, it in variables if hasattr(type(it), "cache_clear")]

    def rebound(self) -> Iterator[tuple[str, Any, str, Any]]:
        for prefix, owner, saved in self.owners:
            for name, value in list(vars(owner).items()):
                if saved.get(name, MISSING) is not value and name[:2] != "__":
                    yield prefix, owner, name, saved.get(name, MISSING)

    def filled(self) -> Iterator[tuple[str, Any, Any]]:
        for name, container, saved in self.containers:
            with contextlib.suppress(Exception):
                if container != saved:
                    yield name, container, saved

    def changes(self) -> list[tuple[str, bool, Any]]:
        rebound = [(prefix + name, True, vars(owner)[name]) for prefix, owner, name, _ in self.rebound()]
        return rebound + [(name, False, container) for name, container, _ in self.filled()]

    def restore(self) -> None:
        for _, owner, name, saved in list(self.rebound()):
            with contextlib.suppress(Exception):
                delattr(owner, name) if saved is MISSING else setattr(owner, name, saved)
        for _, container, saved in list(self.filled()):
            container.clear()
            (container.extend if isinstance(container, list) else container.update)(saved)
        for cache in self.caches:
            cache.cache_clear()


class Neighbours:
    """The variables of the project's other modules, where a test could leave a mock's reply for the next one."""

    def __init__(self, module: types.ModuleType, is_project: Callable[[str], bool]) -> None:
        others = [it for it in list(sys.modules.values()) if type(it) is types.ModuleType and it is not module]
        self.saved = [(it, dict(vars(it))) for it in others if is_project(vars(it).get("__file__") or "")]

    def rebound(self) -> list[str]:
        return [
            f"{module.__name__}:{name}"
            for module, saved in self.saved
            for name, value in saved.items()
            if vars(module).get(name) is not value and name[:2] != "__"
        ]
