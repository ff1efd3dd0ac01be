//! Which symbols are used, or may be, because the class, object or module around them is.

use rustc_hash::FxHashSet;

use super::entries::Entries;
use crate::error::Result;
use crate::graph::{Links, is_common_method};
use crate::index::classes::Classes;
use crate::index::hooks::is_hook_name;
use crate::index::ties::{CallKind, Tie};
use crate::index::whole::Whole;
use crate::language::is_test_code;
use crate::search::Place;
use crate::syntax::{Expr, FileFacts, MODULE, SymbolKind};

/// Base classes that note each of their heirs, as the tables of a database are noted.
const REGISTERING_BASES: [&str; 8] =
    ["Model", "SQLModel", "DeclarativeBase", "Base", "Document", "AppConfig", "BaseCommand", "TestCase"];

pub struct Members<'m> {
    whole: &'m Whole<'m>,
    entries: &'m Entries<'m>,
    classes: Classes<'m>,
    /// Classes and modules that are handed to other code, which may call anything in them.
    handed_on: FxHashSet<Place>,
}

impl<'m> Members<'m> {
    pub fn new(whole: &'m Whole<'m>, entries: &'m Entries<'m>) -> Result<Self> {
        let (classes, mut handed_on) = (Classes::of(whole)?, FxHashSet::default());
        handed_on.extend(entries.symbols.iter().filter(|place| place.1 != MODULE));
        for file in (0..whole.facts.len()).filter(|&file| !is_test_code(whole.snapshot.path(file))) {
            let given = made_for_libraries(&whole.facts[file], &whole.snapshot.links(file)?);
            let ties = (0..whole.facts[file].symbols.len() as u32).flat_map(|id| whole.ties_from((file as u32, id)));
            let hands_on = |tie: &&Tie| {
                tie.kind == Some(CallKind::Reference)
                    || tie.to.1 == MODULE
                    || given.contains(whole.symbol(tie.to).name())
            };
            handed_on.extend(ties.filter(hands_on).map(|tie| tie.to));
        }
        // Whoever has a class has the methods that it inherits.
        let handed_on = handed_on.into_iter().flat_map(|class| classes.lineage(class)).collect();
        Ok(Self { whole, entries, classes, handed_on })
    }

    pub fn is_used_with_its_owner(&self, place: Place) -> bool {
        let (symbol, owner) = (self.whole.symbol(place), self.whole.parent(place));
        let name = symbol.name();
        let is_special = name.starts_with("__") && name.ends_with("__");
        if is_special
            || self.whole.is_registered(place)
            || (self.can_be_looked_up(place) && self.entries.is_in_a_text(name))
        {
            return true;
        }
        match self.whole.symbol(owner).kind {
            SymbolKind::Module => {
                // An interface or a namespace may add to one of the same name elsewhere.
                let may_merge = || {
                    matches!(symbol.kind, SymbolKind::Interface | SymbolKind::Object)
                        && self.whole.snapshot.text(place.0 as usize).contains("declare ")
                };
                self.is_noted_by_its_base(place) || self.entries.globals.contains(name) || may_merge()
            }
            // Whoever called a method that only refuses would fail.
            SymbolKind::Class if self.only_refuses(place) => false,
            SymbolKind::Class => {
                let is_offered = self.handed_on.contains(&owner) && !name.starts_with(['_', '#']);
                is_offered
                    || !symbol.kind.is_function()
                    || symbol.traits.placeholder
                    || is_hook_name(name)
                    || is_common_method(name)
                    // A mixin gets its library's base from the classes that use it.
                    || [owner].iter().chain(self.classes.heirs(owner)).any(|&class| self.classes.calling_bases(class).next().is_some())
                    || self.overrides_another(place)
            }
            // A library may call any function of an object that it is given.
            SymbolKind::Interface | SymbolKind::Object | SymbolKind::Value => true,
            // A script can store a function wherever it defines one.
            SymbolKind::Function | SymbolKind::Method => {
                symbol.kind == SymbolKind::Method || symbol.kind == SymbolKind::Object
            }
        }
    }

    /// Whether reading its name from an unknown object can give it.
    pub fn can_be_looked_up(&self, place: Place) -> bool {
        let owner = self.whole.parent(place);
        match self.whole.symbol(owner).kind {
            SymbolKind::Module => self.handed_on.contains(&owner) || self.entries.may_be_loaded_by_name(place.0),
            kind => kind == SymbolKind::Class,
        }
    }

    /// Whether the method raises `NotImplementedError`, and neither fills in nor announces another.
    fn only_refuses(&self, method: Place) -> bool {
        let (symbol, class) = (self.whole.symbol(method), self.whole.parent(method));
        let has_base = || {
            self.classes.lineage(class).len() > 1 || self.classes.library_bases(class).any(|base| base != "NamedTuple")
        };
        let is_filled_in = || self.classes.heirs(class).iter().any(|&heir| self.has_member(heir, symbol.name()));
        let raises = || {
            self.whole
                .snapshot
                .text(method.0 as usize)
                .lines()
                .nth(symbol.end_line as usize - 1)
                .is_some_and(|line| line.contains("raise "))
        };
        symbol.traits.placeholder && !has_base() && !is_filled_in() && raises()
    }

    fn has_member(&self, (file, class): Place, name: &str) -> bool {
        self.whole.facts[file as usize].member(class, name).is_some()
    }

    fn is_noted_by_its_base(&self, class: Place) -> bool {
        let notes_heirs = |&base: &Place| self.has_member(base, "__init_subclass__") || self.entries.lists_subclasses;
        self.classes.library_bases(class).any(|base| REGISTERING_BASES.contains(&base))
            || self.classes.lineage(class)[1..].iter().any(notes_heirs)
    }

    /// To take an override away changes what its class does, or leaves it abstract.
    fn overrides_another(&self, method: Place) -> bool {
        let name = self.whole.symbol(method).name();
        self.classes.lineage(self.whole.parent(method))[1..].iter().any(|&base| self.has_member(base, name))
    }
}

/// The names of the classes whose new objects a file gives to a library, or puts in a list that may go to one.
fn made_for_libraries<'f>(facts: &'f FileFacts, links: &Links) -> FxHashSet<&'f str> {
    let written: FxHashSet<&str> = links.library.iter().map(|calls| calls.written.as_str()).collect();
    let is_library = |callee| facts.dotted(callee).is_some_and(|name| written.contains(name.as_str()));
    let calls = facts.calls.iter().filter_map(|site| facts.call(site.expr)).filter(|(callee, _)| is_library(*callee));
    let values = calls.flat_map(|(_, arguments)| arguments).flat_map(|argument| match facts.expr(argument.value) {
        Expr::Var(var) => facts.var(*var).values.as_slice(),
        _ => std::slice::from_ref(&argument.value),
    });
    let listed = facts
        .exprs
        .iter()
        .flat_map(|expr| if let Expr::List(items) | Expr::Tuple(items) = expr { &items[..] } else { &[] });
    values
        .chain(listed)
        .filter(|&&value| facts.call(value).is_some())
        .filter_map(|&value| facts.last_name(value))
        .collect()
}
