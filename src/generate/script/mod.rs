//! JavaScript and TypeScript: one Node probe, and verification under jest, vitest or mocha.

mod compile;
mod dialect;
mod encode;
mod file;
mod imports;
mod isolation;
mod literal;
mod loading;
mod mocks;
mod test;
mod verify;
mod vocabulary;

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use regex::Regex;
use serde::Deserialize;
use serde_json::json;

use super::api::{Api, Type};
use super::case::Case;
use super::input::{Patch, PatchUse, Vocabulary};
use super::options::TestType;
use super::plan::{Needs, TestFile, TestGenerator};
use super::probe::{Greeting, Lane, ProbePool};
use super::report::Report;
use super::runtime::{LoadedModule, Runtime, Start, Verdict};
use super::source::Source;
use super::value::{Name, Value};
use crate::error::{Error, Result};
use crate::experiment::NodeTools;
use crate::experiment::hostile::HostileTwin;
use crate::experiment::machine::Machine;
use crate::experiment::workspace::{Surroundings, Workspace, merged};
use crate::graph::Effect;
use crate::index::{Context, OutsideCall};
use crate::paths;
use crate::process::OnViolation;
use crate::project::{Framework, Project, versions};
use crate::shims::shims;

const SHIMS: [(&str, &str); 15] = shims!("node": "confined.cjs", "case.cjs", "clock.cjs", "counters.cjs", "describe.cjs", "doubles.cjs", "guard.cjs", "loader.cjs", "machine.cjs", "mocha-report.cjs", "moves.cjs", "probe.cjs", "process.cjs", "values.cjs", "verify.cjs");
/// Node cannot fork, so a case that hangs costs its process.
const CASE_LIMIT: Duration = Duration::from_secs(4);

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

/// What the probe has learnt by loading the module. [`Setup`] says what each means.
#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Facts {
    main: String,
    is_whole: bool,
    needs: Report,
    absent: Vec<(String, String)>,
    copies: Vec<String>,
    /// The exported texts, by which a test can name a secret.
    texts: Vec<(Name, String)>,
}

/// How the imports of TypeScript files end.
#[derive(Clone, Copy, PartialEq)]
enum Endings {
    Omitted,
    Compiled,
    Own,
}

