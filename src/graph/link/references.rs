//! The symbols that a file names without calling them.

use rustc_hash::FxHashSet;

use super::{Confidence, Edge, Linker};
use crate::graph::infer::{Reach, Value};
use crate::graph::link_view::Sym;
use crate::syntax::{Expr, ExprId, MODULE, Reference, Role, SymbolKind};

impl<'a> Linker<'a> {
    pub(super) fn references(&mut self) {
        let facts = self.inference.reader.facts(self.file);
        let mut seen = FxHashSet::default();
        for sites in facts.references.chunk_by(|a, b| a.expr == b.expr) {
            let named = self.named(sites[0].expr);
            for site in sites {
                let fixture = self.fixture_for(site).map(|fixture| (fixture, Role::Value));
                let confidence = if named.len() > 1 && self.is_uncertain(site.expr) {
                    Confidence::Inferred
                } else {
                    Confidence::Exact
                };
                for &(sym, most) in named.iter().chain(&fixture) {
                    let is_value = site.role == Role::Value && most == Role::Value;
                    // A module before a dot is no use of all that it holds.
                    if sym.id == MODULE && site.role == Role::Mention {
                        continue;
                    }
                    let (target, line) = (self.target(sym), if is_value { site.line } else { 0 });
                    if seen.insert((site.within, target, line)) {
                        let edges = if is_value { &mut self.links.references } else { &mut self.links.mentions };
                        edges.push(Edge { from: site.within, target, line, call: site.expr, confidence });
                    }
                }
            }
        }
    }

    /// The symbols that a name stands for, each with the most that reading it can be.
    fn named(&mut self, expr: ExprId) -> Vec<(Sym, Role)> {
        let facts = self.inference.reader.facts(self.file);
        let mut found = Vec::new();
        match *facts.expr(expr) {
            Expr::Fixture(..) => {}
            Expr::Attr(base, name) => {
                for owner in self.inference.eval(self.file, base).iter() {
                    match *owner {
                        Value::Instance(class, reach) | Value::Class(class, reach) => {
                            self.members_named(class, reach, facts.str(name), &mut found);
                        }
                        Value::Module(_) | Value::Folder(_) | Value::Record(..) | Value::Wrapper(_) => {
                            let values = self.inference.attr(owner, facts.str(name));
                            values.iter().for_each(|value| self.symbols_of(value, &mut found));
                        }
                        _ => {}
                    }
                }
            }
            _ => self.inference.eval(self.file, expr).iter().for_each(|value| self.symbols_of(value, &mut found)),
        }
        found
    }

    /// Goes by definitions and not by values, since a property's value is its result.
    fn members_named(&mut self, class: Sym, reach: Reach, name: &'a str, found: &mut Vec<(Sym, Role)>) {
        let lineage = self.inference.lineage(class);
        let reader = &mut self.inference.reader;
        let Some((owner, var)) = lineage.classes.iter().find_map(|&owner| Some((owner, reader.member(owner, name)?)))
        else {
            return;
        };
        let facts = reader.facts(owner.file);
        let defined = facts.var(var).values.iter().find_map(|&value| facts.defined_by(value));
        if let Some(id) = defined {
            found.push((Sym { id, ..owner }, Role::Value));
            if reach != Reach::Exact {
                found.extend(self.inference.overrides(class, name).into_iter().map(|method| (method, Role::Mention)));
            }
        } else if facts.symbol(owner.id).kind == SymbolKind::Object {
            self.inference.member(class, reach, name).iter().for_each(|value| self.symbols_of(value, found));
        }
    }

    fn symbols_of(&mut self, value: &Value<'a>, found: &mut Vec<(Sym, Role)>) {
        match *value {
            Value::Function(sym, _) | Value::Class(sym, Reach::Exact) | Value::Wrapper(sym) => {
                found.push((sym, Role::Value));
            }
            Value::Instance(sym, Reach::Exact) if self.inference.reader.symbol(sym).kind == SymbolKind::Object => {
                found.push((sym, Role::Value));
            }
            Value::Module(file) => {
                found.push((Sym { file, id: MODULE }, Role::Mention));
                let whole = self.inference.whole_export(value);
                let inner = whole.iter().filter(|inner| !matches!(inner, Value::Module(_)));
                inner.for_each(|inner| self.symbols_of(inner, found));
            }
            _ => {}
        }
    }

    /// Whether several symbols are alternatives, and not a wrapper with what it wraps or a method with its overrides.
    fn is_uncertain(&mut self, expr: ExprId) -> bool {
        let values = self.inference.eval(self.file, expr);
        values.iter().filter(|value| matches!(value, Value::Function(..) | Value::Class(..))).count() > 1
    }

    /// The nearest fixture of the name that is asked for: in the test's class, its file or a `conftest.py`.
    fn fixture_for(&mut self, site: &Reference) -> Option<Sym> {
        let facts = self.inference.reader.facts(self.file);
        let Expr::Fixture(name, scope) = *facts.expr(site.expr) else { return None };
        let fixtures = self.inference.fixtures_named(Sym { file: self.file, id: scope }, facts.str(name));
        fixtures.into_iter().find(|&fixture| fixture != Sym { file: self.file, id: site.within })
    }
}
