//! Python's functions and classes, with their decorators and parameters.

use super::{Lowering, docstring, keyword_string, last_name, unwrapped};
use crate::syntax::builder::{Results, ScopeKind};
use crate::syntax::facts::*;
use crate::syntax::text::first_sentence;
use crate::syntax::tree::Node;

/// Decorators that hand a function to something which calls it later.
const REGISTERING: [&str; 8] =
    ["receiver", "connect", "connect_via", "listens_for", "register", "subscribe", "on", "on_event"];

impl Lowering {
    pub(super) fn definition(&mut self, outer: Node, node: Node) {
        let name = node.field_text("name");
        if name.is_empty() {
            return self.children(node);
        }
        let decorator_nodes: Vec<Node> =
            outer.children().filter(|child| child.kind() == "decorator").filter_map(Node::first_child).collect();
        let kind = match (node.kind(), self.out.scope_kind()) {
            ("class_definition", _) => SymbolKind::Class,
            (_, ScopeKind::Class) => SymbolKind::Method,
            _ => SymbolKind::Function,
        };
        let id = self.out.define(self.out.symbol(), name, kind, outer.line(), node);
        let definition = self.out.add(Expr::Def(id));
        if let Some(registering) = decorator_nodes.iter().find(|&&decorator| registers(decorator)) {
            self.out.note(definition, Role::Value, || registering.line());
        }
        self.out.subject = Some(id);
        let decorators: Vec<ExprId> = decorator_nodes.iter().map(|&decorator| self.decorator(decorator)).collect();
        let var = self.out.declare(name);
        self.out.assign(var, definition);
        let symbol = self.out.symbol_mut(id);
        symbol.decorators.extend(decorators);
        if let Some(doc) = node.field("body").and_then(docstring).filter(|_| symbol.doc.is_empty()) {
            symbol.doc = first_sentence(doc);
        }
        if kind == SymbolKind::Class { self.class(id, node) } else { self.function(id, node, &decorator_nodes) }
    }

    /// `name = wrapper(function)` at the top level, which is a decorator written out.
    pub(super) fn wrapped_function(&mut self, target: Node, assignment: Node, call: Node) -> Option<ExprId> {
        if self.out.scope_kind() != ScopeKind::Module || target.kind() != "identifier" || call.kind() != "call" {
            return None;
        }
        let wrapped = call.field("arguments")?.first_child().filter(|first| first.kind() == "identifier")?;
        if wrapped.text() == target.text() || !self.out.is_own_function(wrapped.text()) {
            return None;
        }
        let id = self.out.define(MODULE, target.text(), SymbolKind::Value, assignment.line(), assignment);
        self.out.subject = Some(id);
        let value = self.lower(call);
        self.out.subject = None;
        Some(self.out.made(id, value))
    }

    fn decorator(&mut self, node: Node) -> ExprId {
        let decorator = self.read(node, Role::Silent);
        let callee = match self.out.facts.call(decorator) {
            Some((callee, _)) => callee,
            None => {
                self.out.record_call(Expr::Call(decorator, Box::default()), node.line());
                decorator
            }
        };
        self.out.note(callee, Role::Mention, || node.line());
        self.used_fixtures(decorator, node.line());
        decorator
    }

    fn class(&mut self, id: SymbolId, node: Node) {
        for base in node.field("superclasses").into_iter().flat_map(Node::children) {
            base.fields("subscript").for_each(|argument| _ = self.annotation(Some(argument)));
            let unsubscripted = if base.kind() == "subscript" { base.field("value") } else { Some(base) };
            let value = unsubscripted.map_or(UNKNOWN, |base| self.read(base, Role::Mention));
            if base.kind() != "keyword_argument" {
                self.out.symbol_mut(id).bases.push(value);
            }
        }
        self.out.subject = None;
        self.out.enter(ScopeKind::Class, id);
        self.optional(node.field("body"));
        self.out.leave();
    }

