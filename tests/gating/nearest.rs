//! Each file takes its nearest `ptxlint.toml`, and the search stops at the repository's root.

use crate::common::{self, folder_with};
use crate::*;

const ALLOWING: &str = "[rules]\nlocal-memory-limit = \"allow\"\n";

fn faulty_files(folder: impl AsRef<Path>, line: &str) -> Vec<String> {
    findings(folder, line, "local-memory-limit", &["file"])
}

#[test]
fn a_deeper_configuration_governs_its_own_folder() {
    let (budget, ptx) = ("[[kernel]]\nname = 'k'\nbudget.shared-bytes = 8", faulty());
    let folder = folder_with(&[
        ("ptxlint.toml", "exclude = ['vendor', 'kept.ptx']"),
        ("k.ptx", &ptx),
        ("lax/ptxlint.toml", &format!("exclude = ['strict/old']\n{ALLOWING}")),
        ("lax/k.ptx", &ptx),
        ("lax/strict/ptxlint.toml", "exclude = ['gone.ptx']"),
        ("lax/strict/gone.ptx", &ptx),
        ("lax/strict/kept.ptx", &ptx),
        ("tight/ptxlint.toml", budget),
        ("tight/k.ptx", &clean()),
        ("vendor/ptxlint.toml", "not read"),
        ("vendor/k.ptx", &ptx),
    ]);
    assert_eq!(faulty_files(&folder, ""), ["k.ptx", "lax/strict/kept.ptx"]);
    assert_eq!(faulty_files(&folder, "lax lax/strict"), ["lax/strict/kept.ptx"]);
    assert_eq!(findings(&folder, "", "budget-exceeded", &["file"]), ["tight/k.ptx"]);
    assert_eq!(faulty_files(&folder, "--config ptxlint.toml").len(), 3);
    assert_eq!(faulty_files(&folder, "--isolated").len(), 5);
    assert_eq!(faulty_files(&folder, "--exclude strict"), ["k.ptx"]);
}

#[test]
fn the_search_stops_at_the_root_of_the_repository() {
    for marker in ["repo/.git/HEAD", "repo/.git", "repo/.hg/store"] {
        let folder =
            folder_with(&[("ptxlint.toml", ALLOWING), (marker, ""), ("repo/src/k.ptx", &faulty())]);
        assert_eq!(faulty_files(folder.path().join("repo/src"), ""), ["k.ptx"]);
        for line in ["", "repo", "repo/src/k.ptx"] {
            assert_eq!(faulty_files(&folder, line), ["repo/src/k.ptx"], "{line}");
        }
        write(&folder, "repo/ptxlint.toml", ALLOWING);
        assert_eq!(faulty_files(folder.path().join("repo/src"), ""), [""; 0]);
    }
}

#[test]
fn a_dependency_that_the_build_cloned_stays_under_the_project() {
    let folder = folder_with(&[
        (".git/HEAD", ""),
        ("ptxlint.toml", ALLOWING),
        ("build/deps/lib/.git/HEAD", ""),
        ("build/deps/lib/k.ptx", &faulty()),
    ]);
    assert_eq!(run(&folder, "build").status, 0);
}

#[test]
fn report_and_diff_follow_it_too() {
    let folder = folder_with(&[
        ("ptxlint.toml", "arch = 86"),
        ("z.ptx", &clean()),
        ("hopper/ptxlint.toml", "arch = 90\n[[kernel]]\nname = 'k'\nlaunch.block = 96"),
        ("hopper/k.ptx", &clean()),
    ]);
    let report = json(&folder, "report");
    let [inner, outer] = common::list(&report, "kernels") else { panic!("{report}") };
    assert_eq!([&inner["arch"], &outer["arch"]], ["sm_90", "sm_86"]);
    assert_eq!(inner["occupancy"]["threads_per_block"], 96);
    let saved = folder_with(&[("old.json", report.to_string())]);
    let diff = json(&folder, &format!("diff '{}/old.json' .", saved.path().display()));
    assert_eq!(diff["unchanged"], 2);
    assert_refused(run(&folder, "verify"), "different configurations");
}

#[test]
fn a_fault_in_a_deeper_one_fails_the_run_and_spares_the_rest() {
    let folder = folder_with(&[("k.ptx", &*faulty()), ("sub/ptxlint.toml", "devices = []")]);
    assert_eq!(faulty_files(&folder, ""), ["k.ptx"]);
    assert_refused(run(&folder, ""), "sub/ptxlint.toml:1:1: unknown key `devices`");
}

#[test]
fn one_baseline_and_one_header_serve_several_configurations() {
    let header = "__global__ void k() {}\ninline void go() { k<<<0, 1>>>(); }\n";
    let folder = folder_with(&[
        ("ptxlint.toml", "baseline = 'base.json'"),
        ("k.cuh", header),
        ("k.ptx", &faulty()),
        ("sub/ptxlint.toml", ""),
        ("sub/a.cu", "#include \"../k.cuh\"\nint main() { go(); }\n"),
    ]);
    assert_eq!(findings(&folder, "--no-baseline", "zero-launch-dim", &["file"]), ["k.cuh"]);
    assert_eq!(run(&folder, "--write-baseline base.json").status, 0);
    assert_eq!(read(&folder, "base.json").matches("zero-launch-dim").count(), 1);
    let ran = run(&folder, "");
    assert!(ran.status == 0 && !ran.stdout.contains("no longer fired"), "{}", ran.stdout);
    write(&folder, "sub/k.ptx", faulty());
    assert_eq!(faulty_files(&folder, ""), ["sub/k.ptx"]);
}
