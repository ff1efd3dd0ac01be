//! Which files a change can affect at run time. Wider than `impact`: what the graph cannot account for counts.

use std::collections::BTreeSet;

use super::deps::FileGraph;
use super::hidden_loads::{HiddenLoads, Names, named_in, names_of};
use super::mentions::Reached;
use super::prose::is_documentation;
use super::{Index, Snapshot};
use crate::error::Result;
use crate::language::{Language, is_test_file};
use crate::paths;
use crate::project::{git, read_text};

/// With more changed files than this, comparing each with its old text would narrow little.
const MAX_COMPARED: usize = 200;

pub enum Affected {
    Files(BTreeSet<String>),
    /// With the reason why the graph cannot tell.
    Everything(String),
}

impl Index {
    pub fn affected(&self, changed: &[String]) -> Result<Affected> {
        self.affected_since(changed, None)
    }

    /// Given the commit that they changed from, an edit inside functions affects only what can get to call those.
    pub fn affected_since(&self, changed: &[String], base: Option<&str>) -> Result<Affected> {
        let is_leftover = |path: &str| {
            path.ends_with(".pyc")
                || path.split('/').any(|part| matches!(part, "node_modules" | ".pytest_cache" | ".aqe"))
        };
        let (documents, changed): (Vec<String>, Vec<String>) =
            changed.iter().filter(|path| !is_leftover(path)).cloned().partition(|path| is_documentation(path));
        if let Some(path) = changed.iter().find(|path| Language::of(path).is_none() || is_settings(path)) {
            return Ok(Affected::Everything(format!("{path} changed, and the graph cannot know what reads it")));
        }
        if changed.is_empty() && documents.is_empty() {
            return Ok(Affected::Files(BTreeSet::new()));
        }
        self.query(|snapshot| snapshot.affected(&changed, &documents, base))
    }
}

