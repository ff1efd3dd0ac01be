"""Scores a pytest file by coverage.py and a seeded sample of cosmic-ray's mutants, and prints JSON.

    python score_tests.py draw SOURCE COUNT > MUTANTS_FILE
    python score_tests.py score SOURCE MUTANTS_FILE TEST_FILE

Mutants run for real, so kg_benchmark.py starts this in a sandbox.
"""

from __future__ import annotations

import ast
import contextlib
import functools
import importlib.machinery
import json
import multiprocessing
import os
import random
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import coverage
import pytest
from cosmic_ray import plugins
from cosmic_ray.ast import ast_nodes, get_ast
from cosmic_ray.mutating import mutate_code


class Outcomes:
    def __init__(self, chosen: set[str] | None) -> None:
        self.passed: dict[str, bool] = {}
        self.chosen = chosen

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        items[:] = [item for item in items if self.chosen is None or item.nodeid in self.chosen]

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        if meter := coverage.Coverage.current():
            meter.switch_context(nodeid)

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
    sender.close()
    try:
        return receiver.recv() if receiver.poll(seconds) else None
    except EOFError:
        return None
    finally:
        process.kill()


def run_tests(test: str, chosen: set[str] | None, *flags: str) -> list[bool]:
    outcomes = Outcomes(chosen)
    pytest.main(
        [test, "-q", "--tb=no", "--assert=plain", "-p", "no:cacheprovider", "-o", "addopts=", "-W", "ignore", *flags], [outcomes]
    )
    return list(outcomes.passed.values())


def covered(source: str, test: str) -> tuple[dict[str, float], dict[int, list[str]], list[str]]:
    """The figures, the tests that ran each line, and the libraries that were imported."""
    meter = coverage.Coverage(branch=True, include=[source], data_file=None, config_file=False)
    with meter.collect():
        passed = run_tests(test, None)
    if not passed:
        return {"tests": 0, "passed": 0, "line": 0, "branch": 0}, {}, []
    with tempfile.NamedTemporaryFile() as file:
        meter.json_report([source], outfile=file.name)
        totals = json.load(file)["totals"]
    line = 100 * totals["covered_lines"] / totals["num_statements"]
    branch = 100 * totals["covered_branches"] / totals["num_branches"] if totals["num_branches"] else 100
    homes = {name: getattr(module, "__file__", None) or "" for name, module in sys.modules.items()}
    libraries = [name for name, home in homes.items() if home.startswith((sys.prefix, sys.base_prefix))]
    figures = {"tests": len(passed), "passed": sum(passed), "line": line, "branch": branch}
    return figures, meter.get_data().contexts_by_lineno(source), libraries


def sampled_mutants(text: str, count: int) -> list[tuple[list[int], str]]:
    """Those inside function bodies, each with the lines of its function: a changed annotation changes nothing."""
    functions = [
        node for node in ast.walk(ast.parse(text)) if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef))
    ]
    bodies = [range(it.body[0].lineno, (it.end_lineno or 0) + 1) for it in functions]
    lines = {line: body for body in reversed(bodies) for line in body}
    nodes, found = list(ast_nodes(get_ast(text))), []
    for kind in map(plugins.get_operator, sorted(plugins.operator_names())):
        if not kind.arguments():
            places = [place for node in nodes for place in kind().mutation_positions(node)]
            found += [(lines[line], kind, at) for at, ((line, _), _) in enumerate(places) if line in lines]
    sample = random.Random(0).sample(found, min(count, len(found)))
    return [(list(body), mutate_code(text, kind(), at)) for body, kind, at in sample]


def survives(source: str, mutant: str, test: str, reaching: set[str]) -> bool:
    """`reaching` are the tests that enter the mutant's function. An empty name stands for the import."""
    if not reaching:
        return True
    loader: Any = importlib.machinery.SourceFileLoader
    get_code, code = loader.get_code, compile(mutant, source, "exec", dont_inherit=True)
    loader.get_code = lambda self, name: code if os.path.realpath(self.path) == source else get_code(self, name)
    passed = run_tests(test, None if "" in reaching else reaching, "-x")
    return bool(passed) and all(passed)


def score(source: str, drawn: str, test: str) -> None:
    started = time.monotonic()
    figures, tests_by_line, libraries = apart(lambda: covered(source, test), 300)
    limit = 3 + 2 * (time.monotonic() - started)
    # Each mutant's fork then has them already.
    for name in libraries:
        with contextlib.suppress(Exception):
            importlib.import_module(name)
    with open(drawn, encoding="utf-8") as file:
        mutants = json.load(file)
    # Tests that fail on the real code would kill everything.
    is_green = 0 < figures["passed"] == figures["tests"]
    alive = []
    for at, (body, mutant) in enumerate(mutants):
        reaching = {name for line in body for name in tests_by_line.get(line, [])}
        if not is_green or apart(functools.partial(survives, source, mutant, test, reaching), limit):
            alive.append(at)
    killed = 100 - 100 * len(alive) / max(len(mutants), 1)
    print(json.dumps({**figures, "killed": killed, "alive": len(alive), "survivors": alive}))


if __name__ == "__main__":
    if sys.argv[1] == "draw":
        print(json.dumps(sampled_mutants(Path(sys.argv[2]).read_text(encoding="utf-8"), int(sys.argv[3]))))
    else:
        score(*sys.argv[2:])
