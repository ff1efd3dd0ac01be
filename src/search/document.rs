//! A file cut along its syntax tree: each symbol with the lines that no inner symbol has.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::halves::Pair;
use super::lexical::Postings;
use super::terms::Term;
use crate::syntax::{Expr, ExprId, FileFacts, MODULE, Name, Symbol, SymbolKind};
use crate::words::words;

/// The model sees this many distinct words of a body at once. A longer body gets further chunks.
const WORDS_PER_CHUNK: usize = 40;
/// Tables of data go on without saying anything new.
const MAX_CHUNKS: usize = 12;
/// A remainder with fewer new words than this is not worth a chunk.
const MIN_WORDS: usize = 8;

/// What search needs to know of a symbol.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Entry {
    pub qualname: Name,
    pub kind: SymbolKind,
    pub line: u32,
    pub end_line: u32,
    /// In terms.
    pub length: u32,
    #[serde(with = "postcard::fixint::le")]
    name_view: u64,
    body_views: Vec<[u8; 8]>,
}

/// A text for the model, under its hash.
pub struct View {
    pub key: u64,
    pub text: String,
}

pub struct Document {
    /// One for each of the file's symbols, in their order.
    pub entries: Vec<Entry>,
    pub postings: Postings,
    pub views: Vec<View>,
}

impl Entry {
    pub fn name(&self) -> &str {
        self.qualname.rsplit('.').next().unwrap_or_default()
    }

    /// The two views of each chunk: what it is called, and what it does.
    pub fn chunks(&self) -> impl Iterator<Item = Pair> {
        self.body_views.iter().map(|&body| [self.name_view, u64::from_le_bytes(body)])
    }
}

impl Document {
    pub fn new(path: &str, text: &str, facts: &FileFacts) -> Self {
        let mut document = Self { entries: Vec::new(), postings: Postings::default(), views: Vec::new() };
        let mut postings = Vec::new();
        let mut counts = FxHashMap::default();
        let stem = path.rsplit_once('.').map_or(path, |(stem, _)| stem);
        for ((symbol, lines), id) in facts.symbols.iter().zip(own_lines(text, facts)).zip(0..=u16::MAX) {
            let bodies = body_views(symbol, &lines, &mut counts);
            if !bodies.is_empty() {
                for (text, weight) in [(stem, 1), (symbol.qualname.as_str(), 2), (symbol.name(), 1)] {
                    words(text).filter_map(Term::of).for_each(|term| *counts.entry(term).or_default() += weight);
                }
                counts.insert(Term::defining(symbol.name()), 1);
            }
            if symbol.kind == SymbolKind::Module {
                counts.extend(variables(facts).map(|name| (Term::defining(name), 1)));
            }
            let entry = Entry {
                qualname: symbol.qualname.clone(),
                kind: symbol.kind,
                line: symbol.line,
                end_line: symbol.end_line,
                length: counts.values().sum(),
                name_view: document.add_view(name_view(stem, symbol, facts)),
                body_views: bodies.into_iter().map(|body| document.add_view(body).to_le_bytes()).collect(),
            };
            document.entries.push(entry);
            postings.extend(counts.drain().map(|(term, count)| (term, id, count)));
        }
        document.postings = Postings::new(postings);
        document
    }

    fn add_view(&mut self, text: String) -> u64 {
        let key = xxh3_64(text.as_bytes());
        self.views.push(View { key, text });
        key
    }
}

/// The top-level names that are neither imports, aliases nor symbols.
fn variables(facts: &FileFacts) -> impl Iterator<Item = &str> {
    let is_own = |&value: &ExprId| {
        let start = if let Expr::Attr(base, _) = *facts.expr(value) { base } else { value };
        !matches!(facts.expr(start), Expr::Module(_) | Expr::Imported(_) | Expr::Def(_) | Expr::Var(_))
    };
    facts
        .vars
        .iter()
        .filter(move |var| var.owner == MODULE && var.values.iter().all(is_own))
        .map(|var| facts.str(var.name))
}

fn own_lines<'t>(text: &'t str, facts: &FileFacts) -> Vec<Vec<&'t str>> {
    let lines: Vec<&str> = text.lines().collect();
    let mut owners = vec![0; lines.len()];
    // Inner symbols come after the outer ones.
    for (id, symbol) in facts.symbols.iter().enumerate().skip(1) {
        for &(first, last) in &symbol.spans {
            owners.iter_mut().take(last as usize).skip(first as usize - 1).for_each(|owner| *owner = id);
        }
    }
    let mut owned = vec![Vec::new(); facts.symbols.len()];
    let is_import = |line: &str| ["import ", "from "].iter().any(|start| line.starts_with(start));
    for (line, owner) in lines.iter().zip(owners).filter(|(line, _)| !line.is_empty() && !is_import(line)) {
        owned[owner].push(*line);
    }
    for (symbol, own) in facts.symbols.iter().zip(&mut owned).skip(1).filter(|(_, own)| own.is_empty()) {
        own.extend(lines.get(symbol.line as usize - 1));
    }
    owned
}

/// The body's distinct words after the name: signs and repeats would use up the model's time and tell it little.
fn body_views(symbol: &Symbol, lines: &[&str], counts: &mut FxHashMap<Term, u32>) -> Vec<String> {
    let mut fresh = Vec::new();
    for word in lines.iter().flat_map(|line| words(line)) {
        let Some(term) = Term::of(word) else { continue };
        let count = counts.entry(term).or_default();
        *count += 1;
        if *count == 1 && !word.as_bytes()[0].is_ascii_digit() {
            fresh.push(word);
        }
    }
    let chunks = fresh.chunks(WORDS_PER_CHUNK).take(MAX_CHUNKS).enumerate();
    let view = |(at, body): (usize, &[&str])| {
        let name = words(symbol.name()).filter(|_| at > 0);
        let is_worth_it = body.len() >= MIN_WORDS || (at == 0 && symbol.kind != SymbolKind::Module);
        is_worth_it.then(|| name.chain(body.iter().copied()).collect::<Vec<_>>().join(" "))
    };
    let views: Vec<String> = chunks.filter_map(view).collect();
    if views.is_empty() && symbol.kind != SymbolKind::Module { vec![symbol.name().into()] } else { views }
}

fn name_view(stem: &str, symbol: &Symbol, facts: &FileFacts) -> String {
    let place = stem.rsplit('/').filter(|part| !matches!(*part, "__init__" | "index" | "src" | "lib")).take(2);
    let params =
        symbol.params.iter().map(|param| facts.str(param.name)).filter(|name| !matches!(*name, "self" | "cls"));
    let parts = [symbol.qualname.as_str()].into_iter().chain(params.take(3)).chain(place);
    let mut view = parts.flat_map(words).collect::<Vec<_>>().join(" ");
    if !symbol.doc.is_empty() {
        view = format!("{view}. {}", symbol.doc);
    }
    view
}
