//! Checks as assertions.

use super::{Writer, member};
use crate::generate::code::code;
use crate::generate::plan::Check;
use crate::generate::script::dialect::Likeness;
use crate::generate::script::literal::{Speller, string};
use crate::generate::value::Value;
use crate::generate::writer::TestWriter;

impl Writer<'_, '_> {
    pub(super) fn assert(&mut self, check: &Check) {
        let setup = self.setup;
        let (actual, expected) = match check {
            Check::Equals(subject, value) => (self.subject(subject), value.clone()),
            Check::IsCallable(subject) => (code!["typeof ", self.subject(subject)], Value::text("function")),
            Check::Variable(name, value) => (code!["process.env", member(name)], value.clone()),
            Check::File(path, text @ Value::Text(_)) => {
                (self.fs("readFileSync", [string(path).into(), "\"utf8\"".into()]), text.clone())
            }
            Check::File(path, Value::Bool(_)) => {
                (code![self.fs("statSync", [string(path).into()]), ".isDirectory()"], Value::Bool(true))
            }
            Check::File(path, content) => {
                (self.fs("existsSync", [string(path).into()]), Value::Bool(!content.is_nothing()))
            }
            Check::Contains(subject, part) => {
                let actual = self.subject(subject);
                let code = setup.contains(self.imports, actual, part);
                return self.line(code);
            }
            Check::IsInstance(subject, class) => {
                let (actual, class) = (self.subject(subject), self.name(class));
                let code = setup.is_instance(self.imports, actual, class);
                return self.line(code);
            }
            Check::CallCount(position, count) => {
                let code = setup.call_count(self.imports, &self.scope.value(*position), *count);
                return self.line(code);
            }
            Check::Calls(position, calls) => {
                let calls = calls
                    .iter()
                    .map(|(passed, _)| passed.iter().map(|argument| self.value(argument)).collect())
                    .collect();
                return setup
                    .calls(self.imports, &self.scope.value(*position), calls)
                    .into_iter()
                    .for_each(|code| self.line(code));
            }
            Check::Raises(..) | Check::Warns(_) | Check::Output(..) | Check::Logs(_) => return,
        };
        let likeness = match &expected {
            Value::Float(number)
                if number.0.abs() < 1e6 && number.0.abs() > 1e-3 && number.0.to_string().len() > 10 =>
            {
                Likeness::Close
            }
            Value::List(_) | Value::Map(_) | Value::Call(_) | Value::Bytes(_) => Likeness::Deep,
            _ => Likeness::Same,
        };
        let expected = self.value(&expected);
        let code = setup.compare(self.imports, actual, expected, likeness);
        self.line(code);
    }
}
