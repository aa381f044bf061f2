//! Replays what real GPUs did: `verify` on corpus/hardware, and `run` on corpus/traces.

mod common;

use std::path::{Path, PathBuf};

use common::{list, repo};
use rayon::prelude::*;
use serde_json::Value;

fn rows(table: &str) -> Vec<Vec<String>> {
    let text = std::fs::read_to_string(repo(table)).unwrap();
    text.lines().skip(1).map(|row| row.split('\t').map(String::from).collect()).collect()
}

fn children(folder: &Path) -> Vec<PathBuf> {
    std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

/// Today's predictions beside a recording's observations.
fn verified(recording: &Path) -> Value {
    let inputs = if recording.ends_with("all.json") { "kernels" } else { "kernels/local.ptx" };
    let args = ["verify", inputs, "--replay", recording.to_str().unwrap()];
    let report = common::json(&repo("corpus/hardware"), &args);
    assert_eq!(list(&report, "unchecked"), [] as [Value; 0]);
    report
}

#[test]
fn every_prediction_agrees_with_every_recorded_gpu() {
    let recordings = children(&repo("corpus/hardware/results"));
    for recording in recordings.iter().flat_map(|card| children(card)) {
        for kernel in list(&verified(&recording), "kernels") {
            let is_made_to_fail = kernel["name"] == "follows_null" || kernel["name"] == "waits";
            let verdict = if is_made_to_fail { "inconclusive" } else { "agrees" };
            assert_eq!(kernel["verdict"], verdict, "{}: {kernel}", recording.display());
            // The heap takes memory too, and a stack limit that is set takes it beforehand.
            if let (Some(taken), true) = (
                kernel["observed"]["reserved_bytes"].as_u64(),
                kernel["file"] == "kernels/local.ptx",
            ) {
                let expected = kernel["estimated"]["reserved_bytes"]["value"].as_u64().unwrap();
                assert!(taken.abs_diff(expected) <= 4 << 20, "{kernel}");
            }
        }
    }
}

#[test]
fn the_h200_did_what_the_rules_are_built_on() {
    let rows = rows("corpus/hardware/expected.tsv");
    for recorded in rows.chunk_by(|a, b| a[0] == b[0]) {
        let report =
            verified(&repo(&format!("corpus/hardware/results/h200/{}.json", recorded[0][0])));
        for row in recorded {
            let kernel =
                list(&report, "kernels").iter().find(|kernel| kernel["name"] == *row[1]).unwrap();
            let observed = &kernel["observed"];
            let result = observed["error"].as_str().or(observed["outcome"].as_str()).unwrap();
            assert_eq!(result.trim_start_matches("CUDA_ERROR_"), row[2], "{row:?}");
            assert!(
                row[3] == "-" || list(kernel, "explained_by").contains(&row[3].as_str().into()),
                "{kernel}"
            );
        }
    }
}

#[test]
fn the_host_could_not_copy_from_the_device_heap() {
    let report = verified(&repo("corpus/hardware/results/h200/all.json"));
    let escapes =
        list(&report, "diagnostics").iter().filter(|found| found["rule"] == "device-heap-escape");
    let helps: Vec<&str> = escapes.map(|found| found["help"].as_str().unwrap()).collect();
    assert_eq!(helps.len(), 2);
    assert!(
        helps.iter().all(|help| help.contains("cuMemcpyDtoH of it gave CUDA_ERROR_INVALID_VALUE"))
    );
}

fn replayed(trace: &str) -> Value {
    let args = ["run", "--isolated", "--format", "json", "--replay", trace];
    let ran = common::run(&repo(""), &args);
    serde_json::from_str(&ran.stderr).expect(&ran.stderr)
}

/// The kinds of `finding` are in corpus/traces/README.md.
fn trace_fault(row: &[String]) -> Option<String> {
    let [name, source, _, finding] = row else { panic!("{row:?}") };
    let report = replayed(&format!("corpus/traces/results/{name}.jsonl"));
    let errors: Vec<_> =
        list(&report, "diagnostics").iter().filter(|d| d["severity"] == "error").collect();
    let fires = |rules: &str| {
        errors
            .iter()
            .any(|d| rules.split(',').any(|rule| d["rule"] == rule) && d["file"] == **source)
    };
    let unexplained = list(&report, "unexplained");
    let is_right = match finding.as_str() {
        "-" if name == "costly" => {
            errors.is_empty() && report["diagnostics"][0]["severity"] == "warning"
        }
        "-" if name == "training" => list(&report, "diagnostics").is_empty(),
        "-" => errors.is_empty() && (unexplained.is_empty() || name == "handled"),
        "candidates" => errors.is_empty() && list(&unexplained[0], "candidates").len() == 3,
        "passed" => errors.is_empty() && report["diagnostics"][0]["rule"] == "out-of-bounds",
        "silent" => list(&report, "diagnostics").is_empty() && unexplained.is_empty(),
        race if let Some(line) = race.strip_prefix("race:") => {
            matches!(list(&report, "diagnostics"), [it] if it["rule"] == "stream-race" && it["line"] == line.parse::<u64>().unwrap())
        }
        placed if let Some((rule, line)) = placed.split_once(':') => {
            let [error] = errors[..] else { return Some(format!("{name}: {report}")) };
            let place = if error["source"].is_null() { error } else { &error["source"] };
            error["rule"] == rule
                && place["file"] == **source
                && place["line"] == line.parse::<u64>().unwrap()
        }
        "listed" => errors.is_empty() && unexplained.first().is_some_and(|it| it["fatal"] == false),
        "gap" => list(&report, "unchecked").len() == 1,
        rules => rules.split(' ').all(fires) && unexplained.is_empty(),
    };
    (!is_right || report["summary"]["attached"] != true).then(|| format!("{name}: {report}"))
}

#[test]
fn recorded_programs_get_their_findings_and_no_others() {
    let rows = rows("corpus/traces/expected.tsv");
    let faults: Vec<String> = rows.par_iter().filter_map(|row| trace_fault(row)).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn a_trace_without_arguments_lists_its_fault_once() {
    for trace in children(&repo("corpus/traces/results/version1")) {
        let report = replayed(trace.to_str().unwrap());
        let [fault] = list(&report, "unexplained") else { panic!("{report}") };
        assert!(
            fault["fatal"] == true
                && list(&report, "diagnostics").iter().all(|it| it["severity"] != "error"),
            "{report}"
        );
    }
}
