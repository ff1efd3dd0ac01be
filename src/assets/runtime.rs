//! ONNX Runtime, fetched with a package client of the user's, which knows their mirror.

use std::env::consts::{ARCH, DLL_EXTENSION, OS};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use super::cache::{Fetch, ensure};
use super::{MANIFEST, Pinned, Platform};
use crate::error::{Error, Result};
use crate::process;
use crate::progress::Progress;
use crate::project::{cache_dir, path_from_env};

/// The path of the shared library.
pub fn runtime(fetch: Fetch, progress: &dyn Progress) -> Result<PathBuf> {
    if let Some(own) = path_from_env("ORT_DYLIB_PATH") {
        let missing = Error::Infrastructure(format!("ORT_DYLIB_PATH names {}, which is not a file", own.display()));
        return own.is_file().then_some(own).ok_or(missing);
    }
    let platform = MANIFEST.runtime.platforms.get(&format!("{OS}-{ARCH}")).ok_or_else(|| {
        Error::Infrastructure(format!("no ONNX Runtime is pinned for {OS} on {ARCH}; set ORT_DYLIB_PATH to yours"))
    })?;
    let folder = cache_dir()?.join(format!("onnxruntime-{}-{ARCH}", MANIFEST.runtime.version));
    let library = folder.join("libonnxruntime").with_extension(DLL_EXTENSION);
    ensure(&library, &[&platform.wheel, &platform.npm], fetch, || {
        progress.start("Downloading ONNX Runtime", 0);
        let downloaded = download(platform, &folder.join("staging"), &library);
        progress.finish();
        downloaded
    })?;
    Ok(library)
}

fn download(platform: &Platform, staging: &Path, library: &Path) -> Result<()> {
    let version = &MANIFEST.runtime.version;
    let wheel = format!("onnxruntime=={version} --no-deps --only-binary=:all: --python-version 3.12");
    let clients = [
        (
            format!("python3 -m pip install {wheel} --no-compile --platform {} --target", platform.wheel_tag),
            &platform.wheel,
        ),
        (format!("uv pip install {wheel} --target"), &platform.wheel),
        (format!("npm install onnxruntime-node@{version} --ignore-scripts --no-audit --prefix"), &platform.npm),
    ];
    let mut causes = String::new();
    for (line, pinned) in &clients {
        let fetched = fetch_with(line, pinned, staging, library);
        _ = fs::remove_dir_all(staging);
        match fetched {
            Ok(()) => return Ok(()),
            Err(cause) => causes += &format!("\n  {}: {cause}", line.split(" install").next().unwrap_or_default()),
        }
    }
    Err(Error::Infrastructure(format!(
        "cannot download ONNX Runtime {version}; set ORT_DYLIB_PATH to a copy, or pass --no-embed{causes}"
    )))
}

fn fetch_with(line: &str, pinned: &Pinned, staging: &Path, library: &Path) -> Result<(), Box<dyn std::error::Error>> {
    _ = fs::remove_dir_all(staging);
    fs::create_dir_all(staging)?;
    let mut words = line.split(' ');
    let mut command = Command::new(words.next().unwrap_or_default());
    // Not in the project's folder, where `python3 -m pip` would run a `pip.py` that lay there.
    command.args(words).arg(staging).current_dir(staging);
    let finished = process::run(command, None, std::time::Duration::from_secs(900))?;
    if !finished.succeeded() {
        return Err(finished.last_words().into());
    }
    Ok(pinned.install(File::open(staging.join(&pinned.path))?, library)?)
}
