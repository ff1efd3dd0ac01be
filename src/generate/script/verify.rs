//! Runs a generated file under the project's own jest, vitest or mocha, in a mirror of the project.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use serde_json::{Value as Json, json};

use super::Script;
use super::framework::Launch;
use super::literal::string;
use crate::error::Result;
use crate::experiment::workspace::Surroundings;
use crate::generate::plan::TestFile;
use crate::generate::runtime::{TestOutcome, Verdict};
use crate::paths;
use crate::process::{self, OnViolation};
use crate::project::{Framework, read_text};

const LIMIT: Duration = Duration::from_secs(180);
/// ts-jest colours its diagnostics whatever it is told.
static COLOURS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\x1b\[[\d;]*m").expect("valid"));
/// Tells `verify.cjs` when the file is loaded and when each test is over. It is a text, out of a type checker's sight.
const MARKS: &str = r#"
    const marks = process.getBuiltinModule("node:fs")._aqe;
    const { afterEach, afterAll = globalThis.after, expect } = framework ?? globalThis;
    marks.begin();
    afterEach(function () {
        marks.finish(this?.currentTest?.fullTitle() ?? expect.getState().currentTestName.replaceAll(" > ", " "));
    });
    afterAll(() => marks.end());"#;

impl Script<'_> {
    pub(super) fn run_framework(&self, file: &TestFile, around: &Surroundings) -> Result<Verdict> {
        let (workspace, folder) = (self.workspace, paths::parent(&self.source.path));
        let mut helpers = ["sinon", "esmock"].into_iter().filter(|name| file.code.contains(&format!("\"{name}\"")));
        helpers.try_for_each(|package| self.project.require(folder, package).map(drop))?;
        if around.decoys.is_none() {
            workspace.copy(&around.checkout)?;
        }
        let (report, journal) = (workspace.path(&format!("report-{}.json", around.variant)), workspace.journal(around));
        let [ended, loading] =
            ["ended", "loading"].map(|stage| PathBuf::from(format!("{}-{stage}", journal.display())));
        [&report, &journal, &ended, &loading].into_iter().for_each(|old| _ = std::fs::remove_file(old));
        let mut settings = workspace.places(around);
        settings["modules"] = self.setup.graph.keys().cloned().collect();
        let command = self.framework_command(Launch {
            around,
            code: &(file.code.clone() + &self.marks()),
            preload: "verify.cjs",
            settings,
            flags: self.verifying_flags(&report, around)?,
            node_flags: "",
        })?;
        let sandbox = workspace.guarded_sandbox(&self.node.folders, OnViolation::Refuse, around);
        let finished = process::run(command, sandbox.as_ref(), LIMIT)?;
        if let Ok(attempts) = read_text(&loading) {
            let first = attempts.lines().next().unwrap_or_default();
            return Ok(Verdict::Unsafe(first.trim_matches('"').replace('#', ".").trim().into()));
        }
        let harmful = harmful_titles(&read_text(&ended).or_else(|_| read_text(&journal)).unwrap_or_default());
        let report: Json =
            read_text(&report).ok().and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default();
        let passed = passed_titles(&report);
        let results = report["testResults"][0]["assertionResults"].as_array().into_iter().flatten();
        for failed in results.filter(|result| result["status"] == "failed") {
            tracing::debug!(test = %failed["fullName"], said = %failed["failureMessages"][0], "a written test has failed");
        }
        let ill_typed = ill_typed_tests(
            file,
            &COLOURS.replace_all(report["testResults"][0]["message"].as_str().unwrap_or_default(), ""),
        );
        if ill_typed.contains(&true) && passed.is_empty() {
            // The others get their turn once these are gone.
            let outcome = |is_ill_typed| if is_ill_typed { TestOutcome::Failed } else { TestOutcome::Passed };
            return Ok(Verdict::Ran(ill_typed.into_iter().map(outcome).collect()));
        }
        let said = report["testResults"][0]["message"]
            .as_str()
            .filter(|message| !message.is_empty())
            .map(|message| message.lines().take(12).collect::<Vec<_>>().join("\n"));
        let is_unseen = report["testResults"].as_array().is_some_and(Vec::is_empty);
        let said = said
            .or(is_unseen.then(|| self.settings_leave_out_tests()))
            .or_else(|| self.unseen_test_file(&finished.output));
        let has_run =
            report["numTotalTests"].as_u64().or(report["stats"]["tests"].as_u64()).is_some_and(|count| count > 0);
        Ok(if has_run {
            let outcome = |title: &String| match passed.contains(title) {
                _ if harmful.contains(&title.replace(" > ", " ")) => TestOutcome::Harmful,
                true => TestOutcome::Passed,
                false => TestOutcome::Failed,
            };
            Verdict::Ran(file.titles.iter().map(outcome).collect())
        } else {
            Verdict::NotRun(COLOURS.replace_all(&said.unwrap_or_else(|| finished.last_lines(12)), "").into())
        })
    }

    fn verifying_flags(&self, report: &Path, around: &Surroundings) -> Result<Vec<String>> {
        let (report, is_shuffled) = (report.display(), around.variant.is_multiple_of(2));
        let (mut flags, shuffling): (_, &[&str]) = match self.setup.framework {
            Framework::Jest => (
                vec!["--json".into(), format!("--outputFile={report}")],
                if self.setup.is_jest_before([29, 5]) { &[] } else { &["--randomize", "--seed=7"] },
            ),
            Framework::Vitest => (
                vec!["--reporter=json".into(), format!("--outputFile={report}")],
                &["--sequence.shuffle.tests", "--sequence.seed=7"],
            ),
            _ => {
                let reporter = self.workspace.path("shims/mocha-report.cjs");
                let mut flags =
                    vec![format!("--reporter={}", reporter.display()), format!("--reporter-option=output={report}")];
                if around.decoys.is_some() {
                    flags.push(format!("--require={}", self.earlier_test(around)?.display()));
                }
                (flags, &[])
            }
        };
        flags.extend(shuffling.iter().filter(|_| is_shuffled).map(|flag| flag.to_string()));
        Ok(flags)
    }

    fn marks(&self) -> String {
        let (import, framework) = match self.setup.framework {
            Framework::Vitest => ("import * as _aqeFramework from \"vitest\";", "_aqeFramework"),
            Framework::Jest if self.setup.is_esm => {
                ("import * as _aqeFramework from \"@jest/globals\";", "_aqeFramework")
            }
            _ => ("", ""),
        };
        format!("\n{import}\nnew Function(\"framework\", {})({framework});\n", json!(MARKS))
    }

    /// mocha's files share their modules, so one of the user's may have loaded ours among the user's own settings.
    fn earlier_test(&self, around: &Surroundings) -> Result<PathBuf> {
        let source = json!(self.workspace.path(&around.checkout).join(&self.source.path));
        let code = format!(
            "import fs from 'node:fs';\nimport {{ pathToFileURL }} from 'node:url';\nfs._aqe.guard.armed = false;\n\
             await import(pathToFileURL({source})).catch(() => {{}});\nfs._aqe.guard.armed = true;\n"
        );
        self.workspace.write("shims/earlier-test.mjs", &code)
    }
}

