//! What a package offers to its users.

use rustc_hash::FxHashSet;
use serde_json::Value as Json;

use crate::error::Result;
use crate::index::hidden_loads::{COMPUTED_IMPORT, Names, SCRIPT_ENDINGS};
use crate::index::texts::Texts;
use crate::index::whole::Whole;
use crate::paths;
use crate::search::Place;
use crate::syntax::{Expr, ExprId, FileFacts, MODULE, SymbolId};

const BUILD_FOLDERS: [&str; 9] = [".", "dist", "build", "lib", "out", "esm", "cjs", "es", "types"];
/// Frameworks that load each file of some folders, and call what it exports.
const FILE_ROUTERS: [&str; 9] = [
    "next",
    "nuxt",
    "astro",
    "gatsby",
    "expo-router",
    "@remix-run/react",
    "@react-router/dev",
    "@sveltejs/kit",
    "@docusaurus/core",
];
const ROUTED: [&str; 14] = [
    "pages",
    "app",
    "routes",
    "server",
    "layouts",
    "plugins",
    "middleware",
    "proxy",
    "instrumentation",
    "hooks.server",
    "hooks.client",
    "params",
    "theme",
    "root",
];

/// All that a file exports, itself or by way of others.
pub fn exported_by(whole: &Whole, file: usize) -> Result<Vec<Place>> {
    let (snapshot, mut found) = (whole.snapshot, Vec::new());
    let (mut waiting, mut seen) = (vec![file], FxHashSet::from_iter([file]));
    while let Some(file) = waiting.pop() {
        let (facts, is_python) = (&whole.facts[file], snapshot.path(file).ends_with(".py"));
        let is_public = |name: &str| match &facts.public_names {
            Some(names) => names.iter().any(|public| public == name),
            None => !is_python || !name.starts_with('_'),
        };
        let vars = facts.members_of(MODULE).filter(|var| is_public(facts.str(var.name)));
        let values: Vec<ExprId> = vars.flat_map(|var| &var.values).flat_map(|&value| meanings(facts, value)).collect();
        found.extend(values.iter().filter_map(|&value| facts.defined_by(value)).map(|id| (file as u32, id)));
        // What it imports, it passes on or uses.
        for used in snapshot.links(file)?.uses {
            if let Some(other) = snapshot.catalog().position(&used.path) {
                found.extend(symbols_exported_as(&whole.facts[other], &used.qualname).map(|id| (other as u32, id)));
            }
        }
        for &value in values.iter().filter(|_| !is_python).chain(&facts.star_imports) {
            let Expr::Module(import) = *facts.expr(value) else { continue };
            let other = snapshot.outlines()?[file].resolved[import as usize]
                .file()
                .and_then(|path| snapshot.catalog().position(path));
            waiting.extend(other.filter(|&other| seen.insert(other)));
        }
    }
    Ok(found)
}

/// The scripts that a `package.json` offers, or that its framework loads by their place.
pub fn script_entries(whole: &Whole, folder: &str, manifest: &Json) -> Vec<usize> {
    let mut declared = Vec::new();
    ["main", "module", "types", "browser", "source", "exports", "bin"]
        .iter()
        .for_each(|key| texts_in(&manifest[key], &mut declared));
    declared.extend((manifest["private"] != true).then_some("index"));
    let built = declared
        .iter()
        .map(|path| path.split('/').skip_while(|part| BUILD_FOLDERS.contains(part)).collect::<Vec<_>>().join("/"));
    let stems: Vec<String> = built.map(|path| stem(&path).into()).collect();
    let has_router = ["dependencies", "devDependencies"]
        .iter()
        .any(|key| FILE_ROUTERS.iter().any(|name| manifest[key].get(name).is_some()));
    let is_entry = |path: &str| {
        let own = path[folder.len()..].trim_start_matches('/');
        let source = ["src/", "source/", "lib/"].iter().find_map(|start| own.strip_prefix(start)).unwrap_or(own);
        let is_declared = |declared: &String| match declared.split_once('*') {
            Some((start, _)) => source.starts_with(start) || own.starts_with(start),
            None => [own, source]
                .map(stem)
                .iter()
                .any(|stem| stem == declared || stem.strip_suffix("/index") == Some(declared)),
        };
        let first =
            source.split_once('/').map_or(source.rsplit_once('.').map_or(source, |(stem, _)| stem), |(first, _)| first);
        stems.iter().any(is_declared) || (has_router && ROUTED.contains(&first)) || own.starts_with("api/")
    };
    let files = whole.snapshot.paths().enumerate();
    files
        .filter(|(_, path)| paths::is_within(path, folder) && !path.ends_with(".py") && is_entry(path))
        .map(|(file, _)| file)
        .collect()
}

