//! Values in a form that is the same for every language: those that cases pass in, and those that they observe.

use std::hash::{Hash, Hasher};

use serde::Deserialize;

/// Stands for the test's temporary folder inside an observed text.
pub const FOLDER: char = '\u{e000}';

/// Something that can be imported. An empty `module` means a helper that the test file defines.
#[derive(Debug, Default, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Deserialize)]
#[serde(from = "(String, String)")]
pub struct Name {
    pub module: String,
    /// Dotted, inside the module.
    pub path: String,
}

#[derive(Debug, Default, Clone, PartialEq, Eq, Hash)]
pub enum Value {
    #[default]
    Null,
    Undefined,
    Bool(bool),
    Int(i64),
    /// An integer beyond 64 bits, in digits.
    Big(String),
    Float(Float),
    Text(String),
    /// One character for each byte.
    Bytes(String),
    List(Vec<Value>),
    Tuple(Vec<Value>),
    Set(Vec<Value>),
    /// A dictionary, or a plain object.
    Map(Vec<(Value, Value)>),
    Name(Name),
    Call(Box<Call>),
    /// An object with just these attributes, and the id of the slot that it was made for.
    Fake(u32, Vec<(String, Value)>),
    /// A function that records its calls and gives these replies in turn. The last one repeats.
    Mock(Vec<Value>),
    /// A function that returns its argument.
    Echo,
    Wrap(Wrapper, Box<Value>),
    /// The result of an earlier step.
    Result(usize),
    /// Goes along with anything and reports what that was. Never part of a test.
    Spy(u32, Vec<String>),

