//! The project's files, as its ignore files see them.

use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::mpsc;
use std::time::{SystemTime, UNIX_EPOCH};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use ignore::{DirEntry, WalkBuilder, WalkState};
use serde::{Deserialize, Serialize};

use super::Project;
use crate::error::{Error, Result};
use crate::language::Language;
use crate::process::Scratch;

/// Everything that the graph is made from, each list sorted by path.
#[derive(Debug, Default)]
pub struct Listing {
    pub sources: Vec<(String, Stamp)>,
    /// Files that steer how imports resolve.
    pub configs: Vec<(String, Stamp)>,
    pub skipped: Vec<Skipped>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Skipped {
    pub path: String,
    pub reason: String,
}

/// Tells, without reading a file, that it has not changed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Stamp {
    digest: u64,
    /// False if the file changed so lately that a second change could get the same times.
    settled: bool,
}

impl Stamp {
    pub fn of(path: &Path) -> Option<Self> {
        fs::metadata(path).ok().map(|metadata| Self::new(&metadata))
    }

    /// Whether a file that was read under this stamp is surely still the same.
    pub fn vouches_for(self, now: Self) -> bool {
        self.settled && self.digest == now.digest
    }

    fn new(file: &Metadata) -> Self {
        let fields = [file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec(), file.size() as i64];
        let digest = xxhash_rust::xxh3::xxh3_64_with_seed(fields.map(i64::to_le_bytes).as_flattened(), file.ino());
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64();
        let age = now - (file.ctime() as f64 + file.ctime_nsec() as f64 / 1e9);
        let clock_step = if file.ctime_nsec() == 0 { 2.0 } else { 0.02 };
        Self { digest, settled: age.abs() > clock_step }
    }
}

enum Found {
    Source(String, Stamp),
    Config(String, Stamp),
    Skipped(Skipped),
}

impl Project {
    pub fn list(&self) -> Result<Listing> {
        let excluded = self.excluded()?;
        let (sender, found) = mpsc::channel();
        self.walker().build_parallel().run(|| {
            let (sender, excluded) = (sender.clone(), &excluded);
            Box::new(move |entry| {
                let (found, next) = match entry {
                    Ok(entry) if excluded.matched(entry.path(), is_folder(&entry)).is_ignore() => {
                        (None, WalkState::Skip)
                    }
                    Ok(entry) => self.classify(&entry),
                    Err(error) => (self.unreadable(&error), WalkState::Continue),
                };
                found.and_then(|found| sender.send(found).ok());
                next
            })
        });
        let mut listing = Listing::default();
        for found in found.try_iter() {
            match found {
                Found::Source(path, stamp) => listing.sources.push((path, stamp)),
                Found::Config(path, stamp) => listing.configs.push((path, stamp)),
                Found::Skipped(skipped) => listing.skipped.push(skipped),
            }
        }
        listing.sources.sort_unstable();
        listing.configs.sort_unstable();
        listing.skipped.sort_unstable();
        Ok(listing)
    }

    /// Every file and folder that is the project's own and that no ignore file names.
    pub fn unignored(&self) -> impl Iterator<Item = DirEntry> {
        self.walker().filter_entry(|entry| !is_tool_folder(entry) && !is_environment(entry)).build().flatten()
    }

    fn walker(&self) -> WalkBuilder {
        // Inside a repository git's rules hold. Outside, only ignore files in the project count.
        let in_git = self.root.ancestors().any(|folder| folder.join(".git").exists());
        let mut walker = WalkBuilder::new(&self.root);
        walker.hidden(false).require_git(in_git).parents(in_git).git_global(in_git).current_dir(&self.root);
        walker
    }

    fn excluded(&self) -> Result<Gitignore> {
        let invalid = |cause| Error::Input(format!("index.exclude in aqe.toml: {cause}"));
        let mut patterns = GitignoreBuilder::new(&self.root);
        for pattern in &self.settings.index.exclude {
            patterns.add_line(None, pattern).map_err(invalid)?;
        }
        patterns.build().map_err(invalid)
    }

    fn classify(&self, entry: &DirEntry) -> (Option<Found>, WalkState) {
        if is_tool_folder(entry) {
            return (None, WalkState::Skip);
        }
        if is_environment(entry) {
            return (Some(self.skip(entry.path(), "virtual environment")), WalkState::Skip);
        }
        (if is_folder(entry) { None } else { self.classify_file(entry) }, WalkState::Continue)
    }

    fn classify_file(&self, entry: &DirEntry) -> Option<Found> {
        let name = entry.file_name().to_string_lossy();
        let is_source = Language::of_indexed(&name).is_some();
        if entry.path_is_symlink() && (is_source || entry.path().is_dir()) {
            return Some(self.skip(entry.path(), "symbolic link"));
        }
        if !is_source && !is_config(&name) {
            return None;
        }
        let Some(path) = self.inside(entry.path()).to_str() else {
            return Some(self.skip(entry.path(), "the path is not valid UTF-8"));
        };
        Some(match fs::metadata(entry.path()) {
            Ok(file) if !file.is_file() => self.skip(entry.path(), "not a regular file"),
            Ok(file) if is_source => Found::Source(path.into(), Stamp::new(&file)),
            Ok(file) => Found::Config(path.into(), Stamp::new(&file)),
            Err(cause) => self.skip(entry.path(), &format!("unreadable: {cause}")),
        })
    }

    fn unreadable(&self, error: &ignore::Error) -> Option<Found> {
        match error {
            ignore::Error::WithDepth { err, .. } => self.unreadable(err),
            ignore::Error::WithPath { path, err } => Some(self.skip(path, &format!("unreadable: {}", err.io_error()?))),
            _ => None,
        }
    }

    fn skip(&self, path: &Path, reason: &str) -> Found {
        Found::Skipped(Skipped { path: self.inside(path).to_string_lossy().into(), reason: reason.into() })
    }

    fn inside<'a>(&self, path: &'a Path) -> &'a Path {
        path.strip_prefix(&self.root).unwrap_or(path)
    }
}

fn is_folder(entry: &DirEntry) -> bool {
    entry.file_type().is_some_and(|kind| kind.is_dir())
}

fn is_tool_folder(entry: &DirEntry) -> bool {
    const NAMES: [&str; 10] =
        [".git", ".hg", ".aqe", "node_modules", "__pycache__", ".tox", ".nox", ".mypy_cache", ".yarn", ".next"];
    // The temporary folder may lie inside the project.
    entry.depth() > 0 && (NAMES.iter().any(|name| entry.file_name() == *name) || Scratch::is_one(entry.path()))
}

fn is_environment(entry: &DirEntry) -> bool {
    entry.depth() > 0
        && is_folder(entry)
        && (entry.file_name() == "site-packages"
            || entry.path().join("pyvenv.cfg").exists()
            || (entry.depth() <= 2 && entry.path().join("conda-meta").exists()))
}

pub fn is_config(name: &str) -> bool {
    matches!(
        name,
        "package.json"
            | "jsconfig.json"
            | "pyproject.toml"
            | "setup.cfg"
            | "tox.ini"
            | "pytest.ini"
            | ".pytest.ini"
            | "pytest.toml"
            | ".pytest.toml"
    ) || (name.starts_with("tsconfig") && name.ends_with(".json"))
}
