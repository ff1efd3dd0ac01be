//! Which framework a file's tests are for, where they go, and whether a file there is ours to replace.

use std::collections::BTreeMap;

use super::source::Source;
use crate::error::Result;
use crate::language::{Language, WRITTEN_TEST_MARK, is_test_file};
use crate::paths;
use crate::project::{Framework, Project, read_text};

/// Follows the tests that the project has, and takes no name that a person's file holds.
pub fn test_path(project: &Project, source: &Source, framework: Framework) -> Result<String> {
    let is_python = source.language.is_python();
    let (folder, name) = (paths::parent(&source.path), paths::file_name(&source.path));
    let (stem, ending) = name.rsplit_once('.').unwrap_or((name, ""));
    let stem = if stem == "__init__" { paths::file_name(folder) } else { stem }.trim_start_matches('_');
    let manifests: &[&str] = if is_python { &["pyproject.toml", "setup.py", "setup.cfg"] } else { &["package.json"] };
    let package = project.nearest(folder, manifests).unwrap_or_default();
    let listing = project.list()?;
    let is_peer = |path: &&str| {
        is_test_file(path) && Language::of(path).is_some_and(|language| language.is_python() == is_python)
    };
    let everywhere: Vec<&str> = listing.sources.iter().map(|(path, _)| path.as_str()).filter(is_peer).collect();
    let tests: Vec<&str> = everywhere.iter().copied().filter(|path| paths::is_within(path, &package)).collect();
    // A package without tests follows the others of its workspace.
    let models = if tests.is_empty() { &everywhere } else { &tests };
    let most = |test: &dyn Fn(&str) -> bool| models.iter().filter(|model| test(model)).count() * 2 > models.len();
    let is_beside_source = |test: &str| !test.split('/').any(|part| matches!(part, "test" | "tests" | "spec"));
    let home = if !is_python && most(&|test| test.contains("/__tests__/")) {
        paths::join(folder, "__tests__")
    } else if most(&|test| is_beside_source(test) && (paths::parent(test) != package || folder == package)) {
        folder.into()
    } else {
        closest_folder(&tests, &source.path)
            .unwrap_or_else(|| paths::join(&package, if is_python { "tests" } else { "test" }))
    };
    let ending = match ending {
        "jsx" if framework != Framework::Mocha => "js",
        "tsx" => "ts",
        other => other,
    };
    let file_name = |stem: &str| match is_python {
        true if most(&|test| test.ends_with("_test.py")) => format!("{stem}_test.py"),
        true => format!("test_{stem}.py"),
        false => format!("{stem}.{}.{ending}", if most(&|test| test.contains(".spec.")) { "spec" } else { "test" }),
    };
    let gap = if is_python { '_' } else { '.' };
    let plain = [stem.to_owned(), format!("{stem}{gap}generated"), format!("{}{gap}{stem}", paths::file_name(folder))];
    let stems = plain.into_iter().chain((2..).map(|number| format!("{stem}{gap}generated{gap}{number}")));
    let is_free = |path: &String| match read_text(&project.root().join(path)) {
        Ok(text) => is_ours(&text, &source.path),
        // pytest refuses two test modules of one name outside packages.
        Err(_) => !is_python || tests.iter().all(|other| paths::file_name(other) != paths::file_name(path)),
    };
    let is_alone = |path: &String| stem_is_own(&listing.sources, &package, &source.path, path);
    let stems = stems.map(|stem| paths::join(&home, &file_name(&stem)));
    Ok(stems.filter(is_alone).find(is_free).expect("numbers do not run out"))
}

/// Of two sources with one name, only the first may take the test's plain name.
fn stem_is_own<T>(sources: &[(String, T)], package: &str, source: &str, test: &str) -> bool {
    let folder = paths::file_name(paths::parent(source));
    let first = sources
        .iter()
        .find(|(path, _)| paths::file_name(path) == paths::file_name(source) && paths::is_within(path, package));
    first.is_none_or(|(path, _)| path == source)
        || paths::parent(test).starts_with(paths::parent(source)) && !paths::parent(source).is_empty()
        || paths::file_name(test).contains(folder)
        || test.contains(char::is_numeric)
}

/// The folder of tests that shares the most with the source's path, and then the one with the most tests.
fn closest_folder(tests: &[&str], source: &str) -> Option<String> {
    let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
    tests.iter().for_each(|test| *counts.entry(paths::parent(test)).or_default() += 1);
    let is_general = |part: &str| matches!(part, "test" | "tests" | "unit" | "spec");
    let fit = |folder: &str| {
        folder
            .split('/')
            .map(|part| {
                if source.split('/').any(|segment| segment == part) {
                    2
                } else if is_general(part) {
                    0
                } else {
                    -3
                }
            })
            .sum::<i32>()
    };
    let candidates = counts.iter().flat_map(|(folder, count)| {
        std::iter::once((*folder, *count)).chain(paths::ancestors(folder).map(|folder| (folder, 0)))
    });
    let inside_tests = candidates.filter(|(folder, _)| folder.split('/').any(is_general));
    inside_tests.max_by_key(|&(folder, count)| (fit(folder), count)).map(|(folder, _)| folder.into())
}

/// The code with a last line by which aqe knows its own unedited output.
pub fn signed(code: &str, framework: Framework) -> String {
    let comment = if framework == Framework::Pytest { "\n\n#" } else { "\n//" };
    format!("{code}{comment} {WRITTEN_TEST_MARK}{}: `--write` replaces this file until it is edited.\n", checksum(code))
}

/// Whether the text is our unedited output for this source.
pub fn is_ours(text: &str, source: &str) -> bool {
    let (code, last) = text.trim_end().rsplit_once('\n').unwrap_or_default();
    last.contains(&format!("{WRITTEN_TEST_MARK}{}:", checksum(code)))
        && code.lines().next().is_some_and(|header| header.contains(&format!(" {},", source.escape_debug())))
}

/// Blind to white space, which git and editors change.
fn checksum(code: &str) -> String {
    format!("{:08x}", xxhash_rust::xxh3::xxh3_64(code.replace(char::is_whitespace, "").as_bytes()) as u32)
}
