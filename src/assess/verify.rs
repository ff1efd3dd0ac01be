//! Runs a test file against instrumented code and its mutants, in a sandboxed copy of the project.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use serde::Serialize;

use crate::error::{Error, Result};
use crate::generate::{Coverage, Mutation, Source, Workspace, framework_for, tool_folders};
use crate::index::Index;
use crate::paths;
use crate::process::Conduct;
use crate::project::{Framework, Project, read_text};
use crate::run::{self, Confinement, RunOptions, Status, TestResult};
use crate::syntax;

const STABILITY_RUNS: u32 = 3;
/// A script's tests are loaded once for each mutant, so beyond this many a sample is tried.
const MAX_SCRIPT_MUTANTS: usize = 300;
/// A script's test may take this long on a mutant, and this many times as long as the slowest does unchanged.
const SPARE_TIME: Duration = Duration::from_secs(2);
const TIME_FACTOR: u32 = 5;
/// The same for the statements that it runs, which `traced.cjs` counts in larger units.
const SPARE_STEPS: u64 = 5_000_000;
const STEP_FACTOR: u64 = 10;
const STEPS_PER_NOTE: u64 = 100_000;
const MOCHA_SWITCH: &str = r#"beforeEach(function () {
  Reflect.set(globalThis, "_aqe_mutant", Number(/mutant(\d+)-[^/]*$/.exec(String(this.currentTest?.file))?.[1]) - 1);
});"#;
const COPY: &str = "project";

#[derive(Debug, Default, Clone)]
pub struct VerifyOptions {
    pub framework: Option<Framework>,
    pub python: Option<PathBuf>,
    pub no_sandbox: bool,
    pub cancel: Arc<AtomicBool>,
}

#[derive(Debug, Serialize)]
pub struct Verified {
    pub source: String,
    pub path: String,
    pub framework: Framework,
    pub tests: usize,
    pub passed: usize,
    pub assertions: usize,
    pub mocks: usize,
    /// The tests that failed in every run, and those that failed in some.
    pub failed: Vec<String>,
    pub unstable: Vec<String>,
    pub coverage: Coverage,
    pub mutation: Mutation,
    pub survivors: Vec<Survivor>,
}

#[derive(Debug, Serialize)]
pub struct Survivor {
    pub line: u32,
    /// Whether any test runs that code.
    pub reached: bool,
    pub diff: String,
}

struct Trial<'a> {
    source: &'a Source,
    test_path: &'a str,
    workspace: Workspace,
    index: Index,
    options: RunOptions,
}

pub fn verify(project: &Project, test_path: &str, target: &str, options: &VerifyOptions) -> Result<Verified> {
    let (source, tests) = (Source::read(project, target)?, Source::read(project, test_path)?);
    let framework = framework_for(project, &tests, options.framework)?;
    let (assertions, mocks) = syntax::count_checks(&tests.text, tests.language).map_err(Error::Input)?;
    let trial = Trial::new(project, &source, test_path, framework, options)?;
    let mut passes: BTreeMap<String, (u32, u32)> = BTreeMap::new();
    let mut slowest = Duration::ZERO;
    for variant in 0..STABILITY_RUNS {
        let reversed = (variant == 1).then(|| ("AQE_REVERSED".into(), "1".into()));
        for test in trial
            .run(vec![test_path.into()], variant, reversed, None)?
            .into_iter()
            .filter(|it| it.status != Status::Skipped)
        {
            if test.name == test.file {
                return Err(Error::Failed(format!("{framework} cannot run {test_path}:\n{}", test.error)));
            }
            if !test.status.is_failure() {
                slowest = slowest.max(Duration::from_secs_f64(test.duration.max(0.0) / 1000.0));
            }
            let (passed, ran) = passes.entry(test.name).or_default();
            (*passed, *ran) = (*passed + u32::from(!test.status.is_failure()), *ran + 1);
        }
    }
    let named = |test: fn(u32, u32) -> bool| {
        passes.iter().filter(|(_, it)| test(it.0, it.1)).map(|(name, _)| name.clone()).collect::<Vec<_>>()
    };
    let (steady, points, reached) = (named(|passed, ran| passed == ran), trial.traced('p'), trial.traced('m'));
    if points.is_empty() {
        return Err(Error::Input(format!(
            "{test_path} never loads {target}; name the file that it tests with --target"
        )));
    }
    let mut tried: Vec<u32> = (0..source.woven.mutants.len() as u32).collect();
    if !source.language.is_python() {
        fastrand::Rng::with_seed(0).shuffle(&mut tried);
        tried.truncate(MAX_SCRIPT_MUTANTS);
        tried.sort_unstable();
    }
    let killed = trial.killed(
        tried.iter().copied().filter(|it| reached.contains(it) && !steady.is_empty()).collect(),
        &steady,
        slowest,
        &tests.text,
    )?;
    let survivor = |&mutant: &u32| Survivor {
        line: source.woven.mutants[mutant as usize].line,
        reached: reached.contains(&mutant),
        diff: diff(&source, mutant),
    };
    Ok(Verified {
        source: target.into(),
        path: test_path.into(),
        framework,
        tests: passes.len(),
        passed: steady.len(),
        assertions,
        mocks,
        failed: named(|passed, _| passed == 0),
        unstable: named(|passed, ran| passed > 0 && passed < ran),
        coverage: source.coverage(points),
        mutation: Mutation { mutants: tried.len(), killed: killed.len() },
        survivors: tried.iter().filter(|it| !killed.contains(it)).map(survivor).collect(),
    })
}

