//! Which calls into libraries reach the outside world.

mod table;

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Effect {
    Process,
    Network,
    Database,
    Files,
    Stdin,
    Sleep,
    Clock,
    Randomness,
    Environment,
}

impl Effect {
    /// Such as `network, files`.
    pub(crate) fn listed(effects: &[Self]) -> String {
        effects.iter().map(|effect| format!("{effect:?}").to_lowercase()).collect::<Vec<_>>().join(", ")
    }
}

/// The methods of `pathlib.Path` that touch the disk.
const PATH_METHODS: &str = "open read_text read_bytes write_text write_bytes exists is_file is_dir is_symlink mkdir \
    rmdir unlink rename touch chmod stat iterdir glob rglob walk symlink_to";

/// The effect of calling what `path` leads to, such as `requests.get` or `pathlib.Path().exists`.
pub fn effect_of(path: &str) -> Option<Effect> {
    static TABLE: LazyLock<FxHashMap<String, Option<Effect>>> = LazyLock::new(|| {
        let with_effect = table::ROWS.iter().flat_map(|row| row.dotted_names().map(|name| (name, Some(row.effect))));
        with_effect.chain(table::HARMLESS.split_whitespace().map(|name| (name.into(), None))).collect()
    });
    let (start, on_result) = path.split_once("()").map_or((path, false), |(start, _)| (start, true));
    let method = path.rsplit('.').next()?;
    if start.starts_with("pathlib.") && PATH_METHODS.split_whitespace().any(|name| name == method) {
        return Some(Effect::Files);
    }
    let mut prefixes = std::iter::successors(Some(start), |name| Some(name.rsplit_once('.')?.0));
    let effect = *prefixes.find_map(|name| TABLE.get(name))?;
    // A connection goes on talking, while a time or a finished process is plain data.
    effect.filter(|effect| !on_result || matches!(effect, Effect::Network | Effect::Database))
}

/// What the guards of the probes are told to watch: by kind of watch, each name with its effect.
pub fn guarded_calls() -> serde_json::Value {
    let listed = |names: fn(&table::Row) -> &'static str| -> serde_json::Map<_, _> {
        let rows = table::ROWS.iter().chain(&table::DISTURBANCES);
        rows.flat_map(|row| names(row).split_whitespace().map(|name| (name.into(), serde_json::json!(row.effect))))
            .collect()
    };
    serde_json::json!({
        "python_refused": listed(|row| row.python_refused),
        "python_patched": listed(|row| row.python_patched),
        "node_refused": listed(|row| row.node_refused),
        "node_patched": listed(|row| row.node_patched),
    })
}
