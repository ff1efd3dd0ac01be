//! Runs cases in rounds, and spends each round on what no case has reached yet.

mod digest;
mod schedule;

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::{Engine, Found};
use crate::error::Result;
use crate::generate::api::Function;
use crate::generate::case::Case;
use crate::generate::input::Example;
use crate::generate::probe::{Purpose, Run};
use crate::generate::tuning;
use crate::syntax::SymbolId;

/// A goal is a point, or after those, a target that returns.
#[derive(Default)]
pub struct Archive {
    /// By goal, the cheapest sound case.
    pub best: Vec<Option<Rc<Found>>>,
    /// By point, cases to go on from, sound or not.
    pub pools: Vec<Vec<Rc<Found>>>,
    /// By mutant, sound cases that run its code in different ways.
    pub witnesses: Vec<Vec<Rc<Found>>>,
    /// Cases that repeat a call in another file, with that file.
    pub consumed: Vec<(Rc<Found>, String)>,
    /// By statement, crashes on plausible input.
    pub crashes: BTreeMap<i64, Rc<Found>>,
    /// By target, what last kept a case from being sound.
    pub obstacles: Vec<Option<String>>,
}

struct Explorer<'e, 'a> {
    engine: &'e mut Engine<'a>,
    archive: Archive,
    targets: Vec<Target>,
    /// By point.
    symbols: Vec<SymbolId>,
    tries: Vec<u32>,
    /// By symbol, how many of its points are still open.
    open: Vec<u32>,
    queue: VecDeque<Job>,
    features: FxHashSet<u64>,
    ran: FxHashSet<u64>,
    round: u32,
    last_gain: u32,
    work: f32,
}

struct Target {
    function: Arc<Function>,
    near: Vec<SymbolId>,
    tries: u32,
    work: f32,
    deaths: u32,
    /// The work spent on it since it last reached something new.
    wasted: f32,
}

struct Job {
    case: Case,
    target: usize,
    repairs: u8,
    traced: bool,
    consumer: Option<String>,
}

impl Archive {
    pub fn goals<'f>(&self, found: &'f Found) -> impl Iterator<Item = u32> + use<'f> {
        let returns = found.report.error.is_none().then_some((self.pools.len() + found.target) as u32);
        found.report.points.iter().copied().chain(returns.filter(|_| found.is_a_plain_call))
    }
}

impl Engine<'_> {
    pub(super) fn explore(&mut self, targets: &[Arc<Function>], examples: Vec<Example>) -> Result<Archive> {
        let (source, points) = (self.source, self.source.woven.points.len());
        let target = |function: &Arc<Function>| Target {
            function: function.clone(),
            near: vec![source.symbol_at(function.line)],
            tries: 0,
            work: 1.0,
            deaths: 0,
            wasted: 0.0,
        };
        let archive = Archive {
            best: vec![None; points + targets.len()],
            pools: vec![Vec::new(); points],
            witnesses: vec![Vec::new(); source.woven.mutants.len()],
            obstacles: vec![None; targets.len()],
            ..Archive::default()
        };
        let mut explorer = Explorer {
            engine: self,
            archive,
            targets: targets.iter().map(target).collect(),
            symbols: (0..points as u32).map(|point| source.symbol_of(point)).collect(),
            tries: vec![0; points],
            open: vec![0; source.facts.symbols.len()],
            queue: examples
                .into_iter()
                .map(|example| Job { consumer: example.consumer, ..Job::new(example.case, example.target, 0) })
                .collect(),
            features: FxHashSet::default(),
            ran: FxHashSet::default(),
            round: 0,
            last_gain: 0,
            work: 0.0,
        };
        (0..points)
            .filter(|&point| source.woven.points[point].depth > 0)
            .for_each(|point| explorer.open[explorer.symbols[point] as usize] += 1);
        explorer.run()?;
        let Explorer { archive, work, ran, .. } = explorer;
        self.case_work = (work / ran.len().max(1) as f32).max(1.0);
        Ok(archive)
    }
}

impl Job {
    fn new(case: Case, target: usize, repairs: u8) -> Self {
        Self { case, target, repairs, traced: false, consumer: None }
    }
}

impl Explorer<'_, '_> {
    fn run(&mut self) -> Result<()> {
        // A larger file gets more work, but less than in proportion.
        let speed = self.engine.module.vocabulary().speed;
        let most = tuning::WORK
            * speed
            * (self.symbols.len() as f32 / tuning::USUAL_POINTS)
                .sqrt()
                .clamp(tuning::LEAST_WORK_SHARE, tuning::MOST_WORK_SHARE);
        while !self.targets.is_empty() && self.work < most && !self.engine.is_late() {
            let open = self.open_points();
            let patience = if open.iter().any(|&point| self.engine.counts(point as u32)) {
                (tuning::IDLE_ROUNDS * speed) as u32
            } else {
                tuning::IDLE_ROUNDS_WHEN_COVERED
            };
            if self.round > self.last_gain + patience {
                break;
            }
            // Only the differences count, so that some target always gets its turn.
            let least = self
                .targets
                .iter()
                .filter(|target| self.has_open_points(target))
                .map(|target_state| target_state.wasted)
                .reduce(f32::min);
            self.targets
                .iter_mut()
                .for_each(|target| target.wasted = (target.wasted - least.unwrap_or(f32::MAX)).max(0.0));
            let jobs = self.next_jobs(&open);
            let runs: Vec<Run> = jobs.iter().map(|job| Run { traced: job.traced, ..Run::of(&job.case) }).collect();
            let reports = self.engine.run_on_probe(&runs, Purpose::Explore)?;
            let runs_in_round = reports.len();
            jobs.into_iter().zip(reports).for_each(|(job, report)| self.take(job, report));
            tracing::debug!(
                round = self.round,
                cases = runs_in_round,
                open = open.len(),
                work = self.work,
                most,
                "a round is over"
            );
            self.round += 1;
        }
        Ok(())
    }

    fn has_open_points(&self, target: &Target) -> bool {
        !target.function.name.is_private() && target.near.iter().any(|&symbol| self.open[symbol as usize] > 0)
    }

    /// The points that no case reaches that a maintainer would accept.
    fn open_points(&self) -> Vec<usize> {
        let is_open = |&point: &usize| {
            self.archive.best[point].as_ref().is_none_or(|best| {
                best.cost >= tuning::ILL_TYPED && self.tries[point] < tuning::TRIES_FOR_A_WELL_TYPED_CASE
            })
        };
        (0..self.symbols.len())
            .filter(|&point| self.engine.source.woven.points[point].depth > 0)
            .filter(is_open)
            .collect()
    }

    fn focus(&mut self, target: usize) {
        self.engine.inventor.near.clone_from(&self.targets[target].near);
    }
}
