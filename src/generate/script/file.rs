//! The jest, vitest and mocha generators: a plan as a test file.

use super::Setup;
use super::dialect::Likeness;
use super::imports::Imports;
use super::literal::string;
use super::mocks::ModuleMocks;
use super::test::Writer;
use crate::generate::code::{Code, Namer, Style, code};
use crate::generate::plan::{Plan, Rendered, TestFile, TestGenerator};
use crate::generate::value::{Name, Value};
use crate::generate::wire::Mode;
use crate::index::{KGDependencyContext, KGSimilarCodeContext};
use crate::project::Framework;

pub const STYLE: Style = Style { width: 80, indent: 2, packs_arguments: false };
const NOW: &str = "new Date(\"2024-01-15T12:00:00Z\")";

struct Module<'p> {
    setup: &'p Setup,
    plan: &'p Plan,
    imports: Imports<'p>,
    /// Each subject with the text of its tests.
    suites: Vec<(String, Vec<String>)>,
    titles: Namer,
    /// What stands before the suites, and in the hooks.
    declarations: Vec<String>,
    before_each: Vec<String>,
    after_each: Vec<String>,
    file: TestFile,
}

impl TestGenerator for Setup {
    fn framework(&self) -> Framework {
        self.framework
    }

    fn render(&self, plan: &Plan, dependencies: &KGDependencyContext, _: &KGSimilarCodeContext) -> TestFile {
        // The first pass finds the imported names, which the second pass's variables must avoid.
        let first = Module::write(self, plan, dependencies, Imports::new(self, &plan.test_path));
        Module::write(self, plan, dependencies, first.imports).finish()
    }
}

impl<'p> Module<'p> {
    fn write(setup: &'p Setup, plan: &'p Plan, dependencies: &KGDependencyContext, imports: Imports<'p>) -> Self {
        let (suites, titles, declarations, before_each, after_each, file) = Default::default();
        let mut module = Self { setup, plan, imports, suites, titles, declarations, before_each, after_each, file };
        module.isolate();
        for (at, test) in plan.tests.iter().enumerate() {
            let mut lines = Writer::new(setup, &mut module.imports, &test.case, &test.checks).body(test);
            lines
                .splice(0..0, test.consumer.iter().map(|path| format!("    // Called as in {}.", path.escape_debug())));
            let condition =
                if test.title.condition.is_empty() { String::new() } else { format!(" when {}", test.title.condition) };
            module.add(&test.title.subject, &(test.title.outcome.clone() + &condition), &lines, Rendered::Test(at));
            module.file.assertions += test.checks.len();
            module.file.mocks += test.case.mocks();
        }
        for (path, names) in plan.consumers(dependencies) {
            let check = |name: &&str| {
                let defined = format!("{} !== undefined", module.imports.spell(&Name::new(&plan.module, name)));
                code![setup.compare(&mut module.imports, defined.into(), "true".into(), Likeness::Same), ";"]
                    .lay_out(4, &STYLE)
            };
            let lines: Vec<String> = names.iter().map(check).collect();
            module.add("exports", &format!("has what {path} imports"), &lines, Rendered::Consumer(path.into()));
            module.file.assertions += lines.len();
        }
        module
    }

    fn add(&mut self, subject: &str, title: &str, lines: &[String], rendered: Rendered) {
        let whole = self.titles.pick(&[format!("{subject} {title}")], ", case ");
        let prefix = if lines.iter().any(|line| line.contains("await ")) { "async " } else { "" };
        let text = format!(
            "  {}({}, {prefix}() => {{\n{}\n  }});\n",
            self.setup.global(&mut self.imports, "it"),
            string(&whole[subject.len() + 1..]),
            lines.join("\n").trim_end()
        );
        match self.suites.iter_mut().find(|(known, _)| known == subject) {
            Some((_, tests)) => tests.push(text),
            None => self.suites.push((subject.into(), vec![text])),
        }
        self.file.tests.push(rendered);
        self.file.titles.push(whole);
    }

