//! A case as the expressions that `case.cjs` evaluates.

use super::literal::{Speller, string};
use crate::generate::case::{Case, Positions};
use crate::generate::code::Code;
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
        let (top, rest) = name.split();
        match name.module.as_str() {
            "globalThis" => name.path.as_str().into(),
            "" if top.starts_with("Concrete") => format!("(_aqe.probe.describer.concrete({}))", string(top)).into(),
            "" => format!("_aqe.{}", name.path).into(),
            module => format!("(_aqe.ref({}, {}){rest})", string(module), string(top)).into(),
        }
    }

    fn result(&mut self, step: usize) -> Code {
        format!("_results[{step}]").into()
    }

    fn special(&mut self, value: &Value) -> Option<Code> {
        let (value, is_async) = value.as_mock().unwrap_or((value, false));
        let made = match value {
            Value::Spy(id, _) => return Some(format!("_doubles.spy([{id}])").into()),
            Value::Wrap(Wrapper::Raise, error) => return Some(Code::call("_doubles.raise", [self.value(error)])),
            Value::Wrap(Wrapper::CallBack, passed) => {
                return Some(Code::call("_doubles.callBack", [self.value(passed)]));
            }
            Value::Mock(replies) => Code::call("_doubles.mock", [self.array(replies), is_async.to_string().into()]),
            Value::Fake(id, _) => Code::call("_doubles.fake", [id.to_string().into(), self.plain(value)]),
            _ if value.has_identity() => self.plain(value),
            _ => return None,
        };
        Some(Code::call(
            "_aqe.watch",
            [self.positions.of(value)?.to_string().into(), made, self.case.is_tracked(value).to_string().into()],
        ))
    }
}
