//! Runs the project's pytest on one file of a twin, under a shim.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use serde_json::{Value as Json, json};

use super::Python;
use crate::error::Result;
use crate::experiment::workspace::Surroundings;
use crate::generate::plan::TestFile;
use crate::generate::runtime::{TestOutcome, Verdict};
use crate::paths;
use crate::process::{self, OnViolation};
use crate::project::python::{PYTEST_FILES, pytest_option};
use crate::project::read_text;
use crate::shims::merged;

const VERIFY_LIMIT: Duration = Duration::from_secs(180);

impl Python<'_> {
    pub(super) fn run_tests(&self, file: &TestFile, around: &Surroundings) -> Result<Verdict> {
        let workspace = self.workspace;
        let (report, journal) = (workspace.path(&format!("verified-{}", around.variant)), workspace.journal(around));
        [&report, &journal].into_iter().for_each(|old| _ = std::fs::remove_file(old));
        let settings = json!({"order": around.variant, "report": report});
        let command = self.command("verify", &self.place(&file.code, around)?, settings, around)?;
        let sandbox = workspace.guarded_sandbox(&self.interpreter.folders, OnViolation::Kill, around);
        let finished = process::run(command, sandbox.as_ref(), VERIFY_LIMIT)?;
        let marks = read_text(&report).unwrap_or_default();
        let refused = read_text(&journal).unwrap_or_default().replace(&*workspace.scratch().to_string_lossy(), "");
        let (refused, has_run) = (refused.lines().next(), marks.contains(|mark| mark != '?'));
        // `aqe_verify.py` writes the marks. Where one test ended the process, the rest have their turn in the next round.
        let outcome = |mark: char| match mark {
            '+' => TestOutcome::Passed,
            '?' if marks.contains('>') => TestOutcome::Passed,
            '!' => TestOutcome::Harmful,
            '>' if refused.is_some() => TestOutcome::Harmful,
            '~' => TestOutcome::Leaking,
            _ => TestOutcome::Failed,
        };
        Ok(match refused {
            _ if has_run => Verdict::Ran(marks.chars().map(outcome).collect()),
            Some(what) => Verdict::Unsafe(what.into()),
            None => Verdict::NotRun(finished.last_lines(12)),
        })
    }

    /// Puts a test file into the twin. The hostile one is there already, and any other is made here.
    pub(super) fn place(&self, code: &str, around: &Surroundings) -> Result<PathBuf> {
        match around.decoys {
            Some(_) => self.workspace.write(&format!("{}/{}", around.checkout, self.test_path), code),
            None => self.workspace.mirror(&around.checkout, &self.test_path, code),
        }
    }

    pub(super) fn command(&self, shim: &str, test: &Path, settings: Json, around: &Surroundings) -> Result<Command> {
        let (workspace, variant) = (self.workspace, around.variant);
        let mut arguments: Vec<String> =
            ["-q", "--tb=short", "--assert=plain", "-p", "no:cacheprovider", "-o", "addopts=", "-o", "log_file="]
                .map(String::from)
                .into();
        arguments.extend(self.project_options());
        arguments.extend([
            format!("--basetemp={}", workspace.path(&format!("pytest/{shim}-{variant}")).display()),
            test.display().to_string(),
        ]);
        arguments.extend((shim == "probe").then(|| "--capture=no".into()));
        // The links of a plain twin lead back to the project, while the hostile one has copies.
        let code_root = if around.decoys.is_some() { workspace.path(&around.checkout) } else { workspace.root.clone() };
        let mut settings = merged(workspace.places(around), settings);
        settings["application_fixture"] = json!(self.setup.application_fixture());
        settings["arguments"] = arguments.into();
        settings["target"] = json!(code_root.join(&self.source.path));
        settings["python_root"] = json!(code_root.join(&self.setup.root));
        let mut command = workspace.command(&self.interpreter.executable, around);
        command
            .arg(workspace.path(&format!("shims/aqe_{shim}.py")))
            .arg(workspace.write(&format!("{shim}-{variant}.json"), &settings.to_string())?);
        let package = self.project.nearest(paths::parent(&self.test_path), &PYTEST_FILES).unwrap_or_default();
        command.current_dir(workspace.path(&around.checkout).join(package));
        command.envs([
            ("PYTHONDONTWRITEBYTECODE", "1"),
            ("PYTEST_TIMEOUT", "0"),
            ("PYTHONHASHSEED", &(variant + 1 + 2 * u32::from(shim == "verify")).to_string()),
        ]);
        command.envs(self.interpreter.variables.iter().map(|(name, value)| (name, value)));
        Ok(command)
    }

    /// Those of the project's `addopts` that decide how its code is loaded.
    fn project_options(&self) -> Vec<String> {
        let files = paths::ancestors(&self.test_path)
            .flat_map(|folder| PYTEST_FILES.map(|name| (name, self.project.root().join(folder).join(name))));
        let mut listed = files.filter_map(|(name, path)| Some(pytest_option(name, &read_text(&path).ok()?, "addopts")));
        let words = listed.find(|words| !words.is_empty()).unwrap_or_default();
        let is_kept =
            |word: &str| ["-p", "--import-mode", "--ds", "--dc"].contains(&word.split('=').next().unwrap_or_default());
        let kept = words
            .iter()
            .enumerate()
            .filter(|(at, word)| is_kept(word) || (*at > 0 && is_kept(&words[at - 1]) && !words[at - 1].contains('=')));
        kept.map(|(_, word)| word.clone()).collect()
    }
}
