"""Runs the fixture that pins the holders, as each test will, and tells which pins a case needed."""

from __future__ import annotations

import contextlib
import functools
import operator
import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import pytest
from aqe_databases import Throwaway
from aqe_holders import Holders
from aqe_uses import Uses


class Pins:
    def __init__(self, holders: Holders, folder: str) -> None:
        self.holders, self.folder = holders, folder
        self.keys: list[str] = []
        self.fixture: Callable[[pytest.MonkeyPatch], Iterator[None]] | None = None
        self.undo = contextlib.ExitStack()
        self.databases: dict[str, Throwaway] = {}

    def apply(self) -> None:
        with contextlib.suppress(Exception):
            self.undo.close()
        if self.fixture:
            monkeypatch = self.undo.enter_context(pytest.MonkeyPatch.context())
            self.undo.enter_context(contextlib.contextmanager(self.fixture)(monkeypatch))
        # One connection may have several names, and it has room for one watcher.
        shared: dict[int, Throwaway] = {}
        for key in self.of_kind("engine", "connection", "cursor"):
            identity = self.holders.described[key]["identity"]
            self.databases[key] = shared[identity] = shared.get(identity) or Throwaway(self.current(key))

    def of_kind(self, *kinds: str) -> list[str]:
        return [key for key in self.keys if self.holders.described.get(key, {}).get("kind") in kinds]

    def current(self, key: str) -> Any:
        holder = self.holders.by_key[key]
        how, name = holder.steps[-1]
        return (operator.getitem if how == "item" else getattr)(holder.owner, name)

    def restore(self) -> bool:
        """Puts the databases back. False if they must be made anew."""
        for key in self.of_kind("session") if self.databases else ():
            with contextlib.suppress(Exception):
                self.current(key).close()
        return functools.reduce(operator.and_, (database.restore() for database in self.databases.values()), True)

    def needed(self, uses: Uses, looked: Iterable[str]) -> list[str]:
        """Those that the code has named, and those that lead to a path or database that it has used."""
        named = [key for key in self.keys if uses.reach(self.holders.by_key[key])]
        places = {key: self.place_of(key) for key in self.keys}
        paths = [os.path.join(self.folder, path, "") for path in looked]
        # A path that a named holder explains needs none of its other holders.
        explained = {places[key] for key in named}
        unexplained = {key: at for key, at in places.items() if at is not None and at not in explained}
        touched = [key for key, at in unexplained.items() if any(path.startswith(at) for path in paths)]
        return named + touched + [key for key, database in self.databases.items() if database.is_used]

    def place_of(self, key: str) -> str | None:
        """The path in the case's folder that a holder would be if it were used as one."""
        with contextlib.suppress(Exception):
            value = self.current(key)
            if isinstance(value, (str, os.PathLike)) and str(value) not in ("", ".", self.folder):
                return os.path.join(self.folder, value, "")
        return None
