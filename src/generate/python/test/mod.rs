//! The body of one pytest test.

mod checks;

use std::collections::BTreeSet;

use super::Setup;
use super::file::STYLE;
use super::imports::Imports;
use super::literal::{Speller, keyword, string};
use crate::generate::case::Case;
use crate::generate::code::{Code, code};
use crate::generate::plan::{Access, Check, Root, Test};
use crate::generate::report::Mode;
use crate::generate::value::{Call, Form, Name, Value, Wrapper};
use crate::generate::writer::{Scope, TestWriter};
use crate::words::snake_case;

pub struct Body {
    pub decorators: Vec<String>,
    pub parameters: Vec<String>,
    pub lines: Vec<String>,
    pub assertions: usize,
}

pub struct Writer<'t> {
    imports: &'t mut Imports,
    setup: &'t Setup,
    scope: Scope<'t>,
    fixtures: BTreeSet<&'static str>,
    margin: usize,
}

pub fn one_line(case: &Case, setup: &Setup) -> String {
    let mut imports = Imports::new();
    let mut writer = Writer::new(&mut imports, setup, case, &[]);
    let last = case.steps.len() - 1;
    (0..last).for_each(|at| writer.step(at, &[]));
    let call = writer.call(&case.steps[last]).flat();
    writer.scope.flat_lines().chain([call]).collect::<Vec<_>>().join("; ")
}

pub fn one_value(value: &Value, setup: &Setup) -> String {
    Writer::new(&mut Imports::new(), setup, &Case::default(), &[]).value(value).flat()
}

impl<'t> Writer<'t> {
    pub fn new(imports: &'t mut Imports, setup: &'t Setup, case: &'t Case, checks: &'t [Check]) -> Self {
        Self {
            scope: Scope::new(case, checks, imports.namer.clone()),
            imports,
            setup,
            fixtures: BTreeSet::new(),
            margin: 4,
        }
    }

    pub fn body(mut self, test: &Test) -> Body {
        self.arrange();
        // A patch of something as basic as `Path.exists` must not be on while the test handles files itself.
        let handles_files =
            !test.case.files.is_empty() || test.checks.iter().any(|check| matches!(check, Check::File(..)));
        let is_basic = |target: &str| {
            target.starts_with("pathlib.")
                || target.contains(".os.")
                || target.starts_with("os.")
                || target.ends_with(".open")
        };
        let (mut decorators, mut parameters, mut contexts) = (Vec::new(), Vec::new(), Vec::new());
        for (at, (target, value)) in self.scope.case.patches.iter().enumerate() {
            let has_spec = test.specs.get(at) == Some(&true);
            if handles_files && is_basic(target) && matches!(value, Value::Mock(_)) {
                let mock = self.value(value);
                contexts.push(self.library("unittest.mock", "patch", vec![string(target).into(), mock]));
            } else if let Some((decorator, name)) = self.patch(target, value, has_spec) {
                decorators.push(code!["@", decorator].lay_out(0, &STYLE));
                parameters.extend(name);
            }
        }
        decorators.reverse();
        let assertions = self.act_and_assert(test, contexts);
        let has_folder = self.scope.lines.iter().any(|line| line.contains("tmp_path"));
        parameters.extend(has_folder.then_some("tmp_path").into_iter().chain(self.fixtures).map(String::from));
        Body { decorators, parameters, lines: self.scope.lines, assertions }
    }

