//! Playwright, behind a launcher that joins aqe's flags with those of the package's script.

use std::path::Path;
use std::process::Command;

use serde_json::{Value as Json, json};

use super::node::Start;
use super::{Adapter, Driver, Job, TestId, escaped, names};
use crate::error::Result;
use crate::shims::shims;

const SHIMS: [(&str, &str); 2] = shims!("reporters": "playwright-launcher.cjs", "playwright.cjs");

pub struct Playwright;

impl Driver for Playwright {
    fn prepare(&self, adapter: &Adapter) -> Result<()> {
        adapter.prepare_node(&SHIMS)
    }

    fn command(&self, adapter: &Adapter, job: &Job, coverage: &Path) -> Result<Command> {
        let start = Start { program: adapter.shim("playwright-launcher.cjs").into(), flags: Vec::new(), meter: None };
        adapter.node_command(start, job, coverage)
    }

    fn settings(&self, adapter: &Adapter, job: &Job) -> Json {
        // Playwright matches against the project and file too, and without the project's name in brackets.
        let exactly = |tests: &[TestId]| {
            let titles = tests.iter().map(|(_, name)| name.rsplit_once(" [").map_or(name.as_str(), |parts| parts.0));
            format!(".*{}", names::any_of(titles))
        };
        let mut settings = adapter.node_settings(job, names::pattern(job, &adapter.options.tags, exactly));
        let file_pattern = |path: &String| escaped(&adapter.project.root().join(path).display().to_string()) + "$";
        settings["filePatterns"] = json!(job.files.iter().flatten().map(file_pattern).collect::<Vec<_>>());
        settings
    }
}
