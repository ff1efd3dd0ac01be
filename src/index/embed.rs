//! Keeps the vectors in step with the chunks.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use rustc_hash::FxHashSet;

use super::{Index, Snapshot, UpdateOptions};
use crate::assets::{self, Fetch, Model};
use crate::error::{Error, Result};
use crate::language::is_test_code;
use crate::locked;
use crate::paths;
use crate::search::{Document, Embedder, Halves, Hnsw, Pair, Place, SavedGraph, Vectors, View};
use crate::store::{VectorMeta, VectorStore};

/// Raise it when the same text and model would give another vector.
const VECTOR_FORMAT: u64 = 1;
/// The most work that a kill can lose.
const SAVE_EVERY: Duration = Duration::from_secs(1);
/// The HNSW graph is built again once tombstones and newer vectors are this share of it.
const MAX_STALE_SHARE: f32 = 0.1;

pub(super) struct Embedded {
    pub meta: VectorMeta,
    pub vectors: Vectors,
    /// The chunks that ought to have vectors and lack them.
    pub pending: Vec<(Place, Pair)>,
}

impl Index {
    /// The vectors as they are, or `None` if the project has none from the chosen model.
    pub(super) fn embedded(&self, snapshot: &Snapshot) -> Result<Option<Arc<Embedded>>> {
        let Some(meta) = self.with_vectors(VectorStore::meta)?.flatten() else { return Ok(None) };
        if self.model().is_ok_and(|model| fingerprint(&model) != meta.fingerprint) {
            return Ok(None);
        }
        let known = locked(&snapshot.loaded.embedded).clone();
        match known.filter(|known| known.meta == meta && known.pending.is_empty()) {
            Some(known) => Ok(Some(known)),
            None => assemble(snapshot, meta, self.with_vectors(VectorStore::load)?.unwrap_or_default()).map(Some),
        }
    }

    /// As [`Self::embedded`], after embedding what is pending for at most `limit`.
    pub(super) fn caught_up(&self, snapshot: &Snapshot, limit: Option<Duration>) -> Result<Option<Arc<Embedded>>> {
        match self.embedded(snapshot)? {
            Some(embedded) if !embedded.pending.is_empty() => {
                let embedder = self.embedder(Fetch::IfMissing)?;
                self.embed_pending(snapshot, &embedded, embedder, limit.map(|limit| Instant::now() + limit)).map(Some)
            }
            complete => Ok(complete),
        }
    }

    /// Embeds all that is in scope, renews the HNSW graph if need be, and tells how many chunks were embedded.
    pub(super) fn embed_scope(&self, snapshot: &Snapshot, options: &UpdateOptions) -> Result<usize> {
        let model = self.model()?;
        let known = self.with_vectors(VectorStore::meta)?.flatten();
        let mut scopes = known.as_ref().map_or(Vec::new(), |known| known.scopes.clone());
        if !scopes.iter().any(|scope| paths::is_within(&options.scope, scope)) {
            scopes.retain(|scope| !paths::is_within(scope, &options.scope));
            scopes.push(options.scope.clone());
        }
        let asked = options.include_tests || self.project.settings().index.include_tests;
        let include_tests = asked || known.is_some_and(|known| known.include_tests);
        let meta = VectorMeta { fingerprint: fingerprint(&model), model: model.name.clone(), scopes, include_tests };
        model.fetch(Fetch::IfDamaged, &*self.progress)?;
        assets::runtime(Fetch::IfDamaged, &*self.progress)?;
        self.with_vectors(|store| store.begin(&meta))?;
        let Some(before) = self.embedded(snapshot)? else { return Ok(0) };
        let after = self.caught_up(snapshot, None)?.unwrap_or(before.clone());
        self.renew_graph(&after)?;
        Ok(before.pending.len() - after.pending.len())
    }

    pub(super) fn use_graph(&self, vectors: &Vectors) -> Result<()> {
        vectors.use_graph(|| {
            self.with_vectors(VectorStore::graph)?
                .flatten()
                .map_or(Ok(None), |saved| Hnsw::load(saved, &vectors.halves))
        })
    }

    pub(super) fn embedder(&self, fetch: Fetch) -> Result<&Embedder> {
        let _loading = locked(&self.loading_model);
        if let Some(embedder) = self.embedder.get() {
            return Ok(embedder);
        }
        let model = self.model()?;
        model.fetch(fetch, &*self.progress)?;
        let embedder = Embedder::load(&assets::runtime(fetch, &*self.progress)?, &model.weights, &model.tokenizer)?;
        Ok(self.embedder.get_or_init(|| embedder))
    }

    pub(super) fn has_vectors(&self) -> bool {
        self.vectors.as_ref().is_some_and(|store| store.bytes() > 0)
    }

    fn model(&self) -> Result<Model> {
        Model::choose(self.project.settings().model.path.as_ref().map(|path| self.project.root().join(path)))
    }

    /// Damaged vectors are dropped, and the next `index` makes them again.
    fn with_vectors<T>(&self, work: impl Fn(&VectorStore) -> Result<T>) -> Result<Option<T>> {
        let Some(store) = &self.vectors else { return Ok(None) };
        match store.guarded(|| work(store)) {
            Err(Error::Damaged(_)) => {
                let meta = store.guarded(|| store.meta()).ok().flatten();
                store.discard()?;
                meta.iter().try_for_each(|meta| store.begin(meta))?;
                work(store).map(Some)
            }
            done => done.map(Some),
        }
    }

