//! The lines of a result that are shown.

use super::terms::Term;
use crate::words::words;

const MAX_LINES: usize = 5;
const MAX_LINE_BYTES: usize = 200;

/// The symbol's first line and those that match most terms, in their order.
pub fn matching_lines(text: &str, first: u32, last: u32, terms: &[Term]) -> String {
    let lines = text.lines().take(last as usize).skip(first.saturating_sub(1) as usize);
    let lines: Vec<&str> = lines.filter(|line| !line.trim().is_empty()).collect();
    let matches =
        |line: &str| terms.iter().filter(|&&term| words(line).any(|word| Term::of(word) == Some(term))).count();
    let mut chosen: Vec<usize> = (0..lines.len()).collect();
    chosen.sort_by_cached_key(|&at| (at > 0, std::cmp::Reverse(matches(lines[at]))));
    chosen.truncate(MAX_LINES);
    chosen.sort_unstable();
    let indent = chosen.iter().map(|&at| lines[at].len() - lines[at].trim_ascii_start().len()).min().unwrap_or(0);
    let shown = chosen
        .iter()
        .map(|&at| &lines[at][indent..])
        .map(|line| line[..line.floor_char_boundary(MAX_LINE_BYTES)].trim_end());
    shown.collect::<Vec<_>>().join("\n")
}
