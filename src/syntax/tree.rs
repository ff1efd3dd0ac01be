//! tree-sitter's trees, copied once into a flat array that is cheap to walk in any order.

use std::cell::RefCell;
use std::ops::{ControlFlow, Range};
use std::sync::OnceLock;

use tree_sitter::{ParseOptions, ParseState, Parser};

use crate::language::Language;

/// The deepest tree that is accepted. Walks recurse, so this bounds the stack.
const MAX_DEPTH: usize = 2000;

pub struct Tree<'s> {
    text: &'s str,
    /// In document order; a node's descendants follow it directly.
    nodes: Vec<Raw>,
    line_starts: Vec<u32>,
    grammar: &'static Grammar,
    pub has_errors: bool,
}

#[derive(Clone, Copy)]
pub struct Node<'t> {
    tree: &'t Tree<'t>,
    index: u32,
}

struct Raw {
    kind: u16,
    field: u16,
    start: u32,
    end: u32,
    /// The index after the last descendant.
    after: u32,
}

struct Grammar {
    language: tree_sitter::Language,
    /// Name and whether it is a named kind, by id. The last entry stands for errors.
    kinds: Vec<(String, bool)>,
    fields: Vec<String>,
}

/// Lets tree-sitter allocate through mimalloc, which shortens parsing.
///
/// # Safety
/// Call it before anything is parsed and before other threads start.
pub unsafe fn use_fast_allocator() {
    use libmimalloc_sys::{mi_calloc, mi_free, mi_malloc, mi_realloc};
    let allocator = tree_sitter::Allocator { malloc: mi_malloc, calloc: mi_calloc, realloc: mi_realloc, free: mi_free };
    // SAFETY: one allocator family, and the caller promises that tree-sitter holds no memory yet.
    unsafe { tree_sitter::set_allocator(Some(allocator)) };
}

impl<'s> Tree<'s> {
    pub fn parse(text: &'s str, language: Language) -> Result<Self, String> {
        let too_deep = || format!("nested more than {MAX_DEPTH} levels deep");
        if bracket_depth(text) > 2 * MAX_DEPTH {
            return Err(too_deep());
        }
        let grammar = Grammar::of(language);
        let parsed = parse_with_budget(text, grammar).ok_or("too many syntax errors to parse")?;
        let nodes = flatten(&parsed, grammar).ok_or_else(too_deep)?;
        let breaks = memchr::memchr_iter(b'\n', text.as_bytes()).map(|at| at as u32 + 1);
        Ok(Self {
            text,
            nodes,
            line_starts: std::iter::once(0).chain(breaks).collect(),
            grammar,
            has_errors: parsed.root_node().has_error(),
        })
    }

    pub fn root(&self) -> Node<'_> {
        Node { tree: self, index: 0 }
    }

    fn line_at(&self, offset: u32) -> u32 {
        self.line_starts.partition_point(|&start| start <= offset) as u32
    }
}

impl<'t> Node<'t> {
    pub fn kind(self) -> &'t str {
        &self.tree.grammar.kinds[self.raw().kind as usize].0
    }

    pub fn text(self) -> &'t str {
        self.tree.text.get(self.range()).unwrap_or_default()
    }

    pub fn range(self) -> Range<usize> {
        self.raw().start as usize..self.raw().end as usize
    }

    pub fn line(self) -> u32 {
        self.tree.line_at(self.raw().start)
    }

    pub fn end_line(self) -> u32 {
        self.tree.line_at(self.raw().end.saturating_sub(1).max(self.raw().start))
    }

    /// Named children, without comments and the backslashes that join lines.
    pub fn children(self) -> impl Iterator<Item = Node<'t>> {
        self.all_children().filter(|child| child.is_named() && !matches!(child.kind(), "comment" | "line_continuation"))
    }

    pub fn first_child(self) -> Option<Node<'t>> {
        self.children().next()
    }

    pub fn child_of_kind(self, kind: &str) -> Option<Node<'t>> {
        self.children().find(|child| child.kind() == kind)
    }

    pub fn field(self, name: &str) -> Option<Node<'t>> {
        self.fields(name).next()
    }

    pub fn fields(self, name: &str) -> impl Iterator<Item = Node<'t>> {
        self.all_children().filter(move |child| child.field_name() == name)
    }

    /// The text of a field, empty if it is missing.
    pub fn field_text(self, name: &str) -> &'t str {
        self.field(name).map_or("", Node::text)
    }

    pub fn field_name(self) -> &'t str {
        &self.tree.grammar.fields[self.raw().field as usize]
    }

    /// Whether a keyword or sign is among the direct children.
    pub fn has_token(self, token: &str) -> bool {
        self.all_children().any(|child| !child.is_named() && child.kind() == token)
    }

    /// This node and all below it, in document order.
    pub fn descendants(self) -> impl Iterator<Item = Node<'t>> {
        (self.index..self.raw().after).map(move |index| Node { index, ..self })
    }

    /// The source text before this node.
    pub fn preceding_text(self) -> &'t str {
        self.tree.text.get(..self.range().start).unwrap_or_default()
    }

    pub fn all_children(self) -> impl Iterator<Item = Node<'t>> {
        let at = move |index| (index < self.raw().after).then_some(Node { index, ..self });
        std::iter::successors(at(self.index + 1), move |child| at(child.raw().after))
    }

    fn is_named(self) -> bool {
        self.tree.grammar.kinds[self.raw().kind as usize].1
    }

    fn raw(self) -> &'t Raw {
        &self.tree.nodes[self.index as usize]
    }
}

