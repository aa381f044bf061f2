//! An interrupted run leaves nothing behind.
#![cfg(target_os = "linux")]

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use crate::common::folder_with;
use crate::{PTX, stand_in};

fn wait_until(what: &str, condition: impl Fn() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(50), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

fn signal(run: &Child, signal: i32) {
    let script = format!("kill -{signal} {}", run.id());
    assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
}

/// Starts ptxlint, by way of `launcher`, with tools that start a program and wait for it. Gives
/// that program's id too.
fn start(folder: &Path, launcher: &[&str], input: &str) -> (Child, String) {
    let script = r#"sleep 100 & echo $! > "${0%/*}/id"; mv "${0%/*}/id" "${0%/*}/started"; wait"#;
    stand_in(&folder.join("tools/nvcc"), script);
    stand_in(&folder.join("tools/ptxas"), script);
    let mut command = Command::new("env");
    command.arg("--default-signal").args(launcher).arg(env!("CARGO_BIN_EXE_ptxlint"));
    command.args(["--isolated", "--exact", "--nvcc=tools/nvcc", "--cache-dir=cache", input]);
    command.current_dir(folder).env("TMPDIR", folder.join("tmp")).stdout(Stdio::null());
    fs::create_dir(folder.join("tmp")).unwrap();
    let run = command.spawn().unwrap();
    wait_until("the tool runs", || folder.join("tools/started").exists());
    (run, fs::read_to_string(folder.join("tools/started")).unwrap().trim().to_owned())
}

#[test]
fn a_signal_ends_the_tools_and_removes_their_private_files() {
    for (sent, input) in [(libc::SIGTERM, "k.cu"), (libc::SIGINT, "k.ptx"), (libc::SIGHUP, "k.cu")]
    {
        let folder = folder_with(&[("k.cu", "__global__ void k() {}\n"), ("k.ptx", PTX)]);
        let (mut run, program) = start(folder.path(), &[], input);
        let left = || fs::read_dir(folder.path().join("tmp")).unwrap().flatten();
        let modes = left().map(|entry| entry.metadata().unwrap().permissions().mode() & 0o777);
        let modes: Vec<u32> = modes.collect();
        signal(&run, sent);
        assert_eq!(run.wait().unwrap().signal(), Some(sent));
        assert_eq!((modes, left().count()), (vec![0o700], 0));
        let state = || fs::read_to_string(format!("/proc/{program}/stat"));
        wait_until("the program ends", || !state().is_ok_and(|state| !state.contains(") Z")));
    }
}

#[test]
fn a_signal_that_was_ignored_still_is() {
    let folder = folder_with(&[("k.ptx", PTX)]);
    let (mut run, _) = start(folder.path(), &["nohup"], "k.ptx");
    signal(&run, libc::SIGHUP);
    signal(&run, libc::SIGTERM);
    assert_eq!(run.wait().unwrap().signal(), Some(libc::SIGTERM));
}
