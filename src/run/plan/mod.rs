//! Which frameworks run where, and on which files.

mod changes;
mod python;
mod script;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use globset::{GlobBuilder, GlobMatcher};

use super::{Event, RunOptions};
use crate::error::{Error, Result};
use crate::index::Index;
use crate::language::{is_component, is_test_code, is_test_file};
use crate::paths;
use crate::project::{Framework, Invocation, Listing, Project};

/// The files that make a folder a package of its own.
const MANIFESTS: [&str; 4] = ["package.json", "pyproject.toml", "setup.py", "manage.py"];

pub struct Plan {
    pub stages: Vec<Stage>,
    /// The project's source files, sorted.
    pub sources: Vec<String>,
    /// The suites as they were named, or else the package around the working folder.
    pub named: Vec<String>,
    /// The folders and commands of the preparations that have run, which several stages may share.
    pub prepared: RefCell<BTreeSet<(String, String)>>,
    suites: Vec<Suite>,
    /// `None` where changes do not limit the run.
    affected: Option<BTreeSet<String>>,
    shard: Option<(Shard, BTreeMap<String, usize>)>,
}

/// One start of a framework in one folder.
#[derive(Clone)]
pub struct Stage {
    pub framework: Framework,
    pub folder: String,
    /// The files that look like its tests. The framework has the last word.
    pub likely: Vec<String>,
    /// Folders and files inside it that are other stages'.
    pub ceded: BTreeSet<String>,
    /// How the package's own script starts the framework.
    pub invocation: Option<Invocation>,
    /// What the framework must be told to find these tests.
    pub arguments: Vec<String>,
    /// Tells it from other stages of that framework and folder.
    pub label: Option<String>,
}

/// The `index`th of `count` shares, from 1.
#[derive(Debug, Clone, Copy)]
pub struct Shard {
    pub index: usize,
    pub count: usize,
}

enum Suite {
    Path(String),
    Glob(GlobMatcher),
}

/// What the stages are made from.
struct Survey<'a> {
    project: &'a Project,
    options: &'a RunOptions,
    listing: &'a Listing,
    /// The paths that were named, without the names of tests.
    named: Vec<&'a str>,
}

impl std::str::FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parsed = text
            .split_once('/')
            .and_then(|(index, count)| Some(Self { index: index.parse().ok()?, count: count.parse().ok()? }));
        parsed
            .filter(|shard| (1..=shard.count).contains(&shard.index))
            .ok_or("write it as K/N, with K from 1 to N".into())
    }
}

impl Stage {
    fn new(framework: Framework, folder: &str, likely: Vec<String>) -> Self {
        let (folder, ceded) = (folder.into(), BTreeSet::new());
        Self { framework, folder, likely, ceded, invocation: None, arguments: Vec::new(), label: None }
    }

    pub fn name(&self) -> String {
        let label = self.label.as_ref().map_or(String::new(), |label| format!(" ({label})"));
        let place = if self.folder.is_empty() { String::new() } else { format!(" in {}", self.folder) };
        format!("{}{label}{place}", self.framework)
    }

    pub fn cedes(&self, path: &str) -> bool {
        self.ceded.contains(path) || paths::ancestors(path).any(|folder| self.ceded.contains(folder))
    }
}

impl Survey<'_> {
    fn sources(&self) -> impl Iterator<Item = &String> {
        self.listing.sources.iter().map(|(path, _)| path)
    }

    fn is_test(&self, path: &str) -> bool {
        is_test_file(path) || self.named.contains(&path)
    }
}

impl Plan {
    pub fn new(index: &Index, options: &RunOptions, tell: &dyn Fn(&Event)) -> Result<Self> {
        let project = index.project();
        if let Some(Err(cause)) = options.filter.as_deref().map(regex::Regex::new) {
            return Err(Error::Input(format!("--filter is no regular expression: {cause}")));
        }
        let listing = project.list()?;
        let sources: Vec<String> =
            listing.sources.iter().map(|(path, _)| path.clone()).filter(|path| !is_component(path)).collect();
        let named = match options.suites.is_empty() {
            true => Vec::from_iter(package_around(project, &listing, &options.folder)),
            false => options.suites.clone(),
        };
        let suites = named.iter().map(|suite| Suite::new(project, suite)).collect::<Result<_>>()?;
        // In turn by sorted path, which every machine sees alike.
        let shard = options
            .shard
            .map(|shard| (shard, sources.iter().filter(|source| is_test_file(source)).cloned().zip(0..).collect()));
        let survey =
            Survey { project, options, listing: &listing, named: named.iter().map(|suite| path_of(suite)).collect() };
        let mut stages = [python::stages(&survey), script::stages(&survey)].concat();
        stages.retain(|stage| options.framework.is_none_or(|asked| asked == stage.framework));
        if stages.is_empty() {
            let all = "pytest, unittest, jest, vitest, mocha, Playwright or Cypress";
            let framework = options.framework.map_or(all.into(), |asked| asked.to_string());
            return Err(Error::Input(format!("no tests for {framework} were found in {}", project.root().display())));
        }
        let affected = changes::affected(index, &options.changes, tell)?;
        let plan = Self { stages: Vec::new(), sources, named, prepared: RefCell::default(), suites, affected, shard };
        stages.retain(|stage| plan.is_asked_for(stage) && plan.may_be_affected(stage));
        Ok(Self { stages, ..plan })
    }

