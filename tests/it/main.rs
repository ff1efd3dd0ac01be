//! Drives the real binary on copies of the fixtures, with the real model and frameworks.

mod assess;
mod common;
mod freshness;
mod generate_python;
mod generate_script;
mod graph;
mod harm;
mod mcp;
mod queries;
mod robustness;
mod run_options;
mod run_truth;
mod safety;
mod sandbox;
mod state;
mod synthetic;
mod vectors;
