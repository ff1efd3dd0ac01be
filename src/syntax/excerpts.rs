//! Pieces of a file's text that are worth showing, cut along its syntax.

use super::tree::{Node, Tree};
use crate::language::Language;

#[derive(Clone, Copy)]
pub enum Excerpt<'e> {
    /// The call of this name whose name stands on the line, or else any call there.
    Call(&'e str),
    /// The definition of this name that starts on the line, or else the first there, up to its body.
    Head(&'e str),
    /// The test around the line.
    Test,
}

/// Its lines lose the indentation of the first.
pub fn excerpt(text: &str, language: Language, line: u32, wanted: Excerpt) -> Option<String> {
    let tree = Tree::parse(text, language).ok()?;
    let around = tree.root().descendants().filter(|node| node.line() <= line && line <= node.end_line());
    let range = match wanted {
        Excerpt::Call(name) => {
            let calls: Vec<(Node, Node)> = around
                .filter_map(|node| Some((node, callee(node)?)))
                .filter(|(_, callee)| callee.end_line() == line)
                .collect();
            calls.iter().find(|(_, callee)| callee.text().ends_with(name)).or(calls.first())?.0.range()
        }
        Excerpt::Head(name) => {
            let is_definition = |node: &Node| node.field("body").is_some() || node.kind().ends_with("_signature");
            let here: Vec<Node> = around
                .filter(is_definition)
                .filter(|&node| node.field("name").unwrap_or(node).line() == line)
                .collect();
            let definition = here.iter().find(|node| node.field_text("name") == name).or(here.first())?;
            let end = definition.field("body").map_or(definition.range().end, |body| body.range().start);
            let start: usize = text.split_inclusive('\n').take(line as usize - 1).map(str::len).sum();
            end - text.get(start..end)?.trim_start().len()..end
        }
        Excerpt::Test => around.filter(|&node| is_test(node)).last()?.range(),
    };
    let before = text[..range.start].rsplit('\n').next()?;
    let indentation = &before[..before.len() - before.trim_start().len()];
    let lines = text[range].trim_end().lines().map(|line| line.strip_prefix(indentation).unwrap_or(line));
    Some(lines.collect::<Vec<_>>().join("\n"))
}

fn callee(node: Node) -> Option<Node> {
    match node.kind() {
        "call" | "call_expression" => node.field("function"),
        "new_expression" => node.field("constructor"),
        "jsx_opening_element" | "jsx_self_closing_element" => node.field("name"),
        _ => None,
    }
}

fn is_test(node: Node) -> bool {
    match node.kind() {
        "function_definition" => node.field_text("name").starts_with("test"),
        "call_expression" => matches!(node.field_text("function").split(['.', '(']).next(), Some("it" | "test")),
        _ => false,
    }
}