/// For each test, whether the type checker has found an error in it.
fn ill_typed_tests(file: &TestFile, diagnostics: &str) -> Vec<bool> {
    static ERROR: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?:test|spec)\.[cm]?tsx?:(\d+):\d+ - error TS").expect("valid"));
    let lines: Vec<&str> = file.code.lines().map(str::trim_start).collect();
    let mut found = vec![false; file.titles.len()];
    for line in ERROR.captures_iter(diagnostics).filter_map(|error| error[1].parse::<usize>().ok()) {
        let nearest =
            |start| lines.iter().take(line).rfind(|text| text.starts_with(start)).copied().unwrap_or_default();
        let (suite, test) = (nearest("describe("), nearest("it("));
        for (title, is_ill_typed) in file.titles.iter().zip(&mut found) {
            let mut cuts = title.match_indices(' ').map(|(at, _)| (string(&title[..at]), string(&title[at + 1..])));
            *is_ill_typed |= cuts.any(|(subject, rest)| suite.contains(&subject) && test.contains(&rest));
        }
    }
    found
}

/// The journal has a line for each attempt, and after those one with the title of the test that made them.
fn harmful_titles(journal: &str) -> Vec<String> {
    let (mut harmful, mut has_attempt) = (Vec::new(), false);
    for line in journal.lines() {
        match serde_json::from_str::<Json>(line).unwrap_or_default()["title"].as_str() {
            Some(title) => harmful.extend(std::mem::take(&mut has_attempt).then(|| title.trim().replace(" > ", " "))),
            None => has_attempt = true,
        }
    }
    harmful
}

fn passed_titles(report: &Json) -> Vec<String> {
    let listed = |list: &Json| list.as_array().cloned().unwrap_or_default();
    let by_jest =
        listed(&report["testResults"][0]["assertionResults"]).into_iter().filter(|test| test["status"] == "passed");
    by_jest
        .chain(listed(&report["passes"]))
        .filter_map(|test| Some(test["fullName"].as_str().or(test["fullTitle"].as_str())?.trim().to_owned()))
        .collect()
}
