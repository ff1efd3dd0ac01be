//! The report for a terminal.

use std::collections::BTreeMap;

use super::{Report, place};
use crate::run::Status;

/// Unless `--coverage` is given, the table has only so many files.
const WORST_FILES: usize = 10;
const SHOWN_RANGES: usize = 6;

pub fn text(report: &Report) -> String {
    let (mut out, mark) = (coverage_table(report), if report.simulated { "[SIMULATED] " } else { "" });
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

/// The files with the most lines that never ran, or all files where coverage was asked for.
fn coverage_table(report: &Report) -> String {
    let mut rows: Vec<_> = report.coverage.by_file().into_iter().filter(|_| !report.simulated).collect();
    let mut more = String::new();
    if !report.lists_all_coverage {
        rows.retain(|(_, share)| share.covered < share.lines);
        rows.sort_by_key(|(_, share)| std::cmp::Reverse(share.lines - share.covered));
        if rows.len() > WORST_FILES {
            more = format!("{} more files have uncovered lines; --coverage lists all.\n", rows.len() - WORST_FILES);
        }
        rows.truncate(WORST_FILES);
    }
    let Some(width) = rows.iter().map(|(path, _)| path.chars().count().max("File".len())).max() else { return more };
    let mut table = format!("{:width$}   Lines  Uncovered\n", "File");
    for (path, share) in rows {
        table += format!("{path:width$}  {:5.1}%  {}", share.pct, uncovered(&report.coverage.files[path])).trim_end();
        table.push('\n');
    }
    table + &more + "\n"
}

/// Such as `3, 7-12`.
fn uncovered(lines: &BTreeMap<u32, u64>) -> String {
    let lines: Vec<(&u32, &u64)> = lines.iter().collect();
    let runs = lines.split(|(_, hits)| **hits > 0).filter_map(|run| Some((run.first()?.0, run.last()?.0)));
    let mut ranges: Vec<String> =
        runs.map(|(first, last)| if first == last { first.to_string() } else { format!("{first}-{last}") }).collect();
    if ranges.len() > SHOWN_RANGES {
        ranges.splice(SHOWN_RANGES.., ["...".into()]);
    }
    ranges.join(", ")
}
