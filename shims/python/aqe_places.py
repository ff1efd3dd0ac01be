"""Sorts paths by whose they are: the project's, the user's, a library's or aqe's own."""

from __future__ import annotations

import functools
import os
import sys
from typing import Any

from aqe_frames import SHIMS

real_stat, real_getcwd, real_listdir = os.stat, os.getcwd, os.listdir


class Places:
    """Folders end in a separator here, and so do the paths that are compared with them."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self.root, self.scratch, self.mirror, self.home, self.temporary = (
            settings[name] + os.sep for name in ("root", "scratch", "mirror", "home", "temporary")
        )
        self.target: str = settings["target"]
        self.instrumented: str = settings.get("instrumented", "")
        ignored = [path[len(self.root) :] + os.sep for path in settings["hidden"]]
        # In the hostile twin an ignored path is there if it has a decoy.
        tops = (self.root,) if settings["decoys"] else (self.root, self.mirror)
        hidden = (top + path for top in tops for path in ignored)
        # The temporary folder may itself lie in an ignored one.
        self.hidden = tuple(path for path in hidden if not self.scratch.startswith(path))
        self.decoys = tuple(path + os.sep for path in settings["decoys"])
        libraries = {sys.prefix, sys.base_prefix, *(path for path in sys.path if "-packages" in path)}
        self.libraries = tuple(path + os.sep for path in libraries)
        # The interpreter's environment may lie in an ignored folder too, as tox's does.
        self.own_libraries = tuple(
            folder for folder in self.libraries if folder.startswith(self.root) and folder != self.root
        )
        self.public = (*self.libraries, "/usr/share/zoneinfo/", "/usr/share/locale/", "/dev/urandom/")
        # No data of the user's can be in these.
        self.harmless = ("/dev/null/", SHIMS + os.sep, os.path.join(self.scratch, "pytest", ""))
        self.is_project = functools.cache(self.lies_in_project)

    def lies_in_project(self, path: str) -> bool:
        is_inside = path.startswith(self.mirror if path.startswith(self.scratch) else self.root)
        return is_inside and not path.startswith(self.libraries)

    def is_product(self, path: str) -> bool:
        """Whether it is the project's code, and not that of its tests."""
        name = os.path.basename(path)
        return self.is_project(path) and not (name == "conftest.py" or name.startswith("test_") or "_test." in name)

    def is_hidden(self, path: str) -> bool:
        return path.startswith(self.hidden) and not path.startswith(self.own_libraries)

    def locate(self, path: str) -> tuple[str, str] | None:
        """Which of the user's places the path stands for, and the rest of it."""
        tops = {self.mirror: "project", self.home: "home", self.temporary: "temporary"}
        if not path.startswith((self.scratch, *self.own_libraries)):
            tops[self.root] = "project"
        return next(((place, path[len(top) : -1]) for top, place in tops.items() if path.startswith(top)), None)

    def is_shipped(self, path: str) -> bool:
        """Whether it is in every checkout as the code is: source, a folder around source, or a package's data."""
        place, inside = self.locate(path) or ("", "")
        whole = os.path.join(self.root, inside, "")
        if place != "project" or self.is_hidden(whole) or not exists(whole[:-1]):
            return False
        parts = inside.split(os.sep)
        packages = (os.path.join(self.root, *parts[:depth], "__init__.py") for depth in range(1, len(parts) + 1))
        around_source = self.target.replace(self.mirror, self.root).startswith(whole)
        return inside.endswith(".py") or around_source or any(map(exists, packages))

    def lead_imports_to_copy(self, python_root: str) -> None:
        """An editable install leads to the real checkout, where no decoy can lie."""
        if python_root.startswith(self.scratch):
            own = (path for path in sys.path if self.is_project(path + os.sep) and not path.startswith(self.scratch))
            copies = {path: self.mirror + path[len(self.root) :] for path in own}
            sys.path[:] = [python_root, *(copies.get(path, path) for path in sys.path)]

    def steady(self, path: str) -> str:
        """The path without the name of aqe's folder, which differs from run to run."""
        return path.replace(self.mirror, "").replace(self.scratch, os.sep)


def exists(path: str) -> bool:
    try:
        return bool(real_stat(path))
    except (OSError, ValueError):
        return False
