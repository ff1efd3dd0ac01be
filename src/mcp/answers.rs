//! What each tool does.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value as Json, json};

use super::size::MAX_ANSWER_BYTES;
use super::tools::*;
use crate::assess::{self, Gaps, Verified, VerifyOptions};
use crate::error::{Error, Result};
use crate::generate::{self, GenerateOptions, Generated};
use crate::index::{
    CallOptions, Calls, Context, Deps, Hits, Impact, Index, Routes, SearchOptions, Unused, UpdateOptions, Updated,
};
use crate::progress::Progress;
use crate::project::OutputFile;
use crate::run::report::ReportJson;
use crate::run::{self, Changes, DryRun, Event, RunOptions, Status};

#[derive(Serialize, JsonSchema)]
pub struct GeneratedFiles {
    files: Vec<Generated>,
    /// For the files that got no tests.
    errors: Vec<String>,
    notes: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub enum RunAnswer<'a> {
    Ran {
        #[serde(flatten)]
        report: Box<ReportJson<'a>>,
        notes: Vec<String>,
    },
    Planned {
        #[serde(flatten)]
        plan: DryRun,
        notes: Vec<String>,
    },
}

pub struct Call {
    pub index: Arc<Index>,
    pub progress: Arc<dyn Progress>,
    pub cancel: Arc<AtomicBool>,
}

impl Call {
    /// Refuses a path that leads outside the project, through links too.
    fn path(&self, path: Option<&str>) -> Result<String> {
        self.index.project().relative(&self.index.project().root().join(path.unwrap_or_default()))
    }

    fn paths(&self, paths: Option<Paths>) -> Result<Vec<String>> {
        match paths {
            Some(Paths::Several(paths)) => paths.iter().map(|path| self.path(Some(path))).collect(),
            Some(Paths::One(path)) => Ok(vec![self.path(Some(&path))?]),
            None => Ok(Vec::new()),
        }
    }

    fn subject(&self, path: Option<String>, symbol: Option<String>) -> Result<String> {
        let subject = match (path, symbol) {
            (Some(path), Some(symbol)) if !symbol.contains("::") => format!("{path}::{symbol}"),
            (path, symbol) => symbol.or(path).ok_or_else(|| Error::Input("give a path or a symbol".into()))?,
        };
        if self.index.is_path(&subject) { self.path(Some(&subject)) } else { Ok(subject) }
    }

    pub fn code_index(
        &self,
        IndexArguments { path, no_embed, include_tests, full }: IndexArguments,
    ) -> Result<Updated> {
        self.index.update(&UpdateOptions { scope: self.path(path.as_deref())?, no_embed, include_tests, full })
    }

    pub fn code_search(&self, asked: SearchArguments) -> Result<Hits> {
        let options = SearchOptions {
            limit: count(asked.limit, 10),
            mode: asked.mode.unwrap_or_default(),
            path: self.path(asked.path.as_deref())?,
            language: asked.language,
        };
        self.index.search(&asked.query, &options)
    }

    pub fn code_similar(&self, asked: SimilarArguments) -> Result<Hits> {
        self.index.similar(&self.subject(asked.path, asked.symbol)?, count(asked.limit, 5))
    }

    pub fn code_deps(&self, asked: DepsArguments) -> Result<Deps> {
        self.index.deps(&self.path(Some(&asked.path))?, count(asked.depth, 1))
    }

    pub fn code_callers(&self, asked: CallArguments) -> Result<Calls> {
        self.index.callers(&asked.symbol, CallOptions { depth: count(asked.depth, 1), no_tests: asked.no_tests })
    }

    pub fn code_callees(&self, asked: CallArguments) -> Result<Calls> {
        self.index.callees(&asked.symbol, CallOptions { depth: count(asked.depth, 1), no_tests: asked.no_tests })
    }

    pub fn code_routes(&self, asked: ScopeArguments) -> Result<Routes> {
        self.index.routes(&self.path(asked.path.as_deref())?)
    }

    pub fn code_unused(&self, asked: ScopeArguments) -> Result<Unused> {
        self.index.unused(&self.path(asked.path.as_deref())?)
    }

    pub fn code_impact(&self, asked: ImpactArguments) -> Result<Impact> {
        self.index.impact(&[self.paths(asked.path)?, Vec::from_iter(asked.symbol)].concat(), asked.git_since.as_deref())
    }

    pub fn code_context(&self, asked: ContextArguments) -> Result<Context> {
        self.index.context(&self.subject(asked.path, asked.symbol)?)
    }

