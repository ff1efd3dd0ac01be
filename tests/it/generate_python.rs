//! `aqe test generate` for Python, judged by the real pytest and coverage.py.

use crate::common::{Ran, Sample, TOOLS, assert_has, column};

/// The tests for `m.py`, after pytest has passed them and coverage.py has seen every branch taken.
#[track_caller]
fn fully_tested(code: &str) -> String {
    let sample = Sample::of(&format!("--- m.py\n{code}"));
    let ran = sample.aqe("test generate m.py -o test_m.py").ok();
    let coverage = |arguments| Ran::from(sample.command(TOOLS.join("venv/bin/coverage"), arguments).output().unwrap());
    coverage("run --branch -m pytest").ok();
    let report = coverage("report --include=m.py --fail-under=100 -m");
    assert_eq!(report.code, Some(0), "{}{}{}", report.stdout, ran.stderr, sample.read("test_m.py"));
    sample.read("test_m.py")
}

#[test]
fn the_graph_gives_arguments_mocks_and_consumers_that_the_control_lacks() {
    let shop = Sample::fixture("shop");
    let [with_graph, control] =
        ["", "--no-kg"].map(|flag| shop.json(&format!("test generate shop/cart.py {flag}"))["files"][0].clone());
    assert_eq!(with_graph["coverage"]["branch"], 100.0);
    let learnt = ["\"GIFT-WRAP\"", "\"CHF\"", "shop/receipts.py imports these"];
    assert_has(with_graph["code"].as_str().unwrap(), &learnt);
    assert_has(with_graph["code"].as_str().unwrap(), &["@patch(\"shop.cart.fetch_rate\""]);
    assert!(learnt.iter().all(|it| !control["code"].as_str().unwrap().contains(it)));
}

#[test]
fn integration_tests_mock_only_the_outside_world() {
    let code = Sample::fixture("shop").aqe("test generate shop/cart.py -t integration").ok().stdout;
    assert!(code.contains("shop.rates.urlopen") && !code.contains("shop.cart.fetch_rate"), "{code}");
}

#[test]
fn a_folder_is_written_beside_a_persons_tests_and_notices_a_bug() {
    let shop = Sample::fixture("shop");
    let theirs = shop.read("tests/test_money.py");
    shop.aqe("test generate shop --write").ok();
    assert_eq!(shop.read("tests/test_money.py"), theirs);
    assert_has(&shop.read("tests/test_money_generated.py"), &["parse_price"]);
    shop.pytest("").ok();
    Ran::from(shop.command(TOOLS.join("venv/bin/ruff"), "check --no-cache tests").output().unwrap()).ok();
    shop.write("shop/cart.py", shop.read("shop/cart.py").replace(">= FREE", "> FREE"));
    shop.pytest("").exits(1, "");
}

#[test]
fn only_unedited_output_is_replaced() {
    let sample = Sample::of("--- m.py\ndef double(n: int):\n    return n * 2");
    sample.aqe("test generate m.py --write").exits(0, "Wrote tests/test_m.py");
    sample.aqe("test generate m.py --write").exits(0, "Wrote tests/test_m.py");
    let edited = sample.read("tests/test_m.py").replace("def test_", "def test_my_");
    sample.write("tests/test_m.py", &edited);
    sample.aqe("test generate m.py --write").exits(0, "Wrote tests/test_m_generated.py");
    sample.aqe("test generate m.py -o tests/test_m.py").exits(2, "--force");
    assert_eq!(sample.read("tests/test_m.py"), edited);
}

#[test]
fn the_same_seed_gives_the_same_bytes_in_another_checkout() {
    let generate = || Sample::fixture("shop").aqe("test generate shop/receipts.py --seed 7").ok().stdout;
    assert_eq!(generate(), generate());
}

#[test]
fn generators_coroutines_context_managers_and_closures() {
    fully_tested(
        "import contextlib, enum
class Level(enum.Enum):
    LOW = 1
    HIGH = 2
    def louder(self):
        return Level.HIGH
def evens(numbers):
    for number in numbers:
        if number % 2 == 0:
            yield number
async def fetch(client, level: Level):
    if level is Level.HIGH:
        return await client.get('urgent')
    return None
@contextlib.contextmanager
def tagged(log):
    log.append('open')
    yield len(log)
def adder(step, *more, **options):
    def add(value):
        return value + step if value > 10 else -1
    return add",
    );
}

