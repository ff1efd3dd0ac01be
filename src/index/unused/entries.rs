//! Where the project is entered from outside: top-level code, routes, public exports, and what settings name.

use rustc_hash::FxHashSet;

use super::exports::{exported_by, library_modules, loaded_unseen, script_entries};
use crate::error::Result;
use crate::graph::SymbolRef;
use crate::index::Snapshot;
use crate::index::hidden_loads::{SCRIPT_ENDINGS, loads_computed_names, names_of};
use crate::index::texts::{Texts, identifiers};
use crate::index::whole::Whole;
use crate::language::{is_component, is_test_code};
use crate::paths;
use crate::search::Place;
use crate::syntax::{Expr, ImportKind, MODULE};

/// Files that a tool loads, to call whatever it finds there.
const TOOL_FILES: [&str; 9] = [
    "conf.py",
    "setup.py",
    "noxfile.py",
    "fabfile.py",
    "tasks.py",
    "wsgi.py",
    "asgi.py",
    "hatch_build.py",
    "locustfile.py",
];
const TOOL_FOLDERS: [&str; 3] = ["migrations", "alembic", "management"];

pub struct Entries<'e> {
    pub symbols: Vec<Place>,
    pub texts: Texts,
    /// What scripts and pages use without an import.
    pub globals: FxHashSet<String>,
    pub lists_subclasses: bool,
    /// The product's strings that could be a name.
    strings: FxHashSet<&'e str>,
    /// For each file, whether the product imports it, and whether it is Python.
    files: Vec<(bool, bool)>,
    plugins: FxHashSet<usize>,
}

impl<'e> Entries<'e> {
    pub fn find(snapshot: &Snapshot, whole: &'e Whole) -> Result<Self> {
        let (texts, names) = (Texts::read(snapshot.project), names_of(snapshot));
        let product: Vec<usize> = (0..whole.facts.len()).filter(|&file| !is_test_code(snapshot.path(file))).collect();
        let mut symbols: Vec<Place> = product.iter().map(|&file| (file as u32, MODULE)).collect();
        let mut files: Vec<(bool, bool)> = snapshot.paths().map(|path| (false, path.ends_with(".py"))).collect();
        let (mut strings, mut globals, mut exporting) =
            (FxHashSet::default(), FxHashSet::default(), library_modules(whole, &texts)?);
        for &file in &product {
            let (facts, outline, path) = (&whole.facts[file], &snapshot.outlines()?[file], snapshot.path(file));
            for (import, resolved) in outline.imports.iter().zip(&outline.resolved) {
                let Some(other) = resolved.file().and_then(|path| snapshot.catalog().position(path)) else { continue };
                files[other].0 = true;
                exporting.extend((import.kind == ImportKind::Dynamic).then_some(other));
            }
            for expr in &facts.exprs {
                match *expr {
                    // A format such as `{user.name}` reads attributes too.
                    Expr::Str(text) if facts.str(text).contains('{') => strings.extend(identifiers(facts.str(text))),
                    Expr::Str(text) => _ = strings.insert(facts.str(text)),
                    Expr::Free(name) if !files[file].1 => _ = globals.insert(facts.str(name).into()),
                    _ => {}
                }
            }
            symbols.extend(whole.named_in_strings(file, &names));
            exporting.extend(if files[file].1 { Vec::new() } else { loaded_unseen(whole, file, &names)? });
            let is_declared = facts.public_names.is_some() && path.ends_with("__init__.py");
            exporting.extend((is_declared || is_component(path)).then_some(file));
        }
        // A helper among the product's files is there for the tests, so their use of it counts.
        let helpers = snapshot.test_helpers()?;
        let from_tests =
            whole.places().filter(|&place| is_test_code(whole.path(place))).flat_map(|place| whole.ties_from(place));
        symbols.extend(from_tests.map(|tie| tie.to).filter(|&place| helpers.contains(whole.path(place))));
        // What nothing imports is loaded by a tool, if it is a helper or lies beside a manifest.
        let importers = snapshot.import_graph(ImportKind::TypeOnly)?.reversed();
        let has_manifest = |folder| texts.others.iter().any(|(path, _)| *path == paths::join(folder, "package.json"));
        let is_loaded = |&&file: &&usize| {
            let (path, is_python) = (snapshot.path(file), files[file].1);
            importers.0[file].is_empty()
                && (helpers.contains(path) || (!is_python && has_manifest(paths::parent(path))))
        };
        exporting.extend(product.iter().filter(is_loaded));
        for &file in product.iter().filter(|&&file| is_for_a_tool(snapshot.path(file), files[file].0)) {
            symbols.extend(whole.inner((file as u32, MODULE)));
        }
        for (path, text) in &texts.others {
            if paths::file_name(path) == "package.json" {
                exporting.extend(script_entries(
                    whole,
                    paths::parent(path),
                    &serde_json::from_str(text).unwrap_or_default(),
                ));
            } else if path.ends_with(".html") {
                globals.extend(identifiers(text).map(String::from));
            }
            for word in text
                .split(|letter: char| letter.is_whitespace() || "\"'=,[]()<>".contains(letter))
                .filter(|word| word.contains(['.', ':']))
            {
                symbols.extend(whole.named_by(word, &names).into_iter().filter(|place| files[place.0 as usize].1));
                exporting.extend(script_named(snapshot, paths::parent(path), word));
            }
        }
        // Only a script that nothing imports can be one that a page loads, and whose names are global.
        let is_plain_script = |&&file: &&usize| files[file] == (false, false);
        let plain: FxHashSet<&str> = product
            .iter()
            .filter(is_plain_script)
            .flat_map(|&file| whole.inner((file as u32, MODULE)))
            .map(|&place| whole.symbol(place).name())
            .collect();
        let is_imported_for_it =
            texts.others.iter().any(|(_, text)| text.contains("\"nuxt\"") || text.contains("unplugin-auto-import"));
        globals.retain(|name: &String| is_imported_for_it || plain.contains(name.as_str()));
        exporting.sort_unstable();
        exporting.dedup();
        for file in exporting.into_iter().filter(|&file| !is_test_code(snapshot.path(file))) {
            symbols.extend(exported_by(whole, file)?);
        }
        for route in
            snapshot.route_table()?.routes.iter().filter(|route| !is_test_code(snapshot.path(route.application)))
        {
            let maker = route
                .maker
                .clone()
                .map(|qualname| SymbolRef { path: snapshot.path(route.application).into(), qualname });
            for symbol in route.symbols().chain(&maker) {
                symbols.extend(snapshot.place(symbol)?);
            }
        }
        let lists_subclasses =
            product.iter().any(|&file| whole.facts[file].strings.iter().any(|name| name == "__subclasses__"));
        let loaders = product.iter().filter(|&&file| files[file].1 && loads_computed_names(&whole.facts[file]));
        let folders: Vec<&str> = loaders.map(|&file| paths::parent(snapshot.path(file))).collect();
        let plugins = product
            .iter()
            .copied()
            .filter(|&file| folders.iter().any(|folder| paths::is_within(snapshot.path(file), folder)))
            .collect();
        Ok(Self { plugins, symbols, texts, globals, lists_subclasses, strings, files })
    }

