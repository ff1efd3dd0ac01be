//! Which frameworks run where, and on which files.

use std::collections::{BTreeMap, BTreeSet};

use globset::{GlobBuilder, GlobMatcher};

use super::{Changes, Event, RunOptions};
use crate::error::{Error, Result};
use crate::index::{Affected, Index};
use crate::language::is_test_file;
use crate::paths;
use crate::project::python::PYTEST_FILES;
use crate::project::{Framework, Project, git, read_text};

pub struct Plan {
    pub stages: Vec<Stage>,
    /// The project's source files, sorted.
    pub sources: Vec<String>,
    suites: Vec<Suite>,
    /// `None` where changes do not limit the run.
    affected: Option<BTreeSet<String>>,
    shard: Option<(Shard, BTreeMap<String, usize>)>,
}

/// One framework in one folder.
pub struct Stage {
    pub framework: Framework,
    pub folder: String,
    /// The files that look like its tests. The framework has the last word.
    pub likely: Vec<String>,
    /// Folders inside it that are other stages'.
    pub ceded: Vec<String>,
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

impl std::str::FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parsed = text
            .split_once('/')
            .and_then(|(index, count)| Some(Self { index: index.parse().ok()?, count: count.parse().ok()? }));
        parsed.filter(|it| (1..=it.count).contains(&it.index)).ok_or("write it as K/N, with K from 1 to N".into())
    }
}

impl Stage {
    pub fn name(&self) -> String {
        if self.folder.is_empty() {
            self.framework.to_string()
        } else {
            format!("{} in {}", self.framework, self.folder)
        }
    }
}

impl Plan {
    pub fn new(index: &Index, options: &RunOptions, tell: &mut dyn FnMut(&Event)) -> Result<Self> {
        let project = index.project();
        if let Some(Err(cause)) = options.filter.as_deref().map(regex::Regex::new) {
            return Err(Error::Input(format!("--filter is no regular expression: {cause}")));
        }
        let sources: Vec<String> = project.list()?.sources.into_iter().map(|(path, _)| path).collect();
        let suites = options.suites.iter().map(|suite| Suite::new(project, suite)).collect::<Result<_>>()?;
        // In turn by sorted path, which every machine sees alike.
        let shard = options
            .shard
            .map(|shard| (shard, sources.iter().filter(|it| is_test_file(it)).cloned().zip(0..).collect()));
        let mut plan =
            Self { stages: Vec::new(), suites, affected: affected(index, &options.changes, tell)?, shard, sources };
        let named: Vec<&String> = plan
            .sources
            .iter()
            .filter(|path| is_test_file(path) || options.suites.iter().any(|it| it.split("::").next() == Some(path)))
            .collect();
        let mut stages = python_stages(project, &named);
        stages.extend(script_stages(project, &named, &plan.sources, options.framework));
        stages.retain(|stage| options.framework.is_none_or(|it| it == stage.framework));
        if stages.is_empty() {
            let framework = options
                .framework
                .map_or("pytest, jest, vitest, mocha, Playwright or Cypress".into(), |it| it.to_string());
            return Err(Error::Input(format!("no tests for {framework} were found in {}", project.root().display())));
        }
        let is_asked_for =
            |stage: &Stage| plan.suites.is_empty() || stage.likely.iter().any(|path| plan.is_in_suites(path));
        let is_untouched = |stage: &Stage| {
            plan.affected.as_ref().is_some_and(|all| {
                !all.iter().any(|it| {
                    paths::is_within(it, &stage.folder) && it.ends_with(".py") == (stage.framework == Framework::Pytest)
                })
            })
        };
        stages.retain(|stage| is_asked_for(stage) && !is_untouched(stage));
        plan.stages = stages;
        Ok(plan)
    }

    /// Whether the stage runs fewer files than its framework would.
    pub fn narrows(&self, stage: &Stage) -> bool {
        !self.suites.is_empty() || self.affected.is_some() || self.shard.is_some() || !stage.ceded.is_empty()
    }

