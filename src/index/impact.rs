//! `impact`: what a change can affect.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashSet;
use serde::Serialize;

use super::configs::ConfigFiles;
use super::deps::FileGraph;
use super::hooks::is_hook_name;
use super::ties::{Routing, Tie};
use super::{Index, Snapshot};
use crate::error::{Error, Result};
use crate::graph::{ImportResolver, Layout, Resolved, Route, SymbolRef, Target};
use crate::language::{Language, is_test_file};
use crate::paths;
use crate::project::git;
use crate::search::Place;
use crate::syntax::{ImportKind, MODULE};

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct Impact {
    /// The changed files and all that depend on them, tests included.
    pub files: Vec<String>,
    pub tests: Vec<String>,
}

impl Index {
    /// `changed` are paths and symbols. With `git_since`, what git shows as changed counts too.
    pub fn impact(&self, changed: &[String], git_since: Option<&str>) -> Result<Impact> {
        if changed.is_empty() && git_since.is_none() {
            return Err(Error::Input("name a file, folder or symbol, or pass --git-since REF".into()));
        }
        let from_git =
            git_since.map_or(Ok(Vec::new()), |reference| git::changed_since(self.project.root(), reference))?;
        self.query(|snapshot| {
            let (mut paths, mut symbols) = (from_git.clone(), Vec::new());
            for name in changed {
                if !self.is_path(name) {
                    symbols.push(snapshot.symbol(name)?);
                } else if snapshot.catalog().configs.iter().any(|(path, _)| path == name) || snapshot.is_missed(name)? {
                    paths.push(name.clone());
                } else {
                    paths.extend(snapshot.files_within(name)?.into_iter().map(|file| snapshot.path(file).to_owned()));
                }
            }
            let mut files = snapshot.affected_by_paths(&paths)?;
            let affected: FxHashSet<&str> = files.iter().map(|&file| snapshot.path(file)).collect();
            let is_affected = |route: &Route| {
                affected.contains(route.handler.symbol.path.as_str())
                    || paths.iter().any(|path| {
                        [route.declared_in, route.application].map(|file| snapshot.path(file)).contains(&path.as_str())
                    })
            };
            let requests = snapshot.requests(is_affected)?.into_iter().filter(|tie| snapshot.is_followed(tie));
            files.extend(snapshot.reached_backwards(requests.map(|tie| tie.from).collect())?);
            files.extend(snapshot.affected_by_symbols(symbols)?);
            let files: Vec<String> = files.into_iter().map(|file| snapshot.path(file).into()).collect();
            Ok(Impact { tests: files.iter().filter(|path| is_test_file(path)).cloned().collect(), files })
        })
    }
}

