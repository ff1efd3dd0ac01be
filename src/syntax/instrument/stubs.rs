//! Members that fill in TypeScript's abstract classes, of which a running program knows nothing.

use serde_json::{Value as Json, json};

use crate::syntax::tree::Node;

/// By class: each member's name, and its text for the probe and for a test.
pub fn of_abstract_classes(root: Node) -> Json {
    let classes = root.descendants().filter(|node| node.kind() == "abstract_class_declaration");
    let members = |class: Node| {
        let members =
            class.field("body").into_iter().flat_map(Node::children).filter(|member| member.has_token("abstract"));
        (class.field_text("name").to_owned(), members.map(stub).collect())
    };
    Json::Object(classes.map(members).collect())
}

fn stub(member: Node) -> Json {
    let declared = member.field("return_type").or(member.field("type")).map_or("", Node::text);
    let declared = declared.trim_start_matches(':').trim();
    let promised = declared.strip_prefix("Promise<").and_then(|inner| inner.strip_suffix('>'));
    let (value, cast) = match promised.unwrap_or(declared) {
        "number" => ("3", ""),
        "string" => ("\"alpha\"", ""),
        "boolean" => ("true", ""),
        "void" | "" => ("undefined", ""),
        list if list.ends_with("[]") || list.starts_with("Array<") => ("[]", ""),
        _ => ("undefined", " as never"),
    };
    let name = member.field_text("name");
    let written = |value: &str| match (member.kind(), promised) {
        ("abstract_method_signature", _) if member.has_token("get") => format!("get {name}() {{ return {value}; }}"),
        ("abstract_method_signature", Some(_)) => format!("async {name}() {{ return {value}; }}"),
        ("abstract_method_signature", None) => format!("{name}() {{ return {value}; }}"),
        _ => format!("{name} = {value};"),
    };
    json!({"name": name, "plain": written(value), "typed": written(&format!("{value}{cast}"))})
}
