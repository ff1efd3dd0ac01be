//! Regular expressions that choose tests by their names.

use super::{Job, TestId};

/// With more names than fit in an argument, their whole files run.
const MAX_NAMES_BYTES: usize = 50_000;

/// A JavaScript expression for the names that are to run, or nothing for all. `exactly` matches just those tests.
pub fn pattern(job: &Job, tags: &[String], exactly: impl Fn(&[TestId]) -> String) -> String {
    let tagged = any_of(tags.iter().map(|tag| tag.trim_start_matches('@')));
    let conditions = [
        job.filter.as_ref().map(|filter| format!("(?=[^]*?(?:{filter}))")),
        (!tags.is_empty()).then(|| format!("(?=[^]*@{tagged}(?![\\w-]))")),
        (!job.only.is_empty())
            .then(|| format!("(?={})", exactly(&job.only)))
            .filter(|lookahead| lookahead.len() < MAX_NAMES_BYTES),
        (!job.skipped.is_empty()).then(|| format!("(?!{})", exactly(&job.skipped))),
    ];
    let pattern: String = conditions.into_iter().flatten().collect();
    if pattern.is_empty() { pattern } else { format!("^{pattern}") }
}

/// For a framework that matches against a test's whole name and nothing else.
pub fn whole_names(tests: &[TestId]) -> String {
    any_of(tests.iter().map(|test| test.1.as_str())) + "$"
}

pub fn any_of<'n>(names: impl Iterator<Item = &'n str>) -> String {
    format!("(?:{})", names.map(escaped).collect::<Vec<_>>().join("|"))
}

/// For the regular expressions of both Python and JavaScript.
pub fn escaped(text: &str) -> String {
    text.chars()
        .flat_map(|c| "\\^$.*+?()[]{}|/".contains(c).then_some('\\').into_iter().chain([c]))
        .collect::<String>()
        .replace('\0', "\\0")
}
