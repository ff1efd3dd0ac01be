//! The whole graph in memory, for the questions that start from everywhere.

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Snapshot;
use super::hidden_loads::{Names, named_in};
use super::hooks::is_inert_decorator;
use super::ties::Tie;
use crate::error::Result;
use crate::graph::Confidence;
use crate::search::Place;
use crate::syntax::{Expr, FileFacts, MODULE, Symbol};

pub(super) struct Whole<'w> {
    pub snapshot: &'w Snapshot<'w>,
    /// For each file.
    pub facts: Vec<FileFacts>,
    ties: FxHashMap<Place, Vec<Tie>>,
    inner: FxHashMap<Place, Vec<Place>>,
}

impl<'w> Whole<'w> {
    pub fn load(snapshot: &'w Snapshot<'w>) -> Result<Self> {
        snapshot.entries()?;
        let load = |file| Ok((snapshot.facts(file)?, snapshot.ties_from(file, &snapshot.links(file)?)?));
        let (facts, ties): (Vec<FileFacts>, Vec<Vec<Tie>>) =
            (0..snapshot.paths().count()).into_par_iter().map(load).collect::<Result<Vec<_>>>()?.into_iter().unzip();
        let mut whole = Self { snapshot, facts, ties: FxHashMap::default(), inner: FxHashMap::default() };
        for tie in ties.into_iter().flatten().chain(snapshot.requests(|_| true)?) {
            whole.ties.entry(tie.from).or_default().push(tie);
        }
        for (facts, file) in whole.facts.iter().zip(0..) {
            for (symbol, id) in facts.symbols.iter().zip(0..).skip(1) {
                whole.inner.entry((file, symbol.parent)).or_default().push((file, id));
            }
        }
        Ok(whole)
    }

    pub fn places(&self) -> impl Iterator<Item = Place> {
        self.facts.iter().zip(0..).flat_map(|(facts, file)| (0..facts.symbols.len() as u32).map(move |id| (file, id)))
    }

    pub fn symbol(&self, (file, id): Place) -> &Symbol {
        self.facts[file as usize].symbol(id)
    }

    pub fn parent(&self, place: Place) -> Place {
        (place.0, self.symbol(place).parent)
    }

    pub fn path(&self, place: Place) -> &str {
        self.snapshot.path(place.0 as usize)
    }

    pub fn ties_from(&self, place: Place) -> &[Tie] {
        self.ties.get(&place).map_or(&[], Vec::as_slice)
    }

    /// The symbols that are defined directly in this one.
    pub fn inner(&self, place: Place) -> &[Place] {
        self.inner.get(&place).map_or(&[], Vec::as_slice)
    }

    /// Whether a decorator may hand the symbol to something that calls it.
    pub fn is_registered(&self, place: Place) -> bool {
        let facts = &self.facts[place.0 as usize];
        self.symbol(place)
            .decorators
            .iter()
            .any(|&decorator| !facts.last_name(decorator).is_some_and(is_inert_decorator))
    }

    /// For each symbol, the attributes that it reads or calls without the graph knowing what they are.
    pub fn unresolved_attributes(&self) -> FxHashMap<Place, Vec<&str>> {
        let mut found: FxHashMap<Place, Vec<&str>> = FxHashMap::default();
        for (facts, file) in self.facts.iter().zip(0..) {
            let called = facts.calls.iter().filter_map(|site| Some((site.within, facts.call(site.expr)?.0)));
            let read = facts.references.iter().map(|reference| (reference.within, reference.expr));
            let destructured = facts.vars.iter().flat_map(|var| var.values.iter().map(|&value| (var.owner, value)));
            for (within, expr) in called.chain(read).chain(destructured) {
                if let Expr::Attr(base, name) = *facts.expr(expr)
                    && !matches!(facts.expr(base), Expr::Module(_))
                {
                    found.entry((file, within)).or_default().push(facts.str(name));
                }
            }
        }
        for (&place, names) in &mut found {
            let sure = self.ties_from(place).iter().filter(|tie| tie.confidence == Confidence::Exact);
            let resolved: FxHashSet<&str> = sure.map(|tie| self.symbol(tie.to).name()).collect();
            names.retain(|name| !resolved.contains(name));
        }
        found
    }

    /// The symbols that a file names in strings, as settings name their middleware.
    pub fn named_in_strings(&self, file: usize, names: &Names) -> Vec<Place> {
        let facts = &self.facts[file];
        let text = |expr: &Expr| if let Expr::Str(text) = *expr { Some(facts.str(text)) } else { None };
        facts.exprs.iter().filter_map(text).flat_map(|text| self.named_by(text, names)).collect()
    }

    /// What `shop.cli:main` or `shop.middleware.Timer` means.
    pub fn named_by(&self, text: &str, names: &Names) -> Vec<Place> {
        let words: Vec<&str> = text.split(['.', ':', '(']).collect();
        let files = if words.len() > 1 { named_in(text, names) } else { Vec::new() };
        let symbols = files.into_iter().flat_map(|file| self.inner((file as u32, MODULE)));
        symbols.copied().filter(|&place| words[1..].contains(&self.symbol(place).name())).collect()
    }
}
