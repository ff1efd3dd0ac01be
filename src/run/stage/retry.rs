//! Tells a flaky test from a failing one.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::{Ending, Runner};
use crate::error::Result;
use crate::project::Framework;
use crate::run::adapter::{Job, TestId};
use crate::run::{Status, TestResult};

impl Runner<'_> {
    /// Failures run again alone. A pass counts only once it also happens in the framework's own order.
    pub(super) fn retry(&mut self, first: &Job, failed: &mut [TestResult], retries: u32) -> Result<Ending> {
        let id = |result: &TestResult| (result.file.clone(), result.name.clone());
        let mut open: Vec<usize> = (0..failed.len())
            .filter(|&at| {
                failed[at].status == Status::Failed
                    && !failed[at].name.is_empty()
                    && !self.culprits.contains(&id(&failed[at]))
            })
            .collect();
        let (mut passed_alone, was_split) = (Vec::new(), self.was_split);
        let shares_state = matches!(self.adapter.stage.framework, Framework::Pytest | Framework::Mocha);
        for round in 1..=retries + 1 {
            // Splitting the suite may itself have caused a failure, so then the last retry is in order too.
            let in_order = round > retries || (round == retries && was_split);
            let now: Vec<usize> = if round > retries { Vec::new() } else { std::mem::take(&mut open) };
            now.iter().for_each(|&at| failed[at].retries += 1);
            let now = [now, if in_order { std::mem::take(&mut passed_alone) } else { Vec::new() }].concat();
            if now.is_empty() {
                continue;
            }
            let only: Vec<TestId> = now.iter().map(|&at| id(&failed[at])).collect();
            let own_files = only.iter().map(|test| test.0.clone()).collect::<BTreeSet<_>>().into_iter().collect();
            let files = if in_order && shares_state { first.files.clone() } else { Some(own_files) };
            let mut passes = FxHashMap::default();
            let job = Job { files, only, in_order, is_serial: true, with_coverage: false, ..first.clone() };
            let ending = self.complete(job, &mut FxHashMap::default(), &mut |result| {
                *passes.entry(id(&result)).or_insert(true) &= result.status == Status::Passed;
                true
            })?;
            if ending != Ending::Complete {
                return Ok(ending);
            }
            for at in now {
                match (passes.get(&id(&failed[at])) == Some(&true), in_order) {
                    (true, true) => failed[at].status = Status::Flaky,
                    (true, false) => passed_alone.push(at),
                    (false, _) => open.push(at),
                }
            }
        }
        Ok(Ending::Complete)
    }
}
