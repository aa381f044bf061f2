//! `ptxlint run` with the real tracer in a program that calls a stand-in driver.
#![cfg(all(target_os = "linux", target_env = "gnu"))]

mod common;
mod mock_cuda;

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Stdio};

use common::list;
use serde_json::Value;

fn tracing(work: &Path, flags: &[&str]) -> Command {
    let mut command = mock_cuda::command(work);
    command.env("TMPDIR", work).env("PROGRAM", mock_cuda::folder().join("program"));
    command.arg("run").arg("--cupti").arg(mock_cuda::folder().join("cupti")).args(flags).arg("--");
    command
}

fn program(work: &Path, flags: &[&str], steps: &str) -> Command {
    let mut command = tracing(work, flags);
    command.arg(mock_cuda::folder().join("program")).args(steps.split(' '));
    command
}

/// The report on a shell command, in which `$PROGRAM` is the program.
fn report(script: &str) -> Value {
    let work = tempfile::tempdir().unwrap();
    let mut command = tracing(work.path(), &["--format", "json", "--output", "report.json"]);
    command.args(["sh", "-c", script]).output().unwrap();
    serde_json::from_slice(&std::fs::read(work.path().join("report.json")).unwrap()).unwrap()
}

fn line_of(mark: &str) -> usize {
    include_str!("mock_cuda/program.rs").lines().position(|line| line.ends_with(mark)).unwrap() + 1
}

#[test]
fn a_refused_call_is_explained_at_its_line() {
    for (steps, rule, says, mark) in [
        ("launch deep", "block-dim-limit", "z is 100, the limit is 64", "// the launch"),
        ("huge", "local-memory-reservation", "Mock GPU", "// the launch"),
        ("allocate free free", "invalid-free", "0x10000000000", "// the free"),
    ] {
        let report = report(&format!("\"$PROGRAM\" {steps}"));
        let [found] = list(&report, "diagnostics") else { panic!("{report}") };
        assert!(found["rule"] == rule && found["severity"] == "error", "{found}");
        assert!(found["message"].as_str().unwrap().contains(says), "{found}");
        assert!(found["file"].as_str().unwrap().ends_with("program.rs"), "{found}");
        assert_eq!(found["line"], line_of(mark));
    }
}