    /// A decorator with its parameter. What is no mock is set in the body instead.
    fn patch(&mut self, target: &str, value: &Value, has_spec: bool) -> Option<(Code, Option<String>)> {
        let (mock, is_async) =
            if let Value::Wrap(Wrapper::Async, inner) = value { (&**inner, true) } else { (value, false) };
        let Value::Mock(replies) = mock else {
            let value = self.value(value);
            self.fixtures.insert("monkeypatch");
            let line = match self.setup.holders.get(target).filter(|holder| !holder.has_dotted_name()) {
                Some(holder) => holder.setting(value, self.imports),
                None => Code::call("monkeypatch.setattr", [string(target).into(), value]),
            };
            self.fixtures
                .extend(self.setup.application_fixture().filter(|name| line.flat().contains(&format!("({name}"))));
            self.line(line);
            return None;
        };
        let name = self.variable(&format!("mock_{}", target.rsplit('.').next().unwrap_or(target)));
        self.scope.values.extend(self.scope.positions.of(mock).map(|position| (position, name.clone())));
        let mut arguments: Vec<Code> = vec![string(target).into()];
        match (has_spec, is_async) {
            (true, _) => arguments.push("autospec=True".into()),
            (_, true) => {
                arguments.push(format!("new_callable={}", self.imports.of("unittest.mock", "AsyncMock")).into())
            }
            _ => {}
        }
        let is_unused =
            self.scope.checks.contains(&Check::CallCount(self.scope.positions.of(mock)?, 0)) && replies[0].is_nothing();
        match self.behaviour(replies) {
            _ if is_unused => {}
            (setting, code) if !replies[0].has_identity() && replies.len() == 1 && code.flat().len() < 20 => {
                arguments.push(code![setting, "=", code])
            }
            (setting, code) => self.line(code![format!("{name}.{setting} = "), code]),
        }
        Some((self.library("unittest.mock", "patch", arguments), Some(name)))
    }

    fn behaviour(&mut self, replies: &[Value]) -> (&'static str, Code) {
        match replies {
            [only @ Value::Wrap(Wrapper::Raise, _)] => ("side_effect", self.value(only)),
            [only] => ("return_value", self.value(only)),
            _ => ("side_effect", Code::List("[", self.values(replies), "]")),
        }
    }

    fn settled(&mut self, at: usize, modes: &[Mode]) -> Code {
        let call = self.call(&self.scope.case.steps[at]);
        modes.iter().fold(call, |code, mode| match mode {
            Mode::Await => self.library("asyncio", "run", vec![code]),
            Mode::Drain => Code::call("list", [code]),
            Mode::DrainAsync => {
                let drained = self.library("", "drained", vec![code]);
                self.library("asyncio", "run", vec![drained])
            }
            Mode::Enter | Mode::Timers => code,
        })
    }

    fn step(&mut self, at: usize, modes: &[Mode]) {
        let step = &self.scope.case.steps[at];
        if let Some(statement) = self.statement(step) {
            return self.line(statement);
        }
        let code = match self.settled(at, modes) {
            // An operator needs no brackets on a line of its own.
            Code::Row(parts) if parts[0] == Code::from("(") => Code::Row(parts[1..parts.len() - 1].to_vec()),
            other => other,
        };
        if self.scope.uses_of(at) == 0 && !modes.contains(&Mode::Enter) {
            return self.line(if matches!(step.form, Form::Get(_)) { code!["_ = ", code] } else { code });
        }
        let is_of_a_class = step.form == Form::Function && step.name.path.contains('.');
        let usual = if is_of_a_class { step.name.split().0.into() } else { format!("{}_result", step.name.last()) };
        let name = self.result_variable(at, &usual);
        self.scope.results.insert(at, name.as_str().into());
        if modes.contains(&Mode::Enter) {
            let checks: Vec<&Check> = self
                .scope
                .checks
                .iter()
                .filter(|check| check.subject().is_some_and(|checked| checked.root == Root::Result(at)))
                .collect();
            self.line(code!["with ", code, if checks.is_empty() { ":".into() } else { format!(" as {name}:") }]);
            self.margin += 4;
            if checks.is_empty() {
                self.line("pass".into());
            }
            checks.into_iter().for_each(|check| self.assert(check));
            self.margin -= 4;
        } else {
            self.line(code![format!("{name} = "), code]);
        }
    }

    /// The steps that Python writes as statements.
    fn statement(&mut self, step: &Call) -> Option<Code> {
        let (receiver, values) = (
            self.result(step.form.receiver()?),
            step.arguments.iter().map(|argument| &argument.value).collect::<Vec<_>>(),
        );
        Some(match (step.form, step.name.last(), &values[..]) {
            (Form::Set(_), name, [value]) => code![receiver, format!(".{name} = "), self.value(value)],
            (_, "__setitem__", [key, value]) if self.scope.uses_of(self.scope.case.steps.len() - 1) == 0 => {
                code![receiver, "[", self.value(key), "] = ", self.value(value)]
            }
            (_, "__delitem__", [key]) if self.scope.uses_of(self.scope.case.steps.len() - 1) == 0 => {
                code!["del ", receiver, "[", self.value(key), "]"]
            }
            _ => return None,
        })
    }

