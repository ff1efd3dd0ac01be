//! Judges tests that anyone wrote, and finds the code that has none.

mod gaps;
mod verify;

pub use gaps::{Basis, Gap, Gaps, gaps};
pub use verify::{Failure, Survivor, Verified, VerifyOptions, verify};