impl Snapshot<'_> {
    /// The files that a change of these paths can affect. The paths may be deleted files or settings.
    pub(crate) fn affected_by_paths(&self, changed: &[String]) -> Result<BTreeSet<usize>> {
        Ok(self.load_graph()?.reversed().reach(&self.first_affected(changed)?, usize::MAX).into_iter().collect())
    }

    pub(crate) fn first_affected(&self, changed: &[String]) -> Result<Vec<usize>> {
        let mut starts: Vec<usize> = changed.iter().filter_map(|path| self.catalog().position(path)).collect();
        let others = || changed.iter().map(String::as_str).filter(|path| self.catalog().position(path).is_none());
        for path in others().filter(|path| governs_its_folder(path)) {
            let is_python = path.ends_with(".py") || !path.ends_with(".json");
            let governed = self.paths().enumerate().filter(|(_, other)| {
                paths::is_within(other, paths::parent(path)) && other.ends_with(".py") == is_python
            });
            starts.extend(governed.map(|(file, _)| file));
        }
        starts.extend(
            self.importers_of_deleted(
                &others().filter(|path| Language::of_indexed(path).is_some()).collect::<Vec<_>>(),
            )?,
        );
        Ok(starts)
    }

    /// Imports, and what Python and pytest load unasked: the packages around a module, and `conftest.py`.
    pub(crate) fn load_graph(&self) -> Result<&FileGraph> {
        let imports = self.import_graph(ImportKind::TypeOnly)?;
        Ok(self.loaded.load_graph.get_or_init(|| {
            let mut graph = imports.clone();
            for (path, edges) in self.paths().zip(&mut graph.0).filter(|(path, _)| path.ends_with(".py")) {
                let names = ["__init__.py"].into_iter().chain(is_test_file(path).then_some("conftest.py"));
                let around = names.flat_map(|name| paths::ancestors(path).map(move |folder| paths::join(folder, name)));
                edges.extend(around.filter_map(|loaded| self.catalog().position(&loaded)));
            }
            graph
        }))
    }

    fn affected_by_symbols(&self, changed: Vec<Place>) -> Result<BTreeSet<usize>> {
        let mut files = BTreeSet::new();
        // A file that imports one may use it in a way that the graph does not see.
        for &(file, symbol) in &changed {
            let outermost = self.entry((file, symbol))?.qualname.split('.').next().unwrap_or_default();
            for importer in self.import_graph(ImportKind::TypeOnly)?.reversed().reach(&[file as usize], usize::MAX) {
                let uses = self.links(importer)?.uses;
                files.extend(
                    uses.iter()
                        .any(|used| used.path == self.path(file as usize) && used.qualname == outermost)
                        .then_some(importer),
                );
            }
        }
        files.extend(self.reached_backwards(changed)?);
        Ok(files)
    }

    /// The files of the symbols and of all that leads to them. Top-level code among that affects its importers.
    fn reached_backwards(&self, mut frontier: Vec<Place>) -> Result<BTreeSet<usize>> {
        let (mut files, mut seen) = (BTreeSet::new(), FxHashSet::from_iter(frontier.iter().copied()));
        let routing = self.routing()?;
        while !frontier.is_empty() {
            let ties = self.ties_to(&frontier)?;
            files.extend(ties.iter().filter(|tie| routing.declares(tie)).map(|tie| tie.from.0 as usize));
            let followed = ties.iter().filter(|tie| self.is_followed(tie) && !routing.declares(tie));
            let mut next: Vec<Place> = followed.map(|tie| tie.from).collect();
            next.extend(self.owners_of_hooks(&frontier, &ties, &routing)?);
            next.retain(|&place| seen.insert(place));
            frontier = next;
        }
        let loaded: Vec<usize> = seen.iter().filter(|place| place.1 == MODULE).map(|place| place.0 as usize).collect();
        files.extend(self.load_graph()?.reversed().reach(&loaded, usize::MAX));
        files.extend(seen.iter().map(|place| place.0 as usize));
        Ok(files)
    }

    /// A method that none of the project calls is called by Python or a framework, for whoever uses its class.
    fn owners_of_hooks(&self, places: &[Place], ties: &[Tie], routing: &Routing) -> Result<Vec<Place>> {
        let mut called = FxHashSet::default();
        for tie in ties {
            // An override that calls `super()` is no sign of who calls it.
            called.extend((self.entry(tie.from)?.name() != self.entry(tie.to)?.name()).then_some(tie.to));
        }
        let mut owners = Vec::new();
        for &place in places.iter().filter(|place| !routing.answers(**place)) {
            let entry = self.entry(place)?;
            let is_hook = !called.contains(&place) || is_hook_name(entry.name());
            if let Some((owner, _)) =
                entry.qualname.rsplit_once('.').filter(|_| is_hook && !entry.name().starts_with("test"))
            {
                owners.extend(
                    self.place(&SymbolRef { path: self.path(place.0 as usize).into(), qualname: owner.into() })?,
                );
            }
        }
        Ok(owners)
    }

    /// Whether a file is gone and something still imports it.
    fn is_missed(&self, path: &str) -> Result<bool> {
        Ok(!self.project.root().join(path).exists()
            && Language::of_indexed(path).is_some()
            && !self.importers_of_deleted(&[path])?.is_empty())
    }

    /// Resolves every import as if the deleted files were still there.
    fn importers_of_deleted(&self, deleted: &[&str]) -> Result<Vec<usize>> {
        if deleted.is_empty() {
            return Ok(Vec::new());
        }
        let names_deleted = |resolved: &Resolved| {
            resolved.file().is_some_and(|path| deleted.contains(&path))
                || matches!(&resolved.module, Target::File(path) if deleted.contains(&path.as_str()))
        };
        let outlines = self.outlines()?;
        Ok(self.with_resolver(deleted, |layout, resolver| {
            let imports_deleted = |&file: &usize| {
                let resolve = |id| resolver.resolve(id, &outlines[file].imports, outlines[file].is_script);
                layout.id(self.path(file)).map(resolve).is_some_and(|resolved| resolved.iter().any(names_deleted))
            };
            (0..outlines.len()).filter(imports_deleted).collect()
        }))
    }

    /// Lends a resolver for the project's files and the `extra` ones.
    pub(crate) fn with_resolver<T>(&self, extra: &[&str], work: impl FnOnce(&Layout, &ImportResolver) -> T) -> T {
        let sources: BTreeSet<&str> = self.paths().chain(extra.iter().copied()).collect();
        let configs = self.catalog().configs.iter().map(|(path, _)| path.as_str());
        let layout = Layout::new(sources.into_iter().collect(), configs.clone());
        let on_disk = ConfigFiles::new(self.project, configs);
        work(&layout, &ImportResolver::new(&layout, Arc::new(on_disk), &self.project.settings().python.roots))
    }
}

fn governs_its_folder(path: &str) -> bool {
    let name = paths::file_name(path);
    crate::project::is_config(name) || matches!(name, "conftest.py" | "__init__.py")
}
