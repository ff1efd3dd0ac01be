"""Runs one case, which aqe has rendered as Python expressions, and reports what happened."""

from __future__ import annotations

import asyncio
import builtins
import contextlib
import dis
import functools
import inspect
import io
import itertools
import json
import logging
import os
import pathlib
import pkgutil
import random
import re
import stat
import sys
import types
import warnings
from collections.abc import Callable
from typing import Any

import aqe_doubles
import aqe_process
from aqe_counters import Endless, counters
from aqe_describe import Describer, file_of
from aqe_folder import Folder, is_executable
from aqe_frames import SHIMS
from aqe_generators import generator_methods, uses_sent_values
from aqe_guard import CommandLine, Guard, Keyboard, Refused, unpatchable
from aqe_holders import Holders
from aqe_machine import Replacement
from aqe_output import Logs, Screen
from aqe_pins import Pins
from aqe_state import MISSING, Globals, ModuleState
from aqe_uses import Uses
from aqe_values import OPAQUE, Snapshot, brief, nearest_name

MAX_YIELDS = 30
# The site of a hint that `json.loads` was given a text.
JSON_SITE = -1
# Password hashes are slow by design, so one counts as this many calls.
SLOW_CALLS = dict.fromkeys(["scrypt", "pbkdf2_hmac", "hashpw", "checkpw", "argon2_hash", "argon2_verify"], 200_000)


