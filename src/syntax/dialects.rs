//! Syntax that the grammars lack, rewritten into what they have. Every line keeps its number.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::language::Language;

/// What Flow writes otherwise than TypeScript, and what takes its place. `$1` and `$2` stay.
const FLOW: [(&str, &str); 14] = [
    (r"\{\|", "{"),
    (r"\|\}", "}"),
    // Maybe types, and the variance of properties and of type parameters.
    (r"((?:[:<,|&=(\[]|=>)\s*)\?([\w$({\['])", "$1$2"),
    (r"(?m)((?:^|[{,;]|static)[ \t]*)[+-]([\w$]+\??:|\[\w+:)", "$1$2"),
    (r"([<,]\s*)[+-]([A-Z]\w*\s*[,>:=])", "$1$2"),
    (r"(<\s*(?:[A-Z]\w*,\s*)*[A-Z]\w*):", "$1 extends"),
    (r"(import\s+|[{,]\s*)typeof( [\w{*])", "${1}type$2"),
    // The end of an inexact object, and types that are left to be inferred.
    (r"\.\.\.(\s*\})", "$1"),
    (r"([<,]\s*)\*(\s*[,>])", "${1}any$2"),
    (r"(\w)<>", "$1"),
    (r":? %checks", ""),
    // Casts.
    (r"([\w)\]}']): (?:any|\$FlowFixMe\w*)\)", "$1)"),
    (r"(?m)^([)\]}]+): [^\n]*\);$", "$1);"),
    (r"(?m)^((?:export (?:default )?)?)(?:component|hook)( \w+[(<])", "${1}function$2"),
];

/// `None` if nothing is known to be in the way.
pub fn standard_form(text: &str, language: Language) -> Option<(String, Language)> {
    static EXPORT_ATTRIBUTES: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(\bfrom\s*["'][^"'\n]*["'])[ \t]*(?:with|assert)\s*\{[^}]*\}"#));
    let plain = EXPORT_ATTRIBUTES
        .replace_all(text, |found: &Captures| format!("{}{}", &found[1], line_breaks(&found[0][found[1].len()..])));
    let has_types = || ["@flow", "import type ", "export type "].iter().any(|sign| text.contains(sign));
    match plain {
        _ if language == Language::JavaScript && has_types() => Some((without_flow(&plain), Language::Tsx)),
        Cow::Owned(changed) => Some((changed, language)),
        Cow::Borrowed(_) => None,
    }
}

fn without_flow(text: &str) -> String {
    static REWRITES: LazyLock<Vec<(Regex, &str)>> =
        LazyLock::new(|| FLOW.iter().map(|&(from, to)| (pattern(from), to)).collect());
    // Declarations of types have the most syntax of their own, and hold no calls.
    static DECLARATION: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?m)^(?:export )?(?:declare |opaque type |type \w+(?:<| =)|interface )(?:[^\n]*(?:[;}]|\*/)$|[^\n]*\n(?:[ \t][^\n]*\n|\n)*(?:[})\]>|][^\n]*\n(?:[ \t][^\n]*\n)*)*)",
        )
    });
    let code = DECLARATION.replace_all(text, |found: &Captures| line_breaks(&found[0])).into_owned();
    REWRITES.iter().fold(code, |code, (from, to)| from.replace_all(&code, *to).into_owned())
}

pub fn line_breaks(text: &str) -> String {
    text.matches('\n').collect()
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}
