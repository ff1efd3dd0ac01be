//! The pytest generator: a plan as a test module.

use super::imports::Imports;
use super::literal::{Speller, keyword, string};
use super::test::Writer;
use super::{Setup, helpers, isolation, shields};
use crate::generate::code::{Code, Namer, Style, code};
use crate::generate::plan::{Check, Plan, Rendered, Root, Subject, Test, TestFile, TestGenerator};
use crate::generate::value::{Form, Value};
use crate::graph::is_standard_module;
use crate::index::{KGDependencyContext, KGSimilarCodeContext};
use crate::project::Framework;
use crate::words::snake_case;

pub const STYLE: Style = Style { width: 88, indent: 4, packs_arguments: true };
const MIN_TABLE_ROWS: usize = 3;

struct Module<'p> {
    setup: &'p Setup,
    plan: &'p Plan,
    imports: Imports,
    test_names: Namer,
    blocks: Vec<String>,
    file: TestFile,
}

impl TestGenerator for Setup {
    fn framework(&self) -> Framework {
        Framework::Pytest
    }

    fn render(&self, plan: &Plan, dependencies: &KGDependencyContext, _: &KGSimilarCodeContext) -> TestFile {
        // The first pass finds the imported names, which the second pass's variables must avoid.
        let first = Module::write(self, plan, dependencies, Imports::new());
        Module::write(self, plan, dependencies, first.imports).finish()
    }
}

impl<'p> Module<'p> {
    fn write(setup: &'p Setup, plan: &'p Plan, dependencies: &KGDependencyContext, imports: Imports) -> Self {
        let mut module =
            Self { setup, plan, imports, test_names: Namer::default(), blocks: Vec::new(), file: TestFile::default() };
        module.fixtures();
        let mut written = vec![false; plan.tests.len()];
        for at in 0..plan.tests.len() {
            let key = table_key(&plan.tests[at]);
            let rows: Vec<usize> =
                (at..plan.tests.len()).filter(|&other| key.is_some() && table_key(&plan.tests[other]) == key).collect();
            if !written[at] && rows.len() >= MIN_TABLE_ROWS {
                rows.iter().for_each(|&row| written[row] = true);
                module.table(&rows);
            } else if !written[at] {
                module.test(at);
            }
        }
        plan.consumers(dependencies).into_iter().for_each(|(path, names)| module.consumer(path, &names));
        module
    }

    fn define(&mut self, decorators: &[String], words: &str, parameters: Vec<String>, lines: &[String]) {
        let name = self.test_names.pick(&[format!("test_{}", snake_case(words))], "_");
        let head =
            code![Code::call(format!("def {name}"), parameters.into_iter().map(Code::from)), ":"].lay_out(0, &STYLE);
        self.blocks.push(decorators.iter().chain([&head]).chain(lines).map(|line| format!("{line}\n")).collect());
    }

    fn test(&mut self, at: usize) {
        let test = &self.plan.tests[at];
        let mut body = Writer::new(&mut self.imports, self.setup, &test.case, &test.checks).body(test);
        body.lines.splice(
            0..0,
            test.consumer.iter().map(|path| format!("    \"\"\"Called as in {}.\"\"\"", in_docstring(path))),
        );
        let condition =
            if test.title.condition.is_empty() { String::new() } else { format!("when {}", test.title.condition) };
        self.define(
            &body.decorators,
            &format!("{} {} {condition}", test.title.subject, test.title.outcome),
            body.parameters,
            &body.lines,
        );
        self.file.tests.push(Rendered::Test(at));
        self.file.assertions += body.assertions;
        self.file.mocks += test.case.mocks();
    }

