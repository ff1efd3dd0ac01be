//! Python's mutants: a pytest plugin runs the tests in one fork for each.

use std::time::Duration;

use super::{
    COPY, MutantSwitch, Prepared, SPARE_STEPS, STEP_FACTOR, SteadyTests, Traced, Trial, TrialOptions, trace_path,
};
use crate::error::{Error, Result};
use crate::experiment::mutants::Mutants;
use crate::experiment::workspace::Workspace;
use crate::experiment::{InstrumentedFile, Interpreter};
use crate::paths;
use crate::project::Project;
use crate::shims::shims;

const SHIMS: [(&str, &str); 2] = shims!("python": "aqe_assess.py", "aqe_counters.py");
/// The plugin times each mutant itself.
const TEST_LIMIT: Duration = Duration::from_secs(30);

pub struct InForks;

impl MutantSwitch for InForks {
    fn prepare(
        &self,
        project: &Project,
        source: &InstrumentedFile,
        workspace: &Workspace,
        options: &TrialOptions,
    ) -> Result<Prepared> {
        let interpreter = Interpreter::find(options.python, &project.root().join(&source.path), project.root())?;
        workspace.write_shims(&SHIMS)?;
        let is_no_package = |folder: &&str| !project.root().join(folder).join("__init__.py").exists();
        let root = workspace.path(COPY).join(paths::ancestors(&source.path).find(is_no_package).unwrap_or_default());
        let variables = vec![
            ("PYTHONPATH".into(), format!("{}:{}", workspace.path("shims").display(), root.display())),
            ("PYTEST_PLUGINS".into(), "aqe_assess".into()),
            ("PYTHONDONTWRITEBYTECODE".into(), "1".into()),
            ("AQE_TRACE".into(), trace_path(workspace).display().to_string()),
        ];
        Ok(Prepared {
            text: source.woven.text.clone(),
            variables,
            tool_folders: interpreter.folders,
            python: Some(interpreter.executable),
        })
    }

    fn mutants(&self, source: &InstrumentedFile) -> Mutants {
        Mutants::all(source)
    }

    fn killed(&self, trial: &Trial, mutants: &[u32], tests: &SteadyTests) -> Result<Vec<u32>> {
        let job = serde_json::json!({"mutants": mutants, "spare_steps": SPARE_STEPS, "step_factor": STEP_FACTOR});
        trial.run_steady(
            vec![trial.test.path.clone()],
            tests,
            TEST_LIMIT,
            vec![("AQE_MUTANTS".into(), job.to_string())],
        )?;
        if trial.traced(Traced::ControlPassed).is_empty() {
            return Err(trial.control_failure("a fork of pytest runs for each"));
        }
        if trial.traced(Traced::AllTried).is_empty() {
            return Err(Error::Failed(format!("pytest ended before {} had met every mutant", trial.test.path)));
        }
        Ok(Vec::from_iter(trial.traced(Traced::KilledMutant)))
    }
}
