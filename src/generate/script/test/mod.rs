//! The body of one test, for any of the three frameworks.

mod checks;

use super::Setup;
use super::dialect::Reply;
use super::file::STYLE;
use super::imports::Imports;
use super::literal::{Speller, is_identifier, string};
use crate::generate::api::Type;
use crate::generate::case::Case;
use crate::generate::code::{Code, code};
use crate::generate::plan::{Access, Check, Root, Subject, Test};
use crate::generate::report::Mode;
use crate::generate::value::{Call, Form, Name, Value, Wrapper};
use crate::generate::writer::{Scope, TestWriter};
use crate::words::camel_case;

const MARGIN: usize = 4;

pub struct Writer<'t, 's> {
    setup: &'t Setup,
    imports: &'t mut Imports<'s>,
    scope: Scope<'t>,
}

pub fn one_line(case: &Case, setup: &Setup) -> String {
    let mut imports = Imports::new(setup, "");
    let mut writer = Writer::new(setup, &mut imports, case, &[]);
    (0..case.steps.len()).for_each(|at| writer.step(at, &[]));
    writer.scope.flat_lines().collect::<Vec<_>>().join(" ").trim_end_matches(';').into()
}

pub fn one_value(value: &Value, setup: &Setup) -> String {
    Writer::new(setup, &mut Imports::new(setup, ""), &Case::default(), &[]).value(value).flat()
}

impl<'t, 's> Writer<'t, 's> {
    pub fn new(setup: &'t Setup, imports: &'t mut Imports<'s>, case: &'t Case, checks: &'t [Check]) -> Self {
        Self { scope: Scope::new(case, checks, imports.namer.clone()), setup, imports }
    }

    pub fn body(mut self, test: &Test) -> Vec<String> {
        self.arrange();
        self.scope.case.patches.iter().for_each(|(target, value)| self.patch(target, value));
        let is_builtin = |target: &String| !target.starts_with('#') && !self.setup.replaced.contains(target);
        if self.scope.case.patches.iter().any(|(target, _)| is_builtin(target)) && self.setup.syncs_builtins() {
            let sync = self.imports.of("node:module", "syncBuiltinESMExports");
            self.line(format!("{sync}()").into());
        }
        let last = self.scope.case.steps.len() - 1;
        (0..last).for_each(|at| self.step(at, &test.modes[at]));
        let modes = &test.modes[last];
        let is_result =
            |check: &Check| check.subject().is_some_and(|checked| *checked == Subject::of(Root::Result(last)));
        let call = self.settled(last, modes);
        self.scope.lines.extend((!self.scope.lines.is_empty()).then(String::new));
        if let Some((class, message)) = test.raises() {
            let is_async = modes.iter().any(|mode| matches!(mode, Mode::Await | Mode::DrainAsync));
            let is_nameless = class.path == "Object";
            let call = if modes == &[Mode::Timers] {
                code!["{ ", call, format!("; {}(); }}", self.setup.timers(self.imports, "runAllTimers"))]
            } else {
                call
            };
            let throws = self.setup.throws(
                self.imports,
                call,
                is_async,
                |imports| if is_nameless { "Error".into() } else { imports.spell(class) },
                message,
            );
            self.line(throws);
        } else if self.scope.uses_of(last) == 1
            && self.scope.checks.first().is_some_and(is_result)
            && modes != &[Mode::Timers]
            && call.flat().len() < 60
        {
            self.scope.results.insert(last, awaited(call, modes));
        } else {
            self.bind(last, call, modes);
            self.scope.lines.push(String::new());
        }
        self.scope.checks.iter().for_each(|check| self.assert(check));
        self.scope.lines
    }

    fn fs(&mut self, function: &str, arguments: impl IntoIterator<Item = Code>) -> Code {
        Code::call(format!("{}.{function}", self.imports.whole("node:fs")), arguments)
    }

