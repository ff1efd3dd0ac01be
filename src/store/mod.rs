//! What aqe keeps on disk: redb files of checksummed values. Knows no language.

mod codec;
mod database;
mod tables;
mod vectors;

pub use database::{Batch, Reader, Store, Table};
pub use tables::*;
pub use vectors::{VectorMeta, VectorStore};
