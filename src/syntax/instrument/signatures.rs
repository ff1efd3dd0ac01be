//! The parameters of JavaScript and TypeScript functions with their types, which no running program knows.
//! They are written as the JSON of `src/generate/api.rs`, since the probe passes them on.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value as Json, json};

use crate::language::Language;
use crate::syntax::script::string_value;
use crate::syntax::tree::{Node, Tree};

const MAX_DEPTH: usize = 6;

/// The named types that annotations can refer to.
pub struct Types<'t> {
    declared: BTreeMap<&'t str, Node<'t>>,
    /// By where each implementation starts, the signatures without a body that stand before it.
    overloads: BTreeMap<usize, Vec<Node<'t>>>,
    /// Whether every name in the type at hand was understood.
    is_exact: std::cell::Cell<bool>,
}

impl<'t> Types<'t> {
    /// Of two with one name, the earlier tree's counts.
    pub fn new(trees: impl Iterator<Item = &'t Tree<'t>>) -> Self {
        let is_type = |node: &Node| {
            matches!(
                node.kind(),
                "interface_declaration" | "type_alias_declaration" | "enum_declaration" | "type_parameter"
            )
        };
        let trees: Vec<&Tree> = trees.collect();
        let declared = trees
            .iter()
            .rev()
            .flat_map(|tree| tree.root().descendants().filter(is_type))
            .map(|declaration| (declaration.field_text("name"), declaration));
        Self {
            declared: declared.collect(),
            overloads: trees.first().map(|tree| overloads(tree.root())).unwrap_or_default(),
            is_exact: true.into(),
        }
    }

    pub fn signature(&self, function: Node, comment: &str) -> Json {
        let params = self.params(function, comment);
        let overload = |&signature: &Node| {
            let mut own = self.params(signature, "");
            own.iter_mut().zip(&params).for_each(|(own, implemented)| own["name"] = implemented["name"].clone());
            (own.len() <= params.len() && params.iter().all(|param| param["kind"] != "rest")).then_some(own)
        };
        let overloads: Vec<_> =
            self.overloads.get(&function.range().start).into_iter().flatten().filter_map(overload).collect();
        json!({
            "line": function.line(),
            "params": params,
            "overloads": overloads,
            "returns": self.of(function.field("return_type"), MAX_DEPTH),
            "is_hidden": function.child_of_kind("accessibility_modifier").is_some_and(|modifier| modifier.text() != "public"),
            "needs_dom": function.descendants().any(|descendant| matches!(descendant.kind(), "jsx_element" | "jsx_self_closing_element")),
        })
    }

    fn params(&self, function: Node, comment: &str) -> Vec<Json> {
        let listed =
            function.field("parameters").into_iter().flat_map(Node::children).chain(function.field("parameter"));
        let listed =
            listed.filter(|parameter| parameter.field_text("pattern") != "this" && parameter.kind() != "decorator");
        listed.enumerate().map(|(at, parameter)| self.param(parameter, at, comment)).collect()
    }

    fn param(&self, node: Node, at: usize, comment: &str) -> Json {
        let pattern = node.field("pattern").or(node.field("left")).unwrap_or(node);
        let (default, is_rest) = (node.field("value").or(node.field("right")), pattern.kind() == "rest_pattern");
        let name = match pattern.kind() {
            "identifier" | "rest_pattern" => pattern.text().trim_start_matches('.').to_owned(),
            _ if at == 0 => "options".into(),
            _ => format!("options{at}"),
        };
        self.is_exact.set(
            node.field("type").is_some()
                || default.is_some_and(|value| matches!(value.kind(), "string" | "number" | "true" | "false")),
        );
        let documented = documented(comment, &name);
        let declared = match (node.field("type"), &documented) {
            (Some(annotation), _) => self.of(Some(annotation), MAX_DEPTH),
            (None, Some((written, _))) => self.of_text(written),
            (None, None) => default.map_or(json!("any"), of_default),
        };
        let declared = if is_rest { declared.get("list").cloned().unwrap_or(json!("any")) } else { declared };
        // JavaScript lets a caller leave out anything, and much code counts on that for its later parameters.
        let is_loose = !node.kind().ends_with("_parameter") && at > 0;
        let is_optional = default.is_some()
            || node.kind() == "optional_parameter"
            || documented.map_or(is_loose && name.starts_with("opt"), |tag| tag.1);
        json!({"name": name, "kind": if is_rest { "rest" } else { "positional" }, "type": declared, "optional": is_optional, "is_exact": self.is_exact.get()})
    }

