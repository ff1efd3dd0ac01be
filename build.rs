//! Fingerprints the code that decides what an index holds, so that one written by other code is rebuilt.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::{fs, io};

const INPUTS: [&str; 9] = [
    "src/syntax",
    "src/graph",
    "src/search/document.rs",
    "src/search/terms.rs",
    "src/store",
    "src/index/refresh.rs",
    "src/project/source.rs",
    "src/language.rs",
    "src/words.rs",
];

fn main() -> io::Result<()> {
    let mut hasher = DefaultHasher::new();
    for input in INPUTS {
        println!("cargo::rerun-if-changed={input}");
        hash_tree(Path::new(input), &mut hasher)?;
    }
    println!("cargo::rustc-env=AQE_INDEX_FORMAT={}-{:016x}", env!("CARGO_PKG_VERSION"), hasher.finish());
    Ok(())
}

fn hash_tree(path: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    if !path.is_dir() {
        fs::read(path)?.hash(hasher);
        return Ok(());
    }
    let mut entries = fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    entries.sort();
    entries.iter().try_for_each(|entry| hash_tree(entry, hasher))
}
