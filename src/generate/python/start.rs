//! Starts the probes, and learns by trying what a test file must do to import the module safely.

use std::time::Duration;

use serde_json::{Value as Json, json};

use super::holders::{Holder, Holders};
use super::shields::Shield;
use super::{Interpreter, Python, Setup, encode, flask, helpers, isolation, module};
use crate::error::{Error, Result};
use crate::generate::GenerateOptions;
use crate::generate::hostile::{Aim, HostileTwin, NoStart};
use crate::generate::machine::Machine;
use crate::generate::probe::{Greeting, Lane, Probes};
use crate::generate::source::Source;
use crate::generate::workspace::{Surroundings, Workspace};
use crate::index::Context;
use crate::process::Conduct;
use crate::project::{Project, read_text};
use crate::shims::shims;
use crate::syntax::ImportKind;

const SHIMS: [(&str, &str); 26] = shims!("python": "aqe_case.py", "aqe_counters.py", "aqe_databases.py", "aqe_describe.py", "aqe_django.py", "aqe_doubles.py", "aqe_flask.py", "aqe_folder.py", "aqe_frames.py", "aqe_guard.py", "aqe_holders.py", "aqe_loader.py", "aqe_looks.py", "aqe_machine.py", "aqe_order.py", "aqe_output.py", "aqe_pins.py", "aqe_places.py", "aqe_probe.py", "aqe_process.py", "aqe_shielded.py", "aqe_state.py", "aqe_sway.py", "aqe_uses.py", "aqe_values.py", "aqe_verify.py");
/// The probe ends a case that hangs by itself, so this is only a last resort.
const CASE_LIMIT: Duration = Duration::from_secs(30);
const MAX_SHIELDS: usize = 10;
const UNFINISHED_FIXTURE: &str = "unfinished-fixture";

impl<'a> Python<'a> {
    pub fn start(
        project: &'a Project,
        workspace: &'a Workspace,
        twin: &mut HostileTwin,
        source: &'a Source,
        test_path: &str,
        context: &Context,
        options: &GenerateOptions,
    ) -> Result<(Self, Probes)> {
        let interpreter =
            Interpreter::find(options.python.as_deref(), &project.root().join(&source.path), project.root())?;
        for (name, text) in SHIMS {
            workspace.write(&format!("shims/{name}"), text)?;
        }
        workspace.write("instrumented.py", &source.woven.text)?;
        let (root, module) = module::module_name(project, source, context)?;
        let django = helpers::Django::detect(project, source, &interpreter);
        let flask = flask::Flask::detect(project, source, &root, &interpreter).filter(|_| django.is_none());
        let setup = Setup { module, root, django, flask, ..Setup::default() };
        let mut python =
            Self { project, workspace, source, interpreter, test_path: test_path.into(), setup, points: Vec::new() };
        loop {
            let (mut probes, mut greetings) = python.start_probes()?;
            if greetings[0].failed.is_empty() {
                greetings.extend(python.survey(twin, &greetings[0])?);
            }
            match greetings.iter().find(|greeting| !greeting.failed.is_empty()) {
                Some(failed) => python.mend(failed)?,
                None => return python.settle_in(&mut probes, greetings).map(|()| (python, probes)),
            }
        }
    }

    fn start_probes(&self) -> Result<(Probes, Vec<Greeting>)> {
        let around = |lane: usize| Surroundings::plain("project", lane as u32, Some(Machine::PROBES[lane]));
        let stand_in = self.place(&helpers::stand_in(&self.setup, true), &around(0))?;
        _ = std::fs::remove_file(self.workspace.path(UNFINISHED_FIXTURE));
        Probes::start(|lane| self.start_lane(&stand_in, lane, &around(lane), false), Box::new(encode::encode))
    }

    fn start_lane(
        &self,
        stand_in: &std::path::Path,
        lane: usize,
        around: &Surroundings,
        stops_after_import: bool,
    ) -> Result<Lane> {
        let (workspace, source) = (self.workspace, self.source);
        let imports = |kind: ImportKind| source.facts.imports.iter().filter(move |it| it.kind == kind);
        let typed = imports(ImportKind::TypeOnly).filter_map(|it| Some(json!([it.module, it.name.as_ref()?])));
        // The name in `from package import name` may be a module too.
        let late = imports(ImportKind::Deferred).flat_map(|it| {
            let dot = if it.module.ends_with('.') { "" } else { "." };
            [it.module.to_string()]
                .into_iter()
                .chain(it.name.iter().map(move |name| format!("{}{dot}{name}", it.module)))
        });
        let settings = json!({
            "instrumented": workspace.path("instrumented.py"),
            "unfinished_fixture": workspace.path(UNFINISHED_FIXTURE),
            "stops_after_import": stops_after_import,
            "module": self.setup.module,
            "secrets": source.secrets.for_probe(lane),
            "type_imports": typed.collect::<Json>(),
            "late_imports": late.collect::<Json>(),
            "caught": source.woven.caught.iter().map(|(_, class)| class).collect::<Vec<_>>(),
        });
        let sandbox = workspace.sandbox(&self.interpreter.folders, Conduct::Strict);
        Lane::start(self.command("probe", stand_in, settings, around)?, sandbox, CASE_LIMIT)
    }

