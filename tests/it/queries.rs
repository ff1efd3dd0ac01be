//! `aqe code` on the fixtures.

use crate::common::{Sample, assert_has, column};

#[test]
fn indexes_with_real_vectors_and_finds_by_meaning() {
    let shop = Sample::fixture("shop");
    let indexed = shop.json("code index .");
    assert_eq!((indexed["dimensions"].as_u64(), indexed["parsed"].as_u64()), (Some(768), Some(6)));
    assert_eq!(indexed["embedded"], indexed["vectors"]);
    // No word of the query is in the function.
    let found = shop.json("code search postage+fee --mode semantic");
    assert_eq!(column(&found["results"], "id")[0], "shop/cart.py::shipping");
    let again = shop.json("code index .");
    assert_eq!((again["parsed"].as_u64(), again["embedded"].as_u64()), (Some(0), Some(0)));
    assert_eq!(column(&shop.json("code similar parse_price")["results"], "id")[0], "shop/money.py::format_price");
}

#[test]
fn search_works_before_there_are_vectors_and_says_so() {
    let found = Sample::fixture("shop").json("code search fetch_rate");
    assert_eq!(found["mode"], "lexical");
    assert_eq!(column(&found["results"], "id")[0], "shop/rates.py::fetch_rate");
}

#[test]
fn an_exact_name_finds_its_definition_before_its_uses() {
    let sample = Sample::of(
        "--- a.py\nfrom limits import MAX_ROWS\ndef max_rows_left(rows):\n    return MAX_ROWS - MAX_ROWS * rows
--- limits.py\nMAX_ROWS = 5\n--- b.js\nfunction maxRowsLeft() {}",
    );
    let first = |arguments: &str| column(&sample.json(&format!("code search {arguments}"))["results"], "id").remove(0);
    assert_eq!(first("MAX_ROWS"), "limits.py");
    assert_eq!(first("max_rows_left"), "a.py::max_rows_left");
    assert_eq!(first("max_rows_left --language javascript"), "b.js::maxRowsLeft");
}

#[test]
fn search_embeds_what_was_edited() {
    let shop = Sample::fixture("shop");
    shop.json("code index .");
    shop.write("shop/zoo.py", "def feed_giraffe(leaves):\n    return leaves - 1\n");
    let found = shop.json("code search tall+animal --mode semantic");
    assert_eq!(column(&found["results"], "id")[0], "shop/zoo.py::feed_giraffe");
}

#[test]
fn hnsw_agrees_with_an_exact_scan_also_after_a_third_is_replaced() {
    for replaced in [0, 1500] {
        let recall = crate::synthetic::Synthetic::new(4500, replaced).unwrap().recall();
        assert!(recall >= 0.98, "{recall} with {replaced} replaced");
    }
}

#[test]
fn answers_about_calls_imports_and_impact() {
    let shop = Sample::fixture("shop");
    assert_eq!(column(&shop.json("code callers Cart.add")["results"], "id"), ["shop/receipts.py::gift_cart"]);
    assert_eq!(column(&shop.json("code callees convert")["results"], "id"), ["shop/rates.py::fetch_rate"]);
    assert_eq!(column(&shop.json("code deps shop/cart.py")["importedBy"], ""), ["shop/receipts.py"]);
    assert_eq!(column(&shop.json("code impact shop/money.py")["tests"], ""), ["tests/test_money.py"]);
    assert!(column(&shop.json("code impact shop/rates.py")["tests"], "").is_empty());
}

#[test]
fn the_context_is_filled_from_the_index() {
    let context: aqe::index::Context =
        serde_json::from_value(Sample::fixture("shop").json("code context shop/cart.py")).unwrap();
    let dependencies = context.dependencies;
    assert_eq!(dependencies.imported_by, ["shop/receipts.py"]);
    assert_eq!(dependencies.callees, ["shop/rates.py::fetch_rate"]);
    assert_eq!(dependencies.effects["convert"], [aqe::Effect::Network]);
    assert_eq!(dependencies.consumers[0].names, ["Cart", "convert", "shipping"]);
    assert!(format!("{:?}", dependencies.call_sites).contains("GIFT-WRAP"));
    assert!(context.similar_code.snippets.iter().any(|it| it.file == "shop/receipts.py"));
}

#[test]
fn names_in_diagrams_stay_text() {
    let sample = Sample::of("--- a\"];x.js\nimport './b.js';\n--- b.js\nimport './a\"];x.js';");
    assert_has(&sample.aqe("code export -F dot").ok().stdout, &["a\\\"];x.js"]);
    assert!(!sample.aqe("code export -F mermaid").ok().stdout.contains("a\"]"));
    assert_eq!(sample.json("code deps b.js")["cycles"].as_array().unwrap().len(), 1);
}

#[test]
fn bad_input_exits_2_with_its_cause() {
    let sample = Sample::of("--- a.py\ndef run(): pass\n--- b.py\ndef run(): pass");
    sample.aqe("code deps missing.py").exits(2, "missing.py");
    sample.aqe("code callers run").exits(2, "b.py::run");
    sample.aqe("code search x --limit 0").exits(2, "--limit");
    sample.write("aqe.toml", "[index]\nexclud = []\n");
    sample.aqe("code stats").exits(2, "exclud");
}
