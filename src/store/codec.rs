//! Values as bytes: postcard, compressed, behind a checksum. redb checks its pages only after a crash.

use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::xxh3_64;

use crate::error::{Error, Result};

pub fn encode<T: Serialize>(value: &T) -> Vec<u8> {
    let plain = postcard::to_stdvec(value).expect("stored types have known lengths");
    let packed = lz4_flex::block::compress_prepend_size(&plain);
    [&xxh3_64(&packed).to_le_bytes()[..], &packed].concat()
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let intact = bytes.split_first_chunk().filter(|(sum, packed)| u64::from_le_bytes(**sum) == xxh3_64(packed));
    let (_, packed) = intact.ok_or_else(|| Error::Damaged("a checksum does not match".into()))?;
    let plain =
        lz4_flex::block::decompress_size_prepended(packed).map_err(|cause| Error::Damaged(cause.to_string()))?;
    postcard::from_bytes(&plain).map_err(|cause| Error::Damaged(cause.to_string()))
}
