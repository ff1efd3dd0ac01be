"""The probe: starts pytest as the project's tests do, and serves cases from inside one test.

Requests and replies are lines of JSON. Each batch runs in a fork, so a crash costs one case.
"""

from __future__ import annotations

import contextlib
import gc
import importlib
import json
import mmap
import os
import signal
import sys
import traceback
from typing import Any
from unittest import mock

from aqe_counters import counters, serve_instrumented
from aqe_guard import Guard, real_exit

CPU_SECONDS = 0.5
WALL_SECONDS = 3.0
decode = json.loads


class Probe:
    def __init__(self, settings: dict[str, Any]) -> None:
        self.settings = settings
        self.requests = os.fdopen(os.dup(0), "rb")
        self.replies = os.dup(1)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        self.guard = Guard(settings["root"], settings["target"], settings["scratch"], settings["hidden"])

    def reply(self, message: dict[str, Any]) -> None:
        line = memoryview(json.dumps(message, separators=(",", ":")).encode() + b"\n")
        while line:
            line = line[os.write(self.replies, line) :]

    def fail(self, kind: str, cause: str) -> None:
        self.reply({"failed": kind, "cause": cause, "attempts": self.guard.attempts})
        real_exit(0)

    def start(self) -> None:
        try:
            import pytest
        except ImportError:
            return self.fail("framework", "")
        counters.reset(steps=float("inf"))
        with open(self.settings["instrumented"], encoding="utf-8") as file:
            text = file.read()
        try:
            serve_instrumented(self.settings["target"], text)
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            return self.fail("syntax", str(error))
        self.guard.install()
        self.guard.armed = True
        sys.modules["aqe_probe"] = sys.modules[__name__]
        pytest.main(self.settings["arguments"], plugins=[self])
        self.fail("start", "")

    def pytest_collection(self) -> None:
        # What conftest.py tries is the project's own affair, with or without the new tests.
        self.guard.reset()

    def load(self) -> None:
        """Called by the stand-in test file where the real one will import the module."""
        self.guard.reset()
        try:
            with contextlib.ExitStack() as patches:
                for target, is_refused in self.settings["import_patches"]:
                    patches.enter_context(mock.patch(target, side_effect=PermissionError if is_refused else None))
                self.module = importlib.import_module(self.settings["module"])
        except BaseException as error:
            self.guard.armed = False
            return self.fail("import", "".join(traceback.format_exception_only(type(error), error)).strip())
        self.guard.armed = False
        if self.guard.attempts:
            self.fail("attempt", "")
        if os.path.realpath(getattr(self.module, "__file__", None) or "") != self.settings["target"]:
            self.fail("import", f"that name leads to {getattr(self.module, '__file__', self.module)}")

    def serve(self, helpers: dict[str, Any], around: Any = None) -> None:
        from aqe_case import Runner
        from aqe_describe import Describer

        points = list(counters.points)
        describer = Describer(self.module, self.settings["target"], self.guard.is_project)
        self.guard.armed = True
        api = describer.describe(self.settings["type_imports"], self.settings["caught"])
        self.guard.armed = False
        for name in self.settings["fixed_variables"]:
            os.environ.pop(name, None)
        runner = Runner(self.module, self.guard, describer, self.settings["folder"])
        runner.names.update(helpers)
        runner.around = around or runner.around
        self.reply({"api": api, "points": points})
        gc.freeze()
        for line in self.requests:
            request = decode(line)
            if "define" in request:
                with contextlib.suppress(Exception):
                    exec(request["define"], runner.names)
            else:
                self.run_batch(runner, request)
        real_exit(0)

    def run_batch(self, runner: Any, request: dict[str, Any]) -> None:
        cases, done = request["cases"], memoryview(mmap.mmap(-1, 4)).cast("i")
        while done[0] < len(cases):
            end = done[0] + 1 if request["apart"] else len(cases)
            worker = os.fork()
            if worker == 0:
                try:
                    self.work(runner, cases[done[0] : end], request["mode"], done)
                finally:
                    real_exit(0)
            os.waitpid(worker, 0)
            if done[0] < end:
                done[0] += 1
                self.reply({"died": True})

    def work(self, runner: Any, cases: list[Any], mode: str, done: Any) -> None:
        worker = os.getpid()
        for name in (signal.SIGALRM, signal.SIGPROF):
            signal.signal(name, signal.SIG_DFL)
        for case in cases:
            signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
            signal.setitimer(signal.ITIMER_REAL, WALL_SECONDS)
            report = runner.run(case, mode)
            signal.setitimer(signal.ITIMER_PROF, 0)
            signal.setitimer(signal.ITIMER_REAL, 0)
            # A thread that lives on would disturb the next case, and keep the user's pytest from ending.
            if os.getpid() != worker or has_leftover_threads():
                return
            self.reply(report)
            done[0] += 1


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
