//! From a file to its tests: start the probes, search, render, and verify.

use std::sync::atomic::Ordering;

use serde::Serialize;

use super::engine::{self, Engine, Skipped, Suspect, UncoveredBranch};
use super::options::{GenerateOptions, Knowledge};
use super::placement;
use super::plan::{Plan, TestGenerator};
use super::probe::ProbePool;
use super::python::Python;
use super::runtime::{Runtime, Start};
use super::script::Script;
use super::source::Source;
use super::timing::{StageTime, Stopwatch};
use super::verification::Verification;
use crate::error::{Error, Result};
use crate::experiment::Coverage;
use crate::experiment::hostile::HostileTwin;
use crate::experiment::mutants::{Mutants, Mutation};
use crate::experiment::workspace::Workspace;
use crate::index::{Context, Index};
use crate::project::Framework;

/// A test file, and what was measured about it.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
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
    /// Only if [`GenerateOptions::explain`] is set.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub explanation: Option<Explanation>,
}

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct Explanation {
    pub uncovered: Vec<UncoveredBranch>,
    pub time: Vec<StageTime>,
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
pub fn context(index: &Index, path: &str, options: &GenerateOptions) -> Result<Context> {
    let alone = || Index::of_one_file(index.project().clone(), path)?.context(path);
    let mut context = if options.no_kg { alone()? } else { index.context(path)? };
    let known = &mut context.dependencies;
    for part in &options.without {
        match part {
            Knowledge::CallSites => {
                (known.call_sites, known.callee_constants) = (alone()?.dependencies.call_sites, Default::default())
            }
            Knowledge::Effects => {
                (known.effects, known.outside_calls) = alone().map(|context_alone| {
                    (context_alone.dependencies.effects, context_alone.dependencies.outside_calls)
                })?
            }
            Knowledge::Consumers => known.consumers.clear(),
            Knowledge::Similar => context.similar_code.snippets.clear(),
        }
    }
    Ok(context)
}

pub fn generate_from(
    index: &Index,
    path: &str,
    context: &Context,
    options: &GenerateOptions,
    generator: Option<&dyn TestGenerator>,
) -> Result<Generated> {
    let _in_log = tracing::info_span!("generate", path).entered();
    let (project, mut stopwatch) = (index.project(), Stopwatch::start());
    let source = Source::read(project, path)?;
    let framework = project.framework_for(path, options.framework)?;
    let test_path = options.test_path.clone().map_or_else(|| placement::test_path(project, &source, framework), Ok)?;
    let workspace = Workspace::new(project, !options.no_sandbox)?;
    let mut twin = HostileTwin::new(&workspace);
    stopwatch.lap("instrument");
    let start =
        Start { project, workspace: &workspace, source: &source, test_path: &test_path, framework, context, options };
    let (runtime, mut probes) = start_runtime(start, &mut twin)?;
    stopwatch.lap("start");
    let mut outcome = Engine::new(&source, &*runtime, &mut probes, options).run(context, &mut stopwatch)?;
    drop(probes);
    if options.cancel.load(Ordering::Relaxed) {
        return Err(Error::Failed("the generation was cancelled".into()));
    }
    let (module, names) = (runtime.module().into(), runtime.api().names.clone());
    let plan = Plan { source: path.into(), test_path, module, names, tests: Vec::new() };
    let (planned, generator) = (outcome.tests.len(), generator.unwrap_or(runtime.generator()));
    let verification =
        Verification { runtime: &*runtime, generator, twin: &mut twin, plan: &plan, context: context.clone() };
    let (file, kept) = verification.run(outcome.tests, &mut outcome.obstacles)?;
    stopwatch.lap("verify");
    if source.secrets.is_in(&file.code) {
        return Err(Error::internal(format!("the tests for {path} would hold a secret, so none are written")));
    }
    let points = || kept.iter().flat_map(|test| &test.points).chain(runtime.loaded_points()).copied();
    let mut mutants = Mutants::all(&source);
    kept.iter().flat_map(|test| &test.kills).for_each(|&mutant| mutants.kill(mutant));
    let explanation = options.explain.then(|| Explanation {
        uncovered: engine::uncovered(&source, outcome.approaches, &points().collect(), &outcome.obstacles),
        time: stopwatch.stages,
    });
    Ok(Generated {
        source: plan.source,
        path: plan.test_path,
        framework,
        code: if file.tests.is_empty() { String::new() } else { file.code },
        tests: file.tests.len(),
        assertions: file.assertions,
        mocks: file.mocks,
        coverage: if file.tests.is_empty() { Coverage::default() } else { source.coverage(points()) },
        mutation: mutants.score(),
        skipped: engine::skipped(&source, &*runtime, &kept, &outcome.obstacles, &options.only),
        has_targets: outcome.has_targets,
        suspects: outcome.suspects,
        runs: outcome.runs,
        dropped: planned - kept.len(),
        out_of_time: outcome.out_of_time,
        similarity: (!options.no_kg).then_some(context.similar_code.mode),
        explanation,
    })
}

fn start_runtime<'a>(start: Start<'a, '_>, twin: &mut HostileTwin) -> Result<(Box<dyn Runtime + 'a>, ProbePool)> {
    if start.framework.is_python() {
        Python::start(start, twin).map(|(python, probes)| (Box::new(python) as Box<dyn Runtime>, probes))
    } else {
        Script::start(start, twin).map(|(script, probes)| (Box::new(script) as Box<dyn Runtime>, probes))
    }
}
