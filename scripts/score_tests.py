"""Scores a pytest file by coverage.py and a seeded sample of cosmic-ray's mutants, and prints JSON.

    python score_tests.py SOURCE TEST_FILE MUTANTS

Mutants run for real, so kg_benchmark.py starts this in a sandbox.
"""

from __future__ import annotations

import ast
import importlib.machinery
import json
import multiprocessing
import os
import random
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import coverage
import pytest
from cosmic_ray import plugins
from cosmic_ray.ast import ast_nodes, get_ast
from cosmic_ray.mutating import mutate_code


class Outcomes:
    def __init__(self) -> None:
        self.passed: dict[str, bool] = {}

    def pytest_runtest_logreport(self, report: Any) -> None:
        self.passed[report.nodeid] = report.passed and self.passed.get(report.nodeid, True)


def apart(work: Callable[[], Any], seconds: float) -> Any:
    """What `work` gives in a silent fork, or `None` if that dies or hangs."""
    receiver, sender = multiprocessing.Pipe(duplex=False)

    def silently() -> None:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        sender.send(work())

    process = multiprocessing.get_context("fork").Process(target=silently)
    process.start()
    process.join(seconds)
    process.kill()
    return receiver.recv() if receiver.poll() else None


def run_tests(test: str, *flags: str) -> list[bool]:
    outcomes = Outcomes()
    pytest.main(
        [test, "-q", "--tb=no", "--assert=plain", "-p", "no:cacheprovider", "-o", "addopts=", *flags], [outcomes]
    )
    return list(outcomes.passed.values())


def covered(source: str, test: str) -> dict[str, float]:
    meter = coverage.Coverage(branch=True, include=[source], data_file=None, config_file=False)
    with meter.collect():
        passed = run_tests(test)
    if not passed:
        return {"tests": 0, "passed": 0, "line": 0, "branch": 0}
    with tempfile.NamedTemporaryFile() as file:
        meter.json_report([source], outfile=file.name)
        totals = json.load(file)["totals"]
    line = 100 * totals["covered_lines"] / totals["num_statements"]
    branch = 100 * totals["covered_branches"] / totals["num_branches"] if totals["num_branches"] else 100
    return {"tests": len(passed), "passed": sum(passed), "line": line, "branch": branch}


def sampled_mutants(text: str, count: int) -> list[str]:
    """Those inside function bodies: a changed annotation changes nothing."""
    functions = [
        node for node in ast.walk(ast.parse(text)) if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef))
    ]
    lines = {line for it in functions for line in range(it.body[0].lineno, (it.end_lineno or 0) + 1)}
    nodes, found = list(ast_nodes(get_ast(text))), []
    for kind in map(plugins.get_operator, sorted(plugins.operator_names())):
        if not kind.arguments():
            places = [place for node in nodes for place in kind().mutation_positions(node)]
            found += [(kind, at) for at, ((line, _), _) in enumerate(places) if line in lines]
    return [mutate_code(text, kind(), at) for kind, at in random.Random(0).sample(found, min(count, len(found)))]


def survives(source: str, mutant: str, test: str) -> bool:
    loader: Any = importlib.machinery.SourceFileLoader
    get_code, code = loader.get_code, compile(mutant, source, "exec", dont_inherit=True)
    loader.get_code = lambda self, name: code if os.path.realpath(self.path) == source else get_code(self, name)
    passed = run_tests(test, "-x")
    return bool(passed) and all(passed)


def main(source: str, test: str, count: str) -> None:
    started = time.monotonic()
    figures = apart(lambda: covered(source, test), 300)
    limit = 3 + 2 * (time.monotonic() - started)
    with open(source, encoding="utf-8") as file:
        mutants = sampled_mutants(file.read(), int(count))
    # Tests that fail on the real code would kill everything.
    is_green = 0 < figures["passed"] == figures["tests"]
    killed = sum(is_green and not apart(lambda it=it: survives(source, it, test), limit) for it in mutants)  # type: ignore[misc]
    print(json.dumps({**figures, "killed": 100 * killed / max(len(mutants), 1)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
