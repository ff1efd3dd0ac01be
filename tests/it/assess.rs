//! `aqe test verify`, `aqe test gaps` and `aqe doctor`.

use crate::common::{Ran, Sample, TOOLS, assert_has, column};

#[test]
fn verify_shows_what_a_persons_pytest_file_misses() {
    let sample = Sample::of(
        "--- m.py\ndef fee(total):\n    if total >= 50:\n        return 0\n    return 5
--- test_m.py\nimport os\nfrom m import fee\ndef test_small(): assert fee(1) == 5\ndef test_wrong(): assert fee(2) == 0\ndef test_zone(): assert os.environ['TZ'] == 'UTC'",
    );
    let verified = sample.aqe("test verify test_m.py --target m.py -F json").exits(1, "").json();
    assert_eq!(
        (column(&verified["failed"], ""), column(&verified["unstable"], "")),
        (vec!["test_wrong".to_owned()], vec!["test_zone".to_owned()])
    );
    assert_eq!((&verified["assertions"], &verified["coverage"]["branch"]), (&3.into(), &50.0.into()));
    let survivors = column(&verified["survivors"], "diff").concat();
    assert!(
        survivors.contains("- if total >= 50:\n+ if total > 50:") && !survivors.contains("return 6"),
        "{survivors}"
    );
}

#[test]
fn verify_takes_a_symbol_and_says_why_a_test_failed() {
    let sample = Sample::of(
        "--- m.py\ndef fee(total):\n    return 0 if total >= 50 else 5\ndef tax(total):\n    return total * 2
--- test_m.py\nfrom m import tax\ndef test_tax(): assert tax(3) == 6\ndef test_wrong(): assert tax(2) == 5",
    );
    let verified = sample.aqe("test verify test_m.py --target tax -F json").exits(1, "").json();
    assert_eq!((&verified["source"], &verified["coverage"]["line"]), (&"m.py::tax".into(), &100.0.into()));
    assert!(verified["mutation"]["mutants"].as_u64() > Some(0) && verified["survivors"] == serde_json::json!([]));
    assert_has(verified["failures"][0]["error"].as_str().unwrap(), &["assert 4 == 5"]);
    assert_has(
        &sample.aqe("test verify test_m.py --target m.py::fee").stdout,
        &["assert 4 == 5", "which no test runs"],
    );
}

#[test]
fn verify_judges_all_three_script_frameworks() {
    for framework in ["jest", "mocha", "vitest"] {
        let import = if framework == "vitest" { "import { it } from 'vitest';" } else { "" };
        let sample = Sample::of(&format!(
            "--- package.json\n{{\"type\": \"module\"}}\n--- m.js\nexport function fee(total) {{\n  return total >= 50 ? 0 : 5;\n}}
--- test/m.test.js\n{import}import assert from 'node:assert';\nimport {{ fee }} from '../m.js';\nit('small', () => assert.equal(fee(1), 5));"
        ))
        .with_node_modules();
        let verified = sample.json(&format!("test verify test/m.test.js --target m.js -f {framework}"));
        assert_eq!((&verified["passed"], &verified["coverage"]["branch"]), (&1.into(), &50.0.into()), "{framework}");
        let survivors = column(&verified["survivors"], "diff").concat();
        assert!(survivors.contains("total > 50") && !survivors.contains("0 : 6"), "{framework}\n{survivors}");
    }
}

#[test]
fn a_test_that_works_hard_and_asserts_nothing_kills_no_mutant() {
    let sample = Sample::of(
        "--- package.json\n{}\n--- m.py\ndef count(n):\n    for _ in range(n):\n        pass\n    return 'done'
--- test_m.py\nfrom m import count\ndef test_count(): count(5_100_000)
--- m.js\nexports.count = (items) => {\n  for (const item of items) String(item);\n  return 'done';\n};
--- test/m.test.js\nconst { count } = require('../m.js');\nit('counts', function () { this.timeout(0); count(Array(5_100_000)); });",
    )
    .with_node_modules();
    for arguments in ["test_m.py --target m.py", "test/m.test.js --target m.js -f mocha"] {
        let mutation = sample.json(&format!("test verify {arguments}"))["mutation"].clone();
        assert!(mutation["mutants"].as_u64() > Some(0) && mutation["killed"] == 0, "{arguments}: {mutation}");
    }
}