    fn patch(&mut self, target: &str, value: &Value) {
        let (setup, (specifier, path)) = (self.setup, target.split_once('#').unwrap_or(("", target)));
        let (inside, key) = path.rsplit_once('.').unwrap_or(("", path));
        let Some((mock @ Value::Mock(replies), is_async)) = value.as_mock() else {
            let value = self.value(value);
            return self.line(Code::call(
                "Object.defineProperty",
                [inside.into(), string(key).into(), Code::List("{ ", vec![code!["value: ", value]], " }")],
            ));
        };
        let position = self.scope.positions.of(mock).unwrap_or_default();
        let replies = self.replies(replies);
        if setup.replaced.iter().any(|mocked| mocked == target) {
            let mock = setup.replacement(self.imports, target);
            let told = setup.replying(mock.as_str().into(), replies, is_async);
            self.scope.lines.extend((told.flat() != mock).then(|| code![told, ";"].lay_out(MARGIN, &STYLE)));
            self.scope.values.insert(position, mock);
            return;
        }
        let is_builtin = !specifier.contains([':', '.', '-', '/']);
        let module = (!specifier.is_empty())
            .then(|| self.imports.whole(&if is_builtin { format!("node:{specifier}") } else { specifier.into() }));
        let owner = Some(
            module
                .iter()
                .map(String::as_str)
                .chain([inside])
                .filter(|part| !part.is_empty())
                .collect::<Vec<_>>()
                .join("."),
        );
        let owner = owner.filter(|holder| !holder.is_empty()).unwrap_or("globalThis".into())
            + if setup.is_typescript { " as any" } else { "" };
        let spy = format!(
            "{}.{}({owner}, {})",
            setup.mocker(self.imports),
            if setup.is_mocha() { "stub" } else { "spyOn" },
            string(key)
        );
        let told = setup.replying(spy.as_str().into(), replies, is_async);
        // A spy calls the real thing unless it is told otherwise.
        let told =
            if told.flat() == spy && !setup.is_mocha() { code![told, ".mockImplementation(() => {})"] } else { told };
        if self.scope.is_checked(position) {
            self.keep(position, &format!("{key} mock"), told);
        } else {
            self.line(told);
        }
    }

    fn replies(&mut self, replies: &[Value]) -> Vec<Reply> {
        let reply = |value: &Value| match value {
            Value::Wrap(Wrapper::Raise, error) => Reply::Throws(self.value(error)),
            Value::Wrap(Wrapper::CallBack, passed) => Reply::CallsBack(self.value(passed)),
            _ => Reply::Returns(self.value(value)),
        };
        replies.iter().map(reply).collect()
    }

    /// The step's call, up to the `await` that it may need.
    fn settled(&mut self, at: usize, modes: &[Mode]) -> Code {
        let call = self.call(&self.scope.case.steps[at]);
        let call = if modes.contains(&Mode::DrainAsync) { Code::call("drained", [call]) } else { call };
        match modes {
            [Mode::Timers, _, ..] => Code::call("withTimers", [call]),
            [Mode::Drain] => code!["[...", call, "]"],
            _ => call,
        }
    }

    fn step(&mut self, at: usize, modes: &[Mode]) {
        let call = self.settled(at, modes);
        self.bind(at, call, modes);
    }

    fn bind(&mut self, at: usize, call: Code, modes: &[Mode]) {
        let (step, call) = (&self.scope.case.steps[at], awaited(call, modes));
        if self.scope.uses_of(at) == 0 {
            self.line(if matches!(step.form, Form::Get(_)) || modes == [Mode::Drain] {
                code!["void ", call]
            } else {
                call
            });
        } else {
            let name =
                self.result_variable(at, &format!("{} result", step.name.last().split('@').next().unwrap_or_default()));
            // What a function returns may be typed as anything, or as possibly missing.
            let is_entered = self.scope.case.uses_result(at)
                || self
                    .scope
                    .checks
                    .iter()
                    .filter_map(Check::subject)
                    .any(|checked| checked.root == Root::Result(at) && !checked.path.is_empty());
            let is_loose = self.setup.is_typescript && is_entered && step.form != Form::New;
            self.line(code![format!("const {name}{} = ", if is_loose { ": any" } else { "" }), call]);
            self.scope.results.insert(at, name.into());
        }
        if modes == [Mode::Timers] {
            let run = self.setup.timers(self.imports, "runAllTimers");
            self.line(format!("{run}()").into());
        }
    }
}

