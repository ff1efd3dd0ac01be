"""Gives what has no order a definite one: the project's sets, and the entries of a folder.

One probe goes through them forwards and the other backwards, so whatever shows the order differs between the two.
Two hash seeds would agree on a pair of items half the time.
"""

from __future__ import annotations

import ast
import builtins
import dis
import enum
import os
import pathlib
import sys
from collections.abc import Callable, Iterable, Iterator
from types import BuiltinFunctionType, CodeType
from typing import Any

from aqe_frames import with_inner_code
from aqe_machine import replace

SET_TYPES = ("set", "frozenset")
OPERATIONS = "and or sub xor rand ror rsub rxor".split()
METHODS = "copy difference intersection symmetric_difference union".split()
is_backwards = False


def position(item: Any) -> Any:
    """A sort key that runs none of the project's code."""
    if type(item) is tuple:
        return ("tuple", repr([position(part) for part in item]))
    if isinstance(item, enum.Enum):
        return ("enum", str(item._name_))
    is_plain = type(item).__module__ in ("builtins", "datetime", "decimal", "uuid") or isinstance(
        item, pathlib.PurePath
    )
    return ("plain", repr(item)) if is_plain else ("other", f"{id(item):020}")


def ordered(value: Any) -> Any:
    return ORDERED[type(value)](value) if type(value) in ORDERED else value


def ordered_type(base: Any) -> type:
    def iterate(self: Any) -> Iterator[Any]:
        return iter(sorted(base.__iter__(self), key=position, reverse=is_backwards))

    def show(self: Any) -> str:
        items = "{" + ", ".join(map(repr, self)) + "}"
        return f"{base.__name__}()" if not self else items if base is set else f"frozenset({items})"

    def pop(self: Any) -> Any:
        for item in self:
            self.remove(item)
            return item
        return set().pop()

    def keeping_order(name: str) -> Callable[..., Any]:
        return lambda self, *others: ordered(getattr(base, name)(self, *others))

    members: dict[str, Any] = {
        name: keeping_order(name) for name in [*METHODS, *(f"__{sign}__" for sign in OPERATIONS)]
    }
    members.update(__iter__=iterate, __repr__=show, __slots__=(), __module__="builtins")
    members.update(__reduce_ex__=lambda self, _: (base, (list(self),)), **({"pop": pop} if base is set else {}))
    return type(base.__name__, (base,), members)


ORDERED = {base: ordered_type(base) for base in (set, frozenset)}


class OrderSets(ast.NodeTransformer):
    """Passes each new set through `ordered`."""

    def visit_Set(self, node: ast.expr) -> ast.expr:
        self.generic_visit(node)
        return ast.copy_location(ast.Call(ast.Name("_aqe_ordered", ast.Load()), [node], []), node)

    visit_SetComp = visit_Set

    def visit_Call(self, node: ast.Call) -> ast.AST:
        # As in `set(items)` and `set.union(*groups)`.
        if getattr(getattr(node.func, "value", node.func), "id", None) in SET_TYPES:
            return self.visit_Set(node)
        # As in `defaultdict(set)` and `field(default_factory=set)`.
        factories = node.args[:1] if ast.unparse(node.func).endswith("defaultdict") else []
        for factory in factories + [word.value for word in node.keywords if word.arg in ("default_factory", "factory")]:
            if isinstance(factory, ast.Name) and factory.id == "set":
                factory.id = "_aqe_set"
        return self.generic_visit(node)

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        # As in `old.keys() - new.keys()`.
        methods = [getattr(getattr(side, "func", None), "attr", None) for side in (node.left, node.right)]
        return self.visit_Set(node) if {"keys", "items"} & set(methods) else self.generic_visit(node)


def makes_sets(code: CodeType) -> bool:
    return any(
        not {"keys", *SET_TYPES}.isdisjoint(inner.co_names)
        or dis.opmap["BUILD_SET"] in inner.co_code[::2]
        or frozenset in map(type, inner.co_consts)
        for inner in with_inner_code(code)
    )


class Entries:
    """What `os.scandir` gives, in order."""

    def __init__(self, entries: Iterable[os.DirEntry[Any]]) -> None:
        self.entries = iter(sorted(entries, key=lambda entry: entry.name, reverse=is_backwards))

    def __iter__(self) -> Entries:
        return self

    def __next__(self) -> os.DirEntry[Any]:
        return next(self.entries)

    def close(self, *_: Any) -> None:
        pass

    __enter__, __exit__ = __iter__, close


def install(backwards: bool) -> None:
    global is_backwards
    is_backwards = backwards
    vars(builtins).update(_aqe_ordered=ordered, _aqe_set=ORDERED[set])
    replace(os, "listdir", lambda real, *given, **named: sorted(real(*given, **named), reverse=backwards))
    replace(os, "scandir", lambda real, *given, **named: Entries(real(*given, **named)))
    # Python 3.13's pathlib has taken its own reference.
    globber = getattr(sys.modules.get("glob"), "_StringGlobber", None)
    if globber and isinstance(globber.scandir, BuiltinFunctionType):
        globber.scandir = os.scandir
