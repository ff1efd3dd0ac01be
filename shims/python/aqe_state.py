"""Puts a module's variables back between cases, and tells a test which variables it must put back."""

from __future__ import annotations

import contextlib
import contextvars
import copy
import functools
import re
import sys
import threading
import types
from collections.abc import Iterator
from typing import Any

from aqe_uses import Uses
from aqe_values import OPAQUE, name_of, scalar

MISSING = object()
MAX_ITEMS = 500
# Objects of these classes are there to hold variables.
HOLDERS = (threading.local, types.SimpleNamespace)
SETTER = re.compile(r"(set|add|register|install|enable|disable|use)(_|[a-zA-Z])")


class ModuleState:
    """The variables of the module, its classes and their instances in it, as the import left them."""

    def __init__(self, module: types.ModuleType) -> None:
        classes = [
            member
            for member in vars(module).values()
            if type(member) is not type(module) and issubclass(type(member), type)
        ]
        owners: list[tuple[str, Any]] = [("", module)]
        owners += [
            (f"{kind.__qualname__}.", kind) for kind in classes if kind.__module__ == module.__name__ and name_of(kind)
        ]
        singletons = [
            (name, it)
            for name, it in vars(module).items()
            if type(it) in (*classes, *HOLDERS) and hasattr(it, "__dict__")
        ]
        owners += [(f"{name}.", it) for name, it in singletons]
        self.owners = [(prefix, owner, dict(vars(owner))) for prefix, owner in owners]
        variables = [
            (prefix + name, it) for prefix, _, saved in self.owners for name, it in saved.items() if name[:2] != "__"
        ]
        self.containers = [
            (name, it, copied(it))
            for name, it in variables
            if issubclass(type(it), (dict, list, set))
            and len(it) < MAX_ITEMS
            and not name.endswith("._sa_class_manager")
        ]
        caches = ((name, it) for name, it in variables if hasattr(type(it), "cache_clear"))
        self.caches = [(name, it) for name, it in caches if it.__module__ == module.__name__]

    def rebound(self) -> Iterator[tuple[str, Any, str, Any]]:
        for prefix, owner, saved in self.owners:
            for name, value in list(vars(owner).items()):
                if saved.get(name, MISSING) is not value and name[:2] != "__" and not is_given(owner, name):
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
            (container.extend if isinstance(container, list) else container.update)(copied(saved))
        self.clear_caches()

    def clear_caches(self) -> None:
        for _, cache in self.caches:
            cache.cache_clear()


class Globals:
    """The variables of the project's modules and of the libraries that they import, as no case has changed them."""

    def __init__(self, modules: list[types.ModuleType]) -> None:
        self.states = {module.__name__: ModuleState(module) for module in modules}
        imported = {
            member.__name__: member
            for module in modules
            for member in vars(module).values()
            if type(member) is type(sys)
        }
        libraries = {name: it for name, it in {**imported, "sys": sys}.items() if name not in self.states}
        self.libraries = {name: ModuleState(it) for name, it in libraries.items() if sys.modules.get(name) is it}
        variables = [(f"{module.__name__}:{name}", it) for module in modules for name, it in vars(module).items()]
        contexts = {it: name for name, it in reversed(variables) if type(it) is contextvars.ContextVar}
        self.contexts = [(name, variable, variable.get(MISSING)) for variable, name in contexts.items()]
        self.cached = [state for state in self.states.values() if state.caches]

    def clear_caches(self) -> None:
        for state in self.cached:
            state.clear_caches()

    def filled_caches(self) -> list[str]:
        caches = [(module, name, it) for module, state in self.states.items() for name, it in state.caches]
        first = {id(it): f"{module}:{name}" for module, name, it in reversed(caches) if it.cache_info().currsize}
        return sorted(first.values())

    def restore(self) -> None:
        for state in self.states.values():
            state.restore()

    def changed_contexts(self) -> list[str]:
        return [f"context:{name}" for name, variable, saved in self.contexts if variable.get(MISSING) is not saved]

    def is_ours(self, module: str, uses: Uses, has_called_setter: bool, name: str) -> bool:
        """What a library changes unasked, such as a cache, is its own affair."""
        is_asked = has_called_setter or name.rpartition(".")[2] in uses.in_project
        return module in self.states or (is_asked and f"{module}.{name}" not in ("sys.path", "sys.modules"))

    def changed(self, uses: Uses) -> dict[str, Any]:
        """By `module:name`, how a test gives each changed variable a value that it can spare."""
        resets: dict[str, Any] = {}
        first_names: dict[int, str] = {}
        for module, state in {**self.states, **self.libraries}.items():
            setters = (used for used in uses.in_project if SETTER.match(used) and used in vars(sys.modules[module]))
            is_ours = functools.partial(self.is_ours, module, uses, module in self.libraries and any(setters))
            for prefix, owner, name, saved in state.rebound():
                if saved is MISSING and is_ours(name):
                    resets[f"{module}:{prefix}{name}"] = "declare" if isinstance(owner, type) else "remove"
                elif is_ours(name):
                    resets[f"{module}:{prefix}{name}"] = literal(saved) or "keep"
            for name, container, saved in state.filled():
                if is_ours(name):
                    first = first_names.setdefault(id(container), f"{module}:{name}")
                    is_nested = any(type(item) in (dict, list, set) for item in values_of(saved))
                    own = literal(saved) or ("copy_deeply" if is_nested else "copy")
                    resets[f"{module}:{name}"] = own if first == f"{module}:{name}" else {"share": first}
        return resets


def is_given(owner: Any, name: str) -> bool:
    """An import adds a module to its package, and an ORM its descriptors to a model. Neither would do so twice."""
    value = vars(owner)[name]
    if isinstance(owner, type):
        return hasattr(type(value), "__set__") and type(value).__module__ not in ("builtins", owner.__module__)
    return type(owner) is types.ModuleType and sys.modules.get(f"{owner.__name__}.{name}") is value


def literal(value: Any) -> Any:
    """The reset to a value that is short to write. Earlier tests then have no say in it."""
    if type(value) in (dict, list, set):
        return None if value else {"set": {"map" if type(value) is dict else type(value).__name__: []}}
    if value is None or type(value) is bool:
        return {"set": value}
    return {"set": scalar(value)} if type(value) in (int, float) and scalar(value) != OPAQUE else None


def values_of(container: Any) -> Any:
    return container.values() if isinstance(container, dict) else container


def copied(container: Any, depth: int = 3) -> Any:
    """A copy of it and of the plain containers in it, with the same objects in them."""
    fresh = copy.copy(container)
    places = dict.items(fresh) if isinstance(fresh, dict) else enumerate(fresh) if isinstance(fresh, list) else ()
    for key, item in list(places) if depth and type(fresh).__module__ in ("builtins", "collections") else ():
        if type(item) in (dict, list, set) and len(item) < MAX_ITEMS:
            fresh[key] = copied(item, depth - 1)
    return fresh
