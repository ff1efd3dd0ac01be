//! Checks as assertions.

use super::{Writer, in_folder};
use crate::generate::code::{Code, code};
use crate::generate::plan::Check;
use crate::generate::python::literal::{Speller, keyword, string};
use crate::generate::report::Recorded;
use crate::generate::value::Value;
use crate::generate::writer::TestWriter;

impl Writer<'_> {
    /// The operator and right side of a comparison with an observed value.
    pub fn expectation(&mut self, value: &Value) -> (&'static str, Code) {
        let is_inexact = |value: &Value| matches!(value, Value::Float(number) if number.0.is_nan() || format!("{:?}", number.0).len() > 9);
        let is_flat = value.items().is_some_and(|items| items.iter().all(|item| item.as_number().is_some()))
            && !matches!(value, Value::Set(_));
        match value {
            Value::Null | Value::Bool(_) | Value::Name(_) | Value::Same(_) | Value::Result(_) => {
                ("is", self.value(value))
            }
            _ if is_inexact(value) || (is_flat && value.any(&is_inexact)) => {
                let has_nan = value.any(&|part| part.as_number().is_some_and(f64::is_nan));
                let arguments = [self.value(value)].into_iter().chain(has_nan.then(|| "nan_ok=True".into())).collect();
                ("==", self.library("pytest", "approx", arguments))
            }
            _ => ("==", self.value(value)),
        }
    }

    fn recorded(&mut self, (positional, named): &Recorded) -> Vec<Code> {
        let mut arguments = self.values(positional);
        arguments.extend(named.iter().map(|(name, value)| keyword(name, self.value(value))));
        arguments
    }

    pub(super) fn assert(&mut self, check: &Check) {
        let compared = |this: &mut Self, left: Code, value: &Value| {
            let (operator, right) = this.expectation(value);
            code!["assert ", left, format!(" {operator} "), right]
        };
        let code = match check {
            Check::Equals(subject, value) => {
                let left = self.subject(subject);
                compared(self, left, value)
            }
            Check::Contains(subject, part) => code![format!("assert {} in ", string(part)), self.subject(subject)],
            Check::IsInstance(subject, class) => {
                code!["assert ", Code::call("isinstance", [self.subject(subject), self.name(class)])]
            }
            Check::IsCallable(subject) => code!["assert ", Code::call("callable", [self.subject(subject)])],
            Check::Calls(position, calls) if calls.len() == 1 => {
                Code::call(self.scope.value(*position) + ".assert_called_once_with", self.recorded(&calls[0]))
            }
            Check::Calls(position, calls) => {
                let name = self.imports.of("unittest.mock", "call");
                let calls = calls.iter().map(|call| Code::call(name.as_str(), self.recorded(call))).collect();
                code![format!("assert {}.call_args_list == ", self.scope.value(*position)), Code::List("[", calls, "]")]
            }
            Check::CallCount(position, 0) => (self.scope.value(*position) + ".assert_not_called()").into(),
            Check::CallCount(position, 1) => (self.scope.value(*position) + ".assert_called_once()").into(),
            Check::CallCount(position, count) => {
                format!("assert {}.call_count == {count}", self.scope.value(*position)).into()
            }
            Check::Output(stream, text) => {
                self.fixtures.insert("capsys");
                let is_shared = self.scope.checks.iter().filter(|check| matches!(check, Check::Output(..))).count() > 1;
                compared(
                    self,
                    format!("{}.{}", if is_shared { "output" } else { "capsys.readouterr()" }, &stream[3..]).into(),
                    &Value::text(text),
                )
            }
            Check::Logs(messages) => compared(self, "caplog.messages".into(), &Value::List(messages.clone())),
            Check::File(path, Value::Null) => format!("assert not {}.exists()", in_folder(path)).into(),
            Check::File(path, Value::Int(_)) => {
                format!("assert {}.stat().st_mode & {}", in_folder(path), self.imports.of("stat", "S_IXUSR")).into()
            }
            Check::File(path, Value::Bool(_)) => format!("assert {}.is_dir()", in_folder(path)).into(),
            Check::File(path, content @ Value::Text(text)) => compared(
                self,
                format!("{}.read_text({})", in_folder(path), if text.is_ascii() { "" } else { "\"utf-8\"" }).into(),
                content,
            ),
            Check::File(path, _) => format!("assert {}.exists()", in_folder(path)).into(),
            Check::Variable(name, value) => {
                let left = self.library("os", "environ.get", vec![string(name).into()]);
                compared(self, left, value)
            }
            Check::Raises(..) | Check::Warns(_) => return,
        };
        self.line(code);
    }
}
