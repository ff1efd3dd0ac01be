//! Takes one stage to a verdict on every test, and goes on after crashes.

mod retry;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use rustc_hash::FxHashMap;

use super::adapter::{Adapter, Job, Task, TestId};
use super::attempt::Attempt;
use super::plan::{Plan, Stage};
use super::{Event, Report, RunOptions, Status, TestResult};
use crate::error::{Error, Result};
use crate::process::Scratch;
use crate::project::{Framework, Project, read_text};

const DEFAULT_RETRIES: u32 = 2;
/// So many flaky tests at once point to something that the workers share, such as a database.
const FLAKY_BY_SPLITTING: usize = 3;
/// How many bytes of errors and output a stage keeps in full.
const MAX_KEPT_TEXT: usize = 8 << 20;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Ending {
    Complete,
    Bailed,
    TimedOut,
    Cancelled,
}

pub struct Runner<'a> {
    adapter: Adapter<'a>,
    plan: &'a Plan,
    deadline: Option<Instant>,
    /// Tests that hung or ended their process, which no later start runs again.
    culprits: Vec<TestId>,
    was_split: bool,
    notes: Vec<String>,
    coverage: Vec<std::path::PathBuf>,
}

impl<'a> Runner<'a> {
    pub fn new(
        project: &'a Project,
        plan: &'a Plan,
        stage: &'a Stage,
        options: &'a RunOptions,
        durations: &'a BTreeMap<String, f64>,
    ) -> Result<Self> {
        let scratch = options.confinement.as_ref().map_or_else(Scratch::new, |it| Scratch::within(&it.folder))?;
        let adapter = Adapter { project, stage, options, sources: &plan.sources, durations, scratch };
        adapter.prepare()?;
        let deadline = options.stage_timeout.map(|limit| Instant::now() + limit);
        Ok(Self {
            adapter,
            plan,
            deadline,
            culprits: Vec::new(),
            was_split: false,
            notes: Vec::new(),
            coverage: Vec::new(),
        })
    }

    pub fn run(&mut self, report: &mut Report, tell: &mut dyn FnMut(&Event)) -> Result<Ending> {
        let (options, with_coverage) = (self.adapter.options, self.wants_coverage()?);
        let has_own_retries = ["reruns", "retry:", "retries"].iter().any(|word| self.adapter.settings_mention(word));
        let retries = options.retry.unwrap_or(if has_own_retries { 0 } else { DEFAULT_RETRIES });
        let mut finish = |mut result: TestResult| {
            result.name = if result.name.is_empty() { result.file.clone() } else { result.name };
            result.status =
                if result.status == Status::Passed && result.retries > 0 { Status::Flaky } else { result.status };
            tell(&Event::TestFinished(&result));
            report.tests.push(result);
        };
        let (mut ending, mut kept_text, mut flaky) = (Ending::Complete, 0, 0);
        for mut job in self.jobs()? {
            job.with_coverage = with_coverage;
            let mut seen = FxHashMap::default();
            // With `--bail`, a failure that turns out flaky is no reason to stop.
            while ending == Ending::Complete {
                let mut failed = Vec::new();
                ending = self.complete(job.clone(), &mut seen, &mut |mut result| {
                    kept_text += result.error.len() + result.output.len();
                    if kept_text > MAX_KEPT_TEXT {
                        result.abridge();
                    }
                    let goes_on = !(options.bail && result.status.is_failure());
                    if result.status.is_failure() {
                        failed.push(result)
                    } else {
                        finish(result)
                    }
                    goes_on
                })?;
                let has_bailed = ending == Ending::Bailed;
                if matches!(ending, Ending::Complete | Ending::Bailed) {
                    ending = self.retry(&job, &mut failed, retries)?;
                }
                flaky += failed.iter().filter(|result| result.status == Status::Flaky).count();
                let is_red = failed.iter().any(|result| result.status.is_failure());
                failed.into_iter().for_each(&mut finish);
                ending = if ending == Ending::Complete && options.bail && is_red { Ending::Bailed } else { ending };
                if !has_bailed {
                    break;
                }
            }
        }
        if self.was_split && options.parallel.is_none() && flaky >= FLAKY_BY_SPLITTING {
            report.unsplittable.push(self.adapter.stage.name());
            self.notes.push(format!(
                "{flaky} tests failed only beside others, so later runs use one worker unless --parallel is given."
            ));
        }
        self.coverage
            .iter()
            .for_each(|folder| report.coverage.read(folder, &self.adapter.folder(), self.adapter.project.root()));
        self.notes.drain(..).for_each(|note| tell(&Event::Note(note)));
        Ok(ending)
    }

