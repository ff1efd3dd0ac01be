//! The model's output for views, as i8. Two halves side by side are a chunk's vector.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

/// The keys of a chunk's two views.
pub type Pair = [u64; 2];

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub struct Halves {
    keys: Vec<u64>,
    #[serde(with = "serde_bytes")]
    data: Vec<u8>,
    /// Filled by `push`, and so by `extend`, through which stored pages are loaded.
    #[serde(skip)]
    rows: FxHashMap<u64, u32>,
}

/// What a unit vector is multiplied by. Elements beyond six standard deviations are cut off.
pub(super) fn scale(dimensions: usize) -> f32 {
    127.0 * (dimensions as f32).sqrt() / 6.0
}

/// A unit vector as it is stored.
pub fn quantise(unit: &[f32]) -> Vec<i8> {
    let scale = scale(unit.len());
    unit.iter().map(|element| (element * scale).round().clamp(-127.0, 127.0) as i8).collect()
}

impl Halves {
    pub fn len(&self) -> usize {
        self.keys.len()
    }

    pub fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }

    pub fn dimensions(&self) -> usize {
        self.data.len().checked_div(self.len()).unwrap_or(0)
    }

    pub fn push(&mut self, key: u64, half: &[i8]) {
        if let std::collections::hash_map::Entry::Vacant(free) = self.rows.entry(key) {
            free.insert(self.keys.len() as u32);
            self.keys.push(key);
            self.data.extend_from_slice(bytemuck::cast_slice(half));
        }
    }

    pub fn extend(&mut self, other: &Self) {
        other.iter().for_each(|(key, half)| self.push(key, half));
    }

    pub fn has(&self, key: u64) -> bool {
        self.rows.contains_key(&key)
    }

    /// Only the halves of these chunks.
    pub fn only(&self, pairs: &[Pair]) -> Self {
        let mut kept = Self::default();
        for &key in pairs.as_flattened() {
            self.rows.get(&key).inspect(|&&row| kept.push(key, self.row(row)));
        }
        kept
    }

    /// The same halves in parts of at most `bytes`.
    pub fn split(&self, bytes: usize) -> impl Iterator<Item = Self> {
        let count = (bytes / (self.dimensions() + 10)).max(1);
        let parts = self.keys.chunks(count).zip(self.data.chunks(count * self.dimensions().max(1)));
        parts.map(|(keys, data)| Self { keys: keys.into(), data: data.into(), rows: FxHashMap::default() })
    }

    pub fn digest(&self) -> u64 {
        xxhash_rust::xxh3::xxh3_64(bytemuck::cast_slice(&self.keys))
    }

    pub(super) fn rows_of(&self, [name, body]: Pair) -> Option<[u32; 2]> {
        Some([*self.rows.get(&name)?, *self.rows.get(&body)?])
    }

    pub(super) fn row(&self, row: u32) -> &[i8] {
        let dimensions = self.dimensions();
        bytemuck::cast_slice(&self.data[row as usize * dimensions..][..dimensions])
    }

    fn iter(&self) -> impl Iterator<Item = (u64, &[i8])> {
        self.keys.iter().zip(0..).map(|(&key, row)| (key, self.row(row)))
    }
}
