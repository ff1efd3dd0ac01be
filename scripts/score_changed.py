"""Seeds one-line faults in a project, and compares `aqe run --changed` with the whole suite. Prints JSON.

    python score_changed.py AQE PACKAGE_DIR FAULTS

Run it at the root of a clean git checkout, with the Python that has its dependencies and coverage.py.
A fault makes one statement of a function raise. A test file is unaffected if, run alone, it never reaches that line.
"""

from __future__ import annotations

import ast
import json
import random
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import coverage


def run(aqe: str, *flags: str) -> dict[str, Any]:
    command = [aqe, "run", "--no-coverage", "--retry", "0", "--python", sys.executable, "-F", "json", *flags]
    return json.loads(subprocess.run(command, capture_output=True, check=False).stdout)


def lines_reached(test: str, package: Path) -> set[tuple[Path, int]]:
    with tempfile.NamedTemporaryFile() as file:
        meter = ["coverage", "run", "--rcfile=/dev/null", f"--data-file={file.name}", f"--source={package}"]
        subprocess.run([sys.executable, "-m", *meter, "-m", "pytest", test], capture_output=True, check=False)
        data = coverage.CoverageData(file.name)
        data.read()
        return {(Path(path), line) for path in data.measured_files() for line in data.lines(path) or []}


def statements(package: Path) -> list[tuple[Path, int]]:
    """Those that have a line to themselves, inside the functions of files that are not tests."""
    found = set()
    for path in package.rglob("*.py"):
        if "tests" not in path.parts and b"\0" not in path.read_bytes():
            functions = [node for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, ast.FunctionDef)]
            inner = [node for it in functions for node in ast.walk(it) if isinstance(node, (ast.Assign, ast.Return))]
            found |= {(path, node.lineno) for node in inner if node.lineno == node.end_lineno}
    return sorted(found)


def failures(report: dict[str, Any]) -> set[tuple[str, str]]:
    return {(test["file"], test["name"]) for test in report["failedTests"]}


def main(aqe: str, folder: str, count: str) -> None:
    package, clean, totals = Path(folder).resolve(), run(aqe), Counter[str]()
    traces = {test: lines_reached(test, package) for test in {it["file"] for it in clean["tests"]}}
    for path, line in random.Random(0).sample(statements(package), int(count)):
        original = path.read_bytes()
        lines = original.split(b"\n")
        lines[line - 1] = lines[line - 1].removesuffix(lines[line - 1].lstrip()) + b"raise AssertionError"
        try:
            path.write_bytes(b"\n".join(lines))
            whole, part = run(aqe), run(aqe, "--changed=HEAD")
        finally:
            path.write_bytes(original)
        broken, unaffected = failures(whole) - failures(clean), {it for it in traces if (path, line) not in traces[it]}
        totals.update(failures=len(broken), missed=len(broken - failures(part)), unaffected=len(unaffected))
        totals.update(skipped=len(unaffected - {test["file"] for test in part["tests"]}))
        totals.update(whole_ms=int(whole["duration"]), changed_ms=int(part["duration"]))
    print(json.dumps(totals))


if __name__ == "__main__":
    main(*sys.argv[1:])
