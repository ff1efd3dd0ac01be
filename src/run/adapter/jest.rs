//! jest, behind a launcher that changes its settings once it has resolved them.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value as Json, json};

use super::node::Start;
use super::{Adapter, Driver, Job, names};
use crate::error::Result;
use crate::paths;
use crate::shims::shims;

const SHIMS: [(&str, &str); 3] = shims!("reporters": "jest-launcher.cjs", "jest-worker.cjs", "jest.cjs");
/// For each program that starts jest, its package and the script that its `test` command runs.
const STARTERS: [(&str, &str, &str); 4] = [
    ("react-scripts", "react-scripts", "scripts/test.js"),
    ("react-app-rewired", "react-app-rewired", "scripts/test.js"),
    ("craco", "@craco/craco", "dist/scripts/test.js"),
    ("craco", "@craco/craco", "scripts/test.js"),
];

pub struct Jest;

impl Driver for Jest {
    fn prepare(&self, adapter: &Adapter) -> Result<()> {
        adapter.prepare_node(&SHIMS)
    }

    fn command(&self, adapter: &Adapter, job: &Job, coverage: &Path) -> Result<Command> {
        let start = Start { program: adapter.shim("jest-launcher.cjs").into(), flags: Vec::new(), meter: None };
        adapter.node_command(start, job, coverage)
    }

    /// Unless it has a transform, jest can load a package of ES modules only under a flag.
    fn adjust_environment(&self, adapter: &Adapter, command: &mut Command) {
        if adapter.project.manifest(&adapter.stage.folder)["type"] == "module" && !has_transform(adapter) {
            let set = command.get_envs().find(|(name, _)| *name == "NODE_OPTIONS").and_then(|(_, value)| value);
            let mut options = set.map(Into::into).or_else(|| std::env::var_os("NODE_OPTIONS")).unwrap_or_default();
            options.push(" --experimental-vm-modules");
            command.env("NODE_OPTIONS", options);
        }
    }

    fn settings(&self, adapter: &Adapter, job: &Job) -> Json {
        let mut settings = adapter.node_settings(job, names::pattern(job, &adapter.options.tags, names::whole_names));
        if let Some(script) = starter(adapter) {
            settings["program"] = json!(script);
        }
        settings
    }
}

fn starter(adapter: &Adapter) -> Option<PathBuf> {
    let program = &adapter.stage.invocation.as_ref()?.program;
    let script = |(_, package, script): &(&str, &str, &str)| {
        Some(adapter.project.installed(&adapter.stage.folder, package)?.join(script))
    };
    STARTERS.iter().filter(|starter| starter.0 == program).filter_map(script).find(|path| path.exists())
}

/// Whether a script starts jest in a package that has something to turn modules into CommonJS, which the flag would undo.
fn has_transform(adapter: &Adapter) -> bool {
    let transforms =
        ["ts-jest", "@swc/jest", "babel-jest", "@babel/preset-env", "esbuild-jest", "next", "react-scripts"];
    let folders = || std::iter::once(adapter.stage.folder.as_str()).chain(paths::ancestors(&adapter.stage.folder));
    adapter.stage.invocation.is_some()
        && transforms.iter().any(|transform| folders().any(|folder| adapter.project.depends_on(folder, transform)))
}
