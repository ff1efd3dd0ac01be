//! `aqe mcp`, through the official client.

use crate::common::{REPO, Ran, Sample, TOOLS};

#[test]
fn the_official_client_calls_every_tool() {
    let shop = Sample::fixture("shop");
    let mut command = shop.command("node", "");
    command
        .args([&format!("{REPO}/tests/mcp-client.cjs"), env!("CARGO_BIN_EXE_aqe")])
        .env("NODE_PATH", TOOLS.join("node_modules"));
    Ran::from(command.output().unwrap()).ok();
}
