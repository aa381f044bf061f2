//! Where each library of a wheel runs, and what a release did to that.

use serde_json::{Value, json};

use crate::common::{folder_with, list, zipped};
use crate::*;

/// `zstd.fatbin` has sm_80, sm_86, sm_90 and PTX for it; `escape.elf` the same without sm_86;
/// `linked.elf` sm_80 and its PTX; `stub.fatbin` sm_80 and sm_90.
fn wheel(members: &[(&str, &str)]) -> Vec<u8> {
    let content = |file| corpus(&format!("binaries/{file}"));
    zipped(&members.iter().map(|&(name, file)| (name, content(file))).collect::<Vec<_>>())
}

fn two_libraries() -> tempfile::TempDir {
    folder_with(&[(
        "p.whl",
        wheel(&[("p/libnew.so", "escape.elf"), ("p/libold.so", "stub.fatbin")]),
    )])
}

fn on<'a>(library: &'a Value, arch: &str) -> &'a Value {
    list(library, "archs").iter().find(|it| it["arch"] == arch).unwrap()
}

#[test]
fn each_library_is_judged_on_its_own() {
    let report = json(two_libraries(), "support p.whl");
    let [new, old] = list(&report, "libraries") else { panic!("{report}") };
    assert_eq!(
        json!([new["member"], new["host"], new["toolkit"]]),
        json!(["p/libnew.so", "x86-64", "13.0"])
    );
    assert_eq!(
        *on(new, "sm_86"),
        json!({"arch": "sm_86", "runs": "cubin", "min_driver": 580, "reason": null})
    );
    let runs = |arch| json!([on(new, arch)["runs"], on(old, arch)["runs"]]);
    assert_eq!(runs("sm_75"), json!(["no", "no"]));
    assert_eq!(runs("sm_120"), json!(["ptx", "no"]));
    assert_eq!(runs("sm_87"), json!(["no", "unsure"]));

    let refused = findings(two_libraries(), "p.whl --arch 120", "arch-mismatch", &["image"]);
    assert_eq!(refused, ["p/libold.so"]);
    assert_eq!(run(two_libraries(), "p.whl --arch 120 --exclude 'libold*'").status, 0);
}

#[test]
fn a_library_with_a_module_left_behind_runs_in_part() {
    let report = json(common::repo("corpus/binaries"), "support scale.a --isolated");
    let library = &report["libraries"][0];
    assert_eq!(json!([library["member"], on(library, "sm_90")["runs"]]), json!([null, "partly"]));
}

#[test]
fn a_stub_is_pointed_out() {
    let shown = run(two_libraries(), "support p.whl --arch 80,90 --format markdown").stdout;
    assert!(shown.contains("| libold.so | 13.0 | native\\* 580 | native 580 |"), "{shown}");
    assert!(shown.contains("and real on other GPUs: 1 kernel, `cluster_sum`"), "{shown}");
}

#[test]
fn ci_fails_when_a_required_gpu_is_lost() {
    let folder = two_libraries();
    for (section, status) in [
        ("name = 'lib*.so'\ndevice = ['A100', 'H100']", 0),
        ("name = 'lib*.so'\narch = 120", 1),
        ("name = 'lib*.so'\narch = 120\nany = true", 0),
        ("name = 'libnew.so'\narch = 120\nnative = true", 1),
        ("name = 'libnew.so'\narch = 90\ndriver = 535", 1),
        ("name = 'libgone.so'\narch = 90", 1),
        ("name = 'libnew.so'", 2),
    ] {
        write(&folder, "ptxlint.toml", format!("[[library]]\n{section}\n"));
        for command in ["check", "support"] {
            assert_eq!(
                run(&folder, &format!("{command} p.whl")).status,
                status,
                "{command}: {section}"
            );
        }
    }
}

fn releases() -> tempfile::TempDir {
    folder_with(&[
        ("p-1.0-py3-none-any.whl", wheel(&[("p/a.so", "escape.elf"), ("p/b.so", "escape.elf")])),
        (
            "p-1.1-py3-none-any.whl",
            wheel(&[("p/a.so", "linked.elf"), ("p/b.so", "escape.elf"), ("p/c.so", "escape.elf")]),
        ),
    ])
}

const RELEASES: &str = "p-1.0-py3-none-any.whl p-1.1-py3-none-any.whl";

#[test]
fn a_diff_leads_with_libraries_and_architectures() {
    let folder = releases();
    let shown = run(&folder, &format!("diff {RELEASES}")).stdout;
    assert!(shown.starts_with("Added 1 library\n  c.so: "), "{shown}");
    for part in ["a.so\n  Dropped sm_90", "must now compile PTX on sm_90.", "Device code: "] {
        assert!(shown.contains(part), "no {part:?} in\n{shown}");
    }
    let diff = json(&folder, &format!("diff {RELEASES}"));
    for row in list(&diff, "changed") {
        assert_eq!(row["old"]["arch"], row["new"]["arch"]);
        assert!(row["old"]["image"].as_str().unwrap().starts_with("p/a.so"), "{row}");
    }
    assert!(list(&diff, "removed").iter().all(|row| row["cause"] == "arch"), "{diff}");

    let saved = run(&folder, "report p-1.0-py3-none-any.whl --format json").stdout;
    write(&folder, "old.json", saved);
    assert_eq!(run(&folder, "diff old.json p-1.1-py3-none-any.whl").stdout, shown);
}

#[test]
fn sizes_keep_releases_apart() {
    let report = json(releases(), &format!("report {RELEASES} --sizes arch --top 1"));
    let named: Vec<_> =
        list(&report, "sizes").iter().map(|row| row["release"].as_str().unwrap()).collect();
    assert_eq!(named.join(" "), RELEASES);
    assert_eq!(
        json(releases(), "report p-1.0-py3-none-any.whl --sizes arch")["sizes"][0]["release"],
        Value::Null
    );
}
