//! Cypress, which takes a mocha reporter and runs it once for each spec.

use std::path::Path;
use std::process::Command;

use serde_json::{Value as Json, json};

use super::node::Start;
use super::{Adapter, Driver, Job, names};
use crate::error::Result;
use crate::shims::shims;

const SHIMS: [(&str, &str); 2] = shims!("reporters": "cypress-launcher.cjs", "mocha.cjs");

pub struct Cypress;

impl Driver for Cypress {
    fn prepare(&self, adapter: &Adapter) -> Result<()> {
        adapter.prepare_node(&SHIMS)
    }

    fn command(&self, adapter: &Adapter, job: &Job, coverage: &Path) -> Result<Command> {
        let start = Start { program: adapter.shim("cypress-launcher.cjs").into(), flags: Vec::new(), meter: None };
        adapter.node_command(start, job, coverage)
    }

    fn settings(&self, adapter: &Adapter, job: &Job) -> Json {
        let mut settings = adapter.node_settings(job, names::pattern(job, &adapter.options.tags, names::whole_names));
        settings["reporter"] = json!(adapter.shim("mocha.cjs"));
        settings
    }

    fn unlisted_files(&self, adapter: &Adapter) -> Option<Vec<String>> {
        Some(adapter.stage.likely.clone())
    }

    fn lists_tests(&self) -> bool {
        false
    }
}
