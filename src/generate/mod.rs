//! Writes tests: cases as language-free data, a search for inputs, and one renderer for each framework.

mod api;
mod batch;
mod case;
mod code;
mod decoys;
mod engine;
mod hostile;
mod input;
mod machine;
mod placement;
mod plan;
mod probe;
mod python;
mod runtime;
mod script;
mod secrets;
mod source;
mod value;
mod verification;
mod wire;
mod workspace;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

pub use batch::{generate_all, sources, write};
pub use case::Case;
use engine::Engine;
pub use engine::{Skipped, Suspect};
use hostile::HostileTwin;
pub(crate) use placement::framework as framework_for;
pub use plan::{Access, Check, Needs, Plan, Rendered, Reset, Root, Subject, Test, TestFile, TestGenerator, Title};
use runtime::Runtime;
use secrets::Secrets;
use serde::{Deserialize, Serialize};
pub use source::Coverage;
pub(crate) use source::Source;
pub use value::{Argument, Call, FOLDER, Float, Form, Name, Object, Value, Wrapper};
use verification::Verification;
pub use wire::Mode;
pub(crate) use workspace::Workspace;

use crate::error::{Error, Result};
use crate::index::{Context, Index};
use crate::project::{Framework, Project};

#[derive(Debug, Clone)]
pub struct GenerateOptions {
    /// By default, the one that the project uses.
    pub framework: Option<Framework>,
    pub test_type: TestType,
    /// The project path that the test file will have. By default, where the project keeps such tests.
    pub test_path: Option<String>,
    /// The control: know nothing but the file itself.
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

/// A test file, and what was measured about it.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Generated {
    pub source: String,
    pub path: String,
    pub framework: Framework,
    /// Empty if no test could be written.
    pub code: String,
    pub tests: usize,
    pub assertions: usize,
    pub mocks: usize,
    pub coverage: Coverage,
    pub mutation: Mutation,
    pub skipped: Vec<Skipped>,
    /// Whether the file has anything that a test could call.
    #[serde(skip)]
    pub has_targets: bool,
    pub suspects: Vec<Suspect>,
    /// How many times the probe ran a case.
    pub runs: usize,
    /// Tests that the real framework did not pass, and that were left out.
    pub dropped: usize,
    pub out_of_time: bool,
    /// How similar code was found; `None` for the control.
    pub similarity: Option<crate::search::Mode>,
}

#[derive(Debug, Default, Clone, Copy, Serialize)]
pub struct Mutation {
    pub mutants: usize,
    pub killed: usize,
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

/// For a sandbox: the interpreter if the file is Python, and the folders that its tools need.
pub(crate) fn tool_folders(
    project: &Project,
    source: &Source,
    framework: Framework,
    python: Option<&std::path::Path>,
) -> Result<(Option<PathBuf>, Vec<PathBuf>)> {
    if !source.language.is_python() {
        let node = script::node_for(project, crate::paths::parent(&source.path), framework)?;
        return Ok((None, script::tool_folders(project, &source.path, &node)));
    }
    let interpreter = python::Interpreter::find(python, &project.root().join(&source.path), project.root())?;
    Ok((Some(interpreter.executable), interpreter.folders))
}

/// Tests for the file at a project path. Writes nothing into the project.
pub fn generate(index: &Index, path: &str, options: &GenerateOptions) -> Result<Generated> {
    generate_from(index, path, &context(index, path, options)?, options, None)
}

/// The same, rendered by a generator of the caller's.
pub fn generate_with(
    index: &Index,
    path: &str,
    options: &GenerateOptions,
    generator: &dyn TestGenerator,
) -> Result<Generated> {
    let options = GenerateOptions { framework: Some(generator.framework()), ..options.clone() };
    generate_from(index, path, &context(index, path, &options)?, &options, Some(generator))
}

/// What generation is told about a file.
fn context(index: &Index, path: &str, options: &GenerateOptions) -> Result<Context> {
    let alone = || Index::of_one_file(index.project().clone(), path)?.context(path);
    let mut context = if options.no_kg { alone()? } else { index.context(path)? };
    let known = &mut context.dependencies;
    for part in &options.without {
        match part {
            Knowledge::CallSites => {
                (known.call_sites, known.callee_constants) = (alone()?.dependencies.call_sites, Default::default())
            }
            Knowledge::Effects => {
                (known.effects, known.outside_calls) =
                    alone().map(|it| (it.dependencies.effects, it.dependencies.outside_calls))?
            }
            Knowledge::Consumers => known.consumers.clear(),
            Knowledge::Similar => context.similar_code.snippets.clear(),
        }
    }
    Ok(context)
}

fn generate_from(
    index: &Index,
    path: &str,
    context: &Context,
    options: &GenerateOptions,
    generator: Option<&dyn TestGenerator>,
) -> Result<Generated> {
    let project = index.project();
    let source = Source::read_without(project, path, Secrets::find(project))?;
    let framework = placement::framework(project, &source, options.framework)?;
    let test_path = options.test_path.clone().map_or_else(|| placement::test_path(project, &source, framework), Ok)?;
    let workspace = Workspace::new(project, !options.no_sandbox)?;
    let mut twin = HostileTwin::new(&workspace);
    let (runtime, mut probes): (Box<dyn Runtime>, _) = if source.language.is_python() {
        let (python, probes) =
            python::Python::start(project, &workspace, &mut twin, &source, &test_path, context, options)?;
        (Box::new(python), probes)
    } else {
        let options = GenerateOptions { framework: Some(framework), ..options.clone() };
        let (script, probes) =
            script::Script::start(project, &workspace, &mut twin, &source, &test_path, context, &options)?;
        (Box::new(script), probes)
    };
    let mut engine = Engine::new(&source, &*runtime, &mut probes, options);
    let (mut outcome, out_of_time) = (engine.run(context)?, engine.out_of_time);
    if options.cancel.load(std::sync::atomic::Ordering::Relaxed) {
        return Err(Error::Failed("the generation was cancelled".into()));
    }
    let runs = probes.runs;
    drop(probes);
    let plan = Plan {
        source: path.into(),
        test_path,
        module: runtime.module().into(),
        names: runtime.api().names.clone(),
        tests: Vec::new(),
    };
    let planned = outcome.tests.len();
    let generator = generator.unwrap_or(runtime.generator());
    let verification =
        Verification { runtime: &*runtime, generator, twin: &mut twin, plan: &plan, context: context.clone() };
    let (file, kept) = verification.run(outcome.tests, &mut outcome.obstacles)?;
    if source.secrets.is_in(&file.code) {
        return Err(Error::internal(format!("the tests for {path} would hold a secret, so none are written")));
    }
    let points = kept.iter().flat_map(|it| &it.points).chain(runtime.loaded_points()).copied();
    Ok(Generated {
        source: plan.source,
        path: plan.test_path,
        framework,
        code: if file.tests.is_empty() { String::new() } else { file.code },
        tests: file.tests.len(),
        assertions: file.assertions,
        mocks: file.mocks,
        coverage: if file.tests.is_empty() { Coverage::default() } else { source.coverage(points) },
        mutation: Mutation {
            mutants: source.woven.mutants.len(),
            killed: kept.iter().flat_map(|it| &it.kills).collect::<BTreeSet<_>>().len(),
        },
        skipped: engine::skipped(&source, runtime.api(), &kept, &outcome.obstacles, &options.only),
        has_targets: outcome.has_targets,
        suspects: outcome.suspects,
        runs,
        dropped: planned - kept.len(),
        out_of_time,
        similarity: (!options.no_kg).then_some(context.similar_code.mode),
    })
}