/// The scripts of which a script may use anything: those that it takes whole, names by a pattern, or by an unknown alias.
pub fn loaded_unseen(whole: &Whole, file: usize, names: &Names) -> Result<Vec<usize>> {
    let (snapshot, facts) = (whole.snapshot, &whole.facts[file]);
    let ties = (0..facts.symbols.len() as u32).flat_map(|id| whole.ties_from((file as u32, id)));
    let mut found: Vec<usize> = ties.filter(|tie| tie.to.1 == MODULE).map(|tie| tie.to.0 as usize).collect();
    let folders = facts.strings.iter().filter(|text| text.starts_with("./") || text.starts_with("../"));
    let folders: Vec<String> = folders
        .filter_map(|text| paths::resolve(paths::parent(snapshot.path(file)), text.split(['*', '{']).next()?))
        .collect();
    if !folders.is_empty() && COMPUTED_IMPORT.is_match(&snapshot.text(file)) {
        let is_matched = |path: &str| folders.iter().any(|start| path.starts_with(start));
        found.extend(snapshot.paths().enumerate().filter(|(_, path)| is_matched(path)).map(|(other, _)| other));
    }
    let outline = &snapshot.outlines()?[file];
    for (import, _) in outline.imports.iter().zip(&outline.resolved).filter(|(_, resolved)| resolved.file().is_none()) {
        let Some((_, rest)) = import.module.split_once('/') else { continue };
        for ending in SCRIPT_ENDINGS.iter().chain(&[".vue"]).map(|ending| format!("/{rest}{ending}")) {
            let named = names.get(paths::file_name(&ending)).into_iter().flatten();
            found.extend(named.filter(|&&other| snapshot.path(other).ends_with(&ending)));
        }
    }
    Ok(found)
}

/// The public modules of the Python libraries. A package that is run, and whose top offers nothing, is a program.
pub fn library_modules(whole: &Whole, texts: &Texts) -> Result<Vec<usize>> {
    let snapshot = whole.snapshot;
    let text = |folder: &str, name: &str| {
        texts.others.iter().find(|(path, _)| *path == paths::join(folder, name)).map(|(_, text)| text.clone())
    };
    let source = |folder: &str, name| snapshot.catalog().position(&paths::join(folder, name));
    let routes = &snapshot.route_table()?.routes;
    let is_library = |package: &str| {
        let manifests = |folder| {
            [
                text(folder, "pyproject.toml"),
                text(folder, "setup.cfg"),
                source(folder, "setup.py").map(|file| snapshot.text(file)),
            ]
        };
        let found = paths::ancestors(package)
            .map(|folder| (folder, manifests(folder).into_iter().flatten().collect::<String>()));
        let Some((folder, manifest)) = found.into_iter().find(|(_, manifest)| !manifest.is_empty()) else {
            return false;
        };
        let says = |words: &[&str]| words.iter().any(|word| manifest.contains(word));
        let serves = |path: &str| paths::is_within(path, package) && !path.ends_with("urls.py");
        let is_run = says(&["console_scripts", "project.scripts", "poetry.scripts"])
            || source(folder, "manage.py").or(source(package, "__main__.py")).is_some()
            || routes.iter().any(|route| serves(snapshot.path(route.application)));
        let top =
            source(package, "__init__.py").or(snapshot.catalog().position(package)).map(|file| &whole.facts[file]);
        let offers_nothing = top.is_none_or(|top| {
            top.symbols.len() == 1
                && top.star_imports.is_empty()
                && top.imports.iter().all(|import| import.name.is_none() || import.module == "__future__")
        });
        says(&["[build-system]", "[metadata]", "setup("])
            && !says(&["package-mode = false"])
            && !(is_run && offers_nothing)
    };
    let mut known = rustc_hash::FxHashMap::default();
    let mut is_public = |path| {
        let top =
            paths::ancestors(path).take_while(|folder| source(folder, "__init__.py").is_some()).last().unwrap_or(path);
        let is_private =
            path[paths::parent(top).len()..].split('/').any(|part| part.starts_with('_') && part != "__init__.py");
        !is_private && *known.entry(top).or_insert_with(|| is_library(top))
    };
    Ok(snapshot
        .paths()
        .enumerate()
        .filter(|(_, path)| path.ends_with(".py") && is_public(path))
        .map(|(file, _)| file)
        .collect())
}

fn symbols_exported_as<'f>(facts: &'f FileFacts, name: &str) -> impl Iterator<Item = SymbolId> + 'f {
    let values = facts.member(MODULE, name).into_iter().flat_map(|var| &facts.var(var).values);
    values.flat_map(|&value| meanings(facts, value)).filter_map(|value| facts.defined_by(value))
}

/// What an export is, or what the variable holds that it names.
fn meanings(facts: &FileFacts, value: ExprId) -> Vec<ExprId> {
    if let Expr::Var(var) = *facts.expr(value) { facts.var(var).values.clone() } else { vec![value] }
}

fn stem(path: &str) -> &str {
    let name = paths::file_name(path);
    name.find('.').map_or(path, |dot| &path[..path.len() - name.len() + dot])
}

fn texts_in<'j>(json: &'j Json, found: &mut Vec<&'j str>) {
    match json {
        Json::String(text) => found.push(text),
        Json::Object(fields) => fields.values().for_each(|inner| texts_in(inner, found)),
        Json::Array(items) => items.iter().for_each(|inner| texts_in(inner, found)),
        _ => {}
    }
}
