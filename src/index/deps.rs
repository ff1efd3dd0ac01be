//! `deps`: the import graph around a file or folder.

use std::collections::{BTreeSet, VecDeque};

use petgraph::graph::DiGraph;
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::{Index, Snapshot};
use crate::error::Result;
use crate::graph::Target;
use crate::syntax::ImportKind;

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Deps {
    pub imports: Vec<String>,
    pub imported_by: Vec<String>,
    pub external: Vec<String>,
    /// The shortest cycle through each file that is on one. Imports of types alone make no cycle.
    pub cycles: Vec<Vec<String>>,
}

/// For each file, the files that it has an edge to.
#[derive(Clone)]
pub(crate) struct FileGraph(pub Vec<Vec<usize>>);

impl Index {
    pub fn deps(&self, scope: &str, depth: usize) -> Result<Deps> {
        self.query(|snapshot| snapshot.deps(&snapshot.files_within(scope)?, depth))
    }
}

impl Snapshot<'_> {
    pub(super) fn deps(&self, files: &[usize], depth: usize) -> Result<Deps> {
        let graph = self.import_graph(ImportKind::TypeOnly)?;
        let paths = |found: &[usize]| found.iter().map(|&file| self.path(file).to_owned()).collect();
        let beyond = |graph: &FileGraph, depth| {
            graph.reach(files, depth).into_iter().filter(|reached| !files.contains(reached)).collect::<Vec<_>>()
        };
        let mut external = BTreeSet::new();
        for file in graph.reach(files, depth.saturating_sub(1)) {
            let outline = &self.outlines()?[file];
            let outside = outline
                .imports
                .iter()
                .zip(&outline.resolved)
                .filter(|(_, resolved)| resolved.module == Target::External && resolved.submodule.is_none());
            external
                .extend(outside.map(|(import, _)| import.module.to_string()).filter(|module| !module.starts_with('.')));
        }
        Ok(Deps {
            imports: paths(&beyond(graph, depth)),
            imported_by: paths(&beyond(&graph.reversed(), depth)),
            external: external.into_iter().collect(),
            cycles: self.import_graph(ImportKind::Dynamic)?.cycles(files).iter().map(|cycle| paths(cycle)).collect(),
        })
    }

    /// The imports that tie at least as strongly as `weakest`.
    pub(crate) fn import_graph(&self, weakest: ImportKind) -> Result<&FileGraph> {
        let edges = self.outlines()?.iter().enumerate().map(|(file, outline)| {
            let imports = outline.imports.iter().zip(&outline.resolved).filter(|(import, _)| import.kind <= weakest);
            let targets = imports.filter_map(|(_, resolved)| self.catalog().position(resolved.file()?));
            targets.filter(|&target| target != file).collect::<BTreeSet<_>>().into_iter().collect()
        });
        Ok(self.loaded.import_graphs[weakest as usize].get_or_init(|| FileGraph(edges.collect())))
    }
}

impl FileGraph {
    pub fn reversed(&self) -> Self {
        let mut edges = vec![Vec::new(); self.0.len()];
        for (from, targets) in self.0.iter().enumerate() {
            targets.iter().for_each(|&to| edges[to].push(from));
        }
        Self(edges)
    }

    /// `starts` and all within `depth` edges of them, sorted.
    pub fn reach(&self, starts: &[usize], depth: usize) -> Vec<usize> {
        let mut seen: BTreeSet<usize> = starts.iter().copied().collect();
        let mut frontier = starts.to_vec();
        for _ in 0..depth {
            frontier =
                frontier.iter().flat_map(|&file| &self.0[file]).copied().filter(|&file| seen.insert(file)).collect();
            if frontier.is_empty() {
                break;
            }
        }
        seen.into_iter().collect()
    }

    fn cycles(&self, files: &[usize]) -> BTreeSet<Vec<usize>> {
        let edges =
            self.0.iter().zip(0u32..).flat_map(|(targets, from)| targets.iter().map(move |&to| (from, to as u32)));
        let mut component = vec![usize::MAX; self.0.len()];
        let knots = petgraph::algo::kosaraju_scc(&DiGraph::<(), ()>::from_edges(edges));
        for (id, members) in knots.iter().enumerate().filter(|(_, members)| members.len() > 1) {
            members.iter().for_each(|member| component[member.index()] = id);
        }
        let knotted = files.iter().filter(|&&file| component[file] != usize::MAX);
        knotted.filter_map(|&file| self.shortest_cycle(file, |other| component[other] == component[file])).collect()
    }

    /// Begins with its lowest file, so that each cycle has one spelling.
    fn shortest_cycle(&self, start: usize, is_inside: impl Fn(usize) -> bool) -> Option<Vec<usize>> {
        let (mut came_from, mut queue) = (FxHashMap::default(), VecDeque::from([start]));
        while let Some(file) = queue.pop_front() {
            if self.0[file].contains(&start) {
                let mut cycle: Vec<usize> =
                    std::iter::successors(Some(file), |at| came_from.get(at).copied()).collect();
                cycle.reverse();
                let lowest = (0..cycle.len()).min_by_key(|&at| cycle[at])?;
                cycle.rotate_left(lowest);
                return Some(cycle);
            }
            for &next in self.0[file].iter().filter(|&&next| is_inside(next)) {
                came_from.entry(next).or_insert_with(|| {
                    queue.push_back(next);
                    file
                });
            }
        }
        None
    }
}
