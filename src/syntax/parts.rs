//! A file's top-level statements, each with the names that it mentions and when.

use std::collections::BTreeSet;

use super::facts::Name;
use super::tree::{Node, Tree};
use crate::language::Language;

/// Decorators that keep what they are given nowhere but in their result.
const PLAIN_DECORATORS: &str = "overload wraps lru_cache cache contextmanager asynccontextmanager dataclass final \
    total_ordering runtime_checkable unique fixture parametrize skip skipif xfail filterwarnings patch";
/// Classes that do not keep a list of their subclasses.
const PLAIN_BASES: &str = "object str int float dict list set tuple Exception Warning Enum IntEnum StrEnum Flag \
    NamedTuple TypedDict Protocol Generic ABC TestCase";
/// These can reach any name at all.
const EVALUATORS: &str = "globals eval exec modules __dict__";

#[derive(Debug, Default)]
pub struct Part {
    /// Set for a definition that no code can reach but by this name.
    pub name: Option<Name>,
    /// Its text without the bodies of its functions: all that can run when the file is loaded.
    pub frame: String,
    pub text: String,
    /// The words of the code that runs when the file is loaded.
    pub eager: BTreeSet<Name>,
    pub lazy: BTreeSet<Name>,
    /// The imported names that it uses as a whole. From a module among them, anything can be taken.
    pub handled: BTreeSet<Name>,
    /// The names that it imports or exports under another name. `*` stands for a whole module.
    pub aliases: Vec<(Name, Name)>,
    /// Whether it may use any name without spelling it.
    pub is_reflective: bool,
}

/// `None` if the file has a syntax error.
pub fn parts(text: &str, language: Language) -> Option<Vec<Part>> {
    let tree = Tree::parse(text, language).ok()?;
    let root = tree.root();
    let bindings = root.descendants().filter(|node| is_import(*node));
    let imported: BTreeSet<&str> = bindings
        .flat_map(Node::descendants)
        .filter(|identifier| identifier.kind() == "identifier")
        .map(Node::text)
        .collect();
    let part = |statement: Node| {
        let mut part = Part { name: plain_name(statement), text: statement.text().into(), ..Part::default() };
        let mut bodies = Vec::new();
        part.read(statement, part.name.is_none(), &imported, &mut bodies);
        part.frame.clone_from(&part.text);
        for body in bodies.iter().rev().map(|body| body.range()) {
            part.frame.replace_range(body.start - statement.range().start..body.end - statement.range().start, "");
        }
        part
    };
    root.descendants().all(|node| node.kind() != "ERROR").then(|| root.children().map(part).collect())
}

impl Part {
    /// `bodies` gets those of the outermost functions.
    fn read<'t>(&mut self, node: Node<'t>, is_eager: bool, imported: &BTreeSet<&str>, bodies: &mut Vec<Node<'t>>) {
        if is_import(node) {
            return self.aliases.extend(node.descendants().filter_map(alias));
        }
        let is_prose =
            node.first_child().is_some_and(|first| first.kind() == "string" && !first.text().contains(">>>"));
        if node.kind() == "expression_statement" && (is_prose || node.text().starts_with("__all__")) {
            return;
        }
        let is_name =
            matches!(node.kind(), "identifier" | "shorthand_property_identifier" | "attribute" | "member_expression");
        if is_name
            && !matches!(node.field_name(), "object" | "attribute")
            && node.text().split('.').next().is_some_and(|root_name| imported.contains(root_name))
        {
            self.handled.insert(last_name(node).into());
        }
        if node.kind() == "subscript_expression" {
            self.handled.insert(node.field_text("object").into());
        }
        self.is_reflective |= node.kind() == "identifier" && has(EVALUATORS, node.text());
        if node.first_child().is_none() || node.kind() == "string_content" {
            let words = node.text().split(|c: char| !c.is_alphanumeric() && c != '_' && c != '$');
            return if is_eager { &mut self.eager } else { &mut self.lazy }.extend(words.map(Name::from));
        }
        let is_within_body = bodies.last().is_some_and(|body| body.range().contains(&node.range().start));
        for child in node.children() {
            let is_body = self.name.is_some() && !is_within_body && is_function(node) && child.field_name() == "body";
            bodies.extend(is_body.then_some(child));
            let runs = matches!(child.kind(), "call" | "call_expression" | "new_expression" | "decorator");
            self.read(child, !is_body && !is_within_body && (is_eager || runs), imported, bodies);
        }
    }
}

fn plain_name(statement: Node) -> Option<Name> {
    let mut decorators = statement.children().filter(|child| child.kind() == "decorator");
    let is_plain = |node: Node| {
        node.first_child().is_some_and(|callee| has(PLAIN_DECORATORS, last_name(callee)))
            && !["autouse", "name="].iter().any(|word| node.text().contains(word))
    };
    if !decorators.all(is_plain) || statement.has_token("default") {
        return None;
    }
    let mut definition = statement.field("definition").or(statement.field("declaration")).unwrap_or(statement);
    if definition.kind() == "lexical_declaration" && definition.children().count() == 1 {
        definition =
            definition.first_child().filter(|declarator| declarator.field("value").is_some_and(is_function))?;
    } else if !is_function(definition) && !matches!(definition.kind(), "class_definition" | "class_declaration") {
        return None;
    }
    let is_plain_base = |base: Node| has(PLAIN_BASES, last_name(base)) || last_name(base).ends_with("Error");
    let mut bases = definition.field("superclasses").into_iter().flat_map(Node::children);
    // Python and pytest call these unasked.
    let name = Some(definition.field_text("name"))
        .filter(|plain| !plain.starts_with("__") && !plain.starts_with("pytest_"))?;
    (bases.all(is_plain_base) && definition.child_of_kind("decorator").is_none()).then(|| name.into())
}

fn alias(node: Node) -> Option<(Name, Name)> {
    match node.kind() {
        "namespace_import" | "namespace_export" => Some(("*".into(), node.first_child()?.text().into())),
        _ => Some((last_name(node.field("name")?).into(), node.field("alias")?.text().into())),
    }
}

fn is_import(node: Node) -> bool {
    matches!(node.kind(), "import_statement" | "import_from_statement" | "export_clause" | "namespace_export")
}

fn is_function(node: Node) -> bool {
    node.field("body").is_some() && (node.kind().contains("function") || node.kind() == "method_definition")
}

/// `b`, for `a.b`, `a.b(c)` and `a.b[c]`.
fn last_name(node: Node<'_>) -> &str {
    let head = node.field("function").unwrap_or(node).text().split('[').next().unwrap_or_default();
    head.rsplit('.').next().unwrap_or_default()
}

fn has(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}