    fn of_text(&self, written: &str) -> Json {
        let code =
            format!("type T = {};", written.replace(".<", "<").replace('*', "any").trim_matches(['?', '!', '=', '.']));
        let Ok(tree) = Tree::parse(&code, Language::TypeScript) else { return json!("any") };
        self.of(tree.root().first_child().and_then(|alias| alias.field("value")), MAX_DEPTH)
    }

    fn unknown(&self) -> Json {
        self.is_exact.set(false);
        json!("any")
    }

    fn of(&self, node: Option<Node>, depth: usize) -> Json {
        let Some(node) = node.filter(|_| depth > 0) else { return self.unknown() };
        let inner = |node: Node| self.of(Some(node), depth);
        match node.kind() {
            "type_annotation" | "parenthesized_type" | "readonly_type" | "optional_type" | "constraint" => {
                self.of(node.first_child(), depth)
            }
            "predefined_type" | "type_identifier" | "nested_type_identifier" => self.named(node.text(), &[], depth),
            "generic_type" => self.named(
                node.field_text("name"),
                &node.field("type_arguments").into_iter().flat_map(Node::children).collect::<Vec<_>>(),
                depth,
            ),
            "literal_type" if matches!(node.text(), "null" | "undefined") => json!(node.text()),
            "literal_type" => node
                .first_child()
                .and_then(literal)
                .map_or_else(|| self.unknown(), |written| json!({"literal": written})),
            "array_type" => json!({"list": self.of(node.first_child(), depth - 1)}),
            "tuple_type" => json!({"tuple": node.children().map(inner).collect::<Json>()}),
            "union_type" => {
                let options = node
                    .children()
                    .map(inner)
                    .flat_map(|option| option["union"].as_array().cloned().unwrap_or(vec![option]));
                json!({"union": options.collect::<Json>()})
            }
            "intersection_type" => self.merged(node.children().map(inner)),
            "function_type" | "method_signature" | "call_signature" => {
                json!({"callable": self.of(node.field("return_type"), depth - 1)})
            }
            "type_predicate" | "type_predicate_annotation" => json!("bool"),
            "object_type" | "interface_body" => self.record(node, depth),
            _ => self.unknown(),
        }
    }

    fn named(&self, name: &str, arguments: &[Node], depth: usize) -> Json {
        let argument = |at: usize| self.of(arguments.get(at).copied(), depth - 1);
        match name {
            "string" | "String" => json!("str"),
            "number" | "Number" => json!("float"),
            "boolean" | "Boolean" => json!("bool"),
            "void" | "undefined" => json!("undefined"),
            "any" | "unknown" => json!("any"),
            "Buffer" | "Uint8Array" => json!("bytes"),
            "Function" | "function" => json!({"callable": "any"}),
            "object" | "Object" => json!({"map": ["str", "any"]}),
            "Array" | "array" | "ReadonlyArray" | "Iterable" | "ArrayLike" => json!({"list": argument(0)}),
            "Set" | "ReadonlySet" => json!({"set": argument(0)}),
            "Promise" | "PromiseLike" => json!({"promise": argument(0)}),
            "Iterator" | "IterableIterator" => json!({"iterator": argument(0)}),
            "AsyncIterable" | "AsyncIterableIterator" => json!({"asynciterator": argument(0)}),
            "Record" if arguments.first().is_some_and(|key| key.text() == "string") => {
                json!({"map": ["str", argument(1)]})
            }
            "Readonly" => argument(0),
            "Partial" | "Pick" | "Omit" | "Required" | "NonNullable" | "Exclude" => {
                let mut whole = argument(0);
                self.is_exact.set(self.is_exact.get() && name == "Partial");
                let fields = whole.get_mut("record").and_then(Json::as_array_mut).filter(|_| name == "Partial");
                fields.into_iter().flatten().for_each(|field| field[2] = true.into());
                whole
            }
            "Date" | "Error" | "RegExp" | "URL" | "Map" | "AbortSignal" => {
                self.is_exact.set(self.is_exact.get() && name != "Map");
                json!({"class": ["globalThis", name]})
            }
            _ => self.declaration(name, depth - 1),
        }
    }

