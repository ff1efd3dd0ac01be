//! Tells a flaky test from a failing one. Red turns green only once the framework has passed in its own order.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::complete::Completion;
use super::ledger::Ledger;
use super::{Ending, Runner};
use crate::error::Result;
use crate::run::adapter::{Job, Measure, Pace, TestId};
use crate::run::{Status, TestResult};

const DEFAULT_RETRIES: u32 = 2;

/// The second look at the failures of one job.
pub struct Retrial<'r, 'a, 'l> {
    pub runner: &'r mut Runner<'a>,
    pub ledger: &'r mut Ledger<'l>,
    pub job: &'r Job,
    pub first: Completion,
    /// How many tests failed only beside others.
    pub upset_by_splitting: usize,
    /// The tests that had passed, and then failed in the last run in order.
    pub relapsed: Vec<TestResult>,
}

/// A retry that could not be finished ends the stage.
type Outcome<T> = Result<Result<T, Ending>>;

impl Retrial<'_, '_, '_> {
    /// A run in order may reach tests that were held up, whose failures get their retries in turn.
    pub fn settle(&mut self) -> Result<Ending> {
        let mut settled = 0;
        while settled < self.ledger.failed.len() {
            let batch = std::mem::replace(&mut settled, self.ledger.failed.len())..self.ledger.failed.len();
            if let Err(ending) = self.retry(batch.collect())? {
                return Ok(ending);
            }
        }
        Ok(self.clear_relapses()?.err().unwrap_or(Ending::Complete))
    }

    fn retries(&self) -> u32 {
        self.runner.adapter.options.retry.unwrap_or(DEFAULT_RETRIES)
    }

    fn retry(&mut self, mut batch: Vec<usize>) -> Outcome<()> {
        let (options, failed) = (self.runner.adapter.options, &self.ledger.failed);
        // What the project has had retried is not retried again, unless the user asks.
        batch.retain(|&at| {
            !failed[at].name.is_empty()
                && !self.runner.culprits.contains(&failed[at].id())
                && (failed[at].retries == 0 || options.retry.is_some_and(|count| count > 0))
        });
        let (mut open, mut late): (Vec<usize>, Vec<usize>) =
            batch.iter().partition(|&&at| failed[at].status == Status::Failed);
        // A test may be late only because aqe has split the suite or measures it, where the user asked for neither.
        let chose_to_split = self.first.was_split && options.parallel.is_none();
        let chose_to_measure =
            || self.job.measure == Measure::IfPossible && self.runner.read_coverage().total().is_some();
        if !late.is_empty() && (options.timeout.is_some() || !(chose_to_split || chose_to_measure())) {
            late.clear();
        }
        if self.retries() == 0 {
            open.retain(|_| chose_to_split);
            return self.undo_what_aqe_caused([open, late].concat());
        }
        // Alone, a test lacks what those before it set up. So where that is likely, the last retry is in order.
        let ends_in_order = self.first.was_split || !self.first.is_explained;
        let mut passed_alone = Vec::new();
        for _ in 0..self.retries() - u32::from(ends_in_order) {
            open.iter().for_each(|&at| self.ledger.failed[at].retries += 1);
            let passed = match self.alone(&open)? {
                Ok(passed) => passed,
                Err(ending) => return Ok(Err(ending)),
            };
            open.retain(|at| !passed.contains(at));
            passed_alone.extend(passed);
        }
        let last = [if ends_in_order { open } else { Vec::new() }, late].concat();
        last.iter().for_each(|&at| self.ledger.failed[at].retries += 1);
        Ok(self.in_order(&[passed_alone, last].concat())?.map(|passed| {
            passed.iter().for_each(|&at| self.ledger.failed[at].status = Status::Flaky);
            self.upset_by_splitting += if chose_to_split { passed.len() } else { 0 };
        }))
    }

    /// With no retries, a failure is void only if the test passes in order and fails again the way that aqe first ran it.
    fn undo_what_aqe_caused(&mut self, suspects: Vec<usize>) -> Outcome<()> {
        let passed_in_order = match self.in_order(&suspects)? {
            Ok(passed) => passed,
            Err(ending) => return Ok(Err(ending)),
        };
        Ok(self.passing(&passed_in_order, self.job.clone(), |_, _| true)?.map(|passed_again| {
            for at in passed_in_order.into_iter().filter(|at| !passed_again.contains(at)) {
                let test = &mut self.ledger.failed[at];
                (test.status, test.error, test.output) = (Status::Passed, String::new(), String::new());
                self.upset_by_splitting += if self.first.was_split { super::FLAKY_BY_SPLITTING } else { 0 };
            }
        }))
    }

    fn alone(&mut self, tests: &[usize]) -> Outcome<Vec<usize>> {
        let only = tests.iter().map(|&at| self.ledger.failed[at].id()).collect();
        let job = Job {
            files: Some(self.files_of(tests)),
            only,
            pace: Pace::OneAtATime,
            measure: Measure::Never,
            ..self.job.clone()
        };
        self.passing(tests, job, |_, _| true)
    }

    /// Runs the tests among all that can affect them, or that they can have held up.
    fn in_order(&mut self, tests: &[usize]) -> Outcome<Vec<usize>> {
        let (job, bails) = (self.job_in_order(tests), self.runner.adapter.options.bail);
        let mut relapsed = Vec::new();
        let passed = self.passing(tests, job, |ledger, result| {
            let is_red = result.status.is_failure();
            if !ledger.has_run(&result.id()) {
                ledger.add_late(result);
                return !(bails && is_red);
            }
            relapsed.extend(is_red.then_some(result));
            true
        })?;
        if !tests.is_empty() {
            self.relapsed = relapsed;
        }
        Ok(passed)
    }

    fn job_in_order(&self, tests: &[usize]) -> Job {
        let is_whole = self.runner.adapter.driver.shares_state() || !self.first.is_explained;
        let measure = match self.job.measure {
            // A first run that stopped early has measured nothing.
            measure if self.first.ending == Ending::Bailed => measure,
            measure if measure.is_added() && !self.first.is_explained => Measure::AsProject,
            _ => Measure::Never,
        };
        let files = if is_whole { self.job.files.clone() } else { Some(self.files_of(tests)) };
        Job { files, pace: Pace::InOrder, measure, ..self.job.clone() }
    }

    /// A test that passed at first and failed in order is either flaky too, or fails in the framework's own order.
    fn clear_relapses(&mut self) -> Outcome<()> {
        let mended: Vec<usize> = (0..self.ledger.failed.len()).collect();
        for _ in 0..self.retries().max(1) {
            if self.relapsed.is_empty() || self.ledger.is_red() {
                return Ok(Ok(()));
            }
            let (mut now, job) = (Vec::new(), self.job_in_order(&mended));
            let ending = self
                .runner
                .complete(job, &mut |result| {
                    now.extend(result.status.is_failure().then_some(result));
                    true
                })?
                .ending;
            if ending != Ending::Complete {
                return Ok(Err(ending));
            }
            // Where other causes may hide behind a failure, only a run with none at all will do.
            let earlier: BTreeSet<TestId> = self.relapsed.iter().map(TestResult::id).collect();
            now.retain(|it| !self.first.is_explained || it.name.is_empty() || earlier.contains(&it.id()));
            self.relapsed = now;
        }
        if let Some(test) = self.relapsed.first() {
            let words =
                format!("It passed in no run in its own order. In the last, {} failed:\n{}", test.title(), test.error);
            self.ledger.add(self.runner.outside_failure(&words));
        }
        Ok(Ok(()))
    }

    /// Those of the tests that pass in the job. `other` gets the results of all others, and says whether to go on.
    fn passing(
        &mut self,
        tests: &[usize],
        job: Job,
        mut other: impl FnMut(&mut Ledger, TestResult) -> bool,
    ) -> Outcome<Vec<usize>> {
        if tests.is_empty() {
            return Ok(Ok(Vec::new()));
        }
        let mut passes: FxHashMap<TestId, Option<bool>> =
            tests.iter().map(|&at| (self.ledger.failed[at].id(), None)).collect();
        let (mut hopeful, may_stop) = (passes.len(), job.only.is_empty() && self.runner.adapter.driver.shares_state());
        let ending = self
            .runner
            .complete(job, &mut |result| {
                let Some(known) = passes.get_mut(&result.id()) else { return other(self.ledger, result) };
                let was_hopeful = *known != Some(false);
                let has_passed = *known.insert(was_hopeful && result.status == Status::Passed);
                hopeful -= usize::from(was_hopeful && !has_passed);
                // Once all have failed again, the rest of a long run can change nothing.
                hopeful > 0 || !may_stop
            })?
            .ending;
        let has_passed = |at: &usize| passes[&self.ledger.failed[*at].id()] == Some(true);
        Ok(match ending {
            Ending::Complete | Ending::Bailed => Ok(tests.iter().copied().filter(has_passed).collect()),
            ending => Err(ending),
        })
    }

    fn files_of(&self, tests: &[usize]) -> Vec<String> {
        tests.iter().map(|&at| self.ledger.failed[at].file.clone()).collect::<BTreeSet<_>>().into_iter().collect()
    }
}