#[test]
fn files_variables_clocks_and_output() {
    let code = fully_tested(
        "import json, os, random, time
from datetime import datetime
from pathlib import Path
CONFIG = Path.home() / '.tool' / 'config.json'
def theme():
    if CONFIG.exists() and json.loads(CONFIG.read_text()).get('theme') == 'dark':
        return 'dark'
    return os.environ.get('THEME', 'light')
def greet(name):
    time.sleep(60)
    print(f'{name} at {datetime.now():%H:%M}, lucky number {random.randint(1, 1000)}')",
    );
    assert_has(&code, &["tmp_path", "capsys", "FrozenDatetime", "random.seed", "m.time.sleep"]);
}

#[test]
fn flask_code_gets_a_request_and_never_the_real_database() {
    let sample = Sample::of(
        "--- site_app/__init__.py\nfrom flask import Flask\nfrom flask_sqlalchemy import SQLAlchemy\ndb = SQLAlchemy()
def create_app():
    app = Flask(__name__)
    app.config.update(SQLALCHEMY_DATABASE_URI=f'sqlite:///{app.root_path}/real.db', GREETING='Hello')
    db.init_app(app)
    return app
--- site_app/notes.py\nfrom flask import current_app\nfrom site_app import db
class Note(db.Model):
    id = db.Column(db.Integer, primary_key=True)
    text = db.Column(db.String, nullable=False)
def save(text: str):
    db.session.add(Note(text=text))
    db.session.commit()
    return current_app.config['GREETING'], db.session.query(Note).count()",
    );
    let file = sample.json("test generate site_app/notes.py --write")["files"][0].clone();
    assert_has(file["code"].as_str().unwrap(), &["(\"Hello\", 1)"]);
    sample.pytest("").ok();
    assert!(!sample.root.join("site_app/real.db").exists());
}

#[test]
fn a_fixture_that_every_test_gets_is_left_out_if_it_needs_a_service() {
    let sample = Sample::of(
        "--- m.py\ndef double(n: int): return 2 * n
--- conftest.py\nimport pytest, socket\n@pytest.fixture(autouse=True, scope='session')
def db(): socket.socket(socket.AF_UNIX).connect('database.sock')",
    );
    assert_has(sample.json("test generate m.py --write")["files"][0]["code"].as_str().unwrap(), &["name=\"db\""]);
    sample.pytest("").ok();
}

#[test]
fn what_a_test_changes_in_another_module_is_put_back() {
    let sample = Sample::of(
        "--- store.py\nlast = None\ndef keep(value):\n    global last\n    last = value
--- m.py\nimport store\ndef double(n: int):\n    store.keep(n)\n    return 2 * n
--- tests/test_z.py\ndef test_untouched():\n    import store\n    assert store.last is None",
    );
    sample.aqe("test generate m.py --write").ok();
    sample.pytest("").ok();
}

#[test]
fn the_environment_may_lie_in_an_ignored_folder() {
    let sample = Sample::of(
        "--- .gitignore\nbuild\n--- m.py\nfrom units import FOOT\ndef inches(feet: int): return FOOT * feet",
    );
    Ran::from(sample.command("python3", "-m venv --without-pip build/env").output().unwrap()).ok();
    let packages = |environment: std::path::PathBuf| {
        std::fs::read_dir(environment.join("lib")).unwrap().next().unwrap().unwrap().path().join("site-packages")
    };
    let (own, tools) = (packages(sample.root.join("build/env")), packages(crate::common::TOOLS.join("venv")));
    std::fs::write(own.join("units.py"), "FOOT = 12").unwrap();
    std::fs::write(own.join("tools.pth"), tools.to_str().unwrap()).unwrap();
    assert_eq!(sample.json("test generate m.py --python build/env/bin/python")["files"][0]["coverage"]["line"], 100.0);
}

#[test]
fn a_mocked_stream_runs_dry() {
    fully_tested(
        "from urllib.request import urlopen
def size(url: str):
    total, response = 0, urlopen(url)
    while chunk := response.read(512):
        total += len(chunk)
    return total",
    );
}

#[test]
fn a_backslash_may_join_the_lines_of_a_condition() {
    fully_tested("def inside(n: int):\n    if n > 2 and \\\n            n < 9:\n        return 'in'\n    return 'out'");
}