    fn declaration(&self, name: &str, depth: usize) -> Json {
        let Some(&node) = self.declared.get(name) else {
            self.is_exact.set(false);
            // The probe finds out whether it is an exported class.
            return json!({"class": ["", name]});
        };
        match node.kind() {
            "type_alias_declaration" => self.of(node.field("value"), depth),
            "interface_declaration" => {
                let bases = node.child_of_kind("extends_type_clause").into_iter().flat_map(Node::children);
                self.merged(bases.chain(node.field("body")).map(|part| self.of(Some(part), depth)))
            }
            "enum_declaration" => {
                self.is_exact.set(false);
                let members = node.field("body").into_iter().flat_map(Node::children).enumerate();
                json!({"union": members.map(|(at, member)| json!({"literal": member.field("value").and_then(literal).unwrap_or(at.into())})).collect::<Json>()})
            }
            _ => {
                self.is_exact.set(false);
                self.of(node.field("constraint"), depth)
            }
        }
    }

    fn record(&self, body: Node, depth: usize) -> Json {
        if let Some(special) =
            body.children().find(|child| matches!(child.kind(), "index_signature" | "call_signature"))
        {
            self.is_exact.set(self.is_exact.get() && body.children().count() == 1 && !special.text().contains(" in "));
            return if special.kind() == "call_signature" {
                self.of(Some(special), depth)
            } else {
                json!({"map": ["str", self.of(special.field("type"), depth - 1)]})
            };
        }
        let field = |node: Node| {
            let declared =
                self.of(if node.kind() == "method_signature" { Some(node) } else { node.field("type") }, depth - 1);
            json!([node.field_text("name").trim_matches(['"', '\'']), declared, node.has_token("?")])
        };
        json!({"record": body.children().filter(|child| child.field("name").is_some()).map(field).collect::<Json>()})
    }

    fn merged(&self, parts: impl Iterator<Item = Json>) -> Json {
        let parts: Vec<Json> = parts.collect();
        self.is_exact.set(self.is_exact.get() && parts.iter().all(|part| part.get("record").is_some()));
        let fields: Vec<Json> = parts.iter().filter_map(|part| part["record"].as_array()).flatten().cloned().collect();
        if fields.is_empty() { parts.last().cloned().unwrap_or(json!("any")) } else { json!({"record": fields}) }
    }
}

fn overloads(root: Node) -> BTreeMap<usize, Vec<Node>> {
    let (mut found, mut waiting) = (BTreeMap::new(), Vec::<Node>::new());
    for node in root.descendants() {
        match node.kind() {
            "function_signature" | "method_signature" => waiting.push(node),
            "class_body" => waiting.clear(),
            "function_declaration" | "method_definition" => {
                waiting.retain(|signature| signature.field_text("name") == node.field_text("name"));
                found.insert(node.range().start, std::mem::take(&mut waiting));
            }
            _ => {}
        }
    }
    found
}

/// The names of the members that TypeScript keeps from tests.
pub fn private_members(root: Node) -> Vec<String> {
    let is_private =
        |node: &Node| node.child_of_kind("accessibility_modifier").is_some_and(|modifier| modifier.text() != "public");
    root.descendants()
        .filter(is_private)
        .filter_map(|descendant| descendant.field("name").or(descendant.field("pattern")))
        .map(|identifier| identifier.text().into())
        .collect()
}

/// A parameter's type in a JSDoc comment, and whether it is optional.
fn documented(comment: &str, name: &str) -> Option<(String, bool)> {
    static PARAM: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?s)@param\s+\{([^@]*?)\}\s+(\[?)([\w$.]+)").expect("valid"));
    let found = PARAM.captures_iter(comment).find(|tag| &tag[3] == name)?;
    Some((found[1].replace("\n *", "\n"), !found[2].is_empty() || found[1].ends_with('=')))
}

fn of_default(value: Node) -> Json {
    match value.kind() {
        "string" | "template_string" => json!("str"),
        "number" => json!("float"),
        "true" | "false" => json!("bool"),
        "array" => json!({"list": "any"}),
        "object" => json!({"map": ["str", "any"]}),
        _ => json!("any"),
    }
}

fn literal(node: Node) -> Option<Json> {
    if node.kind() == "string" {
        string_value(node).map(Json::from)
    } else {
        serde_json::from_str::<Json>(node.text()).ok().filter(|parsed| !parsed.is_f64())
    }
}
