//! Starts the framework as often as it takes for every test of a job to have a result.

use rustc_hash::FxHashMap;

use super::{Ending, Runner};
use crate::error::Result;
use crate::run::TestResult;
use crate::run::adapter::{Job, Pace, TestId};
use crate::run::attempt::Attempt;

pub struct Completion {
    pub ending: Ending,
    pub was_split: bool,
    /// Whether the results that were given are all that can have made the framework fail, and all its tests ran.
    pub is_explained: bool,
}

impl Runner<'_> {
    /// `take` gets each result once, and says whether to go on. A failure outside the tests is a result too.
    pub(super) fn complete(&mut self, mut job: Job, take: &mut dyn FnMut(TestResult) -> bool) -> Result<Completion> {
        // How many tests of each name have had a result.
        let mut seen = FxHashMap::<TestId, usize>::default();
        let (mut was_split, mut is_explained, mut problems) = (false, true, Vec::new());
        // The last words of a start that ended in the middle of its work, with no test to blame.
        let mut unblamed_crash = None;
        let ending = loop {
            let done = seen.keys().filter(|_| self.adapter.driver.shares_state());
            job.skipped = self.culprits.iter().chain(done).filter(|test| !test.1.is_empty()).cloned().collect();
            let (mut now, mut is_red, before) =
                (FxHashMap::<TestId, usize>::default(), false, seen.len() + self.culprits.len());
            let attempt = self.attempt(&job, &mut |result| {
                let count = *now.entry(result.id()).and_modify(|count| *count += 1).or_insert(1);
                is_red |= result.status.is_failure();
                // An earlier start may have run it already.
                let is_new = seen.get(&result.id()).is_none_or(|known| count > *known && !result.name.is_empty());
                !is_new || {
                    seen.insert(result.id(), count);
                    take(result)
                }
            })?;
            was_split |= attempt.was_split;
            is_explained &= attempt.has_ended && !attempt.has_other_causes;
            self.coverage.extend(job.measure.is_added().then(|| attempt.coverage.clone()));
            self.has_lost_coverage |= job.measure.is_added() && !attempt.culprits.is_empty();
            self.culprits.extend(attempt.culprits.iter().cloned());
            if let Some(ending) = attempt.stopped {
                is_explained = false;
                break ending;
            }
            let is_through = attempt.has_ended
                && attempt.culprits.is_empty()
                && attempt.collected.iter().all(|test| seen.contains_key(test));
            let is_stuck = seen.len() + self.culprits.len() == before;
            let has_started = !now.is_empty() || attempt.has_started || attempt.was_split;
            let gives_up = !is_through && is_stuck && (job.pace == Pace::OneAtATime || !has_started);
            // A worker that a culprit has ended is a problem to the framework, but no second one.
            problems.extend(attempt.problems.iter().filter(|_| attempt.culprits.is_empty()).cloned());
            if problems.is_empty() && (gives_up || (is_through && attempt.has_failed && !is_red)) {
                problems.push(attempt.last_lines.clone());
            }
            if !attempt.culprits.is_empty() {
                unblamed_crash = None;
            } else if !attempt.has_ended && now.keys().any(|(_, name)| !name.is_empty()) {
                unblamed_crash = Some(attempt.last_lines.clone());
            }
            if is_through || gives_up || !self.leave_out_what_is_done(&mut job, &attempt, &seen)? {
                break Ending::Complete;
            }
        };
        problems.extend(unblamed_crash.filter(|_| problems.is_empty()));
        if !problems.is_empty() {
            take(self.outside_failure(&problems.join("\n\n")));
        }
        Ok(Completion { ending, was_split, is_explained })
    }

    pub(super) fn outside_failure(&self, words: &str) -> TestResult {
        let error = format!("It failed outside its tests.\n{words}");
        TestResult { file: self.adapter.stage.name(), error, ..TestResult::default() }
    }

    /// Whether anything is left.
    fn leave_out_what_is_done(
        &mut self,
        job: &mut Job,
        attempt: &Attempt,
        seen: &FxHashMap<TestId, usize>,
    ) -> Result<bool> {
        // Where nobody could be blamed, one at a time will tell.
        if attempt.culprits.is_empty() {
            job.pace = Pace::OneAtATime;
        }
        // With nothing done, the job stays whole, and so its floors stand.
        if seen.is_empty() {
            return Ok(true);
        }
        let mut files = match job.files.take() {
            Some(files) => files,
            None => self.list_files()?.files,
        };
        files.retain(|file| !attempt.done_files.contains(file) && !seen.contains_key(&(file.clone(), String::new())));
        Ok(!job.files.insert(files).is_empty())
    }
}
