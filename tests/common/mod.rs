//! Runs the real binary, as a user would.
#![allow(dead_code, reason = "each test program uses its own part of this")]

pub mod sample;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

/// A path in the checkout.
pub fn repo(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub struct Ran {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

/// The binary, ready to run in `folder`.
pub fn command(folder: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ptxlint"));
    command.current_dir(folder);
    command
}

pub fn finish(command: &mut Command) -> Ran {
    let output = command.output().expect("ptxlint starts");
    let ran = Ran {
        status: output.status.code().expect("ptxlint is not killed by a signal"),
        stdout: String::from_utf8(output.stdout).expect("output is UTF-8"),
        stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
    };
    assert!(!ran.stderr.contains("panicked"), "{}", ran.stderr);
    ran
}

pub fn run(folder: &Path, args: &[&str]) -> Ran {
    finish(command(folder).args(args))
}

/// The output of a command under `--format json`.
pub fn json(folder: &Path, args: &[&str]) -> Value {
    let ran = finish(command(folder).args(args).args(["--format", "json"]));
    serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("no JSON: {}", ran.stderr))
}

/// The entries under `key` of a JSON report: `diagnostics`, `kernels` or `unchecked`.
pub fn list<'a>(report: &'a Value, key: &str) -> &'a [Value] {
    report[key].as_array().unwrap_or_else(|| panic!("no `{key}` in {report}"))
}

/// A temporary folder that holds these files.
pub fn folder_with<T: AsRef<[u8]>>(files: &[(&str, T)]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, content) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }
    folder
}

/// A zip file of these members.
pub fn zipped<T: AsRef<[u8]>>(members: &[(&str, T)]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, content) in members {
        zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(content.as_ref()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// Says that a test was skipped, past the test harness's capture of output.
pub fn skip(reason: &str) {
    let test = std::thread::current().name().unwrap_or("a test").to_owned();
    std::io::stderr().write_all(format!("skipped {test}: {reason}\n").as_bytes()).unwrap();
}

pub type Row = std::collections::HashMap<String, String>;

/// The rows of a file of tab-separated values.
pub fn table(path: &str) -> Vec<Row> {
    let text = std::fs::read_to_string(repo(path)).unwrap();
    let mut rows = text.lines().map(|row| row.split('\t').map(str::to_owned));
    let header = rows.next().unwrap();
    rows.map(|row| header.clone().zip(row).collect()).collect()
}

/// A row of a `launches.tsv` as a `[[kernel]]` section.
pub fn launch_section(launch: &Row) -> String {
    let argument = |text: &str| match text.strip_prefix("buffer:") {
        Some(bytes) => format!("{{ buffer = {bytes} }}"),
        None if text == "buffer" => "{ buffer = 268435456 }".to_owned(),
        None => text.to_owned(),
    };
    let args: Vec<_> = launch["args"].split(',').map(argument).collect();
    let [name, grid, block, shared] = ["kernel", "grid", "block", "shared"].map(|key| &launch[key]);
    format!(
        "[[kernel]]\nname = \"{name}\"\n\
         launch = {{ grid = [{grid}], block = [{block}], shared = {shared}, args = [{}] }}\n",
        args.join(", ")
    )
}