impl Snapshot<'_> {
    fn affected(&self, changed: &[String], documents: &[String], base: Option<&str>) -> Result<Affected> {
        if let Some(path) = documents.first().filter(|_| self.tests_its_documents()) {
            return Ok(Affected::Everything(format!("{path} changed, and the test settings run documents")));
        }
        let (names, mut graph) = (names_of(self), self.load_graph()?.clone());
        let importers = self.import_graph(crate::syntax::ImportKind::TypeOnly)?.reversed();
        let hidden = self.hidden_loads(&importers, &names)?;
        for more in [&hidden.members, &hidden.wholes] {
            graph.0.iter_mut().zip(&more.0).for_each(|(known, more)| known.extend(more));
        }
        let tests: Vec<usize> = (0..graph.0.len()).filter(|&file| is_test_file(self.path(file))).collect();
        let (tested, loaders) = (graph.reach(&tests, usize::MAX), graph.reversed());
        let is_tested = |path: &String| match self.catalog().position(path) {
            Some(file) => tested.binary_search(&file).is_ok(),
            None => is_test_file(path),
        };
        if let Some(path) = changed.iter().find(|path| !is_tested(path)) {
            return Ok(Affected::Everything(format!("{path} changed, and no test is known to load it")));
        }
        let mut files = self.reached(changed, base, &loaders, &hidden.wholes)?;
        let unseen = [self.blind_loaders(changed, &hidden, &importers), self.document_readers(documents)].concat();
        files.extend(loaders.reach(&unseen, usize::MAX));
        let is_mock = |file: &&usize| self.path(**file).split('/').any(|part| part == "__mocks__");
        if let Some(&file) = files.iter().find(is_mock) {
            return Ok(Affected::Everything(format!(
                "{} is affected, and may stand in for any import",
                self.path(file)
            )));
        }
        if let Some(file) = self.named_by_settings(&names).into_iter().find(|file| files.contains(file)) {
            return Ok(Affected::Everything(format!("{} is affected, and the test settings load it", self.path(file))));
        }
        Ok(Affected::Files(files.into_iter().map(|file| self.path(file).into()).collect()))
    }

    /// The files that may load one of the changed ones, although nothing says which they load.
    fn blind_loaders(&self, changed: &[String], hidden: &HiddenLoads, importers: &FileGraph) -> Vec<usize> {
        let code = || changed.iter().filter(|path| !is_named_as_test(path));
        let is_loose = |path: &String| self.catalog().position(path).is_none_or(|file| self.is_loose(file, importers));
        let kinds = [
            (&hidden.launchers, code().next().is_some()),
            (&hidden.tool_users, code().any(is_loose)),
            (&hidden.blind_importers, code().any(|path| !path.ends_with(".py"))),
        ];
        kinds.into_iter().filter(|(_, applies)| *applies).flat_map(|(files, _)| files).copied().collect()
    }

    fn reached(
        &self,
        changed: &[String],
        base: Option<&str>,
        loaders: &FileGraph,
        wholes: &FileGraph,
    ) -> Result<BTreeSet<usize>> {
        let starts = self.first_affected(changed)?;
        let widest = loaders.reach(&starts, usize::MAX);
        let Some(base) = base.filter(|_| starts.len() <= MAX_COMPARED) else { return Ok(BTreeSet::from_iter(widest)) };
        let mut reached = Reached::default();
        for &file in &starts {
            let path = self.path(file);
            let is_edited =
                changed.iter().any(|edited| edited == path) && changed.iter().all(|edited| self.file(edited).is_ok());
            match git::text_at(self.project.root(), base, path).filter(|_| is_edited) {
                Some(before) => reached.add_edit(file, path, &before, &self.text(file)),
                None => _ = reached.loaded.insert(file),
            }
        }
        reached.spread(self, &widest);
        let takes_whole = |file: &usize| wholes.0[*file].iter().any(|whole| widest.binary_search(whole).is_ok());
        let loaded: Vec<usize> = widest.iter().copied().filter(takes_whole).chain(reached.loaded).collect();
        let mut files = reached.called;
        files.extend(loaders.reach(&loaded, usize::MAX));
        // Any edit can keep a file from loading, so some test must load each.
        for start in starts {
            let tests =
                loaders.reach(&[start], usize::MAX).into_iter().filter(|&reader| is_test_file(self.path(reader)));
            files.extend(tests.min_by_key(|test| !files.contains(test)));
        }
        Ok(files)
    }

    /// Django's settings, pytest's plugins and what the scripts of a package require.
    fn named_by_settings(&self, names: &Names) -> Vec<usize> {
        let files = self
            .catalog()
            .configs
            .iter()
            .map(|(path, _)| path.as_str())
            .chain(self.paths().filter(|path| is_settings(path) || path.ends_with("manage.py")));
        let texts: Vec<String> = files.filter_map(|path| read_text(&self.project.root().join(path)).ok()).collect();
        let is_telling = |line: &&str| {
            ["DJANGO_SETTINGS_MODULE", "--ds", "-p ", "setup", "Setup", "require"]
                .iter()
                .any(|word| line.contains(word))
        };
        let words = texts.iter().flat_map(|text| text.lines().filter(is_telling)).flat_map(words_of);
        // A package's own plugins stand in the lines after `pytest11`.
        let plugins =
            texts.iter().filter_map(|text| text.split_once("pytest11")?.1.split("\n\n").next()).flat_map(words_of);
        words.filter(|word| word.contains('.')).chain(plugins).flat_map(|word| named_in(word, names)).collect()
    }
}

fn words_of(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c.is_whitespace() || "\"'=,[]()".contains(c))
}

/// Other files of a test folder may be helpers.
fn is_named_as_test(path: &str) -> bool {
    is_test_file(paths::file_name(path))
}

fn is_settings(path: &str) -> bool {
    let name = paths::file_name(path);
    name.contains(".config.") || name.starts_with('.') || name == "setup.py"
}
