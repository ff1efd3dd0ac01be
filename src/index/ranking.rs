//! Gathers what the words, the vectors and the graph say about each candidate of a search.

use rustc_hash::FxHashMap;

use super::Snapshot;
use crate::error::Result;
use crate::search::{Candidate, Place, Prominence, Query, Sought, Vectors, best, fuse, spread};
use crate::syntax::MODULE;

/// How many symbols each of the two rankings puts forward, beyond the limit.
const SHORTLIST: usize = 80;
/// How many of the best candidates lend their relevance to what they call.
const LENDERS: usize = 6;
/// Counting users is dear, so only this many beyond the limit get it.
const RUNNERS_UP: usize = 60;

impl Snapshot<'_> {
    pub(super) fn fused(
        &self,
        query: &mut Query,
        semantic: Option<(&Vectors, Sought)>,
        limit: usize,
        accept: impl Fn(Place) -> bool + Copy,
    ) -> Result<Vec<(Place, f32)>> {
        let (lexicon, shortlist) = (self.lexicon()?, limit.saturating_add(SHORTLIST));
        let (scores, rarities) = lexicon.score(&query.terms);
        query.weigh(&rarities);
        let wordy = scores.iter().map(|(place, found)| (*place, found.score)).filter(|hit| accept(hit.0));
        let wordy = best(wordy.collect(), shortlist);
        let nearest = semantic.map_or(Vec::new(), |(vectors, probe)| vectors.nearest(probe, shortlist, accept));
        let named = query.defining().into_iter().flat_map(|term| lexicon.hits(term)).map(|(place, _)| place);
        let named: Vec<Place> = named.filter(|&match_place| accept(match_place)).collect();
        let mut places: Vec<Place> =
            wordy.iter().chain(&nearest).map(|hit| hit.0).chain(named.iter().copied()).collect();
        places.sort_unstable();
        places.dedup();
        let [top_lexical, top_semantic] =
            [&wordy, &nearest].map(|ranked| ranked.first().map_or(1.0, |top| top.1.max(0.01)));
        let candidate = |place: Place| {
            let found = scores.get(&place).copied().unwrap_or_default();
            let cosine = semantic.and_then(|(vectors, probe)| vectors.similarity(probe, place));
            Ok(Candidate {
                place,
                path: self.path(place.0 as usize),
                entry: self.entry(place)?,
                lexical: found.score / top_lexical,
                matched: found.share,
                semantic: cosine.map(|cosine| cosine / top_semantic),
                assigns_name: place.1 == MODULE && named.contains(&place),
                prominence: Prominence::default(),
            })
        };
        let mut candidates: Vec<Candidate> = places.into_iter().map(candidate).collect::<Result<_>>()?;
        self.find_standings(&mut candidates)?;
        let scored = candidates.iter().enumerate().map(|(at, candidate)| (at, fuse(query, candidate)));
        let with_users = |(at, _): (usize, f32)| {
            let mut leader: Candidate = candidates[at];
            if query.breadth > 0.0 {
                leader.prominence.users = self.readers_of(leader.path, &leader.entry.qualname)?.len();
            }
            Ok((leader.place, fuse(query, &leader)))
        };
        let leaders = best(scored.collect(), limit.saturating_add(RUNNERS_UP)).into_iter().map(with_users);
        Ok(spread(best(leaders.collect::<Result<_>>()?, usize::MAX)))
    }

    /// The candidates come in the order of their places.
    fn find_standings(&self, candidates: &mut [Candidate]) -> Result<()> {
        let relevance: Vec<(Place, f32)> =
            candidates.iter().map(|candidate| (candidate.place, candidate.relevance())).collect();
        let (mut lenders, mut lent) = (best(relevance, LENDERS), FxHashMap::<Place, f32>::default());
        lenders.sort_by_key(|lender| lender.0);
        for in_file in lenders.chunk_by(|a, b| a.0.0 == b.0.0) {
            let links = self.links(in_file[0].0.0 as usize)?;
            for &(caller, relevance) in in_file {
                for edge in links.edges.iter().filter(|edge| edge.from == caller.1) {
                    if let Some(callee) = self.place(links.target(edge))?.filter(|&other| other != caller) {
                        lent.entry(callee).and_modify(|known| *known = known.max(relevance)).or_insert(relevance);
                    }
                }
            }
        }
        let mut namesakes = FxHashMap::<&str, usize>::default();
        candidates.iter().for_each(|candidate| *namesakes.entry(candidate.entry.name()).or_default() += 1);
        for in_file in candidates.chunk_by_mut(|a, b| a.place.0 == b.place.0) {
            let relevance = in_file.iter().map(|candidate| (candidate.place, candidate.relevance())).collect();
            let file = best(relevance, 3).iter().map(|scored| scored.1).sum::<f32>() / 3.0;
            for candidate in in_file {
                let caller = lent.get(&candidate.place).copied().unwrap_or(0.0);
                candidate.prominence =
                    Prominence { users: 0, caller, file, namesakes: namesakes[candidate.entry.name()] };
            }
        }
        Ok(())
    }
}
