//! No name or excerpt starts a CI command or reorders a line, in any format and on either stream.

use crate::common::{self, Ran, folder_with, list, run};
use crate::{TOO_DEEP, module};

const HOSTILE: &str =
    "::notice::x ##[warning]y ##vso[task.complete] ##teamcity[z] \u{202e}\u{2066}\u{200f}\u{61c}";

#[track_caller]
fn assert_harmless(ran: &Ran, args: &[&str]) {
    for line in ran.stdout.split(['\n', '\r']).chain(ran.stderr.split(['\n', '\r'])) {
        let is_annotation = args.contains(&"github") && line.contains(" title=ptxlint (");
        let marks = ["##[", "##vso[", "##teamcity[", "\u{202e}", "\u{2066}", "\u{200f}", "\u{61c}"];
        let starts_command = line.trim_start().starts_with("::") && !is_annotation;
        assert!(
            !starts_command && !marks.iter().any(|mark| line.contains(mark)),
            "{args:?}: {line}"
        );
    }
}

/// The text in the names of files, members and kernels, in excerpts and in a directive.
fn hostile_folder() -> tempfile::TempDir {
    let ptx = module(&[("k", TOO_DEEP)]).replace("ret; }", &format!("ret; /* {HOSTILE} */ }}"));
    let log = format!(
        "ptxas info : Compiling entry function '{HOSTILE}' for 'sm_80'\n\
         ptxas info : Function properties for {HOSTILE}\n\
         600000 bytes stack frame, 8 bytes spill stores, 8 bytes spill loads\n\
         ptxas info : Used 8 registers\n"
    );
    let source = format!(
        "#error {HOSTILE}\n__global__ void k() {{}}\nint main() {{ k<<<0, 1>>>(); }} // {HOSTILE}\n"
    );
    folder_with(&[
        (&format!("{HOSTILE}.ptx"), ptx.clone().into_bytes()),
        (&format!(" {HOSTILE}\n::error::.cubin"), "?".into()),
        ("build.log", log.into_bytes()),
        ("a.cu", source.into_bytes()),
        ("p.whl", common::zipped(&[(&format!("{HOSTILE}.ptx"), ptx)])),
        ("old/k.ptx", module(&[("k", 4)]).into_bytes()),
    ])
}

#[test]
fn no_format_carries_a_command() {
    let folder = hostile_folder();
    let missing = format!("{HOSTILE}\r::error::");
    for (command, formats) in [
        (&["check", ".", &missing][..], "human concise json sarif github gitlab junit"),
        (&["check", "--statistics"], "human json"),
        (&["report", ".", &missing], "human concise json csv markdown html dot"),
        (&["report", "--sort", "name"], "human"),
        (&["report", "--sizes", "template"], "human json csv markdown"),
        (&["report", "--sizes", "file"], "human json csv markdown"),
        (&["diff", "old", ".", "--fail-on", "any"], "human json markdown"),
    ] {
        for format in formats.split(' ') {
            let args = [command, &["--format", format]].concat();
            let ran = run(folder.path(), &args);
            assert!(format!("{}{}", ran.stdout, ran.stderr).contains("notice"), "{args:?}");
            assert_harmless(&ran, &args);
        }
    }
}

#[test]
fn no_error_message_carries_a_command() {
    let folder = hostile_folder();
    std::fs::write(folder.path().join("bad.toml"), format!("arch = \"{HOSTILE}\"")).unwrap();
    let word = format!("x\n{HOSTILE}");
    let flag = format!("--{word}");
    for args in [
        &["--config", "bad.toml"][..],
        &[&flag],
        &["--format", &word],
        &["--device", &word],
        &["--kernel", &word],
        &["--write-baseline", &word],
        &["explain", &word],
        &["devices", &word],
        &["verify", "--replay", &word],
        &["run", "--replay", &word],
    ] {
        let ran = run(folder.path(), args);
        assert!(ran.stderr.contains("notice"), "{args:?}: {}", ran.stderr);
        assert_harmless(&ran, args);
    }
}

#[test]
fn json_keeps_the_names_as_they_are() {
    let report = common::json(hostile_folder().path(), &["report"]);
    let kernels = list(&report, "kernels");
    assert!(kernels.iter().any(|kernel| kernel["name"] == HOSTILE));
    assert!(kernels.iter().any(|kernel| kernel["file"] == format!("{HOSTILE}.ptx")));
}
