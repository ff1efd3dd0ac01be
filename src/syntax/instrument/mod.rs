//! Source with counters, comparison logs and every mutant woven in, as insertions into its text.
//!
//! The result calls these globals, which a shim provides:
//!
//! | Call | Does |
//! |---|---|
//! | `_aqe_s(point)` | counts a statement |
//! | `_aqe_b(point, value)` | counts `point` if the value is true and the next point if not; returns the value |
//! | `_aqe_n(point, value)` | the same for "is not nullish" |
//! | `_aqe_i(point, iterable)` | counts a loop's entry, end, emptiness and repetition |
//! | `_aqe_l(site, value)`, `_aqe_r(site, value)` | log the two sides of a comparison; return the value |
//! | `_aqe_m(mutant)` | notes that the mutant was reached, and tells whether it is switched on |

mod phrases;
mod python;
mod python_match;
mod script;
mod signatures;
mod stubs;

use super::tree::{Node, Tree};
use crate::language::Language;

/// A mutant repeats the text that it changes, so very long expressions get none.
const MAX_MUTATED_BYTES: usize = 600;

#[derive(Debug, Default)]
pub struct Instrumented {
    pub text: String,
    /// For each line of `text`, counted from 0, the line of the source that it stems from.
    pub lines: Vec<u32>,
    /// In the order of the source.
    pub points: Vec<Point>,
    pub sites: Vec<Site>,
    pub mutants: Vec<Mutant>,
    /// Strings and numbers as written, by line.
    pub constants: Vec<(u32, Constant)>,
    /// The exception classes that are caught, as written, by line.
    pub caught: Vec<(u32, String)>,
    /// Of a script's functions, by the first point in each.
    pub signatures: std::collections::BTreeMap<usize, serde_json::Value>,
    /// The members that TypeScript keeps from tests.
    pub privates: Vec<String>,
    /// By the name of each abstract class, the members that a subclass needs.
    pub stubs: serde_json::Value,
    /// Whether a script has `import` or `export` statements.
    pub is_module: bool,
    /// Whether the parser has stumbled. It does on a few valid forms, too.
    pub has_errors: bool,
}

#[derive(Debug, Clone)]
pub struct Point {
    pub line: u32,
    pub kind: PointKind,
    /// What is so when it is reached, in words; may be empty.
    pub phrase: String,
    /// How many functions are around it.
    pub depth: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PointKind {
    Statement,
    Return,
    Raise,
    /// A branch as the language's usual coverage tool counts them.
    Branch,
    /// Worth a test, though no tool counts it.
    Detail,
}

/// A place where two values meet, which are logged in the order of evaluation.
#[derive(Debug, Clone)]
pub struct Site {
    pub line: u32,
    pub relation: Relation,
    /// The first operand, if it is a plain dotted name.
    pub subject: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Relation {
    Equal,
    Order,
    /// The first is looked for in the second.
    In,
    /// The second is looked for in the first.
    Has,
    Prefix,
    Suffix,
    /// A pattern, then a text.
    Matches,
    Instance,
    Attribute,
    /// The name of a type, as `typeof` gives it, on either side.
    TypeName,
    /// The second is turned into a number.
    Number,
}

#[derive(Debug, Clone)]
pub struct Mutant {
    pub line: u32,
    pub range: std::ops::Range<usize>,
    pub replacement: String,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Constant {
    Text(String),
    Number(String),
    Pattern(String),
}

/// `neighbours` are the texts in which the types that it names may be declared.
pub fn instrument(text: &str, language: Language, neighbours: &[(String, Language)]) -> Result<Instrumented, String> {
    super::with_deep_stacks(|| {
        let tree = Tree::parse(text, language)?;
        let others: Vec<Tree> =
            neighbours.iter().filter_map(|(text, language)| Tree::parse(text, *language).ok()).collect();
        let types = signatures::Types::new(std::iter::once(&tree).chain(&others));
        let mut weaver = Weaver {
            types,
            source: text,
            copied: 0,
            is_python: language.is_python(),
            functions: 0,
            out: Instrumented { lines: vec![1], ..Instrumented::default() },
        };
        if weaver.is_python {
            weaver.python(tree.root())
        } else {
            weaver.script(tree.root())
        }
        weaver.insert(text.len(), "");
        weaver.out.privates = signatures::private_members(tree.root());
        weaver.out.stubs = stubs::of_abstract_classes(tree.root());
        weaver.out.is_module =
            tree.root().children().any(|statement| matches!(statement.kind(), "import_statement" | "export_statement"));
        weaver.out.has_errors = tree.has_errors;
        Ok(weaver.out)
    })
}

impl PointKind {
    pub fn is_statement(self) -> bool {
        matches!(self, Self::Statement | Self::Return | Self::Raise)
    }
}

/// Insertions come in the order of the source, so the output is written in one pass.
struct Weaver<'s> {
    source: &'s str,
    types: signatures::Types<'s>,
    copied: usize,
    is_python: bool,
    /// How many functions are open.
    functions: u32,
    out: Instrumented,
}

impl Weaver<'_> {
    fn insert(&mut self, at: usize, text: &str) {
        let copied = self.source.get(self.copied..at).unwrap_or_default();
        let line = self.out.lines.last().copied().unwrap_or(1);
        let breaks = |text: &str| text.bytes().filter(|&byte| byte == b'\n').count();
        self.out.lines.extend((line + 1..).take(breaks(copied)));
        self.out.lines.extend(std::iter::repeat_n(line + breaks(copied) as u32, breaks(text)));
        self.out.text.push_str(copied);
        self.copied = self.copied.max(at);
        self.out.text.push_str(text);
    }

