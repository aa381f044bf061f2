use super::wording::amount;

use crate::model::{Diagnostic, Kernel, Severity};
use crate::rules::{Context, Rule, rule};
use crate::text::grouped;

pub const RULE: Rule = Rule { kernel: Some(check), ..rule!("oversized-kernel") };

fn check(kernel: &Kernel, context: &mut Context) {
    let (limit, machine) = (context.options.max_instructions, kernel.resources.sass_instructions);
    let (count, what) = match kernel.ptx.map(|counts| counts.reachable_instructions) {
        Some(count) if count > limit => {
            (count, format!("{} PTX instructions with its callees", grouped(count)))
        }
        _ if machine.likely_least() > limit => {
            (machine.guess_or_least(), format!("{} machine instructions", amount(machine, grouped)))
        }
        _ => return,
    };
    let message =
        format!("`{}` has {what}, and the threshold is {}", kernel.short_name(), grouped(limit));
    let help = "It will run, but code of this size can take a minute to compile, at start-up if only PTX is shipped, \
                and far outgrows the instruction cache. Turn generated straight-line code into loops, unroll less, \
                or split the kernel. `max-instructions` in ptxlint.toml sets the threshold.";
    context.report(
        Diagnostic::new(Severity::Warning, &kernel.location, message).help(help).measure(count),
    );
}
