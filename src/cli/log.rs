//! The log that `AQE_LOG` turns on.

use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::error::{Error, Result};

pub fn start() -> Result<()> {
    let Some(wanted) = std::env::var("AQE_LOG").ok().filter(|wanted| !wanted.is_empty()) else { return Ok(()) };
    // A bare level means aqe's own log, and not that of every library.
    let targets = match wanted.parse::<tracing::Level>() {
        Ok(level) => Targets::new().with_target("aqe", level),
        Err(_) => wanted.parse().ok().filter(|_| wanted.contains('=')).ok_or_else(|| {
            Error::Input(format!(
                "AQE_LOG is `{wanted}`; give a level such as `debug`, or `aqe::generate::probe=trace`"
            ))
        })?,
    };
    let lines = tracing_subscriber::fmt::layer()
        .with_timer(tracing_subscriber::fmt::time::uptime())
        .with_writer(std::io::stderr);
    tracing_subscriber::registry().with(lines).with(targets).try_init().map_err(Error::internal)
}
