//! `callers` and `callees`.

use rustc_hash::FxHashSet;
use schemars::JsonSchema;
use serde::Serialize;

use super::names::Callee;
use super::ties::{CallKind, Tie};
use super::{Index, Snapshot};
use crate::error::Result;
use crate::graph::Confidence;
use crate::language::is_test_code;
use crate::search::Place;

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Calls {
    pub results: Vec<Call>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Call {
    pub id: String,
    pub path: String,
    /// A caller's first call, or a callee's definition.
    pub line: u32,
    /// The weakest link on the way.
    pub confidence: Confidence,
    /// That of the last link.
    pub kind: CallKind,
    /// How many links away it is.
    pub depth: usize,
}

/// A plain number is a depth, with tests.
#[derive(Debug, Clone, Copy)]
pub struct CallOptions {
    pub depth: usize,
    pub no_tests: bool,
}

/// A symbol that is reached, how, and the line to show for that. The best way there sorts first.
type Step = (Place, CallKind, Confidence, u32);

struct Walk<'w> {
    snapshot: &'w Snapshot<'w>,
    options: CallOptions,
    /// The symbols that were reached by a guess.
    inferred: FxHashSet<Place>,
}

impl From<usize> for CallOptions {
    fn from(depth: usize) -> Self {
        Self { depth, no_tests: false }
    }
}

impl Index {
    /// `symbol` may also be a library's function, such as `bcrypt.hash`.
    pub fn callers(&self, symbol: &str, options: impl Into<CallOptions>) -> Result<Calls> {
        let options = options.into();
        self.query(|snapshot| {
            let walk = Walk { snapshot, options, inferred: FxHashSet::default() };
            let first = match snapshot.callee(symbol)? {
                Callee::Own(place) => walk.steps_in(&[place])?,
                Callee::Library(sites) => {
                    sites.into_iter().map(|(from, line)| (from, CallKind::Call, Confidence::Exact, line)).collect()
                }
            };
            walk.follow(first, Walk::steps_in)
        })
    }

    pub fn callees(&self, symbol: &str, options: impl Into<CallOptions>) -> Result<Calls> {
        let options = options.into();
        self.query(|snapshot| {
            let walk = Walk { snapshot, options, inferred: FxHashSet::default() };
            let first = walk.steps_out(&[snapshot.symbol(symbol)?])?;
            walk.follow(first, Walk::steps_out)
        })
    }
}

impl Walk<'_> {
    fn steps_in(&self, places: &[Place]) -> Result<Vec<Step>> {
        let step = |tie: Tie| Some((tie.from, tie.kind?, self.weakest(tie.to, &tie), tie.line));
        Ok(self.snapshot.ties_to(places)?.into_iter().filter_map(step).collect())
    }

    /// `places` are sorted.
    fn steps_out(&self, places: &[Place]) -> Result<Vec<Step>> {
        let (snapshot, mut ties) = (self.snapshot, Vec::new());
        for file in places.chunk_by(|a, b| a.0 == b.0).map(|group| group[0].0 as usize) {
            ties.extend(snapshot.ties_from(file, &snapshot.links(file)?)?);
        }
        let table = snapshot.route_table()?;
        if places.iter().any(|&(file, symbol)| table.makes_requests(file as usize, symbol)) {
            ties.extend(snapshot.requests(|_| true)?);
        }
        let mut steps = Vec::new();
        for tie in ties.iter().filter(|tie| places.binary_search(&tie.from).is_ok()) {
            let line = snapshot.entry(tie.to)?.line;
            steps.extend(tie.kind.map(|kind| (tie.to, kind, self.weakest(tie.from, tie), line)));
        }
        Ok(steps)
    }

    fn weakest(&self, known: Place, tie: &Tie) -> Confidence {
        if self.inferred.contains(&known) { Confidence::Inferred } else { tie.confidence }
    }

    fn follow(mut self, mut steps: Vec<Step>, next: fn(&Self, &[Place]) -> Result<Vec<Step>>) -> Result<Calls> {
        let (snapshot, mut seen, mut results) = (self.snapshot, FxHashSet::default(), Vec::new());
        for depth in 1..=self.options.depth {
            steps.sort_unstable();
            let is_left_out = |place: Place| self.options.no_tests && is_test_code(snapshot.path(place.0 as usize));
            steps.retain(|&(place, ..)| !is_left_out(place) && seen.insert(place));
            for &(place, kind, confidence, line) in &steps {
                self.inferred.extend((confidence == Confidence::Inferred).then_some(place));
                let (id, path) = (snapshot.id(place)?, snapshot.path(place.0 as usize).into());
                results.push(Call { id, path, line, confidence, kind, depth });
            }
            if steps.is_empty() || depth == self.options.depth {
                break;
            }
            steps = next(&self, &Vec::from_iter(steps.iter().map(|&(place, ..)| place)))?;
        }
        Ok(Calls { results })
    }
}
