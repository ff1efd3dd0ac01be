//! What the pytest shim is told.

use std::path::Path;

use serde_json::{Value as Json, json};

use super::{Adapter, Job};
use crate::project::python::{PYTEST_FILES, pytest_option};
use crate::project::read_text;

impl Adapter<'_> {
    pub(super) fn pytest_settings(&self, job: &Job, workers: Option<usize>, coverage: &Path) -> Json {
        let root = self.project.root();
        let is_here =
            |suite: &&String| crate::paths::is_within(suite, &self.stage.folder) && **suite != self.stage.folder;
        let is_python = |suite: &&String| {
            suite
                .split("::")
                .next()
                .is_some_and(|path| root.join(path).is_dir() || path.ends_with(".py") && root.join(path).exists())
        };
        let named: Vec<&String> = self.options.suites.iter().filter(is_here).filter(is_python).collect();
        let has_globs = self.options.suites.iter().any(|it| !root.join(it.split("::").next().unwrap_or(it)).exists());
        let mut arguments: Vec<String> =
            ["-qq", "--no-summary", "--continue-on-collection-errors", "--tb=short", "--maxfail=0", "--color=no"]
                .map(String::from)
                .into();
        arguments.extend(named.iter().filter(|_| !has_globs).map(|suite| root.join(suite).display().to_string()));
        let is_left_out = |path: &&String| {
            job.files.as_ref().is_some_and(|files| files.binary_search(path).is_err()) && !path.ends_with("__init__.py")
        };
        let addopts = PYTEST_FILES
            .iter()
            .flat_map(|name| pytest_option(name, &read_text(&self.folder().join(name)).unwrap_or_default(), "addopts"));
        let kept = self.project.state_dir().ok().filter(|_| self.options.confinement.is_none());
        json!({
            "bytecode": kept.unwrap_or(self.scratch.path().into()).join("bytecode"),
            "likely": self.stage.likely,
            "root": root,
            "runId": self.scratch.path().file_name().map(|it| it.to_string_lossy()),
            "arguments": arguments,
            "ignored": self.sources.iter().filter(|it| it.ends_with(".py")).filter(is_left_out).collect::<Vec<_>>(),
            "filter": job.filter,
            "tags": self.options.tags,
            "only": job.only,
            "inOrder": job.in_order,
            "skipped": job.skipped,
            "workers": workers.unwrap_or_else(crate::cores),
            "fixesWorkers": workers.is_some(),
            "durations": self.durations,
            "coverage": job.with_coverage.then_some(coverage),
            "needsCoverage": self.options.coverage == Some(true),
            "sources": addopts.filter_map(|word| word.strip_prefix("--cov=").map(String::from)).collect::<Vec<_>>(),
        })
    }
}
