//! Invents inputs, and learns from each run what the code wants. Knows no language but through a [`Vocabulary`].

// A die is matched against rising bounds, each of which takes what the earlier ones leave.
#![allow(clippy::match_overlapping_arm)]

mod calls;
mod examples;
mod invent;
mod learn;
mod mutate;
mod names;
mod patches;
mod slot;
mod steer;
mod tables;
mod text;
mod usage;
mod vocabulary;

use std::sync::Arc;

pub use examples::Example;
use fastrand::Rng;
pub use patches::{Patch, PatchUse};
use rustc_hash::{FxHashMap, FxHashSet};
pub use slot::ValueSlot;
pub use steer::Hint;
pub use tables::Shape;
pub use usage::Kind;
use usage::SlotUsage;
pub use vocabulary::{Vocabulary, Words};

use super::api::{Api, Class, Function, Role, Type};
use super::source::Source;
use super::value::{Call, Form, Name, Value};
use crate::generate::tuning::{self, Percent};
use crate::syntax::SymbolId;
use crate::syntax::instrument::Constant;

pub struct Inventor<'a> {
    pub rng: Rng,
    pub api: &'a Api,
    source: &'a Source,
    vocabulary: &'a Vocabulary,
    /// By name, and whether it is a setter.
    functions: FxHashMap<(Name, bool), Arc<Function>>,
    usages: FxHashMap<u32, Arc<SlotUsage>>,
    /// Values that worked, by the name of their parameter.
    by_name: FxHashMap<String, Vec<Value>>,
    /// A few texts that each function has returned.
    produced: std::collections::BTreeMap<Name, Vec<String>>,
    /// Calls that are known to give an instance, by its class.
    makers: FxHashMap<Name, Vec<Call>>,
    /// What can be called on a result, by the call that gave it.
    offers: FxHashMap<Name, Offer>,
    /// Strings, numbers and patterns, by symbol.
    constants: Vec<Vec<Value>>,
    all_constants: Vec<Value>,
    parsed: FxHashMap<&'static str, Vec<crate::index::Literal>>,
    samplers: FxHashMap<String, Option<regex_syntax::hir::Hir>>,
    /// The slots of replies, each with the points at which a run had ended when it got a spy.
    spied_replies: FxHashSet<(u32, i64)>,
    pub patches: Vec<Patch>,
    /// The symbols that the case in the making is likely to run.
    pub near: Vec<SymbolId>,
}

#[derive(Default, Clone)]
struct Offer {
    class: Option<Name>,
    call: Option<Arc<Function>>,
    methods: Vec<Arc<Function>>,
    fields: Vec<String>,
    /// The fields that hold objects, with their classes.
    parts: Vec<(String, Name)>,
}

impl<'a> Inventor<'a> {
    pub fn new(api: &'a Api, source: &'a Source, vocabulary: &'a Vocabulary, seed: u64) -> Self {
        let members = api.classes.iter().flat_map(|class| class.constructor.iter().chain(&class.methods));
        let functions = api
            .functions
            .iter()
            .chain(members)
            .chain(&api.wait)
            .map(|function| ((function.name.clone(), function.role == Role::Setter), function.clone()));
        let mut inventor = Self {
            rng: Rng::with_seed(seed),
            api,
            source,
            vocabulary,
            functions: functions.collect(),
            usages: FxHashMap::default(),
            by_name: FxHashMap::default(),
            produced: Default::default(),
            makers: FxHashMap::default(),
            offers: FxHashMap::default(),
            constants: vec![Vec::new(); source.facts.symbols.len()],
            all_constants: Vec::new(),
            parsed: FxHashMap::default(),
            samplers: FxHashMap::default(),
            spied_replies: FxHashSet::default(),
            patches: Vec::new(),
            near: Vec::new(),
        };
        for (line, constant) in &source.woven.constants {
            let value = match constant {
                Constant::Text(text) => Some(Value::text(text)),
                Constant::Number(written) => examples::number(written),
                Constant::Pattern(pattern) => Some(Value::Pattern(pattern.clone())),
            };
            value.into_iter().for_each(|value| inventor.add_constant(source.symbol_at(*line), value));
        }
        let patterns = api.constants.iter().map(|(_, value)| value).filter(|value| matches!(value, Value::Pattern(_)));
        patterns.for_each(|pattern| inventor.add_constant(crate::syntax::MODULE, pattern.clone()));
        inventor
    }

    fn add_constant(&mut self, symbol: SymbolId, value: Value) {
        // Long texts with many words are messages, which no input is compared with.
        let is_short = value.as_text().is_none_or(|text| text.len() <= 80 && text.split(' ').count() <= 4);
        if is_short && !self.source.secrets.has_stand_in(&value) {
            remember(&mut self.constants[symbol as usize], value.clone(), 200);
            remember(&mut self.all_constants, value, 2000);
        }
    }

    pub fn function(&self, call: &Call) -> Option<&Arc<Function>> {
        self.functions.get(&(call.name.clone(), matches!(call.form, Form::Set(_))))
    }

    fn class(&self, name: &Name) -> Option<&'a Arc<Class>> {
        self.api
            .classes
            .iter()
            .find(|class| class.name == *name || (name.module.is_empty() && class.concrete_name() == *name))
    }

    fn attribute_type(&self, class: &Name, attribute: &str) -> Type {
        let found = self.class(class).and_then(|class| class.attributes.iter().find(|(name, _)| name == attribute));
        found.map_or(Type::Any, |(_, declared)| declared.clone())
    }

    pub fn chance(&mut self, odds: Percent) -> bool {
        self.rng.u32(..100) < odds.0
    }

    pub fn pick<T: Clone>(&mut self, options: &[T]) -> Option<T> {
        (!options.is_empty()).then(|| options[self.rng.usize(..options.len())].clone())
    }

    /// A position, in proportion to the weights.
    pub fn weighted(&mut self, weights: &[f32]) -> usize {
        let mut left = self.rng.f32() * weights.iter().sum::<f32>();
        let is_hit = |weight: &f32| {
            left -= weight;
            left <= 0.0 && *weight > 0.0
        };
        weights.iter().position(is_hit).unwrap_or(0)
    }

    /// A constant that passes the test, mostly from nearby code.
    fn constant(&mut self, test: impl Fn(&Value) -> bool) -> Option<Value> {
        let near: Vec<&Value> = self
            .near
            .iter()
            .flat_map(|&symbol_index| &self.constants[symbol_index as usize])
            .filter(|constant| test(constant))
            .collect();
        let options = if near.is_empty() || tuning::CONSTANT_FROM_AFAR.strikes(&mut self.rng) {
            self.all_constants.iter().filter(|constant| test(constant)).collect()
        } else {
            near
        };
        self.rng.choice(options).cloned()
    }
}

/// Whether the item was new and there was room for it.
fn remember<T: PartialEq>(known: &mut Vec<T>, item: T, most: usize) -> bool {
    let is_new = known.len() < most && !known.contains(&item);
    known.extend(is_new.then_some(item));
    is_new
}
