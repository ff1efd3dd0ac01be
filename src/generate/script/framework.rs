//! Starts the project's own jest, vitest or mocha on one test file in a twin. The probe and the last check both do.

use std::process::Command;

use serde_json::{Value as Json, json};

use super::Script;
use crate::error::Result;
use crate::experiment::workspace::Surroundings;
use crate::paths;
use crate::project::Framework;

/// One start of the framework.
pub struct Launch<'l> {
    pub around: &'l Surroundings,
    /// The test file's text.
    pub code: &'l str,
    /// The shim that is loaded first, and what it is told.
    pub preload: &'l str,
    pub settings: Json,
    pub flags: Vec<String>,
    pub node_flags: &'l str,
}

impl Script<'_> {
    pub(super) fn framework_command(&self, launch: Launch) -> Result<Command> {
        let (workspace, framework, folder) = (self.workspace, self.setup.framework, paths::parent(&self.source.path));
        let Launch { around, code, preload, settings, flags, node_flags } = launch;
        let test = workspace.write(&format!("{}/{}", around.checkout, self.test_path), code)?;
        let package = paths::ancestors(&self.test_path)
            .find(|above| self.project.frameworks_in(above).contains(&framework))
            .map(String::from);
        let package = package.or_else(|| self.project.nearest(folder, &["package.json"])).unwrap_or_default();
        let mut command = workspace.command(&self.node.executable, around);
        command.arg(self.project.program(folder, framework)?).args(self.usual_flags()?).args(flags).arg(test);
        command.current_dir(workspace.path(&around.checkout).join(package));
        let preload = json!(workspace.path(&format!("shims/{preload}")));
        let modules = if framework == Framework::Jest && self.setup.is_esm { "--experimental-vm-modules" } else { "" };
        command.env("NODE_OPTIONS", format!("--require={preload} {modules} {node_flags}"));
        command.envs([("CI", "1"), ("NO_COLOR", "1"), ("TSX_DISABLE_CACHE", "1")]);
        command.envs(around.machine.map(|machine| ("LANG", format!("{}.UTF-8", machine.locale))));
        let name = format!("settings-{}-{}.json", around.checkout.replace('/', "-"), around.variant);
        command.env("AQE_SETTINGS", workspace.write(&name, &settings.to_string())?);
        Ok(command)
    }

    fn usual_flags(&self) -> Result<Vec<String>> {
        let (setup, folder) = (&self.setup, paths::parent(&self.source.path));
        let (flags, last) = match setup.framework {
            Framework::Jest => (
                "--runInBand --ci --coverage=false --watchman=false --forceExit --runTestsByPath",
                Some(format!("--cacheDirectory={}", self.workspace.path("tmp/jest").display())),
            ),
            Framework::Vitest => ("run --coverage.enabled=false --cache=false", None),
            _ => {
                let is_compiled = setup.is_typescript || (setup.has_imports && !setup.is_esm);
                let is_installed = |package| self.project.installed(folder, package).is_some();
                let compiler = match is_compiled {
                    false => None,
                    true if !is_installed("tsx") && is_installed("ts-node") => Some("--require=ts-node/register"),
                    true => Some(self.project.require(folder, "tsx").map(|_| "--import=tsx")?),
                };
                // The files that mocha's settings name would run as well.
                ("--exit --no-config --no-package", compiler.map(String::from))
            }
        };
        Ok(flags.split(' ').map(String::from).chain(last).collect())
    }

    /// Why the framework has run no test, from what it has printed.
    pub(super) fn unseen_test_file(&self, output: &str) -> Option<String> {
        let is_unseen = ["No tests found", "No test files found"].iter().any(|words| output.contains(words));
        is_unseen.then(|| self.settings_leave_out_tests())
    }

    pub(super) fn settings_leave_out_tests(&self) -> String {
        format!("its settings do not take in {}; name a path that they do with -o", self.test_path)
    }
}
