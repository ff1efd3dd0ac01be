//! Texts: from names, from the code's constants, and from its regular expressions.

use std::sync::LazyLock;

use fastrand::Rng;
use regex::Regex;
use regex_syntax::hir::{Class, Hir, HirKind};

use super::{Inventor, ValueSlot, names};
use crate::generate::tuning;
use crate::generate::value::Value;

pub const PLAIN: &[&str] =
    &["alpha", "beta", "hello world", "a", "42", "Hello", "1.5", "a.b", "a/b", "-1", "x_y", "ABC"];
const SIGNS: &[&str] =
    &[" ", "\n", ".", ",", "-", "_", "/", "=", ":", "\"", "'", "0", "1", "a", "B", "\\", "#", "é", "\t"];
const MAX_LENGTH: usize = 160;

impl Inventor<'_> {
    pub(super) fn text(&mut self, slot: &ValueSlot) -> String {
        let fitting = names::texts(&slot.name);
        match (self.rng.u32(..100), fitting) {
            (..tuning::TEXT_BY_NAME, Some(texts)) => {
                texts[self.rng.usize(..texts.len()).min(self.rng.usize(..texts.len()))].into()
            }
            (..tuning::TEXT_PLAIN, None) => {
                PLAIN[self.rng.usize(..PLAIN.len()).min(self.rng.usize(..PLAIN.len()))].into()
            }
            (..tuning::TEXT_EMPTY, _) => String::new(),
            (..tuning::TEXT_PRODUCED, _) if !self.produced.is_empty() => self
                .rng
                .choice(self.produced.values())
                .and_then(|texts| self.rng.choice(texts))
                .cloned()
                .unwrap_or_default(),
            (..tuning::TEXT_FROM_CODE, _) => self.fragment(),
            _ => (0..self.rng.usize(2..5)).map(|_| self.piece()).collect(),
        }
    }

    /// Something that the code looks for.
    fn fragment(&mut self) -> String {
        let found = match self.constant(|known| matches!(known, Value::Text(_) | Value::Pattern(_))) {
            Some(Value::Pattern(pattern)) => self.matching(&pattern),
            Some(Value::Text(text)) => Some(text),
            _ => None,
        };
        found.unwrap_or_else(|| PLAIN[self.rng.usize(..PLAIN.len())].into())
    }

    fn piece(&mut self) -> String {
        match self.rng.u32(..10) {
            ..tuning::PIECE_FROM_CODE => self.fragment(),
            ..tuning::PIECE_PLAIN => PLAIN[self.rng.usize(..PLAIN.len())].into(),
            _ => SIGNS[self.rng.usize(..SIGNS.len())].into(),
        }
    }

    pub(super) fn altered_text(&mut self, text: &str) -> String {
        let mut cuts: Vec<usize> = text.char_indices().map(|(at, _)| at).chain([text.len()]).collect();
        if self.chance(tuning::EDIT_BETWEEN_WORDS) {
            let is_word = |part: Option<char>| part.is_some_and(char::is_alphanumeric);
            cuts.retain(|&at| !is_word(text[..at].chars().next_back()) || !is_word(text[at..].chars().next()));
        }
        let first = self.rng.usize(..cuts.len());
        let (start, end) = (cuts[first], cuts[(first + self.rng.usize(1..3)).min(cuts.len() - 1)]);
        let altered = match self.rng.u32(..20) {
            ..tuning::EDIT_APPEND => text.to_owned() + &self.piece(),
            ..tuning::EDIT_PREPEND => self.piece() + text,
            ..tuning::EDIT_INSERT => [&text[..start], &self.piece(), &text[start..]].concat(),
            ..tuning::EDIT_REPLACE => [&text[..start], &self.piece(), &text[end..]].concat(),
            ..tuning::EDIT_REMOVE => [&text[..start], &text[end..]].concat(),
            ..tuning::EDIT_CUT => text[..start].into(),
            ..tuning::EDIT_DOUBLE => [text, SIGNS[self.rng.usize(..8)], text].concat(),
            ..tuning::EDIT_UPPER_CASE => text.to_uppercase(),
            _ => {
                // Another number in place of one, or after the text.
                static DIGITS: LazyLock<Regex> = LazyLock::new(|| Regex::new("[0-9]+|$").expect("valid"));
                let number = self.rng.choice(["0", "1", "2", "10", "99", "1000"]).unwrap_or_default();
                DIGITS
                    .find_at(text, start)
                    .map_or(text.into(), |found| [&text[..found.start()], number, &text[found.end()..]].concat())
            }
        };
        if altered.len() > MAX_LENGTH.max(text.len() + 20) { text.into() } else { altered }
    }

    /// A text that the pattern is likely to match.
    pub(super) fn matching(&mut self, pattern: &str) -> Option<String> {
        let parsed = self.samplers.entry(pattern.into()).or_insert_with(|| parse(pattern)).as_ref()?;
        let mut text = String::new();
        sample(parsed, &mut self.rng, &mut text);
        Some(text)
    }
}

