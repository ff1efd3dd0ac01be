#!/usr/bin/env python3
"""Does the graph give better tests? Generates with and without it on claude-pilot, and scores both from outside.

Writes results.json, results.md and chart.svg to target/kg-benchmark. Needs Python 3.12 and bubblewrap.
claude-pilot's licence is proprietary: commit nothing from that folder.
"""

from __future__ import annotations

import argparse
import ast
import functools
import json
import os
import shutil
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

REPO = Path(__file__).resolve().parents[1]
WORK = REPO / "target/kg-benchmark"
ORIGIN, COMMIT = "https://github.com/maxritter/claude-pilot", "a5f50ccdb83c23b0c8f99c75c9a4033601c1183c"
PUBLISHED = ["installer/steps/dependencies.py", "installer/ui.py", "pilot/hooks/tdd_enforcer.py"]
PACKAGES = "rich platformdirs cryptography pytest==8.4.2 coverage cosmic-ray".split()
CLONE = ["git", "-c", "advice.detachedHead=false", "-c", "init.defaultBranch=main", "clone", "--quiet"]
JUDGE = [WORK / "venv/bin/python", REPO / "scripts/score_tests.py"]
MAIN_ARMS = {"control": ["--no-kg"], "graph": []}
SOURCES = ["call-sites", "effects", "consumers", "similar"]
SUMMED = [
    "tests",
    "passed",
    "assertions",
    "mocks",
    "reads avoided",
    "prompt tokens",
    "output tokens",
    "seconds",
    "alive",
]
AVERAGED = ["line", "branch", "killed"]

Row = dict[str, Any]


def run(*command: object, cwd: Path = WORK, check: bool = True) -> str:
    return subprocess.run(list(map(str, command)), cwd=cwd, check=check, stdout=subprocess.PIPE, text=True).stdout


def checkout(source: Path, name: str, with_tests: bool) -> Path:
    copy = WORK / name
    shutil.rmtree(copy, ignore_errors=True)
    run(*CLONE, source, copy)
    run("git", "checkout", "--quiet", COMMIT, cwd=copy)
    for folder in [] if with_tests else list(copy.rglob("tests")):
        shutil.rmtree(folder, ignore_errors=True)
    return copy


def chosen_files(copy: Path, count: int) -> list[str]:
    """The published files, and then the largest others that are not encrypted."""
    readable = [file for file in copy.rglob("*.py") if b"\0" not in file.read_bytes()]
    others = [file.relative_to(copy).as_posix() for file in sorted(readable, key=lambda it: (-it.stat().st_size, it))]
    return list(dict.fromkeys(PUBLISHED + others))[:count]


def counted(code: str) -> Row:
    nodes = list(ast.walk(ast.parse(code)))
    callees = [ast.unparse(node.func) for node in nodes if isinstance(node, ast.Call)]
    asserting = [name for name in callees if ".assert_" in name or name in ("pytest.raises", "pytest.warns")]
    mocking = [name for name in callees if name in ("patch", "Mock", "AsyncMock", "monkeypatch.setattr")]
    return {"assertions": sum(isinstance(node, ast.Assert) for node in nodes) + len(asserting), "mocks": len(mocking)}


def files_behind(context: Row, path: str) -> int:
    """The other files whose facts the generator is given."""
    graph = context["dependencies"]
    ids = [site["caller"] for site in graph["callSites"]] + [it["path"] for it in graph["consumers"]]
    ids += [call["target"] for call in graph["outsideCalls"] if "::" in call["target"]]
    ids += [snippet["file"] for snippet in context["similarCode"]["snippets"] if snippet["callSites"]]
    return len({it.partition("::")[0] for it in ids} - {path})