    fn function(&mut self, id: SymbolId, node: Node, decorators: &[Node]) {
        let decorated = |names: &[&str]| decorators.iter().any(|&decorator| names.contains(&last_name(decorator)));
        let fixture = decorated(&["fixture"]);
        if let Some(alias) =
            decorators.iter().find_map(|&decorator| keyword_string(decorator, "name")).filter(|_| fixture)
        {
            let (var, definition) = (self.out.declare(&alias), self.out.add(Expr::Def(id)));
            self.out.assign(var, definition);
        }
        let symbol = self.out.symbol_mut(id);
        symbol.traits.fixture |= fixture;
        symbol.traits.property |= decorators.iter().any(|&decorator| last_name(decorator).ends_with("property"));
        symbol.traits.placeholder = node.field("body").is_some_and(is_placeholder);
        let receiver = (symbol.kind == SymbolKind::Method && !decorated(&["staticmethod"])).then_some(symbol.parent);
        let takes_class = decorated(&["classmethod"]) || matches!(symbol.name(), "__new__" | "__init_subclass__");
        let takes_fixtures = fixture || symbol.name().starts_with("test");
        if let Some(annotation) = node.field("return_type") {
            let declared = self.annotation(Some(annotation));
            self.out.symbol_mut(id).declared_returns.push(declared);
        }
        let params = self.enter_function(id, node);
        self.out.subject = None;
        for (position, param) in params.iter().enumerate() {
            let value = match receiver {
                Some(class) if position == 0 && takes_class => {
                    Expr::Attr(self.out.add(Expr::This(class)), self.out.intern("__class__"))
                }
                Some(class) if position == 0 => Expr::This(class),
                _ if takes_fixtures => self.test_argument(id, param.name, node.line()),
                _ => Expr::Unknown,
            };
            let value = self.out.add(value);
            self.out.facts.vars[param.var as usize].values.insert(0, value);
        }
        self.out.symbol_mut(id).params = params;
        self.optional(node.field("body"));
        self.out.end_function(Some(id));
    }

    /// Opens the scope of a function or lambda. Defaults and annotations belong to the scope around it.
    pub(super) fn enter_function(&mut self, symbol: SymbolId, node: Node) -> Vec<Param> {
        let mut written = Vec::new();
        for param in node.field("parameters").into_iter().flat_map(Node::children) {
            let pattern = if param.kind() == "typed_parameter" { param.first_child() } else { param.field("name") };
            let pattern = pattern.unwrap_or(param);
            let mut declared = self.annotation(param.field("type"));
            let default = param.field("value").map(|value| self.lower(value));
            match pattern.kind() {
                "identifier" => {}
                "list_splat_pattern" => declared = self.out.add(Expr::SeqOf(declared)),
                "dictionary_splat_pattern" => declared = self.out.add(Expr::MapOf(UNKNOWN, declared)),
                _ => continue,
            }
            written.push((pattern.text().trim_start_matches('*'), declared, default));
        }
        self.out.enter(ScopeKind::Function, symbol);
        self.out.results.push(Results::default());
        let bind = |(name, declared, default): (&str, ExprId, Option<ExprId>)| {
            let var = self.out.declare(name);
            self.out.annotate(var, declared);
            default.inspect(|&default| self.out.assign(var, default));
            Param { name: self.out.intern(name), var }
        };
        written.into_iter().map(bind).collect()
    }
}

fn registers(decorator: Node) -> bool {
    let name = last_name(decorator);
    REGISTERING.contains(&name) || (name == "fixture" && decorator.text().contains("autouse=True"))
}

fn is_placeholder(body: Node) -> bool {
    let mut statements = body.children().map(unwrapped).filter(|statement| statement.kind() != "string");
    statements
        .all(|statement| statement.kind() == "ellipsis" || statement.text().starts_with("raise NotImplementedError"))
}