    /// Loads the module in the hostile twin, if it has looked at anything. What it holds there may be the user's.
    fn survey(&mut self, twin: &mut HostileTwin, plain: &Greeting) -> Result<Option<Greeting>> {
        if plain.looks.decoys().is_empty() {
            return Ok(None);
        }
        twin.learn(&plain.looks);
        if let Some(flask) = &mut self.setup.flask {
            flask.variables = serde_json::from_value(plain.facts["factory_variables"].clone()).unwrap_or_default();
        }
        loop {
            let mut failed_early = false;
            let surveyed = twin.run(0, Machine::PROBES[0], |around, aim| {
                let stand_in = self.place(&helpers::stand_in(&self.setup, false), around)?;
                _ = std::fs::remove_file(self.workspace.path(UNFINISHED_FIXTURE));
                let greeting = self.start_lane(&stand_in, 0, around, aim == Aim::Search && failed_early)?.greeting()?;
                if aim == Aim::Result {
                    failed_early = !self.workspace.path(UNFINISHED_FIXTURE).exists();
                }
                // What the project's own start-up attempts, it attempts for any test.
                let is_ours = !greeting.attempts.is_empty() && greeting.failed != "start";
                Ok(match greeting.failed.is_empty() || is_ours {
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
        let is_factory = greeting.failed == "factory";
        let shields = match &mut self.setup.flask {
            Some(flask) if is_factory => &mut flask.shields,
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
                    greeting.looks.variables.get(name).filter(|it| it.default.is_none())?.harmless_value(name),
                ))
            })
            .collect();
        if greeting.attempts.is_empty() && !required.is_empty() {
            self.setup.variables.extend(required);
            return Ok(());
        }
        match read_text(&self.workspace.path(UNFINISHED_FIXTURE)) {
            Ok(name) if name == "flask_app" && self.setup.flask.take().is_some() => {}
            Ok(name) if !self.setup.silenced.contains(&name) => self.setup.silenced.push(name),
            _ => return Err(self.failure(greeting)),
        }
        Ok(())
    }

    /// `greetings` are those of the two probes, and then that of the hostile twin if it was asked.
    fn settle_in(&mut self, probes: &mut Probes, mut greetings: Vec<Greeting>) -> Result<()> {
        let holders = greetings.iter_mut().map(|greeting| serde_json::from_value(greeting.facts["holders"].take()));
        let holders: Vec<Vec<Holder>> = holders.collect::<Result<_, _>>().map_err(Error::internal)?;
        let (greeting, setup) = (greetings.swap_remove(0), &mut self.setup);
        setup.holders = Holders::compare(holders, &self.source.secrets);
        setup.needs_path = greeting.facts["needs_path"] == true;
        setup.is_shadowed = greeting.facts["is_shadowed"] == true;
        setup.shielded_modules =
            serde_json::from_value(greeting.facts["shielded_modules"].clone()).map_err(Error::internal)?;
        // A module may call mocks of its own as it loads.
        setup.shielded_modules.retain(|_| !setup.shields.is_empty());
        setup.sets_locale = greeting.facts["sets_locale"] == true;
        (setup.api, self.points) = (greeting.api, greeting.points);
        setup.api.relocate(&self.source.woven.lines);
        helpers::all(&setup.api).iter().for_each(|helper| probes.define(&json!({"define": helper.for_probe()})));
        probes.define(&json!({"pins": setup.holders.pinned_keys(), "fixture": isolation::for_probe(setup)}));
        Ok(())
    }

    fn failure(&self, greeting: &Greeting) -> Error {
        let (path, python) = (&self.source.path, self.interpreter.executable.display());
        match (greeting.failed.as_str(), greeting.attempts.first()) {
            ("framework", _) => Error::Infrastructure(format!(
                "{python} has no pytest; run `{python} -m pip install pytest`, or name another interpreter with --python"
            )),
            ("syntax", _) => Error::Input(format!("{path} is not valid for {python}: {}", greeting.cause)),
            (_, Some(attempt)) => attempt.at_import(path),
            ("start", _) => Error::Failed(format!(
                "pytest does not get as far as {path}; mend this first. Generation does not see ignored files, unless `.ignore` lists them after a `!`.\n{}",
                greeting.cause
            )),
            _ if greeting.cause.ends_with("sees no ignored file") => Error::Failed(format!(
                "cannot import {path}: {}; to let it see one, list that after a `!` in a `.ignore` file",
                greeting.cause
            )),
            _ if greeting.cause.starts_with("ModuleNotFoundError") => Error::Failed(format!(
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
