//! One file's text in, plain facts out. Knows no other file and not the disk.

mod builder;
mod checks;
mod components;
mod dialects;
mod excerpts;
mod facts;
pub mod instrument;
mod parts;
mod python;
mod script;
mod text;
mod tree;

pub use checks::count_checks;
pub use excerpts::{Excerpt, excerpt};
pub use facts::*;
pub use parts::{Part, parts};
pub use tree::use_fast_allocator;

use crate::language::Language;

/// The facts of a file, as far as it parses, or why it was refused.
pub fn extract(text: &str, language: Language) -> Result<FileFacts, String> {
    let tree = tree::Tree::parse(text, language)?;
    if language.is_python() {
        return Ok(python::extract(tree.root()));
    }
    match tree.has_errors.then(|| dialects::standard_form(text, language)).flatten() {
        Some((text, language)) => Ok(script::extract(tree::Tree::parse(&text, language)?.root(), &[])),
        None => Ok(script::extract(tree.root(), &[])),
    }
}

/// The same for a Vue or Svelte file: its scripts, and the names that its markup takes from them.
pub fn extract_component(text: &str) -> Result<FileFacts, String> {
    let component = components::Component::of(text);
    Ok(script::extract(tree::Tree::parse(&component.scripts, component.language)?.root(), &component.names))
}

/// Runs `work` on a rayon pool whose stacks hold the deepest tree that is accepted.
pub fn with_deep_stacks<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    static POOL: std::sync::LazyLock<rayon::ThreadPool> = std::sync::LazyLock::new(|| {
        rayon::ThreadPoolBuilder::new().stack_size(64 << 20).build().expect("threads can be started")
    });
    POOL.install(work)
}
