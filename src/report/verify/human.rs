//! `verify` for a person: the table, then the reason for each failure, then the counts.

use std::io::{self, Write};

use crate::engine::Outcome as Findings;
use crate::figure::Figure;
use crate::gpu::protocol::{Card, Outcome};
use crate::gpu::{Prediction, Stage, Trial, Verdict, Verification};
use crate::report::style::{Tone, printable, sentence};
use crate::report::table::{Cell, Column, Table};
use crate::report::{self, View};
use crate::target::limits::WARP_SIZE;
use crate::text::{counted, grouped, listed, size};

const MAX_DETAILS: usize = 50;
const MAX_LOG_LINES: usize = 8;

pub fn write(
    out: &mut dyn Write,
    verification: &Verification,
    findings: &Findings,
    view: View,
) -> io::Result<()> {
    let Verification { card, trials, .. } = verification;
    if trials.is_empty() {
        return report::write_unchecked(out, findings, view);
    }
    writeln!(out, "{}\n", view.paint(Tone::Strong, &printable(&title(card))))?;
    table(trials, card).write(out, view)?;
    writeln!(
        out,
        "{}\n",
        view.paint(Tone::Faint, "Where two figures differ: estimated → actual.")
    )?;
    for found in findings.diagnostics.iter().take(MAX_DETAILS) {
        report::write_diagnostic(out, found, view)?;
    }
    let same_refusal = |a: &Trial, b: &Trial| {
        matches!(a.observation.outcome, Outcome::LoadRefused { .. })
            && (&a.kernel.location.file, &a.observation.outcome)
                == (&b.kernel.location.file, &b.observation.outcome)
    };
    let remarks: Vec<_> =
        trials.chunk_by(same_refusal).filter_map(|alike| remark(&alike[0], view)).collect();
    remarks.iter().take(MAX_DETAILS).try_for_each(|remark| writeln!(out, "{remark}\n"))?;
    if findings.diagnostics.len().max(remarks.len()) > MAX_DETAILS {
        writeln!(out, "Not every reason is shown; `--format json` has them all.\n")?;
    }
    report::write_unchecked(out, findings, view)?;
    writeln!(out, "{}", summary(verification, view))
}

fn title(card: &Card) -> String {
    let driver =
        card.driver.as_ref().map_or(String::new(), |version| format!("driver {version}, "));
    let (free, total) = (size(card.free_bytes), size(card.memory_bytes));
    let (arch, sms) = (card.device().arch, counted(card.sms, "SM"));
    format!("{}: {arch}, {sms}, {free} free of {total}, {driver}CUDA {}", card.name, card.cuda)
}

fn table(trials: &[Trial], card: &Card) -> Table {
    let mut table = Table::new([
        Column::left("kernel").shrinks_to(14),
        Column::left("launch").optional(4),
        Column::right("registers").optional(1),
        Column::right("stack").optional(2),
        Column::right("shared").optional(5),
        Column::right("max block").optional(7),
        Column::right("occupancy").optional(6),
        Column::right("reserved").optional(3),
        Column::left("predicted").shrinks_to(16),
        Column::left("observed").shrinks_to(16),
        Column::left("verdict"),
    ]);
    let place = |trial: &Trial| (trial.kernel.location.file.clone(), trial.kernel.image.clone());
    for module in trials.chunk_by(|a, b| place(a) == place(b)) {
        let (file, image) = place(&module[0]);
        table.heading(&image.map_or(file.to_string(), |image| format!("{file} ({image})")));
        module.iter().for_each(|trial| table.row(row(trial, card)));
    }
    table
}

