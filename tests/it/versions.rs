//! `verify` and `generate` work on the oldest and the newest frameworks, and anything older is refused by name.

use std::os::unix::fs::PermissionsExt;

use crate::common::{Ran, Sample, assert_has, on_each_version};

#[test]
fn pytest_tests_are_written_and_verified() {
    for sample in on_each_version(
        "--- pytest.ini\n[pytest]\npythonpath = .\n--- fees.py\nimport time\ndef fee(total: int) -> int:\n    return 0 if total > 50 else 5\ndef stamp():\n    return int(time.time())",
    ) {
        let written = sample.json("test generate fees.py --write")["files"][0].clone();
        assert_eq!(written["coverage"]["branch"], 100.0);
        assert!(sample.passes("pytest"));
        let verified = sample.json(&format!("test verify {} --target fees.py", written["path"].as_str().unwrap()));
        assert_eq!((&verified["passed"], &verified["mutation"]), (&written["tests"], &written["mutation"]));
    }
}

#[test]
fn script_tests_are_written_and_verified() {
    let functions =
        "function fee(total) {\n  return total > 50 ? 0 : 5;\n}\nfunction stamp() {\n  return Date.now();\n}
async function later(value) {\n  await new Promise((done) => setTimeout(done, 5000));\n  return [value];\n}
function read(path) {\n  return fs.readFileSync(path, 'utf8').trim();\n}";
    for framework in ["jest", "vitest", "mocha"] {
        let source = match framework {
            "vitest" => format!("import fs from 'fs';\n{functions}\nexport {{ fee, stamp, later, read }};"),
            _ => format!("const fs = require('fs');\n{functions}\nmodule.exports = {{ fee, stamp, later, read }};"),
        };
        for sample in on_each_version(&format!(
            "--- package.json\n{{\"scripts\": {{\"test\": \"{framework}\"}}}}\n--- fees.js\n{source}"
        )) {
            let written = sample.json("test generate fees.js --write")["files"][0].clone();
            assert_eq!(written["coverage"]["line"], 100.0, "{written}");
            assert!(sample.passes("CI=1 npm test"), "{framework}");
            let verified = sample.json(&format!("test verify {} --target fees.js", written["path"].as_str().unwrap()));
            assert_eq!(verified["passed"], written["tests"], "{framework}");
            assert!(verified["mutation"]["killed"].as_u64().unwrap() > 0, "{framework}");
        }
    }
}

#[track_caller]
fn assert_refused(sample: &Sample, source: &str, test: &str, words: &str, adjust: impl Fn(&mut std::process::Command)) {
    let run = |arguments: &str| {
        let mut command = sample.aqe_command(arguments);
        adjust(&mut command);
        Ran::from(command.output().unwrap())
    };
    for arguments in ["run".into(), format!("test generate {source}"), format!("test verify {test} --target {source}")]
    {
        run(&arguments).exits(3, words);
    }
    assert_has(&run("doctor").stdout, &[words]);
}

#[test]
fn an_old_script_framework_is_refused_by_name() {
    for (framework, version, oldest) in [("jest", "25.5.4", 26), ("vitest", "1.6.0", 2), ("mocha", "8.4.0", 9)] {
        let sample = Sample::of(&format!(
            "--- package.json\n{{\"scripts\": {{\"test\": \"{framework}\"}}}}\n--- a.js\nexports.a = () => 1;\n--- test/a.test.js
--- node_modules/{framework}/package.json\n{{\"version\": \"{version}\", \"bin\": \"bin.js\"}}"
        ));
        let words = format!("{framework} {version} is too old; aqe needs {framework} {oldest} or later");
        assert_refused(&sample, "a.js", "test/a.test.js", &words, |_| {});
    }
}

#[test]
fn an_old_runtime_is_refused_by_name() {
    let sample = Sample::of(
        "--- package.json\n{\"scripts\": {\"test\": \"jest\"}}\n--- a.js\nexports.a = () => 1;\n--- a.test.js
--- old/node\n#!/bin/sh\n[ \"$1\" = -p ] && echo \"$0\" || echo v18.19.0
--- old/bin/python\n#!/bin/sh\n[ \"$1\" = --version ] && echo Python 3.8.10",
    )
    .with_node_modules();
    for program in ["old/node", "old/bin/python"] {
        std::fs::set_permissions(sample.root.join(program), PermissionsExt::from_mode(0o755)).unwrap();
    }
    let path = format!("{}:{}", sample.root.join("old").display(), std::env::var("PATH").unwrap());
    assert_refused(&sample, "a.js", "a.test.js", "Node 18.19.0 is too old", |it| _ = it.env("PATH", &path));
    sample.add("--- b.py\ndef b(): return 1\n--- test_b.py\ndef test_b(): pass");
    assert_refused(&sample, "b.py", "test_b.py", "Python 3.8.10 is too old", |it| {
        _ = it.env("VIRTUAL_ENV", sample.root.join("old"))
    });
}

#[test]
fn an_old_pytest_is_refused_by_name() {
    let sample = Sample::of("--- a.py\ndef a(): return 1\n--- test_a.py\ndef test_a(): pass");
    assert!(sample.passes("python -m venv --without-pip ../old && cd ../old/lib/*/site-packages && echo '__version__ = \"6.2.5\"' | tee pytest.py > _pytest.py"));
    assert_refused(&sample, "a.py", "test_a.py", "pytest 6.2.5 is too old", |it| {
        _ = it.env("VIRTUAL_ENV", sample.outside("old"))
    });
}
