//! Judges the system calls of a sandboxed child that could reach beyond it. It sees native code too.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, mpsc};

use libc::*;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Pid, Signal, getpgid, kill_process};
use seccompiler::{BackendError, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompRule};

use super::{Conduct, Sandbox};
use crate::locked;

/// Where a call has a file: the position of its folder's descriptor and that of its path.
type Place = (Option<usize>, Option<usize>);

#[derive(Clone, Copy)]
enum Call {
    /// Judged only where the flags in this position ask to write.
    Open(Place, usize),
    /// Changes these files themselves, not what they link to.
    Entries(&'static [Place]),
    /// Changes a file's contents or attributes.
    Change(Place),
    Socket,
    Connect,
    Listen,
    Signal,
    Exec,
    Regroup,
    /// Would get around the other rules.
    Forbidden,
}

const PATH: Place = (None, Some(0));
const DESCRIPTOR: Place = (Some(0), None);
const AT: Place = (Some(0), Some(1));
/// Too new for the `libc` crate on some architectures, and the same on all.
const FCHMODAT2: c_long = 452;
const SETXATTRAT: c_long = 463;
const REMOVEXATTRAT: c_long = 466;

const CALLS: &[(Call, &[c_long])] = &[
    (Call::Open(AT, 2), &[SYS_openat]),
    (Call::Entries(&[AT]), &[SYS_unlinkat, SYS_mkdirat, SYS_mknodat]),
    (Call::Entries(&[AT, (Some(2), Some(3))]), &[SYS_renameat2, SYS_linkat]),
    (Call::Entries(&[(Some(1), Some(2))]), &[SYS_symlinkat]),
    (Call::Entries(&[PATH]), &[SYS_lsetxattr, SYS_lremovexattr]),
    (Call::Change(AT), &[SYS_fchmodat, FCHMODAT2, SYS_fchownat, SYS_utimensat, SETXATTRAT, REMOVEXATTRAT]),
    (Call::Change(PATH), &[SYS_truncate, SYS_setxattr, SYS_removexattr]),
    (Call::Change(DESCRIPTOR), &[SYS_fchmod, SYS_fchown, SYS_fsetxattr, SYS_fremovexattr]),
    (Call::Socket, &[SYS_socket]),
    (Call::Connect, &[SYS_connect]),
    (Call::Listen, &[SYS_bind, SYS_listen]),
    (Call::Signal, &[SYS_kill, SYS_tkill, SYS_tgkill, SYS_rt_sigqueueinfo, SYS_rt_tgsigqueueinfo]),
    (Call::Exec, &[SYS_execve, SYS_execveat]),
    (Call::Regroup, &[SYS_setsid, SYS_setpgid]),
    (
        Call::Forbidden,
        &[SYS_io_uring_setup, SYS_ptrace, SYS_process_vm_writev, SYS_pidfd_send_signal, SYS_mount, SYS_umount2],
    ),
    (
        Call::Forbidden,
        &[SYS_reboot, SYS_sethostname, SYS_settimeofday, SYS_clock_settime, SYS_swapon, SYS_swapoff, SYS_keyctl],
    ),
    (
        Call::Forbidden,
        &[SYS_init_module, SYS_finit_module, SYS_delete_module, SYS_bpf, SYS_shmget, SYS_semget, SYS_msgget],
    ),
    #[cfg(target_arch = "x86_64")]
    (Call::Open(PATH, 1), &[SYS_open]),
    #[cfg(target_arch = "x86_64")]
    (Call::Entries(&[PATH]), &[SYS_unlink, SYS_rmdir, SYS_mkdir, SYS_mknod, SYS_lchown]),
    #[cfg(target_arch = "x86_64")]
    (Call::Entries(&[PATH, (None, Some(1))]), &[SYS_rename, SYS_link]),
    #[cfg(target_arch = "x86_64")]
    (Call::Entries(&[AT, (Some(2), Some(3))]), &[SYS_renameat]),
    #[cfg(target_arch = "x86_64")]
    (Call::Entries(&[(None, Some(1))]), &[SYS_symlink]),
    #[cfg(target_arch = "x86_64")]
    (Call::Change(PATH), &[SYS_creat, SYS_chmod, SYS_chown, SYS_utime, SYS_utimes]),
    #[cfg(target_arch = "x86_64")]
    (Call::Change(AT), &[SYS_futimesat]),
];

enum Verdict {
    Allow,
    /// Libraries try this on their own and do without it.
    Deny,
    Attempt(String),
}

/// The calls that the filter hands over.
pub fn rules() -> Result<BTreeMap<i64, Vec<SeccompRule>>, BackendError> {
    let has_flag = |position: usize, flag: c_int| {
        let bit = flag as u64;
        SeccompRule::new(vec![SeccompCondition::new(
            position as u8,
            SeccompCmpArgLen::Dword,
            SeccompCmpOp::MaskedEq(bit),
            bit,
        )?])
    };
    let mut rules = BTreeMap::new();
    for &(call, numbers) in CALLS {
        let only_if = match call {
            Call::Open(_, flags) => {
                [O_WRONLY, O_RDWR, O_CREAT, O_TRUNC].iter().map(|&it| has_flag(flags, it)).collect::<Result<_, _>>()?
            }
            _ => Vec::new(),
        };
        rules.extend(numbers.iter().map(|&number| (number, only_if.clone())));
    }
    Ok(rules)
}

/// Starts a supervisor that waits for the filter's descriptor, and serves it until the last process under it ends.
pub fn supervise(sandbox: Option<&Sandbox>, refused: &Arc<Mutex<Option<String>>>) -> mpsc::Sender<OwnedFd> {
    let (sender, listener) = mpsc::channel();
    if let Some(sandbox) = sandbox {
        let (writable, conduct, refused) = (sandbox.writable.clone(), sandbox.conduct, refused.clone());
        std::thread::spawn(move || {
            listener.recv().map(|listener| Supervisor { writable, conduct, refused, started: false }.serve(&listener))
        });
    }
    sender
}

struct Supervisor {
    writable: PathBuf,
    conduct: Conduct,
    refused: Arc<Mutex<Option<String>>>,
    /// Whether the child's own program has been started.
    started: bool,
}

impl Supervisor {
    fn serve(mut self, listener: &OwnedFd) {
        loop {
            let mut waiting = [PollFd::new(listener, PollFlags::IN)];
            if poll(&mut waiting, None).is_ok() && !waiting[0].revents().contains(PollFlags::IN) {
                return;
            }
            // SAFETY: both structures are plain numbers, and each request is given the type that it is defined for.
            unsafe {
                let mut request: seccomp_notif = std::mem::zeroed();
                if waiting[0].revents().is_empty()
                    || ioctl(listener.as_raw_fd(), SECCOMP_IOCTL_NOTIF_RECV, &mut request) != 0
                {
                    continue;
                }
                let (error, flags) =
                    if self.allows(&request) { (0, SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32) } else { (-EACCES, 0) };
                ioctl(
                    listener.as_raw_fd(),
                    SECCOMP_IOCTL_NOTIF_SEND,
                    &mut seccomp_notif_resp { id: request.id, val: 0, error, flags },
                );
            }
        }
    }

