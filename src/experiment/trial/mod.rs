//! Runs a test file under its real framework against instrumented code and its mutants, in a sandboxed copy.

mod python;
mod script;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use super::InstrumentedFile;
use super::mutants::Mutants;
use super::workspace::Workspace;
use crate::error::{Error, Result};
use crate::index::Index;
use crate::process::OnViolation;
use crate::project::{Framework, Project, read_text};
use crate::run::{self, Confinement, RunOptions, TestResult};

/// The copy's name in the workspace.
const COPY: &str = "project";
/// A mutant may run this many statements, and this many times as many as the unchanged code needs.
const SPARE_STEPS: u64 = 5_000_000;
const STEP_FACTOR: u64 = 10;

type Variable = (String, String);

pub struct TrialOptions<'a> {
    pub test: &'a InstrumentedFile,
    pub framework: Framework,
    pub python: Option<&'a Path>,
    pub is_sandboxed: bool,
    pub cancel: Arc<AtomicBool>,
}

pub struct Trial<'a> {
    source: &'a InstrumentedFile,
    test: &'a InstrumentedFile,
    language: &'static dyn MutantSwitch,
    workspace: Workspace,
    index: Index,
    options: RunOptions,
}

/// The tests that always pass, which alone may kill a mutant.
pub struct SteadyTests {
    pub names: Vec<String>,
    pub slowest: Duration,
}

/// How one language gets its counters into the copy, and switches a mutant on.
trait MutantSwitch: Sync {
    fn prepare(
        &self,
        project: &Project,
        source: &InstrumentedFile,
        workspace: &Workspace,
        options: &TrialOptions,
    ) -> Result<Prepared>;
    /// Those that are tried.
    fn mutants(&self, source: &InstrumentedFile) -> Mutants;
    /// The mutants on which one of the tests fails.
    fn killed(&self, trial: &Trial, mutants: &[u32], tests: &SteadyTests) -> Result<Vec<u32>>;
}

struct Prepared {
    /// What takes the source's place in the copy.
    text: String,
    variables: Vec<Variable>,
    tool_folders: Vec<PathBuf>,
    python: Option<PathBuf>,
}

/// What the instrumented code notes in its trace, each as a letter and a number on a line.
#[derive(Clone, Copy)]
#[repr(u8)]
pub enum Traced {
    Point = b'p',
    ReachedMutant = b'm',
    KilledMutant = b'k',
    Steps = b's',
    ControlPassed = b'c',
    AllTried = b'e',
}

impl<'a> Trial<'a> {
    pub fn new(project: &Project, source: &'a InstrumentedFile, asked: TrialOptions<'a>) -> Result<Self> {
        let language: &dyn MutantSwitch =
            if source.language.is_python() { &python::InForks } else { &script::InCopies };
        let workspace = Workspace::new(project, asked.is_sandboxed)?;
        let Prepared { text, mut variables, tool_folders, python } =
            language.prepare(project, source, &workspace, &asked)?;
        workspace.copy(COPY)?;
        workspace.write(&format!("{COPY}/{}", source.path), &text)?;
        // The copy is a project of its own, wherever the temporary folder is.
        workspace.write(&format!("{COPY}/aqe.toml"), "")?;
        let folder = workspace.path("tmp");
        variables.extend(["HOME", "TMPDIR"].map(|name| (name.into(), folder.display().to_string())));
        let confinement =
            Confinement { sandbox: workspace.sandbox(&tool_folders, OnViolation::Refuse), folder, variables };
        let options = RunOptions {
            framework: Some(asked.framework),
            coverage: Some(false),
            retry: Some(0),
            python,
            cancel: asked.cancel,
            confinement: Some(confinement),
            ..RunOptions::default()
        };
        let index = Index::open(Project::discover(&workspace.path(COPY))?.with_state_dir(workspace.path("state")))?;
        Ok(Self { source, test: asked.test, language, workspace, index, options })
    }

    /// Runs of different numbers differ in time zone and hash seed, and pytest's second is in reverse.
    pub fn run_unchanged(&self, variant: u32) -> Result<Vec<TestResult>> {
        let reversed = (variant == 1).then(|| ("AQE_REVERSED".into(), "1".into()));
        self.run(
            RunOptions { suites: vec![self.test.path.clone()], ..self.options.clone() },
            variant,
            Vec::from_iter(reversed),
        )
    }

    pub fn mutants(&self) -> Mutants {
        self.language.mutants(self.source)
    }

    /// The mutants on which one of the tests fails.
    pub fn killed(&self, mutants: &[u32], tests: &SteadyTests) -> Result<Vec<u32>> {
        if mutants.is_empty() { Ok(Vec::new()) } else { self.language.killed(self, mutants, tests) }
    }

    /// All that the runs so far have noted of that kind.
    pub fn traced(&self, kind: Traced) -> BTreeSet<u32> {
        let trace = read_text(&trace_path(&self.workspace)).unwrap_or_default();
        trace.lines().filter_map(|line| line.strip_prefix(kind as u8 as char)?.parse().ok()).collect()
    }

    fn run_steady(
        &self,
        suites: Vec<String>,
        tests: &SteadyTests,
        timeout: Duration,
        variables: Vec<Variable>,
    ) -> Result<Vec<TestResult>> {
        let names: Vec<String> = tests.names.iter().map(|name| run::escaped(name)).collect();
        let filter = Some(format!("^(?:{})$", names.join("|")));
        self.run(RunOptions { suites, filter, timeout: Some(timeout), ..self.options.clone() }, 0, variables)
    }

    fn run(&self, mut options: RunOptions, variant: u32, mut variables: Vec<Variable>) -> Result<Vec<TestResult>> {
        variables
            .extend([("TZ".into(), Workspace::zone(variant).into()), ("PYTHONHASHSEED".into(), variant.to_string())]);
        options.confinement.iter_mut().for_each(|confinement| confinement.variables.append(&mut variables));
        Ok(run::run(&self.index, &options, &mut |_| {})?.tests)
    }

    /// Tests that fail without any mutant would seem to kill every one.
    fn control_failure(&self, how: &str) -> Error {
        Error::Failed(format!(
            "{} cannot be tried on mutants: {how}, and there its tests fail on the unchanged code too",
            self.test.path
        ))
    }
}

fn trace_path(workspace: &Workspace) -> PathBuf {
    workspace.path("trace")
}
