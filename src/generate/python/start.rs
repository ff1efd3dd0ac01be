//! Starts the probes, and learns by trying what a test file must do to import the module safely.

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::holders::{Holder, Holders};
use super::shields::Shield;
use super::{Python, Setup, encode, harness, helpers, isolation, module};
use crate::error::{Error, Result};
use crate::experiment::Interpreter;
use crate::experiment::hostile::{Aim, HostileTwin, NoStart};
use crate::experiment::machine::Machine;
use crate::experiment::workspace::Surroundings;
use crate::generate::probe::{self, FailedStage, Lane, Pipes, ProbePool, Request};
use crate::generate::runtime::Start;
use crate::process::OnViolation;
use crate::project::read_text;
use crate::shims::shims;
use crate::syntax::ImportKind;

const SHIMS: [(&str, &str); 28] = shims!("python": "aqe_case.py", "aqe_counters.py", "aqe_databases.py", "aqe_describe.py", "aqe_doubles.py", "aqe_folder.py", "aqe_frames.py", "aqe_guard.py", "aqe_harness.py", "aqe_holders.py", "aqe_loader.py", "aqe_looks.py", "aqe_machine.py", "aqe_models.py", "aqe_order.py", "aqe_output.py", "aqe_pins.py", "aqe_places.py", "aqe_probe.py", "aqe_process.py", "aqe_shielded.py", "aqe_state.py", "aqe_sway.py", "aqe_uses.py", "aqe_values.py", "aqe_tables.py", "aqe_generators.py", "aqe_verify.py");
/// The probe ends a case that hangs by itself, so this is only a last resort.
const CASE_LIMIT: Duration = Duration::from_secs(30);
const MAX_SHIELDS: usize = 10;
const UNFINISHED_FIXTURE: &str = "unfinished-fixture";

type Greeting = probe::Greeting<Findings>;

/// What the probe has learnt by importing the module. [`Setup`] says what each means.
#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Findings {
    needs_path: bool,
    is_shadowed: bool,
    sets_locale: bool,
    /// Those that starting the harness's application has read.
    application_variables: Vec<String>,
    shielded_modules: Vec<String>,
    holders: Vec<Holder>,
}

impl<'a> Python<'a> {
    pub fn start(start: Start<'a, '_>, twin: &mut HostileTwin) -> Result<(Self, ProbePool)> {
        let Start { project, workspace, source, test_path, context, options, .. } = start;
        let interpreter =
            Interpreter::find(options.python.as_deref(), &project.root().join(&source.path), project.root())?;
        workspace.write_shims(&SHIMS)?;
        workspace.write("instrumented.py", &source.woven.text)?;
        let (root, module) = module::module_name(project, source, context)?;
        let harness = harness::detect(&harness::Surveyed { project, source, root: &root, interpreter: &interpreter });
        workspace.write_shims(harness.as_ref().map(|harness| harness.shim()).as_slice())?;
        let setup = Setup { module, root, harness, ..Setup::default() };
        let mut python =
            Self { project, workspace, source, interpreter, test_path: test_path.into(), setup, points: Vec::new() };
        loop {
            let (mut probes, mut greetings) = python.start_probes()?;
            if greetings[0].failed.is_none() {
                greetings.extend(python.survey(twin, &greetings[0])?);
            }
            match greetings.iter().find(|greeting| greeting.failed.is_some()) {
                Some(failed) => python.mend(failed)?,
                None => {
                    python.adopt(&mut probes, greetings);
                    return Ok((python, probes));
                }
            }
        }
    }

    fn start_probes(&self) -> Result<(ProbePool, Vec<Greeting>)> {
        let around = |lane: usize| Surroundings::plain("project", lane as u32, Some(Machine::PROBES[lane]));
        let probe_test = self.place(&helpers::probe_test(&self.setup, true), &around(0))?;
        _ = std::fs::remove_file(self.workspace.path(UNFINISHED_FIXTURE));
        ProbePool::start(|lane| self.start_lane(&probe_test, lane, &around(lane), false), encode::encode)
    }

    fn start_lane(
        &self,
        probe_test: &std::path::Path,
        lane: usize,
        around: &Surroundings,
        stops_after_import: bool,
    ) -> Result<Lane> {
        let (workspace, source) = (self.workspace, self.source);
        let imports = |kind: ImportKind| source.facts.imports.iter().filter(move |import| import.kind == kind);
        let typed =
            imports(ImportKind::TypeOnly).filter_map(|import| Some(json!([import.module, import.name.as_ref()?])));
        // The name in `from package import name` may be a module too.
        let late = imports(ImportKind::Deferred).flat_map(|import| {
            let dot = if import.module.ends_with('.') { "" } else { "." };
            [import.module.to_string()]
                .into_iter()
                .chain(import.name.iter().map(move |name| format!("{}{dot}{name}", import.module)))
        });
        let settings = json!({
            "instrumented": workspace.path("instrumented.py"),
            "unfinished_fixture": workspace.path(UNFINISHED_FIXTURE),
            "stops_after_import": stops_after_import,
            "module": self.setup.module,
            "harness": self.setup.harness.as_ref().map_or("aqe_harness", |harness| harness.shim().0.trim_end_matches(".py")),
            "secrets": source.secrets.for_probe(lane),
            "type_imports": typed.collect::<Json>(),
            "late_imports": late.collect::<Json>(),
            "caught": source.woven.caught.iter().map(|(_, class)| class).collect::<Vec<_>>(),
        });
        let sandbox = workspace.sandbox(&self.interpreter.folders, OnViolation::Kill);
        Lane::start(self.command("probe", probe_test, settings, around)?, sandbox, Pipes::Standard, CASE_LIMIT)
    }

