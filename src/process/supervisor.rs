//! Judges the system calls of a sandboxed child that could reach beyond it. It sees native code too.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use libc::*;
use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::process::{Pid, Signal, getpgid, kill_process};
use seccompiler::{BackendError, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompRule};

use super::{OnViolation, Protection, Sandbox};
use crate::locked;

/// A system call that waits for its answer.
pub struct Request {
    pub thread: i32,
    pub number: c_long,
    pub arguments: [u64; 6],
}

pub enum Answer {
    Proceed,
    /// The call is skipped, and gives this error number, or succeeds if that is 0.
    Finish(c_int),
}

pub struct Supervisor {
    writable: PathBuf,
    on_violation: OnViolation,
    protection: Option<Protection>,
    /// Landlock's first version refuses every rename between folders, so there the supervisor does them.
    does_renames: bool,
    refused: Arc<Mutex<Option<String>>>,
    /// Whether the child's own program has been started.
    started: bool,
}

/// Where a call has a file: the position of its folder's descriptor and that of its path.
type Place = (Option<usize>, Option<usize>);

#[derive(Clone, Copy)]
enum Call {
    /// Judged only where the flags in this position ask to write.
    Open(Place, usize),
    /// Changes these files themselves, not what they link to.
    Entries(&'static [Place]),
    Rename([Place; 2]),
    /// Changes a file's contents or attributes.
    Change(Place),
    Socket,
    Connect,
    /// Judged only where it names an address, which needs no `connect` before it.
    SendTo,
    /// The same, with the address in a message header, or in any of a list of them.
    SendMessage,
    SendMessages,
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
const SECOND_AT: Place = (Some(2), Some(3));
/// Too new for the `libc` crate on some architectures, and the same on all.
const FCHMODAT2: c_long = 452;
const SETXATTRAT: c_long = 463;
const REMOVEXATTRAT: c_long = 466;
/// The `libc` crate lacks it for some Arm targets, though their kernel has it. RISC-V has no such call.
#[cfg(not(target_arch = "riscv64"))]
const RENAMEAT: c_long = if cfg!(target_arch = "x86_64") { 264 } else { 38 };

const CALLS: &[(Call, &[c_long])] = &[
    (Call::Open(AT, 2), &[SYS_openat]),
    (Call::Entries(&[AT]), &[SYS_unlinkat, SYS_mkdirat, SYS_mknodat]),
    (Call::Entries(&[AT, SECOND_AT]), &[SYS_linkat]),
    (Call::Rename([AT, SECOND_AT]), &[SYS_renameat2]),
    #[cfg(not(target_arch = "riscv64"))]
    (Call::Rename([AT, SECOND_AT]), &[RENAMEAT]),
    (Call::Entries(&[(Some(1), Some(2))]), &[SYS_symlinkat]),
    (Call::Entries(&[PATH]), &[SYS_lsetxattr, SYS_lremovexattr]),
    (Call::Change(AT), &[SYS_fchmodat, FCHMODAT2, SYS_fchownat, SYS_utimensat, SETXATTRAT, REMOVEXATTRAT]),
    (Call::Change(PATH), &[SYS_truncate, SYS_setxattr, SYS_removexattr]),
    (Call::Change(DESCRIPTOR), &[SYS_fchmod, SYS_fchown, SYS_fsetxattr, SYS_fremovexattr]),
    (Call::Socket, &[SYS_socket]),
    (Call::Connect, &[SYS_connect]),
    (Call::SendTo, &[SYS_sendto]),
    (Call::SendMessage, &[SYS_sendmsg]),
    (Call::SendMessages, &[SYS_sendmmsg]),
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
    (Call::Entries(&[PATH, (None, Some(1))]), &[SYS_link]),
    #[cfg(target_arch = "x86_64")]
    (Call::Rename([PATH, (None, Some(1))]), &[SYS_rename]),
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
            Call::Open(_, flags) => [O_WRONLY, O_RDWR, O_CREAT, O_TRUNC]
                .iter()
                .map(|&flag| has_flag(flags, flag))
                .collect::<Result<_, _>>()?,
            Call::SendTo => {
                vec![SeccompRule::new(vec![SeccompCondition::new(4, SeccompCmpArgLen::Qword, SeccompCmpOp::Ne, 0)?])?]
            }
            _ => Vec::new(),
        };
        rules.extend(numbers.iter().map(|&number| (number, only_if.clone())));
    }
    Ok(rules)
}

