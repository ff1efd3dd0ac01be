//! What each language supplies.

use super::api::{Api, Type};
use super::case::Case;
use super::input::{Patch, Vocabulary};
use super::options::GenerateOptions;
use super::plan::{TestFile, TestGenerator};
use super::source::Source;
use super::value::Value;
use crate::error::Result;
use crate::experiment::workspace::{Surroundings, Workspace};
use crate::index::{Context, OutsideCall};
use crate::project::{Framework, Project};

/// What a language is given to start its probes with.
pub struct Start<'a, 'b> {
    pub project: &'a Project,
    pub workspace: &'a Workspace,
    pub source: &'a Source,
    pub test_path: &'b str,
    pub framework: Framework,
    pub context: &'b Context,
    pub options: &'b GenerateOptions,
}

/// The module under test, as far as the engine needs to know it.
pub trait LoadedModule: Sync {
    fn api(&self) -> &Api;
    fn vocabulary(&self) -> &'static Vocabulary;
    /// The name at which a call that the graph knows can be patched.
    fn patch_target(&self, call: &OutsideCall) -> Option<String>;
    /// The name at which one of the module's own names can be patched.
    fn own_target(&self, name: &str) -> Option<String>;
    /// The type of what stands in at `target` for the library's `original`.
    fn stand_in(&self, target: &str, original: &str) -> Type;
    /// Variables that the code reads and a test may set.
    fn variables(&self) -> Vec<Patch>;
    /// The case's steps on one line.
    fn spell(&self, case: &Case) -> String;
    fn spell_value(&self, value: &Value) -> String;
}

/// The same module, with what it takes to write and run its tests.
pub trait Runtime: LoadedModule {
    /// What [`super::Name::module`] holds for it.
    fn module(&self) -> &str;
    /// The points that loading it reaches.
    fn loaded_points(&self) -> &[u32];
    fn generator(&self) -> &dyn TestGenerator;
    /// All that a test could list in [`super::Needs::pins`].
    fn pins(&self) -> Vec<String> {
        Vec::new()
    }
    /// Runs the file under the real framework.
    fn verify(&self, file: &TestFile, around: &Surroundings) -> Result<Verdict>;
}

/// How a file's run under the real framework went.
pub enum Verdict {
    Ran(Vec<TestOutcome>),
    /// The framework did not get to the tests, and said this.
    NotRun(String),
    /// Merely loading the file does this to the outside world.
    Unsafe(String),
}

#[derive(Clone, Copy, PartialEq)]
pub enum TestOutcome {
    Passed,
    Failed,
    /// It reached beyond its own folder.
    Harmful,
    /// It left the process changed for later tests.
    Leaking,
}
