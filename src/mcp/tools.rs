//! The tools as a client sees them, with arguments named like the command line's flags.

use std::sync::Arc;

use rmcp::model::{JsonObject, Tool, ToolAnnotations};
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::answers::{Call, GeneratedFiles, RunAnswer};
use crate::assess::{Gaps, Verified};
use crate::error::{Error, Result};
use crate::generate::TestType;
use crate::index::{Calls, Context, Deps, Hits, Impact, Routes, Unused, Updated};
use crate::language::Language;
use crate::project::Framework;
use crate::search::Mode;

/// Declares each tool once: its name, whether it only reads, its description, its answer and its arguments.
macro_rules! tools {
    ($($name:ident, $reads:literal, $about:literal, $answer:ty, $arguments:ty;)*) => {
        pub fn all() -> Vec<Tool> {
            vec![$(
                Tool::new(stringify!($name), $about, schema::<$arguments>(SchemaSettings::draft2020_12()))
                    .with_raw_output_schema(answer_schema::<$answer>())
                    .annotate(ToolAnnotations::new().read_only($reads))
            ),*]
        }

        pub fn exists(tool: &str) -> bool {
            [$(stringify!($name)),*].contains(&tool)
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
    code_index, true, "Embed the project's code for search. The graph needs no such step.", Updated, IndexArguments;
    code_search, true, "Find functions and classes by meaning, words or exact name.", Hits, SearchArguments;
    code_similar, true, "Find code like that of a file (path) or a symbol.", Hits, SimilarArguments;
    code_deps, true, "What a file or folder imports, what imports it, and its import cycles.", Deps, DepsArguments;
    code_callers, true, "What calls a symbol or a library's function, passes it on, or requests its URL.", Calls, CallArguments;
    code_callees, true, "What a symbol calls, passes on or requests.", Calls, CallArguments;
    code_routes, true, "The URLs that the project serves, each with its handler.", Routes, ScopeArguments;
    code_unused, true, "The functions and classes that nothing but tests can reach.", Unused, ScopeArguments;
    code_impact, true, "The files and tests that a change to a path or symbol, or since a git reference, can affect.", Impact, ImpactArguments;
    code_context, true, "For a symbol, what one needs to write its test: signature, types, real calls, what to mock, the nearest test and fixtures. \
        For a file (path): importers, call sites with arguments, effects and similar code.", Context, ContextArguments;
    test_generate, false, "Generate passing tests for a file or folder. With write, they are saved where the project keeps tests.", GeneratedFiles, GenerateArguments;
    test_verify, true, "Judge a test file: why tests fail, their stability, coverage and surviving mutants.", Verified, VerifyArguments;
    test_gaps, true, "Untested functions, the riskiest first.", Gaps, GapsArguments;
    test_run, false, "Run the tests. The answer counts them all, and lists those that did not pass.", RunAnswer, RunArguments;
}

/// Declares the arguments of tools, so that none can lack its description.
macro_rules! arguments {
    ($($name:ident { $($(#[serde($default:ident)])? $field:ident: $kind:ty = $about:literal,)* })*) => {$(
        #[derive(Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub struct $name { $($(#[serde($default)])? #[doc = $about] pub $field: $kind,)* }
    )*};
}

arguments! {
    IndexArguments {
        path: Option<String> = "The file or folder to embed. By default the whole project.",
        #[serde(default)] no_embed: bool = "Build only the graph and the lexical index.",
        #[serde(default)] include_tests: bool = "Embed tests too.",
        #[serde(default)] full: bool = "Discard the index first.",
    }
    SearchArguments {
        query: String = "A description, some words or an exact name.",
        limit: Option<usize> = "How many results to give. By default 10.",
        mode: Option<Mode> = "Rank by meaning, by words, or by default by both.",
        path: Option<String> = "Search only this file or folder.",
        language: Option<Language> = "Search only this language.",
    }
    SimilarArguments {
        path: Option<String> = "The file to compare with. Give this or symbol.",
        symbol: Option<String> = "An id such as src/cart.py::Cart.add, or a dotted suffix of one.",
        limit: Option<usize> = "How many results to give. By default 5.",
    }
    DepsArguments {
        path: String = "A file or folder.",
        depth: Option<usize> = "How many imports to follow. By default 1.",
    }
    CallArguments {
        symbol: String = "An id such as src/cart.py::Cart.add, or a dotted suffix of one. Callers may be asked of a library's function too, such as bcrypt.hash.",
        depth: Option<usize> = "How many links to follow. By default 1.",
        #[serde(default)] no_tests: bool = "Leave out test code.",
    }
    ScopeArguments {
        path: Option<String> = "Only in this file or folder.",
    }
    ImpactArguments {
        path: Option<Paths> = "The changed files or folders.",
        symbol: Option<String> = "A changed symbol: an id or a dotted suffix of one.",
        git_since: Option<String> = "A git reference. All that differs from the merge base with it counts as changed.",
    }
    ContextArguments {
        path: Option<String> = "A file. Give this or symbol.",
        symbol: Option<String> = "An id such as src/cart.py::Cart.add, or a dotted suffix of one.",
    }
    GenerateArguments {
        path: Option<Paths> = "The source files or folders.",
        gaps: Option<usize> = "Generate for this many of the riskiest untested functions.",
        framework: Option<Framework> = "By default the one that the project uses.",
        r#type: Option<TestType> = "By default unit, which mocks the direct dependencies that reach the outside world.",
        #[serde(default)] write: bool = "Save each file where the project keeps its tests. A person's tests are never replaced.",
        output: Option<String> = "Save the tests of one file under this path, which must not exist.",
        #[serde(default)] no_kg: bool = "Use nothing from the index.",
        #[serde(default)] explain: bool = "Say why each uncovered branch stayed so, and where the time went.",
        seed: Option<u64> = "The same seed gives the same tests.",
        budget: Option<f64> = "The most seconds to search for one file.",
    }
    VerifyArguments {
        path: String = "The test file.",
        target: String = "The file that it tests, or one symbol: an id or a dotted suffix of one.",
        framework: Option<Framework> = "By default the one that the project uses.",
    }
    GapsArguments {
        path: Option<String> = "Only in this file or folder.",
        limit: Option<usize> = "How many results to give. By default 20.",
    }
    RunArguments {
        path: Option<Paths> = "Test files, folders or globs. By default what the framework collects.",
        framework: Option<Framework> = "By default each one that the project uses.",
        parallel: Option<usize> = "How many workers. By default one for each core.",
        coverage: Option<bool> = "Whether to measure coverage. By default yes, where the tool for it is installed.",
        #[serde(default)] no_coverage: bool = "The same as coverage: false.",
        retry: Option<u8> = "How often to try a failed test again. By default 2.",
        timeout: Option<u32> = "Milliseconds for one test. By default 30000.",
        stage_timeout: Option<u32> = "Milliseconds for all tests of one framework and package.",
        #[serde(default)] bail: bool = "Stop at the first failure.",
        filter: Option<String> = "A regular expression for the file and name of the tests to run.",
        tag: Option<String> = "A pytest marker, or an @tag in a title.",
        changed: Option<Changed> = "Run only what changes can affect: true for those since the default branch, or a git reference.",
        shard: Option<String> = "One share of the suite, such as 2/4.",
        #[serde(default)] dry_run: bool = "List what would run, and run nothing.",
        #[serde(default)] simulate: bool = "For demos: run nothing, and draw the results.",
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Paths {
    One(String),
    Several(Vec<String>),
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Changed {
    Flag(bool),
    Since(String),
}

fn schema<T: JsonSchema>(settings: SchemaSettings) -> JsonObject {
    // Validators warn of formats such as `uint32`, which are Rust's own.
    let plain = settings.with_transform(RecursiveTransform(|schema: &mut Schema| _ = schema.remove("format")));
    let mut schema = plain.into_generator().into_root_schema_for::<T>();
    ["$schema", "title"].iter().for_each(|key| _ = schema.remove(*key));
    schema.insert("type".into(), "object".into());
    schema.as_object().cloned().unwrap_or_default()
}

fn answer_schema<T: JsonSchema>() -> Arc<JsonObject> {
    let mut schema = schema::<T>(SchemaSettings::draft2020_12().for_serialize());
    schema.entry("properties").or_insert(json!({}))["truncated"] =
        json!({"type": "boolean", "description": "Set where lists and texts were cut to make the answer fit."});
    Arc::new(schema)
}
