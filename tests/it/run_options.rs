//! Selection, reports and the exit codes of `aqe run`.

use std::fs;
use std::process::Stdio;

use crate::common::{Ran, Sample, assert_has, column, eventually, outcomes, processes_in, signal};

const SUITE: &str =
    "--- .gitignore\n__pycache__\n.pytest_cache\n--- app/__init__.py\n--- app/a.py\n--- app/b.py\n--- app/plugin.py
--- app/table.py\nHANDLER = 'app.plugin.run'
--- test_a.py\nimport app.a, pytest\n@pytest.mark.slow\ndef test_a(): pass
--- test_b.py\nimport app.b\ndef test_b(): pass
--- test_table.py\nimport app.table\ndef test_table(): pass
--- integration/test_cli.py\nimport subprocess\ndef test_cli(): pass";

fn names(sample: &Sample, flags: &str) -> Vec<String> {
    outcomes(&sample.json(&format!("run --no-coverage {flags}"))).iter().map(|it| it.replace(" passed", "")).collect()
}

#[test]
fn selects_by_path_glob_filter_and_tag() {
    let sample = Sample::of(SUITE);
    assert_eq!(names(&sample, "integration"), ["test_cli"]);
    assert_eq!(names(&sample, "test_[ab].py"), ["test_a", "test_b"]);
    assert_eq!(names(&sample, "--filter tab.e"), ["test_table"]);
    assert_eq!(names(&sample, "--tag slow"), ["test_a"]);
    assert_has(&sample.aqe("run --dry-run").ok().stdout, &["3 unit, 1 integration, 0 e2e"]);
}

#[test]
fn shards_are_disjoint_and_complete() {
    let mut all: Vec<String> =
        (1..=5).flat_map(|share| names(&Sample::of(SUITE), &format!("--shard {share}/5"))).collect();
    all.sort();
    assert_eq!(all, ["test_a", "test_b", "test_cli", "test_table"]);
}

#[test]
fn changed_follows_imports_strings_and_subprocesses() {
    let sample = Sample::of(SUITE);
    sample.commit();
    assert_eq!(names(&sample, "--changed"), [""; 0]);
    sample.write("app/plugin.py", "x = 1\n");
    assert_eq!(names(&sample, "--changed=main"), ["test_cli", "test_table"]);
    sample.write("prices.csv", "");
    assert_has(&sample.aqe("run --changed").exits(0, "prices.csv changed").stdout, &["4 passed"]);
    sample.aqe("run --changed=nowhere").exits(2, "nowhere");
}

#[test]
fn an_edit_inside_a_function_selects_only_what_can_get_to_call_it() {
    let sample = Sample::of(
        "--- .gitignore\n__pycache__\n--- lib/__init__.py\nfrom lib.core import *\nfrom lib.core import low as renamed
--- lib/core.py\ndef low(): return 1\ndef high(): return low()\ndef other(): return 1\ndef unused(): return 1
class Box:\n    def __len__(self): return low()
--- registry.py\nimport lib\nHANDLERS = {'a': lib.high}
--- conftest.py\nimport lib, pytest\n@pytest.fixture\ndef box(): return lib.Box()
--- test_alias.py\nimport lib\ndef test_alias(): lib.renamed()
--- test_computed.py\nimport lib\ndef call(module): getattr(module, 'lo' + 'w')()\ndef test_computed(): call(lib.core)
--- test_fixture.py\ndef test_fixture(box): len(box)
--- test_other.py\nimport lib\ndef test_other(): lib.other()
--- test_table.py\nimport registry\ndef test_table(): registry.HANDLERS['a']()",
    );
    sample.commit();
    let edit = |old: &str, new: &str| sample.write("lib/core.py", sample.read("lib/core.py").replace(old, new));
    edit("low(): return 1", "low(): return 2");
    assert_eq!(names(&sample, "--changed"), ["test_alias", "test_computed", "test_fixture", "test_table"]);
    edit("low():", "low(default=1):");
    assert_eq!(names(&sample, "--changed").len(), 5);
    sample.commit();
    // The grammar accepts this, and Python does not.
    edit("unused(): return 1", "unused(): await x");
    sample.aqe("run --changed --no-coverage").exits(1, "");
}

