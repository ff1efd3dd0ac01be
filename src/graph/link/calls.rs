//! What each call of a file may run.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Confidence, Edge, LibraryCalls, Linker, OutsideCall};
use crate::graph::effects::{Effect, effect_of};
use crate::graph::infer::{Reach, Value};
use crate::graph::keys::Key;
use crate::graph::link_view::Sym;
use crate::language::{is_component, is_test_code};
use crate::syntax::{Expr, ExprId, MODULE, Name};

/// A method with more overrides than this in tests is a hook that every test fills in.
const MAX_TEST_OVERRIDES: usize = 8;

/// A call with more overrides than this to choose from is a call of the method that they override.
const MAX_OVERRIDES: usize = 12;

/// What one callee expression can reach.
#[derive(Default)]
struct Callees {
    inside: Vec<(Sym, Confidence)>,
    overrides_of_many: Vec<Sym>,
    outside: Option<(Name, Effect)>,
    /// Indexes [`super::Links::library`].
    library: Option<usize>,
}

impl<'a> Linker<'a> {
    pub(super) fn calls(&mut self) {
        let facts = self.inference.reader.facts(self.file);
        let mut known: FxHashMap<ExprId, Callees> = FxHashMap::default();
        let mut seen = FxHashSet::default();
        for site in &facts.calls {
            let call = facts.call(site.expr);
            let callee = call.map_or(site.expr, |(callee, _)| callee);
            let callees =
                known.entry(callee).or_insert_with(|| self.callees(callee, Sym { file: self.file, id: site.within }));
            let wide = callees.overrides_of_many.iter().map(|&method| ((method, Confidence::Inferred), true));
            for ((target, confidence), is_wide) in callees.inside.iter().map(|&callee| (callee, false)).chain(wide) {
                let target = self.target(target);
                if call.is_some() && seen.insert((site.within, target, site.line, site.expr)) {
                    let edges = if is_wide { &mut self.links.wide } else { &mut self.links.edges };
                    edges.push(Edge { from: site.within, target, line: site.line, call: site.expr, confidence });
                }
            }
            if let Some(calls) = callees.library.filter(|_| call.is_some()).map(|at| &mut self.links.library[at]) {
                calls.sites.push((site.within, site.line));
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

    fn callees(&mut self, callee: ExprId, caller: Sym) -> Callees {
        let facts = self.inference.reader.facts(self.file);
        let values = self.inference.eval(self.file, callee);
        let mut callees = Callees::default();
        let real = || values.iter().filter(|value| !matches!(value, Value::Wrapper(_)));
        let is_single = real().all(|value| value.class() == real().next().and_then(Value::class));
        for value in values.iter() {
            let is_exact = is_single || matches!(value, Value::Wrapper(_));
            self.reach(value, if is_exact { Confidence::Exact } else { Confidence::Inferred }, &mut callees);
        }
        callees.library = values.iter().find_map(|value| self.library_function(value, callee));
        if let Expr::Attr(receiver, name) = *facts.expr(callee) {
            let mut possible = self.dispatched(receiver, facts.str(name), &mut callees);
            if self.is_own_object(receiver, caller) {
                possible.retain(|&method| self.inherits(method, caller));
            } else if possible.len() > MAX_OVERRIDES && !callees.inside.is_empty() {
                callees.overrides_of_many = std::mem::take(&mut possible);
            }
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

    fn library_function(&mut self, value: &Value, callee: ExprId) -> Option<usize> {
        let Value::External(path) = value else { return None };
        // Python's built-in functions and the methods of their results are most of all calls, and tell nothing.
        let is_built_in = self.inference.is_python && !path.split('(').next().unwrap_or_default().contains('.');
        if path.ends_with(')') || (is_built_in && effect_of(path).is_none()) {
            return None;
        }
        let reader = &mut self.inference.reader;
        let written = reader.facts(self.file).dotted(callee).unwrap_or_default();
        for name in [&**path, &written] {
            reader.mark(Key::library_function(name.rsplit('.').next().unwrap_or_default()));
        }
        self.links.library.push(LibraryCalls { name: (**path).into(), written: written.into(), sites: Vec::new() });
        Some(self.links.library.len() - 1)
    }

    /// What runs when `value` is called.
    fn reach(&mut self, value: &Value<'a>, confidence: Confidence, callees: &mut Callees) {
        match *value {
            Value::Function(function, _) | Value::Wrapper(function) => callees.inside.push((function, confidence)),
            Value::Module(file) if is_component(self.inference.reader.layout.path(file)) => {
                callees.inside.push((Sym { file, id: MODULE }, confidence));
            }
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

    /// Whether it is the `self` or `this` of the calling method.
    fn is_own_object(&mut self, receiver: ExprId, caller: Sym) -> bool {
        let facts = self.inference.reader.facts(self.file);
        let Expr::Var(var) = *facts.expr(receiver) else { return false };
        facts.var(var).owner == caller.id && matches!(facts.last_name(receiver), Some("self" | "cls" | "this"))
    }

    /// Whether `caller` can run on an object of the class that has this override. It cannot if that class replaces it.
    fn inherits(&mut self, method: Sym, caller: Sym) -> bool {
        let reader = &mut self.inference.reader;
        let (class, own) = (Sym { id: reader.symbol(method).parent, ..method }, reader.symbol(caller));
        let lineage = self.inference.lineage(class);
        let Some(nearer) = lineage.classes.iter().position(|&owner| owner == Sym { id: own.parent, ..caller }) else {
            return true;
        };
        let reader = &mut self.inference.reader;
        // A constructor hands on to its base by a call that has no name.
        own.name() == "constructor"
            || reader
                .methods_in(&lineage.classes[..nearer], own.name())
                .into_iter()
                .all(|other| reader.symbol(other).traits.passes_on)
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
