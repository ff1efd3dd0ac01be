//! `aqe code unused`, and what `gaps` leaves out.

use crate::common::{Sample, column};

#[track_caller]
fn unused(files: &str) -> Vec<String> {
    column(&Sample::of(files).json("code unused")["results"], "id")
}

#[test]
fn a_python_program_is_entered_by_scripts_routes_settings_and_templates() {
    let files = "--- pyproject.toml\n[build-system]\n[project.scripts]\nshop = 'shop.cli:main'
--- shop/__init__.py
--- shop/settings.py\nMIDDLEWARE = ['shop.cli.Timer']
--- shop/page.html\n{{ order.label }}
--- shop/cli.py
import json
from flask import Flask
app = Flask(__name__)
class Timer:
    def finish(self): pass
class Sink:
    def receive(self): pass
class Order:
    def label(self): pass
    def total(self): pass
    def archive(self): pass
def main(order):
    json.register(Sink())
    Order()
    order.total()
@app.route('/')
def home(): pass
def only_tested(): helper()
def helper(): only_tested()
class Old:
    def method(self): pass
--- tests/test_cli.py\nfrom shop.cli import only_tested\ndef test_it(): only_tested()\ndef spare(): pass";
    let expected = ["Order.archive", "only_tested", "helper", "Old"].map(|name| format!("shop/cli.py::{name}"));
    assert_eq!(unused(files), expected);
    assert_eq!(column(&Sample::of(files).json("code unused")["results"][1]["tests"], ""), ["tests/test_cli.py"]);
}

#[test]
fn a_librarys_public_names_are_used() {
    let files = "--- pyproject.toml\n[build-system]
--- lib/__init__.py\nfrom ._core import offered
--- lib/_core.py\ndef offered(): pass\ndef hidden(): pass
--- lib/text.py\ndef slug(): pass\ndef _spare(): pass
--- js/package.json\n{\"name\": \"js\", \"exports\": {\".\": \"./dist/index.mjs\"}}
--- js/src/index.ts\nexport * from './all';\nexport { one } from './some';
--- js/src/all.ts\nexport class Cart { add() {} }
--- js/src/some.ts\nexport const one = () => {};\nexport const two = () => {};";
    assert_eq!(unused(files), ["js/src/some.ts::two", "lib/_core.py::hidden", "lib/text.py::_spare"]);
}

#[test]
fn an_export_is_no_use_and_a_lazy_import_is() {
    let files = "--- package.json\n{\"private\": true}
--- src/main.tsx\nimport { Table, type Row } from './table';\nconst rows: Row[] = [];\nrender(<Table page={() => import('./page')} />);
--- src/page.tsx\nexport default function Page() {}
--- src/table.tsx
import { forwardRef } from 'react';
interface Row {}
const Table = forwardRef(() => null);
const Footer = forwardRef(() => <Cell />);
Footer.displayName = 'Footer';
function Cell() {}
export { Table, Footer, Row };";
    assert_eq!(unused(files), ["src/table.tsx::Footer", "src/table.tsx::Cell"]);
}

#[test]
fn gaps_leaves_out_mocks_and_helpers() {
    let files = "--- src/cart.ts\nexport function total() {}\n--- src/testing/data.ts\nexport function makeCart() {}
--- src/handlers.ts\nimport { http } from 'msw';\nexport function answer() {}\n--- src/cart.stories.ts\nexport function Empty() {}";
    assert_eq!(column(&Sample::of(files).json("test gaps")["results"], "id"), ["src/cart.ts::total"]);
}

#[test]
fn what_a_bundler_or_a_template_may_load_is_used() {
    let files = "--- package.json\n{\"private\": true}
--- src/main.ts\nimport * as icons from './icons';\nimport Card from '~parts/Card';\nimport './App.vue';\nicons[name]();\nimport.meta.glob('./views/*.ts');
--- src/icons.ts\nexport function Star() {}\n--- src/views/home.ts\nexport default function () {}
--- src/parts/Card.ts\nexport default function Card() {}\n--- src/spare.ts\nexport function spare() {}
--- src/App.vue\n<script setup>\nconst vFocus = { mounted() {} };\nfunction close() {}\n</script>\n<template><input v-focus :close /></template>
--- app.py\nfrom flask import Flask\ndef create_app():\n    app = Flask(__name__)\n    app.add_url_rule('/', view_func=print)";
    assert_eq!(unused(files), ["src/spare.ts::spare"]);
}
