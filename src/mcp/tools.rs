//! The tools, with arguments named like the command line's flags.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use rmcp::model::{Tool, ToolAnnotations};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use crate::assess::{self, VerifyOptions};
use crate::error::{Error, Result};
use crate::generate::{self, GenerateOptions, TestType};
use crate::index::{Index, SearchOptions, UpdateOptions};
use crate::language::Language;
use crate::progress::Progress;
use crate::project::{Framework, OutputFile};
use crate::run::{self, Changes, Event, RunOptions};
use crate::search::Mode;

/// Declares each tool once: its name, whether it only reads, its description and its arguments.
macro_rules! tools {
    ($($name:ident, $reads:literal, $about:literal, $arguments:ident { $($(#[$meta:meta])* $field:ident: $kind:ty),* })*) => {
        $(
            #[derive(Deserialize, JsonSchema)]
            #[serde(deny_unknown_fields)]
            struct $arguments { $($(#[$meta])* $field: $kind),* }
        )*

        pub fn all() -> Vec<Tool> {
            vec![$(Tool::new(stringify!($name), $about, serde_json::Map::new()).with_input_schema::<$arguments>().annotate(ToolAnnotations::new().read_only($reads))),*]
        }

        impl Call {
            pub fn answer(&self, tool: &str, arguments: Json) -> Result<Json> {
                let invalid = |cause| Error::Input(format!("the arguments of {tool}: {cause}"));
                match tool {
                    $(stringify!($name) => serde_json::to_value(self.$name(serde_json::from_value(arguments).map_err(invalid)?)?).map_err(Error::internal),)*
                    _ => Err(Error::Input(format!("there is no tool {tool}"))),
                }
            }
        }
    };
}

tools! {
    code_index, true, "Embed the project's code for search. The graph needs no such step.",
    IndexArguments { path: Option<String>, #[serde(default)] no_embed: bool, #[serde(default)] include_tests: bool, #[serde(default)] full: bool }
    code_search, true, "Find functions and classes by meaning, words or exact name.",
    SearchArguments { query: String, limit: Option<usize>, mode: Option<Mode>, path: Option<String>, language: Option<Language> }
    code_similar, true, "Find code like that of a file (path) or a symbol.",
    SimilarArguments { path: Option<String>, symbol: Option<String>, limit: Option<usize> }
    code_deps, true, "What a file or folder imports, what imports it, and its import cycles.",
    DepsArguments { path: String, depth: Option<usize> }
    code_callers, true, "What calls a symbol, given as path::Class.method or a dotted suffix of that.",
    CallersArguments { symbol: String, depth: Option<usize> }
    code_callees, true, "What a symbol calls.",
    CalleesArguments { symbol: String, depth: Option<usize> }
    code_impact, true, "The files and tests that a change to a path or symbol, or since a git reference, can affect.",
    ImpactArguments { path: Option<Paths>, symbol: Option<String>, git_since: Option<String> }
    code_context, true, "All that the project says about a file: importers, call sites with arguments, effects and similar code.",
    ContextArguments { path: String }
    test_generate, false, "Generate passing tests for a file or folder. With write, they are saved where the project keeps tests.",
    GenerateArguments {
        path: Option<Paths>, gaps: Option<usize>, framework: Option<Framework>, r#type: Option<TestType>, #[serde(default)] write: bool,
        output: Option<String>, #[serde(default)] no_kg: bool, #[serde(default)] explain: bool, seed: Option<u64>, budget: Option<f64>
    }
    test_verify, true, "Judge a test file (path) against the file that it tests (target): stability, coverage and surviving mutants.",
    VerifyArguments { path: String, target: String, framework: Option<Framework> }
    test_gaps, true, "Untested functions, the riskiest first.",
    GapsArguments { path: Option<String>, limit: Option<usize> }
    test_run, false, "Run the tests. `changed` is true or a git reference; timeouts are in milliseconds.",
    RunArguments {
        path: Option<Paths>, framework: Option<Framework>, parallel: Option<usize>, coverage: Option<bool>, #[serde(default)] no_coverage: bool,
        retry: Option<u8>, timeout: Option<u32>, stage_timeout: Option<u32>, #[serde(default)] bail: bool, filter: Option<String>,
        tag: Option<String>, changed: Option<Changed>, shard: Option<String>, #[serde(default)] dry_run: bool, #[serde(default)] simulate: bool
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
enum Paths {
    One(String),
    Several(Vec<String>),
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
enum Changed {
    Flag(bool),
    Since(String),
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

    fn code_index(
        &self,
        IndexArguments { path, no_embed, include_tests, full }: IndexArguments,
    ) -> Result<impl Serialize> {
        self.index.update(&UpdateOptions { scope: self.path(path.as_deref())?, no_embed, include_tests, full })
    }

    fn code_search(&self, it: SearchArguments) -> Result<impl Serialize> {
        let options = SearchOptions {
            limit: count(it.limit, 10),
            mode: it.mode.unwrap_or_default(),
            path: self.path(it.path.as_deref())?,
            language: it.language,
        };
        self.index.search(&it.query, &options)
    }

    fn code_similar(&self, it: SimilarArguments) -> Result<impl Serialize> {
        let subject = it.path.map(|path| self.path(Some(&path))).transpose()?.or(it.symbol);
        self.index.similar(&subject.ok_or_else(|| Error::Input("give a path or a symbol".into()))?, count(it.limit, 5))
    }

    fn code_deps(&self, it: DepsArguments) -> Result<impl Serialize> {
        self.index.deps(&self.path(Some(&it.path))?, count(it.depth, 1))
    }

    fn code_callers(&self, it: CallersArguments) -> Result<impl Serialize> {
        self.index.callers(&it.symbol, count(it.depth, 1))
    }

    fn code_callees(&self, it: CalleesArguments) -> Result<impl Serialize> {
        self.index.callees(&it.symbol, count(it.depth, 1))
    }

    fn code_impact(&self, it: ImpactArguments) -> Result<impl Serialize> {
        self.index.impact(&[self.paths(it.path)?, Vec::from_iter(it.symbol)].concat(), it.git_since.as_deref())
    }

    fn code_context(&self, it: ContextArguments) -> Result<impl Serialize> {
        self.index.context(&self.path(Some(&it.path))?)
    }

    fn test_generate(&self, it: GenerateArguments) -> Result<Json> {
        let project = self.index.project();
        let (sources, only) = generate::sources(&self.index, &self.paths(it.path)?, it.gaps)?;
        let test_path = it.output.map(|path| self.path(Some(&path))).transpose()?;
        let output = test_path.as_ref().map(|path| OutputFile::claim(&project.root().join(path)));
        if test_path
            .as_ref()
            .is_some_and(|path| sources.len() > 1 || project.root().join(path).symlink_metadata().is_ok())
        {
            return Err(Error::Input("output takes the tests of one file, and must not exist".into()));
        }
        let defaults = GenerateOptions::of(project, it.seed, it.budget)?;
        let options = GenerateOptions {
            framework: it.framework,
            test_type: it.r#type.unwrap_or_default(),
            test_path,
            no_kg: it.no_kg,
            explain: it.explain,
            only,
            cancel: self.cancel.clone(),
            ..defaults
        };
        let (mut files, mut errors) = (Vec::new(), Vec::new());
        let save = |file: &generate::Generated| match &output {
            Some(output) if file.tests > 0 => output.write(&file.code),
            None if file.tests > 0 && it.write => generate::write(project, file),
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
            _ => Ok(json!({"files": files, "errors": errors.iter().map(Error::to_string).collect::<Vec<_>>()})),
        }
    }

    fn test_verify(&self, it: VerifyArguments) -> Result<impl Serialize> {
        self.progress.start("Trying mutants", 0);
        let options =
            VerifyOptions { framework: it.framework, cancel: self.cancel.clone(), ..VerifyOptions::default() };
        assess::verify(self.index.project(), &self.path(Some(&it.path))?, &self.path(Some(&it.target))?, &options)
    }

    fn test_gaps(&self, it: GapsArguments) -> Result<impl Serialize> {
        assess::gaps(&self.index, &self.path(it.path.as_deref())?, count(it.limit, 20))
    }

    fn test_run(&self, it: RunArguments) -> Result<Json> {
        let milliseconds = |given: Option<u32>| given.map(|count| Duration::from_millis(count.max(1).into()));
        let options = RunOptions {
            suites: self.paths(it.path)?,
            framework: it.framework,
            parallel: it.parallel.map(|workers| workers.clamp(1, 256)),
            coverage: if it.no_coverage { Some(false) } else { it.coverage },
            retry: it.retry.map(u32::from),
            timeout: milliseconds(it.timeout),
            stage_timeout: milliseconds(it.stage_timeout),
            bail: it.bail,
            filter: it.filter,
            tags: Vec::from_iter(it.tag),
            changes: match it.changed {
                Some(Changed::Since(reference)) => Changes::Since(Some(reference)),
                Some(Changed::Flag(true)) => Changes::Since(None),
                _ => Changes::Ignored,
            },
            shard: it.shard.map(|text| text.parse()).transpose().map_err(Error::Input)?,
            simulate: it.simulate,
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
        let mut answer = if it.dry_run {
            json!(run::dry_run(&self.index, &options, &mut listen)?)
        } else {
            json!(run::run(&self.index, &options, &mut listen)?)
        };
        answer["notes"] = notes.into();
        Ok(answer)
    }
}

fn count(asked: Option<usize>, usual: usize) -> usize {
    asked.unwrap_or(usual).clamp(1, 1000)
}
