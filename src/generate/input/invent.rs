//! A value for a spot: from examples, from its declared type, or from how it is used.

use std::sync::Arc;

use super::shape::Shape;
use super::{Inventor, Kind, Spot, remember};
use crate::generate::api::{Class, Type};
use crate::generate::value::{Name, Value, Wrapper};

/// How deep invented values nest.
pub const DEPTH: u32 = 5;

impl Inventor<'_> {
    pub fn invent(&mut self, spot: &Spot, depth: u32) -> Value {
        let shape = self.shape(spot.id);
        if let Some(known) = self.recall(spot, &shape) {
            return known;
        }
        let is_open = |it: &Type| matches!(it, Type::Any | Type::Class(_) | Type::Map(..));
        let spy_chance = if shape.spied < 2 {
            40
        } else if shape.spied < 12 {
            5
        } else {
            1
        };
        if !spot.data_only && spot.declared.options().iter().any(is_open) && self.chance(spy_chance) {
            self.tally(spot.id).spied += 1;
            return Value::Spy(spot.id, Vec::new());
        }
        let value = self.of_type(spot, &spot.declared, depth);
        match value {
            _ if spot.bare => value,
            Value::Fake(..) | Value::List(_) | Value::Text(_) | Value::Call(_)
                if shape.has("!entered") && self.chance(85) =>
            {
                value.wrapped(Wrapper::Context)
            }
            Value::List(_) if shape.has("!async") => value.wrapped(Wrapper::AsyncIterator),
            Value::List(_) if shape.has("!iterator") => value.wrapped(Wrapper::Iterator),
            value => value,
        }
    }

    fn recall(&mut self, spot: &Spot, shape: &Shape) -> Option<Value> {
        let known = match self.rng.u32(..100) {
            ..35 => self.pick(&shape.examples),
            ..55 => self.pick(&shape.compared),
            ..63 => self.by_name.get(spot.name.as_str()).and_then(|known| self.rng.choice(known)).cloned(),
            _ => None,
        };
        let is_data =
            |value: &Value| !value.any(&|it| it.has_identity() && !matches!(it, Value::List(_) | Value::Map(_)));
        known.filter(|value| spot.declared.admits(value) && (!spot.data_only || is_data(value)))
    }

    pub(super) fn of_type(&mut self, spot: &Spot, declared: &Type, depth: u32) -> Value {
        let kind = match declared {
            Type::Any => self.likely_kind(spot),
            Type::Null => return Value::Null,
            Type::Undefined => return Value::Undefined,
            Type::Literal(value) => return value.clone(),
            Type::Union(options) => {
                let weight = |it: &Type| {
                    if !matches!(it, Type::Null | Type::Undefined) {
                        1.0
                    } else if depth == 0 {
                        50.0
                    } else {
                        0.3
                    }
                };
                let chosen = &options[self.weighted(&options.iter().map(weight).collect::<Vec<_>>())];
                return self.of_type(&spot.typed(chosen.clone()), chosen, depth);
            }
            Type::Bool => Kind::Bool,
            Type::Int => Kind::Int,
            Type::Float if self.chance(if self.vocabulary.objects_are_maps { 85 } else { 30 }) => Kind::Int,
            Type::Float => Kind::Float,
            Type::Str => Kind::Text,
            Type::Bytes => Kind::Bytes,
            Type::List(_) => Kind::List,
            Type::Row(_) | Type::Tuple(_) => Kind::Tuple,
            Type::Set(_) => Kind::Set,
            Type::Map(..) | Type::Record(_) => Kind::Map,
            Type::Callable(_) => Kind::Function,
            Type::Iterator(_) => return self.wrap(spot, Wrapper::Iterator, depth),
            Type::AsyncIterator(_) => return self.wrap(spot, Wrapper::AsyncIterator, depth),
            Type::Promise(_) => return self.wrap(spot, Wrapper::Async, depth),
            Type::Class(class) => return self.instance(spot, class, depth),
            Type::ClassObject(inner) => match &**inner {
                Type::Class(base) => {
                    return Value::Name(self.heir(base).map_or(base.clone(), |class| class.name.clone()));
                }
                _ => Kind::Class,
            },
        };
        self.of_kind(spot, kind, depth)
    }

    fn wrap(&mut self, spot: &Spot, wrapper: Wrapper, depth: u32) -> Value {
        self.invent(&spot.inside(wrapper), depth).wrapped(wrapper)
    }

    pub(super) fn of_kind(&mut self, spot: &Spot, kind: Kind, depth: u32) -> Value {
        let (shape, inner) = (self.shape(spot.id), depth.saturating_sub(1));
        let is_json = (shape.has("!json") || spot.name == "json") && depth > 0 && self.chance(85);
        match kind {
            Kind::Null if spot.data_only || self.chance(40) => Value::Null,
            Kind::Null => self.vocabulary.nothing.clone(),
            Kind::Bool => Value::Bool(self.rng.bool()),
            Kind::Int => self.integer(),
            Kind::Float => self.real(),
            Kind::Text if is_json => self.json(spot, inner),
            Kind::Text => Value::Text(self.text(spot)),
            Kind::Bytes if is_json => self.json(&spot.inside(Wrapper::Encoded), inner).wrapped(Wrapper::Encoded),
            Kind::Bytes => Value::Bytes(self.text(spot).replace(|c: char| !c.is_ascii(), "")),
            Kind::List => Value::List(self.items(spot, &shape, depth)),
            Kind::Tuple => Value::Tuple(self.items(spot, &shape, depth)),
            Kind::Set => {
                Value::Set(self.items(spot, &shape, depth).into_iter().filter(|it| !it.has_identity()).collect())
            }
            Kind::Map if self.vocabulary.objects_are_maps && !spot.data_only => self.fake(spot, depth),
            Kind::Map => self.map(spot, &shape, depth),
            Kind::Function if spot.declared == Type::Any && !shape.has("()") && self.chance(30) => Value::Echo,
            Kind::Function => self.mock(spot, depth),
            Kind::Fake => self.fake(spot, depth),
            Kind::Instance => match self.fitting_class(&shape) {
                Some(class) => self.instance(spot, &class, depth),
                None => self.fake(spot, depth),
            },
            Kind::Class => {
                let ours: Vec<Name> =
                    self.api.classes.iter().filter(|class| class.is_ours).map(|class| class.name.clone()).collect();
                let own = self.pick(&ours).filter(|_| self.rng.bool());
                own.map(Value::Name).or_else(|| self.library_instance("type")).unwrap_or_default()
            }
            Kind::Stream => {
                let kind = if self.chance(75) { Kind::Text } else { Kind::Bytes };
                self.of_kind(&spot.inside(Wrapper::Stream), kind, inner).wrapped(Wrapper::Stream)
            }
            Kind::Path => Value::Text(self.text(&spot.inside(Wrapper::Path))).wrapped(Wrapper::Path),
            Kind::Date => self.library_instance("datetime").unwrap_or_default(),
            Kind::Error => self.error(),
        }
    }

    pub(super) fn json(&mut self, spot: &Spot, depth: u32) -> Value {
        let inside = spot.inside(Wrapper::Json);
        let data =
            if self.chance(70) { self.of_kind(&inside, Kind::Map, depth.max(2)) } else { self.invent(&inside, depth) };
        data.wrapped(Wrapper::Json)
    }

    pub(super) fn integer(&mut self) -> Value {
        match self.rng.u32(..100) {
            ..55 => Value::Int([2, 3, 1, 0, 5, 1, 0, 10, -1, 4, 7][self.rng.usize(..11)]),
            ..85 => match self.constant(|it| matches!(it, Value::Int(_))) {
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
        let known = self.constant(|it| matches!(it, Value::Float(_))).filter(|_| self.rng.u32(..4) == 0);
        known.unwrap_or_else(|| Value::float(usual[self.rng.usize(..usual.len())]))
    }

    fn length(&mut self, depth: u32) -> usize {
        if depth == 0 { 0 } else { [0, 1, 1, 1, 2, 2, 2, 3][self.rng.usize(..if depth > 2 { 8 } else { 5 })] }
    }

    fn items(&mut self, spot: &Spot, shape: &Shape, depth: u32) -> Vec<Value> {
        let fixed = spot
            .declared
            .options()
            .iter()
            .find_map(|it| if let Type::Tuple(items) = it { Some(items.len()) } else { None });
        let fixed = fixed.or((shape.unpacked > 0).then_some(shape.unpacked));
        let mut items: Vec<Value> = Vec::new();
        for at in 0..fixed.unwrap_or_else(|| self.length(depth)) {
            let (inner, depth) = (self.item_spot(spot, at), depth.saturating_sub(1));
            // Lists mostly hold one kind of thing.
            let like = items.first().and_then(Kind::of).filter(|_| fixed.is_none() && inner.declared == Type::Any);
            items.push(match like {
                Some(kind) if self.chance(85) => self.of_kind(&inner, kind, depth),
                _ => self.invent(&inner, depth),
            });
        }
        items
    }

    /// The names that a record or object should have: those that its type demands, and some of those in use.
    fn wanted(&mut self, spot: &Spot, in_use: &[String], least: u32) -> Vec<String> {
        let density = [least, 60, 100, 100][self.rng.usize(..4)].max(least);
        let fields = spot
            .declared
            .options()
            .iter()
            .find_map(|it| if let Type::Record(fields) = it { Some(fields.clone()) } else { None });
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

    fn map(&mut self, spot: &Spot, shape: &Shape, depth: u32) -> Value {
        let mut keys: Vec<Value> = if depth == 0 {
            Vec::new()
        } else {
            self.wanted(spot, &shape.keys, 25).into_iter().map(Value::Text).collect()
        };
        if !matches!(spot.declared, Type::Record(_)) && (shape.keys.is_empty() || self.chance(10)) {
            for _ in 0..self.length(depth) {
                let key = self.key(spot);
                keys.extend((!keys.contains(&key)).then_some(key));
            }
        }
        Value::Map(
            keys.into_iter()
                .map(|key| (self.invent(&self.entry_spot(spot, &key), depth - 1), key))
                .map(|(value, key)| (key, value))
                .collect(),
        )
    }

    pub(super) fn key(&mut self, spot: &Spot) -> Value {
        let declared = spot
            .declared
            .options()
            .iter()
            .find_map(|it| if let Type::Map(key, _) = it { Some((**key).clone()) } else { None });
        let declared = declared.filter(|it| *it != Type::Any && !spot.data_only).unwrap_or(Type::Str);
        let key = self.of_type(&Spot::root("key", "", "key", declared.clone()), &declared, 1);
        if key.has_identity() || !key.is_portable() { Value::text("color") } else { key }
    }

    pub(super) fn fake(&mut self, spot: &Spot, depth: u32) -> Value {
        let shape = self.shape(spot.id);
        let as_map = self.vocabulary.objects_are_maps;
        let mut names = self.wanted(
            spot,
            &[&shape.members[..], if as_map { &shape.keys } else { &[] }].concat(),
            if as_map { 20 } else { 70 },
        );
        if as_map && !matches!(spot.declared, Type::Record(_)) && (shape.members.is_empty() || shape.has("!mapping")) {
            for _ in 0..self.length(depth) {
                let key = self.key(spot).as_text().map(String::from).filter(|key| !names.contains(key));
                names.extend(key);
            }
        }
        names.truncate(if depth == 0 { 0 } else { usize::MAX });
        let attributes = names.into_iter().map(|name| (self.attribute(spot, &name, depth - 1), name));
        Value::Fake(spot.id, attributes.map(|(value, name)| (name, value)).collect())
    }

    pub(super) fn attribute(&mut self, owner: &Spot, name: &str, depth: u32) -> Value {
        let spot = self.child(owner, &format!(".{name}"));
        // A method costs no depth: its reply does.
        if self.shape(spot.id).has("()") { self.mock(&spot, depth + 1) } else { self.invent(&spot, depth) }
    }

    pub(super) fn mock(&mut self, spot: &Spot, depth: u32) -> Value {
        let result = self.child(spot, "()");
        let is_awaited = self.shape(result.id).has("!awaited") || matches!(result.declared, Type::Promise(_));
        let replies =
            (0..if self.chance(80) { 1 } else { 2 }).map(|_| self.reply(spot, depth.saturating_sub(1))).collect();
        let replies = if self.shape(spot.id).has("!polled") { run_dry(replies) } else { replies };
        if is_awaited && !spot.bare { Value::Mock(replies).wrapped(Wrapper::Async) } else { Value::Mock(replies) }
    }

    pub(super) fn reply(&mut self, mock: &Spot, depth: u32) -> Value {
        let mut result = self.child(mock, "()");
        if let Type::Promise(inner) = &result.declared {
            result.declared = (**inner).clone();
        }
        let is_caught =
            self.source.woven.caught.iter().any(|(line, _)| self.near.contains(&self.source.symbol_at(*line)));
        let shape = self.shape(result.id);
        let is_ignored =
            shape.spied > 1 && shape.members.is_empty() && shape.marks.is_empty() && shape.examples.is_empty();
        if self.chance(if is_caught { 18 } else { 3 }) {
            self.error().wrapped(Wrapper::Raise)
        } else if shape.has("!callback") && self.chance(70) {
            let passed = self.invent(&result, depth);
            let arguments = [vec![Value::Null, passed.clone()], vec![self.error()], vec![passed], Vec::new()];
            Value::Tuple(self.pick(&arguments).unwrap_or_default()).wrapped(Wrapper::CallBack)
        } else if is_ignored && result.declared == Type::Any && self.chance(40) {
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
        let class = self.pick(&classes).filter(|_| self.rng.u32(..8) > 0).unwrap_or(usual);
        let spot = Spot::root("raised", "", "error", Type::Any);
        if self.vocabulary.objects_are_maps && self.chance(50) {
            return self.fake(&spot.inside(Wrapper::Error), 2).wrapped(Wrapper::Error);
        }
        self.instance(&spot, &class, 2)
    }

    pub fn plain_error(&self) -> Value {
        Value::new_instance(Name::new(self.vocabulary.builtins, self.vocabulary.error), [Value::text("boom")])
    }

    fn fitting_class(&mut self, shape: &Shape) -> Option<Name> {
        if let Some(tested) = self.pick(&shape.classes).filter(|_| self.rng.u32(..4) > 0) {
            return Some(tested);
        }
        let weight = |class: &Arc<Class>| {
            if class.is_ours && !class.is_error() { 0.02 + shape.fit_of(class).powi(4) } else { 0.0 }
        };
        let weights: Vec<f32> = self.api.classes.iter().map(weight).collect();
        weights.iter().any(|it| *it > 0.0).then(|| self.api.classes[self.weighted(&weights)].name.clone())
    }

    /// The class or a subclass, preferring those that can be built.
    fn heir(&mut self, base: &Name) -> Option<Arc<Class>> {
        let heirs: Vec<&Arc<Class>> =
            self.api.classes.iter().filter(|class| class.is_a(base) && class.constructor.is_some()).collect();
        let weight = |class: &&Arc<Class>| {
            if !class.unimplemented.is_empty() {
                0.2
            } else if class.name == *base {
                4.0
            } else {
                1.0
            }
        };
        let at = self.weighted(&heirs.iter().map(weight).collect::<Vec<_>>());
        heirs.get(at).map(|class| (*class).clone())
    }

    pub(super) fn instance(&mut self, spot: &Spot, name: &Name, depth: u32) -> Value {
        let class = self.class(name);
        let is_ours = class.is_some_and(|class| class.is_ours);
        if let Some(member) = class.and_then(|class| self.pick(&class.values)) {
            return Value::Name(name.member(&member));
        }
        if !is_ours {
            if let Some(example) = self.library_instance(name.last()) {
                return example;
            }
            if name.last() == "BytesIO" {
                return self.of_kind(&spot.inside(Wrapper::Stream), Kind::Bytes, depth).wrapped(Wrapper::Stream);
            }
            match Kind::named(name.last()) {
                Some(Kind::Stream) => {
                    return self.of_kind(&spot.inside(Wrapper::Stream), Kind::Text, depth).wrapped(Wrapper::Stream);
                }
                Some(kind) => return self.of_kind(&spot.typed(Type::Any), kind, depth),
                None => {}
            }
        }
        let takes_message = class.is_none_or(|class| {
            !class.is_ours || class.constructor.as_ref().is_none_or(|it| !it.is_here && it.line == 0)
        });
        if takes_message && class.map_or(name.path.ends_with("Error"), |class| class.is_error()) {
            return Value::new_instance(name.clone(), [Value::text("boom")]);
        }
        let shape = self.shape(spot.id);
        let odds = [shape.success(Kind::Instance) * if is_ours { 3.0 } else { 0.7 }, shape.success(Kind::Fake)];
        let is_real = class.is_some_and(|class| class.is_error()) || self.weighted(&odds) == 0;
        let built = self.heir(name).filter(|_| is_real).and_then(|class| self.construction(&class, depth));
        built.map_or_else(|| self.fake(spot, depth), |call| Value::Call(Box::new(call)))
    }
}

/// The replies, and after them one that ends a loop which waits for something else.
pub(super) fn run_dry(mut replies: Vec<Value>) -> Vec<Value> {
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
