//! Keeps the processes of generation apart from the user's machine: twins of the project, a sandbox, an empty home.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value as Json, json};

use super::machine::Machine;
use crate::error::{Error, IoContext, Result};
use crate::process::{OnViolation, Protection, Sandbox, Scratch};
use crate::project::{Project, read_text};

const MAX_COPIED_BYTES: u64 = 2 << 20;

/// A temporary folder, and a view of the project without its ignored files.
pub struct Workspace {
    pub root: PathBuf,
    scratch: Scratch,
    /// Ignored files and folders, which may hold secrets.
    pub hidden: Vec<PathBuf>,
    visible: BTreeSet<PathBuf>,
    /// Ignored files that are needed to load the code, such as compiled extensions.
    built: Vec<PathBuf>,
    readable: Vec<PathBuf>,
    is_sandboxed: bool,
}

/// Where one process runs, and what it finds there.
#[derive(Clone)]
pub struct Surroundings {
    /// The twin of the project, the home folder and the temporary folder, by their names in the workspace.
    pub checkout: String,
    pub home: String,
    pub temporary: String,
    /// Runs of different numbers differ in time zone, hash seed and the order of tests.
    pub variant: u32,
    /// `None` for this one, today.
    pub machine: Option<Machine>,
    /// Set in the hostile twin.
    pub decoys: Option<Decoys>,
}

#[derive(Clone)]
pub struct Decoys {
    pub paths: Vec<PathBuf>,
    pub variables: Vec<(String, String)>,
}

impl Surroundings {
    /// With no ignored file, an empty home and no variable.
    pub fn plain(checkout: &str, variant: u32, machine: Option<Machine>) -> Self {
        Self { checkout: checkout.into(), home: "home".into(), temporary: "tmp".into(), variant, machine, decoys: None }
    }
}

impl Workspace {
    pub fn new(project: &Project, is_sandboxed: bool) -> Result<Self> {
        let visible: BTreeSet<PathBuf> = project.unignored().map(ignore::DirEntry::into_path).collect();
        let mut workspace = Self {
            root: project.root().into(),
            scratch: Scratch::new()?,
            hidden: Vec::new(),
            visible: visible.clone(),
            built: Vec::new(),
            readable: Vec::new(),
            is_sandboxed,
        };
        if workspace.survey(project.root(), &visible) {
            workspace.readable.push(project.root().into());
        }
        for folder in ["home", "cases", "tmp", "pytest"] {
            fs::create_dir(workspace.path(folder)).cannot("create", &workspace.path(folder))?;
        }
        Ok(workspace)
    }

