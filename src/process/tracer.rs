//! Brings a child's system calls to the supervisor through `ptrace`, where no seccomp listener is to be had.

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::thread::JoinHandle;

use libc::*;

use super::filter::Filter;
use super::no_sandbox;
use super::supervisor::{Answer, Request, Supervisor};
use crate::error::Result;

const OPTIONS: c_int =
    PTRACE_O_TRACESECCOMP | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE | PTRACE_O_EXITKILL;
const GET_SYSCALL_INFO: c_long = 0x420e;

/// The kernel's `ptrace_syscall_info`, as far as a stop by seccomp fills it.
#[derive(Default)]
#[repr(C)]
struct CallInfo {
    _header: [u64; 3],
    number: u64,
    arguments: [u64; 6],
}

/// Traces the command's process from before its program starts. The thread ends when that process does.
/// Until then nobody else may wait for the process, or they would take its stops.
pub fn supervise(command: &mut Command, supervisor: Supervisor) -> Result<JoinHandle<()>> {
    let filter = Filter::new(SECCOMP_RET_TRACE)?;
    let (mut ours, mut theirs) = UnixStream::pair().map_err(no_sandbox)?;
    let before_exec = move || {
        // Plain reads and writes, which no filter stops.
        rustix::io::write(&theirs, &std::process::id().to_ne_bytes())?;
        let mut error = [0];
        theirs.read_exact(&mut error)?;
        if error == [0] { filter.install(0).map(drop) } else { Err(io::Error::from_raw_os_error(error[0].into())) }
    };
    // SAFETY: it only makes system calls.
    unsafe { command.pre_exec(before_exec) };
    Ok(std::thread::spawn(move || {
        let mut id = [0; 4];
        if ours.read_exact(&mut id).is_ok() {
            let child = i32::from_ne_bytes(id);
            let error =
                trace(PTRACE_SEIZE as c_long, child, 0, OPTIONS as usize).err().and_then(|cause| cause.raw_os_error());
            if ours.write_all(&[error.unwrap_or(0) as u8]).is_ok() && error.is_none() {
                serve(child, supervisor);
            }
        }
    }))
}

fn serve(child: i32, mut supervisor: Supervisor) {
    while let Some((thread, stop)) = next_stop(child) {
        let (event, signal) = (stop >> 8, stop & 0xff);
        // A call that could not be judged or skipped must not go on.
        if event == PTRACE_EVENT_SECCOMP && judge(thread, &mut supervisor).is_err() {
            // SAFETY: it takes plain numbers.
            unsafe { kill(thread, SIGKILL) };
        }
        // Without an event, the thread has stopped for a signal that it is to get.
        _ = trace(PTRACE_CONT as c_long, thread, 0, if event == 0 { signal as usize } else { 0 });
    }
}

/// The next traced thread that stops, and why. `None` at the child's end, which is left for its owner to collect.
fn next_stop(child: i32) -> Option<(i32, c_int)> {
    loop {
        let (thread, kind, _) = wait(P_ALL, 0, WSTOPPED | WEXITED | WNOWAIT)?;
        if thread == child && kind != CLD_TRAPPED {
            return None;
        }
        let collected = if thread == child { WSTOPPED } else { WSTOPPED | WEXITED };
        if let Some((_, CLD_TRAPPED, stop)) = wait(P_PID, thread, collected | WNOHANG) {
            return Some((thread, stop));
        }
    }
}

/// A thread that the calling one traces, what kind of thing has happened to it, and its status.
fn wait(among: idtype_t, id: i32, flags: c_int) -> Option<(i32, c_int, c_int)> {
    // SAFETY: the structure is plain numbers, and `waitid` fills the fields that are read.
    unsafe {
        let mut event: siginfo_t = std::mem::zeroed();
        while waitid(among, id as id_t, &mut event, flags | __WALL | __WNOTHREAD) != 0 {
            if io::Error::last_os_error().kind() != io::ErrorKind::Interrupted {
                return None;
            }
        }
        Some((event.si_pid(), event.si_code, event.si_status()))
    }
}

fn judge(thread: i32, supervisor: &mut Supervisor) -> io::Result<()> {
    let mut call = CallInfo::default();
    trace(GET_SYSCALL_INFO, thread, size_of::<CallInfo>(), &raw mut call as usize)?;
    match supervisor.answer(&Request { thread, number: call.number as c_long, arguments: call.arguments }) {
        Answer::Proceed => Ok(()),
        Answer::Finish(error) => skip_call(thread, -c_long::from(error)),
    }
}

/// The kernel skips a call whose number is -1, and leaves the register of its result alone.
#[cfg(target_arch = "x86_64")]
fn skip_call(thread: i32, result: c_long) -> io::Result<()> {
    let set = |register: c_int, value: c_long| {
        trace(PTRACE_POKEUSER as c_long, thread, register as usize * size_of::<c_long>(), value as usize)
    };
    set(ORIG_RAX, -1).and_then(|()| set(RAX, result))
}

#[cfg(target_arch = "aarch64")]
fn skip_call(thread: i32, result: c_long) -> io::Result<()> {
    const NT_ARM_SYSTEM_CALL: usize = 0x404;
    fn set<T>(thread: i32, registers: usize, mut first: T) -> io::Result<()> {
        let mut values = iovec { iov_base: (&raw mut first).cast(), iov_len: size_of::<T>() };
        trace(PTRACE_SETREGSET as c_long, thread, registers, &raw mut values as usize)
    }
    set::<c_int>(thread, NT_ARM_SYSTEM_CALL, -1).and_then(|()| set(thread, NT_PRSTATUS as usize, result))
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
fn skip_call(_: i32, _: c_long) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

fn trace(request: c_long, thread: i32, address: usize, data: usize) -> io::Result<()> {
    // SAFETY: where a request takes a pointer, the callers pass one to a live value of the size that they name.
    let result = unsafe { syscall(SYS_ptrace, request, c_long::from(thread), address, data) };
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
