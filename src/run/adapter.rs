//! The command that makes each framework do a job, with aqe's reporter.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use serde_json::{Value as Json, json};

use super::RunOptions;
use super::plan::Stage;
use crate::error::{Error, IoContext, Result};
use crate::process::{self, Scratch};
use crate::project::python::{PYTEST_FILES, interpreter, pytest_option};
use crate::project::{Framework, Project, read_text};

macro_rules! reporters {
    ($($name:literal),+) => { [$(($name, include_str!(concat!("../../shims/reporters/", $name)))),+] };
}
const REPORTERS: [(&str, &str); 7] = reporters!(
    "channel.cjs",
    "jest.cjs",
    "mocha.cjs",
    "mocha-loader.cjs",
    "playwright.cjs",
    "vitest.cjs",
    "vitest-setup.mjs"
);
const RUNNER: (&str, &str) = ("aqe_runner.py", include_str!("../../shims/python/aqe_runner.py"));
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
const INSTALL_LIMIT: Duration = Duration::from_secs(900);

/// A file and a test's name in it.
pub type TestId = (String, String);

/// What one start of a framework is to do.
#[derive(Debug, Default, Clone)]
pub struct Job {
    /// `None` for all that the framework collects.
    pub files: Option<Vec<String>>,
    pub filter: Option<String>,
    /// If any, only these are of interest.
    pub only: Vec<TestId>,
    /// Whether what the framework runs before those must run too.
    pub in_order: bool,
    pub skipped: Vec<TestId>,
    pub is_serial: bool,
    pub with_coverage: bool,
    pub task: Task,
}

#[derive(Debug, Default, Clone, Copy, PartialEq)]
pub enum Task {
    #[default]
    Run,
    ListTests,
    ListFiles,
}

pub struct Adapter<'a> {
    pub project: &'a Project,
    pub stage: &'a Stage,
    pub options: &'a RunOptions,
    pub sources: &'a [String],
    pub durations: &'a BTreeMap<String, f64>,
    pub scratch: Scratch,
}

