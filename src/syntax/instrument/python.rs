//! Weaves Python. Branches are those that coverage.py counts.

use super::{Constant, PointKind, Relation, Weaver, method_relation, phrases};
use crate::syntax::python::string_value;
use crate::syntax::tree::Node;

impl Weaver<'_> {
    pub(super) fn python(&mut self, node: Node) {
        let operator = node.field("operator").or(node.field("operators"));
        match node.kind() {
            "module" | "block" => node.children().for_each(|statement| self.python_statement(statement, String::new())),
            "type" | "decorator" | "parameters" | "lambda_parameters" | "type_parameter" | "ERROR" => {}
            "function_definition" | "lambda" => self.in_function(|this| this.visit_children(node)),
            "if_statement" | "elif_clause" | "while_statement" => self.python_conditional(node),
            "if_clause" | "assert_statement" => {
                node.children().enumerate().for_each(|(at, part)| self.python_test(part, at == 0))
            }
            "conditional_expression" => {
                node.children().enumerate().for_each(|(at, part)| self.python_test(part, at == 1))
            }
            "for_statement" if !node.has_token("async") => self.python_loop(node),
            "match_statement" => self.python_match(node),
            "except_clause" => self.python_handler(node),
            "return_statement" => {
                node.children().for_each(|value| self.mutate(value, &["None".into()], |this| this.python(value)))
            }
            "augmented_assignment" if matches!(node.field_text("operator"), "+=" | "-=") => {
                let Some(value) = node.field("right") else { return };
                self.mutate(value, &[format!("-({})", value.text())], |this| this.python(value));
            }
            "boolean_operator" => {
                self.mutate(node, &self.swaps(node, operator), |this| this.python_operands(node, false))
            }
            "binary_operator" => self.mutate(node, &self.swaps(node, operator), |this| this.visit_children(node)),
            "comparison_operator" => {
                self.mutate(node, &self.swaps(node, operator), |this| this.python_comparison(node))
            }
            "not_operator" => self.mutate(node, &[format!("not ({})", node.text())], |this| this.visit_children(node)),
            "call" => self.without_text_method(node, |this| this.python_call(node)),
            "subscript" if is_lookup(node) => {
                self.compare(
                    Relation::Has,
                    &node.children().collect::<Vec<_>>(),
                    [node.field("value"), node.field("subscript")],
                );
            }
            "integer" | "float" => self.number(node),
            "true" => self.mutate(node, &["False".into()], |_| {}),
            "false" => self.mutate(node, &["True".into()], |_| {}),
            "string" | "concatenated_string" => {
                let pieces = node
                    .descendants()
                    .filter(|descendant| descendant.kind() == "string_content" && string_value(node).is_none());
                self.out.constants.extend(pieces.map(|piece| (piece.line(), Constant::Text(piece.text().into()))));
                self.text_constant(node, string_value(node));
            }
            _ => self.visit_children(node),
        }
    }

    fn python_statement(&mut self, node: Node, phrase: String) {
        let value = node.first_child().filter(|_| node.kind() == "expression_statement").unwrap_or(node);
        let kind = match value.kind() {
            "string"
            | "concatenated_string"
            | "future_import_statement"
            | "global_statement"
            | "nonlocal_statement" => return,
            "return_statement" => PointKind::Return,
            "raise_statement" => PointKind::Raise,
            _ => PointKind::Statement,
        };
        let point = self.point(node, kind, phrase);
        let is_compound = node.child_of_kind("block").is_some() || node.kind() == "decorated_definition";
        let separator = if is_compound {
            format!("\n{}", node.preceding_text().rsplit('\n').next().unwrap_or_default())
        } else {
            "; ".into()
        };
        self.insert(node.range().start, &format!("_aqe_s({point}){separator}"));
        if matches!(value.kind(), "call" | "await") && node.children().count() == 1 || node.kind() == "call" {
            self.mutate(value, &["None".into()], |this| this.python(value));
        } else {
            self.python(node);
        }
    }

    fn python_conditional(&mut self, node: Node) {
        for part in node.children() {
            let is_constant = matches!(part.kind(), "true" | "integer") || part.text().ends_with("TYPE_CHECKING");
            match part.field_name() {
                "condition" if is_constant => {}
                "condition" => self.python_condition(part, PointKind::Branch),
                _ => self.python(part),
            }
        }
    }

    pub(super) fn python_test(&mut self, node: Node, is_condition: bool) {
        if is_condition { self.python_condition(node, PointKind::Detail) } else { self.python(node) }
    }

    fn python_condition(&mut self, node: Node, kind: PointKind) {
        if node.kind() != "boolean_operator" {
            return self.condition(node, kind);
        }
        let mut mutants = self.swaps(node, node.field("operator"));
        mutants.extend(["True".into(), "False".into()]);
        self.truth(node, [kind; 2], |this| this.mutate(node, &mutants, |this| this.python_operands(node, true)));
    }

    /// The last operand's truth may be taken only where Python takes it too: an array refuses to tell.
    fn python_operands(&mut self, node: Node, is_condition: bool) {
        for part in node.children() {
            if part.kind() != "boolean_operator" && (is_condition || part.field_name() == "left") {
                self.truth(part, [PointKind::Detail; 2], |this| this.python(part));
            } else {
                self.python(part);
            }
        }
    }

    fn python_loop(&mut self, node: Node) {
        for part in node.children().filter(|part| part.field_name() != "left") {
            if part.field_name() != "right" {
                self.python(part);
                continue;
            }
            let noun = phrases::noun(part);
            let phrase = |state: &str| if noun.is_empty() { String::new() } else { format!("{noun} {state}") };
            let first = self.point(part, PointKind::Branch, phrase("has items"));
            self.point(part, PointKind::Branch, String::new());
            self.point(part, PointKind::Detail, phrase("is empty"));
            self.point(part, PointKind::Detail, phrase("has several items"));
            self.through(part, 'i', first, |this| this.python(part));
        }
    }

    fn python_handler(&mut self, node: Node) {
        let mut phrase = String::new();
        for part in node.children() {
            if part.kind() == "block" {
                part.children().for_each(|statement| self.python_statement(statement, std::mem::take(&mut phrase)));
            } else if phrase.is_empty() {
                let caught = part.first_child().filter(|_| part.kind() == "as_pattern").unwrap_or(part);
                let classes: Vec<Node> =
                    if caught.kind() == "tuple" { caught.children().collect() } else { vec![caught] };
                self.out.caught.extend(classes.iter().map(|class| (node.line(), class.text().into())));
                phrase =
                    format!("{} is caught", if classes.len() == 1 { phrases::noun(caught) } else { "an error".into() });
            }
        }
    }

    fn python_comparison(&mut self, node: Node) {
        let parts: Vec<Node> = node.children().collect();
        let relation = match node.field("operators").map_or("", Node::kind) {
            "in" | "not in" => Relation::In,
            "<" | "<=" | ">" | ">=" => Relation::Order,
            _ => Relation::Equal,
        };
        self.compare(relation, &parts, [parts.first().copied(), parts.get(1).copied()]);
    }

    fn python_call(&mut self, node: Node) {
        let (Some(callee), Some(list)) =
            (node.field("function"), node.field("arguments").filter(|list| list.kind() == "argument_list"))
        else {
            return self.visit_children(node);
        };
        let arguments: Vec<Node> = list.children().collect();
        let plain = |at: usize| {
            arguments
                .get(at)
                .copied()
                .filter(|argument| !matches!(argument.kind(), "keyword_argument" | "list_splat" | "dictionary_splat"))
        };
        let (receiver, method) = (callee.field("object"), callee.field_text("attribute"));
        if callee.text().starts_with("re.") {
            self.out
                .constants
                .extend(plain(0).and_then(string_value).map(|pattern| (node.line(), Constant::Pattern(pattern))));
        }
        let (relation, sides) = match callee.text() {
            "isinstance" => (Some(Relation::Instance), [plain(0), plain(1)]),
            "hasattr" | "getattr" => (Some(Relation::Attribute), [plain(0), plain(1)]),
            "int" | "float" | "Decimal" => (Some(Relation::Number), [None, plain(0)]),
            "re.sub" | "re.subn" => (Some(Relation::Matches), [plain(0), plain(2)]),
            "cast" | "t.cast" | "typing.cast" => return arguments.iter().skip(1).for_each(|&value| self.python(value)),
            name if name.starts_with("re.") => {
                (method_relation(method).map(|_| Relation::Matches), [plain(0), plain(1)])
            }
            _ if method == "sub" => (Some(Relation::Matches), [receiver, plain(1)]),
            _ => (method_relation(method), [receiver, plain(0)]),
        };
        match relation.filter(|_| sides[1].is_some()) {
            Some(relation) => self.compare(relation, &[&[receiver.unwrap_or(callee)], &arguments[..]].concat(), sides),
            None => self.visit_children(node),
        }
    }
}

/// Whether a subscript reads one item.
fn is_lookup(node: Node) -> bool {
    node.field_name() != "left"
        && node.children().count() == 2
        && node.field("subscript").is_some_and(|key| !matches!(key.kind(), "slice" | "list_splat"))
}
