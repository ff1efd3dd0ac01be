//! Line coverage as the frameworks' own tools measured it, merged from their lcov files.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::project::read_text;

/// By file and line, how often it ran.
#[derive(Debug, Default, Clone)]
pub struct Coverage {
    pub files: BTreeMap<String, BTreeMap<u32, u64>>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Share {
    pub pct: f64,
    pub lines: usize,
    pub covered: usize,
}

impl Coverage {
    /// Adds the `lcov.info` in a folder and those in its folders. Their paths count from `base`.
    pub(super) fn read(&mut self, folder: &Path, base: &Path, root: &Path) {
        let inner = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        for text in inner.chain([folder.into()]).filter_map(|place| read_text(&place.join("lcov.info")).ok()) {
            for record in text.split("end_of_record") {
                let Some(path) = record.lines().find_map(|line| line.strip_prefix("SF:")).map(|path| base.join(path))
                else {
                    continue;
                };
                let Some(path) =
                    path.strip_prefix(root).ok().and_then(|inside| crate::paths::resolve("", inside.to_str()?))
                else {
                    continue;
                };
                let lines = self.files.entry(path).or_default();
                for mut fields in record
                    .lines()
                    .filter_map(|line| line.strip_prefix("DA:"))
                    .map(|line| line.split(',').map(|digits| digits.parse::<u64>().unwrap_or(0)))
                {
                    let (line, hits) = (fields.next().unwrap_or(0), fields.next().unwrap_or(0));
                    *lines.entry(line as u32).or_default() += hits;
                }
            }
        }
    }

    pub(super) fn add(&mut self, other: Self) {
        for (path, lines) in other.files {
            let known = self.files.entry(path).or_default();
            lines.into_iter().for_each(|(line, hits)| *known.entry(line).or_default() += hits);
        }
    }

    pub fn total(&self) -> Option<Share> {
        (!self.files.is_empty()).then(|| Share::of(self.files.values().flat_map(BTreeMap::values)))
    }

    pub fn by_file(&self) -> BTreeMap<&String, Share> {
        self.files.iter().map(|(path, lines)| (path, Share::of(lines.values()))).collect()
    }

    pub fn to_lcov(&self) -> String {
        let record = |(path, lines): (&String, &BTreeMap<u32, u64>)| {
            let (share, counts) = (
                Share::of(lines.values()),
                lines.iter().map(|(line, hits)| format!("DA:{line},{hits}\n")).collect::<String>(),
            );
            format!("SF:{path}\n{counts}LF:{}\nLH:{}\nend_of_record\n", share.lines, share.covered)
        };
        self.files.iter().map(record).collect()
    }
}

impl Share {
    pub fn of<'h>(hits: impl Iterator<Item = &'h u64>) -> Self {
        let (lines, covered) =
            hits.fold((0, 0), |(lines, covered), &hits| (lines + 1, covered + usize::from(hits > 0)));
        Self {
            pct: if lines == 0 { 100.0 } else { (1e4 * covered as f64 / lines as f64).round() / 100.0 },
            lines,
            covered,
        }
    }
}
