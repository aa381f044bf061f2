//! The rules on threads, from PTX: the programs of `corpus/threads`, and how launches are chosen.

mod common;

use common::{Row, folder_with, json, launch_section, list, repo, run, table};
use rayon::prelude::*;
use serde_json::Value;

/// Advice on speed can be true of a correct program.
const ADVICE: [&str; 5] =
    ["bank-conflict", "uncoalesced-access", "low-occupancy", "register-spill", "local-array"];

fn faults(report: &Value) -> Vec<&Value> {
    let is_fault = |found: &&Value| !ADVICE.iter().any(|rule| found["rule"] == *rule);
    list(report, "diagnostics").iter().filter(is_fault).collect()
}

fn launched(launch: &Row) -> Value {
    let folder = folder_with(&[("ptxlint.toml", launch_section(launch))]);
    let config = folder.path().join("ptxlint.toml");
    let ptx = format!("ptx/{}", launch["file"].replace(".cu", ".ptx"));
    json(&repo("corpus/threads"), &["check", "--config", config.to_str().unwrap(), &ptx])
}

#[test]
fn each_faulty_program_gets_one_finding_and_its_twin_none() {
    let (cases, launches) =
        (table("corpus/threads/cases.tsv"), table("corpus/threads/launches.tsv"));
    let misses = launches.par_iter().filter_map(|launch| {
        let (file, report) = (&launch["file"], launched(launch));
        let found = faults(&report);
        let is_right = match cases.iter().find(|case| *file == format!("{}.bad.cu", case["name"])) {
            None => found.is_empty(),
            Some(case) => {
                let is_it = |found: &Value| {
                    let line = found["source"]["line"].to_string();
                    case["rules"].split(',').any(|rule| found["rule"] == rule)
                        && case["lines"].split(',').any(|own| own == line)
                };
                matches!(found[..], [found] if is_it(found))
            }
        };
        (!is_right).then(|| format!("{file}: {found:?}"))
    });
    assert_eq!(misses.collect::<Vec<_>>(), [""; 0]);
    assert_eq!(launches.len(), 60);
}

#[test]
fn with_no_launch_nothing_is_an_error_and_no_twin_is_flagged() {
    let report = json(&repo("corpus/threads"), &["check", "--isolated", "ptx"]);
    let found = faults(&report);
    assert!(found.len() >= 10, "{found:?}");
    for found in found {
        assert!(
            found["severity"] == "warning" && found["file"].as_str().unwrap().contains(".bad."),
            "{found}"
        );
    }
}

#[test]
fn a_race_shows_its_witness_and_where_the_barrier_goes() {
    let report = json(
        &repo("corpus/threads"),
        &["check", "--isolated", "--block", "16,16", "ptx/dense_layer.bad.ptx"],
    );
    let [found] = faults(&report)[..] else { panic!("{report}") };
    let says =
        |key: &str, text: &str| assert!(found[key].as_str().unwrap().contains(text), "{found}");
    says(
        "message",
        "writes byte 0 of `ws` while thread (0, 13) may still read it from the round before",
    );
    says("help", "Put `__syncthreads()` between line 19 and line 16 of dense_layer.bad.cu");
}

#[test]
fn coverage_counts_the_kernels_that_were_understood() {
    let text = ".version 8.0\n.target sm_80\n.extern .func elsewhere();\n\
                .entry seen() { bar.sync 0; }\n.entry unseen() { call elsewhere; }\n";
    let folder = folder_with(&[("k.ptx", text)]);
    let coverage = |flags: &[&str]| {
        json(folder.path(), &[&["check", "--isolated"], flags].concat())["summary"]["coverage"]
            .clone()
    };
    let expected = |checked: Value| serde_json::json!({"launches": 0, "launches_sized": 0, "kernels": 2, "kernels_checked": checked});
    assert_eq!(coverage(&[]), expected(1.into()));
    let rules = "shared-race,global-race,out-of-bounds,uninitialized-shared,warp-mask,async-hazard,\
                 index-overflow,divergent-barrier";
    assert_eq!(coverage(&["--allow", rules]), expected(Value::Null));
    let shown = run(folder.path(), &["check", "--isolated"]).stdout;
    assert!(shown.contains("Kernels checked for races and overruns: 1 of 2."), "{shown}");
}
