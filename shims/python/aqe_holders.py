"""Finds the values that the imports have left in the project's modules, and where a test can set each.

`src/generate/python/holders.rs` is the other end.
"""

from __future__ import annotations

import collections
import collections.abc
import configparser
import contextlib
import dataclasses
import datetime
import decimal
import dis
import enum
import functools
import logging
import os
import pathlib
import re
import sys
import types
from collections.abc import Iterator
from typing import Any
from unittest.mock import NonCallableMock

from aqe_databases import describe_database
from aqe_describe import file_of, unwrapped
from aqe_frames import stack, with_inner_code
from aqe_looks import Looks
from aqe_places import Places
from aqe_sway import Sway
from aqe_uses import Uses
from aqe_values import FOLDER, OPAQUE, Snapshot, name_of

MAX_VISITS = 60_000
MAX_ITEMS, MAX_WHOLE_ITEMS = 200, 20
MAX_STEPS = 7
# How far into a library's objects the walk goes, where a path or an engine may be kept.
MAX_LIBRARY_STEPS = 3
PLAIN = (type(None), int, float, str, bytes, pathlib.PurePath, datetime.date, datetime.timedelta, decimal.Decimal)
NAMESPACES = ("SimpleNamespace", "Namespace")
# The fixture that starts a harness's application is a root beside the modules.
FIXTURE = ""
SETTINGS = "django.conf"


@dataclasses.dataclass
class Holder:
    module: str
    # Each is how it is set (`attribute`, `item`, `field` of `vars`, or Django's `setting`), and a name or key.
    steps: tuple[tuple[str, Any], ...]
    owner: Any
    value: Any
    # How many of the last steps lie inside a library's object.
    library_steps: int = 0

    @functools.cached_property
    def key(self) -> str:
        spelled = (f"[{name!r}]" if how == "item" else f".{name}" for how, name in self.steps)
        return self.module + "".join(spelled)

    @property
    def names(self) -> list[str]:
        return [str(name) for _, name in self.steps]

    def child(self, how: str, name: Any, value: Any, is_in_library: bool = False, owner: Any = None) -> Holder:
        library_steps = self.library_steps + 1 if is_in_library or self.library_steps else 0
        return Holder(self.module, (*self.steps, (how, name)), owner or self.value, value, library_steps)

    def set(self, value: Any) -> None:
        how, name = self.steps[-1]
        if how in ("attribute", "setting"):
            setattr(self.owner, name, value)
        else:
            (self.owner if how == "item" else vars(self.owner))[name] = value


class Relocated(Snapshot):
    """Describes a value with the user's folders replaced by the test's own."""

    def __init__(self, places: Places) -> None:
        super().__init__("\0", (places.scratch[:-1], sys.prefix, sys.base_prefix), lambda _: False)
        tops = (places.mirror, places.home, places.temporary, places.root)
        self.places, self.user_path = places, re.compile(f"({'|'.join(re.escape(top[:-1]) for top in tops)})(/.*)?$")
        self.paths: list[str] = []

    def text(self, text: str) -> Any:
        found = self.user_path.search(text)
        whole = os.path.normpath(found[0]) + os.sep if found else ""
        located = self.places.locate(whole)
        if not found or not located:
            return OPAQUE if found else super().text(text)
        self.paths.append(whole)
        ending = "/" * text.endswith("/")
        return text[: found.start()] + os.path.normpath(os.path.join(FOLDER, located[1])) + ending


