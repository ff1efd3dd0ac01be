//! Runs test suites on the user's own frameworks, and tells one stream of events. Knows nothing of generation.

mod adapter;
mod attempt;
mod coverage;
mod event;
mod history;
mod plan;
pub mod report;
mod simulation;
mod stage;

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use adapter::Adapter;
pub(crate) use adapter::escaped;
pub use coverage::{Coverage, Share};
pub use event::{Event, Status, TestResult};
pub use history::{FlakyTest, History, PastRun, history};
pub(crate) use history::{check_history, current_coverage};
pub use plan::Shard;
use plan::Stage;
pub use report::Report;
use serde::Serialize;

use crate::error::{Error, IoContext, Result};
use crate::index::Index;
use crate::project::Framework;

/// How the one note starts that may be told more than once.
const STILL_WAITING: &str = "Still waiting";

#[derive(Debug, Default, Clone)]
pub struct RunOptions {
    /// Project paths or globs. By default, what each framework collects.
    pub suites: Vec<String>,
    /// The working folder, as a project path. Without suites, the package around it runs.
    pub folder: String,
    pub framework: Option<Framework>,
    /// Passed on to the framework.
    pub arguments: Vec<String>,
    /// For these four, `None` leaves it to the project's settings, and then to aqe's defaults.
    pub parallel: Option<usize>,
    pub coverage: Option<bool>,
    pub retry: Option<u32>,
    pub timeout: Option<Duration>,
    pub stage_timeout: Option<Duration>,
    pub bail: bool,
    pub filter: Option<String>,
    pub tags: Vec<String>,
    pub changes: Changes,
    pub shard: Option<Shard>,
    pub install: bool,
    pub simulate: bool,
    pub python: Option<PathBuf>,
    /// Ends the run when it is set.
    pub cancel: Arc<AtomicBool>,
    pub confinement: Option<Confinement>,
}

/// Runs the frameworks apart from the user's machine, as `aqe test verify` does.
#[derive(Debug, Clone)]
pub struct Confinement {
    pub(crate) sandbox: Option<crate::process::Sandbox>,
    /// A folder that the sandbox may write to.
    pub(crate) folder: PathBuf,
    pub(crate) variables: Vec<(String, String)>,
}

/// Limits a run to the tests that changes can affect.
#[derive(Debug, Default, Clone, PartialEq)]
pub enum Changes {
    #[default]
    Ignored,
    /// Since the merge base with a reference, or with the default branch.
    Since(Option<String>),
    Paths(Vec<String>),
}

/// What a run would do.
#[derive(Debug, Default, Serialize, schemars::JsonSchema)]
pub struct DryRun {
    pub files: Vec<PlannedFile>,
    pub unit: usize,
    pub integration: usize,
    pub e2e: usize,
}

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct PlannedFile {
    pub file: String,
    pub framework: Framework,
    pub kind: &'static str,
    pub tests: usize,
}

pub fn run(index: &Index, options: &RunOptions, listen: &mut dyn FnMut(&Event)) -> Result<Report> {
    let (project, started) = (index.project(), Instant::now());
    let mut report = Report::new(options);
    let folder = if options.simulate { None } else { Some(history::run_folder(project, &report.run_id)?) };
    let path = folder.as_ref().map(|folder| folder.join("events.ndjson"));
    let kept = path.map(|path| File::create(&path).map(BufWriter::new).cannot("write", &path)).transpose()?;
    let (kept, listen) = (RefCell::new(kept), RefCell::new(listen));
    let noted = RefCell::new(BTreeSet::new());
    let tell = |event: &Event| {
        // Each start of a framework may say the same again.
        if matches!(event, Event::Note(note) if !note.starts_with(STILL_WAITING) && !noted.borrow_mut().insert(note.clone()))
        {
            return;
        }
        kept.borrow_mut().as_mut().zip(event.to_json(options.simulate)).map(|(file, line)| writeln!(file, "{line}"));
        listen.borrow_mut()(event);
    };
    let options = &RunOptions {
        bail: options.bail || options.arguments.iter().any(|argument| asks_to_bail(argument)),
        ..options.clone()
    };
    let outcome = run_stages(index, options, &mut report, &tell);
    report.finish(started.elapsed());
    if let Err(error) = &outcome {
        report.exit_code = report.exit_code.max(error.exit_code());
        tell(&Event::Error { code: error.exit_code(), message: error.to_string() });
    }
    // The tests have run, so their report stands whatever becomes of its record.
    match folder.map_or(Ok(()), |folder| history::record(project, &folder, &report)) {
        Ok(()) => {}
        Err(damage @ Error::DamagedHistory { .. }) => {
            tell(&Event::Note(format!("This run is not recorded: {damage}.")))
        }
        Err(error) => {
            report.exit_code = report.exit_code.max(error.exit_code());
            tell(&Event::Error { code: error.exit_code(), message: format!("this run is not recorded: {error}") });
        }
    }
    tell(&Event::PlanFinished { exit_code: report.exit_code, duration_s: started.elapsed().as_secs_f64() });
    // With results to show, the error has been told as an event.
    if report.tests.is_empty() { outcome.map(|()| report) } else { Ok(report) }
}

