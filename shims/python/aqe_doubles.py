"""Stand-ins that a case's code builds: quick mocks, and objects that report how they are used."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Generator, Iterator
from types import SimpleNamespace
from typing import Any

from aqe_counters import counters

MAX_USES = 200
MAX_SPY_DEPTH = 6

# Each is a slot's number followed by the steps taken from it.
uses: list[list[Any]] = []


class Raise:
    def __init__(self, error: object) -> None:
        if not isinstance(error, BaseException):
            raise TypeError("only an error can be raised")
        self.error = error


class Recorder:
    """As much of `unittest.mock.Mock` as a rendered test uses, at a hundredth of its cost."""

    def __init__(self, replies: list[Any], is_async: bool = False) -> None:
        self._aqe_replies, self._aqe_async = replies, is_async
        self._aqe_calls: list[tuple[tuple[Any, ...], dict[str, Any]]] = []

    def __call__(self, /, *arguments: Any, **options: Any) -> Any:
        counters.spend(50)
        reply = self._aqe_replies[min(len(self._aqe_calls), len(self._aqe_replies) - 1)]
        self._aqe_calls.append((arguments, options))

        def answer() -> Any:
            if isinstance(reply, Raise):
                raise reply.error
            return reply

        async def later() -> Any:
            return answer()

        return later() if self._aqe_async else answer()

    def __repr__(self) -> str:
        return f"<Mock id='{id(self)}'>"


Recorder.__name__ = "Mock"


def awaited(value: Any) -> Any:
    if isinstance(value, Recorder):
        value._aqe_async = True
    return value


def note(path: list[Any], *steps: Any) -> list[Any]:
    longer = [*path, *steps]
    if len(uses) < MAX_USES and len(longer) <= MAX_SPY_DEPTH:
        uses.append(longer)
    return longer


def fake(slot: int, attributes: dict[str, Any]) -> Any:
    """A namespace that reports the attributes that it lacks."""
    made = Fake(**attributes)
    object.__setattr__(made, "_aqe_slot", slot)
    return made


class Fake(SimpleNamespace):
    __slots__ = ("_aqe_slot",)

    def __getattr__(self, name: str) -> Any:
        if not name.startswith(("__", "_aqe")):
            note([self._aqe_slot], "." + name)
        raise AttributeError(name)


class Spy:
    """Goes along with anything, and reports what that was."""

    _aqe_path: list[Any]

    def __init__(self, path: list[Any]) -> None:
        object.__setattr__(self, "_aqe_path", path)

    def __getattr__(self, name: str) -> Spy:
        if name.startswith(("__", "_aqe")):
            raise AttributeError(name)
        return Spy(note(self._aqe_path, "." + name))

    def __call__(self, /, *_: Any, **__: Any) -> Spy:
        return Spy(note(self._aqe_path, "()"))

    def __getitem__(self, key: Any) -> Spy:
        return Spy(note(self._aqe_path, "[" + key if isinstance(key, str) else "[]"))

    def __setitem__(self, key: Any, _: Any) -> None:
        note(self._aqe_path, "!mapping" if not isinstance(key, (int, slice)) else "[]")

    def __iter__(self) -> Iterator[Spy]:
        # As many items as an unpacking assignment wants.
        caller = inspect.currentframe().f_back  # type: ignore[union-attr]
        operation, count = caller.f_code.co_code[caller.f_lasti : caller.f_lasti + 2]  # type: ignore[union-attr]
        if inspect.dis.opname[operation] == "UNPACK_SEQUENCE":  # type: ignore[attr-defined]
            return iter([Spy(note(self._aqe_path, f"#{position}")) for position in range(count)])
        return iter([Spy(note(self._aqe_path, "[]"))])

    async def __aiter__(self) -> Any:
        note(self._aqe_path, "!async")
        yield Spy(note(self._aqe_path, "[]"))

    def __await__(self) -> Generator[None, None, Spy]:
        note(self._aqe_path, "!awaited")
        yield from ()
        return self

    def __enter__(self) -> Spy:
        note(self._aqe_path, "!entered")
        return self

    async def __aenter__(self) -> Spy:
        return self.__enter__()

    def __exit__(self, *_: Any) -> None:
        pass

    async def __aexit__(self, *_: Any) -> None:
        pass

    def __bool__(self) -> bool:
        return True

    def __hash__(self) -> int:
        return 1


def answering(use: str, result: Any = None) -> Callable[..., Any]:
    def method(spy: Spy, *others: Any) -> Any:
        is_text = any(isinstance(other, (str, bytes)) for other in others)
        note(spy._aqe_path, "!text" if is_text and use == "!number" else use)
        return spy if result is None else result

    return method


for _name in "add sub mul truediv floordiv mod pow and or lshift rshift".split():
    for _side in ("", "r"):
        setattr(Spy, f"__{_side}{_name}__", answering("!number"))
for _name in "lt le gt ge neg abs round".split():
    setattr(Spy, f"__{_name}__", answering("!number"))
for _name, _use, _result in [
    ("int", "!number", 1),
    ("index", "!number", 1),
    ("float", "!number", 1.0),
    ("len", "!sized", 1),
    ("contains", "!sized", True),
    ("fspath", "!path", "file.txt"),
    ("str", "!shown", "text"),
    ("format", "!shown", "text"),
    ("next", "!iterator", None),
]:
    setattr(Spy, f"__{_name}__", answering(_use, _result))
