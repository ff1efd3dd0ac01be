//! Python's expressions, lowered to facts.

use super::{Lowering, last_name};
use crate::syntax::builder::ScopeKind;
use crate::syntax::facts::*;
use crate::syntax::text::unescape;
use crate::syntax::tree::Node;

impl Lowering {
    pub(super) fn expression(&mut self, node: Node) -> ExprId {
        let expr = match node.kind() {
            "identifier" | "attribute" => return self.read(node, Role::Value),
            "call" => return self.call(node),
            "string" | "concatenated_string" => return self.string(node),
            "integer" | "float" => return self.out.constant(Some(node.text()), Expr::Number),
            "unary_operator"
                if node.field("argument").is_some_and(|operand| matches!(operand.kind(), "integer" | "float")) =>
            {
                return self.out.constant(Some(node.text()), Expr::Number);
            }
            "true" => Expr::Bool(true),
            "false" => Expr::Bool(false),
            "none" => Expr::Null,
            "list" => return self.sequence(node, Expr::List),
            "tuple" | "expression_list" => return self.sequence(node, Expr::Tuple),
            "set" => {
                let items = self.sequence(node, Expr::List);
                Expr::SeqOf(self.out.add(Expr::Element(items)))
            }
            "dictionary" => Expr::Map(node.children().map(|pair| self.pair(pair)).collect()),
            "list_comprehension" | "set_comprehension" | "generator_expression" | "dictionary_comprehension" => {
                self.comprehension(node)
            }
            "subscript" => {
                let base = self.optional(node.field("value"));
                let keys: Vec<ExprId> = node.fields("subscript").map(|key| self.lower(key)).collect();
                if node.child_of_kind("slice").is_some() {
                    Expr::Operation(base)
                } else {
                    Expr::Index(base, keys.first().copied().unwrap_or(UNKNOWN))
                }
            }
            "parenthesized_expression" | "await" => return self.optional(node.first_child()),
            "keyword_argument" => return self.optional(node.field("value")),
            "boolean_operator" => Expr::Either(node.children().map(|operand| self.lower(operand)).collect()),
            "conditional_expression" => {
                let parts: Vec<ExprId> = node.children().map(|part| self.lower(part)).collect();
                Expr::Either(parts.into_iter().step_by(2).collect())
            }
            "binary_operator" => {
                let left = self.optional(node.field("left"));
                let right = self.optional(node.field("right"));
                if node.has_token("+") { Expr::Sum(left, right) } else { Expr::Operation(left) }
            }
            "comparison_operator" | "not_operator" => {
                self.children(node);
                Expr::Builtin
            }
            "named_expression" => {
                let value = self.optional(node.field("value"));
                let var = self.out.declare_hoisted(node.field_text("name"));
                self.out.assign(var, value);
                return value;
            }
            "lambda" => {
                for param in self.enter_function(self.out.symbol(), node) {
                    self.out.assign(param.var, UNKNOWN);
                }
                let returns = self.optional(node.field("body"));
                self.out.end_function(None);
                Expr::Signature { params: Box::default(), returns }
            }
            "yield" => {
                let mut value = self.optional(node.first_child());
                if node.has_token("from") {
                    value = self.out.add(Expr::Element(value));
                }
                self.out.results.last_mut().into_iter().for_each(|results| results.yielded.push(value));
                Expr::Unknown
            }
            "list_splat" | "dictionary_splat" => {
                self.children(node);
                Expr::Spread
            }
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
            "identifier" if node.text() == "self" && !self.out.results.is_empty() => return self.out.reference("self"),
            "identifier" => self.out.reference(node.text()),
            "attribute" => {
                // `as_view` hands its class to the framework.
                let role = if node.field_text("attribute") == "as_view" { Role::Value } else { Role::Mention };
                let base = node.field("object").map_or(UNKNOWN, |object| self.read(object, role));
                self.out.read_attr(base, node.field_text("attribute"), node)
            }
            _ => return self.lower(node),
        };
        self.out.note(expr, role, || node.end_line())
    }

