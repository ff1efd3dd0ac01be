//! The user's Node, and the packages that it can load.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Framework, Project, read_text};
use crate::error::{Error, Result};

/// The program itself, where `node` on the path is a version manager's script.
pub fn executable() -> Result<PathBuf> {
    let output = Command::new("node").args(["-p", "process.execPath"]).env_remove("NODE_OPTIONS").output();
    let path = output.ok().map(|output| PathBuf::from(String::from_utf8_lossy(&output.stdout).trim()));
    path.filter(|path| path.is_file()).ok_or_else(missing)
}

pub(super) fn missing() -> Error {
    Error::Infrastructure("there is no `node` on the path; install Node 20 or later".into())
}

/// The folder's `package.json`; null if it has none.
pub(super) fn manifest_in(folder: &Path) -> serde_json::Value {
    read_text(&folder.join("package.json")).ok().and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default()
}

impl Project {
    /// An installed package, from the nearest `node_modules` at or above the folder.
    pub(crate) fn installed(&self, folder: &str, package: &str) -> Option<PathBuf> {
        let start = self.root().join(folder);
        start
            .ancestors()
            .map(|above| above.join("node_modules").join(package))
            .find(|candidate| candidate.join("package.json").is_file())
    }

    pub(crate) fn require(&self, folder: &str, package: &str) -> Result<PathBuf> {
        let missing = || {
            Error::Infrastructure(format!(
                "{package} is not installed; run `{}`",
                self.install_command(folder, package)
            ))
        };
        self.installed(folder, package).ok_or_else(missing)
    }

    /// The script behind a framework's command.
    pub(crate) fn program(&self, folder: &str, framework: Framework) -> Result<PathBuf> {
        let package = self.require(folder, &framework.package())?;
        let manifest = manifest_in(&package);
        let script = manifest["bin"].as_str().or(manifest["bin"][framework.to_string()].as_str());
        script
            .map(|relative| package.join(relative))
            .ok_or_else(|| Error::Infrastructure(format!("{} has no command; install it again", package.display())))
    }

    /// By the lock file that the project has. A package that it already lists keeps its version.
    pub(crate) fn install_command(&self, folder: &str, package: &str) -> String {
        let managers = [
            ("pnpm-lock.yaml", "pnpm add -D"),
            ("yarn.lock", "yarn add -D"),
            ("bun.lock", "bun add -d"),
            ("bun.lockb", "bun add -d"),
        ];
        let manager = managers.iter().find(|(lock, _)| self.nearest(folder, &[lock]).is_some());
        let add = manager.map_or("npm install --save-dev", |(_, command)| command);
        if std::iter::once(folder).chain(crate::paths::ancestors(folder)).any(|above| self.depends_on(above, package)) {
            format!("{} install", add.split(' ').next().unwrap_or(add))
        } else {
            format!("{add} {package}")
        }
    }

    pub(crate) fn depends_on(&self, folder: &str, package: &str) -> bool {
        let manifest = self.manifest(folder);
        ["dependencies", "devDependencies"].iter().any(|list| manifest[list].get(package).is_some())
    }
}
