"""Takes what a case prints and logs."""

from __future__ import annotations

import contextlib
import io
import logging
from typing import Any

from aqe_counters import counters
from aqe_guard import Guard


class Screen(io.BytesIO):
    def write(self, data: Any) -> int:
        counters.spend(50)
        return super().write(data)


class Logs(logging.Handler):
    """The project's own records, as pytest's `caplog` sees them at its lowest level."""

    def __init__(self, guard: Guard) -> None:
        super().__init__()
        self.guard = guard
        self.messages: list[str] = []

    def start(self, undo: contextlib.ExitStack) -> None:
        self.messages = []
        undo.callback(setattr, logging.root, "handlers", logging.root.handlers)
        logging.root.handlers = [self]
        if logging.root.level != logging.DEBUG:
            logging.root.setLevel(logging.DEBUG)

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        self.messages += [message] * self.guard.is_project(record.pathname)
