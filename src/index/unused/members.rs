//! Which symbols are used, or may be, because the class, object or module around them is.

use rustc_hash::{FxHashMap, FxHashSet};

use super::entries::Entries;
use crate::error::Result;
use crate::graph::is_common_method;
use crate::index::hooks::is_hook_name;
use crate::index::ties::CallKind;
use crate::index::whole::Whole;
use crate::language::is_test_code;
use crate::search::Place;
use crate::syntax::{MODULE, SymbolKind};

/// Base classes of libraries that call no method of their heirs.
const PLAIN_BASES: [&str; 13] = [
    "object",
    "ABC",
    "Protocol",
    "Generic",
    "NamedTuple",
    "TypedDict",
    "Enum",
    "IntEnum",
    "StrEnum",
    "Exception",
    "Error",
    "ValueError",
    "RuntimeError",
];
/// Base classes that note each of their heirs, as the tables of a database are noted.
const REGISTERING_BASES: [&str; 8] =
    ["Model", "SQLModel", "DeclarativeBase", "Base", "Document", "AppConfig", "BaseCommand", "TestCase"];

pub struct Members<'m> {
    whole: &'m Whole<'m>,
    entries: &'m Entries<'m>,
    project_bases: FxHashMap<Place, Vec<Place>>,
    /// Classes and modules that are handed to other code, which may call anything in them.
    handed_on: FxHashSet<Place>,
}

impl<'m> Members<'m> {
    pub fn new(whole: &'m Whole<'m>, entries: &'m Entries<'m>) -> Result<Self> {
        let mut project_bases: FxHashMap<Place, Vec<Place>> = FxHashMap::default();
        for (outline, file) in whole.snapshot.outlines()?.iter().zip(0..) {
            for link in &outline.bases {
                project_bases.entry((file, link.class)).or_default().extend(whole.snapshot.place(&link.base)?);
            }
        }
        let ties =
            whole.places().filter(|&place| !is_test_code(whole.path(place))).flat_map(|place| whole.ties_from(place));
        let handed_on =
            ties.filter(|tie| tie.kind == Some(CallKind::Reference) || tie.to.1 == MODULE).map(|tie| tie.to);
        let mut members = Self {
            whole,
            entries,
            project_bases,
            handed_on: handed_on.chain(entries.symbols.iter().copied().filter(|place| place.1 != MODULE)).collect(),
        };
        // Whoever has a class has the methods that it inherits.
        let inherited: Vec<Place> = members.handed_on.iter().flat_map(|&class| members.lineage(class)).collect();
        members.handed_on.extend(inherited);
        Ok(members)
    }

    pub fn is_used_with_its_owner(&self, place: Place) -> bool {
        let (symbol, owner) = (self.whole.symbol(place), self.whole.parent(place));
        let name = symbol.name();
        let is_special = name.starts_with("__") && name.ends_with("__");
        if is_special
            || self.whole.is_registered(place)
            || (self.can_be_looked_up(place) && self.entries.is_in_a_string(name))
        {
            return true;
        }
        match self.whole.symbol(owner).kind {
            SymbolKind::Module => self.is_noted_by_its_base(place) || self.entries.globals.contains(name),
            SymbolKind::Class => {
                let is_offered = self.handed_on.contains(&owner) && !name.starts_with(['_', '#']);
                is_offered
                    || !symbol.kind.is_function()
                    || symbol.traits.placeholder
                    || is_hook_name(name)
                    || is_common_method(name)
                    || self.entries.texts.template_words.contains(name)
                    || self.library_bases(owner).any(|base| !PLAIN_BASES.contains(&base))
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

    fn is_noted_by_its_base(&self, class: Place) -> bool {
        let notes_heirs = |&base: &Place| {
            self.whole.facts[base.0 as usize].member(base.1, "__init_subclass__").is_some()
                || self.entries.lists_subclasses
        };
        self.library_bases(class).any(|base| REGISTERING_BASES.contains(&base))
            || self.lineage(class)[1..].iter().any(notes_heirs)
    }

    /// To take an override away changes what its class does, or leaves it abstract.
    fn overrides_another(&self, method: Place) -> bool {
        let name = self.whole.symbol(method).name();
        self.lineage(self.whole.parent(method))[1..]
            .iter()
            .any(|&(file, base)| self.whole.facts[file as usize].member(base, name).is_some())
    }

    fn lineage(&self, class: Place) -> Vec<Place> {
        let (mut found, mut next) = (vec![class], 0);
        while let Some(class) = found.get(next) {
            let bases: Vec<Place> = self
                .project_bases
                .get(class)
                .into_iter()
                .flatten()
                .copied()
                .filter(|base| !found.contains(base))
                .collect();
            found.extend(bases);
            next += 1;
        }
        found
    }

    /// The last names of the bases from outside the project, through all generations.
    fn library_bases(&self, class: Place) -> impl Iterator<Item = &str> {
        self.lineage(class).into_iter().flat_map(move |class| {
            let (facts, known) =
                (&self.whole.facts[class.0 as usize], self.project_bases.get(&class).map_or(&[][..], Vec::as_slice));
            let names = self.whole.symbol(class).bases.iter().map(|&base| facts.last_name(base).unwrap_or_default());
            names.filter(move |name| known.iter().all(|&base| self.whole.symbol(base).name() != *name))
        })
    }
}
