use crate::common::{self, folder_with};
use crate::*;

fn shared(kernels: &[(&str, u64)]) -> String {
    module(&kernels.iter().map(|&(name, bytes)| kernel(name, "shared", bytes)).collect::<Vec<_>>())
}

fn names(diff: &serde_json::Value, key: &str) -> Vec<String> {
    common::list(diff, key)
        .iter()
        .map(|kernel| kernel["name"].as_str().unwrap().to_owned())
        .collect()
}

fn builds() -> tempfile::TempDir {
    folder_with(&[
        (
            "old/k.ptx",
            shared(&[("less", 900), ("more", 100), ("most", 100), ("same", 8), ("gone", 8)]),
        ),
        (
            "new/k.ptx",
            shared(&[("less", 800), ("more", 200), ("most", 900), ("same", 8), ("fresh", 8)]),
        ),
    ])
}

#[test]
fn changes_are_listed_worst_first() {
    let diff = json(builds(), "diff old new");
    assert_eq!(names(&diff, "changed"), ["most", "more", "less"]);
    assert_eq!([names(&diff, "added"), names(&diff, "removed")], [["fresh"], ["gone"]]);
    assert_eq!(diff["unchanged"], 1);
}

#[test]
fn only_what_is_named_fails() {
    let folder = builds();
    for (flags, status) in [
        ("", 0),
        ("--fail-on shared-bytes", 1),
        ("--fail-on shared=800", 0),
        ("--fail-on shared=799", 1),
        ("--fail-on shared=100% --kernel more", 0),
        ("--fail-on registers,spills", 0),
        ("--fail-on removed", 1),
        ("--fail-on added --kernel fresh", 1),
        ("--fail-on registrs", 2),
        ("--kernel nothing", 2),
    ] {
        assert_eq!(run(&folder, &format!("diff old new {flags}")).status, status, "{flags}");
    }
}

