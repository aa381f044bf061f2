//! Each faulty program of `corpus/cases` and `corpus/reduced` gets its finding, and its corrected twin none.

mod common;

use rayon::prelude::*;
use serde_json::Value;

/// Advice on speed can be true of a correct program.
const ADVICE: [&str; 6] = [
    "bank-conflict",
    "uncoalesced-access",
    "low-occupancy",
    "register-spill",
    "local-array",
    "oversized-kernel",
];

fn findings(file: &str, is_exact: bool) -> Vec<Value> {
    let mut args = vec!["check", "--isolated", "--device", "H200", "--driver", "580", file];
    args.extend(is_exact.then_some("--exact"));
    let report = common::json(&common::repo("corpus/cases"), &args);
    assert!(common::list(&report, "unchecked").is_empty(), "{file}: {}", report["unchecked"]);
    let counts =
        |d: &&Value| d["severity"] != "note" && !ADVICE.iter().any(|rule| d["rule"] == *rule);
    common::list(&report, "diagnostics").iter().filter(counts).cloned().collect()
}

fn misses(is_exact: bool, takes: impl Fn(&[&str]) -> bool) -> Vec<String> {
    let table = std::fs::read_to_string(common::repo("corpus/cases/cases.tsv")).unwrap();
    let rows = table.lines().skip(1).map(|row| row.split('\t').collect::<Vec<_>>());
    let rows: Vec<_> = rows.filter(|row| takes(row)).collect();
    assert!(!rows.is_empty());
    let each = rows.par_iter().flat_map_iter(|row| {
        let [name, _, rules, lines, ..] = row[..] else { panic!("a short row: {row:?}") };
        let is_it = |d: &Value| {
            rules.split(',').any(|rule| d["rule"] == rule)
                && lines.split(',').any(|line| d["line"] == line.parse::<u64>().unwrap())
        };
        let is_found = findings(&format!("{name}.bad.cu"), is_exact).iter().any(is_it);
        let alarms = findings(&format!("{name}.good.cu"), is_exact);
        let alarms = alarms.into_iter().map(move |d| format!("{name}.good.cu: {}", d["message"]));
        (!is_found).then(|| format!("{name}.bad.cu: no {rules}")).into_iter().chain(alarms)
    });
    each.collect()
}

#[test]
fn source_alone_shows_every_fault_but_the_count_of_registers() {
    assert_eq!(misses(false, |row| row[1] != "registers-times-threads"), [""; 0]);
}

#[test]
fn faults_at_run_time_sizes_are_found_and_gone_in_their_twins() {
    let folder = common::repo("corpus/reduced");
    for case in common::table("corpus/reduced/cases.tsv") {
        let has_it = |side: &str| {
            let report = common::json(
                &folder,
                &["check", "--isolated", &format!("{}.{side}.cu", case["name"])],
            );
            let is_at_fault = |d: &Value| {
                case["lines"].split(',').any(|line| d["line"] == line.parse::<u64>().unwrap())
            };
            let mut of_kind = common::list(&report, "diagnostics")
                .iter()
                .filter(|d| case["rules"].split(',').any(|rule| d["rule"] == rule));
            of_kind.any(|d| if side == "bad" { is_at_fault(d) } else { d["severity"] != "note" })
        };
        assert!(has_it("bad") && !has_it("good"), "{}", case["name"]);
    }
}

/// On an H200, `corpus/thresholds/run.cu` runs at the last good size of each and fails at the next.
#[test]
fn thresholds_are_those_of_a_gpu() {
    let ran = common::run(
        &common::repo("corpus/thresholds"),
        &["--isolated", "--format=json", "library.cu"],
    );
    for threshold in [
        "`rows` passes 262,140",
        "`images` passes 21,845",
        "`channels` passes 1,024",
        "`heads` passes 32:",
        "`width` passes 3,971",
        "`depth` is 65",
        "`columns` passes 6,143",
        "`tokens` passes 740",
        "`edge` passes 110",
        "`side` is 46,341",
    ] {
        assert!(ran.stdout.contains(threshold), "{threshold}");
    }
}

#[test]
fn exact_figures_are_joined_to_the_launches() {
    if std::process::Command::new("nvcc").arg("--version").output().is_err() {
        return common::skip("nvcc is not on PATH");
    }
    assert_eq!(misses(true, |row| row[4] == "compiled"), [""; 0]);
}
