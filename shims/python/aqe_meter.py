"""Measures coverage for `aqe run`, with coverage.py and the project's settings for it."""

from __future__ import annotations

import contextlib
import os
from typing import Any

from aqe_channel import HERE, JOB, emit, leave


class Meter:
    """Does nothing where coverage is not wanted, or coverage.py is missing."""

    def __init__(self) -> None:
        self.coverage: Any = None
        if JOB["measure"] not in ("ifPossible", "always"):
            return
        try:
            import coverage
        except ImportError:
            if JOB["measure"] == "always":
                emit("missing", package="coverage")
                leave(0)
            emit("note", text="Coverage was not measured: the Python package `coverage` is not installed.")
            return
        self.coverage = coverage.Coverage(data_file=os.path.join(JOB["coverage"], "data"), data_suffix=True)
        if not any(self.coverage.get_option(f"run:{name}") for name in ("source", "source_pkgs", "include")):
            omitted = [*(self.coverage.get_option("run:omit") or []), "*/site-packages/*", f"{HERE}/*"]
            self.coverage.set_option("run:include", [os.path.join(JOB["root"], "*")])
            self.coverage.set_option("run:omit", omitted)
        # A project may turn warnings into errors, and has not asked for these.
        self.coverage._warn = lambda *_, **__: None
        self.coverage.start()

    def save(self) -> None:
        """Each process does this at its end."""
        if self.coverage:
            self.coverage.stop()
            self.coverage.save()

    def discard(self) -> None:
        if self.coverage:
            self.coverage.stop()
        self.coverage = None

    def report(self) -> None:
        """The first process does this, after all others have saved."""
        self.save()
        if self.coverage:
            with contextlib.suppress(Exception):
                self.coverage.combine([JOB["coverage"]])
            write_lcov(self.coverage)


def write_lcov(coverage: Any) -> None:
    with contextlib.suppress(Exception):
        coverage.lcov_report(outfile=os.path.join(JOB["coverage"], "lcov.info"), ignore_errors=True)
