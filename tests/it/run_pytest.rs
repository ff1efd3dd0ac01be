//! `aqe run` gives pytest's own verdict, on the oldest and the newest pytest.

use crate::common::{NEWEST, Sample, assert_has, on_each_version};

const FLAKY: &str = "import os
def test_flaky():
    was_there = os.path.exists('mark')
    open('mark', 'w').close()
    assert was_there";
/// Two files that are slow enough for each to get a worker, and note which process ran them.
const TWO_FILES: &str =
    "--- test_a.py\nimport os, time\ndef test_a():\n    time.sleep(0.3)\n    open('a.pid', 'w').write(str(os.getpid()))
--- test_b.py\nimport os, time\ndef test_b():\n    time.sleep(0.3)\n    open('b.pid', 'w').write(str(os.getpid()))";

fn was_split(sample: &Sample) -> bool {
    sample.read("a.pid") != sample.read("b.pid")
}

#[test]
fn runs_again_from_its_own_and_pytests_bytecode() {
    for sample in on_each_version(TWO_FILES) {
        for _ in 0..2 {
            assert_eq!(sample.outcomes("--parallel 2", 0), ["test_a passed", "test_b passed"]);
            assert!(was_split(&sample));
            std::fs::remove_dir_all(sample.root.join("__pycache__")).unwrap();
        }
        sample.aqe("run").ok();
        assert!(sample.passes("pytest"));
    }
}

#[test]
fn a_coverage_floor_stands_on_whole_runs_and_behind_a_flaky_test() {
    for sample in on_each_version(&format!(
        "--- pytest.ini\n[pytest]\naddopts = --cov=shop --cov-fail-under=100\npythonpath = .
--- shop.py\ndef a():\n    return 1\ndef b():\n    return 2\ndef unused():\n    return 3
--- test_a.py\nimport shop, time\ndef test_a(): time.sleep(0.3); shop.a()
--- test_b.py\nimport shop, time\ndef test_b(): time.sleep(0.3); shop.b()\n--- test_flaky.py\n{FLAKY}"
    )) {
        assert_has(
            &sample.aqe("run --parallel 2").exits(1, "").stdout,
            &["FLAKY test_flaky", "Total coverage: 83.33%"],
        );
        assert!(!sample.passes("pytest"));
        sample.aqe("run test_a.py").ok();
        sample.aqe("run --no-coverage").ok();
        sample.write("shop.py", "def a():\n    return 1\ndef b():\n    return 2\n");
        assert_eq!(sample.json("run --parallel 2")["coverage"]["total"]["pct"], 100.0);
    }
}

#[test]
fn a_session_hook_sees_every_test_and_a_flaky_one_does_not_hide_its_verdict() {
    for sample in on_each_version(&format!(
        "{TWO_FILES}\n--- test_flaky.py\n{FLAKY}\n--- conftest.py\nimport pytest\nseen = []
@pytest.fixture(autouse=True)\ndef count(): seen.append(1)
def pytest_sessionfinish(session):\n    if len(seen) == 3:\n        print('three leaks')\n        session.exitstatus = 1"
    )) {
        assert_has(&sample.aqe("run --parallel 2").exits(1, "").stdout, &["outside its tests", "three leaks", "(1 flaky)"]);
        assert!(!was_split(&sample));
    }
}

#[test]
fn a_test_that_depends_on_a_flaky_one_still_runs() {
    for sample in on_each_version(&format!(
        "--- with-all-plugins\n--- pytest.ini\n[pytest]\naddopts = -p no:randomly
--- test_a.py\n{FLAKY}\nimport pytest\npytestmark = pytest.mark.dependency(name='first', scope='session')
--- test_b.py\nimport pytest\n@pytest.mark.dependency(depends=['first'], scope='session')\ndef test_second(): assert False"
    )) {
        assert_eq!(sample.outcomes("--parallel 2", 1), ["test_flaky flaky", "test_second failed"]);
    }
}

#[test]
fn a_shuffled_suite_has_one_order_in_all_its_starts() {
    for sample in on_each_version(&format!(
        "{TWO_FILES}\n--- with-all-plugins\n--- pytest.ini\n[pytest]\naddopts = -p no:dependency
--- test_c.py\nimport random\ndef test_draws():\n    print(random.random(), file=open('drawn', 'a'))\n    assert False"
    )) {
        sample.aqe("run --parallel 2").exits(1, "Shuffling with seed");
        let drawn = sample.read("drawn");
        assert_eq!(drawn, format!("{}\n", drawn.lines().next().unwrap()).repeat(3));
    }
}

