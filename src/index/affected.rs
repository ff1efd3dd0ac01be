//! Which files a change can affect at run time. Wider than `impact`: it also follows what is only named in strings.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::deps::FileGraph;
use super::mentions::Reached;
use super::{Index, Snapshot};
use crate::error::Result;
use crate::language::{Language, is_test_code, is_test_file};
use crate::paths;
use crate::project::{git, read_text};
use crate::syntax::{CallSite, Expr, FileFacts, ImportKind};

/// A test that starts a program may run any of the project's code.
const LAUNCHERS: [&str; 6] =
    ["subprocess", "pexpect", "child_process", "node:child_process", "execa", "@playwright/test"];
/// A file that spells one of these may load modules whose names it computes.
const LOADERS: [&str; 6] =
    ["import_module", "__import__", "iter_modules", "walk_packages", "spec_from_file_location", "readdirSync"];

/// With more changed files than this, comparing each with its old text would narrow little.
const MAX_COMPARED: usize = 200;

/// The files by each dotted name and file name under which a string could mean them.
type Names = FxHashMap<String, Vec<usize>>;

pub enum Affected {
    Files(BTreeSet<String>),
    /// With the reason why the graph cannot tell.
    Everything(String),
}

impl Index {
    pub fn affected(&self, changed: &[String]) -> Result<Affected> {
        self.affected_since(changed, None)
    }

    /// Given the commit that they changed from, an edit inside functions affects only what can get to call those.
    pub fn affected_since(&self, changed: &[String], base: Option<&str>) -> Result<Affected> {
        let is_prose = |path: &str| {
            (path.ends_with(".md") || path.ends_with(".rst") || paths::file_name(path).starts_with("LICENSE"))
                && !is_test_code(path)
        };
        let is_leftover = |path: &str| {
            path.ends_with(".pyc")
                || path.split('/').any(|part| matches!(part, "node_modules" | ".pytest_cache" | ".aqe"))
        };
        let changed: Vec<String> =
            changed.iter().filter(|path| !is_prose(path) && !is_leftover(path)).cloned().collect();
        if let Some(path) = changed.iter().find(|path| Language::of(path).is_none() || is_settings(path)) {
            return Ok(Affected::Everything(format!("{path} changed, and the graph cannot know what reads it")));
        }
        self.query(|snapshot| {
            let names = names_of(snapshot);
            let files = snapshot.reached(&changed, base, &names)?;
            if let Some(file) = snapshot.named_by_settings(&names).into_iter().find(|file| files.contains(file)) {
                return Ok(Affected::Everything(format!(
                    "{} is affected, and the test settings load it",
                    snapshot.path(file)
                )));
            }
            Ok(Affected::Files(files.into_iter().map(|file| snapshot.path(file).into()).collect()))
        })
    }
}

