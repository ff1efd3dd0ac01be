//! A code knowledge graph that writes and runs tests, for Python, JavaScript and TypeScript.

pub mod assess;
mod assets;
// For the binary.
#[doc(hidden)]
pub mod cli;
mod doctor;
mod error;
mod experiment;
pub mod generate;
mod graph;
pub mod index;
mod language;
mod mcp;
mod paths;
mod process;
mod progress;
mod project;
pub mod run;
// For the benchmarks and tests, which drive its parts alone.
#[doc(hidden)]
pub mod search;
mod shims;
mod store;
mod syntax;
mod words;

pub use error::{Error, Result};
pub use graph::{Confidence, Effect};
pub use index::{Index, KGDependencyContext, KGSimilarCodeContext};
pub use language::Language;
pub use progress::{Progress, Silent};
pub use project::{Framework, Project};
pub use search::Mode as SearchMode;

fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// What our locks guard is never left half changed, so it is sound after a panic.
fn locked<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
