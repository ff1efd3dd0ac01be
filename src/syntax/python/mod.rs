//! Python's statements and definitions, lowered to facts.

mod annotations;
mod expressions;
mod imports;

use super::builder::{Builder, Results, ScopeKind, first_sentence};
use super::facts::*;
use super::tree::Node;
pub(super) use expressions::string_value;

pub fn extract(root: Node) -> FileFacts {
    let mut lowering = Lowering { out: Builder::new(root, ScopeKind::Module), type_checking: false };
    lowering.out.symbol_mut(MODULE).doc = docstring(root).map(first_sentence).unwrap_or_default();
    lowering.children(root);
    lowering.out.finish()
}

struct Lowering {
    out: Builder,
    /// Inside `if TYPE_CHECKING:`.
    type_checking: bool,
}

impl Lowering {
    /// Records what `node` defines and calls, and returns its value.
    fn lower(&mut self, node: Node) -> ExprId {
        match node.kind() {
            "function_definition" | "class_definition" => self.definition(node, node),
            "decorated_definition" => self.definition(node, node.field("definition").unwrap_or(node)),
            "import_statement" => self.import(node),
            "import_from_statement" => self.import_from(node),
            "future_import_statement" => {}
            "assignment" => return self.assignment(node),
            "augmented_assignment" => {
                self.children(node);
                if node.field_text("left") == "__all__" {
                    self.out.facts.public_names = None;
                }
            }
            "for_statement" | "for_in_clause" => self.for_loop(node),
            "with_item" => self.bind_alias(node, Expr::Entered),
            "except_clause" => self.bind_alias(node, Expr::Instance),
            "if_statement" => self.if_statement(node),
            "return_statement" => {
                let value = self.optional(node.first_child());
                if let Some(results) = self.out.results.last_mut().filter(|_| node.first_child().is_some()) {
                    results.returned.push(value);
                }
            }
            kind @ ("global_statement" | "nonlocal_statement") => {
                node.children().for_each(|name| self.out.share_outer(name.text(), kind == "global_statement"));
            }
            "type_alias_statement" => {
                let aliased = self.annotation(node.field("right"));
                let var = self.out.declare(node.field_text("left").split('[').next().unwrap_or_default());
                self.out.assign(var, aliased);
            }
            _ => return self.expression(node),
        }
        UNKNOWN
    }

    fn children(&mut self, node: Node) {
        node.children().for_each(|child| _ = self.lower(child));
    }

    fn optional(&mut self, node: Option<Node>) -> ExprId {
        node.map_or(UNKNOWN, |node| self.lower(node))
    }

    fn definition(&mut self, outer: Node, node: Node) {
        let name = node.field_text("name");
        if name.is_empty() {
            return self.children(node);
        }
        let decorator_nodes: Vec<Node> =
            outer.children().filter(|child| child.kind() == "decorator").filter_map(Node::first_child).collect();
        let decorators: Vec<ExprId> = decorator_nodes.iter().map(|&decorator| self.decorator(decorator)).collect();
        let kind = match (node.kind(), self.out.scope_kind()) {
            ("class_definition", _) => SymbolKind::Class,
            (_, ScopeKind::Class) => SymbolKind::Method,
            _ => SymbolKind::Function,
        };
        let id = self.out.define(self.out.symbol(), name, kind, outer.line(), node);
        let definition = self.out.add(Expr::Def(id));
        let var = self.out.declare(name);
        self.out.assign(var, definition);
        let symbol = self.out.symbol_mut(id);
        symbol.decorators.extend(decorators);
        if let Some(doc) = node.field("body").and_then(docstring).filter(|_| symbol.doc.is_empty()) {
            symbol.doc = first_sentence(doc);
        }
        if kind == SymbolKind::Class { self.class(id, node) } else { self.function(id, node, &decorator_nodes) }
    }

    fn decorator(&mut self, node: Node) -> ExprId {
        let decorator = self.lower(node);
        if node.kind() != "call" {
            self.out.record_call(Expr::Call(decorator, Box::default()), node.line());
        }
        decorator
    }

