//! Says for each uncovered branch how close the search came, and what stopped it.

use std::collections::BTreeSet;

use serde::Serialize;

use super::explore::Archive;
use super::skipped::{Obstacles, obstacle};
use super::{Engine, Found};
use crate::generate::input::Hint;
use crate::generate::source::Source;
use crate::generate::value::Value;
use crate::syntax::instrument::PointKind;

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct UncoveredBranch {
    /// That of the function.
    pub id: String,
    pub line: u32,
    /// The line's code.
    pub condition: String,
    /// What would be so on this branch, in words. It may be empty.
    pub branch: String,
    /// The input that came closest, if any ran the function.
    pub closest: Option<String>,
    pub reason: String,
}

/// How near the search got to one branch.
pub struct Approach {
    point: u32,
    closest: Option<String>,
    /// `None` where the function's own obstacle says it.
    reason: Option<String>,
}

impl Engine<'_> {
    pub(super) fn approaches(&self, archive: &Archive) -> Vec<Approach> {
        let branches = (0u32..).zip(&self.source.woven.points).filter(|(_, point)| point.kind == PointKind::Branch);
        branches.map(|(point, _)| self.approach(archive, point)).collect()
    }

    fn approach(&self, archive: &Archive, point: u32) -> Approach {
        let line_of = |point: usize| self.source.woven.points[point].line;
        let (goal, line) = (point as usize, line_of(point as usize));
        let by = |found: &Found, reason| Approach { point, closest: Some(self.described(found)), reason };
        if let Some(found) = &archive.best[goal] {
            return by(found, None);
        }
        if let Some(found) = archive.pools[goal].iter().min_by_key(|found| found.cost) {
            return by(found, Some(format!("this input takes the branch, and then {}", self.ending(found))));
        }
        let in_function = |other: &usize| self.source.symbol_of(*other as u32) == self.source.symbol_of(point);
        let is_reached = |other: &usize| !archive.pools[*other].is_empty() && line_of(*other) <= line;
        let Some(nearest) = (0..archive.pools.len()).filter(in_function).filter(is_reached).map(line_of).max() else {
            return Approach { point, closest: None, reason: None };
        };
        let at_nearest = (0..archive.pools.len()).filter(|&other| line_of(other) == nearest);
        let candidates = at_nearest.flat_map(|other| archive.pools[other].iter().chain(&archive.best[other]));
        let gap = |found: &Found| self.comparisons_at(found, line).map(distance).fold(f64::INFINITY, f64::min);
        let closest = candidates.min_by(|a, b| gap(a).total_cmp(&gap(b)).then(a.cost.cmp(&b.cost)));
        let found = closest.expect("a reached point has a case");
        let has_decided = |reached: &u32| {
            let reached = &self.source.woven.points[*reached as usize];
            reached.line == line && reached.kind == PointKind::Branch
        };
        let reason = match found.report.points.iter().any(has_decided) {
            true => format!("the condition never came out this way{}", self.last_comparison(found, line)),
            false => format!("no input gets past line {nearest}, where {}", self.ending(found)),
        };
        by(found, Some(reason))
    }

    fn comparisons_at<'f>(&self, found: &'f Found, line: u32) -> impl Iterator<Item = &'f Hint> {
        let sites = &self.source.woven.sites;
        found
            .report
            .hints
            .iter()
            .filter(move |(site, ..)| sites.get(*site as usize).is_some_and(|site| site.line == line))
    }

    fn last_comparison(&self, found: &Found, line: u32) -> String {
        let is_readable = |(_, first, second): &&Hint| first.is_portable() && second.is_portable();
        self.comparisons_at(found, line).filter(is_readable).last().map_or(String::new(), |(_, first, second)| {
            format!("; this input compares {} with {}", self.module.spell_value(first), self.module.spell_value(second))
        })
    }

    fn ending(&self, found: &Found) -> String {
        match &found.report.error {
            Some(error) if !found.report.endless => {
                let message = error.message.as_text().and_then(|text| text.lines().next()).unwrap_or_default();
                format!("it ends in {}: {message}", error.class.last())
            }
            _ => obstacle(&found.case, &found.report).unwrap_or_else(|| "it goes another way".into()),
        }
    }

    fn described(&self, found: &Found) -> String {
        let case = &found.case;
        let arranged = case.patches.iter().chain(&case.variables).chain(&case.files).map(|(name, _)| name.as_str());
        match Vec::from_iter(arranged).join(", ") {
            arranged if arranged.is_empty() => self.module.spell(case),
            arranged => format!("{}, with {arranged} set up", self.module.spell(case)),
        }
    }
}

/// The branches that are not among the `covered` points.
pub fn uncovered(
    source: &Source,
    approaches: Vec<Approach>,
    covered: &BTreeSet<u32>,
    obstacles: &Obstacles,
) -> Vec<UncoveredBranch> {
    let lines: Vec<&str> = source.text.lines().collect();
    let explained = |Approach { point, closest, reason }: Approach| {
        let (symbol, place) = (source.symbol_of(point), &source.woven.points[point as usize]);
        let usual =
            if closest.is_some() { "no test could be made of this input" } else { "no input leads into this code" };
        let obstacle =
            obstacles.get(&symbol).filter(|obstacle| closest.is_none() || !obstacle.starts_with("no input was found"));
        UncoveredBranch {
            id: source.id_of(&source.facts.symbol(symbol).qualname),
            line: place.line,
            condition: lines.get(place.line as usize - 1).map_or("", |line| line.trim()).into(),
            branch: place.phrase.clone(),
            reason: reason.or_else(|| obstacle.cloned()).unwrap_or_else(|| usual.into()),
            closest,
        }
    };
    approaches.into_iter().filter(|approach| !covered.contains(&approach.point)).map(explained).collect()
}

/// How far apart the two sides of a comparison are, where that can be said.
fn distance((_, first, second): &Hint) -> f64 {
    let length = |value: &Value| value.as_text().map(|text| text.len() as f64);
    let pair = first.as_number().zip(second.as_number()).or(length(first).zip(length(second)));
    pair.map_or(f64::MAX, |(first, second)| (first - second).abs())
}
