//! One start of a framework: its processes, from their start to their end.

mod message;
mod watch;

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use message::Message;
use watch::Watch;

use super::STILL_WAITING;
use super::adapter::{Adapter, Job, Measure, TestId};
use super::event::TestResult;
use super::stage::Ending;
use crate::error::{IoContext, Result};
use crate::process::{Child, Finished, Log};

const POLL: Duration = Duration::from_millis(3);
/// How long a framework may stay once it is through, as it does when a test has left a timer or a thread.
const LINGER: Duration = Duration::from_secs(3);
/// The same under nyc or c8, which write their reports only then.
const LINGER_FOR_COVERAGE: Duration = Duration::from_secs(300);
/// How long it may tidy up when it is stopped early.
const TEARDOWN_LIMIT: Duration = Duration::from_secs(60);
/// After this long without a word, the user is told what aqe waits for.
const SILENCE: Duration = Duration::from_secs(60);
const SHOWN_LINES: usize = 40;

#[derive(Default)]
pub struct Attempt {
    pub files: Vec<String>,
    /// The files that the framework loads for every test.
    pub loads: Vec<String>,
    pub collected: Vec<TestId>,
    pub done_files: BTreeSet<String>,
    /// The tests that hung or ended their process.
    pub culprits: Vec<TestId>,
    pub problems: Vec<String>,
    pub missing: Option<String>,
    pub was_split: bool,
    /// Whether it got as far as any test or file.
    pub has_started: bool,
    /// Whether the framework said that it was through.
    pub has_ended: bool,
    /// Whether it said that it failed, or ended with an error code.
    pub has_failed: bool,
    /// Whether something that is neither a test nor one of the problems may have made it fail.
    pub has_other_causes: bool,
    pub last_lines: String,
    pub stopped: Option<Ending>,
    pub coverage: PathBuf,
}

impl Adapter<'_> {
    /// `take` gets each result, and says whether to go on.
    pub fn attempt(
        &self,
        job: &Job,
        deadline: Option<Instant>,
        take: &mut dyn FnMut(TestResult) -> bool,
    ) -> Result<Attempt> {
        let folder = tempfile::tempdir_in(self.scratch.path()).cannot("write to", self.scratch.path())?.keep();
        let (path, coverage, log) = (folder.join("events"), folder.join("coverage"), Log::new()?);
        let mut events = fs::write(&path, "")
            .and_then(|()| fs::create_dir(&coverage))
            .and_then(|()| File::open(&path))
            .map(BufReader::new)
            .cannot("write", &path)?;
        let start = |mut command: std::process::Command| {
            tracing::debug!(?command, task = ?job.task, pace = ?job.pace, measure = ?job.measure, "a framework starts");
            command.stdin(Stdio::null()).stdout(log.stream()?).stderr(log.stream()?);
            Child::spawn(command, self.options.confinement.as_ref().and_then(|confined| confined.sandbox.as_ref()))
        };
        let mut children = self.commands(job, &path, &coverage)?.into_iter().map(start).collect::<Result<Vec<_>>>()?;
        let mut watch =
            Watch::new(self, Attempt { coverage, was_split: children.len() > 1, ..Attempt::default() }, take);
        let may_report_late = job.measure != Measure::Never && self.stage.framework == crate::project::Framework::Mocha;
        let linger = if may_report_late { LINGER_FOR_COVERAGE } else { LINGER };
        let (mut line, mut last_word) = (Vec::new(), Instant::now());
        let statuses = loop {
            // Both are looked at first, so that all which a process wrote is read before it is blamed.
            let statuses: Vec<_> = children.iter_mut().map(|child| child.wait(Duration::ZERO)).collect();
            let dead = watch.dead_workers();
            while watch.attempt.stopped.is_none()
                && events.read_until(b'\n', &mut line).is_ok()
                && line.ends_with(b"\n")
            {
                watch.hear(Message::parse(&line));
                (line, last_word) = (Vec::new(), Instant::now());
            }
            watch.blame_for_death(&dead);
            watch.attempt.has_ended = watch.ends >= children.len();
            if self.options.cancel.load(Ordering::Relaxed) {
                watch.attempt.stopped = Some(Ending::Cancelled);
            } else if deadline.is_some_and(|deadline| Instant::now() > deadline) {
                watch.attempt.stopped = Some(Ending::TimedOut);
            }
            let lingers = watch.attempt.has_ended && last_word.elapsed() > linger;
            if statuses.iter().all(Option::is_some)
                || watch.attempt.stopped.is_some()
                || lingers
                || watch.blame_for_hang()
            {
                break statuses;
            }
            if last_word.elapsed() > SILENCE && !watch.attempt.has_ended {
                let said = Finished { status: None, output: log.tail() };
                let words = if said.output.trim().is_empty() {
                    String::new()
                } else {
                    format!(" It last said: {}", said.last_words())
                };
                self.note(format!("{STILL_WAITING} for {}.{words}", watch.awaited()));
                last_word = Instant::now();
            }
            std::thread::sleep(POLL);
        };
        if watch.attempt.stopped == Some(Ending::Bailed) {
            children.iter().filter(|_| !watch.attempt.has_ended).for_each(Child::interrupt);
            let limit = if watch.attempt.has_ended { LINGER } else { TEARDOWN_LIMIT };
            children.iter_mut().for_each(|child| _ = child.wait(limit));
        }
        let own: Vec<i32> = children.iter().map(Child::id).collect();
        drop(children);
        watch.attempt.last_lines = Finished { status: statuses[0], output: log.tail() }.last_lines(SHOWN_LINES);
        watch.attempt.has_failed |= statuses.iter().flatten().any(|status| !status.success());
        tracing::debug!(?statuses, said = watch.attempt.last_lines, "a framework has ended");
        if watch.attempt.stopped.is_none() && (watch.attempt.has_ended || statuses.iter().all(Option::is_some)) {
            watch.blame_for_exit(&own);
        }
        Ok(watch.attempt)
    }
}
