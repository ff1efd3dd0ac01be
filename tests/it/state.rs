//! What is stored survives a full disk, damage and a rival's save.

use std::fs;
use std::process::Stdio;

use crate::common::{REPO, Ran, Sample, assert_has, column, eventually, processes_in};

const SUITE: &str = "--- m.py\ndef total(prices): return sum(prices)\n--- test_m.py\ndef test_a(): pass";

#[test]
fn a_history_of_format_1_opens_whole_and_grows() {
    let sample = Sample::of(SUITE);
    sample.write(".aqe/history.redb", fs::read(format!("{REPO}/tests/data/history-1.redb")).unwrap());
    sample.aqe("run").ok();
    let runs = sample.json("test history")["runs"].clone();
    let passed: Vec<_> = runs.as_array().unwrap().iter().map(|run| run["passed"].as_u64().unwrap()).collect();
    assert!(passed.len() == 2 && passed.contains(&2), "{runs}");
}

/// Loaded into aqe, it fails each write to a database as a full disk does, once `DISK_ROOM` writes are used up.
const FULL_DISK: &str = r#"
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>
ssize_t pwrite64(int file, const void *bytes, size_t length, off64_t offset) {
    static int writes;
    if (++writes > atoi(getenv("DISK_ROOM"))) return errno = ENOSPC, -1;
    return ((typeof(&pwrite64))dlsym(RTLD_NEXT, "pwrite64"))(file, bytes, length, offset);
}"#;

#[test]
fn a_full_disk_loses_neither_vectors_nor_history() {
    let sample = Sample::of(SUITE);
    fs::write(sample.outside("full.c"), FULL_DISK).unwrap();
    Ran::from(sample.command("cc", "-shared -fPIC -o ../full.so ../full.c -ldl").output().unwrap()).ok();
    let on_full_disk = |arguments: &str, room: usize| {
        let mut command = sample.aqe_command(arguments);
        command.env("LD_PRELOAD", sample.outside("full.so")).env("DISK_ROOM", room.to_string());
        Ran::from(command.output().unwrap())
    };
    sample.json("code index");
    sample.aqe("run").ok();
    for room in 0..4 {
        let vectors = sample.json("code index")["vectors"].as_u64();
        sample.write(&format!("new{room}.py"), format!("def tax_{room}(price): return price / 5"));
        sample.json("code index --no-embed");
        on_full_disk("code search tax", room).exits(3, "No space left");
        on_full_disk("code search tax", 0);
        assert!(sample.json("code stats")["vectors"].as_u64() >= vectors, "{room}");

        assert_has(&on_full_disk("run", room).exits(3, "No space left").stdout, &["1 passed"]);
        assert_has(&on_full_disk("test history", 0).ok().stdout, &["1 passed"]);
    }
}

#[test]
fn a_damaged_history_is_named_and_kept_and_stops_no_run() {
    let (sample, mut random) = (Sample::of(SUITE), fastrand::Rng::with_seed(1));
    sample.aqe("run").ok();
    let path = sample.root.join(".aqe/history.redb");
    let sound = fs::read(&path).unwrap();
    for round in 0..9 {
        let mut bytes = sound.clone();
        match round % 3 {
            0 => bytes.truncate(round * 1000),
            1 => bytes[round * 400..].iter_mut().for_each(|byte| *byte = random.u8(..)),
            _ => bytes.iter_mut().skip(4096).step_by(round).for_each(|byte| *byte ^= 0xff),
        }
        fs::write(&path, &bytes).unwrap();
        assert_has(&sample.aqe("run").exits(0, "the run history is damaged").stdout, &["1 passed"]);
        sample.aqe("test history").exits(3, "the run history is damaged");
        let findings = sample.aqe("doctor -F json").exits(3, "").json()["results"].clone();
        assert!(column(&findings, "detail").iter().any(|it| it.contains("history.redb")), "{findings}");
        assert!(fs::read(&path).unwrap() == bytes, "round {round} changed the file");
    }
}

#[test]
fn a_file_saved_during_generation_is_kept() {
    for flag in ["", "--force"] {
        let sample = Sample::of("--- m.py\nimport time\ntime.sleep(1)\ndef double(n: int): return 2 * n");
        let temp = sample.outside("temp");
        fs::create_dir(&temp).unwrap();
        let mut command = sample.aqe_command(&format!("test generate m.py -o test_m.py {flag}"));
        let child = command.env("TMPDIR", &temp).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        eventually(|| !processes_in(&temp).is_empty());
        sample.write("test_m.py", "mine");
        Ran::from(child.wait_with_output().unwrap()).exits(2, "was saved meanwhile");
        assert_eq!(sample.read("test_m.py"), "mine");
    }
}
