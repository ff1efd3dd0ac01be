//! What a loaded module offers, as its probe describes it.

use std::sync::Arc;

use serde::Deserialize;

use super::value::{Argument, Call, Name, Value, Wrapper};

#[derive(Debug, Default, Clone, Deserialize)]
#[serde(default)]
pub struct Api {
    pub functions: Vec<Arc<Function>>,
    pub classes: Vec<Arc<Class>>,
    pub constants: Vec<(String, Value)>,
    /// Functions that remember their results.
    pub caches: Vec<String>,
    /// The class behind each of `Instrumented::caught`.
    pub caught: Vec<Option<Name>>,
    /// The result types of the functions that it imports, by their names in it.
    pub imported: Vec<(String, Type)>,
    /// Every name that can be imported from it.
    pub names: Vec<String>,
    /// A step that lets fake time pass.
    pub wait: Option<Arc<Function>>,
}

#[derive(Debug, Default, Clone, Deserialize)]
#[serde(default)]
pub struct Function {
    pub name: Name,
    #[serde(rename = "kind")]
    pub role: Role,
    /// Whether its code is in the file under test.
    pub is_here: bool,
    pub line: u32,
    pub needs_dom: bool,
    pub returns: Type,
    pub params: Vec<Param>,
    /// The only ways in which TypeScript lets it be called. Their parameters have the names of `params`.
    pub overloads: Vec<Vec<Param>>,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    #[default]
    Function,
    Constructor,
    Method,
    Getter,
    Setter,
}

#[derive(Debug, Default, Clone, Deserialize)]
#[serde(default)]
pub struct Param {
    pub name: String,
    #[serde(rename = "kind")]
    pub passing: Passing,
    #[serde(rename = "type")]
    pub declared: Type,
    pub optional: bool,
    pub default: Value,
    /// Whether `declared` says all that the language's type checker will ask.
    pub is_exact: bool,
    /// For a field with limits, values within them, or a pattern for such.
    pub allowed: Vec<Value>,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Passing {
    #[default]
    Positional,
    Either,
    Rest,
    Keyword,
    Keywords,
}

#[derive(Debug, Default, Clone, Deserialize)]
#[serde(default)]
pub struct Class {
    pub name: Name,
    pub bases: Vec<Name>,
    pub constructor: Option<Arc<Function>>,
    pub methods: Vec<Arc<Function>>,
    pub attributes: Vec<(String, Type)>,
    /// An enumeration's members.
    pub values: Vec<String>,
    #[serde(rename = "abstract")]
    pub unimplemented: Vec<String>,
    /// For a script, the members that fill those in, as source text.
    pub stubs: Vec<String>,
    /// Whether it only holds fields, so that nothing speaks for a fake in its place.
    pub is_data: bool,
    pub is_here: bool,
    /// Whether it is the project's own.
    pub is_ours: bool,
}

#[derive(Debug, Default, Clone, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Type {
    #[default]
    Any,
    Null,
    Undefined,
    Bool,
    Int,
    Float,
    Str,
    Bytes,
    Literal(Value),
    Union(Arc<[Type]>),
    List(Arc<Type>),
    /// A tuple of any length.
    Row(Arc<Type>),
    Tuple(Arc<[Type]>),
    Set(Arc<Type>),
    Iterator(Arc<Type>),
    AsyncIterator(Arc<Type>),
    Map(Arc<Type>, Arc<Type>),
    /// Each field's name, type, and whether it is optional.
    Record(Arc<[(String, Type, bool)]>),
    /// By its result.
    Callable(Arc<Type>),
    Promise(Arc<Type>),
    Class(Name),
    /// The class itself, not an instance.
    ClassObject(Arc<Type>),
}

impl Api {
    /// Turns the lines of instrumented code into those of the source.
    pub fn relocate(&mut self, lines: &[u32]) {
        let members = self
            .classes
            .iter_mut()
            .map(Arc::make_mut)
            .flat_map(|class| class.constructor.iter_mut().chain(&mut class.methods));
        for function in self.functions.iter_mut().chain(members).filter(|function| function.is_here).map(Arc::make_mut)
        {
            function.line = lines.get((function.line as usize).wrapping_sub(1)).copied().unwrap_or(0);
        }
    }
}

