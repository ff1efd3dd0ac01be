//! What the code has been seen to do with the values of a slot, and which kind of value that suggests.

use std::sync::{Arc, OnceLock};

use super::slot::{ValueSlot, child_id};
use super::{Inventor, names, remember};
use crate::generate::api::Class;
use crate::generate::tuning;
use crate::generate::value::{Name, Value, Wrapper};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    Null,
    Bool,
    Int,
    Float,
    Text,
    Bytes,
    List,
    Tuple,
    Set,
    Map,
    Function,
    Fake,
    Instance,
    Class,
    Stream,
    Path,
    Date,
    /// Stays last, since [`KINDS`] counts up to it.
    Error,
}

const KINDS: usize = Kind::Error as usize + 1;

#[derive(Debug, Default, Clone)]
pub struct SlotUsage {
    pub members: Vec<String>,
    pub keys: Vec<String>,
    /// What the spies of `aqe_doubles.py` and `doubles.cjs` have met. `()`: called. `[]`: iterated or indexed.
    /// `!iterator`, `!async`: advanced by hand, or asynchronously. `!awaited`. `!entered`: by `with`. `!sized`: asked
    /// its length. `!mapping`: asked its keys. `!number`, `!text`, `!path`, `!json`: used as one. `!shown`: formatted.
    /// `!callback`: the reply of a mock that was given a function.
    pub marks: Vec<String>,
    /// How many items it is taken apart into.
    pub unpacked: usize,
    /// From callers and documentation.
    pub examples: Vec<Value>,
    /// From comparisons.
    pub compared: Vec<Value>,
    /// The classes that it is tested against.
    pub classes: Vec<Name>,
    pub default: Option<Kind>,
    pub spied: u32,
    /// For each kind, how often it was tried and how often without an accident.
    pub record: [(u32, u32); KINDS],
    odds: OnceLock<[f32; KINDS]>,
}

impl Kind {
    pub fn of(value: &Value) -> Option<Self> {
        Some(match value {
            Value::Null | Value::Undefined => Self::Null,
            Value::Bool(_) => Self::Bool,
            Value::Int(_) | Value::Big(_) => Self::Int,
            Value::Float(_) => Self::Float,
            Value::Text(_) | Value::Wrap(Wrapper::Json, _) => Self::Text,
            Value::Bytes(_) | Value::Wrap(Wrapper::Encoded, _) => Self::Bytes,
            Value::List(_) | Value::Wrap(Wrapper::Iterator | Wrapper::AsyncIterator, _) => Self::List,
            Value::Tuple(_) => Self::Tuple,
            Value::Set(_) => Self::Set,
            Value::Map(_) => Self::Map,
            Value::Mock(_) | Value::Echo | Value::Function => Self::Function,
            Value::Fake(..) => Self::Fake,
            Value::Call(call) if call.name.path.to_lowercase().starts_with("date") => Self::Date,
            Value::Call(call) if call.name.path.ends_with("Error") => Self::Error,
            Value::Call(_) | Value::Object(_) => Self::Instance,
            Value::Name(_) => Self::Class,
            Value::Wrap(Wrapper::Stream, _) => Self::Stream,
            Value::Wrap(Wrapper::Path, _) => Self::Path,
            Value::Wrap(Wrapper::Error, _) => Self::Error,
            Value::Wrap(Wrapper::Context | Wrapper::Async, inner) => return Self::of(inner),
            _ => return None,
        })
    }

    /// By the name of a built-in class, or what `typeof` gives.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "NoneType" | "undefined" => Self::Null,
            "bool" | "boolean" => Self::Bool,
            "int" | "number" | "Number" | "Integral" => Self::Int,
            "float" | "Real" => Self::Float,
            "str" | "string" | "String" => Self::Text,
            "bytes" | "bytearray" | "Buffer" | "Uint8Array" => Self::Bytes,
            "list" | "Array" | "Sequence" | "Iterable" | "Collection" | "MutableSequence" => Self::List,
            "tuple" => Self::Tuple,
            "set" | "frozenset" | "Set" => Self::Set,
            "dict" | "Mapping" | "MutableMapping" => Self::Map,
            "function" | "Function" | "Callable" => Self::Function,
            "object" | "Object" => Self::Fake,
            "type" => Self::Class,
            "Path" | "PurePath" | "PathLike" | "PosixPath" => Self::Path,
            "IOBase" | "TextIOBase" | "TextIOWrapper" | "StringIO" => Self::Stream,
            _ => return None,
        })
    }
}

impl SlotUsage {
    pub fn has(&self, mark: &str) -> bool {
        self.marks.iter().any(|known| known == mark)
    }

    /// The share of the members in use that pass the test.
    fn fit(&self, has: impl Fn(&str) -> bool) -> f32 {
        self.members.iter().filter(|member| has(member)).count() as f32 / self.members.len().max(1) as f32
    }

    pub fn fit_of(&self, class: &Class) -> f32 {
        self.fit(|member| class.attributes.iter().any(|(name, _)| name == member))
    }

    pub fn success(&self, kind: Kind) -> f32 {
        let (tries, successes) = self.record[kind as usize];
        (successes as f32 + 1.0) / (tries as f32 + 2.0)
    }
}

