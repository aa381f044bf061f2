//! Accesses of a kernel that are misaligned.

use rustc_hash::FxHashSet;

use super::{MAX_SEARCHES, Reach, Watch, witness};
use crate::cpp::eval::{Evaluator, Event, Pointer};
use crate::cpp::sema::ir::Node;
use crate::model::host::{Fault, FaultKind, Space};
use crate::symbolic::{Op, Term};

const MAX_ALIGNMENT: u64 = 16;

#[derive(Default)]
pub struct Alignment {
    /// What has been searched for in this run of a kernel.
    goals: FxHashSet<Term>,
}

impl Alignment {
    pub fn observe<'p>(
        &mut self,
        event: &Event<'_, 'p>,
        evaluator: &mut Evaluator<'_, 'p>,
        watch: &mut Watch<'_, 'p>,
    ) {
        match event {
            Event::Launch(_) if evaluator.thread.is_none() => self.goals.clear(),
            Event::Access { address, place, .. }
                if let Some((pointer, size)) = watch.kernel_access(address, place, evaluator)
                    && size.is_exact =>
            {
                let fault = self.misaligned(
                    pointer,
                    size.alignment.min(MAX_ALIGNMENT),
                    place,
                    evaluator,
                    watch,
                );
                fault.into_iter().for_each(|fault| watch.report(fault, evaluator));
            }
            _ => {}
        }
    }

    fn is_new(&mut self, goal: Term) -> bool {
        self.goals.len() < MAX_SEARCHES && self.goals.insert(goal)
    }

    fn misaligned<'p>(
        &mut self,
        pointer: Pointer,
        alignment: u64,
        place: Node<'p>,
        evaluator: &mut Evaluator<'_, 'p>,
        watch: &mut Watch<'_, 'p>,
    ) -> Option<Fault> {
        let space = evaluator.block(pointer.block).space;
        let is_tensor = evaluator.block(pointer.block).tensor_bytes.is_some();
        let is_based = is_tensor
            || space.is_cuda_allocation()
            || matches!(space, Space::DynamicShared | Space::Shared | Space::Variable);
        if !is_based
            || evaluator.terms.range(pointer.offset).remainder(alignment) == Some(0)
            || evaluator.range(pointer.offset).remainder(alignment) == Some(0)
        {
            return None;
        }
        let divisor = evaluator.terms.constant(alignment);
        let rest = evaluator.terms.apply(Op::Rem, pointer.offset, divisor);
        let goal = evaluator.terms.truth(rest);
        if watch.reach(evaluator) == Reach::Data || !self.is_new(pointer.offset) {
            return None;
        }
        let (remainder, witness) = match evaluator.range(pointer.offset).remainder(alignment) {
            Some(remainder) => (remainder, None),

            None if !watch.may_search(place) => return None,
            None => {
                let values =
                    witness::onset(evaluator, goal, &[goal], &watch.findings.stated)?.values;
                (!values.wraps(&evaluator.terms, &[goal], None)).then_some(())?;
                let remainder =
                    values.value(&evaluator.terms, pointer.offset)?.rem_euclid(alignment.into());
                (remainder as u64, witness::in_words(&evaluator.terms, &values, &[goal]))
            }
        };
        let (pointer, accessed) = (
            evaluator.describe(pointer, watch.spelling(pointer.block, evaluator)),
            Some(place.ty.unqualified().to_string()),
        );
        let fault = watch.in_kernel(
            FaultKind::Misaligned { pointer, alignment, remainder, accessed },
            place,
            evaluator,
        )?;
        // Whoever passes a row's length may know what it must be a multiple of.
        let is_remote = witness.is_some() && space != Space::DynamicShared;
        // Where a variable starts is the compiler's choice, and a tensor may be a slice.
        Some(Fault {
            witness,
            is_remote,
            is_certain: fault.is_certain
                && !is_tensor
                && !matches!(space, Space::Shared | Space::Variable),
            ..fault
        })
    }
}
