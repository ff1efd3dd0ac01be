//! One file's ties to the rest of the project.

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::effects::{Effect, effect_of};
use super::infer::{Inference, Reach, Value};
use super::keys::Key;
use super::layout::FileId;
use super::link_view::{LinkView, Reader, Sym};
use super::outline::Base;
use crate::language::is_test_code;
use crate::syntax::{Expr, ExprId, Name, SymbolId};

/// A method with more overrides than this in tests is a hook that every test fills in.
const MAX_TEST_OVERRIDES: usize = 8;

/// A symbol, named in a way that survives edits of its file.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SymbolRef {
    pub path: String,
    pub qualname: Name,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Confidence {
    /// Names and types lead to this one symbol.
    Exact,
    /// One of several possible targets, an override, or a match by use.
    Inferred,
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub struct Links {
    pub targets: Vec<SymbolRef>,
    pub edges: Vec<Edge>,
    pub outside: Vec<OutsideCall>,
    /// The names that the file takes from other modules, re-exporting ones included.
    pub uses: Vec<SymbolRef>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Edge {
    pub from: SymbolId,
    /// Indexes [`Links::targets`].
    pub target: u32,
    pub line: u32,
    pub call: ExprId,
    pub confidence: Confidence,
}

/// A call that reaches the outside world.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct OutsideCall {
    pub from: SymbolId,
    pub line: u32,
    pub call: ExprId,
    pub name: Name,
    pub effect: Effect,
}

impl SymbolRef {
    pub fn id(&self) -> String {
        if self.qualname.is_empty() { self.path.clone() } else { format!("{}::{}", self.path, self.qualname) }
    }
}

impl Links {
    pub fn target(&self, edge: &Edge) -> &SymbolRef {
        &self.targets[edge.target as usize]
    }
}

/// The base classes of a file's classes, and what was read to find them.
pub fn link_bases(view: &LinkView, file: FileId) -> (Vec<Base>, Vec<Key>) {
    let mut inference = Inference::new(Reader::new(view, file));
    let mut bases = Vec::new();
    for (symbol, id) in
        inference.reader.facts(file).symbols.iter().zip(0..).filter(|(symbol, _)| !symbol.bases.is_empty())
    {
        for base in inference.direct_bases(Sym { file, id }).iter().filter_map(Value::class) {
            bases.push(Base { class: id, class_name: symbol.qualname.clone(), base: symbol_ref(&mut inference, base) });
        }
    }
    bases.sort_by(|a, b| a.class_name.cmp(&b.class_name));
    (bases, inference.reader.into_reads())
}

/// A file's calls and uses, and what was read to find them.
pub fn link_calls(view: &LinkView, file: FileId) -> (Links, Vec<Key>) {
    let inference = Inference::new(Reader::new(view, file));
    let mut linker = Linker {
        inference,
        file,
        links: Links::default(),
        target_ids: FxHashMap::default(),
        seen: FxHashSet::default(),
    };
    linker.calls();
    linker.fixtures();
    linker.uses();
    (linker.links, linker.inference.reader.into_reads())
}

struct Linker<'a> {
    inference: Inference<'a>,
    file: FileId,
    links: Links,
    target_ids: FxHashMap<Sym, u32>,
    seen: FxHashSet<(SymbolId, u32, u32, ExprId)>,
}

/// What one callee expression can reach.
#[derive(Default)]
struct Callees {
    inside: Vec<(Sym, Confidence)>,
    outside: Option<(Name, Effect)>,
}

impl<'a> Linker<'a> {
    fn calls(&mut self) {
        let facts = self.inference.reader.facts(self.file);
        let mut known: FxHashMap<ExprId, Callees> = FxHashMap::default();
        for site in &facts.calls {
            let call = facts.call(site.expr);
            let callee = call.map_or(site.expr, |(callee, _)| callee);
            let callees = known.entry(callee).or_insert_with(|| self.callees(callee));
            for &(target, confidence) in callees.inside.iter().filter(|_| call.is_some()) {
                self.add_edge(site.within, target, site.line, site.expr, confidence);
            }
            // `new Date(text)` does not read the clock.
            let has_arguments = call.is_some_and(|(_, arguments)| !arguments.is_empty());
            if let Some((name, effect)) = callees.outside.clone().filter(|(name, _)| !(name == "Date" && has_arguments))
            {
                self.links.outside.push(OutsideCall {
                    from: site.within,
                    line: site.line,
                    call: site.expr,
                    name,
                    effect,
                });
            }
        }
    }

    /// pytest calls a fixture for each test that names it.
    fn fixtures(&mut self) {
        let (facts, file) = (self.inference.reader.facts(self.file), self.file);
        for (symbol, id) in facts.symbols.iter().zip(0..) {
            for &value in symbol.params.iter().filter_map(|param| facts.var(param.var).values.first()) {
                let Expr::Fixture(name) = *facts.expr(value) else { continue };
                let fixtures = self.inference.fixtures_named(file, facts.str(name));
                if let Some(fixture) = fixtures.into_iter().find(|&fixture| fixture != Sym { file, id }) {
                    self.add_edge(id, fixture, symbol.line, value, Confidence::Exact);
                }
            }
        }
    }

    fn uses(&mut self) {
        let (mut used, reader) = (Vec::new(), &self.inference.reader);
        let layout = reader.layout;
        for expr in 0..reader.facts(self.file).exprs.len() as ExprId {
            self.inference.trace_use(self.file, expr, &mut used);
        }
        let foreign = used.into_iter().filter(|&(file, _)| file != self.file);
        self.links.uses =
            foreign.map(|(file, name)| SymbolRef { path: layout.path(file).into(), qualname: name.into() }).collect();
    }

