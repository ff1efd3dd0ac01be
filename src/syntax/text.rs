//! The text of comments and string literals.

use super::facts::Name;

/// The first sentence of a doc comment, on one line.
pub fn first_sentence(doc: &str) -> Name {
    let lines = doc.trim().lines().map(|line| line.trim().trim_start_matches(['*', '/']).trim());
    let paragraph =
        lines.skip_while(|line| line.is_empty()).take_while(|line| !line.is_empty() && !line.starts_with('@'));
    let mut sentence = Name::default();
    for word in paragraph.flat_map(str::split_whitespace).take(40) {
        sentence.extend([if sentence.is_empty() { "" } else { " " }, word]);
        if word.ends_with('.') {
            break;
        }
    }
    sentence
}

/// The value of a quoted string's content, for the escapes that Python and JavaScript share.
pub fn unescape(content: &str) -> Option<String> {
    let mut value = String::with_capacity(content.len());
    let mut rest = content.chars();
    while let Some(next) = rest.next() {
        if next != '\\' {
            value.push(next);
            continue;
        }
        match rest.next()? {
            'n' => value.push('\n'),
            't' => value.push('\t'),
            'r' => value.push('\r'),
            '\n' => {}
            same @ ('\\' | '\'' | '"' | '`') => value.push(same),
            width @ ('x' | 'u') => {
                let digits: String = rest.by_ref().take(if width == 'x' { 2 } else { 4 }).collect();
                value.push(char::from_u32(u32::from_str_radix(&digits, 16).ok()?)?);
            }
            _ => return None,
        }
    }
    Some(value)
}
