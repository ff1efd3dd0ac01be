//! What code has looked for, and the decoys that stand for it in the hostile twin.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::language::Language;
use crate::paths;
use crate::words::words;

/// The interpreter and the frameworks read these, and the variables that start so.
const THEIR_VARIABLES: &str = "PATH HOME TZ TMPDIR LANG CI NO_COLOR DJANGO_SETTINGS_MODULE";
const THEIR_PREFIXES: &str = "LC_ LD_ PYTHON PYTEST NODE_ JEST VITEST TSX_ AQE_";
const THEIR_FILES: &str = "package.json pyproject.toml pytest.ini setup.cfg tox.ini tsconfig.json node_modules .git";
/// Stands for the folder of decoys in a variable's value.
pub const DECOY_FOLDER: &str = "\u{e001}";

/// What a module has looked at, as its probe reports it.
#[derive(Debug, Default, Clone, Deserialize)]
#[serde(default)]
pub struct Looks {
    /// Each starts with `project`, `home` or `temporary`, and comes with what it was taken for.
    pub paths: BTreeMap<String, String>,
    pub variables: BTreeMap<String, VariableUse>,
}

/// What tells which kind of value a variable holds.
#[derive(Debug, Default, Clone, Deserialize)]
#[serde(default)]
pub struct VariableUse {
    pub default: Option<String>,
    pub is_number: bool,
    pub compared_with: Vec<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Decoy {
    Path {
        path: String,
        is_folder: bool,
    },
    /// The first value is used. The others are for code that refuses it.
    Variable {
        name: String,
        values: Vec<String>,
    },
}

impl Looks {
    pub fn decoys(&self) -> Vec<Decoy> {
        let is_theirs = |name: &str| {
            THEIR_VARIABLES.split(' ').any(|known| known == name)
                || THEIR_PREFIXES.split(' ').any(|prefix| name.starts_with(prefix))
        };
        let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let variables = self.variables.iter().filter(|(name, _)| is_name(name) && !is_theirs(name));
        let variables = variables.map(|(name, used)| Decoy::Variable { name: name.clone(), values: used.values(name) });
        variables.chain(self.paths.iter().filter_map(|(path, role)| path_decoy(path, role))).collect()
    }
}

fn path_decoy(looked: &str, role: &str) -> Option<Decoy> {
    let path = example_of(looked);
    let is_theirs = |part: &str| matches!(part, "" | "." | "..") || THEIR_FILES.split(' ').any(|known| known == part);
    if !path.contains('/') || path.split('/').any(is_theirs) || Language::of(&path).is_some() {
        return None;
    }
    let is_folder = role == "folder" || (role != "file" && !is_file_name(paths::file_name(&path)));
    Some(Decoy::Path { path, is_folder })
}

/// A path that a pattern matches.
pub fn example_of(pattern: &str) -> String {
    pattern.replace("**/", "").replace(['*', '?'], "a")
}

pub fn is_file_name(name: &str) -> bool {
    name.rfind('.').is_some_and(|dot| dot > 0) || name.starts_with(".env")
}

impl VariableUse {
    /// For code that does not load without the variable.
    pub fn harmless_value(&self, name: &str) -> String {
        match self.values(name).swap_remove(0) {
            address if address.starts_with("sqlite") => "sqlite://".into(),
            address if address.contains("://") => "https://example.com".into(),
            path if path.contains(DECOY_FOLDER) => format!("test-{}", name.to_lowercase().replace('_', "-")),
            plain => plain,
        }
    }

