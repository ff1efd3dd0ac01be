//! Each stage on small and large inputs, and the control against the graph on the fixtures.

#[path = "../tests/it/synthetic.rs"]
mod synthetic;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{fs, hint};

use aqe::generate::{GenerateOptions, generate};
use aqe::index::{SearchOptions, UpdateOptions};
use aqe::run::{RunOptions, run};
use aqe::search::Sought;
use aqe::{Index, Project};
use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};

const REPO: &str = env!("CARGO_MANIFEST_DIR");

/// A project of so many copies of both fixtures, each with words of its own so that none is embedded for free.
fn copies(count: usize) -> (tempfile::TempDir, Index) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("aqe.toml"), "").unwrap();
    let fixtures = Path::new(REPO).join("fixtures");
    let files = ignore::Walk::new(&fixtures).flatten().filter(|it| it.depth() > 1 && it.path().is_file());
    for file in files {
        for copy in 0..count {
            let target = folder.path().join(format!("copy{copy}")).join(file.path().strip_prefix(&fixtures).unwrap());
            let word: String = copy.to_string().bytes().map(|digit| char::from(digit + 49)).collect();
            let text = fs::read_to_string(file.path()).unwrap();
            fs::create_dir_all(target.parent().unwrap()).unwrap();
            fs::write(target, if copy == 0 { text } else { text.replace("cents", &format!("cents_{word}z")) }).unwrap();
        }
    }
    let index = Index::open(Project::discover(folder.path()).unwrap()).unwrap();
    (folder, index)
}

fn python() -> Option<PathBuf> {
    let tools = Command::new(format!("{REPO}/scripts/tools")).output().unwrap().stdout;
    Some(Path::new(String::from_utf8(tools).unwrap().trim()).join("venv/bin/python"))
}

fn indexing(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("index");
    for count in [20, 200] {
        let ((folder, index), graph) = (copies(count), UpdateOptions { no_embed: true, ..UpdateOptions::default() });
        group.throughput(Throughput::Elements(index.stats().unwrap().files as u64));
        let mut time = |name: &str, work: &mut dyn FnMut()| {
            _ = group.bench_function(BenchmarkId::new(name, count), |it| it.iter(&mut *work))
        };
        time("parse and resolve", &mut || drop(index.update(&UpdateOptions { full: true, ..graph.clone() }).unwrap()));
        time("no change", &mut || drop(index.update(&graph).unwrap()));
        time("resolve after one edit", &mut || {
            fs::write(
                folder.path().join("copy0/shop/shop/rates.py"),
                format!("def fetch_rate(a{}): ...", fastrand::u32(..)),
            )
            .unwrap();
            index.update(&graph).unwrap();
        });
        time("parse and embed", &mut || {
            drop(index.update(&UpdateOptions { full: true, ..UpdateOptions::default() }).unwrap())
        });
        let warm = Index::open(index.project().clone()).unwrap().kept_warm().unwrap();
        time("search", &mut || drop(warm.search("cost of delivery", &SearchOptions::default()).unwrap()));
        time("callers", &mut || drop(warm.callers("copy0/shop/shop/cart.py::shipping", 1).unwrap()));
        time("routes", &mut || drop(warm.routes("").unwrap()));
        time("unused", &mut || drop(warm.unused("").unwrap()));
        time("context", &mut || drop(warm.context("copy0/shop/shop/cart.py").unwrap()));
    }
}

fn hnsw(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("nearest");
    for chunks in [20_000, 200_000] {
        let vectors = synthetic::Synthetic::new(chunks, 0).unwrap();
        println!("recall@10 of {chunks} vectors: {}", vectors.recall());
        for (name, searched) in [("scan", &vectors.scanned), ("hnsw", &vectors.with_graph)] {
            let mut queries =
                vectors.queries.iter().cycle().map(|query| searched.nearest(Sought::Text(query), 10, |_| true));
            group.bench_function(BenchmarkId::new(name, chunks), |it| it.iter(|| hint::black_box(queries.next())));
        }
    }
}

fn control_against_graph(criterion: &mut Criterion) {
    let ((_folder, index), python) = (copies(1), python());
    index.update(&UpdateOptions::default()).unwrap();
    let mut group = criterion.benchmark_group("generate");
    for name in ["money", "cart", "receipts"] {
        for (arm, no_kg) in [("control", true), ("graph", false)] {
            let (path, options) = (
                format!("copy0/shop/shop/{name}.py"),
                GenerateOptions { no_kg, python: python.clone(), ..GenerateOptions::default() },
            );
            let it = generate(&index, &path, &options).unwrap();
            println!(
                "{name}, {arm}: {} tests, {} assertions, {} mocks, {:?}, {:?}",
                it.tests, it.assertions, it.mocks, it.coverage, it.mutation
            );
            group.bench_function(BenchmarkId::new(arm, name), |it| {
                it.iter(|| generate(&index, &path, &options).unwrap())
            });
        }
    }
}

fn runner(criterion: &mut Criterion) {
    let (mut group, python) = (criterion.benchmark_group("run"), python());
    for tests in [10, 1000] {
        let (folder, index) = copies(0);
        for file in 0..10 {
            let code: String = (0..tests / 10).map(|at| format!("def test_{at}(): assert {at} < {tests}\n")).collect();
            fs::write(folder.path().join(format!("test_{file}.py")), code).unwrap();
        }
        let options = RunOptions { coverage: Some(false), python: python.clone(), ..RunOptions::default() };
        group.bench_function(BenchmarkId::new("aqe", tests), |it| {
            it.iter(|| run(&index, &options, &mut |_| {}).unwrap())
        });
        let mut pytest = Command::new(python.as_ref().unwrap());
        pytest.args(["-m", "pytest", "-q"]).current_dir(folder.path());
        group.bench_function(BenchmarkId::new("pytest", tests), |it| it.iter(|| pytest.output().unwrap()));
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(10).warm_up_time(Duration::from_millis(300)).measurement_time(Duration::from_secs(2));
    targets = indexing, hnsw, control_against_graph, runner
}
criterion_main!(benches);