    fn act_and_assert(&mut self, test: &Test, mut contexts: Vec<Code>) -> usize {
        let last = self.scope.case.steps.len() - 1;
        if self.scope.checks.iter().any(|check| matches!(check, Check::Logs(_))) {
            self.fixtures.insert("caplog");
            let level = self.imports.of("logging", "DEBUG");
            self.line(format!("caplog.set_level({level})").into());
        }
        // Variables come before the blocks in which they are used.
        self.scope.case.steps.iter().flat_map(|step| &step.arguments).for_each(|argument| self.hoist(&argument.value));
        contexts.extend(
            self.scope
                .checks
                .iter()
                .filter_map(|check| if let Check::Warns(class) = check { Some(class) } else { None })
                .map(|class| {
                    let class = self.imports.spell(class);
                    Code::call(self.imports.of("pytest", "warns"), [class.into()])
                }),
        );
        let has_block = !contexts.is_empty();
        contexts.into_iter().for_each(|context| self.open(context));
        (0..last).for_each(|at| self.step(at, &test.modes[at]));
        let modes = &test.modes[last];
        let mut asserted: Vec<&Check> =
            self.scope.checks.iter().filter(|check| !matches!(check, Check::Raises(..) | Check::Warns(_))).collect();
        let is_result = |check: &&Check| check.subject().is_some_and(|checked| checked.root == Root::Result(last));
        let is_set_up = !self.scope.lines.is_empty() && !has_block;
        self.scope.lines.extend(is_set_up.then(String::new));
        if let Some((class, message)) = test.raises() {
            let arguments = [self.name(class)].into_iter().chain(message.map(|text| self.matching(text))).collect();
            let raises = self.library("pytest", "raises", arguments);
            self.open(raises);
            self.step(last, modes);
        } else if self.scope.uses_of(last) == 1
            && asserted.first().is_some_and(is_result)
            && !has_block
            && !modes.contains(&Mode::Enter)
            && !is_long(asserted[0])
        {
            let call = self.settled(last, modes);
            self.scope.results.insert(last, call);
        } else {
            self.step(last, modes);
            asserted.retain(|check| !modes.contains(&Mode::Enter) || !is_result(check));
            self.scope.lines.extend((!asserted.is_empty()).then(String::new));
        }
        self.margin = 4;
        if asserted.iter().filter(|check| matches!(check, Check::Output(..))).count() > 1 {
            self.line("output = capsys.readouterr()".into());
        }
        asserted.into_iter().for_each(|check| self.assert(check));
        self.scope.checks.len()
    }

    fn open(&mut self, context: Code) {
        self.line(code!["with ", context, ":"]);
        self.margin += 4;
    }

    fn matching(&mut self, message: &str) -> Code {
        let is_plain = !message.contains(['\\', '^', '$', '*', '+', '?', '(', ')', '[', ']', '{', '}', '|']);
        if is_plain {
            format!("match={}", string(message)).into()
        } else {
            code!["match=", self.library("re", "escape", vec![string(message).into()])]
        }
    }

    /// Gives a variable to each value in it that a check refers to.
    fn hoist(&mut self, value: &Value) {
        let is_named = self.scope.positions.of(value).is_some_and(|position| self.scope.is_checked(position));
        let is_async_mock = matches!(value, Value::Wrap(Wrapper::Async, _));
        if is_named || is_async_mock {
            drop(self.value(value))
        } else {
            value.children().into_iter().for_each(|child| self.hoist(child))
        }
    }
}

