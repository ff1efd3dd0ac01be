//! What it takes to try code out without harm: instrumented source, twins of the project, and mutants.

pub mod decoys;
pub mod hostile;
mod instrumented;
mod interpreter;
pub mod machine;
pub mod mutants;
mod script_imports;
mod tools;
pub mod trial;
pub mod workspace;

pub use instrumented::{Coverage, InstrumentedFile, unchecked_script};
pub use interpreter::Interpreter;
pub use script_imports::{ScriptImports, imports_in};
pub use tools::NodeTools;
