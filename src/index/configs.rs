//! The settings files on disk, as import resolution reads them.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Mutex;

use crate::graph::Configs;
use crate::locked;
use crate::paths;
use crate::project::{Project, Stamp, read_text};

pub struct ConfigFiles {
    root: PathBuf,
    listed: Vec<String>,
    consulted: Mutex<BTreeMap<String, Option<Stamp>>>,
}

impl ConfigFiles {
    /// `listed` is sorted.
    pub fn new<'a>(project: &Project, listed: impl Iterator<Item = &'a str>) -> Self {
        Self { root: project.root().into(), listed: listed.map(String::from).collect(), consulted: Mutex::default() }
    }

    /// The unlisted files that were asked for, each as it was then.
    pub fn consulted(&self) -> BTreeMap<String, Option<Stamp>> {
        locked(&self.consulted).clone()
    }
}

impl Configs for ConfigFiles {
    fn listed(&self) -> &[String] {
        &self.listed
    }

    fn read(&self, path: &str) -> Option<String> {
        let file = self.root.join(paths::resolve("", path)?);
        if self.listed.binary_search_by(|listed| listed.as_str().cmp(path)).is_err() {
            locked(&self.consulted).insert(path.into(), Stamp::of(&file));
        }
        read_text(&file).ok()
    }
}
