//! The places in a case that hold values. What is learnt about a place carries over to other cases.

use std::hash::BuildHasher;
use std::sync::Arc;

use compact_str::CompactString;

use super::Inventor;
use crate::generate::api::{Passing, Type};
use crate::generate::case::Case;
use crate::generate::value::{Argument, Call, Form, Name, Value, Wrapper};

#[derive(Debug, Clone)]
pub struct ValueSlot {
    pub id: u32,
    pub name: CompactString,
    pub declared: Type,
    /// Inside a wrapper, such as the text in `Path(text)`. The use as a path is then met, and says nothing of the text.
    pub bare: bool,
    /// Whether only data fits, as inside JSON or a file.
    pub data_only: bool,
}

/// Steps are those that spies report: `.attribute`, `[key`, `[]`, `#position` and `()`.
pub fn child_id(parent: u32, step: &str) -> u32 {
    (rustc_hash::FxBuildHasher.hash_one((parent, step)) >> 33) as u32
}

impl ValueSlot {
    pub fn root(kind: &str, key: &str, name: &str, declared: Type) -> Self {
        Self { id: child_id(child_id(0, kind), key), name: name.into(), declared, bare: false, data_only: false }
    }

    pub fn of_param(function: &Name, name: &str, declared: Type) -> Self {
        Self::root(&function.path, name, name, declared)
    }

    pub fn of_file(path: &str) -> Self {
        // By ending, since the rest of a name often comes from the input.
        let ending = path.rsplit(['.', '/']).next().unwrap_or_default();
        Self {
            data_only: true,
            ..Self::root("file", ending, if ending == "json" { "json" } else { "content" }, Type::Str)
        }
    }

    pub fn of_variable(name: &str) -> Self {
        Self { data_only: true, ..Self::root("variable", name, name, Type::Str) }
    }

    pub fn typed(&self, declared: Type) -> Self {
        Self { declared, ..self.clone() }
    }

    pub fn inside(&self, wrapper: Wrapper) -> Self {
        let data = |step, name: &str, declared| Self {
            id: child_id(self.id, step),
            name: name.into(),
            declared,
            bare: false,
            data_only: true,
        };
        let element = |declared: &Type| {
            if let Type::Iterator(item) | Type::AsyncIterator(item) = declared { Some(item.clone()) } else { None }
        };
        let promised =
            |declared: &Type| if let Type::Promise(result) = declared { Some((**result).clone()) } else { None };
        match wrapper {
            Wrapper::Json => data("json", "data", Type::Any),
            Wrapper::Joined | Wrapper::Encoded => data("decoded", &self.name, Type::Str),
            Wrapper::Stream if self.name == "stdin" => data("content", "answer", Type::Str),
            Wrapper::Stream => data("content", "content", Type::Union([Type::Str, Type::Bytes].into())),
            Wrapper::Path => data("path", &format!("{}_path", self.name), Type::Str),
            Wrapper::Raise => Self::root("raised", "", "error", Type::Any),
            Wrapper::Error => Self { bare: true, ..Self::root("raised", "", "error", Type::Record([].into())) },
            Wrapper::CallBack => Self { data_only: false, ..data("passed", "arguments", Type::Row(Arc::default())) },
            Wrapper::Context => Self { bare: true, ..self.typed(Type::Any) },
            Wrapper::Async => Self {
                bare: true,
                ..self.typed(self.declared.options().iter().find_map(promised).unwrap_or(self.declared.clone()))
            },
            Wrapper::Iterator | Wrapper::AsyncIterator => Self {
                bare: true,
                ..self.typed(Type::List(self.declared.options().iter().find_map(element).unwrap_or_default()))
            },
        }
    }
}