class Holders:
    def __init__(self, places: Places, looks: Looks, fixtures: dict[str, Any]) -> None:
        self.places, self.relocated = places, Relocated(places)
        self.modules = product_modules(places)
        sources = {module.__name__: source_of(module, places) for module in self.modules}
        self.by_world, self.by_machine = (Sway(sources, looks.lines[subject]) for subject in ("world", "machine"))
        self.by_key: dict[str, Holder] = {}
        self.described: dict[str, dict[str, Any]] = {}
        # By key, the path that a holder names.
        self.locations: dict[str, str] = {}
        self.seen: dict[int, Any] = {}
        # By module, the variables that its functions assign to, and whether they use `__file__`.
        self.assigned: dict[str, set[str]] = {}
        self.walk(fixtures)

    def walk(self, fixtures: dict[str, Any]) -> None:
        roots = [holder for module in reversed(self.modules) for holder in self.variables_of(module)]
        roots += [Holder(FIXTURE, (("attribute", name),), None, value) for name, value in fixtures.items()]
        databases = getattr(getattr(sys.modules.get("django.db"), "connections", None), "__dict__", {})
        self.seen.update({id(database): database for database in databases.values()})
        for holder in django_settings():
            self.seen.update({id(part): part for part in (holder.owner, holder.value)})
            self.note(holder)
        waiting = collections.deque(roots)
        for _ in range(MAX_VISITS):
            if not waiting:
                break
            holder = waiting.popleft()
            with contextlib.suppress(Exception):
                if self.note(holder) and id(holder.value) not in self.seen and len(holder.steps) < MAX_STEPS:
                    children = list(self.children(holder))
                    self.seen.update({id(holder.value): holder.value} if children else {})
                    waiting.extend(children)

    def variables_of(self, module: types.ModuleType) -> Iterator[Holder]:
        codes = [inner for code in function_codes(module) for inner in with_inner_code(code)]
        assigning = (code for code in codes if dis.opmap["STORE_GLOBAL"] in code.co_code[::2])
        instructions = (instruction for code in assigning for instruction in dis.get_instructions(code))
        self.assigned[module.__name__] = {step.argval for step in instructions if step.opname == "STORE_GLOBAL"}
        uses_file = any("__file__" in code.co_names for code in codes)
        for name, value in list(vars(module).items()):
            if not name.startswith("__") or (name == "__file__" and uses_file):
                yield Holder(module.__name__, (("attribute", name),), module, value)

    def children(self, holder: Holder) -> Iterator[Holder]:
        value, kind = holder.value, type(holder.value)
        if issubclass(kind, dict):
            items: Any = dict.items(value) if len(value) <= MAX_ITEMS else ()
            yield from (holder.child("item", key, item) for key, item in items if type(key) in (str, int))
        elif issubclass(kind, (list, tuple)):
            items = enumerate(value) if len(value) <= MAX_ITEMS else ()
            yield from (holder.child("item", at, item) for at, item in items if not is_data(item))
        elif issubclass(kind, (type, types.FunctionType, staticmethod, classmethod)) or hasattr(kind, "cache_clear"):
            yield from self.parts_of_definition(holder)
        elif issubclass(kind, logging.Logger):
            yield holder.child("attribute", "handlers", value.handlers)
        elif not issubclass(kind, (types.ModuleType, NonCallableMock)) and holder.library_steps < MAX_LIBRARY_STEPS:
            is_library = not self.places.is_project(file_of(kind)) and kind.__name__ not in NAMESPACES
            how = "attribute" if can_assign(value) else "field"
            for name, item in fields_of(value):
                yield holder.child(how, name, item, is_library)

    def parts_of_definition(self, holder: Holder) -> Iterator[Holder]:
        value = getattr(holder.value, "__func__", holder.value)
        home = sys.modules.get(str(value.__module__))
        # What is imported is walked where it is defined.
        if home not in self.modules or (name_of(value) and home.__name__ != holder.module):
            return
        if isinstance(value, type):
            members = [
                (name, it) for name, it in vars(value).items() if not name.startswith("__") or name == "__init__"
            ]
            members += [("metadata", value.metadata)] if "__table__" in vars(value) else []  # type: ignore[attr-defined]
            yield from (holder.child("attribute", name, member) for name, member in members)
            return
        if type(holder.value) is classmethod:
            holder = holder.child("attribute", "__func__", value)
        while hasattr(value, "__wrapped__"):
            value = value.__wrapped__
            holder = holder.child("attribute", "__wrapped__", value)
        for name in ("__defaults__", "__kwdefaults__"):
            yield from [holder.child("attribute", name, getattr(value, name), owner=value)] * bool(getattr(value, name))
        for at, cell in enumerate(value.__closure__ or ()):
            closure = holder.child("attribute", "__closure__", value.__closure__).child("item", at, cell)
            if not callable(cell.cell_contents):
                yield closure.child("attribute", "cell_contents", cell.cell_contents)

    def note(self, holder: Holder) -> bool:
        """Describes it, if a test could want to set it. Whether there may be more inside."""
        value, (how, name) = holder.value, holder.steps[-1]
        if holder.owner is None or (how == "item" and not isinstance(holder.owner, dict)):
            return True
        if special := describe_database(value) or describe_stand_in(holder):
            self.keep(holder, special)
            return False
        if is_other_mapping(value) and not holder.library_steps and self.is_swayed(holder):
            # No test can set the insides of these, so it gets a plain one with the same contents.
            kind = "parser" if isinstance(value, configparser.RawConfigParser) else "data"
            contents = {key: dict(value.items(key, raw=True)) for key in value} if kind == "parser" else dict(value)
            self.keep(holder, {"kind": kind, "value": self.relocated.of(contents), "is_swayed": True})
            return False
        is_leaf = is_data(value) and not (isinstance(value, enum.Enum) and type(value) is holder.owner)
        is_swayed = self.is_swayed(holder)
        # Elsewhere a swayed dictionary may have more keys, so it is set as a whole.
        is_small = is_swayed and not holder.library_steps and isinstance(value, dict) and len(value) <= MAX_WHOLE_ITEMS
        is_whole = is_leaf and (how == "setting" or is_small or not isinstance(value, dict))
        is_own = not holder.library_steps or (how == "item" and str(name).isupper())
        if not is_own and not is_swayed and not isinstance(value, (str, pathlib.PurePath)):
            return not is_whole
        self.relocated.paths = []
        described: dict[str, Any] = {"value": self.relocated.of(value) if is_whole else OPAQUE}
        paths = self.relocated.paths
        if is_whole and isinstance(value, (str, pathlib.PurePath)) and (paths or is_absolute_path(str(value))):
            self.locations[holder.key] = paths[0] if paths else os.path.normpath(value) + os.sep
        elif paths and (how == "setting" or not is_own):
            # A framework finds its templates and translations by such lists.
            described["value"], paths = OPAQUE, []
        if how == "setting" and name == "MEDIA_ROOT":
            described["value"], paths = self.moved(holder, "media"), [self.places.home]
        if is_own or is_swayed or holder.key in self.locations:
            described["must_move"] = bool(paths) and not all(map(self.places.is_shipped, paths))
            described["is_swayed"] = is_swayed and is_own
            described["is_dated"] = is_own and self.by_machine.holds(holder.module, holder.names)
            self.keep(holder, described)
        return not is_whole

    def keep(self, holder: Holder, described: dict[str, Any]) -> None:
        self.by_key[holder.key] = holder
        self.described[holder.key] = {"key": holder.key, "module": holder.module, "steps": holder.steps, **described}

    def is_swayed(self, holder: Holder) -> bool:
        """Whether another checkout, environment or earlier test may have left another value there."""
        names = holder.names
        if holder.module in (SETTINGS, FIXTURE) or (holder.library_steps and names[-1].isupper()):
            return names[-1] in self.by_world.names or (holder.module == SETTINGS and self.has_local_settings())
        # A decorator's cache starts empty, and an earlier test may have filled it.
        if names[-1] == "cell_contents" and (holder.value is None or (type(holder.value) is dict and not holder.value)):
            return True
        is_assigned = len(names) == 1 and names[0] in self.assigned[holder.module]
        return is_assigned or self.by_world.holds(holder.module, names)

    def has_local_settings(self) -> bool:
        return "*" in self.by_world.by_module.get(settings_module(), ())

    def moved(self, holder: Holder, inside: str) -> Any:
        path = os.path.normpath(os.path.join(FOLDER, inside))
        return path if isinstance(holder.value, str) else {"new": [["pathlib", "Path"], [[None, path]]]}

    def leading_to(self, path: str) -> list[list[Any]]:
        """The holders from which the running code may have made the path, each with a value in the test's folder."""
        frames = [frame for frame in stack(sys._getframe()) if self.places.is_project(frame.f_code.co_filename)]
        uses = Uses({frame.f_code: frame.f_globals for frame in frames}, self.places)
        place = self.places.locate(path)
        ranked = []
        for key, location in self.locations.items():
            holder, held = self.by_key[key], self.places.locate(location)
            if holder.names == ["__file__"]:
                length = 0 if place and place[0] == "project" else -1
            elif held and place:
                is_around = held[0] == place[0] and (not held[1] or f"{place[1]}/".startswith(f"{held[1]}/"))
                length = 1 + len(held[1]) if is_around else -1
            else:
                length = len(location) if path.startswith(location) else -1
            is_used = length >= 0 and uses.reach(holder)
            if is_used or (length >= 0 and not holder.library_steps):
                moved = self.moved(holder, held[1] if held else os.path.basename(location[:-1]))
                ranked.append((not is_used, -length, key, moved))
        return [[key, moved] for *_, key, moved in sorted(ranked)[:3]]


