//! `ptxlint annotate` and the advice on speed, against Nsight Compute and nvdisasm.

mod common;

use common::{folder_with, json, launch_section, list, repo, run, table};
use rayon::prelude::*;
use serde_json::Value;

fn tuning(args: &[&str]) -> Value {
    json(&repo("corpus/tuning"), &[args, &["--isolated"]].concat())
}

/// On one line, whatever the terminal's width made of it.
fn shown(args: &[&str]) -> String {
    let ran = run(&repo("corpus/tuning"), &[args, &["--isolated"]].concat());
    ran.stdout.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn lines_of<'a>(report: &'a Value, kernel: &'a str) -> impl Iterator<Item = &'a Value> {
    list(report, "lines").iter().filter(move |line| line["kernel"] == kernel)
}

#[track_caller]
fn assert_says(text: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(text.contains(phrase), "{phrase:?} is not in {text}");
    }
}

#[test]
fn accesses_cost_what_was_measured() {
    let (launches, truth) =
        (table("corpus/accesses/launches.tsv"), table("corpus/accesses/truth.tsv"));
    let folder =
        folder_with(&[("ptxlint.toml", launches.iter().map(launch_section).collect::<String>())]);
    let config = folder.path().join("ptxlint.toml");
    let report =
        json(&repo("corpus/accesses"), &["annotate", "--config", config.to_str().unwrap(), "ptx"]);
    let misses = truth.par_iter().filter(|row| row["data_dependent"] == "0").filter_map(|row| {
        let number = |key: &str| row[key].parse::<f64>().unwrap();
        let line =
            lines_of(&report, &row["kernel"]).find(|line| line["line"] == number("line") as u64);
        let is_meant =
            |access: &&Value| access["space"] == row["space"] && access["kind"] == row["kind"];
        let access = line.and_then(|line| list(line, "accesses").iter().find(is_meant));
        let said =
            access.and_then(|access| Some(access["cost"].as_f64()? / access["ideal"].as_f64()?));
        let measured = number("cost") / number("ideal");
        said.is_none_or(|said| (said - measured).abs() > 0.1 * measured)
            .then(|| format!("{row:?}: {said:?}"))
    });
    assert_eq!(misses.collect::<Vec<_>>(), [""; 0]);
    assert!(truth.len() > 100);
    let scattered = lines_of(&report, "histogram_a").find(|line| line["line"] == 7).unwrap();
    assert!(
        list(scattered, "accesses").iter().any(|access| access["cost"].is_null()),
        "{scattered}"
    );
}

#[test]
fn peaks_and_spills_are_those_of_nvdisasm() {
    let (peaks, spills) = (table("corpus/tuning/peaks.tsv"), table("corpus/tuning/spills.tsv"));
    for arch in ["sm_75", "sm_90", "sm_120"] {
        let report = tuning(&["annotate", &format!("tuning.{arch}.cubin")]);
        for row in peaks.iter().filter(|row| row["arch"] == arch) {
            let peak = lines_of(&report, &row["kernel"]).find(|line| line["peak"] == true).unwrap();
            assert_eq!(peak["registers"].to_string(), row["peak"], "{row:?}");
        }
        for row in spills.iter().filter(|row| row["arch"] == arch) {
            let line = lines_of(&report, &row["kernel"])
                .find(|line| line["line"].as_u64() == row["line"].parse().ok());
            assert_eq!(line.unwrap()["spill_instructions"].to_string(), row["spills"], "{row:?}");
        }
    }
    assert!(peaks.len() == 21 && spills.len() > 10);
}

