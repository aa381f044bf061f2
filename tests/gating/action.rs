//! The scripts of the GitHub Action.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::common::{self, folder_with};
use crate::*;

fn script(name: &str, folder: &Path) -> Command {
    let mut command = Command::new(common::repo(".github/action").join(name));
    command.current_dir(folder);
    command
}

#[test]
fn each_flag_goes_to_the_commands_that_take_it() {
    let folder = folder_with(&[("old/k.ptx", clean()), ("my build/k.ptx", faulty())]);
    run(&folder, "'my build' --write-baseline 'my base.json'");
    for (args, status) in [
        ("--baseline 'my base.json' --statistics --arch 80", 0),
        ("--no-baseline --allow all --gate-estimates", 0),
        ("--allow all --fail-on stack-bytes --gate-estimates", 1),
        ("--allow=all --format=junit -o out.xml", 0),
    ] {
        write(&folder, "summary.md", "");
        let mut command = script("check.sh", folder.path());
        command.envs([
            ("PTXLINT", env!("CARGO_BIN_EXE_ptxlint")),
            ("PATHS", "my build\r\n"),
            ("ARGS", args),
            ("SARIF", "out.sarif"),
            ("DIFF_AGAINST", "old"),
            ("GITHUB_STEP_SUMMARY", "summary.md"),
        ]);
        let ran = common::finish(&mut command);
        assert_eq!(ran.status, status, "{args}: {}{}", ran.stdout, ran.stderr);
        assert!(read(&folder, "summary.md").contains("Compared 1 kernel"), "{args}");
    }
    assert!(read(&folder, "out.xml").contains("<testsuites"));
}

#[test]
fn the_build_is_apart_from_the_users_toolchain() {
    let recording = "#!/bin/sh\necho \"${0##*/} $1 in ${PWD##*/} with $RUSTUP_TOOLCHAIN$RUSTFLAGS\" >>\"$RUNNER_TEMP/calls\"\n";
    let needed = env!("CARGO_PKG_RUST_VERSION");
    let too_old = format!("rustup toolchain in temp with \ncargo install in temp with {needed}\n");
    for (version, calls) in
        [(&*format!("{needed}.0"), "cargo install in temp with \n"), ("1.70.0", &too_old)]
    {
        let folder = folder_with(&[
            ("bin/cargo", recording),
            ("bin/rustup", recording),
            ("bin/rustc", &format!("#!/bin/sh\necho rustc {version}\n")),
            ("temp/calls", ""),
            ("project/rust-toolchain.toml", "[toolchain]\nchannel = '1.60'"),
        ]);
        let bin = folder.path().join("bin");
        for tool in ["cargo", "rustup", "rustc"] {
            std::fs::set_permissions(bin.join(tool), PermissionsExt::from_mode(0o755)).unwrap();
        }
        let mut command = script("build.sh", &folder.path().join("project"));
        command.env("PATH", format!("{}:/usr/bin:/bin", bin.display()));
        command.env("RUNNER_TEMP", folder.path().join("temp"));
        command.envs([("RUSTUP_TOOLCHAIN", "1.60"), ("RUSTFLAGS", "-Dwarnings")]);
        assert_eq!(common::finish(&mut command).status, 0);
        assert_eq!(read(&folder, "temp/calls"), calls);
    }
    assert!(read(common::repo(""), "action.yml").contains("/.github/action/build.sh"));
}

#[test]
fn a_releases_wheel_is_taken_if_there_is_one() {
    let wheel = common::zipped(&[("ptxlint-1.data/scripts/ptxlint", "#!/bin/sh\n")]);
    let gh = "#!/bin/sh\n[ \"$3\" = v1 ] && cp released.whl \"$RUNNER_TEMP/ptxlint.whl\"\n";
    let folder = folder_with(&[("released.whl", wheel), ("bin/gh", gh.into())]);
    let bin = folder.path().join("bin");
    std::fs::set_permissions(bin.join("gh"), PermissionsExt::from_mode(0o755)).unwrap();
    if Command::new("unzip").arg("-v").output().is_err() {
        return common::skip("unzip is not on PATH");
    }
    for (release, found) in [("v1", true), ("main", false), ("", false)] {
        let mut command = script("wheel.sh", folder.path());
        command
            .env("PATH", format!("{}:/usr/bin:/bin", bin.display()))
            .env("RUNNER_TEMP", folder.path());
        command.envs([
            ("RUNNER_OS", "Linux"),
            ("RUNNER_ARCH", "X64"),
            ("REPOSITORY", "o/r"),
            ("RELEASE", release),
        ]);
        assert_eq!(common::finish(&mut command).stdout, format!("found={found}\n"));
    }
}
