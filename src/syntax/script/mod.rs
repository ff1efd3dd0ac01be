//! JavaScript's and TypeScript's statements, lowered to facts.

mod definitions;
mod expressions;
mod factories;
mod modules;
mod types;

pub(super) use expressions::string_value;

use rustc_hash::FxHashSet;

use super::builder::{Builder, ScopeKind};
use super::components::MarkupName;
use super::facts::*;
use super::tree::Node;

pub fn extract(root: Node, markup: &[MarkupName]) -> FileFacts {
    let exported = modules::exported_names(root);
    let mut lowering =
        Lowering { out: Builder::new(root, ScopeKind::Function), class: None, exported, unnamed_routers: 0 };
    lowering.children(root);
    markup.iter().for_each(|name| lowering.markup_name(name));
    lowering.out.finish()
}

struct Lowering {
    out: Builder,
    /// The class whose body is being read.
    class: Option<SymbolId>,
    /// The top-level names that the file exports.
    exported: FxHashSet<Name>,
    unnamed_routers: u32,
}

/// How a pattern's names get their variables.
#[derive(Clone, Copy)]
enum Binding {
    Block,
    Hoisted,
    Assignment,
}

impl Lowering {
    /// Records what `node` defines and calls, and returns its value.
    fn lower(&mut self, node: Node) -> ExprId {
        match node.kind() {
            "import_statement" => self.import(node),
            "export_statement" => self.export(node),
            "function_declaration"
            | "generator_function_declaration"
            | "function_signature"
            | "class_declaration"
            | "abstract_class_declaration"
            | "interface_declaration"
            | "internal_module" => self.declaration(node),
            "lexical_declaration" => node.children().for_each(|child| self.declarator(child, Binding::Block)),
            "variable_declaration" => node.children().for_each(|child| self.declarator(child, Binding::Hoisted)),
            "type_alias_declaration" => {
                let var = self.out.declare(node.field_text("name"));
                self.out.enter(ScopeKind::Block, self.out.symbol());
                self.type_parameters(node);
                let aliased = self.annotation(node.field("value"));
                self.out.leave();
                self.out.assign(var, aliased);
            }
            "enum_declaration" => {
                let member = |member: Node| {
                    let name = self.out.constant(Some(member.field("name").unwrap_or(member).text()), Expr::Str);
                    (
                        name,
                        member
                            .field("value")
                            .map(|value| self.lower(value))
                            .unwrap_or_else(|| self.out.add(Expr::Builtin)),
                    )
                };
                let members = Expr::Map(node.field("body").into_iter().flat_map(Node::children).map(member).collect());
                let (var, value) = (self.out.declare(node.field_text("name")), self.out.add(members));
                self.out.assign(var, value);
            }
            "statement_block" | "for_statement" | "switch_body" | "for_in_statement" | "catch_clause" => {
                self.block(node)
            }
            "return_statement" => {
                if let Some(value) = node.first_child().map(|value| self.lower(value)) {
                    self.out.results.last_mut().into_iter().for_each(|results| results.returned.push(value));
                }
            }
            _ => return self.expression(node),
        }
        UNKNOWN
    }

    fn markup_name(&mut self, &MarkupName { ref name, line, is_called }: &MarkupName) {
        let mut parts = name.split('.');
        let start = parts.next().unwrap_or_default();
        // A name that the scripts do not declare is a member of the component, as one of its `methods` is.
        let method = self.out.facts.symbols.iter().position(|symbol| symbol.parent != MODULE && symbol.name() == start);
        let mut expr = match (self.out.visible(start), method) {
            (Some(_), _) => self.out.reference(start),
            (None, Some(method)) => self.out.add(Expr::Def(method as SymbolId)),
            (None, None) => self.out.attr(UNKNOWN, start),
        };
        for part in parts {
            self.out.note(expr, Role::Mention, || line);
            expr = self.out.attr(expr, part);
        }
        match is_called {
            true => self.out.record_call(Expr::Call(expr, Box::default()), line),
            false => self.out.note(expr, Role::Value, || line),
        };
    }

    fn children(&mut self, node: Node) {
        node.children().for_each(|child| _ = self.lower(child));
    }

