//! What the engine needs from a language, and how its processes are kept apart from the user's machine.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value as Json, json};

use super::api::{Api, Type};
use super::case::Case;
use super::input::{Patch, Vocabulary};
use super::plan::{TestFile, TestGenerator};
use crate::error::{IoContext, Result};
use crate::index::OutsideCall;
use crate::process::{Conduct, Sandbox, Scratch};
use crate::project::{Project, read_text};

const MAX_COPIED_BYTES: u64 = 2 << 20;

/// A module that a probe has loaded.
pub trait Runtime: Sync {
    fn api(&self) -> &Api;
    /// What [`super::Name::module`] holds for it.
    fn module(&self) -> &str;
    /// The points that loading it reaches.
    fn loaded_points(&self) -> &[u32];
    fn vocabulary(&self) -> &'static Vocabulary;
    /// The name at which a call that the graph knows can be patched.
    fn patch_target(&self, call: &OutsideCall) -> Option<String>;
    /// The name at which one of the module's own names can be patched.
    fn own_target(&self, name: &str) -> Option<String>;
    /// The type of what stands in at `target` for the library's `original`.
    fn stand_in(&self, target: &str, original: &str) -> Type;
    /// Variables that the code reads and a test may set.
    fn variables(&self) -> Vec<Patch>;
    /// The case's steps on one line.
    fn spell(&self, case: &Case) -> String;
    fn generator(&self) -> &dyn TestGenerator;
    /// Runs the file under the real framework, in an order and surroundings that depend on `variant`.
    /// Gives whether each test passed, or why none ran.
    fn verify(&self, file: &TestFile, variant: u32) -> Result<Result<Vec<bool>, String>>;
}

/// A temporary folder, and a view of the project without its ignored files.
pub struct Workspace {
    pub root: PathBuf,
    scratch: Scratch,
    /// Ignored files and folders, which may hold secrets.
    pub hidden: Vec<PathBuf>,
    visible: BTreeSet<PathBuf>,
    readable: Vec<PathBuf>,
    is_sandboxed: bool,
}

impl Workspace {
    pub fn new(project: &Project, is_sandboxed: bool) -> Result<Self> {
        let visible: BTreeSet<PathBuf> = project.unignored().map(ignore::DirEntry::into_path).collect();
        let mut workspace = Self {
            root: project.root().into(),
            scratch: Scratch::new()?,
            hidden: Vec::new(),
            visible: visible.clone(),
            readable: Vec::new(),
            is_sandboxed,
        };
        if workspace.survey(project.root(), &visible) {
            workspace.readable.push(project.root().into());
        }
        for folder in ["home", "cases", "tmp"] {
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
            } else if visible.contains(&path) && kind.is_some_and(|it| it.is_dir()) && !self.survey(&path, visible) {
                is_whole = false;
            } else if !kind.is_some_and(|it| it.is_symlink()) || !visible.contains(&path) {
                // A rule on a link would open up what it points to.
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
        path.parent()
            .map_or(Ok(()), fs::create_dir_all)
            .and_then(|()| fs::write(&path, text))
            .cannot("write", &path)?;
        Ok(path)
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

    /// The same out of copies, for tools that follow links back to the project or skip them.
    pub fn copy(&self, name: &str, path: &str, text: &str) -> Result<PathBuf> {
        let twin = |original: &Path| self.path(name).join(original.strip_prefix(&self.root).unwrap_or(original));
        for original in &self.visible {
            match fs::symlink_metadata(original) {
                Ok(it) if it.is_dir() => {
                    fs::create_dir_all(twin(original)).cannot("create", &twin(original))?;
                    let libraries = original.join("node_modules");
                    link_packages(&libraries, &twin(&libraries));
                }
                Ok(it) if it.is_file() && it.len() <= MAX_COPIED_BYTES && *original != self.root.join(path) => {
                    _ = fs::copy(original, twin(original))
                }
                _ => {}
            }
        }
        let above = self.root.ancestors().skip(1).map(|folder| folder.join("node_modules")).find(|it| it.exists());
        above.inspect(|libraries| link_packages(libraries, &self.path("node_modules")));
        self.write(&format!("{name}/{path}"), text)
    }

    /// What a shim's guard must know, for code that runs in the twin called `mirror`.
    pub fn places(&self, mirror: &str) -> Json {
        json!({"root": self.root, "mirror": self.path(mirror), "scratch": self.scratch(), "hidden": self.hidden, "folder": self.path("cases")})
    }

    pub fn sandbox(&self, tools: &[PathBuf], conduct: Conduct) -> Option<Sandbox> {
        // The project itself may be on the interpreter's path, but only its unignored files may be read.
        let is_apart = |tool: &&PathBuf| !self.root.starts_with(tool) || tool.starts_with("/usr");
        let readable = self.readable.iter().chain(tools.iter().filter(is_apart)).cloned().collect();
        self.is_sandboxed.then(|| Sandbox {
            readable,
            listable: vec![self.root.clone()],
            writable: self.scratch().into(),
            conduct,
        })
    }

    pub fn zone(variant: u32) -> &'static str {
        ["UTC", "Pacific/Chatham", "America/Los_Angeles", "Asia/Tokyo"][variant as usize % 4]
    }

    /// A command that inherits nothing from the user's environment. Variants differ where machines do.
    pub fn command(&self, program: &Path, variant: u32) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs([("PATH", "/usr/bin:/bin"), ("LANG", "C.UTF-8"), ("TZ", Self::zone(variant))]);
        command.env("HOME", self.path("home")).env("TMPDIR", self.path("tmp"));
        command
    }
}

/// Package by package, because vite and others keep their caches in `node_modules`.
fn link_packages(libraries: &Path, twin: &Path) {
    let packages = fs::read_dir(libraries).into_iter().flatten().flatten();
    for package in packages
        .filter(|it| ![".vite", ".cache"].iter().any(|cache| it.file_name().to_string_lossy().starts_with(cache)))
    {
        _ = fs::create_dir_all(twin)
            .and_then(|()| std::os::unix::fs::symlink(package.path(), twin.join(package.file_name())));
    }
}

pub fn merged(mut settings: Json, more: Json) -> Json {
    if let (Some(all), Json::Object(more)) = (settings.as_object_mut(), more) {
        all.extend(more);
    }
    settings
}

/// Ignored, but needed to load the code.
fn is_built(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    matches!(&*name, "__pycache__" | "node_modules" | "_version.py" | "version.py")
        || [".so", ".node", ".egg-info"].iter().any(|ending| name.ends_with(ending))
        || path.join("pyvenv.cfg").exists()
        || is_package_entry(path, &name)
}

/// Whether it is the folder, such as `dist`, from which other packages of a workspace import this one.
fn is_package_entry(path: &Path, name: &str) -> bool {
    let manifest = read_text(&path.with_file_name("package.json")).ok().filter(|_| path.is_dir());
    let manifest: Json = manifest.and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default();
    let entries =
        ["main", "module", "exports", "imports"].map(|field| manifest[field].to_string().replace("\"./", "\""));
    entries.iter().any(|paths| paths.contains(&format!("\"{name}/")))
}