    pub fn includes(&self, stage: &Stage, path: &str) -> bool {
        let is_in_shard = |(shard, turns): &(Shard, BTreeMap<String, usize>)| {
            turns.get(path).copied().unwrap_or_else(|| xxhash_rust::xxh3::xxh3_64(path.as_bytes()) as usize)
                % shard.count
                + 1
                == shard.index
        };
        self.is_in_suites(path)
            && self.affected.as_ref().is_none_or(|affected| {
                affected.contains(path) || self.sources.binary_search_by(|it| it.as_str().cmp(path)).is_err()
            })
            && self.shard.as_ref().is_none_or(is_in_shard)
            && !stage.ceded.iter().any(|folder| paths::is_within(path, folder))
    }

    fn is_in_suites(&self, path: &str) -> bool {
        let has = |suite: &Suite| match suite {
            Suite::Path(suite) => paths::is_within(path, suite),
            Suite::Glob(glob) => glob.is_match(path) || paths::ancestors(path).any(|folder| glob.is_match(folder)),
        };
        self.suites.is_empty() || self.suites.iter().any(has)
    }

    /// No test at all is an error, unless changes or a share explain it.
    pub fn allow_count(&self, tests: usize, options: &RunOptions) -> Result<()> {
        match tests {
            0 if self.affected.is_some() || self.shard.is_some() => Ok(()),
            0 if options.filter.is_some() || !options.tags.is_empty() => {
                Err(Error::Input("no test matches the filter or tag".into()))
            }
            0 => {
                let named = self.stages.iter().flat_map(|it| &it.likely).next().filter(|_| self.suites.is_empty());
                let hint = named.map_or(String::new(), |path| format!(", or name a file: `aqe run {path}`"));
                Err(Error::Input(format!("no tests were found; check the paths and the framework's settings{hint}")))
            }
            _ => Ok(()),
        }
    }
}

impl Suite {
    fn new(project: &Project, written: &str) -> Result<Self> {
        let path = written.split("::").next().unwrap_or(written);
        if project.root().join(path).exists() {
            return Ok(Self::Path(path.into()));
        }
        let glob = GlobBuilder::new(written)
            .literal_separator(true)
            .build()
            .ok()
            .filter(|_| written.contains(['*', '?', '[', '{']));
        glob.map(|it| Self::Glob(it.compile_matcher()))
            .ok_or_else(|| Error::Input(format!("there is no {written}; name a test file, a folder or a glob")))
    }
}

fn affected(index: &Index, changes: &Changes, tell: &mut dyn FnMut(&Event)) -> Result<Option<BTreeSet<String>>> {
    let root = index.project().root();
    let since = |reference: &str| Ok((git::changed_since(root, reference)?, Some(git::merge_base(root, reference)?)));
    let changed = match changes {
        Changes::Ignored => return Ok(None),
        Changes::Paths(paths) => Ok((paths.clone(), None)),
        Changes::Since(Some(reference)) if !git::is_shallow(root) && !git::knows(root, reference) => {
            return Err(Error::Input(format!("git knows no `{reference}`; fetch it, or name another reference")));
        }
        Changes::Since(Some(reference)) => since(reference),
        Changes::Since(None) => git::default_branch(root).and_then(|branch| since(&branch)),
    };
    let reason = match changed.map(|(changed, base)| index.affected_since(&changed, base.as_deref())) {
        Ok(affected) => match affected? {
            Affected::Files(files) => return Ok(Some(files)),
            Affected::Everything(reason) => reason,
        },
        Err(error) => error.to_string(),
    };
    tell(&Event::Note(format!("Running everything: {}.", reason.trim_end_matches([':', ' ', '.']))));
    Ok(None)
}

