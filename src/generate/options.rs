//! What a user can ask of generation.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use serde::Deserialize;

use crate::error::{Error, Result};
use crate::project::{Framework, Project};

#[derive(Debug, Clone)]
pub struct GenerateOptions {
    /// By default, the one that the project uses.
    pub framework: Option<Framework>,
    pub test_type: TestType,
    /// The project path that the test file will have. By default, where the project keeps such tests.
    pub test_path: Option<String>,
    /// The control: take nothing from the index.
    pub no_kg: bool,
    /// Parts of the contexts to do without, to see what each adds.
    pub without: Vec<Knowledge>,
    pub seed: u64,
    /// A safety net. The search normally ends by its own count of work.
    pub budget: Duration,
    pub no_sandbox: bool,
    pub python: Option<PathBuf>,
    /// If any, the ids of the functions that are wanted. The rest is only a way to them.
    pub only: Vec<String>,
    /// Whether to say why each uncovered branch stayed so, and where the time went.
    pub explain: bool,
    /// Ends the generation when it is set.
    pub cancel: Arc<AtomicBool>,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Deserialize, clap::ValueEnum, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum TestType {
    /// Mock the direct dependencies that reach the outside world
    #[default]
    Unit,
    /// Run the project's code for real, and mock only the outside world
    Integration,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Knowledge {
    CallSites,
    Effects,
    Consumers,
    Similar,
}

impl Default for GenerateOptions {
    fn default() -> Self {
        let (test_type, budget) = (TestType::Unit, Duration::from_secs(120));
        Self {
            framework: None,
            test_type,
            test_path: None,
            no_kg: false,
            without: Vec::new(),
            seed: 0,
            budget,
            no_sandbox: false,
            python: None,
            only: Vec::new(),
            explain: false,
            cancel: Arc::default(),
        }
    }
}

impl GenerateOptions {
    /// The defaults, with the seed and the budget in seconds that are asked for, or else those of `aqe.toml`.
    pub fn of(project: &Project, seed: Option<u64>, budget: Option<f64>) -> Result<Self> {
        let (settings, defaults) = (&project.settings().generate, Self::default());
        let seconds = budget.or(settings.budget).unwrap_or(defaults.budget.as_secs_f64());
        if !(seconds > 0.0 && seconds < 1e9) {
            return Err(Error::Input("the budget must be a positive number of seconds".into()));
        }
        Ok(Self {
            seed: seed.or(settings.seed).unwrap_or(defaults.seed),
            budget: Duration::from_secs_f64(seconds),
            ..defaults
        })
    }
}