    /// Values unlike the default, the likeliest to be accepted first.
    fn values(&self, name: &str) -> Vec<String> {
        let default = self.default.as_deref().unwrap_or_default();
        let is_named =
            |names: &str| words(name).any(|word| names.split(' ').any(|telling| word.eq_ignore_ascii_case(telling)));
        let is_one_of = |texts: &str| texts.split(' ').any(|text| default.eq_ignore_ascii_case(text));
        let ending = default.rsplit_once('.').map_or("", |(_, ending)| ending);
        let path = match ending.chars().all(char::is_alphanumeric) && !ending.is_empty() {
            true => format!("{DECOY_FOLDER}/{name}.{ending}"),
            false => format!("{DECOY_FOLDER}/{name}"),
        };
        let is_address = default.contains("://") || is_named("url uri dsn");
        let scheme = default.split_once("://").map(|(scheme, _)| scheme);
        let is_other = |text: &&String| *text != default && !matches!(text.as_str(), "" | "None");
        let likeliest = match self.compared_with.iter().find(is_other) {
            Some(wanted) => wanted.clone(),
            None if default == "True" => "False".into(),
            None if default == "False" => "True".into(),
            None if is_one_of("true yes on") => "false".into(),
            None if is_one_of("false no off") => "true".into(),
            None if default.parse::<f64>().is_ok() || self.is_number || default == "None" => {
                if default == "1" { "0" } else { "1" }.into()
            }
            None if scheme.is_some_and(|kind| kind.starts_with("sqlite"))
                || (is_address && is_named("database db sqlalchemy")) =>
            {
                let scheme = scheme.filter(|kind| kind.starts_with("sqlite")).unwrap_or("sqlite");
                format!("{scheme}:///{DECOY_FOLDER}/{name}.db")
            }
            None if is_address => format!("{}://decoy.invalid/{name}", scheme.unwrap_or("https")),
            None if is_named("level") => if is_one_of("error") { "DEBUG" } else { "ERROR" }.into(),
            None if is_named("file") && !is_file_name(&path) => format!("{path}.txt"),
            None if is_named("dir folder path file root home") => path.clone(),
            None if is_named("debug enable enabled disable use is no skip force verbose") => "true".into(),
            None if is_named("port timeout count size limit max min workers seconds ms") => "7".into(),
            None => path.clone(),
        };
        let mut values = vec![likeliest];
        values.extend(
            [path, "1".into()].into_iter().filter(|other| *other != values[0] && other != default).collect::<Vec<_>>(),
        );
        values
    }
}

impl Decoy {
    pub fn name(&self) -> &str {
        let (Self::Path { path: name, .. } | Self::Variable { name, .. }) = self;
        name
    }

    /// The same with its next value, if it has one.
    pub fn weakened(self) -> Option<Self> {
        match self {
            Self::Variable { name, values } if values.len() > 1 => {
                Some(Self::Variable { name, values: values[1..].into() })
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variable_gets_another_value_of_its_kind() {
        let first = |name: &str, default: Option<&str>| {
            let used = VariableUse { default: default.map(String::from), ..VariableUse::default() };
            used.values(name).remove(0).replace(DECOY_FOLDER, "/decoys")
        };
        assert_eq!(first("DATA_DIR", Some("data")), "/decoys/DATA_DIR");
        assert_eq!(first("STORE", Some("notes.json")), "/decoys/STORE.json");
        assert_eq!(first("DATABASE_URL", None), "sqlite:////decoys/DATABASE_URL.db");
        assert_eq!(first("CACHE", Some("redis://localhost")), "redis://decoy.invalid/CACHE");
        assert_eq!(first("STRICT", Some("False")), "True");
        assert_eq!(first("RETRIES", Some("1")), "0");
    }

    #[test]
    fn what_the_frameworks_look_for_gets_no_decoy() {
        let paths = ["project/package.json", "project/conftest.py", "project/", "home/../x", "project/logs/*.txt"];
        let looks = Looks {
            paths: paths.map(|path| (path.into(), "file".into())).into(),
            variables: ["PATH", "NODE_ENV", "A=B"].map(|name| (name.into(), VariableUse::default())).into(),
        };
        assert_eq!(looks.decoys(), [Decoy::Path { path: "project/logs/a.txt".into(), is_folder: false }]);
    }
}