/// One for the root if it has pytest settings, and else one for each Python project.
fn python_stages(project: &Project, tests: &[&String]) -> Vec<Stage> {
    let has_settings = |folder: &str| {
        PYTEST_FILES.iter().any(|name| {
            read_text(&project.root().join(folder).join(name))
                .is_ok_and(|text| name.contains("pytest") || text.contains("[tool.pytest") || text.contains("pytest]"))
        })
    };
    let (mut homes, mut by_folder) = (BTreeMap::new(), BTreeMap::<String, Vec<String>>::new());
    for test in tests.iter().filter(|path| path.ends_with(".py")) {
        let home = homes.entry(paths::parent(test)).or_insert_with(|| {
            let topmost = paths::ancestors(test).filter(|folder| has_settings(folder)).last().map(String::from);
            topmost
                .or_else(|| project.nearest(paths::parent(test), &["pyproject.toml", "setup.py", "setup.cfg"]))
                .unwrap_or_default()
        });
        by_folder.entry(home.clone()).or_default().push((*test).clone());
    }
    with_ceded(by_folder.into_iter().map(|(folder, likely)| (Framework::Pytest, folder, likely)).collect())
}

fn script_stages(project: &Project, tests: &[&String], sources: &[String], asked: Option<Framework>) -> Vec<Stage> {
    let (mut known, mut by_stage) = (BTreeMap::new(), BTreeMap::<(String, Framework), Vec<String>>::new());
    // mocha's `spec` may name any files.
    let in_test_folder = sources
        .iter()
        .filter(|it| it.split('/').any(|part| matches!(part, "test" | "tests" | "spec" | "e2e")) && !is_test_file(it));
    for test in tests.iter().copied().chain(in_test_folder).filter(|path| !path.ends_with(".py")) {
        let around: Vec<(&str, Framework)> = paths::ancestors(test)
            .flat_map(|it| {
                known
                    .entry(it)
                    .or_insert_with(|| project.frameworks_in(it))
                    .clone()
                    .into_iter()
                    .map(move |framework| (it, framework))
            })
            .collect();
        let has = |framework| around.iter().find(|it| it.1 == framework).copied();
        let is_for_browser = |it: Framework| matches!(it, Framework::Playwright | Framework::Cypress);
        let by_playwright = has(Framework::Playwright).filter(|_| {
            read_text(&project.root().join(test)).is_ok_and(|text| text.contains("@playwright/test"))
                || test.contains("e2e")
        });
        let by_cypress = has(Framework::Cypress).filter(|_| test.contains(".cy."));
        let package = project.nearest(paths::parent(test), &["package.json"]).unwrap_or_default();
        let by_request = asked
            .filter(|it| !is_for_browser(*it) && *it != Framework::Pytest)
            .map(|it| has(it).unwrap_or((&package, it)));
        let usual = around.iter().find(|it| !is_for_browser(it.1)).copied().or(has(Framework::Playwright));
        if let Some((folder, framework)) = by_cypress
            .or(by_playwright)
            .or(by_request)
            .or(usual)
            .filter(|it| it.1 == Framework::Mocha || is_test_file(test) || tests.contains(&test))
        {
            by_stage.entry((folder.into(), framework)).or_default().push(test.clone());
        }
    }
    with_ceded(by_stage.into_iter().map(|((folder, framework), likely)| (framework, folder, likely)).collect())
}

fn with_ceded(stages: Vec<(Framework, String, Vec<String>)>) -> Vec<Stage> {
    let stage = |(framework, folder, likely): &(Framework, String, Vec<String>)| {
        let inner = stages
            .iter()
            .filter(|other| other.1 != *folder && paths::is_within(&other.1, folder))
            .map(|other| other.1.clone());
        // Playwright's files are named like jest's, which cannot run them.
        let browsers = stages
            .iter()
            .filter(|other| other.0 == Framework::Playwright && *framework != other.0)
            .flat_map(|other| other.2.clone());
        Stage {
            framework: *framework,
            folder: folder.clone(),
            likely: likely.clone(),
            ceded: inner.chain(browsers).collect(),
        }
    };
    stages.iter().map(stage).collect()
}
