//! Takes one stage to a verdict on every test.

mod complete;
mod ledger;
mod retry;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use ledger::Ledger;
use retry::Retrial;

use super::adapter::{Adapter, Job, Measure, Task, TestId};
use super::attempt::Attempt;
use super::{Coverage, Event, Report, TestResult};
use crate::error::{Error, Result};

/// So many flaky tests at once point to something that the workers share, such as a database.
const FLAKY_BY_SPLITTING: usize = 3;
/// A framework and the tool for its coverage.
const MAX_INSTALLS: usize = 2;
const PREPARATION_LIMIT: Duration = Duration::from_secs(1800);

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Ending {
    Complete,
    Bailed,
    TimedOut,
    Cancelled,
}

pub struct Runner<'a> {
    adapter: Adapter<'a>,
    deadline: Option<Instant>,
    /// Tests that hung or ended their process, which no later start runs again.
    culprits: Vec<TestId>,
    has_run_tests: bool,
    /// The folders that hold what has been measured.
    coverage: Vec<PathBuf>,
    /// Whether a process ended before it could save what it had measured.
    has_lost_coverage: bool,
}

impl<'a> Runner<'a> {
    pub fn new(adapter: Adapter<'a>) -> Self {
        let deadline = adapter.options.stage_timeout.map(|limit| Instant::now() + limit);
        Self {
            adapter,
            deadline,
            culprits: Vec::new(),
            has_run_tests: false,
            coverage: Vec::new(),
            has_lost_coverage: false,
        }
    }

    pub fn run(&mut self, report: &mut Report, tell: &dyn Fn(&Event)) -> Result<Ending> {
        if let Some(words) =
            self.adapter.run_preparations(self.adapter.options.stage_timeout.unwrap_or(PREPARATION_LIMIT))?
        {
            let mut ledger = Ledger::new(report, tell);
            ledger.add(self.outside_failure(&words));
            ledger.close();
            return Ok(Ending::Complete);
        }
        let measure = match self.adapter.options.coverage {
            _ if self.adapter.stage.framework.is_for_browsers() => Measure::Never,
            Some(true) => Measure::Always,
            Some(false) => Measure::Never,
            None => Measure::IfPossible,
        };
        let (mut ending, mut upset_by_splitting) = (Ending::Complete, 0);
        for job in self.jobs()? {
            let mut ledger = Ledger::new(report, tell);
            let outcome = self.run_job(&Job { measure, ..job }, &mut ledger);
            ledger.close();
            let (job_ending, upset) = outcome?;
            (ending, upset_by_splitting) = (job_ending, upset_by_splitting + upset);
            if ending != Ending::Complete {
                break;
            }
        }
        if upset_by_splitting >= FLAKY_BY_SPLITTING {
            report.unsplittable.push(self.adapter.stage.name());
            self.adapter.note("Some tests failed only when the suite was split, so later runs use one worker unless --parallel is given.".into());
        }
        match self.read_coverage() {
            coverage if self.has_lost_coverage && coverage.total().is_some() => {
                self.adapter.note("Coverage is left out: a process was ended before it could save its part.".into())
            }
            coverage => report.coverage.add(coverage),
        }
        Ok(ending)
    }

    /// How many tests each file has.
    pub fn collect(&mut self) -> Result<BTreeMap<String, usize>> {
        let mut counts = BTreeMap::new();
        for job in self.jobs()? {
            if !self.adapter.driver.lists_tests() {
                counts.extend(job.files.unwrap_or(self.list_files()?.files).into_iter().map(|file| (file, 1)));
                continue;
            }
            let mut broken = Vec::new();
            let attempt = self.attempt(&Job { task: Task::ListTests, ..job }, &mut |result| {
                broken.extend(result.status.is_failure().then_some(result.file));
                true
            })?;
            if !attempt.has_ended && broken.is_empty() {
                let name = self.adapter.stage.name();
                return Err(Error::Failed(format!("{name} cannot list its tests:\n{}", attempt.last_lines)));
            }
            let tests: BTreeSet<TestId> = attempt.collected.into_iter().collect();
            tests
                .into_iter()
                .map(|(file, _)| file)
                .chain(broken)
                .for_each(|file| *counts.entry(file).or_default() += 1);
        }
        Ok(counts)
    }

