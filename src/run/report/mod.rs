//! A finished run, and its forms.

mod html;
mod junit;
mod text;

use std::time::Duration;

pub use html::html;
pub use junit::junit;
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use serde_json::json;
pub use text::text;

use super::{Changes, Coverage, RunOptions, Status, TestResult};
use crate::project::Framework;

/// Serialises as the documented JSON report.
#[derive(Debug)]
pub struct Report {
    pub run_id: String,
    pub timestamp: String,
    pub frameworks: Vec<Framework>,
    pub parallel: usize,
    /// In milliseconds.
    pub duration: f64,
    pub exit_code: u8,
    pub simulated: bool,
    pub tests: Vec<TestResult>,
    pub coverage: Coverage,
    /// Whether the text report lists the coverage of every file, and not only of the worst.
    lists_all_coverage: bool,
    /// Whether nothing limited the choice of tests.
    pub(super) is_whole: bool,
    pub(super) unsplittable: Vec<String>,
}

impl Report {
    pub(super) fn new(options: &RunOptions) -> Self {
        let timestamp = format!("{:.3}", jiff::Timestamp::now());
        let is_whole = options.suites.is_empty()
            && options.arguments.is_empty()
            && options.filter.is_none()
            && options.tags.is_empty()
            && options.shard.is_none()
            && options.changes == Changes::Ignored
            && !options.bail;
        Self {
            run_id: format!("{}-{:04x}", timestamp.replace(['-', ':', '.'], ""), fastrand::u16(..)),
            timestamp,
            frameworks: Vec::new(),
            parallel: options.parallel.unwrap_or_else(crate::cores),
            duration: 0.0,
            exit_code: 0,
            simulated: options.simulate,
            tests: Vec::new(),
            coverage: Coverage::default(),
            lists_all_coverage: options.coverage == Some(true),
            is_whole,
            unsplittable: Vec::new(),
        }
    }

    pub(super) fn finish(&mut self, duration: Duration) {
        self.duration = (duration.as_secs_f64() * 1000.0).round();
        self.exit_code = self.exit_code.max(u8::from(self.tests.iter().any(|test| test.status.is_failure())));
        self.tests.sort_by(|a, b| a.file.cmp(&b.file));
    }

    pub fn framework(&self) -> String {
        self.frameworks
            .iter()
            .map(Framework::to_string)
            .collect::<std::collections::BTreeSet<_>>()
            .into_iter()
            .collect::<Vec<_>>()
            .join(",")
    }

    pub fn count(&self, statuses: &[Status]) -> usize {
        self.tests.iter().filter(|test| statuses.contains(&test.status)).count()
    }

    pub fn failures(&self) -> impl Iterator<Item = &TestResult> {
        self.tests.iter().filter(|test| test.status.is_failure())
    }

    /// Such as `12 passed (1 flaky), 2 failed in 3.1 s; 85% of lines covered`.
    pub fn summary(&self) -> String {
        let part = |count: usize, before: &str, after: &str| {
            if count == 0 { String::new() } else { format!("{before}{count} {after}") }
        };
        format!(
            "{}{} passed{}{}{} in {:.1} s{}",
            if self.simulated { "[SIMULATED] " } else { "" },
            self.count(&[Status::Passed, Status::Flaky]),
            part(self.count(&[Status::Flaky]), " (", "flaky)"),
            part(self.failures().count(), ", ", "failed"),
            part(self.count(&[Status::Skipped]), ", ", "skipped"),
            self.duration / 1000.0,
            self.coverage.total().map_or(String::new(), |total| format!("; {}% of lines covered", total.pct)),
        )
    }
}

impl Serialize for Report {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Failure<'a> {
            file: &'a str,
            line: Option<u32>,
            name: &'a str,
            error: &'a str,
            output: &'a str,
        }
        let failures: Vec<Failure> = self
            .failures()
            .map(|TestResult { file, line, name, error, output, .. }| Failure {
                file,
                line: *line,
                name,
                error,
                output,
            })
            .collect();
        let head = json!({
            "runId": self.run_id,
            "timestamp": self.timestamp,
            "framework": self.framework(),
            "parallel": self.parallel,
            "duration": self.duration,
            "exitCode": self.exit_code,
            "simulated": self.simulated,
            "numTotalTests": self.tests.len(),
            "numPassedTests": self.count(&[Status::Passed, Status::Flaky]),
            "numFailedTests": self.failures().count(),
            "numSkippedTests": self.count(&[Status::Skipped]),
            "numFlakyTests": self.count(&[Status::Flaky]),
            "coverage": self.coverage.total().map(|total| json!({"total": total, "files": self.coverage.by_file()})),
        });
        let mut fields = serializer.serialize_map(None)?;
        head.as_object().into_iter().flatten().try_for_each(|(key, value)| fields.serialize_entry(key, value))?;
        fields.serialize_entry("failedTests", &failures)?;
        fields.serialize_entry("tests", &self.tests)?;
        fields.end()
    }
}

fn place(test: &TestResult) -> String {
    test.line.map_or(test.file.clone(), |line| format!("{}:{line}", test.file))
}

/// As the text of HTML or XML, which have no way to write control characters.
fn escaped(text: &str) -> String {
    let is_illegal = |c: char| (c.is_control() && !"\n\t".contains(c)) || matches!(c, '\u{fffe}' | '\u{ffff}');
    let shown = text.replace(is_illegal, "\u{fffd}");
    shown.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
