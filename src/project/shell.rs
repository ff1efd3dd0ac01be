//! Cuts a line of shell into commands and words. It expands nothing: that is left to the shell that runs them.

const JOINTS: [char; 6] = ['&', '|', ';', '(', ')', '\n'];
const KEYWORDS: [&str; 14] =
    ["if", "then", "elif", "else", "fi", "for", "while", "until", "do", "done", "case", "esac", "{", "}"];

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

#[derive(Debug, Default)]
pub struct Command {
    /// Without its redirections.
    pub words: Vec<Word>,
    pub written: String,
    /// Whether it means the same alone: it is in no pipe, condition or loop, and not in the background.
    pub stands_alone: bool,
}

/// The simple commands of a line, in order.
pub fn commands(line: &str) -> Vec<Command> {
    let (mut commands, mut rest, mut follows_plainly) = (Vec::new(), line, true);
    while !rest.is_empty() {
        let (words, after) = first_command(rest);
        let written = rest[..rest.len() - after.len()].trim().to_owned();
        let joint = &after[..after.len() - after.trim_start_matches(JOINTS).len()];
        let ends_plainly = matches!(joint, "" | "&&" | ";" | "\n");
        let is_compound = words.first().is_some_and(|word| KEYWORDS.contains(&word.written.as_str()));
        commands.push(Command { words, written, stands_alone: follows_plainly && ends_plainly && !is_compound });
        (rest, follows_plainly) = (&after[joint.len()..], ends_plainly || joint == "&");
    }
    commands.retain(|command| !command.words.is_empty());
    commands
}

/// Its words, and the text after it.
fn first_command(mut rest: &str) -> (Vec<Word>, &str) {
    let mut words = Vec::new();
    while let Some(next) = rest.chars().next().filter(|next| !JOINTS.contains(next)) {
        match next {
            '#' => rest = rest.find('\n').map_or("", |end| &rest[end..]),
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
    (words, rest)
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
        let lines: Vec<String> = found.iter().map(|command| line(&command.words)).collect();
        assert_eq!(lines, [r#"A="b c" jest 'x && y' $(ls a | wc)"#, "tsc", "lint"]);
        assert_eq!(found[0].words[2].text, "x && y");
        assert_eq!(found.iter().map(|command| command.stands_alone).collect::<Vec<_>>(), [true, false, false]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_literal_is_read_back_as_one_word(text in "[ -~é\n]{0,20}") {
            let word = Word::literal(&text);
            prop_assert_eq!(&commands(&word.written)[0].words, &[word]);
        }

        #[test]
        fn any_line_is_cut_into_words_that_it_holds(text in "[ -~é\n]{0,40}") {
            prop_assert!(commands(&text).iter().flat_map(|command| &command.words).all(|word| text.contains(&word.written)));
        }
    }
}