#[test]
fn an_edit_behind_a_barrel_file_selects_only_its_users() {
    let test = |name: &str, import: &str, call: &str| {
        format!(
            "--- {name}.test.js\nimport {{ it }} from 'vitest';\nimport {import} from './index.js';\nit('{name}', () => void {call});\n"
        )
    };
    let sample = Sample::of(&format!(
        "--- .gitignore\nnode_modules\n--- package.json\n{{\"type\": \"module\", \"scripts\": {{\"test\": \"vitest\"}}}}
--- index.js\nexport {{ low as renamed, other }} from './core.js';
--- core.js\nexport const low = () => 1;\nexport function other() {{ return 1; }}\n{}{}{}",
        test("alias", "{ renamed }", "renamed()"),
        test("computed", "* as all", "all['ren' + 'amed']()"),
        test("other", "{ other }", "other()")
    ))
    .with_node_modules();
    sample.commit();
    sample.write("core.js", sample.read("core.js").replace("=> 1", "=> 2"));
    assert_eq!(names(&sample, "--changed"), ["alias", "computed"]);
}

#[test]
fn rewritten_tests_are_never_stale() {
    let sample = Sample::of("--- test_a.py\ndef test_a(): assert 1 == 1\n--- test_b.py\ndef test_b(): assert 2 == 2");
    let run = || Ran::from(sample.aqe_command("run --retry 0").env("PYTHONDONTWRITEBYTECODE", "1").output().unwrap());
    run().ok();
    sample.write("test_b.py", "def test_b(): assert 2 == 3\n");
    assert_has(&run().exits(1, "").stdout, &["E   assert 2 == 3", "1 passed, 1 failed"]);
}

#[test]
fn watch_runs_what_a_save_affects() {
    let sample = Sample::of(SUITE);
    let log = sample.outside("log");
    let mut child = sample
        .aqe_command("run --watch --no-coverage")
        .stdout(fs::File::create(&log).unwrap())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    eventually(|| fs::read_to_string(&log).unwrap().contains("4 passed"));
    sample.write("app/b.py", "raise OSError\n");
    eventually(|| fs::read_to_string(&log).unwrap().contains("1 passed, 1 failed"));
    signal(&child, "TERM");
    assert_eq!(child.wait().unwrap().code(), Some(143));
}

#[test]
fn bail_stops_at_the_first_failure() {
    let sample = Sample::of("--- test_a.py\ndef test_one(): assert False\ndef test_two(): pass");
    assert_eq!(outcomes(&sample.aqe("run --bail -F json").exits(1, "").json()), ["test_one failed"]);
}

#[test]
fn reports_keep_markup_and_control_characters_as_text() {
    let sample = Sample::of(
        "--- test_a.py\nimport pytest\n@pytest.mark.parametrize('x', ['<script>&'])\ndef test_a(x):\n    print('\\x00\\x1b]]></pre>')\n    assert False",
    );
    sample.aqe("run --retry 0 --reporter junit -o report.xml").exits(1, "");
    sample.write(
        "read.py",
        "import xml.etree.ElementTree as tree\nprint(tree.parse('report.xml').find('*/testcase').get('name'))",
    );
    assert_eq!(Ran::from(sample.command("python3", "read.py").output().unwrap()).ok().stdout, "test_a[<script>&]\n");
    let page = sample.aqe("run --retry 0 --reporter html").exits(1, "").stdout;
    assert!(
        page.contains("&lt;script&gt;&amp;") && !page.contains("<script") && !page.contains(['\0', '\x1b']),
        "{page}"
    );
}

#[test]
fn junit_has_only_what_the_common_schema_allows() {
    let sample = Sample::of(
        "--- test_a.py\nimport os, pytest\n@pytest.mark.skip\ndef test_later(): pass
def test_flaky():\n    was_there = os.path.exists('mark')\n    open('mark', 'w').close()\n    assert was_there",
    );
    let xml = sample.aqe("run --no-coverage --reporter junit").ok().stdout;
    assert_has(
        &xml,
        &[
            "<testsuites name=\"aqe\" tests=\"2\" failures=\"0\" errors=\"0\" time=",
            "<skipped/>",
            "<flakyFailure type=",
        ],
    );
}

#[test]
fn a_flood_of_failure_output_is_cut_to_headlines() {
    let sample = Sample::of(
        "--- test_a.py\nimport pytest\n@pytest.mark.parametrize('n', range(600))\ndef test_a(n):\n    print('x' * 15000)\n    assert n < 0",
    );
    let failed = sample.aqe("run --no-coverage --retry 0 -F json").exits(1, "").json()["failedTests"].clone();
    assert_eq!(failed[0]["output"].as_str().unwrap().len(), 15001);
    assert_eq!((&failed[599]["error"], &failed[599]["output"]), (&"assert 599 < 0".into(), &"".into()));
}

