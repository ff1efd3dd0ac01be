//! Values and calls as Python expressions, for the probe and for tests alike.

use super::imports::Imports;
use crate::generate::code::{Code, code};
use crate::generate::value::{Call, FOLDER, Form, Name, Value, Wrapper};

/// The parts in which the probe's code and a test's differ.
pub trait Speller {
    fn name(&mut self, name: &Name) -> Code;
    fn result(&mut self, step: usize) -> Code;
    /// Anything that is not plain data. `None` leaves it to the shared spelling.
    fn special(&mut self, value: &Value) -> Option<Code>;

    fn value(&mut self, value: &Value) -> Code {
        self.special(value).unwrap_or_else(|| self.plain(value))
    }

    fn values(&mut self, values: &[Value]) -> Vec<Code> {
        values.iter().map(|value| self.value(value)).collect()
    }

    fn library(&mut self, module: &str, path: &str, arguments: Vec<Code>) -> Code {
        Code::call(self.name(&Name::new(module, path)), arguments)
    }

    fn plain(&mut self, value: &Value) -> Code {
        if let Some(path) = path_in_folder(value) {
            return path.into();
        }
        match value {
            Value::Bool(truth) => if *truth { "True" } else { "False" }.into(),
            Value::Int(number) => grouped(&number.to_string()).into(),
            Value::Big(digits) => grouped(digits).into(),
            Value::Float(number) if number.0.is_finite() => format!("{:?}", number.0).into(),
            Value::Float(number) => format!("float(\"{}\")", number.0.to_string().to_lowercase()).into(),
            Value::Text(text) => string(text).into(),
            Value::Bytes(bytes) => format!("b{}", quoted(bytes, |c| !c.is_ascii())).into(),
            Value::List(items) => Code::List("[", self.values(items), "]"),
            Value::Tuple(items) => Code::List("(", self.values(items), if items.len() == 1 { ",)" } else { ")" }),
            Value::Set(items) if items.is_empty() => "set()".into(),
            Value::Set(items) => Code::List("{", self.values(items), "}"),
            Value::Map(entries) => Code::List(
                "{",
                entries.iter().map(|(key, item)| code![self.plain(key), ": ", self.value(item)]).collect(),
                "}",
            ),
            Value::Name(name) => self.name(name),
            Value::Call(call) => self.call(call),
            Value::Echo => "lambda value: value".into(),
            Value::Result(step) => self.result(*step),
            Value::Wrap(wrapper, inner) => {
                let (is_bytes, inner) =
                    (matches!(**inner, Value::Bytes(_) | Value::Wrap(Wrapper::Encoded, _)), self.value(inner));
                let (module, path) = match wrapper {
                    Wrapper::Encoded => return code![inner, ".encode()"],
                    Wrapper::Json => ("json", "dumps"),
                    Wrapper::Stream => ("io", if is_bytes { "BytesIO" } else { "StringIO" }),
                    Wrapper::Path => ("pathlib", "Path"),
                    Wrapper::Context => ("contextlib", "nullcontext"),
                    Wrapper::Iterator => ("builtins", "iter"),
                    Wrapper::AsyncIterator => ("", "async_items"),
                    Wrapper::Joined => return Code::call("\"\".join", [inner]),
                    Wrapper::Async | Wrapper::Raise | Wrapper::CallBack | Wrapper::Error => return inner,
                };
                self.library(module, path, vec![inner])
            }
            // These are only observed, or are spelled by `special`.
            Value::Null
            | Value::Undefined
            | Value::Fake(..)
            | Value::Mock(_)
            | Value::Spy(..)
            | Value::Same(_)
            | Value::Object(_)
            | Value::Function
            | Value::Pattern(_)
            | Value::Opaque => "None".into(),
        }
    }

    /// An assignment is a statement, and is left to the caller.
    fn call(&mut self, call: &Call) -> Code {
        let spell = |argument: &crate::generate::value::Argument| {
            if argument.by_keyword {
                keyword(&argument.name, self.value(&argument.value))
            } else {
                self.value(&argument.value)
            }
        };
        let mut arguments: Vec<Code> = call.arguments.iter().map(spell).collect();
        let member = call.name.last();
        match call.form {
            Form::New if call.name == Name::either() && arguments.len() == 2 => {
                code![arguments.remove(0), " | ", arguments.remove(0)]
            }
            Form::Function | Form::New => Code::call(self.name(&call.name), arguments),
            Form::Let => arguments.swap_remove(0),
            Form::Get(on) => code![self.result(on), format!(".{member}")],
            Form::Set(on) => {
                Code::call("setattr", [self.result(on), string(member).into()].into_iter().chain(arguments))
            }
            Form::Invoke(on) => Code::call(self.result(on), arguments),
            Form::Method(on) => {
                let is_simple =
                    call.arguments.iter().all(|argument| !argument.by_keyword && argument.value != Value::Echo);
                let receiver = self.result(on);
                operator(member, &receiver, &arguments)
                    .filter(|_| is_simple)
                    .unwrap_or_else(|| Code::call(code![receiver, format!(".{member}")], arguments))
            }
        }
    }
}

