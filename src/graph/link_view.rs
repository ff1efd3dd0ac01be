//! Everything that linking may look at, and the only door to it, which notes each read.

use rustc_hash::{FxHashMap, FxHashSet};

use super::imports::Resolved;
use super::keys::Key;
use super::layout::{FileId, Layout};
use super::link::SymbolRef;
use super::outline::Outline;
use crate::syntax::{CallSite, FileFacts, Import, Symbol, SymbolId, Var, VarId};

/// Gives a file's facts, loading them on first use.
pub trait FactsLookup: Sync {
    fn facts(&self, file: FileId) -> &FileFacts;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Sym {
    pub file: FileId,
    pub id: SymbolId,
}

pub struct LinkView<'a> {
    pub(super) layout: &'a Layout<'a>,
    outlines: &'a [Outline],
    facts: &'a dyn FactsLookup,
    hierarchy: Hierarchy<'a>,
}

/// Each list is in the order of paths and names, so that it does not depend on what was edited.
#[derive(Default)]
struct Hierarchy<'a> {
    /// By sub-project and name: a method and its class.
    methods: FxHashMap<(u32, &'a str), Vec<(Sym, Sym)>>,
    subclasses: FxHashMap<(FileId, &'a str), Vec<(Sym, &'a str)>>,
    defined: FxHashMap<(Sym, &'a str), Sym>,
}

impl<'a> LinkView<'a> {
    /// A view for linking base classes: it does not know yet who inherits from whom.
    pub fn flat(layout: &'a Layout<'a>, outlines: &'a [Outline], facts: &'a dyn FactsLookup) -> Self {
        Self { layout, outlines, facts, hierarchy: Hierarchy::default() }
    }

    pub fn with_hierarchy(mut self) -> Self {
        for (outline, file) in self.outlines.iter().zip(0..) {
            for method in &outline.methods {
                let (class, id) = (Sym { file, id: method.class }, Sym { file, id: method.id });
                self.hierarchy.methods.entry((self.layout.unit(file), method.name())).or_default().push((id, class));
                self.hierarchy.defined.insert((class, method.name()), id);
            }
            for link in &outline.bases {
                if let Some(base_file) = self.layout.id(&link.base.path) {
                    let subclasses = self.hierarchy.subclasses.entry((base_file, &link.base.qualname)).or_default();
                    subclasses.push((Sym { file, id: link.class }, &link.class_name));
                }
            }
        }
        self
    }
}

/// One file's view of the view.
pub struct Reader<'a> {
    pub layout: &'a Layout<'a>,
    /// The file being linked.
    pub home: FileId,
    view: &'a LinkView<'a>,
    reads: FxHashSet<Key>,
}

impl<'a> Reader<'a> {
    pub fn new(view: &'a LinkView<'a>, home: FileId) -> Self {
        Self { layout: view.layout, home, view, reads: FxHashSet::default() }
    }

    pub fn into_reads(self) -> Vec<Key> {
        let mut reads: Vec<Key> = self.reads.into_iter().collect();
        reads.sort_unstable();
        reads
    }

