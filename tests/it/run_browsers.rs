//! Playwright, whose tests here open no browser, and Cypress.

use crate::common::{Sample, TOOLS, on_each_version};

const PACKAGE: &str = "--- package.json\n{\"devDependencies\": {\"@playwright/test\": \"*\"}}";
const HEAD: &str = "const { test } = require('@playwright/test'), fs = require('fs');";
const FLAKY: &str =
    "test('flaky', () => { if (!fs.existsSync('mark')) { fs.writeFileSync('mark', ''); throw new Error(); } });";

#[test]
fn a_flaky_test_hides_no_test_in_its_series_or_in_a_dependent_project() {
    for sample in on_each_version(&format!(
        "{PACKAGE}\n--- playwright.config.js
module.exports = {{ projects: [{{ name: 'login', testMatch: 'a.spec.js' }}, {{ name: 'shop', testMatch: 'b.spec.js', dependencies: ['login'] }}] }};
--- a.spec.js\n{HEAD}\ntest.describe.configure({{ mode: 'serial' }});\n{FLAKY}\ntest('next', () => {{}});
--- b.spec.js\n{HEAD}\ntest('broken', () => {{ throw new Error(); }});"
    )) {
        assert_eq!(sample.outcomes("", 1), ["broken [shop] failed", "flaky [login] flaky", "next [login] passed"]);
    }
}

#[test]
fn shards_follow_test_match() {
    let files: String =
        ["a", "b", "c"].map(|name| format!("\n--- flows/{name}.flow.js\n{HEAD}\ntest('{name}', () => {{}});")).concat();
    for sample in on_each_version(&format!(
        "{PACKAGE}\n--- playwright.config.js\nmodule.exports = {{ testMatch: '*.flow.js' }};{files}"
    )) {
        let mut all = [sample.outcomes("--shard 1/2", 0), sample.outcomes("--shard 2/2", 0)].concat();
        all.sort();
        assert_eq!(all, ["a passed", "b passed", "c passed"]);
    }
}

#[test]
fn a_global_teardown_gets_to_finish_and_to_fail() {
    for sample in on_each_version(&format!(
        "{PACKAGE}\n--- playwright.config.js\nmodule.exports = {{ globalTeardown: './down.js' }};\n--- a.spec.js\n{HEAD}\ntest('a', () => {{}});
--- down.js\nmodule.exports = async () => {{ await new Promise((done) => setTimeout(done, 3500)); require('fs').writeFileSync('down', ''); throw new Error('a leak'); }};"
    )) {
        crate::common::assert_has(&sample.aqe("run").exits(1, "").stdout, &["a leak", "1 passed, 1 failed"]);
        std::fs::remove_file(sample.root.join("down")).unwrap();
        sample.write("a.spec.js", format!("{HEAD}\ntest('a', () => {{ throw new Error(); }});"));
        sample.aqe("run --bail --retry 0").exits(1, "");
        assert!(sample.root.join("down").exists());
    }
}

/// Cypress itself is not run here: a stand-in hands the specs of one testing type to the real mocha, as Cypress does.
#[test]
fn cypress_runs_its_end_to_end_and_its_component_specs() {
    let sample = Sample::of(&format!(
        r#"--- package.json
{{"devDependencies": {{"cypress": "*"}}}}
--- cypress.config.js
module.exports = {{ e2e: {{}}, component: {{}} }};
--- node_modules/cypress/package.json
{{"bin": "bin.js", "version": "13.0.0"}}
--- node_modules/cypress/bin.js
const spec = process.argv.includes("--component") ? "src/Button.cy.js" : "cypress/e2e/login.cy.js";
process.argv.splice(2, 9, spec, process.argv.find((it) => it.startsWith("--reporter")));
require({:?});
--- src/Button.cy.js
it("mounts", () => {{}});
--- cypress/e2e/login.cy.js
describe("login", () => {{ it("works", () => {{}}); it("breaks", () => {{ throw new Error("no"); }}); }});"#,
        TOOLS.join("node_modules/mocha/bin/mocha.js")
    ));
    assert_eq!(sample.outcomes("--retry 0", 1), ["login breaks failed", "login works passed", "mounts passed"]);
    assert_eq!(sample.outcomes("src/Button.cy.js", 0), ["mounts passed"]);
}