    fn visit(&mut self, node: Node) {
        if self.is_python { self.python(node) } else { self.script(node) }
    }

    fn visit_children(&mut self, node: Node) {
        node.children().for_each(|child| self.visit(child));
    }

    fn wrap(&mut self, node: Node, before: &str, after: &str, inside: impl FnOnce(&mut Self)) {
        self.insert(node.range().start, before);
        inside(self);
        self.insert(node.range().end, after);
    }

    /// Passes a node's value through a counter.
    fn through(&mut self, node: Node, counter: char, id: usize, inside: impl FnOnce(&mut Self)) {
        self.wrap(node, &format!(" (_aqe_{counter}({id}, ("), ")))", inside);
    }

    fn point(&mut self, node: Node, kind: PointKind, phrase: String) -> usize {
        self.out.points.push(Point { line: node.line(), kind, phrase, depth: self.functions });
        self.out.points.len() - 1
    }

    /// Two points: the value is true, and it is not.
    fn truth(&mut self, node: Node, kinds: [PointKind; 2], inside: impl FnOnce(&mut Self)) {
        let [holds, fails] = phrases::of(node);
        let first = self.point(node, kinds[0], holds);
        self.point(node, kinds[1], fails);
        self.through(node, 'b', first, inside);
    }

    fn condition(&mut self, node: Node, kind: PointKind) {
        let constants = if self.is_python { ["True", "False"] } else { ["true", "false"] };
        self.truth(node, [kind; 2], |this| this.mutate(node, &constants.map(String::from), |this| this.visit(node)));
    }

    /// Makes each replacement a mutant of the node.
    fn mutate(&mut self, node: Node, replacements: &[String], inside: impl FnOnce(&mut Self)) {
        let wanted = replacements.iter().filter(|replacement| {
            self.functions > 0 && replacement.len() <= MAX_MUTATED_BYTES && *replacement != node.text()
        });
        let mut before = String::from(" (");
        for replacement in wanted.collect::<Vec<_>>() {
            let id = self.out.mutants.len();
            before += &if self.is_python {
                format!("({replacement}) if _aqe_m({id}) else ")
            } else {
                format!("_aqe_m({id}) ? ({replacement}) : ")
            };
            self.out.mutants.push(Mutant { line: node.line(), range: node.range(), replacement: replacement.clone() });
        }
        if before.len() == 2 { inside(self) } else { self.wrap(node, &(before + "("), "))", inside) }
    }

    /// For a call such as `text.strip()`, a mutant without it, and a text that tells the two apart.
    fn without_text_method(&mut self, call: Node, inside: impl FnOnce(&mut Self)) {
        const TELLING: [(&str, &str); 3] = [
            ("encode", "café"),
            ("strip lstrip rstrip trim trimStart trimEnd", " alpha "),
            ("lower upper casefold toLowerCase toUpperCase", "Alpha"),
        ];
        let callee = call.field("function").filter(|_| call.field("arguments").is_some_and(|list| list.text() == "()"));
        let method =
            callee.and_then(|callee| callee.field("attribute").or(callee.field("property"))).map_or("", Node::text);
        let telling = TELLING.iter().find(|(names, _)| names.split(' ').any(|name| name == method));
        // Brackets would cut an optional chain short.
        let text = callee.and_then(|callee| callee.field("object")).filter(|_| !call.text().contains("?."));
        let Some((&(_, telling), text)) = telling.zip(text) else { return inside(self) };
        self.out.constants.push((call.line(), Constant::Text(telling.into())));
        self.mutate(call, &[text.text().into()], inside);
    }

