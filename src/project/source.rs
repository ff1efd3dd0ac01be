//! Files as text: sources, or the reason why one is not source, and settings.

use std::path::Path;
use std::sync::LazyLock;
use std::{fs, io};

use encoding_rs::{Encoding, UTF_8};
use regex::bytes::Regex;

use crate::language::Language;

/// The file's text with `\n` line ends, or why it is not worth parsing.
pub fn read_source(path: &Path, language: Language, max_bytes: u64) -> Result<String, String> {
    let unreadable = |cause: io::Error| format!("unreadable: {cause}");
    if fs::metadata(path).map_err(unreadable)?.len() > max_bytes {
        return Err(format!("larger than {max_bytes} bytes (index.max-file-bytes)"));
    }
    let bytes = fs::read(path).map_err(unreadable)?;
    let declared = language.is_python().then(|| coding_line(&bytes)).flatten();
    let text = declared.unwrap_or(UTF_8).decode(&bytes).0;
    if is_binary(&text) {
        return Err("binary or encrypted".into());
    }
    if !language.is_python() && is_minified(path, &text) {
        return Err("minified".into());
    }
    Ok(if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text.into_owned() })
}

/// A settings file's text.
pub fn read_text(path: &Path) -> io::Result<String> {
    Ok(UTF_8.decode(&fs::read(path)?).0.into_owned())
}

/// The encoding that a PEP 263 comment declares.
fn coding_line(bytes: &[u8]) -> Option<&'static Encoding> {
    static DECLARATION: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u)\A(?:[ \t\f]*(?:#[^\n]*)?\r?\n)??[ \t\f]*#[^\n]*?coding[:=][ \t]*([-\w.]+)").expect("valid")
    });
    let label = String::from_utf8_lossy(&DECLARATION.captures(bytes)?[1]).to_lowercase();
    // Python spells labels freely: `latin-1`, `latin_1`, `euc_jp`.
    let spellings = [label.clone(), label.replace('_', "-"), label.replace(['_', '-'], "")];
    spellings.iter().find_map(|label| Encoding::for_label(label.as_bytes()))
}

fn is_binary(text: &str) -> bool {
    let sample = &text.as_bytes()[..text.len().min(8192)];
    let controls = sample.iter().filter(|&&byte| byte < b' ' && !matches!(byte, b'\t'..=b'\r' | 0x1b)).count();
    // One byte in ten of ciphertext is a control character, and three bytes stand for each invalid one.
    sample.first() == Some(&0) || (controls > 1 && controls * 50 > sample.len())
}

fn is_minified(path: &Path, text: &str) -> bool {
    let long_lines = text.lines().filter(|line| line.len() > 1000);
    // A long line of data, such as an inline image, has few statements.
    let code = long_lines.filter(|line| line.bytes().filter(|byte| b";{(".contains(byte)).count() * 100 > line.len());
    path.to_string_lossy().ends_with(".min.js") || code.map(str::len).sum::<usize>() * 2 > text.len()
}
