//! The code that answers a route.

use super::{At, Call, Scan, chain, written};
use crate::graph::infer::{Reach, Value, Values};
use crate::graph::link::SymbolRef;
use crate::graph::link_view::Sym;
use crate::graph::web::declared::Handler;
use crate::graph::web::frameworks::VERBS;
use crate::syntax::{Expr, ExprId, Name, SymbolKind};

const MAX_WRAPPERS: usize = 6;

#[derive(Clone, Copy)]
pub enum View {
    Function(Sym),
    /// With the call of `as_view`, if there is one.
    Class(Sym, Option<At>),
    /// A library's, or one without a name.
    Other,
}

impl<'a> Scan<'a, '_> {
    /// Looks through wrappers such as `login_required(view)`.
    pub fn view(&mut self, at: At) -> View {
        self.view_within(at, MAX_WRAPPERS).unwrap_or(View::Other)
    }

    /// The function or class that a call decorates.
    pub fn decorated(&mut self, call: Call) -> Option<View> {
        let mut inner: Vec<Sym> = self.inference.reader.inner_symbols(call.within).collect();
        inner.retain(|&sym| self.inference.reader.symbol(sym).decorators.contains(&call.at.expr));
        // Two symbols may have the very same decorator.
        let is_here = |sym: &&Sym| {
            self.facts(sym.file).symbol(sym.id).spans.iter().any(|span| (span.0..=span.1).contains(&call.line))
        };
        let sym = *inner.iter().find(is_here).or(inner.first())?;
        Some(if self.inference.reader.symbol(sym).kind == SymbolKind::Class {
            View::Class(sym, None)
        } else {
            View::Function(sym)
        })
    }

    /// A class answers the methods that it defines, unless `methods` are given.
    pub fn handler(&mut self, view: View, methods: Vec<Name>, call: Call) -> Handler {
        let (sym, line) = match view {
            View::Function(sym) | View::Class(sym, _) => (sym, None),
            View::Other => (self.owner_of(call), Some(call.line)),
        };
        let mut actions = Vec::new();
        if let View::Class(class, _) = view {
            actions
                .extend(VERBS.iter().filter_map(|verb| Some((verb.to_uppercase().into(), self.method(class, verb)?))));
        }
        let methods: Vec<Name> = match methods.is_empty() {
            true => actions.iter().map(|(method, _): &(Name, _)| method.clone()).collect(),
            false => methods.iter().map(Name::to_uppercase).collect(),
        };
        let symbol = self.inference.reader.symbol_ref(sym);
        Handler { methods, symbol, line, actions, name: Name::default(), versions: Vec::new() }
    }

    /// The project's own method of this name, defined or inherited.
    pub fn method(&mut self, class: Sym, name: &'a str) -> Option<SymbolRef> {
        let function = |value: &Value| if let Value::Function(method, _) = *value { Some(method) } else { None };
        let method = self.inference.member(class, Reach::Exact, name).iter().find_map(function)?;
        Some(self.inference.reader.symbol_ref(method))
    }

    pub fn class_attribute(&mut self, class: Sym, name: &'a str) -> Values<'a> {
        self.inference.member(class, Reach::Exact, name)
    }

    /// The first of a symbol's decorators that has one of these names.
    pub fn decorator(&mut self, sym: Sym, names: &[&str]) -> Option<(&'a str, At)> {
        let facts = self.facts(sym.file);
        let named =
            |&expr| Some((facts.last_name(expr).filter(|name| names.contains(name))?, At { file: sym.file, expr }));
        self.inference.reader.symbol(sym).decorators.iter().find_map(named)
    }

    /// A function without a name belongs to what the call is part of making: `export default Router().get(...)`.
    fn owner_of(&self, call: Call) -> Sym {
        let facts = self.facts(self.home());
        let holds_call = |&&value: &&ExprId| match facts.expr(value) {
            Expr::Either(options) => {
                call.at.file == self.home() && chain(facts, options[0]).any(|link| link == call.at.expr)
            }
            _ => false,
        };
        let made =
            facts.vars.iter().flat_map(|var| &var.values).filter(holds_call).find_map(|&value| facts.defined_by(value));
        made.map_or(call.within, |id| Sym { id, ..call.within })
    }

    fn view_within(&mut self, at: At, wrappers: usize) -> Option<View> {
        let values = self.eval(at);
        let exported: Values = values.iter().map(|value| self.inference.whole_export(value)).collect();
        let values: Values = [exported, values].into_iter().collect();
        let made = |value: &Value| if let Value::Wrapper(made) = *value { Some(made) } else { None };
        let made: Vec<Sym> = values.iter().filter_map(made).collect();
        if let Some(&function) = made.iter().find(|&&made| self.inference.reader.symbol(made).kind.is_function()) {
            return Some(View::Function(function));
        }
        for call in written(&values).filter(|_| wrappers > 0) {
            if let Some((class, "as_view")) = self.facts(call.file).method_call(call.expr) {
                let class = self.eval(call.to(class)).iter().find_map(Value::class);
                return Some(class.map_or(View::Other, |class| View::Class(class, Some(call))));
            }
            let inner = self.positional(call).into_iter().find_map(|argument| self.view_within(argument, wrappers - 1));
            if inner.is_some() {
                return inner;
            }
        }
        let view = |value: &Value| match *value {
            Value::Function(function, _) => Some(View::Function(function)),
            Value::Class(class, _) if wrappers == MAX_WRAPPERS => Some(View::Class(class, None)),
            // An object that can be called, such as a feed.
            Value::Instance(class, _) if wrappers == MAX_WRAPPERS => Some(View::Class(class, None)),
            _ => None,
        };
        values.iter().find_map(view).or(made.first().map(|&made| View::Function(made)))
    }
}
