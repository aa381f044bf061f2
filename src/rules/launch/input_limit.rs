use super::refusal::{AXES, FAILS_WITH_BAD_DIMENSIONS, FAILS_WITH_INVALID_VALUE, Sizes, formula};
use crate::model::{Diagnostic, Extent, Kernel, Launch, LaunchSize, Setting, Severity, Threshold};
use crate::rules::{Context, Rule, rule};
use crate::text::{grouped, listed};

pub const RULE: Rule = Rule { launch: Some(check), ..rule!("input-limit") };

fn check(kernel: &Kernel, launch: &Launch, context: &mut Context) {
    for threshold in &launch.thresholds {
        if let Some(found) = describe(threshold, kernel, launch) {
            context.report(found);
        }
    }
}

/// "once `rows` passes 262,140".
pub fn onset(threshold: &Threshold) -> String {
    let each =
        threshold.inputs.iter().map(|(name, value)| format!("`{name}` is {}", grouped(*value)));
    match (&threshold.inputs[..], threshold.size) {
        ([(name, value)], LaunchSize::EmptyGrid(_)) => {
            format!("while `{name}` is below {}", grouped(*value))
        }
        (_, LaunchSize::BeforeOptIn) => format!("when {}", listed(each)),
        ([(name, value)], _) => format!("once `{name}` passes {}", grouped(value - 1)),
        (_, LaunchSize::EmptyGrid(_)) => format!("for inputs smaller than where {}", listed(each)),
        _ => format!("for large inputs, as when {}", listed(each)),
    }
}

fn named(what: String, extent: &Extent) -> String {
    formula(extent).map_or(what.clone(), |formula| format!("{what}, {formula},"))
}

fn describe(threshold: &Threshold, kernel: &Kernel, launch: &Launch) -> Option<Diagnostic> {
    const FIXED_BLOCK: &str = "Use a fixed block, such as 256 threads, and cover the input with the grid or a loop. \
                               If the grid is the fixed one, the two may be swapped: the grid comes first.";
    let over = format!("passes {}", grouped(threshold.limit));
    let (subject, cause, extent, help) = match threshold.size {
        LaunchSize::Grid(axis) => {
            let fix = "Put the long extent on x, which takes up to 2,147,483,647 blocks, or cap the grid and loop \
                       over the rest in the kernel.";
            let what = named(format!("its grid's {}", AXES[axis]), &launch.grid[axis]);
            (
                "grid",
                format!("{what} {over}"),
                &launch.grid[axis],
                format!("{FAILS_WITH_BAD_DIMENSIONS} {fix}"),
            )
        }
        LaunchSize::EmptyGrid(axis) => {
            let fix = "The division rounds down: write `(n + block - 1) / block`, or check that the size is a multiple.";
            let what = named(format!("its grid's {}", AXES[axis]), &launch.grid[axis]);
            (
                "empty grid",
                format!("{what} is 0"),
                &launch.grid[axis],
                format!("{FAILS_WITH_BAD_DIMENSIONS} {fix}"),
            )
        }
        LaunchSize::Block(axis) => {
            let what = named(format!("its block's {}", AXES[axis]), &launch.block[axis]);
            (
                "block",
                format!("{what} {over}"),
                &launch.block[axis],
                format!("{FAILS_WITH_BAD_DIMENSIONS} {FIXED_BLOCK}"),
            )
        }
        LaunchSize::Threads => {
            let extent = launch.block.iter().find(|it| it.value.is_none())?;
            (
                "block",
                format!("its block {over} threads"),
                extent,
                format!("{FAILS_WITH_BAD_DIMENSIONS} {FIXED_BLOCK}"),
            )
        }
        LaunchSize::DynamicShared => {
            let fix = match launch.shared_opt_in {
                Setting::Unset => {
                    "Opt in with `cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes)`, and check the input against what the GPU has."
                }
                Setting::Set(_) => {
                    "Opt in to as much as the launch asks for, or check the input first."
                }
                Setting::Unknown => {
                    "No GPU has more: check the input first, or work through it in tiles."
                }
            };
            let what = named("its dynamic shared memory".into(), &launch.dynamic_shared);
            (
                "shared",
                format!("{what} {over} bytes"),
                &launch.dynamic_shared,
                format!("{FAILS_WITH_INVALID_VALUE} {fix}"),
            )
        }
        LaunchSize::BeforeOptIn => {
            let fix = "The default of 48 KiB is for static and dynamic shared memory together. Test their sum, or always opt in.";
            let what = named("its dynamic shared memory".into(), &launch.dynamic_shared);
            (
                "opt-in",
                format!("{what} {over} bytes, and the opt-in is skipped"),
                &launch.dynamic_shared,
                format!("{FAILS_WITH_INVALID_VALUE} {fix}"),
            )
        }
        LaunchSize::Blocks => return None,
    };
    // A block that grows with the input fails at ordinary sizes, and an opt-in shows that larger ones are meant to work.
    let is_ordinary = threshold.is_stated || matches!(subject, "block" | "opt-in");
    let severity = if is_ordinary { Severity::Warning } else { Severity::Note };
    let message =
        format!("`{}` fails to launch {}: {cause}", kernel.short_name(), onset(threshold));
    let found =
        Diagnostic::new(severity, launch.location.as_ref()?, message).size_set("the size", extent);
    // A formula that a wrapper hands on is one mistake for all its callers.
    let size = threshold.inputs.iter().fold(1_u64, |size, it| size.saturating_mul(it.1));
    Some(Diagnostic { caller: None, ..found }.onset(size).help(help).subject(subject).about_code())
}
