"""The probe's side of a harness. This one serves files that have none, and is the base of the others."""

from __future__ import annotations

import contextlib
from typing import Any


class Harness:
    def __init__(self, application: Any) -> None:
        """`application` is what the harness's application fixture has given, or `None`."""
        self.application = application

    def around_case(self) -> contextlib.AbstractContextManager[Any]:
        """Does for each case what the harness's fixtures do for each test."""
        return contextlib.nullcontext()

    def own_databases(self) -> list[Any]:
        """Those that the fixtures have made, which a case may use."""
        return []
