//! The documented JSON form of a report.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Serialize, Serializer};

use super::Report;
use crate::run::{Share, Status, TestResult};

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ReportJson<'a> {
    run_id: &'a str,
    timestamp: &'a str,
    framework: String,
    parallel: usize,
    /// In milliseconds.
    duration: f64,
    exit_code: u8,
    simulated: bool,
    num_total_tests: usize,
    num_passed_tests: usize,
    num_failed_tests: usize,
    num_skipped_tests: usize,
    num_flaky_tests: usize,
    coverage: Option<Covered<'a>>,
    failed_tests: Vec<Failure<'a>>,
    pub tests: Vec<&'a TestResult>,
}

#[derive(Serialize, JsonSchema)]
struct Covered<'a> {
    total: Share,
    files: BTreeMap<&'a String, Share>,
}

#[derive(Serialize, JsonSchema)]
struct Failure<'a> {
    file: &'a str,
    line: Option<u32>,
    name: &'a str,
    error: &'a str,
    output: &'a str,
}

impl<'a> ReportJson<'a> {
    pub fn of(report: &'a Report) -> Self {
        let failure = |TestResult { file, line, name, error, output, .. }: &'a TestResult| Failure {
            file,
            line: *line,
            name,
            error,
            output,
        };
        Self {
            run_id: &report.run_id,
            timestamp: &report.timestamp,
            framework: report.framework(),
            parallel: report.parallel,
            duration: report.duration,
            exit_code: report.exit_code,
            simulated: report.simulated,
            num_total_tests: report.tests.len(),
            num_passed_tests: report.count(&[Status::Passed, Status::Flaky]),
            num_failed_tests: report.failures().count(),
            num_skipped_tests: report.count(&[Status::Skipped]),
            num_flaky_tests: report.count(&[Status::Flaky]),
            coverage: report.coverage.total().map(|total| Covered { total, files: report.coverage.by_file() }),
            failed_tests: report.failures().map(failure).collect(),
            tests: report.tests.iter().collect(),
        }
    }
}

impl Serialize for Report {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        ReportJson::of(self).serialize(serializer)
    }
}
