//! Runs a generated file under the project's own jest, vitest or mocha, in a mirror of the project.

use std::time::Duration;

use serde_json::{Value as Json, json};

use super::Script;
use crate::error::Result;
use crate::generate::plan::TestFile;
use crate::paths;
use crate::process::{self, Conduct};
use crate::project::{Framework, read_text};

const LIMIT: Duration = Duration::from_secs(180);

impl Script<'_> {
    pub(super) fn run_framework(&self, file: &TestFile, variant: u32) -> Result<Result<Vec<bool>, String>> {
        let (workspace, framework, folder) = (self.workspace, self.setup.framework, paths::parent(&self.source.path));
        let helpers = ["sinon", "esmock"].into_iter().filter(|it| file.code.contains(&format!("\"{it}\"")));
        let needs_tsx = framework == Framework::Mocha
            && (self.setup.is_typescript || (self.setup.has_imports && !self.setup.is_esm));
        let loader =
            ["tsx", "ts-node"].into_iter().find(|it| self.project.installed(folder, it).is_some()).unwrap_or("tsx");
        helpers
            .chain(needs_tsx.then_some(loader))
            .try_for_each(|package| self.project.require(folder, package).map(drop))?;
        let mirror = format!("checkout-{variant}");
        let test = workspace.copy(&mirror, &self.test_path, &file.code)?;
        let package = paths::ancestors(&self.test_path)
            .find(|it| self.project.frameworks_in(it).contains(&framework))
            .map(String::from);
        let package = package.or_else(|| self.project.nearest(folder, &["package.json"])).unwrap_or_default();
        let [report, attempts] = ["report", "attempts"].map(|name| workspace.path(&format!("{name}-{variant}.json")));
        let mut settings = workspace.places(&mirror);
        (settings["source"], settings["attempts"]) = (json!(self.source.path), json!(attempts));
        let mut command = workspace.command(&self.node, variant);
        let (test, report_path, is_shuffled) =
            (test.display().to_string(), report.display(), variant.is_multiple_of(2));
        let mut arguments: Vec<String> = match framework {
            Framework::Jest => vec![
                format!("--outputFile={report_path}"),
                format!("--cacheDirectory={}", workspace.path("tmp/jest").display()),
            ],
            Framework::Vitest => vec!["run".into(), format!("--outputFile={report_path}")],
            _ => vec![format!("--reporter-option=output={report_path}")],
        };
        let flags = match (framework, is_shuffled) {
            (Framework::Jest, _) => {
                "--json --runInBand --ci --coverage=false --watchman=false --forceExit --runTestsByPath"
            }
            (Framework::Vitest, false) => "--reporter=json --coverage.enabled=false --cache=false",
            (Framework::Vitest, true) => {
                "--reporter=json --coverage.enabled=false --cache=false --sequence.shuffle.tests --sequence.seed=7"
            }
            _ => "--reporter=json --exit --no-config --no-package",
        };
        arguments.extend(
            (framework == Framework::Jest && is_shuffled)
                .then(|| ["--randomize".into(), "--seed=7".into()])
                .into_iter()
                .flatten(),
        );
        arguments.extend(
            needs_tsx.then(|| if loader == "tsx" { "--import=tsx" } else { "--require=ts-node/register" }.into()),
        );
        arguments.extend(flags.split(' ').map(String::from).chain([test]));
        let preload = json!(workspace.path("shims/verify.cjs"));
        let modules = if framework == Framework::Jest && self.setup.is_esm { " --experimental-vm-modules" } else { "" };
        command
            .arg(self.project.program(folder, framework)?)
            .args(arguments)
            .current_dir(workspace.path(&mirror).join(package));
        command.env("NODE_OPTIONS", format!("--require={preload}{modules}")).envs([
            ("CI", "1"),
            ("NO_COLOR", "1"),
            ("TSX_DISABLE_CACHE", "1"),
        ]);
        command.env("AQE_VERIFY", workspace.write(&format!("verify-{variant}.json"), &settings.to_string())?);
        let finished = process::run(command, workspace.sandbox(&self.tools, Conduct::Lenient).as_ref(), LIMIT)?;
        if let Ok(attempted) = read_text(&attempts) {
            return Ok(Err(format!(
                "its mocks do not keep the code from {}",
                attempted.lines().next().unwrap_or_default()
            )));
        }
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
            Ok(file.titles.iter().map(|title| passed.contains(title)).collect())
        } else {
            Err(said.unwrap_or_else(|| finished.last_lines(12)))
        })
    }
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
