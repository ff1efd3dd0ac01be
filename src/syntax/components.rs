//! Vue and Svelte files, taken apart into their scripts and their markup.

use std::sync::LazyLock;

use regex::Regex;

use super::dialects::line_breaks;
use crate::language::Language;

pub struct Component {
    /// Only the scripts, each on its own lines.
    pub scripts: String,
    pub language: Language,
    pub names: Vec<MarkupName>,
}

/// A name in a tag or in an expression of the markup.
pub struct MarkupName {
    /// With its dots.
    pub name: String,
    pub line: u32,
    /// A tag counts as a call of its component.
    pub is_called: bool,
}

impl Component {
    pub fn of(text: &str) -> Self {
        static BLOCK: LazyLock<Regex> = LazyLock::new(|| {
            let attributes = r#"(?:"[^"]*"|'[^']*'|[^>"'])*"#;
            let blocks = format!(r"(?s)<!--.*?-->|<style\b.*?</style\s*>|<script\b({attributes})>(.*?)</script\s*>");
            Regex::new(&blocks).expect("a valid pattern")
        });
        let (mut scripts, mut markup, mut language, mut done) = (String::new(), String::new(), Language::TypeScript, 0);
        for block in BLOCK.captures_iter(text) {
            let whole = block.get_match();
            markup.extend([&text[done..whole.start()], &line_breaks(whole.as_str())]);
            match block.get(2).filter(|_| !block[1].contains("json")) {
                Some(code) => {
                    // Two scripts may share a line.
                    scripts.extend([
                        &line_breaks(&text[done..code.start()]),
                        code.as_str(),
                        ";",
                        &line_breaks(&text[code.end()..whole.end()]),
                    ]);
                    language = if ["tsx", "jsx"].iter().any(|name| block[1].contains(name)) {
                        Language::Tsx
                    } else {
                        language
                    };
                }
                None => scripts.push_str(&line_breaks(&text[done..whole.end()])),
            }
            done = whole.end();
        }
        markup.push_str(&text[done..]);
        scripts.push_str(&line_breaks(&text[done..]));
        Self { scripts, language, names: names_in(&markup) }
    }
}

fn names_in(markup: &str) -> Vec<MarkupName> {
    // A tag, the value of one of Vue's directives, one of Svelte's directives, or what stands in braces.
    static CODE: LazyLock<Regex> = LazyLock::new(|| {
        let directives =
            r#"\s(?:[@:#]|v-)[^\s=>]*=(?:"([^"]*)"|'([^']*)')|\s(?:use|transition|in|out|animate):([\w$]+)"#;
        let braces = r"\{((?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*)\}";
        Regex::new(&format!(r"<([A-Za-z][\w.-]*)|{directives}|{braces}")).expect("a valid pattern")
    });
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"'[^'\n]*'|([A-Za-z_$][\w$]*(?:\.[A-Za-z_$][\w$]*)*)(\s*\()?").expect("a valid pattern")
    });
    let breaks: Vec<usize> = markup.match_indices('\n').map(|(at, _)| at).collect();
    let line = |at: usize| breaks.partition_point(|&end| end < at) as u32 + 1;
    let mut names = Vec::new();
    // Vue's `v-focus` is the variable `vFocus`, and `:size` is short for `:size="size"`.
    static IMPLIED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\s(?:(v-[a-z-]+)|:([a-z][\w-]*)[\s/>])").expect("a valid pattern"));
    for written in IMPLIED.captures_iter(markup).filter_map(|found| found.get(1).or(found.get(2))) {
        let name = if written.as_str().contains('-') {
            crate::words::camel_case(written.as_str())
        } else {
            written.as_str().into()
        };
        names.push(MarkupName { name, line: line(written.start()), is_called: false });
    }
    for found in CODE.captures_iter(markup) {
        if let Some(tag) =
            found.get(1).filter(|tag| tag.as_str().contains(|letter: char| letter == '-' || letter.is_uppercase()))
        {
            let capitalised = |word: &str| {
                word.chars().take(1).flat_map(char::to_uppercase).chain(word.chars().skip(1)).collect::<String>()
            };
            names.push(MarkupName {
                name: tag.as_str().split('-').map(capitalised).collect(),
                line: line(tag.start()),
                is_called: true,
            });
        }
        for code in found.iter().skip(2).flatten() {
            for (name, bracket) in
                NAME.captures_iter(code.as_str()).filter_map(|name| Some((name.get(1)?, name.get(2))))
            {
                let line = line(code.start() + name.start());
                // `$cart` is the value of Svelte's store `cart`.
                names.push(MarkupName {
                    name: name.as_str().trim_start_matches('$').into(),
                    line,
                    is_called: bracket.is_some(),
                });
            }
        }
    }
    names
}