/// Spells plain data, outside any test.
pub struct Plain<'i>(pub &'i mut Imports);

impl Speller for Plain<'_> {
    fn name(&mut self, name: &Name) -> Code {
        self.0.spell(name).into()
    }

    fn result(&mut self, _: usize) -> Code {
        "None".into()
    }

    fn special(&mut self, _: &Value) -> Option<Code> {
        None
    }
}

/// A `Path` in the test's folder, as people write it.
fn path_in_folder(value: &Value) -> Option<String> {
    let is_path = matches!(value, Value::Wrap(Wrapper::Path, _))
        || matches!(value, Value::Call(call) if call.name.path == "Path");
    match is_path.then(|| value.children())?.first()?.as_text()?.strip_prefix(FOLDER)? {
        "" => Some("tmp_path".into()),
        rest => Some(format!("tmp_path / {}", string(rest.strip_prefix('/')?))),
    }
}

/// How code normally reaches a special method.
fn operator(method: &str, receiver: &Code, arguments: &[Code]) -> Option<Code> {
    const SIGNS: &str = "add:+ sub:- mul:* truediv:/ floordiv:// mod:% matmul:@ and:& or:| xor:^ lshift:<< rshift:>> \
        eq:== ne:!= lt:< le:<= gt:> ge:>=";
    let (name, receiver) = (method.strip_prefix("__")?.strip_suffix("__")?, receiver.clone());
    let sign = SIGNS.split_whitespace().find_map(|pair| pair.strip_prefix(name)?.strip_prefix(':'));
    Some(match (name, arguments, sign) {
        ("call", ..) => Code::call(receiver, arguments.to_vec()),
        ("len" | "str" | "repr" | "iter" | "bool" | "int" | "float" | "abs" | "next" | "reversed" | "bytes", [], _) => {
            Code::call(name, [receiver])
        }
        ("neg", [], _) => code!["-", receiver],
        ("getitem", [key], _) => code![receiver, "[", key.clone(), "]"],
        ("contains", [item], _) => code!["(", item.clone(), " in ", receiver, ")"],
        (_, [other], Some(sign)) => code!["(", receiver, format!(" {sign} "), other.clone(), ")"],
        _ => return None,
    })
}

pub const KEYWORDS: &str = "False None True and as assert async await break class continue def del elif else except finally \
    for from global if import in is lambda nonlocal not or pass raise return try while with yield";

/// An argument by name, which may be any text.
pub fn keyword(name: &str, value: Code) -> Code {
    let is_name = name.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_alphabetic() || c.is_ascii_digit() || c == '_');
    if is_name && !KEYWORDS.split_whitespace().any(|word| word == name) {
        code![format!("{name}="), value]
    } else {
        code![format!("**{{{}: ", string(name)), value, "}"]
    }
}

pub fn string(text: &str) -> String {
    let plain = quoted(text, |c| c != FOLDER && c.escape_debug().len() > 2);
    if text.contains(FOLDER) {
        format!("f{}", plain.replace('{', "{{").replace('}', "}}").replace(FOLDER, "{tmp_path}"))
    } else {
        plain
    }
}

fn quoted(text: &str, needs_escape: impl Fn(char) -> bool) -> String {
    let quote = if text.contains('"') && !text.contains('\'') { '\'' } else { '"' };
    let escape = |c: char| match (c, c as u32) {
        ('\n' | '\r' | '\t' | '\\', _) => c.escape_default().to_string(),
        _ if c == quote => format!("\\{c}"),
        _ if !c.is_control() && !needs_escape(c) => c.into(),
        (_, code @ ..0x100) => format!("\\x{code:02x}"),
        (_, code @ ..0x10000) => format!("\\u{code:04x}"),
        (_, code) => format!("\\U{code:08x}"),
    };
    format!("{quote}{}{quote}", text.chars().map(escape).collect::<String>())
}

fn grouped(number: &str) -> String {
    let (sign, digits) = number.split_at(usize::from(number.starts_with('-')));
    let groups = digits.as_bytes().rchunks(if digits.len() > 6 { 3 } else { 6 }).rev();
    sign.to_owned() + &groups.map(String::from_utf8_lossy).collect::<Vec<_>>().join("_")
}
