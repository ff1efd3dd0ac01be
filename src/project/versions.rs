//! The oldest version of each tool that aqe works with.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use super::{Framework, Project, node};
use crate::error::{Error, Result};
use crate::process;

const OLDEST: [(&str, &str); 8] = [
    ("Python", "3.9"),
    ("pytest", "7"),
    ("Node", "20"),
    ("jest", "26"),
    ("vitest", "2"),
    ("mocha", "9"),
    ("playwright", "1.40"),
    ("cypress", "10"),
];
const ANSWER_LIMIT: Duration = Duration::from_secs(30);

pub fn oldest(tool: &str) -> Vec<u32> {
    OLDEST.iter().filter(|(name, _)| *name == tool).flat_map(|(_, version)| numbers(version)).collect()
}

/// The numbers of `v20.1.0` or `9.0.0rc1`.
pub fn numbers(version: &str) -> Vec<u32> {
    version
        .trim_start_matches('v')
        .split(|c: char| !c.is_ascii_digit())
        .map_while(|digits| digits.parse().ok())
        .collect()
}

/// The version again, if it is new enough.
pub fn accept(tool: &str, version: String) -> Result<String> {
    let found = numbers(&version);
    match OLDEST.iter().find(|(name, oldest)| *name == tool && !found.is_empty() && found < numbers(oldest)) {
        Some((_, oldest)) => {
            Err(Error::Infrastructure(format!("{tool} {version} is too old; aqe needs {tool} {oldest} or later")))
        }
        None => Ok(version),
    }
}

pub fn of_python(interpreter: &Path) -> Result<String> {
    accept("Python", answer(interpreter, &["--version"])?.trim_start_matches("Python ").into())
}

/// `None` if the package is not installed.
pub fn of_python_package(interpreter: &Path, package: &str) -> Result<Option<String>> {
    let code = format!("import sys; del sys.path[0]; import {package}; print({package}.__version__)");
    answer(interpreter, &["-c", &code]).ok().map(|version| accept(package, version)).transpose()
}

/// Refuses an interpreter that is too old, or whose pytest is.
pub fn check_pytest(interpreter: &Path) -> Result<()> {
    of_python(interpreter).and_then(|_| of_python_package(interpreter, "pytest")).map(drop)
}

pub fn of_node() -> Result<String> {
    let version = answer(Path::new("node"), &["--version"]).map_err(|_| node::missing())?;
    accept("Node", version.trim_start_matches('v').into())
}

impl Project {
    /// That of an installed JavaScript framework.
    pub(crate) fn version_of(&self, folder: &str, framework: Framework) -> Result<String> {
        let manifest = node::manifest_in(&self.require(folder, &framework.package())?);
        accept(&framework.to_string(), manifest["version"].as_str().unwrap_or_default().into())
    }
}

fn answer(program: &Path, arguments: &[&str]) -> Result<String> {
    let mut command = Command::new(program);
    command.args(arguments);
    let finished = process::run(command, None, ANSWER_LIMIT)?;
    if finished.succeeded() { Ok(finished.last_words()) } else { Err(Error::Infrastructure(finished.last_words())) }
}