def product_modules(places: Places) -> list[types.ModuleType]:
    """In the order in which their imports ended."""
    modules = [(name, module) for name, module in list(sys.modules.items()) if type(module) is types.ModuleType]
    return [it for name, it in modules if name == it.__name__ and places.is_product(vars(it).get("__file__") or "")]


def source_of(module: types.ModuleType, places: Places) -> bytes:
    """The text that has run, whose lines are those of the frames."""
    path = str(module.__file__)
    with contextlib.suppress(OSError):
        is_target = (
            os.path.basename(path) == os.path.basename(places.target) and os.path.realpath(path) == places.target
        )
        return pathlib.Path(places.instrumented if is_target else path).read_bytes()
    return b""


def function_codes(module: types.ModuleType) -> Iterator[types.CodeType]:
    values = list(vars(module).values())
    values += [member for kind in values if issubclass(type(kind), type) for member in vars(kind).values()]
    for value in values:
        if type(value) in (staticmethod, classmethod, property):
            value = value.fget if type(value) is property else value.__func__
        if type(value) is types.FunctionType or hasattr(type(value), "cache_clear"):
            function = unwrapped(value)
            yield from [function.__code__] if getattr(function, "__globals__", None) is vars(module) else []


def settings_module() -> str:
    """Django's own record of it is empty while any setting is overridden."""
    return os.environ.get("DJANGO_SETTINGS_MODULE", "")


