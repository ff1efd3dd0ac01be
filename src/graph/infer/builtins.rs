//! The parts of the two standard libraries that hand the project's own objects back.

use std::sync::LazyLock;

use rustc_hash::FxHashSet;

use super::{Inference, Value, Values};
use crate::graph::layout::FileId;
use crate::syntax::{Argument, Expr};

impl<'a> Inference<'a> {
    pub(super) fn builtin_function(&mut self, path: &str, file: FileId, arguments: &[Argument]) -> Values<'a> {
        let nth = |this: &mut Self, at: usize| {
            arguments.get(at).map(|argument| this.eval(file, argument.value)).unwrap_or_default()
        };
        let elements =
            |this: &mut Self, at| nth(this, at).iter().map(|iterable| this.element(iterable)).collect::<Values>();
        let found = match path {
            "copy.copy"
            | "copy.deepcopy"
            | "functools.partial"
            | "pytest.param"
            | "dataclasses.replace"
            | "weakref.proxy"
            | "staticmethod"
            | "classmethod"
            | "asyncio.run"
            | "Object.freeze"
            | "Object.create"
            | "Promise.resolve"
            | "Promise.all"
            | "structuredClone" => nth(self, 0),
            "list" | "set" | "frozenset" | "tuple" | "sorted" | "reversed" | "iter" | "collections.deque"
            | "Array.from" | "itertools.chain" => Value::Seq(elements(self, 0)).into(),
            "Object.assign" => (0..arguments.len()).map(|at| nth(self, at)).collect(),
            "filter" => Value::Seq(elements(self, 1)).into(),
            "next" | "min" | "max" | "random.choice" => elements(self, 0),
            "enumerate" => Value::Seq(Value::Tuple([Value::Builtin.into(), elements(self, 0)].into()).into()).into(),
            "zip" => {
                Value::Seq(Value::Tuple((0..arguments.len()).map(|at| elements(self, at)).collect()).into()).into()
            }
            "Object.values" => {
                Value::Seq(nth(self, 0).iter().map(|mapping| self.index(mapping, file, 0)).collect()).into()
            }
            "dict" | "collections.defaultdict" | "collections.OrderedDict" => {
                Value::Map(Values::default(), Values::default()).into()
            }
            "django.shortcuts.get_object_or_404" | "django.db.models.ForeignKey" | "django.db.models.OneToOneField" => {
                let is_class = |model: &&Value| matches!(model, Value::Class(..));
                nth(self, 0).iter().filter(is_class).map(|model| self.instance_of(model)).collect()
            }
            "type" => nth(self, 0).iter().map(|object| self.attr(object, "__class__")).collect(),
            "getattr" => match arguments.get(1).map(|name| self.reader.facts(file).expr(name.value)) {
                Some(&Expr::Str(name)) => {
                    let name = self.reader.facts(file).str(name);
                    nth(self, 0).iter().map(|object| self.attr(object, name)).collect()
                }
                _ => Values::default(),
            },
            "property" | "pickle.loads" | "eval" | "map" | "functools.reduce" | "typing.cast" | "JSON.parse" => {
                Values::default()
            }
            _ => Value::result_of(path).into(),
        };
        found.or_unknown()
    }

    /// The result of a method of a built-in collection, if `receiver` is one.
    pub(super) fn builtin_method(
        &mut self,
        receiver: &Value<'a>,
        name: &str,
        file: FileId,
        arguments: &[Argument],
    ) -> Option<Values<'a>> {
        let (keys, items) = match receiver {
            Value::Seq(items) => (Value::Builtin.into(), items.clone()),
            Value::Map(keys, items) => (keys.clone(), items.clone()),
            Value::Record(file, record) if self.is_python => {
                (Value::Builtin.into(), self.record_entry(*file, *record, None))
            }
            _ => return None,
        };
        let found = match name {
            "get" | "pop" | "popleft" | "setdefault" | "find" | "findLast" | "shift" | "at" => {
                let default = arguments.get(1).map(|default| self.eval(file, default.value));
                [items.or_unknown()].into_iter().chain(default).collect()
            }
            "values" => Value::Seq(items).into(),
            "keys" => Value::Seq(keys).into(),
            "items" | "entries" => Value::Seq(Value::Tuple([keys, items].into()).into()).into(),
            "copy" | "filter" | "slice" | "splice" | "sort" | "toSorted" | "reverse" | "concat" => {
                receiver.clone().into()
            }
            "map" => {
                Value::Seq(self.each(file, arguments.first()?.value, |this, callback| this.result(callback))).into()
            }
            "reduce" | "flatMap" | "popitem" => Value::Unknown.into(),
            _ => Value::Builtin.into(),
        };
        Some(found)
    }

    /// What a method of an array, map or promise passes to its callback.
    pub(super) fn builtin_callback(&mut self, receiver: &Value<'a>, method: &str, position: u32) -> Values<'a> {
        match (receiver, method, position) {
            // A promise is modelled as its result.
            (_, "then", 0) => receiver.clone().into(),
            (_, "reduce", 0) => Values::default(),
            (Value::Seq(items), "sort" | "toSorted" | "reduce", 1)
            | (Value::Seq(items) | Value::Map(_, items), _, 0) => items.clone(),
            _ => Values::default(),
        }
    }
}

/// Types from outside that say too little to rule the project's own classes out.
pub fn is_abstract_type(path: &str) -> bool {
    ["typing.", "typing_extensions.", "collections.abc."].iter().any(|prefix| path.starts_with(prefix))
        && !path.ends_with("IO")
}

pub fn adds_no_members(base: &str) -> bool {
    matches!(base, "object" | "abc.ABC" | "typing.Generic" | "typing.Protocol" | "typing_extensions.Protocol")
}

/// Whether values that every program handles have a method of this name.
pub fn is_common_method(name: &str) -> bool {
    static NAMES: LazyLock<FxHashSet<&str>> =
        LazyLock::new(|| include_str!("common_methods.txt").split_whitespace().collect());
    NAMES.contains(name) || (name.starts_with("__") && name.ends_with("__"))
}
