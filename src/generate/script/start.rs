//! Starts the probes, each inside a test of the project's own framework, and learns what the module offers.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::framework::Launch;
use super::graph::ModuleGraph;
use super::imports::Imports;
use super::{Script, Setup, encode, twin};
use crate::error::{Error, Result};
use crate::experiment::NodeTools;
use crate::experiment::hostile::HostileTwin;
use crate::experiment::machine::Machine;
use crate::experiment::workspace::Surroundings;
use crate::generate::plan::Needs;
use crate::generate::probe::{Greeting, Lane, Pipes, ProbePool};
use crate::generate::report::Report;
use crate::generate::runtime::Start;
use crate::generate::value::Name;
use crate::process::OnViolation;
use crate::project::Framework;
use crate::shims::merged;
use crate::shims::shims;

const SHIMS: [(&str, &str); 24] = shims!("node": "case.cjs", "channel.cjs", "clock.cjs", "confined.cjs", "counters.cjs",
    "describe.cjs", "doubles.cjs", "environment.cjs", "frames.cjs", "guard.cjs", "host-jest.cjs", "host-mocha.cjs",
    "host-mocha-hooks.mjs", "host-vitest.cjs", "machine.cjs", "mocha-report.cjs", "modules.cjs", "moves.cjs", "probe.cjs",
    "probe-preload.cjs", "process.cjs", "realm.cjs", "values.cjs", "verify.cjs");
/// Node cannot fork, so a case that hangs costs its process.
const CASE_LIMIT: Duration = Duration::from_secs(4);
/// Hands the probe what only a test file has. The timeout is the longest that a timer can take.
const PROBE_TEST: &str = r#"/* eslint-disable */ // @ts-nocheck
HEAD
it("hosts the probe", () => process.getBuiltinModule("node:fs")._aqe.serve({ global: globalThis, LOADER, mocker: MOCKER })TIMEOUT;
"#;

/// What the probe has learnt by loading the module. [`Setup`] says what each means.
#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Findings {
    main: String,
    is_whole: bool,
    needs: Report,
    absent: Vec<(String, String)>,
    copies: Vec<String>,
    /// The project's modules that have run, some perhaps through an alias that only the framework knows.
    loaded: Vec<String>,
    /// The exported texts, by which a test can name a secret.
    texts: Vec<(Name, String)>,
}

impl<'a> Script<'a> {
    pub fn start(start: Start<'a, '_>, twin: &mut HostileTwin) -> Result<(Self, ProbePool)> {
        let Start { project, workspace, source, test_path, framework, context, options } = start;
        let node = NodeTools::find(project, &source.path, framework)?;
        workspace.write_shims(&SHIMS)?;
        let graph = ModuleGraph::of(project, &source.path, &workspace.hidden);
        let setup = Setup::new(project, source, framework, test_path, &graph);
        let mut script =
            Self { project, workspace, source, node, test_path: test_path.into(), setup, points: Vec::new() };
        script.setup.replaced = script.replaceable(context, options.test_type);
        let (probes, mut greetings) = ProbePool::start(|lane| script.start_lane(lane, &graph), encode::encode)?;
        let greeting: Greeting<Findings> = greetings.swap_remove(0);
        if greeting.failed.is_some() {
            return Err(script.failure(&greeting));
        }
        let Findings { main, is_whole, needs, absent, copies, loaded, texts } = greeting.facts;
        (script.setup.main, script.setup.main_is_whole) = (main, is_whole);
        (script.setup.loading, script.setup.copies, script.setup.absent) = (Needs::of(&needs), copies, absent);
        loaded.into_iter().for_each(|path| _ = script.setup.graph.entry(path).or_default());
        if let Some((path, _)) = script.setup.absent.first().filter(|_| script.setup.is_esm) {
            return Err(Error::Failed(format!(
                "importing {} tries to load {path}, whose settings a test of an ES module could not hide; move that code into a function",
                source.path
            )));
        }
        twin.learn(&script.setup.loading.looks());
        source.secrets.name_by(&texts);
        (script.setup.api, script.points) = (greeting.api, greeting.points);
        script.setup.api.caught = vec![Some(Name::new("globalThis", "Error")); source.woven.caught.len()];
        Ok((script, probes))
    }

