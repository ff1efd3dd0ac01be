//! Weaves Python's `match`. To coverage.py a case is two branches, unless nothing can get past it.

use super::{Constant, PointKind, Relation, Site, Weaver, phrases};
use crate::syntax::python::string_value;
use crate::syntax::tree::Node;

/// Stands for a part of the subject that a pattern takes as it comes.
const ANYTHING: &str = "\"alpha\"";

impl Weaver<'_> {
    pub(super) fn python_match(&mut self, statement: Node) {
        statement.fields("subject").for_each(|subject| self.python(subject));
        let subject = statement.field("subject").map_or(String::new(), phrases::noun);
        let cases = statement.field("body").into_iter().flat_map(Node::children);
        cases.filter(|case| case.kind() == "case_clause").for_each(|case| self.python_case(case, &subject));
    }

    fn python_case(&mut self, case: Node, subject: &str) {
        let patterns: Vec<Node> = case.children().filter(|part| part.kind() == "case_pattern").collect();
        let guard = case.field("guard").and_then(Node::first_child);
        let is_sequence = patterns.len() > 1 || case.has_token(",");
        let body = case.field("consequence");
        if guard.is_none() && !is_sequence && patterns.iter().all(|&pattern| takes_anything(pattern)) {
            return body.into_iter().for_each(|body| self.python(body));
        }
        let strings = patterns.iter().flat_map(|pattern| pattern.descendants()).filter_map(string_value);
        self.out.constants.extend(strings.map(|text| (case.line(), Constant::Text(text))));
        let words = crate::words::words(patterns.first().map_or("", |pattern| pattern.text())).take(3);
        let pattern_name = words.collect::<Vec<_>>().join(" ").to_lowercase();
        let is_named = !subject.is_empty() && !pattern_name.is_empty();
        let phrase = if is_named { format!("{subject} matches {pattern_name}") } else { String::new() };
        let taken = self.point(case, PointKind::Branch, phrase);
        self.point(case, PointKind::Branch, String::new());
        let colon =
            patterns.last().and_then(|last| Some(last.range().end + self.source[last.range().end..].find(':')?));
        match (guard, colon) {
            (Some(guard), _) => self.through(guard, 'b', taken, |this| this.python_test(guard, true)),
            (None, Some(colon)) => self.insert(colon, &format!(" if _aqe_b({taken}, True)")),
            (None, None) => {}
        }
        body.into_iter().for_each(|body| self.python(body));

        // A case of our own follows. It counts the miss, logs what would have matched, and never matches itself.
        let wanted = match is_sequence {
            true => vec![(Relation::Equal, list_for(patterns.iter().copied()))],
            false => patterns.iter().flat_map(|&pattern| alternatives(pattern)).collect(),
        };
        let mut logs = String::new();
        for (relation, example) in wanted {
            let site = self.out.sites.len();
            self.out.sites.push(Site { line: case.line(), relation, subject: None });
            logs += &format!("_aqe_l({site}, _aqe_v), _aqe_r({site}, {example}), ");
        }
        let margin = case.preceding_text().rsplit('\n').next().unwrap_or_default();
        let miss = format!("\n{margin}case _aqe_v if _aqe_b({taken}, ({logs}False,)[-1]): pass");
        self.insert(case.range().end, &miss);
    }
}

fn takes_anything(pattern: Node) -> bool {
    match pattern.kind() {
        "dotted_name" => !pattern.text().contains('.'),
        "case_pattern" | "as_pattern" => pattern.text() == "_" || pattern.first_child().is_some_and(takes_anything),
        "union_pattern" => pattern.has_token("_") || pattern.children().any(takes_anything),
        "tuple_pattern" => is_bracketed(pattern) && pattern.children().any(takes_anything),
        _ => false,
    }
}

/// `(x)` is `x`, and no sequence.
fn is_bracketed(tuple: Node) -> bool {
    tuple.children().count() == 1 && !tuple.has_token(",")
}

/// What the subject may equal, or be an instance of, to match.
fn alternatives(pattern: Node) -> Vec<(Relation, String)> {
    match (pattern.kind(), pattern.first_child()) {
        ("case_pattern" | "as_pattern", Some(inner)) if !pattern.has_token("-") => alternatives(inner),
        ("tuple_pattern", Some(inner)) if is_bracketed(pattern) => alternatives(inner),
        ("union_pattern", _) => pattern.children().flat_map(alternatives).collect(),
        ("class_pattern", Some(class)) => vec![(Relation::Instance, class.text().into())],
        _ => vec![(Relation::Equal, example(pattern))],
    }
}

/// An expression whose value the pattern is likely to match.
fn example(pattern: Node) -> String {
    match (pattern.kind(), pattern.first_child()) {
        _ if takes_anything(pattern) => ANYTHING.into(),
        ("case_pattern", _) if pattern.has_token("-") => pattern.text().into(),
        ("case_pattern" | "as_pattern" | "union_pattern", Some(inner)) => example(inner),
        ("tuple_pattern", Some(inner)) if is_bracketed(pattern) => example(inner),
        ("list_pattern" | "tuple_pattern", _) => list_for(pattern.children()),
        ("dict_pattern", _) => {
            let entries = pattern.fields("key").zip(pattern.fields("value"));
            let entries = entries.map(|(key, value)| format!("{}: {}", example(key), example(value)));
            format!("{{{}}}", entries.collect::<Vec<_>>().join(", "))
        }
        ("class_pattern", Some(class)) => match class.text() {
            "int" => "2".into(),
            "float" => "1.5".into(),
            "list" | "dict" | "tuple" | "bool" | "bytes" => format!("{}()", class.text()),
            _ => ANYTHING.into(),
        },
        ("string" | "integer" | "float" | "true" | "false" | "none" | "dotted_name", _) => pattern.text().into(),
        _ => ANYTHING.into(),
    }
}

fn list_for<'t>(items: impl Iterator<Item = Node<'t>>) -> String {
    let fixed = items.filter(|item| !item.text().starts_with('*'));
    format!("[{}]", fixed.map(example).collect::<Vec<_>>().join(", "))
}
