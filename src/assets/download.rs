//! Fetches the model's files, and goes on from where an earlier try ended.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Write};
use std::path::Path;
use std::time::Duration;

use ureq::config::RedirectAuthHeaders;
use ureq::tls::{RootCerts, TlsConfig};

use super::{MANIFEST, Pinned};
use crate::error::{Error, IoContext, Result};
use crate::progress::Progress;

/// The pauses between tries that bring nothing.
const PAUSES: [Duration; 3] = [Duration::from_millis(500), Duration::from_secs(1), Duration::from_secs(3)];
/// A connection is replaced after this long, so that a stalled one costs no more.
const ONE_TRY: Duration = Duration::from_secs(60);

pub fn download(pinned: &Pinned, path: &Path, progress: &dyn Progress) -> Result<()> {
    let endpoint = variable("HF_ENDPOINT").unwrap_or("https://huggingface.co".into());
    let model = &MANIFEST.model;
    let url =
        format!("{}/{}/resolve/{}/{}", endpoint.trim_end_matches('/'), model.repository, model.revision, pinned.path);
    let received = path.with_extension("received");
    let mut file = OpenOptions::new().create(true).append(true).open(&received).cannot("write", &received)?;
    let was_begun = file.metadata().is_ok_and(|begun| begun.len() > 0);
    let fetched = fetch(&url, pinned.bytes, &mut file, progress);
    progress.finish();
    let failure = |cause: String| {
        Error::Infrastructure(format!(
            "cannot download {url}: {cause}; set HF_ENDPOINT to a mirror or AQE_MODEL_DIR to a copy, or pass --no-embed"
        ))
    };
    fetched.map_err(|cause| match cause {
        ureq::Error::StatusCode(401 | 403) => failure(format!("{cause}, so check HF_TOKEN")),
        _ => failure(cause.to_string()),
    })?;
    let installed = File::open(&received).and_then(|whole| pinned.install(whole, path));
    fs::remove_file(&received).cannot("remove", &received)?;
    match installed {
        // What an earlier run left may be what is damaged.
        Err(_) if was_begun => download(pinned, path, progress),
        _ => installed.map_err(|cause| failure(cause.to_string())),
    }
}

fn fetch(url: &str, bytes: u64, file: &mut File, progress: &dyn Progress) -> Result<(), ureq::Error> {
    let config = ureq::Agent::config_builder()
        .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build())
        .redirect_auth_headers(RedirectAuthHeaders::SameHost)
        .timeout_connect(Some(Duration::from_secs(15)))
        .timeout_recv_response(Some(ONE_TRY))
        .timeout_recv_body(Some(ONE_TRY));
    let (agent, mut pauses) = (config.build().new_agent(), PAUSES.iter());
    let mut furthest = file.metadata()?.len();
    while furthest < bytes {
        let tried = fetch_rest(&agent, url, bytes, file, progress);
        let length = file.metadata()?.len();
        if length > furthest {
            (furthest, pauses) = (length, PAUSES.iter());
            continue;
        }
        let cause = tried.err().unwrap_or(io::Error::from(io::ErrorKind::UnexpectedEof).into());
        let is_lasting =
            matches!(cause, ureq::Error::StatusCode(status) if status < 500 && !matches!(status, 408 | 429));
        std::thread::sleep(*pauses.next().filter(|_| !is_lasting).ok_or(cause)?);
    }
    Ok(())
}

fn fetch_rest(
    agent: &ureq::Agent,
    url: &str,
    bytes: u64,
    file: &mut File,
    progress: &dyn Progress,
) -> Result<(), ureq::Error> {
    let (mut request, mut length) = (agent.get(url), file.metadata()?.len());
    if length > 0 {
        request = request.header("Range", format!("bytes={length}-"));
    }
    if let Some(token) = variable("HF_TOKEN") {
        request = request.header("Authorization", format!("Bearer {token}"));
    }
    let response = request.call()?;
    // A server may ignore the range, and send it all.
    if response.status() != 206 {
        length = 0;
        file.set_len(0)?;
    }
    progress.start("Downloading the model", bytes);
    progress.advance(length);
    let (mut body, mut buffer) = (response.into_body().into_reader().take(bytes - length), vec![0; 1 << 16]);
    while let count @ 1.. = body.read(&mut buffer)? {
        file.write_all(&buffer[..count])?;
        progress.advance(count as u64);
    }
    Ok(())
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}
