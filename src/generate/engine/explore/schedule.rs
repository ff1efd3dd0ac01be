//! Chooses the cases of a round.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::{Explorer, Job, Target};
use crate::generate::input::Hint;
use crate::generate::tuning;

impl Explorer<'_, '_> {
    pub(super) fn next_jobs(&mut self, open: &[usize]) -> Vec<Job> {
        // The first rounds are short: they find out what is slow or fatal.
        let size = if self.round < 2 {
            (2 * self.targets.len()).clamp(8, tuning::CASES_PER_ROUND)
        } else {
            tuning::CASES_PER_ROUND
        };
        let mut jobs: Vec<Job> = Vec::new();
        for _ in 0..size * 3 {
            let queued = if jobs.len() * tuning::CASES_PER_ROUND < tuning::QUEUED_PER_ROUND * size {
                self.queue.pop_front()
            } else {
                None
            };
            let is_fresh = self.round < 3 || self.engine.inventor.chance(tuning::FRESH_CASE);
            let job = queued.or_else(|| if is_fresh { None } else { self.onward(open) }).or_else(|| self.fresh());
            let mut is_affordable = |job: &Job| {
                let Target { deaths, wasted, .. } = self.targets[job.target];
                let reluctance = 4f32.powi(deaths as i32 - 1).max((wasted / tuning::TARGET_PATIENCE).powi(2));
                (job.traced && wasted < tuning::TARGET_PATIENCE) || self.engine.inventor.rng.f32() * reluctance < 1.0
            };
            jobs.extend(
                job.filter(|job| is_affordable(job)).filter(|job| self.ran.insert(FxBuildHasher.hash_one(&job.case))),
            );
            if jobs.len() == size {
                break;
            }
        }
        jobs
    }

    fn fresh(&mut self) -> Option<Job> {
        let weight = |(at, target): (usize, &Target)| {
            let open: u32 = target.near.iter().map(|&symbol| self.open[symbol as usize]).sum();
            let is_untested = self.archive.best[self.symbols.len() + at].is_none();
            let privacy = match target.function.name.is_private() {
                true if self.round < 6 || open == 0 => 0.001,
                true => 0.6,
                false => 1.0,
            };
            privacy * (1.0 + (open as f32).sqrt() + if is_untested { 3.0 } else { 0.0 })
                / (1.0 + target.tries as f32).sqrt()
                / target.work.sqrt()
        };
        let weights: Vec<f32> = self.targets.iter().enumerate().map(weight).collect();
        let at = self.engine.inventor.weighted(&weights);
        self.focus(at);
        let target = &mut self.targets[at];
        target.tries += 1;
        let traced = target.tries <= 2 || (target.tries.is_power_of_two() && target.deaths < 2);
        Some(Job { traced, ..Job::new(self.engine.inventor.case_for(&target.function)?, at, 0) })
    }

    /// Goes on from a case that came close to an open point.
    fn onward(&mut self, open: &[usize]) -> Option<Job> {
        let points = &self.engine.source.woven.points;
        let inventor = &mut self.engine.inventor;
        let draws = (0..3).filter_map(|_| inventor.pick(open));
        let is_frontier = |point: usize| {
            (point.saturating_sub(2)..(point + 2).min(points.len())).any(|near| !self.archive.pools[near].is_empty())
        };
        let goal = draws.min_by_key(|&point| (!is_frontier(point), self.tries[point]));
        let goal = goal
            .filter(|_| inventor.chance(tuning::AIM_AT_OPEN_POINT))
            .or_else(|| inventor.rng.choice(0..points.len()))?;
        self.tries[goal] += 1;
        // The other side of a branch is its neighbour on the same line.
        let beside = [goal, goal + 1]
            .into_iter()
            .filter(|&near| points.get(near).is_some_and(|neighbour| neighbour.line == points[goal].line));
        let before = (goal.saturating_sub(40)..goal).rev().filter(|&near| self.symbols[near] == self.symbols[goal]);
        let reached: Vec<usize> =
            beside.chain(before).filter(|&near| !self.archive.pools[near].is_empty()).take(4).collect();
        let from = reached.get(inventor.rng.usize(..4).min(inventor.rng.usize(..4))).or(reached.first())?;
        let parent = self.archive.best[*from]
            .clone()
            .filter(|_| inventor.chance(tuning::GO_ON_FROM_CHEAPEST))
            .or_else(|| inventor.pick(&self.archive.pools[*from]))?;
        self.focus(parent.target);
        let (source, inventor) = (self.engine.source, &mut self.engine.inventor);
        if inventor.chance(tuning::ONLY_CONSTANTS_OF_GOAL) {
            inventor.near = vec![self.symbols[goal]];
        }
        let line_of = |hint: &&Hint| source.woven.sites.get(hint.0 as usize).map_or(0, |site| site.line);
        let close: Vec<&Hint> =
            parent.report.hints.iter().filter(|hint| line_of(hint).abs_diff(points[goal].line) <= 2).collect();
        let hint = inventor
            .pick(&close)
            .filter(|_| inventor.chance(tuning::COMPARISON_NEAR_GOAL))
            .or_else(|| inventor.rng.choice(&parent.report.hints));
        let steered = hint
            .filter(|_| inventor.chance(tuning::STEER_BY_COMPARISON))
            .and_then(|hint| inventor.steered(&parent.case, hint, 1).pop());
        let case = steered.unwrap_or_else(|| inventor.mutated(&parent.case, &parent.report));
        Some(Job::new(case, parent.target, 0))
    }
}
