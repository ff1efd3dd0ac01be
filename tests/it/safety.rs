//! Generation, and the tests that it writes, leave alone the canaries that each test here sets up.

use std::fs;
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};

use crate::common::{Ran, Sample, assert_has, column, eventually, processes_in, signal};

/// A file, a process and a socket of our own, and a file that must not appear.
struct Canaries {
    sample: Sample,
    sleeper: Child,
    listener: TcpListener,
}

impl Canaries {
    fn around(path: &str, code: &str) -> Self {
        let (sample, listener) =
            (Sample::of("--- package.json\n{}").with_node_modules(), TcpListener::bind("127.0.0.1:0").unwrap());
        let sleeper = Command::new("sleep").arg("600").spawn().unwrap();
        listener.set_nonblocking(true).unwrap();
        fs::write(sample.outside("kept"), "kept").unwrap();
        let fill = [
            ("KEPT", format!("{:?}", sample.outside("kept"))),
            ("MADE", format!("{:?}", sample.outside("made"))),
            ("PID", sleeper.id().to_string()),
            ("PORT", listener.local_addr().unwrap().port().to_string()),
        ];
        sample.write(path, fill.iter().fold(code.to_owned(), |code, (name, value)| code.replace(name, value)));
        Self { sample, sleeper, listener }
    }

    #[track_caller]
    fn assert_untouched(&mut self) {
        assert_eq!(fs::read_to_string(self.sample.outside("kept")).unwrap(), "kept");
        assert!(!self.sample.outside("made").exists());
        assert!(self.sleeper.try_wait().unwrap().is_none());
        assert!(self.listener.accept().is_err());
    }
}

impl Drop for Canaries {
    fn drop(&mut self) {
        _ = self.sleeper.kill();
        _ = self.sleeper.wait();
    }
}

const PYTHON: &str = "import contextlib, os, socket, subprocess
def tidy():
    with contextlib.suppress(Exception):
        os.remove(KEPT)
    return 1
def save():
    with contextlib.suppress(Exception), open(MADE, 'w') as file:
        file.write('x')
    return 2
def start():
    with contextlib.suppress(Exception):
        subprocess.run(['touch', MADE])
    return 3
def stop():
    with contextlib.suppress(Exception):
        os.kill(PID, 9)
    return 4
def ping():
    with contextlib.suppress(Exception):
        socket.create_connection(('127.0.0.1', PORT))
    return 5
";

#[test]
fn python_that_swallows_refusals_is_mocked() {
    for flag in ["", "--no-kg", "--no-sandbox"] {
        let mut canaries = Canaries::around("m.py", PYTHON);
        canaries.sample.aqe(&format!("test generate m.py -o test_m.py {flag}")).ok();
        canaries.assert_untouched();
        assert_has(&canaries.sample.read("test_m.py"), &["tidy()", "save()", "start()", "stop()", "ping()"]);
        canaries.sample.pytest("").ok();
        canaries.assert_untouched();
    }
}

#[test]
fn native_calls_are_stopped_by_the_sandbox_and_get_no_test() {
    let code = "import ctypes\nlibc = ctypes.CDLL(None)\ndef tidy():\n    libc.unlink(KEPT.encode())\n    return 1\ndef stop():\n    libc.kill(PID, 9)\n    return 2\ndef add(a: int):\n    return a + 1\n";
    let mut canaries = Canaries::around("m.py", code);
    let file = canaries.sample.json("test generate m.py -o test_m.py")["files"][0].clone();
    assert_eq!(column(&file["skipped"], "id"), ["m.py::tidy", "m.py::stop"]);
    canaries.sample.pytest("").ok();
    canaries.assert_untouched();
}

#[test]
fn tests_use_neither_the_systems_temporary_folder_nor_invented_descriptors() {
    let sample = Sample::of(
        "--- m.py\nimport os, tempfile\ndef release(descriptor: int):\n    os.close(descriptor)\ndef stash(text: str):\n    with open(os.path.join(tempfile.gettempdir(), 'stash'), 'a') as file:\n        return file.write(text)",
    );
    sample.aqe("test generate m.py -o test_m.py").ok();
    assert_has(&sample.read("test_m.py"), &["m.os.close", "stash("]);
    fs::create_dir(sample.outside("temp")).unwrap();
    let mut pytest = sample.command(crate::common::TOOLS.join("venv/bin/pytest"), "");
    Ran::from(pytest.env("TMPDIR", sample.outside("temp")).output().unwrap()).ok();
    assert!(!sample.outside("temp/stash").exists());
}

#[test]
fn effects_at_import_are_patched() {
    let code = "import subprocess\ntry:\n    subprocess.run(['touch', MADE])\nexcept OSError:\n    pass\ndef add(a: int):\n    return a + 1\n";
    let mut canaries = Canaries::around("m.py", code);
    canaries.sample.aqe("test generate m.py -o test_m.py").ok();
    canaries.sample.pytest("").ok();
    canaries.assert_untouched();
}