    fn add_edge(&mut self, from: SymbolId, to: Sym, line: u32, call: ExprId, confidence: Confidence) {
        let target = *self.target_ids.entry(to).or_insert_with(|| {
            self.links.targets.push(symbol_ref(&mut self.inference, to));
            self.links.targets.len() as u32 - 1
        });
        if self.seen.insert((from, target, line, call)) {
            self.links.edges.push(Edge { from, target, line, call, confidence });
        }
    }

    fn callees(&mut self, callee: ExprId) -> Callees {
        let facts = self.inference.reader.facts(self.file);
        let values = self.inference.eval(self.file, callee);
        let mut callees = Callees::default();
        let is_single = values.iter().len() == 1
            || values.iter().all(|value| value.class() == values.iter().next().and_then(Value::class));
        for value in values.iter() {
            self.reach(value, if is_single { Confidence::Exact } else { Confidence::Inferred }, &mut callees);
        }
        if let Expr::Attr(receiver, name) = *facts.expr(callee) {
            let possible = self.dispatched(receiver, facts.str(name), &mut callees);
            let is_new = |method: &Sym| !callees.inside.iter().any(|(known, _)| known == method);
            let possible: Vec<_> =
                possible.into_iter().filter(is_new).map(|method| (method, Confidence::Inferred)).collect();
            callees.inside.extend(possible);
            // A guess at a method without a body says nothing beside those that fill it in.
            let reader = &mut self.inference.reader;
            let mut is_hollow = |callee: &(Sym, Confidence)| {
                callee.1 == Confidence::Inferred && reader.symbol(callee.0).traits.placeholder
            };
            if !callees.inside.iter().all(&mut is_hollow) {
                callees.inside.retain(|callee| !is_hollow(callee));
            }
        }
        callees
    }

    /// What runs when `value` is called.
    fn reach(&mut self, value: &Value<'a>, confidence: Confidence, callees: &mut Callees) {
        match *value {
            Value::Function(function, _) => callees.inside.push((function, confidence)),
            Value::Class(class, _) => {
                callees.inside.push((class, confidence));
                let name = if self.inference.reader.layout.path(class.file).ends_with(".py") {
                    "__init__"
                } else {
                    "constructor"
                };
                for constructor in self.inference.attr(&Value::Class(class, Reach::Exact), name).iter() {
                    callees.inside.extend(
                        matches!(constructor, Value::Function(..))
                            .then(|| constructor.class())
                            .flatten()
                            .map(|initialiser| (initialiser, confidence)),
                    );
                }
            }
            Value::Instance(..) | Value::Module(_) => {
                self.inference.callable_part(value).iter().for_each(|inner| self.reach(inner, confidence, callees));
            }
            Value::External(ref path) => callees.note_outside(path),
            _ => {}
        }
    }

    /// The methods that `receiver.name()` may reach beyond those that the receiver's type gives.
    fn dispatched(&mut self, receiver: ExprId, name: &'a str, callees: &mut Callees) -> Vec<Sym> {
        let receivers = self.inference.eval(self.file, receiver).or_unknown();
        let mut is_opaque = receivers.has_unknown();
        let mut possible = Vec::new();
        for value in receivers.iter() {
            let (Value::Instance(class, reach) | Value::Class(class, reach)) = *value else { continue };
            if reach != Reach::Exact {
                possible.extend(self.overrides(class, name));
            }
            if callees.inside.is_empty() {
                let foreign = self.inference.lineage(class).foreign.clone();
                is_opaque |= foreign.has_unknown() || self.inference.forwards_attributes(class);
                for base in foreign.iter() {
                    if let Value::External(base) = base {
                        callees.note_outside(&format!("{base}().{name}"));
                    }
                }
            }
        }
        if is_opaque && callees.inside.is_empty() && possible.is_empty() {
            possible = self.inference.duck_typed(receiver, name);
        }
        possible
    }

    fn is_abstract(&mut self, class: Sym, name: &'a str) -> bool {
        let methods = self.inference.attr(&Value::Class(class, Reach::Exact), name);
        methods
            .iter()
            .all(|found| found.class().is_none_or(|method| self.inference.reader.symbol(method).traits.placeholder))
    }

    fn overrides(&mut self, class: Sym, name: &'a str) -> Vec<Sym> {
        let layout = self.inference.reader.layout;
        let mut overrides = self.inference.overrides(class, name);
        let in_other_test = |method: &Sym| method.file != self.file && is_test_code(layout.path(method.file));
        if overrides.iter().filter(|method| in_other_test(method)).count() > MAX_TEST_OVERRIDES {
            overrides.retain(|method| !in_other_test(method));
        }
        // A test makes its own objects, so one of a subclass from another file is one that it names.
        if is_test_code(layout.path(self.file)) && !self.is_abstract(class, name) {
            let reader = &mut self.inference.reader;
            let spelled = &reader.facts(self.file).strings;
            overrides.retain(|&method| {
                let owner = reader.symbol(method).qualname.rsplit('.').nth(1).unwrap_or_default();
                [self.file, class.file].contains(&method.file) || spelled.iter().any(|named| named == owner)
            });
        }
        overrides
    }
}

impl Callees {
    fn note_outside(&mut self, path: &str) {
        if self.outside.is_none() {
            self.outside = effect_of(path).map(|effect| (path.into(), effect));
        }
    }
}

fn symbol_ref(inference: &mut Inference, sym: Sym) -> SymbolRef {
    SymbolRef {
        path: inference.reader.layout.path(sym.file).into(),
        qualname: inference.reader.symbol(sym).qualname.clone(),
    }
}
