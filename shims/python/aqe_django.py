"""What the probe knows about Django: how models are built, and how a case leaves the database as it found it."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterator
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


@contextlib.contextmanager
def rolled_back() -> Iterator[None]:
    from django.db import connections, transaction

    with contextlib.ExitStack() as transactions:
        # pytest-django opens only the databases that a test asks for.
        for alias in (it for it in connections if it == "default" or connections[it].in_atomic_block):
            transactions.enter_context(transaction.atomic(alias))
            transactions.callback(transaction.set_rollback, True, alias)
        yield


def url_modules() -> list[str]:
    """Django imports these, and with them every view, at the first `reverse` or request."""
    settings = getattr(sys.modules.get("django.conf"), "settings", None)
    return (
        [settings.ROOT_URLCONF]
        if settings is not None and settings.configured and hasattr(settings, "ROOT_URLCONF")
        else []
    )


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


def add_to(api: dict[str, Any]) -> None:
    """Offers saved models, and requests from the test file's `web_request` helper."""
    request = {"class": ["", "web_request"]}
    params = [
        {"name": "method", "type": {"union": [{"literal": "get"}, {"literal": "post"}]}},
        {"name": "data", "type": {"map": ["str", "str"]}, "optional": True, "kind": "either"},
    ]
    for kind in api["classes"]:
        bases = [name for _, name in kind["bases"]]
        if "View" in bases:
            kind["attributes"] = [["request", request], *kind["attributes"]]
        if "Model" in bases and kind["constructor"]:
            name = [kind["name"][0], f"{kind['name'][1]}.objects.create"]
            saving = {"name": name, "params": kind["constructor"]["params"], "returns": {"class": kind["name"]}}
            api["functions"].append(saving)
    for function in [*api["functions"], *(method for kind in api["classes"] for method in kind["methods"])]:
        function["params"] = [{**it, "type": request} if it["name"] == "request" else it for it in function["params"]]
    constructor = {"name": request["class"], "kind": "constructor", "params": params}
    api["classes"].append({"name": request["class"], "constructor": constructor, "is_ours": True})
