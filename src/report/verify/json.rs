//! `verify --format json`. Fields may be added, never removed or changed.

use std::io::{self, Write};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::engine::Outcome;
use crate::gpu::protocol::{Attempt, Card, Observation};
use crate::gpu::{Trial, Verdict, Verification};
use crate::model::name;
use crate::report::{wire, write_list};

/// The part of a launch that a replay must match.
#[derive(PartialEq, Eq, Serialize, Deserialize)]
pub struct Launch {
    grid: [u64; 3],
    block: [u64; 3],
    cluster: Option<[u64; 3]>,
    shared: u64,
    shared_opt_in: Option<u64>,
    large_cluster: bool,
    stack_limit: Option<u64>,
    heap_limit: Option<u64>,
}

impl From<&Attempt> for Launch {
    fn from(attempt: &Attempt) -> Self {
        let Attempt {
            grid,
            block,
            cluster,
            shared,
            shared_opt_in,
            large_cluster,
            stack_limit,
            heap_limit,
            ..
        } = *attempt;
        Self { grid, block, cluster, shared, shared_opt_in, large_cluster, stack_limit, heap_limit }
    }
}

#[derive(Serialize)]
struct Observed<'a> {
    #[serde(flatten)]
    observation: &'a Observation,
    error: Option<String>,
}

pub fn write(
    out: &mut dyn Write,
    verification: &Verification,
    outcome: &Outcome,
) -> io::Result<()> {
    let (card, trials) = (&verification.card, &verification.trials);
    let count = |verdict| trials.iter().filter(|trial| trial.verdict == verdict).count();
    let summary = json!({
        "kernels": trials.len(),
        "failed": trials.iter().filter(|trial| trial.has_failed()).count(),
        "agrees": count(Verdict::Agrees),
        "inconclusive": count(Verdict::Inconclusive),
        "unexplained": count(Verdict::Unexplained),
        "wrong_prediction": count(Verdict::WrongPrediction),
    });
    write!(out, "{{\"schema\":{},\n\"device\":{},\n\"kernels\":", wire::SCHEMA, json!(card))?;
    write_list(out, trials, |trial| entry(trial, card))?;
    write!(out, ",\n\"diagnostics\":")?;
    write_list(out, &outcome.diagnostics, wire::Diagnostic::from)?;
    write!(out, ",\n\"summary\":{summary},\n\"unchecked\":")?;
    write_list(out, &outcome.unchecked, wire::Unchecked::from)?;
    writeln!(out, "}}")
}

fn entry(trial: &Trial, card: &Card) -> Value {
    let Trial { kernel, prediction, observation, .. } = trial;
    let error = observation.outcome.status().map(|status| status.driver_name());
    json!({
        "file": kernel.location.file,
        "image": kernel.image,
        "name": kernel.name,
        "demangled": name::demangled(&kernel.name),
        "launch": Launch::from(&trial.plan.attempt),
        "arguments": if trial.plan.has_given_arguments { "given" } else { "made-up" },
        "estimated": {
            "registers": wire::Figure::from(kernel.resources.registers),
            "stack_bytes": wire::Figure::from(kernel.resources.stack_bytes),
            "shared_bytes": wire::Figure::from(kernel.resources.shared_bytes),
            "largest_block": wire::Figure::from(kernel.largest_block()),
            "blocks_per_sm": trial.estimated_occupancy().map(|occupancy| occupancy.blocks),
            "reserved_bytes": wire::Figure::from(trial.estimated_reservation(card)),
        },
        "predicted": {
            "outcome": prediction.stage,
            "error": prediction.errors.first().map(|status| status.driver_name()),
            "rules": prediction.rules,
            "certain": prediction.is_certain,
        },
        "observed": Observed { observation, error },
        "explained_by": trial.diagnostics.iter().map(|found| found.rule).collect::<std::collections::BTreeSet<_>>(),
        "verdict": trial.verdict,
    })
}
