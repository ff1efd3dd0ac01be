//! The command that makes each framework do a job, with aqe's reporter.

mod node;
mod pytest;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use serde_json::json;

use super::RunOptions;
use super::plan::Stage;
use crate::error::{Error, IoContext, Result};
use crate::process::{self, Scratch};
use crate::project::python::{PYTEST_FILES, interpreter};
use crate::project::{Framework, Project, read_text};
use crate::shims::shims;

const REPORTERS: [(&str, &str); 7] = shims!(
    "reporters":    "channel.cjs",
    "jest.cjs",
    "mocha.cjs",
    "mocha-loader.cjs",
    "playwright.cjs",
    "vitest.cjs",
    "vitest-setup.mjs"
);
const RUNNER: [(&str, &str); 2] = shims!("python": "aqe_runner.py", "aqe_bytecode.py");
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
const INSTALL_LIMIT: Duration = Duration::from_secs(900);

/// A file and a test's name in it.
pub type TestId = (String, String);

/// What one start of a framework is to do.
#[derive(Debug, Default, Clone)]
pub struct Job {
    /// `None` for all that the framework collects.
    pub files: Option<Vec<String>>,
    pub filter: Option<String>,
    /// If any, only these are of interest.
    pub only: Vec<TestId>,
    /// Whether what the framework runs before those must run too.
    pub in_order: bool,
    pub skipped: Vec<TestId>,
    pub is_serial: bool,
    pub with_coverage: bool,
    pub task: Task,
}

#[derive(Debug, Default, Clone, Copy, PartialEq)]
pub enum Task {
    #[default]
    Run,
    ListTests,
    ListFiles,
}

pub struct Adapter<'a> {
    pub project: &'a Project,
    pub stage: &'a Stage,
    pub options: &'a RunOptions,
    pub sources: &'a [String],
    pub durations: &'a BTreeMap<String, f64>,
    pub scratch: Scratch,
}

impl Adapter<'_> {
    pub fn folder(&self) -> PathBuf {
        self.project.root().join(&self.stage.folder)
    }

    pub fn prepare(&self) -> Result<()> {
        let (framework, folder) = (self.stage.framework, &self.stage.folder);
        let shims = if framework == Framework::Pytest { &RUNNER[..] } else { &REPORTERS };
        shims.iter().try_for_each(|(name, text)| {
            std::fs::write(self.scratch.path().join(name), text).cannot("write to", self.scratch.path())
        })?;
        match framework {
            Framework::Pytest => Ok(()),
            _ if self.project.installed(folder, &framework.package()).is_some() => Ok(()),
            _ => self.install(&framework.package()),
        }
    }

    /// Installs a package if that was asked for, and else says how to.
    pub fn install(&self, package: &str) -> Result<()> {
        let words: Vec<String> = match self.stage.framework {
            Framework::Pytest if self.folder().join("uv.lock").exists() => {
                ["uv", "add", "--dev", package].map(String::from).into()
            }
            Framework::Pytest if self.folder().join("poetry.lock").exists() => {
                ["poetry", "add", "--group=dev", package].map(String::from).into()
            }
            Framework::Pytest => {
                [&self.python()?.to_string_lossy(), "-m", "pip", "install", package].map(String::from).into()
            }
            _ => self.project.install_command(&self.stage.folder, package).split(' ').map(String::from).collect(),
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

    fn python(&self) -> Result<PathBuf> {
        interpreter(self.options.python.as_deref(), &self.folder())
    }

    /// The package that measures a script framework's coverage, and whether it is there.
    pub fn coverage_tool(&self) -> Option<(&'static str, bool)> {
        let tools: &[&str] = match self.stage.framework {
            Framework::Vitest if self.settings_mention("istanbul") => &["@vitest/coverage-istanbul"],
            Framework::Vitest => &["@vitest/coverage-v8", "@vitest/coverage-istanbul"],
            Framework::Mocha if self.project.manifest(&self.stage.folder)["devDependencies"].get("nyc").is_some() => {
                &["nyc", "c8"]
            }
            Framework::Mocha => &["c8", "nyc"],
            _ => return None,
        };
        Some(
            tools
                .iter()
                .find(|it| self.project.installed(&self.stage.folder, it).is_some())
                .map_or((tools[0], false), |it| (it, true)),
        )
    }

    /// Whether the project has a setting of its own by that name.
    pub fn settings_mention(&self, word: &str) -> bool {
        let (framework, manifest) = (self.stage.framework, self.project.manifest(&self.stage.folder));
        let is_settings = |name: &str| match framework {
            Framework::Pytest => PYTEST_FILES.contains(&name),
            _ => {
                name.starts_with(&framework.config_stem())
                    || (framework == Framework::Vitest && name.starts_with("vite.config"))
            }
        };
        let files = std::fs::read_dir(self.folder())
            .into_iter()
            .flatten()
            .flatten()
            .filter(|it| is_settings(&it.file_name().to_string_lossy()));
        let mut texts = files
            .filter_map(|it| read_text(&it.path()).ok())
            .chain([manifest[framework.to_string()].to_string(), self.script_arguments().join(" ")]);
        texts.any(|text| text.contains(word))
    }

    /// How long a test may take, unless it has a limit of its own.
    pub fn timeout(&self) -> Duration {
        self.options.timeout.unwrap_or(DEFAULT_TIMEOUT)
    }

    /// One for each process. Each ends with an `end` event in the file `events`.
    pub fn commands(&self, job: &Job, events: &Path, coverage: &Path) -> Result<Vec<Command>> {
        let workers = if job.is_serial { Some(1) } else { self.options.parallel };
        let is_python = self.stage.framework == Framework::Pytest;
        let mut settings = if is_python {
            self.pytest_settings(job, workers, coverage)
        } else {
            self.script_settings(job, workers, coverage)
        };
        (settings["events"], settings["dryRun"]) = (json!(events), json!(job.task == Task::ListTests));
        let path = events.with_extension("job");
        std::fs::write(&path, settings.to_string()).cannot("write", &path)?;
        // mocha's files share one process by design, so they are only split on request.
        let lanes = workers.filter(|_| self.stage.framework == Framework::Mocha && job.task == Task::Run).unwrap_or(1);
        let command = |lane| {
            let mut command = if is_python {
                Command::new(self.python()?)
            } else {
                self.node(job, workers, &coverage.join(format!("{lane}")))?
            };
            command.args(is_python.then(|| self.scratch.path().join(RUNNER[0].0))).current_dir(self.folder());
            command
                .env("AQE_JOB", &path)
                .env("AQE_LANE", format!("{lane}/{lanes}"))
                .env("NODE_ENV", std::env::var_os("NODE_ENV").unwrap_or("test".into()));
            command.envs(self.options.confinement.iter().flat_map(|it| it.variables.iter().cloned()));
            Ok(command)
        };
        (0..lanes).map(command).collect()
    }
}

/// For the regular expressions of both Python and JavaScript.
pub fn escaped(text: &str) -> String {
    text.chars()
        .flat_map(|c| "\\^$.*+?()[]{}|/".contains(c).then_some('\\').into_iter().chain([c]))
        .collect::<String>()
        .replace('\0', "\\0")
}