    /// How many tests each file has.
    pub fn collect(&mut self) -> Result<BTreeMap<String, usize>> {
        let mut counts = BTreeMap::new();
        for job in self.jobs()? {
            if self.adapter.stage.framework == Framework::Cypress {
                counts.extend(self.files(&job)?.into_iter().map(|file| (file, 1)));
                continue;
            }
            let mut broken = Vec::new();
            let attempt = self.attempt(&Job { task: Task::ListTests, ..job }, &mut |result| {
                broken.extend(result.status.is_failure().then_some(result.file));
                true
            })?;
            if !attempt.has_ended && broken.is_empty() {
                return Err(Error::Failed(format!(
                    "{} cannot list its tests:\n{}",
                    self.adapter.stage.name(),
                    attempt.last_lines
                )));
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

    fn wants_coverage(&mut self) -> Result<bool> {
        let (asked, framework) = (self.adapter.options.coverage, self.adapter.stage.framework);
        match self.adapter.coverage_tool() {
            _ if asked == Some(false) || matches!(framework, Framework::Playwright | Framework::Cypress) => Ok(false),
            Some((tool, false)) if asked == Some(true) => self.adapter.install(tool).map(|()| true),
            Some((tool, false)) => {
                self.notes.push(format!("Coverage was not measured: {tool} is not installed."));
                Ok(false)
            }
            _ => Ok(true),
        }
    }

    /// One job, or two where a filter matches whole files and, in the others, names.
    fn jobs(&mut self) -> Result<Vec<Job>> {
        let (stage, filter) = (self.adapter.stage, self.adapter.options.filter.clone());
        let is_python = stage.framework == Framework::Pytest;
        if !self.plan.narrows(stage) && (filter.is_none() || is_python) {
            return Ok(vec![Job { filter, ..Job::default() }]);
        }
        let mut files = self.files(&Job::default())?;
        files.retain(|file| self.plan.includes(stage, file));
        let pattern = filter.as_deref().filter(|_| !is_python).and_then(|it| regex::Regex::new(it).ok());
        let (whole, rest): (Vec<_>, Vec<_>) =
            files.into_iter().partition(|file| pattern.as_ref().is_some_and(|it| it.is_match(file)));
        let jobs = [(whole, None), (rest, filter)].into_iter().filter(|(files, _)| !files.is_empty());
        Ok(jobs.map(|(files, filter)| Job { files: Some(files), filter, ..Job::default() }).collect())
    }

    /// The files that the job would run. For pytest, all that it might.
    fn files(&mut self, job: &Job) -> Result<Vec<String>> {
        let (stage, root) = (self.adapter.stage, self.adapter.project.root());
        let list = |this: &mut Self| this.attempt(&Job { task: Task::ListFiles, ..Job::default() }, &mut |_| true);
        let mut files = match (&job.files, stage.framework) {
            (Some(files), _) => return Ok(files.clone()),
            (_, Framework::Pytest) => {
                return Ok(self.plan.sources.iter().filter(|it| it.ends_with(".py")).cloned().collect());
            }
            (_, Framework::Playwright | Framework::Cypress) => return Ok(stage.likely.clone()),
            (_, Framework::Jest) => {
                let attempt = list(self)?;
                let listed = read_text(&self.adapter.scratch.path().join("files.json"))
                    .ok()
                    .and_then(|text| serde_json::from_str::<Vec<std::path::PathBuf>>(&text).ok());
                let listed = listed
                    .ok_or_else(|| Error::Failed(format!("jest cannot list its files:\n{}", attempt.last_lines)))?;
                listed
                    .iter()
                    .filter_map(|path| Some(path.strip_prefix(root).ok()?.to_str()?.to_owned()))
                    .collect::<BTreeSet<_>>()
                    .into_iter()
                    .collect()
            }
            _ => list(self)?.files,
        };
        // mocha runs whatever it is given.
        let named = stage.likely.iter().filter(|path| {
            stage.framework == Framework::Mocha
                && self
                    .adapter
                    .options
                    .suites
                    .iter()
                    .any(|it| it == *path || (files.is_empty() && crate::paths::is_within(path, it)))
        });
        files.extend(named.filter(|path| !files.contains(path)).cloned().collect::<Vec<_>>());
        Ok(files)
    }

    fn attempt(&mut self, job: &Job, take: &mut dyn FnMut(TestResult) -> bool) -> Result<Attempt> {
        let mut attempt = self.adapter.attempt(job, self.deadline, take)?;
        for _ in 0..2 {
            let Some(package) = attempt.missing.take() else { break };
            if attempt.has_ended || !attempt.collected.is_empty() {
                self.notes =
                    vec![format!("Coverage was not measured: the Python package `{package}` is not installed.")];
                break;
            }
            self.adapter.install(&package)?;
            attempt = self.adapter.attempt(job, self.deadline, take)?;
        }
        Ok(attempt)
    }

    /// Starts the framework as often as it takes for every test to have a result. `seen` counts those of each name.
    fn complete(
        &mut self,
        mut job: Job,
        seen: &mut FxHashMap<TestId, usize>,
        take: &mut dyn FnMut(TestResult) -> bool,
    ) -> Result<Ending> {
        let lists_tests = matches!(self.adapter.stage.framework, Framework::Pytest | Framework::Mocha);
        loop {
            job.skipped = self
                .culprits
                .iter()
                .chain(seen.keys().filter(|_| lists_tests))
                .filter(|test| !test.1.is_empty())
                .cloned()
                .collect();
            let (mut now, mut is_red, before) =
                (FxHashMap::<TestId, usize>::default(), false, seen.len() + self.culprits.len());
            let attempt = self.attempt(&job, &mut |result| {
                let test = (result.file.clone(), result.name.clone());
                let count = *now.entry(test.clone()).and_modify(|count| *count += 1).or_insert(1);
                is_red |= result.status.is_failure();
                // An earlier start may have run it already.
                let is_new = seen.get(&test).is_none_or(|known| count > *known && !result.name.is_empty());
                !is_new || {
                    seen.insert(test, count);
                    take(result)
                }
            })?;
            self.was_split |= attempt.was_split;
            self.coverage.extend(job.with_coverage.then(|| attempt.coverage.clone()));
            self.culprits.extend(attempt.culprits.iter().cloned());
            if let Some(ending) = attempt.stopped {
                return Ok(ending);
            }
            let is_through = attempt.has_ended && attempt.collected.iter().all(|test| seen.contains_key(test));
            let is_stuck = seen.len() + self.culprits.len() == before;
            let has_started = !now.is_empty() || !attempt.collected.is_empty() || attempt.has_started;
            if (is_through && attempt.has_failed && !is_red)
                || (!is_through && is_stuck && (job.is_serial || !has_started))
            {
                let file = self.adapter.stage.name();
                take(TestResult {
                    file,
                    error: format!("It failed outside its tests.\n{}", attempt.last_lines),
                    ..TestResult::default()
                });
                return Ok(Ending::Complete);
            }
            if is_through {
                return Ok(Ending::Complete);
            }
            // Where nobody could be blamed, one at a time will tell.
            job.is_serial |= attempt.culprits.is_empty();
            let is_broken = |file: &String| seen.contains_key(&(file.clone(), String::new()));
            let files: Vec<String> = self
                .files(&job)?
                .into_iter()
                .filter(|file| !attempt.done_files.contains(file) && !is_broken(file))
                .collect();
            if files.is_empty() {
                return Ok(Ending::Complete);
            }
            job.files = Some(files);
        }
    }
}
