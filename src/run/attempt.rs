//! One start of a framework, followed through its events and under a watchdog.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use serde::Deserialize;

use super::adapter::{Adapter, Job, TestId};
use super::event::{Status, TestResult};
use super::stage::Ending;
use crate::error::{IoContext, Result};
use crate::process::{Child, Finished, Log};
use crate::project::Framework;

const POLL: Duration = Duration::from_millis(3);
/// A framework's own timeout says more, so it gets this long to strike first.
const GRACE: Duration = Duration::from_millis(1000);
/// For what a framework does after its last test, such as writing coverage.
const LINGER: Duration = Duration::from_secs(3);
/// Loading a file, or its hooks, may take this many times as long as a test.
const FILE_PATIENCE: u32 = 4;

#[derive(Deserialize)]
#[serde(tag = "e", rename_all = "lowercase")]
enum Message {
    Files {
        files: Vec<String>,
    },
    Collected {
        tests: Vec<TestId>,
    },
    /// The tests run in several processes, and so not in the framework's own order.
    Split,
    Enter {
        file: String,
    },
    Leave {
        file: String,
    },
    Start {
        file: String,
        name: String,
        pid: Option<i32>,
        timeout: Option<f64>,
    },
    /// The test is over, and its result comes later.
    Stop {
        file: String,
        name: String,
    },
    Result(TestResult),
    Missing {
        package: String,
    },
    End,
}

#[derive(Default)]
pub struct Attempt {
    pub files: Vec<String>,
    pub collected: Vec<TestId>,
    pub done_files: BTreeSet<String>,
    /// The tests that hung or ended their process.
    pub culprits: Vec<TestId>,
    pub missing: Option<String>,
    pub was_split: bool,
    /// Whether it got as far as any test or file.
    pub has_started: bool,
    /// Whether the framework said that it was through.
    pub has_ended: bool,
    /// Whether it ended with an error code.
    pub has_failed: bool,
    pub last_lines: String,
    pub stopped: Option<Ending>,
    pub coverage: PathBuf,
}

struct Running {
    since: Instant,
    limit: Duration,
    pid: Option<i32>,
}

struct Watch<'a, 'r> {
    adapter: &'a Adapter<'a>,
    attempt: Attempt,
    running: BTreeMap<TestId, Running>,
    /// The files being worked on, and when each last showed life.
    open_files: BTreeMap<String, Instant>,
    ends: usize,
    /// Takes each result, and says whether to go on.
    take: &'r mut dyn FnMut(TestResult) -> bool,
}

impl Adapter<'_> {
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
            command.stdin(Stdio::null()).stdout(log.stream()?).stderr(log.stream()?);
            Child::spawn(command, self.options.confinement.as_ref().and_then(|it| it.sandbox.as_ref()))
        };
        let mut children = self.commands(job, &path, &coverage)?.into_iter().map(start).collect::<Result<Vec<_>>>()?;
        let attempt = Attempt { coverage, was_split: children.len() > 1, ..Attempt::default() };
        let mut watch =
            Watch { adapter: self, attempt, running: BTreeMap::new(), open_files: BTreeMap::new(), ends: 0, take };
        let (mut line, mut ended_at, is_cypress) = (Vec::new(), None, self.stage.framework == Framework::Cypress);
        let statuses = loop {
            let statuses: Vec<_> = children.iter_mut().map(|child| child.wait(Duration::ZERO)).collect();
            // Looked at first, so that all which they wrote is read before they are blamed.
            let dead: Vec<i32> = watch
                .running
                .values()
                .filter(|it| it.since.elapsed() > 30 * POLL)
                .filter_map(|it| it.pid)
                .filter(|&pid| is_zombie(pid))
                .collect();
            while watch.attempt.stopped.is_none()
                && events.read_until(b'\n', &mut line).is_ok()
                && line.ends_with(b"\n")
            {
                // A lone surrogate in a test's name is not JSON to serde.
                let message = serde_json::from_slice(&line)
                    .or_else(|_| serde_json::from_str(&String::from_utf8_lossy(&line).replace("\\ud", "\\\\ud")));
                message.into_iter().for_each(|message| watch.hear(message));
                line.clear();
            }
            let lost: Vec<_> =
                watch.running.extract_if(.., |_, it| it.pid.is_some_and(|pid| dead.contains(&pid))).collect();
            lost.into_iter().for_each(|(test, it)| {
                watch.blame(test, Status::Failed, "Its process ended before it did.".into(), it.since.elapsed())
            });
            watch.attempt.has_ended = watch.ends >= children.len();
            let linger =
                if job.with_coverage && self.stage.framework != Framework::Pytest { 100 * LINGER } else { LINGER };
            let lingers =
                watch.attempt.has_ended && !is_cypress && ended_at.get_or_insert_with(Instant::now).elapsed() > linger;
            if self.options.cancel.load(Ordering::Relaxed) {
                watch.attempt.stopped = Some(Ending::Cancelled);
            } else if deadline.is_some_and(|deadline| Instant::now() > deadline) {
                watch.attempt.stopped = Some(Ending::TimedOut);
            }
            if statuses.iter().all(Option::is_some) || watch.attempt.stopped.is_some() || lingers || !watch.is_alive() {
                break statuses;
            }
            std::thread::sleep(POLL);
        };
        let own: Vec<i32> = children.iter().map(Child::id).collect();
        drop(children);
        watch.attempt.last_lines = Finished { status: statuses[0], output: log.tail() }.last_lines(30);
        watch.attempt.has_failed = statuses.iter().flatten().any(|status| !status.success());
        if watch.attempt.stopped.is_none() && statuses.iter().all(Option::is_some) {
            watch.blame_for_exit(&own);
        }
        Ok(watch.attempt)
    }
}