#[test]
fn a_suite_that_would_notice_a_fork_is_not_split() {
    let conftests = [
        "import os\nDATABASE = os.environ.get('PYTEST_XDIST_WORKER', 'main')",
        "def pytest_configure(config):\n    config.is_first = not hasattr(config, 'workerinput')",
        "import socket\nKEPT = socket.socketpair()",
        "import ctypes\nlibc = ctypes.CDLL(None)\nlibc.pthread_create(ctypes.byref(ctypes.c_ulong()), None, libc.pause, None)",
        "def pytest_collection_modifyitems(items): items.reverse()",
    ];
    for sample in on_each_version(TWO_FILES) {
        for conftest in conftests {
            sample.write("conftest.py", conftest);
            sample.aqe("run --parallel 2 --no-coverage").ok();
            assert!(!was_split(&sample), "{conftest}");
        }
        sample.write("conftest.py", "import pytest\ndef pytest_collection_modifyitems(items):\n    for item in items: item.add_marker(pytest.mark.xdist_group('db'))");
        sample.aqe("run --parallel 2 --no-coverage").ok();
        assert!(!was_split(&sample));
    }
}

#[test]
fn workers_have_their_own_output_and_a_fresh_folder_to_meet_in() {
    let test = "import logging, multiprocessing, time
def test_NAME(tmp_path_factory, capfd):
    (tmp_path_factory.getbasetemp().parent / 'NAME').mkdir()
    with multiprocessing.get_context('METHOD').Pool(1) as pool:
        assert pool.map_async(abs, [-1]).get(20) == [1]
def test_prints_NAME():
    logging.getLogger('shop').error('from NAME')
    time.sleep(0.3)
    assert False";
    for sample in on_each_version(&format!(
        "--- conftest.py\nimport logging, sys\nlogger = logging.getLogger('shop')\nlogger.propagate = False\nlogger.addHandler(logging.StreamHandler(sys.stderr))
--- test_a.py\n{}\n--- test_b.py\n{}",
        test.replace("NAME", "a").replace("METHOD", "spawn"),
        test.replace("NAME", "b").replace("METHOD", "forkserver")
    )) {
        for _ in 0..2 {
            let failed = sample.aqe("run --parallel 2 --retry 0 -F json").exits(1, "").json()["failedTests"].clone();
            assert_eq!(crate::common::column(&failed, "name"), ["test_prints_a", "test_prints_b"]);
            let output = crate::common::column(&failed, "output");
            assert!(output[0].starts_with("from a\n") && !output[0].contains("from b") && output[1].starts_with("from b\n"), "{output:?}");
        }
    }
}

#[test]
fn a_project_that_asks_for_xdist_gets_it() {
    for sample in on_each_version(&format!(
        "--- pytest.ini\n[pytest]\naddopts = -n 2 --dist loadgroup\n--- conftest.py\nimport os\nWORKER = os.environ.get('PYTEST_XDIST_WORKER')
--- shop.py\ndef a():\n    return 1\n--- test_flaky.py\n{FLAKY}\n--- test_a.py\nimport conftest, pytest, shop
@pytest.mark.xdist_group('db')\ndef test_worker(worker_id): assert conftest.WORKER == worker_id and shop.a()\ndef test_fails(): assert False"
    )) {
        let report = sample.aqe("run -F json").exits(1, "").json();
        assert_eq!(crate::common::outcomes(&report), ["test_fails failed", "test_flaky flaky", "test_worker passed"]);
        assert_eq!(report["coverage"]["files"]["shop.py"]["pct"], 100.0);
        sample.write("test_a.py", "import os\ndef test_exits(): os._exit(1)\ndef test_after(): pass");
        assert_eq!(sample.outcomes("test_a.py", 1), ["test_after passed", "test_exits failed"]);
    }
}

#[test]
fn splitting_fails_no_test_even_without_retries() {
    for sample in on_each_version(
        "--- test_a.py\ndef test_other(): pass\n--- test_b.py\nimport os\ndef test_alone(): assert 'PYTEST_XDIST_WORKER' not in os.environ",
    ) {
        assert_eq!(sample.outcomes("--retry 0", 0), ["test_alone passed", "test_other passed"]);
        sample.write("test_c.py", FLAKY);
        assert_eq!(sample.outcomes("--retry 0", 1), ["test_alone passed", "test_flaky failed", "test_other passed"]);
    }
}

#[test]
fn arguments_pass_through_and_a_bad_one_gets_pytests_words() {
    for sample in on_each_version(TWO_FILES) {
        assert_eq!(sample.outcomes("-- -k test_b", 0), ["test_b passed"]);
        assert_has(&sample.aqe("run -- --nonsense").exits(1, "").stdout, &["unrecognized arguments: --nonsense"]);
    }
}

#[test]
fn what_pytest_9_has_added_counts() {
    let sample = Sample::of(
        "--- .pytest.toml\n[pytest]\nmax_warnings = '1'\n--- test_a.py\nimport warnings\ndef test_a(): warnings.warn('one')
--- test_b.py\nimport warnings\ndef test_b(): warnings.warn('two')",
    )
    .on(&NEWEST);
    assert!(!sample.passes("pytest"));
    assert_has(&sample.aqe("run --parallel 2").exits(1, "").stdout, &["2 > 1"]);
    sample.write(
        "test_b.py",
        "def test_b(subtests):\n    for n in (1, 2):\n        with subtests.test(n=n): assert n == 1",
    );
    assert_has(&sample.aqe("run").exits(1, "").stdout, &["FAILED test_b", "n=2", "1 passed, 1 failed"]);
}