    fn allows(&mut self, request: &seccomp_notif) -> bool {
        let call = CALLS.iter().find(|(_, numbers)| numbers.contains(&request.data.nr.into()));
        let verdict = self.judge(call.map_or(Call::Forbidden, |(call, _)| *call), request);
        if let Verdict::Attempt(what) = &verdict {
            *locked(&self.refused) = Some(what.clone());
            if self.conduct == Conduct::Strict && self.started {
                Pid::from_raw(request.pid as i32).inspect(|&process| _ = kill_process(process, Signal::KILL));
            }
        }
        matches!(verdict, Verdict::Allow)
    }

    fn judge(&mut self, call: Call, request: &seccomp_notif) -> Verdict {
        let arguments = request.data.args;
        let group = |process: i32| getpgid(Pid::from_raw(process.checked_abs()?)).ok();
        match call {
            Call::Open(place, _) | Call::Change(place) => {
                self.judge_file(file(request, place).map(|path| path.canonicalize().unwrap_or(path)))
            }
            Call::Entries(places) => {
                let mut verdicts = places.iter().map(|&place| self.judge_file(file(request, place)));
                verdicts.find(|verdict| !matches!(verdict, Verdict::Allow)).unwrap_or(Verdict::Allow)
            }
            // A stream reaches nothing until it connects, while a datagram can be sent at once.
            Call::Socket if arguments[1] as c_int & 0xf == SOCK_STREAM => Verdict::Allow,
            Call::Socket if [AF_UNIX, AF_NETLINK].contains(&(arguments[0] as c_int)) => Verdict::Deny,
            // The C library asks these services for user names before it reads the files.
            Call::Connect
                if text(request, arguments[1] + 2)
                    .is_some_and(|it| it.starts_with("/var/run/nscd") || it.starts_with("/run/systemd")) =>
            {
                Verdict::Deny
            }
            Call::Socket | Call::Connect => Verdict::Attempt("use the network".into()),
            Call::Signal if arguments[0] as i32 > 0 && group(arguments[0] as i32) == group(request.pid as i32) => {
                Verdict::Allow
            }
            Call::Signal => Verdict::Attempt("signal a process".into()),
            Call::Exec | Call::Regroup if !self.started => {
                self.started = matches!(call, Call::Exec);
                Verdict::Allow
            }
            Call::Exec if self.conduct == Conduct::Lenient => Verdict::Allow,
            Call::Exec => Verdict::Attempt("start a process".into()),
            Call::Listen | Call::Regroup | Call::Forbidden => Verdict::Deny,
        }
    }