#[test]
fn threads_and_child_processes_are_counted() {
    let report = report(r#""$PROGRAM" threads & "$PROGRAM" launch costly; wait"#);
    assert_eq!(report["summary"]["processes"], 2);
    assert_eq!(report["kernels"][0]["launches"], 1_000_001);
    let [warning] = list(&report, "diagnostics") else { panic!("{report}") };
    assert!(warning["rule"] == "local-memory-reservation" && warning["severity"] == "warning");
}

#[test]
fn repeated_and_handled_failures_do_not_drown_the_report() {
    let report = report(r#""$PROGRAM" storm exhaust exhaust"#);
    assert_eq!(list(&report, "diagnostics").len(), 1);
    assert_eq!(report["summary"]["failed_calls"], 5002);
    let [refusal] = list(&report, "unexplained") else { panic!("{report}") };
    assert!(refusal["error"] == "CUDA_ERROR_OUT_OF_MEMORY" && refusal["count"] == 2, "{refusal}");
}

/// `call error` of each failure that no rule explains.
fn unexplained(steps: &str) -> Vec<String> {
    let report = report(&format!("\"$PROGRAM\" {steps}"));
    assert_eq!(list(&report, "unchecked"), [] as [Value; 0]);
    let describe = |it: &Value| format!("{} {}", it["call"], it["error"]).replace('"', "");
    let listed: Vec<String> = list(&report, "unexplained").iter().map(describe).collect();
    assert_eq!(report["summary"]["failed_calls"], listed.len(), "{report}");
    listed
}

#[test]
fn the_failure_of_any_call_is_seen_once() {
    for (steps, expected) in [
        ("cuStreamQuery=700", "cuStreamQuery CUDA_ERROR_ILLEGAL_ADDRESS"),
        ("cuModuleGetFunction=500", "cuModuleGetFunction CUDA_ERROR_NOT_FOUND"),
        ("cuGraph=901", "cuGraphInstantiateWithParams CUDA_ERROR_STREAM_CAPTURE_INVALIDATED"),
        ("cuCtxPush=201", "cuCtxPushCurrent CUDA_ERROR_INVALID_CONTEXT"),
        (
            "cudaEventQuery=400 cudaGetLastError=400",
            "cudaEventQuery cudaErrorInvalidResourceHandle",
        ),
        ("cudaGetLastError=98", "cudaGetLastError cudaErrorInvalidDeviceFunction"),
        // The tracer's own question about the pointer fails too.
        ("cuMemFree=3", "cuMemFree CUDA_ERROR_NOT_INITIALIZED"),
    ] {
        assert_eq!(unexplained(steps), [expected], "{steps}");
    }
    let report = report(r#""$PROGRAM" cuModuleGetFunction=500"#);
    assert_eq!(report["unexplained"][0]["detail"], "`absent`");
}

#[test]
fn an_answer_is_no_failure() {
    let steps = "cuStreamQuery=600 cudaEventQuery=600 cudaGetLastError=600 cuPointerGetAttribute=1";
    assert_eq!(unexplained(steps), [""; 0]);
}

#[test]
fn a_fatal_error_is_never_taken_for_a_handled_one() {
    let work = tempfile::tempdir().unwrap();
    for status in [214, 220, 226, 700, 721, 810, 911] {
        let steps = format!("cuStreamQuery={status} cuCtxPush={status}");
        let ran = common::finish(&mut program(work.path(), &["--fail-on-findings"], &steps));
        assert_eq!(ran.status, 1, "{}", ran.stderr);
        assert!(ran.stderr.contains("2 failed calls and 1 fatal error"), "{}", ran.stderr);
        assert!(!ran.stderr.contains("handled"), "{}", ran.stderr);
    }
}

#[test]
fn a_run_that_was_traced_in_part_is_not_called_clean() {
    let work = tempfile::tempdir().unwrap();
    for (script, cause) in [
        (r#""$PROGRAM" launch give-up deep"#, "CUPTI gave up with error 8: out of memory"),
        (r#""$PROGRAM" launch finalize deep"#, "CUPTI was shut down"),
        (r#"MOCK_CUDA_DRIVER_CALLS_ONLY=1 "$PROGRAM" launch"#, "such as cudaEventQuery"),
        (r#""$PROGRAM" launch; MOCK_CUDA_PROFILER=1 "$PROGRAM" deep"#, "another tool"),
    ] {
        let mut command = tracing(work.path(), &["--fail-on-findings", "--save-trace", "saved"]);
        let ran = common::finish(command.args(["sh", "-c", script]));
        assert!(ran.status == 2 && ran.stderr.contains(cause), "{}", ran.stderr);
        assert!(!ran.stderr.contains("no failed call"), "{}", ran.stderr);
        assert_eq!(common::run(work.path(), &["run", "--replay", "saved"]).stderr, ran.stderr);
    }
}

#[test]
fn findings_and_counts_survive_an_abort() {
    let work = tempfile::tempdir().unwrap();
    let output = program(work.path(), &[], "launch launch deep abort").output().unwrap();
    assert_eq!(output.status.signal(), Some(libc::SIGABRT));
    let shown = String::from_utf8_lossy(&output.stderr);
    assert!(shown.contains("z is 100") && shown.contains("2 launches of 1 kernel"), "{shown}");
    let is_ours =
        |entry: std::fs::DirEntry| entry.file_name().to_string_lossy().starts_with("ptxlint-");
    assert!(!std::fs::read_dir(work.path()).unwrap().flatten().any(is_ours));
}

#[test]
fn a_finding_appears_while_the_program_runs_and_streams_pass_through() {
    let work = tempfile::tempdir().unwrap();
    let mut command = program(work.path(), &[], "deep read");
    let mut run = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(run.stderr.take().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().contains("z is 100")));
    run.stdin.take().unwrap().write_all(b"in and out").unwrap();
    let output = run.wait_with_output().unwrap();
    assert_eq!((output.status.code(), &output.stdout[..]), (Some(0), &b"in and out"[..]));
}

#[test]
fn the_exit_status_is_the_programs_unless_findings_should_fail() {
    let work = tempfile::tempdir().unwrap();
    let status = |flags: &[&str], script: &str| {
        common::finish(tracing(work.path(), flags).args(["sh", "-c", script])).status
    };
    let strict = ["--fail-on-findings"];
    assert_eq!(status(&[], r#""$PROGRAM" deep"#), 0);
    assert_eq!(status(&strict, r#""$PROGRAM" deep"#), 1);
    assert_eq!(status(&strict, r#""$PROGRAM" deep; exit 7"#), 7);
    assert_eq!(status(&strict, r#""$PROGRAM" launch exhaust"#), 0);
    assert_eq!(status(&[strict[0], "--allow", "block-dim-limit"], r#""$PROGRAM" deep"#), 0);
    assert_eq!(status(&strict, "true"), 2);
    assert_eq!(common::finish(tracing(work.path(), &[]).arg("./missing")).status, 127);
}

#[test]
fn a_signal_to_ptxlint_reaches_the_program() {
    let work = tempfile::tempdir().unwrap();
    let script = "trap 'exit 9' TERM; touch ready; for _ in $(seq 600); do sleep 0.1; done";
    let mut run =
        tracing(work.path(), &[]).args(["sh", "-c", script]).stderr(Stdio::null()).spawn().unwrap();
    mock_cuda::wait_until("the program runs", || work.path().join("ready").exists());
    mock_cuda::signal(run.id(), libc::SIGTERM);
    assert_eq!(run.wait().unwrap().code(), Some(9));
}

#[test]
fn a_run_that_was_not_traced_is_not_called_clean() {
    for (script, cause) in
        [("true", "never attached"), (r#"MOCK_CUDA_PROFILER=1 "$PROGRAM" deep"#, "another tool")]
    {
        let report = report(script);
        assert_eq!(report["summary"]["attached"], false);
        assert!(report["unchecked"][0]["reason"].as_str().unwrap().contains(cause), "{report}");
    }
    let report = report(r#"PTXLINT_CUPTI= PTXLINT_TRACE_CUPTI_FOUND= "$PROGRAM" deep"#);
    match report["unchecked"][0]["reason"].as_str() {
        Some(reason) => assert!(reason.contains("pip install nvidia-cuda-cupti"), "{reason}"),
        None => common::skip("CUPTI is installed for all programs"),
    }
}

#[test]
fn a_saved_trace_replays_to_the_same_report() {
    let work = tempfile::tempdir().unwrap();
    let steps = "launch costly deep allocate free free";
    let live = common::finish(&mut program(work.path(), &["--save-trace", "saved"], steps));
    assert_eq!(common::run(work.path(), &["run", "--replay", "saved"]).stderr, live.stderr);
    let saved = std::fs::read_to_string(work.path().join("saved")).unwrap();
    let marked = format!("\u{feff}{}", saved.replace('\n', "\r\n"));
    for bytes in [marked.encode_utf16().flat_map(u16::to_le_bytes).collect(), marked.into_bytes()] {
        std::fs::write(work.path().join("copy"), bytes).unwrap();
        assert_eq!(common::run(work.path(), &["run", "--replay", "copy"]).stderr, live.stderr);
    }
    for (text, cause) in [
        (&saved[..saved.rfind("{\"ending").unwrap()], "cut short"),
        (&saved[..100], "is damaged"),
        ("", "not a trace"),
        ("{\"ptxlint_trace\":2}", "newer ptxlint"),
    ] {
        std::fs::write(work.path().join("bad"), text).unwrap();
        let ran = common::run(work.path(), &["run", "--replay", "bad"]);
        assert!(ran.status == 2 && ran.stderr.contains(cause), "{cause}: {}", ran.stderr);
    }
    let refused = common::finish(&mut program(work.path(), &["--save-trace", "started"], "launch"));
    assert!(refused.stderr.contains("would overwrite"), "{}", refused.stderr);
}

#[test]
fn a_program_that_does_not_start_leaves_the_earlier_report() {
    let work = common::folder_with(&[("report.json", "{}")]);
    let mut command = tracing(work.path(), &["--format", "json", "--output", "report.json"]);
    assert!(!command.arg("./typo").output().unwrap().status.success());
    assert_eq!(std::fs::read(work.path().join("report.json")).unwrap(), b"{}");
}
