//! Past runs, in a file of their own that no rebuilding of the index touches.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::coverage::Share;
use super::{Coverage, Report, Status};
use crate::error::{Error, IoContext, Result};
use crate::project::Project;
use crate::store::{Batch, ONLY, Store, Table};

const MAX_RUNS: usize = 100;

// Each value is JSON, so that a later version can add fields and still read it.
/// By run id, which sorts by time.
const RUNS: Table<String> = Table::new("runs");
/// Milliseconds by test file.
const DURATIONS: Table<String> = Table::new("durations");
/// The folder of the last run that measured coverage, and the hash that each file had then.
const COVERED: Table<String> = Table::new("covered");

#[derive(Debug, Default, Serialize)]
pub struct History {
    /// The latest first.
    pub runs: Vec<PastRun>,
    pub flaky: Vec<FlakyTest>,
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct PastRun {
    pub run_id: String,
    pub timestamp: String,
    pub framework: String,
    pub duration: f64,
    pub exit_code: u8,
    pub passed: usize,
    pub skipped: usize,
    /// As `file::name`.
    pub failed: Vec<String>,
    pub flaky: Vec<String>,
    pub coverage: Option<Share>,
    /// The stages whose tests got in each other's way when they were split.
    pub unsplittable: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct FlakyTest {
    pub test: String,
    /// In how many of the kept runs.
    pub times: usize,
}

/// Does work on the history's file. Damage is the user's to clear away, since nothing can bring the runs back.
fn with_store<T>(project: &Project, work: impl FnOnce(&Store) -> Result<T>) -> Result<T> {
    let path = project.state_dir()?.join("history.redb");
    let store = Store::File(path.clone());
    store.guarded(|| work(&store)).map_err(|error| match error {
        Error::Damaged(cause) => Error::DamagedHistory { path, cause },
        other => other,
    })
}

fn stored<T: DeserializeOwned>(project: &Project, table: &Table<String>) -> Result<Vec<T>> {
    with_store(project, |store| {
        let mut found = Vec::new();
        if let Some(reader) = store.read()? {
            reader.scan(table, |_, json| found.extend(serde_json::from_str(&json).ok()))?;
        }
        Ok(found)
    })
}

/// How many runs it holds, after a check of the whole file.
pub(crate) fn check_history(project: &Project) -> Result<usize> {
    with_store(project, Store::check)?;
    Ok(history(project)?.runs.len())
}

pub fn history(project: &Project) -> Result<History> {
    let mut runs: Vec<PastRun> = stored(project, &RUNS)?;
    runs.reverse();
    let mut times: BTreeMap<&String, usize> = BTreeMap::new();
    runs.iter().flat_map(|run| &run.flaky).for_each(|test| *times.entry(test).or_default() += 1);
    let mut flaky: Vec<FlakyTest> =
        times.into_iter().map(|(test, times)| FlakyTest { test: test.clone(), times }).collect();
    flaky.sort_by_key(|test| std::cmp::Reverse(test.times));
    Ok(History { runs, flaky })
}

pub(super) fn durations(project: &Project) -> BTreeMap<String, f64> {
    stored(project, &DURATIONS).ok().and_then(|mut all| all.pop()).unwrap_or_default()
}

pub(super) fn is_unsplittable(project: &Project, stage: &str) -> bool {
    let runs: Vec<PastRun> = stored(project, &RUNS).unwrap_or_default();
    runs.iter().any(|run| run.unsplittable.iter().any(|name| name == stage))
}

pub(super) fn run_folder(project: &Project, run_id: &str) -> Result<PathBuf> {
    let folder = project.state_dir()?.join("runs").join(run_id);
    fs::create_dir_all(&folder).cannot("create", &folder).map(|()| folder)
}

pub(super) fn record(project: &Project, folder: &Path, report: &Report) -> Result<()> {
    let titles = |test: fn(Status) -> bool| {
        report.tests.iter().filter(|result| test(result.status)).map(|result| result.title()).collect()
    };
    let run = PastRun {
        run_id: report.run_id.clone(),
        timestamp: report.timestamp.clone(),
        framework: report.framework(),
        duration: report.duration,
        exit_code: report.exit_code,
        passed: report.count(&[Status::Passed, Status::Flaky]),
        skipped: report.count(&[Status::Skipped]),
        failed: titles(Status::is_failure),
        flaky: titles(|status| status == Status::Flaky),
        coverage: report.coverage.total(),
        unsplittable: report.unsplittable.clone(),
    };
    let (mut now, mut batch) = (BTreeMap::new(), Batch::default());
    report.tests.iter().for_each(|test| *now.entry(test.file.clone()).or_default() += test.duration);
    let mut known = durations(project);
    known.extend(now);
    batch.put(&DURATIONS, ONLY, &serde_json::json!(known).to_string());
    batch.put(&RUNS, &run.run_id, &serde_json::json!(run).to_string());
    if run.coverage.is_some() {
        fs::write(folder.join("lcov.info"), report.coverage.to_lcov()).cannot("write to", folder)?;
    }
    // Part of a suite says nothing about what the whole leaves untested.
    if run.coverage.is_some() && report.is_whole {
        let hashes: BTreeMap<_, _> = report.coverage.files.keys().map(|path| (path, hash_of(project, path))).collect();
        batch.put(&COVERED, ONLY, &serde_json::json!([run.run_id, hashes]).to_string());
    }
    let mut folders: Vec<PathBuf> = folder
        .parent()
        .and_then(|runs| fs::read_dir(runs).ok())
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
        .collect();
    folders.sort();
    let expired = &folders[..folders.len().saturating_sub(MAX_RUNS)];
    expired.iter().for_each(|old| batch.remove(&RUNS, &old.file_name().unwrap_or_default().to_string_lossy()));
    // Writing into a damaged file could spoil what is still whole in it.
    with_store(project, |store| store.check().and_then(|()| store.writer()?.commit(batch)))?;
    expired.iter().for_each(|old| _ = fs::remove_dir_all(old));
    Ok(())
}

/// The last whole run's coverage, of the files that have not changed since.
pub(crate) fn current_coverage(project: &Project) -> Result<Coverage> {
    let mut coverage = Coverage::default();
    if let Some((run_id, hashes)) = stored::<(String, BTreeMap<String, u64>)>(project, &COVERED)?.pop() {
        coverage.read(&project.state_dir()?.join("runs").join(run_id), project.root(), project.root());
        coverage.files.retain(|path, _| hashes.get(path) == Some(&hash_of(project, path)));
    }
    Ok(coverage)
}

fn hash_of(project: &Project, path: &str) -> u64 {
    xxhash_rust::xxh3::xxh3_64(&fs::read(project.root().join(path)).unwrap_or_default())
}
