"""The probe: starts pytest as the project's tests do, and serves cases from inside one test.

Requests and replies are lines of JSON. Cases run in a fork, so a crash costs one case.
"""

from __future__ import annotations

import contextlib
import gc
import importlib
import importlib.util
import inspect
import json
import marshal
import mmap
import os
import signal
import sys
import traceback
from collections.abc import Callable, Generator, Iterator
from pathlib import Path
from typing import Any

import aqe_order
from aqe_counters import counters, install_hooks
from aqe_databases import forbid_others
from aqe_guard import Guard, real_exit
from aqe_loader import Loader
from aqe_machine import Machine
from aqe_shielded import Shielded

CPU_SECONDS = 0.5
WALL_SECONDS = 3.0
# What cases leave behind in other modules goes with the worker.
CASES_PER_WORKER = 1000
# A test finds these as a case does. It removes any other that it reads, whoever has set it.
KEPT_VARIABLES = ("TZ", "PYTEST_CURRENT_TEST", "DJANGO_SETTINGS_MODULE")
# `src/generate/probe/protocol.rs` has the messages.
REPLY_MARK = b"\x1e"
# A case may replace these.
decode, encode = json.loads, json.dumps


class Probe:
    def __init__(self, settings: dict[str, Any]) -> None:
        self.settings = settings
        self.requests = os.fdopen(os.dup(0), "rb")
        self.replies = os.dup(1)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        self.guard = Guard(settings)
        self.harness_module = importlib.import_module(settings["harness"])
        self.needs_path = self.is_shadowed = False
        self.worker: Worker | None = None
        self.served = 0
        # What has ended the start, if an exception has.
        self.error: BaseException | None = None
        self.application_variables: list[str] = []
        # How many cases of the batch are answered. Shared with the worker.
        self.done = memoryview(mmap.mmap(-1, 4)).cast("i")

    def reply(self, message: dict[str, Any]) -> None:
        line = memoryview(REPLY_MARK + encode(message, separators=(",", ":")).encode() + b"\n")
        while line:
            line = line[os.write(self.replies, line) :]

    def fail(self, kind: str, cause: str) -> None:
        self.guard.armed = False
        looks = self.guard.looks
        found = {"suspects": looks.suspects(self.error), "looks": looks.report(), "attempts": self.guard.attempts}
        self.reply({"failed": kind, "cause": cause, **found})
        real_exit(0)

    def start(self) -> None:
        counters.reset(steps=float("inf"))
        with open(self.settings["instrumented"], encoding="utf-8") as file:
            text = file.read()
        try:
            Loader(self.guard.places, self.settings["secrets"]).install(text)
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            return self.fail("syntax", str(error))
        install_hooks()
        aqe_order.install(self.settings["machine"]["is_backwards"])
        Machine(self.settings["machine"], self.guard.on_machine_look).install()
        self.guard.places.lead_imports_to_copy(self.settings["python_root"])
        try:
            import pytest
        except ImportError:
            return self.fail("framework", "")
        self.guard.install()
        self.guard.armed = True
        sys.modules["aqe_probe"] = sys.modules[__name__]
        pytest.main(self.settings["arguments"], plugins=[self, self.fixture_watch(pytest)])
        self.fail("start", "")

    def fixture_watch(self, pytest: Any) -> object:
        """A plugin that keeps the name of the fixture being set up in a file, since the sandbox may end us there."""
        mark, guard, probe = self.settings["unfinished_fixture"], self.guard, self

        class Watch:
            @pytest.hookimpl(hookwrapper=True)  # type: ignore[misc]
            def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, Any, None]:
                is_ours = guard.is_project(inspect.unwrap(fixturedef.func).__code__.co_filename)
                if is_ours:
                    Path(mark).write_text(fixturedef.argname, encoding="utf-8")
                is_application = fixturedef.argname == probe.settings["application_fixture"]
                with probe.watching_factory() if is_application else contextlib.nullcontext():
                    outcome = yield
                if is_ours and not outcome.excinfo:
                    Path(mark).unlink(missing_ok=True)

        return Watch()

    @contextlib.contextmanager
    def watching_factory(self) -> Iterator[None]:
        """aqe's own fixture calls the application's factory, which is held to the rules of an import."""
        looks = self.guard.looks
        at_import, looks.variables, self.guard.armed = looks.variables, {}, True
        yield
        self.application_variables = sorted(looks.variables)
        looks.variables, self.guard.armed = {**at_import, **looks.variables}, False
        if self.guard.attempts:
            self.fail("application", "")

    def pytest_exception_interact(self, call: Any) -> None:
        error = call.excinfo.value
        # pytest wraps the errors of an import.
        self.error = error.__cause__ if type(error).__name__ == "CollectError" else error

    def pytest_collection(self) -> None:
        # What conftest.py tries is the project's own affair, with or without the new tests.
        self.guard.reset()

    def find(self) -> None:
        """Puts the project's copy of the module on the path, if pytest has not."""
        root, top = self.settings["python_root"], self.settings["module"].partition(".")[0]
        spec = None
        with contextlib.suppress(ValueError):
            spec = importlib.util.find_spec(top)
        places = [*(spec.submodule_search_locations or [spec.origin or ""])] if spec else []
        originals = [place.replace(self.guard.places.mirror, self.guard.places.root) for place in places]
        wanted = [os.path.realpath(os.path.join(root, name)) for name in (top, top + ".py")]
        self.needs_path = not any(os.path.realpath(place) in wanted for place in places + originals)
        if self.needs_path:
            sys.path.insert(0, root)
            self.is_shadowed = top in sys.modules and top not in ("pytest", "_pytest", "pluggy")
        for name in [loaded for loaded in sys.modules if self.is_shadowed and loaded.partition(".")[0] == top]:
            del sys.modules[name]

    def load(self) -> None:
        """Called by the stand-in test file where the real one will import the module."""
        self.guard.reset()
        entries = set(os.listdir())
        try:
            self.shielded = Shielded()
            with self.shielded.watching():
                self.module = importlib.import_module(self.settings["module"])
        except BaseException as error:
            self.guard.armed, self.error = False, error
            stage = "missing_module" if isinstance(error, ModuleNotFoundError) else "import"
            stage = "ignored_module" if getattr(error, "is_ignored", False) else stage
            return self.fail(stage, "".join(traceback.format_exception_only(type(error), error)).strip())
        if self.guard.attempts:
            self.fail("attempt", "")
        if self.settings["stops_after_import"]:
            self.reply({})
            real_exit(0)
        self.load_late_imports()
        self.guard.armed = False
        for name in set(os.listdir()) - entries:
            self.guard.attempts.append({"effect": "files", "name": "write", "path": name, "patches": [], "point": -1})
            self.fail("attempt", "")
        if os.path.realpath(getattr(self.module, "__file__", None) or "") != self.settings["target"]:
            self.fail("import", f"that name leads to {getattr(self.module, '__file__', self.module)}")

    def load_late_imports(self) -> None:
        """Loads the project's modules that functions import, so that what they hold can be pinned too."""
        for name in self.settings["late_imports"] + url_modules():
            known = set(sys.modules)
            with contextlib.suppress(BaseException):
                whole = importlib.util.resolve_name(name, self.module.__package__)
                top = importlib.util.find_spec(whole.partition(".")[0])
                if top and self.guard.is_project(top.origin or next(iter(top.submodule_search_locations or [""]))):
                    importlib.import_module(whole)
            for spoilt in set(sys.modules) - known if self.guard.attempts else ():
                if self.guard.is_project(getattr(sys.modules[spoilt], "__file__", None) or ""):
                    del sys.modules[spoilt]
            self.guard.reset()

    def serve(self, application: Any = None) -> None:
        from aqe_case import Runner
        from aqe_describe import Describer
        from aqe_holders import Holders

        points, looks = list(counters.points), self.guard.looks
        describer = Describer(self.module, self.guard)
        self.guard.armed = True
        api = describer.describe(self.settings["type_imports"], self.settings["caught"])
        self.guard.armed = False
        self.harness = self.harness_module.Harness(application)
        fixtures = {self.settings["application_fixture"]: application} if application is not None else {}
        holders = Holders(self.guard.places, looks, fixtures)
        for name in set(os.environ).difference(KEPT_VARIABLES):
            del os.environ[name]
        runner = self.runner = Runner(self.module, self.guard, describer, holders, self.settings)
        runner.names.update(fixtures)
        runner.around = self.harness.around_case
        facts = {
            "needs_path": self.needs_path,
            "is_shadowed": self.is_shadowed,
            "sets_locale": looks.sets_locale,
            "application_variables": self.application_variables,
            "shielded_modules": self.shielded.among(holders.modules),
            "holders": list(holders.described.values()),
        }
        self.reply({"api": api, "points": points, "facts": facts, "looks": looks.report()})
        for line in self.requests:
            request = decode(line)
            if request["request"] == "define":
                with contextlib.suppress(Exception):
                    exec(request["code"], runner.names)
            elif request["request"] == "pin":
                self.pin(request)
            else:
                self.run_batch(request)
        real_exit(0)

    def pin(self, request: dict[str, Any]) -> None:
        """aqe's last word before the first case."""
        names = dict(self.runner.names)
        exec(request["fixture"], names)
        self.runner.pins.keys, self.runner.pins.fixture = request["keys"], names["pinned"]
        self.runner.pin()
        databases = self.runner.pins.databases.values()
        owned = [part for database in databases for part in (database.value, database.connection, database.pristine)]
        forbid_others(
            owned + self.harness.own_databases(),
            lambda *_: self.guard.refuse("database", "a database opened at import"),
        )
        gc.freeze()

    def run_batch(self, request: dict[str, Any]) -> None:
        cases, is_apart, self.done[0] = request["cases"], request["purpose"] == "confirm", 0
        while self.done[0] < len(cases):
            end = self.done[0] + 1 if is_apart else len(cases)
            if is_apart or self.served > CASES_PER_WORKER:
                self.dismiss()
            worker = self.worker = self.worker or Worker(self.work)
            self.served += end - self.done[0]
            if not worker.ask([cases[self.done[0] : end], request["purpose"]]):
                self.dismiss()
                self.done[0] += 1
                self.reply({"died": True})

    def dismiss(self) -> None:
        if self.worker:
            self.worker.end()
        self.worker, self.served = None, 0

    def work(self, cases: list[Any], mode: str) -> bool:
        """Runs in the worker. Whether it is fit for more."""
        worker = os.getpid()
        for case in cases:
            signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
            signal.setitimer(signal.ITIMER_REAL, WALL_SECONDS)
            report = self.runner.run(case, mode)
            signal.setitimer(signal.ITIMER_PROF, 0)
            signal.setitimer(signal.ITIMER_REAL, 0)
            # A thread that lives on would disturb the next case, and keep the user's pytest from ending.
            if os.getpid() != worker or has_leftover_threads():
                return False
            self.reply(report)
            self.done[0] += 1
        return True


