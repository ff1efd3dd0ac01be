//! Facts in; resolved imports, calls, references, routes and effects out. Knows neither tree-sitter nor the database.
//!
//! A file is linked by evaluating its callees on demand, with nothing shared between files but
//! the facts. That makes its links a pure function of what it read, and it records those reads as
//! [`Key`]s: after an edit, linking again only the files that read a changed key gives the same
//! graph as starting over.

mod effects;
mod imports;
mod infer;
mod keys;
mod layout;
mod link;
mod link_view;
mod outline;
mod web;

pub use effects::{Effect, guarded_calls};
pub use imports::{Configs, ImportResolver, Resolved, Target, is_standard_module, script_resolution};
pub use infer::is_common_method;
pub use keys::{Key, changed_keys};
pub use layout::{FileId, Layout};
pub use link::{Confidence, Edge, Links, SymbolRef, link_bases, link_file};
pub use link_view::{FactsLookup, LinkView};
pub use outline::Outline;
pub use web::{RequestEdge, Route, RouteTable, Web};
