//! `aqe test`.

use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};

use super::code::{open, open_scope, positive};
use super::generate::Generate;
use super::output::{Output, counted, section, with_reminders};
use super::run::Run;
use crate::assess::{self, Basis, Gaps, Verified, VerifyOptions};
use crate::error::Result;
use crate::language::Language;
use crate::project::{Framework, Project};
use crate::run::{self, History};

#[derive(Args)]
pub struct Test {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    output: Output,
}

#[derive(Subcommand)]
enum Command {
    /// Write tests that pin what the code does
    Generate(Generate),
    /// Judge a test file: stability, coverage and surviving mutants
    Verify {
        test_file: PathBuf,
        /// The file that it tests, or the one function or class
        #[arg(long, value_name = "FILE|SYMBOL")]
        target: String,
        #[arg(short, long, value_enum)]
        framework: Option<Framework>,
        /// The interpreter that the project uses
        #[arg(long, value_name = "PATH")]
        python: Option<PathBuf>,
        /// Run the mutants without a sandbox, where the system has none
        #[arg(long)]
        no_sandbox: bool,
    },
    /// List untested code, the riskiest first
    Gaps {
        path: Option<PathBuf>,
        #[arg(long, default_value_t = 20, value_parser = positive())]
        limit: usize,
    },
    /// Show past runs and flaky tests
    History,
    /// The same as `aqe run`
    Execute(Run),
}

impl Test {
    pub fn run(self) -> Result<u8> {
        let out = &self.output;
        out.refuse_diagrams()?;
        match self.command {
            Command::Generate(generate) => with_reminders("generating", || generate.run(out)),
            Command::Execute(run) => run.run(out),
            Command::Verify { test_file, target, framework, python, no_sandbox } => {
                let project = Project::discover(&test_file)?;
                let options = VerifyOptions { framework, python, no_sandbox, ..VerifyOptions::default() };
                let (test_file, target) = (project.existing(&test_file)?, verified_target(&project, &target)?);
                let verified = with_reminders("verifying", || assess::verify(&project, &test_file, &target, &options))?;
                out.show(&verified, verified_text).map(|()| u8::from(verified.passed < verified.tests))
            }
            Command::Gaps { path, limit } => {
                let (index, scope) = open_scope(path)?;
                out.show(&assess::gaps(&index, &scope, limit)?, gaps_text).map(|()| 0)
            }
            Command::History => out.show(&run::history(&Project::discover(Path::new("."))?)?, history_text).map(|()| 0),
        }
    }
}

/// A project path, or a symbol's id.
fn verified_target(project: &Project, target: &str) -> Result<String> {
    let (path, name) = target.split_once("::").unwrap_or((target, ""));
    if name.is_empty() && (Path::new(path).exists() || path.contains('/') || Language::of(path).is_some()) {
        return project.existing(Path::new(path));
    }
    let symbol = if Path::new(path).exists() {
        format!("{}::{name}", project.existing(Path::new(path))?)
    } else {
        target.into()
    };
    open(project.root())?.0.symbol_id(&symbol)
}

fn verified_text(it: &Verified) -> String {
    let failures = |names: &[String]| {
        let failures = it.failures.iter().filter(|failure| names.contains(&failure.name));
        failures
            .map(|failure| format!("{}\n    {}", failure.name, failure.error.trim().replace('\n', "\n    ")))
            .collect::<Vec<_>>()
    };
    let survivor = |survivor: &assess::Survivor| {
        format!(
            "line {}{}\n    {}",
            survivor.line,
            if survivor.reached { "" } else { ", which no test runs" },
            survivor.diff.trim_end().replace('\n', "\n    ")
        )
    };
    let summary = format!(
        "{}: {} of {} tests pass, {}, {}; {}% of lines, {}% of branches, {} of {} mutants killed\n",
        it.path,
        it.passed,
        it.tests,
        counted(it.assertions, "assertion"),
        counted(it.mocks, "mock"),
        it.coverage.line,
        it.coverage.branch,
        it.mutation.killed,
        it.mutation.mutants
    );
    [
        section("Failed", failures(&it.failed)),
        section("Unstable", failures(&it.unstable)),
        section("Surviving mutants", it.survivors.iter().map(survivor)),
        summary,
    ]
    .concat()
}

fn gaps_text(gaps: &Gaps) -> String {
    let line = |gap: &assess::Gap| {
        let basis = if gap.basis == Basis::Coverage { "by the last run's coverage" } else { "by the graph" };
        format!("{:6.2} {}, line {}\n       {basis}, {}\n", gap.risk, gap.id, gap.line, gap.reasons.join("; "))
    };
    if gaps.results.is_empty() {
        "No untested function was found.\n".into()
    } else {
        gaps.results.iter().map(line).collect()
    }
}

fn history_text(history: &History) -> String {
    let line = |past_run: &run::PastRun| {
        let coverage = past_run.coverage.map_or(String::new(), |total| format!(", {}% of lines", total.pct));
        format!(
            "{} {}: {} passed, {} failed in {:.1} s{coverage}; exit {}",
            past_run.timestamp,
            past_run.framework,
            past_run.passed,
            past_run.failed.len(),
            past_run.duration / 1000.0,
            past_run.exit_code
        )
    };
    let flaky =
        history.flaky.iter().map(|test| format!("{}: in {} of {} runs", test.test, test.times, history.runs.len()));
    if history.runs.is_empty() {
        "No runs yet; `aqe run` makes one.\n".into()
    } else {
        section("Runs", history.runs.iter().map(line)) + &section("Flaky tests", flaky)
    }
}
