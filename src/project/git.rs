//! What git knows about changes.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use crate::error::{Error, Result};

/// Paths that differ between the merge base with `reference` and the files as they are now.
/// A renamed file appears under both names.
pub fn changed_since(root: &Path, reference: &str) -> Result<Vec<String>> {
    let base = merge_base(root, reference)?;
    let changed = git(root, &["diff", "--name-only", "--no-renames", "--relative", "-z", &base, "--"])?;
    let untracked = git(root, &["ls-files", "--others", "--exclude-standard", "-z"])?;
    Ok(changed.split('\0').chain(untracked.split('\0')).filter(|path| !path.is_empty()).map(String::from).collect())
}

pub fn merge_base(root: &Path, reference: &str) -> Result<String> {
    match git(root, &["merge-base", "--end-of-options", reference, "HEAD"]) {
        Err(Error::Input(cause)) => Err(Error::Input(format!("no common commit with `{reference}`: {cause}"))),
        found => found.map(|commit| commit.trim().into()),
    }
}

/// A file's text in a commit, if it was there.
pub fn text_at(root: &Path, commit: &str, path: &str) -> Option<String> {
    let text = git(root, &["cat-file", "blob", &format!("{commit}:./{path}")]).ok()?;
    Some(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}

/// What the remote calls its default branch, or else the usual name that exists.
pub fn default_branch(root: &Path) -> Result<String> {
    let found =
        ["origin/HEAD", "origin/main", "origin/master", "main", "master"].into_iter().find(|name| knows(root, name));
    let found = found.filter(|name| {
        !is_shallow(root) || git(root, &["rev-list", "--count", name]).is_ok_and(|count| count.trim() != "1")
    });
    found
        .map(String::from)
        .ok_or_else(|| Error::Input("git has no default branch with a history to compare with".into()))
}

pub fn knows(root: &Path, reference: &str) -> bool {
    git(root, &["rev-parse", "--verify", "--quiet", "--end-of-options", reference]).is_ok()
}

pub fn is_shallow(root: &Path) -> bool {
    git(root, &["rev-parse", "--is-shallow-repository"]).is_ok_and(|answer| answer.trim() == "true")
}

/// By path, how many of the last 500 commits changed it. Empty without git.
pub fn churn(root: &Path) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    let log = git(root, &["log", "-500", "--format=", "--name-only", "--relative", "-z"]).unwrap_or_default();
    log.split('\0').for_each(|path| *counts.entry(path.trim_start_matches('\n').into()).or_default() += 1);
    counts
}

fn git(root: &Path, arguments: &[&str]) -> Result<String> {
    let output = Command::new("git").args(arguments).current_dir(root).output();
    let output = output.map_err(|cause| Error::Infrastructure(format!("cannot start git: {cause}; install it")))?;
    if !output.status.success() {
        return Err(Error::Input(String::from_utf8_lossy(&output.stderr).trim().to_owned()));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
