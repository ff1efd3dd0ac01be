//! BM25 over postings that are kept file by file, so that an edit rewrites one list.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::document::Entry;
use super::terms::Term;
use super::{Place, best};

const SATURATION: f32 = 1.2;
const LENGTH_WEIGHT: f32 = 0.75;

/// Records of seven bytes, sorted: a term, a symbol, and how often the one is in the other.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub struct Postings(#[serde(with = "serde_bytes")] Vec<u8>);

#[derive(Default, Clone, Copy)]
pub struct Match {
    pub score: f32,
    /// Of the terms, by their rarity.
    pub share: f32,
}

pub struct Lexicon<'a> {
    pub entries: &'a [Vec<Entry>],
    pub postings: &'a [Postings],
}

impl Postings {
    pub(super) fn new(mut all: Vec<(Term, u16, u32)>) -> Self {
        all.sort_unstable_by_key(|&(term, symbol, _)| u64::from(term.0) << 16 | u64::from(symbol));
        let record = |(term, symbol, count): (Term, u16, u32)| {
            let ([a, b, c, d], [e, f]) = (term.0.to_le_bytes(), symbol.to_le_bytes());
            [a, b, c, d, e, f, count.min(255) as u8]
        };
        Self(all.into_iter().map(record).collect::<Vec<_>>().into_flattened())
    }

    /// The symbols that have `term`, each with its count.
    pub fn find(&self, term: Term) -> impl Iterator<Item = (u32, u8)> {
        let records = self.0.as_chunks().0;
        let from = records.partition_point(|record| Self::unpack(record).0 < term);
        records[from..]
            .iter()
            .map(Self::unpack)
            .take_while(move |found| found.0 == term)
            .map(|(_, symbol, count)| (symbol, count))
    }

    fn terms_of(&self, symbol: u32) -> impl Iterator<Item = Term> {
        self.0.as_chunks().0.iter().map(Self::unpack).filter(move |found| found.1 == symbol).map(|found| found.0)
    }

    fn unpack(&[a, b, c, d, e, f, count]: &[u8; 7]) -> (Term, u32, u8) {
        (Term(u32::from_le_bytes([a, b, c, d])), u16::from_le_bytes([e, f]).into(), count)
    }
}

impl Lexicon<'_> {
    /// Each symbol that has any of the terms, and how rare each term is.
    pub fn score(&self, terms: &[Term]) -> (FxHashMap<Place, Match>, Vec<f32>) {
        let lengths = self.entries.iter().flatten().map(|entry| entry.length as f32);
        let (count, total) = lengths.fold((0.0, 0.0), |(count, total), length| (count + 1.0, total + length));
        let (mut scores, mut rarities) = (FxHashMap::<Place, Match>::default(), Vec::new());
        for &term in terms {
            let hits: Vec<(Place, u8)> = self.hits(term).collect();
            let rarity = (1.0 + (count - hits.len() as f32 + 0.5) / (hits.len() as f32 + 0.5)).ln();
            for ((file, symbol), times) in hits {
                let length = self.entries[file as usize][symbol as usize].length as f32 * count / total;
                let damping = SATURATION * (1.0 - LENGTH_WEIGHT + LENGTH_WEIGHT * length);
                let found = scores.entry((file, symbol)).or_default();
                found.score += rarity * f32::from(times) / (f32::from(times) + damping);
                found.share += rarity;
            }
            rarities.push(rarity);
        }
        let whole: f32 = rarities.iter().sum();
        scores.values_mut().for_each(|found| found.share /= whole);
        (scores, rarities)
    }

    /// The symbols that share the most with one, as shares of its own score.
    pub fn like(&self, place: Place, limit: usize, accept: impl Fn(Place) -> bool) -> Vec<(Place, f32)> {
        let terms: Vec<Term> = self.postings[place.0 as usize].terms_of(place.1).take(64).collect();
        let (scores, _) = self.score(&terms);
        let own = scores.get(&place).map_or(1.0, |hit| hit.score);
        let shares = scores.into_iter().map(|(other, found)| (other, (found.score / own).min(1.0)));
        best(shares.filter(|hit| accept(hit.0)).collect(), limit)
    }

    pub fn hits(&self, term: Term) -> impl Iterator<Item = (Place, u8)> {
        let files = self.postings.iter().zip(0..);
        files.flat_map(move |(postings, file)| postings.find(term).map(move |(symbol, count)| ((file, symbol), count)))
    }
}
