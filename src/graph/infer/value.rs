//! The abstract values of inference.

use std::rc::Rc;

use crate::graph::layout::FileId;
use crate::graph::link_view::Sym;
use crate::syntax::{ExprId, VarId};

#[derive(Debug, Clone, PartialEq)]
pub enum Value<'a> {
    Unknown,
    /// A string, number or the like: it has none of the project's methods.
    Builtin,
    /// Something from outside the project, by the path that leads to it: `socket.socket().send`.
    External(Rc<str>),
    Module(FileId),
    Folder(&'a str),
    /// A function, and the class of the object that it was read from.
    Function(Sym, Option<(Sym, Reach)>),
    Class(Sym, Reach),
    Instance(Sym, Reach),
    Super(Sym),
    Signature(FileId, ExprId),
    Record(FileId, ExprId),
    Seq(Values<'a>),
    Map(Values<'a>, Values<'a>),
    Tuple(Rc<[Values<'a>]>),
    /// Stands beside the real values of what a wrapper or factory has made: to call it is to call this symbol.
    Wrapper(Sym),
    /// Only while origins are traced: an expression that wrote the value out, and a variable that it went through.
    Written(FileId, ExprId),
    Held(FileId, VarId),
}

/// Which classes a value of a class may really have.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Reach {
    Exact,
    /// That class or any subclass.
    Open,
    /// As `Open`, and a caller knows better: it is the object that the method was called on.
    Receiver,
}

/// A small set of values, in the order in which they were found.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Values<'a>(Option<Rc<[Value<'a>]>>);

impl Value<'_> {
    /// Chains of calls on installed objects can grow without end, and only their start matters.
    const MAX_PATH: usize = 100;

    pub fn external(path: &str) -> Self {
        if path.len() > Self::MAX_PATH { Self::Builtin } else { Self::External(path.into()) }
    }

    pub fn result_of(path: &str) -> Self {
        Self::external(&format!("{path}()"))
    }

    /// Whether it says where a value came from, and is none itself.
    pub fn is_origin(&self) -> bool {
        matches!(self, Self::Written(..) | Self::Held(..))
    }

    /// Nested collections are cut off, or `x = [x, x]` line after line would double in size each time.
    fn weight(&self) -> usize {
        let of = |values: &Values| values.iter().map(Value::weight).sum::<usize>();
        1 + match self {
            Self::Seq(items) => of(items),
            Self::Map(keys, values) => of(keys) + of(values),
            Self::Tuple(items) => items.iter().map(of).sum(),
            _ => 0,
        }
    }
}

impl<'a> Values<'a> {
    pub const MAX: usize = 32;
    const MAX_WEIGHT: usize = 256;

    pub fn iter(&self) -> std::slice::Iter<'_, Value<'a>> {
        self.0.as_deref().unwrap_or_default().iter()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub fn has_unknown(&self) -> bool {
        self.iter().any(|value| matches!(value, Value::Unknown))
    }

    pub fn known(self) -> Self {
        if self.has_unknown() { self.iter().filter(|value| **value != Value::Unknown).cloned().collect() } else { self }
    }

    pub fn or_unknown(self) -> Self {
        if self.is_empty() { Value::Unknown.into() } else { self }
    }
}

impl<'a> From<Value<'a>> for Values<'a> {
    fn from(value: Value<'a>) -> Self {
        Self(Some(Rc::new([if value.weight() > Self::MAX_WEIGHT { Value::Builtin } else { value }])))
    }
}

impl<'a> FromIterator<Value<'a>> for Values<'a> {
    fn from_iter<I: IntoIterator<Item = Value<'a>>>(values: I) -> Self {
        let mut distinct = Vec::new();
        for value in values {
            if distinct.len() < Self::MAX && !distinct.contains(&value) {
                distinct.push(value);
            }
        }
        Self((!distinct.is_empty()).then(|| distinct.into()))
    }
}

impl<'a> FromIterator<Values<'a>> for Values<'a> {
    fn from_iter<I: IntoIterator<Item = Values<'a>>>(sets: I) -> Self {
        let union = |all: Self, next: Self| {
            if next.iter().all(|value| all.iter().any(|known| known == value)) {
                return all;
            }
            if all.is_empty() { next } else { all.iter().chain(next.iter()).cloned().collect() }
        };
        sets.into_iter().fold(Self::default(), union)
    }
}
