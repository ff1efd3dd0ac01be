//! What the engine needs from a language.

use super::api::{Api, Type};
use super::case::Case;
use super::input::{Patch, Vocabulary};
use super::plan::{TestFile, TestGenerator};
use super::workspace::Surroundings;
use crate::error::Result;
use crate::index::OutsideCall;

/// A module that a probe has loaded.
pub trait Runtime: Sync {
    fn api(&self) -> &Api;
    /// What [`super::Name::module`] holds for it.
    fn module(&self) -> &str;
    /// The points that loading it reaches.
    fn loaded_points(&self) -> &[u32];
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
