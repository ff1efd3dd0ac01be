//! Judges a test file: whether it is stable, what it covers, and which mutants it kills.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use serde::Serialize;

use crate::error::{Error, Result};
use crate::experiment::mutants::{self, Mutation, Schedule, TestReach};
use crate::experiment::trial::{SteadyTests, Traced, Trial, TrialOptions};
use crate::experiment::{Coverage, InstrumentedFile};
use crate::project::{Framework, Project};
use crate::run::Status;
use crate::syntax;

const STABILITY_RUNS: u32 = 3;

#[derive(Debug, Default, Clone)]
pub struct VerifyOptions {
    pub framework: Option<Framework>,
    pub python: Option<PathBuf>,
    pub no_sandbox: bool,
    pub cancel: Arc<AtomicBool>,
}

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Verified {
    pub source: String,
    pub path: String,
    pub framework: Framework,
    pub tests: usize,
    pub passed: usize,
    pub assertions: usize,
    pub mocks: usize,
    /// The tests that failed in every run, and those that failed in some.
    pub failed: Vec<String>,
    pub unstable: Vec<String>,
    /// Why each of those failed, the first time that it did.
    pub failures: Vec<Failure>,
    pub coverage: Coverage,
    pub mutation: Mutation,
    pub survivors: Vec<Survivor>,
}

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Survivor {
    pub line: u32,
    /// Whether any test runs that code.
    pub reached: bool,
    pub diff: String,
}

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct Failure {
    pub name: String,
    pub line: Option<u32>,
    pub error: String,
}

/// How often a test has run, and how often it has passed.
#[derive(Default)]
struct Record {
    runs: u32,
    passes: u32,
    first_failure: Option<Failure>,
}

/// `target` is a path, or the id of the one symbol that counts.
pub fn verify(project: &Project, test_path: &str, target: &str, options: &VerifyOptions) -> Result<Verified> {
    let (path, qualname) = target.split_once("::").unwrap_or((target, ""));
    let source = InstrumentedFile::read(project, path)?.focused_on(qualname)?;
    let test = InstrumentedFile::read(project, test_path)?;
    let framework = project.framework_for(test_path, options.framework)?;
    let (assertions, mocks) = syntax::count_checks(&test.text, test.language).map_err(Error::Input)?;
    let (python, cancel) = (options.python.as_deref(), options.cancel.clone());
    let trial = Trial::new(
        project,
        &source,
        TrialOptions { test: &test, framework, python, is_sandboxed: !options.no_sandbox, cancel },
    )?;
    let (records, slowest) = run_repeatedly(&trial, framework, test_path)?;
    let names_where = |holds: fn(&Record) -> bool| {
        records.iter().filter(|(_, record)| holds(record)).map(|(name, _)| name.clone()).collect::<Vec<_>>()
    };
    let steady = SteadyTests { names: names_where(|record| record.passes == record.runs), slowest };
    let (points, reached) = (trial.traced(Traced::Point), trial.traced(Traced::ReachedMutant));
    if points.is_empty() {
        if let Some(failure) = records.values().find_map(|record| record.first_failure.as_ref()) {
            return Err(Error::Failed(format!(
                "{test_path} never loads {path}, and {} fails:\n{}",
                failure.name, failure.error
            )));
        }
        return Err(Error::Input(format!("{test_path} never loads {path}; name the file that it tests with --target")));
    }
    // The steady tests meet each mutant together, as one.
    let together = TestReach { mutants: reached.iter().copied().collect(), lines: Vec::new(), own_mutant: None };
    let tests = Vec::from_iter((!steady.names.is_empty()).then_some(together));
    let (mut mutants, mut schedule) = (trial.mutants(), Schedule::new(&source, &tests));
    while let Some(pairs) = schedule.next_turn(&mutants) {
        let tried: Vec<u32> = pairs.into_iter().map(|(mutant, _)| mutant).collect();
        trial.killed(&tried, &steady)?.into_iter().for_each(|mutant| mutants.kill(mutant));
    }
    let survivor = |mutant: u32| Survivor {
        line: source.woven.mutants[mutant as usize].line,
        reached: reached.contains(&mutant),
        diff: mutants::diff(&source, mutant),
    };
    Ok(Verified {
        source: target.into(),
        path: test_path.into(),
        framework,
        tests: records.len(),
        passed: steady.names.len(),
        assertions,
        mocks,
        failed: names_where(|record| record.passes == 0),
        unstable: names_where(|record| record.passes > 0 && record.passes < record.runs),
        failures: records.values().filter_map(|record| record.first_failure.clone()).collect(),
        coverage: source.coverage(points),
        mutation: mutants.score(),
        survivors: mutants.alive().map(survivor).collect(),
    })
}

/// Each test's record by its name, and the time of the slowest pass.
fn run_repeatedly(
    trial: &Trial,
    framework: Framework,
    test_path: &str,
) -> Result<(BTreeMap<String, Record>, Duration)> {
    let (mut records, mut slowest) = (BTreeMap::<String, Record>::new(), Duration::ZERO);
    for variant in 0..STABILITY_RUNS {
        for test in trial.run_unchanged(variant)?.into_iter().filter(|test| test.status != Status::Skipped) {
            if test.name == test.file {
                return Err(Error::Failed(format!("{framework} cannot run {test_path}:\n{}", test.error)));
            }
            let record = records.entry(test.name.clone()).or_default();
            record.runs += 1;
            if test.status.is_failure() {
                record.first_failure.get_or_insert(Failure { name: test.name, line: test.line, error: test.error });
            } else {
                record.passes += 1;
                slowest = slowest.max(Duration::from_secs_f64(test.duration.max(0.0) / 1000.0));
            }
        }
    }
    Ok((records, slowest))
}
