//! The jest, vitest and mocha generators: a plan as a test file.

use super::Setup;
use super::dialect::Likeness;
use super::imports::Imports;
use super::literal::string;
use super::test::Writer;
use crate::generate::code::{Namer, Style, code};
use crate::generate::plan::{Needs, Plan, Rendered, TestFile, TestGenerator};
use crate::generate::report::Mode;
use crate::generate::value::Name;
use crate::index::{KGDependencyContext, KGSimilarCodeContext};
use crate::project::Framework;

pub const STYLE: Style = Style { width: 80, indent: 2, packs_arguments: false };

pub struct Module<'p> {
    pub setup: &'p Setup,
    pub plan: &'p Plan,
    /// Those of all its tests, and of loading the module.
    pub needs: Needs,
    pub imports: Imports<'p>,
    /// Each subject with the text of its tests.
    suites: Vec<(String, Vec<String>)>,
    titles: Namer,
    /// What stands before the suites, and in the hooks.
    pub declarations: Vec<String>,
    pub functions: Vec<String>,
    pub before_each: Vec<String>,
    pub after_each: Vec<String>,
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
        let (suites, titles, declarations, functions, before_each, after_each, file) = Default::default();
        let needs = plan.needs().and(&setup.loading);
        let mut module = Self {
            setup,
            plan,
            needs,
            imports,
            suites,
            titles,
            declarations,
            functions,
            before_each,
            after_each,
            file,
        };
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

    fn helpers(&mut self) -> Vec<String> {
        let modes: Vec<&Vec<Mode>> = self.plan.tests.iter().flat_map(|test| &test.modes).collect();
        let typed = |text: &'static str| if self.setup.is_typescript { text } else { "" };
        let mut helpers = Vec::new();
        if modes.iter().any(|step_modes| matches!(step_modes[..], [Mode::Timers, _, ..])) {
            let wait = if self.setup.is_jest_before([29, 5]) {
                let run = self.setup.timers(&mut self.imports, "runAllTimers");
                format!(
                    "let isSettled = false;\n  Promise.allSettled([promise]).then(() => (isSettled = true));
  for (let turn = 0; turn < 1000 && !isSettled; turn++) await {run}();"
                )
            } else {
                format!(
                    "await Promise.allSettled([promise, {}()]);",
                    self.setup.timers(&mut self.imports, "runAllTimersAsync")
                )
            };
            helpers.push(format!(
                "async function withTimers{}(promise{}) {{\n  {wait}\n  return promise;\n}}",
                typed("<T>"),
                typed(": T")
            ));
        }
        if modes.iter().any(|step_modes| step_modes.contains(&Mode::DrainAsync)) {
            helpers.push(format!("async function drained(items{}) {{\n  const all = [];\n  for await (const item of items) all.push(item);\n  return all;\n}}", typed(": any")));
        }
        helpers
    }

    fn finish(mut self) -> TestFile {
        let (setup, helpers) = (self.setup, self.helpers());
        let mocks = setup.module_mocks(&mut self.imports, self.plan);
        let late = self.load_late(&mocks);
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
        let libraries = self.imports.statements(|specifier| {
            !specifier.starts_with(['.', '\0'])
                && (setup.has_imports || !mocks.mocked.iter().any(|mocked| mocked == specifier))
        });
        let own = self.imports.statements(|specifier| {
            specifier.starts_with('.') || (!setup.has_imports && mocks.mocked.iter().any(|mocked| mocked == specifier))
        });
        // Without a compiler to move them up, the mocks must come before `require`.
        let (second, third) = if setup.has_imports { (own, mocks.top) } else { (mocks.top, own) };
        let groups = [vec![header], libraries, second, third, late, self.declarations].map(|lines| lines.join("\n"));
        let blocks = groups
            .into_iter()
            .filter(|group| !group.is_empty())
            .chain(self.functions)
            .chain(helpers)
            .chain(hooks)
            .chain(suites);
        TestFile { code: blocks.collect::<Vec<_>>().join("\n\n") + "\n", ..self.file }
    }
}
