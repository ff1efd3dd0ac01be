"""Scores a pytest file by coverage.py and a seeded sample of cosmic-ray's mutants, and prints JSON.

    python score_tests.py draw SOURCE COUNT > MUTANTS_FILE
    python score_tests.py score SOURCE MUTANTS_FILE TEST_FILE

Mutants run for real, so kg_benchmark.py starts this in a sandbox. Each takes the place of its function's code in a
fork of one pytest session, and meets the tests that enter that function.
"""

from __future__ import annotations

import ast
import contextlib
import gc
import json
import os
import random
import signal
import sys
import tempfile
import types
import warnings
from collections.abc import Callable, Iterator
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
    sample: list[tuple[list[int], str]] = []
    for body, kind, at in random.Random(0).sample(found, len(found)):
        # cosmic-ray takes the `**` of an unpacking for an operator.
        with contextlib.suppress(SyntaxError):
            if len(sample) < count and compiled(mutant := mutate_code(text, kind(), at), "mutant"):
                sample.append((list(body), mutant))
    return sample


def compiled(text: str, path: str) -> types.CodeType:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return compile(text, path, "exec", dont_inherit=True)


def codes(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for inner in code.co_consts:
        yield from codes(inner) if isinstance(inner, types.CodeType) else ()


def passes(item: Any) -> bool:
    return all(report.passed for report in runtestprotocol(item, log=False))


def passes_in_time(item: Any) -> bool:
    signal.alarm(SECONDS_PER_TEST)
    return passes(item)


def apart(work: Callable[[], Any]) -> Any:
    """What `work` gives in a fork, or `None` if that dies. So each test runs once in any process, as it would."""
    with tempfile.TemporaryFile("w+") as file:
        child = os.fork()
        if child == 0:
            try:
                file.write(json.dumps(work()))
                file.flush()
            finally:
                os._exit(0)
        os.waitpid(child, 0)
        file.seek(0)
        return json.loads(file.read() or "null")


class Judge:
    def __init__(self, source: str, mutants: list[tuple[list[int], str]]) -> None:
        self.source, self.mutants = source, mutants
        self.meter = coverage.Coverage(branch=True, include=[source], data_file=None, config_file=False)
        self.figures: dict[str, Any] = {}

    def pytest_runtestloop(self, session: Any) -> bool:
        figures, tests = apart(lambda: self.measure(session.items))
        self.meter.stop()
        functions = [it for it in gc.get_objects() if type(it) is types.FunctionType]
        functions = [it for it in functions if it.__code__.co_filename == self.source]
        # Tests that fail on the real code would kill everything.
        original = Path(self.source).read_text(encoding="utf-8")
        is_green = self.survives(original, functions, session.items)
        alive = []
        for at, (body, mutant) in enumerate(self.mutants):
            entering = [it for it in session.items if any(it.nodeid in tests.get(str(line), ()) for line in body)]
            alive += [at] * (not is_green or self.survives(mutant, functions, entering))
        killed = 100 - 100 * len(alive) / len(self.mutants)
        self.figures = {**figures, "killed": killed, "alive": len(alive), "survivors": alive}
        return True

    def measure(self, items: list[Any]) -> tuple[dict[str, float], dict[int, list[str]]]:
        """The figures, and the tests that run each line."""
        passed = 0
        for item in items:
            self.meter.switch_context(item.nodeid)
            passed += passes(item)
        self.meter.stop()
        with tempfile.NamedTemporaryFile() as file:
            self.meter.json_report([self.source], outfile=file.name)
            totals = json.load(file)["totals"]
        line = 100 * totals["covered_lines"] / totals["num_statements"]
        branch = 100 * totals["covered_branches"] / totals["num_branches"] if totals["num_branches"] else 100
        figures = {"tests": len(items), "passed": passed, "line": line, "branch": branch}
        return figures, self.meter.get_data().contexts_by_lineno(self.source)

    def survives(self, mutant: str, functions: list[types.FunctionType], items: list[Any]) -> bool:
        changed = {(code.co_name, code.co_firstlineno): code for code in codes(compiled(mutant, self.source))}

        def all_pass() -> bool:
            for function in functions:
                code = function.__code__
                function.__code__ = changed.get((code.co_name, code.co_firstlineno), code)
            return all(map(passes_in_time, items))

        return bool(apart(all_pass))


def score(source: str, drawn: str, test: str) -> None:
    judge, result = Judge(source, json.loads(Path(drawn).read_text(encoding="utf-8"))), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    judge.meter.start()
    pytest.main([test, "--tb=no", "--assert=plain", "-p", "no:cacheprovider", "-o", "addopts="], [judge])
    if not judge.figures:
        sys.exit(f"{test} could not be judged")
    with result:
        json.dump(judge.figures, result)


if __name__ == "__main__":
    if sys.argv[1] == "draw":
        print(json.dumps(sampled_mutants(Path(sys.argv[2]).read_text(encoding="utf-8"), int(sys.argv[3]))))
    else:
        score(*sys.argv[2:])