class Runner:
    def __init__(
        self, module: types.ModuleType, guard: Guard, describer: Describer, holders: Holders, settings: dict[str, Any]
    ) -> None:
        self.module, self.guard, self.describer, self.holders = module, guard, describer, holders
        self.disk = Folder(guard, settings)
        self.folder = self.disk.path
        self.names: dict[str, Any] = {"_aqe": self, "_doubles": aqe_doubles, "tmp_path": pathlib.Path(self.folder)}
        self.machine = (guard.places.root[:-1], guard.places.scratch[:-1], sys.prefix, sys.base_prefix)
        self.environment = dict(os.environ)
        self.pins = Pins(holders, self.folder)
        self.around: Callable[[], contextlib.AbstractContextManager[Any]] = contextlib.nullcontext
        self.logs = Logs(guard)
        self.seeded = random.Random(0).getstate()
        guard.find_holders = holders.leading_to
        watch_json()

    def pin(self) -> None:
        """Sets the holders as the test file's fixture will. What stands then is what each case starts from."""
        self.pins.apply()
        logging.root.setLevel(logging.DEBUG)
        self.state, self.globals = ModuleState(self.module), Globals(self.holders.modules)
        self.state.clear_caches()
        self.process_state = aqe_process.read_all()

    @staticmethod
    @functools.cache
    def ref(module: str, path: str) -> Any:
        return pkgutil.resolve_name(f"{module}:{path}")

    def watch(self, number: int, value: Any, tracked: bool) -> Any:
        """Called by a case's code for each value that a test could give a name."""
        self.held[number] = value
        self.snapshot.known[id(value)] = {"same": number}
        if tracked and self.observing:
            self.before[f"value {number}"] = (value, self.quietly(lambda: self.snapshot.of(value, by_name=False)))
        return value

    def run(self, case: dict[str, Any], mode: str) -> dict[str, Any]:
        report = self.run_once(case, mode)
        looks = looks_in(report) if mode == "confirm" and not report["attempts"] else set()
        if looks:
            # If the code does not look again once all is reset as its test would, it has kept what it found.
            # An earlier test of the user's may then have left it the real thing.
            self.globals.restore()
            self.pins.apply()
            if looks - looks_in(self.run_once(case, "observe")):
                report["attempts"] = [unpatchable("kept_result")]
        return report

    def run_once(self, case: dict[str, Any], mode: str) -> dict[str, Any]:
        self.observing = mode != "explore"
        self.held: dict[int, Any] = {}
        self.before: dict[str, tuple[Any, Any]] = {}
        self.report: dict[str, Any] = {"steps": [], "specs": [], "calls_made": 0}
        self.modes: list[str] = []
        self.files: dict[str, Any] = {}
        self.variables: dict[bytes, bytes] = {}
        self.disk.enter()
        self.snapshot = Snapshot(self.folder, self.machine, lambda kind: self.guard.is_project(file_of(kind)))
        aqe_doubles.uses.clear()
        self.guard.reset()
        counters.reset(case.get("mutant", -1))
        counters.describe = None if self.observing else brief
        random.seed(0)
        self.globals.clear_caches()
        # The functions that the case has run, each with its module's variables.
        self.codes: dict[types.CodeType, dict[str, Any]] = {}
        if self.observing:
            aqe_process.restore(self.process_state)
        with contextlib.ExitStack() as undo:
            undo.callback(self.restore)
            with contextlib.ExitStack() as surroundings:
                surroundings.enter_context(self.around())
                self.caught = surroundings.enter_context(warnings.catch_warnings(record=True))
                warnings.simplefilter("always")
                filters, modules = list(warnings.filters), dict(sys.modules) if mode == "confirm" else {}
                streams = self.redirect(surroundings)
                with contextlib.ExitStack() as patches:
                    self.attempt(case, patches, mode == "confirm" or case.get("traced", False))
                self.finish(streams)
                has_filtered = warnings.filters != filters
                has_own_streams = {name for name, it in streams.items() if getattr(sys, name) is not it}
                state = aqe_process.read_all() if mode == "confirm" else {}
            if mode == "confirm":
                self.note_needs(state, modules)
                self.report["process_state"] += ["warnings"] * has_filtered
                self.report["resets"].update({f"sys:{name}": "keep" for name in has_own_streams})
        return self.report

    def note_needs(self, state: dict[str, Any], modules: dict[str, Any]) -> None:
        """Says what the case's test must set beforehand and put back afterwards."""
        uses = Uses(self.codes, self.guard.places)
        is_swapped = any(sys.modules.get(name) is not module for name, module in modules.items())
        is_forged = any(getattr(sys.modules[name], "__spec__", None) is None for name in sys.modules.keys() - modules)
        changed = aqe_process.differences(self.process_state, state) + self.globals.changed_contexts()
        self.report.update(
            pins=self.pins.needed(uses, self.guard.looked),
            resets=self.globals.changed(uses),
            caches=self.globals.filled_caches(),
            process_state=changed + ["modules"] * ("modules" in uses.in_project and (is_swapped or is_forged)),
        )

    def redirect(self, undo: contextlib.ExitStack) -> dict[str, Any]:
        streams = {
            name: io.TextIOWrapper(Screen(), "utf-8", newline="", write_through=True) for name in ("stdout", "stderr")
        }
        command = CommandLine(["program"])
        command.guard = self.guard
        for name, value in {**streams, "stdin": Keyboard(self.guard), "argv": command}.items():
            undo.callback(setattr, sys, name, getattr(sys, name))
            setattr(sys, name, value)
        self.logs.start(undo)
        return streams

    def attempt(self, case: dict[str, Any], patches: contextlib.ExitStack, traced: bool) -> None:
        names, self.results = dict(self.names), []
        try:
            self.arrange(case, names, patches)
            self.guard.armed = True
            sys.setprofile(self.on_call if traced else None)
            for position, code in enumerate(case["steps"]):
                is_last = position == len(case["steps"]) - 1
                if is_last and self.observing:
                    self.note_state()
                result = self.settle(eval(compiled(code), names), is_last)
                names[f"_{position}"] = result
                self.results.append(result)
                if not is_last:
                    self.snapshot.known[id(result)] = {"result": position}
        except BaseException as error:
            self.guard.armed = False
            self.report["error"] = self.failure(error)
        finally:
            sys.setprofile(None)
            self.guard.armed = False

    def arrange(self, case: dict[str, Any], names: dict[str, Any], patches: contextlib.ExitStack) -> None:
        self.disk.fill([(path, kind, eval(compiled(code), names)) for path, kind, code in case["files"]])
        self.files = self.disk.read(self.snapshot) if self.observing and case["files"] else {}
        os.environ.update((name, eval(compiled(code), names)) for name, code in case["variables"])
        self.variables = dict(os.environ._data)  # type: ignore[attr-defined]
        held = [
            (self.holders.by_key[target], code) for target, code in case["patches"] if target in self.holders.locations
        ]
        for holder, code in held:
            patches.callback(holder.set, self.pins.current(holder.key))
            holder.set(eval(compiled(code), names))
        found = [(*patch_point(it), code) if it not in self.holders.locations else None for it, code in case["patches"]]
        for point in found:
            if point is None:
                self.report["specs"].append(False)
                continue
            owner, name, code = point
            original, value = inspect.getattr_static(owner, name, MISSING), eval(compiled(code), names)
            if original is MISSING and not hasattr(builtins, name):
                raise LookupError(f"nothing to patch at {name}")
            function = original
            while isinstance(function, Replacement):
                function = function.__wrapped__  # type: ignore[attr-defined]
            if isinstance(value, aqe_doubles.Recorder) and inspect.iscoroutinefunction(function):
                value._aqe_async = True
            self.report["specs"].append(
                isinstance(owner, types.ModuleType) and isinstance(function, types.FunctionType)
            )
            patches.callback(*((setattr, owner, name, original) if name in vars(owner) else (delattr, owner, name)))
            setattr(owner, name, value)

    def on_call(self, frame: types.FrameType, event: str, function: Any) -> None:
        """Sees which functions run, and what cannot be wrapped: the methods of patterns."""
        if event == "call":
            self.report["calls_made"] += 1
            self.codes[frame.f_code] = frame.f_globals
        elif event == "c_call":
            self.report["calls_made"] += 1 + SLOW_CALLS.get(function.__name__, 0)
            owner = getattr(function, "__self__", None)
            if type(owner) is re.Pattern and not frame.f_code.co_filename.startswith(SHIMS):
                patterns = self.report.setdefault("patterns", [])
                patterns += [brief(owner)["pattern"]] * (len(patterns) < 12)

    def settle(self, value: Any, is_last: bool) -> Any:
        """Does with a result what a test would: awaits it, and drains or enters the last one."""
        modes = self.modes
        if isinstance(value, types.CoroutineType):
            modes.append("await")
            value = asyncio.run(value)
        if is_last and id(value) not in self.snapshot.known:
            if isinstance(value, types.AsyncGeneratorType):
                modes.append("drain async")
                value = asyncio.run(drained(value))
            elif isinstance(value, contextlib._GeneratorContextManager):
                modes.append("enter")
                with value as entered:
                    value = entered
                    self.report["result"] = self.quietly(lambda: self.snapshot.of(entered))
            elif self.takes_values(value):
                pass  # Later steps drive it.
            elif hasattr(type(value), "__next__") and not isinstance(value, io.IOBase) and not self.is_ours(value):
                modes.append("drain")
                value = list(itertools.islice(value, MAX_YIELDS + 1))
                if len(value) > MAX_YIELDS:
                    raise Endless
        self.report["steps"].append({"modes": modes, **self.offers(value)})
        self.modes = []
        return value

    def is_ours(self, value: Any) -> bool:
        return self.guard.is_project(file_of(type(value))) or type(value) is aqe_doubles.Spy

    def takes_values(self, value: Any) -> bool:
        """Whether it is a generator of the file that uses what `send` gives it."""
        return (
            type(value) is types.GeneratorType
            and value.gi_code.co_filename == self.guard.target
            and uses_sent_values(value.gi_code)
        )

    def offers(self, value: Any) -> dict[str, Any]:
        if self.takes_values(value):
            return {"methods": generator_methods(self.module.__name__, value.gi_code)}
        if type(value) is types.FunctionType and (
            self.describer.is_here(value) or value.__code__.co_filename == self.guard.target
        ):
            name = [self.module.__name__, f"{value.__code__.co_name}@{value.__code__.co_firstlineno}"]
            return {"call": self.quietly(lambda: self.describer.function(name, value, "function"))}
        if type(value) in (str, bytes) and 8 <= len(value) <= 150 and not self.observing:
            return {"text": brief(value)}
        if self.is_ours(value) and type(value) is not aqe_doubles.Spy:
            stored = getattr(value, "__dict__", {})
            return {
                "class": nearest_name(type(value)),
                "fields": [[name, brief(it, 1)] for name, it in list(stored.items())[:24]],
            }
        return {}

    def note_state(self) -> None:
        for position, result in enumerate(self.results):
            self.before[f"result {position}"] = (
                result,
                self.quietly(functools.partial(self.snapshot.of, result, by_name=False)),
            )

    def quietly(self, work: Callable[[], Any]) -> Any:
        """Does the probe's own work, which must count neither as coverage nor as the code's doing."""
        armed, self.guard.armed = self.guard.armed, False
        saved = dict(vars(counters))
        counters.reset(counters.mutant)
        try:
            return work()
        finally:
            vars(counters).update(saved)
            self.guard.armed = armed

    def read_safely(self, read: Callable[[], Any]) -> Any:
        """Reads a property, unless that fails or has any effect."""
        guard = self.guard
        saved, calls = dict(vars(guard)), self.call_counts()
        guard.reset()
        guard.armed = True
        try:
            value = read()
            is_clean = not (guard.attempts or guard.variables or guard.used_folder) and calls == self.call_counts()
            return value if is_clean else OPAQUE
        except BaseException:
            return OPAQUE
        finally:
            vars(guard).update(saved)
            for number, count in calls:
                del self.held[number]._aqe_calls[count:]

    def call_counts(self) -> list[list[int]]:
        return [[number, len(it._aqe_calls)] for number, it in self.held.items() if type(it) is aqe_doubles.Recorder]

    def failure(self, error: BaseException) -> dict[str, Any]:
        trace = error.__traceback__
        while trace and trace.tb_next:
            trace = trace.tb_next
        code = trace.tb_frame.f_code if trace else compiled("None")
        is_raise = bool(trace) and dis.opname[code.co_code[trace.tb_lasti]] == "RAISE_VARARGS"  # type: ignore[union-attr]
        origin = "accident"
        if isinstance(error, (Endless, RecursionError, MemoryError, Refused)):
            origin = "runaway"
        elif code.co_name == "answer" and code.co_filename.startswith(SHIMS):
            origin = "mock"
        elif (
            type(error) is StopIteration and code.co_filename == "<case>" and any(map(self.takes_values, self.results))
        ):
            origin = "deliberate"
        elif self.guard.is_project(code.co_filename) and (is_raise or isinstance(error, SystemExit)):
            origin = "deliberate"
        try:
            message = self.quietly(lambda: self.snapshot.text(str(error)))
        except BaseException:
            message = OPAQUE
        missing = (
            re.fullmatch(r"'(\w+)' object has no attribute '([a-z_]\w*)'", message)
            if isinstance(message, str)
            else None
        )
        owners = [
            at for at, it in enumerate(self.results) if missing and type(it).__name__ == missing[1] and self.is_ours(it)
        ]
        self.report["lacks"] = [owners[-1], missing[2]] if missing and owners and "__" not in missing[2] else None
        where = {"origin": origin, "is_in_file": code.co_filename == self.guard.target, "modes": self.modes}
        return {"class": nearest_name(type(error)), "message": message, **where}

    def finish(self, streams: dict[str, Any]) -> None:
        guard, report = self.guard, self.report
        # Native code uses the folder unseen.
        guard.used_folder = guard.used_folder or not self.disk.is_empty()
        report.update(
            points=list(counters.points),
            reached=list(counters.reached),
            last=counters.last,
            endless=counters.steps_left < 0,
            hints=counters.hints,
            uses=aqe_doubles.uses[:],
            attempts=guard.attempts,
            looked=list(guard.looked.items()),
            variables=[
                (name, is_ours)
                for name, is_ours in guard.variables.items()
                if name not in self.environment and (is_ours or not name.startswith(("PYTHON", "PYTEST")))
            ],
            whole_environment=guard.whole_environment,
            used_folder=guard.used_folder,
            used_temporary=guard.used_temporary,
            counts=self.call_counts(),
        )
        if self.observing:
            report["used_random"] = random.getstate() != self.seeded
            self.quietly(lambda: self.observe(streams))

    def observe(self, streams: dict[str, Any]) -> None:
        report, snapshot = self.report, self.snapshot
        report["changes"] = [
            [subject, before, snapshot.of(value, by_name=False)] for subject, (value, before) in self.before.items()
        ]
        report["output"] = [
            [name, snapshot.text(it.buffer.getvalue().decode(errors="replace"))]
            for name, it in streams.items()
            if not it.closed
        ]
        report["logs"] = [snapshot.text(message) for message in self.logs.messages[:12]]
        report["warnings"] = [
            nearest_name(warning.category) for warning in self.caught if warning.category is not ResourceWarning
        ][:1]
        report["globals"] = [[name, is_rebound, snapshot.of(value)] for name, is_rebound, value in self.state.changes()]
        now = os.environ._data  # type: ignore[attr-defined]
        changed = [name for name in {**self.variables, **now} if self.variables.get(name) != now.get(name)]
        report["environment"] = [
            [os.fsdecode(name), snapshot.of(os.environ.get(os.fsdecode(name)))] for name in changed
        ]
        if self.guard.used_folder:
            before, after = self.files, self.disk.read(self.snapshot)
            report["files"] = [[path, before.get(path), after.get(path)] for path in sorted({*before, *after})]
            # No file of a case starts executable.
            report["files"] += [
                [path, None, stat.S_IXUSR] for path in sorted(after) if is_executable(path, self.folder)
            ]
        snapshot.read = self.read_safely
        if "error" not in report and "result" not in report:
            report["result"] = snapshot.of(self.results[-1])
        report["states"] = [[subject, snapshot.of(value, by_name=False)] for subject, (value, _) in self.before.items()]
        report["calls"] = [
            [
                number,
                [
                    [
                        [snapshot.of(argument, 3) for argument in arguments],
                        [[name, snapshot.of(it, 3)] for name, it in options.items()],
                    ]
                    for arguments, options in self.held[number]._aqe_calls[:6]
                ],
            ]
            for number, _ in report["counts"]
        ]

    def restore(self) -> None:
        self.disk.leave()
        self.state.restore()
        if not self.pins.restore():
            self.pin()
        for name in [name for name in os.environ._data if os.fsdecode(name) not in self.environment]:  # type: ignore[attr-defined]
            del os.environ[os.fsdecode(name)]
        os.environ.update((name, value) for name, value in self.environment.items() if os.environ.get(name) != value)


def looks_in(report: dict[str, Any]) -> set[str]:
    """The variables that the project has read, and whether it has used any path. Their names may be random."""
    paths = {"a path"} if report["looked"] else set()
    return paths | {name for name, is_ours in report["variables"] if is_ours}


def watch_json() -> None:
    loads = json.loads

    @functools.wraps(loads)
    def watched(text: Any, **options: Any) -> Any:
        counters.hint(JSON_SITE, None, text)
        return loads(text, **options)

    json.loads = watched  # type: ignore[assignment]


def patch_point(target: str) -> tuple[Any, str]:
    owner, _, name = target.rpartition(".")
    return owner_at(owner), name


@functools.cache
def owner_at(path: str) -> Any:
    parts = path.split(".")
    length = next((length for length in range(len(parts), 0, -1) if ".".join(parts[:length]) in sys.modules), 0)
    return (
        functools.reduce(getattr, parts[length:], sys.modules[".".join(parts[:length])])
        if length
        else pkgutil.resolve_name(path)
    )


@functools.lru_cache(maxsize=512)
def compiled(code: str) -> types.CodeType:
    return compile(code, "<case>", "eval")


async def drained(items: Any) -> list[Any]:
    return [item async for item in items]
