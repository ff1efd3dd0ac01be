//! The tables of `index.redb`. All but the first two are keyed by a file's path.

use serde::{Deserialize, Serialize};

use super::{Batch, Table};
use crate::graph::{Key, Links, Outline, Web};
use crate::project::Stamp;
use crate::search::{Entry, Postings};
use crate::syntax::FileFacts;

/// The key in tables that hold one value.
pub const ONLY: &str = "";
pub const INDEX_FORMAT: &str = env!("AQE_INDEX_FORMAT");

pub const FORMAT: Table<String> = Table::new("format");
pub const CATALOG: Table<Catalog> = Table::new("catalog");
pub const FACTS: Table<FileFacts> = Table::new("facts");
pub const OUTLINES: Table<Outline> = Table::new("outlines");
pub const SYMBOLS: Table<Vec<Entry>> = Table::new("symbols");
pub const POSTINGS: Table<Postings> = Table::new("postings");
pub const LINKS: Table<Links> = Table::new("links");
pub const WEBS: Table<Web> = Table::new("webs");
/// What linking the file read elsewhere, sorted.
pub const READS: Table<Vec<Key>> = Table::new("reads");

/// What the index was made from.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub struct Catalog {
    /// Differs between any two commits.
    pub generation: u64,
    pub settings: u64,
    /// Sorted by path.
    pub files: Vec<FileRecord>,
    pub configs: Vec<(String, Stamp)>,
    /// Settings files that resolution looked for and that the walk does not list.
    pub consulted: Vec<(String, Option<Stamp>)>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct FileRecord {
    pub path: String,
    pub stamp: Stamp,
    pub hash: u64,
    pub symbols: u32,
    pub edges: u32,
    /// Why the file counts as empty.
    pub skipped: Option<String>,
}

impl Catalog {
    pub fn position(&self, path: &str) -> Option<usize> {
        self.files.binary_search_by(|file| file.path.as_str().cmp(path)).ok()
    }
}

impl Batch {
    pub fn remove_file(&mut self, path: &str) {
        self.remove(&FACTS, path);
        self.remove(&OUTLINES, path);
        self.remove(&SYMBOLS, path);
        self.remove(&POSTINGS, path);
        self.remove(&LINKS, path);
        self.remove(&WEBS, path);
        self.remove(&READS, path);
    }
}