fn parse(pattern: &str) -> Option<Hir> {
    // What Python and JavaScript have and `regex_syntax` lacks. A sample may then miss, which costs one case.
    static REWRITES: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
        let rules = [
            (r"\(\?<?!(?:\\.|\[(?:\\.|[^\]])*\]|\((?:\\.|[^)])*\)|[^)])*\)|\\[1-9Z]|\(\?P=\w+\)|\(\?[aLu]+\)", ""),
            (r"\(\?(?:<?=|>)", "(?:"),
            (r"\\([<>])", "$1"),
            (r"\{,(\d+)\}", "{0,$1}"),
            (r"(^|[^\\])\{([^0-9]|$)", r"$1\{$2"),
            (r"\[\^\]", "."),
            (r"(\[(?:\\.|[^\]\\\[])*)\[", r"$1\["),
        ];
        rules.map(|(from, to)| (Regex::new(from).expect("valid"), to)).into()
    });
    let rewritten = || REWRITES.iter().fold(pattern.to_owned(), |text, (from, to)| from.replace_all(&text, *to).into());
    regex_syntax::parse(pattern).ok().or_else(|| regex_syntax::parse(&rewritten()).ok())
}

fn sample(pattern: &Hir, rng: &mut Rng, out: &mut String) {
    match pattern.kind() {
        _ if out.len() > MAX_LENGTH => {}
        HirKind::Literal(literal) => out.push_str(&String::from_utf8_lossy(&literal.0)),
        HirKind::Class(Class::Unicode(class)) => {
            let has = |c: &char| class.iter().any(|range| (range.start()..=range.end()).contains(c));
            let readable = if tuning::UNUSUAL_CHARACTER.strikes(rng) { "abZ019 _-.,:/=+\"'\\\n" } else { "abc123" };
            let options: Vec<char> = readable.chars().filter(has).collect();
            let printable = || (' '..='~').chain(['\n']).filter(has).collect::<Vec<_>>();
            out.extend(
                rng.choice(options)
                    .or_else(|| rng.choice(printable()))
                    .or(class.iter().next().map(|range| range.start())),
            );
        }
        HirKind::Repetition(repeated) => {
            let most = repeated.max.unwrap_or(u32::MAX).min(repeated.min + 2);
            (0..rng.u32(repeated.min..=most).min(64)).for_each(|_| sample(&repeated.sub, rng, out));
        }
        HirKind::Capture(group) => sample(&group.sub, rng, out),
        HirKind::Concat(parts) => parts.iter().for_each(|part| sample(part, rng, out)),
        HirKind::Alternation(options) => sample(&options[rng.usize(..options.len())], rng, out),
        HirKind::Empty | HirKind::Look(_) | HirKind::Class(_) => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn samples_match_their_patterns() {
        let mut rng = Rng::with_seed(1);
        for pattern in [r"^v?(\d+)\.(\d+)(?:-[a-z]{2,4})?$", r"^[^=#\s]+=('[^']*'|\w*)$", r"(?i)^(kb|mb) +\d$"] {
            for _ in 0..50 {
                let mut text = String::new();
                sample(&parse(pattern).unwrap(), &mut rng, &mut text);
                assert!(Regex::new(pattern).unwrap().is_match(&text), "{text:?} for {pattern}");
            }
        }
    }

    #[test]
    fn reads_what_only_python_and_javascript_allow() {
        for pattern in [r"(?<!\\)\$(\w+)\Z", r"(['x])a\1", r"a{,3}{b}", r"[[\]]", r"a(?=b)"] {
            assert!(parse(pattern).is_some(), "{pattern}");
        }
    }
}
