//! Runs a generated file under the project's own jest, vitest or mocha, in a mirror of the project.

use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Value as Json, json};

use super::Script;
use crate::error::Result;
use crate::experiment::workspace::Surroundings;
use crate::generate::plan::TestFile;
use crate::generate::runtime::{TestOutcome, Verdict};
use crate::paths;
use crate::process::{self, OnViolation};
use crate::project::{Framework, read_text};

const LIMIT: Duration = Duration::from_secs(180);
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
        let (workspace, framework, folder) = (self.workspace, self.setup.framework, paths::parent(&self.source.path));
        let helpers = ["sinon", "esmock"].into_iter().filter(|it| file.code.contains(&format!("\"{it}\"")));
        let needs_tsx = framework == Framework::Mocha
            && (self.setup.is_typescript || (self.setup.has_imports && !self.setup.is_esm));
        let loader =
            ["tsx", "ts-node"].into_iter().find(|it| self.project.installed(folder, it).is_some()).unwrap_or("tsx");
        helpers
            .chain(needs_tsx.then_some(loader))
            .try_for_each(|package| self.project.require(folder, package).map(drop))?;
        let (mirror, variant) = (&around.checkout, around.variant);
        if around.decoys.is_none() {
            workspace.copy(mirror)?;
        }
        let test = workspace.write(&format!("{mirror}/{}", self.test_path), &(file.code.clone() + &self.marks()))?;
        let package = paths::ancestors(&self.test_path)
            .find(|it| self.project.frameworks_in(it).contains(&framework))
            .map(String::from);
        let package = package.or_else(|| self.project.nearest(folder, &["package.json"])).unwrap_or_default();
        let (report, journal) = (workspace.path(&format!("report-{variant}.json")), workspace.journal(around));
        let [ended, loading] =
            ["ended", "loading"].map(|stage| PathBuf::from(format!("{}-{stage}", journal.display())));
        [&report, &journal, &ended, &loading].into_iter().for_each(|old| _ = std::fs::remove_file(old));
        let mut settings = workspace.places(around);
        settings["modules"] = self.setup.graph.keys().cloned().collect();
        let mut command = self.node_command(around);
        let (test, report_path, is_shuffled) =
            (test.display().to_string(), report.display(), variant.is_multiple_of(2));
        let mut arguments: Vec<String> = match framework {
            Framework::Jest => vec![
                format!("--outputFile={report_path}"),
                format!("--cacheDirectory={}", workspace.path("tmp/jest").display()),
            ],
            Framework::Vitest => vec!["run".into(), format!("--outputFile={report_path}")],
            _ => vec![
                format!("--reporter={}", workspace.path("shims/mocha-report.cjs").display()),
                format!("--reporter-option=output={report_path}"),
            ],
        };
        let flags = match (framework, is_shuffled) {
            (Framework::Jest, _) => {
                "--json --runInBand --ci --coverage=false --watchman=false --forceExit --runTestsByPath"
            }
            (Framework::Vitest, false) => "--reporter=json --coverage.enabled=false --cache=false",
            (Framework::Vitest, true) => {
                "--reporter=json --coverage.enabled=false --cache=false --sequence.shuffle.tests --sequence.seed=7"
            }
            _ => "--exit --no-config --no-package",
        };
        arguments.extend(
            (framework == Framework::Jest && is_shuffled && !self.setup.is_jest_before([29, 5]))
                .then(|| ["--randomize".into(), "--seed=7".into()])
                .into_iter()
                .flatten(),
        );
        arguments.extend(
            needs_tsx.then(|| if loader == "tsx" { "--import=tsx" } else { "--require=ts-node/register" }.into()),
        );
        if framework == Framework::Mocha && around.decoys.is_some() {
            arguments.push(format!("--require={}", self.earlier_test(around)?.display()));
        }
        arguments.extend(flags.split(' ').map(String::from).chain([test]));
        let preload = json!(workspace.path("shims/verify.cjs"));
        let modules = if framework == Framework::Jest && self.setup.is_esm { " --experimental-vm-modules" } else { "" };
        command
            .arg(self.project.program(folder, framework)?)
            .args(arguments)
            .current_dir(workspace.path(mirror).join(package));
        command.env("NODE_OPTIONS", format!("--require={preload}{modules}")).envs([
            ("CI", "1"),
            ("NO_COLOR", "1"),
            ("TSX_DISABLE_CACHE", "1"),
        ]);
        command.env("AQE_VERIFY", workspace.write(&format!("verify-{variant}.json"), &settings.to_string())?);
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
        let said = report["testResults"][0]["message"]
            .as_str()
            .filter(|it| !it.is_empty())
            .map(|it| it.lines().take(12).collect::<Vec<_>>().join("\n"));
        let is_unseen =
            report["testResults"].as_array().is_some_and(Vec::is_empty) || finished.output.contains("No tests found");
        let said = said.or(is_unseen
            .then(|| format!("its settings do not take in {}; name a path that they do with -o", self.test_path)));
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
            Verdict::NotRun(said.unwrap_or_else(|| finished.last_lines(12)))
        })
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
