//! What the frameworks that run on Node have in common: they start under the words of the package's own script.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use serde_json::{Value as Json, json};

use super::{Adapter, Job, Measure, Task};
use crate::error::{IoContext, Result};
use crate::process;
use crate::project::shell::{self, Word};
use crate::project::versions;
use crate::shims::shims;

const SHARED: [(&str, &str); 2] = shims!("reporters": "channel.cjs", "errors.cjs");
/// The options of nyc and c8 that aqe sets itself. Each takes a value.
const REPORT_OPTIONS: [&str; 7] =
    ["--reporter", "-r", "--report-dir", "--reports-dir", "-o", "--temp-dir", "--temp-directory"];

/// A program of Node's, and what aqe adds to the script's arguments for it.
pub struct Start<'a> {
    pub program: PathBuf,
    pub flags: Vec<String>,
    /// The coverage tool to start it under, where the script has none.
    pub meter: Option<&'a str>,
}

impl Adapter<'_> {
    pub(super) fn prepare_node(&self, shims: &[(&str, &str)]) -> Result<()> {
        let (framework, folder) = (self.stage.framework, &self.stage.folder);
        versions::of_node()?;
        if self.project.installed(folder, &framework.package()).is_none() {
            self.install(&framework.package())?;
        }
        self.project.version_of(folder, framework)?;
        let left_out = self.project.test_script(folder).other_commands;
        if !left_out.is_empty() && !framework.is_for_browsers() {
            self.note(format!("Left out of the test script: `{}`.", left_out.join("`, `")));
        }
        self.write_shims(&[&SHARED, shims].concat())
    }

    pub(super) fn node_settings(&self, job: &Job, pattern: String) -> Json {
        let whole = |path: &String| self.project.root().join(path);
        json!({
            "files": job.files.as_ref().map(|files| files.iter().map(whole).collect::<Vec<_>>()),
            "pattern": pattern,
            "package": self.project.installed(&self.stage.folder, &self.stage.framework.package()),
            "program": self.program().ok(),
            "hasMeter": !self.own_meter().is_empty(),
        })
    }

    pub(super) fn program(&self) -> Result<PathBuf> {
        self.project.program(&self.stage.folder, self.stage.framework)
    }

    /// The words with which the script starts nyc or c8.
    pub(super) fn own_meter(&self) -> &[Word] {
        self.stage.invocation.as_ref().map_or(&[], |script| &script.meter)
    }

    /// The shell reads the script's words, as it does under `npm test`. All that aqe adds is quoted.
    pub(super) fn node_command(&self, start: Start, job: &Job, coverage: &Path) -> Result<Command> {
        let own = self.stage.invocation.as_ref();
        let literal = |text: &String| Word::literal(text);
        let mut words: Vec<Word> = own.map(|script| script.wrapper.clone()).unwrap_or_default();
        words.extend(self.meter(start.meter, job, coverage)?);
        words.extend(
            own.map(|script| script.interpreter.clone())
                .filter(|interpreter| !interpreter.is_empty())
                .unwrap_or(vec![Word::literal("node")]),
        );
        words.push(literal(&start.program.display().to_string()));
        words.extend(own.iter().flat_map(|script| script.arguments.clone()));
        words.extend(self.stage.arguments.iter().chain(&self.options.arguments).chain(&start.flags).map(literal));
        let lines: Vec<String> =
            own.iter().flat_map(|script| &script.set_up).chain([&words]).map(|step| shell::line(step)).collect();
        // The trap makes the shell wait for a framework that tidies up after an interrupt.
        let path = coverage.with_extension("sh");
        std::fs::write(&path, format!("trap : INT\n{}\n", lines.join(" && "))).cannot("write", &path)?;
        let mut command = Command::new("/bin/sh");
        command.arg(path).envs(self.package_variables());
        Ok(command)
    }

    /// Runs what the script runs before it starts the framework, once in a run. Gives the words of what has failed.
    pub fn run_preparations(&self, limit: Duration) -> Result<Option<String>> {
        // Under `verify`, the copy of the project has what the project has built.
        let lines = self
            .stage
            .invocation
            .iter()
            .filter(|_| self.options.confinement.is_none())
            .flat_map(|script| &script.preparations);
        for line in
            lines.filter(|line| self.plan.prepared.borrow_mut().insert((self.stage.folder.clone(), line.to_string())))
        {
            self.note(format!("Preparing with `{line}`."));
            let mut command = Command::new("/bin/sh");
            command.arg("-c").arg(line).current_dir(self.folder()).envs(self.package_variables());
            let finished = process::run(command, None, limit)?;
            if !finished.succeeded() {
                return Ok(Some(format!("`{line}` failed:\n{}", finished.last_lines(30))));
            }
        }
        Ok(None)
    }

    /// What npm gives to a script.
    fn package_variables(&self) -> Vec<(String, std::ffi::OsString)> {
        let (folder, known) = (self.folder(), std::env::var_os("PATH").unwrap_or_default());
        let programs =
            folder.ancestors().map(|folder| folder.join("node_modules/.bin")).filter(|candidate| candidate.is_dir());
        let mut variables =
            vec![("PATH".into(), std::env::join_paths(programs.chain(std::env::split_paths(&known))).unwrap_or(known))];
        if let Some(invocation) = &self.stage.invocation {
            let manifest = self.project.manifest(&self.stage.folder);
            let settings = manifest["config"]
                .as_object()
                .into_iter()
                .flatten()
                .map(|(name, value)| (format!("config_{name}"), value));
            for (name, value) in
                ["name", "version"].map(|field| (field.to_owned(), &manifest[field])).into_iter().chain(settings)
            {
                let text = value.as_str().map(String::from).or((!value.is_null()).then(|| value.to_string()));
                variables.extend(text.map(|text| (format!("npm_package_{name}"), text.into())));
            }
            variables.push(("npm_lifecycle_event".into(), invocation.script.as_str().into()));
            variables.push(("INIT_CWD".into(), folder.into()));
        }
        variables
    }

    /// The script's own nyc stays even when nothing is measured, since its settings may say how code is loaded.
    fn meter(&self, added: Option<&str>, job: &Job, coverage: &Path) -> Result<Vec<Word>> {
        let own = self.own_meter();
        let measures = job.measure != Measure::Never && job.task == Task::Run;
        let mut words = match (own.first(), added) {
            (Some(tool), _) if measures || tool.text.contains("nyc") => without_report_options(own),
            (None, Some(tool)) => {
                let script = self.project.require(&self.stage.folder, tool)?.join(format!("bin/{tool}.js"));
                vec![Word::literal("node"), Word::literal(&script.display().to_string())]
            }
            _ => return Ok(Vec::new()),
        };
        let keeps_floors = measures && !own.is_empty() && self.is_whole(job);
        let flags = [
            Some(if measures { "--reporter=lcovonly".into() } else { "--silent".into() }),
            Some(format!("--report-dir={}", coverage.display())),
            Some(format!("--temp-directory={}", coverage.join("raw").display())),
            (!keeps_floors).then(|| "--check-coverage=false".into()),
        ];
        words.extend(flags.iter().flatten().map(|flag: &String| Word::literal(flag)));
        Ok(words)
    }
}

fn without_report_options(words: &[Word]) -> Vec<Word> {
    let is_option = |text: &str| REPORT_OPTIONS.contains(&text);
    let is_kept = |at: &usize| {
        let is_value = *at > 0 && is_option(&words[at - 1].text);
        !is_value && !is_option(words[*at].text.split('=').next().unwrap_or_default())
    };
    (0..words.len()).filter(is_kept).map(|at| words[at].clone()).collect()
}