impl Supervisor {
    pub fn new(sandbox: &Sandbox, does_renames: bool, refused: Arc<Mutex<Option<String>>>) -> Self {
        let Sandbox { writable, on_violation, protection, .. } = sandbox.clone();
        // An earlier process may have left it.
        protection
            .iter()
            .filter(|_| on_violation == OnViolation::KillOnceArmed)
            .for_each(|old| _ = fs::remove_file(&old.journal));
        Self { writable, on_violation, protection, does_renames, refused, started: false }
    }

    pub fn answer(&mut self, request: &Request) -> Answer {
        let listed = CALLS.iter().find(|(_, numbers)| numbers.contains(&request.number));
        let call = listed.map_or(Call::Forbidden, |(call, _)| *call);
        match (self.judge(call, request), call) {
            (Verdict::Allow, Call::Rename(places)) if self.does_renames => self.rename(request, places),
            (Verdict::Allow, _) => Answer::Proceed,
            (Verdict::Deny, _) => Answer::Finish(EACCES),
            (Verdict::Attempt(what), _) => {
                if let Some(Ok(mut journal)) =
                    self.protection.as_ref().map(|guarded| File::options().append(true).open(&guarded.journal))
                {
                    _ = journal.write_all(format!("{}\n", what.escape_debug()).as_bytes());
                }
                *locked(&self.refused) = Some(what);
                if self.is_strict() && self.started {
                    Pid::from_raw(request.thread).inspect(|&process| _ = kill_process(process, Signal::KILL));
                }
                Answer::Finish(EACCES)
            }
        }
    }

    fn is_strict(&self) -> bool {
        match self.on_violation {
            OnViolation::Kill => true,
            OnViolation::Refuse => false,
            OnViolation::KillOnceArmed => self.protection.as_ref().is_none_or(|guarded| guarded.journal.exists()),
        }
    }

    fn rename(&self, request: &Request, places: [Place; 2]) -> Answer {
        // The supervisor has no sandbox, so it checks the very paths that it will use.
        let [Some(old), Some(new)] =
            places.map(|place| file(request, place).filter(|path| path.starts_with(&self.writable)))
        else {
            return Answer::Proceed;
        };
        let flags = if request.number == SYS_renameat2 { request.arguments[4] as c_uint } else { 0 };
        let renamed = renameat_with(CWD, &old, CWD, &new, RenameFlags::from_bits_retain(flags));
        Answer::Finish(renamed.err().map_or(0, |error| error.raw_os_error()))
    }

    fn judge(&mut self, call: Call, request: &Request) -> Verdict {
        let arguments = request.arguments;
        let group = |process: i32| getpgid(Pid::from_raw(process.checked_abs()?)).ok();
        match call {
            Call::Open(place, _) | Call::Change(place) => {
                self.judge_file(file(request, place).map(|path| path.canonicalize().unwrap_or(path)))
            }
            Call::Entries(places) => self.judge_entries(request, places),
            Call::Rename(places) => self.judge_entries(request, &places),
            // These reach nothing until they connect or send to an address. A refusal here would hide that attempt.
            Call::Socket if arguments[1] as c_int & 0xf == SOCK_STREAM || arguments[0] as c_int == AF_UNIX => {
                Verdict::Allow
            }
            Call::Socket if arguments[0] as c_int == AF_NETLINK => Verdict::Deny,
            Call::SendMessage if !has_address(request, 1) => Verdict::Allow,
            Call::SendMessages if !has_address(request, (arguments[2] as c_uint).min(UIO_MAXIOV as c_uint)) => {
                Verdict::Allow
            }
            // The C library asks these services for user names before it reads the files.
            Call::Connect
                if text(request, arguments[1] + 2).is_some_and(|address| {
                    address.starts_with("/var/run/nscd") || address.starts_with("/run/systemd")
                }) =>
            {
                Verdict::Deny
            }
            Call::Socket | Call::Connect | Call::SendTo | Call::SendMessage | Call::SendMessages => {
                Verdict::Attempt("use the network".into())
            }
            Call::Signal if arguments[0] as i32 > 0 && group(arguments[0] as i32) == group(request.thread) => {
                Verdict::Allow
            }
            Call::Signal => Verdict::Attempt("signal a process".into()),
            Call::Exec | Call::Regroup if !self.started => {
                self.started = matches!(call, Call::Exec);
                Verdict::Allow
            }
            Call::Exec if !self.is_strict() => Verdict::Allow,
            // A framework may need its compiler only once it meets a file of that kind. It is confined like the rest.
            Call::Exec
                if self.on_violation == OnViolation::KillOnceArmed
                    && text(request, arguments[0]).is_some_and(|program| program.ends_with("bin/esbuild")) =>
            {
                Verdict::Allow
            }
            Call::Exec => Verdict::Attempt("start a process".into()),
            Call::Listen | Call::Regroup | Call::Forbidden => Verdict::Deny,
        }
    }

