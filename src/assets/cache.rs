//! Files enter the cache under a lock, and get their name only once their checksum holds.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

use sha2::{Digest, Sha256};

use super::Pinned;
use crate::error::{Error, IoContext, Result};

/// How far to go for a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fetch {
    /// Take what the cache has, going by its size.
    Never,
    /// As `Never`, and download what is missing.
    IfMissing,
    /// Check every byte, and download what is missing or damaged.
    IfDamaged,
}

/// Makes sure that `path` is one of the `accepted` files, calling `download` if it is not.
pub(super) fn ensure(
    path: &Path,
    accepted: &[&Pinned],
    fetch: Fetch,
    download: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let is_present = || accepted.iter().any(|pinned| pinned.is_at(path, fetch));
    if is_present() {
        return Ok(());
    }
    if fetch == Fetch::Never {
        return Err(Error::Infrastructure(format!("{} is missing; `aqe code index` fetches it", path.display())));
    }
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder).cannot("create (set XDG_CACHE_HOME to move it)", folder)?;
    let lock_path = folder.join("lock");
    let lock = File::create(&lock_path).cannot("create (set XDG_CACHE_HOME to move it)", &lock_path)?;
    lock.lock().cannot("lock", &lock_path)?;
    if is_present() { Ok(()) } else { download() }
}

impl Pinned {
    /// Stores what `source` gives at `path`, if it is this file.
    pub(super) fn install(&self, source: impl Read, path: &Path) -> io::Result<()> {
        let partial = path.with_extension("partial");
        let mut file = File::create(&partial)?;
        let copied = self.matches(source, |bytes| file.write_all(bytes));
        let installed = match copied {
            Ok(true) => file.sync_all().and_then(|()| fs::rename(&partial, path)),
            Ok(false) => Err(io::Error::other("its checksum is not the pinned one")),
            Err(cause) => Err(cause),
        };
        installed.inspect_err(|_| _ = fs::remove_file(&partial))
    }

    fn is_at(&self, path: &Path, fetch: Fetch) -> bool {
        let is_intact = || File::open(path).and_then(|file| self.matches(file, |_| Ok(()))).unwrap_or(false);
        fs::metadata(path).is_ok_and(|file| file.len() == self.bytes) && (fetch != Fetch::IfDamaged || is_intact())
    }

    fn matches(&self, source: impl Read, mut each: impl FnMut(&[u8]) -> io::Result<()>) -> io::Result<bool> {
        let (mut source, mut hasher, mut buffer) = (source.take(self.bytes + 1), Sha256::new(), vec![0; 1 << 16]);
        while let count @ 1.. = source.read(&mut buffer)? {
            hasher.update(&buffer[..count]);
            each(&buffer[..count])?;
        }
        Ok(hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect::<String>() == self.sha256)
    }
}
