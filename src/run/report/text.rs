//! The report for a terminal.

use super::{Report, place};
use crate::run::Status;

pub fn text(report: &Report) -> String {
    let (mut out, mark) = (String::new(), if report.simulated { "[SIMULATED] " } else { "" });
    let indented = |text: &str| text.trim_end().lines().map(|line| format!("    {line}\n")).collect::<String>();
    for test in report.failures() {
        let verdict = if test.status == Status::TimedOut { "TIMED OUT" } else { "FAILED" };
        out += &format!("{mark}{verdict} {} ({})\n{}", test.name, place(test), indented(&test.error));
        if !test.output.is_empty() {
            out += &format!("  It printed:\n{}", indented(&test.output));
        }
        out.push('\n');
    }
    for test in report.tests.iter().filter(|test| test.status == Status::Flaky) {
        out += &format!("FLAKY {} ({}) passed on retry {}\n", test.name, place(test), test.retries);
    }
    out + &report.summary() + "\n"
}