    fn class(&mut self, id: SymbolId, node: Node) {
        for base in node.field("superclasses").into_iter().flat_map(Node::children) {
            let unsubscripted = if base.kind() == "subscript" { base.field("value") } else { Some(base) };
            let value = self.optional(unsubscripted);
            if base.kind() != "keyword_argument" {
                self.out.symbol_mut(id).bases.push(value);
            }
        }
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
        for (position, param) in params.iter().enumerate() {
            let value = match receiver {
                Some(class) if position == 0 && takes_class => {
                    Expr::Attr(self.out.add(Expr::This(class)), self.out.intern("__class__"))
                }
                Some(class) if position == 0 => Expr::This(class),
                _ if takes_fixtures => Expr::Fixture(param.name),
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
    fn enter_function(&mut self, symbol: SymbolId, node: Node) -> Vec<Param> {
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

    fn assignment(&mut self, node: Node) -> ExprId {
        let Some(target) = node.field("left") else { return UNKNOWN };
        let right = node.field("right");
        let value = right.map(|right| self.assigned_value(right));
        let declared = self.annotation(node.field("type"));
        if target.text() == "__all__" {
            let names = right.filter(|list| matches!(list.kind(), "list" | "tuple" | "expression_list"));
            self.out.facts.public_names =
                names.and_then(|list| list.children().map(|item| string_value(item).map(Name::from)).collect());
        }
        match self.target_var(target) {
            Some(var) => {
                self.out.annotate(var, declared);
                value.inspect(|&value| self.out.assign(var, value));
            }
            None => self.bind(target, value.unwrap_or(UNKNOWN)),
        }
        value.unwrap_or(UNKNOWN)
    }

    /// The variable that assigning to `name` or `self.name` writes.
    fn target_var(&mut self, target: Node) -> Option<VarId> {
        match target.kind() {
            "identifier" => Some(self.out.declare(target.text())),
            "attribute" => {
                let object = target.field("object").filter(|object| object.kind() == "identifier")?;
                let class = self.out.receiver_class(object.text())?;
                Some(self.out.member(class, target.field_text("attribute")))
            }
            _ => None,
        }
    }

    fn bind(&mut self, target: Node, value: ExprId) {
        if let Some(var) = self.target_var(target) {
            return self.out.assign(var, value);
        }
        match target.kind() {
            "pattern_list" | "tuple_pattern" | "list_pattern" | "tuple" | "list" => {
                for (position, part) in target.children().enumerate() {
                    let item = self.out.nth(value, position);
                    self.bind(part, item);
                }
            }
            "as_pattern_target" | "list_splat_pattern" | "parenthesized_expression" => match target.first_child() {
                Some(inner) => self.bind(inner, value),
                None => {
                    let var = self.out.declare(target.text());
                    self.out.assign(var, value);
                }
            },
            "subscript" => {
                self.children(target);
                let filled = self.out.add(Expr::MapOf(UNKNOWN, value));
                target.field("value").inspect(|&container| self.widen(container, filled));
            }
            _ => _ = self.lower(target),
        }
    }

    /// Adds what a use of `name` or `self.name` shows it to hold, without binding the name.
    fn widen(&mut self, target: Node, value: ExprId) {
        if target.kind() == "identifier" {
            self.out.assign_name(target.text(), value);
        } else if let Some(var) = self.target_var(target) {
            self.out.assign(var, value);
        }
    }

    fn for_loop(&mut self, node: Node) {
        let iterable = self.optional(node.field("right"));
        let element = self.out.add(Expr::Element(iterable));
        node.field("left").inspect(|&target| self.bind(target, element));
        self.optional(node.field("body"));
        self.optional(node.field("alternative"));
    }

    /// Lowers a clause that may hold `value as name`.
    fn bind_alias(&mut self, clause: Node, bound: fn(ExprId) -> Expr) {
        let mut previous = UNKNOWN;
        for child in clause.children() {
            let alias = if child.kind() == "as_pattern" {
                previous = self.optional(child.first_child());
                child.field("alias")
            } else {
                Some(child).filter(|child| child.field_name() == "alias")
            };
            match alias {
                Some(alias) => {
                    let value = self.out.add(bound(previous));
                    self.bind(alias, value);
                }
                None => previous = self.lower(child),
            }
        }
    }

    fn if_statement(&mut self, node: Node) {
        let condition = node.field_text("condition");
        self.out.facts.is_script |= condition.starts_with("__name__") && condition.contains("__main__");
        let outer = self.type_checking;
        let guards_types = condition.ends_with("TYPE_CHECKING") && !condition.contains(' ');
        for child in node.children() {
            self.type_checking = outer || (guards_types && child.field_name() == "consequence");
            self.lower(child);
        }
        self.type_checking = outer;
    }
}

/// A statement's expression, whether or not the grammar wraps it.
fn unwrapped(statement: Node) -> Node {
    statement.first_child().filter(|_| statement.kind() == "expression_statement").unwrap_or(statement)
}

fn docstring(body: Node<'_>) -> Option<&str> {
    let first = body.first_child().map(unwrapped).filter(|first| first.kind() == "string")?;
    first.child_of_kind("string_content").map(Node::text)
}

fn is_placeholder(body: Node) -> bool {
    let mut statements = body.children().map(unwrapped).filter(|statement| statement.kind() != "string");
    statements
        .all(|statement| statement.kind() == "ellipsis" || statement.text().starts_with("raise NotImplementedError"))
}

/// `b` for `a.b`, `a.b(...)` and `a.b[...]`.
fn last_name(node: Node<'_>) -> &str {
    match node.kind() {
        "call" | "subscript" | "generic_type" | "type" => node.first_child().map_or("", last_name),
        "attribute" => node.field_text("attribute"),
        _ => node.text(),
    }
}

fn keyword_string(call: Node, keyword: &str) -> Option<String> {
    let argument = call.field("arguments")?.children().find(|argument| argument.field_text("name") == keyword)?;
    string_value(argument.field("value")?)
}
