//! The chunks that have vectors, and the nearest ones to a query.

use std::sync::OnceLock;

use rustc_hash::{FxHashMap, FxHashSet};

use super::distance::dot;
use super::halves::{Halves, Pair, scale};
use super::hnsw::Hnsw;
use super::{Place, best};

pub struct Vectors {
    pub halves: Halves,
    /// Sorted by place.
    chunks: Vec<Chunk>,
    graph: OnceLock<Option<Shortcut>>,
}

struct Chunk {
    place: Place,
    pair: Pair,
    rows: [u32; 2],
    /// One over the length of the halves' sum.
    text_factor: f32,
}

/// What is looked for. A text is compared with the sum of a chunk's halves, and code half to half.
#[derive(Clone, Copy)]
pub enum Sought<'a> {
    Text(&'a [i8]),
    Code([&'a [i8]; 2]),
}

struct Shortcut {
    graph: Hnsw,
    /// A point of the graph that is missing here is a tombstone.
    live: FxHashMap<Pair, Vec<u32>>,
    /// The chunks that are newer than the graph.
    recent: Vec<u32>,
}

impl Vectors {
    /// Takes those of `chunks` that have both halves. They come in the order of their places.
    pub fn new(halves: Halves, chunks: impl Iterator<Item = (Place, Pair)>) -> Self {
        let unit = scale(halves.dimensions()).powi(2);
        let chunk = |(place, pair)| {
            let rows = halves.rows_of(pair)?;
            let cosine = dot(halves.row(rows[0]), halves.row(rows[1])) as f32 / unit;
            Some(Chunk { place, pair, rows, text_factor: (2.0 + 2.0 * cosine).max(0.1).sqrt().recip() })
        };
        Self { chunks: chunks.filter_map(chunk).collect(), halves, graph: OnceLock::new() }
    }

    pub fn len(&self) -> usize {
        self.chunks.len()
    }

    pub fn is_empty(&self) -> bool {
        self.chunks.is_empty()
    }

    /// Each distinct vector once.
    pub fn pairs(&self) -> Vec<Pair> {
        let mut seen = FxHashSet::default();
        self.chunks.iter().map(|chunk| chunk.pair).filter(|pair| seen.insert(*pair)).collect()
    }

    /// From now on `nearest` goes through the graph that `load` gives, if it gives one.
    pub fn use_graph<E>(&self, load: impl FnOnce() -> Result<Option<Hnsw>, E>) -> Result<(), E> {
        if self.graph.get().is_none() {
            let shortcut = load()?.map(|graph| {
                let known: FxHashSet<Pair> = graph.pairs.iter().copied().collect();
                let (mut live, mut recent) = (FxHashMap::<Pair, Vec<u32>>::default(), Vec::new());
                for (chunk, at) in self.chunks.iter().zip(0..) {
                    if known.contains(&chunk.pair) {
                        live.entry(chunk.pair).or_default().push(at)
                    } else {
                        recent.push(at)
                    }
                }
                Shortcut { graph, live, recent }
            });
            _ = self.graph.set(shortcut);
        }
        Ok(())
    }

    /// The vector of a symbol's first chunk.
    pub fn of(&self, place: Place) -> Option<Sought<'_>> {
        Some(Sought::Code(self.chunks_of(place).first()?.rows.map(|row| self.halves.row(row))))
    }

    /// The cosine of a symbol's nearest chunk.
    pub fn similarity(&self, sought: Sought, place: Place) -> Option<f32> {
        self.chunks_of(place).iter().map(|chunk| self.cosine(sought, chunk)).reduce(f32::max)
    }

    /// The nearest symbols that `accept` lets through, best first.
    pub fn nearest(&self, sought: Sought, limit: usize, accept: impl Fn(Place) -> bool) -> Vec<(Place, f32)> {
        if let Some(Some(Shortcut { graph, live, recent })) = self.graph.get() {
            let whole = match sought {
                Sought::Text(half) => half.repeat(2),
                Sought::Code(halves) => halves.concat(),
            };
            let near =
                graph.near(&whole, limit * graph.pairs.len() / live.len().max(1)).filter_map(|pair| live.get(&pair));
            let near: Vec<&Chunk> =
                near.flatten().map(|&at| &self.chunks[at as usize]).filter(|chunk| accept(chunk.place)).collect();
            // A narrow filter leaves too few, and then only a scan finds the rest.
            if near.len() >= limit {
                let recent = recent.iter().map(|&at| &self.chunks[at as usize]).filter(|chunk| accept(chunk.place));
                let mut candidates: Vec<&Chunk> = near.into_iter().chain(recent).collect();
                candidates.sort_by_key(|chunk| chunk.place);
                return self.rank(sought, candidates.into_iter(), limit);
            }
        }
        self.rank(sought, self.chunks.iter().filter(|chunk| accept(chunk.place)), limit)
    }

    fn rank<'a>(&self, sought: Sought, chunks: impl Iterator<Item = &'a Chunk>, limit: usize) -> Vec<(Place, f32)> {
        let mut scored: Vec<(Place, f32)> = Vec::new();
        for chunk in chunks {
            let cosine = self.cosine(sought, chunk);
            match scored.last_mut() {
                Some((place, best)) if *place == chunk.place => *best = best.max(cosine),
                _ => scored.push((chunk.place, cosine)),
            }
        }
        best(scored, limit)
    }

    fn cosine(&self, sought: Sought, chunk: &Chunk) -> f32 {
        let [name, body] = chunk.rows.map(|row| self.halves.row(row));
        let ([first, second], factor) = match sought {
            Sought::Text(half) => ([half, half], chunk.text_factor),
            Sought::Code(halves) => (halves, 0.5),
        };
        (dot(first, name) + dot(second, body)) as f32 * factor / scale(name.len()).powi(2)
    }

    fn chunks_of(&self, place: Place) -> &[Chunk] {
        let rest = &self.chunks[self.chunks.partition_point(|chunk| chunk.place < place)..];
        &rest[..rest.partition_point(|chunk| chunk.place == place)]
    }
}
