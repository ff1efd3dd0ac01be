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

#[derive(Debug, Serialize)]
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
    pub coverage: Coverage,
    pub mutation: Mutation,
    pub survivors: Vec<Survivor>,
}

#[derive(Debug, Serialize)]
pub struct Survivor {
    pub line: u32,
    /// Whether any test runs that code.
    pub reached: bool,
    pub diff: String,
}

/// How often a test has run, and how often it has passed.
#[derive(Default, Clone, Copy)]
struct Record {
    runs: u32,
    passes: u32,
}

pub fn verify(project: &Project, test_path: &str, target: &str, options: &VerifyOptions) -> Result<Verified> {
    let (source, test) = (InstrumentedFile::read(project, target)?, InstrumentedFile::read(project, test_path)?);
    let framework = project.framework_for(test_path, options.framework)?;
    let (assertions, mocks) = syntax::count_checks(&test.text, test.language).map_err(Error::Input)?;
    let (python, cancel) = (options.python.as_deref(), options.cancel.clone());
    let trial = Trial::new(
        project,
        &source,
        TrialOptions { test: &test, framework, python, is_sandboxed: !options.no_sandbox, cancel },
    )?;
    let (records, slowest) = run_repeatedly(&trial, framework, test_path)?;
    let names_where = |holds: fn(Record) -> bool| {
        records.iter().filter(|(_, record)| holds(**record)).map(|(name, _)| name.clone()).collect::<Vec<_>>()
    };
    let steady = SteadyTests { names: names_where(|record| record.passes == record.runs), slowest };
    let (points, reached) = (trial.traced(Traced::Point), trial.traced(Traced::ReachedMutant));
    if points.is_empty() {
        return Err(Error::Input(format!(
            "{test_path} never loads {target}; name the file that it tests with --target"
        )));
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
            let record = records.entry(test.name).or_default();
            record.runs += 1;
            if !test.status.is_failure() {
                record.passes += 1;
                slowest = slowest.max(Duration::from_secs_f64(test.duration.max(0.0) / 1000.0));
            }
        }
    }
    Ok((records, slowest))
}
