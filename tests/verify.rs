//! `ptxlint verify` against a stand-in driver: the worker, its limits, and the verdicts.
#![cfg(target_os = "linux")]

mod common;
mod mock_cuda;

use std::path::Path;

use common::{Ran, folder_with, list};
use serde_json::Value;
use tempfile::TempDir;

fn module(target: &str, kernels: &[&str]) -> String {
    let entries = kernels.iter().map(|name| format!(".visible .entry {name}() {{ ret; }}\n"));
    format!(".version 8.6\n.target {target}\n.address_size 64\n{}", entries.collect::<String>())
}

fn project(kernels: &[&str]) -> TempDir {
    folder_with(&[("k.ptx", module("sm_90", kernels))])
}

fn verify(work: &Path, args: &[&str]) -> Ran {
    common::finish(mock_cuda::command(work).arg("verify").args(args))
}

/// The exit status, and each kernel's outcome and verdict.
fn results(work: &Path, args: &[&str]) -> (i32, Vec<String>) {
    let ran = verify(work, &[args, &["--format", "json"]].concat());
    let report: Value = serde_json::from_str(&ran.stdout).expect(&ran.stderr);
    let result =
        |kernel: &Value| format!("{} {}", kernel["observed"]["outcome"], kernel["verdict"]);
    (ran.status, list(&report, "kernels").iter().map(|k| result(k).replace('"', "")).collect())
}

#[test]
fn a_worker_is_reused_until_a_kernel_spoils_it() {
    let work = project(&["first", "prints", "faults", "second", "hangs", "third"]);
    let (status, found) = results(work.path(), &["k.ptx", "--timeout", "2"]);
    let done = "completed agrees";
    assert_eq!(found, [done, done, "faulted inconclusive", done, "timed-out inconclusive", done]);
    assert_eq!(status, 0);
    let workers = mock_cuda::started(work.path());
    assert_eq!(workers.len(), 3);
    assert!(!workers.into_iter().any(mock_cuda::is_running));
}

#[test]
fn a_refusal_gets_the_diagnostic_of_check() {
    let work = project(&["unfold"]);
    let args = ["k.ptx", "--block", "10,1,100"];
    assert_eq!(results(work.path(), &args), (1, vec!["launch-refused agrees".into()]));
    let checked = common::json(work.path(), &args);
    let message = checked["diagnostics"][0]["message"].as_str().unwrap();
    assert!(verify(work.path(), &args).stdout.contains(message), "{message}");
    assert_eq!(
        verify(work.path(), &[&args[..], &["--fail-on", "disagreement"]].concat()).status,
        0
    );
}

#[test]
fn what_the_rules_did_not_foresee_is_called_so() {
    let work = project(&["hungry", "unsupported", "crashes"]);
    let (status, found) =
        results(work.path(), &["k.ptx", "--block", "1024", "--fail-on=disagreement"]);
    let expected =
        ["launch-refused wrong-prediction", "launch-refused unexplained", "crashed unexplained"];
    assert_eq!((status, found), (1, expected.map(String::from).to_vec()));
    let shown = verify(work.path(), &["k.ptx", "--block", "1024"]).stdout;
    assert!(
        shown.contains("it uses 200 registers") && shown.contains("no rule explains"),
        "{shown}"
    );
    let launched = results(work.path(), &["k.ptx", "--kernel", "hungry", "--grid", "0"]);
    assert_eq!(launched, (1, vec!["completed wrong-prediction".into()]));
}

#[test]
fn a_fault_under_given_arguments_is_a_failure() {
    let work = project(&["faults"]);
    let configure = |args: &str| {
        let text = format!("[[kernel]]\nname = \"faults\"\nlaunch = {{ args = {args} }}\n");
        std::fs::write(work.path().join("ptxlint.toml"), text).unwrap();
    };
    configure("[]");
    assert_eq!(results(work.path(), &["k.ptx"]), (1, vec!["faulted unexplained".into()]));
    configure("[1]");
    let ran = verify(work.path(), &["k.ptx"]);
    assert!(
        ran.status == 2 && ran.stderr.contains("it has 1 value, the kernel 0"),
        "{}",
        ran.stderr
    );
}