/// A framework's own bail would hide tests behind a flaky one, so aqe does that work.
fn asks_to_bail(argument: &str) -> bool {
    matches!(argument, "-x" | "--exitfirst" | "--maxfail=1" | "--failfast" | "--bail" | "--bail=1")
}

fn run_stages(index: &Index, options: &RunOptions, report: &mut Report, tell: &dyn Fn(&Event)) -> Result<()> {
    let plan = plan::Plan::new(index, options, tell)?;
    let durations = if options.simulate { Default::default() } else { history::durations(index.project()) };
    tell(&Event::PlanStarted { stage_count: plan.stages.len() });
    report.is_whole &= plan.named.is_empty();
    let (mut worst, mut reported): (Option<Error>, _) = (None, Vec::new());
    for stage in &plan.stages {
        let stage = &without_reported(stage, &reported);
        let (name, framework, started) = (stage.name(), stage.framework, Instant::now());
        tell(&Event::StageStarted { stage: name.clone(), framework });
        report.frameworks.push(framework);
        let before = report.tests.len();
        let keeps_order =
            options.parallel.is_none() && !options.simulate && history::is_unsplittable(index.project(), &name);
        let options = &RunOptions { parallel: options.parallel.or(keeps_order.then_some(1)), ..options.clone() };
        if keeps_order {
            report.parallel = if plan.stages.len() == 1 { 1 } else { report.parallel };
            tell(&Event::Note("Using one worker, since splitting this suite made tests fail before.".into()));
        }
        let ended = match options.simulate {
            true => Ok(simulation::simulate(index.project(), stage, report, tell)),
            false => Adapter::new(index.project(), &plan, stage, options, &durations, tell)
                .and_then(|adapter| stage::Runner::new(adapter).run(report, tell)),
        };
        reported.push((stage.clone(), report.tests[before..].iter().map(|test| test.file.clone()).collect()));
        let has_failures = report.tests[before..].iter().any(|test| test.status.is_failure());
        let timed_out = matches!(ended, Ok(stage::Ending::TimedOut));
        let returncode = if timed_out {
            124
        } else if ended.is_err() {
            127
        } else {
            i32::from(has_failures)
        };
        let internal_failure = matches!(ended, Err(Error::Internal(_)));
        tell(&Event::StageFinished {
            stage: name.clone(),
            framework,
            returncode,
            duration_s: started.elapsed().as_secs_f64(),
            timed_out,
            internal_failure,
        });
        let (reason, error) = match ended {
            Ok(stage::Ending::Cancelled) => (Some("cancelled"), Some(Error::Failed("the run was cancelled".into()))),
            Ok(stage::Ending::TimedOut) => {
                (None, Some(Error::Infrastructure(format!("{name} ran longer than --stage-timeout"))))
            }
            Ok(_) => ((options.bail && has_failures).then_some("a test failed, and --bail is set"), None),
            Err(error) => (None, Some(error)),
        };
        if let Some(earlier) = error.and_then(|error| worst.replace(error)) {
            report.exit_code = report.exit_code.max(earlier.exit_code());
            tell(&Event::Error { code: earlier.exit_code(), message: earlier.to_string() });
        }
        if let Some(reason) = reason {
            tell(&Event::PlanAborted { reason: reason.into() });
            break;
        }
    }
    worst.map_or_else(|| plan.allow_count(report.tests.len(), options), Err)
}

/// The script of an outer package may have run an inner one's files already, as vitest's projects do.
fn without_reported(stage: &Stage, reported: &[(Stage, BTreeSet<String>)]) -> Stage {
    let outer = reported.iter().filter(|(other, _)| other.framework == stage.framework && other.folder != stage.folder);
    let files = outer.flat_map(|(_, files)| files).filter(|file| crate::paths::is_within(file, &stage.folder));
    Stage { ceded: stage.ceded.iter().chain(files).cloned().collect(), ..stage.clone() }
}

/// Collects the tests and runs none.
pub fn dry_run(index: &Index, options: &RunOptions, listen: &mut dyn FnMut(&Event)) -> Result<DryRun> {
    let listen = RefCell::new(listen);
    let tell = |event: &Event| listen.borrow_mut()(event);
    let (plan, durations) = (plan::Plan::new(index, options, &tell)?, Default::default());
    let (mut listed, mut reported) = (DryRun::default(), Vec::new());
    for stage in &plan.stages {
        let stage = &without_reported(stage, &reported);
        let counts =
            stage::Runner::new(Adapter::new(index.project(), &plan, stage, options, &durations, &tell)?).collect()?;
        reported.push((stage.clone(), counts.keys().cloned().collect()));
        for (file, tests) in counts {
            let is_named = |names: &[&str]| {
                crate::words::words(&file).any(|word| names.contains(&word))
                    || names.iter().any(|name| name.len() == 3 && file.contains(name))
            };
            let (kind, count) = match stage.framework {
                Framework::Playwright | Framework::Cypress => ("e2e", &mut listed.e2e),
                _ if is_named(&["e2e", "acceptance"]) => ("e2e", &mut listed.e2e),
                _ if is_named(&["integration", "functional"]) => ("integration", &mut listed.integration),
                _ => ("unit", &mut listed.unit),
            };
            *count += tests;
            listed.files.push(PlannedFile { file, framework: stage.framework, kind, tests });
        }
    }
    plan.allow_count(listed.files.len(), options).map(|()| listed)
}
