//! Starts each framework as the project does, with aqe's reporter. Each framework has a file, behind [`Driver`].

mod cypress;
mod jest;
mod job;
mod mocha;
mod names;
mod node;
mod playwright;
mod pytest;
mod python;
mod unittest;
mod vitest;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

pub use job::{Job, Measure, Pace, Task, TestId};
pub use names::escaped;
use serde_json::{Value as Json, json};

use super::plan::{Plan, Stage};
use super::{Event, RunOptions};
use crate::error::{Error, IoContext, Result};
use crate::process::{self, Scratch};
use crate::project::{Framework, Project};
use crate::shims::merged;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
const INSTALL_LIMIT: Duration = Duration::from_secs(900);

/// What is particular to one framework.
pub trait Driver {
    /// Writes its shims, and refuses a framework that is missing or too old.
    fn prepare(&self, adapter: &Adapter) -> Result<()>;

    /// One of the processes that do the job. It puts its `lcov.info` in the folder `coverage`.
    fn command(&self, adapter: &Adapter, job: &Job, coverage: &Path) -> Result<Command>;

    /// The last word on its environment.
    fn adjust_environment(&self, _: &Adapter, _: &mut Command) {}

    /// What its shims are told, beside what all are.
    fn settings(&self, adapter: &Adapter, job: &Job) -> Json;

    /// Whether its test files run in one process, and so can affect each other.
    fn shares_state(&self) -> bool {
        false
    }

    /// In how many processes aqe starts it.
    fn lanes(&self, _: &Adapter, _: &Job) -> usize {
        1
    }

    /// The files that it might run, where it is not asked for them.
    fn unlisted_files(&self, _: &Adapter) -> Option<Vec<String>> {
        None
    }

    /// Files that it will run although it does not list them.
    fn more_files(&self, _: &Adapter, _listed: &[String]) -> Vec<String> {
        Vec::new()
    }

    /// Whether it can say which tests it has without running them.
    fn lists_tests(&self) -> bool {
        true
    }

    /// Whether a file that its tool has measured belongs in the report.
    fn counts_for_coverage(&self, _path: &str) -> bool {
        true
    }

    /// Looks for a plain reason why it ended before its first test.
    fn diagnose(&self, _: &Adapter) -> Result<()> {
        Ok(())
    }
}

pub struct Adapter<'a> {
    pub project: &'a Project,
    pub plan: &'a Plan,
    pub stage: &'a Stage,
    pub options: &'a RunOptions,
    pub driver: &'static dyn Driver,
    pub scratch: Scratch,
    durations: &'a BTreeMap<String, f64>,
    /// For a framework that shuffles, so that every start has the same order.
    seed: u32,
    tell: &'a dyn Fn(&Event),
}

impl<'a> Adapter<'a> {
    pub fn new(
        project: &'a Project,
        plan: &'a Plan,
        stage: &'a Stage,
        options: &'a RunOptions,
        durations: &'a BTreeMap<String, f64>,
        tell: &'a dyn Fn(&Event),
    ) -> Result<Self> {
        let driver: &dyn Driver = match stage.framework {
            Framework::Pytest => &pytest::Pytest,
            Framework::Unittest => &unittest::Unittest,
            Framework::Jest => &jest::Jest,
            Framework::Vitest => &vitest::Vitest,
            Framework::Mocha => &mocha::Mocha,
            Framework::Playwright => &playwright::Playwright,
            Framework::Cypress => &cypress::Cypress,
        };
        let scratch =
            options.confinement.as_ref().map_or_else(Scratch::new, |confined| Scratch::within(&confined.folder))?;
        let seed = fastrand::u32(1..1 << 31);
        let adapter = Self { project, plan, stage, options, driver, scratch, durations, seed, tell };
        driver.prepare(&adapter).map(|()| adapter)
    }

    pub fn folder(&self) -> PathBuf {
        self.project.root().join(&self.stage.folder)
    }

    pub fn note(&self, text: String) {
        (self.tell)(&Event::Note(text));
    }

    /// Installs a package if that was asked for, and else says how to.
    pub fn install(&self, package: &str) -> Result<()> {
        let words: Vec<String> = match self.stage.framework.is_python() {
            true => self.python_install_command(package)?,
            false => self.project.install_command(&self.stage.folder, package).split(' ').map(String::from).collect(),
        };
        if !self.options.install {
            return Err(Error::Infrastructure(format!(
                "{package} is not installed; run `{}`, or pass --install",
                words.join(" ")
            )));
        }
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).current_dir(self.folder());
        let finished = process::run(command, None, INSTALL_LIMIT)?;
        if finished.succeeded() {
            Ok(())
        } else {
            Err(Error::Infrastructure(format!("`{}` failed: {}", words.join(" "), finished.last_lines(5))))
        }
    }

    /// How long a test may block, unless it has a limit of its own.
    pub fn timeout(&self) -> Duration {
        self.options.timeout.unwrap_or(DEFAULT_TIMEOUT)
    }

    /// One for each process. Each ends with an `end` event in the file `events`.
    pub fn commands(&self, job: &Job, events: &Path, coverage: &Path) -> Result<Vec<Command>> {
        let settings = json!({
            "events": events,
            "root": self.project.root(),
            "folder": self.folder(),
            "task": job.task,
            "pace": job.pace,
            "workers": if job.pace == Pace::OneAtATime { Some(1) } else { self.options.parallel },
            "timeout": self.options.timeout.map(|limit| limit.as_millis() as u64),
            "measure": job.measure,
            "coverage": coverage,
            "isWhole": self.is_whole(job),
            "isConfined": self.options.confinement.is_some(),
            "seed": self.seed,
        });
        let settings = merged(settings, self.driver.settings(self, job));
        let path = events.with_extension("job");
        std::fs::write(&path, settings.to_string()).cannot("write", &path)?;
        let lanes = self.driver.lanes(self, job);
        let command = |lane| {
            let mut command = self.driver.command(self, job, &coverage.join(format!("{lane}")))?;
            command
                .current_dir(self.folder())
                .env("AQE_JOB", &path)
                .env("AQE_LANE", format!("{lane}/{lanes}"))
                .env("NODE_ENV", std::env::var_os("NODE_ENV").unwrap_or("test".into()));
            command.envs(self.options.confinement.iter().flat_map(|confined| confined.variables.iter().cloned()));
            self.driver.adjust_environment(self, &mut command);
            Ok(command)
        };
        (0..lanes).map(command).collect()
    }

    /// Whether the job runs all that the project's own command would, so that its coverage floors apply.
    fn is_whole(&self, job: &Job) -> bool {
        let limits_names = job.filter.is_some() || !self.options.tags.is_empty();
        job.task == Task::Run && job.files.is_none() && job.only.is_empty() && job.skipped.is_empty() && !limits_names
    }

    fn write_shims(&self, shims: &[(&str, &str)]) -> Result<()> {
        let folder = self.scratch.path();
        shims.iter().try_for_each(|(name, text)| std::fs::write(folder.join(name), text).cannot("write to", folder))
    }

    fn shim(&self, name: &str) -> String {
        self.scratch.path().join(name).display().to_string()
    }
}
