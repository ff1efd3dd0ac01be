//! The seccomp filter, which stops a child at the system calls that the supervisor judges.

use std::io;

use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

use super::{no_sandbox, supervisor};
use crate::error::Result;

pub struct Filter(BpfProgram);

impl Filter {
    /// `action` is what the kernel does at such a call.
    pub fn new(action: u32) -> Result<Self> {
        // seccompiler has no action for a listener, so another stands in until the program is built.
        let stand_in = SeccompAction::Trace(0);
        let architecture = std::env::consts::ARCH.try_into().map_err(no_sandbox)?;
        let mut program = supervisor::rules()
            .and_then(|rules| SeccompFilter::new(rules, SeccompAction::Allow, stand_in.clone(), architecture))
            .and_then(BpfProgram::try_from)
            .map_err(no_sandbox)?;
        let stand_in = u32::from(stand_in);
        program
            .iter_mut()
            .filter(|step| u32::from(step.code) == libc::BPF_RET && step.k == stand_in)
            .for_each(|step| step.k = action);
        Ok(Self(program))
    }

    /// Binds the calling thread and all that it starts. Gives the listener's descriptor, if `flags` ask for one.
    /// It only makes a system call, so it may run between `fork` and `exec`.
    pub fn install(&self, flags: libc::c_ulong) -> io::Result<libc::c_int> {
        let program = libc::sock_fprog { len: self.0.len() as u16, filter: self.0.as_ptr().cast_mut().cast() };
        // SAFETY: `program` points at instructions of the kernel's layout, which outlive the call and are only read.
        let result = unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program) };
        if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result as libc::c_int) }
    }
}