    /// Whether the stage may run fewer files than its framework would.
    pub fn narrows(&self, stage: &Stage) -> bool {
        !self.names_all_of(stage) || self.affected.is_some() || self.shard.is_some() || !stage.ceded.is_empty()
    }

    pub fn names_all_of(&self, stage: &Stage) -> bool {
        let holds = |suite: &Suite| matches!(suite, Suite::Path(path) if paths::is_within(&stage.folder, path));
        self.suites.is_empty() || self.suites.iter().any(holds)
    }

    /// Those of the framework's files that are to run. It `loads` the others for every test, as it does set-up files.
    pub fn choose(&self, stage: &Stage, mut files: Vec<String>, loads: &[String]) -> Vec<String> {
        // A browser reaches the application by no import.
        let reaches_all =
            |path: &String| loads.contains(path) || (stage.framework.is_for_browsers() && !is_test_file(path));
        let affected = self.affected.as_ref().filter(|affected| !affected.iter().any(reaches_all));
        let is_affected = |path: &String| {
            affected.is_none_or(|reached| reached.contains(path) || self.sources.binary_search(path).is_err())
        };
        let is_in_shard = |path: &String| {
            self.shard.as_ref().is_none_or(|(shard, turns)| {
                let turn =
                    turns.get(path).copied().unwrap_or_else(|| xxhash_rust::xxh3::xxh3_64(path.as_bytes()) as usize);
                turn % shard.count + 1 == shard.index
            })
        };
        let is_named = |path: &String| self.names_all_of(stage) || self.is_in_suites(path);
        files.retain(|path| is_named(path) && is_affected(path) && is_in_shard(path) && !stage.cedes(path));
        files
    }

    fn is_asked_for(&self, stage: &Stage) -> bool {
        let is_inside = |suite: &String| paths::is_within(suite, &stage.folder);
        self.names_all_of(stage)
            || stage.likely.iter().any(|path| self.is_in_suites(path))
            || (stage.likely.is_empty() && self.named.iter().any(is_inside))
    }

    fn may_be_affected(&self, stage: &Stage) -> bool {
        let may_load = |path: &String| {
            path.ends_with(".py") == stage.framework.is_python()
                || (stage.framework.is_for_browsers() && !is_test_code(path))
        };
        self.affected.as_ref().is_none_or(|affected| affected.iter().any(may_load))
    }

    fn is_in_suites(&self, path: &str) -> bool {
        self.suites.iter().any(|suite| match suite {
            Suite::Path(suite) => paths::is_within(path, suite),
            Suite::Glob(glob) => glob.is_match(path) || paths::ancestors(path).any(|folder| glob.is_match(folder)),
        })
    }

    /// No test at all is an error, unless changes or a share explain it.
    pub fn allow_count(&self, tests: usize, options: &RunOptions) -> Result<()> {
        match tests {
            0 if self.affected.is_some() || self.shard.is_some() => Ok(()),
            0 if options.filter.is_some() || !options.tags.is_empty() => {
                Err(Error::Input("no test matches the filter or tag".into()))
            }
            0 => {
                let named =
                    self.stages.iter().flat_map(|stage| &stage.likely).next().filter(|_| self.suites.is_empty());
                let hint = named.map_or(String::new(), |path| format!(", or name a file: `aqe run {path}`"));
                Err(Error::Input(format!("no tests were found; check the paths and the framework's settings{hint}")))
            }
            _ => Ok(()),
        }
    }
}

impl Suite {
    fn new(project: &Project, written: &str) -> Result<Self> {
        let path = path_of(written);
        if project.root().join(path).exists() {
            return Ok(Self::Path(path.into()));
        }
        let glob = GlobBuilder::new(written)
            .literal_separator(true)
            .build()
            .ok()
            .filter(|_| written.contains(['*', '?', '[', '{']));
        glob.map(|pattern| Self::Glob(pattern.compile_matcher()))
            .ok_or_else(|| Error::Input(format!("there is no {written}; name a test file, a folder or a glob")))
    }
}

/// The path in a suite such as `tests/test_cart.py::test_total`.
pub fn path_of(suite: &str) -> &str {
    suite.split("::").next().unwrap_or(suite)
}

/// The working folder if it holds packages, or else the package that it is in. `None` for the whole project.
fn package_around(project: &Project, listing: &Listing, folder: &str) -> Option<String> {
    let is_package_inside =
        |path: &String| MANIFESTS.contains(&paths::file_name(path)) && paths::is_within(path, folder);
    let holds_packages = listing.configs.iter().chain(&listing.sources).any(|(path, _)| is_package_inside(path));
    let package = if holds_packages { Some(folder.into()) } else { project.nearest(folder, &MANIFESTS) };
    package.filter(|found| !found.is_empty())
}

/// Leaves the folders of inner stages to those, except where a stage's own script decides what it runs.
fn cede_inner_folders(stages: &mut [Stage]) {
    let folders: BTreeSet<String> = stages.iter().map(|stage| stage.folder.clone()).collect();
    for stage in stages.iter_mut().filter(|stage| stage.invocation.is_none()) {
        let inner = folders.iter().filter(|folder| **folder != stage.folder && paths::is_within(folder, &stage.folder));
        stage.ceded.extend(inner.cloned().collect::<Vec<_>>());
    }
}
