//! What a name on the command line means: a symbol of the project, or a function of a library.

use std::collections::BTreeMap;

use super::Snapshot;
use crate::error::{Error, Result};
use crate::graph::Key;
use crate::search::Place;
use crate::syntax::Name;

pub(super) enum Callee {
    Own(Place),
    /// Its callers, each with a line.
    Library(Vec<(Place, u32)>),
}

#[derive(Default)]
struct LibraryFunction {
    sites: Vec<(Place, u32)>,
    /// Whether a package offers it, and it is no built-in and no method of some result.
    is_imported: bool,
}

impl Snapshot<'_> {
    /// The symbol that an id, or a dotted suffix of one, names.
    pub fn symbol(&self, asked: &str) -> Result<Place> {
        the_one(asked, self.symbols_named(asked)?)
    }

    pub(super) fn callee(&self, asked: &str) -> Result<Callee> {
        let own = self.symbols_named(asked)?;
        let mut libraries = if asked.contains("::") { BTreeMap::new() } else { self.library_functions(asked)? };
        libraries.retain(|name, function| own.is_empty() || (function.is_imported && name.contains('.')));
        let own = own.into_iter().map(|(id, place)| (id, Callee::Own(place)));
        let libraries = libraries.into_iter().map(|(name, function)| (name.into(), Callee::Library(function.sites)));
        the_one(asked, own.chain(libraries).collect())
    }

    fn symbols_named(&self, asked: &str) -> Result<Vec<(String, Place)>> {
        let (path, name) = match asked.split_once("::") {
            Some((path, name)) => (Some(path), name),
            None if self.catalog().position(asked).is_some() => (Some(asked), ""),
            None => (None, asked),
        };
        let mut found = Vec::new();
        for (file, entries) in self.entries()?.iter().enumerate() {
            let here = self.path(file);
            if path.is_none_or(|path| here == path || here.strip_suffix(path).is_some_and(|rest| rest.ends_with('/'))) {
                let named = entries.iter().zip(0..).filter(|(entry, _)| is_named(here, &entry.qualname, name));
                found.extend(named.map(|(_, symbol)| (file as u32, symbol)));
            }
        }
        found.into_iter().map(|place| Ok((self.id(place)?, place))).collect()
    }

    /// By their whole names, those that end in `asked` or that some file spells so.
    fn library_functions(&self, asked: &str) -> Result<BTreeMap<Name, LibraryFunction>> {
        let mut found: BTreeMap<Name, LibraryFunction> = BTreeMap::new();
        for file in self.files_with(Key::library_function(asked.rsplit('.').next().unwrap_or(asked)))? {
            for calls in self.links(file)?.library {
                if ends_with_dotted(&calls.name, asked) || (calls.written == asked && asked.contains('.')) {
                    let package = calls.name.split('.').next().unwrap_or_default();
                    let mut imports = self.outlines()?[file].imports.iter();
                    let is_imported = !calls.name.contains('(')
                        && imports
                            .any(|import| import.module.trim_start_matches("node:").split('.').next() == Some(package));
                    let function = found.entry(calls.name).or_default();
                    function.is_imported |= is_imported;
                    function.sites.extend(calls.sites.into_iter().map(|(from, line)| ((file as u32, from), line)));
                }
            }
        }
        Ok(found)
    }
}

fn the_one<T>(asked: &str, mut found: Vec<(String, T)>) -> Result<T> {
    match found.iter().position(|(id, _)| id == asked).or((found.len() == 1).then_some(0)) {
        Some(at) => Ok(found.swap_remove(at).1),
        None if found.is_empty() => Err(Error::Input(format!("no symbol is called {asked}; try `aqe code search`"))),
        None => {
            let mut ids: Vec<String> = found.into_iter().map(|(id, _)| id).collect();
            ids.sort();
            Err(Error::Input(format!("{asked} is ambiguous; name one of:\n  {}", ids.join("\n  "))))
        }
    }
}

fn ends_with_dotted(whole: &str, end: &str) -> bool {
    whole.strip_suffix(end).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}

/// Whether `name` is a dotted suffix of the qualified name, which may go on into the module's path.
fn is_named(path: &str, qualname: &str, name: &str) -> bool {
    let by_module = || {
        let module = name.strip_suffix(qualname)?.strip_suffix('.')?;
        Some(ends_with_dotted(&path.rsplit_once('.')?.0.trim_end_matches("/__init__").replace('/', "."), module))
    };
    ends_with_dotted(qualname, name) || by_module().unwrap_or(false)
}
