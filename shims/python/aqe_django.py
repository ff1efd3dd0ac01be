"""Django's harness in the probe: a case leaves the database as it found it."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

import aqe_harness


class Harness(aqe_harness.Harness):
    @contextlib.contextmanager
    def around_case(self) -> Iterator[None]:
        from django.db import connections, transaction

        with contextlib.ExitStack() as transactions:
            # pytest-django opens only the databases that a test asks for.
            for alias in (name for name in connections if name == "default" or connections[name].in_atomic_block):
                transactions.enter_context(transaction.atomic(alias))
                transactions.callback(transaction.set_rollback, True, alias)
            yield
