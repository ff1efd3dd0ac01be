//! Who inherits from whom, in the project and from libraries.

use rustc_hash::FxHashMap;

use super::whole::Whole;
use crate::error::Result;
use crate::search::Place;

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

pub(super) struct Classes<'c> {
    whole: &'c Whole<'c>,
    project_bases: FxHashMap<Place, Vec<Place>>,
    heirs: FxHashMap<Place, Vec<Place>>,
}

impl<'c> Classes<'c> {
    pub fn of(whole: &'c Whole<'c>) -> Result<Self> {
        let mut project_bases: FxHashMap<Place, Vec<Place>> = FxHashMap::default();
        for (outline, file) in whole.snapshot.outlines()?.iter().zip(0..) {
            for link in &outline.bases {
                project_bases.entry((file, link.class)).or_default().extend(whole.snapshot.place(&link.base)?);
            }
        }
        let (mut classes, mut heirs) =
            (Self { whole, project_bases, heirs: FxHashMap::default() }, FxHashMap::<_, Vec<_>>::default());
        for &heir in classes.project_bases.keys() {
            classes.lineage(heir).into_iter().skip(1).for_each(|base| heirs.entry(base).or_default().push(heir));
        }
        classes.heirs = heirs;
        Ok(classes)
    }

    /// The library's bases that may call the methods of this class.
    pub fn calling_bases(&self, class: Place) -> impl Iterator<Item = &str> {
        self.library_bases(class).filter(|base| !PLAIN_BASES.contains(base))
    }

    /// The classes that inherit from it, directly or not.
    pub fn heirs(&self, class: Place) -> &[Place] {
        self.heirs.get(&class).map_or(&[], Vec::as_slice)
    }

    /// The class and its ancestors in the project.
    pub fn lineage(&self, class: Place) -> Vec<Place> {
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
    pub fn library_bases(&self, class: Place) -> impl Iterator<Item = &str> {
        self.lineage(class).into_iter().flat_map(move |class| {
            let (facts, known) =
                (&self.whole.facts[class.0 as usize], self.project_bases.get(&class).map_or(&[][..], Vec::as_slice));
            let names = self.whole.symbol(class).bases.iter().map(|&base| facts.last_name(base).unwrap_or_default());
            names.filter(move |name| known.iter().all(|&base| self.whole.symbol(base).name() != *name))
        })
    }
}
