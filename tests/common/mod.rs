//! Runs the real binary, as a user would.
#![allow(dead_code, reason = "each test program uses its own part of this")]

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

/// Says that a test was skipped, past the test harness's capture of output.
pub fn skip(reason: &str) {
    use std::io::Write;
    let test = std::thread::current().name().unwrap_or("a test").to_owned();
    std::io::stderr().write_all(format!("skipped {test}: {reason}\n").as_bytes()).unwrap();
}

/// Holds the samples' findings against their comments.
///
/// `// ptxlint-test: FLAGS` gives the flags. `// expect: SEVERITY RULE` on a line, or
/// `// expect-next: ...` above it, demands that finding there, and may end with `"text"` that the
/// message or help must hold. Any other error or warning is a failure; notes are free.
/// Returns the rules expected, or what went wrong.
pub fn check_sample(path: &Path) -> Result<Vec<String>, String> {
    let text = String::from_utf8_lossy(&std::fs::read(path).unwrap()).into_owned();
    let name = path.file_name().unwrap().to_str().unwrap();
    let flags = text.lines().find_map(|line| line.split_once("// ptxlint-test:"));
    let flags = shlex::split(flags.map_or("", |(_, flags)| flags)).unwrap();
    let mut args = vec!["check", name];
    args.extend(flags.iter().map(String::as_str));
    if !args.contains(&"--config") {
        args.push("--isolated");
    }
    let report = json(path.parent().unwrap(), &args);
    let mut found: Vec<&Value> = list(&report, "diagnostics").iter().collect();
    let (mut rules, mut faults) = (Vec::new(), Vec::new());
    for (line, expectation) in expectations(&text) {
        let (kind, phrase) = expectation.split_once('"').unwrap_or((expectation, ""));
        let (severity, rule) = kind.trim().split_once(' ').expect("a severity and a rule");
        let phrase = phrase.trim_end().trim_end_matches('"');
        let before = found.len();
        found.retain(|d| {
            let says = |key: &str| d[key].as_str().is_some_and(|text| text.contains(phrase));
            let is_here = d["line"] == line || d["line"].is_null();
            !(is_here
                && d["severity"] == severity
                && d["rule"] == rule
                && (says("message") || says("help")))
        });
        if found.len() == before {
            faults.push(format!("line {line}: missing {expectation}"));
        }
        rules.push(rule.to_owned());
    }
    let unexpected = found.iter().filter(|d| d["severity"] != "note");
    faults.extend(unexpected.map(|d| {
        format!("line {}: unexpected {} {}: {}", d["line"], d["severity"], d["rule"], d["message"])
    }));
    if faults.is_empty() {
        Ok(rules)
    } else {
        Err(format!("{}:\n  {}", path.display(), faults.join("\n  ")))
    }
}

fn expectations(text: &str) -> impl Iterator<Item = (usize, &str)> {
    text.lines().enumerate().flat_map(|(index, line)| {
        line.split("// expect").skip(1).filter_map(move |rest| {
            let next = rest.strip_prefix("-next:").map(|rest| (index + 2, rest));
            next.or(rest.strip_prefix(':').map(|rest| (index + 1, rest)))
        })
    })
}
