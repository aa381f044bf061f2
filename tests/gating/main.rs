//! The command line, the configuration, and all that decides whether a build passes.

#[cfg(target_os = "linux")]
mod action;
mod baselines;
mod command_line;
#[path = "../common/mod.rs"]
mod common;
mod configuration;
mod diff;
mod nearest;
mod overwriting;
mod releases;
mod rewriting;
mod story;
mod support;
mod suppressions;
mod unjudged;
mod unread;

use std::path::Path;

/// Over the limit on a thread's stack, which is the error `local-memory-limit`.
const TOO_DEEP: u64 = 600_000;

/// A PTX module of these kernels.
fn module(kernels: &[String]) -> String {
    format!(".version 8.0\n.target sm_80\n.address_size 64\n{}", kernels.concat())
}

/// A kernel with an array in this state space that is indexed at run time.
fn kernel(name: &str, space: &str, bytes: u64) -> String {
    format!(
        ".visible .entry {name}(.param .u64 at)
{{
    .{space} .align 4 .b8 cells[{bytes}];
    .reg .b32 %r<2>;
    .reg .b64 %rd<4>;
    ld.param.u64 %rd1, [at];
    ld.global.u64 %rd2, [%rd1];
    mov.u64 %rd3, cells;
    add.s64 %rd2, %rd3, %rd2;
    st.{space}.u32 [%rd3], 1;
    ld.{space}.u32 %r1, [%rd2];
    st.global.u32 [%rd1], %r1;
    ret;
}}
"
    )
}

fn clean() -> String {
    module(&[kernel("k", "shared", 64)])
}

fn faulty() -> String {
    module(&[kernel("k", "local", TOO_DEEP)])
}

/// A file of `corpus/`.
fn corpus(name: &str) -> Vec<u8> {
    std::fs::read(common::repo("corpus").join(name)).unwrap()
}

fn remove(folder: impl AsRef<Path>, name: &str) {
    let path = folder.as_ref().join(name);
    if path.is_dir() { std::fs::remove_dir_all(path) } else { std::fs::remove_file(path) }.unwrap();
}

fn words(line: &str) -> Vec<String> {
    shlex::split(line).unwrap()
}

fn run(folder: impl AsRef<Path>, line: &str) -> common::Ran {
    common::finish(common::command(folder.as_ref()).args(words(line)))
}

fn json(folder: impl AsRef<Path>, line: &str) -> serde_json::Value {
    let ran = run(folder, &format!("{line} --format json"));
    serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("no JSON: {}", ran.stderr))
}

/// The findings of one rule, each as these fields with spaces between them.
fn findings(folder: impl AsRef<Path>, line: &str, rule: &str, fields: &[&str]) -> Vec<String> {
    let report = json(folder, line);
    let found = common::list(&report, "diagnostics").iter().filter(|found| found["rule"] == rule);
    let text = |value: &serde_json::Value| value.as_str().map_or(value.to_string(), str::to_owned);
    found
        .map(|found| fields.iter().map(|&key| text(&found[key])).collect::<Vec<_>>().join(" "))
        .collect()
}

/// What was not checked, each as `file: reason`.
fn unchecked(folder: impl AsRef<Path>, line: &str) -> Vec<String> {
    let report = json(folder, line);
    let text = |entry: &serde_json::Value| {
        format!("{}: {}", entry["file"].as_str().unwrap(), entry["reason"].as_str().unwrap())
    };
    common::list(&report, "unchecked").iter().map(text).collect()
}

/// Fails unless one thing alone was not checked: `file`, for a reason that holds `cause`.
#[track_caller]
fn assert_unchecked(folder: impl AsRef<Path>, line: &str, file: &str, cause: &str) {
    let entries = unchecked(folder, line);
    let is_it = |entry: &String| entry.starts_with(&format!("{file}: ")) && entry.contains(cause);
    assert!(entries.len() == 1 && is_it(&entries[0]), "`{line}` for {file}, {cause}: {entries:?}");
}

fn write(folder: impl AsRef<Path>, name: &str, content: impl AsRef<[u8]>) {
    let path = folder.as_ref().join(name);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, content).unwrap();
}

fn read(folder: impl AsRef<Path>, name: &str) -> String {
    std::fs::read_to_string(folder.as_ref().join(name)).unwrap()
}

#[track_caller]
fn assert_refused(ran: common::Ran, cause: &str) {
    assert!(
        ran.status == 2 && ran.stderr.contains(cause),
        "{} for {cause}: {}",
        ran.status,
        ran.stderr
    );
}
