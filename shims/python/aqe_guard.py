"""Sees, and refuses, what code tries to do to the outside world. The sandbox stands behind it."""

from __future__ import annotations

import errno
import functools
import importlib
import importlib.machinery
import io
import os
import selectors
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from types import FrameType, ModuleType
from typing import Any

from aqe_counters import MAX_STEPS, counters
from aqe_frames import import_patch_names, is_importing, module_of, patch_name, stack
from aqe_looks import NEAR, RESOLVERS, Looks
from aqe_machine import replace
from aqe_places import Places, exists, real_getcwd

WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
IMPORT_SECONDS = 20
MAX_LOOKED, MAX_VARIABLES = 24, 40

# Reading the stack raises these, and often.
FRAME_EVENTS = ("object.__getattr__", "sys._getframe")
NAME_LOOKUPS = ("socket.getaddrinfo", "socket.gethostbyname")
# For each event, the positions of the paths that it changes, each with that of its folder's descriptor.
CHANGES: dict[str, list[tuple[int, int | None]]] = {
    "os.remove": [(0, 1)],
    "os.rmdir": [(0, 1)],
    "os.mkdir": [(0, 2)],
    "os.rename": [(0, 2), (1, 3)],
    "os.link": [(0, 2), (1, 3)],
    "os.symlink": [(1, 2)],
    "os.chmod": [(0, 2)],
    "os.chown": [(0, 3)],
    "os.utime": [(0, 3)],
    "os.truncate": [(0, None)],
    "shutil.rmtree": [(0, None)],
}
# With this many arguments these are given a time, and read no clock.
FORMATTERS = {"time.strftime": 2, "time.asctime": 1, "time.gmtime": 1}
real_fstat, real_exit = os.fstat, os._exit


def unpatchable(kind: str) -> dict[str, Any]:
    """An attempt that is no call, of one of the kinds in `report.rs`."""
    return {"effect": "environment", "kind": kind, "name": kind.replace("_", " "), "patches": [], "point": -1}


class Refused(PermissionError):
    """What the code gets for an attempt."""