impl Watch<'_, '_> {
    fn path(&self, whole: &str) -> String {
        let root = self.adapter.project.root();
        Path::new(whole).strip_prefix(root).map_or(whole.into(), |inside| inside.to_string_lossy().into())
    }

    fn hear(&mut self, message: Message) {
        self.attempt.has_started |= matches!(message, Message::Enter { .. } | Message::Start { .. });
        match message {
            Message::Files { files } => {
                self.attempt.files.extend(files.iter().map(|file| self.path(file)).collect::<Vec<_>>())
            }
            Message::Collected { tests } => self
                .attempt
                .collected
                .extend(tests.into_iter().map(|(file, name)| (self.path(&file), name)).collect::<Vec<_>>()),
            Message::Split => self.attempt.was_split = true,
            Message::Enter { file } => _ = self.open_files.insert(self.path(&file), Instant::now()),
            Message::Leave { file } => {
                let file = self.path(&file);
                self.open_files.remove(&file);
                self.running.retain(|(other, _), _| *other != file);
                self.attempt.done_files.insert(file);
            }
            Message::Start { file, name, pid, timeout } => {
                let (options, is_python) = (self.adapter.options, self.adapter.stage.framework == Framework::Pytest);
                let own = timeout.filter(|_| !is_python || options.timeout.is_none()).map(|it| {
                    if it > 0.0 { Duration::from_secs_f64(it.min(1e9) / 1000.0) } else { Duration::from_secs(1 << 30) }
                });
                let usual = self.adapter.timeout() * if name.is_empty() { FILE_PATIENCE } else { 1 };
                let limit = if is_python && own.is_none() {
                    usual
                } else {
                    own.map_or(usual, |own| own.max(if is_python { own } else { usual })) + GRACE
                };
                self.running.insert((self.path(&file), name), Running { since: Instant::now(), limit, pid });
            }
            Message::Stop { file, name } => self.stop(&(self.path(&file), name)),
            Message::Result(result) => {
                let result = TestResult { file: self.path(&result.file), ..result };
                self.stop(&(result.file.clone(), result.name.clone()));
                self.give(result);
            }
            Message::Missing { package } => self.attempt.missing = Some(package),
            Message::End => self.ends += 1,
        }
    }

    fn stop(&mut self, test: &TestId) {
        self.running.remove(test);
        self.open_files.entry(test.0.clone()).and_modify(|since| *since = Instant::now());
    }

    fn give(&mut self, result: TestResult) {
        if !(self.take)(result) {
            self.attempt.stopped = Some(Ending::Bailed);
        }
    }

    fn blame(&mut self, (file, name): TestId, status: Status, error: String, duration: Duration) {
        if name.is_empty() {
            self.attempt.done_files.insert(file.clone());
        }
        self.attempt.culprits.push((file.clone(), name.clone()));
        self.give(TestResult {
            file,
            name,
            status,
            error,
            duration: duration.as_secs_f64() * 1000.0,
            ..TestResult::default()
        });
    }

    /// Blames what has run for too long. Whether the framework can go on without being started again.
    fn is_alive(&mut self) -> bool {
        let is_late = |running: &Running| running.since.elapsed() > running.limit;
        if let Some((test, running)) = self.running.extract_if(.., |_, running| is_late(running)).next() {
            self.blame(
                test,
                Status::TimedOut,
                format!("It ran for more than {} ms.", running.limit.as_millis()),
                running.limit,
            );
            return false;
        }
        let limit = (self.adapter.timeout() * FILE_PATIENCE).max(Duration::from_secs(20));
        let is_stuck = |(file, since): &(&String, &Instant)| {
            since.elapsed() > limit && self.running.keys().all(|test| test.0 != **file)
        };
        let Some(file) = self.open_files.iter().find(is_stuck).map(|it| it.0.clone()) else { return true };
        self.blame(
            (file, String::new()),
            Status::TimedOut,
            format!("It ran for more than {} ms outside its tests.", limit.as_millis()),
            limit,
        );
        false
    }

    /// Of several tests that were running, only those are blamed whose own processes are known to have ended.
    fn blame_for_exit(&mut self, own: &[i32]) {
        let (has_ended, is_alone) = (self.attempt.has_ended, self.running.len() == 1);
        let is_python = self.adapter.stage.framework == Framework::Pytest;
        let is_guilty = |running: &Running| {
            if has_ended { is_python } else { running.pid.map_or(is_alone || own.len() > 1, |pid| own.contains(&pid)) }
        };
        let mut guilty: Vec<(TestId, Duration)> = self
            .running
            .iter()
            .filter(|it| is_guilty(it.1))
            .map(|(test, it)| (test.clone(), it.since.elapsed()))
            .collect();
        if !has_ended && self.running.is_empty() && self.open_files.len() == 1 {
            guilty.extend(self.open_files.keys().map(|file| ((file.clone(), String::new()), Duration::ZERO)));
        }
        for (test, duration) in guilty {
            self.blame(
                test,
                Status::Failed,
                format!("Its process ended before it did.\n{}", self.attempt.last_lines),
                duration,
            );
        }
    }
}

/// Whether a worker has ended, and its parent has not yet looked.
fn is_zombie(pid: i32) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat"))
        .is_ok_and(|stat| stat.rsplit_once(") ").is_some_and(|(_, rest)| rest.starts_with('Z')))
}
