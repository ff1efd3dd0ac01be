//! The pipeline that keeps the index fresh, and the questions that it answers. Knows no terminal.

mod affected;
mod calls;
mod classes;
mod configs;
mod context;
mod deps;
mod effects;
mod embed;
mod export;
mod hidden_loads;
mod hooks;
mod impact;
mod literal;
mod mentions;
mod names;
mod prose;
mod ranking;
mod refresh;
mod routes;
mod search;
mod snapshot;
mod tested;
mod texts;
mod ties;
mod unused;
mod watch;
mod whole;

use std::sync::{Arc, Mutex, OnceLock};

pub use affected::Affected;
pub use calls::{Call, CallOptions, Calls};
pub use context::{
    Brief, CallSite, Consumer, Context, KGDependencyContext, KGSimilarCodeContext, Mock, OutsideCall, SimilarSnippet,
    Source,
};
pub use deps::Deps;
pub use export::{Export, ExportedCall, ExportedSymbol};
pub use impact::Impact;
pub use literal::{Argument, Literal};
pub use routes::{Route, Routes};
pub use search::{Hit, Hits, SearchOptions};
use serde::Serialize;
pub(crate) use snapshot::Snapshot;
pub use ties::CallKind;
pub use unused::{Unused, UnusedSymbol};
pub use watch::Watcher;

use crate::error::{Error, Result};
use crate::locked;
use crate::progress::{Progress, Silent};
use crate::project::{Project, Skipped};
use crate::search::Embedder;
use crate::store::{Store, VectorStore};

/// A project's graph and search index. Every answer is for the files as they are at the call.
pub struct Index {
    project: Project,
    store: Store,
    /// `None` for an index of one file, which is in memory.
    vectors: Option<VectorStore>,
    only: Option<String>,
    progress: Arc<dyn Progress>,
    loaded: Mutex<Option<Arc<snapshot::Loaded>>>,
    embedder: OnceLock<Embedder>,
    loading_model: Mutex<()>,
    /// Set for an index that answers many questions.
    watcher: Option<Watcher>,
}

#[derive(Debug, Default, Clone)]
pub struct UpdateOptions {
    /// The folder or file to embed; empty for the whole project.
    pub scope: String,
    pub no_embed: bool,
    pub include_tests: bool,
    /// Start from nothing.
    pub full: bool,
}

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct Stats {
    pub files: usize,
    pub nodes: u64,
    pub edges: u64,
    pub vectors: usize,
    pub dimensions: usize,
    pub model: Option<String>,
    pub bytes: u64,
    pub skipped: Vec<Skipped>,
}

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct Updated {
    #[serde(flatten)]
    pub stats: Stats,
    pub parsed: usize,
    pub embedded: usize,
    /// How many the model read for those chunks.
    pub tokens: usize,
}

impl Index {
    pub fn open(project: Project) -> Result<Self> {
        let state = project.state_dir()?;
        let vectors = Some(VectorStore::new(&state));
        Ok(Self { vectors, ..Self::new(project, Store::File(state.join("index.redb"))) })
    }

    /// An index that knows nothing but the file at `path`, and stores nothing.
    pub fn of_one_file(project: Project, path: &str) -> Result<Self> {
        Ok(Self { only: Some(path.into()), ..Self::new(project, Store::in_memory()?) })
    }

    fn new(project: Project, store: Store) -> Self {
        let (loaded, embedder, loading_model) = Default::default();
        Self {
            project,
            store,
            vectors: None,
            only: None,
            progress: Arc::new(Silent),
            loaded,
            embedder,
            loading_model,
            watcher: None,
        }
    }

    pub fn with_progress(self, progress: Arc<dyn Progress>) -> Self {
        Self { progress, ..self }
    }

    /// Prepares for many questions: changes are learnt from the system instead of by a walk, and search uses HNSW.
    pub fn kept_warm(self) -> Result<Self> {
        Ok(Self { watcher: Some(Watcher::new(&self.project)?), ..self })
    }

