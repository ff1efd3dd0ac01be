"""What the project's code looks at while it loads: paths that are not there, variables, and the machine."""

from __future__ import annotations

import dis
import inspect
import itertools
import os
import re
import sys
import traceback
from collections import defaultdict
from types import FrameType
from typing import Any

from aqe_frames import is_import_machinery, module_of, stack
from aqe_places import Places

# These search the project for its own parts, on their own account.
SEARCHERS = tuple(
    f"{name}."
    for name in "importlib pkgutil pkg_resources linecache inspect traceback warnings gettext babel _pytest jinja2 "
    "mako django.template django.apps django.db.migrations django.utils.translation django.contrib.staticfiles "
    "flask.templating flask.sansio flask.scaffold".split()
)
RESOLVERS = ("realpath", "_joinrealpath")
# How many library functions may lie between the project's code and a variable or clock that counts as its own look.
NEAR = 4


class Looks:
    def __init__(self, places: Places) -> None:
        self.places = places
        self.paths: dict[str, str] = {}
        self.variables: dict[str, dict[str, Any]] = {}
        # By what was looked at, `world` or `machine`, and then by module: the lines of top-level code that did so.
        self.lines: dict[str, dict[str, set[int]]] = defaultdict(lambda: defaultdict(set))
        self.reads_all_variables = self.sets_locale = False
        # The last thing looked at, with the top-level code that did so and its line then.
        self.last: tuple[str, FrameType, int] | None = None

    def asker(self, most: int = 200) -> FrameType | None:
        """The project's code on whose behalf the running function looks."""
        for frame in stack(sys._getframe(), most):
            if self.places.is_product(frame.f_code.co_filename):
                return frame
            is_searching = f"{module_of(frame)}.".startswith(SEARCHERS) or frame.f_code.co_name in RESOLVERS
            if is_searching or is_import_machinery(frame):
                break
        return None

    def note_line(self, asker: FrameType, subject: str, name: str = "") -> None:
        for frame in stack(asker):
            if not frame.f_code.co_flags & inspect.CO_OPTIMIZED:
                self.lines[subject][module_of(frame)].add(frame.f_lineno)
                self.last = (name, frame, frame.f_lineno) if name else self.last
                return

    def note_path(self, asker: FrameType, path: str, kind: str) -> None:
        name = "/".join(self.places.locate(path) or ())
        self.note_line(asker, "world", name)
        if name and self.paths.get(name, "either") == "either":
            self.paths[name] = kind

    def note_variable(self, name: str) -> None:
        asker = self.asker()
        if asker is None or not (name in asker.f_code.co_consts or self.asker(NEAR)):
            return
        # The home and temporary folders show in the values that they lead to.
        if name in ("HOME", "TMPDIR", "TEMP", "TMP") and name not in asker.f_code.co_consts:
            return
        self.note_line(asker, "world", name)
        getters = itertools.takewhile(lambda frame: frame is not asker, stack(sys._getframe()))
        defaults = (frame.f_locals.get("default") for frame in getters)
        default = next((str(value) for value in defaults if type(value) in (str, int, float, bool)), None)
        self.variables.setdefault(name, {"default": default, **use_of_result(asker)})

    def note_all_variables(self) -> None:
        if asker := self.asker():
            self.reads_all_variables = True
            self.note_line(asker, "world")

    def note_machine(self) -> bool:
        """Whether it is the project that asks."""
        asker = self.asker(NEAR)
        if asker:
            self.note_line(asker, "machine")
        return asker is not None

    def note_hidden_module(self) -> None:
        importers = (caller for caller in stack(sys._getframe()) if self.places.is_product(caller.f_code.co_filename))
        for importer in itertools.islice(importers, 1):
            self.note_line(importer, "world")

    def suspects(self, error: BaseException | None) -> list[str]:
        """The variables or paths that may have made an import fail, by the best evidence that there is."""
        variables = {name: os.environ.get(name, "") for name in self.report()["variables"]}
        said = "".join(traceback.format_exception_only(type(error), error)) if error else ""
        words = set(re.findall(r"\w+", said))
        # pydantic names each field that it refuses on a line of its own.
        lines = {f"_{line.upper()}" for line in said.splitlines()}
        named = [
            variable
            for variable in variables
            if variable in words or any(f"_{variable}".endswith(line) for line in lines if line != "_")
        ]
        if named:
            return named
        if self.last and self.last[1].f_lineno == self.last[2] and module_of(self.last[1]) not in sys.modules:
            return [self.last[0]]
        # A switch such as DB=postgres shows in the names of the files that fail.
        files = " ".join(frame.filename for frame in traceback.extract_tb(error.__traceback__ if error else None)[-3:])
        return [name for name, value in variables.items() if len(value) > 4 and value.isalpha() and value in files]

    def report(self) -> dict[str, Any]:
        declared = settings_fields() if self.reads_all_variables else {}
        return {"paths": self.paths, "variables": {**declared, **self.variables}}


def use_of_result(frame: FrameType) -> dict[str, Any]:
    """What the code is about to do with a variable: compare it with a text, or turn it into a number."""
    instructions = list(dis.get_instructions(frame.f_code))
    now = sum(instruction.offset <= frame.f_lasti for instruction in instructions)
    before, after = instructions[max(now - 9, 0) : now], instructions[now : now + 30]
    use: dict[str, Any] = {
        "is_number": any(step.argval in ("int", "float") and "LOAD" in step.opname for step in before)
    }
    texts: list[str] = []
    for instruction in itertools.takewhile(lambda step: not step.opname.startswith(("STORE", "RETURN")), after):
        if instruction.opname in ("COMPARE_OP", "CONTAINS_OP"):
            return {**use, "compared_with": texts}
        if instruction.opname == "LOAD_CONST":
            options = instruction.argval if isinstance(instruction.argval, (tuple, frozenset)) else [instruction.argval]
            texts += sorted(option for option in options if isinstance(option, str))
    return use


def settings_fields() -> dict[str, dict[str, Any]]:
    """pydantic's settings copy the whole environment, so only their fields tell which variables count."""
    homes = (vars(sys.modules[name]) for name in ("pydantic_settings", "pydantic") if name in sys.modules)
    waiting = [home["BaseSettings"] for home in homes if "BaseSettings" in home]
    found: dict[str, dict[str, Any]] = {}
    for kind in waiting:
        waiting += kind.__subclasses__()
        is_version_2 = hasattr(kind, "model_config")
        prefix = kind.model_config.get("env_prefix", "") if is_version_2 else kind.__config__.env_prefix
        for name, field in (kind.model_fields if is_version_2 else kind.__fields__).items():
            alias = getattr(field, "validation_alias", None)
            default = str(field.default) if type(field.default) in (str, int, float, bool) else None
            variable = alias if isinstance(alias, str) else (prefix + name).upper()
            found[variable] = {"default": default, "is_number": field.annotation in (int, float)}
    return found
