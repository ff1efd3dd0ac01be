//! What pytest and unittest have in common.

use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value as Json, json};

use super::{Adapter, Job};
use crate::error::Result;
use crate::project::python::interpreter;
use crate::project::versions;
use crate::shims::shims;

pub const SHARED: [(&str, &str); 4] =
    shims!("python": "aqe_runner.py", "aqe_channel.py", "aqe_meter.py", "aqe_workers.py");

impl Adapter<'_> {
    pub(super) fn python(&self) -> Result<PathBuf> {
        interpreter(self.options.python.as_deref(), &self.folder())
    }

    /// As in an activated environment, whose programs the tests may start by name.
    pub(super) fn python_command(&self, module: &str) -> Result<Command> {
        let python = self.python()?;
        let mut command = Command::new(&python);
        command.arg(self.shim("aqe_runner.py")).arg(module);
        let is_environment = |programs: &PathBuf| programs.with_file_name("pyvenv.cfg").exists();
        let known = std::env::var_os("PATH").unwrap_or_default();
        let programs = python.parent().map(PathBuf::from).filter(is_environment);
        command.env(
            "PATH",
            std::env::join_paths(programs.into_iter().chain(std::env::split_paths(&known))).unwrap_or(known),
        );
        Ok(command)
    }

    pub(super) fn python_sources(&self) -> impl Iterator<Item = &String> {
        self.plan.sources.iter().filter(|path| path.ends_with(".py"))
    }

    pub(super) fn python_settings(&self, job: &Job) -> Json {
        let is_left_out = |path: &&String| job.files.as_ref().is_some_and(|files| files.binary_search(path).is_err());
        json!({
            "oldest": {"python": versions::oldest("Python"), "pytest": versions::oldest("pytest")},
            "runId": self.scratch.path().file_name().map(|name| name.to_string_lossy()),
            "ignored": self.python_sources().filter(is_left_out).collect::<Vec<_>>(),
            "filter": job.filter,
            "tags": self.options.tags,
            "only": job.only,
            "skipped": job.skipped,
            "cores": crate::cores(),
            "durations": self.durations,
        })
    }

    pub(super) fn python_install_command(&self, package: &str) -> Result<Vec<String>> {
        let python = self.python()?.display().to_string();
        let words: &[&str] = if self.folder().join("uv.lock").exists() {
            &["uv", "add", "--dev", package]
        } else if self.folder().join("poetry.lock").exists() {
            &["poetry", "add", "--group=dev", package]
        } else {
            &[&python, "-m", "pip", "install", package]
        };
        Ok(words.iter().map(|word| word.to_string()).collect())
    }
}