fn row(trial: &Trial, card: &Card) -> Vec<Cell> {
    let (kernel, attempt, seen) = (&trial.kernel, &trial.plan.attempt, &trial.observation);
    let (resources, actual) = (kernel.resources, seen.attributes);
    let plain = [
        kernel.short_name(),
        launch_shape(attempt.grid, attempt.block),
        compared(resources.registers, actual.registers, grouped),
        compared(resources.stack_bytes, actual.local_bytes, grouped),
        compared(resources.shared_bytes, actual.shared_bytes, grouped),
        compared(kernel.largest_block(), actual.max_threads, grouped),
        occupancy(trial, card),
        seen.reserved_bytes.filter(|&bytes| bytes > 0).map(size).unwrap_or_default(),
        predicted(&trial.prediction),
    ];
    let tone = if trial.has_failed() { Tone::Bad } else { Tone::Plain };
    let (verdict, verdict_tone) = verdict(trial.verdict);
    let judged = [Cell::new(observed(&seen.outcome), tone), Cell::new(verdict, verdict_tone)];
    plain.into_iter().map(Cell::from).chain(judged).collect()
}

/// `4 × (16,16,1)`.
pub fn launch_shape(grid: [u64; 3], block: [u64; 3]) -> String {
    let shape = |extents: [u64; 3]| match extents {
        [x, 1, 1] => x.to_string(),
        [x, y, z] => format!("({x},{y},{z})"),
    };
    format!("{} × {}", shape(grid), shape(block))
}

fn compared(estimate: Figure, actual: Option<u64>, number: fn(u64) -> String) -> String {
    match actual {
        Some(actual) if estimate.guess() == Some(actual) => number(actual),
        Some(actual) => format!("{} → {}", estimate.written(number), number(actual)),
        None => estimate.written(number),
    }
}

fn occupancy(trial: &Trial, card: &Card) -> String {
    let threads = trial.plan.attempt.threads().div_ceil(WARP_SIZE).saturating_mul(WARP_SIZE);
    let percent = |blocks: u64| {
        (blocks as f64 * threads as f64 * 100.0 / card.threads_per_sm as f64).round() as u64
    };
    let origin = trial.kernel.resources.registers.origin();
    let estimate = trial.estimated_occupancy().map_or(Figure::unknown(origin), |expected| {
        let figure =
            if trial.kernel.has_exact_occupancy() { Figure::exact } else { Figure::estimate };
        figure(percent(expected.blocks), origin)
    });
    compared(estimate, trial.observation.blocks_per_sm.map(percent), |percent| {
        format!("{percent}%")
    })
}

fn predicted(prediction: &Prediction) -> String {
    let doubt = if prediction.is_certain { "" } else { "probably " };
    let error = prediction.errors.first().map(|status| status.brief()).unwrap_or_default();
    match prediction.stage {
        Stage::LoadRefused => format!("{doubt}not loaded: {error}"),
        Stage::LaunchRefused => format!("{doubt}refused: {error}"),
        Stage::MayFault => "may fault".into(),
        Stage::Launches => "launches".into(),
    }
}

fn observed(outcome: &Outcome) -> String {
    match outcome {
        Outcome::LoadRefused { code, .. } => format!("not loaded: {}", code.brief()),
        Outcome::LoadTimedOut => "load timed out".into(),
        Outcome::SetupRefused { call, code } => format!("{call}: {}", code.brief()),
        Outcome::LaunchRefused { code } => format!("refused: {}", code.brief()),
        Outcome::Completed => "completed".into(),
        Outcome::Faulted { code } => format!("faulted: {}", code.brief()),
        Outcome::TimedOut => "timed out".into(),
        Outcome::Crashed => "driver crashed".into(),
    }
}

fn verdict(verdict: Verdict) -> (&'static str, Tone) {
    match verdict {
        Verdict::Agrees => ("agrees", Tone::Good),
        Verdict::Inconclusive => ("inconclusive", Tone::Caution),
        Verdict::Unexplained => ("unexplained", Tone::Bad),
        Verdict::WrongPrediction => ("wrong prediction", Tone::Bad),
    }
}

