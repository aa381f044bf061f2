//! The small inputs of `corpus/faults`, each of which is easy to judge wrongly.

mod common;

use common::{Row, json, list, repo, table};
use rayon::prelude::*;
use serde_json::Value;

/// `corpus/README.md` lists the conditions.
fn holds(condition: &str, report: &Value) -> bool {
    let found = list(report, "diagnostics");
    let loud = || found.iter().filter(|it| it["severity"] != "note");
    let count =
        |key: &str, value: &str| found.iter().filter(|it| it[key] == value).count().to_string();
    match (condition, condition.split_once([':', '='])) {
        ("quiet", _) => loud().next().is_none(),
        ("loud", _) => loud().next().is_some(),
        ("checked", _) => list(report, "unchecked").is_empty(),
        ("unchecked", _) => !list(report, "unchecked").is_empty(),
        (_, Some(("quiet", rule))) => loud().all(|it| it["rule"] != rule),
        (_, Some(("no", rule))) => count("rule", rule) == "0",
        (_, Some(("errors", number))) => count("severity", "error") == number,
        (_, Some((rule, number))) => count("rule", rule) == number,
        (rule, None) => loud().any(|it| it["rule"] == rule),
    }
}

fn failure(row: &Row) -> Option<String> {
    let arguments: Vec<&str> = ["check"].into_iter().chain(row["arguments"].split(' ')).collect();
    let report = json(&repo("corpus/faults").join(&row["folder"]), &arguments);
    let is_right =
        row["expect"].split(' ').all(|either| either.split('|').any(|it| holds(it, &report)));
    (!is_right).then(|| format!("{}: expected {}. {}", row["name"], row["expect"], row["why"]))
}

#[test]
fn each_gets_its_verdict() {
    let rows = table("corpus/faults/expected.tsv");
    let failures: Vec<String> = rows.par_iter().filter_map(failure).collect();
    assert!(rows.len() > 40 && failures.is_empty(), "{}", failures.join("\n"));
}
