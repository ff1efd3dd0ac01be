//! Untested functions, the riskiest first.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::error::Result;
use crate::index::Index;
use crate::language::is_test_file;
use crate::project::{git, read_text};
use crate::{paths, run};

/// The weight of code that the suite cannot reach, as a Django project's cannot reach the scripts of its pages.
const ASIDE: f64 = 0.2;

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Gaps {
    pub results: Vec<Gap>,
}

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Gap {
    pub id: String,
    pub path: String,
    pub line: u32,
    pub risk: f64,
    pub reasons: Vec<String>,
    pub basis: Basis,
}

/// How it is known to be untested.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Basis {
    /// The last whole run measured it, and the file has not changed since.
    Coverage,
    /// No chain of calls, references and requests leads to it from a test.
    Graph,
}

pub fn gaps(index: &Index, scope: &str, limit: usize) -> Result<Gaps> {
    let (project, export) = (index.project(), index.export("")?);
    let (tested, helpers) = index.query(|snapshot| {
        snapshot.check_scope(scope)?;
        Ok((snapshot.reached_by_tests()?, snapshot.test_helpers()?))
    })?;
    let (coverage, churn) = (run::current_coverage(project)?, git::churn(project.root()));
    let mut callers: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    export
        .calls
        .iter()
        .chain(&export.references)
        .for_each(|call| _ = callers.entry(&call.to).or_default().insert(&call.from));
    let is_candidate = |exported_symbol: &&crate::index::ExportedSymbol| {
        exported_symbol.kind.is_function()
            && paths::is_within(&exported_symbol.path, scope)
            && !helpers.contains(&exported_symbol.path)
    };
    let functions: Vec<_> = export.symbols.iter().filter(is_candidate).collect();
    let has_tests = |is_python| helpers.iter().any(|path| is_test_file(path) && path.ends_with(".py") == is_python);
    let only_tested_language = (has_tests(true) != has_tests(false)).then(|| has_tests(true));
    let mut results = Vec::new();
    for in_file in functions.chunk_by(|a, b| a.path == b.path) {
        let text = read_text(&project.root().join(&in_file[0].path)).unwrap_or_default();
        let lines: Vec<&str> = text.lines().collect();
        if lines.iter().take(3).any(|line| is_generator_notice(line)) {
            continue;
        }
        // An inner function's lines count for the outer one, through which alone it can be tested.
        let is_inner =
            |id: &str| id.rsplit_once('.').is_some_and(|(outer, _)| in_file.iter().any(|other| other.id == outer));
        for symbol in in_file.iter().filter(|candidate| !is_inner(&candidate.id)) {
            let (basis, untested, finding) = match coverage.files.get(&symbol.path) {
                Some(hits) => {
                    // The first line runs when the function is defined.
                    let body: Vec<u64> = hits
                        .range(symbol.line + 1..)
                        .take_while(|entry| *entry.0 <= symbol.end_line)
                        .map(|entry| *entry.1)
                        .collect();
                    let missed = body.iter().filter(|&&hits| hits == 0).count();
                    (
                        Basis::Coverage,
                        missed as f64 / body.len().max(1) as f64,
                        format!("{missed} of {} lines did not run", body.len()),
                    )
                }
                None => (
                    Basis::Graph,
                    f64::from(!tested.contains(symbol.id.as_str())),
                    "no test calls it, even indirectly".into(),
                ),
            };
            let branches = lines
                .iter()
                .take(symbol.end_line as usize)
                .skip(symbol.line as usize)
                .filter(|line| opens_branch(line))
                .count();
            let (users, changes) = (
                callers.get(symbol.id.as_str()).map_or(0, BTreeSet::len),
                churn.get(&symbol.path).copied().unwrap_or(0),
            );
            let grown = |count: usize| 1.0 + (count as f64).ln_1p();
            let is_aside = only_tested_language.is_some_and(|is_python| is_python != symbol.path.ends_with(".py"));
            let risk = untested
                * if is_aside { ASIDE } else { 1.0 }
                * grown(users)
                * (1.0 + branches as f64).sqrt()
                * grown(symbol.effects.len())
                * grown(changes).sqrt();
            let effects =
                (!symbol.effects.is_empty()).then(|| format!("touches {}", crate::Effect::listed(&symbol.effects)));
            let counted = [(users, "callers"), (branches, "branches"), (changes, "recent commits to its file")]
                .into_iter()
                .filter(|factor| factor.0 > 0);
            let reasons = [finding]
                .into_iter()
                .chain(counted.map(|(count, what)| format!("{what}: {count}")))
                .chain(effects)
                .chain(is_aside.then(|| "no test of the project is in its language".into()))
                .collect();
            let gap = Gap {
                id: symbol.id.clone(),
                path: symbol.path.clone(),
                line: symbol.line,
                risk: (risk * 100.0).round() / 100.0,
                reasons,
                basis,
            };
            results.extend((untested > 0.0).then_some(gap));
        }
    }
    results.sort_by(|a, b| b.risk.total_cmp(&a.risk));
    results.truncate(limit);
    Ok(Gaps { results })
}

fn is_generator_notice(line: &str) -> bool {
    let line = line.to_lowercase();
    ["@generated", "generated by", "auto-generated", "autogenerated", "do not edit"]
        .iter()
        .any(|phrase| line.contains(phrase))
}

fn opens_branch(line: &str) -> bool {
    let first = line.trim_start_matches([' ', '\t', '}']).trim_start_matches("else ").split([' ', '(', ':']).next();
    first.is_some_and(|word| matches!(word, "if" | "elif" | "for" | "while" | "case" | "except" | "catch"))
}
