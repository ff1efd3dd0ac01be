//! Effects, spread from the calls that have them to all that leads there.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Snapshot;
use crate::error::Result;
use crate::graph::{Confidence, Effect};
use crate::search::Place;

pub(crate) struct Effects(FxHashMap<Place, BTreeSet<Effect>>);

impl Effects {
    pub fn of(&self, place: Place) -> Vec<Effect> {
        self.0.get(&place).into_iter().flatten().copied().collect()
    }
}

impl Snapshot<'_> {
    /// The effects of the symbols in `files` and of their callees.
    /// Only exact calls carry them: through every possible override, nearly all code would have all effects.
    pub(crate) fn effects(&self, files: &[usize]) -> Result<Effects> {
        let (mut waiting, mut seen) = (files.to_vec(), files.iter().copied().collect::<FxHashSet<_>>());
        let mut callers: FxHashMap<Place, Vec<Place>> = FxHashMap::default();
        let mut spreading = Vec::new();
        while let Some(file) = waiting.pop() {
            let links = self.links(file)?;
            let targets = links.targets.iter().map(|target| self.place(target)).collect::<Result<Vec<_>>>()?;
            spreading.extend(links.outside.iter().map(|call| ((file as u32, call.from), call.effect)));
            for edge in links.edges.iter().filter(|edge| edge.confidence == Confidence::Exact) {
                let Some(target) = targets[edge.target as usize] else { continue };
                callers.entry(target).or_default().push((file as u32, edge.from));
                waiting.extend(seen.insert(target.0 as usize).then_some(target.0 as usize));
            }
        }
        let mut effects: FxHashMap<Place, BTreeSet<Effect>> = FxHashMap::default();
        while let Some((place, effect)) = spreading.pop() {
            if effects.entry(place).or_default().insert(effect) {
                spreading.extend(callers.get(&place).into_iter().flatten().map(|&caller| (caller, effect)));
            }
        }
        Ok(Effects(effects))
    }
}
