//! The Linux sandbox. Landlock bounds files; seccomp hands what Landlock cannot see or tell to the supervisor.

use std::os::fd::{FromRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::mpsc::Sender;

use landlock::{
    ABI, Access, AccessFs, AccessNet, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetStatus, Scope,
    path_beneath_rules,
};
use rustix::process::{Resource, Rlimit, Signal, getrlimit, set_parent_process_death_signal, setrlimit};
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

use super::{Sandbox, no_sandbox, supervisor};
use crate::error::Result;

/// Libraries and the public settings that they read. Neither `/etc` nor `/proc` as a whole: they hold secrets.
const SYSTEM: &str = "/usr /lib /lib32 /lib64 /bin /sbin /nix/store /gnu/store /etc/ld.so.cache /etc/localtime /etc/timezone \
    /etc/alternatives /etc/ssl/certs /etc/ssl/openssl.cnf /etc/pki/tls/certs /etc/mime.types /etc/os-release /etc/hosts \
    /etc/nsswitch.conf /etc/passwd /etc/group /etc/fonts /dev/urandom /dev/random /dev/zero /proc/cpuinfo /proc/meminfo \
    /proc/stat /proc/version /proc/sys/vm /sys/devices/system/cpu /sys/fs/cgroup /sys/kernel/mm";

const MAX_MEMORY: u64 = 4 << 30;
const MAX_FILE_BYTES: u64 = 256 << 20;

/// Ties the command's life to the calling thread's, and gives the step that confines the thread that will start it.
pub fn prepare(
    command: &mut Command,
    sandbox: Option<&Sandbox>,
) -> Result<impl FnOnce(Sender<OwnedFd>) -> Result<()> + Send + use<>> {
    let is_strict = sandbox.is_some_and(|it| it.conduct == super::Conduct::Strict);
    let limits = [(Resource::Data, MAX_MEMORY), (Resource::Fsize, MAX_FILE_BYTES), (Resource::Core, 0)];
    let before_exec = move || {
        for (resource, most) in limits.into_iter().filter(|_| is_strict) {
            let most = Some(getrlimit(resource).maximum.map_or(most, |limit| limit.min(most)));
            setrlimit(resource, Rlimit { current: most, maximum: most })?;
        }
        Ok(set_parent_process_death_signal(Some(Signal::KILL))?)
    };
    // SAFETY: it only makes system calls.
    unsafe { command.pre_exec(before_exec) };
    let sandbox = sandbox.cloned();
    Ok(move |supervisor: Sender<OwnedFd>| {
        let Some(sandbox) = sandbox else { return Ok(()) };
        if restrict_files(&sandbox).map_err(no_sandbox)? == RulesetStatus::NotEnforced {
            return Err(no_sandbox("the kernel has no Landlock, which came with Linux 5.13"));
        }
        supervisor.send(filter_calls().map_err(no_sandbox)?).map_err(no_sandbox)
    })
}

fn restrict_files(sandbox: &Sandbox) -> Result<RulesetStatus, landlock::RulesetError> {
    let (all, read) = (AccessFs::from_all(ABI::V6), AccessFs::from_read(ABI::V6));
    let rules = Ruleset::default()
        .handle_access(all)?
        .handle_access(AccessNet::from_all(ABI::V6))?
        .scope(Scope::from_all(ABI::V6))?;
    let restricted = rules
        .create()?
        .add_rules(path_beneath_rules(SYSTEM.split_whitespace(), read))?
        .add_rules(path_beneath_rules(&sandbox.readable, read))?
        .add_rules(path_beneath_rules(&sandbox.listable, AccessFs::ReadDir))?
        .add_rules(path_beneath_rules([sandbox.writable.as_path(), "/dev/null".as_ref()], all))?
        .restrict_self()?;
    Ok(restricted.ruleset)
}

/// Installs the filter on this thread, and gives the descriptor on which its calls arrive.
fn filter_calls() -> Result<OwnedFd, Box<dyn std::error::Error>> {
    // seccompiler has no action for a supervisor, so tracing stands in for it until the program is built.
    let stand_in = SeccompAction::Trace(0);
    let filter = SeccompFilter::new(
        supervisor::rules()?,
        SeccompAction::Allow,
        stand_in.clone(),
        std::env::consts::ARCH.try_into()?,
    )?;
    let mut program = BpfProgram::try_from(filter)?;
    let is_stand_in = |code: u16, value: u32| u32::from(code) == libc::BPF_RET && value == u32::from(stand_in.clone());
    program
        .iter_mut()
        .filter(|step| is_stand_in(step.code, step.k))
        .for_each(|step| step.k = libc::SECCOMP_RET_USER_NOTIF);
    let program = libc::sock_fprog { len: program.len().try_into()?, filter: program.as_mut_ptr().cast() };
    // SAFETY: `program` points at instructions of the kernel's layout, which outlive the call.
    let listener = unsafe {
        libc::syscall(
            libc::SYS_seccomp,
            libc::SECCOMP_SET_MODE_FILTER,
            libc::SECCOMP_FILTER_FLAG_NEW_LISTENER,
            &program,
        )
    };
    if listener < 0 {
        return Err(format!("seccomp refused a filter: {}", std::io::Error::last_os_error()).into());
    }
    // SAFETY: the kernel has just opened it for us.
    Ok(unsafe { OwnedFd::from_raw_fd(listener as i32) })
}