    /// Loads the module in the hostile twin, if it has looked at anything. What it holds there may be the user's.
    fn survey(&mut self, twin: &mut HostileTwin, plain: &Greeting) -> Result<Option<Greeting>> {
        if plain.looks.decoys().is_empty() {
            return Ok(None);
        }
        twin.learn(&plain.looks);
        if let Some(start_up) = self.setup.harness.as_mut().and_then(|harness| harness.start_up()) {
            start_up.variables.clone_from(&plain.facts.application_variables);
        }
        loop {
            let mut failed_early = false;
            let surveyed = twin.run(0, Machine::PROBES[0], |around, aim| {
                let probe_test = self.place(&helpers::probe_test(&self.setup, false), around)?;
                _ = std::fs::remove_file(self.workspace.path(UNFINISHED_FIXTURE));
                let greeting: Greeting =
                    self.start_lane(&probe_test, 0, around, aim == Aim::Search && failed_early)?.greeting()?;
                if aim == Aim::Result {
                    failed_early = !self.workspace.path(UNFINISHED_FIXTURE).exists();
                }
                // What the project's own start-up attempts, it attempts for any test.
                let is_ours = !greeting.attempts.is_empty() && greeting.failed != Some(FailedStage::Start);
                Ok(match greeting.failed.is_none() || is_ours {
                    true => Ok(greeting),
                    false => Err(NoStart { cause: greeting.cause, suspects: greeting.suspects }),
                })
            })?;
            // A switch that is on may lead to looks that the plain twin never saw.
            if !surveyed.as_ref().is_ok_and(|greeting| twin.learn(&greeting.looks)) {
                return Ok(surveyed.ok());
            }
        }
    }

    /// Changes the set-up so that the next start gets further.
    fn mend(&mut self, greeting: &Greeting) -> Result<()> {
        let shields = match self.setup.harness.as_mut().and_then(|harness| harness.start_up()) {
            Some(start_up) if greeting.failed == Some(FailedStage::Application) => &mut start_up.shields,
            _ => &mut self.setup.shields,
        };
        let new = greeting.attempts.iter().flat_map(Shield::against).find(|shield| !shields.contains(shield));
        if let Some(shield) = new.filter(|_| shields.len() < MAX_SHIELDS) {
            shields.push(shield);
            return Ok(());
        }
        let required = greeting.suspects.iter().filter(|name| !self.setup.variables.contains_key(*name));
        let required: Vec<_> = required
            .filter_map(|name| {
                Some((
                    name.clone(),
                    greeting.looks.variables.get(name).filter(|look| look.default.is_none())?.harmless_value(name),
                ))
            })
            .collect();
        if greeting.attempts.is_empty() && !required.is_empty() {
            self.setup.variables.extend(required);
            return Ok(());
        }
        match read_text(&self.workspace.path(UNFINISHED_FIXTURE)) {
            // The file is then tested without its application.
            Ok(name) if self.setup.application_fixture() == Some(&name) => self.setup.harness = None,
            Ok(name) if !self.setup.silenced.contains(&name) => self.setup.silenced.push(name),
            _ => return Err(self.failure(greeting)),
        }
        Ok(())
    }

    /// `greetings` are those of the two probes, and then that of the hostile twin if it was asked.
    fn adopt(&mut self, probes: &mut ProbePool, mut greetings: Vec<Greeting>) {
        let holders = greetings.iter_mut().map(|greeting| std::mem::take(&mut greeting.facts.holders)).collect();
        let (Greeting { facts, api, points, .. }, setup) = (greetings.swap_remove(0), &mut self.setup);
        setup.holders = Holders::compare(holders, &self.source.secrets);
        (setup.needs_path, setup.is_shadowed, setup.sets_locale) =
            (facts.needs_path, facts.is_shadowed, facts.sets_locale);
        // A module may call mocks of its own as it loads.
        setup.shielded_modules = if setup.shields.is_empty() { Vec::new() } else { facts.shielded_modules };
        (setup.api, self.points) = (api, points);
        setup.harness.iter().for_each(|harness| harness.extend(&mut setup.api));
        setup.api.relocate(&self.source.woven.lines);
        helpers::all(setup).iter().for_each(|helper| probes.tell(&Request::Define { code: helper.for_probe() }));
        probes.tell(&Request::Pin { keys: setup.holders.pinned_keys(), fixture: isolation::for_probe(setup) });
    }

    fn failure(&self, greeting: &Greeting) -> Error {
        let (path, python) = (&self.source.path, self.interpreter.executable.display());
        match (greeting.failed, greeting.attempts.first()) {
            (Some(FailedStage::Framework), _) => Error::Infrastructure(format!(
                "{python} has no pytest; run `{python} -m pip install pytest`, or name another interpreter with --python"
            )),
            (Some(FailedStage::Syntax), _) => {
                Error::Input(format!("{path} is not valid for {python}: {}", greeting.cause))
            }
            (_, Some(attempt)) => attempt.at_import(path),
            (Some(FailedStage::Start), _) => Error::Failed(format!(
                "pytest does not get as far as {path}; mend this first. Generation does not see ignored files, unless `.ignore` lists them after a `!`.\n{}",
                greeting.cause
            )),
            (Some(FailedStage::IgnoredModule), _) => Error::Failed(format!(
                "cannot import {path}: {}; to let it see one, list that after a `!` in a `.ignore` file",
                greeting.cause
            )),
            (Some(FailedStage::MissingModule), _) => Error::Failed(format!(
                "cannot import {path}: {}; install it for {python}, or name another interpreter with --python",
                greeting.cause
            )),
            _ => Error::Failed(format!(
                "cannot import {path}: {}; make `import {}` work first",
                greeting.cause, self.setup.module
            )),
        }
    }
}
