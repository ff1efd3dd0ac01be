//! What aqe would use on this machine, and how to mend what is missing.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use serde::Serialize;

use crate::assets::{self, Fetch, Model};
use crate::error::{Error, Result};
use crate::process::{self, OnViolation, Sandbox, Scratch};
use crate::progress::Silent;
use crate::project::{Project, node, python, versions};

#[derive(Debug, Serialize)]
pub struct Finding {
    pub name: String,
    pub ok: bool,
    /// What would be used, or what to do.
    pub detail: String,
}

pub fn examine(project: &Project, python: Option<&Path>) -> Result<Vec<Finding>> {
    let (listing, mut findings) = (project.list()?, Vec::new());
    let mut note = |name: &str, found: Result<String>| {
        findings.push(Finding {
            name: name.into(),
            ok: found.is_ok(),
            detail: found.unwrap_or_else(|error| error.to_string()),
        })
    };
    let has = |is_python: bool| listing.sources.iter().any(|(path, _)| path.ends_with(".py") == is_python);
    note(
        "project",
        project.state_dir().map(|state| format!("{}, with its state in {}", project.root().display(), state.display())),
    );
    note("history", crate::run::check_history(project).map(|runs| format!("sound, with {runs} of the last runs")));
    if has(true) {
        let interpreter = python::interpreter(python, &std::env::current_dir().unwrap_or_default());
        note(
            "python",
            interpreter
                .clone()
                .and_then(|found| Ok(format!("Python {} at {}", versions::of_python(&found)?, found.display()))),
        );
        let packages = ["pytest", "coverage"].into_iter();
        for (package, interpreter) in
            packages.filter_map(|package_name| Some((package_name, interpreter.as_ref().ok()?)))
        {
            let missing = || {
                Error::Infrastructure(format!(
                    "not installed; run `{} -m pip install {package}`",
                    interpreter.display()
                ))
            };
            note(
                package,
                versions::of_python_package(interpreter, package).and_then(|version| version.ok_or_else(missing)),
            );
        }
    }
    if has(false) {
        note(
            "node",
            node::executable()
                .and_then(|executable| Ok(format!("v{} at {}", versions::of_node()?, executable.display()))),
        );
        for folder in listing
            .configs
            .iter()
            .filter(|config| config.0.ends_with("package.json"))
            .map(|manifest| crate::paths::parent(&manifest.0))
        {
            for framework in project.frameworks_in(folder) {
                note(
                    &if folder.is_empty() { framework.to_string() } else { format!("{framework} in {folder}") },
                    project.require(folder, &framework.package()).and_then(|installed| {
                        Ok(format!("{} at {}", project.version_of(folder, framework)?, installed.display()))
                    }),
                );
            }
        }
    }
    let model = Model::choose(project.settings().model.path.as_ref().map(|path| project.root().join(path)));
    note(
        "model",
        model.and_then(|files| {
            files.fetch(Fetch::Never, &Silent).map(|()| format!("{} at {}", files.name, files.weights.display()))
        }),
    );
    note("runtime", assets::runtime(Fetch::Never, &Silent).map(|library| library.display().to_string()));
    let sandbox = Scratch::new().and_then(|scratch| {
        let sandbox = Sandbox {
            readable: Vec::new(),
            listable: Vec::new(),
            writable: scratch.path().into(),
            on_violation: OnViolation::Kill,
            protection: None,
        };
        process::run(Command::new("true"), Some(&sandbox), Duration::from_secs(10))
    });
    note("sandbox", sandbox.map(|_| "Landlock and seccomp".into()));
    Ok(findings)
}
