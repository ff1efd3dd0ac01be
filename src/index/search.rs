//! `search` and `similar`.

use std::time::Duration;

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::embed::Embedded;
use super::{Index, Snapshot};
use crate::assets::Fetch;
use crate::error::{Error, Result};
use crate::language::Language;
use crate::paths;
use crate::search::{Candidate, Mode, Place, Probe, Query, Term, best, fuse, matching_lines, spread};

/// How long a query may spend on embedding changed code.
const CATCH_UP: Duration = Duration::from_millis(200);
/// How many symbols each of the two rankings puts forward, beyond the limit.
const SHORTLIST: usize = 80;
/// Comparisons beyond which loading the HNSW graph pays.
const MAX_SCANNED: usize = 20_000_000;

#[derive(Debug, Clone)]
pub struct SearchOptions {
    pub limit: usize,
    pub mode: Mode,
    /// Only in this file or folder; empty for everywhere.
    pub path: String,
    pub language: Option<Language>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Hits {
    /// What answered, which is `lexical` in a project without vectors.
    pub mode: Mode,
    /// Chunks that still lack their vectors.
    pub pending: usize,
    pub results: Vec<Hit>,
}

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Hit {
    pub id: String,
    pub path: String,
    pub line: u32,
    pub end_line: u32,
    pub score: f64,
    pub snippet: String,
}

/// A symbol that is like one of those asked about.
pub(super) struct Likeness {
    pub place: Place,
    pub like: Place,
    pub score: f32,
}

impl Default for SearchOptions {
    fn default() -> Self {
        Self { limit: 10, mode: Mode::Hybrid, path: String::new(), language: None }
    }
}

impl Index {
    pub fn search(&self, text: &str, options: &SearchOptions) -> Result<Hits> {
        if text.trim().is_empty() {
            return Err(Error::Input("the query is empty; say what to look for".into()));
        }
        self.query(|snapshot| {
            let accepted = accepted_files(snapshot, options)?;
            let accept = |place: Place| accepted[place.0 as usize];
            let (query, shortlist) = (Query::new(text), options.limit.saturating_add(SHORTLIST));
            let embedded = if options.mode == Mode::Lexical {
                self.embedded(snapshot)?
            } else {
                self.caught_up(snapshot, Some(CATCH_UP))?
            };
            let vectors =
                embedded.as_ref().map(|it| &it.vectors).filter(|it| options.mode != Mode::Lexical && !it.is_empty());
            let mode = if vectors.is_some() { options.mode } else { Mode::Lexical };
            let half = vectors.map(|_| self.embedder(Fetch::IfMissing)?.half(text)).transpose()?;
            let semantic = vectors.zip(half.as_deref().map(Probe::Text));
            vectors.filter(|_| self.watcher.is_some()).map(|vectors| self.use_graph(vectors)).transpose()?;
            let nearest = semantic.map_or(Vec::new(), |(vectors, probe)| vectors.nearest(probe, shortlist, accept));
            let ranked = match mode {
                Mode::Semantic => nearest,
                _ => fused(
                    snapshot,
                    &query,
                    nearest,
                    |place| semantic.and_then(|(it, probe)| it.similarity(probe, place)),
                    shortlist,
                    accept,
                )?,
            };
            hits(snapshot, mode, embedded.as_deref(), best(ranked, options.limit), &query.terms)
        })
    }

    /// Code like that of a file or a symbol.
    pub fn similar(&self, file_or_symbol: &str, limit: usize) -> Result<Hits> {
        self.query(|snapshot| {
            let is_path = !file_or_symbol.contains("::")
                && (file_or_symbol.contains('/') || self.project.root().join(file_or_symbol).exists());
            let file = is_path.then(|| snapshot.file(file_or_symbol)).transpose()?;
            let asked = file.map_or_else(
                || snapshot.symbol(file_or_symbol).map(|it| vec![it]),
                |file| symbols_of(snapshot, file),
            )?;
            let embedded = self.caught_up(snapshot, Some(CATCH_UP))?;
            let accept = |place: Place| !asked.contains(&place);
            let (mode, found) = self.like(snapshot, embedded.as_deref(), &asked, limit, accept)?;
            let mut scores: FxHashMap<Place, f32> = FxHashMap::default();
            for Likeness { place, score, .. } in found {
                scores.entry(place).and_modify(|known| *known = known.max(score)).or_insert(score);
            }
            hits(snapshot, mode, embedded.as_deref(), best(scores.into_iter().collect(), limit), &[])
        })
    }