    pub fn test_generate(&self, asked: GenerateArguments) -> Result<GeneratedFiles> {
        let project = self.index.project();
        let (sources, only) = generate::sources(&self.index, &self.paths(asked.path)?, asked.gaps)?;
        let test_path = asked.output.map(|path| self.path(Some(&path))).transpose()?;
        let output = test_path.as_ref().map(|path| OutputFile::claim(&project.root().join(path)));
        if test_path
            .as_ref()
            .is_some_and(|path| sources.len() > 1 || project.root().join(path).symlink_metadata().is_ok())
        {
            return Err(Error::Input("output takes the tests of one file, and must not exist".into()));
        }
        let defaults = GenerateOptions::of(project, asked.seed, asked.budget)?;
        let options = GenerateOptions {
            framework: asked.framework,
            test_type: asked.r#type.unwrap_or_default(),
            test_path,
            no_kg: asked.no_kg,
            explain: asked.explain,
            only,
            cancel: self.cancel.clone(),
            ..defaults
        };
        let (mut files, mut errors) = (Vec::new(), Vec::new());
        let save = |file: &generate::Generated| match &output {
            Some(output) if file.tests > 0 => output.write(&file.code),
            None if file.tests > 0 && asked.write => generate::write(project, file),
            _ => Ok(()),
        };
        generate::generate_all(&self.index, &sources, &options, &*self.progress, &mut |_, generated| match generated
            .and_then(|file| save(&file).map(|()| file))
        {
            Ok(file) => files.push(file),
            Err(error) => errors.push(error),
        });
        match errors.first() {
            Some(error) if files.is_empty() => Err(error.clone()),
            _ => Ok(GeneratedFiles::fitted(files, &errors, asked.write || output.is_some())),
        }
    }

    pub fn test_verify(&self, asked: VerifyArguments) -> Result<Verified> {
        self.progress.start("Trying mutants", 0);
        let options =
            VerifyOptions { framework: asked.framework, cancel: self.cancel.clone(), ..VerifyOptions::default() };
        let target = if self.index.is_path(&asked.target) {
            self.path(Some(&asked.target))?
        } else {
            self.index.symbol_id(&asked.target)?
        };
        assess::verify(self.index.project(), &self.path(Some(&asked.path))?, &target, &options)
    }

    pub fn test_gaps(&self, asked: GapsArguments) -> Result<Gaps> {
        assess::gaps(&self.index, &self.path(asked.path.as_deref())?, count(asked.limit, 20))
    }

    pub fn test_run(&self, asked: RunArguments) -> Result<Json> {
        let milliseconds = |given: Option<u32>| given.map(|count| Duration::from_millis(count.max(1).into()));
        let options = RunOptions {
            suites: self.paths(asked.path)?,
            framework: asked.framework,
            parallel: asked.parallel.map(|workers| workers.clamp(1, 256)),
            coverage: if asked.no_coverage { Some(false) } else { asked.coverage },
            retry: asked.retry.map(u32::from),
            timeout: milliseconds(asked.timeout),
            stage_timeout: milliseconds(asked.stage_timeout),
            bail: asked.bail,
            filter: asked.filter,
            tags: Vec::from_iter(asked.tag),
            changes: match asked.changed {
                Some(Changed::Since(reference)) => Changes::Since(Some(reference)),
                Some(Changed::Flag(true)) => Changes::Since(None),
                _ => Changes::Ignored,
            },
            shard: asked.shard.map(|text| text.parse()).transpose().map_err(Error::Input)?,
            simulate: asked.simulate,
            cancel: self.cancel.clone(),
            ..RunOptions::default()
        };
        self.progress.start("Tests finished", 0);
        let mut notes = Vec::new();
        let mut listen = |event: &Event| match event {
            Event::TestFinished(_) => self.progress.advance(1),
            Event::Note(message) | Event::Error { message, .. } => notes.push(message.clone()),
            _ => {}
        };
        if asked.dry_run {
            let plan = run::dry_run(&self.index, &options, &mut listen)?;
            return Ok(json!(RunAnswer::Planned { plan, notes }));
        }
        let whole = run::run(&self.index, &options, &mut listen)?;
        let mut report = Box::new(ReportJson::of(&whole));
        report.tests.retain(|test| test.status != Status::Passed);
        // The failures must outlast a cut.
        report.tests.sort_by_key(|test| (test.status == Status::Skipped, test.status == Status::Flaky));
        Ok(json!(RunAnswer::Ran { report, notes }))
    }
}

impl GeneratedFiles {
    /// Half a test file is of no use, so code that does not fit is left out whole.
    fn fitted(files: Vec<Generated>, errors: &[Error], is_saved: bool) -> Self {
        let mut answer = Self { files, errors: errors.iter().map(Error::to_string).collect(), notes: Vec::new() };
        for at in (0..answer.files.len()).rev() {
            if json!(answer).to_string().len() <= MAX_ANSWER_BYTES {
                break;
            }
            answer.files[at].code.clear();
            let advice = if is_saved { "Read it at its path." } else { "Call again with write or output to get it." };
            answer.notes = vec![format!("Code that is too long for an answer is left empty. {advice}")];
        }
        answer
    }
}

fn count(asked: Option<usize>, usual: usize) -> usize {
    asked.unwrap_or(usual).clamp(1, 1000)
}
