"""Databases that a module opens as it loads. A test gives them one in memory, and so does the probe."""

from __future__ import annotations

import contextlib
import gc
import sys
from collections.abc import Callable
from typing import Any


def is_a(value: Any, module: str, name: str) -> bool:
    kind = vars(sys.modules[module]).get(name) if module in sys.modules else None
    return isinstance(kind, type) and issubclass(type(value), kind)


def describe_database(value: Any) -> dict[str, Any] | None:
    """`identity` is the same for all names of one database."""
    if is_a(value, "sqlalchemy.engine", "Engine") and not value.dialect.is_async:
        return {"kind": "engine", "identity": id(value)}
    if is_a(value, "sqlalchemy.orm", "Session") or is_a(value, "sqlalchemy.orm", "scoped_session"):
        return {"kind": "session", "identity": id(value)}
    if is_a(value, "sqlalchemy", "MetaData") and value.tables and fits_sqlite(value):
        return {"kind": "tables", "identity": id(value)}
    if is_a(value, "sqlite3", "Cursor"):
        return {**describe_connection(value.connection), "kind": "cursor"}
    return describe_connection(value) if is_a(value, "sqlite3", "Connection") else None


def describe_connection(connection: Any) -> dict[str, Any]:
    rows = connection.execute("SELECT sql FROM sqlite_master WHERE sql IS NOT NULL AND name NOT LIKE 'sqlite_%'")
    schema = [" ".join(row[0].split()) if "--" not in row[0] else row[0] for row in rows]
    has_rows = connection.row_factory is sys.modules["sqlite3"].Row
    return {"kind": "connection", "identity": id(connection), "schema": schema, "has_named_rows": has_rows}


def fits_sqlite(tables: Any) -> bool:
    engine = sys.modules["sqlalchemy.engine"].create_engine("sqlite://")
    with contextlib.suppress(Exception):
        tables.create_all(engine)
        return True
    return False


def forbid_others(owned: list[Any], on_use: Callable[..., None]) -> None:
    """A database that was opened at import, and that no test can replace, may be the user's own."""
    has_engines = "sqlalchemy.engine" in sys.modules
    # With these libraries a bare connection is their own.
    has_connections = "sqlite3" in sys.modules and not has_engines and "django.db" not in sys.modules
    kinds = ("Engine",) * has_engines + ("Connection",) * has_connections
    for value in gc.get_objects() if kinds else ():
        if type(value).__name__ not in kinds or any(value is own for own in owned):
            continue
        if is_a(value, "sqlalchemy.engine", "Engine"):
            value.raw_connection = on_use
        elif is_a(value, "sqlite3", "Connection"):
            with contextlib.suppress(Exception):
                value.set_authorizer(on_use)


class Throwaway:
    """A database in memory that many cases share. It is put back after each one that used it."""

    def __init__(self, value: Any) -> None:
        self.value = value
        self.connection, self.is_used = self.current(), False
        self.pristine = type(self.connection)(":memory:")
        self.connection.backup(self.pristine)
        self.connection.set_trace_callback(lambda _: setattr(self, "is_used", True))

    def current(self) -> Any:
        if is_a(self.value, "sqlalchemy.engine", "Engine"):
            connection = self.value.pool.connection
            return getattr(connection, "dbapi_connection", None) or connection.connection
        return getattr(self.value, "connection", self.value)

    def restore(self) -> bool:
        """False if the case has closed it."""
        try:
            self.connection.rollback()
            if self.is_used:
                self.pristine.backup(self.connection)
            self.is_used = False
            return self.current() is self.connection
        except Exception:
            return False
