//! Python's statements and definitions, lowered to facts.

mod annotations;
mod definitions;
mod expressions;
mod fixtures;
mod imports;

use super::builder::{Builder, ScopeKind};
use super::facts::*;
use super::text::first_sentence;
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
            "augmented_assignment" => self.augmented_assignment(node),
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

    fn assignment(&mut self, node: Node) -> ExprId {
        let Some(target) = node.field("left") else { return UNKNOWN };
        let right = node.field("right");
        let value =
            right.map(|right| self.wrapped_function(target, node, right).unwrap_or_else(|| self.assigned_value(right)));
        let declared = self.annotation(node.field("type"));
        if target.text() == "__all__" {
            let names = right.filter(|list| matches!(list.kind(), "list" | "tuple" | "expression_list"));
            self.out.facts.public_names =
                names.and_then(|list| list.children().map(|item| string_value(item).map(Name::from)).collect());
        }
        if target.text() == "pytest_plugins" {
            right.inspect(|&plugins| self.pytest_plugins(plugins));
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

    fn augmented_assignment(&mut self, node: Node) {
        let more = self.optional(node.field("right"));
        match node.field("left") {
            Some(left) if left.text() == "__all__" => self.out.facts.public_names = None,
            Some(left) if left.kind() == "identifier" && node.has_token("+=") => self.grow(left, more),
            left => _ = self.optional(left),
        }
    }

    /// Notes that a list or text gets `more` at its end.
    fn grow(&mut self, target: Node, more: ExprId) {
        if target.kind() == "identifier" {
            let before = self.out.reference(target.text());
            let sum = self.out.add(Expr::Sum(before, more));
            self.widen(target, sum);
        }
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
