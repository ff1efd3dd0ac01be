//! An index that has lived through changes equals a new one.

use std::fs;
use std::process::Stdio;

use aqe::{Index, Project};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::common::{Sample, column, eventually};

const PATHS: [&str; 9] =
    ["a.py", "b.py", "pkg/__init__.py", "pkg/a.py", "src/b.py", "a.ts", "b.ts", "b/index.ts", "tsconfig.json"];
const PYTHON: [&str; 17] = [
    "from flask import Blueprint\nbp = Blueprint('n', __name__, url_prefix=P)",
    "P = '/p'",
    "@bp.route('/f')\ndef v(): redirect('/p/f')",
    "def add(app):\n    app.add_url_rule('/g', view_func=f)",
    "add(bp)",
    "from django.urls import include, path\nurlpatterns = [path('c/', C.as_view()), path('a/', include('a'))]",
    "T = [f, C]",
    "def f(): pass",
    "class C:\n    def m(self): return self.n()\n    def n(self): pass",
    "from a import *",
    "from b import f, C",
    "from .a import C",
    "import pkg\npkg.C().m()",
    "class D(C):\n    def n(self): f()",
    "def g(x: C):\n    x.n()",
    "def h(thing):\n    thing.m()",
    "__all__ = ['f']",
];
const SCRIPT: [&str; 11] = [
    "import express from 'express'; export const app = express();",
    "import { app, w } from './a'; app.get('/x', w);",
    "export const w = memo(f);",
    "export function add(app) { app.post('/y', f); }",
    "export function f() {}",
    "export class C { m() { this.n(); } n() {} }",
    "export * from './a';",
    "import { f, C } from './b';",
    "import { f as g } from '@/a'; g();",
    "export class D extends C { n() { f(); } }",
    "new C().m();",
];
const CONFIGS: [&str; 2] = ["{}", r#"{"compilerOptions": {"paths": {"@/*": ["./*"]}}}"#];

#[derive(Debug, Clone)]
enum Change {
    Write(usize, Vec<usize>),
    Move(usize, usize),
    Delete(usize),
}

fn change() -> impl Strategy<Value = Change> {
    let path = || 0..PATHS.len();
    prop_oneof![
        6 => (path(), prop::collection::vec(0..187usize, 0..8)).prop_map(|(at, lines)| Change::Write(at, lines)),
        1 => (path(), path()).prop_map(|(from, to)| Change::Move(from, to)),
        1 => path().prop_map(Change::Delete),
    ]
}

fn export(sample: &Sample, state: &str) -> serde_json::Value {
    let project = Project::discover(&sample.root).unwrap().with_state_dir(sample.outside(state));
    let index = Index::open(project).unwrap();
    serde_json::json!([index.export("").unwrap(), index.routes("").unwrap(), index.unused("").unwrap()])
}

proptest! {
    #![proptest_config(Config { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_sequence_of_changes_gives_a_fresh_index(changes in prop::collection::vec(change(), 8..20)) {
        let sample = Sample::of("");
        for (step, change) in changes.iter().enumerate() {
            match change {
                Change::Write(at, lines) => {
                    let pool: &[&str] = if PATHS[*at].ends_with(".py") { &PYTHON } else { &SCRIPT };
                    let code: String = lines.iter().map(|line| format!("{}\n", pool[line % pool.len()])).collect();
                    sample.write(PATHS[*at], if PATHS[*at].ends_with(".json") { CONFIGS[lines.len() % 2] } else { &code });
                }
                Change::Move(from, to) => _ = fs::rename(sample.root.join(PATHS[*from]), sample.root.join(PATHS[*to])),
                Change::Delete(at) => _ = fs::remove_file(sample.root.join(PATHS[*at])),
            }
            prop_assert_eq!(export(&sample, "kept"), export(&sample, &format!("fresh {step}")));
        }
    }
}

#[test]
fn watch_follows_saves() {
    let sample = Sample::of("--- a.py\ndef f(): pass");
    let log = sample.outside("log");
    let mut watcher = sample
        .aqe_command("code index --no-embed --watch")
        .stdout(fs::File::create(&log).unwrap())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    eventually(|| fs::read_to_string(&log).unwrap().contains("1 files"));
    sample.write("new/b.py", "from a import f\nf()\n");
    eventually(|| fs::read_to_string(&log).unwrap().contains("2 files"));
    watcher.kill().unwrap();
    watcher.wait().unwrap();
    assert_eq!(column(&sample.json("code callers f")["results"], "id"), ["new/b.py"]);
}