    fn call(&mut self, node: Node) -> ExprId {
        let (Some(function), Some(list)) = (node.field("function"), node.field("arguments")) else {
            self.children(node);
            return UNKNOWN;
        };
        let callee = self.read(function, Role::Silent);
        let arguments: Box<[Argument]> = if list.kind() == "argument_list" {
            list.children().map(|argument| self.argument(argument)).collect()
        } else {
            Box::new([self.argument(list)])
        };
        let (first, last) =
            (arguments.first().map(|argument| argument.value), arguments.last().map(|argument| argument.value));
        let line = function.field("attribute").unwrap_or(function).line();
        let call = self.out.record_call(Expr::Call(callee, arguments), line);
        self.out.facts.is_script |= function.text().starts_with("sys.path.");
        match (last_name(function), first.zip(last)) {
            ("super", _) => self.enclosing_class().map_or(UNKNOWN, |class| self.out.add(Expr::Super(class))),
            ("import_module", _) => self.dynamic_import(node).unwrap_or(UNKNOWN),
            ("cast", Some((_, value))) if matches!(function.text(), "cast" | "t.cast" | "typing.cast") => {
                Some(self.annotation(list.first_child())).filter(|&declared| declared != UNKNOWN).unwrap_or(value)
            }
            ("TypeVar", _) => {
                let bound = list.children().find(|argument| argument.field_text("name") == "bound");
                self.annotation(bound.and_then(|bound| bound.field("value")))
            }
            ("isinstance", Some((_, class))) => {
                let narrowed = self.out.add(Expr::Instance(class));
                let subject = list.first_child().filter(|first| first.kind() == "identifier" && first.text() != "self");
                subject.inspect(|&subject| self.widen(subject, narrowed));
                call
            }
            ("append" | "add" | "appendleft", Some((item, _))) => {
                let filled = self.out.add(Expr::SeqOf(item));
                let container = function.field("object").filter(|object| object.text() != "self");
                container.inspect(|&container| self.widen(container, filled));
                call
            }
            ("extend", Some((items, _))) => {
                function.field("object").inspect(|&container| self.grow(container, items));
                call
            }
            ("getfixturevalue", Some((name, _))) => self.ask_for_fixture(name, line).unwrap_or(call),
            _ => call,
        }
    }

    pub(super) fn enclosing_class(&self) -> Option<SymbolId> {
        let symbol = |id| self.out.facts.symbol(id);
        let mut around =
            std::iter::successors(Some(self.out.symbol()), |&id| (id != MODULE).then(|| symbol(id).parent));
        around.find(|&id| symbol(id).kind == SymbolKind::Class)
    }

    fn argument(&mut self, node: Node) -> Argument {
        let keyword = (node.kind() == "keyword_argument").then(|| self.out.intern(node.field_text("name")));
        Argument { keyword, value: self.lower(node) }
    }

    fn string(&mut self, node: Node) -> ExprId {
        let value = string_value(node);
        if value.is_none() {
            let mut parts = Vec::new();
            self.string_parts(node, &mut parts);
            return self.out.add(Expr::Joined(parts.into()));
        }
        let is_bytes = string_prefix(node).contains(['b', 'B']);
        self.out.constant(value.as_deref(), if is_bytes { Expr::Bytes } else { Expr::Str })
    }

    fn string_parts(&mut self, node: Node, parts: &mut Vec<ExprId>) {
        for part in node.children() {
            match part.kind() {
                "string" => self.string_parts(part, parts),
                "string_content" => parts.push(self.out.constant(Some(part.text()), Expr::Str)),
                "interpolation" => {
                    let values: Vec<ExprId> = part.children().map(|inner| self.lower(inner)).collect();
                    parts.extend(values.first());
                }
                _ => {}
            }
        }
    }

    fn sequence(&mut self, node: Node, make: fn(Box<[ExprId]>) -> Expr) -> ExprId {
        let item = |node: Node| match node.first_child().filter(|_| node.kind() == "list_splat") {
            Some(spread) => {
                let spread = self.lower(spread);
                self.out.add(Expr::Element(spread))
            }
            None => self.lower(node),
        };
        let items = node.children().map(item).collect();
        self.out.sequence(items, make)
    }

    fn pair(&mut self, node: Node) -> (ExprId, ExprId) {
        if node.kind() != "pair" {
            return (self.lower(node), UNKNOWN);
        }
        (self.optional(node.field("key")), self.optional(node.field("value")))
    }

    fn comprehension(&mut self, node: Node) -> Expr {
        self.out.enter(ScopeKind::Block, self.out.symbol());
        node.children().filter(|child| child.field_name() != "body").for_each(|clause| _ = self.lower(clause));
        let result = match node.field("body") {
            Some(body) if body.kind() == "pair" => {
                let (key, value) = self.pair(body);
                Expr::MapOf(key, value)
            }
            body => Expr::SeqOf(self.optional(body)),
        };
        self.out.leave();
        result
    }
}

/// The text of a string literal without interpolation.
pub fn string_value(node: Node) -> Option<String> {
    match node.kind() {
        "concatenated_string" => node.children().map(string_value).collect(),
        "string" => {
            let prefix = string_prefix(node);
            let content = node.child_of_kind("string_content").map_or("", Node::text);
            if prefix.contains(['f', 'F', 't', 'T']) {
                None
            } else if prefix.contains(['r', 'R']) {
                Some(content.into())
            } else {
                unescape(content)
            }
        }
        _ => None,
    }
}

fn string_prefix(node: Node<'_>) -> &str {
    node.text().split(['"', '\'']).next().unwrap_or_default()
}
