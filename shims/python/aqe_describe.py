"""What a loaded module offers: functions, classes and constants, with their types. See `src/generate/api.rs`."""

from __future__ import annotations

import collections.abc as abc
import contextlib
import dataclasses
import enum
import functools
import importlib
import inspect
import pathlib
import sys
import types
import typing
from typing import Any

from aqe_guard import Guard
from aqe_models import is_mapped, is_model, is_validated, mapped_params, model_params, validated_params
from aqe_values import brief, name_of

MAX_CLASSES = 120
MAX_TYPE_DEPTH = 5
PLAIN = {int: "int", float: "float", str: "str", bytes: "bytes", bytearray: "bytes", bool: "bool", type(None): "null"}
NEVER_CALLED = "__init__ __new__ __init_subclass__ __del__ __post_init__ __annotate__ __annotate_func__".split()
KINDS = ["positional", "either", "rest", "keyword", "keywords"]


class Names(dict):  # type: ignore[type-arg]
    """What an annotation can see. A name that is missing means any type."""

    def __missing__(self, name: str) -> Any:
        return getattr(sys.modules["builtins"], name, getattr(typing, name, Any))


class Describer:
    def __init__(self, module: types.ModuleType, guard: Guard) -> None:
        self.module, self.target, self.is_project, self.steady = (
            module,
            guard.target,
            guard.is_project,
            guard.places.steady,
        )
        self.waiting: list[type] = []
        self.typing_only: dict[str, Any] = {}

    def describe(self, type_imports: list[list[str]], caught: list[str]) -> dict[str, Any]:
        for source, name in type_imports:
            with contextlib.suppress(Exception):
                self.typing_only[name] = getattr(importlib.import_module(source, self.module.__package__), name)
        errors = [self.evaluate(text, self.module.__name__) for text in caught]
        names = [self.class_name(error) if isinstance(error, type) and error is not Any else None for error in errors]
        functions, constants, caches, imported = [], [], [], []
        for name, value in list(vars(self.module).items()):
            if name.startswith("__"):
                continue
            if hasattr(type(value), "__getattr__") and not issubclass(type(value), type):
                continue  # A lazy proxy wakes up when it is looked at.
            if isinstance(value, type):
                if self.is_project(file_of(value)):
                    self.class_name(value)
            elif self.is_here(value) and unwrapped(value).__name__ in (name, "<lambda>"):
                functions.append(self.function([self.module.__name__, name], value, "function"))
                caches += [name] * hasattr(type(value), "cache_clear")
            elif isinstance(value, types.FunctionType):
                imported.append([name, self.type(annotations_of_function(value).get("return", Any), value.__module__)])
            elif isinstance(value, pathlib.PurePath):
                constants.append([name, {"new": [["pathlib", "Path"], [["", self.steady(str(value))]]]}])
            elif isinstance(value, str):
                constants.append([name, brief(self.steady(value))])
            elif not isinstance(value, types.ModuleType) and not callable(value):
                constants.append([name, brief(value)])
        classes = []
        for kind in self.waiting:
            with contextlib.suppress(Exception):
                classes.append(self.of_class(kind))
        offered = {"functions": functions, "classes": classes, "constants": constants, "names": list(vars(self.module))}
        return {**offered, "caches": caches, "caught": names, "imported": imported}

    def is_here(self, value: Any) -> bool:
        function = unwrapped(value)
        return type(function) is types.FunctionType and function.__code__.co_filename == self.target

    def class_name(self, kind: type) -> list[str] | None:
        name = name_of(kind)
        if (
            name
            and kind not in self.waiting
            and (len(self.waiting) < MAX_CLASSES or kind.__module__ == self.module.__name__)
        ):
            self.waiting.append(kind)
        return name

    def of_class(self, kind: type) -> dict[str, Any]:
        name = name_of(kind) or []
        is_ours = self.is_project(file_of(kind))
        if is_ours:
            for heir in type.__subclasses__(kind)[:6]:
                self.class_name(heir)
        methods, attributes = [], {}
        for owner in reversed(kind.__mro__[:-1]):
            for member, annotation in annotations_of(owner).items():
                attributes[member] = self.type(annotation, owner.__module__)
            for member, value in vars(owner).items():
                attributes.setdefault(member, "any")
                code = getattr(value, "__code__", None) if member == "__init__" else None
                attributes.update((used, "any") for used in getattr(code, "co_names", ()) if used not in attributes)
        for member in list(attributes):
            value = inspect.getattr_static(kind, member, None)
            if isinstance(value, type) and value.__qualname__ == f"{kind.__qualname__}.{member}" and is_ours:
                self.class_name(value)
            elif is_ours and member not in NEVER_CALLED:
                methods += self.members([name[0], f"{name[1]}.{member}"], value, attributes)
        return {
            "name": name,
            "bases": list(filter(None, map(name_of, kind.__mro__[1:]))),
            "constructor": None if getattr(kind, "_is_protocol", False) else self.constructor(name, kind),
            "methods": methods,
            "attributes": [
                [member, described] for member, described in attributes.items() if not member.startswith("__")
            ],
            "values": list(kind.__members__) if issubclass(kind, enum.Enum) else [],
            "abstract": sorted({*getattr(kind, "__abstractmethods__", ()), *["__init__"] * forbids_instances(kind)}),
            # A package may pass its classes off as its own.
            "is_here": kind.__module__ == self.module.__name__ or any(map(self.is_here, vars(kind).values())),
            "is_ours": is_ours,
            "is_data": is_ours
            and (
                is_validated(kind)
                or dataclasses.is_dataclass(kind)
                or hasattr(kind, "_fields")
                or hasattr(kind, "__attrs_attrs__")
            ),
        }

    def members(self, name: list[str], value: Any, attributes: dict[str, Any]) -> list[dict[str, Any]]:
        if isinstance(value, property):
            parts = [(value.fget, "getter"), (value.fset, "setter")]
        elif isinstance(value, (staticmethod, classmethod)):
            parts = [(value.__func__, "function" if isinstance(value, staticmethod) else "classmethod")]
        elif type(value).__name__.endswith("property"):
            parts = [(getattr(value, "func", None) or getattr(value, "fget", None), "getter")]
        else:
            parts = [(value, "method")]
        found = []
        for function, kind in parts:
            if isinstance(unwrapped(function), types.FunctionType):
                described = self.function(name, function, kind)
                returned = described["returns"]
                if kind != "setter":
                    attributes[name[1].rpartition(".")[2]] = returned if kind == "getter" else {"callable": returned}
                found += [described] * (self.is_here(function) or kind == "classmethod")
        return found

    def constructor(self, name: list[str], kind: type) -> dict[str, Any]:
        described = self.function(name, kind, "constructor")
        if is_model(kind):
            described["params"] = model_params(kind, lambda related: self.type(related, kind.__module__))
        elif is_mapped(kind):
            described["params"] = mapped_params(kind, lambda declared: self.type(declared, kind.__module__))
        elif is_validated(kind):
            described["params"] = validated_params(kind, lambda declared: self.type(declared, kind.__module__))
        elif dataclasses.is_dataclass(kind) or hasattr(kind, "_fields"):
            declared = {
                member: (it, owner) for owner in kind.__mro__[::-1] for member, it in annotations_of(owner).items()
            }
            for param in described["params"]:
                if param["name"] in declared:
                    param["type"] = self.type(declared[param["name"]][0], declared[param["name"]][1].__module__)
        return described

    def function(self, name: list[str], function: Any, kind: str) -> dict[str, Any]:
        inner = function
        if kind == "constructor":
            makers = [getattr(function, name, None) for name in ("__post_init__", "__init__", "__new__")]
            inner = next(filter(self.is_here, makers), function.__init__)
        home = getattr(unwrapped(inner), "__module__", None)
        home = str(home or getattr(function, "__module__", ""))
        try:
            signature = inspect.signature(function)
        except (TypeError, ValueError, NameError):
            signature = inspect.Signature([inspect.Parameter("args", inspect.Parameter.VAR_POSITIONAL)])
        params = list(signature.parameters.values())
        if kind not in ("function", "constructor") and params and params[0].kind != params[0].VAR_POSITIONAL:
            params = params[1:]
        return {
            "name": name,
            "kind": "function" if kind == "classmethod" else kind,
            "is_here": self.is_here(inner),
            "line": getattr(getattr(unwrapped(inner), "__code__", None), "co_firstlineno", 0),
            "returns": self.type(signature.return_annotation, home),
            "params": [
                {
                    "name": param.name,
                    "kind": KINDS[param.kind],
                    "type": self.type(param.annotation, home),
                    "optional": param.default is not param.empty,
                    "default": None if param.default is param.empty else brief(param.default),
                }
                for param in params
            ],
        }

    def evaluate(self, text: str, home: str) -> Any:
        names = Names({**self.typing_only, **vars(sys.modules.get(home, self.module))})
        try:
            return eval(text, {}, names)
        except Exception:
            # `int | None` on Python 3.9.
            options = text.split("|") if "|" in text and "[" not in text else []
            return typing.Union[tuple(self.evaluate(part.strip(), home) for part in options)] if options else Any

    def type(self, annotation: Any, home: str, depth: int = MAX_TYPE_DEPTH) -> Any:
        try:
            return self.known_type(annotation, home, depth) if depth else "any"
        except Exception:
            return "any"

    def known_type(self, annotation: Any, home: str, depth: int) -> Any:
        def inner(part: Any) -> Any:
            return self.type(part, home, depth - 1)

        if isinstance(annotation, (str, typing.ForwardRef)):
            return inner(self.evaluate(getattr(annotation, "__forward_arg__", annotation), home))  # type: ignore[arg-type]
        if isinstance(annotation, typing.TypeVar):
            return inner(annotation.__bound__ or (annotation.__constraints__ or [Any])[0])
        if type(annotation).__name__ == "TypeAliasType" or hasattr(annotation, "__supertype__"):
            return inner(getattr(annotation, "__supertype__", None) or annotation.__value__)
        origin, parts = typing.get_origin(annotation) or annotation, typing.get_args(annotation)
        first = inner(parts[0]) if parts and origin is not typing.Literal else "any"
        if annotation is None:
            return "null"
        if origin is typing.Union or origin is getattr(types, "UnionType", ()):
            return {"union": [inner(part) for part in parts]}
        if origin is typing.Literal:
            return {"union": [{"literal": brief(part)} for part in parts]}
        if not is_class(origin) or origin in (Any, object, inspect.Parameter.empty) or origin is typing.Annotated:
            return first
        if origin in PLAIN:
            return PLAIN[origin]
        if origin is abc.Callable:
            return {"callable": inner(parts[-1]) if parts else "any"}
        if origin is tuple and parts and parts[-1] is not ...:
            return {"tuple": [inner(part) for part in parts]}
        if origin is type:
            return {"classobject": first}
        if hasattr(origin, "__required_keys__"):
            fields = annotations_of(origin).items()
            return {
                "record": [
                    [key, self.type(it, origin.__module__, depth - 1), key not in origin.__required_keys__]
                    for key, it in fields
                ]
            }
        if origin.__module__ in ("builtins", "collections", "collections.abc"):
            if issubclass(origin, abc.Mapping):
                return {"map": [first, inner(parts[-1]) if parts else "any"]}
            labels = [
                ("set", abc.Set),
                ("iterator", abc.Iterator),
                ("asynciterator", abc.AsyncIterable),
                ("row", tuple),
                ("list", abc.Iterable),
            ]
            for label, base in labels:
                if issubclass(origin, base):
                    return {label: first}
            if not issubclass(origin, BaseException):
                return inner(parts[-1]) if parts else "any"
        if origin in (typing.IO, typing.TextIO, typing.BinaryIO):
            return {"class": ["io", "BytesIO" if origin is typing.BinaryIO or first == "bytes" else "StringIO"]}
        name = self.class_name(origin)
        return {"class": name} if name else "any"


