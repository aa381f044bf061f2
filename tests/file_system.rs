//! Awkward things in a folder get a message, and spare the rest of the run.
#![cfg(target_os = "linux")]

mod common;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;

use common::{folder_with, json, list, run};

const KERNEL: &str = ".version 8.0\n.target sm_80\n.address_size 64\n.entry k() { ret; }\n";

fn with_a_kernel() -> tempfile::TempDir {
    folder_with(&[("good.ptx", KERNEL)])
}

/// The reason given for `name`, after checking that the kernel beside it was still read.
fn reason_for(folder: &Path, name: &str) -> String {
    let report = json(folder, &["report", "--isolated"]);
    assert_eq!(list(&report, "kernels").len(), 1);
    let entry = list(&report, "unchecked").iter().find(|entry| entry["file"] == name);
    entry.unwrap_or_else(|| panic!("{name} is not in {report}"))["reason"]
        .as_str()
        .unwrap()
        .to_owned()
}

#[test]
fn links_that_loop_or_dangle_are_told() {
    let folder = with_a_kernel();
    for (target, name) in [
        (".", "again"),
        ("gone", "dangling.ptx"),
        ("self.ptx", "self.ptx"),
        ("good.ptx", "alias.ptx"),
    ] {
        symlink(target, folder.path().join(name)).unwrap();
    }
    assert!(reason_for(folder.path(), "again").contains("link to a folder above"));
    assert!(reason_for(folder.path(), "dangling.ptx").contains("no such file"));
    assert!(reason_for(folder.path(), "self.ptx").contains("symbolic links"));
}

#[test]
fn a_named_pipe_is_not_waited_for() {
    let folder = with_a_kernel();
    assert!(Command::new("mkfifo").arg(folder.path().join("pipe.ptx")).status().unwrap().success());
    assert!(reason_for(folder.path(), "pipe.ptx").contains("not a regular file"));
    assert_eq!(run(folder.path(), &["--isolated"]).status, 0);
    assert_eq!(run(folder.path(), &["--isolated", "pipe.ptx", "good.ptx"]).status, 2);
}

#[test]
fn an_unreadable_file_is_a_warning() {
    let folder = with_a_kernel();
    // Reading a process's memory at address 0 fails even for root.
    symlink("/proc/self/mem", folder.path().join("faulty.ptx")).unwrap();
    assert!(reason_for(folder.path(), "faulty.ptx").contains("cannot be read"));
    assert_eq!(
        json(folder.path(), &["check", "--isolated"])["diagnostics"][0]["rule"],
        "unchecked"
    );

    let secret = folder.path().join("secret.ptx");
    std::fs::write(&secret, KERNEL).unwrap();
    std::fs::set_permissions(&secret, std::fs::Permissions::from_mode(0o000)).unwrap();
    if std::fs::read(&secret).is_ok() {
        return common::skip("permissions do not bind this user, so only a failing read was tried");
    }
    assert!(reason_for(folder.path(), "secret.ptx").contains("permission denied"));
}

#[test]
fn a_name_that_is_not_utf8_is_still_checked() {
    let folder = with_a_kernel();
    std::fs::write(folder.path().join(OsStr::from_bytes(b"gr\xf6\xdfe.ptx")), KERNEL).unwrap();
    let report = json(folder.path(), &["report", "--isolated"]);
    assert_eq!(report["kernels"][1]["file"], "gr\u{fffd}\u{fffd}e.ptx");
}

#[test]
fn a_header_is_found_in_a_folder_whose_name_is_not_utf8() {
    let top = tempfile::tempdir().unwrap();
    let folder = top.path().join(OsStr::from_bytes(b"gr\xf6\xdfe"));
    std::fs::create_dir(&folder).unwrap();
    std::fs::write(folder.join("n.h"), "#define N 0").unwrap();
    let source = "#include \"n.h\"\n__global__ void k() {}\nint main() { k<<<N, 1>>>(); }";
    std::fs::write(folder.join("a.cu"), source).unwrap();
    assert_eq!(json(top.path(), &["--isolated"])["diagnostics"][0]["rule"], "zero-launch-dim");
}

#[test]
fn text_past_the_size_limit_is_refused_unread() {
    let folder = with_a_kernel();
    let huge = folder.path().join("huge.asm");
    std::fs::write(&huge, KERNEL).unwrap();
    std::fs::File::options().write(true).open(&huge).unwrap().set_len((1 << 30) + 1).unwrap();
    assert!(reason_for(folder.path(), "huge.asm").contains("over the limit of 1 GiB"));
}

#[test]
fn a_folder_with_no_input_cannot_be_called_clean() {
    let ran = run(folder_with(&[("notes.txt", "none")]).path(), &["--isolated"]);
    assert_eq!(ran.status, 2);
    assert!(ran.stderr.contains("no PTX, CUDA source or binary"), "{}", ran.stderr);
}
