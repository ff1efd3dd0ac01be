"""The folder in which a case runs. It stands for its test's `tmp_path`, working folder and home."""

from __future__ import annotations

import contextlib
import itertools
import os
import pathlib
import shutil
import stat
import tempfile
from typing import Any

from aqe_guard import Guard, is_open
from aqe_places import real_listdir, real_stat
from aqe_values import OPAQUE, Snapshot


class Folder:
    def __init__(self, guard: Guard, settings: dict[str, Any]) -> None:
        self.guard, self.today = guard, settings["machine"]["now"]
        self.base = os.path.join(settings["folder"], str(os.getpid()))
        # Always the same path, since the pins lead into it.
        self.path = os.path.join(self.base, "case")
        os.makedirs(self.path)
        self.serial = itertools.count()
        self.process = 0

    def enter(self) -> None:
        if self.process != os.getpid():
            self.process, self.guard.descriptors = os.getpid(), set(filter(is_open, range(128)))
            self.guard.temporary = os.path.join(self.base, f"{self.process}-temporary", "")
            os.mkdir(self.guard.temporary)
            # The last worker may have died in the middle of a case.
            self.empty()
        os.chdir(self.path)
        os.environ["HOME"] = self.path
        tempfile.tempdir = self.guard.temporary[:-1]
        self.guard.folder = self.path + os.sep

    def leave(self) -> None:
        self.guard.folder = None
        if self.guard.used_temporary:
            shutil.rmtree(self.guard.temporary, ignore_errors=True)
            os.makedirs(self.guard.temporary, exist_ok=True)
        if self.guard.used_folder:
            self.empty()

    def is_empty(self) -> bool:
        with contextlib.suppress(OSError):
            return real_stat(self.path).st_mode & 0o700 == 0o700 and not real_listdir(self.path)
        return False

    def empty(self) -> None:
        if self.is_empty():
            return
        # A case may have left what cannot be removed, so the folder first gets out of the way.
        used = os.path.join(self.base, f"{self.process}-{next(self.serial)}")
        with contextlib.suppress(OSError):
            os.rename(self.path, used)
        os.mkdir(self.path)
        shutil.rmtree(used, ignore_errors=True)

    def fill(self, entries: list[tuple[str, str, Any]]) -> None:
        """Each is a path, whether it is a `folder`, `link` or `file`, and its content."""
        for path, kind, content in entries:
            self.guard.used_folder = True
            os.makedirs(path if kind == "folder" else os.path.dirname(path) or ".", exist_ok=True)
            if kind == "link":
                os.symlink(content, path)
            elif kind == "file":
                with open(path, "wb") as file:
                    file.write(content if isinstance(content, bytes) else content.encode())
        # In a test the files are of that test's day.
        for made in {str(entry) for path, *_ in entries for entry in (path, *pathlib.PurePath(path).parents)}:
            os.utime(made, (self.today, self.today), follow_symlinks=False)

    def read(self, snapshot: Snapshot) -> dict[str, Any]:
        """Each file's text, and `True` for each folder."""
        found: dict[str, Any] = {}
        for folder, folders, files in itertools.islice(os.walk(self.path), 20):
            found.update((os.path.relpath(os.path.join(folder, name), self.path), True) for name in folders)
            for name in files[:12]:
                path = os.path.relpath(os.path.join(folder, name), self.path)
                found[path] = OPAQUE
                with (
                    contextlib.suppress(OSError, ValueError),
                    open(os.path.join(folder, name), encoding="utf-8") as file,
                ):
                    found[path] = snapshot.text(file.read(5000))
        return {path: content for path, content in found.items() if isinstance(snapshot.text(path), str)}


def is_executable(path: str, folder: str) -> bool:
    with contextlib.suppress(OSError):
        mode = os.lstat(os.path.join(folder, path)).st_mode
        return stat.S_ISREG(mode) and bool(mode & stat.S_IXUSR)
    return False
