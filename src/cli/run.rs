//! `aqe run`.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Args, ValueEnum};

use super::code::{open, positive};
use super::output::{Format, Output, json, print, printable, tell};
use crate::error::{Error, Result};
use crate::index::{Index, Watcher};
use crate::project::Framework;
use crate::run::{self, Changes, DryRun, Event, RunOptions, Shard, Status, report};

#[derive(Args)]
pub struct Run {
    /// Paths or globs; by default, what the framework collects
    #[arg(value_name = "SUITE")]
    suites: Vec<String>,
    #[arg(short, long, value_enum)]
    framework: Option<Framework>,
    /// How many workers [default: the cores]
    #[arg(long, value_name = "N", value_parser = positive())]
    parallel: Option<usize>,
    /// Measure coverage, and fail if the tool for it is missing
    #[arg(long, overrides_with = "no_coverage")]
    coverage: bool,
    #[arg(long)]
    no_coverage: bool,
    /// How often a failed test is run again [default: 2]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(..=100))]
    retry: Option<u32>,
    /// For each test [default: the framework's own, or 30000]
    #[arg(long, value_name = "MS", value_parser = clap::value_parser!(u32).range(1..1 << 31))]
    timeout: Option<u32>,
    /// For each framework and package
    #[arg(long, value_name = "MS", value_parser = clap::value_parser!(u32).range(1..))]
    stage_timeout: Option<u32>,
    /// Stop at the first failure
    #[arg(long, visible_alias = "fail-fast")]
    bail: bool,
    /// Only the tests whose file or name matches
    #[arg(long, value_name = "REGEX")]
    filter: Option<String>,
    /// Only the tests with this pytest marker or Django tag, or with @NAME in their title
    #[arg(long, value_name = "NAME")]
    tag: Vec<String>,
    /// Only the tests that changes since the merge base with REF can affect
    #[arg(long, value_name = "REF", require_equals = true)]
    changed: Option<Option<String>>,
    /// Only one of N shares
    #[arg(long, value_name = "K/N")]
    shard: Option<Shard>,
    /// Run the affected tests again on every save
    #[arg(long, conflicts_with = "dry_run")]
    watch: bool,
    /// List what would run
    #[arg(long, conflicts_with = "simulate")]
    dry_run: bool,
    #[arg(long, value_enum)]
    reporter: Option<Reporter>,
    /// Print the events as lines of JSON
    #[arg(long)]
    ci: bool,
    /// Install a missing framework with the project's package manager
    #[arg(long)]
    install: bool,
    /// For demos: run nothing, and draw the results
    #[arg(long)]
    simulate: bool,
    /// The interpreter that the project uses
    #[arg(long, value_name = "PATH")]
    python: Option<PathBuf>,
    /// Passed on to the framework
    #[arg(last = true, value_name = "ARG")]
    arguments: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Reporter {
    Default,
    Json,
    Junit,
    Html,
}

impl Run {
    pub fn run(self, out: &Output) -> Result<u8> {
        out.refuse_diagrams()?;
        let first = self
            .suites
            .iter()
            .map(|suite| Path::new(suite.split("::").next().unwrap_or(suite)))
            .find(|candidate| candidate.exists());
        let (index, _) = open(first.unwrap_or(Path::new(".")))?;
        let mut options = self.options(&index)?;
        if self.dry_run {
            return out.show(&run::dry_run(&index, &options, &mut |event| self.show(event))?, dry_run_text).map(|()| 0);
        }
        if self.ci && self.reporter.is_some_and(|chosen| chosen != Reporter::Default) && out.output.is_none() {
            return Err(Error::Input(
                "--ci takes standard output for its events; give the report a file with -o".into(),
            ));
        }
        let Some(watcher) = self.watch.then(|| Watcher::new(index.project())).transpose()? else {
            return self.once(&index, &options, out);
        };
        loop {
            // Its errors have been shown, and the next save may mend them.
            _ = self.once(&index, &options, out);
            tell("Waiting for a save.");
            options.changes = Changes::Paths(watcher.wait_for_sources(index.project())?);
        }
    }

    fn options(&self, index: &Index) -> Result<RunOptions> {
        let milliseconds = |given: Option<u32>| given.map(|count| Duration::from_millis(count.into()));
        Ok(RunOptions {
            suites: self
                .suites
                .iter()
                .map(|suite| index.project().relative(Path::new(suite)))
                .collect::<Result<_>>()?,
            folder: index.project().relative(Path::new(".")).unwrap_or_default(),
            framework: self.framework,
            arguments: self.arguments.clone(),
            parallel: self.parallel,
            coverage: (self.coverage || self.no_coverage).then_some(self.coverage),
            retry: self.retry,
            timeout: milliseconds(self.timeout),
            stage_timeout: milliseconds(self.stage_timeout),
            bail: self.bail,
            filter: self.filter.clone(),
            tags: self.tag.clone(),
            changes: self.changed.clone().map_or(Changes::Ignored, Changes::Since),
            shard: self.shard,
            install: self.install,
            simulate: self.simulate,
            python: self.python.clone(),
            ..RunOptions::default()
        })
    }

    fn once(&self, index: &Index, options: &RunOptions, out: &Output) -> Result<u8> {
        let mut shown_error = None;
        let mut listen = |event: &Event| {
            if let Event::Error { message, .. } = event {
                shown_error = Some(message.clone());
            }
            self.show(event);
        };
        let report = match run::run(index, options, &mut listen) {
            Ok(report) => report,
            Err(error) if shown_error.as_ref() == Some(&error.to_string()) => return Ok(error.exit_code()),
            Err(error) => return Err(error),
        };
        let reporter =
            self.reporter.unwrap_or(if out.format == Format::Json { Reporter::Json } else { Reporter::Default });
        let text = || printable(&report::text(&report));
        match reporter {
            _ if self.ci && out.output.is_none() => {}
            Reporter::Default => out.write(&text())?,
            Reporter::Json => out.write(&json(&report)?)?,
            Reporter::Junit => out.write(&report::junit(&report))?,
            Reporter::Html => out.write(&report::html(&report))?,
        }
        if self.ci || out.output.is_some() {
            tell(text().trim_end());
        }
        Ok(report.exit_code)
    }

    /// Live: on a terminal every test, and elsewhere only what went wrong.
    fn show(&self, event: &Event) {
        if let Some(line) = self.ci.then(|| event.to_json(self.simulate)).flatten() {
            _ = print(&(line + "\n"));
        }
        let line = match event {
            Event::StageStarted { stage, .. } => format!("Running {stage}"),
            Event::TestFinished(test)
                if !self.ci
                    && (std::io::stderr().is_terminal()
                        || !matches!(test.status, Status::Passed | Status::Skipped)) =>
            {
                format!("{:>8} {} ({:.0} ms)", format!("{:?}", test.status).to_lowercase(), test.title(), test.duration)
            }
            Event::PlanAborted { reason } => format!("Stopped: {reason}."),
            Event::Error { message, .. } => format!("error: {message}"),
            Event::Note(note) => note.clone(),
            _ => return,
        };
        tell(&format!("{}{line}", if self.simulate { "[SIMULATED] " } else { "" }));
    }
}

fn dry_run_text(plan: &DryRun) -> String {
    let files: String = plan
        .files
        .iter()
        .map(|file| format!("{}: {} {} tests ({})\n", file.file, file.tests, file.kind, file.framework))
        .collect();
    format!("{files}{} unit, {} integration, {} e2e\n", plan.unit, plan.integration, plan.e2e)
}
