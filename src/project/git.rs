//! What git knows about changes.

use std::path::Path;
use std::process::Command;

use crate::error::{Error, Result};

/// Paths that differ between the merge base with `reference` and the files as they are now.
/// A renamed file appears under both names.
pub fn changed_since(root: &Path, reference: &str) -> Result<Vec<String>> {
    let base = git(root, &["merge-base", "--end-of-options", reference, "HEAD"]).map_err(|error| match error {
        Error::Input(cause) => Error::Input(format!("no common commit with `{reference}`: {cause}")),
        other => other,
    })?;
    let changed = git(root, &["diff", "--name-only", "--no-renames", "--relative", "-z", base.trim(), "--"])?;
    let untracked = git(root, &["ls-files", "--others", "--exclude-standard", "-z"])?;
    Ok(changed.split('\0').chain(untracked.split('\0')).filter(|path| !path.is_empty()).map(String::from).collect())
}

fn git(root: &Path, arguments: &[&str]) -> Result<String> {
    let output = Command::new("git").args(arguments).current_dir(root).output();
    let output = output.map_err(|cause| Error::Infrastructure(format!("cannot start git: {cause}; install it")))?;
    if !output.status.success() {
        return Err(Error::Input(String::from_utf8_lossy(&output.stderr).trim().to_owned()));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