    fn judge_entries(&self, request: &Request, places: &[Place]) -> Verdict {
        let mut verdicts = places.iter().map(|&place| self.judge_file(file(request, place)));
        verdicts.find(|verdict| !matches!(verdict, Verdict::Allow)).unwrap_or(Verdict::Allow)
    }

    fn is_protected(&self, path: &Path) -> bool {
        // Frameworks keep their caches among the libraries.
        let is_data =
            |top: &PathBuf| path.strip_prefix(top).is_ok_and(|rest| rest.iter().all(|part| part != "node_modules"));
        self.protection.as_ref().is_some_and(|guarded| guarded.paths.iter().any(is_data) && guarded.journal.exists())
    }

    fn judge_file(&self, path: Option<PathBuf>) -> Verdict {
        match path {
            Some(path) if self.is_protected(&path) => Verdict::Attempt(format!("change {}", path.display())),
            Some(path) if path.starts_with(&self.writable) || path == OsStr::new("/dev/null") => Verdict::Allow,
            Some(path) if path.starts_with("/dev") || path.starts_with("/proc") => Verdict::Deny,
            Some(path) => Verdict::Attempt(format!("change {}", path.display())),
            None => Verdict::Deny,
        }
    }
}

/// The file that a call names, with the links in its folders followed.
fn file(request: &Request, (folder, path): Place) -> Option<PathBuf> {
    let descriptor = folder.map(|at| request.arguments[at] as c_int).filter(|&descriptor| descriptor != AT_FDCWD);
    let base = descriptor.map_or("cwd".into(), |descriptor| format!("fd/{descriptor}"));
    let address = path.map(|at| request.arguments[at]).filter(|&address| address != 0);
    let written = address.map_or(Some(PathBuf::new()), |address| text(request, address))?;
    let whole = if written.is_absolute() {
        written
    } else {
        fs::read_link(format!("/proc/{}/{base}", request.thread)).ok()?.join(written)
    };
    // What does not exist makes the call fail by itself, so the part before it decides.
    let mut folders = whole.ancestors().skip(usize::from(whole.file_name().is_some()));
    folders.find_map(|known| Some(known.canonicalize().ok()?.join(whole.strip_prefix(known).ok()?)))
}

/// Whether any of the call's message headers names where it goes. Each header starts with that pointer.
fn has_address(request: &Request, headers: c_uint) -> bool {
    (0..u64::from(headers)).any(|at| {
        let (mut pointer, header) = ([0; size_of::<usize>()], at * size_of::<mmsghdr>() as u64);
        read_memory(request, request.arguments[1].wrapping_add(header), &mut pointer).is_none()
            || usize::from_ne_bytes(pointer) != 0
    })
}

fn text(request: &Request, address: u64) -> Option<PathBuf> {
    let mut bytes = [0; PATH_MAX as usize];
    let length = read_memory(request, address, &mut bytes)?;
    Some(OsStr::from_bytes(bytes[..length].split(|&byte| byte == 0).next()?).into())
}

fn read_memory(request: &Request, address: u64, bytes: &mut [u8]) -> Option<usize> {
    File::open(format!("/proc/{}/mem", request.thread)).and_then(|memory| memory.read_at(bytes, address)).ok()
}
