//! Odd files, damage, kills and rivals.

use std::fs;
use std::process::Stdio;
use std::time::Instant;

use crate::common::{Sample, column};

/// Files that each call `f0` from a function named after the version.
fn chain(sample: &Sample, files: usize, version: usize) {
    (1..files).for_each(|at| {
        sample.write(&format!("m{at}.py"), format!("from m0 import f0\ndef f{at}_{version}():\n    f0()\n"))
    });
    sample.write("m0.py", "def f0(): pass\n");
}

#[track_caller]
fn assert_answers(sample: &Sample, files: usize, version: usize) {
    let callers = column(&sample.json("code callers f0")["results"], "id");
    assert_eq!(callers.len(), files - 1);
    assert!(callers.iter().all(|id| id.ends_with(&format!("_{version}"))), "{callers:?}");
}

#[test]
fn files_as_people_save_them_give_the_same_symbols() {
    let sample = Sample::of("");
    sample.write("bom.py", "\u{feff}# one\r\ndef größe():\r\n    pass\r\n");
    sample.write("latin.py", b"# coding: latin-1\ndef gr\xf6\xdfe():\n    pass\n");
    sample.write("broken.py", "x = 1\ndef größe():\n    pass\ndef (:\n");
    let export = sample.json("code export");
    for file in ["bom", "latin", "broken"] {
        let symbol = export["symbols"].as_array().unwrap().iter().find(|it| it["id"] == format!("{file}.py::größe"));
        assert_eq!(symbol.map(|it| &it["line"]), Some(&2.into()), "{file}");
    }
}

#[test]
fn what_is_not_source_is_skipped_with_a_reason() {
    let sample = Sample::of("--- good.py\n--- env/pyvenv.cfg\n--- env/lib/x.py");
    sample.write("secret.py", b"\0GITCRYPT\0\x01\x02");
    sample.write("bundle.js", "function a(){b();};".repeat(500));
    sample.write("deep.py", "(".repeat(20_000) + &")".repeat(20_000));
    std::os::unix::fs::symlink(".", sample.root.join("loop")).unwrap();
    let stats = sample.json("code stats");
    assert_eq!(stats["files"], 1);
    assert_eq!(column(&stats["skipped"], "path"), ["bundle.js", "deep.py", "env", "loop", "secret.py"]);
}

#[test]
fn a_damaged_index_is_built_again() {
    let (sample, mut random) = (Sample::of(""), fastrand::Rng::with_seed(1));
    chain(&sample, 20, 0);
    for round in 0..12 {
        assert_answers(&sample, 20, 0);
        let path = sample.root.join(".aqe/index.redb");
        let mut bytes = fs::read(&path).unwrap();
        if round % 3 == 0 {
            bytes.truncate(random.usize(..bytes.len()));
        } else {
            (0..300).for_each(|_| *random.choice(&mut bytes).unwrap() = random.u8(..));
        }
        fs::write(path, bytes).unwrap();
    }
}

#[test]
fn two_hundred_kills_leave_no_wrong_answer() {
    let (sample, mut random) = (Sample::of(""), fastrand::Rng::with_seed(1));
    chain(&sample, 40, 0);
    let started = Instant::now();
    assert_answers(&sample, 40, 0);
    let whole_run = started.elapsed();
    for version in 1..=200 {
        chain(&sample, 40, version);
        let mut child = sample
            .aqe_command(["code index --no-embed", "code index --no-embed --full"][version % 2])
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        std::thread::sleep(whole_run.mul_f32(random.f32()));
        child.kill().unwrap();
        child.wait().unwrap();
        assert_answers(&sample, 40, version);
    }
}

#[test]
fn eight_processes_share_one_index() {
    let sample = Sample::of("");
    for version in 0..5 {
        chain(&sample, 60, version);
        std::thread::scope(|scope| {
            scope.spawn(|| sample.json("code index --no-embed --full"));
            (0..7).for_each(|_| drop(scope.spawn(|| assert_answers(&sample, 60, version))));
        });
    }
}
