//! `--changed` runs what it cannot account for. In each case another test imports the edited file plainly.

use crate::common::Sample;

const IGNORED: &str = "--- .gitignore\nnode_modules\n__pycache__\n.pytest_cache";

/// Commits the files, changes a 1 to a 2 in one of them, and expects these results.
#[track_caller]
fn check(files: &str, edited: &str, expected: &[&str]) {
    let sample = Sample::of(&format!("{IGNORED}\n{files}")).with_node_modules();
    sample.commit();
    sample.write(edited, sample.read(edited).replace('1', "2"));
    let code = i32::from(expected.iter().any(|it| it.ends_with("failed")));
    assert_eq!(sample.outcomes("--changed --retry 0 --no-coverage", code), expected);
}

fn with_jest(settings: &str, more: &str) -> String {
    format!(
        "--- package.json\n{{\"scripts\": {{\"test\": \"jest\"}}, \"jest\": {settings}}}\n--- lib/tax.js\nexports.tax = () => 1;
--- plain.test.js\nrequire('./lib/tax');\nit('plain', () => {{}});\n--- apart.test.js\nrequire('fs');\nit('apart', () => {{}});\n{more}"
    )
}

fn with_pytest(more: &str) -> String {
    format!(
        "--- app/__init__.py\n--- app/tax.py\nRATE = 1\n--- test_plain.py\nimport app.tax\ndef test_plain(): pass\n--- test_apart.py\ndef test_apart(): pass\n{more}"
    )
}

#[test]
fn an_import_that_is_not_resolved_may_be_anything() {
    let mapped = with_jest(
        r#"{"moduleNameMapper": {"^#core/(.*)$": "<rootDir>/lib/$1"}}"#,
        "--- a.test.js\nit('mapped', () => expect(require('#core/tax').tax()).toBe(1));
--- b.test.js\nconst name = 'ta' + 'x';\nit('computed', () => expect(require(`./lib/${name}`).tax()).toBe(1));
--- c.test.js\nit('actual', () => expect(jest.requireActual('./lib/tax').tax()).toBe(1));",
    );
    check(&mapped, "lib/tax.js", &["actual failed", "computed failed", "mapped failed", "plain passed"]);
}

#[test]
fn a_file_of_another_kind_may_import_anything() {
    let files = "--- package.json\n{\"scripts\": {\"test\": \"vitest --globals\"}}\n--- tax.js\nexport const tax = 1;\n--- Price.vue\nexport { tax } from './tax.js';
--- vitest.config.mjs\nexport default { plugins: [{ name: 'vue', transform: (code) => code }] };\n--- plain.test.js\nimport './tax.js';\nit('plain', () => {});
--- a.test.js\nimport { tax } from './Price.vue';\nit('component', () => expect(tax).toBe(1));";
    check(files, "tax.js", &["component failed", "plain passed"]);
}

#[test]
fn what_a_set_up_file_or_a_mock_loads_affects_every_test() {
    let expected = ["apart passed", "plain passed", "uses failed"];
    let set_up = with_jest(
        "{\"setupFiles\": [\"./start\"]}",
        "--- start.js\nglobal.rate = require('./lib/tax').tax();\n--- a.test.js\nit('uses', () => expect(rate).toBe(1));",
    );
    check(&set_up, "lib/tax.js", &expected);
    let mocked = with_jest(
        "{}",
        "--- __mocks__/sinon.js\nmodule.exports = require('../lib/tax');\n--- a.test.js\nit('uses', () => expect(require('sinon').tax()).toBe(1));",
    );
    check(&mocked, "lib/tax.js", &expected);
}

#[test]
fn a_test_that_starts_a_program_or_moves_the_path_is_run() {
    let files = with_pytest(
        "--- test_a.py\nimport os\ndef test_system(): assert os.system('python -c \"from ap' + 'p.tax import RATE; assert RATE < 2\"') == 0",
    );
    check(&files, "app/tax.py", &["test_plain passed", "test_system failed"]);
    let files = with_pytest(
        "--- tools/deep/rates.py\nfrom app.tax import RATE\n--- test_a.py\nimport sys\nsys.path.append('tools/deep')\nimport rates\ndef test_moved(): assert rates.RATE < 2",
    );
    check(&files, "app/tax.py", &["test_moved failed", "test_plain passed"]);
}

#[test]
fn markdown_counts_where_code_may_read_it() {
    let files = with_pytest(
        "--- README.md\n1\n--- CHANGELOG.md\n1\n--- app/welcome.md\n1
--- test_a.py\nimport pathlib\ndef test_readme(): assert '2' not in pathlib.Path('README.md').read_text()",
    );
    check(&files, "CHANGELOG.md", &[]);
    check(&files, "README.md", &["test_readme failed"]);
    check(&files, "app/welcome.md", &["test_apart passed", "test_plain passed", "test_readme passed"]);
}

#[test]
fn a_file_that_no_test_is_known_to_load_runs_everything() {
    check(&with_pytest("--- app/plugin.py\nX = 1"), "app/plugin.py", &["test_apart passed", "test_plain passed"]);
}
