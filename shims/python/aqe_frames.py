"""Reads the call stack: who asked for something, and under which name that can be patched."""

from __future__ import annotations

import itertools
import os
import sys
from collections.abc import Iterator
from types import CodeType, FrameType, ModuleType
from typing import Any

SHIMS = os.path.dirname(__file__)


def stack(frame: FrameType | None, most: int = 200) -> Iterator[FrameType]:
    """The frames from `frame` outwards, without the shims' own."""
    while frame is not None and most:
        if not frame.f_code.co_filename.startswith(SHIMS):
            most -= 1
            yield frame
        frame = frame.f_back


def is_import_machinery(frame: FrameType) -> bool:
    return frame.f_code.co_filename.startswith("<frozen importlib")


def is_importing(frame: FrameType) -> bool:
    return any(map(is_import_machinery, stack(frame)))


def module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__", ""))


def names_in(code: CodeType) -> set[str]:
    """All by which the code could get at a value: variables, attributes and keys."""
    texts = (constant for constant in code.co_consts if isinstance(constant, str))
    return {code.co_name, *code.co_names, *code.co_freevars, *texts}


def with_inner_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from with_inner_code(constant)


def patch_name(caller: FrameType, callee: FrameType | None, event: str) -> str | None:
    """The name at which `caller` looks up what it is calling. Without a `callee` that is the event's own function."""
    if event in ("sys.stdin", "sys.argv"):
        return event
    module, names = module_of(caller), caller.f_code.co_names
    owner, _, last = event.rpartition(".")

    def is_called(value: Any) -> bool:
        if callee is None:
            return value is not None and value is getattr(sys.modules.get(owner), last, None)
        return runs(value, callee)

    def search(path: str, value: Any, depth: int) -> str | None:
        if isinstance(value, ModuleType) and depth:
            found = (search(f"{path}.{name}", vars(value)[name], depth - 1) for name in names if name in vars(value))
            return next(filter(None, found), None)
        return path if callable(value) and is_called(value) else None

    starts = [(f"{module}.{name}", caller.f_globals[name]) for name in names if name in caller.f_globals]
    starts += [(value.__name__, value) for value in caller.f_locals.values() if isinstance(value, ModuleType)]
    found = next(filter(None, (search(path, value, 2) for path, value in starts)), None)
    if found or callee is None:
        return found or (f"{module}.{last}" if owner == "builtins" else event if last in names else None)
    return home_name(caller, callee)


def home_name(caller: FrameType, callee: FrameType) -> str | None:
    """The name of a running function or method where it is defined."""
    name, names = callee.f_code.co_name, caller.f_code.co_names
    receiver = callee.f_locals.get(callee.f_code.co_varnames[0]) if callee.f_code.co_argcount else None
    for kind in (receiver if isinstance(receiver, type) else type(receiver)).__mro__:
        if name in names and hasattr(kind, name) and "pathlib" in kind.__module__:
            return f"pathlib.Path.{name}"
        if name in vars(kind) and runs(getattr(kind, name), callee) and "<" not in kind.__qualname__:
            return f"{kind.__module__}.{kind.__qualname__}" + ("" if name == "__init__" else f".{name}")
    return f"{module_of(callee)}.{name}" if runs(callee.f_globals.get(name), callee) else None


def import_patch_names(caller: FrameType, inner: list[FrameType], event: str) -> list[str | None]:
    """A module cannot be patched before it is imported, but the library that it calls can. The best name is first."""
    libraries = {module_of(frame).partition(".")[0] for frame in inner}
    names: list[str | None] = []
    if "sqlalchemy" in libraries:
        # With an engine in memory, whatever the import does with it is harmless and still takes place.
        makers = {"flask_sqlalchemy": "sqlalchemy.engine_from_config", "sqlmodel": "sqlmodel.create_engine"}
        names += [maker for library, maker in makers.items() if library in sys.modules] + ["sqlalchemy.create_engine"]
    if not inner:
        return [*names, event]
    # A library that makes its folders does so through these, and must itself go on working.
    plumbing = list(itertools.takewhile(lambda frame: module_of(frame) in ("os", "shutil"), inner))
    callee = (plumbing or inner)[-1]
    package = module_of(callee).partition(".")[0]
    name = home_name(caller, callee) or ""
    # Importers take it from the package, where that offers it.
    offered = vars(sys.modules[package]).get(name.rpartition(".")[2]) if package in sys.modules else None
    name = f"{package}.{name.rpartition('.')[2]}" if runs(offered, callee) else name
    return names if not name or name.endswith("__") else [*names, name]


def runs(value: Any, frame: FrameType) -> bool:
    """Whether calling the value runs the frame's code."""
    function = value.__init__ if isinstance(value, type) else value  # type: ignore[misc]
    chain = [function, getattr(function, "__func__", None), getattr(function, "__wrapped__", None)]
    return any(getattr(link, "__code__", None) is frame.f_code for link in chain)