impl Speller for Writer<'_, '_> {
    fn name(&mut self, name: &Name) -> Code {
        if let Some(class) =
            self.setup.api.classes.iter().find(|class| name.module.is_empty() && class.concrete_name() == *name)
        {
            // Inside the test, since the module may be loaded anew for each.
            let head = format!("class {} extends {} {{", name.path, self.imports.spell(&class.name));
            if !self.scope.lines.iter().any(|line| line.trim_start() == head) {
                self.line(head.into());
                class.stubs.iter().for_each(|stub| self.line(format!("  {stub}").into()));
                self.line("}".into());
            }
            name.path.clone()
        } else if name.module.is_empty() {
            self.setup.timers(self.imports, "advanceTimersByTime")
        } else {
            self.imports.spell(name)
        }
        .into()
    }

    fn result(&mut self, step: usize) -> Code {
        self.scope.result(step)
    }

    /// TypeScript gets a cast wherever the value is not certain to fit.
    fn argument(&mut self, call: &Call, at: usize) -> Code {
        let (argument, api) = (&call.arguments[at], &self.setup.api);
        let code = self.value(&argument.value);
        let members = api.classes.iter().flat_map(|class| class.constructor.iter().chain(&class.methods));
        let name =
            api.classes.iter().find(|class| class.concrete_name() == call.name).map_or(&call.name, |class| &class.name);
        let function =
            api.functions.iter().chain(members).find(|known| known.name == *name && !known.params.is_empty());
        let param =
            function.and_then(|callee| callee.params_for(call).iter().find(|param| param.name == argument.name));
        let fits = param.is_some_and(|declared_param| {
            (declared_param.is_exact && is_exactly(&declared_param.declared, &argument.value))
                || (declared_param.optional && argument.value == Value::Undefined)
        });
        let is_untyped =
            name.module != self.setup.source || (function.is_none() && call.name.path.starts_with("returned"));
        if !self.setup.is_typescript || fits || is_untyped {
            code
        } else if code.flat().starts_with("(value") {
            code!["(", code, ") as any"]
        } else {
            code![code, " as any"]
        }
    }

    fn special(&mut self, value: &Value) -> Option<Code> {
        let (value, is_async) = value.as_mock().unwrap_or((value, false));
        if let Some(name) = self.scope.kept(value) {
            return Some(name);
        }
        let checked = self.scope.position_of(value).filter(|&position| self.scope.is_checked(position));
        let made = match value {
            Value::Opaque => self.setup.anything(self.imports).into(),
            Value::Echo if self.setup.is_typescript => "(value: any) => value".into(),
            Value::Mock(replies) => {
                let replies = self.replies(replies);
                self.setup.replying(self.setup.new_mock(self.imports).into(), replies, is_async)
            }
            _ if checked.is_some() => self.plain(value),
            _ => return None,
        };
        let Some(position) = checked else { return Some(made) };
        Some(self.keep(position, &self.scope.case.name_for(value), made))
    }
}

impl<'t> TestWriter<'t> for Writer<'t, '_> {
    const NUMBER_SEPARATOR: &'static str = "";

