//! The user's Python interpreter and pytest settings.

use std::path::{Path, PathBuf};

use super::{Project, path_from_env, read_text};
use crate::error::{Error, IoContext, Result};

/// The files in which pytest looks for its settings, in its order.
pub const PYTEST_FILES: [&str; 7] =
    ["pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg"];

/// The interpreter for `file`: the one asked for, the active environment's, the nearest one's, or `python3`.
pub fn interpreter(asked: Option<&Path>, file: &Path) -> Result<PathBuf> {
    let nearest = || {
        let candidates = file.ancestors().flat_map(|folder| [".venv", "venv"].map(|name| folder.join(name)));
        candidates.map(|environment| environment.join("bin/python")).find(|python| python.is_file())
    };
    let chosen = asked
        .map(Path::to_path_buf)
        .or_else(|| path_from_env("VIRTUAL_ENV").map(|environment| environment.join("bin/python")))
        .or_else(nearest)
        .unwrap_or_else(|| "python3".into());
    let found = if chosen.components().count() > 1 { Some(chosen.clone()) } else { which::which(&chosen).ok() };
    match found.filter(|python| python.is_file()) {
        // Not canonical: an environment's interpreter is a link, and following it leaves the environment.
        Some(python) => std::path::absolute(&python).cannot("locate", &python),
        None => Err(Error::Infrastructure(format!(
            "no Python interpreter at {}; install Python 3.9 or later, or name one with --python",
            chosen.display()
        ))),
    }
}

/// The words of one pytest option, from the text of a settings file called `file_name`.
pub fn pytest_option(file_name: &str, text: &str, option: &str) -> Vec<String> {
    if file_name.ends_with(".toml") {
        let sections = [&["tool", "pytest", "ini_options"][..], &["tool", "pytest"], &["pytest"]];
        return sections.iter().flat_map(|section| toml_words(text, &[*section, &[option]].concat())).collect();
    }
    let mut settings = configparser::ini::Ini::new_cs();
    settings.set_multiline(true);
    // pytest takes a `#` or `;` after a value for part of it.
    settings.set_inline_comment_symbols(Some(&[]));
    let section = if file_name == "setup.cfg" { "tool:pytest" } else { "pytest" };
    let value = settings.read(text.into()).ok().and_then(|_| settings.get(section, option));
    value.and_then(|value| shlex::split(&value)).unwrap_or_default()
}

/// The string or strings under `keys` in a TOML text.
pub fn toml_words(text: &str, keys: &[&str]) -> Vec<String> {
    let Ok(table) = text.parse::<toml::Table>() else { return Vec::new() };
    let document = toml::Value::Table(table);
    match keys.iter().try_fold(&document, |value, key| value.get(key)) {
        Some(toml::Value::String(words)) => shlex::split(words).unwrap_or_default(),
        Some(toml::Value::Array(items)) => items.iter().filter_map(|item| item.as_str().map(String::from)).collect(),
        _ => Vec::new(),
    }
}

impl Project {
    /// Whether the folder has Django's `manage.py`. Flask projects have files of that name too.
    pub(crate) fn is_django_site(&self, folder: &str) -> bool {
        read_text(&self.root().join(folder).join("manage.py")).is_ok_and(|text| text.to_lowercase().contains("django"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_keep_their_quotes_and_continued_lines() {
        let ini = "[tox]\nenvlist = a\n\n[pytest]\n# why\naddopts = -m 'not slow'\n    ; off\n    -p shop\nother = 1\n";
        assert_eq!(pytest_option("tox.ini", ini, "addopts"), ["-m", "not slow", "-p", "shop"]);
        let toml = "[tool.pytest.ini_options]\naddopts = \"-k 'a or b'\"";
        assert_eq!(pytest_option("pyproject.toml", toml, "addopts"), ["-k", "a or b"]);
    }
}
