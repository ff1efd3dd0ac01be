//! `context`: all that the rest of the project says about one file.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::literal::{Argument, Literal};
use super::search::{Likeness, rounded, symbols_of};
use super::{Index, Snapshot};
use crate::error::Result;
use crate::graph::{Confidence, Effect, Target};
use crate::language::is_test_code;
use crate::search::{Mode, Place, matching_lines};
use crate::syntax::{Expr, ExprId, FileFacts, ImportKind};

const MAX_SITES_PER_SYMBOL: usize = 12;
const MAX_SNIPPETS: usize = 24;

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Context {
    pub dependencies: KGDependencyContext,
    pub similar_code: KGSimilarCodeContext,
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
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

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CallSite {
    /// The qualified name of what is called.
    pub symbol: String,
    pub caller: String,
    pub line: u32,
    pub arguments: Vec<Argument>,
}

/// A call in the file that reaches the outside world, directly or through another file.
#[derive(Debug, Clone, Serialize, Deserialize)]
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

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Consumer {
    pub path: String,
    pub names: Vec<String>,
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub struct KGSimilarCodeContext {
    /// `lexical` in a project without vectors.
    pub mode: Mode,
    pub snippets: Vec<SimilarSnippet>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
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
    pub fn context(&self, path: &str) -> Result<Context> {
        self.query(|snapshot| {
            let file = snapshot.file(path)?;
            Ok(Context {
                dependencies: dependencies(snapshot, file)?,
                similar_code: self.similar_code(snapshot, file)?,
            })
        })
    }

    fn similar_code(&self, snapshot: &Snapshot, file: usize) -> Result<KGSimilarCodeContext> {
        let is_python = |file: usize| snapshot.path(file).ends_with(".py");
        let accepted: Vec<bool> = snapshot
            .paths()
            .enumerate()
            .map(|(other, path)| other != file && is_python(other) == is_python(file) && !is_test_code(path))
            .collect();
        let embedded = self.caught_up(snapshot, None)?;
        let (mode, mut found) = self
            .like(snapshot, embedded.as_deref(), &symbols_of(snapshot, file)?, 2, |place| accepted[place.0 as usize])?;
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

fn dependencies(snapshot: &Snapshot, file: usize) -> Result<KGDependencyContext> {
    let (path, deps, symbols) = (snapshot.path(file), snapshot.deps(&[file], 1)?, symbols_of(snapshot, file)?);
    let (facts, links, effects) = (snapshot.facts(file)?, snapshot.links(file)?, snapshot.effects(&[file])?);
    let qualname = |symbol| facts.symbol(symbol).qualname.to_string();
    let callers = snapshot.calls_to(&symbols)?.into_iter().filter(|call| call.0 != file);
    let mut context = KGDependencyContext {
        imports: [deps.imports, deps.external].concat(),
        imported_by: deps.imported_by,
        callees: Vec::from_iter(
            links
                .edges
                .iter()
                .map(|edge| links.target(edge))
                .filter(|target| target.path != path)
                .map(|callee| callee.id())
                .collect::<BTreeSet<_>>(),
        ),
        callers: Vec::from_iter(
            callers.map(|(other, edge, _)| snapshot.id((other as u32, edge.from))).collect::<Result<BTreeSet<_>>>()?,
        ),
        call_sites: call_sites(snapshot, &symbols)?.into_values().flatten().collect(),
        effects: symbols
            .iter()
            .map(|&symbol| (qualname(symbol.1), effects.of(symbol)))
            .filter(|(_, effects)| !effects.is_empty())
            .collect(),
        consumers: consumers(snapshot, file)?,
        ..KGDependencyContext::default()
    };
    let outside = |from, line, call, target, effects, results| OutsideCall {
        symbol: qualname(from),
        line,
        written: written(&facts, call),
        target,
        effects,
        results,
    };
    for call in &links.outside {
        context.outside_calls.push(outside(
            call.from,
            call.line,
            call.call,
            call.name.to_string(),
            vec![call.effect],
            Vec::new(),
        ));
    }
    let mut others: BTreeMap<u32, FileFacts> = BTreeMap::new();
    for edge in
        links.edges.iter().filter(|edge| edge.confidence == Confidence::Exact && links.target(edge).path != path)
    {
        let Some(place) = snapshot.place(links.target(edge))? else { continue };
        let theirs = match others.entry(place.0) {
            std::collections::btree_map::Entry::Occupied(known) => known.into_mut(),
            std::collections::btree_map::Entry::Vacant(free) => free.insert(snapshot.facts(place.0 as usize)?),
        };
        let known = context.callee_constants.entry(qualname(edge.from)).or_default();
        for constant in constants(theirs, place.1) {
            known.extend((known.len() < 24 && !known.contains(&constant)).then_some(constant));
        }
        if !effects.of(place).is_empty() {
            let results = theirs
                .symbol(place.1)
                .returns
                .iter()
                .map(|&returned| Literal::of(theirs, returned))
                .filter(|literal| *literal != Literal::Unknown);
            context.outside_calls.push(outside(
                edge.from,
                edge.line,
                edge.call,
                links.target(edge).id(),
                effects.of(place),
                results.collect(),
            ));
        }
    }
    context.callee_constants.retain(|_, constants| !constants.is_empty());
    Ok(context)
}

/// Its inputs are aqe's own inventions, so they say nothing about real use, and would make each run unlike the last.
fn is_written_by_aqe(snapshot: &Snapshot, file: usize) -> bool {
    is_test_code(snapshot.path(file)) && snapshot.text(file).contains(crate::language::WRITTEN_TEST_MARK)
}

/// For each symbol, its distinct calls.
fn call_sites(snapshot: &Snapshot, symbols: &[Place]) -> Result<BTreeMap<Place, Vec<CallSite>>> {
    let mut sites: BTreeMap<Place, Vec<(Confidence, CallSite)>> = BTreeMap::new();
    for calls in
        snapshot.calls_to(symbols)?.chunk_by(|a, b| a.0 == b.0).filter(|calls| !is_written_by_aqe(snapshot, calls[0].0))
    {
        let facts = snapshot.facts(calls[0].0)?;
        for &(file, edge, target) in calls.iter().filter(|call| facts.call(call.1.call).is_some()) {
            let (arguments, known) = (Argument::of(&facts, edge.call), sites.entry(target).or_default());
            if known.len() < 20 * MAX_SITES_PER_SYMBOL && known.iter().all(|(_, site)| site.arguments != arguments) {
                let (symbol, caller) =
                    (snapshot.entry(target)?.qualname.to_string(), snapshot.id((file as u32, edge.from))?);
                known.push((edge.confidence, CallSite { symbol, caller, line: edge.line, arguments }));
            }
        }
    }
    let most_telling = |mut sites: Vec<(Confidence, CallSite)>| {
        let unknowns = |site: &CallSite| {
            site.arguments
                .iter()
                .filter(|argument| matches!(argument.value, Literal::Unknown | Literal::Name(_)))
                .count()
        };
        sites.sort_by_key(|(confidence, site)| (*confidence, unknowns(site)));
        sites.into_iter().take(MAX_SITES_PER_SYMBOL).map(|(_, site)| site).collect()
    };
    Ok(sites.into_iter().map(|(place, sites)| (place, most_telling(sites))).collect())
}

/// The files that take names from this one, directly or through a file that passes them on.
fn consumers(snapshot: &Snapshot, file: usize) -> Result<Vec<Consumer>> {
    let (path, importers) = (snapshot.path(file), snapshot.import_graph(ImportKind::TypeOnly)?.reversed());
    let names_it = |other: &usize| {
        snapshot.outlines().is_ok_and(|all| {
            all[*other].resolved.iter().any(|import| matches!(&import.module, Target::File(import) if import == path))
        })
    };
    let mut waiting: Vec<usize> =
        importers.0[file].iter().copied().chain((0..importers.0.len()).filter(names_it)).collect();
    let (mut seen, mut found) = (BTreeSet::from([file]), Vec::new());
    while let Some(other) = waiting.pop() {
        if seen.insert(other) && !is_written_by_aqe(snapshot, other) {
            let uses = snapshot.links(other)?.uses.into_iter().filter(|used| used.path == path);
            let names: BTreeSet<String> = uses.map(|used| used.qualname.into()).collect();
            if !names.is_empty() || importers.0[file].contains(&other) {
                waiting.extend(&importers.0[other]);
            }
            found.extend(
                (!names.is_empty())
                    .then(|| Consumer { path: snapshot.path(other).into(), names: Vec::from_iter(names) }),
            );
        }
    }
    found.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(found)
}

fn written(facts: &FileFacts, call: ExprId) -> Option<String> {
    let callee = facts.call(call).map_or(call, |(callee, _)| callee);
    let start =
        std::iter::successors(
            Some(callee),
            |&id| if let Expr::Attr(base, _) = facts.expr(id) { Some(*base) } else { None },
        )
        .last()?;
    let is_global = match *facts.expr(start) {
        Expr::Var(var) => facts.var(var).owner == crate::syntax::MODULE,
        _ => true,
    };
    facts.dotted(callee).filter(|_| is_global)
}

/// The short strings that a function passes to its own callees.
fn constants(facts: &FileFacts, symbol: u32) -> impl Iterator<Item = Literal> {
    let calls = facts.calls.iter().filter(move |site| site.within == symbol);
    let arguments = calls.flat_map(|site| Argument::of(facts, site.expr)).map(|argument| argument.value);
    arguments.filter(|value| matches!(value, Literal::Str(text) if text.len() <= 60))
}
