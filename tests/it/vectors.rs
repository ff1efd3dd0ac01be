//! The model's files, and embedding that is interrupted.

use std::path::Path;
use std::process::Stdio;

use crate::common::{Ran, Sample, column, eventually, signal};

#[test]
fn a_model_from_the_users_folder_takes_over_and_is_recorded() {
    let shop = Sample::fixture("shop");
    let vectors = shop.json("code index")["vectors"].clone();
    let findings = shop.aqe("doctor -F json").json();
    let detail =
        findings["results"].as_array().unwrap().iter().find(|it| it["name"] == "model").unwrap()["detail"].clone();
    let cached = Path::new(detail.as_str().unwrap().split_once(" at ").unwrap().1);
    for name in ["model.onnx", "tokenizer.json"] {
        shop.write(&format!("mine/{name}"), std::fs::read(cached.with_file_name(name)).unwrap());
    }
    shop.write("aqe.toml", "[model]\npath = 'mine'\n");
    assert_eq!(shop.json("code search postage+fee")["mode"], "lexical");
    let indexed = shop.json("code index");
    assert_eq!((&indexed["model"], &indexed["embedded"]), (&"mine".into(), &vectors));
    assert_eq!(
        column(&shop.json("code search postage+fee --mode semantic")["results"], "id")[0],
        "shop/cart.py::shipping"
    );
}

#[test]
fn without_the_model_the_graph_stands_and_index_exits_3() {
    let shop = Sample::fixture("shop");
    let mut command = shop.aqe_command("code index .");
    Ran::from(command.env("AQE_MODEL_DIR", shop.outside("no model")).output().unwrap()).exits(3, "no model");
    let stats = shop.json("code stats");
    assert_eq!((stats["files"].as_u64(), stats["vectors"].as_u64()), (Some(6), Some(0)));
}

#[test]
fn ctrl_c_keeps_the_vectors_that_are_done_and_search_works_meanwhile() {
    const CHUNKS: u64 = 20_000;
    let sample = Sample::of("--- zoo.py\ndef feed_giraffe(leaves): return leaves - 1");
    sample.write("many.py", (1..CHUNKS).map(|at| format!("def step_{at}(): ...\n")).collect::<String>());
    let vectors = || sample.json("code stats")["vectors"].as_u64().unwrap();
    let mut child = sample.aqe_command("code index").stdout(Stdio::null()).spawn().unwrap();
    eventually(|| vectors() > 0);
    let seen = vectors();
    signal(&child, "INT");
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert!((seen..CHUNKS).contains(&vectors()));
    let found = sample.json("code search giraffe");
    assert!(found["pending"].as_u64() > Some(0));
    assert_eq!(column(&found["results"], "id")[0], "zoo.py::feed_giraffe");
}
