//! Routes and requests: what each file declares of them, and the table that all files make together.

mod assembly;
mod declared;
mod frameworks;
mod matching;
mod requests;
mod scan;
mod table;
mod texts;

pub use declared::Web;
pub(super) use scan::scan;
pub use table::{RequestEdge, Route, RouteTable};
