//! A case as the expressions that `aqe_case.py` evaluates.

use super::literal::{Speller, string};
use crate::generate::case::{Case, Positions};
use crate::generate::code::{Code, code};
use crate::generate::probe::EncodedCase;
use crate::generate::value::{Name, Value, Wrapper};

struct ForProbe<'c> {
    case: &'c Case,
    positions: Positions<'c>,
}

pub fn encode(case: &Case) -> EncodedCase {
    let mut speller = ForProbe { case, positions: Positions(case.values()) };
    let steps = case.steps.iter().map(|step| speller.call(step).flat()).collect();
    EncodedCase::new(case, steps, |value| speller.value(value).flat())
}

impl Speller for ForProbe<'_> {
    fn name(&mut self, name: &Name) -> Code {
        match name.module.as_str() {
            "" | "builtins" => name.path.as_str().into(),
            module => format!("_aqe.ref({}, {})", string(module), string(&name.path)).into(),
        }
    }

    fn result(&mut self, step: usize) -> Code {
        format!("_{step}").into()
    }

    fn special(&mut self, value: &Value) -> Option<Code> {
        let made = match value {
            Value::Spy(id, _) => return Some(format!("_doubles.Spy([{id}])").into()),
            Value::Wrap(Wrapper::Raise, error) => return Some(Code::call("_doubles.Raise", [self.value(error)])),
            Value::Wrap(Wrapper::Async, inner) => return Some(Code::call("_doubles.awaited", [self.value(inner)])),
            Value::Mock(replies) => Code::call("_doubles.Recorder", [Code::List("[", self.values(replies), "]")]),
            Value::Fake(id, attributes) => {
                let entries = attributes
                    .iter()
                    .map(|(name, attribute)| code![string(name), ": ", self.value(attribute)])
                    .collect();
                Code::call("_doubles.fake", [id.to_string().into(), Code::List("{", entries, "}")])
            }
            Value::Set(_) => Code::call("_aqe_ordered", [self.plain(value)]),
            _ if value.has_identity() => self.plain(value),
            _ => return None,
        };
        let position = self.positions.of(value)?;
        Some(Code::call(
            "_aqe.watch",
            [position.to_string().into(), made, if self.case.is_tracked(value) { "True" } else { "False" }.into()],
        ))
    }
}
