//! vitest, started through its API with the command line of the package's script.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value as Json, json};

use super::node::Start;
use super::{Adapter, Driver, Job, names};
use crate::error::Result;
use crate::language::is_test_code;
use crate::paths;
use crate::shims::shims;

const SHIMS: [(&str, &str); 4] =
    shims!("reporters": "vitest-launcher.cjs", "vitest-coverage.cjs", "vitest.cjs", "vitest-setup.mjs");

pub struct Vitest;

impl Driver for Vitest {
    fn prepare(&self, adapter: &Adapter) -> Result<()> {
        adapter.prepare_node(&SHIMS)
    }

    fn command(&self, adapter: &Adapter, job: &Job, coverage: &Path) -> Result<Command> {
        let start = Start { program: adapter.shim("vitest-launcher.cjs").into(), flags: Vec::new(), meter: None };
        adapter.node_command(start, job, coverage)
    }

    fn settings(&self, adapter: &Adapter, job: &Job) -> Json {
        let mut settings = adapter.node_settings(job, names::pattern(job, &adapter.options.tags, names::whole_names));
        settings["sourceFolders"] = json!(source_folders(adapter));
        settings
    }

    fn counts_for_coverage(&self, path: &str) -> bool {
        is_product(path)
    }
}

fn is_product(path: &str) -> bool {
    let name = paths::file_name(path);
    !is_test_code(path)
        && !name.starts_with('.')
        && ![".config.", ".setup.", ".d."].iter().any(|mark| name.contains(mark))
}

/// The package's topmost folders that hold source. Those that git ignores, such as a build's, are not among them.
fn source_folders(adapter: &Adapter) -> BTreeSet<PathBuf> {
    let folder = adapter.stage.folder.as_str();
    let sources = adapter
        .plan
        .sources
        .iter()
        .filter(|source| !source.ends_with(".py") && is_product(source) && !adapter.stage.cedes(source));
    let topmost = sources
        .filter_map(|path| paths::ancestors(path).find(|above| *above != folder && paths::parent(above) == folder));
    topmost.collect::<BTreeSet<_>>().into_iter().map(|top| adapter.project.root().join(top)).collect()
}
