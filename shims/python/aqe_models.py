"""The parameters of database and pydantic models, whose constructors take any keyword."""

from __future__ import annotations

import contextlib
import inspect
import operator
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
COMPARISONS = {"ge": operator.ge, "gt": operator.gt, "le": operator.le, "lt": operator.lt}
LIMITS = [*COMPARISONS, "pattern", "min_length", "max_length"]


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


def is_validated(kind: type) -> bool:
    """Whether it is a model of pydantic 2."""
    has_base = any(base.__module__ == "pydantic.main" for base in kind.__mro__[1:])
    return has_base and hasattr(kind, "model_fields") and not getattr(kind, "__pydantic_custom_init__", False)


def validated_params(model: Any, type_of: Callable[[Any], Any]) -> list[dict[str, Any]]:
    """Each field under the name that the model takes it by, with values that its limits allow."""
    params = []
    for name, field in model.model_fields.items():
        alias = field.validation_alias if isinstance(field.validation_alias, str) else name
        declared, is_optional = type_of(field.annotation), not field.is_required()
        limits = {
            key: getattr(rule, key) for rule in field.metadata for key in LIMITS if getattr(rule, key, None) is not None
        }
        params.append(
            {
                "name": alias,
                "kind": "keyword",
                "type": declared,
                "optional": is_optional,
                "allowed": allowed_by(limits, declared),
            }
        )
    return params


def allowed_by(limits: dict[str, Any], declared: Any) -> list[Any]:
    if "pattern" in limits:
        return [{"pattern": getattr(limits["pattern"], "pattern", limits["pattern"])}]
    options = declared["union"] if isinstance(declared, dict) and "union" in declared else [declared]
    if "str" in options and limits.keys() & {"min_length", "max_length"}:
        return [("alpha" * 20)[: min(max(limits.get("min_length", 0), 5), limits.get("max_length", 100))]]
    bounds = [limit for key, limit in limits.items() if key in COMPARISONS and isinstance(limit, (int, float))]
    near = [bound + step for bound in bounds for step in (0, 1, -1, 10)]
    near += [sum(bounds) / 2 if "float" in options else sum(bounds) // 2] * (len(bounds) == 2)
    allowed = [
        number for number in near if all(COMPARISONS[key](number, limits[key]) for key in COMPARISONS.keys() & limits)
    ]
    return [number if isinstance(number, int) else {"float": repr(number)} for number in allowed]
