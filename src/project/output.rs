//! Writes results to the user's files, and loses nothing that is in them.

use std::path::{Path, PathBuf};
use std::{fs, io};

/// A path that long work will be written to, and what it held when that work began.
pub struct OutputFile {
    path: PathBuf,
    held: Option<Vec<u8>>,
}

impl OutputFile {
    pub fn claim(path: &Path) -> Self {
        // A device or a pipe has no contents to lose.
        Self { path: path.into(), held: path.is_file().then(|| fs::read(path).unwrap_or_default()) }
    }

    /// Refuses if somebody has saved the file since it was claimed.
    pub fn write(&self, text: &str) -> crate::Result<()> {
        if Self::claim(&self.path).held.is_some_and(|now| Some(now) != self.held) {
            let path = self.path.display();
            return Err(crate::Error::Input(format!("{path} was saved meanwhile, and is kept; choose another path")));
        }
        write_whole(&self.path, text)
    }
}

/// Writes a file that the user asked for, so that it is either complete or as it was.
pub fn write_whole(path: &Path, text: &str) -> crate::Result<()> {
    let write = || {
        let known = fs::metadata(path).ok();
        if known.as_ref().is_some_and(|metadata| !metadata.is_file()) {
            return fs::write(path, text);
        }
        let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let folder = path.parent().unwrap_or(&path);
        fs::create_dir_all(folder)?;
        let mode = known
            .map_or_else(|| std::os::unix::fs::PermissionsExt::from_mode(0o666), |metadata| metadata.permissions());
        let _finishing = crate::process::delay_stop();
        let partial = tempfile::Builder::new().permissions(mode).tempfile_in(folder)?;
        fs::write(&partial, text)?;
        partial.persist(&path).map(drop).map_err(|failure| failure.error)
    };
    write().map_err(|cause: io::Error| {
        let message = format!("cannot write {}: {cause}", path.display());
        let is_full = matches!(cause.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded);
        if is_full { crate::Error::Infrastructure(message) } else { crate::Error::Input(message) }
    })
}
