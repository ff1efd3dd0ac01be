//! Writes tests: cases as language-free data, a search for inputs, and one renderer for each framework.

mod api;
mod batch;
mod case;
mod code;
mod engine;
mod input;
mod options;
mod pipeline;
mod placement;
mod plan;
mod probe;
mod python;
mod report;
mod runtime;
mod script;
mod secrets;
mod source;
mod timing;
mod tuning;
mod value;
mod verification;
mod writer;

pub(crate) use batch::{generate_all, sources, write};
pub use case::Case;
pub use engine::{Skipped, Suspect, UncoveredBranch};
pub use options::{GenerateOptions, Knowledge, TestType};
pub use pipeline::{Explanation, Generated, generate, generate_with};
pub use plan::{Access, Check, Needs, Plan, Rendered, Root, Subject, Test, TestFile, TestGenerator, Title};
pub use report::{Mode, Reset};
pub use timing::StageTime;
pub use value::{Argument, Call, FOLDER, Float, Form, Name, Object, Value, Wrapper};

pub use crate::experiment::Coverage;
pub use crate::experiment::mutants::Mutation;
