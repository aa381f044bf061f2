//! Has the block machine run each launch that differs from those before it.

use rustc_hash::FxHashMap;

use crate::block::search::Verdict;
use crate::cpp::effort::Work;
use crate::cpp::eval::{Evaluator, Sizes, Value};
use crate::cpp::lockstep::{self, Given};
use crate::cpp::sema::{Identity, Instance};
use crate::model::ThreadChecks;

/// Different launches that are run of one kernel, or one instance of a template.
const MAX_LAUNCHES: usize = 6;

/// What has been run from one file.
#[derive(Default)]
pub struct Threads {
    pub checks: ThreadChecks,
    /// Only the checks on formulas are wanted.
    pub skips_blocks: bool,

    verdicts: FxHashMap<Identity, Vec<(u64, Verdict)>>,
}

impl Threads {
    /// `None` if no rule needs it.
    pub fn check<'p>(
        &mut self,
        evaluator: &mut Evaluator<'_, 'p>,
        kernel: &'p Instance<'p>,
        arguments: &[(Value<'p>, crate::cpp::sema::ir::Node<'p>)],
        sizes: &Sizes<'p>,
    ) -> Option<Verdict> {
        let (sema, effort) = (evaluator.sema, evaluator.effort);
        if self.checks.is_empty() || self.skips_blocks || sema.definition(kernel).is_none() {
            return None;
        }
        let earlier = self.verdicts.entry(kernel.identity).or_default();
        let is_allowed = effort.allows(sema, kernel, Work::Threads) && earlier.len() < MAX_LAUNCHES;
        if !is_allowed || arguments.len() < kernel.parameters.len() {
            return Some(Verdict::default());
        }
        let values: Vec<Value> = arguments.iter().map(|it| it.0.clone()).collect();
        let given = Given::of(evaluator, kernel, &values, sizes);
        let fingerprint = given.fingerprint(&evaluator.terms);
        if let Some((_, verdict)) = earlier.iter().find(|it| it.0 == fingerprint) {
            return Some(verdict.clone());
        }

        let (verdict, steps) = lockstep::check(evaluator, kernel, &given, self.checks);

        effort.charge(sema, kernel, Work::Threads, steps);
        earlier.push((fingerprint, verdict.clone()));
        Some(verdict)
    }
}
