//! Python: starts the probe inside the project's pytest, and verifies files under it.

mod encode;
mod file;
mod flask;
mod helpers;
mod imports;
mod interpreter;
mod literal;
mod module;
mod test;
mod vocabulary;

use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

pub use interpreter::Interpreter;
use serde_json::json;

use super::GenerateOptions;
use super::api::{Api, Type};
use super::case::Case;
use super::input::{Patch, Standing, Vocabulary};
use super::plan::{TestFile, TestGenerator};
use super::probe::{Greeting, Lane, Probes};
use super::runtime::{Runtime, Workspace};
use super::source::Source;
use super::value::{Name, Value};
use crate::error::{Error, Result};
use crate::index::{Context, OutsideCall};
use crate::paths;
use crate::process::{self, Conduct};
use crate::project::python::{PYTEST_FILES, pytest_option};
use crate::project::{Project, read_text};
use crate::shims::shims;
use crate::syntax::ImportKind;

const SHIMS: [(&str, &str); 12] = shims!("python": "aqe_case.py", "aqe_counters.py", "aqe_describe.py", "aqe_django.py", "aqe_doubles.py", "aqe_flask.py", "aqe_guard.py", "aqe_output.py", "aqe_probe.py", "aqe_state.py", "aqe_values.py", "aqe_verify.py");
/// The probe ends a case that hangs by itself, so this is only a last resort.
const CASE_LIMIT: Duration = Duration::from_secs(30);
const VERIFY_LIMIT: Duration = Duration::from_secs(180);

pub struct Python<'a> {
    project: &'a Project,
    workspace: &'a Workspace,
    source: &'a Source,
    interpreter: Interpreter,
    test_path: String,
    setup: Setup,
    points: Vec<u32>,
}

/// All that a test file must do before its tests can run. It renders them, too.
#[derive(Default)]
pub struct Setup {
    module: String,
    /// The project folder from which the module is imported.
    root: String,
    /// Whether pytest would not find the project's copy of the module by itself.
    needs_path: bool,
    /// Whether pytest has by then imported an installed copy for its own use.
    is_shadowed: bool,
    /// What must be patched while the module is imported, and whether the call is refused.
    import_patches: Vec<(String, bool)>,
    django: Option<helpers::Django>,
    /// The fixtures that give each test a request.
    flask: Option<String>,
    /// The fixtures of `conftest.py` that every test gets, and that do not work without the outside world.
    silenced: Vec<String>,
    api: Api,
}

impl<'a> Python<'a> {
    pub fn start(
        project: &'a Project,
        workspace: &'a Workspace,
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
        let flask = flask::fixtures(project, source, &root, &interpreter).filter(|_| django.is_none());
        let setup = Setup { module, root, django, flask, ..Setup::default() };
        let mut python =
            Self { project, workspace, source, interpreter, test_path: test_path.into(), setup, points: Vec::new() };
        loop {
            let (mut probes, greeting) = python.launch()?;
            let attempted = greeting
                .attempts
                .iter()
                .filter_map(|it| Some((it.patches.first()?.clone()?, it.effect == crate::Effect::Network)));
            let new: Vec<_> = attempted.filter(|it| !python.setup.import_patches.contains(it)).take(1).collect();
            if greeting.failed.is_empty() {
                python.setup.needs_path = greeting.facts["needs_path"] == true;
                python.setup.is_shadowed = greeting.facts["is_shadowed"] == true;
                (python.setup.api, python.points) = (greeting.api, greeting.points);
                python.setup.api.relocate(&source.woven.lines);
                helpers::all(&python.setup.api).iter().for_each(|helper| probes.define(&helper.for_probe()));
                return Ok((python, probes));
            }
            match read_text(&workspace.path("unfinished-fixture")).ok().filter(|_| new.is_empty()) {
                Some(name) if name == "flask_app" && python.setup.flask.take().is_some() => continue,
                Some(name) if !python.setup.silenced.contains(&name) => {
                    python.setup.silenced.push(name);
                    continue;
                }
                _ => {}
            }
            if new.is_empty() || python.setup.import_patches.len() > 6 {
                return Err(python.failure(&greeting));
            }
            python.setup.import_patches.extend(new);
        }
    }

