//! JavaScript and TypeScript: a probe and the last check, both under the project's own jest, vitest or mocha.

mod dialect;
mod encode;
mod file;
mod framework;
mod graph;
mod imports;
mod isolation;
mod literal;
mod loading;
mod mocks;
mod start;
mod test;
mod twin;
mod verify;
mod vocabulary;

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use graph::ModuleGraph;
use regex::Regex;

use super::api::{Api, Type};
use super::case::Case;
use super::input::{Patch, PatchUse, Vocabulary};
use super::options::TestType;
use super::plan::{Needs, TestFile, TestGenerator};
use super::runtime::{LoadedModule, Runtime, Verdict};
use super::source::Source;
use super::value::Value;
use crate::error::Result;
use crate::experiment::NodeTools;
use crate::experiment::workspace::{Surroundings, Workspace};
use crate::graph::Effect;
use crate::index::{Context, OutsideCall};
use crate::paths;
use crate::project::{Framework, Project, versions};

pub struct Script<'a> {
    project: &'a Project,
    workspace: &'a Workspace,
    source: &'a Source,
    node: NodeTools,
    test_path: String,
    setup: Setup,
    points: Vec<u32>,
}

/// How a test file for this source must be written. It renders them, too.
pub struct Setup {
    framework: Framework,
    version: Vec<u32>,
    source: String,
    /// Whether the test file is written with `import`, and whether it also runs as an ES module.
    has_imports: bool,
    is_esm: bool,
    is_typescript: bool,
    endings: Endings,
    has_chai: bool,
    /// Whether the module has state, so that each test must load it anew.
    reloads: bool,
    /// The name for its default export, and whether that is all of `module.exports`.
    main: String,
    main_is_whole: bool,
    /// The targets whose modules are mocked for the whole file. Others are spied on in single tests.
    replaced: Vec<String>,
    /// The project path behind each of the source's specifiers.
    imports: BTreeMap<String, String>,
    /// For each module of the project that the source can load, those that it imports.
    graph: BTreeMap<String, Vec<String>>,
    /// What must be arranged before the module is loaded, and the project's files that it then finds in the folder.
    loading: Needs,
    copies: Vec<String>,
    /// The project's modules that it tries to load and does without. The user may have them.
    /// Each is a project path, and the specifier that names it.
    absent: Vec<(String, String)>,
    api: Api,
}

/// How the imports of TypeScript files end.
#[derive(Clone, Copy, PartialEq)]
enum Endings {
    Omitted,
    Compiled,
    Own,
}

impl Script<'_> {
    /// `specifier#name` for a callee as the source spells it, and whether it is looked up at the call.
    fn imported(&self, written: &str) -> Option<(String, bool)> {
        let (local, member) = written.split_once('.').map_or((written, None), |(local, member)| (local, Some(member)));
        let (specifier, name) = self.source.facts.imported_as(local)?;
        let name = match (name, member) {
            (None | Some("default"), Some(member)) => member.to_owned(),
            (Some(name), Some(member)) => format!("{name}.{member}"),
            (name, None) => name.unwrap_or("default").to_owned(),
        };
        Some((format!("{specifier}#{name}"), member.is_some()))
    }

    /// The imports that must never run, and that the framework can replace.
    fn replaceable(&self, context: &Context, test_type: TestType) -> Vec<String> {
        let setup = &self.setup;
        let is_harmful = |call: &&OutsideCall| {
            call.effects.iter().any(|effect| matches!(effect, Effect::Process | Effect::Network | Effect::Database))
        };
        let replaced = |call: &OutsideCall| {
            let (target, is_ours) = (self.imported(call.written.as_ref()?)?.0, call.target.contains("::"));
            let (specifier, name) = target.split_once('#')?;
            let is_possible = match setup.framework {
                // vitest does not see `require`, and sinon cannot stub what tsx compiles.
                Framework::Vitest => setup.has_imports && self.source.text.contains("import "),
                Framework::Mocha => setup.is_esm || ((!is_ours || !setup.has_imports) && name != "default"),
                _ => setup.has_imports || name != "default",
            };
            let is_loadable = setup.imports.contains_key(specifier) || !specifier.starts_with('.');
            (is_possible && is_loadable && !name.contains('.') && (!is_ours || test_type == TestType::Unit))
                .then_some(target)
        };
        let targets: std::collections::BTreeSet<String> =
            context.dependencies.outside_calls.iter().filter(is_harmful).filter_map(replaced).collect();
        targets.into_iter().collect()
    }
}

