"""Sees, and refuses, what code tries to do to the outside world. The sandbox stands behind it."""

from __future__ import annotations

import errno
import functools
import importlib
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

SHIMS = os.path.dirname(__file__)
WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
IMPORT_SECONDS = 20

EVENTS = {
    event: effect
    for effect, events in {
        "process": "subprocess.Popen os.system os.exec os.spawn os.posix_spawn os.fork os.forkpty os.kill os.killpg "
        "signal.pthread_kill webbrowser.open pty.spawn",
        "network": "socket.connect socket.bind socket.sendto socket.getaddrinfo socket.gethostbyname "
        "socket.gethostbyaddr socket.getnameinfo syslog.syslog",
        "stdin": "builtins.input builtins.breakpoint",
    }.items()
    for event in events.split()
}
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
# Calls without an audit event whose results differ from one run or machine to the next.
UNSTEADY = {
    "sleep": "time.sleep asyncio.sleep signal.alarm signal.pause",
    "clock": "time.time time.time_ns time.monotonic time.perf_counter time.process_time time.localtime time.gmtime",
    "randomness": "uuid.uuid1 uuid.uuid4 os.urandom secrets.token_hex secrets.token_bytes secrets.token_urlsafe",
    "environment": "shutil.which shutil.get_terminal_size shutil.disk_usage os.get_terminal_size os.getpid os.getppid "
    "os.getuid os.geteuid os.getlogin os.cpu_count os.isatty os.uname getpass.getuser socket.gethostname "
    "platform.system platform.machine platform.node platform.platform platform.release platform.python_version "
    "ssl.create_default_context",
    "stdin": "getpass.getpass",
    "process": "os._exit os.abort os.umask signal.signal atexit.register",
}
real_fstat, real_getcwd, real_exit = os.fstat, os.getcwd, os._exit


class Refused(PermissionError):
    """What the code gets for an attempt."""