    /// The node's text with its operator swapped for each that `table` pairs with it.
    fn swaps(&self, node: Node, operator: Option<Node>) -> Vec<String> {
        const TABLE: &str = "+:- -:+ *:/ /:* //:* %:* **:* +=:-= -=:+= *=:/= and:or or:and &&:|| ||:&& ??:&& ==:!= !=:== ===:!== !==:=== \
            <:<= <:> <=:< <=:>= >:>= >:< >=:> >=:<= is:is_not is_not:is in:not_in not_in:in ++:-- --:++";
        let Some(operator) = operator.filter(|sign| self.is_python || sign.kind() != "in") else { return Vec::new() };
        let (before, after) = (
            &self.source[node.range().start..operator.range().start],
            &self.source[operator.range().end..node.range().end],
        );
        let pairs = TABLE.split_whitespace().filter_map(|pair| pair.split_once(':'));
        pairs
            .filter(|(from, _)| from.replace('_', " ") == operator.kind())
            .map(|(_, to)| format!("{before} {} {after}", to.replace('_', " ")))
            .collect()
    }

    /// Visits `parts` of a node in order, logging two of them or of their children.
    fn compare(&mut self, relation: Relation, parts: &[Node], [first, second]: [Option<Node>; 2]) {
        let is_name = |text: &&str| text.chars().all(|c| c.is_alphanumeric() || "._".contains(c));
        let (site, subject) = (self.out.sites.len(), first.map(Node::text).filter(is_name).map(String::from));
        self.out.sites.push(Site { line: parts.first().map_or(0, |part| part.line()), relation, subject });
        for &part in parts {
            match [(first, 'l'), (second, 'r')]
                .iter()
                .find(|(side, _)| side.is_some_and(|side| side.range() == part.range()))
            {
                Some(&(_, side)) => self.through(part, side, site, |this| this.visit(part)),
                None => self.visit(part),
            }
        }
    }

    fn number(&mut self, node: Node) {
        self.out.constants.push((node.line(), Constant::Number(node.text().into())));
        let next = node
            .text()
            .parse::<i64>()
            .ok()
            .and_then(|number| number.checked_add(1))
            .map_or(format!("{} + 1", node.text()), |number| number.to_string());
        self.mutate(node, &[next], |_| {});
    }

    fn text_constant(&mut self, node: Node, value: Option<String>) {
        let is_empty = value.as_ref().is_some_and(String::is_empty);
        self.out.constants.extend(value.map(|text| (node.line(), Constant::Text(text))));
        let prefix = if self.is_python
            && node.text().split(['"', '\'']).next().is_some_and(|prefix| prefix.contains(['b', 'B']))
        {
            "b"
        } else {
            ""
        };
        self.mutate(node, &[format!("{prefix}\"{}\"", if is_empty { "x" } else { "" })], |_| {});
    }

    fn in_function(&mut self, inside: impl FnOnce(&mut Self)) {
        self.functions += 1;
        inside(self);
        self.functions -= 1;
    }
}

/// What a method does with its receiver and first argument, in either language.
fn method_relation(name: &str) -> Option<Relation> {
    Some(match name {
        "startswith" | "startsWith" | "removeprefix" => Relation::Prefix,
        "endswith" | "endsWith" | "removesuffix" => Relation::Suffix,
        "get" | "pop" | "has" | "includes" | "indexOf" | "lastIndexOf" | "index" | "find" | "rfind" | "count"
        | "split" | "rsplit" | "partition" | "rpartition" | "replace" | "replaceAll" | "remove" | "setdefault"
        | "strip" | "lstrip" | "rstrip" | "hasOwnProperty" => Relation::Has,
        "match" | "search" | "fullmatch" | "findall" | "finditer" | "test" | "exec" | "matchAll" => Relation::Matches,
        _ => return None,
    })
}