impl Setup {
    fn new(project: &Project, source: &Source, framework: Framework, test_path: &str, graph: &ModuleGraph) -> Self {
        static STATE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?m)^(export )?(let \w+|(const|var) \w+(:.*)? = (new (Weak)?(Map|Set)(<.*>)?\(\)|\[\]|\{\});?$)|^\s+private static \w+[?:]").expect("valid")
        });
        let folder = paths::parent(test_path);
        let is_typescript = !test_path.ends_with("js") && !test_path.ends_with("jsx");
        let is_module_package = project
            .nearest(folder, &["package.json"])
            .is_some_and(|package| project.manifest(&package)["type"] == "module");
        let is_esm = test_path.ends_with(".mjs")
            || test_path.ends_with(".mts")
            || (is_module_package && !test_path.ends_with(".cjs"));
        let relative = || source.facts.imports.iter().filter(|import| import.module.starts_with('.'));
        Self {
            framework,
            version: versions::numbers(&project.version_of(paths::parent(&source.path), framework).unwrap_or_default()),
            source: source.path.clone(),
            has_imports: is_esm || is_typescript || source.woven.is_module || framework == Framework::Vitest,
            is_esm: is_esm || framework == Framework::Vitest,
            is_typescript,
            endings: match relative().map(|import| import.module.rsplit('.').next()).collect::<Vec<_>>() {
                written if written.iter().any(|ending| matches!(ending, Some("ts" | "tsx" | "mts"))) => Endings::Own,
                written if written.iter().any(|ending| matches!(ending, Some("js" | "mjs" | "cjs"))) => {
                    Endings::Compiled
                }
                written if written.is_empty() && is_esm => Endings::Compiled,
                _ => Endings::Omitted,
            },
            has_chai: paths::ancestors(test_path)
                .any(|folder| project.manifest(folder)["devDependencies"].get("chai").is_some())
                && project.installed(folder, "chai").is_some(),
            reloads: STATE.is_match(&source.text),
            main: String::new(),
            main_is_whole: false,
            replaced: Vec::new(),
            imports: graph.imports.get(&source.path).cloned().unwrap_or_default(),
            graph: graph.imports.iter().map(|(path, own)| (path.clone(), own.values().cloned().collect())).collect(),
            loading: Needs::default(),
            copies: Vec::new(),
            absent: Vec::new(),
            api: Api::default(),
        }
    }
}

impl LoadedModule for Script<'_> {
    fn api(&self) -> &Api {
        &self.setup.api
    }

    fn vocabulary(&self) -> &'static Vocabulary {
        &vocabulary::VOCABULARY
    }

    fn patch_target(&self, call: &OutsideCall) -> Option<String> {
        let (target, is_late_bound) = self.imported(call.written.as_ref()?)?;
        let is_library = !call.target.contains("::") && call.effects == [Effect::Files];
        (self.setup.replaced.contains(&target) || (is_late_bound && is_library && !self.setup.has_imports))
            .then_some(target)
    }

    fn own_target(&self, _: &str) -> Option<String> {
        None
    }

    fn stand_in(&self, target: &str, _: &str) -> Type {
        Type::Callable(Arc::new(if target == "#fetch" || target.contains("promises") {
            Type::Promise(Arc::default())
        } else {
            Type::Any
        }))
    }

    fn variables(&self) -> Vec<Patch> {
        let options = [("process.platform", ["linux", "darwin", "win32"]), ("process.arch", ["x64", "arm64", "ia32"])];
        let patch = |(name, values): (&str, [&str; 3])| {
            let declared = Type::Union(values.map(|value| Type::Literal(Value::text(value))).into());
            Patch {
                symbols: self.source.symbols_that_spell(name),
                ..Patch::new(format!("#{name}"), PatchUse::Optional, declared)
            }
        };
        options.map(patch).into()
    }

    fn spell(&self, case: &Case) -> String {
        test::one_line(case, &self.setup)
    }

    fn spell_value(&self, value: &Value) -> String {
        test::one_value(value, &self.setup)
    }
}

impl Runtime for Script<'_> {
    fn module(&self) -> &str {
        &self.source.path
    }

    fn loaded_points(&self) -> &[u32] {
        &self.points
    }

    fn generator(&self) -> &dyn TestGenerator {
        &self.setup
    }

    fn verify(&self, file: &TestFile, around: &Surroundings) -> Result<Verdict> {
        self.run_framework(file, around)
    }
}
