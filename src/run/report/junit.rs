//! The report as JUnit XML.

use std::time::Duration;

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::Report;
use crate::error::{Error, Result};
use crate::run::{Status, TestResult};

pub fn junit(report: &Report) -> Result<String> {
    let mut xml = quick_junit::Report::new(if report.simulated { "aqe (simulated)" } else { "aqe" });
    xml.set_time(Duration::from_secs_f64(report.duration / 1000.0));
    for tests in report.tests.chunk_by(|a, b| a.file == b.file) {
        let mut suite = TestSuite::new(legal(&tests[0].file));
        suite.add_test_cases(tests.iter().map(case));
        xml.add_test_suite(suite);
    }
    xml.to_string().map_err(Error::internal)
}

fn case(test: &TestResult) -> TestCase {
    let mut status = match test.status {
        Status::Passed | Status::Flaky => TestCaseStatus::success(),
        Status::Skipped => TestCaseStatus::skipped(),
        Status::Failed | Status::TimedOut => TestCaseStatus::non_success(NonSuccessKind::Failure),
    };
    if test.status.is_failure() {
        let headline = test.error.lines().find_map(|line| line.strip_prefix("E ")).or(test.error.lines().next());
        status.set_message(legal(headline.unwrap_or_default().trim())).set_description(legal(&test.error));
    }
    let mut case = TestCase::new(legal(&test.name), status);
    case.set_classname(legal(&test.file)).set_time(Duration::from_secs_f64(test.duration.max(0.0) / 1000.0));
    if !test.output.is_empty() {
        case.set_system_out(legal(&test.output));
    }
    case
}

/// XML 1.0 has no way to write these.
fn legal(text: &str) -> String {
    text.replace(|c: char| (c.is_control() && !"\n\t".contains(c)) || matches!(c, '\u{fffe}' | '\u{ffff}'), "\u{fffd}")
}
