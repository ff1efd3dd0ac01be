//! Leaves no process and no temporary folder behind, on a signal either.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, RwLock, RwLockReadGuard};
use std::{fs, io};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::error::Result;
use crate::locked;

static GROUPS: Mutex<Vec<Pid>> = Mutex::new(Vec::new());
static FOLDERS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
static STOPPING: AtomicBool = AtomicBool::new(false);
static FINISHING: RwLock<()> = RwLock::new(());

const PREFIX: &str = "aqe-";

/// A temporary folder, under its real path.
pub struct Scratch(PathBuf);

/// Makes SIGINT and SIGTERM end the program after cleaning up.
pub fn handle_signals() -> io::Result<()> {
    let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM, SIGHUP])?;
    // Orphans then become our children, where `end_descendants` finds them.
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
    std::thread::spawn(move || {
        let Some(signal) = signals.forever().next() else { return };
        STOPPING.store(true, Ordering::SeqCst);
        // The locks are kept, so that nothing new starts.
        let (_finished, groups, folders) = (FINISHING.write(), locked(&GROUPS), locked(&FOLDERS));
        groups.iter().for_each(|&group| _ = kill_process_group(group, Signal::KILL));
        end_descendants();
        folders.iter().for_each(|folder| remove(folder));
        signal_hook::low_level::exit(128 + signal);
    });
    Ok(())
}

/// Whether a signal has come, so that work under [`delay_stop`] should wind up.
pub fn is_stopping() -> bool {
    STOPPING.load(Ordering::SeqCst)
}

/// A signal does not end the program while the result is held.
pub fn delay_stop() -> Option<RwLockReadGuard<'static, ()>> {
    FINISHING.read().ok()
}

/// Kills what has left its group, as daemons do.
pub fn end_descendants() {
    for _ in 0..100 {
        let threads = fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
        let listed: String =
            threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok()).collect();
        let children: Vec<Pid> = listed.split_whitespace().filter_map(|pid| Pid::from_raw(pid.parse().ok()?)).collect();
        if children.is_empty() {
            return;
        }
        for child in children.into_iter().filter(|&child| kill_process(child, Signal::KILL).is_ok()) {
            _ = rustix::process::waitpid(Some(child), rustix::process::WaitOptions::empty());
        }
    }
}

pub(super) fn register(spawn: impl FnOnce() -> io::Result<std::process::Child>) -> io::Result<std::process::Child> {
    let mut groups = locked(&GROUPS);
    spawn().inspect(|child| groups.push(Pid::from_child(child)))
}

pub(super) fn unregister(group: Pid) {
    locked(&GROUPS).retain(|&known| known != group);
}

impl Scratch {
    pub fn new() -> Result<Self> {
        Self::within(&std::env::temp_dir())
    }

    pub fn within(folder: &Path) -> Result<Self> {
        let mut folders = locked(&FOLDERS);
        let made =
            tempfile::Builder::new().prefix(PREFIX).tempdir_in(folder).and_then(|folder| folder.keep().canonicalize());
        let path = made.map_err(super::no_temp_space)?;
        folders.push(path.clone());
        Ok(Self(path))
    }

    /// Whether this or another aqe process made the folder.
    pub fn is_one(path: &Path) -> bool {
        path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(PREFIX.as_bytes()))
            && std::env::temp_dir().canonicalize().ok().as_deref() == path.parent()
    }

    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        remove(&self.0);
        locked(&FOLDERS).retain(|known| *known != self.0);
    }
}

fn remove(folder: &Path) {
    if fs::remove_dir_all(folder).is_err() {
        open_up(folder);
        _ = fs::remove_dir_all(folder);
    }
}

/// The code under test may have taken the permissions from a folder.
fn open_up(folder: &Path) {
    _ = fs::set_permissions(folder, std::os::unix::fs::PermissionsExt::from_mode(0o700));
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).for_each(|entry| open_up(&entry.path()));
}
