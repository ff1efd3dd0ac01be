//! How long-running work reports without knowing the terminal.

/// Receives the stages of long work. Calls come from several threads.
pub trait Progress: Send + Sync {
    /// A new stage of `total` steps begins, and the previous one is over.
    fn start(&self, _stage: &str, _total: u64) {}
    fn advance(&self, _steps: u64) {}
    fn finish(&self) {}
    /// Steps aside while `work` prints.
    fn pause(&self, work: &mut dyn FnMut()) {
        work();
    }
}

/// Reports nothing.
pub struct Silent;

impl Progress for Silent {}
