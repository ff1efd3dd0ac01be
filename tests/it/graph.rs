//! Which imports and calls the graph finds.

use crate::common::Sample;

#[track_caller]
pub fn check(kind: &str, files: &str, expected: &[&str]) {
    let export = Sample::of(files).json("code export");
    let edge = |it: &serde_json::Value| format!("{} > {}", it["from"].as_str().unwrap(), it["to"].as_str().unwrap());
    let mut found: Vec<String> = export[kind].as_array().unwrap().iter().map(edge).collect();
    found.dedup();
    assert_eq!(found, expected);
}

#[test]
fn python_imports_in_a_src_layout() {
    let files = "--- pyproject.toml
--- src/app/__init__.py
from .core import run
--- src/app/core.py
import importlib
from . import util
def run(): importlib.import_module('app.plugins.csv')
--- src/app/util.py
--- src/app/plugins/csv.py
import csv
--- tests/test_app.py
from app import run";
    let expected = [
        "src/app/__init__.py > src/app/core.py",
        "src/app/core.py > src/app/plugins/csv.py",
        "src/app/core.py > src/app/util.py",
        "tests/test_app.py > src/app/__init__.py",
    ];
    check("imports", files, &expected);
}

#[test]
fn an_object_with_a_declared_type_keeps_its_own_methods() {
    let files =
        "--- a.ts\ntype Api = { line: () => string };\nconst api: Api = { line: () => '' };\nexport default api;
--- b.ts\nimport api from './a';\nconst line = api.line;\nline();";
    check("calls", files, &["b.ts > a.ts::api.line"]);
}

#[test]
fn two_python_modules_of_one_name_stay_apart() {
    let files = "--- a/pyproject.toml\n--- a/util.py\n--- a/main.py\nimport util\n--- b/pyproject.toml\n--- b/util.py\n--- b/main.py\nimport util";
    check("imports", files, &["a/main.py > a/util.py", "b/main.py > b/util.py"]);
}

#[test]
fn script_imports_through_paths_workspaces_and_js_endings() {
    let files = r#"--- base.json
{ "compilerOptions": { "baseUrl": ".", "paths": { "@/*": ["src/*"] } } }
--- tsconfig.json
{ /* shared */ "extends": "./base.json", }
--- packages/ui/package.json
{ "name": "@acme/ui", "exports": { ".": "./button.ts" } }
--- packages/ui/button.ts
--- src/main.ts
import "@/a"; import type { B } from "./b.js"; import "@acme/ui"; const c = require("./c");
--- src/a.ts
--- src/b.ts
--- src/c/index.js"#;
    check(
        "imports",
        files,
        &[
            "src/main.ts > packages/ui/button.ts",
            "src/main.ts > src/a.ts",
            "src/main.ts > src/b.ts",
            "src/main.ts > src/c/index.js",
        ],
    );
}

#[test]
fn python_calls_follow_types_not_names() {
    let files = "--- m.py
class Base:
    def save(self): pass
class Store(Base):
    def get(self): super().save()
class Other:
    def get(self): pass
def make() -> Store: ...
def use(options: dict):
    options.get('a')
    make().get()";
    check(
        "calls",
        files,
        &["m.py::Store.get > m.py::Base.save", "m.py::use > m.py::Store.get", "m.py::use > m.py::make"],
    );
}

#[test]
fn a_fixture_gives_its_type_to_the_test() {
    let files = "--- db.py\nclass Db:\n    def open(self): pass
--- conftest.py\nimport pytest\nfrom db import Db\n@pytest.fixture\ndef db(): return Db()
--- test_db.py\ndef test_it(db): db.open()";
    check("calls", files, &["conftest.py::db > db.py::Db", "test_db.py::test_it > db.py::Db.open"]);
}

#[test]
fn script_calls_pass_barrels_and_jsx() {
    let files = "--- parts.tsx\nexport function Button() {}\nexport default function () {}
--- index.ts\nexport { Button as Knob, default as helper } from './parts';
--- page.tsx\nimport { Knob, helper } from '.';\nconst Page = () => { helper(); return <Knob />; };";
    check("calls", files, &["page.tsx::Page > parts.tsx::Button", "page.tsx::Page > parts.tsx::default"]);
}