impl<'a> Trial<'a> {
    fn new(
        project: &Project,
        source: &'a Source,
        test_path: &'a str,
        framework: Framework,
        asked: &VerifyOptions,
    ) -> Result<Self> {
        let workspace = Workspace::new(project, !asked.no_sandbox)?;
        let (trace, (python, tools)) =
            (workspace.path("trace"), tool_folders(project, source, framework, asked.python.as_deref())?);
        let prelude =
            include_str!("../../shims/node/traced.cjs").replace("\"AQE_TRACE\"", &serde_json::json!(trace).to_string());
        let strictness = if source.text.contains("use strict") { "\"use strict\";\n" } else { "" };
        let woven = &source.woven.text;
        workspace.copy(COPY)?;
        workspace.write(
            &format!("{COPY}/{}", source.path),
            &if source.language.is_python() {
                woven.clone()
            } else {
                format!(
                    "// @ts-nocheck\n{strictness}{prelude}{}",
                    woven.replacen("#!", "//", usize::from(woven.starts_with("#!")))
                )
            },
        )?;
        workspace.write("shims/aqe_assess.py", include_str!("../../shims/python/aqe_assess.py"))?;
        workspace.write("shims/aqe_counters.py", include_str!("../../shims/python/aqe_counters.py"))?;
        // The copy is a project of its own, wherever the temporary folder is.
        workspace.write(&format!("{COPY}/aqe.toml"), "")?;
        let root = paths::ancestors(&source.path)
            .find(|it| !project.root().join(it).join("__init__.py").exists())
            .unwrap_or_default();
        let path = format!("{}:{}", workspace.path("shims").display(), workspace.path(COPY).join(root).display());
        let mut variables = vec![
            ("PYTHONPATH".into(), path),
            ("PYTEST_PLUGINS".into(), "aqe_assess".into()),
            ("AQE_TRACE".into(), trace.display().to_string()),
        ];
        variables.extend(
            [("PYTHONDONTWRITEBYTECODE", "1"), ("TSX_DISABLE_CACHE", "1")]
                .map(|(name, value)| (name.into(), value.into())),
        );
        variables.extend(["HOME", "TMPDIR"].map(|name| (name.into(), workspace.path("tmp").display().to_string())));
        let needs_tsx = framework == Framework::Mocha
            && !test_path.ends_with("js")
            && project.installed(paths::parent(test_path), "tsx").is_some();
        let preload =
            serde_json::json!(workspace.write("shims/builtins.cjs", include_str!("../../shims/node/builtins.cjs"))?);
        variables.push((
            "NODE_OPTIONS".into(),
            format!("--require={preload}{}", if needs_tsx { " --import=tsx" } else { "" }),
        ));
        let confinement = Confinement {
            sandbox: workspace.sandbox(&tools, Conduct::Lenient),
            folder: workspace.path("tmp"),
            variables,
        };
        let options = RunOptions {
            framework: Some(framework),
            coverage: Some(false),
            retry: Some(0),
            python,
            cancel: asked.cancel.clone(),
            confinement: Some(confinement),
            ..RunOptions::default()
        };
        let index = Index::open(Project::discover(&workspace.path(COPY))?.with_state_dir(workspace.path("state")))?;
        Ok(Self { source, test_path, workspace, index, options })
    }

    fn run(
        &self,
        suites: Vec<String>,
        variant: u32,
        variable: Option<(String, String)>,
        only: Option<(&[String], Duration)>,
    ) -> Result<Vec<TestResult>> {
        let filter = only.map(|(names, _)| {
            format!("^(?:{})$", names.iter().map(|it| run::escaped(it)).collect::<Vec<_>>().join("|"))
        });
        let mut options = RunOptions { suites, filter, timeout: only.map(|it| it.1), ..self.options.clone() };
        let varied = [("TZ".into(), Workspace::zone(variant).into()), ("PYTHONHASHSEED".into(), variant.to_string())];
        options
            .confinement
            .iter_mut()
            .for_each(|it| it.variables.extend(varied.iter().cloned().chain(variable.clone())));
        Ok(run::run(&self.index, &options, &mut |_| {})?.tests)
    }