    /// Whether all of the folder may be read. If not, lists the parts that may.
    fn survey(&mut self, folder: &Path, visible: &BTreeSet<PathBuf>) -> bool {
        let (mut allowed, mut is_whole) = (Vec::new(), true);
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let (path, kind) = (entry.path(), entry.file_type().ok());
            if !visible.contains(&path) && !is_built(&path) {
                self.hidden.push(path);
                is_whole = false;
            } else if visible.contains(&path)
                && kind.is_some_and(|file_type| file_type.is_dir())
                && !self.survey(&path, visible)
            {
                is_whole = false;
            } else if !kind.is_some_and(|file_type| file_type.is_symlink()) || !visible.contains(&path) {
                // A rule on a link would open up what it points to.
                let is_tools = ["node_modules", "__pycache__"].iter().any(|name| path.ends_with(name));
                self.built.extend((!visible.contains(&path) && !is_tools).then(|| path.clone()));
                allowed.push(path);
            }
        }
        self.readable.extend(allowed.into_iter().filter(|_| !is_whole));
        is_whole
    }

    pub fn path(&self, inside: &str) -> PathBuf {
        self.scratch.path().join(inside)
    }

    pub fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    pub fn write(&self, inside: &str, text: &str) -> Result<PathBuf> {
        let path = self.path(inside);
        if !self.owns(path.parent().unwrap_or(&path)) {
            return Err(Error::Input(format!("a link leads {inside} out of the project; choose another path")));
        }
        // It may be a link to the original.
        _ = fs::remove_file(&path);
        path.parent()
            .map_or(Ok(()), fs::create_dir_all)
            .and_then(|()| fs::write(&path, text))
            .cannot("write", &path)?;
        Ok(path)
    }

    pub fn write_shims(&self, shims: &[(&str, &str)]) -> Result<()> {
        shims.iter().try_for_each(|(name, text)| self.write(&format!("shims/{name}"), text).map(drop))
    }

    /// Whether the path stays in the workspace when the links of a twin are followed.
    pub fn owns(&self, path: &Path) -> bool {
        let nearest = path.ancestors().find(|known| known.symlink_metadata().is_ok());
        nearest.and_then(|known| known.canonicalize().ok()).is_some_and(|real| real.starts_with(self.scratch()))
    }

    /// Makes `name` a twin of the project out of links, in which only the file at `path` is our own.
    pub fn mirror(&self, name: &str, path: &str, text: &str) -> Result<PathBuf> {
        let folders: Vec<&str> = crate::paths::ancestors(path).collect();
        for (at, folder) in folders.iter().enumerate().rev() {
            let (twin, next) =
                (self.path(name).join(folder), self.root.join(if at == 0 { path } else { folders[at - 1] }));
            fs::create_dir_all(&twin).cannot("create", &twin)?;
            let entries = fs::read_dir(self.root.join(folder)).into_iter().flatten().flatten();
            for entry in entries.filter(|entry| entry.path() != next && !self.hidden.contains(&entry.path())) {
                _ = std::os::unix::fs::symlink(entry.path(), twin.join(entry.file_name()));
            }
        }
        self.write(&format!("{name}/{path}"), text)
    }

    /// A twin out of copies, for code and tools that follow links back to the project or skip them.
    /// Gives the project paths of the files that were copied.
    pub fn copy(&self, name: &str) -> Result<Vec<String>> {
        let inside = |original: &Path| original.strip_prefix(&self.root).unwrap_or(original).to_owned();
        let twin = |original: &Path| self.path(name).join(inside(original));
        let link = |original: &Path, target: &Path| _ = std::os::unix::fs::symlink(target, twin(original));
        // What a package of a workspace has built is the project's code too.
        let (entries, others): (Vec<_>, Vec<_>) = self.built.iter().partition(|path| is_package_entry(path));
        let in_entries =
            entries.into_iter().flat_map(|folder| ignore::WalkBuilder::new(folder).standard_filters(false).build());
        let mut copied = Vec::new();
        for original in self.visible.iter().cloned().chain(in_entries.flatten().map(ignore::DirEntry::into_path)) {
            match fs::symlink_metadata(&original) {
                Ok(found) if found.is_dir() => {
                    fs::create_dir_all(twin(&original)).cannot("create", &twin(&original))?;
                    let libraries = original.join("node_modules");
                    self.link_packages(name, &libraries, &twin(&libraries));
                }
                Ok(found) if found.is_file() && found.len() <= MAX_COPIED_BYTES => {
                    copied.extend(
                        fs::copy(&original, twin(&original)).ok().and(inside(&original).to_str().map(String::from)),
                    );
                }
                _ => link(&original, &fs::read_link(&original).unwrap_or_else(|_| original.clone())),
            }
        }
        others.into_iter().for_each(|original| link(original, original));
        let above = self
            .root
            .ancestors()
            .skip(1)
            .map(|folder| folder.join("node_modules"))
            .find(|candidate| candidate.exists());
        above.inspect(|libraries| self.link_packages(name, libraries, &self.path("node_modules")));
        Ok(copied)
    }

    /// Package by package, because vite and others keep their caches in `node_modules`.
    fn link_packages(&self, checkout: &str, libraries: &Path, twin: &Path) {
        for package in fs::read_dir(libraries).into_iter().flatten().flatten() {
            let (name, path) = (package.file_name().to_string_lossy().into_owned(), package.path());
            if name.starts_with('@') {
                self.link_packages(checkout, &path, &twin.join(name));
            } else if !name.starts_with(".vite") && !name.starts_with(".cache") {
                // A package of the workspace is found in the twin, like the rest of the project.
                let is_link = package.file_type().is_ok_and(|kind| kind.is_symlink());
                let own =
                    is_link.then(|| path.canonicalize().ok()).flatten().filter(|real| self.visible.contains(real));
                let own = own.and_then(|real| Some(self.path(checkout).join(real.strip_prefix(&self.root).ok()?)));
                let target = own.filter(|_| twin.starts_with(self.path(checkout))).unwrap_or(path);
                _ = fs::create_dir_all(twin).and_then(|()| std::os::unix::fs::symlink(target, twin.join(name)));
            }
        }
    }

    /// What a shim's guard must know.
    pub fn places(&self, around: &Surroundings) -> Json {
        json!({
            "root": self.root,
            "scratch": self.scratch(),
            "mirror": self.path(&around.checkout),
            "home": self.path(&around.home),
            "temporary": self.path(&around.temporary),
            "folder": self.path("cases"),
            "hidden": self.hidden,
            "decoys": around.decoys.as_ref().map_or(&[][..], |decoys| &decoys.paths),
            "machine": around.machine,
            "guarded": crate::graph::guarded_calls(),
            "journal": self.journal(around),
        })
    }

    /// A file that a shim keeps in being while the code under test runs. What is refused meanwhile is noted in it.
    pub fn journal(&self, around: &Surroundings) -> PathBuf {
        self.path(&format!("journal-{}", around.variant))
    }

    /// As [`Self::sandbox`], and what stands for the user's data is out of reach while the journal is there.
    pub fn guarded_sandbox(
        &self,
        tools: &[PathBuf],
        on_violation: OnViolation,
        around: &Surroundings,
    ) -> Option<Sandbox> {
        let decoys = around.decoys.iter().flat_map(|decoys| decoys.paths.clone());
        let paths = [self.path(&around.checkout), self.path(&around.home)].into_iter().chain(decoys).collect();
        let protection = Some(Protection { paths, journal: self.journal(around) });
        self.sandbox(tools, on_violation).map(|sandbox| Sandbox { protection, ..sandbox })
    }

    pub fn sandbox(&self, tools: &[PathBuf], on_violation: OnViolation) -> Option<Sandbox> {
        // The project itself may be on the interpreter's path, but only its unignored files may be read.
        let is_apart = |tool: &&PathBuf| !self.root.starts_with(tool) || tool.starts_with("/usr");
        let readable = self.readable.iter().chain(tools.iter().filter(is_apart)).cloned().collect();
        self.is_sandboxed.then(|| Sandbox {
            readable,
            listable: vec![self.root.clone()],
            writable: self.scratch().into(),
            on_violation,
            protection: None,
        })
    }

    pub fn zone(variant: u32) -> &'static str {
        ["UTC", "Pacific/Chatham", "America/Los_Angeles", "Asia/Tokyo"][variant as usize % 4]
    }

    /// A command that inherits nothing from the user's environment.
    pub fn command(&self, program: &Path, around: &Surroundings) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(around.decoys.iter().flat_map(|decoys| decoys.variables.clone()));
        command.envs([("PATH", "/usr/bin:/bin"), ("LANG", "C.UTF-8"), ("TZ", Self::zone(around.variant))]);
        command.env("HOME", self.path(&around.home)).env("TMPDIR", self.path(&around.temporary));
        command
    }
}

/// Ignored, but needed to load the code.
fn is_built(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    matches!(&*name, "__pycache__" | "node_modules" | "_version.py" | "version.py")
        || [".so", ".node", ".egg-info"].iter().any(|ending| name.ends_with(ending))
        || path.join("pyvenv.cfg").exists()
        || is_package_entry(path)
}

/// Whether it is the folder, such as `dist`, from which other packages of a workspace import this one.
fn is_package_entry(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let manifest = read_text(&path.with_file_name("package.json")).ok().filter(|_| path.is_dir());
    let manifest: Json = manifest.and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default();
    let entries =
        ["main", "module", "exports", "imports"].map(|field| manifest[field].to_string().replace("\"./", "\""));
    entries.iter().any(|paths| paths.contains(&format!("\"{name}/")))
}
