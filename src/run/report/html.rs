//! The report as one page that needs no other file and runs no script.

use super::{Report, escaped, place};
use crate::run::coverage::Share;
use crate::run::{Status, TestResult};

const SLOWEST: usize = 15;
const STYLE: &str = ":root{color-scheme:light dark}body{font:15px/1.5 system-ui;max-width:70rem;margin:2rem auto;padding:0 1rem}\
    pre{background:#8882;padding:.75rem;overflow:auto}table{border-collapse:collapse;width:100%}\
    td,th{padding:.2rem .6rem;border-bottom:1px solid #8884;text-align:left;overflow-wrap:anywhere}summary{cursor:pointer}\
    .red{color:#d33}.green{color:#2a2}";

pub fn html(report: &Report) -> String {
    let details = |test: &TestResult| {
        let output = if test.output.is_empty() {
            String::new()
        } else {
            format!("<p>It printed:</p><pre>{}</pre>", escaped(&test.output))
        };
        let open = if test.status.is_failure() { " open" } else { "" };
        format!(
            "<details{open}><summary><b>{}</b> {}</summary><pre>{}</pre>{output}</details>\n",
            escaped(&test.name),
            escaped(&place(test)),
            escaped(&test.error)
        )
    };
    let mut slowest: Vec<&TestResult> = report.tests.iter().collect();
    slowest.sort_by(|a, b| b.duration.total_cmp(&a.duration));
    let slow = slowest
        .iter()
        .take(SLOWEST)
        .map(|test| format!("<tr><td>{}</td><td>{:.0} ms</td></tr>\n", escaped(&test.title()), test.duration));
    let covered = report.coverage.files.iter().map(|(path, lines)| {
        let Share { pct, lines, covered } = Share::of(lines.values());
        format!("<tr><td>{}</td><td><meter max=\"100\" value=\"{pct}\"></meter> {pct}%</td><td>{covered} of {lines} lines</td></tr>\n", escaped(path))
    });
    let section = |heading: &str, tag: &str, inside: String| {
        if inside.is_empty() { inside } else { format!("<h2>{heading}</h2>\n<{tag}>\n{inside}</{tag}>\n") }
    };
    let sections = [
        section("Failures", "div", report.failures().map(details).collect()),
        section(
            "Flaky tests",
            "div",
            report.tests.iter().filter(|test| test.status == Status::Flaky).map(details).collect(),
        ),
        section("Slowest tests", "table", slow.collect()),
        section("Coverage", "table", covered.collect()),
    ];
    let (summary, colour) = (escaped(&report.summary()), if report.exit_code == 0 { "green" } else { "red" });
    format!(
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<meta name=\"viewport\" content=\"width=device-width\">\n\
         <title>{summary}</title>\n<style>{STYLE}</style>\n<h1 class=\"{colour}\">{summary}</h1>\n<p>{}, {}{}</p>\n{}</html>\n",
        report.framework(),
        report.timestamp,
        if report.simulated { ", simulated" } else { "" },
        sections.concat()
    )
}
