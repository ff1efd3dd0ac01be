//! `aqe run` gives the verdict of a package's own test script, on the oldest and the newest jest, vitest and mocha.

use serde_json::json;

use crate::common::{NEWEST, Sample, assert_has, on_each_version};

const FLAKY: &str = "it('flaky', () => { const fs = require('fs'); if (!fs.existsSync('mark')) { fs.writeFileSync('mark', ''); throw new Error(); } });";
const SHOP: &str = "--- shop.js\nexports.used = () => 1;\nexports.unused = () => {\n  return 2;\n};";

fn package(script: &str) -> String {
    format!("--- package.json\n{}", json!({"scripts": {"test": script}}))
}

#[test]
fn the_scripts_variables_and_flags_apply() {
    let starts = [
        "jest --testPathIgnorePatterns=slow",
        "vitest run --globals --exclude '**/slow*'",
        "mocha --ignore 'test/slow*'",
    ];
    for start in starts {
        let scripts = json!({"scripts": {"test": "echo lint && export A=1 && B='x y' npm run unit", "unit": start}});
        for sample in on_each_version(&format!(
            "--- package.json\n{scripts}\n--- test/slow.test.js\nit('slow', () => {{ throw new Error(); }});
--- test/a.test.js\ndescribe('the cart', () => {{ it('has it', () => {{ if (process.env.A + process.env.B !== '1x y') throw new Error(); }}); it('is other', () => {{}}); }});"
        )) {
            sample.aqe("run --no-coverage").exits(0, "Left out of the test script: `echo lint`");
            assert_eq!(sample.outcomes("--no-coverage test/a.test.js --filter cart+has", 0), ["the cart has it passed"], "{start}");
        }
    }
}

#[test]
fn coverage_floors_stand_on_whole_runs_and_behind_a_flaky_test() {
    let starts = [
        r#"jest --coverage --coverageThreshold '{"global": {"lines": 99}}'"#,
        "vitest run --globals --coverage --coverage.thresholds.lines 99",
        "c8 --reporter text mocha && c8 check-coverage --lines 99",
    ];
    for start in starts {
        let load = if start.starts_with("vitest") { "(await import('../shop.js'))" } else { "require('../shop')" };
        for sample in on_each_version(&format!(
            "{}\n{SHOP}\n--- test/a.test.js\nit('uses', async () => void {load}.used());\n--- test/b.test.js\n{FLAKY}",
            package(start)
        )) {
            assert_has(&sample.aqe("run").exits(1, "").stdout, &["FLAKY flaky", "outside its tests", "99%"]);
            sample.aqe("run test/a.test.js").ok();
            sample.aqe("run --no-coverage").ok();
        }
    }
}

#[test]
fn a_floor_that_the_project_does_not_enforce_is_not_enforced() {
    for sample in on_each_version(&format!(
        "{SHOP}\n--- package.json\n{}\n--- a.test.js\nit('uses', () => void require('./shop').used());",
        json!({"scripts": {"test": "jest"}, "jest": {"coverageThreshold": {"global": {"lines": 99}}}})
    )) {
        assert_eq!(sample.json("run")["coverage"]["files"]["shop.js"]["covered"], 2);
    }
}

#[test]
fn a_flaky_test_hides_neither_a_rejection_nor_the_tests_behind_bail() {
    for sample in on_each_version(&format!(
        "{}\n--- a.test.js\n{FLAKY}\nit('later', () => {{}});
--- b.test.js\nit('leaks', async () => {{ Promise.reject(new Error('lost')); await new Promise((done) => setTimeout(done, 50)); }});",
        package("vitest --globals --bail 1")
    )) {
        assert_has(&sample.aqe("run --no-coverage").exits(1, "").stdout, &["Unhandled Rejection", "lost", "3 passed (1 flaky), 1 failed"]);
    }
}

#[test]
fn the_frameworks_own_timeout_stands() {
    let test = "--- test/a.test.js\nit('waits', () => new Promise((done) => setTimeout(done, 2300)));";
    for sample in on_each_version(&format!("{}\n{test}", package("mocha"))) {
        assert_eq!(sample.outcomes("--no-coverage", 1), ["waits timedOut"]);
        assert_eq!(sample.outcomes("--no-coverage --timeout 9000", 0), ["waits passed"]);
    }
}

#[test]
fn arguments_pass_through_so_snapshots_can_be_updated() {
    for start in ["jest", "vitest --globals"] {
        for sample in on_each_version(&format!(
            "{}\n--- a.test.js\nit('draws', () => {{ expect(1).toMatchSnapshot(); }});",
            package(start)
        )) {
            sample.aqe("run --no-coverage -- -u").ok();
            sample.write("a.test.js", sample.read("a.test.js").replace('1', "2"));
            sample.aqe("run --no-coverage --retry 0").exits(1, "");
            sample.aqe("run --no-coverage -- -u").ok();
            assert!(sample.passes("CI=1 npm test"));
        }
    }
}

