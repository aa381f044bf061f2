//! Phrases that several rules share.

use std::cmp::Reverse;

use crate::figure::Figure;
use crate::model::{Diagnostic, Kernel, LocalArray, OccupancyStep, Severity, Site, Spills, name};
use crate::text::{counted, grouped, listed};

/// `40`, `an estimated 40` or `at least 40`.
pub fn amount(figure: Figure, number: impl Fn(u64) -> String) -> String {
    let written = figure.written(number);
    written.replacen('~', "an estimated ", 1).replacen('≥', "at least ", 1)
}

/// `` in `callee` `` if the site is not in the kernel itself.
pub fn inside(site: &Site, kernel: &Kernel) -> String {
    let function = name::short(&site.function);
    if function == kernel.short_name() { String::new() } else { format!(" in `{function}`") }
}

/// A finding on the stack, at the largest array of the call chain, with the next ones beside it.
pub fn on_stack(severity: Severity, kernel: &Kernel, message: String) -> Diagnostic {
    const ARRAYS_SHOWN: usize = 4;
    let total = kernel.resources.stack_bytes.guess_or_least();
    let frames = kernel.stack.frames.iter();
    let mut arrays: Vec<_> =
        frames.flat_map(|frame| frame.arrays.iter().map(move |array| (frame, array))).collect();
    arrays.sort_by_key(|(_, array)| Reverse(array.bytes));
    let mut labelled = arrays
        .into_iter()
        .take(ARRAYS_SHOWN)
        .filter(|(_, array)| array.bytes >= total / 100)
        .map(|(frame, array)| {
            let site = Site { function: frame.function.clone(), location: array.declared.clone() };
            (
                site.location.clone(),
                format!(
                    "{} bytes per thread{}{}",
                    grouped(array.bytes),
                    named(array),
                    inside(&site, kernel)
                ),
            )
        });
    let found = match labelled.next() {
        Some((location, label)) => Diagnostic::new(severity, &location, message).label(label),
        None => Diagnostic::new(severity, &kernel.location, message),
    };
    labelled.fold(found, |found, (location, label)| found.related(&location, label)).measure(total)
}

/// LLVM's name for all of a function's arrays together says nothing.
pub fn is_merged(array: &LocalArray) -> bool {
    array.name.starts_with("__local_depot")
}

fn named(array: &LocalArray) -> String {
    if is_merged(array) { String::new() } else { format!(" for `{}`", name::short(&array.name)) }
}

/// A sentence on what the stack holds besides the arrays that the code declares, if anything.
fn account(kernel: &Kernel) -> String {
    let total = kernel.resources.stack_bytes;
    let arrays = kernel.stack.frames.iter().flat_map(|frame| &frame.arrays);
    let declared = arrays.map(|array| array.bytes).fold(0, u64::saturating_add);
    let rest = total.guess_or_least().saturating_sub(declared);
    if declared == 0 || rest == 0 {
        return String::new();
    }
    let spills = kernel.resources.spill_store_bytes.guess_or_least() > 0;
    let holds = if spills { "spilled registers" } else { "saved registers and alignment" };
    let about = if total.is_exact() { "" } else { "an estimated " };
    format!(
        " Arrays take {}, and {holds} {about}{} more.",
        counted(declared, "byte"),
        grouped(rest)
    )
}

/// Sentences on the call chain, if callees add to the stack, and on what the stack holds.
pub fn chain(kernel: &Kernel) -> String {
    let frames = &kernel.stack.frames;
    if frames.iter().skip(1).all(|frame| frame.bytes == 0) {
        return account(kernel);
    }
    let steps = frames.iter().map(|frame| {
        format!("`{}` ({})", name::short(&frame.function), counted(frame.bytes, "byte"))
    });
    let steps = steps.collect::<Vec<_>>().join(" → ");
    let chain = match kernel.stack.depth as usize - frames.len().min(kernel.stack.depth as usize) {
        0 => format!(" The deepest call chain is {steps}."),
        more => format!(
            " The deepest call chain is {steps}, with {} left out.",
            counted(more as u64, "smaller frame")
        ),
    };
    chain + &account(kernel)
}

pub fn depth(loops: u32) -> String {
    if loops == 0 {
        "outside any loop".to_owned()
    } else {
        format!("inside {}", counted(loops.into(), "loop"))
    }
}

/// `258 of 366 spill instructions (130 stores, 128 loads), inside 2 loops`.
pub fn spill_words(spills: Spills, total: u32) -> String {
    format!(
        "{} of {} ({}, {}), {}",
        grouped(spills.count().into()),
        counted(total.into(), "spill instruction"),
        counted(spills.stores.into(), "store"),
        counted(spills.loads.into(), "load"),
        depth(spills.loop_depth)
    )
}

/// `64 registers and 32,768 bytes of shared memory`: each thing that has to shrink.
pub fn step_words(step: &OccupancyStep) -> String {
    let registers = step.registers.map(|registers| format!("{registers} registers"));
    let shared =
        step.shared_bytes.map(|bytes| format!("{} bytes of shared memory", grouped(bytes)));
    listed(registers.into_iter().chain(shared))
}
