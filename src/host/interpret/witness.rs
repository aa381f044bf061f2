//! Finds concrete inputs for which sizes known only at run time go wrong.

use super::Interpreter;
use crate::host::domain::{InputKind, Int, Term};
use crate::text::{grouped, listed};

/// Beyond this many inputs, no combinations are tried.
const MAX_INPUTS: usize = 4;
const MAX_CANDIDATES: usize = 9;
const LARGE: i128 = 1 << 20;

/// A value for each of some inputs.
pub struct Witness(Vec<(Term, i128)>);

impl Witness {
    fn of(&self, input: Term) -> i128 {
        self.0.iter().find(|(term, _)| *term == input).map_or(1, |(_, value)| *value)
    }
}

impl Interpreter<'_> {
    pub(super) fn value_under(&self, witness: &Witness, value: &Int) -> Option<i128> {
        value.exact().or_else(|| self.terms.evaluate(value.term?, &|input| witness.of(input)))
    }

    /// The inputs of `terms`, and of the conditions on the way here that share one with them.
    /// `None` if unseen code or the GPU has a say in any.
    fn involved(&self, terms: &[Term]) -> Option<(Vec<Term>, Vec<Term>)> {
        let inputs = |terms: &[Term]| {
            self.terms.inputs(terms).into_iter().map(|input| input.0).collect::<Vec<_>>()
        };
        let own = inputs(terms);
        let guards = self.state.guards.iter().filter_map(|guard| guard.term);
        let guards: Vec<Term> = guards
            .filter(|guard| inputs(&[*guard]).iter().any(|input| own.contains(input)))
            .collect();
        let all = self.terms.inputs(&[terms, &guards].concat());
        let is_free = |(term, input): &(Term, &crate::host::domain::Input)| {
            input.kind != InputKind::Device && !self.history.vetted.contains(term)
        };
        (!all.is_empty() && all.iter().all(is_free))
            .then(|| (all.iter().map(|input| input.0).collect(), guards))
    }

    fn reaches_here(&self, witness: &Witness, guards: &[Term]) -> bool {
        guards.iter().all(|guard| {
            self.terms.evaluate(*guard, &|input| witness.of(input)).is_some_and(|holds| holds != 0)
        })
    }

    fn within_range(&self, input: Term, value: i128) -> i128 {
        self.terms.inputs(&[input]).first().map_or(value, |(_, input)| match input.kind {
            InputKind::Bounded => input.most,
            _ => value.clamp(input.least, input.most),
        })
    }

    /// Small inputs for which the product of `factors` is over `limit` because of the code's own
    /// caps and constants. A size that is merely unknown gives none.
    pub(super) fn exceeding(&mut self, factors: &[Int], limit: u64) -> Option<Witness> {
        let most =
            factors.iter().fold(1_i128, |product, factor| product.saturating_mul(factor.most));
        if most <= limit.into() || factors.iter().all(|factor| factor.exact().is_some()) {
            return None;
        }
        let terms: Vec<Term> =
            factors.iter().map(|factor| self.terms.of(factor)).collect::<Option<_>>()?;
        let (inputs, guards) =
            self.involved(&terms).filter(|(inputs, _)| inputs.len() <= MAX_INPUTS)?;
        if !terms.iter().all(|term| self.terms.is_capped(*term)) {
            return None;
        }
        let mut candidates: Vec<i128> = terms
            .iter()
            .flat_map(|term| self.terms.constants(*term))
            .filter(|it| *it > 1)
            .collect();
        candidates.truncate(MAX_CANDIDATES - 3);
        candidates.extend([1, i128::from(limit) + 1, LARGE]);
        candidates.sort_unstable();
        candidates.dedup();
        (0..candidates.len().pow(inputs.len() as u32)).find_map(|mut combination| {
            let witness = Witness(
                inputs
                    .iter()
                    .map(|input| {
                        let value = candidates[combination % candidates.len()];
                        combination /= candidates.len();
                        (*input, self.within_range(*input, value))
                    })
                    .collect(),
            );
            let values = factors
                .iter()
                .map(|factor| self.value_under(&witness, factor).filter(|value| *value > 0));
            let product = values
                .into_iter()
                .try_fold(1_i128, |product, value| product.checked_mul(value?))?;
            (product > limit.into() && self.reaches_here(&witness, &guards)).then_some(witness)
        })
    }

    /// If `a > b` for inputs of every size and proportion tried: one such case, with both values.
    pub(super) fn always_greater(&mut self, a: &Int, b: &Int) -> Option<(String, [u64; 2])> {
        let terms = [self.terms.of(a)?, self.terms.of(b)?];
        let (inputs, guards) = self.involved(&terms).filter(|_| terms[0] != terms[1])?;
        let alike = [256, 7, 1000, 65_536].map(|value| (None, value, value));
        let apart = inputs
            .iter()
            .flat_map(|input| [(Some(*input), LARGE * 1024, 2), (Some(*input), 2, LARGE)]);
        // Against a constant, a size that fits for the smallest input is merely unknown.
        let smallest = b.exact().map(|_| (None, 1, 1));
        let mut example = None;
        for (odd_one, its_value, value) in alike.into_iter().chain(apart).chain(smallest) {
            let choose = |input: &Term| {
                (
                    *input,
                    self.within_range(
                        *input,
                        if odd_one == Some(*input) { its_value } else { value },
                    ),
                )
            };
            let witness = Witness(inputs.iter().map(choose).collect());
            let values = [self.value_under(&witness, a)?, self.value_under(&witness, b)?];
            if values[0] <= values[1] && (odd_one.is_none() || inputs.len() > 1) {
                return None;
            } else if example.is_none() && odd_one.is_none() && self.reaches_here(&witness, &guards)
            {
                example = Some((
                    self.in_words(&witness),
                    [values[0].try_into().ok()?, values[1].try_into().ok()?],
                ));
            }
        }
        example
    }

    pub(super) fn in_words(&self, witness: &Witness) -> String {
        let each = witness.0.iter().map(|(term, value)| {
            let name =
                self.terms.inputs(&[*term]).first().and_then(|(_, input)| input.name.clone());
            let name = name.map_or("a size that is read at run time".into(), |name| {
                if name.starts_with("the ") { name.to_string() } else { format!("`{name}`") }
            });
            format!("{name} is {}", grouped(*value as u64))
        });
        format!("when {}", listed(each))
    }

    /// Whether the code has tested a property of the GPU on its way here.
    pub(super) fn depends_on_device(&self) -> bool {
        let guards: Vec<Term> = self.state.guards.iter().filter_map(|guard| guard.term).collect();
        self.terms.inputs(&guards).iter().any(|(_, input)| input.kind == InputKind::Device)
    }
}
