//! What aqe and a probe say to each other, one JSON object a line.
//!
//! The probe starts with a [`Greeting`]. It answers each case of a [`Request::Run`] with a report, and nothing else.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Purpose;
use crate::error::{Error, Result};
use crate::experiment::decoys::Looks;
use crate::generate::api::Api;
use crate::generate::case::Case;
use crate::generate::report::Attempt;
use crate::generate::value::{Value, Wrapper};

/// Stands before each reply, so that what the code under test writes to the same stream is never taken for one.
const REPLY_MARK: u8 = 0x1e;
const SHOWN_CHARACTERS: usize = 2000;

#[derive(Debug, Clone, Serialize)]
#[serde(tag = "request", rename_all = "snake_case")]
pub enum Request {
    Run {
        cases: Vec<EncodedCase>,
        purpose: Purpose,
    },
    /// Code whose names all later cases may use.
    Define {
        code: String,
    },
    /// The fixture that sets what the import has read, and the keys of all that it sets.
    Pin {
        keys: Vec<String>,
        fixture: String,
    },
}

/// A case with its values and steps as code in the probe's language.
#[derive(Debug, Clone, Serialize)]
pub struct EncodedCase {
    /// Each is a path, its kind, and its content or target.
    files: Vec<(String, FileKind, String)>,
    variables: Vec<(String, String)>,
    patches: Vec<(String, String)>,
    steps: Vec<String>,
    /// -1 for the code as it is.
    pub(super) mutant: i64,
    pub(super) traced: bool,
}

#[derive(Debug, Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
enum FileKind {
    File,
    Folder,
    Link,
}

/// A probe's first reply. `Facts` is what the language's own set-up wants to know.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Greeting<Facts> {
    /// `None` once the module is loaded.
    pub failed: Option<FailedStage>,
    pub cause: String,
    /// The variables or paths that may have made it fail.
    pub suspects: Vec<String>,
    pub attempts: Vec<Attempt>,
    pub api: Api,
    /// Those that loading reached.
    pub points: Vec<u32>,
    pub looks: Looks,
    pub facts: Facts,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailedStage {
    /// The test framework is not installed.
    Framework,
    /// The framework does not get as far as the module.
    Start,
    /// This interpreter does not accept the file.
    Syntax,
    Import,
    MissingModule,
    /// It imports a file that git ignores.
    IgnoredModule,
    /// Loading it reaches the outside world.
    Attempt,
    /// So does starting the harness's application.
    Application,
}

impl EncodedCase {
    pub fn new(case: &Case, steps: Vec<String>, mut spell: impl FnMut(&Value) -> String) -> Self {
        let kind = |content: &Value| match content {
            Value::Null => FileKind::Folder,
            Value::Wrap(Wrapper::Path, _) => FileKind::Link,
            _ => FileKind::File,
        };
        let files = case.files.iter().map(|(path, content)| (path.clone(), kind(content), spell(content))).collect();
        let [variables, patches] = [&case.variables, &case.patches]
            .map(|named| named.iter().map(|(name, value)| (name.clone(), spell(value))).collect());
        Self { files, variables, patches, steps, mutant: -1, traced: false }
    }
}

/// The reply at the end of a line of the probe's output, if there is one.
pub fn reply_in(mut line: Vec<u8>) -> Option<Vec<u8>> {
    memchr::memrchr(REPLY_MARK, &line).map(|mark| line.split_off(mark + 1))
}

/// A reply that cannot be read is a fault of aqe's, and says nothing about the code under test.
pub fn parse<Reply: DeserializeOwned>(reply: &[u8]) -> Result<Reply> {
    serde_json::from_slice(reply).map_err(|cause| {
        let text: String = String::from_utf8_lossy(reply).chars().take(SHOWN_CHARACTERS).collect();
        Error::internal(format!("a reply of the probe cannot be read ({cause}): {text}"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::generate::report::Report;

    #[test]
    fn what_the_code_prints_is_no_reply() {
        assert_eq!(reply_in(b"{\"died\": true}".into()), None);
        assert_eq!(reply_in(b"noise\x1e{}".into()), Some(b"{}".into()));
    }

    #[test]
    fn a_reply_that_cannot_be_read_is_a_fault_with_its_text() {
        for reply in [r#"{"points": "all"}"#, r#"{"pionts": []}"#] {
            let error = parse::<Report>(reply.as_bytes()).unwrap_err();
            assert!(matches!(&error, Error::Internal(text) if text.ends_with(reply)), "{error}");
        }
    }
}
