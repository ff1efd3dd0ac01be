//! What one start of a framework is to do.

use serde::Serialize;

/// A file and a test's name in it.
pub type TestId = (String, String);

#[derive(Debug, Default, Clone)]
pub struct Job {
    pub task: Task,
    /// `None` for all that the framework collects.
    pub files: Option<Vec<String>>,
    /// Whether the user has named files that the framework would not find by itself.
    pub has_unlisted_files: bool,
    pub filter: Option<String>,
    /// If any, only these run.
    pub only: Vec<TestId>,
    pub skipped: Vec<TestId>,
    pub pace: Pace,
    pub measure: Measure,
    /// Whether tests of this stage have run before, so that what those left behind is aqe's to clear away.
    pub is_repeat: bool,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Task {
    #[default]
    Run,
    ListTests,
    ListFiles,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Pace {
    /// aqe may share out tests that the framework would run in one process.
    #[default]
    Split,
    /// In the framework's own order, on its own workers.
    InOrder,
    OneAtATime,
}

/// Whether coverage is measured.
#[derive(Debug, Default, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Measure {
    #[default]
    Never,
    /// Only if the project's own command does, which may then have floors.
    AsProject,
    IfPossible,
    /// A missing tool is an error.
    Always,
}

impl Measure {
    /// Whether aqe measures even where the project does not.
    pub fn is_added(self) -> bool {
        matches!(self, Self::IfPossible | Self::Always)
    }
}
