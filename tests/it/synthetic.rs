//! Vectors with clusters, as those of code have, for testing and timing HNSW without a model.

use std::sync::Arc;

use aqe::search::{Halves, Hnsw, SavedGraph, Sought, Vectors, quantise};
use aqe::{Result, Silent};

const DIMENSIONS: usize = 384;
/// Embeddings fill far fewer dimensions than they have.
const FACTORS: usize = 48;

/// The same chunks twice: to scan, and to search through HNSW.
pub struct Synthetic {
    pub scanned: Vectors,
    pub with_graph: Vectors,
    pub queries: Vec<Vec<i8>>,
}

impl Synthetic {
    /// The graph is built first, and then `replaced` of the chunks give way to new ones.
    pub fn new(chunks: usize, replaced: usize) -> Result<Self> {
        let mut random = fastrand::Rng::with_seed(1);
        let mut noise = |length: usize| (0..length).map(|_| random.f32() - 0.5).collect::<Vec<f32>>();
        let (basis, topics): (Vec<_>, Vec<_>) =
            ((0..DIMENSIONS).map(|_| noise(FACTORS)).collect(), (0..chunks / 50).map(|_| noise(FACTORS)).collect());
        let mut near = |topic: usize| {
            let point: Vec<f32> = topics[topic % topics.len()]
                .iter()
                .zip(noise(FACTORS))
                .map(|(centre, off)| centre + 0.7 * off)
                .collect();
            let whole: Vec<f32> = basis.iter().map(|axis| axis.iter().zip(&point).map(|(a, b)| a * b).sum()).collect();
            let length = whole.iter().map(|it| it * it).sum::<f32>().sqrt();
            quantise(&whole.iter().map(|it| it / length).collect::<Vec<_>>())
        };
        let mut halves = Halves::default();
        (0..2 * (chunks + replaced)).for_each(|key| halves.push(key as u64, &near(key / 2)));
        let pair = |at: usize| [2 * at as u64, 2 * at as u64 + 1];
        let saved = SavedGraph::build(&Arc::new(halves.clone()), (0..chunks).map(pair).collect(), &Silent)?;
        let current =
            || Vectors::new(halves.clone(), (replaced..chunks + replaced).map(|at| ((at as u32, 0), pair(at))));
        let with_graph = current();
        with_graph.use_graph(|| Hnsw::load(saved, &halves))?;
        Ok(Self { scanned: current(), with_graph, queries: (0..100).map(|at| near(at * 7)).collect() })
    }

    /// The share of each query's ten nearest that the graph finds.
    pub fn recall(&self) -> f32 {
        let found = |query: &Vec<i8>| {
            let [exact, quick] =
                [&self.scanned, &self.with_graph].map(|it| it.nearest(Sought::Text(query), 10, |_| true));
            quick.iter().filter(|hit| exact.contains(hit)).count()
        };
        self.queries.iter().map(found).sum::<usize>() as f32 / (10 * self.queries.len()) as f32
    }
}