#[test]
fn tests_that_fail_where_mutants_run_get_no_score() {
    let sample = Sample::of(
        "--- m.py\ndef fee(total): return 5
--- test_m.py\nimport os\nfrom m import fee\nPROCESS = os.getpid()\ndef test_fee():\n    fee(1)\n    assert os.getpid() == PROCESS",
    );
    sample.aqe("test verify test_m.py --target m.py").exits(1, "fail on the unchanged code too");
}

#[test]
fn match_cases_count_as_coverage_py_counts_them() {
    let sample = Sample::of(
        "--- m.py
def name(value):
    match value:
        case 1 | 2:
            return 'small'  # a comment
        case [first, *_] if first: return 'list'
        case {'kind': 'box'}:
            if value.get('open'):
                return 'open'
        case other:
            return other
def sign(number):
    match number, 0:
        case -1, _:
            return 'minus'
        case (0, 0):
            return 'zero'
--- test_m.py\nfrom m import name, sign\ndef test_name(): assert [name(1), name([1]), name('x'), sign(0)]",
    );
    let coverage = |arguments| Ran::from(sample.command(TOOLS.join("venv/bin/coverage"), arguments).output().unwrap());
    let measured = || {
        coverage("run --branch --include=m.py -m pytest").ok();
        let totals = coverage("json -o -").json()["totals"].clone();
        let share = totals["covered_branches"].as_f64().unwrap() / totals["num_branches"].as_f64().unwrap();
        (1000.0 * share).round() / 10.0
    };
    let verified = sample.json("test verify test_m.py --target m.py");
    assert!(verified["coverage"]["branch"] == measured() && measured() < 100.0, "{verified} {}", measured());
    let generated = sample.json("test generate m.py -o test_m.py --force")["files"][0].clone();
    assert!(generated["coverage"]["branch"] == measured() && measured() == 100.0, "{generated} {}", measured());
}

#[test]
fn gaps_come_from_coverage_while_it_is_current_and_can_be_filled() {
    let shop = Sample::fixture("shop");
    let basis_of = |id: &str| {
        shop.json("test gaps")["results"]
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it["id"] == id)
            .map(|it| it["basis"].clone())
    };
    assert_eq!(
        (basis_of("shop/money.py::parse_price"), basis_of("shop/cart.py::convert")),
        (None, Some("graph".into()))
    );
    shop.aqe("run").ok();
    assert_eq!(basis_of("shop/money.py::parse_price"), Some("coverage".into()));
    shop.write("shop/money.py", shop.read("shop/money.py") + "# edited\n");
    assert_eq!(basis_of("shop/money.py::parse_price"), None);
    let riskiest = column(&shop.json("test gaps")["results"], "id").remove(0);
    shop.aqe("test generate --gaps 1 --write").ok();
    assert_eq!(basis_of(&riskiest), None);
}

#[test]
fn gaps_leave_out_generated_files_and_inner_functions() {
    let sample = Sample::of(
        "--- a.py\ndef outer():\n    def inner(): pass\n--- b.ts\n// This file is auto-generated.\nfunction f() {}",
    );
    assert_eq!(column(&sample.json("test gaps")["results"], "id"), ["a.py::outer"]);
}

#[test]
fn doctor_says_how_to_mend() {
    let ran = Sample::of("--- a.py\n--- a.js\n--- package.json\n{\"devDependencies\": {\"jest\": \"*\"}}")
        .aqe("doctor")
        .exits(3, "");
    assert_has(&ran.stdout, &["ok      pytest: 8.4.2", "ok      sandbox", "PROBLEM jest", "`npm install`"]);
}
