//! JavaScript's and TypeScript's expressions, lowered to facts.

use super::Lowering;
use super::definitions::{Setting, is_function};
use crate::syntax::facts::*;
use crate::syntax::text::unescape;
use crate::syntax::tree::Node;

impl Lowering {
    pub(super) fn expression(&mut self, node: Node) -> ExprId {
        let expr = match node.kind() {
            "identifier" | "shorthand_property_identifier" | "member_expression" => {
                return self.read(node, Role::Value);
            }
            "this" => return self.out.reference("this"),
            "super" => self.class.map_or(Expr::Unknown, Expr::Super),
            "type_identifier" | "nested_type_identifier" => {
                self.type_name(node);
                Expr::Unknown
            }
            "subscript_expression" => {
                Expr::Index(self.optional(node.field("object")), self.optional(node.field("index")))
            }
            "call_expression" => return self.call(node),
            "new_expression" => {
                let class = node.field("constructor").map_or(UNKNOWN, |class| self.read(class, Role::Silent));
                let arguments = self.arguments(class, node.field("arguments"));
                let created = self.out.record_call(Expr::New(class, arguments), node.line());
                return self.collection_type(node.field_text("constructor"), node).unwrap_or(created);
            }
            "jsx_opening_element" | "jsx_self_closing_element" => return self.jsx_element(node),
            "jsx_closing_element" => return UNKNOWN,
            "decorator" => return self.decorator(node),
            "assignment_expression" => return self.assignment(node),
            "augmented_assignment_expression" if matches!(node.field_text("operator"), "??=" | "||=") => {
                return self.assignment(node);
            }
            "template_string" if node.child_of_kind("template_substitution").is_some() => {
                let part = |part: Node| match part.kind() {
                    "template_substitution" => self.optional(part.first_child()),
                    _ => self.out.constant(Some(part.text()), Expr::Str),
                };
                Expr::Joined(node.children().map(part).collect())
            }
            "string" | "template_string" => {
                return self.out.constant(string_value(node).as_deref(), Expr::Str);
            }
            "number" => return self.out.constant(Some(node.text()), Expr::Number),
            "unary_expression" if node.text().starts_with('-') && node.child_of_kind("number").is_some() => {
                return self.out.constant(Some(node.text()), Expr::Number);
            }
            "true" => Expr::Bool(true),
            "false" => Expr::Bool(false),
            "null" | "undefined" => Expr::Null,
            "regex" => Expr::Builtin,
            "array" => {
                let items = node.children().map(|item| self.array_item(item)).collect();
                return self.out.sequence(items, Expr::List);
            }
            "object" => return self.object(node, None),
            "spread_element" => {
                self.children(node);
                Expr::Spread
            }
            "parenthesized_expression" | "await_expression" | "non_null_expression" | "satisfies_expression" => {
                self.annotation(node.children().nth(1).filter(|_| node.kind() == "satisfies_expression"));
                return self.optional(node.first_child());
            }
            "as_expression" => {
                let value = self.optional(node.first_child());
                let declared = self.annotation(node.children().nth(1));
                return if declared == UNKNOWN { value } else { declared };
            }
            "ternary_expression" => {
                let parts: Vec<ExprId> = node.children().map(|part| self.lower(part)).collect();
                Expr::Either(parts.into_iter().skip(1).collect())
            }
            "binary_expression" => self.binary(node),
            "yield_expression" => {
                let value = self.optional(node.first_child());
                self.out.results.last_mut().into_iter().for_each(|results| results.yielded.push(value));
                Expr::Unknown
            }
            "class" => return self.named_value(self.out.symbol(), node.field_text("name"), node, node),
            _ if is_function(node) => return self.function(node, Setting::default()),
            _ => {
                self.children(node);
                return UNKNOWN;
            }
        };
        self.out.add(expr)
    }

    /// Lowers what may be a name, and notes what it does there.
    pub(super) fn read(&mut self, node: Node, role: Role) -> ExprId {
        let expr = match node.kind() {
            "identifier" | "shorthand_property_identifier" => self.out.reference(node.text()),
            "member_expression" => {
                let base = node.field("object").map_or(UNKNOWN, |object| self.read(object, Role::Mention));
                let base = self.with_variable_for_router(base);
                self.out.read_attr(base, node.field_text("property"), node)
            }
            _ => return self.lower(node),
        };
        self.out.note(expr, role, || node.end_line())
    }