impl Adapter<'_> {
    pub fn folder(&self) -> PathBuf {
        self.project.root().join(&self.stage.folder)
    }

    pub fn prepare(&self) -> Result<()> {
        let (framework, folder) = (self.stage.framework, &self.stage.folder);
        let shims = if framework == Framework::Pytest { std::slice::from_ref(&RUNNER) } else { &REPORTERS };
        shims.iter().try_for_each(|(name, text)| {
            std::fs::write(self.scratch.path().join(name), text).cannot("write to", self.scratch.path())
        })?;
        match framework {
            Framework::Pytest => Ok(()),
            _ if self.project.installed(folder, &framework.package()).is_some() => Ok(()),
            _ => self.install(&framework.package()),
        }
    }

    /// Installs a package if that was asked for, and else says how to.
    pub fn install(&self, package: &str) -> Result<()> {
        let words: Vec<String> = match self.stage.framework {
            Framework::Pytest if self.folder().join("uv.lock").exists() => {
                ["uv", "add", "--dev", package].map(String::from).into()
            }
            Framework::Pytest if self.folder().join("poetry.lock").exists() => {
                ["poetry", "add", "--group=dev", package].map(String::from).into()
            }
            Framework::Pytest => {
                [&self.python()?.to_string_lossy(), "-m", "pip", "install", package].map(String::from).into()
            }
            _ => self.project.install_command(&self.stage.folder, package).split(' ').map(String::from).collect(),
        };
        if !self.options.install {
            return Err(Error::Infrastructure(format!(
                "{package} is not installed; run `{}`, or pass --install",
                words.join(" ")
            )));
        }
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).current_dir(self.folder());
        let finished = process::run(command, None, INSTALL_LIMIT)?;
        if finished.succeeded() {
            Ok(())
        } else {
            Err(Error::Infrastructure(format!("`{}` failed: {}", words.join(" "), finished.last_lines(5))))
        }
    }

    fn python(&self) -> Result<PathBuf> {
        interpreter(self.options.python.as_deref(), &self.folder())
    }

    /// The package that measures a script framework's coverage, and whether it is there.
    pub fn coverage_tool(&self) -> Option<(&'static str, bool)> {
        let tools: &[&str] = match self.stage.framework {
            Framework::Vitest if self.settings_mention("istanbul") => &["@vitest/coverage-istanbul"],
            Framework::Vitest => &["@vitest/coverage-v8", "@vitest/coverage-istanbul"],
            Framework::Mocha if self.project.manifest(&self.stage.folder)["devDependencies"].get("nyc").is_some() => {
                &["nyc", "c8"]
            }
            Framework::Mocha => &["c8", "nyc"],
            _ => return None,
        };
        Some(
            tools
                .iter()
                .find(|it| self.project.installed(&self.stage.folder, it).is_some())
                .map_or((tools[0], false), |it| (it, true)),
        )
    }

    /// Whether the project has a setting of its own by that name.
    pub fn settings_mention(&self, word: &str) -> bool {
        let (framework, manifest) = (self.stage.framework, self.project.manifest(&self.stage.folder));
        let is_settings = |name: &str| match framework {
            Framework::Pytest => PYTEST_FILES.contains(&name),
            _ => {
                name.starts_with(&framework.config_stem())
                    || (framework == Framework::Vitest && name.starts_with("vite.config"))
            }
        };
        let files = std::fs::read_dir(self.folder())
            .into_iter()
            .flatten()
            .flatten()
            .filter(|it| is_settings(&it.file_name().to_string_lossy()));
        let mut texts = files
            .filter_map(|it| read_text(&it.path()).ok())
            .chain([manifest[framework.to_string()].to_string(), self.script_arguments().join(" ")]);
        texts.any(|text| text.contains(word))
    }

    /// How long a test may take, unless it has a limit of its own.
    pub fn timeout(&self) -> Duration {
        self.options.timeout.unwrap_or(DEFAULT_TIMEOUT)
    }

    /// What the package's test script passes to the framework, as far as it says how tests are found and loaded.
    fn script_arguments(&self) -> Vec<String> {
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

    /// One for each process. Each ends with an `end` event in the file `events`.
    pub fn commands(&self, job: &Job, events: &Path, coverage: &Path) -> Result<Vec<Command>> {
        let workers = if job.is_serial { Some(1) } else { self.options.parallel };
        let is_python = self.stage.framework == Framework::Pytest;
        let mut settings = if is_python {
            self.pytest_settings(job, workers, coverage)
        } else {
            self.script_settings(job, workers, coverage)
        };
        (settings["events"], settings["dryRun"]) = (json!(events), json!(job.task == Task::ListTests));
        let path = events.with_extension("job");
        std::fs::write(&path, settings.to_string()).cannot("write", &path)?;
        // mocha's files share one process by design, so they are only split on request.
        let lanes = workers.filter(|_| self.stage.framework == Framework::Mocha && job.task == Task::Run).unwrap_or(1);
        let command = |lane| {
            let mut command = if is_python {
                Command::new(self.python()?)
            } else {
                self.node(job, workers, &coverage.join(format!("{lane}")))?
            };
            command.args(is_python.then(|| self.scratch.path().join(RUNNER.0))).current_dir(self.folder());
            command
                .env("AQE_JOB", &path)
                .env("AQE_LANE", format!("{lane}/{lanes}"))
                .env("NODE_ENV", std::env::var_os("NODE_ENV").unwrap_or("test".into()));
            command.envs(self.options.confinement.iter().flat_map(|it| it.variables.iter().cloned()));
            Ok(command)
        };
        (0..lanes).map(command).collect()
    }

    fn pytest_settings(&self, job: &Job, workers: Option<usize>, coverage: &Path) -> Json {
        let root = self.project.root();
        let is_here =
            |suite: &&String| crate::paths::is_within(suite, &self.stage.folder) && **suite != self.stage.folder;
        let is_python = |suite: &&String| {
            suite
                .split("::")
                .next()
                .is_some_and(|path| root.join(path).is_dir() || path.ends_with(".py") && root.join(path).exists())
        };
        let named: Vec<&String> = self.options.suites.iter().filter(is_here).filter(is_python).collect();
        let has_globs = self.options.suites.iter().any(|it| !root.join(it.split("::").next().unwrap_or(it)).exists());
        let mut arguments: Vec<String> =
            ["-qq", "--no-summary", "--continue-on-collection-errors", "--tb=short", "--maxfail=0", "--color=no"]
                .map(String::from)
                .into();
        arguments.extend(named.iter().filter(|_| !has_globs).map(|suite| root.join(suite).display().to_string()));
        let is_left_out = |path: &&String| {
            job.files.as_ref().is_some_and(|files| files.binary_search(path).is_err()) && !path.ends_with("__init__.py")
        };
        let addopts = PYTEST_FILES
            .iter()
            .flat_map(|name| pytest_option(name, &read_text(&self.folder().join(name)).unwrap_or_default(), "addopts"));
        json!({
            "root": root,
            "runId": self.scratch.path().file_name().map(|it| it.to_string_lossy()),
            "arguments": arguments,
            "ignored": self.sources.iter().filter(|it| it.ends_with(".py")).filter(is_left_out).collect::<Vec<_>>(),
            "filter": job.filter,
            "tags": self.options.tags,
            "only": job.only,
            "inOrder": job.in_order,
            "skipped": job.skipped,
            "workers": workers.unwrap_or_else(crate::cores),
            "fixesWorkers": workers.is_some(),
            "durations": self.durations,
            "coverage": job.with_coverage.then_some(coverage),
            "needsCoverage": self.options.coverage == Some(true),
            "sources": addopts.filter_map(|word| word.strip_prefix("--cov=").map(String::from)).collect::<Vec<_>>(),
        })
    }

    fn script_settings(&self, job: &Job, workers: Option<usize>, coverage: &Path) -> Json {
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
            (!job.only.is_empty() && !job.in_order).then(|| format!("(?={})", exactly(&job.only))),
            (!job.skipped.is_empty() && self.stage.framework != Framework::Mocha)
                .then(|| format!("(?!{})", exactly(&job.skipped))),
        ];
        let pattern: String = conditions.into_iter().flatten().collect();
        if pattern.is_empty() { pattern } else { format!("^{pattern}") }
    }

    fn node(&self, job: &Job, workers: Option<usize>, coverage: &Path) -> Result<Command> {
        let (framework, folder) = (self.stage.framework, &self.stage.folder);
        let shim = |name: &str| self.scratch.path().join(name).display().to_string();
        let (pattern, mut command) = (self.pattern(job), Command::new("node"));
        let files: Vec<String> =
            job.files.iter().flatten().map(|path| self.project.root().join(path).display().to_string()).collect();
        let mut arguments = vec![self.project.program(folder, framework)?.display().to_string()];
        match framework {
            Framework::Vitest => arguments = vec![shim("vitest.cjs")],
            Framework::Jest => {
                let manifest = self.project.manifest(folder);
                if manifest["type"] == "module"
                    || manifest["scripts"]["test"].as_str().is_some_and(|it| it.contains("vm-modules"))
                {
                    command.env(
                        "NODE_OPTIONS",
                        format!("{} --experimental-vm-modules", std::env::var("NODE_OPTIONS").unwrap_or_default()),
                    );
                }
                arguments.extend(
                    self.script_arguments()
                        .into_iter()
                        .filter(|it| workers.is_none() || !matches!(it.as_str(), "-i" | "--runInBand")),
                );
                arguments.extend(
                    (job.task == Task::ListFiles)
                        .then(|| {
                            ["--listTests".into(), "--json".into(), format!("--outputFile={}", shim("files.json"))]
                        })
                        .into_iter()
                        .flatten(),
                );
                arguments.extend([
                    format!("--reporters={}", shim("jest.cjs")),
                    format!("--coverage={}", job.with_coverage),
                    format!("--coverageDirectory={}", coverage.display()),
                ]);
                arguments.extend(
                    [
                        "--coverageReporters=lcovonly",
                        "--coverageThreshold={}",
                        "--bail=0",
                        "--verbose=false",
                        "--passWithNoTests",
                    ]
                    .map(String::from),
                );
                arguments.extend(self.options.confinement.is_some().then(|| "--watchman=false".into()));
                arguments.extend(workers.map(|count| format!("--maxWorkers={count}")));
                arguments.extend(self.imposed_timeout("testTimeout").map(|limit| format!("--testTimeout={limit}")));
                let pattern = if job.task == Task::ListTests { "^(?!)".into() } else { pattern };
                arguments.extend((!pattern.is_empty()).then(|| format!("--testNamePattern={pattern}")));
                arguments.extend(job.files.is_some().then(|| "--runTestsByPath".into()).into_iter().chain(files));
            }
            Framework::Mocha => {
                arguments.extend(self.script_arguments());
                arguments.extend([
                    format!("--require={}", shim("mocha-loader.cjs")),
                    format!("--reporter={}", shim("mocha.cjs")),
                ]);
                arguments.extend(
                    ["--exit", "--no-parallel", "--no-bail", "--no-watch"]
                        .map(String::from)
                        .into_iter()
                        .chain(files.into_iter().take(1)),
                );
                arguments.extend(self.imposed_timeout("timeout").map(|limit| format!("--timeout={limit}")));
                if let Some((tool, _)) = self.coverage_tool().filter(|_| job.with_coverage) {
                    let meter =
                        self.project.require(folder, tool)?.join(format!("bin/{tool}.js")).display().to_string();
                    let places = [
                        format!("--report-dir={}", coverage.display()),
                        format!("--temp-directory={}", coverage.join("raw").display()),
                    ];
                    arguments.splice(
                        0..0,
                        [meter, "--reporter=lcovonly".into(), "--check-coverage=false".into()]
                            .into_iter()
                            .chain(places)
                            .chain(["node".into()]),
                    );
                }
            }
            Framework::Playwright => {
                arguments.extend([
                    "test".into(),
                    format!("--reporter={}", shim("playwright.cjs")),
                    "--pass-with-no-tests".into(),
                ]);
                arguments.extend((job.task == Task::ListTests).then(|| "--list".into()));
                arguments.extend(
                    workers
                        .map(|count| format!("--workers={count}"))
                        .into_iter()
                        .chain(self.imposed_timeout("timeout").map(|it| format!("--timeout={it}"))),
                );
                arguments.extend(
                    (!pattern.is_empty())
                        .then(|| format!("--grep=/{pattern}/"))
                        .into_iter()
                        .chain(files.iter().map(|file| escaped(file))),
                );
            }
            Framework::Cypress | Framework::Pytest => {
                arguments.extend(["run".into(), format!("--reporter={}", shim("mocha.cjs"))]);
                arguments.extend(job.files.is_some().then(|| format!("--spec={}", files.join(","))));
            }
        }
        command.args(arguments);
        Ok(command)
    }
}

/// For the regular expressions of both Python and JavaScript.
pub fn escaped(text: &str) -> String {
    text.chars()
        .flat_map(|c| "\\^$.*+?()[]{}|/".contains(c).then_some('\\').into_iter().chain([c]))
        .collect::<String>()
        .replace('\0', "\\0")
}
