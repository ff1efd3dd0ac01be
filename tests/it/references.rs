//! Functions as values, what wrappers make, and the callers of libraries.

use crate::common::{Sample, column};
use crate::graph::check;

/// Each result as `id kind`.
#[track_caller]
pub fn ties(sample: &Sample, query: &str) -> Vec<String> {
    let results = &sample.json(&format!("code {query}"))["results"];
    column(results, "id").into_iter().zip(column(results, "kind")).map(|(id, kind)| format!("{id} {kind}")).collect()
}

#[test]
fn python_functions_are_passed_stored_and_asked_for_by_name() {
    let files = "--- m.py
from django.dispatch import receiver
from fastapi import Depends
def key(row): pass
def session(): pass
TABLE = {'key': key}
def ordered(rows, db=Depends(session)): return sorted(rows, key=key)
@receiver('saved')
def notify(): pass
--- conftest.py\nimport pytest\n@pytest.fixture\ndef db(): pass\n@pytest.fixture\ndef clock(): pass
--- test_m.py\nimport pytest\nimport m
@pytest.mark.usefixtures('clock')
@pytest.mark.parametrize('function', [m.ordered])
def test_it(function, db): function([])";
    let expected = [
        "m.py > m.py::key",
        "m.py > m.py::notify",
        "m.py::ordered > m.py::key",
        "m.py::ordered > m.py::session",
        "test_m.py::test_it > conftest.py::clock",
        "test_m.py::test_it > conftest.py::db",
        "test_m.py::test_it > m.py::ordered",
    ];
    check("references", files, &expected);
    let sample = Sample::of(files);
    assert_eq!(ties(&sample, "callers ordered"), ["test_m.py::test_it call"]);
    assert_eq!(ties(&sample, "callers key --depth 2 --no-tests"), ["m.py reference", "m.py::ordered reference"]);
    assert_eq!(column(&sample.json("code impact session")["tests"], ""), ["test_m.py"]);
}

#[test]
fn what_a_factory_or_wrapper_makes_is_a_symbol_and_hides_nothing() {
    let sample = Sample::of(
        "--- lib.tsx
import { memo } from 'react';\nimport { create } from 'zustand';\nimport { configure } from 'auth';
const catchAsync = (handler) => (...all) => handler(...all).catch(all[2]);
function save() {}
export const useUser = create((set) => ({ login: () => save() }));
export const { useLogin } = configure({});
export const remove = catchAsync(async () => { save(); });
const doubled = [1].map((each) => each * 2);
function Row() {}
export default memo(Row);
--- page.tsx
import Line, { useUser, useLogin, remove } from './lib';
export function Page() { useUser(); useLogin(); return <Line onClick={remove} />; }",
    );
    assert_eq!(ties(&sample, "callers save"), ["lib.tsx::useUser call", "lib.tsx::remove call"]);
    assert_eq!(ties(&sample, "callers Row"), ["lib.tsx::default reference", "page.tsx::Page call"]);
    for (name, kind) in
        [("useUser", "call"), ("useLogin", "call"), ("lib.tsx::default", "call"), ("remove", "reference")]
    {
        assert_eq!(ties(&sample, &format!("callers {name}")), [format!("page.tsx::Page {kind}")]);
    }
    sample.aqe("code callers doubled").exits(2, "no symbol");
}

#[test]
fn a_librarys_function_has_callers_and_a_shared_name_is_ambiguous() {
    let sample = Sample::of(
        "--- a.js\nconst bcrypt = require('bcryptjs');\nfunction register() { return bcrypt.hash('x'); }\nfunction verify() {}
--- b.js\nimport { hash, verify } from 'argon2';\nexport function reset() { hash('x'); verify('x'); }",
    );
    assert_eq!(ties(&sample, "callers bcrypt.hash"), ["a.js::register call"]);
    assert_eq!(ties(&sample, "callers argon2.hash"), ["b.js::reset call"]);
    sample.aqe("code callers hash").exits(2, "argon2.hash\n  bcryptjs.hash");
    sample.aqe("code callers verify").exits(2, "a.js::verify\n  argon2.verify");
}

#[test]
fn parts_of_components_and_their_methods_are_found() {
    let sample = Sample::of(
        "--- parts.tsx\nfunction Tab() {}\nfunction Header() {}\nexport function Tabs() {}\nTabs.Tab = Tab;\nexport const Card = Object.assign(Tabs, { Header });
--- App.tsx\nimport { Card, Tabs } from './parts';\nconst App = () => [<Tabs.Tab />, <Card.Header />];
--- Go.vue\n<template><a @click=\"go\" /></template>\n<script>export default { methods: { go() {} } };</script>",
    );
    assert_eq!(ties(&sample, "callees App"), ["parts.tsx::Tab call", "parts.tsx::Header call"]);
    assert_eq!(ties(&sample, "callers go"), ["Go.vue reference"]);
}