    fn decorator(&mut self, node: Node) -> ExprId {
        let decorator = node.first_child().map_or(UNKNOWN, |inner| self.read(inner, Role::Mention));
        match self.out.facts.call(decorator) {
            Some((callee, _)) => _ = self.out.note(callee, Role::Mention, || node.line()),
            None => _ = self.out.record_call(Expr::Call(decorator, Box::default()), node.line()),
        }
        decorator
    }

    fn array_item(&mut self, node: Node) -> ExprId {
        if node.kind() != "spread_element" {
            return self.lower(node);
        }
        let spread = self.optional(node.first_child());
        self.out.add(Expr::Element(spread))
    }

    fn binary(&mut self, node: Node) -> Expr {
        let (left, right) = (self.optional(node.field("left")), self.optional(node.field("right")));
        match node.field_text("operator") {
            "||" | "??" => Expr::Either(Box::new([left, right])),
            "+" => Expr::Joined(Box::new([left, right])),
            "&&" => Expr::Either(Box::new([right])),
            "instanceof" if node.field("left").is_some_and(|left| left.kind() == "identifier") => {
                let narrowed = self.out.add(Expr::Instance(right));
                self.out.assign_name(node.field_text("left"), narrowed);
                Expr::Builtin
            }
            _ => Expr::Builtin,
        }
    }

    fn call(&mut self, node: Node) -> ExprId {
        let Some(function) = node.field("function") else { return UNKNOWN };
        if let Some(module) = self.loaded_module(function, node) {
            return module;
        }
        self.optional(node.field("type_arguments"));
        let mut callee = self.read(function, Role::Silent);
        let method = function.field_text("property");
        // `f.call(self, ...)` calls `f`, and `f.bind(self)` stands for it.
        if let (Expr::Attr(inner, _), "call" | "apply" | "bind") = (self.out.facts.expr(callee), method) {
            let inner = *inner;
            let names_function = function.field("object").is_some_and(|object| object.kind() != "this");
            if names_function && method == "bind" {
                self.optional(node.field("arguments"));
                return self.out.note(inner, Role::Value, || node.line());
            } else if names_function {
                let spread = Box::new([Argument { keyword: None, value: self.out.add(Expr::Spread) }]);
                self.out.record_call(Expr::Call(inner, spread), node.line());
            }
        } else if function.kind() == "super" {
            callee = self.out.attr(callee, "constructor");
        }
        let arguments = self.arguments(callee, node.field("arguments"));
        if let ("push", Some(item), Some(list)) = (method, arguments.first(), function.field("object")) {
            let filled = self.out.add(Expr::SeqOf(item.value));
            if list.kind() == "identifier" {
                self.out.assign_name(list.text(), filled);
            } else if let Some(var) = self.own_member(list) {
                self.out.assign(var, filled);
            }
        }
        self.out.record_call(Expr::Call(callee, arguments), function.field("property").unwrap_or(function).line())
    }

    fn arguments(&mut self, callee: ExprId, list: Option<Node>) -> Box<[Argument]> {
        let lower = |(node, position): (Node, u32)| {
            let setting = Setting { passed_to: Some((callee, position)), ..Setting::default() };
            let value = if is_function(node) { self.function(node, setting) } else { self.lower(node) };
            Argument { keyword: None, value }
        };
        list.into_iter().flat_map(Node::children).zip(0..).map(lower).collect()
    }

    fn jsx_element(&mut self, node: Node) -> ExprId {
        node.children().filter(|child| child.field_name() != "name").for_each(|attribute| _ = self.lower(attribute));
        // Lower-case tags are the host's own elements.
        let is_component = |name: &Node| name.kind() != "identifier" || name.text().starts_with(char::is_uppercase);
        if let Some(component) = node.field("name").filter(is_component).map(|name| self.read(name, Role::Silent)) {
            self.out.record_call(Expr::Call(component, Box::default()), node.line());
        }
        UNKNOWN
    }
}

/// The text of a string literal without interpolation.
pub fn string_value(node: Node) -> Option<String> {
    let is_plain =
        matches!(node.kind(), "string" | "template_string") && node.child_of_kind("template_substitution").is_none();
    unescape(node.text().get(1..node.text().len().checked_sub(1)?).filter(|_| is_plain)?)
}