#[test]
fn a_temporary_folder_inside_the_project_is_no_part_of_it() {
    let sample = Sample::of("--- m.py\n--- tmp/aqe-abcdef/project/tests/test_m.py");
    let ran =
        Ran::from(sample.aqe_command("code stats -F json").env("TMPDIR", sample.root.join("tmp")).output().unwrap());
    assert_eq!(ran.json()["files"], 1);
}

#[test]
fn text_from_the_source_stays_text() {
    fully_tested(
        r#"def quote(kind):
    if kind == "\"'''\\{x}\n\u202e":
        raise ValueError('bad (.*) "kind" \\ [')
    return kind"#,
    );
}

#[test]
fn attributes_may_have_any_name() {
    fully_tested(
        "def read(node):\n    if getattr(node, 'class', None) == 'a':\n        return getattr(node, 'data-id')\n    return 0",
    );
}

#[test]
fn a_crash_on_plausible_input_is_a_suspect_and_no_test() {
    let file = Sample::of("--- m.py\ndef mean(numbers: list[int]) -> float:\n    return sum(numbers) / len(numbers)")
        .json("test generate m.py")["files"][0]
        .clone();
    assert_eq!(file["suspects"][0]["call"], "mean([])");
    assert!(!file["code"].as_str().unwrap().contains("ZeroDivisionError"));
}

#[test]
fn bad_input_names_its_cause() {
    let sample =
        Sample::of("--- m.py\nimport no_such_library\n--- notes.txt\n--- empty.py\nX = 1\n--- broken.py\ndef f(:");
    sample.aqe("test generate missing.py").exits(2, "missing.py");
    sample.aqe("test generate notes.txt").exits(2, "not Python");
    sample.aqe("test generate broken.py").exits(2, "not valid");
    sample.aqe("test generate m.py -f jest").exits(2, "-f pytest");
    sample.aqe("test generate m.py").exits(1, "no_such_library");
    sample.aqe("test generate empty.py").exits(1, "no test could be written");
    sample.aqe("test generate m.py --python nowhere/python").exits(3, "--python");
    Ran::from(sample.command("python3", "-m venv --without-pip bare").output().unwrap()).ok();
    sample.aqe("test generate m.py --python bare/bin/python").exits(3, "pip install pytest");
}

#[test]
fn every_function_without_a_test_is_skipped_with_its_own_reason() {
    let sample = Sample::of(
        "--- m.py\nimport os, typing
class Store(typing.Protocol):
    def get(self, key): ...
def outer(n: int):
    def inner(): return 1
    return n
def spin():
    while True: pass
def noise():
    return id(object())
if os.name == 'nt':
    def drives(): return []",
    );
    let skipped = sample.json("test generate m.py")["files"][0]["skipped"].clone();
    let lines: Vec<String> = std::iter::zip(column(&skipped, "id"), column(&skipped, "reason"))
        .map(|(id, reason)| format!("{id} {reason}"))
        .collect();
    assert_eq!(lines.len(), 5, "{lines:?}");
    assert_has(
        &lines.join("\n"),
        &[
            "Store.get it has no body",
            "outer.inner it is an inner function",
            "spin it does not end",
            "noise nothing that it gives",
            "drives no name of the module",
        ],
    );
}

#[test]
fn explain_says_why_a_branch_is_left_and_the_log_tells_the_stages() {
    let sample = Sample::of(
        "--- m.py\nimport zlib\n\ndef unlock(code: str):\n    if zlib.crc32(code.encode()) == 123456789:\n        return 1\n    return 0",
    );
    let mut command = sample.aqe_command("test generate m.py --explain -F json");
    let ran = Ran::from(command.env("AQE_LOG", "info").output().unwrap()).ok();
    let explanation = &ran.json()["files"][0]["explanation"];
    assert_eq!(column(&explanation["uncovered"], "condition"), ["if zlib.crc32(code.encode()) == 123456789:"]);
    assert_has(&column(&explanation["uncovered"], "closest")[0], &["unlock("]);
    assert!(column(&explanation["time"], "stage").contains(&"explore".into()));
    assert_has(&ran.stderr, &["a stage is over"]);
    assert!(!sample.aqe("test generate m.py").ok().stderr.contains("a stage is over"));
}
