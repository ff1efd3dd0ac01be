//! What one needs to write the test of one symbol, in a few kB.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::dependencies::is_written_by_aqe;
use super::mocks::{Mock, mocks};
use super::neighbours::{fixtures, nearest_test};
use crate::error::Result;
use crate::graph::Confidence;
use crate::index::ties::{CallKind, Tie};
use crate::index::{Route, Snapshot};
use crate::language::{Language, is_test_code};
use crate::search::Place;
use crate::syntax::{self, Excerpt, SymbolKind};

const MAX_CALLS: usize = 4;
const MAX_TYPES: usize = 3;
const MAX_ROUTES: usize = 3;
/// In bytes.
pub const SHORT: usize = 240;
pub const LONG: usize = 600;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Brief {
    pub id: String,
    pub line: u32,
    pub end_line: u32,
    /// With its decorators.
    pub signature: String,
    /// The first sentence.
    pub doc: String,
    /// Its class and the project's types in its signature, without their methods.
    pub types: Vec<Source>,
    pub routes: Vec<Route>,
    /// Real calls of it, or requests for it.
    pub calls: Vec<Source>,
    pub mocks: Vec<Mock>,
    pub nearest_test: Option<Source>,
    /// The fixtures, base classes and helpers that a test beside that one has at hand.
    pub fixtures: Vec<Source>,
}

/// A piece of source text, and the symbol in which it stands.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Source {
    pub id: String,
    pub line: u32,
    pub source: String,
}

impl Brief {
    pub(super) fn of(snapshot: &Snapshot, place: Place) -> Result<Self> {
        let (facts, reference) = (snapshot.facts(place.0 as usize)?, snapshot.reference(place)?);
        let symbol = facts.symbol(place.1);
        let signature = match symbol.kind {
            SymbolKind::Class | SymbolKind::Interface => snapshot.outline_of(place)?,
            _ => snapshot.signature(place)?,
        };
        let routes =
            snapshot.route_table()?.routes.iter().filter(|route| route.symbols().any(|known| *known == reference));
        let test = nearest_test(snapshot, place)?;
        Ok(Self {
            id: reference.id(),
            line: symbol.line,
            end_line: symbol.end_line,
            types: types(snapshot, place, symbol.parent, &signature)?,
            signature,
            doc: symbol.doc.to_string(),
            routes: routes.take(MAX_ROUTES).map(|route| snapshot.described(route)).collect::<Result<_>>()?,
            calls: calls(snapshot, place)?,
            mocks: mocks(snapshot, place)?,
            fixtures: fixtures(snapshot, place, test.as_ref().map(|(file, _)| *file))?,
            nearest_test: test.map(|(_, source)| source),
        })
    }
}