def given(aqe: Path, copy: Path, path: str, flags: list[str]) -> Row:
    """What the generator starts from. An arm that does without a source is counted with the whole context."""
    source = len((copy / path).read_text(encoding="utf-8"))
    if "--no-kg" in flags:
        return {"reads avoided": 0, "prompt tokens": source // 4}
    context = json.loads(run(aqe, "code", "context", path, "-F", "json", cwd=copy))
    return {"reads avoided": files_behind(context, path), "prompt tokens": (source + len(json.dumps(context))) // 4}


def generate(aqe: Path, copy: Path, path: str, arm: str, flags: list[str], seed: int) -> Row:
    started, test = (
        time.monotonic(),
        copy / "generated" / f"test_{arm}_{seed}_{path}".replace("/", "_").replace(" ", "_"),
    )
    options = ["--python", WORK / "venv/bin/python", "--seed", seed, "-F", "json", "-o", test, *flags]
    files = json.loads(run(aqe, "test", "generate", path, *options, cwd=copy, check=False))["files"]
    seconds, code = time.monotonic() - started, files[0]["code"] if files else ""
    # Each test file waits outside the project, where it would feed the next one's graph.
    kept = WORK / "generated" / copy.name / test.name
    kept.parent.mkdir(parents=True, exist_ok=True)
    kept.write_text(code, encoding="utf-8")
    test.unlink(missing_ok=True)
    figures = {"seconds": seconds, **given(aqe, copy, path, flags), "output tokens": len(code) // 4, **counted(code)}
    return {"arm": arm, "file": path, "seed": seed, "test": str(kept), **figures}


@functools.cache
def drawn_mutants(source: Path, count: int) -> Path:
    drawn = WORK / "generated" / f"{source.relative_to(WORK)}.mutants".replace("/", "_")
    drawn.write_text(run(*JUDGE, "draw", source, count))
    return drawn


def score(row: Row, mutants: Path) -> Row:
    test = WORK / "bare/generated" / Path(row["test"]).name
    test.parent.mkdir(exist_ok=True)
    shutil.copy(row["test"], test)
    confined = ["bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/var/tmp"]
    confined += ["--unshare-all", "--die-with-parent", "env", "TMPDIR=/var/tmp", "HOME=/var/tmp"]
    return json.loads(run(*confined, *JUDGE, "score", WORK / "bare" / row["file"], mutants, test, cwd=WORK / "bare"))


def scored(rows: list[Row], count: int) -> list[Row]:
    """Arms often write the same tests, which are judged once."""
    texts = [Path(row["test"]).read_text(encoding="utf-8") + row["file"] for row in rows]
    distinct = dict(zip(texts, rows))
    mutants = [drawn_mutants(WORK / "bare" / row["file"], count) for row in distinct.values()]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        figures = dict(zip(distinct, pool.map(score, distinct.values(), mutants)))
    return [row | figures[text] for row, text in zip(rows, texts)]


def total(rows: list[Row], key: str) -> list[float]:
    """One figure for each seed."""
    combine = sum if key in SUMMED else statistics.mean
    return [combine(row[key] for row in rows if row["seed"] == seed) for seed in sorted({it["seed"] for it in rows})]


def table(groups: dict[str, list[Row]]) -> str:
    def cell(figures: list[float]) -> str:
        spread = f" ± {(max(figures) - min(figures)) / 2:.1f}" if len(set(figures)) > 1 else ""
        return f"{statistics.mean(figures):.1f}".removesuffix(".0") + spread

    keys = SUMMED + AVERAGED
    lines = [["", *keys], ["---"] * (len(keys) + 1)]
    lines += [[name, *(cell(total(rows, key)) for key in keys)] for name, rows in groups.items()]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def chart(arms: dict[str, list[Row]]) -> str:
    bars = [(f"{arm}: {key}", statistics.mean(total(rows, key))) for key in AVERAGED[1:] for arm, rows in arms.items()]
    drawn = "".join(
        f'<text x="4" y="{24 * at + 18}">{label}</text><rect x="260" y="{24 * at + 4}" height="18" '
        f'width="{3 * share:.0f}" fill="#47a"/><text x="{265 + 3 * share:.0f}" y="{24 * at + 18}">{share:.1f}%</text>'
        for at, (label, share) in enumerate(bars)
    )
    size = f'width="620" height="{24 * len(bars) + 4}"'
    return f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="14">{drawn}</svg>\n'


def grouped(rows: list[Row]) -> dict[str, list[Row]]:
    return {arm: [row for row in rows if row["arm"] == arm] for arm in dict.fromkeys(row["arm"] for row in rows)}


def report(rows: list[Row], index: Row) -> str:
    arms = grouped(rows)
    (WORK / "chart.svg").write_text(chart(arms))
    (WORK / "results.json").write_text(json.dumps({"index": index, "rows": rows}, indent=1))
    # The other arms have one seed, so they are set beside that seed of these.
    tables = {
        "All files": {arm: arms[arm] for arm in MAIN_ARMS},
        "The published files": grouped([it for it in rows if it["file"] in PUBLISHED and it["arm"] in MAIN_ARMS]),
        "What each source adds, on the first seed": grouped([row for row in rows if row["seed"] == 0]),
        **{
            file: grouped([it for it in rows if it["file"] == file])
            for file in dict.fromkeys(it["file"] for it in rows)
        },
    }
    facts = ", ".join(f"{key} {value}" for key, value in index.items())
    sections = "".join(f"\n## {title}\n\n{table(groups)}" for title, groups in tables.items())
    return f"# Control against graph\n\nIndex: {facts}.\n\n![Chart](chart.svg)\n{sections}"


def indexed(aqe: Path, copy: Path) -> Row:
    figures = {}
    for part, flags in [("graph", ["--no-embed"]), ("vectors", [])]:
        started = time.monotonic()
        stats = json.loads(run(aqe, "code", "index", "-F", "json", *flags, cwd=copy))
        figures[f"seconds for the {part}"] = round(time.monotonic() - started, 2)
    return figures | {key: stats[key] for key in ("bytes", "files", "nodes", "edges", "vectors")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repo", type=Path, help="an existing clone, which is only read")
    parser.add_argument("--skip-clone", action="store_true", help="use the clone of the last run")
    parser.add_argument("--files", type=int, default=3)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--mutants", type=int, default=100, help="how many are sampled from each file")
    parser.add_argument("--no-ablation", action="store_true", help="only the control and the whole graph")
    parser.add_argument("--python", default="python3.12")
    parser.add_argument("--aqe", type=Path, help="a binary to use in place of a fresh build")
    options = parser.parse_args()
    WORK.mkdir(parents=True, exist_ok=True)
    if not options.aqe:
        run("cargo", "build", "--release", cwd=REPO)
    aqe, clone = (options.aqe or REPO / "target/release/aqe").resolve(), WORK / "clone"
    if not options.skip_clone:
        shutil.rmtree(clone, ignore_errors=True)
        run(*CLONE, options.repo.resolve() if options.repo else ORIGIN, clone)
    run(options.python, "-m", "venv", "venv")
    run(WORK / "venv/bin/pip", "install", "--quiet", *PACKAGES)
    bare, whole = checkout(clone, "bare", with_tests=False), checkout(clone, "whole", with_tests=True)
    run(aqe, "code", "index", cwd=bare)
    index = indexed(aqe, whole)
    files = chosen_files(bare, options.files)
    # The main arms take turns, so that a busy machine slows both alike.
    rows = [
        generate(aqe, bare, path, arm, flags, seed)
        for seed in range(options.seeds)
        for path in files
        for arm, flags in MAIN_ARMS.items()
    ]
    if not options.no_ablation:
        arms = [("graph with its tests", whole, list[str]())]
        arms += [(f"graph without {source}", bare, ["--without", source]) for source in SOURCES]
        rows += [generate(aqe, copy, path, arm, flags, 0) for arm, copy, flags in arms for path in files]
    rows = scored(rows, options.mutants)
    (WORK / "results.md").write_text(report(rows, index))
    print((WORK / "results.md").read_text())


if __name__ == "__main__":
    main()