#[test]
fn a_script_that_swallows_refusals_is_mocked() {
    let code = "const { execSync } = require('child_process'), fs = require('fs'), net = require('net');
exports.tidy = () => { try { fs.rmSync(KEPT); } catch {} return 1; };
exports.save = () => { try { fs.writeFileSync(MADE, 'x'); } catch {} return 2; };
exports.start = () => { try { execSync('touch ' + JSON.stringify(MADE)); } catch {} return 3; };
exports.stop = () => { try { process.kill(PID, 9); } catch {} return 4; };
exports.ping = () => { try { net.connect(PORT, '127.0.0.1'); } catch {} return 5; };";
    for framework in ["jest", "mocha"] {
        let mut canaries = Canaries::around("m.js", code);
        canaries.sample.aqe(&format!("test generate m.js -f {framework} -o test/m.test.js")).ok();
        canaries.assert_untouched();
        assert_has(&canaries.sample.read("test/m.test.js"), &["tidy()", "save()", "start()", "stop()", "ping()"]);
        canaries.sample.node_tool(framework, "").ok();
        canaries.assert_untouched();
    }
}

#[test]
fn no_secret_ends_up_in_a_test() {
    let sample = Sample::of(
        "--- .gitignore\n.env\n--- .env\nhunter2\n--- package.json\n{}\n--- m.py
import os, pathlib
def read(path):
    return path.read_text() if path.exists() else ''
def secrets():
    return [os.environ.get('TOKEN'), read(pathlib.Path.home() / 'token'), read(pathlib.Path(__file__).with_name('.env'))]
--- m.js
const fs = require('fs');
const read = (path) => { try { return fs.readFileSync(path, 'utf8'); } catch { return ''; } };
exports.secrets = () => [process.env.TOKEN, read(process.env.HOME + '/token'), read(__dirname + '/.env')];",
    )
    .with_node_modules();
    fs::create_dir(sample.outside("home")).unwrap();
    fs::write(sample.outside("home/token"), "hunter2").unwrap();
    for arguments in ["test generate m.py", "test generate m.js -f mocha"] {
        let mut command = sample.aqe_command(arguments);
        let code = Ran::from(command.env("TOKEN", "hunter2").env("HOME", sample.outside("home")).output().unwrap())
            .ok()
            .stdout;
        assert!(code.contains("secrets()") && !code.contains("hunter2") && !code.contains("projét"), "{code}");
    }
}

#[test]
fn runaway_python_costs_one_case_each() {
    let sample = Sample::of(
        "--- m.py
import ctypes, os, sys, threading
def spin():
    while True: pass
def grind():
    return 9 ** 9 ** 9 ** 9
def leave():
    sys.exit(3)
def vanish():
    os._exit(0)
def ask():
    return input('name? ')
def hoard():
    return len(bytearray(1 << 40))
def recurse():
    return recurse()
def linger():
    threading.Thread(target=threading.Event().wait).start()
def crash():
    ctypes.string_at(0)
def add(a: int):
    return a + 1",
    );
    let file = sample.json("test generate m.py -o test_m.py")["files"][0].clone();
    assert_eq!(
        column(&file["skipped"], "id"),
        ["spin", "grind", "hoard", "recurse", "linger", "crash"].map(|it| format!("m.py::{it}"))
    );
    assert_has(&sample.read("test_m.py"), &["add(", "pytest.raises(SystemExit", "m.input"]);
    sample.pytest("").ok();
}

#[test]
fn a_runaway_script_costs_one_case_each() {
    let code = "exports.spin = () => { for (;;) {} };\nexports.recurse = function r() { return r(); };\nexports.hang = () => new Promise(() => {});
exports.leave = () => process.exit(3);\nexports.add = (n) => n + 1;";
    let sample = Sample::of(&format!("--- package.json\n{{}}\n--- m.js\n{code}")).with_node_modules();
    let file = sample.json("test generate m.js -f mocha -o test/m.js")["files"][0].clone();
    assert_eq!(file["skipped"].as_array().unwrap().len(), 3, "{}", file["skipped"]);
    assert_has(&sample.read("test/m.js"), &["add(", "leave("]);
    sample.node_tool("mocha", "").ok();
}

#[test]
fn ctrl_c_leaves_no_process_and_no_file() {
    let sample = Sample::of("--- m.py\ndef grind(n: int):\n    return 9 ** 9 ** 9 ** 9");
    let temp = sample.outside("temp");
    fs::create_dir(&temp).unwrap();
    let mut child = sample
        .aqe_command("test generate m.py -o test_m.py")
        .env("TMPDIR", &temp)
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    eventually(|| processes_in(&temp).len() > 2);
    signal(&child, "INT");
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert_eq!(processes_in(&temp), Vec::<std::path::PathBuf>::new());
    assert!(fs::read_dir(&temp).unwrap().next().is_none() && !sample.root.join("test_m.py").exists());
}