    /// Calls of one function that differ only in plain arguments and in the result.
    fn table(&mut self, rows: &[usize]) {
        let first = &self.plan.tests[rows[0]];
        let (step, mut names) = (first.case.last_step(), self.imports.namer.clone());
        let mut parameters: Vec<String> = step
            .arguments
            .iter()
            .map(|argument| names.pick(&[argument.name.clone(), format!("{}_", argument.name)], "_"))
            .collect();
        parameters.push(names.pick(&["expected".into()], "_"));
        let (mut entries, mut operator) = (Vec::new(), "==");
        for test in rows.iter().map(|&row| &self.plan.tests[row]) {
            let mut writer = Writer::new(&mut self.imports, self.setup, &test.case, &[]);
            let mut values: Vec<Code> =
                test.case.last_step().arguments.iter().map(|argument| writer.value(&argument.value)).collect();
            let expectation = writer.expectation(test.checks[0].expected()[0]);
            operator = expectation.0;
            values.push(expectation.1);
            entries.push(Code::List("(", values, ")"));
        }
        let quoted = parameters.iter().map(|name| string(name).into()).collect();
        let rows_text: String = entries.into_iter().map(|entry| code![entry, ","].lay_out(8, &STYLE) + "\n").collect();
        let mark = self.imports.of("pytest", "mark.parametrize");
        let decorator =
            format!("@{mark}(\n{},\n    [\n{rows_text}    ],\n)", Code::List("(", quoted, ")").lay_out(4, &STYLE));
        let arguments = step
            .arguments
            .iter()
            .zip(&parameters)
            .map(|(passed, name)| if passed.by_keyword { keyword(&passed.name, name.into()) } else { name.into() });
        let line = code![
            "assert ",
            Code::call(self.imports.spell(&step.name), arguments),
            format!(" {operator} {}", parameters[parameters.len() - 1])
        ];
        let inputs = step.arguments.iter().map(|argument| argument.name.as_str()).collect::<Vec<_>>().join(" and ");
        self.define(
            &[decorator],
            &format!("{} result by {inputs}", first.title.subject),
            parameters,
            &[line.lay_out(4, &STYLE)],
        );
        self.file.tests.extend(rows.iter().copied().map(Rendered::Test));
        self.file.assertions += rows.len();
    }

    fn consumer(&mut self, path: &str, names: &[&str]) {
        let module = self.imports.module(&self.plan.module);
        let used = Code::List("{", names.iter().map(|name| string(name).into()).collect(), "}");
        let lines = [
            format!("    \"\"\"{} imports these.\"\"\"", in_docstring(path)),
            code!["assert ", used, format!(" <= set(dir({module}))")].lay_out(4, &STYLE),
        ];
        self.define(&[], &format!("names that {} relies on exist", path.trim_end_matches(".py")), Vec::new(), &lines);
        self.file.tests.push(Rendered::Consumer(path.into()));
        self.file.assertions += 1;
    }

    fn fixtures(&mut self) {
        let imports = &mut self.imports;
        self.blocks.extend(isolation::for_tests(self.setup, &self.plan.needs(), imports));
        let first: &[&str] = if self.setup.shielded_modules.is_empty() { &[] } else { &["own_modules"] };
        let harness = self.setup.harness.as_ref().map(|harness| harness.fixtures(first, imports)).unwrap_or_default();
        for name in &self.setup.silenced {
            imports.of("pytest", "fixture");
            self.blocks.push(helpers::silencer(name));
        }
        self.blocks.extend(harness.definitions);
        self.blocks.splice(0..0, harness.mark);
    }

    /// What must run before the project's modules are imported.
    fn preamble(&mut self) -> String {
        let (setup, imports) = (self.setup, &mut self.imports);
        let mut preamble = String::new();
        if setup.needs_path {
            let folder = crate::paths::ancestors(&self.plan.test_path)
                .position(|folder| crate::paths::is_within(&setup.root, folder))
                .unwrap_or(0);
            let shared = crate::paths::ancestors(&self.plan.test_path).nth(folder).unwrap_or_default();
            let rest = Some(setup.root[shared.len()..].trim_start_matches('/'))
                .filter(|rest| !rest.is_empty())
                .map_or(String::new(), |rest| format!(" / {}", string(rest)));
            preamble += &format!(
                "{}.insert(0, str({}(__file__).resolve().parents[{folder}]{rest}))\n",
                imports.of("sys", "path"),
                imports.of("pathlib", "Path")
            );
        }
        if setup.is_shadowed {
            let (modules, top) =
                (imports.of("sys", "modules"), string(setup.module.split('.').next().unwrap_or_default()));
            preamble += &format!(
                "# pytest has loaded the installed copy.\nfor name in [it for it in {modules} if it.split(\".\")[0] == {top}]:\n    del {modules}[name]\n"
            );
        }
        preamble
            + &helpers::required_variables(setup, imports)
            + &setup.harness.as_ref().map_or(String::new(), |harness| harness.before_imports(imports))
    }

