//! Drives the real binary on copies of the fixtures, with the real model and frameworks.

mod common;
mod freshness;
mod generate_python;
mod generate_script;
mod graph;
mod queries;
mod robustness;
mod safety;
mod synthetic;