class Guard:
    def __init__(self, settings: dict[str, Any]) -> None:
        self.root, self.scratch, self.mirror = (settings[name] + os.sep for name in ("root", "scratch", "mirror"))
        self.target: str = settings["target"]
        ignored = [path[len(self.root) :] + os.sep for path in settings["hidden"]]
        # The temporary folder may itself lie in an ignored one.
        hidden = (top + path for top in (self.root, self.mirror) for path in ignored)
        self.hidden = tuple(path for path in hidden if not self.scratch.startswith(path))
        libraries = {sys.prefix, sys.base_prefix, *(path for path in sys.path if "-packages" in path)}
        self.libraries = tuple(path + os.sep for path in libraries)
        # The interpreter's environment may lie in an ignored folder too, as tox's does.
        self.own_libraries = tuple(it for it in self.libraries if it.startswith(self.root) and it != self.root)
        self.public = (*self.libraries, "/usr/share/zoneinfo/", "/usr/share/locale/", "/dev/urandom/")
        # These stand for places of the user's, which a test must leave alone.
        self.outside = (self.mirror, os.path.join(self.scratch, "home", ""))
        self.armed = False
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

    def install(self, unsteady: bool = True) -> None:
        sys.addaudithook(self.audit)
        for name in ("stat", "lstat", "access", "readlink"):
            self.wrap(os, name, self.on_stat)
        for name in "close dup dup2 fchmod fstat fsync ftruncate lseek read write".split() if unsteady else ():
            self.wrap(os, name, functools.partial(self.on_descriptor, f"os.{name}"))
        self.wrap(os, "getcwd", lambda *_: setattr(self, "used_folder", True))
        for effect, names in UNSTEADY.items() if unsteady else ():
            for name in names.split():
                module, _, function = name.partition(".")
                self.wrap(importlib.import_module(module), function, functools.partial(self.on_unsteady, effect, name))
        self.watch_environment()
        if unsteady:
            self.before_waiting(threading.Condition, "wait")
            self.before_waiting(selectors.DefaultSelector, "select")

    def before_waiting(self, kind: type, name: str) -> None:
        """Ends a case at once that waits for what no other thread can bring about."""
        original = getattr(kind, name)

        def wait(waiter: Any, timeout: float | None = None) -> Any:
            if self.armed and self.folder and (timeout is None or timeout > 0.02) and threading.active_count() == 1:
                counters.spend(MAX_STEPS + 1)
            return original(waiter, timeout)

        setattr(kind, name, wait)

    def wrap(self, module: ModuleType, name: str, before: Callable[..., None]) -> None:
        original = getattr(module, name)
        wrapper = Watched(self, original, before)
        for known in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks, os.supports_effective_ids):
            if original in known:
                known.add(wrapper)
        setattr(module, name, wrapper)
        # Python 3.9 and 3.10 give pathlib its own references.
        accessor = getattr(sys.modules.get("pathlib"), "_NormalAccessor", None)
        if module is os and hasattr(accessor, name):
            setattr(accessor, name, wrapper)

    def is_project(self, path: str) -> bool:
        is_inside = path.startswith(self.mirror if path.startswith(self.scratch) else self.root)
        return is_inside and not path.startswith(self.libraries)

    def audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not self.armed:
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
            self.touch(str(arguments[0]).replace("file:", "", 1), "write", event)
        elif event == "socket.bind" and self.folder is None and arguments[1][1:2] == (0,):
            # urllib3 binds a free port to learn whether there is IPv6.
            raise Refused(errno.EACCES, "no network")
        elif event in EVENTS:
            self.refuse(EVENTS[event], event)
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
        caller = sys._getframe(2)
        is_wait = effect == "sleep" and arguments[:1] != (0,)
        is_direct = effect != "sleep" and self.is_project(caller.f_code.co_filename)
        if self.folder is not None and (is_wait or is_direct) and not is_importing(caller):
            self.refuse(effect, name)

    def touch(self, path: Any, kind: str, event: str) -> None:
        if not isinstance(path, (str, bytes, os.PathLike)):
            return
        written = os.fsdecode(path)
        whole = os.path.normpath(os.path.join(real_getcwd(), written)) + os.sep
        if self.folder is not None and whole.startswith(self.folder):
            self.used_folder = True
            if len(self.looked) < 24 and self.looked.get(whole[len(self.folder) : -1], "either") == "either":
                self.looked[whole[len(self.folder) : -1]] = kind
        elif whole.startswith(self.temporary):
            self.used_folder = self.used_temporary = True
        elif whole.startswith(self.hidden) and not whole.startswith(self.own_libraries) and kind != "write":
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), written)
        elif whole == "/dev/null/" or (whole.startswith(self.scratch) and not whole.startswith(self.outside)):
            return
        elif kind == "write":
            self.refuse("files", event, written)
        elif self.folder is not None and not (whole.startswith(self.public) or self.is_project(whole)):
            frames = list(stack(sys._getframe()))
            is_resolving = any(frame.f_code.co_name in ("realpath", "checkcache", "updatecache") for frame in frames)
            if not is_resolving and not is_importing(frames[0]):
                self.refuse("files", event, written)

    def refuse(self, effect: str, name: str, path: str = "") -> None:
        self.note(effect, name, path)
        raise Refused(errno.EACCES, f"aqe does not let generation reach the outside world ({name})", path or None)

    def note(self, effect: str, name: str, path: str = "") -> None:
        """Records an attempt with the names under which the project's code made it."""
        frames = list(stack(sys._getframe()))
        own = [at for at, frame in enumerate(frames) if self.is_project(frame.f_code.co_filename)]
        in_target = [at for at in own if frames[at].f_code.co_filename == self.target]
        armed, self.armed = self.armed, False
        if len(self.attempts) < 4:
            patches = [patch_name(frames[at], frames[at - 1] if at else None, name) for at in own[:1] + in_target[:1]]
            if self.folder is None and own:
                # A module cannot be patched before it is imported, but the library that it calls can.
                callee = frames[own[0] - 1] if own[0] else None
                is_function = callee is None or callee.f_code.co_name in callee.f_globals
                patches = [f"{callee.f_globals['__name__']}.{callee.f_code.co_name}" if callee else name] * is_function
            what = {"effect": effect, "name": name, "path": self.steady(path)}
            self.attempts.append({**what, "patches": patches, "point": counters.last})
        self.armed = armed

    def steady(self, path: str) -> str:
        """The path without the name of the probe's folder, which differs from run to run."""
        return path.replace(self.scratch, os.sep)

    def watch_environment(self) -> None:
        kind: Any = type(os.environ)
        get, put, walk = kind.__getitem__, kind.__setitem__, kind.__iter__

        def read(environ: Any, name: Any) -> Any:
            if self.armed and isinstance(name, str) and len(self.variables) < 40:
                callers = (frame.f_code.co_filename for frame in stack(sys._getframe(), 4))
                self.variables[name] = self.variables.get(name, False) or any(map(self.is_project, callers))
            return get(environ, name)

        def whole(method: Callable[..., Any]) -> Callable[..., Any]:
            def call(*arguments: Any) -> Any:
                self.whole_environment |= self.armed
                return method(*arguments)

            return call

        kind.__getitem__, kind.__setitem__, kind.__iter__ = read, whole(put), whole(walk)
        kind.__delitem__ = whole(kind.__delitem__)