    fn finish(mut self) -> TestFile {
        let (preamble, setup) = (self.preamble(), self.setup);
        let used = helpers::all(setup)
            .into_iter()
            .filter(|helper| self.imports.helpers.contains(&helper.name))
            .collect::<Vec<_>>();
        let spell = |helper: helpers::Helper| {
            helper.code.replacen("BASE", &helper.base.map_or(String::new(), |base| self.imports.spell(&base)), 1)
        };
        let helpers: Vec<String> = used.into_iter().map(spell).collect();
        let shielded = shields::head(&setup.shields, &mut self.imports, 0);
        let is_apart = !setup.shielded_modules.is_empty();
        let apart = is_apart.then(|| shields::keep_apart(&setup.shielded_modules, &mut self.imports));
        // These are needed before the project's modules are imported.
        let early = setup.harness.as_ref().map_or(&[][..], |harness| harness.early_packages());
        let is_tool =
            |module: &str| matches!(module, "pytest" | "sqlalchemy" | "sqlalchemy.pool") || early.contains(&module);
        let mut own = self.imports.lines(|module| !is_standard_module(module) && !is_tool(module));
        if let Some(head) = shielded {
            let inside = own
                .iter()
                .flat_map(|statement| statement.lines())
                .map(|line| format!("\n    {line}"))
                .collect::<String>();
            own = vec![format!("# Importing the module would otherwise reach the outside world.\n{head}{inside}")];
            if let Some([before, after, fixture]) = apart {
                own = [vec![before], own, vec![after]].concat();
                self.blocks.insert(0, fixture);
            }
        } else if !preamble.is_empty() {
            own = own
                .iter()
                .map(|statement| {
                    statement.split_once('\n').map_or(format!("{statement}  # noqa: E402"), |(first, rest)| {
                        format!("{first}  # noqa: E402\n{rest}")
                    })
                })
                .collect();
        }
        let header = format!(
            "\"\"\"Tests for {}, written by aqe.\n\nThey pin what the code does today, which may not be what it should do.\n\"\"\"",
            in_docstring(&self.plan.source)
        );
        let groups = [
            header,
            self.imports.lines(is_standard_module).join("\n"),
            self.imports.lines(is_tool).join("\n"),
            preamble.trim_end().into(),
            own.join("\n"),
        ];
        let top = groups.into_iter().filter(|group| !group.is_empty()).collect::<Vec<_>>().join("\n\n") + "\n";
        TestFile {
            code: [top].into_iter().chain(helpers).chain(self.blocks).collect::<Vec<_>>().join("\n\n"),
            ..self.file
        }
    }
}

/// Tests with the same key can be rows of one table.
fn table_key(test: &Test) -> Option<impl PartialEq + use<'_>> {
    let ([step], [Check::Equals(subject, expected)]) = (&test.case.steps[..], &test.checks[..]) else { return None };
    let is_data = |value: &Value| {
        value.is_portable()
            && !value.any(&|part| {
                matches!(part, Value::Mock(_) | Value::Fake(..) | Value::Echo)
                    || part.as_text().is_some_and(|text| text.len() > 60)
            })
    };
    let is_plain = test.case.outermost().count() == step.arguments.len()
        && test.case.outermost().all(is_data)
        && test.modes[0].is_empty();
    let names: Vec<_> = step.arguments.iter().map(|argument| (&argument.name, argument.by_keyword)).collect();
    let is_distinct = names.iter().enumerate().all(|(at, entry)| !entry.0.is_empty() && !names[..at].contains(entry));
    let is_fit = is_plain
        && is_distinct
        && !names.is_empty()
        && is_data(expected)
        && step.form == Form::Function
        && test.consumer.is_none();
    (is_fit && *subject == Subject::of(Root::Result(0))).then_some((
        &step.name,
        names,
        matches!(expected, Value::Null | Value::Bool(_) | Value::Name(_)),
    ))
}

fn in_docstring(path: &str) -> String {
    path.escape_debug().to_string()
}