    fn failure(&self, greeting: &Greeting<Findings>) -> Error {
        let (path, framework, cause) = (&self.source.path, self.setup.framework, &greeting.cause);
        let has_started = |lane| self.workspace.journal(&surroundings(lane)).exists();
        if let Some(attempt) = greeting.attempts.first() {
            attempt.at_import(path)
        } else if !(0..Machine::PROBES.len()).any(has_started) {
            let cause = self.unseen_test_file(cause).unwrap_or_else(|| cause.clone());
            Error::Failed(format!("{framework} cannot run the tests for {path}: {cause}"))
        } else if ["document is", "window is"].iter().any(|words| cause.contains(words)) {
            Error::Failed(format!("{path} needs a DOM to load; set one as the test environment of {framework}"))
        } else if self.source.woven.has_errors && !cause.contains("Cannot find") {
            Error::Input(format!("{path} has a syntax error: {cause}"))
        } else {
            Error::Failed(format!(
                "cannot load {path}: {cause}; install the package's dependencies, or mend that first"
            ))
        }
    }

    fn start_lane(&self, lane: usize, graph: &ModuleGraph) -> Result<Lane> {
        let (workspace, setup, woven, around) = (self.workspace, &self.setup, &self.source.woven, surroundings(lane));
        let stubs = twin::lay(workspace, &around.checkout, self.source, graph, lane)?;
        let [requests, replies] = ["requests", "replies"].map(|name| workspace.path(&format!("{name}-{lane}")));
        let pipes = Pipes::Named { requests, replies };
        let settings = json!({
            "lane": lane,
            "pipes": pipes,
            "framework": setup.framework.to_string(),
            "isEsm": setup.is_esm,
            "source": self.source.path,
            "isModule": woven.is_module,
            "signatures": woven.signatures,
            "privates": woven.privates,
            "abstracts": woven.stubs,
            "testPath": self.test_path,
            "modules": graph.imports.keys().collect::<Vec<_>>(),
            "stubs": stubs,
            "replaced": setup.replaced,
            "mocks": self.mocks(),
            "reloads": setup.reloads,
            "syncsBuiltins": setup.syncs_builtins(),
            "writesFiles": graph.writes_files,
            // mocha's tests share their libraries, which may have taken the real functions for themselves.
            "movesForLibraries": !setup.is_mocha(),
        });
        // The probe changes its working folder, which a thread cannot.
        let flags = (setup.framework == Framework::Vitest).then(|| "--pool=forks".into());
        let command = self.framework_command(Launch {
            around: &around,
            code: &self.probe_test(),
            preload: "probe-preload.cjs",
            settings: merged(workspace.places(&around), settings),
            flags: flags.into_iter().collect(),
            node_flags: "--max-old-space-size=2048",
        })?;
        let sandbox = workspace.guarded_sandbox(&self.node.folders, OnViolation::KillOnceArmed, &around);
        Lane::start(command, sandbox, pipes, CASE_LIMIT)
    }

    fn probe_test(&self) -> String {
        let (head, mocker) = match (self.setup.framework, self.setup.is_esm) {
            // vitest resolves a mock's path from the file that asks for it.
            (Framework::Vitest, _) => {
                ("import { it, vi } from \"vitest\";", "{ ...vi, mockFromHere: (name, make) => vi.doMock(name, make) }")
            }
            (Framework::Jest, true) => ("import { it, jest } from \"@jest/globals\";", "jest"),
            (Framework::Jest, false) => ("const { it } = require(\"@jest/globals\");", "jest"),
            _ => ("", "null"),
        };
        let loader = if self.setup.is_esm { "import: (name) => import(name)" } else { "require" };
        let timeout = if self.setup.is_mocha() { ").timeout(0)" } else { ", 2147483647)" };
        let parts = [("HEAD", head), ("LOADER", loader), ("MOCKER", mocker), ("TIMEOUT", timeout)];
        parts.iter().fold(PROBE_TEST.into(), |code, (blank, text)| code.replace(blank, text))
    }

    /// The replaced targets by their module, as `modules.cjs` takes them.
    fn mocks(&self) -> Vec<Json> {
        let mut names: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        for (specifier, name) in self.setup.replaced.iter().filter_map(|target| target.split_once('#')) {
            names.entry(specifier).or_default().push(name);
        }
        let imports = Imports::new(&self.setup, &self.test_path);
        let mock = |(specifier, names)| json!({"specifier": specifier, "inTest": imports.like_the_source(specifier), "names": names});
        names.into_iter().map(mock).collect()
    }
}

fn surroundings(lane: usize) -> Surroundings {
    Surroundings::plain(&format!("probe-{lane}"), lane as u32, Some(Machine::PROBES[lane]))
}
