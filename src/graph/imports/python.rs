//! Python's imports: `sys.path` is not written down, so each file gets the roots that its place suggests.

use std::sync::LazyLock;

use rustc_hash::FxHashSet;

use super::{Configs, Resolved, Target};
use crate::graph::layout::{FileId, Layout};
use crate::paths;
use crate::project::python::{pytest_option, toml_words};
use crate::syntax::Import;

static STDLIB: LazyLock<FxHashSet<&str>> =
    LazyLock::new(|| include_str!("python_stdlib.txt").split_whitespace().collect());

pub fn is_standard_module(module: &str) -> bool {
    STDLIB.contains(module.split('.').next().unwrap_or(module))
}

pub struct Resolver<'a> {
    layout: &'a Layout<'a>,
    /// A folder, and a root that settings declare for the files below it. The deepest come first.
    declared: Vec<(String, &'a str)>,
    /// The roots of every sub-project, through which they import each other.
    shared: Vec<&'a str>,
}

impl<'a> Resolver<'a> {
    pub fn new(layout: &'a Layout<'a>, configs: &dyn Configs, extra_roots: &[String]) -> Self {
        let mut declared: Vec<(String, &str)> = Vec::new();
        let mut declare = |scope: &str, root: &str| {
            let root = paths::resolve(scope, root).and_then(|root| layout.folder(&root));
            declared.extend(root.map(|root| (scope.to_owned(), root)));
        };
        extra_roots.iter().for_each(|root| declare("", root));
        for path in configs.listed().iter().filter(|path| !path.ends_with(".json")) {
            let text = configs.read(path).unwrap_or_default();
            let mut roots = pytest_option(paths::file_name(path), &text, "pythonpath");
            roots.extend(toml_words(&text, &["tool", "setuptools", "packages", "find", "where"]));
            roots.extend(toml_words(&text, &["tool", "setuptools", "package-dir", ""]));
            roots.iter().for_each(|root| declare(paths::parent(path), root));
        }
        declared.sort_by_key(|(scope, _)| std::cmp::Reverse(scope.len()));
        let unit_roots = layout.units().iter().flat_map(|unit| with_src(layout, unit));
        let shared = distinct(unit_roots.chain(declared.iter().map(|&(_, root)| root)));
        Self { layout, declared, shared }
    }

    pub fn resolve(&self, file: FileId, imports: &[Import], is_script: bool) -> Vec<Resolved> {
        let roots = self.roots(file);
        let resolve = |import: &Import| {
            let stem = if import.module.starts_with('.') {
                self.relative(file, &import.module)
            } else {
                self.absolute(file, import, &roots, is_script)
            };
            let Some(stem) = stem else { return Resolved { module: Target::External, submodule: None } };
            let path = |file| self.layout.path(file).to_owned();
            let submodule = import.name.as_ref().and_then(|name| self.layout.python_module(&paths::join(&stem, name)));
            let module = match self.layout.python_module(&stem) {
                Some(file) => Target::File(path(file)),
                None if self.layout.folder(&stem).is_some() => Target::Folder(stem),
                None => Target::External,
            };
            Resolved { module, submodule: submodule.map(path) }
        };
        imports.iter().map(resolve).collect()
    }

    fn roots(&self, file: FileId) -> Vec<&'a str> {
        let path = self.layout.path(file);
        let is_plain = |folder: &&str| folder.is_empty() || !self.layout.is_python_package(folder);
        // A folder without `__init__.py` inside a package is a namespace package before it is a root.
        let (inner, outer): (Vec<&str>, Vec<&str>) = paths::ancestors(path)
            .filter(is_plain)
            .partition(|folder| !folder.is_empty() && paths::ancestors(folder).any(|above| !is_plain(&above)));
        let declared = self.declared.iter().filter(|(scope, _)| paths::is_within(path, scope)).map(|&(_, root)| root);
        let around = outer.iter().flat_map(|folder| with_src(self.layout, folder));
        distinct(outer.first().copied().into_iter().chain(declared).chain(around).chain(inner))
    }

    fn relative(&self, file: FileId, module: &str) -> Option<String> {
        let rest = module.trim_start_matches('.');
        let package = paths::ancestors(self.layout.path(file)).nth(module.len() - rest.len() - 1)?;
        Some(paths::join(package, &rest.replace('.', "/")))
    }

    /// Where the module lies, as a path without its ending.
    fn absolute(&self, file: FileId, import: &Import, roots: &[&str], is_script: bool) -> Option<String> {
        let relative = import.module.replace('.', "/");
        let folder = paths::parent(self.layout.path(file));
        let as_module = |root: &str| {
            let stem = paths::join(root, &relative);
            let found = self
                .layout
                .python_module(&stem)
                .or_else(|| self.layout.python_module(&paths::join(&stem, import.name.as_ref()?)));
            // `redis.py` that imports `redis` means the installed one.
            found.filter(|&found| found != file || self.layout.path(file).ends_with("__init__.py")).map(|_| stem)
        };
        if is_standard_module(&import.module) {
            return roots.first().filter(|root| **root == folder).and_then(|root| as_module(root));
        }
        let siblings = is_script.then_some(folder);
        let as_namespace = |root: &str| {
            let stem = paths::join(root, &relative);
            let holds_python = self.layout.folder(&stem).is_some() && self.has_python_below(&stem);
            (holds_python && import.name.is_none()).then_some(stem)
        };
        let from_other_unit = || {
            let mut found = self.shared.iter().filter_map(|root| as_module(root));
            found.next().filter(|_| found.next().is_none())
        };
        (roots.iter().copied().chain(siblings).find_map(as_module))
            .or_else(from_other_unit)
            .or_else(|| roots.iter().find_map(|root| as_namespace(root)))
    }

    fn has_python_below(&self, folder: &str) -> bool {
        self.layout.below(folder).any(|file| self.layout.path(file).ends_with(".py"))
    }
}

fn with_src<'a>(layout: &Layout<'a>, folder: &'a str) -> impl Iterator<Item = &'a str> + use<'a> {
    let src = layout.folder(&paths::join(folder, "src")).filter(|src| !layout.is_python_package(src));
    std::iter::once(folder).chain(src)
}

fn distinct<'a>(roots: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut seen = FxHashSet::default();
    roots.filter(|root| seen.insert(*root)).collect()
}
