//! The command lines and settings of the frameworks that run on Node.

use std::path::Path;
use std::process::Command;

use serde_json::{Value as Json, json};

use super::{Adapter, Job, Task, TestId, escaped};
use crate::error::Result;
use crate::project::Framework;

/// The system limits an argument's length. With more names than fit, their whole files run.
const MAX_NAMES_BYTES: usize = 50_000;

impl Adapter<'_> {
    pub(super) fn script_settings(&self, job: &Job, workers: Option<usize>, coverage: &Path) -> Json {
        let whole = |path: &String| self.project.root().join(path);
        let mut options = json!({"coverage": {"enabled": false}});
        if let Some((tool, _)) = self.coverage_tool().filter(|_| job.with_coverage) {
            let provider = tool.rsplit('-').next();
            options["coverage"] = json!({"enabled": true, "provider": provider, "reporter": ["lcovonly"], "reportsDirectory": coverage.join("0"), "reportOnFailure": true});
        }
        workers.inspect(|&count| options["maxWorkers"] = count.into());
        self.imposed_timeout("testTimeout").inspect(|&limit| options["testTimeout"] = limit.into());
        if self.stage.framework == Framework::Mocha {
            options = json!({"skipped": job.skipped.iter().map(|(file, name)| format!("{} {name}", whole(file).display())).collect::<Vec<_>>()});
        }
        let files = job.files.as_ref().map(|files| files.iter().map(whole).collect::<Vec<_>>());
        json!({"files": files, "pattern": self.pattern(job), "listsFiles": job.task == Task::ListFiles, "options": options})
    }

    fn imposed_timeout(&self, setting: &str) -> Option<u64> {
        (self.options.timeout.is_some() || !self.settings_mention(setting)).then(|| self.timeout().as_millis() as u64)
    }

    /// A JavaScript expression for the names of the tests that are to run.
    fn pattern(&self, job: &Job) -> String {
        let any_of = |names: Vec<&str>| names.into_iter().map(escaped).collect::<Vec<_>>().join("|");
        let is_playwright = self.stage.framework == Framework::Playwright;
        // Playwright matches against the project and file too, and without the project's name in brackets.
        let exactly = |tests: &[TestId]| match is_playwright {
            true => format!(
                ".*(?:{})",
                any_of(tests.iter().map(|it| it.1.rsplit_once(" [").map_or(it.1.as_str(), |it| it.0)).collect())
            ),
            false => format!("(?:{})$", any_of(tests.iter().map(|it| it.1.as_str()).collect())),
        };
        let conditions = [
            job.filter.as_ref().map(|filter| format!("(?=[^]*?(?:{filter}))")),
            (!self.options.tags.is_empty()).then(|| {
                format!(
                    "(?=[^]*@(?:{})(?![\\w-]))",
                    any_of(self.options.tags.iter().map(|it| it.trim_start_matches('@')).collect())
                )
            }),
            (!job.only.is_empty() && !job.in_order)
                .then(|| format!("(?={})", exactly(&job.only)))
                .filter(|it| it.len() < MAX_NAMES_BYTES),
            (!job.skipped.is_empty() && self.stage.framework != Framework::Mocha)
                .then(|| format!("(?!{})", exactly(&job.skipped))),
        ];
        let pattern: String = conditions.into_iter().flatten().collect();
        if pattern.is_empty() { pattern } else { format!("^{pattern}") }
    }

    pub(super) fn node(&self, job: &Job, workers: Option<usize>, coverage: &Path) -> Result<Command> {
        let (framework, mut command) = (self.stage.framework, Command::new("node"));
        let program = self.project.program(&self.stage.folder, framework)?;
        let files: Vec<String> =
            job.files.iter().flatten().map(|path| self.project.root().join(path).display().to_string()).collect();
        match framework {
            Framework::Vitest => _ = command.arg(self.shim("vitest.cjs")),
            Framework::Jest => self.jest(command.arg(program), job, workers, coverage, &files),
            Framework::Mocha => {
                if let Some((tool, _)) = self.coverage_tool().filter(|_| job.with_coverage) {
                    command.arg(self.project.require(&self.stage.folder, tool)?.join(format!("bin/{tool}.js")));
                    command.args(["--reporter=lcovonly", "--check-coverage=false"]);
                    command.arg(format!("--report-dir={}", coverage.display()));
                    command.arg(format!("--temp-directory={}", coverage.join("raw").display())).arg("node");
                }
                command.arg(program).args(self.script_arguments());
                command.arg(format!("--require={}", self.shim("mocha-loader.cjs")));
                command.arg(format!("--reporter={}", self.shim("mocha.cjs")));
                command.args(["--exit", "--parallel=false", "--bail=false", "--watch=false"]).args(files.first());
                command.args(self.imposed_timeout("timeout").map(|limit| format!("--timeout={limit}")));
            }
            Framework::Playwright => {
                let pattern = self.pattern(job);
                command.arg(program).args(["test", "--pass-with-no-tests"]);
                command.arg(format!("--reporter={}", self.shim("playwright.cjs")));
                command.args((job.task == Task::ListTests).then_some("--list"));
                command.args(workers.map(|count| format!("--workers={count}")));
                command.args(self.imposed_timeout("timeout").map(|limit| format!("--timeout={limit}")));
                command.args((!pattern.is_empty()).then(|| format!("--grep=/{pattern}/")));
                command.args(files.iter().map(|file| escaped(file)));
            }
            Framework::Cypress | Framework::Pytest => {
                command.arg(program).arg("run").arg(format!("--reporter={}", self.shim("mocha.cjs")));
                command.args(job.files.is_some().then(|| format!("--spec={}", files.join(","))));
            }
        }
        Ok(command)
    }

    fn jest(&self, command: &mut Command, job: &Job, workers: Option<usize>, coverage: &Path, files: &[String]) {
        let manifest = self.project.manifest(&self.stage.folder);
        if manifest["type"] == "module"
            || manifest["scripts"]["test"].as_str().is_some_and(|it| it.contains("vm-modules"))
        {
            let known = std::env::var("NODE_OPTIONS").unwrap_or_default();
            command.env("NODE_OPTIONS", format!("{known} --experimental-vm-modules"));
        }
        let is_kept = |word: &String| workers.is_none() || !matches!(word.as_str(), "-i" | "--runInBand");
        command.args(self.script_arguments().into_iter().filter(is_kept));
        if job.task == Task::ListFiles {
            command.args(["--listTests", "--json"]).arg(format!("--outputFile={}", self.shim("files.json")));
        }
        command.arg(format!("--reporters={}", self.shim("jest.cjs"))).arg(format!("--coverage={}", job.with_coverage));
        command.arg(format!("--coverageDirectory={}", coverage.display()));
        command.args(["--coverageReporters=lcovonly", "--coverageThreshold={}"]);
        command.args(["--bail=0", "--verbose=false", "--passWithNoTests"]);
        command.args(self.options.confinement.is_some().then_some("--watchman=false"));
        command.args(workers.map(|count| format!("--maxWorkers={count}")));
        command.args(self.imposed_timeout("testTimeout").map(|limit| format!("--testTimeout={limit}")));
        let pattern = if job.task == Task::ListTests { "^(?!)".into() } else { self.pattern(job) };
        command.args((!pattern.is_empty()).then(|| format!("--testNamePattern={pattern}")));
        command.args(job.files.is_some().then_some("--runTestsByPath")).args(files);
    }

    fn shim(&self, name: &str) -> String {
        self.scratch.path().join(name).display().to_string()
    }

    /// What the package's test script passes to the framework, as far as it says how tests are found and loaded.
    pub(super) fn script_arguments(&self) -> Vec<String> {
        let (manifest, name) = (self.project.manifest(&self.stage.folder), self.stage.framework.to_string());
        let words = manifest["scripts"]["test"].as_str().unwrap_or_default().split_whitespace();
        let mut words = words
            .skip_while(|word| crate::paths::file_name(word).trim_end_matches(".js") != name)
            .skip(1)
            .take_while(|word| !word.starts_with(['&', '|', ';', '>']));
        let mut kept = Vec::new();
        while let Some(word) = words.next() {
            match word {
                "--reporter" | "-R" | "--reporters" => _ = words.next(),
                "--bail" | "-b" | "--parallel" | "-p" | "--watch" | "--watchAll" | "--coverage" => {}
                _ if word.starts_with("--reporter") => {}
                _ => kept.push(word.trim_matches(['"', '\'']).to_owned()),
            }
        }
        kept
    }
}