#[test]
fn broken_settings_get_the_frameworks_own_words() {
    for (start, file) in [("jest", "jest.config.js"), ("vitest", "vitest.config.js"), ("mocha", ".mocharc.js")] {
        let files = format!("{}\n--- {file}\nthrow new Error('no ' + 'settings');\n--- test/a.test.js", package(start));
        for sample in on_each_version(&files) {
            assert_has(&sample.aqe("run").exits(1, "").stdout, &["outside its tests", "no settings"]);
            assert_has(&sample.aqe("run test/a.test.js").exits(1, "").stdout, &["no settings"]);
        }
    }
}

#[test]
fn vitest_shows_a_code_frame_and_counts_all_source_but_no_test() {
    for sample in on_each_version(&format!(
        "{}\n--- src/half.js\nexport const half = (n) => n / 2;\n--- src/unused.js\nexport const one = 1;\nexport const two = 2;
--- tests/helper.js\nexport const four = 4;\n--- tests/a.test.js\nimport {{ it, expect }} from 'vitest';\nimport {{ half }} from '../src/half.js';\nimport {{ four }} from './helper.js';
it('halves', () => {{\n  expect(half(four)).toBe(3);\n}});",
        package("vitest")
    )) {
        let ran = sample.aqe("run --retry 0 --coverage").exits(1, "");
        assert_has(&ran.stdout, &["> 5 |   expect(half(four)).toBe(3);", "src/half.js    100.0%", "src/unused.js    0.0%  1-2"]);
        assert!(!ran.stdout.contains("tests/helper.js "), "{}", ran.stdout);
    }
}

#[test]
fn vitest_runs_projects_with_a_dom_and_each_file_once() {
    let sample = Sample::of(&format!(
        "{}\n--- vitest.config.mjs\nexport default {{ test: {{ projects: ['packages/*'] }} }};
--- packages/web/package.json\n{{\"scripts\": {{\"test\": \"vitest\"}}}}\n--- packages/web/vitest.config.mjs\nexport default {{ test: {{ environment: 'jsdom', globals: true }} }};
--- packages/web/a.test.js\nit('has a body', () => expect(document.body.tagName).toBe('BODY'));\nit('spins', () => {{ for (;;); }});",
        package("vitest")
    ))
    .on(&NEWEST);
    assert_eq!(sample.outcomes("--timeout 1000", 1), ["has a body passed", "spins timedOut"]);
}

#[test]
fn mocha_keeps_its_set_up_files_and_fails_with_its_teardown() {
    for sample in on_each_version(&format!(
        "{}\n--- test/0.js\nglobal.ready = true;\n--- test/a.js\nit('is ready', () => {{ if (!global.ready) throw new Error(); }});
--- hooks.js\nexports.mochaGlobalTeardown = () => {{ if (require('fs').existsSync('leak')) throw new Error('a leak'); }};",
        package("mocha -r ./hooks.js")
    )) {
        assert_eq!(sample.outcomes("test/a.js", 0), ["is ready passed"]);
        sample.write("leak", "");
        assert_eq!(sample.outcomes("", 1), ["is ready passed", "mocha failed"]);
    }
}

#[test]
fn a_build_before_the_tests_is_run_so_that_they_see_no_stale_code() {
    let sample = Sample::of(&format!(
        "{}\n--- src.js\nexports.one = 2;\n--- built.js\nexports.one = 1;\n--- test/a.js\nit('one', () => require('assert').equal(require('../built').one, 1));",
        package("cp src.js built.js && mocha")
    ))
    .with_node_modules();
    assert_eq!(sample.outcomes("--no-coverage --retry 0", 1), ["one failed"]);
    std::fs::remove_file(sample.root.join("src.js")).unwrap();
    assert_has(&sample.aqe("run").exits(1, "").stdout, &["`cp src.js built.js` failed", "No such file"]);
}

#[test]
fn bail_does_not_run_the_rest_to_confirm_a_failure() {
    let sample = Sample::of(&format!(
        "{}\n--- a.test.js\nit('broken', () => {{ throw new Error('the longer file goes first'.repeat(1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1)); }});
--- b.test.js\nit('b', () => new Promise((done) => setTimeout(done, 3000)));\n--- c.test.js\nrequire('fs').mkdirSync('ran');",
        package("jest -i")
    ))
    .with_node_modules();
    assert_eq!(sample.outcomes("--bail --no-coverage", 1), ["broken failed"]);
    assert!(!sample.root.join("ran").exists());
}

#[test]
fn measuring_fails_no_test_that_reads_a_functions_text() {
    let sample = Sample::of(&format!(
        "{}\n--- one.js\nexports.one = () => 1;\n--- a.test.js\nit('is sent', () => expect(eval(`(${{require('./one').one}})`)()).toBe(1));",
        package("jest")
    ))
    .with_node_modules();
    assert_eq!(sample.outcomes("--retry 0", 0), ["is sent passed"]);
}
