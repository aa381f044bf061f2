use crate::model::{Diagnostic, Kernel, Promotion, Severity};
use crate::rules::{Context, Rule, rule};

pub const RULE: Rule = Rule { kernel: Some(check), ..rule!("accidental-fp64") };

const OTHERS_SHOWN: usize = 3;

fn check(kernel: &Kernel, context: &mut Context) {
    let Some((first, others)) = kernel.hazards.promotions.split_first() else { return };
    let message = format!("`{}` computes with floats in double precision", kernel.short_name());
    let example = first.literal.as_deref().unwrap_or("0.5");
    let help = format!(
        "A constant without an `f` is a double, and promotes the whole expression. Most GPUs outside data centres run \
         that 32 to 64 times slower. Write `{example}f`, and use the float forms of math functions."
    );
    let mut found = Diagnostic::new(Severity::Warning, &first.site.location, message)
        .label(label(first))
        .help(help)
        .about_code();
    for other in others.iter().take(OTHERS_SHOWN) {
        found = found.related(&other.site.location, label(other));
    }
    context.report(found);
}

fn label(promotion: &Promotion) -> String {
    promotion
        .literal
        .as_ref()
        .map_or_else(|| "promoted to double".to_owned(), |literal| format!("{literal} is a double"))
}
