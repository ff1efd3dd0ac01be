//! What the shims say, one JSON object a line. Paths are absolute.

use serde::Deserialize;

use crate::run::TestResult;
use crate::run::adapter::TestId;

#[derive(Deserialize)]
#[serde(tag = "e", rename_all = "lowercase", rename_all_fields = "camelCase")]
pub enum Message {
    /// The files that the framework would run, and those that it loads for all of them.
    Files {
        files: Vec<String>,
        #[serde(default)]
        loads: Vec<String>,
    },
    Collected {
        tests: Vec<TestId>,
    },
    /// The tests run in several processes, and so not in the framework's own order.
    Split,
    Enter {
        file: String,
    },
    Leave {
        file: String,
    },
    Start {
        file: String,
        name: String,
        pid: Option<i32>,
        /// The test's own limit in milliseconds, which its framework enforces. 0 for none.
        timeout: Option<f64>,
    },
    /// The file's event loop turns, so the framework's own timeouts can strike.
    Alive {
        file: String,
    },
    /// The test is over, and its result comes later.
    Stop {
        file: String,
        name: String,
    },
    Result(TestResult),
    /// A cause of failure that is no test, in the framework's words.
    Problem {
        text: String,
    },
    Note {
        text: String,
    },
    /// The job cannot be done without this package.
    Missing {
        package: String,
    },
    /// The framework is through, with its teardown and its checks.
    End {
        failed: bool,
        /// Whether nothing but the results and problems that were told can have made it fail.
        is_explained: bool,
    },
}

impl Message {
    /// A line that cannot be read may have been a failure, so it counts as one.
    pub fn parse(line: &[u8]) -> Self {
        // A lone surrogate in a test's name is not JSON to serde.
        let again = |_| serde_json::from_str(&String::from_utf8_lossy(line).replace("\\ud", "\\\\ud"));
        let unreadable = |cause| Self::Problem {
            text: format!("aqe cannot read this ({cause}): {}", String::from_utf8_lossy(line)),
        };
        serde_json::from_slice(line).or_else(again).unwrap_or_else(unreadable)
    }
}
