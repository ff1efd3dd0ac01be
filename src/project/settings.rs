//! `aqe.toml`.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::error::{Error, Result};

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub index: IndexSettings,
    pub python: PythonSettings,
    pub model: ModelSettings,
    pub generate: GenerateSettings,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct IndexSettings {
    /// Patterns in `.gitignore` syntax.
    pub exclude: Vec<String>,
    pub include_tests: bool,
    pub max_file_bytes: u64,
}

impl Default for IndexSettings {
    fn default() -> Self {
        Self { exclude: Vec::new(), include_tests: false, max_file_bytes: 2 << 20 }
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PythonSettings {
    /// Further folders that imports start from, relative to the root.
    pub roots: Vec<String>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ModelSettings {
    /// A folder with an ONNX model and its `tokenizer.json`, relative to the root.
    pub path: Option<PathBuf>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GenerateSettings {
    pub seed: Option<u64>,
    pub budget: Option<f64>,
}

impl Settings {
    pub(super) fn load(root: &Path) -> Result<Self> {
        let path = root.join("aqe.toml");
        let invalid = |cause: &dyn std::fmt::Display| Error::Input(format!("{}: {cause}", path.display()));
        match super::source::read_text(&path) {
            Ok(text) => toml::from_str(&text).map_err(|cause| invalid(&cause)),
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(Self::default()),
            Err(cause) => Err(invalid(&cause)),
        }
    }
}