    fn judge_file(&self, path: Option<PathBuf>) -> Verdict {
        match path {
            Some(path) if path.starts_with(&self.writable) || path == OsStr::new("/dev/null") => Verdict::Allow,
            Some(path) if path.starts_with("/dev") || path.starts_with("/proc") => Verdict::Deny,
            Some(path) => Verdict::Attempt(format!("change {}", path.display())),
            None => Verdict::Deny,
        }
    }
}

/// The file that a call names, with the links in its folders followed.
fn file(request: &seccomp_notif, (folder, path): Place) -> Option<PathBuf> {
    let descriptor = folder.map(|at| request.data.args[at] as c_int).filter(|&descriptor| descriptor != AT_FDCWD);
    let base = descriptor.map_or("cwd".into(), |descriptor| format!("fd/{descriptor}"));
    let address = path.map(|at| request.data.args[at]).filter(|&address| address != 0);
    let written = address.map_or(Some(PathBuf::new()), |address| text(request, address))?;
    let whole = if written.is_absolute() {
        written
    } else {
        fs::read_link(format!("/proc/{}/{base}", request.pid)).ok()?.join(written)
    };
    // What does not exist makes the call fail by itself, so the part before it decides.
    let mut folders = whole.ancestors().skip(usize::from(whole.file_name().is_some()));
    folders.find_map(|known| Some(known.canonicalize().ok()?.join(whole.strip_prefix(known).ok()?)))
}

fn text(request: &seccomp_notif, address: u64) -> Option<PathBuf> {
    let mut bytes = [0; PATH_MAX as usize];
    let length =
        File::open(format!("/proc/{}/mem", request.pid)).and_then(|memory| memory.read_at(&mut bytes, address)).ok()?;
    Some(OsStr::from_bytes(bytes[..length].split(|&byte| byte == 0).next()?).into())
}
