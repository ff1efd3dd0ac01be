//! What the graph says about a file: who uses it and how, and what it reaches.

use std::collections::{BTreeMap, BTreeSet};

use super::{CallSite, Consumer, KGDependencyContext, OutsideCall};
use crate::error::Result;
use crate::graph::{Confidence, Target};
use crate::index::Snapshot;
use crate::index::literal::{Argument, Literal};
use crate::index::search::symbols_of;
use crate::language::is_test_code;
use crate::search::Place;
use crate::syntax::{Expr, ExprId, FileFacts, ImportKind};

const MAX_SITES_PER_SYMBOL: usize = 12;
const MAX_LISTED_FOR_SYMBOL: usize = 6;

impl KGDependencyContext {
    /// Without what a [`Brief`] says better, and with only the start of each list.
    pub(super) fn shortened(self) -> Self {
        let [imports, imported_by, callees, callers] = [self.imports, self.imported_by, self.callees, self.callers]
            .map(|list| list.into_iter().take(MAX_LISTED_FOR_SYMBOL).collect());
        let effects = self.effects.into_iter().take(MAX_LISTED_FOR_SYMBOL).collect();
        Self { imports, imported_by, callees, callers, effects, ..Self::default() }
    }
}

/// Of the whole file, or `only` of those of its symbols.
pub fn dependencies(snapshot: &Snapshot, file: usize, only: Option<&[Place]>) -> Result<KGDependencyContext> {
    let (path, deps) = (snapshot.path(file), snapshot.deps(&[file], 1)?);
    let symbols = only.map_or_else(|| symbols_of(snapshot, file), |only| Ok(only.to_vec()))?;
    let (facts, mut links, effects) = (snapshot.facts(file)?, snapshot.links(file)?, snapshot.effects(&[file])?);
    let is_wanted = |from| only.is_none_or(|only| only.contains(&(file as u32, from)));
    links.edges.retain(|edge| is_wanted(edge.from));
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
        written: global_callee(&facts, call),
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
pub fn is_written_by_aqe(snapshot: &Snapshot, file: usize) -> bool {
    is_test_code(snapshot.path(file)) && snapshot.text(file).contains(crate::language::WRITTEN_TEST_MARK)
}

/// For each symbol, its distinct calls.
pub fn call_sites(snapshot: &Snapshot, symbols: &[Place]) -> Result<BTreeMap<Place, Vec<CallSite>>> {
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

/// The callee as the file spells it, if that starts at a top-level name or a built-in.
pub fn global_callee(facts: &FileFacts, call: ExprId) -> Option<String> {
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