/// What the table and the diagnostics leave unsaid.
fn remark(trial: &Trial, view: View) -> Option<String> {
    let (seen, name) = (&trial.observation, trial.kernel.short_name());
    let (was, expected) = (observed(&seen.outcome), predicted(&trial.prediction));
    let rules = match &trial.prediction.rules[..] {
        [] => String::new(),
        rules => format!(" by {}", listed(rules)),
    };
    let log = if let Outcome::LoadRefused { log, .. } = &seen.outcome { log.as_str() } else { "" };
    let text = match (trial.verdict, &seen.outcome, &seen.heap_pointer) {
        (Verdict::WrongPrediction, ..) => {
            format!("`{name}` was predicted \"{expected}\"{rules}, but observed \"{was}\"")
        }
        (Verdict::Unexplained, Outcome::TimedOut, _) => {
            format!("`{name}` was still running at the limit; `--timeout` raises it")
        }
        (Verdict::Unexplained, Outcome::LoadTimedOut, _) => {
            format!("`{name}` was still compiling at the limit; `--load-timeout` raises it")
        }
        (Verdict::Unexplained, ..) => format!("no rule explains why `{name}` gave \"{was}\""),
        (Verdict::Inconclusive, Outcome::LoadRefused { .. }, _) => {
            "the module must be linked before it can be loaded".into()
        }
        _ if !log.is_empty() => "the driver's compiler refused the module".into(),
        (_, Outcome::Completed, None) if trial.plan.attempt.heap_search.is_some() => format!(
            "device-heap-escape is not confirmed: with these arguments `{name}` left no heap pointer in its buffers"
        ),
        (_, _, Some(pointer)) if pointer.copy == crate::model::Status::SUCCESS => {
            format!(
                "device-heap-escape is not confirmed: this driver copied from the pointer that `{name}` left"
            )
        }
        _ => return None,
    };
    let (label, tone) = match trial.verdict {
        Verdict::Agrees => ("note", Tone::Accent),
        other => verdict(other),
    };
    let place = view.paint(Tone::Strong, &printable(&trial.kernel.location.to_string()));
    let log = log.lines().take(MAX_LOG_LINES).map(|line| format!("\n  | {}", sentence(line)));
    Some(format!(
        "{place}: {}: {}{}",
        view.paint(tone, label),
        sentence(&text),
        log.collect::<String>()
    ))
}

fn summary(verification: &Verification, view: View) -> String {
    let trials = &verification.trials;
    let count =
        |test: &dyn Fn(&Trial) -> bool| trials.iter().filter(|trial| test(trial)).count() as u64;
    let of = |verdict| count(&|trial| trial.verdict == verdict);
    let parts =
        |parts: &[(u64, &str, Tone)]| {
            let present = parts.iter().filter(|(count, ..)| *count > 0);
            listed(present.map(|(count, what, tone)| {
                view.paint(*tone, &format!("{} {what}", grouped(*count)))
            }))
        };
    let outcomes = parts(&[
        (count(&|trial| trial.observation.outcome == Outcome::Completed), "completed", Tone::Good),
        (count(&Trial::has_failed), "failed", Tone::Bad),
        (of(Verdict::Inconclusive), "inconclusive", Tone::Caution),
    ]);
    let mut text = format!("{}: {outcomes}.", counted(trials.len() as u64, "kernel"));
    let verdicts = parts(&[
        (of(Verdict::Agrees), "as predicted", Tone::Good),
        (of(Verdict::WrongPrediction), "wrongly predicted", Tone::Bad),
        (of(Verdict::Unexplained), "unexplained", Tone::Bad),
    ]);
    if !verdicts.is_empty() {
        text += &format!(" {verdicts}.");
    }
    if !verification.unchecked.is_empty() {
        text += &format!(" {} not checked.", counted(verification.unchecked.len() as u64, "item"));
    }
    if count(&|trial| {
        trial.verdict == Verdict::Inconclusive && trial.observation.free_bytes.is_some()
    }) > 0
    {
        text += "\nA fault or time-out under made-up arguments proves nothing; give `args` in ptxlint.toml.";
    }
    text
}
