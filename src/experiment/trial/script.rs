//! A script's mutants: Node cannot fork, so each gets a copy of the test file that switches it on.

use std::time::Duration;

use serde_json::json;

use super::{
    COPY, MutantSwitch, Prepared, SPARE_STEPS, STEP_FACTOR, SteadyTests, Traced, Trial, TrialOptions, trace_path,
};
use crate::error::Result;
use crate::experiment::mutants::Mutants;
use crate::experiment::workspace::Workspace;
use crate::experiment::{InstrumentedFile, NodeTools, unchecked_script};
use crate::paths;
use crate::project::{Framework, Project};
use crate::run::{Status, TestResult};
use crate::shims::shims;

const PRELOAD: [(&str, &str); 1] = shims!("node": "confined.cjs");
const PRELUDE: &str = include_str!("../../../shims/node/traced.cjs");
/// The tests are loaded once for each mutant, so beyond this many a sample is tried.
const MAX_MUTANTS: usize = 300;
/// A test may take this long on a mutant, and this many times as long as the slowest does unchanged.
const SPARE_TIME: Duration = Duration::from_secs(2);
const TIME_FACTOR: u32 = 5;
/// The unit in which `traced.cjs` counts statements.
const STEPS_PER_NOTE: u64 = 100_000;
const MOCHA_SWITCH: &str = r#"beforeEach(function () {
  Reflect.set(globalThis, "_aqe_mutant", Number(/mutant(\d+)-[^/]*$/.exec(String(this.currentTest?.file))?.[1]) - 1);
});"#;
/// The copy without a mutant shows which tests cannot stand being run again.
const UNCHANGED: i64 = -1;

pub struct InCopies;

impl MutantSwitch for InCopies {
    fn prepare(
        &self,
        project: &Project,
        source: &InstrumentedFile,
        workspace: &Workspace,
        options: &TrialOptions,
    ) -> Result<Prepared> {
        let (node, test_path) = (NodeTools::find(project, &source.path, options.framework)?, &options.test.path);
        workspace.write_shims(&PRELOAD)?;
        let prelude = PRELUDE.replace("\"AQE_TRACE\"", &json!(trace_path(workspace)).to_string());
        let needs_tsx = options.framework == Framework::Mocha
            && !test_path.ends_with("js")
            && project.installed(paths::parent(test_path), "tsx").is_some();
        let (preload, loader) =
            (json!(workspace.path("shims/confined.cjs")), if needs_tsx { " --import=tsx" } else { "" });
        let variables = vec![
            ("NODE_OPTIONS".into(), format!("--require={preload}{loader}")),
            // A test script may set `NODE_OPTIONS` itself.
            ("AQE_PRELOAD".into(), workspace.path("shims/confined.cjs").display().to_string()),
            ("TSX_DISABLE_CACHE".into(), "1".into()),
        ];
        Ok(Prepared {
            text: unchecked_script(&source.woven.text, &prelude),
            variables,
            tool_folders: node.folders,
            python: None,
        })
    }

    fn mutants(&self, source: &InstrumentedFile) -> Mutants {
        Mutants::sample(source, MAX_MUTANTS)
    }

    fn killed(&self, trial: &Trial, mutants: &[u32], tests: &SteadyTests) -> Result<Vec<u32>> {
        let test = trial.test;
        let copy_path = |mutant: i64| {
            paths::join(paths::parent(&test.path), &format!("mutant{}-{}", mutant + 1, paths::file_name(&test.path)))
        };
        let copies: Vec<i64> = mutants.iter().copied().map(i64::from).chain([UNCHANGED]).collect();
        for &mutant in &copies {
            let switch = match trial.options.framework {
                Some(Framework::Mocha) if mutant != UNCHANGED => String::new(),
                // mocha runs all files in one process, so one hook switches for all.
                Some(Framework::Mocha) => MOCHA_SWITCH.into(),
                _ => format!("Reflect.set(globalThis, \"_aqe_mutant\", {mutant});"),
            };
            trial.workspace.write(&format!("{COPY}/{}", copy_path(mutant)), &format!("{}\n;{switch}\n", test.text))?;
        }
        let steps = trial.traced(Traced::Steps).last().map_or(0, |&notes| u64::from(notes) * STEPS_PER_NOTE);
        let step_limit = vec![("AQE_STEPS".into(), (SPARE_STEPS + STEP_FACTOR * steps).to_string())];
        let suites = copies.into_iter().map(copy_path).collect();
        let results = trial.run_steady(suites, tests, SPARE_TIME + tests.slowest * TIME_FACTOR, step_limit)?;
        if !results.iter().any(|result| result.file == copy_path(UNCHANGED) && result.status == Status::Passed) {
            return Err(trial.control_failure("a copy of the file runs for each"));
        }
        let failures = |mutant: i64| {
            let path = copy_path(mutant);
            let has_failed = move |result: &&TestResult| result.status.is_failure() && result.file == path;
            results.iter().filter(has_failed).map(|result| &result.name)
        };
        let fragile: Vec<&String> = failures(UNCHANGED).collect();
        Ok(mutants
            .iter()
            .copied()
            .filter(|&mutant| failures(mutant.into()).any(|name| !fragile.contains(&name)))
            .collect())
    }
}
