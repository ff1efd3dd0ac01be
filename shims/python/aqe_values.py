"""Python values as the JSON that aqe reads. `src/generate/report.rs` is the other end."""

from __future__ import annotations

import collections.abc
import dataclasses
import datetime
import decimal
import enum
import fractions
import functools
import inspect
import io
import itertools
import keyword
import pathlib
import re
import sys
import types
import uuid
from collections.abc import Callable
from typing import Any

from aqe_doubles import Recorder, Spy
from aqe_machine import Replacement
from aqe_tables import table_contents

OPAQUE: dict[str, Any] = {"opaque": None}
MAX_ITEMS = 40
MAX_ATTRIBUTES = 24
MAX_TEXT = 4000
# Stands for the case's folder inside a text.
FOLDER = "\ue000"
VIEWS: tuple[type, ...] = (type({}.keys()), type({}.values()), type({}.items()), range, collections.deque)


def name_of(value: Any) -> list[str] | None:
    """The module and path at which a class or function can be imported."""
    module, path = getattr(value, "__module__", None), getattr(value, "__qualname__", None)
    if not isinstance(module, str) or not isinstance(path, str):
        return None
    parts = module.split(".")
    for home in (".".join(parts[:-1]) if parts[-1].startswith("_") else "", module.lstrip("_"), module):
        try:
            if home and functools.reduce(getattr, path.split("."), sys.modules[home]) is value:
                return [home, path]
        except (KeyError, AttributeError):
            continue
    return None


def is_built_from_fields(kind: Any) -> bool:
    """A named tuple's heir may take other arguments."""
    return hasattr(kind, "_fields") and tuple(inspect.signature(kind).parameters) == kind._fields


def nearest_name(kind: type) -> list[str]:
    return next(filter(None, map(name_of, kind.__mro__)))


def brief(value: Any, depth: int = 2) -> Any:
    """One side of a comparison. Runs none of the project's code."""
    kind = type(value)
    if value is None or kind is bool:
        return value
    if kind is Spy:
        return {"spy": value._aqe_path}
    if isinstance(value, enum.Enum):
        return member(value)
    if isinstance(value, (str, bytes, int, float)):
        return scalar(value[:300] if isinstance(value, (str, bytes)) and kind in (str, bytes) else value)
    if isinstance(value, type):
        return {"name": nearest_name(value)}
    if kind is re.Pattern:
        source = value.pattern if isinstance(value.pattern, str) else value.pattern.decode("latin-1")
        return {"pattern": ("(?x)" if value.flags & re.VERBOSE else "") + source}
    if depth and isinstance(value, dict):
        entries = itertools.islice(dict.items(value), 16)
        return {"map": [[brief(key, 0), brief(item, depth - 1)] for key, item in entries]}
    for label, base in (("list", list), ("tuple", tuple), ("set", set), ("set", frozenset)):
        if depth and isinstance(value, base):
            items = [brief(item, depth - 1) for item in itertools.islice(base.__iter__(value), 32)]
            return {label: sorted(items, key=repr) if label == "set" else items}
    if kind in VIEWS and depth:
        return {"list": [brief(item, 0) for item in itertools.islice(value, 16)]}
    return {"object": [nearest_name(kind), [], None, None]}


def scalar(value: Any) -> Any:
    if isinstance(value, str):
        text = str.__str__(value)
        return text if text.isascii() or not any("\ud800" <= c <= "\udfff" for c in text) else OPAQUE
    if isinstance(value, (bytes, bytearray)):
        return {"bytes": value.decode("latin-1")}
    if isinstance(value, float):
        return {"float": float.__repr__(value)}
    return int(value) if abs(value) < 2**63 else {"big": int.__repr__(value)} if abs(value) < 10**120 else OPAQUE


def member(value: enum.Enum) -> Any:
    name = name_of(type(value))
    is_named = name and getattr(type(value), str(value.name), None) is value
    if name and not is_named and isinstance(value, enum.Flag):
        return combination(value, name)
    return {"name": [name[0], f"{name[1]}.{value.name}"]} if name and is_named else OPAQUE