    /// Observed: the very object that the case passed at this position of [`super::Case::values`].
    Same(usize),
    /// Observed: an object that equals no literal.
    Object(Box<Object>),
    /// Observed: a function without an importable name.
    Function,
    /// Observed: a regular expression.
    Pattern(String),
    /// Observed: something that no test should spell out.
    Opaque,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Wrapper {
    /// The value as JSON text.
    Json,
    /// A text's bytes.
    Encoded,
    /// A readable and writable stream that holds a text or bytes.
    Stream,
    Path,
    /// A context manager that gives the value.
    Context,
    Iterator,
    AsyncIterator,
    /// A promise of the value. Around a mock, a function whose replies are awaited.
    Async,
    /// As a mock's reply: throws the value.
    Raise,
    /// As a mock's reply: calls the function that the mock was given with these arguments.
    CallBack,
    /// An error with the attributes of a fake.
    Error,
    /// The text that a list of texts and names makes together. The names are those of secrets.
    Joined,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Call {
    /// A function or class, or `Class.member`.
    pub name: Name,
    pub form: Form,
    pub arguments: Vec<Argument>,
}

/// The numbers are those of the steps whose results are used.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Form {
    Function,
    New,
    Method(usize),
    Get(usize),
    Set(usize),
    /// Calls a function that a step returned.
    Invoke(usize),
    /// Just names its argument, so that later steps can share it.
    Let,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Argument {
    /// The parameter's name, if known.
    pub name: String,
    pub by_keyword: bool,
    pub value: Value,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Object {
    pub class: Name,
    pub attributes: Vec<(String, Value)>,
    /// What it gives when turned into text; null if that is the default.
    pub text: Value,
    /// For a collection, its items or their number.
    pub items: Value,
}

/// Equal by its bits, so that values can be keys.
#[derive(Debug, Clone, Copy)]
pub struct Float(pub f64);

impl Name {
    /// A function or class that the test file defines itself.
    pub fn helper(name: &str) -> Self {
        Self::new("", name)
    }

    /// The function behind `|`, which joins the members of a flag.
    pub fn either() -> Self {
        Self::new("operator", "or_")
    }

    pub fn new(module: &str, path: &str) -> Self {
        Self { module: module.into(), path: path.into() }
    }

    pub fn last(&self) -> &str {
        self.path.rsplit('.').next().unwrap_or_default()
    }

    /// The name to import, and the rest from its first dot.
    pub fn split(&self) -> (&str, &str) {
        self.path.split_at(self.path.find('.').unwrap_or(self.path.len()))
    }

    pub fn member(&self, member: &str) -> Self {
        Self::new(&self.module, &format!("{}.{member}", self.path))
    }

    pub fn owner(&self) -> Option<Self> {
        self.path
            .split(".[")
            .next()
            .filter(|head| head.len() < self.path.len())
            .or(self.path.rsplit_once('.').map(|parts| parts.0))
            .map(|owner| Self::new(&self.module, owner))
    }

    pub fn is_private(&self) -> bool {
        self.path.split('.').any(is_private)
    }
}

pub(crate) fn is_private(name: &str) -> bool {
    name.starts_with('_') && !name.ends_with("__")
}

impl From<(String, String)> for Name {
    fn from((module, path): (String, String)) -> Self {
        Self { module, path }
    }
}

impl Form {
    pub fn receiver(self) -> Option<usize> {
        match self {
            Self::Method(step) | Self::Get(step) | Self::Set(step) | Self::Invoke(step) => Some(step),
            _ => None,
        }
    }

    pub(crate) fn receiver_mut(&mut self) -> Option<&mut usize> {
        match self {
            Self::Method(step) | Self::Get(step) | Self::Set(step) | Self::Invoke(step) => Some(step),
            _ => None,
        }
    }
}

impl Argument {
    pub fn positional(value: Value) -> Self {
        Self { name: String::new(), by_keyword: false, value }
    }
}

impl Value {
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text(text.into())
    }

    pub fn float(number: f64) -> Self {
        Self::Float(Float(number))
    }

    pub fn wrapped(self, wrapper: Wrapper) -> Self {
        Self::Wrap(wrapper, Box::new(self))
    }

    pub fn new_instance(class: Name, arguments: impl IntoIterator<Item = Value>) -> Self {
        let arguments = arguments.into_iter().map(Argument::positional).collect();
        Self::Call(Box::new(Call { name: class, form: Form::New, arguments }))
    }

    pub fn as_text(&self) -> Option<&str> {
        if let Self::Text(text) | Self::Bytes(text) = self { Some(text) } else { None }
    }

    pub fn as_number(&self) -> Option<f64> {
        match self {
            Self::Int(number) => Some(*number as f64),
            Self::Float(number) => Some(number.0),
            Self::Big(digits) => digits.parse().ok(),
            _ => None,
        }
    }

    pub fn items(&self) -> Option<&[Value]> {
        if let Self::List(items) | Self::Tuple(items) | Self::Set(items) = self { Some(items) } else { None }
    }

    /// The mock itself, and whether its replies are awaited.
    pub fn as_mock(&self) -> Option<(&Value, bool)> {
        match self {
            Self::Mock(_) => Some((self, false)),
            Self::Wrap(Wrapper::Async, inner) => inner.as_mock().map(|(mock, _)| (mock, true)),
            _ => None,
        }
    }

    pub fn is_nothing(&self) -> bool {
        matches!(self, Self::Null | Self::Undefined)
    }

    /// The values directly inside. A map's keys are not among them.
    pub fn children(&self) -> Vec<&Value> {
        match self {
            Self::List(items) | Self::Tuple(items) | Self::Set(items) | Self::Mock(items) => items.iter().collect(),
            Self::Map(entries) => entries.iter().map(|(_, value)| value).collect(),
            Self::Fake(_, attributes) => attributes.iter().map(|(_, value)| value).collect(),
            Self::Call(call) => call.arguments.iter().map(|argument| &argument.value).collect(),
            Self::Wrap(_, inner) => vec![inner],
            _ => Vec::new(),
        }
    }

    pub(crate) fn children_mut(&mut self) -> Vec<&mut Value> {
        match self {
            Self::List(items) | Self::Tuple(items) | Self::Set(items) | Self::Mock(items) => items.iter_mut().collect(),
            Self::Map(entries) => entries.iter_mut().map(|(_, value)| value).collect(),
            Self::Fake(_, attributes) => attributes.iter_mut().map(|(_, value)| value).collect(),
            Self::Call(call) => call.arguments.iter_mut().map(|argument| &mut argument.value).collect(),
            Self::Wrap(_, inner) => vec![inner],
            _ => Vec::new(),
        }
    }

    /// Whether the test holds for this value or for any inside it.
    pub fn any(&self, test: &impl Fn(&Value) -> bool) -> bool {
        let in_keys = matches!(self, Self::Map(entries) if entries.iter().any(|(key, _)| key.any(test)));
        test(self) || in_keys || self.children().into_iter().any(|child| child.any(test))
    }

    /// Whether a test can write down something that equals it.
    pub fn is_spellable(&self) -> bool {
        !self.any(&|part| {
            matches!(part, Self::Object(_) | Self::Function | Self::Pattern(_) | Self::Opaque | Self::Spy(..))
        })
    }

    /// Whether it means the same in any case.
    pub(crate) fn is_portable(&self) -> bool {
        let is_local = |value: &Value| {
            matches!(value, Self::Result(_) | Self::Same(_))
                || value.as_text().is_some_and(|text| text.contains(FOLDER))
        };
        self.is_spellable() && !self.any(&is_local)
    }

    /// Whether the probe can tell it from an equal one.
    pub fn has_identity(&self) -> bool {
        match self {
            Self::Wrap(wrapper, _) => matches!(wrapper, Wrapper::Stream | Wrapper::Iterator | Wrapper::Error),
            other => matches!(
                other,
                Self::List(_)
                    | Self::Set(_)
                    | Self::Map(_)
                    | Self::Call(_)
                    | Self::Fake(..)
                    | Self::Mock(_)
                    | Self::Echo
            ),
        }
    }
}

impl PartialEq for Float {
    fn eq(&self, other: &Self) -> bool {
        self.0.to_bits() == other.0.to_bits()
    }
}

impl Eq for Float {}

impl Hash for Float {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.to_bits().hash(state);
    }
}