impl Inventor<'_> {
    pub(super) fn usage(&mut self, id: u32) -> Arc<SlotUsage> {
        self.usages.entry(id).or_default().clone()
    }

    /// For a change of the counts alone.
    pub(super) fn usage_to_count_in(&mut self, id: u32) -> &mut SlotUsage {
        Arc::make_mut(self.usages.entry(id).or_default())
    }

    pub(super) fn usage_to_extend(&mut self, id: u32) -> &mut SlotUsage {
        let usage = self.usage_to_count_in(id);
        usage.odds.take();
        usage
    }

    /// Notes what a spy went through. Gives the slot that it ended at, and whether any of it was news.
    pub(super) fn note_use(&mut self, mut id: u32, steps: &[String]) -> (u32, bool) {
        let mut is_news = false;
        for step in steps {
            let usage = self.usage_to_count_in(id);
            let position = step.strip_prefix('#').and_then(|digits| digits.parse::<usize>().ok());
            let is_new = match (step.split_at_checked(1), position) {
                (_, Some(at)) => {
                    usage.unpacked = usage.unpacked.max(at + 1);
                    true
                }
                (Some((".", name)), _) => remember(&mut usage.members, name.into(), 32),
                (Some(("[", key)), _) if key != "]" => remember(&mut usage.keys, key.into(), 32),
                _ => remember(&mut usage.marks, step.clone(), 16),
            };
            if is_new {
                self.usage_to_extend(id);
            }
            is_news |= is_new && position.is_none();
            id = if step.starts_with('!') { id } else { child_id(id, step) };
        }
        (id, is_news)
    }

    /// How likely each kind is for a slot without a declared type, before any was tried.
    pub(super) fn odds(&mut self, slot: &ValueSlot) -> [f32; KINDS] {
        let usage = self.usage(slot.id);
        *usage.odds.get_or_init(|| self.weigh(slot, &usage))
    }

    fn weigh(&self, slot: &ValueSlot, usage: &SlotUsage) -> [f32; KINDS] {
        use Kind::*;
        let mut odds = [0.0; KINDS];
        let mut best_fit: f32 = 0.0;
        let is_used = !usage.members.is_empty() || !usage.keys.is_empty() || usage.has("()") || usage.has("[]");
        for &(kind, members) in self.vocabulary.kinds {
            let fit = usage.fit(|member| members.split_whitespace().any(|word| word == member));
            let usual: f32 = match kind {
                Text | Int => 1.0,
                Null | Bool | List | Float | Map => tuning::COMMON_KIND,
                _ => tuning::RARE_KIND,
            };
            odds[kind as usize] = usual * if is_used { tuning::HABIT_BESIDE_USE } else { 1.0 }
                + tuning::HAS_USED_MEMBERS * fit * fit * usual.max(tuning::LEAST_HABIT);
            best_fit = best_fit.max(fit);
        }
        let class_fit =
            self.api.classes.iter().filter(|class| class.is_ours).map(|class| usage.fit_of(class)).fold(0.0, f32::max);
        let mut favour = |kinds: &[Kind], weight: f32| {
            kinds
                .iter()
                .map(|&kind| kind as usize)
                .for_each(|at| odds[at] += if odds[at] > 0.0 { weight } else { 0.0 });
        };
        favour(
            &[Instance],
            class_fit
                * class_fit
                * if best_fit < 1.0 { tuning::OWN_CLASS_THAT_FITS } else { tuning::OWN_CLASS_BESIDE_A_BUILT_IN }
                + tuning::TESTED_CLASS * usage.classes.len().min(2) as f32,
        );
        favour(
            &[Fake],
            if usage.members.is_empty() {
                0.0
            } else if best_fit < 1.0 {
                tuning::FAKE_WHERE_NOTHING_FITS
            } else {
                tuning::FAKE_BESIDE_A_BUILT_IN
            },
        );
        favour(&[Map, self.vocabulary.dictionary], if usage.keys.is_empty() { 0.0 } else { tuning::CLEAR_USE });
        favour(&[Tuple, List], if usage.unpacked > 0 { tuning::CLEAR_USE } else { 0.0 });
        for mark in &usage.marks {
            match mark.as_str() {
                "()" => favour(&[Function], tuning::CALLED),
                "[]" | "!iterator" | "!async" => favour(&[List, List, List, Text], tuning::LIKELY_USE),
                "!sized" => favour(&[List, Text], tuning::SIZED),
                "!mapping" => favour(&[Map], tuning::CLEAR_USE),
                "!number" => favour(&[Int, Int, Int, Float], tuning::LIKELY_USE),
                "!text" | "!json" => favour(&[Text], tuning::CLEAR_USE),
                "!shown" => favour(&[Text], tuning::SHOWN),
                "!path" => favour(&[Text, Path], tuning::USED_AS_PATH),
                _ => {}
            }
        }
        let seen = usage.examples.iter().chain(&usage.compared).filter_map(Kind::of).chain(usage.default);
        let tested = usage.classes.iter().filter_map(|class| Kind::named(class.last()));
        let mut kinds = Vec::new();
        seen.chain(tested).for_each(|kind| _ = remember(&mut kinds, kind, KINDS));
        kinds.iter().for_each(|&kind| favour(&[kind], if kind == Null { 1.0 } else { tuning::SEEN_KIND }));
        favour(names::kind(&slot.name).as_slice(), if is_used { tuning::NAME_BESIDE_USE } else { tuning::NAME_ALONE });
        if slot.data_only {
            odds[Map as usize] += tuning::MAP_AS_DATA;
            [Bytes, Tuple, Set, Function, Fake, Instance, Class, Stream, Path, Date, Error]
                .iter()
                .for_each(|&kind| odds[kind as usize] = 0.0);
        }
        odds
    }

    pub(super) fn likely_kind(&mut self, slot: &ValueSlot) -> Kind {
        let (odds, usage) = (self.odds(slot), self.usage(slot.id));
        let weights: Vec<f32> =
            self.vocabulary.kinds.iter().map(|&(kind, _)| odds[kind as usize] * usage.success(kind)).collect();
        self.vocabulary.kinds[self.weighted(&weights)].0
    }
}
