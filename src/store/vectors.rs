//! `vectors.redb` and `hnsw.redb`. Apart from the graph, so that long embedding keeps no query waiting.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Batch, ONLY, Store, Table};
use crate::error::{Error, Result};
use crate::search::{Halves, SavedGraph};

const META: Table<VectorMeta> = Table::new("meta");
const PAGES: Table<Halves> = Table::new("pages");
const GRAPH: Table<SavedGraph> = Table::new("graph");

/// redb rounds a value up to a power of two, so a page stays just below one.
const PAGE_BYTES: usize = 64_000;

/// Which model made the vectors, and for what part of the project.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct VectorMeta {
    pub model: String,
    /// Changes with the model's files and with how they are used.
    pub fingerprint: u64,
    pub scopes: Vec<String>,
    pub include_tests: bool,
}

pub struct VectorStore {
    vectors: Store,
    graph: Store,
}

impl VectorStore {
    pub fn new(folder: &Path) -> Self {
        Self { vectors: Store::File(folder.join("vectors.redb")), graph: Store::File(folder.join("hnsw.redb")) }
    }

    /// As [`Store::guarded`], for both files.
    pub fn guarded<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        match self.vectors.guarded(work) {
            Err(fault @ Error::Internal(_)) => self.graph.check().and(Err(fault)),
            done => done,
        }
    }

    pub fn meta(&self) -> Result<Option<VectorMeta>> {
        self.vectors.read()?.map_or(Ok(None), |reader| reader.get(&META, ONLY))
    }

    /// Records what is to be embedded. Vectors of another model go.
    pub fn begin(&self, meta: &VectorMeta) -> Result<()> {
        let writer = self.vectors.writer()?;
        let known = writer.read()?.map_or(Ok(None), |reader| reader.get(&META, ONLY))?;
        let mut batch = Batch::default();
        batch.put(&META, ONLY, meta);
        match known {
            Some(known) if known == *meta => Ok(()),
            Some(known) if known.fingerprint == meta.fingerprint => writer.commit(batch),
            _ => self.graph.writer()?.discard().and_then(|()| writer.replace(batch)),
        }
    }

    pub fn load(&self) -> Result<Halves> {
        let mut all = Halves::default();
        if let Some(reader) = self.vectors.read()? {
            reader.scan(&PAGES, |_, page| all.extend(&page))?;
        }
        Ok(all)
    }

    /// Adds vectors, unless the model has changed meanwhile.
    pub fn add(&self, meta: &VectorMeta, halves: &Halves) -> Result<()> {
        let writer = self.vectors.writer()?;
        let known = writer.read()?.map_or(Ok(None), |reader| reader.get(&META, ONLY))?;
        if known.is_some_and(|known| known.fingerprint == meta.fingerprint) {
            writer.commit(pages(halves))
        } else {
            Ok(())
        }
    }

    /// Keeps only `halves`, with a graph over them.
    pub fn rewrite(&self, meta: &VectorMeta, halves: &Halves, graph: &SavedGraph) -> Result<()> {
        let mut batch = pages(halves);
        batch.put(&META, ONLY, meta);
        let writer = self.vectors.writer()?;
        writer.replace(batch)?;
        let mut batch = Batch::default();
        batch.put(&GRAPH, ONLY, graph);
        self.graph.writer()?.replace(batch)
    }

    pub fn graph(&self) -> Result<Option<SavedGraph>> {
        self.graph.read()?.map_or(Ok(None), |reader| reader.get(&GRAPH, ONLY))
    }

    pub fn discard(&self) -> Result<()> {
        self.vectors.writer()?.discard()?;
        self.graph.writer()?.discard()
    }

    pub fn bytes(&self) -> u64 {
        self.vectors.bytes() + self.graph.bytes()
    }
}

fn pages(halves: &Halves) -> Batch {
    let mut batch = Batch::default();
    for page in halves.split(PAGE_BYTES) {
        batch.put(&PAGES, &format!("{:016x}", page.digest()), &page);
    }
    batch
}