impl Inventor<'_> {
    pub(super) fn child(&self, parent: &ValueSlot, step: &str) -> ValueSlot {
        let key = step.get(1..).filter(|_| step != "[]" && step.starts_with(['.', '[']));
        let inner = |outer: &Type| match (outer, key) {
            (Type::List(item) | Type::Row(item) | Type::Set(item) | Type::Map(_, item), _) => Some((**item).clone()),
            (Type::Tuple(items), _) => items.get(step.strip_prefix('#')?.parse::<usize>().ok()?).cloned(),
            (Type::Record(fields), Some(key)) => {
                fields.iter().find(|field| field.0 == key).map(|field| field.1.clone())
            }
            (Type::Class(class), Some(key)) => Some(self.attribute_type(class, key)),
            (Type::Callable(result), None) => Some((**result).clone()),
            _ => None,
        };
        let singular = parent.name.strip_suffix('s').filter(|_| step == "[]").unwrap_or(if step == "()" {
            &parent.name
        } else {
            "item"
        });
        ValueSlot {
            id: child_id(parent.id, step),
            name: key.unwrap_or(singular).into(),
            declared: parent.declared.options().iter().find_map(inner).unwrap_or_default(),
            bare: false,
            data_only: parent.data_only,
        }
    }

    pub(super) fn entry_slot(&self, parent: &ValueSlot, key: &Value) -> ValueSlot {
        let is_named =
            |key: &&str| self.usages.get(&parent.id).is_some_and(|usage| usage.keys.iter().any(|known| known == key));
        let is_record = parent.declared.options().iter().any(|option| matches!(option, Type::Record(_)));
        let named = key.as_text().filter(|key| is_record || is_named(key));
        self.child(parent, &named.map_or("[]".into(), |key| format!("[{key}")))
    }

    pub(super) fn argument_slot(&self, call: &Call, argument: &Argument) -> ValueSlot {
        let params = self.function(call).map_or(&[][..], |function| function.params_for(call));
        let named = params.iter().find(|param| param.name == argument.name);
        let declared =
            match (named.or_else(|| params.iter().find(|param| param.passing == Passing::Keywords)), call.form) {
                (Some(param), _) => param.declared.clone(),
                (None, Form::Set(_)) => {
                    call.name.owner().map_or(Type::Any, |class| self.attribute_type(&class, call.name.last()))
                }
                // A library's constructor keeps the kinds that its example has.
                (None, _) if argument.name.is_empty() => type_like(&argument.value),
                (None, _) => Type::Any,
            };
        ValueSlot::of_param(&call.name, &argument.name, declared)
    }

    /// In the order of [`Case::values`].
    pub fn slots(&self, case: &Case) -> Vec<ValueSlot> {
        let mut all = Vec::new();
        case.files.iter().for_each(|(path, value)| self.collect(ValueSlot::of_file(path), value, &mut all));
        case.variables.iter().for_each(|(name, value)| self.collect(ValueSlot::of_variable(name), value, &mut all));
        case.patches.iter().for_each(|(target, value)| self.collect(self.patch_slot(target), value, &mut all));
        for step in &case.steps {
            step.arguments
                .iter()
                .for_each(|argument| self.collect(self.argument_slot(step, argument), &argument.value, &mut all));
        }
        all
    }

    fn collect(&self, slot: ValueSlot, value: &Value, all: &mut Vec<ValueSlot>) {
        let inner: Vec<ValueSlot> = match value {
            Value::List(items) | Value::Set(items) | Value::Tuple(items) => {
                (0..items.len()).map(|at| self.item_slot(&slot, at)).collect()
            }
            Value::Map(entries) => entries.iter().map(|(key, _)| self.entry_slot(&slot, key)).collect(),
            Value::Fake(_, attributes) => {
                attributes.iter().map(|(name, _)| self.child(&slot, &format!(".{name}"))).collect()
            }
            Value::Mock(replies) => vec![self.child(&slot, "()"); replies.len()],
            Value::Call(call) => call.arguments.iter().map(|argument| self.argument_slot(call, argument)).collect(),
            Value::Wrap(wrapper, _) => vec![slot.inside(*wrapper)],
            _ => Vec::new(),
        };
        all.push(slot);
        inner.into_iter().zip(value.children()).for_each(|(slot, value)| self.collect(slot, value, all));
    }

    pub(super) fn item_slot(&self, parent: &ValueSlot, at: usize) -> ValueSlot {
        let is_unpacked = self.usages.get(&parent.id).is_some_and(|usage| usage.unpacked > at);
        let is_fixed = is_unpacked || parent.declared.options().iter().any(|option| matches!(option, Type::Tuple(_)));
        self.child(parent, &if is_fixed { format!("#{at}") } else { "[]".into() })
    }
}

fn type_like(example: &Value) -> Type {
    match example {
        Value::Int(_) => Type::Int,
        Value::Text(_) => Type::Str,
        Value::List(items) => Type::List(Arc::new(match items.first() {
            Some(Value::Float(_)) => Type::Float,
            first => first.map_or(Type::Int, type_like),
        })),
        Value::Map(entries) => {
            Type::Map(Type::Str.into(), entries.first().map_or(Type::Any, |(_, first)| type_like(first)).into())
        }
        _ => Type::Any,
    }
}
