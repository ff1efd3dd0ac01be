//! Calls, references and requests as one kind of edge, looked up from either end.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use super::Snapshot;
use crate::error::Result;
use crate::graph::{Confidence, Edge, Links, RequestEdge, Route, SymbolRef};
use crate::language::is_test_code;
use crate::search::Place;
use crate::syntax::MODULE;

/// How many redirects a test client is taken to follow.
const MAX_REDIRECTS: usize = 2;

/// From the closest tie to the loosest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum CallKind {
    Call,
    /// By its URL.
    Request,
    /// Passed or stored as a value.
    Reference,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Tie {
    pub from: Place,
    pub to: Place,
    pub line: u32,
    pub confidence: Confidence,
    /// `None` for a mention, such as a type or a base class.
    pub kind: Option<CallKind>,
}

/// Each handler with the files that add its routes.
pub(super) struct Routing(FxHashMap<Place, Vec<u32>>);

impl Routing {
    pub fn answers(&self, place: Place) -> bool {
        self.0.contains_key(&place)
    }

    /// Whether it only puts a handler into a table of routes, which runs nothing of the handler.
    pub fn declares(&self, tie: &Tie) -> bool {
        !matches!(tie.kind, Some(CallKind::Call | CallKind::Request))
            && self.0.get(&tie.to).is_some_and(|files| files.contains(&tie.from.0))
            && (tie.from.1 == MODULE || tie.from.0 != tie.to.0)
    }
}

impl Snapshot<'_> {
    pub(super) fn routing(&self) -> Result<Routing> {
        let mut handlers: FxHashMap<Place, Vec<u32>> = FxHashMap::default();
        for route in self.route_table()?.routes.iter().filter(|route| route.handler.line.is_none()) {
            for symbol in route.symbols() {
                self.place(symbol)?.inspect(|&place| handlers.entry(place).or_default().push(route.declared_in as u32));
            }
        }
        Ok(Routing(handlers))
    }

    /// Whether running the one end runs the other. The product makes a URL to show it, and a test to ask for it.
    pub(super) fn is_followed(&self, tie: &Tie) -> bool {
        tie.kind != Some(CallKind::Request) || is_test_code(self.path(tie.from.0 as usize))
    }

    /// Every call of these symbols: its file, its edge, and which of them it reaches.
    pub(crate) fn calls_to(&self, places: &[Place]) -> Result<Vec<(usize, Edge, Place)>> {
        let edges = self.edges_to(places)?.into_iter().filter(|(_, tie)| tie.kind == Some(CallKind::Call));
        Ok(edges.map(|(edge, tie)| (tie.from.0 as usize, edge, tie.to)).collect())
    }

    /// All that leads to these symbols.
    pub(super) fn ties_to(&self, places: &[Place]) -> Result<Vec<Tie>> {
        let mut ties: Vec<Tie> = self.edges_to(places)?.into_iter().map(|(_, tie)| tie).collect();
        let wanted = self.by_reference(places)?;
        let requests = self.requests(|route| route.symbols().any(|symbol| wanted.contains_key(symbol)))?;
        let places: FxHashSet<&Place> = places.iter().collect();
        ties.extend(requests.into_iter().filter(|tie| places.contains(&tie.to)));
        Ok(ties)
    }

    /// All that starts in a file, but for requests.
    pub(super) fn ties_from(&self, file: usize, links: &Links) -> Result<Vec<Tie>> {
        let targets = links.targets.iter().map(|target| self.place(target)).collect::<Result<Vec<_>>>()?;
        let tie = |(edge, kind): (&Edge, _)| Some(Tie::along(file, edge, targets[edge.target as usize]?, kind));
        Ok(all_edges(links).filter_map(tie).collect())
    }

    /// The requests for the `wanted` routes, with those of tests that get there by redirects.
    pub(super) fn requests(&self, wanted: impl Fn(&Route) -> bool) -> Result<Vec<Tie>> {
        let table = self.route_table()?;
        let mut ties = Vec::new();
        for request in table.requests_to(wanted) {
            for symbol in table.routes[request.route].answering(request.method.as_deref()) {
                ties.extend(self.place(symbol)?.map(|to| Tie::requested(request, to)));
            }
        }
        let mut redirects: Vec<(Place, Place)> = ties.iter().map(|tie| (tie.from, tie.to)).collect();
        for _ in 0..MAX_REDIRECTS {
            // Each handler that may redirect, with where that leads in the end.
            let mut ends: FxHashMap<SymbolRef, BTreeSet<Place>> = FxHashMap::default();
            for (from, to) in redirects.drain(..).filter(|(from, _)| !is_test_code(self.path(from.0 as usize))) {
                ends.entry(self.reference(from)?).or_default().insert(to);
            }
            for request in table.requests_to(|route| route.symbols().any(|symbol| ends.contains_key(symbol))) {
                let answering = table.routes[request.route].answering(request.method.as_deref());
                for &to in answering.filter_map(|symbol| ends.get(symbol)).flatten() {
                    let tie = Tie { confidence: Confidence::Inferred, ..Tie::requested(request, to) };
                    ties.extend(request.follows_redirects.then_some(tie));
                    redirects.push((tie.from, to));
                }
            }
        }
        Ok(ties)
    }

    fn edges_to(&self, places: &[Place]) -> Result<Vec<(Edge, Tie)>> {
        let wanted = self.by_reference(places)?;
        let mut files: BTreeSet<usize> = places.iter().map(|place| place.0 as usize).collect();
        for symbol in wanted.keys() {
            files.extend(self.readers_of(&symbol.path, &symbol.qualname)?);
        }
        let mut found = Vec::new();
        for file in files {
            let links = self.links(file)?;
            let reached: Vec<Option<&Place>> = links.targets.iter().map(|target| wanted.get(target)).collect();
            found.extend(all_edges(&links).filter_map(|(edge, kind)| {
                Some((*edge, Tie::along(file, edge, *reached[edge.target as usize]?, kind)))
            }));
        }
        Ok(found)
    }

    fn by_reference(&self, places: &[Place]) -> Result<FxHashMap<SymbolRef, Place>> {
        places.iter().map(|&place| Ok((self.reference(place)?, place))).collect()
    }
}

impl Tie {
    fn along(file: usize, edge: &Edge, to: Place, kind: Option<CallKind>) -> Self {
        Self { from: (file as u32, edge.from), to, line: edge.line, confidence: edge.confidence, kind }
    }

    fn requested(request: &RequestEdge, to: Place) -> Self {
        let from = (request.file as u32, request.from);
        Self { from, to, line: request.line, confidence: request.confidence, kind: Some(CallKind::Request) }
    }
}

fn all_edges(links: &Links) -> impl Iterator<Item = (&Edge, Option<CallKind>)> {
    let lists = [
        (&links.edges, Some(CallKind::Call)),
        (&links.wide, Some(CallKind::Call)),
        (&links.references, Some(CallKind::Reference)),
        (&links.mentions, None),
    ];
    lists.into_iter().flat_map(|(edges, kind)| edges.iter().map(move |edge| (edge, kind)))
}