impl Speller for Writer<'_> {
    fn name(&mut self, name: &Name) -> Code {
        self.imports.spell(name).into()
    }

    fn result(&mut self, step: usize) -> Code {
        self.scope.result(step)
    }

    fn special(&mut self, value: &Value) -> Option<Code> {
        let (inner, class) =
            if let Value::Wrap(Wrapper::Async, inner) = value { (&**inner, "AsyncMock") } else { (value, "Mock") };
        if let Some(name) = self.scope.kept(inner) {
            return Some(name);
        }
        let checked = self.scope.position_of(inner).filter(|&position| self.scope.is_checked(position));
        let made = match inner {
            Value::Opaque => self.imports.of("unittest.mock", "ANY").into(),
            Value::Text(text) if text.len() > STYLE.width - 20 && text.trim_end().contains('\n') => {
                let lines = text
                    .split_inclusive('\n')
                    .map(|line| format!("\n{:margin$}{}", "", string(line), margin = self.margin + 4));
                format!("({}\n{:margin$})", lines.collect::<String>(), "", margin = self.margin).into()
            }
            Value::Mock(replies) => {
                let (setting, code) = self.behaviour(replies);
                self.library("unittest.mock", class, vec![code![setting, "=", code]])
            }
            Value::Fake(_, attributes) => {
                let arguments =
                    attributes.iter().map(|(name, attribute)| keyword(name, self.value(attribute))).collect();
                self.library("types", "SimpleNamespace", arguments)
            }
            Value::Echo if checked.is_some() => {
                let name = self.variable(&self.scope.case.name_for(inner));
                self.scope.lines.extend([format!("    def {name}(value):\n        return value\n")]);
                self.scope.values.extend(checked.map(|position| (position, name.clone())));
                return Some(name.into());
            }
            _ if checked.is_some() => self.plain(inner),
            _ => return None,
        };
        let Some(position) = checked else { return Some(made) };
        Some(self.keep(position, &self.scope.case.name_for(inner), made))
    }
}

impl<'t> TestWriter<'t> for Writer<'t> {
    const NUMBER_SEPARATOR: &'static str = "_";

    fn scope(&mut self) -> &mut Scope<'t> {
        &mut self.scope
    }

    fn variable_name(words: &str) -> Option<String> {
        Some(snake_case(words)).filter(|name| name.starts_with(|first: char| first.is_ascii_alphabetic()))
    }

    fn line(&mut self, code: Code) {
        self.scope.lines.push(code.lay_out(self.margin, &STYLE));
    }

    fn declare(&mut self, name: &str, _: &Value, code: Code) {
        self.line(code![format!("{name} = "), code]);
    }

    fn make_folder(&mut self, path: &str, has_parent: bool) {
        self.line(format!("{}.mkdir({})", in_folder(path), if has_parent { "" } else { "parents=True" }).into());
    }

    fn make_link(&mut self, path: &str, target: &Value) {
        let target = self.value(target);
        self.line(Code::call(format!("{}.symlink_to", in_folder(path)), [target]));
    }

    fn write_file(&mut self, path: &str, content: &Value) {
        let is_bytes = matches!(content, Value::Bytes(_) | Value::Wrap(Wrapper::Encoded, _));
        let needs_encoding = !is_bytes && content.as_text().is_some_and(|text| !text.is_ascii());
        let arguments = [self.value(content)].into_iter().chain(needs_encoding.then(|| "encoding=\"utf-8\"".into()));
        self.line(Code::call(
            format!("{}.write_{}", in_folder(path), if is_bytes { "bytes" } else { "text" }),
            arguments,
        ));
    }

    fn set_variable(&mut self, name: &str, value: &Value) {
        let value = self.value(value);
        self.fixtures.insert("monkeypatch");
        self.line(Code::call("monkeypatch.setenv", [string(name).into(), value]));
    }

    fn global(&mut self, name: &str) -> Code {
        format!("{}.{name}", self.imports.module(&self.setup.module)).into()
    }

    fn access(&mut self, code: Code, access: &Access) -> Code {
        match access {
            Access::Attribute(name) => code![code, format!(".{name}")],
            Access::Item(key) => code![code, "[", self.value(key), "]"],
            Access::Length => Code::call("len", [code]),
            Access::AsText => Code::call("str", [code]),
            Access::AsList => Code::call("list", [code]),
            Access::AsSet => Code::call("set", [code]),
            Access::AsMap => Code::call("dict", [code]),
            Access::Sorted => Code::call("sorted", [code]),
        }
    }
}

fn in_folder(path: &str) -> String {
    format!("(tmp_path / {})", string(path))
}

/// Whether the call and what it is compared with are better on separate lines.
fn is_long(check: &Check) -> bool {
    check.subject().is_some_and(|checked| !checked.path.is_empty())
        || check
            .expected()
            .iter()
            .any(|expected| expected.children().len() > 3 || expected.as_text().is_some_and(|text| text.len() > 40))
}
