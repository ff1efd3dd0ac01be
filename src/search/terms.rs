//! Words as the lexical index knows them.

use std::cell::RefCell;

use compact_str::CompactString;
use rust_stemmers::{Algorithm, Stemmer};
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// The hash of a stem or of a whole name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Term(pub u32);

/// Words that nearly all code or all prose has.
const FILLER: &str = "self cls this def return if elif else for while in not and or is none null undefined true false \
    const let var function async await import from export as pass the a an of to it be";

const MAX_REMEMBERED: usize = 100_000;

impl Term {
    /// The term of a word, unless the word says nothing.
    pub fn of(word: &str) -> Option<Self> {
        thread_local!(static KNOWN: RefCell<FxHashMap<CompactString, Option<Term>>> = RefCell::default());
        KNOWN.with_borrow_mut(|known| {
            if let Some(term) = known.get(word) {
                return *term;
            }
            if known.len() >= MAX_REMEMBERED {
                known.clear();
            }
            let lower = word.to_lowercase();
            let is_filler = lower.len() < 2 || lower.len() > 40 || FILLER.split(' ').any(|filler| filler == lower);
            let term =
                (!is_filler).then(|| Self(xxh3_64(Stemmer::create(Algorithm::English).stem(&lower).as_bytes()) as u32));
            known.insert(word.into(), term);
            term
        })
    }

    /// The term that only the definitions of a name have.
    pub fn defining(name: &str) -> Self {
        Self(xxh3_64_with_seed(super::rank::bare(name).as_bytes(), 1) as u32)
    }
}
