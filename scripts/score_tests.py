"""Scores a pytest file by coverage.py and a seeded sample of cosmic-ray's mutants, and prints JSON.

    python score_tests.py draw SOURCE COUNT > MUTANTS_FILE
    python score_tests.py score SOURCE MUTANTS_FILE TEST_FILE

Mutants run for real, so kg_benchmark.py starts this in a sandbox. Each takes the place of its function's code in a
fork of one pytest session, and meets the tests that enter that function.
"""

from __future__ import annotations

import ast
import gc
import json
import os
import random
import signal
import sys
import tempfile
import types
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import coverage
import pytest
from _pytest.runner import runtestprotocol
from cosmic_ray import plugins
from cosmic_ray.ast import ast_nodes, get_ast
from cosmic_ray.mutating import mutate_code

SECONDS_PER_TEST = 2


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


def codes(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for inner in code.co_consts:
        yield from codes(inner) if isinstance(inner, types.CodeType) else ()


def passes(item: Any) -> bool:
    return all(report.passed for report in runtestprotocol(item, log=False))


def passes_in_time(item: Any) -> bool:
    signal.alarm(SECONDS_PER_TEST)
    return passes(item)


class Judge:
    def __init__(self, source: str, mutants: list[tuple[list[int], str]]) -> None:
        self.source, self.mutants = source, mutants
        self.meter = coverage.Coverage(branch=True, include=[source], data_file=None, config_file=False)
        self.figures: dict[str, Any] = {"tests": 0, "passed": 0, "line": 0, "branch": 0}
        self.alive = list(range(len(mutants)))

    def pytest_runtestloop(self, session: Any) -> bool:
        for item in session.items:
            self.meter.switch_context(item.nodeid)
            self.figures["passed"] += passes(item)
        self.meter.stop()
        self.figures["tests"] = len(session.items)
        # Tests that fail on the real code would kill everything.
        if 0 < self.figures["passed"] == len(session.items):
            self.figures |= self.covered()
            tests = self.meter.get_data().contexts_by_lineno(self.source)
            functions = [it for it in gc.get_objects() if type(it) is types.FunctionType]
            functions = [it for it in functions if it.__code__.co_filename == self.source]
            for at, (body, mutant) in enumerate(self.mutants):
                entering = [it for it in session.items if any(it.nodeid in tests.get(line, ()) for line in body)]
                if not self.survives(mutant, functions, entering):
                    self.alive.remove(at)
        return True

    def covered(self) -> dict[str, float]:
        with tempfile.NamedTemporaryFile() as file:
            self.meter.json_report([self.source], outfile=file.name)
            totals = json.load(file)["totals"]
        branch = 100 * totals["covered_branches"] / totals["num_branches"] if totals["num_branches"] else 100
        return {"line": 100 * totals["covered_lines"] / totals["num_statements"], "branch": branch}

    def survives(self, mutant: str, functions: list[types.FunctionType], items: list[Any]) -> bool:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            compiled = compile(mutant, self.source, "exec", dont_inherit=True)
        changed = {(code.co_name, code.co_firstlineno): code for code in codes(compiled)}
        child = os.fork()
        if child == 0:
            has_passed = False
            try:
                for function in functions:
                    code = function.__code__
                    function.__code__ = changed.get((code.co_name, code.co_firstlineno), code)
                has_passed = all(map(passes_in_time, items))
            finally:
                os._exit(0 if has_passed else 1)
        return os.waitpid(child, 0)[1] == 0


def score(source: str, drawn: str, test: str) -> None:
    judge, result = Judge(source, json.loads(Path(drawn).read_text(encoding="utf-8"))), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    judge.meter.start()
    pytest.main([test, "--tb=no", "--assert=plain", "-p", "no:cacheprovider", "-o", "addopts="], [judge])
    killed = 100 - 100 * len(judge.alive) / max(len(judge.mutants), 1)
    json.dump({**judge.figures, "killed": killed, "alive": len(judge.alive), "survivors": judge.alive}, result)
    result.close()


if __name__ == "__main__":
    if sys.argv[1] == "draw":
        print(json.dumps(sampled_mutants(Path(sys.argv[2]).read_text(encoding="utf-8"), int(sys.argv[3]))))
    else:
        score(*sys.argv[2:])
