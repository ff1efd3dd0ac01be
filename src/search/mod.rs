//! Finding code by its words and its meaning. Knows no database.

mod distance;
mod document;
mod embedder;
mod halves;
mod hnsw;
mod lexical;
mod query;
mod rank;
mod semantic;
mod snippet;
mod terms;

pub use document::{Document, Entry, View};
pub use embedder::Embedder;
pub use halves::{Halves, Pair, quantise};
pub use hnsw::{Hnsw, SavedGraph};
pub use lexical::{Lexicon, Postings};
pub use query::Query;
pub use rank::{Candidate, Mode, Prominence, fuse, spread};
pub use semantic::{Sought, Vectors};
pub use snippet::matching_lines;
pub use terms::Term;

/// A symbol: its file's position among the sorted paths, and its own in the file.
pub type Place = (u32, u32);

/// The `limit` highest scores, best first. Ties go by place, so that answers repeat.
pub fn best<T: Ord + Copy>(mut scored: Vec<(T, f32)>, limit: usize) -> Vec<(T, f32)> {
    let order = |a: &(T, f32), b: &(T, f32)| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0));
    if scored.len() > limit {
        scored.select_nth_unstable_by(limit, order);
        scored.truncate(limit);
    }
    scored.sort_unstable_by(order);
    scored
}
