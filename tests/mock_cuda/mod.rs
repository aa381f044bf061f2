//! A stand-in for the CUDA driver and CUPTI, and a program that calls it, built when first needed.
#![allow(dead_code, unsafe_code, reason = "the modules are here to be formatted and linted")]

mod driver;
mod program;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use crate::common;

/// Holds `libcuda.so`, which is also `libcuda.so.1` and `libcupti.so.13`, and `program`.
pub fn folder() -> &'static Path {
    static FOLDER: OnceLock<PathBuf> = OnceLock::new();
    FOLDER.get_or_init(|| {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(env!("CARGO_CRATE_NAME"));
        std::fs::remove_dir_all(&folder).ok();
        std::fs::create_dir_all(folder.join("cupti")).unwrap();
        compile("driver.rs", &folder, &["--crate-type=cdylib", "--crate-name=cuda"]);
        for alias in ["libcuda.so.1", "cupti/libcupti.so.13"] {
            std::os::unix::fs::symlink(folder.join("libcuda.so"), folder.join(alias)).unwrap();
        }
        compile("program.rs", &folder, &["-g", "-lcuda", "-L", folder.to_str().unwrap()]);
        folder
    })
}

fn compile(source: &str, folder: &Path, flags: &[&str]) {
    let mut rustc = Command::new(std::env::var_os("RUSTC").unwrap_or("rustc".into()));
    rustc.arg(common::repo("tests/mock_cuda").join(source)).args(["--edition=2024", "--out-dir"]);
    assert!(rustc.arg(folder).args(flags).status().unwrap().success());
}

/// ptxlint in `work`, where each process that starts CUDA adds its id to `started`.
pub fn command(work: &Path) -> Command {
    let mut command = common::command(work);
    command.env("LD_LIBRARY_PATH", folder()).env("MOCK_CUDA_LOG", work.join("started"));
    command
}

pub fn started(work: &Path) -> Vec<i32> {
    let log = std::fs::read_to_string(work.join("started")).unwrap_or_default();
    log.lines().map(|pid| pid.parse().unwrap()).collect()
}

pub fn is_running(pid: i32) -> bool {
    std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z"))
}

pub fn signal(pid: u32, signal: i32) {
    assert_eq!(unsafe { libc::kill(pid as i32, signal) }, 0);
}

pub fn wait_until(what: &str, condition: impl Fn() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(50), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}