    fn launch(&self) -> Result<(Probes, Greeting)> {
        let (workspace, source) = (self.workspace, self.source);
        let stand_in = workspace.mirror("project", &self.test_path, &helpers::stand_in(&self.setup))?;
        _ = std::fs::remove_file(workspace.path("unfinished-fixture"));
        let type_imports = source.facts.imports.iter().filter(|it| it.kind == ImportKind::TypeOnly);
        let settings = json!({
            "instrumented": workspace.path("instrumented.py"),
            "unfinished_fixture": workspace.path("unfinished-fixture"),
            "import_patches": self.setup.import_patches,
            "module": self.setup.module,
            "python_root": self.project.root().join(&self.setup.root),
            "type_imports": type_imports.filter_map(|it| Some(json!([it.module, it.name.as_ref()?]))).collect::<Vec<_>>(),
            "caught": source.woven.caught.iter().map(|(_, class)| class).collect::<Vec<_>>(),
        });
        let sandbox = workspace.sandbox(&self.interpreter.folders, Conduct::Strict);
        let start = |lane| {
            Lane::start(
                self.command("probe", "project", &stand_in, settings.clone(), lane)?,
                sandbox.clone(),
                CASE_LIMIT,
            )
        };
        Probes::start(start, Box::new(encode::encode))
    }

    /// Runs a shim, which runs pytest on one file of a mirror.
    fn command(
        &self,
        shim: &str,
        mirror: &str,
        test: &std::path::Path,
        settings: serde_json::Value,
        variant: u32,
    ) -> Result<Command> {
        let workspace = self.workspace;
        let mut arguments: Vec<String> =
            ["-q", "--tb=short", "--assert=plain", "-p", "no:cacheprovider", "-o", "addopts=", "-o", "log_file="]
                .map(String::from)
                .into();
        arguments.extend(self.project_options());
        arguments.extend([
            format!("--basetemp={}", workspace.path(&format!("tmp/{shim}-{variant}")).display()),
            test.display().to_string(),
        ]);
        arguments.extend((shim == "probe").then(|| "--capture=no".into()));
        let mut settings = super::runtime::merged(workspace.places(mirror), settings);
        settings["arguments"] = arguments.into();
        settings["target"] = json!(workspace.root.join(&self.source.path));
        let mut command = workspace.command(&self.interpreter.executable, variant);
        command
            .arg(workspace.path(&format!("shims/aqe_{shim}.py")))
            .arg(workspace.write(&format!("{shim}-{variant}.json"), &settings.to_string())?);
        command.current_dir(
            workspace
                .path(mirror)
                .join(self.project.nearest(paths::parent(&self.test_path), &PYTEST_FILES).unwrap_or_default()),
        );
        command.envs([
            ("PYTHONDONTWRITEBYTECODE", "1"),
            ("PYTEST_TIMEOUT", "0"),
            ("PYTHONHASHSEED", &(variant + 1).to_string()),
        ]);
        command.envs(self.interpreter.variables.iter().map(|(name, value)| (name, value)));
        Ok(command)
    }

    /// Those of the project's `addopts` that decide how its code is loaded.
    fn project_options(&self) -> Vec<String> {
        let files = paths::ancestors(&self.test_path)
            .flat_map(|folder| PYTEST_FILES.map(|name| (name, self.project.root().join(folder).join(name))));
        let mut listed = files.filter_map(|(name, path)| Some(pytest_option(name, &read_text(&path).ok()?, "addopts")));
        let words = listed.find(|words| !words.is_empty()).unwrap_or_default();
        let is_kept =
            |word: &str| ["-p", "--import-mode", "--ds", "--dc"].contains(&word.split('=').next().unwrap_or_default());
        let kept = words
            .iter()
            .enumerate()
            .filter(|(at, word)| is_kept(word) || (*at > 0 && is_kept(&words[at - 1]) && !words[at - 1].contains('=')));
        kept.map(|(_, word)| word.clone()).collect()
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

impl Runtime for Python<'_> {
    fn api(&self) -> &Api {
        &self.setup.api
    }

    fn module(&self) -> &str {
        &self.setup.module
    }

    fn loaded_points(&self) -> &[u32] {
        &self.points
    }

    fn vocabulary(&self) -> &'static Vocabulary {
        &vocabulary::VOCABULARY
    }

