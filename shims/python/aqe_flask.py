"""Flask's harness in the probe: each case gets a request of its own."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import aqe_harness


class Harness(aqe_harness.Harness):
    @contextlib.contextmanager
    def around_case(self) -> Iterator[None]:
        """As the test file's fixture, but it empties the tables only after a change."""
        with self.application.test_request_context():
            database = self.application.extensions.get("sqlalchemy")
            if database is None:
                yield
                return
            with database.engine.connect() as connection:
                sqlite = connection.connection.driver_connection
            changes = sqlite.total_changes
            yield
            database.session.remove()
            for table in database.metadata.tables.values() if sqlite.total_changes != changes else ():
                database.session.execute(table.delete())
            database.session.commit()

    def own_databases(self) -> list[Any]:
        """Those in memory, which the test file's fixture has given it."""
        if "sqlalchemy" not in self.application.extensions:
            return []
        with self.application.app_context():
            return list(self.application.extensions["sqlalchemy"].engines.values())