    fn embed_pending(
        &self,
        snapshot: &Snapshot,
        known: &Embedded,
        embedder: &Embedder,
        deadline: Option<Instant>,
    ) -> Result<Arc<Embedded>> {
        let mut halves = known.vectors.halves.clone();
        let views = missing_views(snapshot, known, deadline)?;
        let (next, (sender, results)) = (AtomicUsize::new(0), mpsc::channel());
        // A second session takes longer to open than a few texts take to embed.
        let threads = if deadline.is_some() { 1 } else { crate::cores().min(views.len().div_ceil(40)) };
        self.progress.start("Embedding", views.len() as u64);
        let saved = std::thread::scope(|scope| {
            for sender in std::iter::repeat_n(sender, threads) {
                let (next, views) = (&next, &views);
                scope.spawn(move || {
                    while let Some(view) = views.get(next.fetch_add(1, Ordering::Relaxed))
                        && deadline.is_none_or(|deadline| Instant::now() < deadline)
                        && !crate::process::is_stopping()
                        && sender.send(embedder.half(&view.text).map(|half| (view.key, half))).is_ok()
                    {
                    }
                });
            }
            let _finishing = crate::process::delay_stop();
            let mut results = results.into_iter().peekable();
            while results.peek().is_some() {
                let (mut fresh, started) = (Halves::default(), Instant::now());
                while let Some(result) = results.next_if(|_| fresh.is_empty() || started.elapsed() < SAVE_EVERY) {
                    result.map(|(key, half)| fresh.push(key, &half))?;
                    self.progress.advance(1);
                }
                self.with_vectors(|store| store.add(&known.meta, &fresh))?;
                halves.extend(&fresh);
            }
            Ok(())
        });
        self.progress.finish();
        saved.and_then(|()| assemble(snapshot, known.meta.clone(), halves))
    }

    fn renew_graph(&self, embedded: &Embedded) -> Result<()> {
        let pairs = embedded.vectors.pairs();
        let known = self.with_vectors(VectorStore::graph)?.flatten().map(|graph| FxHashSet::from_iter(graph.pairs));
        let is_fresh = |known: FxHashSet<Pair>| {
            let shared = pairs.iter().filter(|pair| known.contains(*pair)).count();
            (known.len() + pairs.len() - 2 * shared) as f32 <= MAX_STALE_SHARE * known.len() as f32
        };
        if known.is_some_and(is_fresh) {
            return Ok(());
        }
        let halves = Arc::new(embedded.vectors.halves.only(&pairs));
        self.progress.start("Building HNSW", pairs.len() as u64);
        let graph = SavedGraph::build(&halves, pairs, &*self.progress);
        self.progress.finish();
        let graph = graph?;
        self.with_vectors(|store| store.rewrite(&embedded.meta, &halves, &graph)).map(drop)
    }
}

fn fingerprint(model: &Model) -> u64 {
    model.fingerprint ^ VECTOR_FORMAT
}

fn assemble(snapshot: &Snapshot, meta: VectorMeta, halves: Halves) -> Result<Arc<Embedded>> {
    let is_wanted = |path: &str| {
        meta.scopes.iter().any(|scope| paths::is_within(path, scope)) && (meta.include_tests || !is_test_code(path))
    };
    let mut wanted = Vec::new();
    for (entries, file) in
        snapshot.entries()?.iter().zip(0..).filter(|&(_, file)| is_wanted(snapshot.path(file as usize)))
    {
        wanted.extend(
            entries.iter().zip(0..).flat_map(|(entry, symbol)| entry.chunks().map(move |pair| ((file, symbol), pair))),
        );
    }
    let pending = wanted.iter().copied().filter(|(_, pair)| !pair.iter().all(|&key| halves.has(key))).collect();
    let embedded = Arc::new(Embedded { meta, vectors: Vectors::new(halves, wanted.into_iter()), pending });
    *locked(&snapshot.loaded.embedded) = Some(embedded.clone());
    Ok(embedded)
}

/// The texts of the pending chunks. The index keeps only their hashes, so they are cut from the files again.
fn missing_views(snapshot: &Snapshot, known: &Embedded, deadline: Option<Instant>) -> Result<Vec<View>> {
    let keys = known.pending.iter().flat_map(|(_, pair)| *pair);
    let mut missing: FxHashSet<u64> = keys.filter(|&key| !known.vectors.halves.has(key)).collect();
    let mut views = Vec::new();
    for chunks in known.pending.chunk_by(|a, b| a.0.0 == b.0.0) {
        let file = chunks[0].0.0 as usize;
        let document = Document::new(snapshot.path(file), &snapshot.text(file), &snapshot.facts(file)?);
        views.extend(document.views.into_iter().filter(|view| missing.remove(&view.key)));
        // More than this cannot be embedded in the time that a query allows.
        if deadline.is_some() && views.len() > 500 {
            break;
        }
    }
    Ok(views)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::progress::Silent;

    /// The reference is the unquantised model in Python; see `scripts/reference_vectors.py`.
    #[test]
    fn vectors_match_the_reference_model() {
        let reference: Vec<(String, Vec<i64>, Vec<f32>)> =
            serde_json::from_str(include_str!("../../fixtures/reference-vectors.json")).unwrap();
        let model = Model::choose(None).unwrap();
        model.fetch(Fetch::IfDamaged, &Silent).unwrap();
        let embedder =
            Embedder::load(&assets::runtime(Fetch::IfDamaged, &Silent).unwrap(), &model.weights, &model.tokenizer)
                .unwrap();
        for (text, tokens, _) in &reference {
            assert_eq!(&embedder.tokens(text).unwrap(), tokens);
            let ours = embedder.embed(text).unwrap();
            for (other, _, vector) in &reference {
                let cosine: f32 = ours.iter().zip(vector).map(|(a, b)| a * b).sum();
                assert!(if other == text { cosine > 0.98 } else { cosine < 0.5 }, "{cosine} for {text} and {other}");
            }
        }
    }
}