#[test]
fn a_saved_report_stands_for_its_build() {
    let folder = builds();
    let saved = run(&folder, "report old --format json").stdout;
    write(
        &folder,
        "old.json",
        format!("\u{feff}{saved}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
    );
    let live = run(&folder, "diff old new").stdout;
    assert_eq!(run(&folder, "diff old.json new").stdout, live);
    for piped in ["old.json", "old/k.ptx"] {
        let input = std::fs::File::open(folder.path().join(piped)).unwrap();
        let ran =
            common::finish(common::command(folder.path()).args(["diff", "-", "new"]).stdin(input));
        assert_eq!(ran.stdout.lines().last(), live.lines().last());
    }
    for (text, cause) in [
        (&saved[..saved.len() / 2], "damaged report"),
        (&run(&folder, "old --format json").stdout, "lists no kernels"),
        ("{\"schema\": 2}", "schema 2"),
    ] {
        write(&folder, "old.json", text);
        assert_refused(run(&folder, "diff old.json new"), cause);
    }
}

#[test]
fn kernels_of_one_name_are_paired_by_their_files() {
    let [small, large] = [8, 800].map(|bytes| shared(&[("k", bytes)]));
    let folder = folder_with(&[
        ("old/b/k.ptx", &small),
        ("old/c/k.ptx", &large),
        ("new/a/k.ptx", &large),
        ("new/b/k.ptx", &small),
        ("new/c/k.ptx", &large),
    ]);
    let diff = json(&folder, "diff old new");
    assert_eq!((&diff["unchanged"], &diff["added"][0]["file"]), (&2.into(), &"new/a/k.ptx".into()));
}

#[test]
fn an_estimate_against_an_exact_figure_is_no_regression() {
    let folder = folder_with(&[("k.ptx", shared(&[("_Z6smoothPfi", 64)]))]);
    std::fs::copy(common::repo("corpus/story/new_spill.cubin"), folder.path().join("k.cubin"))
        .unwrap();
    let ran =
        run(&folder, "diff k.ptx k.cubin --kernel smooth --fail-on registers --gate-estimates");
    assert!(ran.status == 0 && ran.stdout.contains("not compared"), "{}", ran.stdout);
}

#[test]
fn markdown_keeps_names_as_text_and_fits_a_comment() {
    let many = |bytes| {
        module(&(0..900).map(|n| kernel(&format!("k{n}"), "shared", bytes)).collect::<Vec<_>>())
    };
    let folder = folder_with(&[("old.ptx", many(8)), ("<b>|@team.ptx", many(16))]);
    let comment = run(&folder, "diff old.ptx '<b>|@team.ptx' --format markdown").stdout;
    assert!(comment.len() < 65_536 && comment.ends_with(" more.\n"));
    assert!(!comment.contains("<b>") && !comment.contains("@team"));
}

#[test]
fn a_file_that_can_no_longer_be_read_does_not_pass_the_gate() {
    let folder = builds();
    write(&folder, "new/k.ptx", b"\0\0\x01");
    write(&folder, "new/other.ptx", clean());
    assert_eq!(run(&folder, "diff old new").status, 0);
    assert_eq!(run(&folder, "diff old new --deny unchecked").status, 1);
    assert_refused(
        run(&folder, "diff old new --fail-on any"),
        "cannot judge the kernels of new/k.ptx",
    );
}

#[test]
fn a_gate_does_not_pass_on_a_side_that_was_not_read() {
    let folder = builds();
    let text = read(&folder, "new/k.ptx");
    write(&folder, "damaged/k.ptx", b"\0\0\x01");
    write(&folder, "damaged/other.ptx", clean());
    write(&folder, "cut/k.ptx", &text[..text.len() / 2]);
    write(&folder, "unbuilt/notes.txt", "");
    write(&folder, "src/a.ptx", clean());
    let save = |name, paths| {
        write(&folder, name, run(&folder, &format!("report {paths} --format json")).stdout)
    };
    save("none.json", "typo.ptx");
    save("some.json", "src typo.ptx");
    save("damaged.json", "damaged");
    save("unbuilt.json", "src unbuilt");
    for side in ["none.json", "some.json", "damaged.json", "unbuilt.json", "damaged", "cut"] {
        for sides in [format!("{side} new"), format!("new {side}")] {
            assert_refused(run(&folder, &format!("diff {sides} --fail-on any")), "cannot judge");
            assert_eq!(run(&folder, &format!("diff {sides}")).status, 0, "{sides}");
        }
    }
    // What neither side can read hides no change.
    write(&folder, "damaged/more.ptx", shared(&[("more", 8)]));
    assert_eq!(run(&folder, "diff damaged.json damaged --fail-on any").status, 0);
}

#[test]
fn architectures_are_compared_only_on_request() {
    let [old, new] = [8, 800].map(|bytes| shared(&[("k", bytes)]));
    let folder = folder_with(&[("old.ptx", old), ("new.ptx", new.replace("sm_80", "sm_90"))]);
    let diff = json(&folder, "diff old.ptx new.ptx");
    assert_eq!((names(&diff, "changed").len(), &diff["added"][0]["cause"]), (0, &"arch".into()));
    assert_refused(run(&folder, "diff old.ptx new.ptx --fail-on shared"), "--across-archs");
    assert_eq!(run(&folder, "diff old.ptx new.ptx --fail-on shared --across-archs").status, 1);
}

#[test]
fn an_instance_is_followed_to_its_new_argument() {
    let folder = folder_with(&[
        ("old.ptx", shared(&[("_Z4tileIfLi64EEvPT_", 256), ("_Z4tileIdLi64EEvPT_", 512)])),
        ("new.ptx", shared(&[("_Z4tileIdLi128EEvPT_", 1024), ("_Z4tileIfLi128EEvPT_", 512)])),
    ]);
    let shown = run(&folder, "diff old.ptx new.ptx").stdout;
    let row = shown.lines().find(|row| row.contains("tile<float, 64> → <float, 128>"));
    assert!(row.is_some_and(|row| row.contains("256 → 512")), "{shown}");
    assert_eq!(run(&folder, "diff old.ptx new.ptx --fail-on removed").status, 1);
}

#[test]
fn many_instances_make_one_row() {
    let build = |bytes: u64| {
        let instance = |n: u64| kernel(&format!("_Z4tileILi{n}EEvPf"), "shared", bytes * n);
        module(&(1..=30).map(instance).collect::<Vec<_>>())
    };
    let folder = folder_with(&[("old.ptx", build(4)), ("new.ptx", build(8))]);
    let rows = |flags: &str| -> Vec<String> {
        let shown = run(&folder, &format!("diff old.ptx new.ptx {flags}")).stdout;
        shown.lines().filter(|row| row.starts_with("worse")).map(str::to_owned).collect()
    };
    assert!(matches!(&rows("")[..], [row] if row.contains("tile<30>") && row.contains(" 29 ")));
    assert_eq!(rows("--format concise").len(), 30);
}

#[test]
fn a_gate_tells_new_kernels_from_those_that_grew() {
    let folder = folder_with(&[
        ("old/a.cubin", corpus("story/adopted.cubin")),
        ("new/a.cubin", corpus("story/adopted.cubin")),
        ("new/b.cubin", corpus("binaries/features.sm_80.cubin")),
    ]);
    let ran = run(&folder, "diff old new --fail-on spills");
    assert!(ran.status == 1 && ran.stdout.contains("new kernel"), "{}", ran.stdout);
    assert_eq!(run(&folder, "diff old new --fail-on spills --growth-only").status, 0);
    write(&folder, "new/a.cubin", corpus("story/more_spill.cubin"));
    assert_eq!(run(&folder, "diff old new --fail-on spills --growth-only").status, 1);
}
