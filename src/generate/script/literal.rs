//! Values and calls as JavaScript expressions, for the probe and for tests alike.

use crate::generate::code::{Code, code};
use crate::generate::value::{Call, FOLDER, Form, Name, Value, Wrapper};

/// The parts in which the probe's code and a test's differ.
pub trait Speller {
    fn name(&mut self, name: &Name) -> Code;
    fn result(&mut self, step: usize) -> Code;
    /// Anything that is not plain data. `None` leaves it to the shared spelling.
    fn special(&mut self, value: &Value) -> Option<Code>;

    fn argument(&mut self, call: &Call, at: usize) -> Code {
        self.value(&call.arguments[at].value)
    }

    fn value(&mut self, value: &Value) -> Code {
        self.special(value).unwrap_or_else(|| self.plain(value))
    }

    fn array(&mut self, values: &[Value]) -> Code {
        Code::List("[", values.iter().map(|value| self.value(value)).collect(), "]")
    }

    fn plain(&mut self, value: &Value) -> Code {
        match value {
            Value::Null => "null".into(),
            Value::Bool(truth) => truth.to_string().into(),
            Value::Int(number) => number.to_string().into(),
            Value::Big(digits) => format!("BigInt(\"{digits}\")").into(),
            Value::Float(number) => format!("{:?}", number.0).replace("inf", "Infinity").trim_end_matches(".0").into(),
            Value::Text(text) => string(text).into(),
            Value::Bytes(bytes) => {
                format!("Buffer.from({}{})", string(bytes), if bytes.is_ascii() { "" } else { ", \"latin1\"" }).into()
            }
            Value::List(items) | Value::Tuple(items) => self.array(items),
            Value::Set(items) => Code::call("new Set", [self.array(items)]),
            Value::Map(entries) => {
                let key = |key: &Value| {
                    key.as_text().map_or_else(|| key.as_number().unwrap_or_default().to_string(), String::from)
                };
                Code::List(
                    "{ ",
                    entries.iter().map(|(name, entry)| code![property(&key(name)), ": ", self.value(entry)]).collect(),
                    " }",
                )
            }
            Value::Fake(_, attributes) => Code::List(
                "{ ",
                attributes.iter().map(|(name, attribute)| code![property(name), ": ", self.value(attribute)]).collect(),
                " }",
            ),
            Value::Name(name) => self.name(name),
            Value::Call(call) => self.call(call),
            Value::Echo => "(value) => value".into(),
            Value::Result(step) => self.result(*step),
            Value::Wrap(Wrapper::Joined, parts) => Code::Row(
                parts.children().into_iter().flat_map(|part| [" + ".into(), self.value(part)]).skip(1).collect(),
            ),
            Value::Wrap(wrapper, inner) => {
                let inner = self.value(inner);
                match wrapper {
                    Wrapper::Json => Code::call("JSON.stringify", [inner]),
                    Wrapper::Encoded => Code::call("Buffer.from", [inner]),
                    Wrapper::Iterator => code![inner, ".values()"],
                    Wrapper::AsyncIterator => code!["(async function* () { yield* ", inner, "; })()"],
                    Wrapper::Async => Code::call("Promise.resolve", [inner]),
                    Wrapper::Error => Code::call("Object.assign", ["new Error(\"boom\")".into(), inner]),
                    _ => inner,
                }
            }
            // These are only observed, or are spelled by `special`.
            Value::Undefined
            | Value::Mock(_)
            | Value::Spy(..)
            | Value::Same(_)
            | Value::Object(_)
            | Value::Function
            | Value::Pattern(_)
            | Value::Opaque => "undefined".into(),
        }
    }

    fn call(&mut self, call: &Call) -> Code {
        let mut arguments: Vec<Code> = (0..call.arguments.len()).map(|at| self.argument(call, at)).collect();
        let member = call.name.path.split_once('.').map_or("", |(_, member)| member);
        let member = if member.starts_with('[') { member.to_owned() } else { format!(".{member}") };
        match call.form {
            Form::Function => Code::call(self.name(&call.name), arguments),
            Form::New => Code::call(code!["new ", self.name(&call.name)], arguments),
            Form::Let => arguments.swap_remove(0),
            Form::Get(on) => code![self.result(on), member],
            Form::Set(on) => code![self.result(on), member, " = ", arguments.pop().unwrap_or("undefined".into())],
            Form::Invoke(on) => Code::call(self.result(on), arguments),
            Form::Method(on) => Code::call(code![self.result(on), member], arguments),
        }
    }
}

pub fn string(text: &str) -> String {
    let quoted = |part: &str| {
        serde_json::Value::from(part).to_string().replace('\u{2028}', "\\u2028").replace('\u{2029}', "\\u2029")
    };
    let parts = text.split(FOLDER).enumerate().flat_map(|(at, part)| {
        [(at > 0).then(|| "folder".into()), (!part.is_empty() || text.is_empty()).then(|| quoted(part))]
    });
    parts.flatten().collect::<Vec<String>>().join(" + ")
}

pub fn is_identifier(name: &str) -> bool {
    !name.is_empty()
        && !name.starts_with(char::is_numeric)
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "_$".contains(c))
}

fn property(name: &str) -> String {
    match name {
        _ if name == "__proto__" || name.contains(FOLDER) => format!("[{}]", string(name)),
        _ if is_identifier(name) => name.into(),
        _ => string(name),
    }
}
