//! The test frameworks that a project uses.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Project, node};
use crate::error::{Error, Result};
use crate::paths;

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    clap::ValueEnum,
    schemars::JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Framework {
    Pytest,
    Unittest,
    Jest,
    Vitest,
    Mocha,
    Playwright,
    Cypress,
}

impl Framework {
    pub(crate) const SCRIPTED: [Self; 5] = [Self::Vitest, Self::Jest, Self::Mocha, Self::Playwright, Self::Cypress];

    pub(crate) fn is_python(self) -> bool {
        matches!(self, Self::Pytest | Self::Unittest)
    }

    pub(crate) fn is_for_browsers(self) -> bool {
        matches!(self, Self::Playwright | Self::Cypress)
    }

    /// The package to install.
    pub(crate) fn package(self) -> String {
        if self == Self::Playwright { "@playwright/test".into() } else { self.to_string() }
    }

    /// How the names of its settings files start.
    pub(crate) fn config_stem(self) -> String {
        if self == Self::Mocha { ".mocharc".into() } else { format!("{self}.config") }
    }
}

impl fmt::Display for Framework {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl Project {
    /// The nearest folder at or above `folder` that holds one of the files.
    pub(crate) fn nearest(&self, folder: &str, names: &[&str]) -> Option<String> {
        let mut folders = std::iter::once(folder).chain(paths::ancestors(folder));
        folders.find(|folder| names.iter().any(|name| self.root().join(folder).join(name).exists())).map(String::from)
    }

    /// The folder's `package.json`; null if it has none.
    pub(crate) fn manifest(&self, folder: &str) -> serde_json::Value {
        node::manifest_in(&self.root().join(folder))
    }

    /// The JavaScript frameworks that one folder sets up, the one in its test script first.
    pub(crate) fn frameworks_in(&self, folder: &str) -> Vec<Framework> {
        let manifest = self.manifest(folder);
        let files = std::fs::read_dir(self.root().join(folder)).into_iter().flatten().flatten();
        let names: Vec<String> = files.map(|file| file.file_name().to_string_lossy().into()).collect();
        let started = self.test_script(folder).invocations;
        let turn = |framework: &Framework| started.iter().position(|start| start.framework == *framework);
        let is_set_up = |framework: &Framework| {
            self.depends_on(folder, &framework.package())
                || manifest.get(framework.to_string()).is_some()
                || names.iter().any(|name| name.starts_with(&framework.config_stem()))
        };
        let mut found: Vec<Framework> = Framework::SCRIPTED
            .into_iter()
            .filter(|framework| turn(framework).is_some() || is_set_up(framework))
            .collect();
        found.sort_by_key(|framework| turn(framework).unwrap_or(usize::MAX));
        found
    }

    /// The framework that is to run a file's unit tests: the one asked for, or else the one in use.
    pub(crate) fn framework_for(&self, path: &str, asked: Option<Framework>) -> Result<Framework> {
        let is_python = path.ends_with(".py");
        let fitting: &[Framework] =
            if is_python { &[Framework::Pytest] } else { &[Framework::Vitest, Framework::Jest, Framework::Mocha] };
        let in_use = || self.frameworks_around(path).into_iter().find(|framework| fitting.contains(framework));
        match asked.or(is_python.then_some(Framework::Pytest)).or_else(in_use) {
            Some(framework) if fitting.contains(&framework) => Ok(framework),
            Some(framework) => {
                Err(Error::Input(format!("aqe writes no {framework} tests for {path}; use -f {}", fitting[0])))
            }
            None => Err(Error::Infrastructure(format!(
                "the package of {path} has no test framework; install one, for example with `{}`",
                self.install_command(paths::parent(path), "vitest")
            ))),
        }
    }

    /// Those of the folders around a file, nearest first.
    pub(crate) fn frameworks_around(&self, path: &str) -> Vec<Framework> {
        paths::ancestors(path).flat_map(|folder| self.frameworks_in(folder)).collect()
    }
}
