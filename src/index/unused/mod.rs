//! `unused`: what nothing but tests can reach. Where the graph is unsure, a symbol counts as used.

mod entries;
mod exports;
mod members;

use rustc_hash::{FxHashMap, FxHashSet};
use schemars::JsonSchema;
use serde::Serialize;

use super::ties::CallKind;
use super::whole::Whole;
use super::{Index, Snapshot};
use crate::error::Result;
use crate::language::is_test_code;
use crate::paths;
use crate::search::Place;
use crate::syntax::MODULE;
use entries::Entries;
use members::Members;

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Unused {
    pub results: Vec<UnusedSymbol>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct UnusedSymbol {
    pub id: String,
    pub path: String,
    pub line: u32,
    /// The test files that use it.
    pub tests: Vec<String>,
}

impl Index {
    /// Of an unused class or function, what is inside it is not listed.
    pub fn unused(&self, scope: &str) -> Result<Unused> {
        self.query(|snapshot| {
            snapshot.check_scope(scope)?;
            let whole = Whole::load(snapshot)?;
            let used = used_symbols(snapshot, &whole)?;
            let is_listed = |&place: &Place| {
                let path = whole.path(place);
                !used.contains(&place)
                    && used.contains(&whole.parent(place))
                    && paths::is_within(path, scope)
                    && !is_test_code(path)
            };
            let mut tests: FxHashMap<Place, Vec<String>> =
                whole.places().filter(is_listed).map(|place| (place, Vec::new())).collect();
            for from in whole.places().filter(|&place| is_test_code(whole.path(place))) {
                for tie in whole.ties_from(from) {
                    tests.get_mut(&tie.to).into_iter().for_each(|paths| paths.push(whole.path(from).into()));
                }
            }
            let mut results = Vec::new();
            for (place, mut tests) in tests {
                tests.dedup();
                results.push(UnusedSymbol {
                    id: snapshot.id(place)?,
                    path: whole.path(place).into(),
                    line: whole.symbol(place).line,
                    tests,
                });
            }
            results.sort_by(|a, b| (&a.path, a.line, &a.id).cmp(&(&b.path, b.line, &b.id)));
            Ok(Unused { results })
        })
    }
}

fn used_symbols(snapshot: &Snapshot, whole: &Whole) -> Result<FxHashSet<Place>> {
    let entries = Entries::find(snapshot, whole)?;
    let (members, attributes) = (Members::new(whole, &entries)?, whole.unresolved_attributes());
    let (mut used, mut waiting) = (FxHashSet::default(), entries.symbols.clone());
    // The names that used code reads from unknown objects, and by name the members that wait for that.
    let (mut spelled, mut unspelled) = (FxHashSet::<&str>::default(), FxHashMap::<&str, Vec<Place>>::default());
    while let Some(place) = waiting.pop() {
        if !used.insert(place) || is_test_code(whole.path(place)) {
            continue;
        }
        let ties = whole.ties_from(place).iter().filter(|tie| tie.kind != Some(CallKind::Request));
        waiting.extend(ties.map(|tie| tie.to).chain([whole.parent(place), (place.0, MODULE)]));
        for &name in attributes.get(&place).into_iter().flatten() {
            waiting.extend(spelled.insert(name).then(|| unspelled.remove(name)).flatten().unwrap_or_default());
        }
        for &inner in whole.inner(place) {
            let name = whole.symbol(inner).name();
            if members.is_used_with_its_owner(inner) || (members.can_be_looked_up(inner) && spelled.contains(name)) {
                waiting.push(inner);
            } else if members.can_be_looked_up(inner) {
                unspelled.entry(name).or_default().push(inner);
            }
        }
    }
    Ok(used)
}
