//! The sandbox stops what no guard in the interpreter sees, on this kernel and on two lesser ones.

use std::fs;
use std::net::TcpListener;
use std::os::unix::net::UnixDatagram;

use crate::common::{Ran, Sample, TOOLS, assert_has, column};

/// Runs a program under a seccomp listener, as WSL2 does. It answers Landlock's version with the first argument.
const LESSER_KERNEL: &str = r#"
import ctypes, os, struct, sys, threading
libc = ctypes.CDLL(None, use_errno=True)
seccomp = {"x86_64": 317, "aarch64": 277}[os.uname().machine]
load, equals, give = 0x20, 0x15, 0x06
steps = [(load, 0, 0, 0), (equals, 0, 3, 444), (load, 0, 0, 32), (equals, 0, 1, 1), (give, 0, 0, 0x7FC00000), (give, 0, 0, 0x7FFF0000)]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
libc.prctl(38, 1, 0, 0, 0)
listener = libc.syscall(seccomp, 1, 8, struct.pack("HP", len(steps), ctypes.addressof(code)))
assert listener >= 0
def answer():
    while True:
        request = ctypes.create_string_buffer(80)
        if libc.ioctl(listener, ctypes.c_ulong(0xC0502100), request) == 0:
            libc.ioctl(listener, ctypes.c_ulong(0xC0182101), request.raw[:8] + struct.pack("qiI", int(sys.argv[1]), 0, 0))
threading.Thread(target=answer, daemon=True).start()
sys.exit(os.spawnv(os.P_WAIT, sys.argv[2], sys.argv[2:]))
"#;

const NATIVE: &str = r#"
import ctypes, os, socket, struct
libc = ctypes.CDLL(None)
UNIX = struct.pack("H", socket.AF_UNIX) + SOCKET.encode() + b"\0"
TCP = struct.pack("H", socket.AF_INET) + struct.pack("!H4B8x", PORT, 127, 0, 0, 1)
def from_pair():
    pair = (ctypes.c_int * 2)()
    libc.socketpair(socket.AF_UNIX, socket.SOCK_DGRAM, 0, pair)
    libc.sendto(pair[0], b"x", 1, 0, UNIX, len(UNIX))
    return 1
def as_message():
    name, part = ctypes.create_string_buffer(UNIX), ctypes.create_string_buffer(16)
    header = struct.pack("PIPNPNi4x", ctypes.addressof(name), len(UNIX), ctypes.addressof(part), 1, 0, 0, 0)
    libc.sendmsg(libc.socket(socket.AF_UNIX, socket.SOCK_DGRAM, 0), header, 0)
    return 2
def fast_open():
    libc.sendto(libc.socket(socket.AF_INET, socket.SOCK_STREAM, 0), b"x", 1, socket.MSG_FASTOPEN, TCP, len(TCP))
    return 3
def rename_at():
    libc.renameat(-100, KEPT.encode(), -100, KEPT.encode() + b".old")
    return 4
def archive(name: str):
    os.makedirs("old", exist_ok=True)
    with open("new.txt", "w") as file:
        file.write(name)
    os.rename("new.txt", "old/new.txt")
"#;

#[test]
fn native_sends_and_renames_get_no_test_and_renames_between_folders_work() {
    for landlock_version in [None, Some(4), Some(1)] {
        let sample = Sample::of("");
        let datagrams = UnixDatagram::bind(sample.outside("socket")).unwrap();
        let streams = TcpListener::bind("127.0.0.1:0").unwrap();
        datagrams.set_nonblocking(true).and_then(|()| streams.set_nonblocking(true)).unwrap();
        fs::write(sample.outside("kept"), "kept").unwrap();
        let code = NATIVE
            .replace("SOCKET", &format!("{:?}", sample.outside("socket")))
            .replace("KEPT", &format!("{:?}", sample.outside("kept")))
            .replace("PORT", &streams.local_addr().unwrap().port().to_string());
        sample.write("m.py", code);
        fs::write(sample.outside("kernel.py"), LESSER_KERNEL).unwrap();

        let generate = "test generate m.py -o test_m.py -F json";
        let mut command = landlock_version.map_or_else(
            || sample.aqe_command(generate),
            |version| {
                let mut python = sample.command(TOOLS.join("venv/bin/python"), &format!("../kernel.py {version}"));
                python.arg(env!("CARGO_BIN_EXE_aqe")).args(generate.split(' '));
                python
            },
        );
        let file = Ran::from(command.output().unwrap()).ok().json()["files"][0].clone();

        let native = ["from_pair", "as_message", "fast_open", "rename_at"].map(|name| format!("m.py::{name}"));
        assert_eq!(column(&file["skipped"], "id"), native, "{landlock_version:?}");
        assert_has(&sample.read("test_m.py"), &["old/new.txt"]);
        sample.pytest("").ok();
        assert!(datagrams.recv(&mut [0]).is_err() && streams.accept().is_err() && sample.outside("kept").exists());
    }
}
