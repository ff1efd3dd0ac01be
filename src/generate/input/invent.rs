//! A value for a slot: from examples, from its declared type, or from how it is used.

use std::sync::Arc;

use super::usage::SlotUsage;
use super::{Inventor, Kind, ValueSlot, remember};
use crate::generate::api::{Class, Type};
use crate::generate::tuning;
use crate::generate::value::{Name, Value, Wrapper};

/// How deep invented values nest.
pub const DEPTH: u32 = 5;

impl Inventor<'_> {
    pub fn invent(&mut self, slot: &ValueSlot, depth: u32) -> Value {
        let usage = self.usage(slot.id);
        if let Some(known) = self.recall(slot, &usage) {
            return known;
        }
        let is_open = |declared: &Type| matches!(declared, Type::Any | Type::Class(_) | Type::Map(..));
        let spy_chance = match usage.spied {
            ..2 => tuning::FIRST_SPIES,
            2..12 => tuning::LATER_SPIES,
            _ => tuning::LAST_SPIES,
        };
        if !slot.data_only && slot.declared.options().iter().any(is_open) && self.chance(spy_chance) {
            self.usage_to_count_in(slot.id).spied += 1;
            return Value::Spy(slot.id, Vec::new());
        }
        let value = self.of_type(slot, &slot.declared, depth);
        match value {
            _ if slot.bare => value,
            Value::Fake(..) | Value::List(_) | Value::Text(_) | Value::Call(_)
                if usage.has("!entered") && self.chance(tuning::CONTEXT_MANAGER_WHERE_ENTERED) =>
            {
                value.wrapped(Wrapper::Context)
            }
            Value::List(_) if usage.has("!async") => value.wrapped(Wrapper::AsyncIterator),
            Value::List(_) if usage.has("!iterator") => value.wrapped(Wrapper::Iterator),
            value => value,
        }
    }

    fn recall(&mut self, slot: &ValueSlot, usage: &SlotUsage) -> Option<Value> {
        let known = match self.rng.u32(..100) {
            ..tuning::RECALL_EXAMPLE => self.pick(&usage.examples),
            ..tuning::RECALL_COMPARED => self.pick(&usage.compared),
            ..tuning::RECALL_BY_NAME => {
                self.by_name.get(slot.name.as_str()).and_then(|known| self.rng.choice(known)).cloned()
            }
            _ => None,
        };
        let is_data =
            |value: &Value| !value.any(&|part| part.has_identity() && !matches!(part, Value::List(_) | Value::Map(_)));
        known.filter(|value| slot.declared.admits(value) && (!slot.data_only || is_data(value)))
    }

    pub(super) fn of_type(&mut self, slot: &ValueSlot, declared: &Type, depth: u32) -> Value {
        let kind = match declared {
            Type::Any => self.likely_kind(slot),
            Type::Null => return Value::Null,
            Type::Undefined => return Value::Undefined,
            Type::Literal(value) => return value.clone(),
            Type::Union(options) => {
                let weight = |declared: &Type| {
                    if !matches!(declared, Type::Null | Type::Undefined) {
                        1.0
                    } else if depth == 0 {
                        tuning::NOTHING_AT_FULL_DEPTH
                    } else {
                        tuning::NOTHING_IN_A_UNION
                    }
                };
                let chosen = &options[self.weighted(&options.iter().map(weight).collect::<Vec<_>>())];
                return self.of_type(&slot.typed(chosen.clone()), chosen, depth);
            }
            Type::Bool => Kind::Bool,
            Type::Int => Kind::Int,
            Type::Float if self.chance(self.vocabulary.whole_numbers) => Kind::Int,
            Type::Float => Kind::Float,
            Type::Str => Kind::Text,
            Type::Bytes => Kind::Bytes,
            Type::List(_) => Kind::List,
            Type::Row(_) | Type::Tuple(_) => Kind::Tuple,
            Type::Set(_) => Kind::Set,
            Type::Map(..) | Type::Record(_) => Kind::Map,
            Type::Callable(_) => Kind::Function,
            Type::Iterator(_) => return self.wrap(slot, Wrapper::Iterator, depth),
            Type::AsyncIterator(_) => return self.wrap(slot, Wrapper::AsyncIterator, depth),
            Type::Promise(_) => return self.wrap(slot, Wrapper::Async, depth),
            Type::Class(class) => return self.instance(slot, class, depth),
            Type::ClassObject(inner) => match &**inner {
                Type::Class(base) => {
                    return Value::Name(self.buildable_subclass(base).map_or(base.clone(), |class| class.name.clone()));
                }
                _ => Kind::Class,
            },
        };
        self.of_kind(slot, kind, depth)
    }

    fn wrap(&mut self, slot: &ValueSlot, wrapper: Wrapper, depth: u32) -> Value {
        self.invent(&slot.inside(wrapper), depth).wrapped(wrapper)
    }

    pub(super) fn of_kind(&mut self, slot: &ValueSlot, kind: Kind, depth: u32) -> Value {
        let (usage, inner) = (self.usage(slot.id), depth.saturating_sub(1));
        let is_json =
            (usage.has("!json") || slot.name == "json") && depth > 0 && self.chance(tuning::JSON_WHERE_PARSED);
        match kind {
            Kind::Null if slot.data_only || self.chance(tuning::NULL_FOR_NOTHING) => Value::Null,
            Kind::Null => self.vocabulary.nothing.clone(),
            Kind::Bool => Value::Bool(self.rng.bool()),
            Kind::Int => self.integer(),
            Kind::Float => self.real(),
            Kind::Text if is_json => self.json(slot, inner),
            Kind::Text => Value::Text(self.text(slot)),
            Kind::Bytes if is_json => self.json(&slot.inside(Wrapper::Encoded), inner).wrapped(Wrapper::Encoded),
            Kind::Bytes => Value::Bytes(self.text(slot).replace(|c: char| !c.is_ascii(), "")),
            Kind::List => Value::List(self.items(slot, &usage, depth)),
            Kind::Tuple => Value::Tuple(self.items(slot, &usage, depth)),
            Kind::Set => {
                Value::Set(self.items(slot, &usage, depth).into_iter().filter(|item| !item.has_identity()).collect())
            }
            Kind::Map if self.vocabulary.dictionary == Kind::Fake && !slot.data_only => self.fake(slot, depth),
            Kind::Map => self.map(slot, &usage, depth),
            Kind::Function
                if slot.declared == Type::Any && !usage.has("()") && self.chance(tuning::ECHO_FOR_FUNCTION) =>
            {
                Value::Echo
            }
            Kind::Function => self.mock(slot, depth),
            Kind::Fake => self.fake(slot, depth),
            Kind::Instance => match self.fitting_class(&usage) {
                Some(class) => self.instance(slot, &class, depth),
                None => self.fake(slot, depth),
            },
            Kind::Class => {
                let ours: Vec<Name> =
                    self.api.classes.iter().filter(|class| class.is_ours).map(|class| class.name.clone()).collect();
                let own = self.pick(&ours).filter(|_| self.rng.bool());
                own.map(Value::Name).or_else(|| self.library_instance("type")).unwrap_or_default()
            }
            Kind::Stream => {
                let kind = if self.chance(tuning::STREAM_OF_TEXT) { Kind::Text } else { Kind::Bytes };
                self.of_kind(&slot.inside(Wrapper::Stream), kind, inner).wrapped(Wrapper::Stream)
            }
            Kind::Path => Value::Text(self.text(&slot.inside(Wrapper::Path))).wrapped(Wrapper::Path),
            Kind::Date => self.library_instance("datetime").unwrap_or_default(),
            Kind::Error => self.error(),
        }
    }

    pub(super) fn json(&mut self, slot: &ValueSlot, depth: u32) -> Value {
        let inside = slot.inside(Wrapper::Json);
        let data = if self.chance(tuning::JSON_OBJECT) {
            self.of_kind(&inside, Kind::Map, depth.max(2))
        } else {
            self.invent(&inside, depth)
        };
        data.wrapped(Wrapper::Json)
    }

    pub(super) fn integer(&mut self) -> Value {
        match self.rng.u32(..100) {
            ..tuning::INTEGER_SMALL => Value::Int([2, 3, 1, 0, 5, 1, 0, 10, -1, 4, 7][self.rng.usize(..11)]),
            ..tuning::INTEGER_NEAR_CONSTANT => match self.constant(|known| matches!(known, Value::Int(_))) {
                Some(Value::Int(number)) => Value::Int(number.saturating_add([0, 0, 1, -1][self.rng.usize(..4)])),
                _ => Value::Int(self.rng.i64(0..20)),
            },
            _ => Value::Int([12, 42, 100, 255, 1000, 1234, -5, -1500, 9_999, 25_000, 100_000][self.rng.usize(..11)]),
        }
    }

    fn real(&mut self) -> Value {
        let usual = [
            1.5,
            0.5,
            2.0,
            0.25,
            0.0,
            -1.5,
            12.75,
            0.001,
            1234.5678,
            99.99,
            f64::INFINITY,
            f64::NEG_INFINITY,
            f64::NAN,
        ];
        let known = self
            .constant(|known| matches!(known, Value::Float(_)))
            .filter(|_| tuning::FLOAT_FROM_CODE.strikes(&mut self.rng));
        known.unwrap_or_else(|| Value::float(usual[self.rng.usize(..usual.len())]))
    }

    fn length(&mut self, depth: u32) -> usize {
        if depth == 0 { 0 } else { [0, 1, 1, 1, 2, 2, 2, 3][self.rng.usize(..if depth > 2 { 8 } else { 5 })] }
    }

    fn items(&mut self, slot: &ValueSlot, usage: &SlotUsage, depth: u32) -> Vec<Value> {
        let fixed = slot
            .declared
            .options()
            .iter()
            .find_map(|option| if let Type::Tuple(items) = option { Some(items.len()) } else { None });
        let fixed = fixed.or((usage.unpacked > 0).then_some(usage.unpacked));
        let mut items: Vec<Value> = Vec::new();
        for at in 0..fixed.unwrap_or_else(|| self.length(depth)) {
            let (inner, depth) = (self.item_slot(slot, at), depth.saturating_sub(1));
            // Lists mostly hold one kind of thing.
            let like = items.first().and_then(Kind::of).filter(|_| fixed.is_none() && inner.declared == Type::Any);
            items.push(match like {
                Some(kind) if self.chance(tuning::ITEM_LIKE_THE_FIRST) => self.of_kind(&inner, kind, depth),
                _ => self.invent(&inner, depth),
            });
        }
        items
    }

    /// The names that a record or object should have: those that its type demands, and some of those in use.
    fn wanted(&mut self, slot: &ValueSlot, in_use: &[String], least: u32) -> Vec<String> {
        let density = [least, 60, 100, 100][self.rng.usize(..4)].max(least);
        let fields = slot
            .declared
            .options()
            .iter()
            .find_map(|option| if let Type::Record(fields) = option { Some(fields.clone()) } else { None });
        let fields = fields.unwrap_or_else(|| Arc::new([]));
        let undeclared =
            in_use.iter().filter(|name| fields.iter().all(|field| field.0 != **name)).map(|name| (name, true));
        let all = fields.iter().map(|field| (&field.0, field.2)).chain(undeclared);
        let mut names = Vec::new();
        for (name, _) in all.filter(|(_, optional)| !optional || self.rng.u32(..100) < density) {
            remember(&mut names, name.clone(), 24);
        }
        names
    }

    fn map(&mut self, slot: &ValueSlot, usage: &SlotUsage, depth: u32) -> Value {
        let mut keys: Vec<Value> = if depth == 0 {
            Vec::new()
        } else {
            self.wanted(slot, &usage.keys, 25).into_iter().map(Value::Text).collect()
        };
        if !matches!(slot.declared, Type::Record(_)) && (usage.keys.is_empty() || self.chance(tuning::UNUSED_KEYS)) {
            for _ in 0..self.length(depth) {
                let key = self.key(slot);
                keys.extend((!keys.contains(&key)).then_some(key));
            }
        }
        Value::Map(
            keys.into_iter()
                .map(|key| (self.invent(&self.entry_slot(slot, &key), depth - 1), key))
                .map(|(value, key)| (key, value))
                .collect(),
        )
    }

    pub(super) fn key(&mut self, slot: &ValueSlot) -> Value {
        let declared = slot
            .declared
            .options()
            .iter()
            .find_map(|option| if let Type::Map(key, _) = option { Some((**key).clone()) } else { None });
        let declared = declared.filter(|wanted| *wanted != Type::Any && !slot.data_only).unwrap_or(Type::Str);
        let key = self.of_type(&ValueSlot::root("key", "", "key", declared.clone()), &declared, 1);
        if key.has_identity() || !key.is_portable() { Value::text("color") } else { key }
    }

    pub(super) fn fake(&mut self, slot: &ValueSlot, depth: u32) -> Value {
        let usage = self.usage(slot.id);
        let as_map = self.vocabulary.dictionary == Kind::Fake;
        let mut names = self.wanted(
            slot,
            &[&usage.members[..], if as_map { &usage.keys } else { &[] }].concat(),
            if as_map { 20 } else { 70 },
        );
        if as_map && !matches!(slot.declared, Type::Record(_)) && (usage.members.is_empty() || usage.has("!mapping")) {
            for _ in 0..self.length(depth) {
                let key = self.key(slot).as_text().map(String::from).filter(|key| !names.contains(key));
                names.extend(key);
            }
        }
        names.truncate(if depth == 0 { 0 } else { usize::MAX });
        let attributes = names.into_iter().map(|name| (self.attribute(slot, &name, depth - 1), name));
        Value::Fake(slot.id, attributes.map(|(value, name)| (name, value)).collect())
    }

    pub(super) fn attribute(&mut self, owner: &ValueSlot, name: &str, depth: u32) -> Value {
        let slot = self.child(owner, &format!(".{name}"));
        // A method costs no depth: its reply does.
        if self.usage(slot.id).has("()") { self.mock(&slot, depth + 1) } else { self.invent(&slot, depth) }
    }

    pub(super) fn mock(&mut self, slot: &ValueSlot, depth: u32) -> Value {
        let result = self.child(slot, "()");
        let is_awaited = self.usage(result.id).has("!awaited") || matches!(result.declared, Type::Promise(_));
        let replies = (0..if self.chance(tuning::SINGLE_REPLY) { 1 } else { 2 })
            .map(|_| self.reply(slot, depth.saturating_sub(1)))
            .collect();
        let replies = if self.usage(slot.id).has("!polled") { with_closing_reply(replies) } else { replies };
        if is_awaited && !slot.bare { Value::Mock(replies).wrapped(Wrapper::Async) } else { Value::Mock(replies) }
    }

    pub(super) fn reply(&mut self, mock: &ValueSlot, depth: u32) -> Value {
        let mut result = self.child(mock, "()");
        if let Type::Promise(inner) = &result.declared {
            result.declared = (**inner).clone();
        }
        let is_caught =
            self.source.woven.caught.iter().any(|(line, _)| self.near.contains(&self.source.symbol_at(*line)));
        let usage = self.usage(result.id);
        let is_ignored =
            usage.spied > 1 && usage.members.is_empty() && usage.marks.is_empty() && usage.examples.is_empty();
        if self.chance(if is_caught { tuning::MOCK_RAISES_WHERE_CAUGHT } else { tuning::MOCK_RAISES }) {
            self.error().wrapped(Wrapper::Raise)
        } else if usage.has("!callback") && self.chance(tuning::MOCK_CALLS_BACK) {
            let passed = self.invent(&result, depth);
            let arguments = [vec![Value::Null, passed.clone()], vec![self.error()], vec![passed], Vec::new()];
            Value::Tuple(self.pick(&arguments).unwrap_or_default()).wrapped(Wrapper::CallBack)
        } else if is_ignored && result.declared == Type::Any && self.chance(tuning::NOTHING_FOR_IGNORED_REPLY) {
            self.vocabulary.nothing.clone()
        } else {
            self.invent(&result, depth)
        }
    }

    /// An error that nearby code catches, if there is one.
    pub(super) fn error(&mut self) -> Value {
        let caught = self.source.woven.caught.iter().zip(&self.api.caught);
        let near = caught
            .filter(|((line, _), _)| self.near.contains(&self.source.symbol_at(*line)))
            .filter_map(|(_, class)| class.clone());
        let classes: Vec<Name> =
            near.filter(|class| !matches!(class.path.as_str(), "Exception" | "BaseException")).collect();
        let usual = Name::new(self.vocabulary.builtins, self.vocabulary.error);
        let class = self.pick(&classes).filter(|_| !tuning::UNCAUGHT_ERROR.strikes(&mut self.rng)).unwrap_or(usual);
        let slot = ValueSlot::root("raised", "", "error", Type::Any);
        if self.vocabulary.errors_with_fields.is_some_and(|odds| self.chance(odds)) {
            return self.fake(&slot.inside(Wrapper::Error), 2).wrapped(Wrapper::Error);
        }
        self.instance(&slot, &class, 2)
    }

    pub fn plain_error(&self) -> Value {
        Value::new_instance(Name::new(self.vocabulary.builtins, self.vocabulary.error), [Value::text("boom")])
    }

    fn fitting_class(&mut self, usage: &SlotUsage) -> Option<Name> {
        if let Some(tested) = self.pick(&usage.classes).filter(|_| !tuning::UNTESTED_CLASS.strikes(&mut self.rng)) {
            return Some(tested);
        }
        let weight = |class: &Arc<Class>| {
            if class.is_ours && !class.is_error() { 0.02 + usage.fit_of(class).powi(4) } else { 0.0 }
        };
        let weights: Vec<f32> = self.api.classes.iter().map(weight).collect();
        weights.iter().any(|weight| *weight > 0.0).then(|| self.api.classes[self.weighted(&weights)].name.clone())
    }

    /// The class or a subclass, preferring those that can be built.
    fn buildable_subclass(&mut self, base: &Name) -> Option<Arc<Class>> {
        let subclasses: Vec<&Arc<Class>> =
            self.api.classes.iter().filter(|class| class.is_a(base) && class.constructor.is_some()).collect();
        let weight = |class: &&Arc<Class>| {
            if !class.unimplemented.is_empty() {
                tuning::ABSTRACT_SUBCLASS
            } else if class.name == *base {
                tuning::DECLARED_CLASS_ITSELF
            } else {
                1.0
            }
        };
        let at = self.weighted(&subclasses.iter().map(weight).collect::<Vec<_>>());
        subclasses.get(at).map(|class| (*class).clone())
    }

    pub(super) fn instance(&mut self, slot: &ValueSlot, name: &Name, depth: u32) -> Value {
        let class = self.class(name);
        let is_ours = class.is_some_and(|class| class.is_ours);
        if let Some(member) = class.and_then(|class| self.pick(&class.values)) {
            let (first, is_flag) =
                (Value::Name(name.member(&member)), class.is_some_and(|class| class.is_a(&Name::new("enum", "Flag"))));
            let other = class
                .filter(|_| is_flag && self.chance(tuning::SEVERAL_FLAGS))
                .and_then(|class| self.pick(&class.values));
            return match other.filter(|other| *other != member) {
                Some(other) => Value::new_instance(Name::either(), [first, Value::Name(name.member(&other))]),
                None => first,
            };
        }
        if let Some(table) = self.table(slot, name) {
            return table;
        }
        if !is_ours {
            if let Some(example) = self.library_instance(name.last()) {
                return example;
            }
            if name.last() == "BytesIO" {
                return self.of_kind(&slot.inside(Wrapper::Stream), Kind::Bytes, depth).wrapped(Wrapper::Stream);
            }
            match Kind::named(name.last()) {
                Some(Kind::Stream) => {
                    return self.of_kind(&slot.inside(Wrapper::Stream), Kind::Text, depth).wrapped(Wrapper::Stream);
                }
                Some(kind) => return self.of_kind(&slot.typed(Type::Any), kind, depth),
                None => {}
            }
        }
        let takes_message = class.is_none_or(|class| {
            !class.is_ours
                || class.constructor.as_ref().is_none_or(|constructor| !constructor.is_here && constructor.line == 0)
        });
        if takes_message && class.map_or(name.path.ends_with("Error"), |class| class.is_error()) {
            return Value::new_instance(name.clone(), [Value::text("boom")]);
        }
        let usage = self.usage(slot.id);
        let odds = [
            usage.success(Kind::Instance)
                * if is_ours { tuning::OWN_CLASS_OVER_FAKE } else { tuning::LIBRARY_CLASS_OVER_FAKE },
            usage.success(Kind::Fake),
        ];
        let is_real = class.is_some_and(|class| class.is_error() || class.is_data) || self.weighted(&odds) == 0;
        let built =
            self.buildable_subclass(name).filter(|_| is_real).and_then(|class| self.construction(&class, depth));
        built.map_or_else(|| self.fake(slot, depth), |call| Value::Call(Box::new(call)))
    }
}

/// The replies, and after them one that ends a loop which waits for something else.
pub(super) fn with_closing_reply(mut replies: Vec<Value>) -> Vec<Value> {
    let last = match replies.last() {
        Some(Value::Text(_)) => Value::text(""),
        Some(Value::Bytes(_)) => Value::Bytes(String::new()),
        Some(Value::List(_)) => Value::List(Vec::new()),
        Some(Value::Bool(truth)) => Value::Bool(!truth),
        _ => Value::Null,
    };
    remember(&mut replies, last, usize::MAX);
    replies
}
