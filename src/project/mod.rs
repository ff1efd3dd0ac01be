//! A project on disk: its root, settings, files and tools. Knows nothing of syntax.

mod frameworks;
pub mod git;
pub mod node;
mod output;
pub mod python;
mod settings;
pub(crate) mod shell;
mod source;
mod test_script;
pub(crate) mod versions;
mod walk;

use std::env;
use std::fs;
use std::path::{Path, PathBuf};

pub use frameworks::Framework;
pub use output::{OutputFile, write_whole};
pub use settings::Settings;
pub use source::{read_source, read_text};
pub(crate) use test_script::Invocation;
pub use walk::{Listing, Skipped, Stamp, is_config};

use crate::error::{Error, IoContext, Result};

#[derive(Debug, Clone)]
pub struct Project {
    root: PathBuf,
    settings: Settings,
    state: Option<PathBuf>,
}

impl Project {
    /// The project around `path`, which must exist.
    pub fn discover(path: &Path) -> Result<Self> {
        let path = existing(path)?;
        let start = if path.is_dir() { &path } else { path.parent().unwrap_or(&path) };
        let home = env::home_dir().and_then(|home| home.canonicalize().ok());
        let nearest = |markers: [&str; 2]| {
            let mut folders = start.ancestors().take_while(|folder| Some(*folder) != home.as_deref());
            folders.find(|folder| markers.iter().any(|marker| folder.join(marker).exists()))
        };
        let root = nearest(["aqe.toml", ".git"]).or_else(|| nearest(["pyproject.toml", "package.json"]));
        let root = root.unwrap_or(start).to_path_buf();
        Ok(Self { settings: Settings::load(&root)?, root, state: path_from_env("AQE_STATE_DIR") })
    }

    /// Keeps the index in `folder`, as `AQE_STATE_DIR` does.
    pub fn with_state_dir(self, folder: PathBuf) -> Self {
        Self { state: Some(folder), ..self }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The project path of `path`, which need not exist.
    pub fn relative(&self, path: &Path) -> Result<String> {
        let absolute = std::path::absolute(path).cannot("locate", path)?;
        let real = absolute
            .ancestors()
            .find_map(|known| Some(known.canonicalize().ok()?.join(absolute.strip_prefix(known).ok()?)));
        let inside = real.as_deref().and_then(|real| real.strip_prefix(&self.root).ok()?.to_str());
        inside.and_then(|inside| crate::paths::resolve("", inside)).ok_or_else(|| {
            Error::Input(format!("{} is outside the project at {}", path.display(), self.root.display()))
        })
    }

    /// The project path of `path`, which must exist.
    pub fn existing(&self, path: &Path) -> Result<String> {
        self.relative(&existing(path)?)
    }

    /// The folder for the index, created if need be.
    pub fn state_dir(&self) -> Result<PathBuf> {
        if let Some(folder) = &self.state {
            fs::create_dir_all(folder).cannot("create the state folder", folder)?;
            return Ok(folder.clone());
        }
        let local = self.root.join(".aqe");
        if fs::create_dir_all(&local).is_ok() && rustix::fs::access(&local, rustix::fs::Access::WRITE_OK).is_ok() {
            let ignore = local.join(".gitignore");
            if !fs::metadata(&ignore).is_ok_and(|file| file.len() > 0) {
                fs::write(&ignore, "*\n").cannot("write", &ignore)?;
            }
            return Ok(local);
        }
        let key = xxhash_rust::xxh3::xxh3_64(self.root.as_os_str().as_encoded_bytes());
        let cached = cache_dir()?.join("projects").join(format!("{key:016x}"));
        fs::create_dir_all(&cached).cannot("keep the index in the project or (set AQE_STATE_DIR) in", &cached)?;
        Ok(cached)
    }
}

/// The user's cache for aqe.
pub fn cache_dir() -> Result<PathBuf> {
    let base = path_from_env("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
    let base = base.ok_or_else(|| Error::Infrastructure("no cache folder: set XDG_CACHE_HOME or HOME".into()))?;
    Ok(base.join("aqe"))
}

pub(crate) fn path_from_env(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn existing(path: &Path) -> Result<PathBuf> {
    path.canonicalize()
        .map_err(|cause| Error::Input(format!("cannot open {}: {cause}; check the path", path.display())))
}
