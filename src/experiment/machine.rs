//! The made-up machines on which code runs. They differ in all that a test must not depend on.

use serde::Serialize;

#[derive(Debug, Clone, Copy, Serialize)]
pub struct Machine {
    /// Seconds since 1970.
    pub now: u64,
    pub cores: u32,
    pub umask: u32,
    /// Node has every locale built in. Python has only the system's, so there the calls are mocked.
    pub locale: &'static str,
    pub host: &'static str,
    pub user: &'static str,
    /// Whether sets and the entries of folders come in falling order.
    pub is_backwards: bool,
}

impl Machine {
    /// One for each probe. The first is on Monday, 15 January 2024, at noon, which is also the date of frozen clocks.
    /// The second is on Saturday, 23 August 2031, before dawn.
    pub const PROBES: [Self; 2] = [
        Self {
            now: 1_705_320_000,
            cores: 4,
            umask: 0o022,
            locale: "en_US",
            host: "example-host",
            user: "user",
            is_backwards: false,
        },
        Self {
            now: 1_945_223_251,
            cores: 7,
            umask: 0o077,
            locale: "tr_TR",
            host: "other.example",
            user: "guest",
            is_backwards: true,
        },
    ];

    /// On Thursday, 27 November 2036, in the evening.
    pub const HOSTILE: Self = Self {
        now: 2_111_433_199,
        cores: 1,
        umask: 0o002,
        locale: "fr_FR",
        host: "decoy",
        user: "decoy",
        is_backwards: false,
    };
}
