//! Checks the reads and writes of device code.

use super::Interpreter;
use super::device::{HeapUse, Mode};
use super::state::Guard;
use crate::cuda::ir::Op;
use crate::host::domain::{Form, Int, Ptr, Typed, Value};
use crate::model::host::{Fault, FaultKind, Space};
use crate::model::{Hazards, UncheckedAllocation};
use crate::source::Span;

/// Shared memory is granted in large units, so a GPU lets a small excess pass.
const SLACK_BYTES: u64 = 1024;

impl Interpreter<'_> {
    pub(super) fn check_kernel_access(&mut self, place: &Typed) {
        let pointer = match &place.value {
            Value::Pointer(pointer)
                if pointer.block.space != Space::Local && place.form != Form::Value =>
            {
                pointer
            }
            null if null.is_zero() && self.mode() == Some(Mode::Starved) => return self.trap(),
            _ => return,
        };
        if self.is_surveying() {
            let alignment = self.alignment(&place.ty).min(16);
            let may_be_misaligned = pointer.offset.remainder(alignment) != Some(0);
            self.note(|seen| seen.is_delicate |= may_be_misaligned);
        }
        match (pointer.block.space, self.mode()) {
            (Space::DeviceHeap, Some(Mode::Survey)) if pointer.may_be_null => {
                self.note_unchecked(pointer, place.span)
            }
            (_, Some(Mode::Survey | Mode::Starved) | None)
            | (Space::Unknown | Space::DeviceHeap, _) => {}
            (space, _) => {
                if !matches!(space, Space::Device | Space::Shared | Space::DynamicShared)
                    || self.state.machine.has_ended(&pointer.block)
                {
                    let described = self.describe(pointer, Span::default());
                    let kind = self.state.machine.kernel_access(&described);
                    kind.into_iter().for_each(|kind| self.report_in_kernel(kind, None, place.span));
                }
                self.check_alignment(pointer, place);
                if space == Space::DynamicShared {
                    self.check_shared_size(pointer, place);
                }
            }
        }
    }

    fn note_unchecked(&mut self, pointer: &Ptr, span: Span) {
        let access = self.site(span);
        self.note(|seen| {
            let used = seen.heap.iter().find(|used| used.id == pointer.block.id);
            let is_known = |used: &&HeapUse| {
                seen.hazards.unchecked_allocations.iter().any(|known| known.allocation == used.site)
            };
            if let Some(used) =
                used.filter(|used| !is_known(used) && !seen.tested.contains(&used.id))
            {
                Hazards::extend(
                    &mut seen.hazards.unchecked_allocations,
                    &[UncheckedAllocation { allocation: used.site.clone(), access }],
                );
            }
        });
    }

    fn check_alignment(&mut self, pointer: &Ptr, place: &Typed) {
        let is_based = pointer.block.space.is_cuda_allocation()
            || matches!(
                pointer.block.space,
                Space::DynamicShared | Space::Shared | Space::Variable
            );
        if !is_based || pointer.is_rough || self.exact_size(&place.ty).is_none() {
            return;
        }
        let alignment = self.alignment(&place.ty).min(16);
        match pointer.offset.remainder(alignment) {
            Some(0) => {}
            Some(remainder) if !self.is_behind_data() => {
                let (pointer, accessed) =
                    (self.describe(pointer, Span::default()), place.ty.to_string());
                self.report_in_kernel(
                    FaultKind::Misaligned { pointer, alignment, remainder, accessed },
                    None,
                    place.span,
                );
            }
            _ => self.note(|seen| (seen.wants_probes, seen.is_delicate) = (true, true)),
        }
    }

    fn check_shared_size(&mut self, pointer: &Ptr, place: &Typed) {
        let (Some(run), false) = (&self.device, pointer.is_rough) else { return };
        let given = run.dynamic_bytes;
        let width = self.exact_size(&place.ty).unwrap_or(1);
        let end = self.calculate(Op::Add, &pointer.offset, &Int::of(width));
        let least = u64::try_from(end.least).unwrap_or(0).max(width);
        // An unsigned index may have gone below zero, under a test that could not be decided.
        if self.is_behind_data() || (least > u32::MAX.into() && !self.state.guards.is_empty()) {
        } else if given
            .unsigned()
            .is_some_and(|given| given < least && (given == 0 || end.exact().is_some()))
        {
            self.report_in_kernel(
                FaultKind::SharedTooSmall { needed: least, given: given.least as u64 },
                None,
                place.span,
            );
        } else if let Some((witness, [needed, given])) = self
            .is_probing()
            .then(|| self.always_greater(&end, &given))
            .flatten()
            .filter(|found| found.1[1] > 0)
        {
            self.report_in_kernel(
                FaultKind::SharedTooSmall { needed, given },
                Some(witness),
                place.span,
            );
        }
        let is_comparable = given.exact().is_some() || given.term.is_some();
        if is_comparable && end.most > given.least {
            let room = u64::try_from(given.least - pointer.offset.least.max(0)).unwrap_or(0);
            self.note(|seen| {
                seen.wants_probes = true;
                seen.first_beyond.get_or_insert(room / width.max(1));
            });
        }
    }

    /// Whether a test of something in memory decides if this runs. It may be the very bound or flag
    /// that keeps the access right.
    fn is_behind_data(&self) -> bool {
        let is_by_index = |guard: &Guard| guard.varies && !self.is_probing();
        self.state.guards.iter().any(|guard| guard.term.is_none() && !is_by_index(guard))
    }

    /// At the launch, where the arguments are chosen.
    fn report_in_kernel(&mut self, mut kind: FaultKind, witness: Option<String>, access: Span) {
        let Some((run, launch)) =
            self.device.as_ref().and_then(|run| Some((run, run.launch.clone()?)))
        else {
            return;
        };
        if let FaultKind::HostPointerInKernel(pointer)
        | FaultKind::UseAfterFree { pointer, .. }
        | FaultKind::UseAfterReset { pointer, .. }
        | FaultKind::Misaligned { pointer, .. } = &mut kind
        {
            pointer.written = run.spellings.get(&pointer.block.id).cloned();
        }
        // Some thread takes each way of a branch on its own index.
        let is_certain = self.state.guards.iter().all(|guard| guard.varies && !self.is_probing())
            && !matches!(kind, FaultKind::SharedTooSmall { needed, given: given @ 1.. } if needed <= given + SLACK_BYTES);
        // Where a variable starts is the compiler's choice.
        let is_certain = is_certain
            && !matches!(&kind, FaultKind::Misaligned { pointer, .. } if matches!(pointer.block.space, Space::Shared | Space::Variable));
        let access = Some(self.locate(access));
        self.report(Fault {
            kernel: Some(launch.name.clone()),
            access,
            witness,
            is_certain,
            ..Fault::new(&launch, kind)
        });
    }
}