    pub fn project(&self) -> &Project {
        &self.project
    }

    /// Brings the graph up to date, and then the vectors.
    pub fn update(&self, options: &UpdateOptions) -> Result<Updated> {
        if options.full {
            self.discard()?;
        }
        let tokens_read = || self.embedder.get().map_or(0, Embedder::tokens_read);
        let before = tokens_read();
        self.query(|snapshot| {
            let embedded = if options.no_embed { 0 } else { self.embed_scope(snapshot, options)? };
            Ok(Updated {
                stats: self.stats_of(snapshot)?,
                parsed: snapshot.parsed,
                embedded,
                tokens: tokens_read() - before,
            })
        })
    }

    pub fn stats(&self) -> Result<Stats> {
        self.query(|snapshot| self.stats_of(snapshot))
    }

    /// The id of the symbol that an id, or a dotted suffix of one, names.
    pub fn symbol_id(&self, symbol: &str) -> Result<String> {
        self.query(|snapshot| snapshot.id(snapshot.symbol(symbol)?))
    }

    /// Whether an argument that may be a path or a symbol is a path.
    pub(crate) fn is_path(&self, name: &str) -> bool {
        let looks_so = name.contains('/') || crate::Language::of_indexed(name).is_some();
        !name.contains("::") && (looks_so || self.project.root().join(name).exists())
    }

    /// Answers from a fresh snapshot. If the stored index turns out damaged, it is built again first.
    pub(crate) fn query<T>(&self, answer: impl Fn(&Snapshot) -> Result<T>) -> Result<T> {
        match self.store.guarded(|| answer(&self.snapshot()?)) {
            Err(Error::Damaged(_)) => {
                self.store.writer()?.discard()?;
                self.forget();
                answer(&self.snapshot()?)
            }
            answered => answered,
        }
    }

    fn discard(&self) -> Result<()> {
        self.forget();
        self.store.writer()?.discard()?;
        self.vectors.iter().try_for_each(VectorStore::discard)
    }

    fn forget(&self) {
        *locked(&self.loaded) = None;
    }

    fn stats_of(&self, snapshot: &Snapshot) -> Result<Stats> {
        let files = &snapshot.catalog().files;
        let unparsed =
            files.iter().filter_map(|file| Some(Skipped { path: file.path.clone(), reason: file.skipped.clone()? }));
        let mut skipped: Vec<Skipped> = unparsed.chain(snapshot.unlisted().iter().cloned()).collect();
        skipped.sort();
        let parsed = || files.iter().filter(|file| file.skipped.is_none());
        let embedded = self.embedded(snapshot)?;
        Ok(Stats {
            files: parsed().count(),
            nodes: parsed().map(|file| u64::from(file.symbols)).sum(),
            edges: parsed().map(|file| u64::from(file.edges)).sum(),
            vectors: embedded.as_ref().map_or(0, |stored| stored.vectors.len()),
            dimensions: embedded.as_ref().map_or(0, |stored| 2 * stored.vectors.halves.dimensions()),
            model: embedded.map(|stored| stored.meta.model.clone()),
            bytes: self.store.bytes() + self.vectors.as_ref().map_or(0, VectorStore::bytes),
            skipped,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_in_a_query_leaves_a_sound_index_alone() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("aqe.toml"), "").unwrap();
        std::fs::write(folder.path().join("m.py"), "def f(): pass").unwrap();
        let open = || Index::open(Project::discover(folder.path()).unwrap()).unwrap();
        let parsed = || open().query(|snapshot| Ok(snapshot.parsed)).unwrap();
        assert_eq!(parsed(), 1);

        let faulty = open().query::<()>(|snapshot| {
            // A rebuilt index would have parsed the file again.
            assert_eq!(snapshot.parsed, 0);
            panic!("a fault in the answer")
        });

        assert!(matches!(faulty, Err(Error::Internal(message)) if message == "a fault in the answer"));
        assert_eq!(parsed(), 0);
    }
}
