//! Names each function that has no test, with the reason.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::Measured;
use crate::generate::api::Role;
use crate::generate::case::Case;
use crate::generate::report::{AttemptKind, Report};
use crate::generate::runtime::LoadedModule;
use crate::generate::source::Source;
use crate::syntax::{MODULE, SymbolId, SymbolKind};

/// A function that got no test.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct Skipped {
    pub id: String,
    pub reason: String,
}

/// By function, the last thing that kept it from a test.
pub type Obstacles = BTreeMap<SymbolId, String>;

/// `wanted` are the ids of the functions that were asked for, or none for all.
pub fn skipped(
    source: &Source,
    module: &dyn LoadedModule,
    tests: &[Measured],
    obstacles: &Obstacles,
    wanted: &[String],
) -> Vec<Skipped> {
    let tested: BTreeSet<SymbolId> = tests.iter().flat_map(|test| &test.functions).copied().collect();
    let is_untested = |symbol: &SymbolId| is_function(source, *symbol) && !tested.contains(symbol);
    let describe = |symbol| Skipped {
        id: source.id_of(&source.facts.symbol(symbol).qualname),
        reason: obstacles.get(&symbol).cloned().unwrap_or_else(|| why_uncalled(source, module, symbol, &tested)),
    };
    let all = (0..source.facts.symbols.len() as SymbolId).filter(is_untested).map(describe);
    all.filter(|entry| wanted.is_empty() || wanted.contains(&entry.id)).collect()
}

/// The functions in whose bodies the points lie. The statement that defines a function is not in it.
pub fn functions_at<'s>(source: &'s Source, points: &'s [u32]) -> impl Iterator<Item = SymbolId> + 's {
    points.iter().filter_map(|&point| {
        let (symbol, depth) = (source.symbol_of(point), source.woven.points[point as usize].depth);
        (outer_functions(source, symbol).count() as u32 <= depth).then_some(symbol)
    })
}

/// The function itself, and those around it.
fn outer_functions(source: &Source, symbol: SymbolId) -> impl Iterator<Item = SymbolId> {
    let parent = |&inner: &SymbolId| (inner != MODULE).then(|| source.facts.symbol(inner).parent);
    std::iter::successors(Some(symbol), parent).filter(|&outer| is_function(source, outer))
}

fn is_function(source: &Source, symbol: SymbolId) -> bool {
    matches!(source.facts.symbol(symbol).kind, SymbolKind::Function | SymbolKind::Method)
}

/// For a function that the search could not call by itself.
fn why_uncalled(source: &Source, module: &dyn LoadedModule, id: SymbolId, tested: &BTreeSet<SymbolId>) -> String {
    let (symbol, api) = (source.facts.symbol(id), module.api());
    let is_it = |line: u32| source.symbol_at(line) == id;
    let class = api
        .classes
        .iter()
        .find(|class| class.methods.iter().any(|method| is_it(method.line) && method.role != Role::Function));
    let reason = match outer_functions(source, id).nth(1) {
        _ if symbol.traits.placeholder || source.facts.symbol(symbol.parent).kind == SymbolKind::Interface => {
            "it has no body to test"
        }
        _ if api.functions.iter().any(|function| function.needs_dom && is_it(function.line)) => {
            "it is a component, and needs a DOM"
        }
        Some(outer) if tested.contains(&outer) => "it is an inner function, and no input leads to a call of it",
        Some(_) => "it lies inside a function that has no test",
        None if class.is_some_and(|class| class.constructor.is_none()) => "its class cannot be built from outside",
        None => module.vocabulary().words.unreachable,
    };
    reason.into()
}

/// What keeps a test from being made of this run.
pub fn obstacle(case: &Case, report: &Report) -> Option<String> {
    Some(match (report.attempts.first(), &report.error) {
        _ if report.died => "it hangs, ends its process, leaves a thread running or reaches outside the sandbox".into(),
        _ if report.endless => "it does not end".into(),
        (Some(attempt), _) if attempt.kind == AttemptKind::LateImport => {
            "it imports a module that keeps settings from the environment, and a test cannot set those".into()
        }
        (Some(attempt), _) if attempt.kind == AttemptKind::KeptResult => {
            "it keeps what it first found in a place that a test cannot reset, and that may be your own data".into()
        }
        (Some(attempt), _) => {
            format!("it reaches the outside world through {}, and no patch prevents that", attempt.name)
        }
        (_, Some(error)) if !case.has_spy() => {
            format!(
                "no input was found that it accepts; the last gave {}: {}",
                error.class.last(),
                error.message.as_text().unwrap_or_default().lines().next().unwrap_or_default()
            )
        }
        _ => return None,
    })
}
