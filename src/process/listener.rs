//! Brings a child's system calls to the supervisor through a seccomp listener. This is the usual, quick way.

use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::sync::{LazyLock, mpsc};

use libc::*;
use rustix::event::{PollFd, PollFlags, poll};

use super::filter::Filter;
use super::no_sandbox;
use super::supervisor::{Answer, Request, Supervisor};
use crate::error::Result;

/// A process can have only one listener, and WSL2 and some container runtimes have taken it.
pub fn is_taken() -> bool {
    static IS_TAKEN: LazyLock<bool> = LazyLock::new(|| {
        // A filter cannot be removed, so a thread that ends at once tries it.
        let attempt = std::thread::spawn(|| {
            rustix::thread::set_no_new_privs(true).ok()?;
            open(&Filter::new(SECCOMP_RET_ALLOW).ok()?).err()?.raw_os_error()
        });
        attempt.join().is_ok_and(|error| error == Some(EBUSY))
    });
    *IS_TAKEN
}

/// Starts the supervisor's thread, and gives the step that puts the calling thread under it.
pub fn supervise(supervisor: Supervisor) -> Result<impl FnOnce() -> Result<()> + Send> {
    let (filter, (sender, receiver)) = (Filter::new(SECCOMP_RET_USER_NOTIF)?, mpsc::channel());
    std::thread::spawn(move || receiver.recv().map(|listener| serve(&listener, supervisor)));
    Ok(move || {
        let listener = open(&filter).map_err(|cause| no_sandbox(format!("seccomp refused a filter: {cause}")))?;
        sender.send(listener).map_err(no_sandbox)
    })
}

fn open(filter: &Filter) -> std::io::Result<OwnedFd> {
    // SAFETY: the kernel has just opened it for us.
    filter.install(SECCOMP_FILTER_FLAG_NEW_LISTENER).map(|descriptor| unsafe { OwnedFd::from_raw_fd(descriptor) })
}

/// Until the last process under the filter ends.
fn serve(listener: &OwnedFd, mut supervisor: Supervisor) {
    loop {
        let mut waiting = [PollFd::new(listener, PollFlags::IN)];
        if poll(&mut waiting, None).is_ok() && !waiting[0].revents().contains(PollFlags::IN) {
            return;
        }
        // SAFETY: both structures are plain numbers, and each request is given the type that it is defined for.
        unsafe {
            let mut call: seccomp_notif = std::mem::zeroed();
            if waiting[0].revents().is_empty() || ioctl(listener.as_raw_fd(), SECCOMP_IOCTL_NOTIF_RECV, &mut call) != 0
            {
                continue;
            }
            let request = Request { thread: call.pid as i32, number: call.data.nr.into(), arguments: call.data.args };
            let (error, flags) = match supervisor.answer(&request) {
                Answer::Proceed => (0, SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
                Answer::Finish(error) => (-error, 0),
            };
            let mut response = seccomp_notif_resp { id: call.id, val: 0, error, flags };
            ioctl(listener.as_raw_fd(), SECCOMP_IOCTL_NOTIF_SEND, &mut response);
        }
    }
}
