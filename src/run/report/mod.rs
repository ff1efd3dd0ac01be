//! A finished run, and its forms.

mod html;
mod json;
mod junit;
mod text;

use std::time::Duration;

pub use html::html;
pub(crate) use json::ReportJson;
pub use junit::junit;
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

fn place(test: &TestResult) -> String {
    test.line.map_or(test.file.clone(), |line| format!("{}:{line}", test.file))
}

/// As the text of HTML or XML, which have no way to write control characters.
fn escaped(text: &str) -> String {
    let is_illegal = |c: char| (c.is_control() && !"\n\t".contains(c)) || matches!(c, '\u{fffe}' | '\u{ffff}');
    let shown = text.replace(is_illegal, "\u{fffd}");
    shown.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