    /// The hooks that keep each test apart from the machine and from the others.
    fn isolate(&mut self) {
        let (setup, needs) = (self.setup, self.plan.needs());
        let typed = |name: &str| if setup.is_typescript { format!(": {name}") } else { String::new() };
        if needs.folder || !needs.variables.is_empty() {
            self.declarations.push("const realEnvironment = process.env;".into());
            self.before_each.push("process.env = { ...realEnvironment };".into());
            self.before_each
                .extend(needs.variables.iter().map(|name| format!("delete process.env[{}];", string(name))));
            self.after_each.push("process.env = realEnvironment;".into());
        }
        let patches = || self.plan.tests.iter().flat_map(|test| &test.case.patches);
        let changed: std::collections::BTreeSet<&str> = patches()
            .filter(|(_, value)| matches!(value, Value::Text(_)))
            .filter_map(|(target, _)| target.strip_prefix("#process."))
            .collect();
        for name in changed {
            let real = crate::words::camel_case(&format!("real {name}"));
            self.declarations.push(format!("const {real} = process.{name};"));
            self.after_each.push(format!("Object.defineProperty(process, \"{name}\", {{ value: {real} }});"));
        }
        if needs.clock {
            let mocker = setup.mocker(&mut self.imports);
            let options = match setup.framework {
                Framework::Jest => "doNotFake: [\"nextTick\", \"queueMicrotask\", \"setImmediate\"]",
                _ => "toFake: [\"Date\", \"setTimeout\", \"clearTimeout\", \"setInterval\", \"clearInterval\"]",
            };
            let is_driven = setup.is_mocha()
                && self.plan.tests.iter().any(|it| {
                    it.modes.concat().contains(&Mode::Timers)
                        || it.case.steps.iter().any(|it| it.name.module.is_empty())
                });
            self.declarations.extend(is_driven.then(|| format!("let clock{};", typed("sinon.SinonFakeTimers"))));
            self.before_each.push(format!(
                "{}{mocker}.useFakeTimers({{\n    now: {NOW},\n    {options},\n  }});",
                if is_driven { "clock = " } else { "" }
            ));
            self.after_each.extend((!setup.is_mocha()).then(|| format!("{mocker}.useRealTimers();")));
        }
        if needs.random {
            let mocker = setup.mocker(&mut self.imports);
            self.before_each.push(if setup.is_mocha() {
                format!("{mocker}.stub(Math, \"random\").returns(0.5);")
            } else {
                format!("{mocker}.spyOn(Math, \"random\").mockReturnValue(0.5);")
            });
        }
        if needs.random || patches().next().is_some() || (needs.clock && setup.is_mocha()) {
            let mocker = setup.mocker(&mut self.imports);
            let resets: &[&str] = if setup.is_mocha() { &["restore"] } else { &["resetAllMocks", "restoreAllMocks"] };
            self.after_each.extend(resets.iter().map(|reset| format!("{mocker}.{reset}();")));
        }
        if patches().any(|(target, _)| !target.starts_with('#') && !setup.replaced.contains(target))
            && setup.syncs_builtins()
        {
            self.after_each.push(format!("{}();", self.imports.of("node:module", "syncBuiltinESMExports")));
        }
        if needs.folder {
            let [fs, os, path] = ["node:fs", "node:os", "node:path"].map(|module| self.imports.whole(module));
            self.declarations
                .extend(["const realFolder = process.cwd();".into(), format!("let folder{};", typed("string"))]);
            self.before_each.extend([
                format!("folder = {fs}.realpathSync({fs}.mkdtempSync({path}.join({os}.tmpdir(), \"test-\")));"),
                "process.env.HOME = folder;\n  process.chdir(folder);".into(),
            ]);
            self.after_each.extend([
                "process.chdir(realFolder);".into(),
                format!("{fs}.rmSync(folder, {{ recursive: true, force: true }});"),
            ]);
        }
    }

    fn helpers(&mut self) -> Vec<String> {
        let modes: Vec<&Vec<Mode>> = self.plan.tests.iter().flat_map(|test| &test.modes).collect();
        let typed = |text: &'static str| if self.setup.is_typescript { text } else { "" };
        let mut helpers = Vec::new();
        if modes.iter().any(|it| matches!(it[..], [Mode::Timers, _, ..])) {
            let run = self.setup.timers(&mut self.imports, "runAllTimersAsync");
            helpers.push(format!(
                "async function withTimers{}(promise{}) {{\n  await Promise.allSettled([promise, {run}()]);\n  return promise;\n}}",
                typed("<T>"),
                typed(": T")
            ));
        }
        if modes.iter().any(|it| it.contains(&Mode::DrainAsync)) {
            helpers.push(format!("async function drained(items{}) {{\n  const all = [];\n  for await (const item of items) all.push(item);\n  return all;\n}}", typed(": any")));
        }
        helpers
    }

