//! The results of a job. A pass is final at once; a failure, and a skip that it may have caused, wait for the retries.

use rustc_hash::FxHashSet;

use crate::run::adapter::TestId;
use crate::run::{Event, Report, Status, TestResult};

/// How many bytes of errors and output a job keeps in full.
const MAX_KEPT_TEXT: usize = 8 << 20;

pub struct Ledger<'a> {
    /// Each has failed once. Its status says what became of it.
    pub failed: Vec<TestResult>,
    skipped: Vec<TestResult>,
    /// The tests that have passed or failed, and those that have only been skipped.
    ran: FxHashSet<TestId>,
    held: FxHashSet<TestId>,
    kept_text: usize,
    report: &'a mut Report,
    tell: &'a dyn Fn(&Event),
}

impl<'a> Ledger<'a> {
    pub fn new(report: &'a mut Report, tell: &'a dyn Fn(&Event)) -> Self {
        let (failed, skipped, ran, held) = Default::default();
        Self { failed, skipped, ran, held, kept_text: 0, report, tell }
    }

    pub fn add(&mut self, mut result: TestResult) {
        self.kept_text += result.error.len() + result.output.len();
        if self.kept_text > MAX_KEPT_TEXT {
            result.abridge();
        }
        if result.status == Status::Skipped { &mut self.held } else { &mut self.ran }.insert(result.id());
        match result.status {
            Status::Skipped => self.skipped.push(result),
            Status::Failed | Status::TimedOut => self.failed.push(result),
            Status::Passed | Status::Flaky => self.finish(result),
        }
    }

    pub fn has_run(&self, test: &TestId) -> bool {
        self.ran.contains(test)
    }

    /// Takes a later result of a test that has not run before: one that a failure has held up.
    pub fn add_late(&mut self, result: TestResult) {
        let test = result.id();
        if result.status != Status::Skipped && self.held.remove(&test) {
            self.skipped.retain(|result| result.name != test.1 || result.file != test.0);
        }
        if !self.held.contains(&test) {
            self.add(result);
        }
    }

    pub fn is_red(&self) -> bool {
        self.failed.iter().any(|result| result.status.is_failure())
    }

    pub fn close(mut self) {
        let waiting = [std::mem::take(&mut self.skipped), std::mem::take(&mut self.failed)];
        waiting.into_iter().flatten().for_each(|result| self.finish(result));
    }

    fn finish(&mut self, mut result: TestResult) {
        if result.name.is_empty() {
            result.name = result.file.clone();
        }
        if result.status == Status::Passed && result.retries > 0 {
            result.status = Status::Flaky;
        }
        (self.tell)(&Event::TestFinished(&result));
        self.report.tests.push(result);
    }
}
