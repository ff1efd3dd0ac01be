//! The command line: arguments in, text or JSON out.

mod code;
mod code_text;
mod generate;
mod log;
mod output;
mod progress;
mod run;
mod test;

use std::panic::catch_unwind;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Mutex;

use clap::{CommandFactory, Parser, Subcommand};

use crate::error::{Error, Result};
use crate::project::Project;
use crate::{locked, process, syntax};

/// A code knowledge graph that writes and runs tests
#[derive(Parser)]
#[command(name = "aqe", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Index a project and ask about its code
    Code(code::Code),
    /// Write tests, and judge those that exist
    Test(test::Test),
    /// Run the project's tests
    Run {
        #[command(flatten)]
        run: run::Run,
        #[command(flatten)]
        output: output::Output,
    },
    /// Serve the project to a coding agent, over MCP on standard input and output
    Mcp {
        #[arg(default_value = ".")]
        path: PathBuf,
    },
    /// Show the tools that aqe would use here, and how to mend what is missing
    Doctor {
        /// The interpreter that the project uses
        #[arg(long, value_name = "PATH")]
        python: Option<PathBuf>,
        #[command(flatten)]
        output: output::Output,
    },
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

/// Runs the `aqe` command.
///
/// # Safety
/// Call it once, before any other thread starts and before anything else in this crate.
pub unsafe fn main() -> ExitCode {
    static PANIC: Mutex<String> = Mutex::new(String::new());
    // SAFETY: the caller promises that there is one thread and that nothing was parsed.
    unsafe {
        std::env::set_var("ORT_DISABLE_TELEMETRY", "1");
        syntax::use_fast_allocator();
    }
    // Some panics are answered by rebuilding the index, so none is shown until it arrives here.
    std::panic::set_hook(Box::new(|panic| {
        if panic.payload_as_str() != Some("a scoped thread panicked") {
            *locked(&PANIC) = panic.to_string();
        }
    }));
    let outcome = catch_unwind(|| {
        process::handle_signals().map_err(Error::internal)?;
        log::start()?;
        run(Cli::parse().command)
    });
    while process::is_stopping() {
        std::thread::park();
    }
    process::end_descendants();
    ExitCode::from(outcome.unwrap_or_else(|_| Err(Error::internal(locked(&PANIC)))).unwrap_or_else(|error| {
        output::tell(&format!("error: {error}"));
        error.exit_code()
    }))
}

/// The exit code of a command that ran to its end.
fn run(command: Command) -> Result<u8> {
    match command {
        Command::Code(code) => code.run().map(|()| 0),
        Command::Test(test) => test.run(),
        Command::Run { run, output } => run.run(&output),
        Command::Mcp { path } => crate::mcp::serve(Project::discover(&path)?).map(|()| 0),
        Command::Doctor { python, output } => {
            let findings = crate::doctor::examine(&Project::discover(".".as_ref())?, python.as_deref())?;
            let text = findings
                .iter()
                .map(|finding| {
                    format!("{} {}: {}\n", if finding.ok { "ok     " } else { "PROBLEM" }, finding.name, finding.detail)
                })
                .collect();
            output.show(&serde_json::json!({"results": findings}), |_| text)?;
            Ok(if findings.iter().all(|iffinding| iffinding.ok) { 0 } else { 3 })
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "aqe", &mut script);
            output::print(&String::from_utf8_lossy(&script)).map(|()| 0)
        }
    }
}