    /// Takes the module under test out of the imports where it must be loaded after its mocks, or for each test.
    fn load_late(&mut self, mocks: &ModuleMocks) -> Vec<String> {
        let (setup, specifier) = (self.setup, self.imports.specifier(&self.plan.source));
        let (has_mocks, is_jest) = (!mocks.mocked.is_empty(), setup.framework == Framework::Jest);
        // Resetting jest's or vitest's modules would part the test's mocks from those that the module sees.
        let each_time = if setup.is_mocha() {
            setup.reloads || has_mocks
        } else {
            setup.reloads && (!has_mocks || !is_jest || setup.is_esm)
        };
        let Some(names) =
            self.imports.taken.get(&specifier).filter(|_| each_time || (has_mocks && is_jest && setup.is_esm)).cloned()
        else {
            return Vec::new();
        };
        self.imports.taken.remove(&specifier);
        let quoted = string(&specifier);
        let (reset, load) = match (&mocks.esmock, setup.is_mocha(), setup.is_esm) {
            (Some(replaced), ..) => (None, format!("await esmock({quoted}, {replaced})")),
            (None, true, true) => {
                (None, format!("await import(`{}?${{++loads}}`)", specifier.replace(['`', '$', '\\'], "")))
            }
            (None, true, false) => {
                (Some(format!("delete require.cache[require.resolve({quoted})];")), format!("require({quoted})"))
            }
            (None, false, is_esm) => {
                let reset = format!("{}.resetModules();", setup.mocker(&mut self.imports));
                (Some(reset), if is_esm { format!("await import({quoted})") } else { format!("require({quoted})") })
            }
        };
        let patterns =
            Imports::patterns(&names, (setup.is_esm || !setup.main_is_whole).then_some("default"), ": ").into_iter();
        if !each_time {
            return patterns.map(|it| code!["const ", it, format!(" = {load};")].lay_out(0, &STYLE)).collect();
        }
        for (name, local) in &names {
            let typed = if setup.is_typescript {
                format!(": typeof import({quoted}).{}", if name.is_empty() { "default" } else { name })
            } else {
                String::new()
            };
            self.declarations.push(format!("let {local}{typed};"));
        }
        self.declarations.extend(load.contains("++loads").then(|| "let loads = 0;".into()));
        let assignments = patterns.map(|it| {
            if matches!(it, Code::Atom(_)) {
                code![it, format!(" = {load};")]
            } else {
                code!["(", it, format!(" = {load});")]
            }
        });
        let loading: Vec<String> =
            reset.into_iter().chain(assignments.map(|it| it.lay_out(2, &STYLE).trim_start().into())).collect();
        self.before_each.splice(0..0, loading);
        Vec::new()
    }

    fn finish(mut self) -> TestFile {
        let (setup, helpers) = (self.setup, self.helpers());
        let mocks = setup.module_mocks(&mut self.imports, self.plan);
        let late = self.load_late(&mocks);
        self.before_each.splice(0..0, mocks.before_each);
        let mut hooks = Vec::new();
        for (name, lines) in [("beforeEach", &self.before_each), ("afterEach", &self.after_each)]
            .into_iter()
            .filter(|(_, lines)| !lines.is_empty())
        {
            let prefix = if lines.iter().any(|line| line.contains("await ")) { "async " } else { "" };
            hooks.push(format!(
                "{}({prefix}() => {{\n  {}\n}});",
                setup.global(&mut self.imports, name),
                lines.join("\n  ")
            ));
        }
        let describe = setup.global(&mut self.imports, "describe");
        let mut suites: Vec<String> = self
            .suites
            .iter()
            .map(|(subject, tests)| format!("{describe}({}, () => {{\n{}}});", string(subject), tests.join("\n")))
            .collect();
        if setup.is_mocha() && !hooks.is_empty() {
            // Hooks outside a suite would run for every file's tests.
            let inside = hooks.drain(..).chain(suites).collect::<Vec<_>>().join("\n\n");
            let indented: Vec<String> =
                inside.lines().map(|line| if line.is_empty() { line.into() } else { format!("  {line}") }).collect();
            suites = vec![format!("describe({}, () => {{\n{}\n}});", string(&self.plan.source), indented.join("\n"))];
            self.file.titles.iter_mut().for_each(|title| *title = format!("{} {title}", self.plan.source));
        }
        let header = format!(
            "// Tests for {}, written by aqe.\n// They pin what the code does today, which may not be what it should do.",
            self.plan.source.escape_debug()
        );
        let libraries = self.imports.statements(|it| {
            !it.starts_with(['.', '\0']) && (setup.has_imports || !mocks.mocked.iter().any(|mocked| mocked == it))
        });
        let own = self.imports.statements(|it| {
            it.starts_with('.') || (!setup.has_imports && mocks.mocked.iter().any(|mocked| mocked == it))
        });
        // Without a compiler to move them up, the mocks must come before `require`.
        let (second, third) = if setup.has_imports { (own, mocks.top) } else { (mocks.top, own) };
        let groups = [vec![header], libraries, second, third, late, self.declarations].map(|lines| lines.join("\n"));
        let blocks = groups.into_iter().filter(|group| !group.is_empty()).chain(helpers).chain(hooks).chain(suites);
        TestFile { code: blocks.collect::<Vec<_>>().join("\n\n") + "\n", ..self.file }
    }
}
