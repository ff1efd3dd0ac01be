//! The Linux sandbox. Landlock bounds files; seccomp hands what Landlock cannot see or tell to the supervisor.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::{Arc, Mutex};

use landlock::{
    ABI, Access, AccessFs, AccessNet, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetStatus, Scope,
    path_beneath_rules,
};
use rustix::process::{Resource, Rlimit, Signal, getrlimit, set_parent_process_death_signal, setrlimit};

use super::supervisor::Supervisor;
use super::{Confinement, Sandbox, listener, no_sandbox, tracer};
use crate::error::Result;

/// Libraries and the public settings that they read. Neither `/etc` nor `/proc` as a whole: they hold secrets.
const SYSTEM: &str = "/usr /lib /lib32 /lib64 /bin /sbin /nix/store /gnu/store /etc/ld.so.cache /etc/localtime /etc/timezone \
    /etc/alternatives /etc/ssl/certs /etc/ssl/openssl.cnf /etc/pki/tls/certs /etc/mime.types /etc/os-release /etc/hosts \
    /etc/nsswitch.conf /etc/passwd /etc/group /etc/fonts /dev/urandom /dev/random /dev/zero /proc/cpuinfo /proc/meminfo \
    /proc/stat /proc/version /proc/sys/vm /sys/devices/system/cpu /sys/fs/cgroup /sys/kernel/mm";

const MAX_MEMORY: u64 = 4 << 30;
const MAX_FILE_BYTES: u64 = 256 << 20;

/// Ties the command's life to that of the thread that will start it, and starts its supervisor.
pub fn prepare(
    command: &mut Command,
    sandbox: Option<&Sandbox>,
    refused: &Arc<Mutex<Option<String>>>,
) -> Result<Confinement> {
    let is_strict = sandbox.is_some_and(|confined| confined.on_violation != super::OnViolation::Refuse);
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
    let Some(sandbox) = sandbox.cloned() else { return Ok(Confinement::none()) };
    let supervisor = Supervisor::new(&sandbox, landlock_version() == 1, refused.clone());
    let (tracer, listen) = match listener::is_taken() {
        true => (Some(tracer::supervise(command, supervisor)?), None),
        false => (None, Some(listener::supervise(supervisor)?)),
    };
    let confine_thread = move || {
        if restrict_files(&sandbox).map_err(no_sandbox)? == RulesetStatus::NotEnforced {
            return Err(no_sandbox("the kernel has no Landlock, which came with Linux 5.13"));
        }
        listen.map_or(Ok(()), |listen| listen())
    };
    Ok(Confinement { confine_thread: Box::new(confine_thread), tracer })
}

fn landlock_version() -> libc::c_long {
    const ASK_FOR_VERSION: libc::c_uint = 1;
    // SAFETY: with this flag the kernel reads no ruleset.
    unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, std::ptr::null::<u8>(), 0usize, ASK_FOR_VERSION) }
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
