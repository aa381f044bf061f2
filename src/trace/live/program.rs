//! Starts the program so that signals and its ending pass through.
#![allow(unsafe_code, reason = "signals have only a C interface")]

use std::ffi::c_int;
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command};

use libc::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;

use crate::trace::{Ending, Unstarted};

const FORWARDED: [c_int; 6] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2];
const NOT_FOUND: u8 = 127;
const NOT_EXECUTABLE: u8 = 126;

pub struct Program {
    child: Child,
    signals: SignalsInfo<WithRawSiginfo>,
}

impl Program {
    pub fn start(mut command: Command) -> Result<Self, Unstarted> {
        // One that is ignored, as under nohup, must still be so in the program.
        let signals = SignalsInfo::new(FORWARDED.into_iter().filter(|&signal| !is_ignored(signal)));
        let signals =
            signals.map_err(|error| Unstarted::Tracer(format!("cannot watch signals: {error}")))?;
        // SAFETY: `prctl` may be called between fork and exec. It passes on the one signal that
        // cannot be caught.
        unsafe {
            command.pre_exec(|| {
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                Ok(())
            });
        }
        let child = command.spawn().map_err(|error| {
            let (status, cause) = match error.kind() {
                io::ErrorKind::NotFound => (NOT_FOUND, "there is no such program".into()),
                kind => (NOT_EXECUTABLE, kind.to_string()),
            };
            Unstarted::Program(
                status,
                format!("cannot run `{}`: {cause}", command.get_program().display()),
            )
        })?;
        Ok(Self { child, signals })
    }

    pub fn wait(mut self) -> Result<Ending, Unstarted> {
        let (pid, handle) = (self.child.id().cast_signed(), self.signals.handle());
        let status = std::thread::scope(|scope| {
            scope.spawn(|| {
                // The terminal sends Ctrl-C to the program itself.
                let is_only_ours =
                    |info: &libc::siginfo_t| info.si_code <= 0 || info.si_signo == SIGHUP;
                for info in self.signals.forever().filter(is_only_ours) {
                    // SAFETY: it takes no pointer.
                    unsafe { libc::kill(pid, info.si_signo) };
                }
            });
            let status = self.child.wait();
            handle.close();
            status
        });
        let status =
            status.map_err(|error| Unstarted::Tracer(format!("lost the program: {error}")))?;
        Ok(match status.signal() {
            Some(signal) => Ending::Signal(signal as u8),
            None => Ending::Code(status.code().unwrap_or(0) as u8),
        })
    }
}

fn is_ignored(signal: c_int) -> bool {
    // SAFETY: with no new action it only fills in the old one, for which zeros are valid.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &raw mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

/// Ends this process as the program ended, but leaves no second core dump.
pub fn die_by(signal: u8) {
    // SAFETY: none of these takes a pointer.
    unsafe {
        libc::prctl(libc::PR_SET_DUMPABLE, 0);
        libc::signal(signal.into(), libc::SIG_DFL);
        libc::raise(signal.into());
    }
}
