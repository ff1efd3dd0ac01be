//! Follows which tests are running, and blames those that hang or end their process.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, Instant};

use super::Attempt;
use super::message::Message;
use crate::run::adapter::{Adapter, TestId};
use crate::run::stage::Ending;
use crate::run::{Status, TestResult};

/// A framework's own timeout says more, so it gets this long to strike first.
const GRACE: Duration = Duration::from_secs(1);
/// Loading a file, or its hooks, may take this many times as long as a test, and at least so long.
const FILE_PATIENCE: u32 = 4;
const SHORTEST_FILE_LIMIT: Duration = Duration::from_secs(20);
/// Most tests are over sooner than this, and their processes need no looking at.
const QUICK: Duration = Duration::from_millis(100);

pub struct Watch<'a, 'r> {
    pub attempt: Attempt,
    /// How many of the processes have said that they are through.
    pub ends: usize,
    adapter: &'a Adapter<'a>,
    running: BTreeMap<TestId, Running>,
    /// The files being worked on, and when each last showed life.
    open_files: BTreeMap<String, Instant>,
    take: &'r mut dyn FnMut(TestResult) -> bool,
}

struct Running {
    /// When it last showed life.
    since: Instant,
    limit: Duration,
    pid: Option<i32>,
}

impl<'a, 'r> Watch<'a, 'r> {
    pub fn new(adapter: &'a Adapter<'a>, attempt: Attempt, take: &'r mut dyn FnMut(TestResult) -> bool) -> Self {
        Self { attempt, ends: 0, adapter, running: BTreeMap::new(), open_files: BTreeMap::new(), take }
    }

    pub fn hear(&mut self, message: Message) {
        self.attempt.has_started |= matches!(message, Message::Enter { .. } | Message::Start { .. });
        let root = self.adapter.project.root();
        let path = |whole: &str| {
            Path::new(whole).strip_prefix(root).map_or(whole.into(), |inside| inside.to_string_lossy().into_owned())
        };
        match message {
            Message::Files { files, loads } => {
                self.attempt.files.extend(files.iter().map(|file| path(file)));
                self.attempt.loads.extend(loads.iter().map(|load| path(load)));
            }
            Message::Collected { tests } => {
                self.attempt.collected.extend(tests.into_iter().map(|(file, name)| (path(&file), name)))
            }
            Message::Split => self.attempt.was_split = true,
            Message::Enter { file } => _ = self.open_files.insert(path(&file), Instant::now()),
            Message::Leave { file } => {
                let file = path(&file);
                self.open_files.remove(&file);
                self.running.retain(|(other, _), _| *other != file);
                self.attempt.done_files.insert(file);
            }
            Message::Start { file, name, pid, timeout } => {
                let limit = self.limit(&name, timeout);
                self.running.insert((path(&file), name), Running { since: Instant::now(), limit, pid });
            }
            Message::Alive { file } => {
                let file = path(&file);
                self.running
                    .iter_mut()
                    .filter(|(test, _)| test.0 == file)
                    .for_each(|(_, running_test)| running_test.since = Instant::now());
                self.open_files.entry(file).and_modify(|since| *since = Instant::now());
            }
            Message::Stop { file, name } => self.stop(&(path(&file), name)),
            Message::Result(result) => {
                let result = TestResult { file: path(&result.file), ..result };
                self.stop(&result.id());
                self.give(result);
            }
            Message::Problem { text } => self.attempt.problems.push(text),
            Message::Note { text } => self.adapter.note(text),
            Message::Missing { package } => self.attempt.missing = Some(package),
            Message::End { failed, is_explained } => {
                self.ends += 1;
                self.attempt.has_failed |= failed;
                self.attempt.has_other_causes |= !is_explained;
            }
        }
    }

    /// What the run is waiting for, in words.
    pub fn awaited(&self) -> String {
        let test = self.running.keys().next().map(|(file, name)| format!("{file} {name}").trim_end().into());
        test.or(self.open_files.keys().next().cloned()).unwrap_or_else(|| self.adapter.stage.name())
    }

    /// The workers that have ended in the middle of a test, and whose parent has not yet looked.
    pub fn dead_workers(&self) -> Vec<i32> {
        let is_zombie = |pid: &i32| {
            std::fs::read_to_string(format!("/proc/{pid}/stat"))
                .is_ok_and(|stat| stat.rsplit_once(") ").is_some_and(|(_, rest)| rest.starts_with('Z')))
        };
        self.running
            .values()
            .filter(|value| value.since.elapsed() > QUICK)
            .filter_map(|running_test| running_test.pid)
            .filter(is_zombie)
            .collect()
    }

    pub fn blame_for_death(&mut self, dead: &[i32]) {
        let lost: Vec<_> = self
            .running
            .extract_if(.., |_, running_test| running_test.pid.is_some_and(|pid| dead.contains(&pid)))
            .collect();
        for (test, running) in lost {
            self.blame(test, Status::Failed, "Its process ended before it did.".into(), running.since.elapsed());
        }
    }

    /// Blames what has run for too long. If anything has, the framework must be started again.
    pub fn blame_for_hang(&mut self) -> bool {
        let late = self.running.extract_if(.., |_, running| running.since.elapsed() > running.limit).next();
        if let Some((test, Running { limit, .. })) = late {
            self.blame(test, Status::TimedOut, format!("It ran for more than {} ms.", limit.as_millis()), limit);
            return true;
        }
        let limit = self.file_limit();
        let is_stuck = |(file, since): &(&String, &Instant)| {
            since.elapsed() > limit && self.running.keys().all(|test| test.0 != **file)
        };
        let Some(file) = self.open_files.iter().find(is_stuck).map(|entry| entry.0.clone()) else { return false };
        let error = format!("It ran for more than {} ms outside its tests.", limit.as_millis());
        self.blame((file, String::new()), Status::TimedOut, error, limit);
        true
    }

    /// Of several tests that were running, only those are blamed whose own processes are known to have ended.
    pub fn blame_for_exit(&mut self, own: &[i32]) {
        let (has_ended, is_alone) = (self.attempt.has_ended, self.running.len() == 1);
        let is_guilty =
            |running: &Running| has_ended || running.pid.map_or(is_alone || own.len() > 1, |pid| own.contains(&pid));
        let mut guilty: Vec<(TestId, Duration)> = self
            .running
            .iter()
            .filter(|entry| is_guilty(entry.1))
            .map(|(test, running_test)| (test.clone(), running_test.since.elapsed()))
            .collect();
        if self.running.is_empty() && (has_ended || self.open_files.len() == 1) {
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

    /// A nameless test is the loading of its file.
    fn limit(&self, name: &str, own_milliseconds: Option<f64>) -> Duration {
        match own_milliseconds {
            Some(0.0) => Duration::MAX,
            Some(own) => Duration::from_secs_f64(own.clamp(0.0, 1e12) / 1000.0).max(self.adapter.timeout()) + GRACE,
            None if name.is_empty() => self.file_limit(),
            None => self.adapter.timeout(),
        }
    }

    fn file_limit(&self) -> Duration {
        (self.adapter.timeout() * FILE_PATIENCE).max(SHORTEST_FILE_LIMIT)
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
        // A framework may have given the test to one new worker after another.
        if self.attempt.culprits.iter().any(|culprit| culprit.0 == file && culprit.1 == name) {
            return;
        }
        if name.is_empty() {
            self.attempt.done_files.insert(file.clone());
        }
        self.attempt.culprits.push((file.clone(), name.clone()));
        let duration = duration.as_secs_f64() * 1000.0;
        self.give(TestResult { file, name, status, error, duration, ..TestResult::default() });
    }
}
