//! One score from the words, the vectors and the graph.

use serde::{Deserialize, Serialize};

use super::Place;
use super::document::Entry;
use super::terms::Term;
use crate::language::is_test_code;
use crate::syntax::SymbolKind;
use crate::words::words;

const SAME_FILE: f32 = 0.93;

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    #[default]
    Hybrid,
    Semantic,
    Lexical,
}

pub struct Query<'a> {
    pub terms: Vec<Term>,
    /// The whole query, if it could be a symbol's name.
    pub name: Option<&'a str>,
    asks_for_tests: bool,
}

/// What is known of one possible result.
pub struct Candidate<'a> {
    pub path: &'a str,
    pub entry: &'a Entry,
    /// BM25, as a share of the best.
    pub lexical: f32,
    /// The cosine as a share of the best, if there is a vector.
    pub semantic: Option<f32>,
    /// How many other files use it.
    pub users: usize,
}

impl<'a> Query<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut terms: Vec<Term> = words(text).filter_map(Term::of).collect();
        terms.sort_unstable();
        terms.dedup();
        let name = Some(text.trim().trim_end_matches("()")).filter(|name| !name.contains(char::is_whitespace));
        let asks_for_tests = Term::of("test").is_some_and(|test| terms.contains(&test));
        Self { terms, name, asks_for_tests }
    }

    /// The term of the definitions that the query names.
    pub fn defining(&self) -> Option<Term> {
        Some(Term::defining(self.name?.rsplit(['.', ':']).next()?))
    }

    /// The share of the query's terms that `text` has.
    fn share_in(&self, text: &str) -> f32 {
        let terms: Vec<Term> = words(text).filter_map(Term::of).collect();
        self.terms.iter().filter(|term| terms.contains(term)).count() as f32 / self.terms.len().max(1) as f32
    }

    /// The share of the words in `text` that the query has.
    fn covers(&self, text: &str) -> f32 {
        let (all, found) = words(text)
            .filter_map(Term::of)
            .fold((0, 0), |(all, found), term| (all + 1, found + u32::from(self.terms.contains(&term))));
        found as f32 / all.max(1) as f32
    }
}

pub fn fuse(query: &Query, candidate: &Candidate) -> f32 {
    let Candidate { path, entry, lexical, semantic, users } = *candidate;
    let stem = path.rsplit_once('.').map_or(path, |(stem, _)| stem);
    let file = crate::paths::file_name(stem.trim_end_matches("/__init__").trim_end_matches("/index"));
    // A class or a module shares its words with the function that does the work, and a one-liner rarely does any.
    let signals = [
        (1.0, semantic.map_or(0.9 * lexical, |semantic| 0.7 * semantic + 0.37 * lexical)),
        (0.08, query.covers(entry.name())),
        (0.12, query.share_in(&entry.qualname)),
        (0.05, query.covers(file)),
        (0.01, (users as f32).ln_1p()),
        (0.03, (entry.length as f32).ln_1p()),
        (-0.1, f32::from(entry.kind == SymbolKind::Class)),
        (-0.18, f32::from(entry.kind == SymbolKind::Module)),
        (-0.09, f32::from(entry.end_line == entry.line)),
        (-0.04, f32::from(entry.name().starts_with('_'))),
    ];
    let mut score = signals.iter().map(|(weight, signal)| weight * signal).sum::<f32>().max(0.0);
    if !query.asks_for_tests && (is_test_code(path) || is_example(path)) {
        score *= 0.75;
    }
    let names_it = |name: &str, qualname: &str| {
        qualname == name || qualname.strip_suffix(name).is_some_and(|it| it.ends_with('.'))
    };
    let weight = if !query.asks_for_tests && is_test_code(path) { 0.5 } else { 1.0 };
    match query.name {
        Some(name) if names_it(name, &entry.qualname) => score + 3.0 * weight,
        Some(name) if names_it(&bare(name), &bare(&entry.qualname)) => score + 1.5 * weight,
        _ => score,
    }
}

/// A name without what only marks it as internal, and without case.
pub(super) fn bare(name: &str) -> String {
    name.split('.').map(|part| part.trim_start_matches(['$', '_', '#'])).collect::<Vec<_>>().join(".").to_lowercase()
}

/// Each further result from one file counts for a little less, so that the list shows several places to look.
pub fn spread(mut ranked: Vec<(Place, f32)>) -> Vec<(Place, f32)> {
    let mut shares = rustc_hash::FxHashMap::default();
    for ((file, _), score) in &mut ranked {
        let share = shares.entry(*file).or_insert(1.0);
        *score *= *share;
        *share *= SAME_FILE;
    }
    ranked
}

fn is_example(path: &str) -> bool {
    path.split('/')
        .any(|folder| matches!(folder, "example" | "examples" | "docs" | "benchmarks" | "fixtures" | "vendor"))
}