#[test]
fn a_refused_module_is_shown_once_with_its_log() {
    let files =
        [("a.ptx", module("sm_100", &["one", "two"])), ("b.ptx", module("sm_90", &["three"]))];
    let work = folder_with(&files);
    let (_, found) = results(work.path(), &["."]);
    assert_eq!(found, ["load-refused agrees", "load-refused agrees", "completed agrees"]);
    let shown = verify(work.path(), &["."]).stdout;
    assert_eq!(
        ["arch-mismatch", "| the log."].map(|text| shown.matches(text).count()),
        [1, 1],
        "{shown}"
    );
}

#[test]
fn one_reservation_is_given_back_before_the_next() {
    let work = project(&["a_200000", "b_200000"]);
    let ran = verify(work.path(), &["k.ptx", "--format", "json", "--free-memory", "60GiB"]);
    let report: Value = serde_json::from_str(&ran.stdout).unwrap();
    for kernel in [&report["kernels"][0], &report["kernels"][1]] {
        assert_eq!(kernel["observed"]["free_bytes"], 60_u64 << 30);
        assert_eq!(kernel["observed"]["reserved_bytes"], (200_000_u64 - 1024) * 132 * 2048);
    }
    assert_eq!(mock_cuda::started(work.path()).len(), 1);
}

#[test]
fn no_worker_outlives_an_interrupted_run() {
    for signal in [libc::SIGTERM, libc::SIGKILL] {
        let work = project(&["hangs"]);
        let mut run =
            mock_cuda::command(work.path()).args(["verify", "--timeout=90"]).spawn().unwrap();
        mock_cuda::wait_until("the kernel runs", || work.path().join("hanging").exists());
        mock_cuda::signal(run.id(), signal);
        run.wait().unwrap();
        let worker = mock_cuda::started(work.path())[0];
        mock_cuda::wait_until("the worker ends", || !mock_cuda::is_running(worker));
    }
}

#[test]
fn a_saved_profile_serves_as_a_device() {
    let work = folder_with(&[(
        "local.ptx",
        std::fs::read(common::repo("corpus/hardware/kernels/local.ptx")).unwrap(),
    )]);
    assert_eq!(
        verify(work.path(), &["--save-device", "gpu.json", "--free-memory", "20GiB"]).status,
        0
    );
    let report = common::json(
        work.path(),
        &["local.ptx", "--device", "gpu.json", "--kernel", "frame_100000"],
    );
    let found = &report["diagnostics"]
        .as_array()
        .unwrap()
        .iter()
        .find(|d| d["severity"] == "error")
        .unwrap();
    assert!(found["message"].as_str().unwrap().contains("Mock GPU"), "{found}");
    assert!(
        verify(work.path(), &["--save-device", "local.ptx"]).stderr.contains("would overwrite")
    );
}

#[test]
fn what_cannot_be_verified_exits_with_2() {
    let work = folder_with(&[
        ("k.ptx", module("sm_90", &["k"])),
        ("k.cu", "__global__ void k() {}".into()),
    ]);
    let without_gpu =
        common::finish(mock_cuda::command(work.path()).env("MOCK_CUDA_NO_GPU", "1").arg("verify"));
    for (ran, cause) in [
        (without_gpu, "finds no GPU"),
        (verify(work.path(), &["--gpu", "3"]), "there is no GPU 3"),
        (verify(work.path(), &["--free-memory", "100GiB"]), "only 80 GiB is free"),
        (verify(work.path(), &["k.cu"]), "k.cu"),
        (verify(work.path(), &["k.ptx", "--kernel", "other"]), "matches `--kernel`"),
        (verify(work.path(), &["k.ptx", "--replay", "k.cu"]), "is not a report"),
    ] {
        assert!(ran.status == 2 && ran.stderr.contains(cause), "{cause}: {}", ran.stderr);
    }
}

#[test]
fn a_machine_without_a_driver_is_told_so() {
    let ran = common::run(project(&["k"]).path(), &["verify"]);
    if ran.status == 0 {
        return common::skip("this machine has a GPU");
    }
    assert!(ran.status == 2 && ran.stderr.contains("cannot verify"), "{}", ran.stderr);
}

#[test]
fn code_that_the_driver_would_link_again_is_not_called_refused() {
    let work = tempfile::tempdir().unwrap();
    let mut command = mock_cuda::command(work.path());
    let ran = common::finish(command.arg("verify").arg(common::repo("corpus/binaries/linked.elf")));
    assert!(ran.status == 2 && ran.stderr.contains("relocatable PTX"), "{}", ran.stderr);
}
