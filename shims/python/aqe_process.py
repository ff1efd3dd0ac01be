"""State that belongs to the whole process, so that a test which changes it would change every later test.

`src/generate/python/restorers.rs` has the line of a test that puts each back.
"""

from __future__ import annotations

import contextlib
import csv
import decimal
import functools
import gc
import locale
import logging
import os
import signal
import socket
import sys
from collections.abc import Callable
from typing import Any

real_umask, real_signal, real_setlocale = os.umask, signal.signal, locale.setlocale
SIGNALS = [signal.Signals[f"SIG{name}"] for name in "INT TERM HUP QUIT USR1 USR2 PIPE CHLD WINCH ALRM".split()]
DECIMAL_SETTINGS = ("prec", "rounding", "Emin", "Emax", "capitals", "clamp", "traps")
# The level, whether records go on upwards, whether it is off, and the handlers and filters of a new logger.
NEW_LOGGER: tuple[Any, ...] = (logging.NOTSET, True, False, [], [])


def read_umask() -> int:
    mask = real_umask(0)
    real_umask(mask)
    return mask


def read_decimal() -> dict[str, Any]:
    context = decimal.getcontext()
    return {**{name: getattr(context, name) for name in DECIMAL_SETTINGS}, "traps": dict(context.traps)}


def read_logger(logger: logging.Logger) -> tuple[Any, ...]:
    handlers = [handler for handler in logger.handlers if not type(handler).__module__.startswith(("_pytest", "aqe_"))]
    return (logger.level, logger.propagate, logger.disabled, handlers, logger.filters[:])


def write_logger(logger: logging.Logger, state: tuple[Any, ...]) -> None:
    level, logger.propagate, logger.disabled, logger.handlers[:], logger.filters[:] = state
    logger.setLevel(level)


def through(module: str, function: str) -> Callable[..., Any]:
    """For state that exists only where the project uses the module."""
    return lambda *given: getattr(sys.modules[module], function)(*given) if is_django_ready(module) else None


def is_django_ready(module: str) -> bool:
    return module in sys.modules and "django.apps" in sys.modules and sys.modules["django.apps"].apps.ready


TRANSLATION, TIME_ZONE = "django.utils.translation", "django.utils.timezone"
# Each with a function that reads it and one that writes it.
STATES: dict[str, tuple[Callable[[], Any], Callable[[Any], Any]]] = {
    "logging": (lambda: logging.root.manager.disable, logging.disable),
    "decimal": (read_decimal, lambda settings: decimal.setcontext(decimal.Context(**settings))),
    "import path": (lambda: sys.path[:], lambda path: sys.path.__setitem__(slice(None), path)),
    "recursion limit": (sys.getrecursionlimit, sys.setrecursionlimit),
    "socket timeout": (socket.getdefaulttimeout, socket.setdefaulttimeout),
    "csv limit": (csv.field_size_limit, csv.field_size_limit),
    "garbage collection": (gc.isenabled, lambda is_on: gc.enable() if is_on else gc.disable()),
    "locale": (functools.partial(real_setlocale, locale.LC_ALL), functools.partial(real_setlocale, locale.LC_ALL)),
    "language": (through(TRANSLATION, "get_language"), through(TRANSLATION, "activate")),
    "time zone": (through(TIME_ZONE, "get_current_timezone"), through(TIME_ZONE, "activate")),
    "umask": (read_umask, real_umask),
    **{
        f"signal:{number.name}": (functools.partial(signal.getsignal, number), functools.partial(real_signal, number))
        for number in SIGNALS
    },
}


def read_all() -> dict[str, Any]:
    loggers = {"": logging.root, **logging.root.manager.loggerDict}
    found = {f"logger:{name}": read_logger(it) for name, it in loggers.items() if isinstance(it, logging.Logger)}
    # A library gives its logger a handler that does nothing when it is first imported.
    found = {name: it for name, it in found.items() if it != NEW_LOGGER and not is_only_muted(it)}
    return {**found, **{name: read() for name, (read, _) in STATES.items()}}


def is_only_muted(state: tuple[Any, ...]) -> bool:
    return (
        state[:3] == NEW_LOGGER[:3]
        and not state[4]
        and all(type(handler) is logging.NullHandler for handler in state[3])
    )


def differences(first: dict[str, Any], second: dict[str, Any]) -> list[str]:
    return [name for name in {**first, **second} if first.get(name) != second.get(name)]


def restore(saved: dict[str, Any]) -> list[str]:
    """Puts back what has changed, and names it."""
    changed = differences(saved, read_all())
    for name in changed:
        with contextlib.suppress(Exception):
            if name.startswith("logger:"):
                write_logger(logging.getLogger(name.partition(":")[2]), saved.get(name, NEW_LOGGER))
            else:
                STATES[name][1](saved[name])
    return changed
