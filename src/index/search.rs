//! `search` and `similar`.

use std::time::Duration;

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::embed::Embedded;
use super::{Index, Snapshot};
use crate::assets::Fetch;
use crate::error::{Error, Result};
use crate::language::Language;
use crate::paths;
use crate::search::{Mode, Place, Query, Sought, Term, best, matching_lines};

/// How long a query may spend on embedding changed code.
const CATCH_UP: Duration = Duration::from_millis(200);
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

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct Hits {
    /// What answered, which is `lexical` in a project without vectors.
    pub mode: Mode,
    /// Chunks that still lack their vectors.
    pub pending: usize,
    pub results: Vec<Hit>,
}

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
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
        std::thread::scope(|scope| {
            // Loading the model takes longer than all else. If it fails here, it fails again where it is needed.
            if options.mode != Mode::Lexical && self.embedder.get().is_none() && self.has_vectors() {
                scope.spawn(|| self.embedder(Fetch::Never).map(drop));
            }
            self.find(text, options)
        })
    }

    fn find(&self, text: &str, options: &SearchOptions) -> Result<Hits> {
        self.query(|snapshot| {
            let accepted = accepted_files(snapshot, options)?;
            // Read before the wait for the model.
            snapshot.lexicon()?;
            let accept = |place: Place| accepted[place.0 as usize];
            let mut query = Query::new(text);
            let embedded = if options.mode == Mode::Lexical {
                self.embedded(snapshot)?
            } else {
                self.caught_up(snapshot, Some(CATCH_UP))?
            };
            let vectors = embedded
                .as_ref()
                .map(|stored| &stored.vectors)
                .filter(|known| options.mode != Mode::Lexical && !known.is_empty());
            let mode = if vectors.is_some() { options.mode } else { Mode::Lexical };
            let half = vectors.map(|_| self.embedder(Fetch::IfMissing)?.half(text)).transpose()?;
            let semantic = vectors.zip(half.as_deref().map(Sought::Text));
            vectors.filter(|_| self.watcher.is_some()).map(|vectors| self.use_graph(vectors)).transpose()?;
            let ranked = match semantic {
                Some((vectors, probe)) if mode == Mode::Semantic => vectors.nearest(probe, options.limit, accept),
                _ => snapshot.fused(&mut query, semantic, options.limit, accept)?,
            };
            hits(snapshot, mode, embedded.as_deref(), best(ranked, options.limit), &query.terms)
        })
    }

    /// Code like that of a file or a symbol.
    pub fn similar(&self, file_or_symbol: &str, limit: usize) -> Result<Hits> {
        self.query(|snapshot| {
            let file = self.is_path(file_or_symbol).then(|| snapshot.file(file_or_symbol)).transpose()?;
            let asked = file.map_or_else(
                || snapshot.symbol(file_or_symbol).map(|symbol| vec![symbol]),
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
        accept: impl Fn(Place) -> bool + Copy + Sync,
    ) -> Result<(Mode, Vec<Likeness>)> {
        let vectors =
            embedded.map(|stored| &stored.vectors).filter(|known| asked.iter().any(|&place| known.of(place).is_some()));
        if let Some(vectors) =
            vectors.filter(|vector| self.watcher.is_some() || vector.len() * asked.len() > MAX_SCANNED)
        {
            self.use_graph(vectors)?;
        }
        let lexicon = vectors.is_none().then(|| snapshot.lexicon()).transpose()?;
        let nearest = |&like: &Place| {
            let by_vector = vectors.and_then(|known| Some(known.nearest(known.of(like)?, limit, accept)));
            let found = by_vector.or_else(|| Some(lexicon.as_ref()?.like(like, limit, accept))).unwrap_or_default();
            found.into_iter().map(move |(place, score)| Likeness { place, like, score })
        };
        let found = asked.par_iter().flat_map_iter(nearest).collect();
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
        let language =
            Language::of_indexed(path).map(|own| if own == Language::Tsx { Language::TypeScript } else { own });
        paths::is_within(path, &options.path)
            && options.language.is_none_or(|wanted| [language, Language::of_indexed(path)].contains(&Some(wanted)))
    };
    let accepted: Vec<bool> = snapshot.paths().map(is_wanted).collect();
    if accepted.contains(&true) || (options.path.is_empty() && options.language.is_none()) {
        return Ok(accepted);
    }
    Err(Error::Input("no indexed file has that path and language".into()))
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
        pending: embedded.map_or(0, |stored| stored.pending.len()),
        results: ranked.into_iter().map(hit).collect::<Result<_>>()?,
    })
}
