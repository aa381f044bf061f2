use crate::common::folder_with;
use crate::*;

fn adopted(files: &[(&str, String)]) -> tempfile::TempDir {
    let folder = folder_with(files);
    assert_eq!(run(&folder, "--write-baseline base.json").status, 0);
    folder
}

fn new_findings(folder: impl AsRef<Path>, flags: &str) -> Vec<String> {
    findings(
        folder,
        &format!("--baseline base.json {flags}"),
        "local-memory-limit",
        &["file", "kernel"],
    )
}

#[test]
fn it_does_not_depend_on_the_checkout_or_the_lines() {
    let first = adopted(&[("build/k.ptx", faulty())]);
    let moved = module(&[kernel("other", "shared", 4), kernel("k$77", "local", TOO_DEEP)]);
    let second = folder_with(&[("build/k.ptx", moved)]);
    let root = second.path().display();
    run(&first, &format!("'{root}' --write-baseline '{root}/base.json'"));
    assert_eq!(read(&first, "base.json"), read(&second, "base.json"));
    let elsewhere = format!("--baseline '{}/base.json' --deny warnings", first.path().display());
    assert_eq!(run(second.path().join("build"), &elsewhere).status, 0);
}

#[test]
fn a_renamed_file_is_accepted_but_a_copy_is_new() {
    let folder = adopted(&[("k.ptx", faulty())]);
    write(&folder, "copy.ptx", faulty());
    write(&folder, "sub/k.ptx", faulty());
    assert_eq!(new_findings(&folder, ""), ["copy.ptx k", "sub/k.ptx k"]);
    assert_eq!(new_findings(&folder, "copy.ptx"), ["copy.ptx k"]);
    std::fs::remove_file(folder.path().join("k.ptx")).unwrap();
    assert_eq!(new_findings(&folder, "copy.ptx"), [""; 0]);
}

#[test]
fn a_figure_may_shrink_but_not_grow() {
    let folder = adopted(&[("k.ptx", faulty())]);
    for (bytes, count) in [(TOO_DEEP - 8, 0), (TOO_DEEP + 8, 1)] {
        write(&folder, "k.ptx", module(&[kernel("k", "local", bytes)]));
        assert_eq!(new_findings(&folder, "").len(), count);
    }
    assert!(
        run(&folder, "--baseline base.json --format concise").stdout.contains("600,000 → 600,008")
    );
}

#[test]
fn of_two_findings_alike_the_added_one_is_new() {
    let source =
        |launches: &str| format!("__global__ void k() {{}}\nint main() {{\n{launches}}}\n");
    let old = "k<<<1, dim3(1, 1, 100)>>>();\n";
    let folder = adopted(&[("k.cu", source(old))]);
    write(&folder, "k.cu", source(&format!("k<<<2, dim3(1, 1, 100)>>>();\n{old}")));
    assert_eq!(findings(&folder, "--baseline base.json", "block-dim-limit", &["line"]), ["3"]);
}

#[test]
fn writing_loses_nothing() {
    let folder = adopted(&[("k.ptx", faulty())]);
    let before = read(&folder, "base.json");
    assert_refused(run(&folder, "missing --write-baseline base.json"), "was not written");
    assert_refused(run(&folder, "--write-baseline k.ptx"), "not a baseline");
    assert_refused(run(&folder, "-o base.json"), "would overwrite");
    assert_eq!(run(&folder, "--baseline base.json --write-baseline base.json").status, 0);
    assert_eq!([read(&folder, "base.json"), read(&folder, "k.ptx")], [before, faulty()]);
}

#[test]
fn a_damaged_baseline_is_refused() {
    let folder = adopted(&[("k.ptx", faulty())]);
    let conflicted = read(&folder, "base.json").replace("    {", "<<<<<<< HEAD\n    {");
    for (text, cause) in
        [(&*conflicted, "damaged"), ("{}", "not a baseline"), ("", "not a baseline")]
    {
        write(&folder, "base.json", text);
        assert_refused(run(&folder, "--baseline base.json"), cause);
    }
}