    fn scope(&mut self) -> &mut Scope<'t> {
        &mut self.scope
    }

    fn variable_name(words: &str) -> Option<String> {
        Some(camel_case(words)).filter(|name| is_identifier(name))
    }

    fn line(&mut self, code: Code) {
        self.scope.lines.push(code![code, ";"].lay_out(MARGIN, &STYLE));
    }

    fn declare(&mut self, name: &str, value: &Value, code: Code) {
        let is_loose = self.setup.is_typescript
            && matches!(value, Value::Fake(..) | Value::List(_) | Value::Map(_) | Value::Wrap(..));
        self.line(code![format!("const {name}{} = ", if is_loose { ": any" } else { "" }), code]);
    }

    fn make_folder(&mut self, path: &str, _: bool) {
        let made = self.fs("mkdirSync", [string(path).into(), "{ recursive: true }".into()]);
        self.line(made);
    }

    fn make_link(&mut self, path: &str, target: &Value) {
        let arguments = [self.value(target), string(path).into()];
        let made = self.fs("symlinkSync", arguments);
        self.line(made);
    }

    fn write_file(&mut self, path: &str, content: &Value) {
        let arguments = [string(path).into(), self.value(content)];
        let written = self.fs("writeFileSync", arguments);
        self.line(written);
    }

    fn set_variable(&mut self, name: &str, value: &Value) {
        let value = self.value(value);
        self.line(code!["process.env", member(name), " = ", value]);
    }

    fn global(&mut self, name: &str) -> Code {
        name.into()
    }

    /// TypeScript knows the class of what a test has built, and may not let it go deep into that.
    fn entered(&mut self, subject: &Subject, root: Code) -> Code {
        let is_typed = match subject.root {
            Root::Result(step) => self.scope.case.steps[step].form == Form::New,
            Root::Value(position) => matches!(self.scope.positions.0[position], Value::Call(_)),
            Root::Global(_) => false,
        };
        if self.setup.is_typescript && is_typed && subject.path.len() > 1 { code!["(", root, " as any)"] } else { root }
    }

    fn access(&mut self, code: Code, access: &Access) -> Code {
        match access {
            Access::Attribute(name) | Access::Item(Value::Text(name)) => code![code, member(name)],
            Access::Item(key) => code![code, "[", self.value(key), "]"],
            Access::Length => code![code, ".length"],
            Access::AsText => Code::call("String", [code]),
            Access::AsList | Access::AsSet | Access::AsMap => code!["[...", code, "]"],
            Access::Sorted => code!["[...", code, "].sort()"],
        }
    }
}

fn awaited(call: Code, modes: &[Mode]) -> Code {
    if modes.iter().any(|mode| matches!(mode, Mode::Await | Mode::DrainAsync)) { code!["await ", call] } else { call }
}

fn member(name: &str) -> String {
    if is_identifier(name) { format!(".{name}") } else { format!("[{}]", string(name)) }
}

/// Whether the compiler will agree that the value has the type.
fn is_exactly(declared: &Type, value: &Value) -> bool {
    match (declared, value) {
        (Type::Any, _) => true,
        (Type::Union(options), _) => options.iter().any(|option| is_exactly(option, value)),
        (Type::List(item), Value::List(items)) | (Type::Set(item), Value::Set(items)) => {
            items.iter().all(|element| is_exactly(item, element))
        }
        (Type::Map(_, item), Value::Fake(_, attributes)) => {
            attributes.iter().all(|(_, attribute)| is_exactly(item, attribute))
        }
        (Type::Record(fields), Value::Fake(_, attributes)) => {
            declared.admits(value)
                && attributes.iter().all(|(name, attribute)| {
                    fields.iter().any(|field| field.0 == *name && is_exactly(&field.1, attribute))
                })
        }
        (Type::Class(class), Value::Call(call)) => call.name == *class,
        (Type::Callable(_), Value::Mock(_)) => true,
        (Type::Null | Type::Undefined | Type::Bool | Type::Float | Type::Str | Type::Bytes | Type::Literal(_), _) => {
            !matches!(value, Value::Big(_)) && declared.admits(value)
        }
        _ => false,
    }
}