    fn patch_target(&self, call: &OutsideCall) -> Option<String> {
        if let Some(method) = call.target.strip_prefix("pathlib.").and_then(|it| it.rsplit_once(").")) {
            return Some(format!("pathlib.Path.{}", method.1));
        }
        let written = call.written.as_deref()?;
        let is_known =
            |name: &str| self.setup.api.names.iter().any(|it| it == name) || matches!(name, "open" | "input");
        match written.rsplit_once('.') {
            _ if !is_known(written.split('.').next()?)
                || call.target.contains("()")
                || call.target.starts_with("sys.") =>
            {
                None
            }
            // The class cannot be changed, so it is replaced.
            Some((class, _)) if call.target.starts_with("datetime.") => self.own_target(class),
            _ => self.own_target(written),
        }
    }

    fn own_target(&self, name: &str) -> Option<String> {
        Some(format!("{}.{name}", self.setup.module))
    }

    fn stand_in(&self, target: &str, original: &str) -> Type {
        let frozen = |class| Type::Literal(Value::Name(Name::new("", class)));
        let imported =
            self.setup.api.imported.iter().find(|(name, _)| self.own_target(name).as_deref() == Some(target));
        match target {
            "sys.stdin" => Type::Class(Name::new("io", "StringIO")),
            "sys.argv" => Type::List(Arc::new(Type::Str)),
            _ if original.starts_with("datetime.datetime") => frozen("FrozenDatetime"),
            _ if original.starts_with("datetime.date") => frozen("FrozenDate"),
            _ => Type::Callable(Arc::new(imported.map_or(Type::Any, |(_, returns)| returns.clone()))),
        }
    }

    fn variables(&self) -> Vec<Patch> {
        let kind = |value: &Value| match value {
            Value::Bool(_) => Some(Type::Bool),
            _ => None,
        };
        let flags = self
            .setup
            .api
            .constants
            .iter()
            .filter_map(|(name, value)| Some((self.own_target(name)?, name.as_str(), kind(value)?)));
        let platform = Type::Union(["linux", "darwin", "win32"].map(|it| Type::Literal(Value::text(it))).into());
        let patch = |(target, spelled, declared)| Patch {
            symbols: self.source.symbols_that_spell(spelled),
            ..Patch::new(target, Standing::Optional, declared)
        };
        flags.chain([("sys.platform".into(), "sys.platform", platform)]).map(patch).collect()
    }

    fn spell(&self, case: &Case) -> String {
        test::one_line(case, &self.setup.module)
    }

    fn generator(&self) -> &dyn TestGenerator {
        &self.setup
    }

    fn verify(&self, file: &TestFile, variant: u32) -> Result<Result<Vec<bool>, String>> {
        let (mirror, report) =
            (format!("checkout-{variant}"), self.workspace.path(&format!("verified-{variant}.json")));
        let test = self.workspace.mirror(&mirror, &self.test_path, &file.code)?;
        let command = self.command("verify", &mirror, &test, json!({"order": variant, "report": report}), variant)?;
        let finished = process::run(
            command,
            self.workspace.sandbox(&self.interpreter.folders, Conduct::Strict).as_ref(),
            VERIFY_LIMIT,
        )?;
        // Where one test ended the process, those after it have their turn in the next round.
        let passed = read_text(&report).ok().map(|marks| {
            marks.chars().map(|mark| mark == '+' || (mark == '?' && marks.contains('-'))).collect::<Vec<_>>()
        });
        Ok(passed.filter(|it| !it.is_empty()).ok_or_else(|| finished.last_lines(12)))
    }
}
