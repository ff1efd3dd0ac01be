//! The little that the whole project must know about each file.

use serde::{Deserialize, Serialize};

use super::imports::Resolved;
use super::keys::Key;
use super::link::SymbolRef;
use crate::syntax::{FileFacts, Import, Name, SymbolId, SymbolKind};

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct Outline {
    pub imports: Vec<Import>,
    /// One for each import.
    pub resolved: Vec<Resolved>,
    pub is_script: bool,
    pub methods: Vec<Method>,
    pub bases: Vec<Base>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Method {
    pub qualname: Name,
    pub id: SymbolId,
    pub class: SymbolId,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Base {
    pub class: SymbolId,
    pub class_name: Name,
    pub base: SymbolRef,
}

impl Outline {
    /// The outline before imports and bases are resolved.
    pub fn of(facts: &FileFacts) -> Self {
        let methods = facts
            .symbols
            .iter()
            .zip(0..)
            .filter(|(symbol, _)| symbol.kind == SymbolKind::Method && !symbol.name().starts_with("test_"));
        let methods =
            methods.map(|(symbol, id)| Method { qualname: symbol.qualname.clone(), id, class: symbol.parent });
        let mut methods: Vec<Method> = methods.collect();
        methods.sort_unstable_by(|a, b| a.qualname.cmp(&b.qualname));
        Self { imports: facts.imports.clone(), is_script: facts.is_script, methods, ..Self::default() }
    }

    pub fn imported_files(&self) -> impl Iterator<Item = &str> {
        self.resolved.iter().filter_map(Resolved::file)
    }

    /// The keys of everything that differs between two outlines of the file at `path`.
    pub fn changed_keys(&self, other: &Self, path: &str, changed: &mut Vec<Key>) {
        for (this, other) in [(self, other), (other, self)] {
            let imports = this.imports.iter().zip(&this.resolved);
            let moved = imports.filter(|&entry| !other.imports.iter().zip(&other.resolved).any(|known| known == entry));
            changed.extend(moved.map(|(import, _)| Key::import(path, import)));
            let is_known = |name| other.methods.binary_search_by(|known| known.qualname.cmp(name)).is_ok();
            let methods = this.methods.iter().filter(|method| !is_known(&method.qualname));
            changed.extend(methods.map(|method| Key::methods_named(method.name())));
            let is_known = |base: &Base| {
                other.bases.iter().any(|known| known.class_name == base.class_name && known.base == base.base)
            };
            let bases = this.bases.iter().filter(|base| !is_known(base));
            changed.extend(bases.map(|Base { base, .. }| Key::subclasses(&base.path, &base.qualname)));
        }
    }
}

impl Method {
    pub fn name(&self) -> &str {
        self.qualname.rsplit('.').next().unwrap_or_default()
    }
}