def combination(flags: Any, name: list[str]) -> Any:
    """`Perm.READ | Perm.WRITE`, or `Perm(0)` where members do not make it up."""
    parts = [part for part in type(flags) if part.value > 0 and not part.value & (part.value - 1) and part in flags]
    if len(parts) < 2 or sum(part.value for part in parts) != flags.value:
        return {"new": [name, [[None, flags.value]]]}
    return functools.reduce(
        lambda left, right: {"new": [["operator", "or_"], [[None, left], [None, right]]]}, map(member, parts)
    )


class Snapshot:
    """Describes results and state in full."""

    def __init__(self, folder: str, machine: tuple[str, ...], is_ours: Callable[[type], bool]) -> None:
        self.folder, self.machine, self.is_ours = folder, machine, is_ours
        # The objects that the case has a name for, by id.
        self.known: dict[int, Any] = {}
        self.read: Callable[[Callable[[], Any]], Any] = lambda _: OPAQUE

    def of(self, value: Any, depth: int = 4, by_name: bool = True) -> Any:
        try:
            return self.describe(value, depth, by_name)
        except Exception:
            return OPAQUE

    def text(self, text: str) -> Any:
        shown = text.replace(self.folder, FOLDER)
        is_fit = FOLDER not in text and not any(path in shown for path in self.machine)
        return scalar(shown) if is_fit and len(shown) <= MAX_TEXT else OPAQUE

    def describe(self, value: Any, depth: int, by_name: bool) -> Any:
        kind = type(value)
        if value is None or kind is bool:
            return value
        if isinstance(value, enum.Enum):
            return member(value)
        if isinstance(value, str):
            return self.text(str.__str__(value))
        if isinstance(value, (bytes, bytearray)):
            return scalar(value) if isinstance(self.text(value.decode("latin-1")), str) else OPAQUE
        if isinstance(value, (int, float)):
            return scalar(value)
        if value is NotImplemented or value is Ellipsis:
            return {"name": ["builtins", repr(value)]}
        if by_name and id(value) in self.known and kind not in (list, dict, set, tuple):
            return self.known[id(value)]
        if isinstance(value, (type, types.FunctionType, types.BuiltinFunctionType, types.MethodType, Recorder)):
            name = name_of(value)
            return {"name": name} if name else {"function": None}
        if not depth or isinstance(value, (types.ModuleType, Spy, Replacement)):
            return OPAQUE
        if contents := table_contents(value):
            return {"object": [nearest_name(kind), [[call, self.of(data, 3)] for call, data in contents], None, None]}
        return self.by_constructor(value, depth) or self.collection(value, depth) or self.instance(value, depth)

    def by_constructor(self, value: Any, depth: int) -> Any:
        """For values that equal what the call gives."""
        kind: Any = type(value)
        arguments: list[tuple[str | None, Any]] | None = None
        if isinstance(value, pathlib.PurePath):
            return {
                "new": [
                    ["pathlib", "Path" if isinstance(value, pathlib.Path) else kind.__name__],
                    [[None, self.text(str(value))]],
                ]
            }
        if kind in (decimal.Decimal, uuid.UUID, fractions.Fraction, complex) and value == value:
            arguments = [(None, str(value))]
        elif isinstance(value, datetime.datetime):
            kind, parts = datetime.datetime, [*value.timetuple()[:6], value.microsecond]
            while len(parts) > 3 and not parts[-1]:
                parts.pop()
            arguments = [(None, part) for part in parts] + [("tzinfo", value.tzinfo)] * bool(value.tzinfo)
        elif isinstance(value, datetime.date):
            kind, arguments = datetime.date, [(None, part) for part in value.timetuple()[:3]]
        elif kind is datetime.timedelta:
            arguments = [
                (unit, getattr(value, unit)) for unit in ("days", "seconds", "microseconds") if getattr(value, unit)
            ]
        elif value is datetime.timezone.utc:
            return {"name": ["datetime", "timezone.utc"]}
        elif isinstance(value, tuple) and is_built_from_fields(kind) and not kind.__name__.startswith("_"):
            arguments = list(zip(kind._fields, value))
        elif dataclasses.is_dataclass(value) and "__post_init__" not in dir(kind):
            fields = dataclasses.fields(value)
            if kind.__dataclass_params__.eq and all(field.init and field.compare for field in fields):
                arguments = [(field.name, getattr(value, field.name)) for field in fields]
        name = name_of(kind) if arguments is not None else None
        return name and {"new": [name, [[key, self.of(item, depth - 1)] for key, item in arguments or []]]}

    def collection(self, value: Any, depth: int) -> Any:
        kind: Any = type(value)
        for label, base in (("list", list), ("tuple", tuple), ("set", set), ("set", frozenset), ("map", dict)):
            if (
                isinstance(value, base)
                and (kind.__eq__ is base.__eq__ or kind is collections.OrderedDict)
                and not self.is_ours(kind)
            ):
                if len(value) > MAX_ITEMS:
                    return {"object": [nearest_name(base), [], None, len(value)]}
                if isinstance(value, dict):
                    return {"map": [[self.of(key, depth - 1), self.of(item, depth - 1)] for key, item in value.items()]}
                items = [self.of(item, depth - 1) for item in value]
                return {label: sorted(items, key=repr) if label == "set" else items}
        return None

    def instance(self, value: Any, depth: int) -> Any:
        kind: Any = type(value)
        text, items = None, None
        is_ours = self.is_ours(kind)
        if (
            not is_ours
            and depth < 4
            and not isinstance(
                value, (BaseException, types.SimpleNamespace, io.IOBase, re.Pattern, collections.abc.Collection)
            )
        ):
            # What a library keeps inside its objects is not the project's behaviour.
            return {"object": [nearest_name(kind), [], None, None]}
        stored = dict(getattr(value, "__dict__", {}))
        # The first thing to ask of a response is often a default of its class.
        stored = {**{name: getattr(value, name) for name in ["status_code"] if hasattr(kind, name)}, **stored}
        properties = []
        for owner in kind.__mro__[:-1]:
            for name, attribute in vars(owner).items():
                if isinstance(attribute, types.MemberDescriptorType) and hasattr(value, name):
                    stored.setdefault(name, getattr(value, name))
                elif isinstance(attribute, property) and not name.startswith("_") and (is_ours or depth > 2):
                    properties.append(name)
        names = [
            name
            for name in stored
            if name.isidentifier() and not keyword.iskeyword(name) and "__" not in name and (is_ours or name[0] != "_")
        ]
        attributes = [
            [name, self.of(stored[name], depth - 1 if is_ours else min(depth - 1, 2))]
            for name in names[:MAX_ATTRIBUTES]
        ]
        if not is_ours and kind.__str__ is not object.__str__ and not isinstance(value, BaseException):
            # Its text says it all.
            attributes, properties = [], []
        if depth > 2:
            for name in list(dict.fromkeys(properties))[:8]:
                attributes.append([name, self.read(lambda name=name: self.of(getattr(value, name), 2))])  # type: ignore[misc]
        if isinstance(value, (io.StringIO, io.BytesIO)):
            attributes = [] if value.closed else [["getvalue()", self.of(value.getvalue())]]
        elif kind is re.Pattern or kind is re.Match:
            attributes = [
                ["pattern", self.of(value.pattern)] if kind is re.Pattern else ["group()", self.of(value.group())]
            ]
        elif kind.__str__ is not object.__str__ and (depth > 2 or isinstance(value, BaseException)):
            text = self.read(lambda: self.of(str(value)))
        is_collection = isinstance(value, collections.abc.Collection) and not isinstance(value, io.IOBase)
        if is_collection and depth > 1:
            listed = (
                dict
                if isinstance(value, collections.abc.Mapping)
                else set
                if isinstance(value, collections.abc.Set)
                else list
            )
            items = self.read(lambda: self.of(listed(value), depth - 1) if len(value) <= MAX_ITEMS else len(value))
        return {"object": [nearest_name(kind), attributes, text, items]}
