//! `context`: all that the rest of the project says about one file or symbol.

mod brief;
mod dependencies;
mod mocks;
mod neighbours;

use std::collections::{BTreeMap, BTreeSet};

pub use brief::{Brief, Source};
use dependencies::{call_sites, dependencies};
pub use mocks::Mock;
use serde::{Deserialize, Serialize};

use super::literal::{Argument, Literal};
use super::search::{Likeness, rounded, symbols_of};
use super::{Index, Snapshot};
use crate::error::Result;
use crate::graph::Effect;
use crate::language::is_test_code;
use crate::search::{Mode, Place, matching_lines};

const MAX_SNIPPETS: usize = 24;

#[derive(Debug, Default, Clone, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Context {
    pub dependencies: KGDependencyContext,
    pub similar_code: KGSimilarCodeContext,
    /// Only for a symbol.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub symbol: Option<Brief>,
}

#[derive(Debug, Default, Clone, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct KGDependencyContext {
    /// Paths for project files, and module names for the rest.
    pub imports: Vec<String>,
    pub imported_by: Vec<String>,
    /// Ids outside the file.
    pub callees: Vec<String>,
    pub callers: Vec<String>,
    /// Calls of the file's symbols, those that spell out the most first.
    pub call_sites: Vec<CallSite>,
    /// By qualified name, for the symbols that have any.
    pub effects: BTreeMap<String, Vec<Effect>>,
    pub outside_calls: Vec<OutsideCall>,
    pub consumers: Vec<Consumer>,
    /// By qualified name, the constants in the functions of other files that a symbol calls.
    pub callee_constants: BTreeMap<String, Vec<Literal>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct CallSite {
    /// The qualified name of what is called.
    pub symbol: String,
    pub caller: String,
    pub line: u32,
    pub arguments: Vec<Argument>,
}

/// A call in the file that reaches the outside world, directly or through another file.
#[derive(Debug, Clone, Serialize, Deserialize, schemars::JsonSchema)]
pub struct OutsideCall {
    /// The qualified name of the caller.
    pub symbol: String,
    pub line: u32,
    /// The callee as the file spells it, if that starts at an import or a built-in.
    pub written: Option<String>,
    /// An id in the project, or a library's dotted name.
    pub target: String,
    pub effects: Vec<Effect>,
    /// What a target in the project is seen to return.
    pub results: Vec<Literal>,
}

#[derive(Debug, Clone, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Consumer {
    pub path: String,
    pub names: Vec<String>,
}

#[derive(Debug, Default, Clone, Serialize, Deserialize, schemars::JsonSchema)]
pub struct KGSimilarCodeContext {
    /// `lexical` in a project without vectors.
    pub mode: Mode,
    pub snippets: Vec<SimilarSnippet>,
}

#[derive(Debug, Clone, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SimilarSnippet {
    pub file: String,
    pub snippet: String,
    pub score: f64,
    pub id: String,
    /// The qualified name of the file's symbol that it is like.
    pub similar_to: String,
    pub params: Vec<String>,
    pub call_sites: Vec<CallSite>,
}

impl Index {
    /// For a file's path, all that is known. For a symbol, a few kB of what one needs to write its test.
    pub fn context(&self, subject: &str) -> Result<Context> {
        self.query(|snapshot| {
            if self.is_path(subject) {
                let file = snapshot.file(subject)?;
                let similar_code = self.similar_code(snapshot, file, &symbols_of(snapshot, file)?)?;
                return Ok(Context { dependencies: dependencies(snapshot, file, None)?, similar_code, symbol: None });
            }
            let place = snapshot.symbol(subject)?;
            let (file, symbols) = (place.0 as usize, snapshot.with_inner(place)?);
            let dependencies = dependencies(snapshot, file, Some(&symbols))?;
            let symbol = Some(Brief::of(snapshot, place)?);
            let mut similar_code = self.similar_code(snapshot, file, &[place])?;
            similar_code.snippets.iter_mut().for_each(|snippet| snippet.call_sites.clear());
            Ok(Context { dependencies: dependencies.shortened(), similar_code, symbol })
        })
    }

    fn similar_code(&self, snapshot: &Snapshot, file: usize, symbols: &[Place]) -> Result<KGSimilarCodeContext> {
        let is_python = |file: usize| snapshot.path(file).ends_with(".py");
        let accepted: Vec<bool> = snapshot
            .paths()
            .enumerate()
            .map(|(other, path)| other != file && is_python(other) == is_python(file) && !is_test_code(path))
            .collect();
        let embedded = self.caught_up(snapshot, None)?;
        let (mode, mut found) =
            self.like(snapshot, embedded.as_deref(), symbols, 2, |place| accepted[place.0 as usize])?;
        found.sort_by(|a, b| b.score.total_cmp(&a.score));
        let mut seen = BTreeSet::new();
        found.retain(|snippet| seen.len() < MAX_SNIPPETS && seen.insert(snippet.place));
        let mut sites = call_sites(snapshot, &Vec::from_iter(seen))?;
        let snippet = |Likeness { place, like, score }| {
            let (other, entry) = (place.0 as usize, snapshot.entry(place)?);
            let facts = snapshot.facts(other)?;
            Ok(SimilarSnippet {
                file: snapshot.path(other).into(),
                snippet: matching_lines(&snapshot.text(other), entry.line, entry.end_line, &[]),
                score: rounded(score),
                id: snapshot.id(place)?,
                similar_to: snapshot.entry(like)?.qualname.to_string(),
                params: facts.symbol(place.1).params.iter().map(|param| facts.str(param.name).into()).collect(),
                call_sites: sites.remove(&place).unwrap_or_default(),
            })
        };
        Ok(KGSimilarCodeContext { mode, snippets: found.into_iter().map(snippet).collect::<Result<_>>()? })
    }
}