    /// Whether a template has the name, or `getattr` could be given it, whole or as a start and the rest.
    pub fn is_in_a_text(&self, name: &str) -> bool {
        let mut starts = name.match_indices('_').map(|(at, _)| &name[..=at]).filter(|start| start.len() > 2);
        self.strings.contains(name)
            || self.texts.template_words.contains(name)
            || starts.any(|start| self.strings.contains(start) || self.strings.contains(format!("{start}%s").as_str()))
    }

    /// A Python module may be a plugin if the product never imports it, or if it lies beside code that imports by name.
    pub fn may_be_loaded_by_name(&self, file: u32) -> bool {
        self.files[file as usize] == (false, true) || self.plugins.contains(&(file as usize))
    }
}

fn is_for_a_tool(path: &str, is_imported: bool) -> bool {
    let name = paths::file_name(path);
    let is_settings = path.split('/').any(|part| part.starts_with('.'))
        || [".config.", ".conf.", "file.", "rc."].iter().any(|word| name.contains(word))
        || TOOL_FILES.contains(&name);
    name.contains(".d.")
        || (is_settings && !is_imported)
        || path.split('/').any(|folder| TOOL_FOLDERS.contains(&folder) && !is_imported)
}

/// The script that a word of a settings file or a page names: `src/main.tsx`, or `src/jobs.handler`.
fn script_named(snapshot: &Snapshot, folder: &str, word: &str) -> Option<usize> {
    let path = paths::resolve(folder, word).filter(|_| !word.ends_with(".py"))?;
    let stem = path.rsplit_once('.')?.0;
    snapshot.catalog().position(&path).or_else(|| {
        SCRIPT_ENDINGS[1..7].iter().find_map(|ending| snapshot.catalog().position(&format!("{stem}{ending}")))
    })
}
