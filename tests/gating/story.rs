//! The story of docs/ci.md, on nvcc's output. Each commit is built in a checkout of its own.

use crate::common::{self, folder_with};
use crate::*;

const CONFIG: &str = "baseline = \"ptxlint-baseline.json\"\n\n[rules]\nregister-spill = \"deny\"\n";

fn checkout(stage: &str, baseline: &str) -> tempfile::TempDir {
    let folder = folder_with(&[("ptxlint.toml", CONFIG), ("ptxlint-baseline.json", baseline)]);
    let cubin = std::fs::read(common::repo(&format!("corpus/story/{stage}.cubin"))).unwrap();
    write(&folder, "build/solver.cubin", cubin);
    folder
}

#[test]
fn a_project_with_spills_adopts_a_baseline_and_catches_the_next_one() {
    let main = checkout("adopted", "");
    assert_eq!(run(&main, "build --no-baseline").status, 1);
    assert_eq!(run(&main, "build --write-baseline ptxlint-baseline.json").status, 0);
    assert_eq!(run(&main, "build").status, 0);
    let baseline = read(&main, "ptxlint-baseline.json");
    let report = run(&main, "report build --format json").stdout;

    let unrelated = checkout("unrelated", &baseline);
    write(&unrelated, "main.json", &report);
    assert_eq!(run(&unrelated, "build").status, 0);
    assert_eq!(run(&unrelated, "diff main.json build --fail-on any").status, 0);

    for (stage, culprit, bystander, spills) in [
        ("new_spill", "smooth", "relax", "0 → 316"),
        ("more_spill", "relax", "smooth", "204 → 412"),
    ] {
        let branch = checkout(stage, &baseline);
        write(&branch, "main.json", &report);
        let [check, diff] =
            ["build", "diff main.json build --fail-on spill-bytes"].map(|line| run(&branch, line));
        for ran in [&check, &diff] {
            assert_eq!(ran.status, 1, "{}", ran.stdout);
            assert!(ran.stdout.contains(culprit), "{}", ran.stdout);
        }
        assert!(!check.stdout.contains(&format!("`{bystander}`")), "{}", check.stdout);
        assert!(
            diff.stdout.contains(spills) && !diff.stdout.contains(bystander),
            "{}",
            diff.stdout
        );
    }
}

/// These two files are never regenerated: they stand for what users have stored.
#[test]
fn files_stored_in_the_first_format_still_open() {
    let story = common::repo("corpus/story");
    for (line, status) in [
        ("adopted.cubin --deny register-spill", 1),
        ("adopted.cubin --deny register-spill --baseline baseline.v1.json", 0),
        ("diff report.v1.json adopted.cubin --fail-on any", 0),
        ("diff report.v1.json new_spill.cubin --fail-on spill-bytes", 1),
    ] {
        assert_eq!(run(&story, &format!("{line} --isolated")).status, status, "{line}");
    }
}