#[test]
fn an_object_may_be_spread_into_itself() {
    let files =
        "--- a.js\nfunction done() {}\nfunction retry(options) { options = { done, ...options }; options.done(); }";
    check("calls", files, &["a.js::retry > a.js::done"]);
}

#[test]
fn an_override_is_linked_only_where_the_caller_runs_on_its_class() {
    let files = "--- m.py
class Base:
    def run(self): self.step()
    def step(self): pass
class Keeps(Base):
    def step(self): pass
class Replaces(Base):
    def run(self): pass
    def step(self): pass";
    check("calls", files, &["m.py::Base.run > m.py::Base.step", "m.py::Base.run > m.py::Keeps.step"]);
}

#[test]
fn a_call_with_very_many_overrides_goes_to_the_base_and_is_still_their_caller() {
    let heirs: String = (0..13).map(|at| format!("class N{at}(Node):\n    def value(self): return {at}\n")).collect();
    let files =
        format!("--- m.py\nclass Node:\n    def value(self): return None\n{heirs}def show(node: Node): node.value()");
    check("calls", &files, &["m.py::show > m.py::Node.value"]);
    assert_eq!(Sample::of(&files).json("code callers N7.value")["results"][0]["id"], "m.py::show");
}

#[test]
fn an_inherited_fixture_gets_the_fixtures_of_the_class_that_asks() {
    let files = "--- m.py\nclass A:\n    def go(self): pass\nclass B:\n    def go(self): pass
--- test_m.py\nimport pytest\nfrom m import A, B
class TestA:
    @pytest.fixture
    def kind(self): return A
    @pytest.fixture
    def thing(self, kind): return kind()
class TestB(TestA):
    @pytest.fixture
    def kind(self): return B
    def test_go(self, thing): thing.go()";
    assert_eq!(Sample::of(files).json("code callers A.go")["results"], serde_json::json!([]));
    assert_eq!(Sample::of(files).json("code callers B.go")["results"][0]["id"], "test_m.py::TestB.test_go");
}

#[test]
fn components_have_their_scripts_and_their_markup_read() {
    let files = "--- package.json\n{\"devDependencies\": {\"@sveltejs/kit\": \"2\"}}
--- src/lib/money.ts\nexport function format(cents: number) {}
--- src/Price.vue
<template>\n  <price-tag :text=\"label(1)\" />\n</template>\n<!-- <script>gone()</script> -->
<script setup lang=\"ts\" generic=\"T extends Array<number>\">
import PriceTag from './Tag.svelte';\nimport { format } from './lib/money';\nfunction label(cents: number) { return format(cents); }\n</script>
--- src/Tag.svelte\n<script>\n  import { format } from '$lib/money';\n</script>\n<b>{format(1)}</b>\n<style>b { color: format(red) }</style>";
    let export = Sample::of(files).json("code export");
    let calls: Vec<String> = export["calls"]
        .as_array()
        .unwrap()
        .iter()
        .map(|call| format!("{} {} {}", call["from"], call["line"], call["to"]).replace('"', ""))
        .collect();
    let expected = [
        "src/Price.vue 2 src/Price.vue::label",
        "src/Price.vue 2 src/Tag.svelte",
        "src/Price.vue::label 8 src/lib/money.ts::format",
        "src/Tag.svelte 4 src/lib/money.ts::format",
    ];
    assert_eq!(calls, expected);
}

#[test]
fn flow_and_export_attributes_hide_nothing() {
    let files = "--- a.js\n// @flow
import typeof Thing from './b';\nimport { last } from './b';
type Options = {|\n  +each: (string, ?number) => void,\n  ...Base,\n|};
export function first<T: {+id: string}>(items: ?Array<T>, options: {size?: number, ...}): ?T { return last((items: any)); }
--- b.js\nexport { last } from './c.js' with { type: 'script' };\n--- c.js\nexport function last() {}";
    check("calls", files, &["a.js::first > c.js::last"]);
}