impl Function {
    /// Those of the first overload that the call fits, or else its own.
    pub fn params_for(&self, call: &Call) -> &[Param] {
        let fits = |params: &&Vec<Param>| {
            let takes = |(param, argument): (&Param, &Argument)| param.declared.admits(&argument.value);
            let required = params.iter().filter(|param| !param.optional && param.passing != Passing::Rest).count();
            (required..=params.len()).contains(&call.arguments.len()) && params.iter().zip(&call.arguments).all(takes)
        };
        self.overloads.iter().find(fits).unwrap_or(&self.params)
    }
}

impl Type {
    pub fn options(&self) -> &[Type] {
        if let Self::Union(options) = self { options } else { std::slice::from_ref(self) }
    }

    /// Whether the value is of this type, judged by its outside.
    pub fn admits(&self, value: &Value) -> bool {
        match (self, value) {
            (Self::Any, _)
            | (Self::Class(_) | Self::Callable(_), Value::Result(_))
            | (_, Value::Spy(..) | Value::Wrap(Wrapper::Raise | Wrapper::CallBack, _)) => true,
            (Self::Union(options), _) => options.iter().any(|option| option.admits(value)),
            (Self::Literal(only), _) => only == value,
            (Self::Promise(inner), Value::Wrap(Wrapper::Async, value)) => inner.admits(value),
            (Self::Promise(inner), _) => inner.admits(value),
            (Self::Tuple(types), Value::Tuple(items) | Value::List(items)) => types.len() == items.len(),
            (Self::Record(fields), Value::Map(entries)) => fields
                .iter()
                .all(|(name, _, optional)| *optional || entries.iter().any(|(key, _)| key.as_text() == Some(name))),
            (Self::Record(fields), Value::Fake(_, attributes)) => {
                fields.iter().all(|(name, _, optional)| *optional || attributes.iter().any(|(key, _)| key == name))
            }
            (Self::Class(_), Value::Wrap(wrapper, _)) => !matches!(wrapper, Wrapper::Json),
            pair => matches!(
                pair,
                (Self::Null, Value::Null)
                    | (Self::Undefined, Value::Undefined)
                    | (Self::Bool, Value::Bool(_))
                    | (Self::Int | Self::Float, Value::Int(_) | Value::Big(_))
                    | (Self::Float, Value::Float(_))
                    | (Self::Str, Value::Text(_) | Value::Wrap(Wrapper::Json, _))
                    | (Self::Bytes, Value::Bytes(_) | Value::Wrap(Wrapper::Encoded, _))
                    | (Self::List(_), Value::List(_))
                    | (Self::Row(_), Value::Tuple(_))
                    | (Self::Set(_), Value::Set(_))
                    | (Self::Iterator(_), Value::Wrap(Wrapper::Iterator, _))
                    | (Self::AsyncIterator(_), Value::Wrap(Wrapper::AsyncIterator, _))
                    | (Self::Map(..), Value::Map(_) | Value::Fake(..))
                    | (
                        Self::Callable(_),
                        Value::Mock(_) | Value::Echo | Value::Name(_) | Value::Wrap(Wrapper::Async, _)
                    )
                    | (Self::Class(_), Value::Call(_) | Value::Fake(..) | Value::Name(_))
                    | (Self::ClassObject(_), Value::Name(_))
            ),
        }
    }
}

impl Class {
    pub fn is_a(&self, base: &Name) -> bool {
        self.name == *base || self.bases.contains(base)
    }

    pub fn is_error(&self) -> bool {
        self.bases.iter().chain([&self.name]).any(|base| matches!(base.path.as_str(), "BaseException" | "Error"))
    }

    /// The helper that fills in an abstract class.
    pub fn concrete_name(&self) -> Name {
        Name::helper(&format!("C{}", &crate::words::camel_case(&format!("concrete {}", self.name.last()))[1..]))
    }
}