class Guard:
    def __init__(self, settings: dict[str, Any]) -> None:
        self.places = Places(settings)
        # By name, with their effects: audit events, and calls whose results differ from one run or machine to the next.
        self.events: dict[str, str] = settings["guarded"]["python_refused"]
        self.unsteady: dict[str, str] = settings["guarded"]["python_patched"]
        self.is_project, self.target = self.places.is_project, self.places.target
        self.looks = Looks(self.places)
        # Gives the variables of the project's that a test could change, to move a path into its own folder.
        self.find_holders: Callable[[str], list[list[Any]]] = lambda _: []
        # What `tempfile` has made has a name of its own, so it is nobody's data.
        self.made: tuple[str, ...] = ()
        self.armed = False
        # Set while an import goes through all variables, of which none is then its own look.
        self.is_copying = False
        # Set while a case runs; before that only harm counts, since the project's tests start the same way.
        self.folder: str | None = None
        # The case's own stand-in for the system's temporary folder.
        self.temporary = "\0"
        # Those that were open before the case began.
        self.descriptors: set[int] = set()
        self.reset()

    def reset(self) -> None:
        self.attempts: list[dict[str, Any]] = []
        self.looked: dict[str, str] = {}
        self.variables: dict[str, bool] = {}
        self.whole_environment = self.used_folder = self.used_temporary = False
        # Whether one of the project's has been imported since. It saves most walks of the stack.
        self.has_loaded_module = False

    def install(self, unsteady: bool = True) -> None:
        sys.addaudithook(self.audit)
        for name in ("stat", "lstat", "access", "readlink"):
            self.wrap(os, name, self.on_stat)
        for name in "close dup dup2 fchmod fstat fsync ftruncate lseek read write".split() if unsteady else ():
            self.wrap(os, name, functools.partial(self.on_descriptor, f"os.{name}"))
        self.wrap(os, "getcwd", lambda *_: setattr(self, "used_folder", True))
        self.wrap(os, "getcwdb", lambda *_: setattr(self, "used_folder", True))
        for name, effect in self.unsteady.items() if unsteady else ():
            module, _, function = name.partition(".")
            self.wrap(importlib.import_module(module), function, functools.partial(self.on_unsteady, effect, name))
        self.watch_environment()
        self.hide_ignored_modules()
        if unsteady:
            self.before_waiting(threading.Condition, "wait")
            self.before_waiting(selectors.DefaultSelector, "select")

    def hide_ignored_modules(self) -> None:
        """An import of local settings then fails as it does in a fresh checkout."""
        loader: Any = importlib.machinery.SourceFileLoader
        get_code = loader.get_code

        def get_visible_code(source: Any, module: str) -> Any:
            if self.places.is_hidden(source.path + os.sep):
                self.looks.note_hidden_module()
                error: Any = ModuleNotFoundError(
                    f"No module named {module!r}, since generation sees no ignored file", name=module
                )
                error.is_ignored = True
                raise error
            return get_code(source, module)

        loader.get_code = get_visible_code

    def before_waiting(self, kind: type, name: str) -> None:
        """Ends a case at once that waits for what no other thread can bring about."""
        original = getattr(kind, name)

        def wait(waiter: Any, timeout: float | None = None) -> Any:
            if self.armed and self.folder and (timeout is None or timeout > 0.02) and threading.active_count() == 1:
                counters.spend(MAX_STEPS + 1)
            return original(waiter, timeout)

        setattr(kind, name, wait)

    def wrap(self, module: ModuleType, name: str, before: Callable[..., None]) -> None:
        def watched(original: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
            if self.armed:
                before(*arguments, **options)
            return original(*arguments, **options)

        replace(module, name, watched)

    def audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not self.armed or event in FRAME_EVENTS:
            return
        if event in ("open", "fcntl.flock", "fcntl.fcntl", "fcntl.ioctl") and isinstance(arguments[0], int):
            self.on_descriptor(event.replace("open", "builtins.open"), arguments[0])
        elif event == "open":
            self.touch(arguments[0], "write" if arguments[2] & WRITE_FLAGS else "file", "builtins.open")
        elif event in ("os.listdir", "os.scandir", "os.chdir"):
            self.touch(arguments[0] or ".", "folder", event)
        elif event in ("glob.glob", "pathlib.Path.glob", "pathlib.Path.rglob"):
            self.touch(os.path.join(*map(str, arguments[: 1 if event == "glob.glob" else 2])), "file", event)
        elif event in CHANGES:
            for path, folder in CHANGES[event]:
                if folder is None or arguments[folder] in (None, -1):
                    self.touch(arguments[path], "write", event)
        elif event == "sqlite3.connect" and not any(word in str(arguments[0]) for word in (":memory:", "mode=memory")):
            self.touch(str(arguments[0]).replace("file:", "", 1).partition("?")[0] or ".", "write", event)
        elif event == "socket.bind" and self.folder is None and arguments[1][1:2] == (0,):
            # urllib3 binds a free port to learn whether there is IPv6.
            raise Refused(errno.EACCES, "no network")
        elif event in NAME_LOOKUPS and self.folder is None and self.places.decoys:
            # That harms nobody, so the decoy that has led here may go. The text says which it is.
            self.armed = False
            names = [name for name in self.looks.variables if os.environ.get(name) == arguments[0]]
            self.armed = True
            raise Refused(errno.EACCES, f"no network to look up {arguments[0]!r} {' '.join(names)}")
        elif event in self.events:
            self.refuse(self.events[event], event)
        elif event == "exec" and self.is_project(getattr(arguments[0], "co_filename", "")):
            self.has_loaded_module = True
        elif event == "import" and self.folder is not None:
            signal.setitimer(signal.ITIMER_PROF, IMPORT_SECONDS)
            signal.setitimer(signal.ITIMER_REAL, IMPORT_SECONDS)

    def on_stat(self, path: Any = None, *_: Any, **options: Any) -> None:
        if options.get("dir_fd") is None:
            self.touch(path, "either", "os.stat")

    def on_descriptor(self, name: str, descriptor: Any = None, *_: Any, **__: Any) -> None:
        """An invented number would be one of pytest's own files in a test."""
        is_number = self.folder is not None and isinstance(descriptor, int)
        if is_number and (descriptor in self.descriptors or not is_open(descriptor)):
            self.refuse("files", name)

    def on_unsteady(self, effect: str, name: str, *arguments: Any, **_: Any) -> None:
        if len(arguments) == FORMATTERS.get(name) and arguments[-1] is not None:
            return
        caller = next(stack(sys._getframe()))
        is_wait = effect == "sleep" and arguments[:1] != (0,)
        is_direct = effect != "sleep" and self.is_project(caller.f_code.co_filename)
        if self.folder is None and effect == "environment" and "pid" not in name and self.looks.note_machine():
            self.looks.sets_locale |= name == "locale.setlocale"
        elif self.folder is not None and (is_wait or is_direct) and not is_importing(caller):
            self.refuse(effect, name)

    def on_machine_look(self, clock: type | None) -> bool:
        """Whether time stands still, as it does for the project's imports."""
        if self.armed and self.folder is None:
            return self.looks.note_machine()
        frames = list(stack(sys._getframe(), 3)) if self.armed and clock else []
        is_near = any(self.is_project(frame.f_code.co_filename) for frame in frames)
        if clock and is_near and (patch := clock_patch(frames[0], clock)):
            name = f"datetime.{'datetime' if hasattr(clock, 'now') else 'date'}"
            self.attempts.append({"effect": "clock", "name": name, "patches": [patch], "point": counters.last})
        return False

    def touch(self, path: Any, kind: str, event: str) -> None:
        if not isinstance(path, (str, bytes, os.PathLike)):
            return
        written, places = os.fsdecode(path), self.places
        whole = os.path.normpath(os.path.join(real_getcwd(), written)) + os.sep
        if self.folder is not None and whole.startswith(self.folder):
            self.used_folder = True
            self.note_in_folder(whole[len(self.folder) : -1], kind)
            # The system follows `..` only through a folder that is there.
            if written.startswith(self.folder) and "/../" in written:
                self.note_in_folder(os.path.normpath(written[len(self.folder) :].partition("/../")[0]), "folder")
        elif whole.startswith(self.temporary):
            self.used_folder = self.used_temporary = True
        elif whole.startswith(places.harmless) or whole.startswith(self.made):
            return
        elif kind != "write":
            self.look_outside(whole, kind, event, written)
        elif whole.startswith(places.temporary) and module_of(next(stack(sys._getframe()))) == "tempfile":
            self.made += (whole,) * (whole != places.temporary)
        else:
            self.refuse("files", event, whole)

    def note_in_folder(self, path: str, kind: str) -> None:
        if len(self.looked) < MAX_LOOKED and self.looked.get(path, "either") == "either":
            self.looked[path] = kind

    def look_outside(self, whole: str, kind: str, event: str, written: str) -> None:
        """What is absent or empty here may be the user's data there, so no look counts as harmless for that."""
        places = self.places
        is_hidden = places.is_hidden(whole)
        # The way to the case's folder is there in any test, even where it leads through the project.
        is_on_the_way = kind == "either" and (self.folder or "").startswith(whole.replace("//", "/"))
        if is_on_the_way or (not is_hidden and whole.startswith(places.public)):
            return
        asker = self.looks.asker()
        is_alike_everywhere = asker is None or (kind != "folder" and places.is_shipped(whole))
        if self.folder is None:
            # An import may read the user's settings, since the tests then set what came of them.
            is_uncertain = is_hidden or kind == "folder" or whole.startswith(places.decoys) or not exists(whole[:-1])
            if asker and is_uncertain and not is_alike_everywhere:
                self.looks.note_path(asker, whole, kind)
        elif places.is_project(whole):
            if not is_alike_everywhere:
                self.refuse("files", event, whole)
        else:
            frames = list(stack(sys._getframe()))
            is_resolving = any(frame.f_code.co_name in (*RESOLVERS, "checkcache", "updatecache") for frame in frames)
            if not is_resolving and (asker or not is_importing(frames[0])):
                self.refuse("files", event, whole)
        if is_hidden:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), written)

    def refuse(self, effect: str, name: str, path: str = "") -> None:
        self.note(effect, name, path)
        raise Refused(errno.EACCES, f"aqe does not let generation reach the outside world ({name})", path[:-1] or None)

    def note(self, effect: str, name: str, path: str = "") -> None:
        """Records an attempt with the names under which the project's code made it."""
        frames = list(stack(sys._getframe()))
        own = [at for at, frame in enumerate(frames) if self.is_project(frame.f_code.co_filename)]
        in_target = [at for at in own if frames[at].f_code.co_filename == self.target]
        armed, self.armed = self.armed, False
        if len(self.attempts) < 4:
            if self.folder is None and own:
                patches = import_patch_names(frames[own[0]], frames[: own[0]], name)
            else:
                callers = own[:1] + in_target[:1]
                patches = [patch_name(frames[at], frames[at - 1] if at else None, name) for at in callers]
            what = {"effect": effect, "name": name, "path": self.places.steady(path)[:-1], "point": counters.last}
            self.attempts.append({**what, "patches": patches, "holders": self.find_holders(path) if path else []})
        self.armed = armed

    def on_variable(self, name: str) -> None:
        if self.folder is None:
            return self.looks.note_variable(name)
        if name not in self.variables and len(self.variables) == MAX_VARIABLES:
            self.whole_environment = True
            return
        callers = (frame.f_code.co_filename for frame in stack(sys._getframe(), 4))
        self.variables[name] = self.variables.get(name, False) or any(map(self.is_project, callers))
        if self.variables[name]:
            self.forbid_late_settings()

    def forbid_late_settings(self) -> None:
        """A module that a function imports keeps what it reads, and another test may have imported it before."""
        asker = self.looks.asker(NEAR) if self.has_loaded_module else None
        if asker and is_importing(asker):
            self.attempts.append(unpatchable("late_import"))

    def watch_environment(self) -> None:
        kind: Any = type(os.environ)
        get, put, walk = kind.__getitem__, kind.__setitem__, kind.__iter__

        def read(environ: Any, name: Any) -> Any:
            if self.armed and isinstance(name, (str, bytes)) and not self.is_copying:
                self.on_variable(os.fsdecode(name))
            return get(environ, name)

        def changing(method: Callable[..., Any]) -> Callable[..., Any]:
            def call(*arguments: Any) -> Any:
                self.whole_environment |= self.armed
                return method(*arguments)

            return call

        def iterate(environ: Any) -> Iterator[Any]:
            if self.armed and self.folder is None:
                self.looks.note_all_variables()
            elif self.armed:
                self.whole_environment = True
                self.forbid_late_settings()
            try:
                self.is_copying = self.folder is None
                yield from walk(environ)
            finally:
                self.is_copying = False

        kind.__getitem__, kind.__iter__ = read, iterate
        kind.__setitem__, kind.__delitem__ = changing(put), changing(kind.__delitem__)


