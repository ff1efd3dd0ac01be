//! The embedding model: the pinned one, or one from a folder of the user's.

use std::fs;
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::xxh3_64;

use super::MANIFEST;
use super::cache::{Fetch, ensure};
use super::download::download;
use crate::error::{Error, IoContext, Result};
use crate::progress::Progress;
use crate::project::{cache_dir, path_from_env};

#[derive(Debug, Clone)]
pub struct Model {
    pub name: String,
    pub weights: PathBuf,
    pub tokenizer: PathBuf,
    /// Tells one model's files from another's.
    pub fingerprint: u64,
    is_pinned: bool,
}

impl Model {
    /// The model in `AQE_MODEL_DIR`, else in `folder`, else the pinned one, which need not be there yet.
    pub fn choose(folder: Option<PathBuf>) -> Result<Self> {
        if let Some(folder) = path_from_env("AQE_MODEL_DIR").or(folder) {
            return Self::in_folder(&folder);
        }
        let pinned = &MANIFEST.model;
        let folder = cache_dir()?.join("models").join(format!("{}-{}", pinned.name, &pinned.revision[..12]));
        Ok(Self {
            name: pinned.name.clone(),
            weights: folder.join("model.onnx"),
            tokenizer: folder.join("tokenizer.json"),
            fingerprint: xxh3_64(pinned.weights.sha256.as_bytes()),
            is_pinned: true,
        })
    }

    pub fn fetch(&self, fetch: Fetch, progress: &dyn Progress) -> Result<()> {
        let files = [(&self.tokenizer, &MANIFEST.model.tokenizer), (&self.weights, &MANIFEST.model.weights)];
        let mut needed = files.into_iter().filter(|_| self.is_pinned);
        needed.try_for_each(|(path, pinned)| ensure(path, &[pinned], fetch, || download(pinned, path, progress)))
    }

    fn in_folder(folder: &Path) -> Result<Self> {
        let names = ["model_quantized.onnx", "onnx/model_quantized.onnx", "model.onnx", "onnx/model.onnx"];
        let tokenizer = folder.join("tokenizer.json");
        let weights = names.iter().map(|name| folder.join(name)).find(|path| path.is_file() && tokenizer.is_file());
        let weights = weights.ok_or_else(|| {
            Error::Infrastructure(format!(
                "no model in {}: it needs tokenizer.json, and model.onnx or model_quantized.onnx",
                folder.display()
            ))
        })?;
        let file = fs::metadata(&weights).cannot("read", &weights)?;
        let fingerprint = xxh3_64(format!("{:?}", (file.len(), file.modified().ok())).as_bytes());
        let name = folder.file_name().unwrap_or(folder.as_os_str()).to_string_lossy().into();
        Ok(Self { name, weights, tokenizer, fingerprint, is_pinned: false })
    }
}
