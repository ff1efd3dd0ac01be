//! Which files and folders exist, and which sub-project each belongs to.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::paths;

/// A file's position in a [`Layout`]. It changes with the set of files, so it is never stored.
pub type FileId = u32;

pub struct Layout<'a> {
    paths: Vec<&'a str>,
    ids: FxHashMap<&'a str, FileId>,
    folders: FxHashSet<&'a str>,
    /// The folders of the sub-projects, sorted; the root is the first.
    units: Vec<&'a str>,
    unit_of: Vec<u32>,
}

impl<'a> Layout<'a> {
    /// `sources` must be sorted.
    pub fn new(sources: Vec<&'a str>, configs: impl Iterator<Item = &'a str> + Clone) -> Self {
        let is_manifest = |path: &&str| {
            matches!(paths::file_name(path), "pyproject.toml" | "setup.py" | "setup.cfg" | "package.json")
        };
        let everything = sources.iter().copied().chain(configs);
        let mut units: Vec<&str> = everything.clone().filter(is_manifest).map(paths::parent).chain([""]).collect();
        units.sort_unstable();
        units.dedup();
        let mut folders = FxHashSet::default();
        for path in everything {
            paths::ancestors(path).find(|folder| !folders.insert(*folder));
        }
        let unit =
            |path| paths::ancestors(path).find_map(|folder| units.binary_search(&folder).ok()).unwrap_or(0) as u32;
        let unit_of = sources.iter().map(|path| unit(path)).collect();
        Self { ids: sources.iter().copied().zip(0..).collect(), paths: sources, folders, units, unit_of }
    }

    pub fn files(&self) -> std::ops::Range<FileId> {
        0..self.paths.len() as FileId
    }

    pub fn path(&self, file: FileId) -> &'a str {
        self.paths[file as usize]
    }

    pub fn id(&self, path: &str) -> Option<FileId> {
        self.ids.get(path).copied()
    }

    /// The layout's own copy of a folder's path, if a source or settings file lies below it.
    pub fn folder(&self, path: &str) -> Option<&'a str> {
        self.folders.get(path).copied()
    }

    pub fn folders(&self) -> impl Iterator<Item = &'a str> {
        self.folders.iter().copied()
    }

    /// The files below a folder other than the root.
    pub fn below(&self, folder: &str) -> std::ops::Range<FileId> {
        // `0` is the character after `/`.
        let [start, end] = ['/', '0'].map(|next| format!("{folder}{next}"));
        let position = |bound: String| self.paths.partition_point(|path| **path < *bound) as FileId;
        position(start)..position(end)
    }

    pub fn units(&self) -> &[&'a str] {
        &self.units
    }

    pub fn unit(&self, file: FileId) -> u32 {
        self.unit_of[file as usize]
    }

    /// The file of the Python module at `stem`: a package's `__init__.py` before `stem.py`.
    pub fn python_module(&self, stem: &str) -> Option<FileId> {
        self.id(&paths::join(stem, "__init__.py")).or_else(|| self.id(&format!("{stem}.py")))
    }

    pub fn is_python_package(&self, folder: &str) -> bool {
        self.id(&paths::join(folder, "__init__.py")).is_some()
    }
}
