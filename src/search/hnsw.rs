//! The HNSW graph. Its points are row numbers, so that no vector is stored twice.

use std::fs;
use std::sync::Arc;

use hnsw_rs::prelude::{AnnT, Distance, HnswIo};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::distance::dot;
use super::halves::{Halves, Pair, scale};
use crate::error::{Error, IoContext, Result};
use crate::progress::Progress;

const NEIGHBOURS: usize = 16;
const BUILD_BREADTH: usize = 128;
const SEARCH_BREADTH: usize = 160;
/// The library dumps graphs of this height only.
const LAYERS: usize = 16;
const DUMPS: [&str; 2] = ["dump.hnsw.graph", "dump.hnsw.data"];

/// The chunks in a graph, and the library's dump of it.
#[derive(Serialize, Deserialize)]
pub struct SavedGraph {
    pub pairs: Vec<Pair>,
    dumps: Vec<serde_bytes::ByteBuf>,
}

pub struct Hnsw {
    pub pairs: Vec<Pair>,
    loaded: Option<Loaded>,
}

type Graph<'a> = hnsw_rs::hnsw::Hnsw<'a, i8, Rows>;

self_cell::self_cell!(
    struct Loaded {
        owner: HnswIo,
        #[not_covariant]
        dependent: Graph,
    }
);

/// A point is the rows of its two halves in eight bytes. A query is a whole vector.
struct Rows(Arc<Halves>);

impl SavedGraph {
    /// `pairs` are distinct, and all have their halves.
    pub fn build(halves: &Arc<Halves>, pairs: Vec<Pair>, progress: &dyn Progress) -> Result<Self> {
        if pairs.is_empty() {
            return Ok(Self { pairs, dumps: Vec::new() });
        }
        let graph = Graph::new(NEIGHBOURS, pairs.len(), LAYERS, BUILD_BREADTH, Rows(halves.clone()));
        let insert = |(id, &pair): (usize, &Pair)| {
            halves.rows_of(pair).inspect(|rows| graph.insert_slice((bytemuck::cast_slice(rows), id)));
            progress.advance(1);
        };
        // Points that enter a nearly empty graph together do not find each other.
        let alone = pairs.len().min(1000);
        pairs.iter().enumerate().take(alone).for_each(insert);
        pairs.par_iter().enumerate().skip(alone).for_each(insert);
        let folder = crate::process::Scratch::new()?;
        let cannot_dump =
            |cause| Error::Infrastructure(format!("cannot write to {}: {cause}", folder.path().display()));
        graph.file_dump(folder.path(), "dump").map_err(cannot_dump)?;
        let read = |name| fs::read(folder.path().join(name)).map(Into::into).cannot("read", folder.path());
        Ok(Self { pairs, dumps: DUMPS.iter().map(read).collect::<Result<_>>()? })
    }
}

impl Hnsw {
    /// `None` if some of the graph's vectors are gone.
    pub fn load(saved: SavedGraph, halves: &Halves) -> Result<Option<Self>> {
        let halves = Arc::new(halves.only(&saved.pairs));
        if saved.pairs.iter().any(|&pair| halves.rows_of(pair).is_none()) {
            return Ok(None);
        }
        let folder = crate::process::Scratch::new()?;
        for (name, dump) in DUMPS.iter().zip(&saved.dumps) {
            fs::write(folder.path().join(name), dump).cannot("write to", folder.path())?;
        }
        let load = || Loaded::try_new(HnswIo::new(folder.path(), "dump"), |io| io.load_hnsw_with_dist(Rows(halves)));
        let loaded =
            (!saved.pairs.is_empty()).then(load).transpose().map_err(|cause| Error::Damaged(cause.to_string()))?;
        Ok(Some(Self { pairs: saved.pairs, loaded }))
    }

    /// Roughly the `limit` chunks nearest to a whole vector, or more.
    pub fn near(&self, query: &[i8], limit: usize) -> impl Iterator<Item = Pair> {
        let breadth = SEARCH_BREADTH.max(limit);
        let found =
            self.loaded.as_ref().map(|loaded| loaded.with_dependent(|_, graph| graph.search(query, breadth, breadth)));
        found.into_iter().flatten().map(|neighbour| self.pairs[neighbour.d_id])
    }
}

impl Rows {
    fn halves<'a>(&'a self, point: &'a [i8]) -> [&'a [i8]; 2] {
        match <[i8; 8]>::try_from(point) {
            Ok(rows) => bytemuck::cast::<_, [u32; 2]>(rows).map(|row| self.0.row(row)),
            Err(_) => point.split_at(point.len() / 2).into(),
        }
    }
}

impl Distance<i8> for Rows {
    fn eval(&self, a: &[i8], b: &[i8]) -> f32 {
        let (a, b) = (self.halves(a), self.halves(b));
        let similarity = (dot(a[0], b[0]) + dot(a[1], b[1])) as f32 / (2.0 * scale(a[0].len()).powi(2));
        // Rounding can take a similarity just past 1, and the library rejects negative distances.
        (1.1 - similarity).max(0.0)
    }
}
