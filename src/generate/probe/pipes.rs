//! The two pipes between aqe and a probe.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::fs::{Mode, OFlags};
use serde::Serialize;

use crate::error::{Error, Result};
use crate::process::Log;

#[derive(Clone, Serialize)]
#[serde(untagged)]
pub enum Pipes {
    /// The process's own input and output.
    Standard,
    /// For a probe in a framework's worker, which does not get those.
    Named { requests: PathBuf, replies: PathBuf },
}

impl Pipes {
    /// Gives aqe's ends: where it writes requests, and where it reads replies until the process ends.
    pub fn connect(&self, command: &mut Command, log: &Log) -> Result<(File, File)> {
        let no_pipe = |cause: io::Error| Error::Infrastructure(format!("cannot make a pipe: {cause}"));
        command.stderr(log.stream()?);
        match self {
            Self::Standard => {
                let [requests, replies] = [io::pipe().map_err(no_pipe)?, io::pipe().map_err(no_pipe)?];
                command.stdin(requests.0).stdout(replies.1);
                Ok((OwnedFd::from(requests.1).into(), OwnedFd::from(replies.0).into()))
            }
            Self::Named { requests, replies } => {
                let (requests, replies) =
                    (named_pipe(requests).map_err(no_pipe)?, named_pipe(replies).map_err(no_pipe)?);
                // The framework reads no input. Holding this end there keeps the pipe open for as long as it lives.
                command.stdin(replies.1).stdout(log.stream()?);
                Ok((requests.1, replies.0))
            }
        }
    }
}

/// A new one at that path, with its ends for reading and for writing.
fn named_pipe(path: &Path) -> io::Result<(File, File)> {
    _ = std::fs::remove_file(path);
    let name = std::ffi::CString::new(path.as_os_str().as_encoded_bytes())?;
    // SAFETY: the name ends in a zero, and outlives the call.
    if unsafe { libc::mkfifo(name.as_ptr(), 0o600) } != 0 {
        return Err(io::Error::last_os_error());
    }
    // Opening either end would wait for the other.
    let reader = rustix::fs::open(path, OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty())?;
    let writer = File::options().write(true).open(path)?;
    rustix::fs::fcntl_setfl(&reader, OFlags::empty())?;
    Ok((reader.into(), writer))
}
