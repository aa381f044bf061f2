//! A finding in a wheel or shared library stays the same from one release to the next.

use crate::common::{self, folder_with, zipped};
use crate::*;

const FLAGS: &str = "--device A100,T4 --deny warnings";

fn wheel_name(distribution: &str, version: &str) -> String {
    format!("dist/{distribution}-{version}-cp312-cp312-linux_x86_64.whl")
}

/// A wheel with one stage of `corpus/story` in each of these members.
fn wheel(stage: &str, members: &[&str]) -> Vec<u8> {
    let cubin = corpus(&format!("story/{stage}.cubin"));
    zipped(&members.iter().map(|name| (*name, &cubin)).collect::<Vec<_>>())
}

fn adopted() -> tempfile::TempDir {
    let members = ["pkg/libk.so.1.0", "pkg-1.0.data/k.cubin"];
    let folder = folder_with(&[(&wheel_name("pkg", "1.0"), wheel("adopted", &members))]);
    write(&folder, "lib/libk.so.1.0", corpus("story/adopted.cubin"));
    assert_eq!(run(&folder, &format!("{FLAGS} --write-baseline base.json")).status, 0);
    write(
        &folder,
        &wheel_name("pkg", "1.1"),
        wheel("adopted", &["pkg/libk.so.1.1", "pkg-1.1.data/k.cubin"]),
    );
    write(&folder, "lib/libk.so.1.1", corpus("story/adopted.cubin"));
    folder
}

fn status(folder: impl AsRef<Path>, paths: &str) -> i32 {
    run(folder, &format!("{paths} {FLAGS} --baseline base.json")).status
}

#[test]
fn the_next_release_is_accepted_beside_the_last_or_in_its_place() {
    let folder = adopted();
    for paths in [&wheel_name("pkg", "1.1"), "lib/libk.so.1.1", ""] {
        assert_eq!(status(&folder, paths), 0, "{paths}");
    }
    remove(&folder, &wheel_name("pkg", "1.0"));
    remove(&folder, "lib/libk.so.1.0");
    assert_eq!(status(&folder, ""), 0);
    let before = read(&folder, "base.json");
    run(&folder, &format!("{FLAGS} --write-baseline base.json"));
    assert_eq!(read(&folder, "base.json"), before.replace("1.0", "1.1"));
}

#[test]
fn what_is_worse_or_in_another_member_or_distribution_is_new() {
    let folder = adopted();
    remove(&folder, "dist");
    for (distribution, stage, members, new_in) in [
        ("pkg", "more_spill", &["pkg/libk.so.2"][..], "pkg/libk.so.2"),
        ("pkg", "adopted", &["pkg/libk.so.2", "pkg/libcopy.so"], "pkg/libcopy.so"),
        ("other", "adopted", &["pkg/libk.so.2"], "pkg/libk.so.2"),
    ] {
        let name = wheel_name(distribution, "2.0");
        write(&folder, &name, wheel(stage, members));
        let line = format!("{name} {FLAGS} --baseline base.json");
        assert_eq!(findings(&folder, &line, "register-spill", &["image"]), [new_in]);
    }
}

#[test]
fn fingerprints_outlast_a_release() {
    let folder = adopted();
    let prints = |version| {
        let line =
            format!("{} lib/libk.so.{version} {FLAGS} --format gitlab", wheel_name("pkg", version));
        let issues: serde_json::Value = serde_json::from_str(&run(&folder, &line).stdout).unwrap();
        let prints = issues.as_array().unwrap().iter().map(|it| it["fingerprint"].to_string());
        prints.collect::<std::collections::BTreeSet<_>>()
    };
    assert!(prints("1.0").len() > 3);
    assert_eq!(prints("1.0"), prints("1.1"));
}

/// `corpus/stored` is never regenerated: it stands for what users have stored.
#[test]
fn what_the_first_release_stored_still_matches() {
    let folder = adopted();
    write(&folder, "src/story.cu", corpus("stored/story.cu"));
    for name in ["baseline.v1.json", "report.v1.json", "unread.v1.json"] {
        write(&folder, name, corpus(&format!("stored/{name}")));
    }
    let is_accepted = |paths: &str| {
        let report = json(&folder, &format!("{paths} {FLAGS} --baseline baseline.v1.json"));
        common::list(&report, "diagnostics").is_empty() && report["summary"]["baselined"] != 0
    };
    let first = format!("src {} lib/libk.so.1.0", wheel_name("pkg", "1.0"));
    assert!(is_accepted(&first) && is_accepted("dist lib"));
    run(&folder, &format!("src {FLAGS} --write-baseline baseline.v1.json"));
    assert!(is_accepted(&first) && is_accepted("dist lib"));

    remove(&folder, &wheel_name("pkg", "1.0"));
    remove(&folder, "lib/libk.so.1.0");
    let gate = "--device A100,T4 --fail-on any,added,removed";
    assert_eq!(run(&folder, &format!("diff report.v1.json . {gate}")).status, 0);
    assert_refused(run(&folder, "diff unread.v1.json . --fail-on any"), "typo.ptx");
}
