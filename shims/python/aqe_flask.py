"""What the probe knows about Flask and SQLAlchemy: how models are built, and how a case gets a request of its own."""

from __future__ import annotations

import contextlib
import inspect
import sys
from collections.abc import Callable, Iterator
from typing import Any


@contextlib.contextmanager
def in_request(app: Any) -> Iterator[None]:
    """As the test file's fixture, but it empties the tables only after a change."""
    with app.test_request_context():
        database = app.extensions.get("sqlalchemy")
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


def engines_of(app: Any) -> list[Any]:
    """Those in memory, which the test file's fixture has given it."""
    if app is None or "sqlalchemy" not in app.extensions:
        return []
    with app.app_context():
        return list(app.extensions["sqlalchemy"].engines.values())


def is_mapped(kind: type) -> bool:
    """Whether it is a model with SQLAlchemy's own constructor, which takes any keyword."""
    return "__mapper__" in vars(kind) and list(inspect.signature(kind).parameters) == ["kwargs"]


def mapped_params(model: Any, type_of: Callable[[type], Any]) -> list[dict[str, Any]]:
    params = []
    for name, column in sys.modules["sqlalchemy"].inspect(model).columns.items():
        is_optional = bool(column.nullable or column.primary_key or column.default or column.server_default)
        with contextlib.suppress(NotImplementedError):
            declared = type_of(column.type.python_type)
            params.append({"name": name, "kind": "keyword", "type": declared, "optional": is_optional})
    return params
