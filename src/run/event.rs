//! What happens in a run. Every reporter reads this one stream.

use serde::{Deserialize, Serialize};

use crate::project::Framework;

#[derive(Debug, Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event<'a> {
    PlanStarted {
        stage_count: usize,
    },
    StageStarted {
        stage: String,
        framework: Framework,
    },
    /// Once for each test, after its last retry.
    TestFinished(&'a TestResult),
    StageFinished {
        stage: String,
        framework: Framework,
        returncode: i32,
        duration_s: f64,
        timed_out: bool,
        internal_failure: bool,
    },
    PlanAborted {
        reason: String,
    },
    PlanFinished {
        exit_code: u8,
        duration_s: f64,
    },
    Error {
        code: u8,
        message: String,
    },
    /// For a person, and not among the JSON events.
    #[serde(skip)]
    Note(String),
}

#[derive(Debug, Default, Clone, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct TestResult {
    pub file: String,
    /// The file's own path, where it could not be collected or failed outside its tests.
    pub name: String,
    pub status: Status,
    /// In milliseconds.
    pub duration: f64,
    pub retries: u32,
    #[serde(skip_serializing)]
    pub line: Option<u32>,
    /// For a flaky test, that of its first try.
    #[serde(skip_serializing)]
    pub error: String,
    #[serde(skip_serializing)]
    pub output: String,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Status {
    Passed,
    #[default]
    Failed,
    Skipped,
    Flaky,
    TimedOut,
}

impl Event<'_> {
    pub fn to_json(&self, is_simulated: bool) -> Option<String> {
        let mut json = serde_json::to_value(self).ok()?;
        if is_simulated {
            json["simulated"] = true.into();
        }
        Some(json.to_string())
    }
}

impl Status {
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::TimedOut)
    }
}

impl TestResult {
    /// The line of the error that says the most.
    pub fn headline(&self) -> &str {
        let marked = self.error.lines().find_map(|line| line.strip_prefix("E "));
        // Python names the error after its calls.
        let is_call = |line: &&str| line.starts_with(' ') || line.starts_with("Traceback (");
        let mut traceback = self.error.lines().skip_while(|line| !line.starts_with("Traceback ("));
        marked.or(traceback.find(|line| !is_call(line))).or(self.error.lines().next()).unwrap_or_default().trim()
    }

    pub(super) fn id(&self) -> (String, String) {
        (self.file.clone(), self.name.clone())
    }

    pub(super) fn abridge(&mut self) {
        let headline = self.headline();
        (self.error, self.output) = (headline[..headline.floor_char_boundary(120)].into(), String::new());
    }

    pub fn title(&self) -> String {
        if self.name == self.file { self.file.clone() } else { format!("{}::{}", self.file, self.name) }
    }
}
