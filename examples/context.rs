//! Prints who uses a file, and the tests that aqe writes for it.
//!
//!     cargo run --example context -- fixtures/shop/shop/cart.py

use aqe::generate::{GenerateOptions, generate};
use aqe::{Error, Index, Project};

fn main() -> aqe::Result<()> {
    let file = std::env::args_os().nth(1).ok_or_else(|| Error::Input("name a source file".into()))?;
    let project = Project::discover(file.as_ref())?;
    let path = project.existing(file.as_ref())?;
    let index = Index::open(project)?;
    println!("Imported by {:?}", index.context(&path)?.dependencies.imported_by);
    let tests = generate(&index, &path, &GenerateOptions::default())?;
    println!("{}\n{}% of branches", tests.code, tests.coverage.branch);
    Ok(())
}