impl<'a> Script<'a> {
    pub fn start(start: Start<'a, '_>, twin: &mut HostileTwin) -> Result<(Self, ProbePool)> {
        let Start { project, workspace, source, test_path, framework, context, options } = start;
        let node = NodeTools::find(project, &source.path, framework)?;
        workspace.write_shims(&SHIMS)?;
        let modules = compile::compile_all(project, source, &workspace.hidden)?;
        let setup = Setup::new(project, source, framework, test_path, &modules);
        let mut script =
            Self { project, workspace, source, node, test_path: test_path.into(), setup, points: Vec::new() };
        script.setup.replaced = script.replaceable(context, options.test_type);
        let (probes, mut greetings) = ProbePool::start(|lane| script.start_lane(lane, &modules), encode::encode)?;
        let greeting: Greeting<Facts> = greetings.swap_remove(0);
        match greeting.attempts.first() {
            _ if greeting.failed.is_none() => {}
            Some(attempt) => return Err(attempt.at_import(&source.path)),
            None if ["document is", "window is"].iter().any(|it| greeting.cause.contains(it)) => {
                return Err(Error::Failed(format!("{} needs a DOM to load", source.path)));
            }
            None => {
                return Err(Error::Failed(format!(
                    "cannot load {}: {}; install the package's dependencies, or mend that first",
                    source.path, greeting.cause
                )));
            }
        }
        let Facts { main, is_whole, needs, absent, copies, texts } = greeting.facts;
        (script.setup.main, script.setup.main_is_whole) = (main, is_whole);
        (script.setup.loading, script.setup.copies, script.setup.absent) = (Needs::of(&needs), copies, absent);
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

    fn start_lane(&self, lane: usize, modules: &BTreeMap<String, compile::Compiled>) -> Result<Lane> {
        static WRITING: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"\b(writeFile|appendFile|createWriteStream|unlink|rm|rename|truncate|(write|output)(File|Json|JSON))(Sync)?\b").expect("valid")
        });
        let (workspace, setup, secrets) = (self.workspace, &self.setup, &self.source.secrets);
        let around = Surroundings::plain("project", lane as u32, Some(Machine::PROBES[lane]));
        let masked = |(path, module): (&String, &compile::Compiled)| {
            (path.clone(), merged(json!(module), json!({"code": secrets.masked_for(lane, &module.code)})))
        };
        let settings = json!({
            "lane": lane,
            "source": self.source.path,
            "testPath": self.test_path,
            "modules": modules.iter().map(masked).collect::<BTreeMap<_, _>>(),
            "secrets": secrets.for_probe(lane),
            "signatures": self.source.woven.signatures,
            "privates": self.source.woven.privates,
            "replaced": setup.replaced,
            "reloads": setup.reloads,
            "freezesImports": setup.is_esm && setup.framework == Framework::Jest,
            "writesFiles": modules.values().any(|module| WRITING.is_match(&module.code)),
            // mocha's tests share their libraries, which may have taken the real functions for themselves.
            "movesForLibraries": !setup.is_mocha(),
        });
        let settings = merged(workspace.places(&around), settings);
        let mut command = self.node_command(&around);
        command
            .arg("--max-old-space-size=1024")
            .arg(workspace.path("shims/probe.cjs"))
            .arg(workspace.write(&format!("probe-{lane}.json"), &settings.to_string())?)
            .current_dir(workspace.path("cases"));
        Lane::start(command, workspace.sandbox(&self.node.folders, OnViolation::Kill), CASE_LIMIT)
    }

    fn node_command(&self, around: &Surroundings) -> std::process::Command {
        let mut command = self.workspace.command(&self.node.executable, around);
        command.envs(around.machine.map(|machine| ("LANG", format!("{}.UTF-8", machine.locale))));
        command
    }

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
            call.effects.iter().any(|it| matches!(it, Effect::Process | Effect::Network | Effect::Database))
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
    fn new(
        project: &Project,
        source: &Source,
        framework: Framework,
        test_path: &str,
        modules: &BTreeMap<String, compile::Compiled>,
    ) -> Self {
        static STATE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?m)^(export )?(let \w+|(const|var) \w+(:.*)? = (new (Weak)?(Map|Set)(<.*>)?\(\)|\[\]|\{\});?$)|^\s+private static \w+[?:]").expect("valid")
        });
        let (compiled, folder) = (&modules[&source.path], paths::parent(test_path));
        let is_typescript = !test_path.ends_with("js") && !test_path.ends_with("jsx");
        let is_module_package =
            project.nearest(folder, &["package.json"]).is_some_and(|it| project.manifest(&it)["type"] == "module");
        let is_esm = test_path.ends_with(".mjs")
            || test_path.ends_with(".mts")
            || (is_module_package && !test_path.ends_with(".cjs"));
        let relative = || source.facts.imports.iter().filter(|it| it.module.starts_with('.'));
        Self {
            framework,
            version: versions::numbers(&project.version_of(paths::parent(&source.path), framework).unwrap_or_default()),
            source: source.path.clone(),
            has_imports: is_esm || is_typescript || compiled.is_module || framework == Framework::Vitest,
            is_esm: is_esm || framework == Framework::Vitest,
            is_typescript,
            endings: match relative().map(|it| it.module.rsplit('.').next()).collect::<Vec<_>>() {
                written if written.iter().any(|it| matches!(it, Some("ts" | "tsx" | "mts"))) => Endings::Own,
                written if written.iter().any(|it| matches!(it, Some("js" | "mjs" | "cjs"))) => Endings::Compiled,
                written if written.is_empty() && is_esm => Endings::Compiled,
                _ => Endings::Omitted,
            },
            has_chai: paths::ancestors(test_path)
                .any(|it| project.manifest(it)["devDependencies"].get("chai").is_some())
                && project.installed(folder, "chai").is_some(),
            reloads: STATE.is_match(&source.text),
            main: String::new(),
            main_is_whole: false,
            replaced: Vec::new(),
            imports: compiled
                .imports
                .iter()
                .filter(|(_, path)| !path.starts_with('/'))
                .map(|(specifier, path)| (specifier.clone(), path.clone()))
                .collect(),
            graph: modules.iter().map(|(path, it)| (path.clone(), it.imports.values().cloned().collect())).collect(),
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
            let declared = Type::Union(values.map(|it| Type::Literal(Value::text(it))).into());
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
