//! `aqe run` reports what happened, whatever a test does to its framework.

use crate::common::{NEWEST, OLDEST, Sample, assert_has, on_each_version, outcomes};

#[test]
fn pytest_goes_on_after_exits_hangs_and_broken_files() {
    let samples = on_each_version(
        "--- test_a.py
import os, pytest
def test_exits(): os._exit(0)
def test_after_exit(): pass
def test_fails():
    print('some output')
    assert 1 == 2
@pytest.mark.xfail
def test_known(): assert False
--- test_b.py
import os, pytest
def test_spins():
    while True: pass
def test_crashes(): os.abort()
@pytest.fixture
def broken(): raise OSError
def test_hook(broken): pass
def test_last(): pass
--- test_c.py
import missing",
    );
    let samples: Vec<Sample> = samples.collect();
    for (sample, workers) in samples.iter().flat_map(|sample| [(sample, 1), (sample, 2)]) {
        let report =
            sample.aqe(&format!("run --timeout 1500 --parallel {workers} --no-coverage -F json")).exits(1, "").json();
        let expected = [
            "test_after_exit passed",
            "test_c.py failed",
            "test_crashes failed",
            "test_exits failed",
            "test_fails failed",
            "test_hook failed",
            "test_known skipped",
            "test_last passed",
            "test_spins timedOut",
        ];
        assert_eq!(outcomes(&report), expected);
        let failure = report["failedTests"].as_array().unwrap().iter().find(|it| it["name"] == "test_fails").unwrap();
        assert_eq!(
            (&failure["file"], &failure["line"], &failure["output"]),
            (&"test_a.py".into(), &6.into(), &"some output\n".into())
        );
    }
}

#[test]
fn script_frameworks_go_on_after_exits_hangs_and_broken_files() {
    let frameworks = [("jest", "beforeAll"), ("mocha", "before"), ("vitest", "beforeAll")];
    for ((framework, hook), tools) in frameworks.into_iter().flat_map(|it| [(it, &OLDEST), (it, &NEWEST)]) {
        let sample = Sample::of(&format!(
            r#"--- package.json
{{"devDependencies": {{"{framework}": "*"}}}}
--- vitest.config.mjs
export default {{ test: {{ globals: true }} }};
--- test/a.test.js
it("exits", () => process.exit(0));
it("after exit", () => console.log('{{"e": "end"}}'));
it("fails", () => {{ throw new Error("wrong"); }});
it.skip("later", () => {{}});
--- test/b.test.js
it("spins", () => {{ for (;;); }});
it("leaks", () => {{ setInterval(() => {{}}, 1000); }});
--- test/c.test.js
syntax error
--- test/d.test.js
describe("db", () => {{ {hook}(() => {{ throw new Error("no db"); }}); it("reads", () => {{}}); }});"#
        ))
        .on(tools);
        if framework != "vitest" {
            std::fs::remove_file(sample.root.join("vitest.config.mjs")).unwrap();
        }
        let report = sample.aqe("run --timeout 1000 --retry 0 --no-coverage -F json").exits(1, "").json();
        let mut expected = vec![
            "after exit passed",
            "db reads failed",
            "exits failed",
            "fails failed",
            "later skipped",
            "leaks passed",
            "spins timedOut",
            "test/c.test.js failed",
        ];
        if framework == "vitest" {
            // vitest skips the tests behind a failed hook, and fails their file.
            expected[1] = "db reads skipped";
            expected.push("test/d.test.js failed");
        }
        assert_eq!(outcomes(&report), expected, "{framework}");
        assert_eq!(
            report["failedTests"].as_array().unwrap().iter().find(|it| it["name"] == "fails").unwrap()["line"],
            3,
            "{framework}"
        );
        assert_eq!(crate::common::processes_in(&sample.root).len(), 0);
    }
}

#[test]
fn a_retry_tells_flaky_from_order_dependent() {
    let sample = Sample::of(
        "--- test_a.py
import os
state = []
def test_flaky():
    was_there = os.path.exists('mark')
    open('mark', 'w').close()
    assert was_there
def test_pollutes(): state.append(1)
def test_victim(): assert not state",
    );
    let report = sample.aqe("run -F json").exits(1, "").json();
    assert_eq!(outcomes(&report), ["test_flaky flaky", "test_pollutes passed", "test_victim failed"]);
    assert_eq!((&report["numPassedTests"], &report["numFlakyTests"]), (&2.into(), &1.into()));
    sample.json("code index --no-embed --full");
    assert_eq!(sample.json("test history")["flaky"][0]["test"], "test_a.py::test_flaky");
}

#[test]
fn a_suite_that_needs_its_order_does_not_fail_for_being_split() {
    let sample = Sample::of(
        "--- shared.py\nready = []\n--- test_a.py\nimport shared, time\ndef test_prepares():\n    time.sleep(0.5)\n    shared.ready.append(1)\n--- test_b.py\nimport shared\ndef test_needs(): assert shared.ready\n--- test_c.py\ndef test_other(): pass",
    );
    assert_eq!(sample.json("run --parallel 3")["numFailedTests"], 0);
}

#[test]
fn a_suite_that_splitting_upsets_keeps_its_order_from_then_on() {
    let sample = Sample::of(
        "--- pytest.ini\n[pytest]\n--- test_a.py\ndef test_other(): pass
--- test_b.py\nimport os, pytest\n@pytest.mark.parametrize('n', range(3))\ndef test_shares(n): assert 'PYTEST_XDIST_WORKER' not in os.environ",
    );
    // One core is never split by default.
    let expected = if std::thread::available_parallelism().unwrap().get() > 1 { 3 } else { 0 };
    assert_eq!(sample.json("run --no-coverage")["numFlakyTests"], expected);
    let again = sample.json("run --no-coverage");
    assert_eq!((&again["numFlakyTests"], &again["parallel"]), (&0.into(), &1.into()));
    assert_eq!(sample.json("run --no-coverage --parallel 2")["numFlakyTests"], 3);
}