    /// The numbers that the instrumented code has noted under a letter.
    fn traced(&self, letter: char) -> BTreeSet<u32> {
        read_text(&self.workspace.path("trace"))
            .unwrap_or_default()
            .lines()
            .filter_map(|line| line.strip_prefix(letter)?.parse().ok())
            .collect()
    }

    /// The mutants on which one of the steady tests fails.
    fn killed(
        &self,
        mutants: Vec<u32>,
        steady: &[String],
        slowest: Duration,
        test_text: &str,
    ) -> Result<BTreeSet<u32>> {
        if mutants.is_empty() {
            return Ok(BTreeSet::new());
        }
        if self.source.language.is_python() {
            self.run(
                vec![self.test_path.into()],
                0,
                Some(("AQE_MUTANTS".into(), format!("{mutants:?}"))),
                Some((steady, Duration::from_secs(30))),
            )?;
            // The plugin notes that the unchanged code has passed, and then that it has tried every mutant.
            return match (self.traced('c').is_empty(), self.traced('e').is_empty()) {
                (true, _) => Err(self.control_failure("a fork of pytest runs for each")),
                (_, true) => Err(Error::Failed(format!("pytest ended before {} had met every mutant", self.test_path))),
                _ => Ok(self.traced('k')),
            };
        }
        let copy_path = |mutant: i64| {
            paths::join(
                paths::parent(self.test_path),
                &format!("mutant{}-{}", mutant + 1, paths::file_name(self.test_path)),
            )
        };
        // The copy without a mutant shows which tests cannot stand being run again.
        let copies: Vec<i64> = mutants.iter().map(|&it| i64::from(it)).chain([-1]).collect();
        for &mutant in &copies {
            let switch = match self.options.framework {
                Some(Framework::Mocha) if mutant >= 0 => String::new(),
                // mocha runs all files in one process, so one hook switches for all.
                Some(Framework::Mocha) => MOCHA_SWITCH.into(),
                _ => format!("Reflect.set(globalThis, \"_aqe_mutant\", {mutant});"),
            };
            let text = format!("{test_text}\n;{switch}\n");
            self.workspace.write(&format!("{COPY}/{}", copy_path(mutant)), &text)?;
        }
        let steps = self.traced('s').last().map_or(0, |&count| u64::from(count) * STEPS_PER_NOTE);
        let most_steps = SPARE_STEPS + STEP_FACTOR * steps;
        let results = self.run(
            copies.iter().map(|&it| copy_path(it)).collect(),
            0,
            Some(("AQE_STEPS".into(), most_steps.to_string())),
            Some((steady, SPARE_TIME + slowest * TIME_FACTOR)),
        )?;
        let failures = |mutant: i64| {
            results
                .iter()
                .filter(|it| it.status.is_failure() && it.file == copy_path(mutant))
                .map(|it| &it.name)
                .collect::<Vec<_>>()
        };
        let fragile = failures(-1);
        let control_passes = |test: &TestResult| test.file == copy_path(-1) && test.status == Status::Passed;
        if !results.iter().any(control_passes) {
            return Err(self.control_failure("a copy of the file runs for each"));
        }
        Ok(mutants
            .into_iter()
            .filter(|&mutant| failures(mutant.into()).iter().any(|name| !fragile.contains(name)))
            .collect())
    }

    fn control_failure(&self, how: &str) -> Error {
        Error::Failed(format!(
            "{} cannot be tried on mutants: {how}, and there its tests fail on the unchanged code too",
            self.test_path
        ))
    }
}

fn diff(source: &Source, mutant: u32) -> String {
    let (text, mutant) = (&source.text, &source.woven.mutants[mutant as usize]);
    let start = text[..mutant.range.start].rfind('\n').map_or(0, |at| at + 1);
    let end = text[mutant.range.end..].find('\n').map_or(text.len(), |at| mutant.range.end + at);
    let changed = [&text[start..mutant.range.start], &mutant.replacement, &text[mutant.range.end..end]].concat();
    let marked = |sign: char, lines: &str| {
        lines
            .lines()
            .map(|line| format!("{sign} {}\n", line.split_whitespace().collect::<Vec<_>>().join(" ")))
            .collect::<String>()
    };
    marked('-', &text[start..end]) + &marked('+', &changed)
}
