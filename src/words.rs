//! Identifiers and prose, split into words.

/// The words of `text`, split at signs, at digits and at changes of case: `parseHTTPBody2` has four.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    #[derive(Clone, Copy, PartialEq)]
    enum Class {
        Lower,
        Upper,
        Digit,
        Gap,
    }
    let bytes = text.as_bytes();
    // Bytes beyond ASCII count as letters, so a word never ends inside a character.
    let class = move |at: usize| match bytes.get(at) {
        Some(b'a'..=b'z' | 0x80..) => Class::Lower,
        Some(b'A'..=b'Z') => Class::Upper,
        Some(b'0'..=b'9') => Class::Digit,
        _ => Class::Gap,
    };
    let mut at = 0;
    std::iter::from_fn(move || {
        let start = (at..bytes.len()).find(|&at| class(at) != Class::Gap)?;
        let capitalised = class(start) == Class::Upper && class(start + 1) == Class::Lower;
        let run = if capitalised { Class::Lower } else { class(start) };
        at = start + 1;
        while class(at) == run && !(run == Class::Upper && class(at + 1) == Class::Lower) {
            at += 1;
        }
        Some(&text[start..at])
    })
}

/// The ASCII words of `text` as a lower-case identifier.
pub fn snake_case(text: &str) -> String {
    words(text).filter(|word| word.is_ascii()).collect::<Vec<_>>().join("_").to_lowercase()
}

pub fn camel_case(text: &str) -> String {
    let snake = snake_case(text);
    let capitalise =
        |(at, word): (usize, &str)| if at == 0 { word.to_owned() } else { word[..1].to_uppercase() + &word[1..] };
    snake.split('_').enumerate().map(capitalise).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn splits_at_signs_digits_and_case() {
        let words: Vec<_> = super::words("parseHTTPBody2 snake_case É_t ID").collect();
        assert_eq!(words, ["parse", "HTTP", "Body", "2", "snake", "case", "É", "t", "ID"]);
    }
}
