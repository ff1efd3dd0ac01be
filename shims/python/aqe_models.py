"""The parameters of database models, whose constructors take any keyword."""

from __future__ import annotations

import contextlib
import inspect
import sys
from collections.abc import Callable
from typing import Any

FIELD_TYPES: dict[str, Any] = {
    "BooleanField": "bool",
    "DateField": {"class": ["datetime", "date"]},
    "DateTimeField": {"class": ["datetime", "datetime"]},
    "DecimalField": {"class": ["decimal", "Decimal"]},
    "DurationField": {"class": ["datetime", "timedelta"]},
    "FloatField": "float",
    "JSONField": "any",
    "TimeField": {"class": ["datetime", "time"]},
    "UUIDField": {"class": ["uuid", "UUID"]},
}


def is_model(kind: type) -> bool:
    return any(base.__module__ == "django.db.models.base" for base in kind.__mro__[1:])


def model_params(model: Any, type_of: Callable[[type], Any]) -> list[dict[str, Any]]:
    """A model's fields, as the keyword parameters that its constructor really has."""
    params = []
    for field in model._meta.concrete_fields:
        kind = field.get_internal_type()
        if field.auto_created or not field.editable:
            continue
        if field.is_relation:
            declared = type_of(field.related_model)
        elif field.choices:
            keys = [getattr(key, "value", key) for key, _ in field.flatchoices]
            declared = {"union": [{"literal": key} for key in keys if isinstance(key, (str, int))] or ["str"]}
        else:
            declared = FIELD_TYPES.get(kind, "int" if "Integer" in kind or "Auto" in kind else "str")
        is_optional = field.null or field.has_default() or (field.blank and declared == "str")
        params.append({"name": field.name, "kind": "keyword", "type": declared, "optional": bool(is_optional)})
    return params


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
