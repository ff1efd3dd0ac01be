//! Two warm, sandboxed processes that run cases. They stand for two machines, which differ in all that they can.

use std::io::{BufRead, BufReader, Write};
use std::process::{ChildStdin, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::api::Api;
use super::case::Case;
use super::decoys::Looks;
use super::value::{Value, Wrapper};
use super::wire::{Attempt, Report};
use crate::error::{Error, Result};
use crate::process::{self, Child, Finished, Log, Sandbox};

/// Always two, whatever the machine: which process runs a case must not depend on it.
const LANES: usize = 2;
const START_LIMIT: Duration = Duration::from_secs(120);

/// A case as the probe's language spells it.
pub type Encoder = Box<dyn Fn(&Case) -> Json + Send + Sync>;

pub struct Probes {
    lanes: Vec<Lane>,
    encode: Encoder,
    pub runs: usize,
    /// How many of those ended or hung their process, which is slow.
    pub deaths: usize,
}

pub struct Lane {
    child: Child,
    requests: ChildStdin,
    replies: Receiver<String>,
    log: Log,
    /// What it takes to start again.
    recipe: Command,
    sandbox: Option<Sandbox>,
    definitions: Vec<Json>,
    limit: Duration,
}

/// A probe's first line.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Greeting {
    /// The stage that failed; empty if the module is loaded.
    pub failed: String,
    pub cause: String,
    /// The variables or paths that may have made it fail.
    pub suspects: Vec<String>,
    pub attempts: Vec<Attempt>,
    pub api: Api,
    /// Those that loading reached.
    pub points: Vec<u32>,
    pub looks: Looks,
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
    /// A case that is not answered within `limit` costs the lane its process.
    pub fn start(mut command: Command, sandbox: Option<Sandbox>, limit: Duration) -> Result<Self> {
        let (log, recipe) = (Log::new()?, process::duplicate(&command));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(log.stream()?);
        let mut child = Child::spawn(command, sandbox.as_ref())?;
        let (Some(requests), Some(output)) = child.take_pipes() else {
            return Err(Error::internal("a probe without pipes"));
        };
        let (sender, replies) = mpsc::channel();
        std::thread::spawn(move || {
            BufReader::new(output).lines().map_while(std::io::Result::ok).try_for_each(|line| sender.send(line))
        });
        Ok(Self { child, requests, replies, log, recipe, sandbox, limit, definitions: Vec::new() })
    }

    pub fn greeting(&self) -> Result<Greeting> {
        let Ok(line) = self.replies.recv_timeout(START_LIMIT) else {
            let cause = self.child.refused().map_or_else(|| self.last_words(), |what| format!("it tries to {what}"));
            return Ok(Greeting { failed: "import".into(), cause, ..Greeting::default() });
        };
        let greeting: Greeting =
            serde_json::from_str(&line).map_err(|cause| Error::internal(format!("the probe's greeting: {cause}")))?;
        Ok(if greeting.failed == "start" { Greeting { cause: self.last_words(), ..greeting } } else { greeting })
    }

    fn last_words(&self) -> String {
        Finished { status: None, output: self.log.tail() }.last_lines(8)
    }

    fn send(&mut self, request: &Json) {
        // A process that is gone shows when its answer is due.
        _ = self.requests.write_all(format!("{request}\n").as_bytes());
    }

    fn restart(&mut self) -> Result<()> {
        let definitions = std::mem::take(&mut self.definitions);
        *self =
            Self { definitions, ..Self::start(process::duplicate(&self.recipe), self.sandbox.clone(), self.limit)? };
        let greeting = self.greeting()?;
        self.definitions.clone().iter().for_each(|definition| self.send(definition));
        if greeting.failed.is_empty() {
            Ok(())
        } else {
            Err(Error::Failed(format!("the probe does not start again: {}", greeting.cause)))
        }
    }

    fn run(&mut self, runs: &[Run], purpose: Purpose, encode: &Encoder) -> Result<Vec<Report>> {
        let encoded = |run: &Run| {
            let mut case = encode(run.case);
            case["mutant"] = run.mutant.map_or(-1, i64::from).into();
            case["traced"] = run.traced.into();
            case
        };
        let (mut reports, died) = (Vec::new(), || Report { died: true, ..Report::default() });
        while reports.len() < runs.len() {
            let (cases, mode) = (
                runs[reports.len()..].iter().map(encoded).collect::<Json>(),
                ["explore", "observe", "confirm"][purpose as usize],
            );
            self.send(&json!({"cases": cases, "mode": mode, "apart": purpose == Purpose::Confirm}));
            let lines = (reports.len()..runs.len()).map_while(|_| self.replies.recv_timeout(self.limit).ok());
            for line in lines {
                let mut report = serde_json::from_str(&line).unwrap_or_else(|_| died());
                report.points.sort_unstable();
                report.reached.sort_unstable();
                reports.push(report);
            }
            if reports.len() < runs.len() {
                reports.push(died());
                self.restart()?;
            }
        }
        Ok(reports)
    }
}

/// A case as both probes read it, from its steps and values as code.
pub fn encoded(case: &Case, steps: Vec<String>, mut spell: impl FnMut(&Value) -> String) -> Json {
    let kind = |content: &Value| match content {
        Value::Null => "folder",
        Value::Wrap(Wrapper::Path, _) => "link",
        _ => "file",
    };
    let files: Json = case.files.iter().map(|(path, it)| json!([path, kind(it), spell(it)])).collect();
    let [env, mocks] = [&case.variables, &case.patches]
        .map(|all| all.iter().map(|(name, it)| json!([name, spell(it)])).collect::<Json>());
    json!({"files": files, "env": env, "mocks": mocks, "steps": steps})
}

impl Probes {
    /// With each lane's greeting. That of a lane that failed comes first.
    pub fn start(start: impl FnMut(usize) -> Result<Lane>, encode: Encoder) -> Result<(Self, Vec<Greeting>)> {
        let lanes = (0..LANES).map(start).collect::<Result<Vec<_>>>()?;
        let mut greetings = lanes.iter().map(Lane::greeting).collect::<Result<Vec<_>>>()?;
        greetings.sort_by_key(|greeting| greeting.failed.is_empty());
        Ok((Self { lanes, encode, runs: 0, deaths: 0 }, greetings))
    }

    /// Sends a request that has no reply and holds for all later cases.
    pub fn define(&mut self, definition: &Json) {
        for lane in &mut self.lanes {
            lane.send(definition);
            lane.definitions.push(definition.clone());
        }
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
            working
                .into_iter()
                .map(|lane| lane.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                .collect::<Result<Vec<_>>>()
        })?;
        self.deaths += shares.iter().flatten().filter(|report| report.died).count();
        let mut shares: Vec<_> = shares.into_iter().map(Vec::into_iter).collect();
        Ok((0..runs.len()).filter_map(|at| shares[at % LANES].next()).collect())
    }
}
