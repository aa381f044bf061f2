//! Text is quoted only from the repository or working folder, the named paths and `-I` folders.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use crate::common::{self, folder_with, list, run};
use crate::{HEADER, TOO_DEEP, module};

const SECRET: &str = "hunter2";

/// A project beside a private folder, for which `PRIVATE` stands in the files.
fn beside_private(files: &[(&str, &str)]) -> (tempfile::TempDir, PathBuf) {
    let top = tempfile::tempdir().unwrap();
    let private = top.path().join("private");
    for (name, text) in files {
        let path = top.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text.replace("PRIVATE", private.to_str().unwrap())).unwrap();
    }
    let project = top.path().join("project");
    std::fs::create_dir_all(&project).unwrap();
    (top, project)
}

/// PTX with a finding that was compiled from line 1 of `source`.
fn compiled_from(source: &str) -> String {
    let ptx = module(&[("k", TOO_DEEP)]).replace("ld.param", "\n.loc 1 1 1\nld.param");
    format!("{ptx}.file 1 \"{source}\"\n")
}

/// All that the formats show and a baseline stores.
fn everything(folder: &Path, args: &[&str]) -> String {
    let mut all = String::new();
    for more in [
        "--format human",
        "--format json",
        "--format sarif",
        "--format html",
        "--write-baseline b.json",
    ] {
        let command = if more.ends_with("html") { "report" } else { "check" };
        let ran = run(folder, &[&[command], args, &Vec::from_iter(more.split(' '))].concat());
        all += &(ran.stdout + &ran.stderr);
    }
    all += &std::fs::read_to_string(folder.join("b.json")).unwrap_or_default();
    std::fs::remove_file(folder.join("b.json")).ok();
    all
}

#[track_caller]
fn assert_private(folder: &Path, args: &[&str], shown: &str) {
    let all = everything(folder, args);
    assert!(!all.contains(SECRET), "{}", all.lines().find(|line| line.contains(SECRET)).unwrap());
    assert!(all.contains(shown), "no `{shown}` in {}", run(folder, args).stdout);
}

#[test]
fn a_file_directive_gives_a_private_files_path_and_line_alone() {
    for source in [
        "PRIVATE/key.txt",
        "../private/key.txt",
        "PRIVATE/key.cu",
        "link.cu",
        "door/key.txt",
        ".git/config",
        ".env",
    ] {
        let (_top, project) = beside_private(&[
            ("private/key.txt", SECRET),
            ("private/key.cu", SECRET),
            ("project/.git/config", SECRET),
            ("project/.env", SECRET),
            ("project/k.ptx", &compiled_from(source)),
        ]);
        symlink("../private/key.txt", project.join("link.cu")).unwrap();
        symlink("../private", project.join("door")).unwrap();
        assert_private(
            &project,
            &["k.ptx"],
            &format!("{}:1:1", source.trim_start_matches("PRIVATE")),
        );
    }
}

#[test]
fn a_line_table_does_the_same() {
    let cubin = std::fs::read(common::repo("corpus/binaries/features.sm_90.cubin")).unwrap();
    let (_top, project) = beside_private(&[("private/key.txt", &format!("{SECRET}\n").repeat(99))]);
    std::fs::write(project.join("app"), cubin).unwrap();
    symlink("../private/key.txt", project.join("features.cu")).unwrap();
    assert_private(&project, &["app"], "features.cu:");
}

#[test]
fn what_the_user_chose_is_quoted() {
    let (top, project) = beside_private(&[
        ("private/k.cu", SECRET),
        ("project/build/k.ptx", &compiled_from("PRIVATE/k.cu")),
    ]);
    for args in [
        &["build", "-I", "../private"][..],
        &["build", "../private/k.cu"],
        &["build", "../private"],
    ] {
        assert!(everything(&project, args).contains(SECRET), "{args:?}");
    }
    std::fs::write(project.join("ptxlint.toml"), "include-dirs = ['../private']").unwrap();
    assert_private(&project, &["build"], "k.cu:1:1");
    std::fs::create_dir(top.path().join(".git")).unwrap();
    assert!(everything(&project.join("build"), &[]).contains(SECRET));
    let elsewhere = folder_with(&[("notes.txt", "")]);
    assert!(everything(elsewhere.path(), &[project.to_str().unwrap()]).contains(SECRET));
}

#[test]
fn an_include_gives_away_no_words() {
    let (_top, project) = beside_private(&[
        ("private/key.txt", SECRET),
        (
            "private/key.h",
            &format!("#error {SECRET}\n#include \"{SECRET}.h\"\n{SECRET} {SECRET};\n"),
        ),
        (
            "project/name.ptx",
            &format!("{HEADER}.entry\n#include \"PRIVATE/key.txt\"\n() {{ ret; }}\n"),
        ),
        ("project/link.ptx", &format!("{HEADER}.entry\n#include \"link.h\"\n() {{ ret; }}\n")),
        ("project/error.ptx", &format!("{HEADER}#include \"PRIVATE/key.h\"\n")),
        ("project/a.cu", "#include \"PRIVATE/key.h\"\n"),
    ]);
    symlink("../private/key.txt", project.join("link.h")).unwrap();
    for (input, shown) in [
        ("name.ptx", "key.txt"),
        ("link.ptx", "link.h"),
        ("error.ptx", "key.h:1"),
        ("a.cu", "line 1"),
    ] {
        assert_private(&project, &[input], shown);
    }
}

#[test]
fn a_header_elsewhere_is_checked_but_not_quoted() {
    let header = format!(
        "__global__ void k() {{}}\ninline void go(int {SECRET}) {{ k<<<1, dim3(1, 1, {SECRET} * 2)>>>(); }}\n"
    );
    let (_top, project) = beside_private(&[
        ("private/go.cuh", &header),
        ("project/a.cu", "#include \"../private/go.cuh\"\nint main() { go(50); }\n"),
    ]);
    assert_private(&project, &[], "../private/go.cuh:2:");
    let report = common::json(&project, &[]);
    assert!(
        list(&report, "diagnostics")[0]["message"]
            .as_str()
            .unwrap()
            .starts_with("`k` cannot launch")
    );
}

#[test]
fn a_configuration_gives_away_no_file_that_it_names_or_links_to() {
    let (_top, project) = beside_private(&[
        ("private/key.toml", &format!("{SECRET} = 1")),
        ("private/key.json", &format!("[\"{SECRET}\"]")),
        ("project/a.cu", "__global__ void k() {}"),
    ]);
    for key in ["device", "compile-commands", "baseline"] {
        std::fs::write(project.join("ptxlint.toml"), format!("{key} = '../private/key.json'"))
            .unwrap();
        assert_private(&project, &[], "key.json");
    }
    std::fs::remove_file(project.join("ptxlint.toml")).unwrap();
    symlink("../private/key.toml", project.join("ptxlint.toml")).unwrap();
    assert_private(&project, &[], "ptxlint.toml:1:1");
    assert!(everything(&project, &["--config", "ptxlint.toml"]).contains(SECRET));
}