#[test]
fn splitting_raises_no_warning_of_its_own() {
    let sample = Sample::of(
        "--- pytest.ini\n[pytest]\nfilterwarnings = error\n--- test_a.py\nimport time\ndef test_a(): time.sleep(0.2)\n--- test_b.py\nimport time\ndef test_b(): time.sleep(0.2)",
    );
    assert_eq!(outcomes(&sample.json("run --parallel 2 --retry 0")), ["test_a passed", "test_b passed"]);
}

#[test]
fn script_tests_are_retried_too() {
    let frameworks = ["jest", "mocha", "vitest", "playwright"];
    for (framework, tools) in frameworks.into_iter().flat_map(|it| [(it, &OLDEST), (it, &NEWEST)]) {
        let command = if framework == "playwright" { "test" } else { "" };
        let import = match framework {
            "vitest" => "import { it } from 'vitest'; import fs from 'fs';",
            "playwright" => "const { test: it } = require('@playwright/test'), fs = require('fs');",
            _ => "const fs = require('fs');",
        };
        let sample = Sample::of(&format!(
            "--- package.json\n{{\"scripts\": {{\"test\": \"{framework} {command}\"}}}}\n--- test/a.spec.js\n{import}
it('is (flaky) @slow', () => {{ if (!fs.existsSync('mark')) {{ fs.writeFileSync('mark', ''); throw new Error(); }} }});\nit('holds', () => {{}});"
        ))
        .on(tools);
        assert_eq!(
            outcomes(&sample.json("run --no-coverage")),
            ["holds passed", "is (flaky) @slow flaky"],
            "{framework}"
        );
        assert_eq!(outcomes(&sample.json("run --no-coverage --tag slow")), ["is (flaky) @slow passed"], "{framework}");
        assert_eq!(sample.json("run --dry-run")["files"][0]["tests"], 2, "{framework}");
        sample.aqe("run --no-coverage --filter nothing").exits(2, "no test matches");
    }
}

#[test]
fn mocha_only_hides_nothing_from_the_report() {
    let sample = Sample::of("--- package.json\n{\"devDependencies\": {\"mocha\": \"*\"}}\n--- test/a.js\nit.only('one', () => {});\nit('two', () => {});").with_node_modules();
    assert_eq!(outcomes(&sample.json("run --no-coverage")), ["one passed", "two skipped"]);
}

#[test]
fn mocha_runs_every_test_once_whatever_its_settings_say() {
    let sample = Sample::of(
        "--- .mocharc.json\n{\"bail\": true, \"parallel\": true, \"watch\": true}
--- test/a.js\nit('one', () => { throw new Error(); });\nit('two', () => {});",
    )
    .with_node_modules();
    let report = sample.aqe("run --no-coverage --retry 0 --stage-timeout 20000 -F json").exits(1, "").json();
    assert_eq!(outcomes(&report), ["one failed", "two passed"]);
}

#[test]
fn coverage_is_that_of_the_frameworks_own_tool() {
    let shop = Sample::fixture("shop");
    shop.write("tests/test_cart.py", "from shop.cart import shipping\ndef test_free(): assert shipping(9000) == 0\n");
    let total = shop.json("run --parallel 2")["coverage"]["total"].clone();
    let coverage = |arguments| {
        crate::common::Ran::from(
            shop.command(crate::common::TOOLS.join("venv/bin/coverage"), arguments).output().unwrap(),
        )
        .ok()
    };
    coverage("run -m pytest");
    let own = coverage("json -o -").json()["totals"].clone();
    assert_eq!((&total["lines"], &total["covered"]), (&own["num_statements"], &own["covered_lines"]));
    for framework in ["jest", "mocha", "vitest"] {
        let import = if framework == "vitest" { "import { it } from 'vitest';" } else { "" };
        let sample = Sample::of(&format!("--- package.json\n{{\"scripts\": {{\"test\": \"{framework}\"}}, \"type\": \"module\"}}\n--- a.js\nexport function f(x) {{\n  if (x) {{\n    return 1;\n  }}\n  return 2;\n}}\n--- test/a.test.js\n{import}import {{ f }} from '../a.js';\nit('runs', () => void f(0));")).with_node_modules();
        let report = sample.json("run --coverage");
        assert_has(
            &sample.read(&format!(".aqe/runs/{}/lcov.info", report["runId"].as_str().unwrap())),
            &["SF:a.js", "DA:3,0", "DA:5,1"],
        );
    }
}

#[test]
fn a_crash_after_the_last_test_fails_the_run() {
    let by_pytest = "--- conftest.py\nimport os\ndef pytest_sessionfinish(session):\n    if session.items: os.abort()\n--- test_a.py\ndef test_a(): pass";
    assert_eq!(Sample::of(by_pytest).outcomes("", 1), ["pytest failed", "test_a passed"]);
    for sample in on_each_version(
        "--- package.json\n{\"jest\": {\"globalTeardown\": \"./down.js\"}}\n--- a.test.js\nit('a', () => {});
--- down.js\nmodule.exports = async () => { throw new Error('a ' + 'leak'); };",
    ) {
        assert_has(&sample.aqe("run").exits(1, "").stdout, &["a leak", "1 passed, 1 failed"]);
    }
}
