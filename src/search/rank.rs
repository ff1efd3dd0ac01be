//! One score from the words, the vectors and the graph.

use serde::{Deserialize, Serialize};

use super::document::Entry;
use super::terms::Term;
use crate::language::is_test_code;
use crate::syntax::SymbolKind;
use crate::words::words;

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
    let mut score = semantic.map_or(0.85 * lexical, |semantic| 0.7 * semantic + 0.3 * lexical);
    score += 0.08 * query.covers(entry.name()) + 0.01 * (users as f32).ln_1p();
    if entry.kind == SymbolKind::Module {
        score *= 0.9;
    }
    if !query.asks_for_tests && (is_test_code(path) || is_example(path)) {
        score *= 0.75;
    }
    let names_it = |name: &str, qualname: &str| {
        qualname == name || qualname.strip_suffix(name).is_some_and(|it| it.ends_with('.'))
    };
    match query.name {
        Some(name) if names_it(name, &entry.qualname) => score + 2.0,
        Some(name) if names_it(&name.to_lowercase(), &entry.qualname.to_lowercase()) => score + 1.0,
        _ => score,
    }
}

fn is_example(path: &str) -> bool {
    path.split('/')
        .any(|folder| matches!(folder, "example" | "examples" | "docs" | "benchmarks" | "fixtures" | "vendor"))
}