class Watched:
    """A function behind a check. An object, so that it does not turn into a method inside a class."""

    def __init__(self, guard: Guard, original: Callable[..., Any], before: Callable[..., None]) -> None:
        functools.update_wrapper(self, original)
        self.guard, self.original, self.before = guard, original, before

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        if self.guard.armed:
            self.before(*arguments, **options)
        return self.original(*arguments, **options)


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


def stack(frame: FrameType | None, most: int = 200) -> Iterator[FrameType]:
    """The frames from `frame` outwards, without the shims' own."""
    while frame is not None and most:
        if not frame.f_code.co_filename.startswith(SHIMS):
            most -= 1
            yield frame
        frame = frame.f_back


def is_importing(frame: FrameType) -> bool:
    return any(outer.f_code.co_filename.startswith("<frozen importlib") for outer in stack(frame))


def patch_name(caller: FrameType, callee: FrameType | None, event: str) -> str | None:
    """The name at which `caller` looks up what it is calling. Without a `callee` that is the event's own function."""
    if event in ("sys.stdin", "sys.argv"):
        return event
    module, names = caller.f_globals.get("__name__", ""), caller.f_code.co_names
    owner, _, last = event.rpartition(".")

    def is_called(value: Any) -> bool:
        if callee is None:
            return value is not None and value is getattr(sys.modules.get(owner), last, None)
        function = value.__init__ if isinstance(value, type) else value  # type: ignore[misc]
        chain = [function, getattr(function, "__func__", None), getattr(function, "__wrapped__", None)]
        return any(getattr(link, "__code__", None) is callee.f_code for link in chain)

    def search(path: str, value: Any, depth: int) -> str | None:
        if isinstance(value, ModuleType) and depth:
            found = (search(f"{path}.{name}", vars(value)[name], depth - 1) for name in names if name in vars(value))
            return next(filter(None, found), None)
        return path if callable(value) and is_called(value) else None

    starts = [(f"{module}.{name}", caller.f_globals[name]) for name in names if name in caller.f_globals]
    starts += [(value.__name__, value) for value in caller.f_locals.values() if isinstance(value, ModuleType)]
    found = next(filter(None, (search(path, value, 2) for path, value in starts)), None)
    if found or callee is None:
        return found or (f"{module}.{last}" if owner == "builtins" else event if last in names else None)
    name = callee.f_code.co_name
    receiver = callee.f_locals.get(callee.f_code.co_varnames[0]) if callee.f_code.co_argcount else None
    for kind in (receiver if isinstance(receiver, type) else type(receiver)).__mro__:
        if name in names and hasattr(kind, name) and "pathlib" in kind.__module__:
            return f"pathlib.Path.{name}"
        if name in vars(kind) and is_called(getattr(kind, name)) and "<" not in kind.__qualname__:
            return f"{kind.__module__}.{kind.__qualname__}" + ("" if name == "__init__" else f".{name}")
    return f"{callee.f_globals.get('__name__')}.{name}" if is_called(callee.f_globals.get(name)) else None