    /// Up to `limit` symbols like each of those `asked`: by vectors if they have any, else by shared words.
    pub(super) fn like(
        &self,
        snapshot: &Snapshot,
        embedded: Option<&Embedded>,
        asked: &[Place],
        limit: usize,
        accept: impl Fn(Place) -> bool + Copy,
    ) -> Result<(Mode, Vec<Likeness>)> {
        let vectors = embedded.map(|it| &it.vectors).filter(|it| asked.iter().any(|&place| it.of(place).is_some()));
        if let Some(vectors) = vectors.filter(|it| self.watcher.is_some() || it.len() * asked.len() > MAX_SCANNED) {
            self.use_graph(vectors)?;
        }
        let mut found = Vec::new();
        for &like in asked {
            let nearest = match vectors {
                Some(vectors) => vectors.of(like).map_or(Vec::new(), |probe| vectors.nearest(probe, limit, accept)),
                None => {
                    let lexicon = snapshot.lexicon()?;
                    let scores =
                        lexicon.score(&lexicon.postings[like.0 as usize].terms_of(like.1).take(64).collect::<Vec<_>>());
                    let own = scores.get(&like).copied().unwrap_or(1.0);
                    best(
                        scores
                            .into_iter()
                            .filter(|it| accept(it.0))
                            .map(|(place, score)| (place, (score / own).min(1.0)))
                            .collect(),
                        limit,
                    )
                }
            };
            found.extend(nearest.into_iter().map(|(place, score)| Likeness { place, like, score }));
        }
        Ok((if vectors.is_some() { Mode::Semantic } else { Mode::Lexical }, found))
    }
}

pub(super) fn symbols_of(snapshot: &Snapshot, file: usize) -> Result<Vec<Place>> {
    Ok((0..snapshot.entries()?[file].len() as u32).map(|symbol| (file as u32, symbol)).collect())
}

pub(super) fn rounded(score: f32) -> f64 {
    (f64::from(score) * 1e4).round() / 1e4
}

fn accepted_files(snapshot: &Snapshot, options: &SearchOptions) -> Result<Vec<bool>> {
    let is_wanted = |path: &str| {
        let language = Language::of(path).map(|it| if it == Language::Tsx { Language::TypeScript } else { it });
        paths::is_within(path, &options.path)
            && options.language.is_none_or(|wanted| [language, Language::of(path)].contains(&Some(wanted)))
    };
    let accepted: Vec<bool> = snapshot.paths().map(is_wanted).collect();
    if accepted.contains(&true) || (options.path.is_empty() && options.language.is_none()) {
        return Ok(accepted);
    }
    Err(Error::Input("no indexed file has that path and language".into()))
}

fn fused(
    snapshot: &Snapshot,
    query: &Query,
    nearest: Vec<(Place, f32)>,
    similarity: impl Fn(Place) -> Option<f32>,
    shortlist: usize,
    accept: impl Fn(Place) -> bool,
) -> Result<Vec<(Place, f32)>> {
    let lexicon = snapshot.lexicon()?;
    let scores = lexicon.score(&query.terms);
    let wordy =
        best(scores.iter().map(|(place, score)| (*place, *score)).filter(|it| accept(it.0)).collect(), shortlist);
    let named = query
        .defining()
        .into_iter()
        .flat_map(|term| lexicon.hits(term))
        .map(|(place, _)| place)
        .filter(|&it| accept(it));
    let mut places: Vec<Place> = wordy.iter().chain(&nearest).map(|(place, _)| *place).chain(named).collect();
    places.sort_unstable();
    places.dedup();
    let [top_lexical, top_semantic] =
        [&wordy, &nearest].map(|ranked| ranked.first().map_or(1.0, |top| top.1.max(0.01)));
    let score = |place: Place, users| {
        let (path, entry) = (snapshot.path(place.0 as usize), snapshot.entry(place)?);
        let lexical = scores.get(&place).map_or(0.0, |score| score / top_lexical);
        let semantic = similarity(place).map(|cosine| cosine / top_semantic);
        Ok((place, fuse(query, &Candidate { path, entry, lexical, semantic, users })))
    };
    // Counting users is the dear part, so only the leaders get it.
    let leaders =
        best(places.into_iter().map(|place| score(place, 0)).collect::<Result<_>>()?, shortlist - SHORTLIST + 30);
    let users = |place: Place| {
        Ok(snapshot.readers_of(snapshot.path(place.0 as usize), &snapshot.entry(place)?.qualname)?.count())
    };
    let scored = leaders.into_iter().map(|(place, _)| score(place, users(place)?)).collect::<Result<_>>()?;
    Ok(spread(best(scored, usize::MAX)))
}

fn hits(
    snapshot: &Snapshot,
    mode: Mode,
    embedded: Option<&Embedded>,
    ranked: Vec<(Place, f32)>,
    terms: &[Term],
) -> Result<Hits> {
    let hit = |(place, score): (Place, f32)| {
        let (file, entry) = (place.0 as usize, snapshot.entry(place)?);
        let snippet = matching_lines(&snapshot.text(file), entry.line, entry.end_line, terms);
        let (id, path) = (snapshot.id(place)?, snapshot.path(file).into());
        Ok(Hit { id, path, line: entry.line, end_line: entry.end_line, score: rounded(score), snippet })
    };
    Ok(Hits {
        mode,
        pending: embedded.map_or(0, |it| it.pending.len()),
        results: ranked.into_iter().map(hit).collect::<Result<_>>()?,
    })
}
