"""Shares out the tests of one Python process among forks of it."""

from __future__ import annotations

import atexit
import contextlib
import gc
import os
import sys
import threading
import traceback
import warnings
from collections.abc import Callable, Iterator
from typing import Any

from aqe_channel import JOB, leave, whole


def own_entries(folder: str) -> list[str]:
    """What the system says of this process, if it says anything."""
    try:
        return os.listdir(f"/proc/self/{folder}")
    except OSError:
        return []


def open_sockets() -> set[str]:
    found = set()
    for name in own_entries("fd"):
        with contextlib.suppress(OSError):
            found.add(os.readlink(f"/proc/self/fd/{name}"))
    return {target for target in found if target.startswith("socket:")}


SOCKETS_AT_START = open_sockets()


def wanted_workers() -> int:
    return (JOB["workers"] or JOB["cores"]) if JOB["pace"] == "split" and JOB["task"] == "run" else 1


def has_native_threads() -> bool:
    return len(own_entries("task")) > 1


def can_fork() -> bool:
    """A fork has none of its parent's threads, and would talk into its connections."""
    if threading.active_count() > 1 or open_sockets() - SOCKETS_AT_START:
        return False
    if has_native_threads():
        # A library that is ready for forks, as OpenBLAS is, ends its threads at the first.
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            os.waitpid(os.fork() or leave(0), 0)
    return not has_native_threads()


def slowest_first(groups: list[list[Any]], file_of: Callable[[Any], str]) -> list[list[Any]]:
    known = {whole(path): time for path, time in JOB["durations"].items()}
    return sorted(groups, key=lambda group: -known.get(file_of(group[0]), len(group)))


class Pool:
    """Each worker starts with a group of its own, and takes the next group of tests whenever it needs one."""

    def __init__(self, groups: list[list[Any]], workers: int) -> None:
        self.groups, self.read = groups, os.read
        self.children: list[int] = []
        # Forks share a file's position, so each read takes another turn.
        self.turns = os.open(JOB["events"] + ".turns", os.O_RDWR | os.O_CREAT | os.O_TRUNC)
        os.pwrite(self.turns, b"".join(at.to_bytes(4, "little") for at in range(workers, len(groups))), 0)
        gc.freeze()

    def tests(self, worker: int) -> Iterator[Any]:
        yield from self.groups[worker]
        while turn := self.read(self.turns, 4):
            yield from self.groups[int.from_bytes(turn, "little")]

    def fork(self, work: Callable[[], bool], save_coverage: Callable[[], None]) -> None:
        """`work` says whether all went well."""
        flush()
        if child := os.fork():
            self.children.append(child)
            return
        code = 1
        try:
            # What was registered before the fork is the parent's to do.
            atexit._clear()
            went_well = work()
            save_coverage()
            atexit._run_exitfuncs()
            code = 0 if went_well else 1
        except BaseException:
            traceback.print_exc()
        finally:
            flush()
            leave(code)

    def join(self) -> bool:
        """Whether all went well in every fork."""
        went_well = True
        for child in self.children:
            # A test may have waited for any child, and so have taken this one's status.
            with contextlib.suppress(ChildProcessError):
                went_well &= os.waitpid(child, 0)[1] == 0
        os.close(self.turns)
        return went_well


def flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            stream.flush()
