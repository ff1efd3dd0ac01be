"""Shares out pytest's rewriting of assertions, which is most of its start wherever it has no bytecode of its own."""

from __future__ import annotations

import contextlib
import hashlib
import marshal
import os
import signal
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
from _pytest.assertion import rewrite

# This leans on pytest's insides, so a later pytest does its rewriting alone.
NEWEST_KNOWN = (9, 2)
# Changes when entries are written differently.
FORMAT = 2


class Cache:
    """One entry for each path, which starts with a hash of all that its code depends on."""

    def __init__(self, folder: Path, config: Any) -> None:
        self.folder, self.rewrite = folder, rewrite._rewrite_test
        self.salt = repr(
            (FORMAT, sys.version, sys.flags.optimize, pytest.__version__, config.getini("enable_assertion_pass_hook"))
        )

    def rewritten(self, path: Path, config: Any) -> Any:
        stat, source = os.stat(path), path.read_bytes()
        key = hashlib.sha256(self.salt.encode() + source).digest()
        entry = self.folder / hashlib.sha256(bytes(path)).hexdigest()[:32]
        with contextlib.suppress(OSError, EOFError, ValueError):
            if (known := entry.read_bytes()).startswith(key):
                source_hash, code = marshal.loads(known[len(key) :])
                return source_hash or stat, code
        # pytest stamps its own bytecode with the source's status, or from 9.2 on with its hash.
        stamp, code = self.rewrite(path, config)
        partial = entry.with_suffix(f".{os.getpid()}")
        with contextlib.suppress(OSError):
            partial.write_bytes(key + marshal.dumps((stamp if isinstance(stamp, bytes) else None, code)))
            partial.replace(entry)
        return stamp, code


@contextlib.contextmanager
def shared(folder: str, config: Any, tests: list[str], helpers: int) -> Iterator[None]:
    """While pytest collects from the first file on, helpers rewrite from the last."""
    is_known = pytest.version_tuple[:2] <= NEWEST_KNOWN
    if config.getoption("assertmode") != "rewrite" or not is_known:
        yield
        return
    cache, children = Cache(Path(folder), config), []
    cache.folder.mkdir(exist_ok=True)
    paths = [Path(test) for test in reversed(tests)]
    cold = [path for path in paths if not (rewrite.get_cache_dir(path) / (path.stem + rewrite.PYC_TAIL)).exists()]
    for number in range(min(helpers, len(cold) - 1)):
        children.append(os.fork())
        if children[-1] == 0:
            # What warns is left to pytest, whose settings may make an error of it.
            warnings.simplefilter("error")
            for path in cold[number::helpers]:
                with contextlib.suppress(BaseException):
                    cache.rewritten(path, config)
            os._exit(0)
    rewrite._rewrite_test = cache.rewritten  # type: ignore[assignment]
    try:
        yield
    finally:
        rewrite._rewrite_test = cache.rewrite
        for child in children:
            with contextlib.suppress(OSError):
                os.kill(child, signal.SIGKILL)
                os.waitpid(child, 0)
                for partial in cache.folder.glob(f"*.{child}"):
                    partial.unlink()
