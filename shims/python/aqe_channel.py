"""What `aqe run` asks of a Python framework, and the file to which its shim appends events."""

from __future__ import annotations

import json
import os
import re
import sys
from collections.abc import Callable
from typing import Any

MAX_TEXT = 16_000
HERE = os.path.dirname(__file__)
JOB_FILE = os.environ.pop("AQE_JOB")

with open(JOB_FILE, encoding="utf-8") as job_file:
    JOB: dict[str, Any] = json.load(job_file)
# aqe finds out why nothing was said, and tells the user.
if list(sys.version_info[:2]) < JOB["oldest"]["python"]:
    sys.exit(1)

# Tests may patch any of these.
write, encode, getpid, leave = os.write, json.JSONEncoder().encode, os.getpid, os._exit
EVENTS = os.open(JOB["events"], os.O_WRONLY | os.O_APPEND)


def emit(kind: str, **fields: Any) -> None:
    write(EVENTS, (encode({"e": kind, **fields}) + "\n").encode())


def whole(path: str) -> str:
    return os.path.join(JOB["root"], path)


IGNORED = {whole(path) for path in JOB["ignored"]}
ONLY, SKIPPED = ({(whole(path), name) for path, name in JOB[key]} for key in ("only", "skipped"))
FILTER = re.compile(JOB["filter"] or "")


def is_wanted(place: tuple[str, str], has_tag: Callable[[str], object]) -> bool:
    """Whether the test with that file and name is to run."""
    path, name = place
    if path in IGNORED or place in SKIPPED or (ONLY and place not in ONLY):
        return False
    matches = FILTER.search(name) or FILTER.search(f"{path[len(JOB['root']) + 1 :]}::{name}")
    return bool(matches) and (not JOB["tags"] or any(map(has_tag, JOB["tags"])))


def note_seed(seed: object) -> None:
    emit("note", text=f"Shuffling with seed {seed}.")