impl Grammar {
    fn of(language: Language) -> &'static Self {
        static GRAMMARS: [OnceLock<Grammar>; 4] = [const { OnceLock::new() }; 4];
        GRAMMARS[language as usize].get_or_init(|| {
            let language = tree_sitter::Language::new(match language {
                Language::Python => tree_sitter_python::LANGUAGE,
                Language::JavaScript => tree_sitter_javascript::LANGUAGE,
                Language::TypeScript => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
                Language::Tsx => tree_sitter_typescript::LANGUAGE_TSX,
            });
            let kind = |id| (language.node_kind_for_id(id).unwrap_or_default().into(), language.node_kind_is_named(id));
            let kinds = (0..language.node_kind_count() as u16).map(kind).chain([("ERROR".into(), true)]).collect();
            let field = |id| language.field_name_for_id(id).unwrap_or_default().into();
            let fields = std::iter::once(String::new()).chain((1..=language.field_count() as u16).map(field)).collect();
            Self { language, kinds, fields }
        })
    }
}

/// Counts brackets in strings too, so it only serves to refuse the absurd before parsing.
fn bracket_depth(text: &str) -> usize {
    let (mut depth, mut deepest) = (0usize, 0);
    for byte in text.bytes() {
        depth = (depth + usize::from(matches!(byte, b'(' | b'[' | b'{')))
            .saturating_sub(usize::from(matches!(byte, b')' | b']' | b'}')));
        deepest = deepest.max(depth);
    }
    deepest
}

/// The budget counts parser steps, not time, so that the same file always gets the same answer.
fn parse_with_budget(text: &str, grammar: &Grammar) -> Option<tree_sitter::Tree> {
    thread_local!(static PARSER: RefCell<Parser> = RefCell::new(Parser::new()));
    let mut steps_left = 1000 + text.len() / 8;
    let mut spend = |_: &ParseState| {
        steps_left = steps_left.saturating_sub(1);
        if steps_left == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    PARSER.with_borrow_mut(|parser| {
        parser.set_language(&grammar.language).ok()?;
        let mut read = |offset, _| text.as_bytes().get(offset..).unwrap_or_default();
        parser.parse_with_options(&mut read, None, Some(ParseOptions::new().progress_callback(&mut spend)))
    })
}

fn flatten(tree: &tree_sitter::Tree, grammar: &Grammar) -> Option<Vec<Raw>> {
    let mut nodes: Vec<Raw> = Vec::with_capacity(tree.root_node().descendant_count());
    let mut open = Vec::new();
    let mut cursor = tree.walk();
    loop {
        let node = cursor.node();
        let kind = node.kind_id().min(grammar.kinds.len() as u16 - 1);
        let (name, named) = &grammar.kinds[kind as usize];
        if *named || !matches!(name.as_str(), "(" | ")" | "[" | "]" | "{" | "}" | "," | "." | ":" | ";") {
            let field = cursor.field_id().map_or(0, |id| id.get());
            let (start, end) = (node.start_byte() as u32, node.end_byte() as u32);
            nodes.push(Raw { kind, field, start, end, after: nodes.len() as u32 + 1 });
            if *named && cursor.goto_first_child() {
                open.push(nodes.len() - 1);
                if open.len() > MAX_DEPTH {
                    return None;
                }
                continue;
            }
        }
        while !cursor.goto_next_sibling() {
            let Some(parent) = open.pop() else { return Some(nodes) };
            nodes[parent].after = nodes.len() as u32;
            cursor.goto_parent();
        }
    }
}
