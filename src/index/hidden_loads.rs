//! What files may load, or run, without an import that the graph has resolved.

use std::sync::LazyLock;

use regex::Regex;
use rustc_hash::FxHashMap;

use super::Snapshot;
use super::deps::FileGraph;
use crate::error::Result;
use crate::graph::{Target, is_standard_module};
use crate::language::{is_component, is_test_code, is_test_file};
use crate::paths;
use crate::syntax::{CallSite, Expr, FileFacts, ImportKind};

/// Modules that start programs, which may be any of the project's code.
const LAUNCHERS: [&str; 14] = [
    "subprocess",
    "pexpect",
    "runpy",
    "sh",
    "plumbum",
    "child_process",
    "worker_threads",
    "execa",
    "cross-spawn",
    "shelljs",
    "tinyexec",
    "zx",
    "@playwright/test",
    "playwright",
];
/// The same for Python's functions and fixtures.
static LAUNCHING_CALL: LazyLock<Regex> = LazyLock::new(|| {
    let names = r"system|popen|(?:exec|spawn)[lv]p?e?|posix_spawnp?";
    let others = r"create_subprocess_\w+|pytester|testdir|script_runner";
    pattern(&format!(r"\bos\.(?:{names})\b|from os import [^\n]*\b(?:{names})\b|\b(?:{others})\b"))
});
/// A file that spells one of these may load modules whose names it computes.
const LOADERS: [&str; 6] =
    ["import_module", "__import__", "iter_modules", "walk_packages", "spec_from_file_location", "readdirSync"];
/// A script's import of anything but one plain string.
pub(super) static COMPUTED_IMPORT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"\b(?:require|import|requireActual|importActual)\(\s*(?:[^\s"'`)]|"[^"]*"\s*\+|'[^']*'\s*\+|`[^`]*\$\{)|import\.meta\.glob|require\.context"#,
    )
});
/// Files that load no script. A change to one of them runs everything.
const ASSETS: [&str; 18] = [
    "css", "scss", "sass", "less", "styl", "json", "yaml", "yml", "txt", "svg", "png", "jpg", "jpeg", "gif", "webp",
    "ico", "woff", "woff2",
];
pub(super) const SCRIPT_ENDINGS: [&str; 11] =
    ["", ".js", ".jsx", ".ts", ".tsx", ".mjs", ".cjs", "/index.js", "/index.jsx", "/index.ts", "/index.tsx"];

/// The files by each dotted name and file name under which a string could mean them.
pub(super) type Names = FxHashMap<String, Vec<usize>>;

pub(super) struct HiddenLoads {
    /// The modules of which a string names a member.
    pub members: FileGraph,
    /// The modules of which anything may run.
    pub wholes: FileGraph,
    /// The files that may run any code of the project.
    pub launchers: Vec<usize>,
    /// The files that may run any code which no other source imports, as a product does that starts its own tools.
    pub tool_users: Vec<usize>,
    /// The scripts with an import that may be any script.
    pub blind_importers: Vec<usize>,
}