def django_settings() -> Iterator[Holder]:
    settings = getattr(sys.modules.get(SETTINGS), "settings", None)
    if settings is None or not settings.configured:
        return
    declared = vars(sys.modules[settings_module()]) if settings_module() in sys.modules else {}
    # The databases have a fixture of their own.
    for name in sorted({"MEDIA_ROOT", *filter(str.isupper, declared)} - {"DATABASES"}):
        yield Holder(SETTINGS, (("attribute", "settings"), ("setting", name)), settings, getattr(settings, name))


def describe_stand_in(holder: Holder) -> dict[str, Any] | None:
    """What a patched import has left is the real thing wherever another test has imported the module first."""
    if isinstance(holder.owner, logging.Logger):
        kinds = (NonCallableMock, logging.FileHandler, logging.NullHandler)
        is_to_file = any(isinstance(handler, kinds) for handler in holder.value)
        return {"kind": "handlers"} if is_to_file and holder.owner is not logging.root else None
    if issubclass(type(holder.value), NonCallableMock) and holder.value._mock_new_parent is not None:
        return {"kind": "mock"}
    return None


def is_data(value: Any, depth: int = 3) -> bool:
    kind = type(value)
    if kind in (dict, collections.OrderedDict, list, tuple, set, frozenset):
        items = value.values() if isinstance(value, dict) else value
        return depth > 0 and len(value) <= MAX_ITEMS and all(is_data(item, depth - 1) for item in items)
    return issubclass(kind, (*PLAIN, enum.Enum))


def is_other_mapping(value: Any) -> bool:
    kind = type(value)
    is_mapping = issubclass(kind, collections.abc.Mapping) and not issubclass(kind, dict)
    return is_mapping and kind.__module__ in ("builtins", "collections", "configparser")


def is_absolute_path(text: str) -> bool:
    return text.startswith("/") and len(text.strip("/")) > 1 and "\n" not in text


def fields_of(value: Any) -> Iterator[tuple[str, Any]]:
    """Read without the object's own code, which could wake a lazy proxy."""
    with contextlib.suppress(AttributeError):
        stored = object.__getattribute__(value, "__dict__")
        yield from [(name, it) for name, it in stored.items() if name.isidentifier() and not name.startswith("__")]
    for name in vars(type(value)).get("__slots__", ()) if can_assign(value) else ():
        with contextlib.suppress(AttributeError):
            yield from [] if name.startswith("__") else [(name, object.__getattribute__(value, name))]


def can_assign(value: Any) -> bool:
    kind: Any = type(value)
    is_open_model = isinstance(getattr(kind, "model_config", None), dict) and not kind.model_config.get("frozen")
    return is_open_model or type(kind.__setattr__) is type(object.__setattr__)