#[test]
fn each_slow_kernel_gets_the_advice_that_made_it_faster() {
    let advice =
        |kernel, block| shown(&["annotate", "tuning.fatbin", "--kernel", kernel, "--block", block]);
    assert_says(
        &advice("transpose_naive", "32,8"),
        &["line 8: A global store", "through a tile of shared memory"],
    );
    assert_says(
        &advice("transpose_tiled", "32,8"),
        &["from 32 to 33 elements", "tile[threadIdx.x][j];", "shared load 32/1"],
    );
    assert_says(
        &advice("reduce_strided", "512"),
        &["Give neighbouring threads neighbouring elements"],
    );
    assert_says(
        &advice("gemm_capped", "256"),
        &[
            "line 66: 87 of 169 spill instructions",
            "`__launch_bounds__(256, 2)`, which spills ~0 bytes",
            "42 from line 54",
        ],
    );
    for (kernel, block) in
        [("transpose_padded", "32,8"), ("reduce_adjacent", "512"), ("gemm_relaxed", "256")]
    {
        let text = advice(kernel, block);
        assert!(!text.contains("would do") && !text.contains("spill instructions"), "{text}");
    }
}

#[test]
fn a_spill_finding_names_the_lines_with_the_most() {
    let report = tuning(&["check", "tuning.sm_90.cubin"]);
    let [found] = list(&report, "diagnostics") else { panic!("{report}") };
    let lines: Vec<_> =
        list(found, "related").iter().map(|label| &label["source"]["line"]).collect();
    assert_eq!(lines, [66, 56, 54]);
}

#[test]
fn code_without_lines_is_shown_itself() {
    let text = shown(&["annotate", "../../rules/bank-conflict/bad.ptx"]);
    assert_says(&text, &["Build with `-lineinfo`", "~1 ~2 │ st.shared.u32 [%cell]"]);
    let text = shown(&["annotate", "../story/adopted.cubin"]);
    assert_says(&text, &["0x0000 1 1 │", "STL R1, R", "global load ?"]);
}

#[test]
fn what_ptxas_left_out_is_found_and_its_twin_is_not() {
    let found = |file| {
        let report = tuning(&["check", file]);
        let name = |found: &Value| {
            format!("{} {}", found["kernel"].as_str().unwrap(), found["rule"].as_str().unwrap())
        };
        list(&report, "diagnostics").iter().map(name).collect::<Vec<_>>()
    };
    assert_eq!(
        found("hopper.fatbin"),
        ["ignored setmaxnreg-ignored", "serialized wgmma-serialized"]
    );
    assert_eq!(found("hopper.cubin"), ["serialized wgmma-serialized"]);
}

#[test]
fn a_cubin_shows_its_use_of_dynamic_shared_memory() {
    let report = tuning(&[
        "report",
        "hopper.cubin",
        "tuning.sm_75.cubin",
        "tuning.sm_120.cubin",
        "--sort",
        "name",
    ]);
    let users =
        list(&report, "kernels").iter().filter(|kernel| kernel["uses_dynamic_shared"] == true);
    assert_eq!(users.map(|kernel| &kernel["name"]).collect::<Vec<_>>(), ["ignored", "traded"]);
}

#[test]
fn check_and_report_agree_on_the_launch() {
    let launched = |command, shared| {
        tuning(&[
            command,
            "tuning.sm_90.cubin",
            "--kernel",
            "gemm_relaxed",
            "--block",
            "128",
            "--shared",
            shared,
        ])
    };
    let occupancy = &launched("report", "64KiB")["kernels"][0]["occupancy"];
    assert_eq!(
        (&occupancy["percent"], &occupancy["limiter"]),
        (&19.into(), &"shared_memory".into())
    );
    assert_says(
        &launched("check", "64KiB").to_string(),
        &["19% occupancy in this launch, limited by 73,728 bytes"],
    );
    assert!(launched("report", "512KiB")["kernels"][0]["occupancy"].is_null());
}

#[test]
fn report_takes_the_hosts_launch() {
    let source = "__global__ void k() {}\nint main() { k<<<1, 96>>>(); }\n";
    let ptx = ".version 8.0\n.target sm_80\n.entry _Z1kv() { ret; }\n";
    let report =
        json(folder_with(&[("k.cu", source), ("k.ptx", ptx)]).path(), &["report", "--isolated"]);
    assert_eq!(report["kernels"][0]["occupancy"]["threads_per_block"], 96);
}
