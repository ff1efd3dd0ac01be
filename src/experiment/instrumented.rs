//! A source file with its counters and mutants, and what can be read from its text.

use super::ScriptImports;
use crate::error::{Error, Result};
use crate::language::Language;
use crate::project::{Project, read_source};
use crate::syntax::instrument::{Instrumented, PointKind, instrument};
use crate::syntax::{self, FileFacts, MODULE, SymbolId};

pub struct InstrumentedFile {
    pub path: String,
    pub language: Language,
    pub text: String,
    pub facts: FileFacts,
    pub woven: Instrumented,
    /// The innermost symbol of each line.
    owners: Vec<SymbolId>,
    /// The only symbol whose lines and mutants count.
    focus: SymbolId,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, serde::Serialize, schemars::JsonSchema)]
pub struct Coverage {
    pub line: f64,
    pub branch: f64,
}

impl InstrumentedFile {
    pub fn read(project: &Project, path: &str) -> Result<Self> {
        Self::read_changed(project, path, |text| text)
    }

    /// Takes the file's text as `change` leaves it.
    pub fn read_changed(project: &Project, path: &str, change: impl FnOnce(String) -> String) -> Result<Self> {
        let unsupported =
            || Error::Input(format!("{path} is not Python, JavaScript or TypeScript; name a source file"));
        let language = Language::of(path).ok_or_else(unsupported)?;
        read_source(&project.root().join(path), language, project.settings().index.max_file_bytes)
            .and_then(|text| {
                Self::of(path, language, change(text), &ScriptImports::new(project).typed_neighbours(path))
            })
            .map_err(|reason| Error::Input(format!("cannot read {path}: {reason}")))
    }

    /// `neighbours` are the texts that declare the types which it imports.
    pub fn of(path: &str, language: Language, text: String, neighbours: &[(String, Language)]) -> Result<Self, String> {
        let facts = syntax::with_deep_stacks(|| syntax::extract(&text, language))?;
        let woven = instrument(&text, language, neighbours)?;
        let mut owners = vec![MODULE; text.lines().count() + 2];
        let mut spans: Vec<_> = facts
            .symbols
            .iter()
            .zip(0..)
            .skip(1)
            .flat_map(|(symbol, id)| symbol.spans.iter().map(move |&span| (span, id)))
            .collect();
        spans.sort_by_key(|&((first, last), _)| std::cmp::Reverse(last - first));
        for ((first, last), symbol) in spans {
            owners.iter_mut().take(last as usize + 1).skip(first as usize).for_each(|owner| *owner = symbol);
        }
        Ok(Self { path: path.into(), language, text, facts, woven, owners, focus: MODULE })
    }

    pub fn focused_on(self, qualname: &str) -> Result<Self> {
        let missing = || Error::Input(format!("{} has no symbol {qualname}", self.path));
        Ok(Self { focus: self.facts.find_symbol(qualname).ok_or_else(missing)?, ..self })
    }

    pub fn is_in_focus(&self, line: u32) -> bool {
        self.focus == MODULE
            || self.facts.symbol(self.focus).spans.iter().any(|&(first, last)| (first..=last).contains(&line))
    }

    pub fn symbol_at(&self, line: u32) -> SymbolId {
        self.owners.get(line as usize).copied().unwrap_or(MODULE)
    }

    pub fn symbol_of(&self, point: u32) -> SymbolId {
        self.symbol_at(self.woven.points[point as usize].line)
    }

    pub fn symbols_that_spell(&self, name: &str) -> Vec<SymbolId> {
        self.text
            .lines()
            .zip(1..)
            .filter(|(line, _)| line.contains(name))
            .map(|(_, line)| self.symbol_at(line))
            .collect()
    }

    pub fn id_of(&self, qualname: &str) -> String {
        if qualname.is_empty() { self.path.clone() } else { format!("{}::{qualname}", self.path) }
    }

    pub fn coverage(&self, reached: impl IntoIterator<Item = u32>) -> Coverage {
        let mut is_reached = vec![false; self.woven.points.len()];
        reached.into_iter().for_each(|point| is_reached[point as usize] = true);
        let points = || {
            self.woven.points.iter().zip(is_reached.iter().copied()).filter(|(point, _)| self.is_in_focus(point.line))
        };
        let mut lines = std::collections::BTreeMap::new();
        points()
            .filter(|(point, _)| point.kind.is_statement())
            .for_each(|(point, hit)| *lines.entry(point.line).or_insert(false) |= hit);
        let branches = points().filter(|(point, _)| point.kind == PointKind::Branch).map(|(_, hit)| hit);
        Coverage { line: percent(lines.into_values()), branch: percent(branches) }
    }
}

fn percent(hits: impl Iterator<Item = bool>) -> f64 {
    let (hit, all) = hits.fold((0, 0), |(hit, all), is_hit| (hit + u32::from(is_hit), all + 1));
    if all == 0 { 100.0 } else { (1000.0 * f64::from(hit) / f64::from(all)).round() / 10.0 }
}

/// A script behind a prelude, out of the sight of type checkers and linters that a framework may run.
pub fn unchecked_script(code: &str, prelude: &str) -> String {
    let code = code.strip_prefix("#!").map_or(code.into(), |rest| format!("//{rest}"));
    // The directive counts only before all other code.
    let strictness = if !prelude.is_empty() && code.contains("use strict") { "\"use strict\";\n" } else { "" };
    format!("/* eslint-disable */ // @ts-nocheck\n{strictness}{prelude}\n{code}")
}
