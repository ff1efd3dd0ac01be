//! `callers` and `callees`.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;
use serde::Serialize;

use super::{Index, Snapshot};
use crate::error::Result;
use crate::graph::{Confidence, Edge, SymbolRef};
use crate::search::Place;

#[derive(Debug, Clone, Serialize)]
pub struct Calls {
    pub results: Vec<Call>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Call {
    pub id: String,
    pub path: String,
    /// A caller's first call, or a callee's definition.
    pub line: u32,
    /// The weakest link on the way.
    pub confidence: Confidence,
    /// How many calls away it is.
    pub depth: usize,
}

/// From a symbol already reached to another one, with the line to show for that.
type Step = (Place, Place, u32, Confidence);

impl Index {
    pub fn callers(&self, symbol: &str, depth: usize) -> Result<Calls> {
        self.query(|snapshot| {
            walk(snapshot, symbol, depth, |places| {
                let found = snapshot.calls_to(places)?.into_iter();
                Ok(found.map(|(file, edge, to)| (to, (file as u32, edge.from), edge.line, edge.confidence)).collect())
            })
        })
    }

    pub fn callees(&self, symbol: &str, depth: usize) -> Result<Calls> {
        self.query(|snapshot| walk(snapshot, symbol, depth, |places| steps_out(snapshot, places)))
    }
}

impl Snapshot<'_> {
    /// Every call of these symbols: its file, its edge, and which of them it reaches.
    pub(crate) fn calls_to(&self, places: &[Place]) -> Result<Vec<(usize, Edge, Place)>> {
        let wanted = places.iter().map(|&place| Ok((self.reference(place)?, place)));
        let wanted: rustc_hash::FxHashMap<SymbolRef, Place> = wanted.collect::<Result<_>>()?;
        let mut files: BTreeSet<usize> = places.iter().map(|place| place.0 as usize).collect();
        for symbol in wanted.keys() {
            files.extend(self.readers_of(&symbol.path, &symbol.qualname)?);
        }
        let mut found = Vec::new();
        for file in files {
            let links = self.links(file)?;
            let reached: Vec<Option<&Place>> = links.targets.iter().map(|target| wanted.get(target)).collect();
            found.extend(links.edges.iter().filter_map(|edge| Some((file, *edge, *reached[edge.target as usize]?))));
        }
        Ok(found)
    }
}

/// `places` are sorted.
fn steps_out(snapshot: &Snapshot, places: &[Place]) -> Result<Vec<Step>> {
    let mut steps = Vec::new();
    for group in places.chunk_by(|a, b| a.0 == b.0) {
        let (file, links) = (group[0].0, snapshot.links(group[0].0 as usize)?);
        for edge in links.edges.iter().filter(|edge| group.binary_search(&(file, edge.from)).is_ok()) {
            if let Some(target) = snapshot.place(links.target(edge))? {
                steps.push(((file, edge.from), target, snapshot.entry(target)?.line, edge.confidence));
            }
        }
    }
    Ok(steps)
}

fn walk(
    snapshot: &Snapshot,
    symbol: &str,
    max_depth: usize,
    next: impl Fn(&[Place]) -> Result<Vec<Step>>,
) -> Result<Calls> {
    let mut frontier = vec![snapshot.symbol(symbol)?];
    let (mut seen, mut inferred, mut results) = (FxHashSet::default(), FxHashSet::default(), Vec::new());
    for depth in 1..=max_depth {
        let weaken = |(from, to, line, confidence): Step| {
            (to, if inferred.contains(&from) { Confidence::Inferred } else { confidence }, line)
        };
        let mut steps: Vec<_> = next(&frontier)?.into_iter().map(weaken).collect();
        steps.sort_unstable();
        steps.retain(|&(place, ..)| seen.insert(place));
        frontier = steps.iter().map(|&(place, ..)| place).collect();
        for (place, confidence, line) in steps {
            inferred.extend((confidence == Confidence::Inferred).then_some(place));
            results.push(Call {
                id: snapshot.id(place)?,
                path: snapshot.path(place.0 as usize).into(),
                line,
                confidence,
                depth,
            });
        }
        if frontier.is_empty() {
            break;
        }
    }
    Ok(Calls { results })
}
