"""Pretends to be another machine on another day, so that what depends on either shows as a difference."""

from __future__ import annotations

import datetime
import functools
import gc
import getpass
import os
import platform
import socket
import sys
import time
from collections.abc import Callable
from types import ModuleType
from typing import Any

real_time = time.time


class Replacement(functools.partial):  # type: ignore[type-arg]
    """Stands for a built-in function, and like one does not turn into a method inside a class."""

    def __get__(self, *_: Any) -> Replacement:
        return self

    def __deepcopy__(self, _: Any) -> Replacement:
        return self


def replace(module: ModuleType, name: str, call: Callable[..., Any]) -> None:
    """Puts `call` in the function's place. It gets that function as its first argument."""
    original = getattr(module, name, None)
    if original is None:
        return
    replacement = functools.update_wrapper(Replacement(call, original), original)
    for known in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks, os.supports_effective_ids):
        if original in known:
            known.add(replacement)
    setattr(module, name, replacement)
    # Python 3.9 and 3.10 give pathlib its own references.
    accessor = getattr(sys.modules.get("pathlib"), "_NormalAccessor", None)
    if module is os and hasattr(accessor, name):
        setattr(accessor, name, replacement)


class Machine:
    def __init__(self, settings: dict[str, Any], on_look: Callable[[type | None], bool]) -> None:
        """`on_look` hears of each look, with the class that was asked the time. It says if time must stand still."""
        self.settings, self.on_look = settings, on_look
        self.start: float = settings["now"]
        self.offset = self.start - real_time()

    def install(self) -> None:
        os.umask(self.settings["umask"])
        self.set_clock()
        cores, host, user = (self.settings[name] for name in ("cores", "host", "user"))
        answers = [(os, "cpu_count", cores), (os, "sched_getaffinity", set(range(cores))), (os, "getlogin", user)]
        answers += [(socket, "gethostname", host), (platform, "node", host), (getpass, "getuser", user)]
        for module, name, answer in answers:
            replace(module, name, functools.partial(self.answer, answer))

    def answer(self, answer: Any, *_: Any) -> Any:
        self.on_look(None)
        return answer

    def now(self, kind: type | None = None) -> float:
        return self.start if self.on_look(kind) else real_time() + self.offset

    def set_clock(self) -> None:
        localtime = time.localtime
        replace(time, "time", lambda _: self.now())
        replace(time, "time_ns", lambda _: int(self.now() * 1e9))
        for name in ("localtime", "gmtime", "ctime"):
            replace(time, name, lambda real, seconds=None: real(self.now() if seconds is None else seconds))
        replace(time, "asctime", lambda real, *given: real(*(given or [localtime(self.now())])))
        replace(time, "strftime", lambda real, form, *given: real(form, *(given or [localtime(self.now())])))

        def now(kind: Any, tz: Any = None) -> Any:
            return kind.fromtimestamp(self.now(kind), tz)

        def utcnow(kind: Any) -> Any:
            return kind.fromtimestamp(self.now(kind), datetime.timezone.utc).replace(tzinfo=None)

        def today(kind: Any) -> Any:
            return kind.fromtimestamp(self.now(kind))

        # These classes are written in C and refuse assignment. Subclasses in their place would fail `isinstance`.
        for owner, method in ((datetime.datetime, now), (datetime.datetime, utcnow), (datetime.date, today)):
            method.__module__, method.__qualname__ = "datetime", f"{owner.__name__}.{method.__name__}"
            gc.get_referents(vars(owner))[0][method.__name__] = classmethod(method)
        (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()
