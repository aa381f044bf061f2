//! Logarithms and powers of two, by which code rounds a size that is known only at run time.

use std::f64::consts::{LN_2, LOG10_2};

use crate::cpp::eval::{Evaluator, Invocation, Real};
use crate::symbolic::{Op, Term};

/// What a function of `<cmath>` gives for a formula.
pub fn of_formula<'p>(evaluator: &mut Evaluator<'_, 'p>, call: &Invocation<'_, 'p>) -> Real {
    let arguments: Vec<Real> = call.arguments.iter().map(|it| evaluator.real(&it.0)).collect();
    match (call.name, &arguments[..]) {
        ("log2" | "log2f", &[Real::Ratio(of, Term::ONE)]) => Real::Log { of, per_bit: 1.0 },
        ("log" | "logf", &[Real::Ratio(of, Term::ONE)]) => Real::Log { of, per_bit: LN_2 },
        ("log10" | "log10f", &[Real::Ratio(of, Term::ONE)]) => Real::Log { of, per_bit: LOG10_2 },
        ("exp2" | "exp2f", &[Real::Ratio(power, Term::ONE)])
        | ("pow" | "powf", &[Real::Constant(2.0), Real::Ratio(power, Term::ONE)])
            if evaluator.range(power).least >= 0 && evaluator.range(power).most < 64 =>
        {
            Real::Ratio(evaluator.terms.apply(Op::Shl, Term::ONE, power), Term::ONE)
        }
        _ => Real::Unknown,
    }
}

/// The leading zeros of a word of 32 bits.
pub fn leading_zeros(evaluator: &mut Evaluator, word: Term) -> Term {
    let terms = &mut evaluator.terms;
    let doubled = terms.scale(word, 2);
    let (bits, length) = (terms.constant(32), terms.log2(doubled));
    terms.apply(Op::Sub, bits, length)
}
