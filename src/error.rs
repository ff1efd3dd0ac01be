//! Every failure, sorted by who can mend it. The sort decides the exit code.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    /// The work ran and its result is negative, such as a file for which no test could be written.
    #[error("{0}")]
    Failed(String),
    /// A flag, setting, path or name that the user gave is wrong.
    #[error("{0}")]
    Input(String),
    /// The machine lacks something: an interpreter, the model, a sandbox, disk space.
    #[error("{0}")]
    Infrastructure(String),
    /// The stored index cannot be trusted. [`crate::Index`] answers this by rebuilding it.
    #[error("the index is damaged: {0}")]
    Damaged(String),
    /// The run history cannot be read. Nothing can rebuild it, so aqe leaves it where it is.
    #[error("the run history is damaged ({cause}); move {} away to start a new one", path.display())]
    DamagedHistory { path: PathBuf, cause: String },
    #[error("internal error, please report it: {0}")]
    Internal(String),
}

impl Error {
    pub fn exit_code(&self) -> u8 {
        match self {
            Self::Failed(_) => 1,
            Self::Input(_) => 2,
            Self::Infrastructure(_) | Self::Damaged(_) | Self::DamagedHistory { .. } => 3,
            Self::Internal(_) => 4,
        }
    }

    pub(crate) fn internal(cause: impl Display) -> Self {
        Self::Internal(cause.to_string())
    }
}

/// Names the action and the path in an I/O error, which says neither.
pub(crate) trait IoContext<T> {
    fn cannot(self, action: &str, path: &Path) -> Result<T>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn cannot(self, action: &str, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::Infrastructure(format!("cannot {action} {}: {cause}", path.display())))
    }
}

/// The message of a caught panic.
pub(crate) fn panic_message(payload: &(dyn std::any::Any + Send)) -> &str {
    let owned = payload.downcast_ref::<String>().map(String::as_str);
    owned.or_else(|| payload.downcast_ref::<&str>().copied()).unwrap_or("panic")
}
