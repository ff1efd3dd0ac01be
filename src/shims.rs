//! The Python and JavaScript of `shims/`, which the binary carries.

/// The name and text of each of these files of a folder.
macro_rules! shims {
    ($folder:literal: $($name:literal),+) => {
        [$(($name, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/shims/", $folder, "/", $name)))),+]
    };
}
pub(crate) use shims;

/// The settings for a shim, with the fields of `more` added.
pub fn merged(mut settings: serde_json::Value, more: serde_json::Value) -> serde_json::Value {
    if let (Some(all), serde_json::Value::Object(more)) = (settings.as_object_mut(), more) {
        all.extend(more);
    }
    settings
}