impl Snapshot<'_> {
    pub(super) fn hidden_loads(&self, importers: &FileGraph, names: &Names) -> Result<HiddenLoads> {
        let count = self.paths().count();
        let [members, wholes] = [(); 2].map(|()| FileGraph(vec![Vec::new(); count]));
        let (launchers, tool_users, blind_importers) = Default::default();
        let mut loads = HiddenLoads { members, wholes, launchers, tool_users, blind_importers };
        let product: Vec<usize> = (0..count).filter(|&file| !is_test_code(self.path(file))).collect();
        let (mut installed, by_last_name) = (FxHashMap::default(), self.python_modules_by_last_name());
        for file in 0..count {
            let (facts, path, text) = (self.facts(file)?, self.path(file), self.text(file));
            let is_python = path.ends_with(".py");
            self.add_named(file, &facts, names, &product, &mut loads);
            let imports_launcher = facts.imports.iter().any(|import| {
                import.kind != ImportKind::TypeOnly && LAUNCHERS.contains(&import.module.trim_start_matches("node:"))
            });
            if imports_launcher || (is_python && LAUNCHING_CALL.is_match(&text)) {
                if is_test_code(path) { &mut loads.launchers } else { &mut loads.tool_users }.push(file);
            }
            if loads_computed_names(&facts) {
                let scope = if is_test_code(path) { "" } else { paths::parent(path) };
                let may_be_meant = |candidate: &usize| is_test_code(path) || self.is_loose(*candidate, importers);
                let within = product.iter().copied().filter(|&candidate| paths::is_within(self.path(candidate), scope));
                loads.wholes.0[file].extend(within.filter(may_be_meant));
            }
            let mut unresolved = self.unresolved_imports(file)?;
            if is_python {
                // Code may have changed `sys.path`, so any module of that name may be meant.
                let named = unresolved.flat_map(|module| module.split('.').filter_map(|part| by_last_name.get(part)));
                loads.wholes.0[file].extend(named.flatten().filter(|&&other| other != file));
            } else {
                let mut is_known = |module| {
                    *installed.entry((paths::parent(path), module)).or_insert_with(|| self.is_outside(path, module))
                };
                // Markup may use a component that a plugin imports for it.
                if is_component(path) || unresolved.any(|module| !is_known(module)) || COMPUTED_IMPORT.is_match(&text) {
                    loads.blind_importers.push(file);
                }
            }
        }
        Ok(loads)
    }

    /// Whether only tests import the file, if anything does.
    pub(super) fn is_loose(&self, file: usize, importers: &FileGraph) -> bool {
        importers.0[file].iter().all(|&by| by == file || is_test_code(self.path(by)))
    }

    fn add_named(&self, file: usize, facts: &FileFacts, names: &Names, product: &[usize], loads: &mut HiddenLoads) {
        let path = self.path(file);
        let is_site = facts.strings.iter().any(|string| string == "INSTALLED_APPS");
        for text in
            facts.exprs.iter().filter_map(|expr| if let Expr::Str(text) = expr { Some(facts.str(*text)) } else { None })
        {
            // As in `jest.requireActual("../cart")`.
            let stem =
                paths::resolve(paths::parent(path), text).filter(|_| text.starts_with('.') && !path.ends_with(".py"));
            let by_path = stem.and_then(|stem| {
                SCRIPT_ENDINGS.iter().find_map(|ending| self.catalog().position(&format!("{stem}{ending}")))
            });
            loads.wholes.0[file].extend(by_path.filter(|_| text.contains('/')));
            for named in named_in(text, names) {
                // Django loads an installed application's models, admin, commands and more by convention.
                let is_app = is_site && self.path(named).ends_with("/__init__.py");
                let within = product.iter().copied().filter(|&candidate| {
                    is_app && paths::is_within(self.path(candidate), paths::parent(self.path(named)))
                });
                // A package's code spells its own name for logs and resources, and has loaded it anyway.
                let is_own = self
                    .path(named)
                    .strip_suffix("/__init__.py")
                    .is_some_and(|package| paths::is_within(path, package));
                let is_whole = is_app || (names.contains_key(paths::file_name(text)) && !is_own);
                if is_whole { &mut loads.wholes } else { &mut loads.members }.0[file].extend(within.chain([named]));
            }
        }
    }

    fn unresolved_imports(&self, file: usize) -> Result<impl Iterator<Item = &str>> {
        let (outline, is_python) = (&self.outlines()?[file], self.path(file).ends_with(".py"));
        let imports = outline.imports.iter().zip(&outline.resolved);
        let unresolved = imports.filter(|(import, resolved)| {
            resolved.module == Target::External && resolved.submodule.is_none() && import.kind != ImportKind::TypeOnly
        });
        Ok(unresolved
            .map(|(import, _)| import.module.as_str())
            .filter(move |module| !(is_python && is_standard_module(module))))
    }

    /// The modules that lie outside any package, and the topmost packages, which `sys.path` can bring into reach.
    fn python_modules_by_last_name(&self) -> FxHashMap<&str, Vec<usize>> {
        let mut found: FxHashMap<&str, Vec<usize>> = FxHashMap::default();
        let is_package = |folder: &str| self.catalog().position(&paths::join(folder, "__init__.py")).is_some();
        for (file, path) in self.paths().enumerate().filter(|(_, path)| path.ends_with(".py") && !is_test_file(path)) {
            let top = paths::ancestors(path).take_while(|folder| is_package(folder)).last().unwrap_or(path);
            found.entry(paths::file_name(top).trim_end_matches(".py")).or_default().push(file);
        }
        found
    }

    /// Whether an import that the graph has not resolved is known to load none of the project's scripts.
    fn is_outside(&self, importer: &str, specifier: &str) -> bool {
        let is_asset = specifier
            .split('?')
            .next()
            .and_then(|plain| plain.rsplit_once('.'))
            .is_some_and(|(_, ending)| ASSETS.contains(&ending));
        let parts = if specifier.starts_with('@') { 2 } else { 1 };
        let package = specifier.split('/').take(parts).collect::<Vec<_>>().join("/");
        // A workspace's package is a link to the project's own code.
        let is_installed = || {
            let real = self
                .project
                .installed(paths::parent(importer), &package)
                .and_then(|installed| installed.canonicalize().ok());
            real.is_some_and(|real| {
                real.strip_prefix(self.project.root())
                    .map_or(true, |inside| inside.iter().any(|part| part == "node_modules"))
            })
        };
        is_asset
            || specifier.starts_with("node:")
            || nodejs_built_in_modules::is_nodejs_builtin_module(specifier)
            || (!specifier.starts_with(['.', '/']) && is_installed())
    }
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

pub(super) fn loads_computed_names(facts: &FileFacts) -> bool {
    let is_computed = |site: &CallSite| {
        let first = facts.call(site.expr).and_then(|(_, arguments)| arguments.first());
        facts.last_name(site.expr) == Some("import_module")
            && first.is_none_or(|argument| !matches!(facts.expr(argument.value), Expr::Str(_)))
    };
    let only_spells =
        facts.imports.iter().any(|import| import.kind == ImportKind::Dynamic) && !facts.calls.iter().any(is_computed);
    facts.strings.iter().any(|string| LOADERS.contains(&string.as_str()) && !(string == "import_module" && only_spells))
}

pub(super) fn names_of(snapshot: &Snapshot) -> Names {
    let mut names: Names = FxHashMap::default();
    let is_package = |folder: &str| snapshot.catalog().position(&paths::join(folder, "__init__.py")).is_some();
    for (file, path) in snapshot.paths().enumerate() {
        let module = path.strip_suffix(".py").map(|stem| stem.trim_end_matches("/__init__"));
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
pub(super) fn named_in(text: &str, names: &Names) -> Vec<usize> {
    let name = paths::file_name(text.split(':').next().unwrap_or(text));
    let mut prefixes = std::iter::successors(Some(name), |longer| Some(longer.rsplit_once('.')?.0));
    prefixes.find_map(|prefix| names.get(prefix)).cloned().unwrap_or_default()
}
