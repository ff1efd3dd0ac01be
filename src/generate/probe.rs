//! Two warm, sandboxed processes that run cases. They differ in hash seed and time zone.

use std::io::{BufRead, BufReader, Write};
use std::process::{ChildStdin, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::api::Api;
use super::case::Case;
use super::wire::{Attempt, Report};
use crate::error::{Error, Result};
use crate::process::{Child, Log, Sandbox};

/// Always two, whatever the machine: which process runs a case must not depend on it.
pub const LANES: usize = 2;
const START_LIMIT: Duration = Duration::from_secs(120);
const CASE_LIMIT: Duration = Duration::from_secs(30);

/// A case as the probe's language spells it.
pub type Encoder = Box<dyn Fn(&Case) -> Json + Send + Sync>;

pub struct Probes {
    lanes: Vec<Lane>,
    encode: Encoder,
    pub runs: usize,
}

pub struct Lane {
    child: Child,
    requests: ChildStdin,
    replies: Receiver<String>,
    log: Log,
}

/// A probe's first line.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Greeting {
    /// The stage that failed; empty if the module is loaded.
    pub failed: String,
    pub cause: String,
    pub attempts: Vec<Attempt>,
    pub api: Api,
    /// Those that loading reached.
    pub points: Vec<u32>,
    /// What the language's own set-up wants to know.
    pub facts: Json,
}

#[derive(Clone, Copy)]
pub struct Run<'c> {
    pub case: &'c Case,
    pub mutant: Option<u32>,
    /// Also looks for what only a slow trace can see.
    pub traced: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Explore,
    Observe,
    /// Observes each case in a fresh process.
    Confirm,
}

impl<'c> Run<'c> {
    pub fn of(case: &'c Case) -> Self {
        Self { case, mutant: None, traced: false }
    }
}

impl Lane {
    pub fn start(mut command: Command, sandbox: Option<&Sandbox>) -> Result<Self> {
        let log = Log::new()?;
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(log.stream()?);
        let mut child = Child::spawn(command, sandbox)?;
        let (Some(requests), Some(output)) = child.take_pipes() else { return Err(Error::internal("a probe without pipes")) };
        let (sender, replies) = mpsc::channel();
        std::thread::spawn(move || BufReader::new(output).lines().map_while(std::io::Result::ok).try_for_each(|line| sender.send(line)));
        Ok(Self { child, requests, replies, log })
    }

    pub fn greeting(&self) -> Result<Greeting> {
        let Ok(line) = self.replies.recv_timeout(START_LIMIT) else {
            let cause = self.child.refused().map_or_else(|| self.last_words(), |what| format!("it tries to {what}"));
            return Ok(Greeting { failed: "import".into(), cause, ..Greeting::default() });
        };
        serde_json::from_str(&line).map_err(|cause| Error::internal(format!("the probe's greeting: {cause}")))
    }

    /// The end of what it has printed.
    pub fn last_words(&self) -> String {
        let tail = self.log.tail();
        let lines: Vec<&str> = tail.lines().filter(|line| !line.trim().is_empty()).collect();
        if lines.is_empty() { "the process ended or hung".into() } else { lines[lines.len().saturating_sub(6)..].join("\n") }
    }

    fn send(&mut self, request: &Json) -> Result<()> {
        self.requests.write_all(format!("{request}\n").as_bytes()).map_err(|_| self.lost())
    }

    fn run(&mut self, runs: &[Run], purpose: Purpose, encode: &Encoder) -> Result<Vec<Report>> {
        let encoded = runs.iter().map(|run| {
            let mut case = encode(run.case);
            case["mutant"] = run.mutant.map_or(-1, i64::from).into();
            case["traced"] = run.traced.into();
            case
        });
        let mode = ["explore", "observe", "confirm"][purpose as usize];
        self.send(&json!({"cases": encoded.collect::<Json>(), "mode": mode, "apart": purpose == Purpose::Confirm}))?;
        let receive = |_| {
            let line = self.replies.recv_timeout(CASE_LIMIT).map_err(|_| self.lost())?;
            let mut report = serde_json::from_str(&line).unwrap_or(Report { died: true, ..Report::default() });
            report.points.sort_unstable();
            report.reached.sort_unstable();
            Ok(report)
        };
        runs.iter().map(receive).collect()
    }

    fn lost(&self) -> Error {
        Error::Failed(format!("the probe stopped answering: {}", self.last_words()))
    }
}

impl Probes {
    pub fn new(lanes: Vec<Lane>, encode: Encoder) -> Self {
        Self { lanes, encode, runs: 0 }
    }

    /// Makes a helper known to later cases.
    pub fn define(&mut self, code: &str) -> Result<()> {
        self.lanes.iter_mut().try_for_each(|lane| lane.send(&json!({"define": code})))
    }

    /// Deals the runs out in turn, so two neighbours go to different lanes.
    pub fn run(&mut self, runs: &[Run], purpose: Purpose) -> Result<Vec<Report>> {
        self.runs += runs.len();
        let encode = &self.encode;
        let shares = std::thread::scope(|scope| {
            let start = |(at, lane): (usize, _)| {
                let share: Vec<Run> = runs.iter().skip(at).step_by(LANES).copied().collect();
                scope.spawn(move || Lane::run(lane, &share, purpose, encode))
            };
            let working: Vec<_> = self.lanes.iter_mut().enumerate().map(start).collect();
            working.into_iter().map(|lane| lane.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))).collect::<Result<Vec<_>>>()
        })?;
        let mut shares: Vec<_> = shares.into_iter().map(Vec::into_iter).collect();
        Ok((0..runs.len()).filter_map(|at| shares[at % LANES].next()).collect())
    }
}
