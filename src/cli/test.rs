//! `aqe test`.

use clap::{Args, Subcommand};

use super::generate::Generate;
use super::output::Output;
use crate::error::Result;

#[derive(Args)]
pub struct Test {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    output: Output,
}

#[derive(Subcommand)]
enum Command {
    /// Write tests that pin what the code does
    Generate(Generate),
}

impl Test {
    pub fn run(self) -> Result<u8> {
        self.output.refuse_diagrams()?;
        match self.command {
            Command::Generate(generate) => generate.run(&self.output),
        }
    }
}
