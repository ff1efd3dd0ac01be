//! Two warm, sandboxed processes that run cases. They stand for two machines, which differ in all that they can.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::process::Command;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use serde::de::{DeserializeOwned, IgnoredAny};

use super::pipes::Pipes;
use super::protocol::{self, EncodedCase, FailedStage, Greeting, Request};
use super::{Probe, Purpose, Run};
use crate::error::{Error, Result};
use crate::generate::case::Case;
use crate::generate::report::Report;
use crate::process::{self, Child, Finished, Log, Sandbox};

/// Always two, whatever the machine: which process runs a case must not depend on it.
const LANES: usize = 2;
const START_LIMIT: Duration = Duration::from_secs(120);

/// Spells a case in the probe's language.
type Encoder = fn(&Case) -> EncodedCase;

pub struct ProbePool {
    lanes: Vec<Lane>,
    encode: Encoder,
}

/// One of the processes.
pub struct Lane {
    child: Child,
    requests: File,
    replies: Receiver<Vec<u8>>,
    log: Log,
    // What it takes to start again:
    command: Command,
    sandbox: Option<Sandbox>,
    pipes: Pipes,
    standing_requests: Vec<Request>,
    case_limit: Duration,
}

impl ProbePool {
    /// With each lane's greeting. That of a lane that failed comes first.
    pub fn start<Facts: Default + DeserializeOwned>(
        start_lane: impl FnMut(usize) -> Result<Lane>,
        encode: Encoder,
    ) -> Result<(Self, Vec<Greeting<Facts>>)> {
        let lanes = (0..LANES).map(start_lane).collect::<Result<Vec<_>>>()?;
        let mut greetings = lanes.iter().map(Lane::greeting).collect::<Result<Vec<_>>>()?;
        greetings.sort_by_key(|greeting| greeting.failed.is_none());
        Ok((Self { lanes, encode }, greetings))
    }

    /// Sends a request that has no reply and holds for all later cases.
    pub fn tell(&mut self, request: &Request) {
        for lane in &mut self.lanes {
            lane.send(request);
            lane.standing_requests.push(request.clone());
        }
    }
}

impl Probe for ProbePool {
    /// Deals the runs out in turn, so two neighbours go to different lanes.
    fn run(&mut self, runs: &[Run], purpose: Purpose) -> Result<Vec<Report>> {
        let encode = self.encode;
        let shares = std::thread::scope(|scope| {
            let start = |(at, lane): (usize, _)| {
                let share: Vec<Run> = runs.iter().skip(at).step_by(LANES).copied().collect();
                scope.spawn(move || Lane::run(lane, &share, purpose, encode))
            };
            let working: Vec<_> = self.lanes.iter_mut().enumerate().map(start).collect();
            working
                .into_iter()
                .map(|lane| lane.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                .collect::<Result<Vec<_>>>()
        })?;
        let mut shares: Vec<_> = shares.into_iter().map(Vec::into_iter).collect();
        Ok((0..runs.len()).filter_map(|at| shares[at % LANES].next()).collect())
    }
}

impl Lane {
    /// A case that is not answered within `case_limit` costs the lane its process.
    pub fn start(mut first: Command, sandbox: Option<Sandbox>, pipes: Pipes, case_limit: Duration) -> Result<Self> {
        let (log, command) = (Log::new()?, process::duplicate(&first));
        let (requests, output) = pipes.connect(&mut first, &log)?;
        let child = Child::spawn(first, sandbox.as_ref())?;
        let (sender, replies) = mpsc::channel();
        std::thread::spawn(move || {
            let mut output = BufReader::new(output);
            // A process that is killed may leave half a line.
            let whole_line = || {
                let mut line = Vec::new();
                output.read_until(b'\n', &mut line).ok().and(line.pop_if(|last| *last == b'\n')).map(|_| line)
            };
            std::iter::from_fn(whole_line).filter_map(protocol::reply_in).try_for_each(|reply| sender.send(reply))
        });
        Ok(Self { child, requests, replies, log, command, sandbox, pipes, case_limit, standing_requests: Vec::new() })
    }

    pub fn greeting<Facts: Default + DeserializeOwned>(&self) -> Result<Greeting<Facts>> {
        let greeting = match self.replies.recv_timeout(START_LIMIT) {
            Ok(reply) => match protocol::parse::<Greeting<Facts>>(&reply)? {
                silent if silent.failed == Some(FailedStage::Start) => Greeting { cause: self.last_words(), ..silent },
                greeting => greeting,
            },
            Err(_) => {
                let cause =
                    self.child.refused().map_or_else(|| self.last_words(), |what| format!("it tries to {what}"));
                Greeting { failed: Some(FailedStage::Import), cause, ..Greeting::default() }
            }
        };
        tracing::debug!(failed = ?greeting.failed, cause = greeting.cause, attempts = ?greeting.attempts, "a probe has started");
        Ok(greeting)
    }

    fn last_words(&self) -> String {
        Finished { status: None, output: self.log.tail() }.last_lines(8)
    }

    fn send(&mut self, request: &Request) {
        let line = serde_json::to_string(request).expect("a request is plain data") + "\n";
        tracing::trace!(request = line.trim_end());
        // A process that is gone shows when its answer is due.
        _ = self.requests.write_all(line.as_bytes());
    }

    fn restart(&mut self) -> Result<()> {
        tracing::debug!(refused = self.child.refused(), said = self.last_words(), "a probe has died, and starts again");
        let standing_requests = std::mem::take(&mut self.standing_requests);
        let fresh =
            Self::start(process::duplicate(&self.command), self.sandbox.clone(), self.pipes.clone(), self.case_limit)?;
        *self = Self { standing_requests, ..fresh };
        let greeting = self.greeting::<IgnoredAny>()?;
        self.standing_requests.clone().iter().for_each(|request| self.send(request));
        match greeting.failed {
            None => Ok(()),
            Some(_) => Err(Error::Failed(format!("the probe does not start again: {}", greeting.cause))),
        }
    }

    fn run(&mut self, runs: &[Run], purpose: Purpose, encode: Encoder) -> Result<Vec<Report>> {
        let encoded = |run: &Run| {
            let mut case = encode(run.case);
            (case.mutant, case.traced) = (run.mutant.map_or(-1, i64::from), run.traced);
            case
        };
        let mut reports = Vec::new();
        while reports.len() < runs.len() {
            self.send(&Request::Run { cases: runs[reports.len()..].iter().map(encoded).collect(), purpose });
            for reply in (reports.len()..runs.len()).map_while(|_| self.replies.recv_timeout(self.case_limit).ok()) {
                tracing::trace!(reply = %String::from_utf8_lossy(&reply));
                let mut report: Report = protocol::parse(&reply)?;
                report.points.sort_unstable();
                report.reached.sort_unstable();
                reports.push(report);
            }
            if reports.len() < runs.len() {
                reports.push(Report { died: true, ..Report::default() });
                self.restart()?;
            }
        }
        Ok(reports)
    }
}
