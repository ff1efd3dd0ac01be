//! Which changes to Markdown and its like can affect a test.

use super::Snapshot;
use crate::language::is_test_code;
use crate::paths;
use crate::project::python::PYTEST_FILES;
use crate::project::read_text;

const DOCUMENT_FOLDERS: [&str; 5] = ["docs", "doc", "documentation", ".github", ".changeset"];
const DOCUMENT_NAMES: [&str; 5] = ["README", "CHANGELOG", "CHANGES", "CONTRIBUTING", "LICENSE"];
/// Settings and plugins with which pytest runs the examples in documents.
const DOCUMENT_TESTERS: [&str; 6] =
    ["doctest-glob", "doctest-rst", "sybil", "markdown-docs", "codeblocks", "phmdoctest"];

/// Whether it is prose for people. Prose among the code may be a template, which anything could read.
pub fn is_documentation(path: &str) -> bool {
    let name = paths::file_name(path);
    let is_prose = name.ends_with(".md")
        || name.ends_with(".rst")
        || (name.starts_with("LICENSE") && crate::Language::of(name).is_none());
    let is_apart = !path.contains('/')
        || DOCUMENT_NAMES.iter().any(|document| name.starts_with(document))
        || DOCUMENT_FOLDERS.iter().any(|folder| paths::is_within(path, folder));
    is_prose && is_apart && !is_test_code(path)
}

impl Snapshot<'_> {
    /// The files with a string that ends in a document's name, ending or topmost folder.
    pub(super) fn document_readers(&self, documents: &[String]) -> Vec<usize> {
        let signs = documents.iter().flat_map(|path| {
            let (name, top) = (paths::file_name(path), path.split('/').next().unwrap_or(path));
            let ending = name.rfind('.').map_or(name, |dot| &name[dot..]);
            [
                regex::escape(name),
                format!(r#"[*}}"'`]{}"#, regex::escape(ending)),
                format!(r#"["'`/]{}/?"#, regex::escape(top)),
            ]
        });
        let signs: std::collections::BTreeSet<String> = signs.collect();
        let pattern = regex::Regex::new(&format!(r#"(?:{})["'`?]"#, Vec::from_iter(signs).join("|")));
        let reads = |file: &usize| {
            !documents.is_empty() && pattern.as_ref().map_or(true, |regex| regex.is_match(&self.text(*file)))
        };
        (0..self.paths().count()).filter(reads).collect()
    }

    pub(super) fn tests_its_documents(&self) -> bool {
        let settings = self.catalog().configs.iter().map(|(path, _)| path.as_str());
        let is_for_pytest =
            |path: &&str| PYTEST_FILES.contains(&paths::file_name(path)) || path.ends_with("conftest.py");
        let mut texts = settings
            .chain(self.paths())
            .filter(is_for_pytest)
            .filter_map(|path| read_text(&self.project.root().join(path)).ok());
        texts.any(|text| DOCUMENT_TESTERS.iter().any(|tester| text.contains(tester)))
    }
}
