//! A condition in words, for the names of tests.

use crate::syntax::tree::Node;
use crate::words::words;

const MAX_WORDS: usize = 3;

/// What is so when the condition holds, and when it does not. Empty where no few words say it.
pub fn of(node: Node) -> [String; 2] {
    let parts: Vec<Node> = node.children().collect();
    let operator = node.field("operator").or(node.field("operators")).map_or("", Node::kind);
    let both = |subject: String, [holds, fails]: [&str; 2], object: String| {
        [holds, fails].map(|verb| {
            if subject.is_empty() { String::new() } else { format!("{subject} {verb} {object}").trim().to_owned() }
        })
    };
    match (node.kind(), parts.as_slice()) {
        ("parenthesized_expression" | "await" | "await_expression", [inner]) => of(*inner),
        ("named_expression", [name, _]) => of(*name),
        ("not_operator", [inner]) => reversed(of(*inner)),
        ("unary_expression", [inner]) if operator == "!" => reversed(of(*inner)),
        ("comparison_operator" | "binary_expression", [left, right]) => verbs(operator)
            .filter(|_| !noun(*right).is_empty())
            .map(|verbs| both(noun(*left), verbs, noun(*right)))
            .unwrap_or_default(),
        ("call" | "call_expression", [callee, arguments]) => {
            let arguments: Vec<Node> = arguments.children().collect();
            let argument = |at: usize| arguments.get(at).map_or(String::new(), |argument| noun(*argument));
            let receiver = || callee.field("object").map_or(String::new(), noun);
            match noun(*callee).as_str() {
                "isinstance" | "issubclass" => both(argument(0), ["is", "is not"], argument(1)),
                "hasattr" => both(argument(0), ["has", "lacks"], argument(1)),
                "startswith" | "starts with" => both(receiver(), ["starts with", "does not start with"], argument(0)),
                "endswith" | "ends with" => both(receiver(), ["ends with", "does not end with"], argument(0)),
                "includes" | "has" => both(receiver(), ["has", "lacks"], argument(0)),
                "exists" => both(
                    if arguments.is_empty() { receiver() } else { argument(0) },
                    ["exists", "is missing"],
                    String::new(),
                ),
                "get" | "getattr" => {
                    both(argument(usize::from(callee.text() == "getattr")), ["is set", "is not set"], String::new())
                }
                "" => Default::default(),
                name => [name.into(), format!("not {name}")],
            }
        }
        _ if is_predicate(&noun(node)) => [noun(node), format!("not {}", noun(node))],
        _ => both(noun(node), ["is set", "is not set"], String::new()),
    }
}

/// A few words for a value: the last name that it spells, or its literal.
pub fn noun(node: Node) -> String {
    let spelled = match node.kind() {
        "attribute" | "member_expression" => node.children().last().map_or("", Node::text),
        "call" | "call_expression" if node.field_text("function") == "len" => {
            let measured = node.field("arguments").and_then(Node::first_child).map(noun).unwrap_or_default();
            return format!("{measured} length").trim().into();
        }
        "subscript" | "subscript_expression" if node.children().last().is_some_and(|key| key.kind() == "string") => {
            node.children().last().map_or("", Node::text)
        }
        "call"
        | "call_expression"
        | "subscript"
        | "subscript_expression"
        | "parenthesized_expression"
        | "tuple"
        | "unary_expression" => {
            return node.first_child().map(noun).unwrap_or_default();
        }
        "string" if node.text().len() == 2 => "empty",
        "identifier" | "string" | "integer" | "number" | "none" | "null" | "undefined" | "true" | "false" => {
            node.text()
        }
        _ => "",
    };
    let words: Vec<&str> = words(spelled).filter(|word| word.is_ascii()).collect();
    if words.len() > MAX_WORDS { String::new() } else { words.join(" ").to_lowercase() }
}

fn is_predicate(name: &str) -> bool {
    ["is ", "has ", "use ", "allow ", "should ", "can "].iter().any(|start| name.starts_with(start))
}

fn verbs(operator: &str) -> Option<[&'static str; 2]> {
    Some(match operator {
        "==" | "===" | "is" | "instanceof" => ["is", "is not"],
        "!=" | "!==" | "is not" => ["is not", "is"],
        "<" => ["is below", "is at least"],
        ">=" => ["is at least", "is below"],
        ">" => ["is above", "is at most"],
        "<=" => ["is at most", "is above"],
        "in" => ["is in", "is not in"],
        "not in" => ["is not in", "is in"],
        _ => return None,
    })
}

fn reversed([holds, fails]: [String; 2]) -> [String; 2] {
    [fails, holds]
}
