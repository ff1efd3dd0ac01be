//! Finds the secrets in a project's own files. The probes get stand-ins, so no test can hold one in any form.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{LazyLock, OnceLock};

use rayon::prelude::*;
use regex::Regex;
use serde_json::{Value as Json, json};

use super::value::{Name, Value, Wrapper};
use crate::language::{Language, is_test_code};
use crate::paths;
use crate::project::{Project, read_text};
use crate::words::words;

const MAX_FILE_BYTES: u64 = 512 << 10;
/// How far a list or dictionary under a telling name is searched.
const MAX_LIST_BYTES: usize = 600;
const SETTINGS_ENDINGS: &str = "json yaml yml toml ini cfg conf properties env";
/// Everybody's passwords, which are ordinary words elsewhere in the code.
const STOCK_WORDS: &str = "postgres postgresql changeme changethis required optional database localhost";

#[derive(Default)]
pub struct Secrets {
    /// The project paths of the files that hold one.
    files: Vec<String>,
    /// The longest first, as one may be part of another.
    secrets: Vec<Secret>,
    /// The constants by which a test can refer to them, by position.
    names: OnceLock<BTreeMap<usize, Name>>,
}

struct Secret {
    real: String,
    /// One for each probe, so that whatever is computed from a secret differs between the two.
    stand_ins: [String; 2],
}

impl Secrets {
    pub fn find(project: &Project) -> Self {
        let is_small = |entry: &ignore::DirEntry| {
            entry.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() <= MAX_FILE_BYTES)
        };
        let paths = project.unignored().filter_map(|entry| {
            let path = entry.path().strip_prefix(project.root()).ok()?.to_str()?.to_owned();
            (may_hold_secrets(&path) && is_small(&entry)).then_some(path)
        });
        let scan = |path: String| {
            let found = secrets_in(&read_text(&project.root().join(&path)).ok()?, Language::of(&path).is_some());
            (!found.is_empty()).then_some((path, found))
        };
        let found: BTreeMap<String, BTreeSet<String>> =
            paths.collect::<Vec<_>>().into_par_iter().filter_map(scan).collect();
        let mut texts: Vec<&String> = found.values().flatten().collect::<BTreeSet<_>>().into_iter().collect();
        texts.sort_by_key(|text| std::cmp::Reverse(text.len()));
        let secret = |(real, number): (&String, usize)| Secret {
            real: real.clone(),
            stand_ins: ['a', 'b'].map(|filler| stand_in(real, filler, number)),
        };
        let secrets = texts.into_iter().zip(1..).map(secret).collect();
        Self { files: found.into_keys().collect(), secrets, names: OnceLock::new() }
    }

    /// The text with the first probe's stand-ins.
    pub fn masked(&self, text: &str) -> String {
        self.masked_for(0, text)
    }

    /// The text with one probe's stand-ins, whether it has the secrets or the first probe's.
    pub fn masked_for(&self, probe: usize, text: &str) -> String {
        self.swaps(probe)
            .fold(text.to_owned(), |text, (old, new)| if text.contains(old) { text.replace(old, new) } else { text })
    }

    /// What a probe needs to mask the files that it reads.
    pub fn for_probe(&self, probe: usize) -> Json {
        json!({"files": self.files, "swaps": self.swaps(probe).collect::<Vec<_>>()})
    }

    fn swaps(&self, probe: usize) -> impl Iterator<Item = (&str, &str)> {
        self.secrets.iter().flat_map(move |secret| {
            [&secret.real, &secret.stand_ins[0]].map(|old| (old.as_str(), secret.stand_ins[probe].as_str()))
        })
    }

    pub fn is_in_file(&self, path: &str) -> bool {
        self.files.iter().any(|file| file == path)
    }

    pub fn is_in(&self, text: &str) -> bool {
        self.secrets.iter().any(|secret| text.contains(&secret.real))
    }

    pub fn has_stand_in(&self, value: &Value) -> bool {
        !self.secrets.is_empty() && value.any(&|part| part.as_text().is_some_and(|text| self.first_in(text).is_some()))
    }

    /// Where the first stand-in in the text is, and whose.
    fn first_in(&self, text: &str) -> Option<(usize, usize)> {
        let start = |secret: &Secret| secret.stand_ins.iter().filter_map(|stand_in| text.find(stand_in)).min();
        self.secrets.iter().enumerate().filter_map(|(at, secret)| Some((start(secret)?, at))).min()
    }

    /// Learns which of a module's constants are secrets.
    pub fn name_by(&self, constants: &[(Name, String)]) {
        let named = |(at, secret): (usize, &Secret)| {
            Some((at, constants.iter().find(|(_, text)| secret.stand_ins.contains(text))?.0.clone()))
        };
        self.names.get_or_init(|| self.secrets.iter().enumerate().filter_map(named).collect());
    }

    /// The text in parts, with each secret as the name of its constant, or as [`Value::Opaque`] if it has none.
    pub fn parts(&self, mut text: &str) -> Vec<Value> {
        let mut parts = Vec::new();
        while let Some((start, at)) = self.first_in(text) {
            let name = self.names.get().and_then(|names| names.get(&at));
            parts.extend([Value::text(&text[..start]), name.cloned().map_or(Value::Opaque, Value::Name)]);
            text = &text[start + self.secrets[at].stand_ins[0].len()..];
        }
        parts.push(Value::text(text));
        parts.retain(|part| part.as_text() != Some(""));
        parts
    }

    /// The value with references in place of its secrets.
    pub fn referring(&self, value: &Value) -> Value {
        let mut value = value.clone();
        match &mut value {
            Value::Text(text) if self.first_in(text).is_some() => {
                return match <[Value; 1]>::try_from(self.parts(text)) {
                    Ok([only]) => only,
                    Err(parts) => Value::List(parts).wrapped(Wrapper::Joined),
                };
            }
            other => other.children_mut().into_iter().for_each(|child| *child = self.referring(child)),
        }
        value
    }
}

