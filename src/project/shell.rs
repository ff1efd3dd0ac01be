//! Cuts a line of shell into commands and words. It expands nothing: that is left to the shell that runs them.

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Word {
    /// As it was written, which a shell can be given again.
    pub written: String,
    /// Without its quotes.
    pub text: String,
}

impl Word {
    /// A word that the shell takes as exactly this text.
    pub fn literal(text: &str) -> Self {
        Self { written: format!("'{}'", text.replace('\'', r"'\''")), text: text.into() }
    }

    pub fn is_assignment(&self) -> bool {
        let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        self.written.split_once('=').is_some_and(|(name, _)| is_name(name))
    }
}

/// The simple commands of a line, in order. Redirections and comments are left out.
pub fn commands(line: &str) -> Vec<Vec<Word>> {
    let (mut commands, mut words, mut rest) = (Vec::new(), Vec::<Word>::new(), line);
    while let Some(next) = rest.chars().next() {
        match next {
            '#' => rest = rest.find('\n').map_or("", |end| &rest[end..]),
            '&' | '|' | ';' | '(' | ')' | '\n' => {
                commands.push(std::mem::take(&mut words));
                rest = &rest[1..];
            }
            '<' | '>' => {
                rest = rest.trim_start_matches(['<', '>', '&', ' ']);
                rest = &rest[first_word(rest).written.len()..];
            }
            _ if next.is_whitespace() => rest = &rest[next.len_utf8()..],
            _ => {
                let word = first_word(rest);
                rest = &rest[word.written.len()..];
                let names_a_stream = rest.starts_with(['<', '>']) && word.written.parse::<u8>().is_ok();
                words.extend((!names_a_stream).then_some(word));
            }
        }
    }
    commands.push(words);
    commands.retain(|words| !words.is_empty());
    commands
}

pub fn line(words: &[Word]) -> String {
    words.iter().map(|word| word.written.as_str()).collect::<Vec<_>>().join(" ")
}

fn first_word(line: &str) -> Word {
    let (mut text, mut end) = (String::new(), line.len());
    // The characters that will close what is open, the innermost last.
    let mut closers: Vec<char> = Vec::new();
    let mut characters = line.char_indices().peekable();
    while let Some((at, character)) = characters.next() {
        match (character, closers.last().copied()) {
            (_, Some(closer)) if character == closer => _ = closers.pop(),
            (_, Some('\'')) => text.push(character),
            ('\\', _) => text.extend(characters.next().map(|(_, escaped)| escaped)),
            ('$', _) if characters.next_if(|(_, next)| *next == '(').is_some() => closers.push(')'),
            ('\'', Some('"')) => text.push(character),
            ('"' | '\'' | '`', _) => closers.push(character),
            (_, None) if character.is_whitespace() || "&|;()<>".contains(character) => {
                end = at;
                break;
            }
            _ => text.push(character),
        }
    }
    Word { written: line[..end].into(), text }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn keeps_quotes_and_substitutions_whole_and_drops_redirections() {
        let found = commands(r#"A="b c" jest 'x && y' $(ls a | wc) 2>&1 > log && (tsc; lint) # done"#);
        let lines: Vec<String> = found.iter().map(|words| line(words)).collect();
        assert_eq!(lines, [r#"A="b c" jest 'x && y' $(ls a | wc)"#, "tsc", "lint"]);
        assert_eq!(found[0][2].text, "x && y");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_literal_is_read_back_as_one_word(text in "[ -~é\n]{0,20}") {
            let word = Word::literal(&text);
            prop_assert_eq!(commands(&word.written), [[word]]);
        }

        #[test]
        fn any_line_is_cut_into_words_that_it_holds(text in "[ -~é\n]{0,40}") {
            prop_assert!(commands(&text).iter().flatten().all(|word| text.contains(&word.written)));
        }
    }
}
