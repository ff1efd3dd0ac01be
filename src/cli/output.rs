//! Where results go, and in which form.

use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use clap::{Args, ValueEnum};
use serde::Serialize;

use crate::error::{Error, Result};
use crate::project::write_whole;

#[derive(Args)]
pub struct Output {
    /// How to print the result
    #[arg(short = 'F', long, value_enum, default_value_t = Format::Text, global = true)]
    pub format: Format,
    /// Write the result to a file
    #[arg(short, long, value_name = "PATH", global = true)]
    pub output: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Text,
    Json,
    /// For `aqe code export`
    Dot,
    /// For `aqe code export`
    Mermaid,
}

impl Output {
    pub fn show<T: Serialize>(&self, result: &T, as_text: impl FnOnce(&T) -> String) -> Result<()> {
        match self.format {
            Format::Json => self.write(&json(result)?),
            _ => self.write(&printable(&as_text(result))),
        }
    }

    pub fn write(&self, text: &str) -> Result<()> {
        self.output.as_ref().map_or_else(|| print(text), |path| write_whole(path, text))
    }

    pub fn refuse_diagrams(&self) -> Result<()> {
        match self.format {
            Format::Text | Format::Json => Ok(()),
            _ => Err(Error::Input("only `aqe code export` draws diagrams; use -F text or -F json".into())),
        }
    }
}

pub fn json(result: &impl Serialize) -> Result<String> {
    Ok(serde_json::to_string_pretty(result).map_err(Error::internal)? + "\n")
}

pub fn print(text: &str) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe => {
            Err(Error::Infrastructure(format!("cannot print: {cause}")))
        }
        _ => Ok(()),
    }
}

/// A line for the person at the terminal.
pub fn tell(line: &str) {
    _ = writeln!(io::stderr(), "{}", printable(line));
}

/// Text from a project must not steer the terminal.
pub fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n' && c != '\t', "\u{fffd}")
}

/// A heading and its items, or nothing if there are none.
pub fn section<T: AsRef<str>>(heading: &str, items: impl IntoIterator<Item = T>) -> String {
    let lines: String = items.into_iter().map(|item| format!("  {}\n", item.as_ref())).collect();
    if lines.is_empty() { lines } else { format!("{heading}:\n{lines}") }
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Says once a minute that long work goes on, which a log without a progress bar would not show.
pub fn with_reminders<T>(doing: &str, work: impl FnOnce() -> T) -> T {
    let (busy, done) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            while done.recv_timeout(Duration::from_secs(60)) == Err(RecvTimeoutError::Timeout) {
                tell(&format!("Still {doing}."));
            }
        });
        let _busy = busy;
        work()
    })
}
