//! What a name suggests about its value.

use super::Kind;
use crate::words::words;

/// Words, and texts that fit them. The first text is the plainest.
const TEXTS: &[(&str, &[&str])] = &[
    (
        "url uri href link endpoint location origin",
        &["https://example.com/docs", "http://example.com:8080/a/b?page=2#top", "/docs"],
    ),
    ("email mail sender recipient", &["alice@example.com", "bob@example.org"]),
    ("host hostname domain server netloc", &["example.com", "localhost", "example.com:8080"]),
    ("ip addr address", &["192.0.2.1", "2001:db8::1", "192.0.2.0/24"]),
    ("dir directory folder root cwd home base parent", &["project", "project/src", "."]),
    ("dest dst destination target output out", &["copy.txt", "backup", "backup/copy.txt"]),
    (
        "path file filename filepath fname src pathname",
        &["notes.txt", "src/app.py", "config.json", "project", "archive.tar.gz"],
    ),
    ("ext extension suffix", &[".txt", "py"]),
    ("version ver release", &["1.2.3", "2.0", "0.9.1a2", "v1.10.0"]),
    ("encoding charset", &["utf-8", "latin-1"]),
    ("date day", &["2024-01-15", "2023-12-31"]),
    ("time timestamp datetime iso", &["2024-01-15T09:30:00Z", "09:30", "2024-01-15 09:30:00"]),
    // Around the time at which the clock is frozen.
    (
        "at expires expiry deadline until",
        &["2024-01-15T18:30:00Z", "2024-01-15T12:30:00Z", "2024-01-10T09:00:00Z", "2024-03-01T09:00:00Z"],
    ),
    ("answer readline", &["y\n", "1\n", "2\n", "n\n", "\n"]),
    ("json", &["{}", "[]"]),
    ("html xml markup", &["<p>Hello</p>", "<a href=\"/docs\">docs</a> &amp; more"]),
    ("pattern regex glob", &["a*", "*.txt", "[a-z]+"]),
    ("format fmt template", &["%s", "{}", "%.2f", "%Y-%m-%d"]),
    ("sep separator delimiter delim char character", &[",", "-", " ", "a"]),
    ("prefix", &["app", "/api"]),
    ("command cmd script", &["echo hello", "status"]),
    ("method verb", &["GET", "POST"]),
    ("lang language locale", &["en", "de_DE", "en-US"]),
    ("currency", &["EUR", "USD"]),
    ("color colour style", &["red", "#ff8800", "bold"]),
    ("token secret password signature hash digest", &["abc123", "0f3a9c"]),
    ("id uid uuid sku slug code", &["a1", "b2", "42"]),
    ("key field attr attribute column property option header", &["color", "size", "user_name", "Content-Type"]),
    ("module package", &["json", "os.path"]),
    ("user username author owner", &["alice", "bob"]),
    ("name label title tag", &["alpha", "beta", "Hello World", "snake_case", "camelCase"]),
    ("message msg reason description prompt comment help error stderr", &["hello", "Something happened"]),
    (
        "content contents body source stdout lines document",
        &["hello\n", "first line\nsecond line\n", "name=value\n", ""],
    ),
    (
        "text string str s line word query input",
        &["hello", "Hello World", "one two three", "  padded  ", "a,b", "snake_case", "camelCase"],
    ),
];

const KINDS: &[(Kind, &str)] = &[
    (
        Kind::Int,
        "n i x y count size length len width height index idx offset limit port timeout retries attempts depth level \
        number num amount quantity total start end stop step max min precision digits places year month age seconds ms \
        status returncode pos position lineno ttl delay interval pid errno",
    ),
    (Kind::Bytes, "read recv chunk"),
    (Kind::Float, "ratio rate price factor scale percent threshold weight score"),
    (Kind::Bool, "flag enabled verbose quiet force strict debug recursive ok exists required overwrite override"),
    (Kind::Function, "fn func function callback cb handler predicate mapper listener hook factory reducer"),
    (Kind::Map, "options opts config settings kwargs headers params env mapping dict data context attrs meta"),
    (Kind::List, "items values args list array arr seq sequence iterable"),
    (Kind::Stream, "stream fp fh fileobj buffer"),
    (Kind::Class, "cls klass"),
    (Kind::Error, "error err exc exception"),
    (Kind::Date, "date datetime dt when now"),
];

pub fn texts(name: &str) -> Option<&'static [&'static str]> {
    lookup(name, TEXTS.iter().copied())
}

pub fn kind(name: &str) -> Option<Kind> {
    let first = words(name).next()?.to_lowercase();
    if matches!(first.as_str(), "is" | "has" | "use" | "allow" | "should" | "can" | "skip" | "include" | "ignore") {
        return Some(Kind::Bool);
    }
    let listed = || lookup(name, KINDS.iter().map(|&(kind, words)| (words, kind)));
    let is_plural = name.len() > 3 && name.ends_with('s') && !name.ends_with("ss");
    let is_listener = first == "on" && name.len() > 2;
    is_listener
        .then_some(Kind::Function)
        .or_else(listed)
        .or(is_plural.then_some(Kind::List))
        .or(texts(name).map(|_| Kind::Text))
}

/// The last word that the table knows decides: `config_path` is a path.
fn lookup<T>(name: &str, table: impl Iterator<Item = (&'static str, T)> + Clone) -> Option<T> {
    let words: Vec<&str> = words(name).collect();
    let find = |word: &&str| {
        table.clone().find(|(known, _)| known.split_whitespace().any(|listed| listed.eq_ignore_ascii_case(word)))
    };
    words.iter().rev().take(2).find_map(find).map(|(_, found)| found)
}