impl Snapshot<'_> {
    /// The symbol and all that are inside it.
    pub(super) fn with_inner(&self, place: Place) -> Result<Vec<Place>> {
        let inside = format!("{}.", self.entry(place)?.qualname);
        let inner =
            self.entries()?[place.0 as usize].iter().zip(0..).filter(|(entry, _)| entry.qualname.starts_with(&inside));
        Ok([place].into_iter().chain(inner.map(|(_, id)| (place.0, id))).collect())
    }

    /// The line itself, where the syntax has nothing of that kind there.
    pub(super) fn excerpt(&self, file: u32, line: u32, wanted: Excerpt) -> String {
        let text = self.text(file as usize);
        let cut = |language| syntax::with_deep_stacks(|| syntax::excerpt(&text, language, line, wanted));
        let found = Language::of(self.path(file as usize)).and_then(cut);
        found.unwrap_or_else(|| text.lines().nth(line.saturating_sub(1) as usize).unwrap_or_default().trim().into())
    }

    pub(super) fn signature(&self, place: Place) -> Result<String> {
        let (line, text) = (self.entry(place)?.line, self.text(place.0 as usize));
        let above: Vec<&str> = text.lines().take(line as usize - 1).map(str::trim).collect();
        let decorators =
            above.rsplit(|line| !line.starts_with('@') || line.ends_with(['{', '}', ';'])).next().unwrap_or_default();
        let head = self.excerpt(place.0, line, Excerpt::Head(self.entry(place)?.name()));
        Ok(shortened(&[decorators, &[&head]].concat().join("\n"), LONG))
    }

    /// A class with its constructor's signature and its fields.
    fn outline_of(&self, class: Place) -> Result<String> {
        let (facts, text) = (self.facts(class.0 as usize)?, self.text(class.0 as usize));
        let symbol = facts.symbol(class.1);
        let inner = || {
            facts
                .symbols
                .iter()
                .zip(0..)
                .skip(1)
                .filter(|(inner, _)| inner.parent == class.1 && symbol.kind == SymbolKind::Class)
        };
        let is_inner =
            |line| inner().flat_map(|(inner, _)| &inner.spans).any(|&(first, last)| (first..=last).contains(&line));
        let mut lines = vec![self.signature(class)?];
        for (_, id) in inner().filter(|(inner, _)| matches!(inner.name(), "__init__" | "constructor")) {
            lines.push(format!("  {}", self.signature((class.0, id))?));
        }
        let body = text.lines().zip(1..).take(symbol.end_line as usize).skip(symbol.line as usize);
        let is_field = |line: &str| {
            line.split_once([':', '=']).is_some_and(|(name, _)| {
                name.split_whitespace().count() <= 3 && !name.contains(['(', '#', '*', '@', '"', '\'', '/'])
            })
        };
        let mut fields: Vec<&str> =
            body.filter(|&(line, number)| !is_inner(number) && is_field(line)).map(|(line, _)| line).collect();
        let indentation = |line: &str| line.len() - line.trim_start().len();
        let least = fields.iter().map(|line| indentation(line)).min();
        fields.retain(|line| Some(indentation(line)) == least);
        lines.extend(fields.iter().map(|line| format!("  {}", line.trim())));
        Ok(shortened(&lines.join("\n"), LONG))
    }
}

fn types(snapshot: &Snapshot, place: Place, parent: u32, signature: &str) -> Result<Vec<Source>> {
    let ties = snapshot.ties_from(place.0 as usize, &snapshot.links(place.0 as usize)?)?;
    let mut named = vec![(place.0, parent)];
    for tie in ties.iter().filter(|tie| tie.from == place && tie.to != place) {
        let name = snapshot.entry(tie.to)?.name();
        if !named.contains(&tie.to) && crate::index::texts::identifiers(signature).any(|word| word == name) {
            named.push(tie.to);
        }
    }
    let mut found = Vec::new();
    for class in named {
        let entry = snapshot.entry(class)?;
        if found.len() < MAX_TYPES && matches!(entry.kind, SymbolKind::Class | SymbolKind::Interface) {
            found.push(Source { id: snapshot.id(class)?, line: entry.line, source: snapshot.outline_of(class)? });
        }
    }
    Ok(found)
}

/// Calls that differ in their text, in turns from the product and from its tests.
fn calls(snapshot: &Snapshot, place: Place) -> Result<Vec<Source>> {
    let mut ties = snapshot.ties_to(&[place])?;
    ties.retain(|tie| matches!(tie.kind, Some(CallKind::Call | CallKind::Request)) && snapshot.is_followed(tie));
    ties.sort_by_key(|tie| (tie.confidence == Confidence::Inferred, tie.from.0, tie.line));
    let (tests, product): (Vec<&Tie>, Vec<&Tie>) =
        ties.iter().partition(|tie| is_test_code(snapshot.path(tie.from.0 as usize)));
    let in_turns = (0..2 * MAX_CALLS).flat_map(|turn| [product.get(turn), tests.get(turn)]).flatten();
    let mut found: Vec<Source> = Vec::new();
    for tie in in_turns.filter(|tie| !is_written_by_aqe(snapshot, tie.from.0 as usize)) {
        let source =
            shortened(&snapshot.excerpt(tie.from.0, tie.line, Excerpt::Call(snapshot.entry(place)?.name())), SHORT);
        if found.iter().all(|known| known.source != source) {
            found.push(Source { id: snapshot.id(tie.from)?, line: tie.line, source });
        }
        if found.len() == MAX_CALLS {
            break;
        }
    }
    Ok(found)
}

pub fn shortened(text: &str, bytes: usize) -> String {
    if text.len() <= bytes { text.into() } else { format!("{}…", &text[..text.floor_char_boundary(bytes)]) }
}
