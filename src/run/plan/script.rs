//! The stages of JavaScript and TypeScript packages.

use std::collections::{BTreeMap, BTreeSet};

use super::{Stage, Survey, cede_inner_folders};
use crate::paths;
use crate::project::shell::Word;
use crate::project::{Framework, Invocation, read_text};

type Place = (String, Framework);

pub fn stages(survey: &Survey) -> Vec<Stage> {
    let mut likely = survey.likely_files();
    for place in survey.places_without_likely_files(&likely) {
        likely.entry(place).or_default();
    }
    let mut stages: Vec<Stage> = likely
        .into_iter()
        .flat_map(|((folder, framework), files)| survey.starts(Stage::new(framework, &folder, files)))
        .collect();
    cede_inner_folders(&mut stages);
    // Playwright's files are named like jest's, which cannot run them.
    let for_browsers: BTreeSet<String> = stages
        .iter()
        .filter(|stage| stage.framework == Framework::Playwright)
        .flat_map(|other| other.likely.clone())
        .collect();
    for stage in
        stages.iter_mut().filter(|later| later.framework != Framework::Playwright && later.invocation.is_none())
    {
        stage.ceded.extend(
            for_browsers.iter().filter(|path| paths::is_within(path, &stage.folder)).cloned().collect::<Vec<_>>(),
        );
    }
    stages
}

impl Survey<'_> {
    fn likely_files(&self) -> BTreeMap<Place, Vec<String>> {
        // mocha's `spec` may name any files.
        let is_in_test_folder =
            |path: &str| path.split('/').any(|part| matches!(part, "test" | "tests" | "spec" | "e2e"));
        let (mut known, mut likely) = (BTreeMap::new(), BTreeMap::<Place, Vec<String>>::new());
        for path in self
            .sources()
            .filter(|source| !source.ends_with(".py") && (self.is_test(source) || is_in_test_folder(source)))
        {
            let mut around = Vec::new();
            for folder in paths::ancestors(path) {
                let frameworks = known.entry(folder).or_insert_with(|| self.project.frameworks_in(folder));
                around.extend(frameworks.iter().map(|framework| (folder.to_owned(), *framework)));
            }
            if let Some(place) =
                self.owner(path, &around).filter(|found| found.1 == Framework::Mocha || self.is_test(path))
            {
                likely.entry(place).or_default().push(path.clone());
            }
        }
        likely
    }

    /// Which of the frameworks around a file, nearest first, is to run it.
    fn owner(&self, path: &str, around: &[Place]) -> Option<Place> {
        let has = |framework| around.iter().find(|candidate| candidate.1 == framework).cloned();
        let is_for_playwright = || {
            path.contains("e2e")
                || read_text(&self.project.root().join(path)).is_ok_and(|text| text.contains("@playwright/test"))
        };
        let by_request = || {
            let asked = self.options.framework.filter(|named| !named.is_for_browsers() && !named.is_python())?;
            let package = || self.project.nearest(paths::parent(path), &["package.json"]).unwrap_or_default();
            Some(has(asked).unwrap_or_else(|| (package(), asked)))
        };
        has(Framework::Cypress)
            .filter(|_| path.contains(".cy."))
            .or_else(|| has(Framework::Playwright).filter(|_| is_for_playwright()))
            .or_else(by_request)
            .or_else(|| around.iter().find(|candidate| !candidate.1.is_for_browsers()).cloned())
            .or_else(|| has(Framework::Playwright))
    }

    /// A framework's settings may take files that look like no tests. So these run too, where they are installed:
    /// what the script of a package in this run starts, and Playwright wherever it has settings.
    fn places_without_likely_files(&self, likely: &BTreeMap<Place, Vec<String>>) -> Vec<Place> {
        let packages: BTreeSet<&str> =
            likely.keys().map(|key| key.0.as_str()).chain(self.named.iter().copied()).chain([""]).collect();
        let started = packages.into_iter().flat_map(|folder| {
            self.project
                .test_script(folder)
                .invocations
                .into_iter()
                .map(move |invocation| (folder.to_owned(), invocation.framework))
        });
        let settings = self.sources().filter(|path| paths::file_name(path).starts_with("playwright.config."));
        started
            .chain(settings.map(|path| (paths::parent(path).to_owned(), Framework::Playwright)))
            .filter(|(folder, framework)| self.project.installed(folder, &framework.package()).is_some())
            .collect()
    }

    /// One stage for each time that the package's script starts the framework.
    fn starts(&self, stage: Stage) -> Vec<Stage> {
        let is_installed = self.project.installed(&stage.folder, &stage.framework.package()).is_some();
        // After a `cd`, the framework may be that of another package, which has its own stage.
        let stays =
            |invocation: &Invocation| is_installed || invocation.set_up.iter().all(|words| words[0].text != "cd");
        let mut invocations = self.project.test_script(&stage.folder).invocations;
        invocations.retain(|invocation| invocation.framework == stage.framework && stays(invocation));
        let names: BTreeSet<&String> = invocations.iter().map(|invocation| &invocation.script).collect();
        let label = |at: usize| match invocations.len() {
            1 => None,
            count if count == names.len() => Some(invocations[at].script.clone()),
            _ => Some(format!("{} {}", invocations[at].script, at + 1)),
        };
        let started =
            |at: usize| Stage { invocation: Some(invocations[at].clone()), label: label(at), ..stage.clone() };
        let stages =
            if invocations.is_empty() { vec![stage.clone()] } else { (0..invocations.len()).map(started).collect() };
        if stage.framework == Framework::Cypress { self.by_testing_type(stages) } else { stages }
    }

    /// Cypress runs either its end-to-end or its component specs, so a project with both needs a stage for each.
    fn by_testing_type(&self, mut stages: Vec<Stage>) -> Vec<Stage> {
        let all = stages[0].clone();
        let settings = self.sources().find(|source| {
            paths::parent(source) == all.folder && paths::file_name(source).starts_with("cypress.config.")
        });
        let text = settings.and_then(|path| read_text(&self.project.root().join(path)).ok()).unwrap_or_default();
        // Cypress lists nothing without its browser. By default, only what is in `cypress/e2e` is end-to-end.
        let (has_components, has_pages) = (text.contains("component"), text.contains("e2e"));
        let is_component = |path: &String| has_components && !(has_pages && path.contains("e2e"));
        let (components, pages): (Vec<String>, Vec<String>) = all.likely.iter().cloned().partition(is_component);
        let is_for_components = |stage: &Stage| {
            stage.invocation.iter().flat_map(|script| &script.arguments).any(|word: &Word| word.text == "--component")
        };
        if !components.is_empty() && !stages.iter().any(is_for_components) {
            let (arguments, label) = (vec!["--component".into()], Some("component".into()));
            stages.push(Stage { invocation: None, arguments, label, ..all });
        }
        for stage in &mut stages {
            let takes_components = is_for_components(stage) || !stage.arguments.is_empty();
            stage.likely = if takes_components { components.clone() } else { pages.clone() };
        }
        stages.retain(|stage| !stage.likely.is_empty() || stage.invocation.is_some());
        stages
    }
}
