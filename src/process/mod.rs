//! Child processes: each in a group of its own that ends with it, under a sandbox where asked. Knows no tests.

mod cleanup;
#[cfg(target_os = "linux")]
mod filter;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
mod listener;
#[cfg(target_os = "linux")]
mod supervisor;
#[cfg(target_os = "linux")]
mod tracer;

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex, mpsc};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

pub use cleanup::{Scratch, delay_stop, end_descendants, handle_signals, is_stopping};
use rustix::process::{Pid, Signal, kill_process_group};

use crate::error::{Error, Result};
use crate::locked;

/// What a child may touch. The network and other processes are always out of reach.
#[derive(Debug, Clone)]
pub struct Sandbox {
    /// Beside the system's libraries.
    pub readable: Vec<PathBuf>,
    /// Folders in which it may see names only.
    pub listable: Vec<PathBuf>,
    pub writable: PathBuf,
    pub on_violation: OnViolation,
    pub protection: Option<Protection>,
}

/// Parts of the writable folder that are out of reach whenever the journal exists. Refusals are added to that file.
#[derive(Debug, Clone)]
pub struct Protection {
    pub paths: Vec<PathBuf>,
    pub journal: PathBuf,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OnViolation {
    /// A process that tries anything forbidden is killed, so that code cannot swallow the refusal.
    Kill,
    /// For test frameworks: they may start workers, and forbidden calls just fail.
    Refuse,
    /// For a framework that hosts a probe: `Refuse` until it makes the journal of its [`Protection`], then `Kill`.
    KillOnceArmed,
}

pub struct Child {
    inner: std::process::Child,
    refused: Arc<Mutex<Option<String>>>,
    tracer: Option<JoinHandle<()>>,
    /// The thread that started the child lives until this goes, and the child dies with that thread.
    _keeper: mpsc::Sender<()>,
}

/// What it takes to start a child in its sandbox.
struct Confinement {
    /// Landlock and seccomp bind one thread and what it starts.
    confine_thread: Box<dyn FnOnce() -> Result<()> + Send>,
    /// A thread that traces the child, and ends with it.
    tracer: Option<JoinHandle<()>>,
}

pub struct Finished {
    /// `None` if the time ran out.
    pub status: Option<ExitStatus>,
    /// The end of what it wrote to both streams.
    pub output: String,
}

impl Child {
    pub fn spawn(mut command: Command, sandbox: Option<&Sandbox>) -> Result<Self> {
        let program = command.get_program().to_string_lossy().into_owned();
        command.process_group(0);
        let (refused, spawned, keeper) = (Arc::new(Mutex::new(None)), mpsc::channel(), mpsc::channel::<()>());
        let Confinement { confine_thread, tracer } = prepare(&mut command, sandbox, &refused)?;
        std::thread::spawn(move || {
            let cannot_start = |cause| Error::Infrastructure(format!("cannot start {program}: {cause}"));
            _ = spawned
                .0
                .send(confine_thread().and_then(|()| cleanup::register(|| command.spawn()).map_err(cannot_start)));
            drop(command);
            _ = keeper.1.recv();
        });
        Ok(Self { inner: spawned.1.recv().map_err(Error::internal)??, refused, tracer, _keeper: keeper.0 })
    }

    pub fn id(&self) -> i32 {
        self.inner.id() as i32
    }

    /// The last thing that the sandbox refused.
    pub fn refused(&self) -> Option<String> {
        locked(&self.refused).clone()
    }

    /// Asks it to stop as Ctrl-C does, so that it can tidy up.
    pub fn interrupt(&self) {
        _ = kill_process_group(Pid::from_child(&self.inner), Signal::INT);
    }

    /// The exit status, or `None` if the child still runs after `limit`.
    pub fn wait(&mut self, limit: Duration) -> Option<ExitStatus> {
        let started = Instant::now();
        loop {
            let is_traced = self.tracer.as_ref().is_some_and(|tracer| !tracer.is_finished());
            match if is_traced { Ok(None) } else { self.inner.try_wait() } {
                Ok(None) if started.elapsed() < limit => std::thread::sleep(
                    (started.elapsed() / 50).clamp(Duration::from_millis(1), Duration::from_millis(5)),
                ),
                ended => return ended.ok().flatten(),
            }
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        let group = Pid::from_child(&self.inner);
        _ = kill_process_group(group, Signal::KILL);
        self.tracer.take().map(JoinHandle::join);
        _ = self.inner.wait();
        cleanup::unregister(group);
    }
}

impl Confinement {
    fn none() -> Self {
        Self { confine_thread: Box::new(|| Ok(())), tracer: None }
    }
}

/// A second command like one whose environment was cleared before it was set.
pub fn duplicate(command: &Command) -> Command {
    let mut copy = Command::new(command.get_program());
    copy.args(command.get_args()).env_clear().envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    command.get_current_dir().map(|folder| copy.current_dir(folder));
    copy
}

/// Runs a command to its end, or for at most `limit`.
pub fn run(mut command: Command, sandbox: Option<&Sandbox>, limit: Duration) -> Result<Finished> {
    let log = Log::new()?;
    command.stdin(Stdio::null()).stdout(log.stream()?).stderr(log.stream()?);
    let status = Child::spawn(command, sandbox)?.wait(limit);
    Ok(Finished { status, output: log.tail() })
}

impl Finished {
    pub fn succeeded(&self) -> bool {
        self.status.is_some_and(|status| status.success())
    }

    /// Without stack frames, which would crowd out the cause.
    pub fn last_lines(&self, most: usize) -> String {
        let lines: Vec<&str> = self
            .output
            .lines()
            .filter(|line| !line.trim().is_empty() && !line.trim_start().starts_with("at "))
            .collect();
        if lines.is_empty() { self.last_words() } else { lines[lines.len().saturating_sub(most)..].join("\n") }
    }

    pub fn last_words(&self) -> String {
        let silent = self.status.map_or("it timed out".into(), |status| status.to_string());
        self.output.lines().map(str::trim).rfind(|line| !line.is_empty()).map_or(silent, String::from)
    }
}

/// Takes a child's output without ever making it wait.
pub struct Log(File);

impl Log {
    const TAIL_BYTES: u64 = 64 << 10;

    pub fn new() -> Result<Self> {
        tempfile::tempfile().map(Self).map_err(no_temp_space)
    }

    pub fn stream(&self) -> Result<Stdio> {
        self.0.try_clone().map(Stdio::from).map_err(no_temp_space)
    }

    pub fn tail(&self) -> String {
        let (mut file, mut bytes) = (&self.0, Vec::new());
        let start = file.metadata().map_or(0, |file| file.len().saturating_sub(Self::TAIL_BYTES));
        _ = file.seek(SeekFrom::Start(start)).and_then(|_| file.read_to_end(&mut bytes));
        String::from_utf8_lossy(&bytes).into()
    }
}

fn no_temp_space(cause: io::Error) -> Error {
    Error::Infrastructure(format!("cannot write to {}: {cause}; set TMPDIR", std::env::temp_dir().display()))
}

#[cfg(target_os = "linux")]
use linux::prepare;

#[cfg(not(target_os = "linux"))]
fn prepare(_: &mut Command, sandbox: Option<&Sandbox>, _: &Arc<Mutex<Option<String>>>) -> Result<Confinement> {
    sandbox.map_or(Ok(Confinement::none()), |_| Err(no_sandbox("aqe has one for Linux only")))
}

fn no_sandbox(cause: impl std::fmt::Display) -> Error {
    Error::Infrastructure(format!(
        "no sandbox is available: {cause}. Generation runs your code; pass --no-sandbox to accept that"
    ))
}