    /// Also says how many tests failed only because the suite was split.
    fn run_job(&mut self, job: &Job, ledger: &mut Ledger) -> Result<(Ending, usize)> {
        let bails = self.adapter.options.bail;
        let first = self.complete(job.clone(), &mut |result| {
            let goes_on = !(bails && result.status.is_failure());
            ledger.add(result);
            goes_on
        })?;
        if matches!(first.ending, Ending::TimedOut | Ending::Cancelled) {
            return Ok((first.ending, 0));
        }
        let mut retrial = Retrial { runner: self, ledger, job, first, upset_by_splitting: 0, relapsed: Vec::new() };
        let (ending, upset) = (retrial.settle()?, retrial.upset_by_splitting);
        Ok((if ending == Ending::Complete && bails && ledger.is_red() { Ending::Bailed } else { ending }, upset))
    }

    /// One job, or two where a filter matches whole files and, in the others, names.
    fn jobs(&mut self) -> Result<Vec<Job>> {
        let (plan, stage, filter) = (self.adapter.plan, self.adapter.stage, self.adapter.options.filter.clone());
        // The Python shims match a filter against file and name at once.
        let pattern = filter
            .as_deref()
            .filter(|_| !stage.framework.is_python())
            .and_then(|written| regex::Regex::new(written).ok());
        let whole = vec![Job { filter: filter.clone(), ..Job::default() }];
        if !plan.narrows(stage) && pattern.is_none() {
            return Ok(whole);
        }
        let listing = self.list_files()?;
        // The run itself will say, in the framework's words, why it cannot start.
        if !listing.has_ended && listing.files.is_empty() && self.adapter.options.suites.is_empty() {
            return Ok(whole);
        }
        let more = self.adapter.driver.more_files(&self.adapter, &listing.files);
        let more: Vec<String> = more.into_iter().filter(|file| !listing.files.contains(file)).collect();
        let has_unlisted_files = !more.is_empty() || !listing.has_ended;
        let chosen = plan.choose(stage, listing.files.iter().cloned().chain(more).collect(), &listing.loads);
        if pattern.is_none() && !chosen.is_empty() && chosen == listing.files && plan.names_all_of(stage) {
            return Ok(whole);
        }
        let (by_file, by_name) =
            chosen.into_iter().partition(|file| pattern.as_ref().is_some_and(|regex| regex.is_match(file)));
        let jobs =
            [(by_file, None), (by_name, filter)].into_iter().filter(|(files, _): &(Vec<String>, _)| !files.is_empty());
        Ok(jobs
            .map(|(files, filter)| Job { files: Some(files), has_unlisted_files, filter, ..Job::default() })
            .collect())
    }

    /// The files that the framework would run, each once and in its order.
    fn list_files(&mut self) -> Result<Attempt> {
        if let Some(files) = self.adapter.driver.unlisted_files(&self.adapter) {
            return Ok(Attempt { files, has_ended: true, ..Attempt::default() });
        }
        let mut listing = self.attempt(&Job { task: Task::ListFiles, ..Job::default() }, &mut |_| true)?;
        let mut known = BTreeSet::new();
        listing.files.retain(|file| known.insert(file.clone()));
        // A file that cannot be loaded may keep it from listing any.
        if !listing.has_ended && listing.files.is_empty() {
            listing.files = self.adapter.stage.likely.clone();
        }
        Ok(listing)
    }

    fn attempt(&mut self, job: &Job, take: &mut dyn FnMut(TestResult) -> bool) -> Result<Attempt> {
        let job = &Job { is_repeat: self.has_run_tests, ..job.clone() };
        let mut attempt = self.adapter.attempt(job, self.deadline, take)?;
        for _ in 0..MAX_INSTALLS {
            let Some(package) = attempt.missing.take() else { break };
            self.adapter.install(&package)?;
            attempt = self.adapter.attempt(job, self.deadline, take)?;
        }
        if !attempt.has_ended && !attempt.has_started && attempt.stopped.is_none() {
            self.adapter.driver.diagnose(&self.adapter)?;
        }
        self.has_run_tests |= attempt.has_started;
        Ok(attempt)
    }

    fn read_coverage(&self) -> Coverage {
        let mut coverage = Coverage::default();
        self.coverage
            .iter()
            .for_each(|folder| coverage.read(folder, &self.adapter.folder(), self.adapter.project.root()));
        coverage.files.retain(|path, _| self.adapter.driver.counts_for_coverage(path));
        coverage
    }
}
