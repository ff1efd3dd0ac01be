//! The model and ONNX Runtime: pinned by `models/manifest.toml`, fetched once into the user's cache.

mod cache;
mod download;
mod model;
mod runtime;

use std::collections::BTreeMap;
use std::sync::LazyLock;

pub use cache::Fetch;
pub use model::Model;
pub use runtime::runtime;
use serde::Deserialize;

static MANIFEST: LazyLock<Manifest> =
    LazyLock::new(|| toml::from_str(include_str!("../../models/manifest.toml")).expect("the manifest is valid"));

#[derive(Deserialize)]
struct Manifest {
    model: PinnedModel,
    runtime: PinnedRuntime,
}

#[derive(Deserialize)]
struct PinnedModel {
    name: String,
    repository: String,
    revision: String,
    weights: Pinned,
    tokenizer: Pinned,
}

#[derive(Deserialize)]
struct PinnedRuntime {
    version: String,
    platforms: BTreeMap<String, Platform>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Platform {
    wheel_tag: String,
    wheel: Pinned,
    npm: Pinned,
}

#[derive(Deserialize)]
struct Pinned {
    path: String,
    bytes: u64,
    sha256: String,
}
