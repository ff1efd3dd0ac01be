"""Follows a look at the world through top-level code, to the names whose values it may sway.

An experiment shows only what one other value changes. This also covers a comparison with a value that nobody
tried, and a settings file whose contents nobody knows.
"""

from __future__ import annotations

import ast
import contextlib
import functools
from collections.abc import Iterable, Iterator

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


class Sway:
    def __init__(self, sources: dict[str, bytes], lines: dict[str, set[int]]) -> None:
        """Both are by module. `sources` are in the order in which the imports ended, and `lines` have looked."""
        # By module: `NAME` and `Class.NAME`.
        self.by_module: dict[str, set[str]] = {}
        # The last parts of those, by which other modules get at them.
        self.names: set[str] = set()
        # Functions and classes that use such a name, and so sway what they return.
        self.carriers: set[str] = set()
        for module, text in sources.items():
            self.swayed = self.by_module[module] = set()
            self.lines = lines.get(module, set())
            is_mentioned = any(name.encode() in text for name in self.names)
            if self.lines or is_mentioned or (b"import *" in text and (self.names or b"local" in text)):
                with contextlib.suppress(SyntaxError, ValueError, RecursionError):
                    self.follow(parsed(text).body, "", False)
                    self.names.update(
                        filter(str.isupper, changed_names(parsed(text).body)) if "*" in self.swayed else ()
                    )

    def holds(self, module: str, path: list[str]) -> bool:
        swayed = self.by_module.get(module, ())
        return "*" in swayed or path[0] in swayed or ".".join(path[:2]) in swayed

    def follow(self, statements: list[ast.stmt], prefix: str, is_conditional: bool) -> None:
        for statement in statements:
            blocks = list(blocks_of(statement))
            header_end = blocks[0][0].lineno - 1 if blocks else statement.end_lineno or statement.lineno
            has_looked = any(statement.lineno <= line <= max(header_end, statement.lineno) for line in self.lines)
            if isinstance(statement, (*FUNCTIONS, ast.ClassDef)):
                self.follow_definition(statement, prefix, has_looked)
            elif isinstance(statement, ast.ImportFrom):
                self.follow_import(statement, is_conditional)
            elif blocks:
                header = [
                    node for node in ast.iter_child_nodes(statement) if isinstance(node, (ast.expr, ast.withitem))
                ]
                is_swayed = is_conditional or has_looked or self.uses_swayed(header, prefix)
                self.add(changed_names(header) if is_swayed else (), prefix)
                # If an attempt to open a file fails, the handler's values are swayed too.
                last = statement.end_lineno or statement.lineno
                is_tried = hasattr(statement, "handlers") and (
                    any(statement.lineno <= line <= last for line in self.lines) or imports_local_settings(statement)
                )
                for block in blocks:
                    self.follow(block, prefix, is_swayed or is_tried)
            elif is_conditional or has_looked or self.uses_swayed([statement], prefix):
                self.add(changed_names([statement]), prefix)

    def follow_definition(
        self, definition: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef, prefix: str, has_looked: bool
    ) -> None:
        if isinstance(definition, ast.ClassDef):
            self.follow(definition.body, f"{definition.name}.", False)
        elif has_looked or self.uses_swayed([definition.args], prefix):
            self.add([definition.name], prefix)
        if not prefix and self.uses_swayed([definition], prefix):
            self.carriers.add(definition.name)

    def follow_import(self, statement: ast.ImportFrom, is_conditional: bool) -> None:
        for alias in statement.names:
            if alias.name == "*":
                # Which names such an import would bring, only the other checkout knows.
                self.swayed.update(["*"] if is_conditional else self.names)
            elif is_conditional or alias.name in self.names:
                self.add([alias.asname or alias.name], "")

    def uses_swayed(self, parts: Iterable[ast.AST], prefix: str) -> bool:
        for node in (node for part in parts for node in ast.walk(part)):
            if isinstance(node, ast.Attribute) and node.attr in self.names:
                return True
            if isinstance(node, ast.Name) and (node.id in self.swayed or prefix + node.id in self.swayed):
                return True
            if isinstance(node, ast.Call) and getattr(node.func, "id", getattr(node.func, "attr", "")) in self.carriers:
                return True
        return False

    def add(self, names: Iterable[str], prefix: str) -> None:
        for name in names:
            self.swayed.add(prefix + name)
            self.names.add(name)


def blocks_of(statement: ast.stmt) -> Iterator[list[ast.stmt]]:
    clauses = [statement, *getattr(statement, "handlers", ()), *getattr(statement, "cases", ())]
    blocks = (getattr(clause, field, None) for clause in clauses for field in ("body", "orelse", "finalbody"))
    return filter(None, blocks)


def changed_names(parts: Iterable[ast.AST]) -> Iterator[str]:
    """The variables that are assigned to, whose parts are assigned to, or whose method is called for its effect."""
    for node in (node for part in parts for node in ast.walk(part)):
        is_method_call = isinstance(node, ast.Expr) and isinstance(getattr(node.value, "func", None), ast.Attribute)
        if is_method_call or isinstance(getattr(node, "ctx", None), ast.Store):
            root: ast.AST = node.value.func if is_method_call else node  # type: ignore[attr-defined]
            while isinstance(root, (ast.Attribute, ast.Subscript)):
                root = root.value
            # What is put into a standard module, as by `os.environ[...] = ...`, is no value of the project's.
            if isinstance(root, ast.Name) and root.id not in ("os", "sys", "logging", "warnings"):
                yield root.id


def imports_local_settings(statement: ast.stmt) -> bool:
    """Whether it tries to import a module such as `local_settings`, which people keep out of version control."""
    return any(isinstance(node, ast.ImportFrom) and "local" in (node.module or "") for node in ast.walk(statement))


@functools.cache
def parsed(text: bytes) -> ast.Module:
    return ast.parse(text)
