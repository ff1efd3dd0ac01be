//! The report as JUnit XML, in the dialect of Jenkins's `junit-10.xsd`.

use super::{Report, escaped};
use crate::run::{Status, TestResult};

pub fn junit(report: &Report) -> String {
    let counts = |tests: &[TestResult]| {
        let failures = tests.iter().filter(|test| test.status.is_failure()).count();
        format!("tests=\"{}\" failures=\"{failures}\" errors=\"0\"", tests.len())
    };
    let mut xml = format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"aqe{}\" {} time=\"{:.3}\">\n",
        if report.simulated { " (simulated)" } else { "" },
        counts(&report.tests),
        report.duration / 1000.0
    );
    for tests in report.tests.chunk_by(|a, b| a.file == b.file) {
        xml += &format!(
            "  <testsuite name=\"{}\" {} skipped=\"{}\" time=\"{:.3}\">\n",
            attribute(&tests[0].file),
            counts(tests),
            tests.iter().filter(|test| test.status == Status::Skipped).count(),
            tests.iter().map(seconds).sum::<f64>()
        );
        xml.extend(tests.iter().map(case));
        xml += "  </testsuite>\n";
    }
    xml + "</testsuites>\n"
}

fn case(test: &TestResult) -> String {
    let failure = |tag: &str, kind: &str| {
        let message = attribute(test.headline());
        format!("<{tag} type=\"{kind}\" message=\"{message}\">{}</{tag}>", escaped(&test.error))
    };
    let mut inside = match test.status {
        Status::Passed => String::new(),
        Status::Skipped => "<skipped/>".into(),
        Status::Flaky => failure("flakyFailure", "failure"),
        Status::Failed => failure("failure", "failure"),
        Status::TimedOut => failure("failure", "timeout"),
    };
    if !test.output.is_empty() {
        inside += &format!("<system-out>{}</system-out>", escaped(&test.output));
    }
    let (name, file, time) = (attribute(&test.name), attribute(&test.file), seconds(test));
    format!("    <testcase name=\"{name}\" classname=\"{file}\" time=\"{time:.3}\">{inside}</testcase>\n")
}

fn seconds(test: &TestResult) -> f64 {
    test.duration.max(0.0) / 1000.0
}

/// A parser would turn these two into spaces.
fn attribute(text: &str) -> String {
    escaped(text).replace('\n', "&#10;").replace('\t', "&#9;")
}
