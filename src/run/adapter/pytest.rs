//! pytest, inside a process of aqe's own that adds a plugin.

use std::path::Path;
use std::process::Command;

use serde_json::{Value as Json, json};

use super::{Adapter, Driver, Job, python};
use crate::error::Result;
use crate::paths;
use crate::project::versions;
use crate::run::plan::path_of;
use crate::shims::{merged, shims};

const SHIMS: [(&str, &str); 6] = shims!(
    "python": "aqe_pytest.py",
    "aqe_pytest_events.py",
    "aqe_pytest_plugins.py",
    "aqe_pytest_split.py",
    "aqe_pytest_coverage.py",
    "aqe_bytecode.py"
);

pub struct Pytest;

impl Driver for Pytest {
    fn prepare(&self, adapter: &Adapter) -> Result<()> {
        adapter.write_shims(&[&python::SHARED[..], &SHIMS].concat())
    }

    fn command(&self, adapter: &Adapter, _: &Job, _: &Path) -> Result<Command> {
        adapter.python_command("aqe_pytest")
    }

    fn settings(&self, adapter: &Adapter, job: &Job) -> Json {
        let kept = adapter.project.state_dir().ok().filter(|_| adapter.options.confinement.is_none());
        let settings = json!({
            "arguments": adapter.options.arguments,
            "paths": named_paths(adapter),
            "bytecode": kept.unwrap_or(adapter.scratch.path().into()).join("bytecode"),
            "likely": adapter.stage.likely,
        });
        merged(settings, adapter.python_settings(job))
    }

    fn shares_state(&self) -> bool {
        true
    }

    fn unlisted_files(&self, adapter: &Adapter) -> Option<Vec<String>> {
        Some(adapter.python_sources().cloned().collect())
    }

    fn diagnose(&self, adapter: &Adapter) -> Result<()> {
        versions::check_pytest(&adapter.python()?)
    }
}

/// The suites that pytest is given by name, so that it takes them whatever its `testpaths` say.
fn named_paths(adapter: &Adapter) -> Vec<String> {
    let (root, named) = (adapter.project.root(), &adapter.plan.named);
    let has_globs = named.iter().any(|suite| !root.join(path_of(suite)).exists());
    if has_globs || adapter.plan.names_all_of(adapter.stage) {
        return Vec::new();
    }
    let is_for_pytest = |suite: &&String| {
        let path = path_of(suite);
        paths::is_within(path, &adapter.stage.folder) && (path.ends_with(".py") || root.join(path).is_dir())
    };
    named.iter().filter(is_for_pytest).map(|suite| root.join(suite).display().to_string()).collect()
}
