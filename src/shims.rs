//! The Python and JavaScript of `shims/`, which the binary carries.

/// The name and text of each of these files of a folder.
macro_rules! shims {
    ($folder:literal: $($name:literal),+) => {
        [$(($name, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/shims/", $folder, "/", $name)))),+]
    };
}
pub(crate) use shims;
