//! The stages of Python projects, and whether pytest or unittest runs them.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use super::{Stage, Survey, cede_inner_folders};
use crate::paths;
use crate::project::python::{PYTEST_FILES, interpreter};
use crate::project::{Framework, read_text, versions};

/// A test outside any class, or a class of tests with no base.
static PLAIN_TEST: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^(?:(?:async )?def test|class Test\w*:)").expect("a valid pattern"));

pub fn stages(survey: &Survey) -> Vec<Stage> {
    let mut by_folder = BTreeMap::<&str, Vec<&String>>::new();
    for path in survey.sources().filter(|path| path.ends_with(".py") && (survey.is_test(path) || is_discovered(path))) {
        by_folder.entry(paths::parent(path)).or_default().push(path);
    }
    let mut likely = BTreeMap::<(String, Framework), Vec<String>>::new();
    for (folder, files) in by_folder {
        let (home, site) = (survey.pytest_home(folder), survey.django_site(folder));
        let is_set_up_for_pytest = survey.is_set_up_for_pytest(&home, folder);
        for path in files {
            let is_for_unittest = match survey.options.framework {
                Some(asked) => asked == Framework::Unittest,
                None => site.is_some() && !is_set_up_for_pytest && !survey.has_pytest_style(path),
            };
            let stage = match is_for_unittest {
                true => (site.clone().unwrap_or(home.clone()), Framework::Unittest),
                false if survey.is_test(path) => (home.clone(), Framework::Pytest),
                false => continue,
            };
            likely.entry(stage).or_default().push(path.clone());
        }
    }
    let mut stages: Vec<Stage> =
        likely.into_iter().map(|((folder, framework), files)| Stage::new(framework, &folder, files)).collect();
    for stage in stages.iter_mut().filter(|stage| survey.is_better_off_with_unittest(stage)) {
        stage.framework = Framework::Unittest;
    }
    let (mut by_unittest, mut by_pytest): (Vec<Stage>, Vec<Stage>) =
        stages.into_iter().partition(|stage| stage.framework == Framework::Unittest);
    cede_inner_folders(&mut by_unittest);
    cede_inner_folders(&mut by_pytest);
    for stage in &mut by_pytest {
        let others = by_unittest.iter().flat_map(|other| &other.likely);
        stage.ceded.extend(others.filter(|path| paths::is_within(path, &stage.folder)).cloned().collect::<Vec<_>>());
    }
    by_unittest.into_iter().flat_map(|stage| survey.with_start_folders(stage)).chain(by_pytest).collect()
}

/// Whether unittest's discovery takes a file of that name.
fn is_discovered(path: &str) -> bool {
    paths::file_name(path).starts_with("test")
}

impl Survey<'_> {
    /// Where pytest starts: at the settings that a named path falls under, or else at the topmost ones.
    fn pytest_home(&self, folder: &str) -> String {
        let around = std::iter::once(folder).chain(paths::ancestors(folder));
        let set_up: Vec<&str> = around.filter(|candidate| self.has_pytest_settings(candidate)).collect();
        let holds_a_named_path = |candidate: &&&str| self.named.iter().any(|named| paths::is_within(named, candidate));
        let holds_them_all = |candidate: &&&str| self.named.iter().all(|named| paths::is_within(named, candidate));
        let chosen = set_up.iter().filter(holds_a_named_path).find(holds_them_all).or(set_up.last());
        chosen
            .map(|found| found.to_string())
            .or_else(|| self.project.nearest(folder, &["pyproject.toml", "setup.py", "setup.cfg"]))
            .unwrap_or_default()
    }

    fn has_pytest_settings(&self, folder: &str) -> bool {
        PYTEST_FILES.iter().any(|name| {
            read_text(&self.project.root().join(folder).join(name))
                .is_ok_and(|text| name.contains("pytest") || text.contains("[tool.pytest") || text.contains("pytest]"))
        })
    }

    fn is_set_up_for_pytest(&self, home: &str, folder: &str) -> bool {
        self.has_pytest_settings(home) || self.project.nearest(folder, &["conftest.py"]).is_some()
    }

    /// The folder of the `manage.py` above a folder.
    fn django_site(&self, folder: &str) -> Option<String> {
        self.project.nearest(folder, &["manage.py"]).filter(|site| self.project.is_django_site(site))
    }

    fn has_pytest_style(&self, path: &str) -> bool {
        let text = read_text(&self.project.root().join(path)).unwrap_or_default();
        // Beside a `TestCase`, such things are helpers.
        text.contains("import pytest")
            || text.contains("from pytest ")
            || (PLAIN_TEST.is_match(&text) && !text.contains("TestCase"))
    }

    /// Whether nothing speaks of pytest, and it is either missing or would collect none of the files.
    fn is_better_off_with_unittest(&self, stage: &Stage) -> bool {
        let needs_pytest = |path: &String| {
            self.has_pytest_style(path) || self.is_set_up_for_pytest(&stage.folder, paths::parent(path))
        };
        let lacks_pytest = || {
            let python = interpreter(self.options.python.as_deref(), &self.project.root().join(&stage.folder));
            python.is_ok_and(|python| matches!(versions::of_python_package(&python, "pytest"), Ok(None)))
        };
        stage.framework == Framework::Pytest
            && self.options.framework.is_none()
            && !stage.likely.iter().any(needs_pytest)
            && (stage.likely.iter().all(|path| paths::file_name(path) == "tests.py") || lacks_pytest())
    }

    /// Discovery enters only packages, so tests that lie in plain folders get a stage that starts in each of those.
    fn with_start_folders(&self, stage: Stage) -> Vec<Stage> {
        let is_start =
            |folder: &&str| *folder == stage.folder || !self.project.root().join(folder).join("__init__.py").exists();
        let mut by_start = BTreeMap::<&str, Vec<String>>::new();
        for path in &stage.likely {
            by_start.entry(paths::ancestors(path).find(is_start).unwrap_or_default()).or_default().push(path.clone());
        }
        if by_start.contains_key(stage.folder.as_str()) || !self.options.arguments.is_empty() {
            return vec![stage];
        }
        let is_alone = by_start.len() == 1;
        let starting_in = |(start, likely): (&str, Vec<String>)| {
            let inside = start[stage.folder.len()..].trim_start_matches('/').to_owned();
            Stage { likely, label: (!is_alone).then(|| inside.clone()), arguments: vec![inside], ..stage.clone() }
        };
        by_start.into_iter().map(starting_in).collect()
    }
}
