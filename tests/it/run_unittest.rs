//! `aqe run` on `python -m unittest` and on Django's own runner.

use crate::common::{Sample, assert_has, column, on_each_version, outcomes};

const SITE: &str = "--- manage.py
import os, sys
if __name__ == '__main__':
    os.environ.setdefault('DJANGO_SETTINGS_MODULE', 'settings')
    from django.core.management import execute_from_command_line
    execute_from_command_line(sys.argv)
--- settings.py
SECRET_KEY = 'x'
INSTALLED_APPS = ['django.contrib.contenttypes', 'django.contrib.auth', 'shop']
DATABASES = {'default': {'ENGINE': 'django.db.backends.sqlite3', 'NAME': 'shop.db'}}
TEST_RUNNER = 'shop.runner.Runner'
--- shop/__init__.py
--- shop/runner.py
from django.conf import settings
from django.test.runner import DiscoverRunner
class Runner(DiscoverRunner):
    def __init__(self, **options):
        settings.FROM_RUNNER = True
        super().__init__(**options)";

fn users(name: &str) -> String {
    format!(
        "--- shop/test_{name}.py
import os, time
from django.conf import settings
from django.contrib.auth.models import User
from django.test import TransactionTestCase, tag
class TestBase:
    pass
class Users(TestBase, TransactionTestCase):
    @tag('{name}')
    def test_{name}(self):
        User.objects.create(username='{name}')
        time.sleep(0.4)
        self.assertEqual(User.objects.count(), 1)
        self.assertTrue(settings.FROM_RUNNER)
        with open('{name}.pid', 'w') as file: file.write(str(os.getpid()))"
    )
}

#[test]
fn unittest_reports_every_kind_of_ending() {
    for sample in on_each_version(
        "--- tests/test_a.py
import os, unittest
class Cart(unittest.TestCase):
    def test_passes(self): pass
    def test_fails(self):
        print('some output')
        self.assertEqual(1, 2)
    def test_exits(self): os._exit(0)
    def test_spins(self):
        while True: pass
    @unittest.skip('later')
    def test_skips(self): pass
    @unittest.expectedFailure
    def test_known(self): self.fail()
    @unittest.expectedFailure
    def test_surprises(self): pass
    def test_parts(self):
        for n in (1, 2):
            with self.subTest(n=n): self.assertEqual(n, 1)
--- tests/test_b.py
import os, unittest
class Db(unittest.TestCase):
    @classmethod
    def setUpClass(cls): raise OSError('no db')
    def test_reads(self): pass
class Net(unittest.TestCase):
    def test_flaky(self):
        was_there = os.path.exists('mark')
        open('mark', 'w').close()
        assert was_there
--- tests/test_c.py
import missing",
    ) {
        for workers in [1, 2] {
            _ = std::fs::remove_file(sample.root.join("mark"));
            let ran = sample.aqe(&format!("run -f unittest --timeout 1500 --parallel {workers} -F json")).exits(1, "");
            let expected = [
                "Cart::test_exits failed",
                "Cart::test_fails failed",
                "Cart::test_known skipped",
                "Cart::test_parts failed",
                "Cart::test_passes passed",
                "Cart::test_skips skipped",
                "Cart::test_spins timedOut",
                "Cart::test_surprises failed",
                "Db::test_reads failed",
                "Net::test_flaky flaky",
                "tests/test_c.py failed",
            ];
            assert_eq!(outcomes(&ran.json()), expected);
            let failed = ran.json()["failedTests"].clone();
            let failure = failed.as_array().unwrap().iter().find(|it| it["name"] == "Cart::test_fails").unwrap();
            assert_eq!((&failure["line"], &failure["output"]), (&6.into(), &"some output\n".into()));
            assert_has(&column(&failed, "error").concat(), &["(n=2)", "no db", "No module named 'missing'"]);
        }
        assert_eq!(sample.outcomes("-f unittest tests/test_a.py::Cart::test_passes", 0), ["Cart::test_passes passed"]);
        assert_eq!(sample.json("run -f unittest --dry-run")["unit"], 11);
    }
}

#[test]
fn django_runs_in_parallel_under_its_own_runner_and_leaves_no_database() {
    for sample in on_each_version(&format!("{SITE}\n{}\n{}", users("a"), users("b"))) {
        assert!(sample.passes("python manage.py test"));
        for storage in ["", "DATABASES['default']['TEST'] = {'NAME': 'test.db'}"] {
            sample.write("settings.py", sample.read("settings.py") + storage);
            let report = sample.json("run --parallel 2 --retry 0");
            assert_eq!(outcomes(&report), ["Users::test_a passed", "Users::test_b passed"]);
            assert_eq!(
                (&report["framework"], &report["coverage"]["files"]["shop/test_b.py"]["pct"]),
                (&"unittest".into(), &100.0.into())
            );
            assert_ne!(sample.read("a.pid"), sample.read("b.pid"));
            assert!(!sample.passes("ls test*.db"));
        }
        assert_eq!(sample.outcomes("--tag b", 0), ["Users::test_b passed"]);
        assert_eq!(sample.outcomes("-- --exclude-tag b", 0), ["Users::test_a passed"]);
    }
}

#[test]
fn a_django_runners_own_verdict_stands() {
    let site = format!(
        "{SITE}\n    def suite_result(self, *_, **__):\n        print('too few tests')\n        return 1\n{}",
        users("a")
    );
    for sample in on_each_version(&site) {
        assert_has(&sample.aqe("run").exits(1, "").stdout, &["too few tests", "1 passed, 1 failed"]);
    }
}

#[test]
fn a_test_database_that_the_user_has_kept_is_not_destroyed() {
    let sample = Sample::of(&format!("{SITE}\n{}\n{}\n--- test.db\nkept", users("a"), users("b")));
    sample.write("settings.py", sample.read("settings.py") + "DATABASES['default']['TEST'] = {'NAME': 'test.db'}");
    assert_has(&sample.aqe("run").exits(1, "").stdout, &["deleting the test database"]);
    assert_eq!(sample.read("test.db"), "kept\n");
}

#[test]
fn pytests_files_in_a_django_project_go_to_pytest() {
    let sample = Sample::of(&format!("{SITE}\n{}\n--- shop/test_plain.py\ndef test_plain(): pass", users("a")));
    let report = sample.json("run --no-coverage");
    assert_eq!(outcomes(&report), ["Users::test_a passed", "test_plain passed"]);
    assert_eq!(report["framework"], "pytest,unittest");
}