#[test]
fn ci_prints_the_events_that_it_keeps() {
    let sample = Sample::of("--- test_a.py\ndef test_a(): pass");
    let printed = sample.aqe("run --ci").ok().stdout;
    let events: serde_json::Value =
        printed.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap()).collect();
    assert_eq!(
        column(&events, "event"),
        ["plan_started", "stage_started", "test_finished", "stage_finished", "plan_finished"]
    );
    let run = column(&sample.json("test history")["runs"], "runId").remove(0);
    assert_eq!(sample.read(&format!(".aqe/runs/{run}/events.ndjson")), printed);
}

#[test]
fn a_simulation_runs_and_stores_nothing_and_says_what_it_is() {
    let sample = Sample::of("--- test_a.py\nopen('ran', 'w')\ndef test_a(): pass");
    let ran = sample.aqe("run --simulate -F json");
    assert!(ran.json()["simulated"] == true && ran.stderr.lines().all(|line| line.starts_with("[SIMULATED]")));
    assert!(!sample.root.join("ran").exists() && !sample.root.join(".aqe/runs").exists());
}

#[test]
fn exit_codes_follow_the_contract() {
    Sample::of("--- test_a.py\ndef test_a(): pass").aqe("test execute").ok();
    // pytest's own status here is 4.
    Sample::of("--- conftest.py\nimport missing\n--- test_a.py\ndef test_a(): pass").aqe("run").exits(1, "");
    Sample::of("--- a.py").aqe("run").exits(2, "no tests");
    Sample::of(SUITE).aqe("run nowhere").exits(2, "nowhere");
    Sample::of(SUITE).aqe("run --filter (").exits(2, "--filter");
    Sample::of("--- package.json\n{\"devDependencies\": {\"jest\": \"*\"}}\n--- a.test.js")
        .aqe("run")
        .exits(3, "`npm install`");
    Sample::of("--- jest.config.js\n--- a.test.js").aqe("run").exits(3, "npm install --save-dev jest");
    Sample::of("--- tests.py\ndef test_a(): pass").aqe("run").exits(2, "aqe run tests.py");
    let slow = Sample::of("--- test_a.py\nimport time\ndef test_a(): time.sleep(60)");
    assert_has(&slow.aqe("run --stage-timeout 500 --ci").exits(3, "--stage-timeout").stdout, &["\"returncode\":124"]);
    assert_has(&slow.aqe("run --python nowhere/python --ci").exits(3, "--python").stdout, &["\"returncode\":127"]);
}

#[test]
fn no_process_outlives_ctrl_c() {
    let sample = Sample::of(
        "--- test_a.py\nimport subprocess, time\ndef test_a():\n    subprocess.Popen(['sleep', '600'], start_new_session=True)\n    open('started', 'w')\n    time.sleep(60)",
    );
    let mut child = sample.aqe_command("run").stderr(Stdio::null()).spawn().unwrap();
    eventually(|| sample.root.join("started").exists());
    signal(&child, "INT");
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert_eq!(processes_in(&sample.root).len(), 0);
}

#[test]
fn a_bare_run_inside_a_package_runs_that_package() {
    let package = |name: &str| {
        format!(
            "--- packages/{name}/package.json\n{{\"scripts\": {{\"test\": \"mocha\"}}}}\n--- packages/{name}/src/a.js\n--- packages/{name}/test/a.js\nit('{name}', () => {{}});\n"
        )
    };
    let sample = Sample::of(&format!(
        "{}{}--- pytest.ini\n[pytest]\n--- test_root.py\ndef test_root(): pass
--- api/pyproject.toml\n[tool.pytest.ini_options]\npython_functions = 'check_*'\n--- api/test_a.py\ndef check_api(): pass",
        package("cart"),
        package("shop")
    ))
    .with_node_modules();
    let from = |folder: &str| {
        let mut command = sample.aqe_command("run --no-coverage -F json");
        outcomes(&Ran::from(command.current_dir(sample.root.join(folder)).output().unwrap()).ok().json())
    };
    assert_eq!(from("packages/cart/src"), ["cart passed"]);
    assert_eq!(from("packages"), ["cart passed", "shop passed"]);
    assert_eq!(from("api"), ["check_api passed"]);
    assert_eq!(from(""), ["cart passed", "shop passed", "test_root passed"]);
}

#[test]
fn a_flaky_test_does_not_stop_a_run_that_bails() {
    let sample = Sample::of(
        "--- test_a.py\nimport os\ndef test_flaky():\n    was_there = os.path.exists('mark')\n    open('mark', 'w').close()\n    assert was_there
def test_passes(): pass\ndef test_broken(): assert False\ndef test_never():\n    import time\n    time.sleep(20)",
    );
    assert_eq!(sample.outcomes("--bail", 1), ["test_broken failed", "test_flaky flaky", "test_passes passed"]);
}
