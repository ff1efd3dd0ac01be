"""Tells from the names that some code spells which holders it can get at."""

from __future__ import annotations

import logging
import types
from typing import TYPE_CHECKING, Any

from aqe_frames import names_in
from aqe_places import Places

if TYPE_CHECKING:
    from aqe_holders import Holder


class Uses:
    def __init__(self, codes: dict[types.CodeType, dict[str, Any]], places: Places) -> None:
        self.modules: dict[int, tuple[dict[str, Any], set[str]]] = {}
        self.in_libraries: set[str] = set()
        for code, variables in codes.items():
            if places.is_project(code.co_filename):
                self.modules.setdefault(id(variables), (variables, set()))[1].update(names_in(code))
            else:
                self.in_libraries.update(names_in(code))
        self.in_project = {name for _, names in self.modules.values() for name in names}

    def reach(self, holder: Holder) -> bool:
        (how, last), names = holder.steps[-1], holder.names
        if how == "setting":
            return last in self.in_project or last in self.in_libraries
        if isinstance(holder.owner, logging.Logger):
            return "callHandlers" in self.in_libraries
        if len(names) == 1:
            return self.reach_variable(holder.owner, last)
        if how == "item" and (last in self.in_project or holder.library_steps):
            return last in self.in_project
        if how == "item" and not self.in_project.isdisjoint(holder.owner):
            return False
        # A key may be computed, and nobody spells a default or a library's field. What holds them decides.
        own = holder.steps[: len(names) - holder.library_steps]
        spelled = [name for how, name in own if how != "item" and not name.startswith(("__", "cell_", "_value_"))]
        return spelled[-1] in self.in_project or (spelled[-1][:1].isupper() and "__init__" in names)

    def reach_variable(self, module: types.ModuleType, name: str) -> bool:
        for variables, names in self.modules.values():
            if name in names and variables is vars(module):
                return True
            is_imported_late = module.__name__.rpartition(".")[2] in {
                used.rpartition(".")[2] for used in names - set(variables)
            }
            if name in names and (is_imported_late or any(variables.get(used) is module for used in names)):
                return True
        return False