    fn optional(&mut self, node: Option<Node>) -> ExprId {
        node.map_or(UNKNOWN, |node| self.lower(node))
    }

    fn block(&mut self, node: Node) {
        self.out.enter(ScopeKind::Block, self.out.symbol());
        if let Some(target) = node.field("left").or_else(|| node.field("parameter")) {
            let iterable = self.optional(node.field("right"));
            let element = if node.has_token("of") { self.out.add(Expr::Element(iterable)) } else { UNKNOWN };
            self.bind(target, element, Binding::Block);
            self.optional(node.field("body"));
        } else {
            self.children(node);
        }
        self.out.leave();
    }

    fn declarator(&mut self, node: Node, binding: Binding) {
        let Some(target) = node.field("name") else { return self.children(node) };
        let declared = self.annotation(node.field("type"));
        if target.kind() != "identifier" {
            let value = self.optional(node.field("value"));
            self.bind(target, if declared == UNKNOWN { value } else { declared }, binding);
            return self.destructured_exports(node, target);
        }
        let name = target.text();
        let var =
            if matches!(binding, Binding::Hoisted) { self.out.declare_hoisted(name) } else { self.out.declare(name) };
        self.out.annotate(var, declared);
        if let Some(value) = node.field("value") {
            let value = self.named_value(self.out.symbol(), name, node, value);
            self.out.assign(var, value);
        }
    }

    fn bind(&mut self, target: Node, value: ExprId, binding: Binding) {
        match target.kind() {
            "identifier" | "shorthand_property_identifier_pattern" => {
                let var = match binding {
                    Binding::Block => self.out.declare(target.text()),
                    Binding::Hoisted => self.out.declare_hoisted(target.text()),
                    Binding::Assignment => return self.out.assign_name(target.text(), value),
                };
                self.out.assign(var, value);
            }
            "object_pattern" => {
                for part in target.children() {
                    let key = part.field("key").or_else(|| part.field("left")).unwrap_or(part);
                    let property = if part.kind() == "rest_pattern" { value } else { self.out.attr(value, key.text()) };
                    self.bind(part.field("value").unwrap_or(part), property, binding);
                }
            }
            "array_pattern" => {
                for (position, part) in target.children().enumerate() {
                    let item = if part.kind() == "rest_pattern" { value } else { self.out.nth(value, position) };
                    self.bind(part, item, binding);
                }
            }
            "assignment_pattern" | "object_assignment_pattern" => {
                let default = self.optional(target.field("right"));
                let either = self.out.either(vec![value, default]);
                target.field("left").inspect(|&left| self.bind(left, either, binding));
            }
            "rest_pattern" => _ = target.first_child().inspect(|&inner| self.bind(inner, value, binding)),
            "member_expression" => match self.own_member(target).or_else(|| self.symbols_member(target)) {
                Some(var) => self.out.assign(var, value),
                None => _ = self.read(target, Role::Mention),
            },
            _ => _ = self.lower(target),
        }
    }

    /// The variable behind `Tabs.Tab`, where `Tabs` is a symbol of this file. To set it is no use of `Tabs`.
    fn symbols_member(&mut self, target: Node) -> Option<VarId> {
        let (var, facts) = (self.out.visible(target.field_text("object"))?, &self.out.facts);
        let symbol = facts.var(var).values.iter().find_map(|&value| facts.defined_by(value))?;
        Some(self.out.member(symbol, target.field_text("property")))
    }

    /// The variable behind `this.name`.
    fn own_member(&mut self, target: Node) -> Option<VarId> {
        target.field("object").filter(|object| object.kind() == "this")?;
        let class = self.out.receiver_class("this")?;
        Some(self.out.member(class, target.field_text("property")))
    }

    fn assignment(&mut self, node: Node) -> ExprId {
        let (Some(target), Some(right)) = (node.field("left"), node.field("right")) else { return UNKNOWN };
        if let Some(value) = self.commonjs_export(node, target, right).or_else(|| self.attach(node, target, right)) {
            return value;
        }
        let value = if target.kind() == "identifier" && definitions::is_function(right) {
            self.named_value(self.out.symbol(), target.text(), node, right)
        } else {
            self.lower(right)
        };
        self.bind(target, value, Binding::Assignment);
        value
    }
}
