"""Loads the project's code as the probe needs it: instrumented, with ordered sets, and without its secrets."""

from __future__ import annotations

import ast
import builtins
import importlib.machinery
import io
import os
from collections.abc import Callable
from types import CodeType
from typing import Any

from aqe_machine import replace
from aqe_order import OrderSets, makes_sets
from aqe_places import Places, real_getcwd


class Loader:
    def __init__(self, places: Places, secrets: dict[str, Any]) -> None:
        self.places = places
        self.swaps: list[list[str]] = secrets["swaps"]
        self.secret_files = {top + path for path in secrets["files"] for top in (places.root, places.mirror)}

    def without_secrets(self, text: str) -> str:
        for secret, stand_in in self.swaps:
            text = text.replace(secret, stand_in)
        return text

    def compile(self, text: str | bytes, path: str) -> CodeType:
        tree = OrderSets().visit(ast.parse(text, path))
        for node in ast.walk(tree) if self.swaps else ():
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                node.value = self.without_secrets(node.value)
            elif isinstance(node, ast.Constant) and isinstance(node.value, bytes):
                node.value = self.without_secrets(node.value.decode("latin-1")).encode("latin-1")
        return compile(ast.fix_missing_locations(tree), path, "exec", dont_inherit=True)

    def install(self, instrumented: str) -> None:
        """Makes every import of the file under test run `instrumented` instead."""
        target = self.places.target
        target_code = self.compile(instrumented, target)
        loader: Any = importlib.machinery.SourceFileLoader
        get_code, name = loader.get_code, os.path.basename(target)

        def get_our_code(source: Any, module: str) -> Any:
            if source.path.endswith(name) and os.path.realpath(source.path) == target:
                return target_code
            code = get_code(source, module)
            is_changed = self.places.is_product(source.path) and (source.path in self.secret_files or makes_sets(code))
            return self.compile(source.get_data(source.path), source.path) if is_changed else code

        loader.get_code = get_our_code
        if not all(path.endswith(".py") for path in self.secret_files):
            replace(io, "open", self.open)
            builtins.open = io.open

    def open(self, real: Callable[..., Any], file: Any, mode: str = "r", *rest: Any, **options: Any) -> Any:
        opened = real(file, mode, *rest, **options)
        if not isinstance(file, (str, os.PathLike)) or not set(mode) <= set("rbt"):
            return opened
        # `abspath` asks for the working folder, which a case's test would then have to set.
        if os.path.normpath(os.path.join(real_getcwd(), file)) not in self.secret_files:
            return opened
        with opened:
            content = opened.read()
        if isinstance(content, bytes):
            return io.BytesIO(self.without_secrets(content.decode("latin-1")).encode("latin-1"))
        return io.StringIO(self.without_secrets(content))
