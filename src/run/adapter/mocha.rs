//! mocha, with a reporter and a file that it requires before its tests.

use std::path::Path;
use std::process::Command;

use serde_json::{Value as Json, json};

use super::node::Start;
use super::{Adapter, Driver, Job, Measure, Pace, Task, names};
use crate::error::Result;
use crate::paths;
use crate::shims::shims;

const SHIMS: [(&str, &str); 2] = shims!("reporters": "mocha.cjs", "mocha-loader.cjs");

pub struct Mocha;

impl Driver for Mocha {
    fn prepare(&self, adapter: &Adapter) -> Result<()> {
        adapter.prepare_node(&SHIMS)
    }

    fn command(&self, adapter: &Adapter, job: &Job, coverage: &Path) -> Result<Command> {
        // Of two flags, mocha takes the later.
        let mut flags = vec![
            format!("--require={}", adapter.shim("mocha-loader.cjs")),
            format!("--reporter={}", adapter.shim("mocha.cjs")),
        ];
        flags.extend(["--parallel=false", "--bail=false", "--watch=false"].map(String::from));
        flags.extend(adapter.options.timeout.map(|limit| format!("--timeout={}", limit.as_millis())));
        // mocha ends at once if it finds no file, so it may need to be given one. The loader decides which run.
        let any_file = job.files.iter().flatten().next().filter(|_| job.has_unlisted_files);
        flags.extend(any_file.map(|path| adapter.project.root().join(path).display().to_string()));
        let program = match adapter.stage.invocation.as_ref().is_some_and(|script| script.program == "ts-mocha") {
            true => adapter.project.require(&adapter.stage.folder, "ts-mocha")?.join("bin/ts-mocha"),
            false => adapter.program()?,
        };
        adapter.node_command(Start { program, flags, meter: added_meter(adapter, job)? }, job, coverage)
    }

    fn settings(&self, adapter: &Adapter, job: &Job) -> Json {
        // The loader knows each test's file, which a pattern does not.
        let unskipped = Job { skipped: Vec::new(), ..job.clone() };
        let mut settings =
            adapter.node_settings(job, names::pattern(&unskipped, &adapter.options.tags, names::whole_names));
        settings["skipped"] =
            json!(job.skipped.iter().map(|(file, name)| (adapter.project.root().join(file), name)).collect::<Vec<_>>());
        settings
    }

    fn shares_state(&self) -> bool {
        true
    }

    /// Its files share one process by design, so they are split only on request, and never under a floor.
    fn lanes(&self, adapter: &Adapter, job: &Job) -> usize {
        let may_have_floors = !adapter.own_meter().is_empty() && job.measure != Measure::Never && adapter.is_whole(job);
        adapter
            .options
            .parallel
            .filter(|_| job.task == Task::Run && job.pace == Pace::Split && !may_have_floors)
            .unwrap_or(1)
    }

    /// mocha runs whatever it is given.
    fn more_files(&self, adapter: &Adapter, listed: &[String]) -> Vec<String> {
        let is_named = |path: &&String| {
            adapter
                .options
                .suites
                .iter()
                .any(|suite| suite == *path || (listed.is_empty() && paths::is_within(path, suite)))
        };
        adapter.stage.likely.iter().filter(is_named).cloned().collect()
    }
}

/// c8 or nyc, where coverage is wanted and the script starts neither.
fn added_meter(adapter: &Adapter, job: &Job) -> Result<Option<&'static str>> {
    if !job.measure.is_added() || !adapter.own_meter().is_empty() {
        return Ok(None);
    }
    let (project, folder) = (adapter.project, &adapter.stage.folder);
    let tools = if project.depends_on(folder, "nyc") { ["nyc", "c8"] } else { ["c8", "nyc"] };
    match tools.into_iter().find(|tool| project.installed(folder, tool).is_some()) {
        None if job.measure == Measure::Always => adapter.install(tools[0]).map(|()| Some(tools[0])),
        None => {
            adapter.note(format!("Coverage was not measured: {} is not installed.", tools[0]));
            Ok(None)
        }
        found => Ok(found),
    }
}
