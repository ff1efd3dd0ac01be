//! Tells a flaky test from a failing one. Red turns green only once the framework has passed in its own order.

use std::cell::LazyCell;
use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::complete::Completion;
use super::ledger::Ledger;
use super::{Ending, Runner};
use crate::error::{Error, Result};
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

/// Why retries could not be finished.
enum Stop {
    Ended(Ending),
    Failed(Error),
}

type Outcome<T> = std::result::Result<T, Stop>;

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl Retrial<'_, '_, '_> {
    pub fn settle(&mut self) -> Result<Ending> {
        match self.retry_all().and_then(|()| self.clear_relapses()) {
            Ok(()) => Ok(Ending::Complete),
            Err(Stop::Ended(ending)) => Ok(ending),
            Err(Stop::Failed(error)) => Err(error),
        }
    }

    /// A run in order may reach tests that were held up, whose failures get their retries in turn.
    fn retry_all(&mut self) -> Outcome<()> {
        let mut settled = 0;
        while settled < self.ledger.failed.len() {
            let batch = (settled..self.ledger.failed.len()).collect();
            settled = self.ledger.failed.len();
            self.retry(batch)?;
        }
        Ok(())
    }

    fn retries(&self) -> u32 {
        self.runner.adapter.options.retry.unwrap_or(DEFAULT_RETRIES)
    }

    fn retry(&mut self, batch: Vec<usize>) -> Outcome<()> {
        let (mut open, suspects) = (self.retryable(&batch), self.maybe_caused_by_aqe(&batch));
        // One that was stopped for its time must be let in again.
        let suspected: BTreeSet<TestId> = suspects.iter().map(|&at| self.ledger.failed[at].id()).collect();
        self.runner.culprits.retain(|test| !suspected.contains(test));
        if self.retries() == 0 {
            return self.undo_what_aqe_caused(suspects);
        }
        let late: Vec<usize> = suspects.into_iter().filter(|at| open.binary_search(at).is_err()).collect();
        // Alone, a test lacks what those before it set up. So the last retry is in order where that is cheap or needed.
        let shares_state = self.runner.adapter.driver.shares_state();
        let ends_in_order = self.first.was_split || !shares_state;
        let mut hopeful = Vec::new();
        for _ in 0..self.retries() - u32::from(ends_in_order) {
            open.iter().for_each(|&at| self.ledger.failed[at].retries += 1);
            let passed = self.alone(&open)?;
            open.retain(|at| passed.binary_search(at).is_err());
            hopeful.extend(passed);
        }
        let mut last = [if ends_in_order { open } else { Vec::new() }, late].concat();
        last.iter().for_each(|&at| self.ledger.failed[at].retries += 1);
        if !shares_state && !self.first.is_explained {
            // A test that fails in its own file saves the run of the whole suite.
            let job = Job { files: Some(self.files_of(&last)), measure: Measure::Never, ..self.job_in_order(&last) };
            last = self.passing(&last, job, |_, _| true)?;
        }
        let flaky = self.in_order(&[hopeful, last].concat())?;
        flaky.iter().for_each(|&at| self.ledger.failed[at].status = Status::Flaky);
        self.upset_by_splitting += if self.chose_to_split() { flaky.len() } else { 0 };
        Ok(())
    }

    /// What the project has had retried is not retried again, unless the user asks.
    fn retryable(&self, batch: &[usize]) -> Vec<usize> {
        let is_asked = self.runner.adapter.options.retry.is_some_and(|count| count > 0);
        let is_retryable = |test: &TestResult| {
            test.status == Status::Failed
                && !test.name.is_empty()
                && !self.runner.culprits.contains(&test.id())
                && (test.retries == 0 || is_asked)
        };
        batch.iter().copied().filter(|&at| is_retryable(&self.ledger.failed[at])).collect()
    }

    fn chose_to_split(&self) -> bool {
        self.first.was_split && self.runner.adapter.options.parallel.is_none()
    }

    /// The failures that may come from splitting or measuring, where the user has asked for neither.
    fn maybe_caused_by_aqe(&self, batch: &[usize]) -> Vec<usize> {
        let chose_to_measure =
            LazyCell::new(|| self.job.measure == Measure::IfPossible && self.runner.read_coverage().total().is_some());
        let is_suspect = |test: &TestResult| match test.status {
            _ if test.name.is_empty() => false,
            Status::TimedOut => {
                self.runner.adapter.options.timeout.is_none() && (self.chose_to_split() || *chose_to_measure)
            }
            // istanbul's counters show in the text of a function, and are missing where that is sent to a browser.
            _ if test.error.contains("cov_") && *chose_to_measure => true,
            _ => self.chose_to_split() && test.retries == 0 && !self.runner.culprits.contains(&test.id()),
        };
        batch.iter().copied().filter(|&at| is_suspect(&self.ledger.failed[at])).collect()
    }

    /// With no retries, a failure is void only if the test passes in order and fails again the way that aqe first ran it.
    fn undo_what_aqe_caused(&mut self, suspects: Vec<usize>) -> Outcome<()> {
        let passed_in_order = self.in_order(&suspects)?;
        let passed_again = self.passing(&passed_in_order, self.job.clone(), |_, _| true)?;
        for at in passed_in_order.into_iter().filter(|at| !passed_again.contains(at)) {
            let test = &mut self.ledger.failed[at];
            (test.status, test.error, test.output) = (Status::Passed, String::new(), String::new());
            // Here one is proof enough.
            self.upset_by_splitting += if self.chose_to_split() { super::FLAKY_BY_SPLITTING } else { 0 };
        }
        Ok(())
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
                return Ok(());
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
                return Err(Stop::Ended(ending));
            }
            // Where other causes may hide behind a failure, only a run with none at all will do.
            let earlier: BTreeSet<TestId> = self.relapsed.iter().map(TestResult::id).collect();
            now.retain(|result| !self.first.is_explained || result.name.is_empty() || earlier.contains(&result.id()));
            self.relapsed = now;
        }
        if let Some(test) = self.relapsed.first() {
            let words =
                format!("It passed in no run in its own order. In the last, {} failed:\n{}", test.title(), test.error);
            self.ledger.add(self.runner.outside_failure(&words));
        }
        Ok(())
    }

    /// Those of the tests that pass in the job. `other` gets the results of all others, and says whether to go on.
    fn passing(
        &mut self,
        tests: &[usize],
        job: Job,
        mut other: impl FnMut(&mut Ledger, TestResult) -> bool,
    ) -> Outcome<Vec<usize>> {
        if tests.is_empty() {
            return Ok(Vec::new());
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
        match ending {
            Ending::Complete | Ending::Bailed => Ok(tests.iter().copied().filter(has_passed).collect()),
            ending => Err(Stop::Ended(ending)),
        }
    }

    fn files_of(&self, tests: &[usize]) -> Vec<String> {
        tests.iter().map(|&at| self.ledger.failed[at].file.clone()).collect::<BTreeSet<_>>().into_iter().collect()
    }
}