impl Snapshot<'_> {
    fn reached(&self, changed: &[String], base: Option<&str>, names: &Names) -> Result<BTreeSet<usize>> {
        let (mut graph, starts) = (self.load_graph()?.clone(), self.first_affected(changed)?);
        let [members, wholes] = self.indirect_loads(&graph.reversed(), names)?;
        for indirect in [members, wholes.clone()] {
            graph.0.iter_mut().zip(indirect.0).for_each(|(known, more)| known.extend(more));
        }
        let loaders = graph.reversed();
        let widest = loaders.reach(&starts, usize::MAX);
        let Some(base) = base.filter(|_| starts.len() <= MAX_COMPARED) else { return Ok(BTreeSet::from_iter(widest)) };
        let mut reached = Reached::default();
        for &file in &starts {
            let path = self.path(file);
            let is_edited = changed.iter().any(|it| it == path) && changed.iter().all(|it| self.file(it).is_ok());
            match git::text_at(self.project.root(), base, path).filter(|_| is_edited) {
                Some(before) => reached.add_edit(file, path, &before, &self.text(file)),
                None => _ = reached.loaded.insert(file),
            }
        }
        reached.spread(self, &widest);
        let takes_whole = |file: &usize| wholes.0[*file].iter().any(|it| widest.binary_search(it).is_ok());
        let loaded: Vec<usize> = widest.iter().copied().filter(takes_whole).chain(reached.loaded).collect();
        let mut files = reached.called;
        files.extend(loaders.reach(&loaded, usize::MAX));
        // Any edit can keep a file from loading, so some test must load each.
        for start in starts {
            let tests = loaders.reach(&[start], usize::MAX).into_iter().filter(|&it| is_test_file(self.path(it)));
            files.extend(tests.min_by_key(|it| !files.contains(it)));
        }
        Ok(files)
    }

    /// What files load without importing it: first the modules of which a string names a member, and then those
    /// of which anything may run.
    fn indirect_loads(&self, importers: &FileGraph, names: &Names) -> Result<[FileGraph; 2]> {
        let count = self.paths().count();
        let [mut members, mut graph] = [(); 2].map(|()| FileGraph(vec![Vec::new(); count]));
        let product: Vec<usize> = (0..count).filter(|&file| !is_test_code(self.path(file))).collect();
        for file in 0..count {
            let (facts, path) = (self.facts(file)?, self.path(file));
            let texts = facts
                .exprs
                .iter()
                .filter_map(|it| if let Expr::Str(text) = it { Some(facts.str(*text)) } else { None });
            let is_site = facts.strings.iter().any(|it| it == "INSTALLED_APPS");
            for (text, named) in texts.flat_map(|text| named_in(text, names).into_iter().map(move |it| (text, it))) {
                // Django loads an installed application's models, admin, commands and more by convention.
                let is_app = is_site && self.path(named).ends_with("/__init__.py");
                let within = product
                    .iter()
                    .copied()
                    .filter(|&it| is_app && paths::is_within(self.path(it), paths::parent(self.path(named))));
                // A package's code spells its own name for logs and resources, and has loaded it anyway.
                let is_own = self.path(named).strip_suffix("/__init__.py").is_some_and(|it| paths::is_within(path, it));
                let is_whole = is_app || (names.contains_key(paths::file_name(text)) && !is_own);
                if is_whole { &mut graph } else { &mut members }.0[file].extend(within.chain([named]));
            }
            if is_test_code(path) && facts.imports.iter().any(|it| LAUNCHERS.contains(&it.module.as_str())) {
                graph.0[file].extend(&product);
            }
            if loads_computed_names(&facts) {
                let scope = if is_test_code(path) { "" } else { paths::parent(path) };
                let is_loose =
                    |it: &usize| importers.0[*it].iter().all(|&by| is_test_code(self.path(by))) || is_test_code(path);
                graph.0[file].extend(
                    product.iter().copied().filter(|&it| paths::is_within(self.path(it), scope)).filter(is_loose),
                );
            }
        }
        Ok([members, graph])
    }

    /// Django's settings, pytest's plugins and the set-up files of the script frameworks.
    fn named_by_settings(&self, names: &Names) -> Vec<usize> {
        let files = self
            .catalog()
            .configs
            .iter()
            .map(|(path, _)| path.as_str())
            .chain(self.paths().filter(|path| is_settings(path) || path.ends_with("manage.py")));
        let texts: Vec<String> = files.filter_map(|path| read_text(&self.project.root().join(path)).ok()).collect();
        let is_telling = |line: &&str| {
            ["DJANGO_SETTINGS_MODULE", "--ds", "-p ", "setup", "Setup", "require"]
                .iter()
                .any(|word| line.contains(word))
        };
        let words = texts
            .iter()
            .flat_map(|text| text.lines().filter(is_telling))
            .flat_map(|line| line.split(|c: char| c.is_whitespace() || "\"'=,[]()".contains(c)));
        words.filter(|word| word.contains('.')).flat_map(|word| named_in(word, names)).collect()
    }
}

fn loads_computed_names(facts: &FileFacts) -> bool {
    let is_computed = |site: &CallSite| {
        let first = facts.call(site.expr).and_then(|(_, arguments)| arguments.first());
        facts.last_name(site.expr) == Some("import_module")
            && first.is_none_or(|it| !matches!(facts.expr(it.value), Expr::Str(_)))
    };
    let only_spells =
        facts.imports.iter().any(|it| it.kind == ImportKind::Dynamic) && !facts.calls.iter().any(is_computed);
    facts.strings.iter().any(|it| LOADERS.contains(&it.as_str()) && !(it == "import_module" && only_spells))
}

fn is_settings(path: &str) -> bool {
    let name = paths::file_name(path);
    name.contains(".config.") || name.starts_with('.') || name == "setup.py"
}

fn names_of(snapshot: &Snapshot) -> Names {
    let mut names: Names = FxHashMap::default();
    let is_package = |folder: &str| snapshot.catalog().position(&paths::join(folder, "__init__.py")).is_some();
    for (file, path) in snapshot.paths().enumerate() {
        let module = path.strip_suffix(".py").map(|it| it.trim_end_matches("/__init__"));
        let roots = paths::ancestors(path).filter(|folder| !is_package(folder));
        let dotted =
            roots.filter_map(|root| Some(module?.get(root.len()..)?.trim_start_matches('/').replace('/', ".")));
        dotted
            .chain([paths::file_name(path).to_owned()])
            .filter(|name| !name.is_empty() && name != "__init__.py")
            .for_each(|name| names.entry(name).or_default().push(file));
    }
    names
}

/// The files that a string names: `shop.urls`, `shop.cli:main`, `shop.models.Order` or `bin/tool.js`.
fn named_in(text: &str, names: &Names) -> Vec<usize> {
    let name = paths::file_name(text.split(':').next().unwrap_or(text));
    let mut prefixes = std::iter::successors(Some(name), |it| Some(it.rsplit_once('.')?.0));
    prefixes.find_map(|it| names.get(it)).cloned().unwrap_or_default()
}
