//! Weaves JavaScript and TypeScript. Branches are those that Istanbul counts.

use super::{Constant, PointKind, Relation, Weaver, method_relation, phrases};
use crate::syntax::script::string_value;
use crate::syntax::tree::Node;

impl Weaver<'_> {
    pub(super) fn script(&mut self, node: Node) {
        let operator = node.field("operator");
        match node.kind() {
            "program" | "statement_block" => {
                node.children().for_each(|statement| self.script_statement(statement, String::new()))
            }
            "type_annotation"
            | "type_arguments"
            | "type_parameters"
            | "type_alias_declaration"
            | "interface_declaration"
            | "enum_declaration"
            | "ambient_declaration"
            | "import_statement"
            | "decorator"
            | "function_signature"
            | "method_signature"
            | "abstract_method_signature"
            | "type_predicate_annotation"
            | "asserts_annotation"
            | "class_heritage"
            | "index_signature"
            | "ERROR" => {}
            "string" | "number" if matches!(node.field_name(), "key" | "name" | "source") => {}
            "jsx_attribute" => {
                node.children().filter(|part| part.kind() != "string").for_each(|part| self.script(part))
            }
            "as_expression" | "satisfies_expression" => node.children().take(1).for_each(|value| self.script(value)),
            "function_declaration"
            | "function_expression"
            | "generator_function"
            | "generator_function_declaration"
            | "method_definition"
            | "arrow_function" => {
                let mut signature = self.types.signature(node, comment_before(node));
                signature["name"] = function_name(node, self.source).into();
                self.out.signatures.insert(self.out.points.len(), signature);
                self.in_function(|this| node.children().for_each(|part| this.script_function_part(part)));
            }
            "if_statement" | "else_clause" | "for_statement" | "for_in_statement" | "while_statement"
            | "do_statement" => self.script_control(node),
            "ternary_expression" => {
                node.children().enumerate().for_each(|(at, part)| {
                    if at == 0 { self.condition(part, PointKind::Branch) } else { self.script(part) }
                });
            }
            "switch_statement" => self.script_switch(node),
            "catch_clause" => {
                node.field("body").into_iter().flat_map(Node::children).enumerate().for_each(|(at, statement)| {
                    self.out.caught.extend((at == 0).then(|| (node.line(), "Error".into())));
                    self.script_statement(statement, if at == 0 { "an error is caught".into() } else { String::new() });
                })
            }
            "assignment_pattern" | "object_assignment_pattern" | "required_parameter" | "optional_parameter" => {
                self.script_default(node)
            }
            "return_statement" => {
                node.children().for_each(|value| self.mutate(value, &["undefined".into()], |this| this.script(value)))
            }
            "binary_expression" => self.script_binary(node),
            "augmented_assignment_expression" | "update_expression" => {
                self.mutate(node, &self.swaps(node, operator), |this| this.visit_children(node))
            }
            "unary_expression" if node.field_text("operator") == "!" => {
                self.mutate(node, &[format!("!{}", node.text())], |this| this.visit_children(node))
            }
            "call_expression" => self.without_text_method(node, |this| this.script_call(node)),
            "subscript_expression" if node.field_name() != "left" && can_wrap(node) => {
                self.compare(
                    Relation::Has,
                    &node.children().collect::<Vec<_>>(),
                    [node.field("object"), node.field("index")],
                );
            }
            "number" if !node.text().ends_with('n') => self.number(node),
            "true" => self.mutate(node, &["false".into()], |_| {}),
            "false" => self.mutate(node, &["true".into()], |_| {}),
            "string" => self.text_constant(node, string_value(node)),
            "template_string" if node.field_name() != "arguments" => {
                self.mutate(node, &["\"\"".into()], |this| this.visit_children(node))
            }
            "regex" => self.out.constants.push((node.line(), Constant::Pattern(node.field_text("pattern").into()))),
            _ => self.visit_children(node),
        }
    }

    fn script_statement(&mut self, node: Node, phrase: String) {
        let value = node.first_child().filter(|_| node.kind() == "expression_statement");
        let declared = node.field("declaration").filter(|_| node.kind() == "export_statement").unwrap_or(node);
        let kind = match declared.kind() {
            "expression_statement" if value.is_some_and(|expression| expression.kind() == "string") => return,
            "return_statement" => PointKind::Return,
            "throw_statement" => PointKind::Raise,
            "lexical_declaration" | "variable_declaration" => PointKind::Statement,
            "import_statement" | "export_statement" | "empty_statement" => return self.script(node),
            other if other.ends_with("_statement") => PointKind::Statement,
            _ => return self.script(node),
        };
        let point = self.point(node, kind, phrase);
        self.insert(node.range().start, &format!(";_aqe_s({point});"));
        let is_action = |node: &Node| {
            matches!(node.kind(), "call_expression" | "await_expression" | "assignment_expression")
                && !node.text().starts_with("super(")
        };
        match value.filter(is_action) {
            Some(action) => self.mutate(action, &["undefined".into()], |this| this.script(action)),
            None => self.script(node),
        }
    }

    fn script_function_part(&mut self, part: Node) {
        if part.field_name() != "body" {
            return self.script(part);
        }
        // Counts the call of a function whose body is empty, too.
        let point = self.point(
            part,
            if part.kind() == "statement_block" { PointKind::Detail } else { PointKind::Return },
            String::new(),
        );
        if part.kind() == "statement_block" {
            let directives = part.children().take_while(|child| {
                child.first_child().is_some_and(|first| first.kind() == "string")
                    && child.kind() == "expression_statement"
            });
            self.insert(
                directives.last().map_or(part.range().start + 1, |last| last.range().end),
                &format!(";_aqe_s({point});"),
            );
            self.script(part);
        } else {
            self.wrap(part, &format!("(_aqe_s({point}), "), ")", |this| {
                this.mutate(part, &["undefined".into()], |this| this.script(part))
            });
        }
    }

    fn script_control(&mut self, node: Node) {
        for part in node.children() {
            let is_body = node.kind() == "else_clause" || matches!(part.field_name(), "body" | "consequence");
            let tested = part
                .first_child()
                .filter(|_| matches!(part.kind(), "parenthesized_expression" | "expression_statement"))
                .unwrap_or(part);
            if is_body && part.kind() != "statement_block" {
                self.wrap(part, "{", "}", |this| this.script_statement(part, String::new()));
            } else if part.field_name() != "condition" {
                self.script(part);
            } else if !matches!(tested.kind(), "true" | "empty_statement") {
                self.condition(
                    tested,
                    if node.kind() == "if_statement" { PointKind::Branch } else { PointKind::Detail },
                );
            }
        }
    }

    fn script_switch(&mut self, node: Node) {
        let Some((value, body)) = node.field("value").and_then(Node::first_child).zip(node.field("body")) else {
            return;
        };
        let site = self.out.sites.len();
        self.compare(
            if value.text().starts_with("typeof") { Relation::TypeName } else { Relation::Equal },
            &[value],
            [Some(value), None],
        );
        for case in body.children() {
            let label = case.field("value");
            label.inspect(|&label| self.through(label, 'r', site, |this| this.script(label)));
            let phrase = format!("{} is {}", phrases::noun(value), label.map_or("anything else".into(), phrases::noun));
            let point = self.point(case, PointKind::Branch, phrase);
            self.insert(
                case.field("body").map_or(case.range().end, |first| first.range().start),
                &format!("_aqe_s({point});"),
            );
            case.fields("body").for_each(|statement| self.script_statement(statement, String::new()));
        }
    }

    fn script_default(&mut self, node: Node) {
        let name = node.first_child().map(phrases::noun).filter(|name| !name.is_empty());
        for part in node.children() {
            if matches!(part.field_name(), "right" | "value") {
                let point = self.point(
                    part,
                    PointKind::Branch,
                    name.as_ref().map_or(String::new(), |name| format!("{name} is left out")),
                );
                self.wrap(part, &format!("(_aqe_s({point}), "), ")", |this| this.script(part));
            } else {
                self.script(part);
            }
        }
    }

    fn script_binary(&mut self, node: Node) {
        let (parts, operator): (Vec<Node>, _) = (node.children().collect(), node.field_text("operator"));
        let relation = match operator {
            "==" | "===" | "!=" | "!==" if parts.iter().any(|part| part.text().starts_with("typeof")) => {
                Some(Relation::TypeName)
            }
            "==" | "===" | "!=" | "!==" => Some(Relation::Equal),
            "<" | "<=" | ">" | ">=" => Some(Relation::Order),
            "in" if !node.text().starts_with('#') => Some(Relation::In),
            "instanceof" => Some(Relation::Instance),
            _ => None,
        };
        self.mutate(node, &self.swaps(node, node.field("operator")), |this| match relation {
            Some(relation) => this.compare(relation, &parts, [node.field("left"), node.field("right")]),
            None if is_logical(node) => parts.iter().for_each(|&part| this.script_operand(part, operator)),
            None => this.visit_children(node),
        });
    }

    fn script_operand(&mut self, part: Node, operator: &str) {
        if is_logical(part) {
            return self.script(part);
        }
        let evaluated = self.point(part, PointKind::Branch, String::new());
        self.wrap(part, &format!("(_aqe_s({evaluated}), "), ")", |this| {
            if operator == "??" {
                let present = this.point(part, PointKind::Detail, String::new());
                this.point(part, PointKind::Detail, phrases::of(part)[1].clone());
                return this.through(part, 'n', present, |this| this.script(part));
            }
            let neutral = [if operator == "&&" { "true" } else { "false" }.into()];
            this.truth(part, [PointKind::Detail; 2], |this| {
                this.mutate(part, &neutral[..usize::from(part.kind() == "binary_expression")], |this| this.script(part))
            });
        });
    }

    fn script_call(&mut self, node: Node) {
        let (Some(callee), Some(list)) =
            (node.field("function"), node.field("arguments").filter(|list| list.kind() == "arguments"))
        else {
            return self.visit_children(node);
        };
        let arguments: Vec<Node> = list.children().collect();
        let (receiver, first) =
            (callee.field("object").filter(|_| callee.kind() == "member_expression"), arguments.first().copied());
        let (relation, sides) = match callee.text() {
            "require" | "import" => return,
            "Number" | "parseInt" | "parseFloat" | "Number.parseInt" | "Number.parseFloat" => {
                (Some(Relation::Number), [None, first])
            }
            _ => (method_relation(callee.field_text("property")).filter(|_| can_wrap(callee)), [receiver, first]),
        };
        match relation.filter(|_| first.is_some_and(|argument| argument.kind() != "spread_element")) {
            Some(relation) => self.compare(relation, &[&[receiver.unwrap_or(callee)], &arguments[..]].concat(), sides),
            None => self.visit_children(node),
        }
    }
}

/// The block comment that ends on the line before a function.
fn comment_before<'t>(function: Node<'t>) -> &'t str {
    let before = function.preceding_text().rsplit_once('\n').map_or("", |(lines, _)| lines.trim_end());
    before.rfind("/**").filter(|_| before.ends_with("*/")).map_or("", |start| &before[start..])
}

fn is_logical(node: Node) -> bool {
    let inner = node.first_child().filter(|_| node.kind() == "parenthesized_expression").unwrap_or(node);
    inner.kind() == "binary_expression" && matches!(inner.field_text("operator"), "&&" | "||" | "??")
}

/// Brackets would cut an optional chain short, and `super` is no value.
fn can_wrap(access: Node) -> bool {
    !access.text().contains("?.") && access.field_text("object") != "super"
}

/// Its own, or that of the variable or property to which it is assigned.
fn function_name<'t>(function: Node<'t>, source: &'t str) -> &'t str {
    let assigned = || {
        let before = source[..function.range().start].trim_end().strip_suffix(['=', ':'])?.trim_end();
        before.rsplit(|letter: char| !letter.is_alphanumeric() && !"_$".contains(letter)).next()
    };
    function.field("name").map(Node::text).or_else(assigned).unwrap_or_default()
}
