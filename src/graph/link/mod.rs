//! One file's ties to the rest of the project.

mod calls;
mod references;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::effects::Effect;
use super::infer::{Inference, Value};
use super::keys::Key;
use super::layout::FileId;
use super::link_view::{LinkView, Reader, Sym};
use super::outline::Base;
use super::web::{self, Web};
use crate::syntax::{ExprId, Name, SymbolId};

/// A symbol, named in a way that survives edits of its file.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SymbolRef {
    pub path: String,
    pub qualname: Name,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Confidence {
    /// Names and types lead to this one symbol.
    Exact,
    /// One of several possible targets, an override, or a match by use.
    Inferred,
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub struct Links {
    pub targets: Vec<SymbolRef>,
    /// The calls.
    pub edges: Vec<Edge>,
    /// The overrides behind each call that has very many. Such a call is in `edges` with the method that they override.
    pub wide: Vec<Edge>,
    /// Where a symbol is passed, stored or returned.
    pub references: Vec<Edge>,
    /// Where one is a type, a base class or a decorator, or stands before a dot. These have no line.
    pub mentions: Vec<Edge>,
    pub outside: Vec<OutsideCall>,
    pub library: Vec<LibraryCalls>,
    /// The names that the file takes from other modules, re-exporting ones included.
    pub uses: Vec<SymbolRef>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Edge {
    pub from: SymbolId,
    /// Indexes [`Links::targets`].
    pub target: u32,
    pub line: u32,
    pub call: ExprId,
    pub confidence: Confidence,
}

/// A call that reaches the outside world.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct OutsideCall {
    pub from: SymbolId,
    pub line: u32,
    pub call: ExprId,
    pub name: Name,
    pub effect: Effect,
}

/// The calls of one function that is not the project's.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct LibraryCalls {
    /// From its package on: `bcryptjs.hash`, `requests.Session().get`.
    pub name: Name,
    /// As the file spells it: `bcrypt.hash`.
    pub written: Name,
    /// The callers, each with a line.
    pub sites: Vec<(SymbolId, u32)>,
}

impl SymbolRef {
    /// The last part of its qualified name.
    pub fn name(&self) -> &str {
        self.qualname.rsplit('.').next().unwrap_or_default()
    }

    pub fn id(&self) -> String {
        if self.qualname.is_empty() { self.path.clone() } else { format!("{}::{}", self.path, self.qualname) }
    }
}

impl Links {
    pub fn target(&self, edge: &Edge) -> &SymbolRef {
        &self.targets[edge.target as usize]
    }
}

/// The base classes of a file's classes, and what was read to find them.
pub fn link_bases(view: &LinkView, file: FileId) -> (Vec<Base>, Vec<Key>) {
    let mut inference = Inference::new(Reader::new(view, file));
    let mut bases = Vec::new();
    for (symbol, id) in
        inference.reader.facts(file).symbols.iter().zip(0..).filter(|(symbol, _)| !symbol.bases.is_empty())
    {
        for base in inference.direct_bases(Sym { file, id }).iter().filter_map(Value::class) {
            bases.push(Base {
                class: id,
                class_name: symbol.qualname.clone(),
                base: inference.reader.symbol_ref(base),
            });
        }
    }
    bases.sort_by(|a, b| a.class_name.cmp(&b.class_name));
    (bases, inference.reader.into_reads())
}

/// A file's links, what it says of the web, and what was read to find both.
pub fn link_file(view: &LinkView, file: FileId) -> (Links, Web, Vec<Key>) {
    let inference = Inference::new(Reader::new(view, file));
    let mut linker = Linker { inference, file, links: Links::default(), target_ids: FxHashMap::default() };
    linker.calls();
    linker.references();
    linker.uses();
    let web = web::scan(&mut linker.inference);
    (linker.links, web, linker.inference.reader.into_reads())
}

struct Linker<'a> {
    inference: Inference<'a>,
    file: FileId,
    links: Links,
    target_ids: FxHashMap<Sym, u32>,
}

impl Linker<'_> {
    fn uses(&mut self) {
        let (mut used, reader) = (Vec::new(), &self.inference.reader);
        let layout = reader.layout;
        for expr in 0..reader.facts(self.file).exprs.len() as ExprId {
            self.inference.trace_use(self.file, expr, &mut used);
        }
        let foreign = used.into_iter().filter(|&(file, _)| file != self.file);
        self.links.uses =
            foreign.map(|(file, name)| SymbolRef { path: layout.path(file).into(), qualname: name.into() }).collect();
    }

    /// The symbol's index in [`Links::targets`].
    fn target(&mut self, sym: Sym) -> u32 {
        *self.target_ids.entry(sym).or_insert_with(|| {
            self.links.targets.push(self.inference.reader.symbol_ref(sym));
            self.links.targets.len() as u32 - 1
        })
    }
}
