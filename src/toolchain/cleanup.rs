//! Leaves no compiler running and none of its files behind, even when a signal ends the run.

use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{fs, io};

/// What a signal would have to clean up. Whoever handles one keeps the lock until the process ends,
/// so that nothing new starts and no result of a killed tool is reported.
static IN_USE: Mutex<InUse> = Mutex::new(InUse { processes: Vec::new(), folders: Vec::new() });

struct InUse {
    processes: Vec<u32>,
    folders: Vec<PathBuf>,
}

fn in_use() -> MutexGuard<'static, InUse> {
    #[cfg(unix)]
    signals::watch();
    IN_USE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A temporary folder that only its owner can read, since it holds the user's source.
pub struct Scratch(PathBuf);

impl Scratch {
    pub fn new() -> io::Result<Self> {
        let mut builder = tempfile::Builder::new();
        builder.prefix("ptxlint-");
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let mut in_use = in_use();
        let path = builder.tempdir()?.keep();
        in_use.folders.push(path.clone());
        Ok(Self(path))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
        in_use().folders.retain(|folder| *folder != self.0);
    }
}

/// A tool that is ended, with all that it started, when this is dropped.
pub struct Running(pub Child);

impl Running {
    pub fn start(command: &mut Command) -> io::Result<Self> {
        let mut in_use = in_use();
        let child = command.spawn()?;
        in_use.processes.push(child.id());
        Ok(Self(child))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if !matches!(self.0.try_wait(), Ok(Some(_))) {
            super::family::kill(self.0.id());
            let _ = self.0.kill();
            let _ = self.0.wait();
        }
        in_use().processes.retain(|&process| process != self.0.id());
    }
}

#[cfg(unix)]
mod signals {
    use std::ffi::c_int;
    use std::sync::atomic::{AtomicBool, Ordering};
    use std::sync::{Arc, LazyLock, PoisonError};
    use std::{fs, thread};

    use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    use signal_hook::iterator::Signals;

    use super::IN_USE;

    /// Starts watching the first time. Once a signal has come, it does not return.
    pub fn watch() {
        static HAS_COME: LazyLock<Arc<AtomicBool>> = LazyLock::new(start);
        // Ctrl-C reaches the tools too, and their failure must not get ahead of the cleaning.
        while HAS_COME.load(Ordering::SeqCst) {
            thread::park();
        }
    }

    fn start() -> Arc<AtomicBool> {
        let has_come = Arc::default();
        let ending: Vec<c_int> =
            [SIGHUP, SIGINT, SIGQUIT, SIGTERM].into_iter().filter(|&it| !is_ignored(it)).collect();
        let Ok(mut signals) = Signals::new(&ending) else { return has_come };
        thread::spawn(move || signals.forever().for_each(clean_up_and_die));
        for signal in ending {
            let _ = signal_hook::flag::register(signal, Arc::clone(&has_come));
        }
        has_come
    }

    /// As under nohup.
    fn is_ignored(signal: c_int) -> bool {
        let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
        let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
        let mask = mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok()).unwrap_or(0);
        mask >> (signal - 1) & 1 == 1
    }

    fn clean_up_and_die(signal: c_int) {
        let in_use = IN_USE.lock().unwrap_or_else(PoisonError::into_inner);
        in_use.processes.iter().for_each(|&process| crate::toolchain::family::kill(process));
        for folder in &in_use.folders {
            let _ = fs::remove_dir_all(folder);
        }
        let _ = signal_hook::low_level::emulate_default_handler(signal);
        // The first process of a container is immune to a signal that it does not handle.
        std::process::exit(SIGNAL_STATUS + signal);
    }

    /// What a shell adds to the number of the signal that ended a program.
    const SIGNAL_STATUS: c_int = 128;
}
