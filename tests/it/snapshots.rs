//! What aqe writes for the fixtures, so that a change of output shows in a diff. `INSTA_UPDATE=always` accepts one.

use crate::common::Sample;

/// A second `--write` finds the first one's file in the project, and must still give the same bytes.
#[track_caller]
fn check(name: &str, sample: &Sample, arguments: &str) {
    let write = || sample.json(&format!("test generate {arguments} --write"))["files"][0]["code"].clone();
    let code = write();
    insta::assert_snapshot!(name, code.as_str().unwrap());
    assert_eq!(write(), code);
}

#[test]
fn pytest() {
    check("pytest_cart", &Sample::fixture("shop"), "shop/cart.py");
    check("pytest_receipts", &Sample::fixture("shop"), "shop/receipts.py");
}

#[test]
fn django() {
    check("django", &Sample::fixture("django-site"), "tickets/views.py");
}

#[test]
fn flask() {
    check("flask", &Sample::fixture("flask-app"), "notes/store.py");
}

#[test]
fn scripts() {
    let sample = Sample::fixture("storefront").with_node_modules();
    check("vitest", &sample, "src/basket.ts -f vitest");
    for framework in ["jest", "mocha"] {
        let sample = Sample::fixture("storefront").with_node_modules();
        sample.write("package.json", "{}");
        check(framework, &sample, &format!("lib/release.cjs -f {framework}"));
    }
}