class Worker:
    """A fork that takes jobs until one goes wrong. It lives on between them, with all that it has imported."""

    def __init__(self, work: Callable[..., bool]) -> None:
        (jobs, sender), (self.answers, answer) = os.pipe(), os.pipe()
        self.pid = os.fork()
        if self.pid == 0:
            try:
                os.close(sender)
                for name in (signal.SIGALRM, signal.SIGPROF):
                    signal.signal(name, signal.SIG_DFL)
                with open(jobs, "rb") as received:
                    while work(*marshal.load(received)):
                        os.write(answer, b".")
            finally:
                real_exit(0)
        os.close(jobs)
        os.close(answer)
        self.sender = os.fdopen(sender, "wb")

    def ask(self, job: list[Any]) -> bool:
        with contextlib.suppress(BrokenPipeError):
            self.sender.write(marshal.dumps(job))
            self.sender.flush()
        return os.read(self.answers, 1) == b"."

    def end(self) -> None:
        with contextlib.suppress(BrokenPipeError):
            self.sender.close()
        os.close(self.answers)
        os.waitpid(self.pid, 0)


def url_modules() -> list[str]:
    """Django imports these, and with them every view, at the first `reverse` or request."""
    settings = getattr(sys.modules.get("django.conf"), "settings", None)
    return (
        [settings.ROOT_URLCONF]
        if settings is not None and settings.configured and hasattr(settings, "ROOT_URLCONF")
        else []
    )


def has_leftover_threads() -> bool:
    import threading

    others = [thread for thread in threading.enumerate() if thread is not threading.main_thread()]
    for thread in others:
        thread.join(0.02)
    return any(thread.is_alive() for thread in others)


if __name__ == "__main__":
    with open(sys.argv[1], encoding="utf-8") as settings_file:
        probe = Probe(json.load(settings_file))
    probe.start()
