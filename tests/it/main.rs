//! Drives the real binary on copies of the fixtures, with the real model and frameworks.

mod assess;
mod common;
mod freshness;
mod generate_python;
mod generate_script;
mod graph;
mod harm;
mod layers;
mod mcp;
mod queries;
mod robustness;
mod run_browsers;
mod run_changes;
mod run_options;
mod run_pytest;
mod run_scripts;
mod run_truth;
mod run_unittest;
mod safety;
mod sandbox;
mod snapshots;
mod state;
mod synthetic;
mod vectors;
mod versions;