fn may_hold_secrets(path: &str) -> bool {
    let name = paths::file_name(path);
    let is_settings =
        name.starts_with(".env") || SETTINGS_ENDINGS.split(' ').any(|ending| name.rsplit('.').next() == Some(ending));
    let is_sample = ["example", "sample", "template", "lock"].iter().any(|word| name.contains(word));
    let is_named_so = ["token", "secret", "key", "password", "credential"].iter().any(|word| name.contains(word));
    (((is_settings || is_named_so) && !is_sample) || Language::of(path).is_some()) && !is_test_code(path)
}

fn secrets_in(text: &str, is_code: bool) -> BTreeSet<String> {
    static NAMED: LazyLock<Regex> = LazyLock::new(|| {
        let word = r"(?i:secret|pass|pwd|token|key|salt|credential|auth|signature)\w*";
        let link = r#"["']?\]?[ \t]*(:[ \t]*[A-Za-z\[\]| ]+=|[:=,]|\|\||\?\?)\s*(?:default=|SecretStr\(|b)?"#;
        Regex::new(&format!(r#"(?-u)({word}){link}(?:([(\[{{])|(["'`]?)([!#-%(-:<-\[\]-_a-~]+))"#)).expect("valid")
    });
    static QUOTED: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"(?-u)["']([!#-&(-\[\]-~]+)["']"#).expect("valid"));
    static KNOWN_FORMS: LazyLock<Regex> = LazyLock::new(|| {
        let forms = [
            r"\b([sr]k_(?:live|test)_\w{10,}|AKIA[0-9A-Z]{16}|gh[pousr]_\w{30,}|xox[abp]-[\w-]{10,}|sk-[\w-]{32,}|AIza[\w-]{35})",
            r"\b(eyJ[\w-]{10,}\.[\w-]{10,}\.[\w-]{10,})",
            r"://[\w.-]*:([\w!%*+.=^~-]{6,})@",
            r"://([0-9a-f]{32})@",
            r"hooks\.slack\.com/services/([\w/]{20,})",
            r"Bearer ([\w.-]*\d[\w.-]{15,})",
        ];
        Regex::new(&format!("(?-u){}", forms.join("|"))).expect("valid")
    });
    let mut assigned = Vec::new();
    let mut from = 0;
    while let Some(found) = NAMED.captures_at(text, from) {
        // A name may be followed at once by another, as in `auth: { pass: ... }`.
        from = found.get(1).map_or(text.len(), |name| name.end());
        let name = text[..from].rsplit(|c: char| !c.is_ascii_alphanumeric() && c != '_').next().unwrap_or_default();
        let (is_constant, rest) = (!name.contains(char::is_lowercase), &text[found.get_match().end()..]);
        if found.get(3).is_some() {
            let inside =
                rest[..rest.floor_char_boundary(MAX_LIST_BYTES)].split([')', ']', '}']).next().unwrap_or_default();
            let values = QUOTED.captures_iter(inside).filter_map(|quoted| Some(quoted.get(1)?.as_str()));
            // Brackets may only wrap a long line.
            let is_alone = inside.trim().matches(['"', '\'']).count() == 2 && &found[3] == "(";
            assigned.extend(
                values
                    .filter(|value| is_random(value) || (is_alone && is_secret(name, value, is_constant)))
                    .map(String::from),
            );
        } else if let (Some(quote), Some(value)) = (found.get(4), found.get(5)) {
            // Code has such a value without quotes only inside a text, as in an address or a connection string.
            let line = text[..from].rsplit('\n').next().unwrap_or_default();
            let is_in_text = value.start() == from + 1 && line.matches(['"', '\'', '`']).count() % 2 == 1;
            let is_value = if quote.is_empty() { !is_code || is_in_text } else { rest.starts_with(quote.as_str()) };
            let is_assigned = is_value && (&found[2] != "," || is_constant);
            assigned.extend(
                (is_assigned && is_secret(name, value.as_str(), is_constant)).then(|| value.as_str().to_owned()),
            );
        }
    }
    // A file may be nothing but a token.
    assigned.extend(
        Some(text.trim())
            .filter(|whole| !is_code && is_random(whole) && !whole.contains(['=', ':', '{']))
            .map(String::from),
    );
    let by_form =
        KNOWN_FORMS.captures_iter(text).filter_map(|found| Some(found.iter().skip(1).flatten().next()?.as_str()));
    assigned.into_iter().chain(by_form.filter(|secret| !is_stock_word(secret)).map(String::from)).collect()
}

/// A name such as `SORT_KEY` says little, so there the value must look random.
fn is_secret(name: &str, value: &str, is_constant: bool) -> bool {
    let joined = name.to_lowercase().replace('_', "");
    let is_telling = ["secret", "secretkey", "apikey", "password", "passwd", "passphrase", "pwd"]
        .iter()
        .any(|ending| joined.ends_with(ending))
        || words(name).last().is_some_and(|last| last.eq_ignore_ascii_case("pass"));
    let is_label = value.contains(['.', '/']) || joined.contains(&value.to_lowercase().replace(['_', '-'], ""));
    let has_digits_and_letters = value.contains(char::is_numeric) && value.contains(char::is_alphabetic);
    let is_phrase = is_constant && !is_label && !is_stock_word(value) && value != value.to_uppercase();
    let is_password = (value.len() >= 6 && has_digits_and_letters) || (value.len() >= 8 && is_phrase);
    is_random(value) || (is_telling && is_password && !is_reference(value))
}

/// By how often digits and letters take turns in it, which they seldom do in a word.
fn is_random(value: &str) -> bool {
    let is_turn = |pair: &&[u8]| pair.iter().any(u8::is_ascii_digit) && pair.iter().any(u8::is_ascii_alphabetic);
    let turns = value.as_bytes().windows(2).filter(is_turn).count();
    let is_long_enough = (value.len() >= 10 && turns >= 5) || (value.len() >= 16 && turns >= 3);
    is_long_enough && !is_reference(value) && value.bytes().all(|byte| byte.is_ascii_graphic())
}

/// A path, an address or a placeholder.
fn is_reference(value: &str) -> bool {
    value.starts_with(['/', '$', '%', '{', '<', '.']) || value.contains("://") || value.contains("${")
}

fn is_stock_word(value: &str) -> bool {
    let value = value.to_lowercase();
    STOCK_WORDS.split(' ').any(|word| word == value)
        || value == "secret"
        || (value.contains("passw") && !value.contains(char::is_numeric))
}

/// Plainly made up, and of the same length and alphabet, since code may check those.
fn stand_in(real: &str, filler: char, number: usize) -> String {
    let kind = real[..real.len().saturating_sub(16).min(8)].rfind(['_', '-']).map_or("", |end| &real[..=end]);
    let kind = if kind.contains(char::is_numeric) { String::new() } else { kind.replace("live", "test") };
    let ending = format!("{number}{filler}{}", &real[real.trim_end_matches('=').len()..]);
    let length = real.len().saturating_sub(kind.len() + ending.len()).max(4);
    kind + &filler.to_string().repeat(length) + &ending
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_told_from_names_and_messages() {
        let code = r#"
            BILLING_KEY = "live-0a1b2c3d4e5f6a7b8c9d"
            SECRET_KEY = os.getenv("SECRET_KEY", "correct-horse-battery")
            smtp_password: str = "hunter22"
            URL = "postgres://shop:opensesame@db/shop"
            SORT_KEY = "created_at_descending"
            RESET_PASSWORD = "reset_password"
            errors = {"password": "incorrectPassword"}
            token = read_token2(file4, mode5, size6)
            FIELDS = ["password", "address1"]
            API_KEYS = {"maps": "c4a1b2d3e5f6", "algorithm": "pbkdf2_sha256"}
            DSN = "host=db password=Tr0ub4dor user=shop"
            connect(password=password2, key=sha256sum)
        "#;
        let found = [
            "Tr0ub4dor",
            "c4a1b2d3e5f6",
            "correct-horse-battery",
            "hunter22",
            "live-0a1b2c3d4e5f6a7b8c9d",
            "opensesame",
        ];
        assert_eq!(Vec::from_iter(secrets_in(code, true)), found);
        let settings = "API_KEY=abcdefghij\r\nDB_PASSWORD=postgres\nTOKEN=${OTHER}\n";
        assert_eq!(Vec::from_iter(secrets_in(settings, false)), ["abcdefghij"]);
    }

    #[test]
    fn a_stand_in_keeps_the_form_and_nothing_else() {
        assert_eq!(stand_in("live-0a1b2c3d4e5f6a7b8c9d", 'a', 1), "test-aaaaaaaaaaaaaaaaaa1a");
        assert_eq!(stand_in("Zm9vYmFyMTIzNA==", 'b', 12), "bbbbbbbbbbb12b==");
    }
}