def is_class(value: object) -> bool:
    return isinstance(value, type)


def forbids_instances(kind: Any) -> bool:
    return "NotImplementedError" in getattr(getattr(kind.__init__, "__code__", None), "co_names", ())


def unwrapped(value: Any) -> Any:
    """The function inside its decorators."""
    for _ in range(8):
        if isinstance(value, type) or hasattr(type(value), "__getattr__"):
            break
        inner = getattr(value, "__wrapped__", None)
        if inner is None and isinstance(value, types.FunctionType) and "<locals>" in value.__qualname__:
            held = (cell_value(cell) for cell in value.__closure__ or ())
            inner = next(
                (
                    value
                    for value in held
                    if isinstance(value, types.FunctionType) and "<locals>" not in value.__qualname__
                ),
                None,
            )
        if inner is None:
            break
        value = inner
    return value


def cell_value(cell: Any) -> Any:
    with contextlib.suppress(ValueError):
        return cell.cell_contents


def annotations_of_function(function: Any) -> dict[str, Any]:
    with contextlib.suppress(Exception):
        return dict(function.__annotations__)
    return {}


def annotations_of(owner: type) -> dict[str, Any]:
    with contextlib.suppress(Exception):
        return dict(vars(owner).get("__annotations__") or getattr(inspect, "get_annotations", lambda _: {})(owner))
    return {}


@functools.cache
def module_file(name: str) -> str:
    return getattr(sys.modules.get(name), "__file__", None) or ""


def file_of(kind: type) -> str:
    return module_file(str(kind.__module__))
