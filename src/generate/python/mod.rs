//! Python: starts the probe inside the project's pytest, and verifies files under it.

mod databases;
mod encode;
mod file;
mod harness;
mod helpers;
mod holders;
mod imports;
mod isolation;
mod literal;
mod module;
mod pytest;
mod restorers;
mod shields;
mod start;
mod test;
mod vocabulary;

use std::sync::Arc;

use crate::experiment::Interpreter;

use super::api::{Api, Type};
use super::case::Case;
use super::input::{Patch, PatchUse, Vocabulary};
use super::plan::{TestFile, TestGenerator};
use super::runtime::{LoadedModule, Runtime, Verdict};
use super::source::Source;
use super::value::{Name, Value};
use crate::error::Result;
use crate::experiment::workspace::{Surroundings, Workspace};
use crate::index::OutsideCall;
use crate::project::Project;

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
    /// What must be patched while the module is imported.
    shields: Vec<shields::Shield>,
    /// The modules that those leave unlike a plain import would.
    shielded_modules: Vec<String>,
    /// The variables without which it cannot be imported, each with a harmless value.
    variables: std::collections::BTreeMap<String, String>,
    /// Whether importing it gives the process the user's locale.
    sets_locale: bool,
    holders: holders::Holders,
    harness: Option<Box<dyn harness::Harness>>,
    /// The fixtures of `conftest.py` that every test gets, and that do not work without the outside world.
    silenced: Vec<String>,
    api: Api,
}

impl Setup {
    fn application_fixture(&self) -> Option<&'static str> {
        self.harness.as_ref()?.application_fixture()
    }
}

impl LoadedModule for Python<'_> {
    fn api(&self) -> &Api {
        &self.setup.api
    }

    fn vocabulary(&self) -> &'static Vocabulary {
        &vocabulary::VOCABULARY
    }

    fn patch_target(&self, call: &OutsideCall) -> Option<String> {
        if let Some(method) = call.target.strip_prefix("pathlib.").and_then(|rest| rest.rsplit_once(").")) {
            return Some(format!("pathlib.Path.{}", method.1));
        }
        let written = call.written.as_deref()?;
        let is_known = |name: &str| {
            self.setup.api.names.iter().any(|exported| exported == name) || matches!(name, "open" | "input")
        };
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
        let frozen = |class| Type::Literal(Value::Name(Name::helper(class)));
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
        let platform =
            Type::Union(["linux", "darwin", "win32"].map(|platform| Type::Literal(Value::text(platform))).into());
        let patch = |(target, spelled, declared)| Patch {
            symbols: self.source.symbols_that_spell(spelled),
            ..Patch::new(target, PatchUse::Optional, declared)
        };
        flags.chain([("sys.platform".into(), "sys.platform", platform)]).map(patch).collect()
    }

    fn spell(&self, case: &Case) -> String {
        test::one_line(case, &self.setup)
    }

    fn spell_value(&self, value: &Value) -> String {
        test::one_value(value, &self.setup)
    }
}

impl Runtime for Python<'_> {
    fn module(&self) -> &str {
        &self.setup.module
    }

    fn loaded_points(&self) -> &[u32] {
        &self.points
    }

    fn generator(&self) -> &dyn TestGenerator {
        &self.setup
    }

    fn pins(&self) -> Vec<String> {
        self.setup.holders.pinned_keys()
    }

    fn verify(&self, file: &TestFile, around: &Surroundings) -> Result<Verdict> {
        self.run_tests(file, around)
    }
}
