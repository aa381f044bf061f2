use std::process::Stdio;

use crate::common::{self, folder_with};
use crate::*;

#[test]
fn the_exit_status_tells_clean_from_faulty_from_unchecked() {
    let folder = folder_with(&[
        ("good.ptx", clean()),
        ("bad.ptx", faulty()),
        ("empty/notes.txt", "-".into()),
    ]);
    for (line, status) in [
        ("good.ptx", 0),
        ("", 1),
        ("-j 1 --color never check bad.ptx", 1),
        ("--threads=1 report bad.ptx", 0),
        ("empty", 2),
        ("good.ptx empty", 0),
        ("empty/notes.txt", 2),
        ("good.ptx --kernel nothing", 2),
    ] {
        assert_eq!(run(&folder, line).status, status, "{line}");
    }
    let ran = run(&folder, "missing.ptx bad.ptx --format json");
    assert!(ran.stdout.contains("local-memory-limit"));
    assert_refused(ran, "error: missing.ptx: it cannot be read");
}

#[test]
fn bad_usage_names_its_cause_and_prints_no_result() {
    let folder = folder_with(&[("k.ptx", clean())]);
    for (line, cause) in [
        ("--deny local-aray", "did you mean `local-array`?"),
        ("--devise A100", "--device"),
        ("--device A1000x", "unknown GPU"),
        ("--device gpus/none.json", "gpus/none.json: it cannot be read"),
        ("--arch sm_91", "did you mean sm_90?"),
        ("--block 1,2,3,4", "one to three extents"),
        ("--grid 99999999999999999999", "too large"),
        ("--shared lots", "not a size"),
        ("-D =1", "not a macro definition"),
        ("--exclude [", "not a glob"),
        ("--config none.toml", "none.toml: it cannot be read"),
        ("--config k.ptx --isolated", "cannot be used with"),
    ] {
        let ran = run(&folder, &format!("k.ptx {line} --format json"));
        assert_eq!(ran.stdout, "", "{line}");
        assert_refused(ran, cause);
    }
    assert_refused(run(&folder, "reprot k.ptx"), "did you mean `ptxlint report`?");
}

#[test]
fn the_last_level_wins() {
    let folder = folder_with(&[("k.ptx", faulty())]);
    for (flags, expected) in [
        ("", &["error"][..]),
        ("--warn Local_Memory_Limit", &["warning"]),
        ("--deny local-memory-limit --allow local-memory-limit", &[]),
        ("--allow all --warn local-array,local-memory-limit", &["warning"]),
        ("--warn local-memory-limit --deny warnings", &["error"]),
        ("--warn local-memory-limit --allow warnings", &[]),
    ] {
        assert_eq!(
            findings(&folder, flags, "local-memory-limit", &["severity"]),
            expected,
            "{flags}"
        );
    }
}

#[test]
fn kernels_are_chosen_by_either_name() {
    let kernels = ["_ZN2ns4gemmIfEEvPT_", "scan"].map(|name| kernel(name, "local", TOO_DEEP));
    let folder = folder_with(&[("k.ptx", module(&kernels))]);
    for glob in ["gemm", "'ns::gemm<float>'", "'_ZN2ns*'"] {
        let found =
            findings(&folder, &format!("--kernel {glob}"), "local-memory-limit", &["kernel"]);
        assert_eq!(found, ["_ZN2ns4gemmIfEEvPT_"]);
    }
}

#[test]
fn output_replaces_a_report_but_never_an_input() {
    let folder =
        folder_with(&[("k.ptx", faulty()), ("dump.txt", clean()), ("ptxlint.toml", "# -".into())]);
    for _ in 0..2 {
        let ran = run(&folder, "k.ptx --format json -o out/report.json");
        assert_eq!((ran.status, ran.stdout.as_str()), (1, ""));
        assert_eq!(read(&folder, "out/report.json"), run(&folder, "k.ptx --format json").stdout);
    }
    for line in ["k.ptx -o ./k.ptx", "dump.txt -o k.ptx", ". -o dump.txt", "report -o ptxlint.toml"]
    {
        assert_refused(run(&folder, line), "would overwrite");
    }
    write(&folder, "compile_commands.json", "[]");
    assert_refused(run(&folder, "k.ptx -o compile_commands.json"), "would overwrite");
    assert_eq!([read(&folder, "k.ptx"), read(&folder, "dump.txt")], [faulty(), clean()]);
    assert_eq!(std::fs::read_dir(folder.path().join("out")).unwrap().count(), 1);
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_named() {
    let folder = folder_with(&[("k.ptx", clean())]);
    let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
    assert_refused(common::finish(common::command(folder.path()).stdout(full)), "the disk is full");
}

#[test]
fn a_closed_pipe_changes_no_status() {
    let folder = folder_with(&[("k.ptx", faulty())]);
    for (line, status) in
        [("k.ptx", 1), ("none.ptx", 2), ("--help", 0), ("completions bash", 0), ("-x", 2)]
    {
        let closed = || Stdio::from(std::io::pipe().unwrap().1);
        let mut command = common::command(folder.path());
        let ended = command.args(words(line)).stdout(closed()).stderr(closed()).status().unwrap();
        assert_eq!(ended.code(), Some(status), "{line}");
    }
}

#[test]
fn a_pipe_gets_colour_only_on_request() {
    let folder = folder_with(&[("k.ptx", faulty())]);
    let has_color = |line| {
        let ran = run(&folder, line);
        [ran.stdout, ran.stderr].map(|text| text.contains('\x1b'))
    };
    assert_eq!(has_color("k.ptx 'no\x1b[2Jne'"), [false, false]);
    assert_eq!(has_color("k.ptx none --color always"), [true, true]);
}

#[test]
fn statistics_leave_a_machine_format_whole() {
    let folder = folder_with(&[("a.ptx", faulty()), ("b.ptx", faulty())]);
    let ran = run(&folder, "--statistics --format json");
    assert_eq!(ran.stdout, run(&folder, "--format json").stdout);
    assert_eq!(ran.stderr, run(&folder, "--statistics").stdout);
    assert!(ran.stderr.contains("2  error"), "{}", ran.stderr);
}

#[test]
fn every_shell_completes_flags() {
    for shell in ["bash", "zsh", "fish", "elvish", "powershell"] {
        assert!(
            run(".", &format!("completions {shell}")).stdout.contains("write-baseline"),
            "{shell}"
        );
    }
}
