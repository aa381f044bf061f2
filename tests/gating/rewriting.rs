//! `--write-baseline` drops the entries that are fixed, and keeps those that the run did not judge.

use crate::common::folder_with;
use crate::*;

const WRITE: &str = "--write-baseline base.json";
const BAD_LAUNCH: &str = "__global__ void k() {}\nvoid go() {\nk<<<0, 1>>>();\n}\n";

fn project(flags: &str) -> tempfile::TempDir {
    let two = module(&["a", "b"].map(|name| kernel(name, "local", TOO_DEEP)));
    let folder = folder_with(&[
        ("ptx/k.ptx", &*two),
        ("ptx/other.ptx", &faulty()),
        ("src/a.cu", BAD_LAUNCH),
    ]);
    write(&folder, "build/solver.cubin", corpus("story/adopted.cubin"));
    assert_eq!(run(&folder, &format!("{flags} {WRITE}")).status, 0);
    folder
}

/// Fails unless a run with these flags calls nothing fixed, and writes the baseline back as it was.
#[track_caller]
fn assert_kept(folder: impl AsRef<Path>, flags: &str) {
    let before = read(&folder, "base.json");
    let shown = run(&folder, &format!("{flags} --baseline base.json")).stdout;
    assert!(!shown.contains("no longer fired"), "{flags}: {shown}");
    assert_eq!(run(&folder, &format!("{flags} {WRITE}")).status, 0, "{flags}");
    assert_eq!(read(&folder, "base.json"), before, "{flags}");
}

/// Fails unless such a run calls some entries fixed, and drops those that hold `text`.
#[track_caller]
fn assert_dropped(folder: impl AsRef<Path>, flags: &str, text: &str) {
    let before = read(&folder, "base.json");
    let shown = run(&folder, &format!("{flags} --baseline base.json")).stdout;
    assert!(shown.contains("no longer fired"), "{flags}: {shown}");
    run(&folder, &format!("{flags} {WRITE}"));
    let entries = |text: &str| -> Vec<String> {
        text.lines().map(|line| line.trim_end_matches(',').to_owned()).collect()
    };
    let mut expected = entries(&before);
    expected.retain(|entry| !entry.contains(text));
    assert_eq!(entries(&read(&folder, "base.json")), expected);
}

#[test]
fn a_narrower_run_keeps_the_rest() {
    let folder = project("");
    for flags in [
        "--kernel a",
        "ptx/k.ptx",
        "src",
        "--exclude build",
        "--allow register-spill",
        "--allow all",
        "--allow warnings",
    ] {
        assert_kept(&folder, flags);
    }
    assert!(run(&folder, &format!("src {WRITE}")).stderr.contains("that this run did not judge"));
}

#[test]
fn a_run_without_the_same_gpus_or_launch_keeps_what_those_found() {
    let all = "--device T4,A100 --driver 470 --block 1,1,100";
    let folder = project(all);
    assert!(read(&folder, "base.json").contains("arch-mismatch"));
    for flags in ["--device A100 --driver 470 --block 1,1,100", "--device T4,A100", ""] {
        run(&folder, &format!("{flags} {WRITE}"));
        let after = json(&folder, &format!("{all} --baseline base.json"));
        assert_eq!(after["diagnostics"], serde_json::json!([]), "{flags}");
    }
}

#[test]
fn a_file_that_could_not_be_read_keeps_its_entries() {
    let folder = project("");
    let (cubin, ptx) = (corpus("story/adopted.cubin"), read(&folder, "ptx/k.ptx"));
    write(&folder, "build/solver.cubin", &cubin[..cubin.len() / 2]);
    write(&folder, "ptx/k.ptx", &ptx[..ptx.len() / 2]);
    write(&folder, "src/a.cu", "");
    assert_kept(&folder, "--allow unchecked,syntax-error");
    remove(&folder, "build/solver.cubin");
    assert_kept(&folder, "--allow syntax-error");
    remove(&folder, "build");
    assert_kept(&folder, "--allow syntax-error");
}

#[test]
fn source_keeps_what_needs_a_header_a_caller_or_a_build() {
    let folder = folder_with(&[
        ("ptxlint.toml", "[[kernel]]\nname = 'k'\nbudget.registers = 1"),
        ("sizes/n.h", "#define N 0"),
        ("a.cu", "#include \"n.h\"\n__global__ void k() {}\nvoid go() {\nk<<<N, 1>>>();\n}\n"),
        ("h.cuh", "__global__ void h() {}\ninline void launch(int n) {\nh<<<n, 1>>>();\n}\n"),
        ("b.cu", "#include \"h.cuh\"\nint main() { launch(0); }\n"),
    ]);
    run(&folder, &format!("-I sizes {WRITE}"));
    let exact = r#"{"file":"a.cu","kernel":"k()","rule":"budget-exceeded","subject":"registers","severity":"error","figure":8},"#;
    write(
        &folder,
        "base.json",
        read(&folder, "base.json").replacen("[\n", &format!("[\n    {exact}\n"), 1),
    );
    run(&folder, &format!("-I sizes {WRITE}"));
    let written = read(&folder, "base.json");
    assert!(written.contains("budget-exceeded") && written.matches("zero-launch-dim").count() == 2);
    for flags in ["", "h.cuh", "a.cu -I sizes"] {
        assert_kept(&folder, flags);
    }
    // Whatever the header says, this line is gone.
    write(&folder, "a.cu", read(&folder, "a.cu").replace("<<<N", "<<<1"));
    assert_dropped(&folder, "", "k<<<N");
}

#[test]
fn what_was_fixed_or_deleted_is_dropped() {
    let folder = project("");
    write(&folder, "ptx/k.ptx", module(&[kernel("a", "shared", 4), kernel("b", "shared", 4)]));
    assert_dropped(&folder, "--kernel a", r#""kernel":"a""#);
    assert_dropped(&folder, "ptx/k.ptx", r#""kernel":"b""#);
    remove(&folder, "ptx/other.ptx");
    assert_dropped(&folder, "", "other.ptx");
    remove(&folder, "src");
    write(&folder, "new.cu", "int a;");
    assert_dropped(&folder, "", "a.cu");
}

#[test]
fn a_renamed_file_takes_its_entries_along_and_a_namesake_does_not() {
    let folder = project("");
    let before = read(&folder, "base.json");
    std::fs::rename(folder.path().join("ptx/other.ptx"), folder.path().join("ptx/renamed.ptx"))
        .unwrap();
    run(&folder, WRITE);
    assert_eq!(read(&folder, "base.json"), before.replace("other.ptx", "renamed.ptx"));
    write(&folder, "debug/solver.cubin", corpus("story/adopted.cubin"));
    run(&folder, &format!("debug {WRITE}"));
    assert_eq!(read(&folder, "base.json").matches("solver.cubin").count(), 2);
}

#[test]
fn a_merge_conflict_loses_no_entry_and_a_newer_baseline_is_left_alone() {
    let folder = project("");
    let whole = read(&folder, "base.json");
    write(
        &folder,
        "base.json",
        whole.replacen("    {", "<<<<<<< HEAD\n    {", 1).replace('\n', "\r\n"),
    );
    run(&folder, &format!("src {WRITE}"));
    assert_eq!(read(&folder, "base.json"), whole);
    write(&folder, "base.json", "{\"ptxlint-baseline\": 2}");
    assert_refused(run(&folder, WRITE), "version 2");
}
