//! One score from the words, the vectors and the graph.

use serde::{Deserialize, Serialize};

use super::Place;
use super::document::Entry;
use super::query::Query;
use crate::language::is_test_code;
use crate::paths;
use crate::syntax::SymbolKind;
use crate::words::words;

/// What a result loses for each better one in its file, up to the fourth.
const SAME_FILE: f32 = 0.035;

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    #[default]
    Hybrid,
    Semantic,
    Lexical,
}

/// What is known of one possible result.
#[derive(Clone, Copy)]
pub struct Candidate<'a> {
    pub place: Place,
    pub path: &'a str,
    pub entry: &'a Entry,
    /// BM25, as a share of the best.
    pub lexical: f32,
    /// The share of the query's terms that it has, by their rarity.
    pub matched: f32,
    /// The cosine as a share of the best, if there is a vector.
    pub semantic: Option<f32>,
    /// Whether it is top-level code that sets the variable which the query names.
    pub assigns_name: bool,
    pub prominence: Prominence,
}

/// What the code around a candidate says.
#[derive(Default, Clone, Copy)]
pub struct Prominence {
    /// How many other files use it.
    pub users: usize,
    /// The relevance of its most relevant caller, and that of the best three in its file.
    pub caller: f32,
    pub file: f32,
    /// How many candidates have its name, as overrides do.
    pub namesakes: usize,
}

impl Candidate<'_> {
    /// By its own text alone.
    pub fn relevance(&self) -> f32 {
        0.7 * self.semantic.unwrap_or(self.lexical) + 0.3 * self.lexical
    }
}

pub fn fuse(query: &Query, candidate: &Candidate) -> f32 {
    let Candidate { path, entry, lexical, matched, semantic, prominence, .. } = *candidate;
    let stem = path.rsplit_once('.').map_or(path, |(stem, _)| stem);
    let stem = stem.trim_end_matches("/__init__").trim_end_matches("/index");
    let [name, qualname, file, folder] =
        [entry.name(), &entry.qualname, paths::file_name(stem), paths::parent(stem)].map(|part| query.agreement(part));
    let is_predicate = words(entry.name()).next().is_some_and(|first| ["is", "has", "can", "should"].contains(&first));
    let is_class = matches!(entry.kind, SymbolKind::Class | SymbolKind::Object);
    let is_aside = !query.asks_for_tests && (is_test_code(path) || is_example(path));
    // Each has a weight for a description of one symbol, and one for a topic. docs/benchmarks.md tells their origin.
    let signals = [
        (0.83, 0.81, semantic.unwrap_or(lexical)),
        (0.39, 0.15, lexical),
        (0.25, 0.37, matched),
        (0.16, 0.36, name.of_name),
        (0.05, 0.0, name.has_phrase.into()),
        (0.1, 0.0, name.starts_alike.into()),
        (0.18, 0.26, qualname.of_query),
        (0.0, 0.6, file.of_query),
        (0.1, 0.07, folder.of_query),
        (0.22, 0.15, (is_predicate && query.asks_whether).into()),
        (-0.13, -0.08, (is_predicate && !query.asks_whether).into()),
        (0.0, 0.04, (prominence.users as f32).ln_1p()),
        (0.04, 0.0, prominence.caller),
        (0.17, 0.04, prominence.file),
        (-0.07, -0.05, (prominence.namesakes as f32).ln()),
        (-0.01, -0.03, (entry.length as f32).ln_1p()),
        (-0.09, -0.08, is_class.into()),
        (0.16, 0.16, (is_class && query.names_a_thing).into()),
        (-0.26, -0.26, (!entry.kind.is_function() && query.names_an_action).into()),
        (-0.16, 0.12, (entry.kind == SymbolKind::Module).into()),
        (-0.1, -0.07, (entry.kind == SymbolKind::Method).into()),
        (-0.25, -0.23, (entry.kind == SymbolKind::Function && entry.qualname.contains('.')).into()),
        (-0.45, -0.45, is_aside.into()),
    ];
    let weighed = signals.iter().map(|(one, topic, signal)| (one + (topic - one) * query.breadth) * signal);
    let score = weighed.sum::<f32>().max(0.0) / 2.0;
    let names_it = |name: &str, qualname: &str| {
        qualname == name || qualname.strip_suffix(name).is_some_and(|owner| owner.ends_with('.'))
    };
    let weight = if !query.asks_for_tests && is_test_code(path) { 0.5 } else { 1.0 };
    match query.name {
        Some(name) if names_it(name, &entry.qualname) => score + 3.0 * weight,
        Some(name) if candidate.assigns_name || names_it(&bare(name), &bare(&entry.qualname)) => score + 1.5 * weight,
        _ => score,
    }
}

/// A name without what only marks it as internal, and without case.
pub(super) fn bare(name: &str) -> String {
    name.split('.').map(|part| part.trim_start_matches(['$', '_', '#'])).collect::<Vec<_>>().join(".").to_lowercase()
}

/// Each further result from one file counts for a little less, so that the list shows several places to look.
pub fn spread(mut ranked: Vec<(Place, f32)>) -> Vec<(Place, f32)> {
    let mut counts = rustc_hash::FxHashMap::default();
    for ((file, _), score) in &mut ranked {
        let better = counts.entry(*file).or_insert(0u8);
        *score = (*score - SAME_FILE * f32::from(*better)).max(0.0);
        *better = (*better + 1).min(4);
    }
    ranked
}

fn is_example(path: &str) -> bool {
    path.split('/')
        .any(|folder| matches!(folder, "example" | "examples" | "docs" | "benchmarks" | "fixtures" | "vendor"))
}
