//! The model's download, from a server and a proxy that the tests set up.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::{fs, thread};

use crate::common::{Ran, Sample};

/// A project whose cache has the runtime and lacks the model, and the folder of the real model.
fn without_model() -> (Sample, PathBuf) {
    let sample = Sample::of("--- m.py\ndef f(): pass");
    sample.json("code index");
    let findings = sample.aqe("doctor -F json").json();
    let model = findings["results"].as_array().unwrap().iter().find(|finding| finding["name"] == "model").unwrap();
    let folder = Path::new(model["detail"].as_str().unwrap().split_once(" at ").unwrap().1).parent().unwrap();
    fs::create_dir_all(sample.outside("cache/aqe")).unwrap();
    for kept in fs::read_dir(folder.join("../..")).unwrap().flatten().filter(|entry| entry.file_name() != "models") {
        std::os::unix::fs::symlink(kept.path(), sample.outside("cache/aqe").join(kept.file_name())).unwrap();
    }
    (sample, folder.into())
}

fn index(sample: &Sample, variables: &[(&str, &str)]) -> Ran {
    let mut command = sample.aqe_command("code index --full");
    for name in ["ALL_PROXY", "HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "HF_TOKEN"] {
        command.env_remove(name).env_remove(name.to_lowercase());
    }
    command.env("XDG_CACHE_HOME", sample.outside("cache")).envs(variables.iter().copied()).output().unwrap().into()
}

fn listen(mut serve: impl FnMut(TcpStream) -> io::Result<()> + Send + 'static) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || listener.incoming().flatten().for_each(|stream| _ = serve(stream)));
    port
}

/// Wants a token, is busy at first, and breaks off each answer after 10 MB. Tells where each request starts.
fn unreliable_hub(model: PathBuf) -> (u16, mpsc::Receiver<usize>) {
    let ((sender, starts), mut is_busy) = (mpsc::channel(), true);
    let port = listen(move |mut stream| {
        let lines = BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let head = lines.collect::<Vec<_>>().join("\n").to_lowercase();
        if !head.contains("authorization: bearer secret") {
            return stream.write_all(b"HTTP/1.1 401 Unauthorized\r\nContent-Length: 0\r\n\r\n");
        } else if std::mem::take(&mut is_busy) {
            return stream.write_all(b"HTTP/1.1 503 Busy\r\nConnection: close\r\nContent-Length: 0\r\n\r\n");
        }
        let start =
            head.split_once("range: bytes=").map_or(0, |(_, rest)| rest.split('-').next().unwrap().parse().unwrap());
        let bytes = fs::read(model.join(if head.contains("tokenizer") { "tokenizer.json" } else { "model.onnx" }))?;
        _ = sender.send(start);
        let status = if start == 0 { "200 OK" } else { "206 Partial Content" };
        write!(stream, "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", bytes.len() - start)?;
        stream.write_all(&bytes[start..bytes.len().min(start + 10_000_000)])
    });
    (port, starts)
}

/// Joins every client to the hub, whatever host it asks for.
fn socks_proxy(hub: u16) -> u16 {
    listen(move |mut client| {
        let mut message = [0; 512];
        for answer in [&[5, 0][..], &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]] {
            _ = client.read(&mut message)?;
            client.write_all(answer)?;
        }
        let mut server = TcpStream::connect(("127.0.0.1", hub))?;
        let (mut from, mut to) = (client.try_clone()?, server.try_clone()?);
        thread::spawn(move || io::copy(&mut from, &mut to));
        io::copy(&mut server, &mut client)?;
        client.shutdown(Shutdown::Both)
    })
}

#[test]
fn the_download_sends_the_token_retries_and_resumes() {
    let (sample, model) = without_model();
    let (port, starts) = unreliable_hub(model);
    let endpoint = format!("http://127.0.0.1:{port}");
    index(&sample, &[("HF_ENDPOINT", &endpoint)]).exits(3, "HF_TOKEN");
    index(&sample, &[("HF_ENDPOINT", &endpoint), ("HF_TOKEN", "secret")]).ok();
    assert_eq!(Vec::from_iter(starts.try_iter()), [0, 0, 10_000_000, 20_000_000]);
}

#[test]
fn the_download_goes_through_a_socks_proxy() {
    let (sample, model) = without_model();
    let proxy = format!("socks5h://127.0.0.1:{}", socks_proxy(unreliable_hub(model).0));
    index(&sample, &[("HF_ENDPOINT", "http://hub.invalid"), ("HF_TOKEN", "secret"), ("ALL_PROXY", &proxy)]).ok();
}