    /// For following expressions, which are covered by the variable or symbol that led to them.
    pub fn facts(&self, file: FileId) -> &'a FileFacts {
        self.view.facts.facts(file)
    }

    pub fn symbol(&mut self, sym: Sym) -> &'a Symbol {
        let symbol = self.facts(sym.file).symbol(sym.id);
        self.note(sym.file, |path| Key::symbol(path, &symbol.qualname));
        symbol
    }

    /// The module's facts, for its star imports and `__all__`.
    pub fn module(&mut self, file: FileId) -> &'a FileFacts {
        self.symbol(Sym { file, id: crate::syntax::MODULE });
        self.facts(file)
    }

    /// The calls that a symbol makes.
    pub fn calls_in(&mut self, sym: Sym) -> impl Iterator<Item = &'a CallSite> + use<'a> {
        self.body(sym).calls.iter().filter(move |site| site.within == sym.id)
    }

    /// The symbols that are defined directly in this one.
    pub fn inner_symbols(&mut self, sym: Sym) -> impl Iterator<Item = Sym> + use<'a> {
        let symbols = self.body(sym).symbols.iter().zip(0..).skip(1);
        symbols.filter(move |(symbol, _)| symbol.parent == sym.id).map(move |(_, id)| Sym { id, ..sym })
    }

    pub fn symbol_ref(&mut self, sym: Sym) -> SymbolRef {
        SymbolRef { path: self.layout.path(sym.file).into(), qualname: self.symbol(sym).qualname.clone() }
    }

    /// Lets the index find this file by a key that nothing is read under.
    pub fn mark(&mut self, key: Key) {
        self.reads.insert(key);
    }

    pub fn var(&mut self, file: FileId, id: VarId) -> &'a Var {
        let facts = self.facts(file);
        let var = facts.var(id);
        self.note(file, |path| Key::var(path, &facts.symbol(var.owner).qualname, facts.str(var.name)));
        var
    }

    pub fn member(&mut self, owner: Sym, name: &str) -> Option<VarId> {
        let facts = self.facts(owner.file);
        self.note(owner.file, |path| Key::var(path, &facts.symbol(owner.id).qualname, name));
        facts.member(owner.id, name)
    }

    pub fn import(&mut self, file: FileId, index: u32) -> (&'a Import, &'a Resolved) {
        let outline = &self.view.outlines[file as usize];
        let import = &outline.imports[index as usize];
        self.note(file, |path| Key::import(path, import));
        (import, &outline.resolved[index as usize])
    }

    /// The files that the home file imports.
    pub fn imported_files(&self) -> impl Iterator<Item = FileId> + use<'a> {
        let layout = self.layout;
        self.view.outlines[self.home as usize].imported_files().filter_map(move |path| layout.id(path))
    }

    pub fn file(&mut self, path: &str) -> Option<FileId> {
        self.reads.insert(Key::path(path));
        self.layout.id(path)
    }

    pub fn folder(&mut self, path: &str) -> Option<&'a str> {
        self.reads.insert(Key::path(path));
        self.layout.folder(path)
    }

    /// Each method of this name in a sub-project, with its class.
    pub fn methods_named(&mut self, unit: u32, name: &'a str) -> &'a [(Sym, Sym)] {
        self.reads.insert(Key::methods_named(name));
        self.view.hierarchy.methods.get(&(unit, name)).map_or(&[], Vec::as_slice)
    }

    /// The methods of this name that these classes define themselves.
    pub fn methods_in(&mut self, classes: &[Sym], name: &'a str) -> Vec<Sym> {
        if !classes.is_empty() {
            self.reads.insert(Key::methods_named(name));
        }
        classes.iter().filter_map(|&class| self.view.hierarchy.defined.get(&(class, name)).copied()).collect()
    }

    /// Every class that inherits from `class`, nearest first.
    pub fn descendants(&mut self, class: Sym) -> Vec<Sym> {
        let mut found = vec![(class, self.symbol(class).qualname.as_str())];
        let mut seen = FxHashSet::from_iter([class]);
        let mut next = 0;
        while let Some(&(class, qualname)) = found.get(next) {
            self.reads.insert(Key::subclasses(self.layout.path(class.file), qualname));
            let children = self.view.hierarchy.subclasses.get(&(class.file, qualname)).into_iter().flatten();
            found.extend(children.filter(|(child, _)| seen.insert(*child)));
            next += 1;
        }
        found.into_iter().skip(1).map(|(class, _)| class).collect()
    }

    fn body(&mut self, sym: Sym) -> &'a FileFacts {
        let facts = self.facts(sym.file);
        self.note(sym.file, |path| Key::body(path, &facts.symbol(sym.id).qualname));
        facts
    }

    /// An edited file is always linked again, so its reads of itself need no record.
    fn note(&mut self, file: FileId, key: impl FnOnce(&str) -> Key) {
        if file != self.home {
            self.reads.insert(key(self.layout.path(file)));
        }
    }
}