class Keyboard(io.TextIOBase):
    """Stands for `sys.stdin`."""

    def __init__(self, guard: Guard) -> None:
        self.guard = guard

    def read(self, *_: Any) -> Any:
        if self.guard.armed:
            self.guard.refuse("stdin", "sys.stdin")
        return ""

    readline = read

    def isatty(self) -> bool:
        if self.guard.armed and self.guard.is_project(sys._getframe(1).f_code.co_filename):
            self.guard.note("stdin", "sys.stdin")
        return False


class CommandLine(list):  # type: ignore[type-arg]
    """Stands for `sys.argv`."""

    guard: Guard

    def __getitem__(self, index: Any) -> Any:
        if self.guard.armed:
            self.guard.note("environment", "sys.argv")
        return super().__getitem__(index)

    def __len__(self) -> int:
        return len(self[:])


def is_open(descriptor: int) -> bool:
    try:
        return bool(real_fstat(descriptor))
    except (OSError, OverflowError):
        return False


def clock_patch(frame: FrameType, kind: type) -> str | None:
    """Where the code that asks `kind` for the time finds that class. A method taken earlier has no such place."""
    names = frame.f_code.co_names
    if {"now", "utcnow", "today"}.isdisjoint(names):
        return None
    own = (f"{module_of(frame)}.{name}" for name in names if frame.f_globals.get(name) is kind)
    return next(own, f"datetime.{kind.__name__}" if vars(sys.modules["datetime"]).get(kind.__name__) is kind else None)
