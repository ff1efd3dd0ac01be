//! `aqe test generate`.

use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::json;

use super::code::open;
use super::output::{Format, Output, counted, json, print, section, tell};
use super::progress;
use crate::error::{Error, Result};
use crate::generate::{self, Explanation, GenerateOptions, Generated, TestType, UncoveredBranch};
use crate::index::Index;
use crate::project::{Framework, OutputFile};
use crate::search::Mode;

#[derive(Args)]
pub struct Generate {
    #[arg(value_name = "FILE|DIR", required_unless_present = "gaps")]
    paths: Vec<PathBuf>,
    /// Only the N riskiest untested functions
    #[arg(long, value_name = "N", value_parser = super::code::positive())]
    gaps: Option<usize>,
    /// By default, the one that the project uses
    #[arg(short, long, value_enum)]
    framework: Option<Framework>,
    #[arg(short = 't', long = "type", value_enum, default_value_t)]
    test_type: TestType,
    /// Write each test file to where the project keeps such tests
    #[arg(long, conflicts_with = "output")]
    write: bool,
    /// Let -o replace a file
    #[arg(long)]
    force: bool,
    /// The control: take nothing from the index
    #[arg(long)]
    no_kg: bool,
    /// Do without one part of what the graph knows
    #[arg(long, value_enum, value_name = "PART")]
    without: Vec<generate::Knowledge>,
    /// The same seed gives the same tests
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// The most time to search, for each file [default: 120]
    #[arg(long, value_name = "SECONDS")]
    budget: Option<f64>,
    /// Say why each uncovered branch stayed so, and where the time went
    #[arg(long)]
    explain: bool,
    /// Run the code without a sandbox, where the system has none
    #[arg(long)]
    no_sandbox: bool,
    /// The interpreter that the project uses
    #[arg(long, value_name = "PATH")]
    python: Option<PathBuf>,
}

impl Generate {
    pub fn run(self, out: &Output) -> Result<u8> {
        let output = out.output.as_deref().map(OutputFile::claim);
        let (index, _) = open(self.paths.first().map_or(Path::new("."), PathBuf::as_path))?;
        let scopes = self.paths.iter().map(|path| index.project().existing(path)).collect::<Result<Vec<_>>>()?;
        let (sources, only) = generate::sources(&index, &scopes, self.gaps)?;
        let options = GenerateOptions { only, ..self.options(&index, out.output.as_deref(), sources.len())? };
        let (bar, mut exit_code) = (progress::bar(), 0);
        let mut fail = |error: &Error| {
            tell(&format!("error: {error}"));
            exit_code = error.exit_code().max(exit_code);
        };
        let mut files = Vec::new();
        generate::generate_all(&index, &sources, &options, &*bar, &mut |path, generated| {
            match generated
                .and_then(|file| self.deliver(&index, out, output.as_ref(), &file, sources.len()).map(|()| file))
            {
                // Not every file of a folder has something to test.
                Ok(file) if file.tests == 0 && (scopes.iter().any(|scope| scope == path) || file.has_targets) => {
                    fail(&Error::Failed(format!("no test could be written for {path}")));
                    files.push(file);
                }
                Ok(file) => files.push(file),
                Err(error) => fail(&error),
            }
        });
        if out.format == Format::Json {
            print(&json(&json!({"files": files}))?)?;
        }
        Ok(exit_code)
    }

    fn options(&self, index: &Index, output: Option<&Path>, sources: usize) -> Result<GenerateOptions> {
        let project = index.project();
        if output.is_some() && sources > 1 {
            return Err(Error::Input(format!("-o takes the tests of one file, and there are {sources}; use --write")));
        }
        if let Some(path) = output.filter(|path| path.is_dir() || (path.is_file() && !self.force)) {
            return Err(Error::Input(format!(
                "{} exists; choose another path, or pass --force to replace a file",
                path.display()
            )));
        }
        Ok(GenerateOptions {
            framework: self.framework,
            test_type: self.test_type,
            test_path: output
                .and_then(|path| project.relative(path).ok())
                .filter(|path| crate::Language::of(path).is_some()),
            no_kg: self.no_kg,
            explain: self.explain,
            without: self.without.clone(),
            no_sandbox: self.no_sandbox,
            python: self.python.clone(),
            ..GenerateOptions::of(project, self.seed, self.budget)?
        })
    }

    fn deliver(
        &self,
        index: &Index,
        out: &Output,
        output: Option<&OutputFile>,
        file: &Generated,
        sources: usize,
    ) -> Result<()> {
        match output {
            _ if file.tests == 0 => {}
            Some(output) => output.write(&file.code)?,
            None if self.write => generate::write(index.project(), file)?,
            None if out.format == Format::Json => {}
            None => print(&(file.code.clone() + if sources > 1 { "\n" } else { "" }))?,
        }
        tell(summary(file, self.write).trim_end());
        Ok(())
    }
}

fn summary(file: &Generated, is_written: bool) -> String {
    let Generated { source, tests, assertions, mocks, coverage, mutation, .. } = file;
    let mut text = match tests {
        0 if file.skipped.is_empty() => return format!("{source}: nothing to call"),
        0 => format!("{source}: no tests\n"),
        _ => format!(
            "{source}: {}, {}, {}; {}% of lines, {}% of branches, {} of {} mutants killed\n",
            counted(*tests, "test"),
            counted(*assertions, "assertion"),
            counted(*mocks, "mock"),
            coverage.line,
            coverage.branch,
            mutation.killed,
            mutation.mutants
        ),
    };
    let notes = [
        (is_written && *tests > 0, format!("Wrote {}.", file.path)),
        (
            file.dropped > 0,
            format!("Left out {} that {} did not pass in every twin of the project.", file.dropped, file.framework),
        ),
        (file.out_of_time, "The time budget ended the search, so another run may differ.".into()),
        (
            file.similarity == Some(Mode::Lexical),
            "Similar code was found by words alone; `aqe code index` adds vectors.".into(),
        ),
    ];
    notes.iter().filter(|(holds, _)| *holds).for_each(|(_, note)| text += &format!("{note}\n"));
    text + &section("Skipped", file.skipped.iter().map(|skipped| format!("{}: {}", skipped.id, skipped.reason)))
        + &section(
            "Suspected bugs",
            file.suspects.iter().map(|suspect| format!("{}: {} gives {}", suspect.id, suspect.call, suspect.error)),
        )
        + &file.explanation.as_ref().map_or(String::new(), explanation_text)
}

fn explanation_text(Explanation { uncovered, time }: &Explanation) -> String {
    let branch = |UncoveredBranch { id, line, condition, branch, closest, reason }: &UncoveredBranch| {
        let wanted = if branch.is_empty() { String::new() } else { format!(" (when {branch})") };
        let closest = closest.as_ref().map_or(String::new(), |input| format!("\n    Closest: {input}"));
        format!("{id}, line {line}: {condition}{wanted}{closest}\n    Why: {reason}")
    };
    section("Uncovered branches", uncovered.iter().map(branch))
        + &section("Time", time.iter().map(|stage| format!("{}: {:.1} s", stage.stage, stage.seconds)))
}
