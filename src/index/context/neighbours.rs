//! The test that is nearest to a symbol, and what it has at hand.

use rustc_hash::FxHashSet;

use super::brief::{LONG, SHORT, Source, shortened};
use super::dependencies::is_written_by_aqe;
use crate::error::Result;
use crate::index::Snapshot;
use crate::index::search::symbols_of;
use crate::language::is_test_file;
use crate::paths;
use crate::search::Place;
use crate::syntax::{Excerpt, MODULE, SymbolKind};
use crate::words::words;

const MAX_DISTANCE: usize = 3;
const MAX_FIXTURES: usize = 8;

/// One that reaches the symbol in the fewest steps, or else another symbol of its file. With the test's file.
pub fn nearest_test(snapshot: &Snapshot, place: Place) -> Result<Option<(usize, Source)>> {
    let (source, name) = (snapshot.path(place.0 as usize), snapshot.entry(place)?.name());
    let own_words: Vec<String> = words(paths::file_name(source)).chain(words(name)).map(str::to_lowercase).collect();
    let likeness =
        |path: &str| words(paths::file_name(path)).filter(|word| own_words.contains(&word.to_lowercase())).count();
    for mut frontier in [snapshot.with_inner(place)?, symbols_of(snapshot, place.0 as usize)?] {
        let mut seen: FxHashSet<Place> = frontier.iter().copied().collect();
        for _ in 0..MAX_DISTANCE {
            let mut ties = snapshot.ties_to(&frontier)?;
            ties.retain(|tie| tie.kind.is_some() && snapshot.is_followed(tie));
            let mut tests = Vec::new();
            for tie in ties.iter().filter(|tie| is_test_file(snapshot.path(tie.from.0 as usize))) {
                let (path, name) = (snapshot.path(tie.from.0 as usize), snapshot.entry(tie.from)?.name());
                if name.starts_with("test") || (name.is_empty() && !path.ends_with(".py")) {
                    tests.push((tie.confidence, std::cmp::Reverse(likeness(path)), tie.from.0, tie.line, tie.from));
                }
            }
            tests.sort_unstable();
            if let Some(&(.., line, test)) = tests.iter().find(|test| !is_written_by_aqe(snapshot, test.2 as usize)) {
                let source = shortened(&snapshot.excerpt(test.0, line, Excerpt::Test), 3 * LONG / 2);
                return Ok(Some((test.0 as usize, Source { id: snapshot.id(test)?, line, source })));
            }
            frontier = ties.iter().map(|tie| tie.from).filter(|&from| seen.insert(from)).collect();
        }
    }
    Ok(None)
}

/// Without a test to go by, those of all helpers in the symbol's language.
pub fn fixtures(snapshot: &Snapshot, place: Place, test: Option<usize>) -> Result<Vec<Source>> {
    let (helpers, is_python) = (snapshot.test_helpers()?, snapshot.path(place.0 as usize).ends_with(".py"));
    let is_helper = |path: &&str| {
        helpers.contains(*path) && !is_test_file(paths::file_name(path)) && path.ends_with(".py") == is_python
    };
    let paths: Vec<String> = match test {
        Some(test) => {
            let conftests = paths::ancestors(snapshot.path(test)).map(|folder| paths::join(folder, "conftest.py"));
            let imported = snapshot.outlines()?[test].imported_files().filter(is_helper).map(String::from);
            [snapshot.path(test).into()].into_iter().chain(imported).chain(conftests.filter(|_| is_python)).collect()
        }
        None => {
            snapshot.paths().filter(is_helper).filter(|path| !path.contains(".stories.")).map(String::from).collect()
        }
    };
    let (mut found, mut seen) = (Vec::new(), FxHashSet::default());
    for file in paths.iter().filter_map(|path| snapshot.catalog().position(path)).filter(|&file| seen.insert(file)) {
        let facts = snapshot.facts(file)?;
        let offers_all = Some(file) != test && !snapshot.path(file).ends_with("conftest.py");
        for (symbol, id) in facts.symbols.iter().zip(0..).skip(1) {
            let is_offered = offers_all && symbol.parent == MODULE && !symbol.name().starts_with('_');
            if found.len() == MAX_FIXTURES || !(symbol.traits.fixture || is_offered) {
                continue;
            }
            let mut source = snapshot.excerpt(file as u32, symbol.line, Excerpt::Head(symbol.name()));
            if symbol.kind == SymbolKind::Class {
                source = facts.members_of(id).fold(source, |source, var| format!("{source} .{}", facts.str(var.name)));
            }
            found.push(Source {
                id: snapshot.id((file as u32, id))?,
                line: symbol.line,
                source: shortened(&source, SHORT),
            });
        }
    }
    Ok(found)
}
