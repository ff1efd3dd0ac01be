//! Learns of changes from the operating system.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, mpsc};
use std::time::Duration;

use notify::{Event, EventKind, RecommendedWatcher, RecursiveMode, Watcher as _};

use crate::error::{Error, Result};
use crate::locked;
use crate::process::Scratch;
use crate::project::Project;

/// How long the files must be still before a save counts as over.
const CALM: Duration = Duration::from_millis(50);

/// Watches each unignored folder by itself, since a recursive watch would take in `node_modules`.
pub struct Watcher(Mutex<State>);

struct State {
    project: Project,
    watcher: RecommendedWatcher,
    events: mpsc::Receiver<notify::Result<Event>>,
    /// Where marks are dropped. Events come in order, so once a mark's has come, all earlier ones have.
    marks: Scratch,
    changed: BTreeSet<PathBuf>,
}

impl Watcher {
    pub fn new(project: &Project) -> Result<Self> {
        let (sender, events) = mpsc::channel();
        let forward = move |event: notify::Result<Event>| {
            if !event.as_ref().is_ok_and(|event| matches!(event.kind, EventKind::Access(_))) {
                _ = sender.send(event);
            }
        };
        let watcher = notify::recommended_watcher(forward).map_err(cannot_watch)?;
        let mut state =
            State { project: project.clone(), watcher, events, marks: Scratch::new()?, changed: BTreeSet::new() };
        state.watcher.watch(state.marks.path(), RecursiveMode::NonRecursive).map_err(cannot_watch)?;
        state.watch_folders()?;
        Ok(Self(Mutex::new(state)))
    }

    /// Whether anything may have changed since this was last asked.
    pub fn take_changes(&self) -> bool {
        let mut state = locked(&self.0);
        let mark = state.marks.path().join(fastrand::u64(..).to_string());
        let mut arrived = false;
        if std::fs::write(&mark, "").and_then(|()| std::fs::remove_file(&mark)).is_ok() {
            while !arrived && let Ok(event) = state.events.recv_timeout(Duration::from_secs(1)) {
                arrived = event.as_ref().is_ok_and(|event| event.paths.contains(&mark));
                state.note(event);
            }
        }
        !state.take().is_ok_and(|changed| changed.is_empty()) || !arrived
    }

    /// Waits for changes, and gives their paths once they have ended.
    pub fn wait(&self) -> Result<Vec<PathBuf>> {
        let mut state = locked(&self.0);
        while state.changed.is_empty() {
            let event = state.events.recv().map_err(Error::internal)?;
            state.note(event);
        }
        while let Ok(event) = state.events.recv_timeout(CALM) {
            state.note(event);
        }
        state.take()
    }

    /// Waits for a save of something that is not ignored, and gives the project paths.
    pub fn wait_for_sources(&self, project: &Project) -> Result<Vec<String>> {
        loop {
            let changed = self.wait()?;
            let kept: BTreeSet<PathBuf> =
                project.unignored().map(ignore::DirEntry::into_path).filter(|path| path.is_file()).collect();
            let is_source = |path: &&PathBuf| {
                kept.contains(*path)
                    || (!path.exists() && path.to_str().and_then(crate::Language::of_indexed).is_some())
            };
            let paths: Vec<String> =
                changed.iter().filter(is_source).filter_map(|path| project.relative(path).ok()).collect();
            if !paths.is_empty() {
                return Ok(paths);
            }
        }
    }
}

impl State {
    fn note(&mut self, event: notify::Result<Event>) {
        match event {
            Ok(event) if !event.need_rescan() => {
                let is_ours = |path: &Path| {
                    path.starts_with(self.marks.path())
                        || path.file_name().is_some_and(|name| name == ".aqe")
                        || path.extension().is_some_and(|ending| {
                            ending == "redb" || ending == "lock" && path.with_extension("redb").exists()
                        })
                };
                let theirs: Vec<PathBuf> = event.paths.into_iter().filter(|path| !is_ours(path)).collect();
                self.changed.extend(theirs);
            }
            _ => _ = self.changed.insert(self.project.root().into()),
        }
    }

    fn take(&mut self) -> Result<Vec<PathBuf>> {
        let changed = std::mem::take(&mut self.changed);
        if changed.iter().any(|path| path.is_dir() || path.ends_with(".gitignore") || path.ends_with(".ignore")) {
            self.watch_folders()?;
        }
        Ok(changed.into_iter().collect())
    }

    fn watch_folders(&mut self) -> Result<()> {
        for folder in self.project.unignored().filter(|entry| entry.file_type().is_some_and(|kind| kind.is_dir())) {
            match self.watcher.watch(folder.path(), RecursiveMode::NonRecursive) {
                Err(cause) if matches!(cause.kind, notify::ErrorKind::MaxFilesWatch) => {
                    return Err(cannot_watch(cause));
                }
                // It may have gone again, or be unreadable, and then the walk skips it too.
                _ => {}
            }
        }
        Ok(())
    }
}

fn cannot_watch(cause: notify::Error) -> Error {
    Error::Infrastructure(format!("cannot watch the project: {cause}; raise the system's inotify limits"))
}
