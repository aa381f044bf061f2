//! Pointers that lead to the wrong kind of memory, or to memory that has ended.

use rustc_hash::FxHashMap;

use super::heap::Heap;
use super::{Findings, Watch};
use crate::cpp::eval::{BlockId, Evaluator, Event, Pointer, Value};
use crate::cpp::sema::ir::{ExprKind, Node};
use crate::model::host::{Fault, FaultKind, Space};
use crate::symbolic::{Conditions, Source, Term};

/// Uses that are remembered of one block.
const MAX_USES: usize = 64;

#[derive(Default)]
pub struct Pointers {
    /// The paths on which each block was used without a fault.
    uses: FxHashMap<u64, Vec<Conditions>>,
    /// The blocks that code out of view was asked about, by its answer.
    answers: FxHashMap<Term, Vec<BlockId>>,
    /// The path on which each of CUDA's blocks was allocated.
    births: FxHashMap<u64, Conditions>,
    /// Faults of kind, each with its block and with the opposites of the conditions on its path.
    suspects: Vec<(Fault, u64, Vec<Term>)>,
}

fn wrong_kind(kind: &FaultKind) -> Option<u64> {
    match kind {
        FaultKind::WrongDeallocator(pointer, _)
        | FaultKind::Direction { pointer, .. }
        | FaultKind::HostPointerInKernel(pointer)
        | FaultKind::DevicePointerOnHost(pointer) => Some(pointer.block.id),
        _ => None,
    }
}

/// The pointer in `*p` or `p[i]`.
fn pointer_in<'p>(place: Node<'p>) -> Node<'p> {
    match place.kind {
        ExprKind::Field { object: inner, .. } | ExprKind::Advance { pointer: inner, .. } => {
            pointer_in(inner)
        }
        ExprKind::Same(inner) if place.is_place() || inner.is_place() => pointer_in(inner),
        _ => place,
    }
}

impl Pointers {
    pub fn observe<'p>(
        &mut self,
        event: &Event<'_, 'p>,
        evaluator: &mut Evaluator<'_, 'p>,
        watch: &mut Watch<'_, 'p>,
        heap: &Heap,
    ) {
        let fault = match event {
            Event::Access { address, place, stored } => {
                let Some(pointer) = evaluator.pointer(address) else { return };
                let fault = self.accessed(pointer, place, stored.is_some(), evaluator, watch);
                if fault.is_none() {
                    self.note_use(pointer.block, evaluator);
                }
                fault
            }
            Event::Allocation { block, .. } => {
                self.births.insert(block.number(), evaluator.state.conditions.clone());
                None
            }
            Event::Use { pointers, fault } => {
                let blamed = fault.and_then(|fault| wrong_kind(&fault.kind));
                pointers
                    .iter()
                    .filter(|it| Some(it.block.number()) != blamed)
                    .for_each(|it| self.note_use(it.block, evaluator));
                fault.cloned()
            }
            Event::Unseen { arguments, node } => {
                return self.given_away(arguments, node, evaluator, watch);
            }
            Event::Answer { result, arguments } => {
                let blocks: Vec<_> =
                    arguments.iter().filter_map(|it| evaluator.existing_block(&it.0)).collect();
                self.answers.extend((!blocks.is_empty()).then_some((*result, blocks)));
                None
            }
            Event::Launch(launched) if launched.kernel.is_none() => {
                for (value, node) in launched
                    .arguments
                    .iter()
                    .filter(|it| matches!(it.0, Value::Pointer(_)) && !it.1.ty.is_aggregate())
                {
                    let pointer = evaluator
                        .pointer(value)
                        .map(|pointer| evaluator.describe(pointer, evaluator.quote(node)));
                    let pointer = pointer
                        .filter(|it| !node.ty.is_unknown() || it.block.space.is_cuda_allocation());
                    if let Some(kind) =
                        pointer.and_then(|pointer| evaluator.state.machine.kernel_access(&pointer))
                    {
                        // The kernel may never follow it.
                        let fault = Fault {
                            is_certain: false,
                            kernel: Some(launched.call.name.clone()),
                            ..Fault::new(launched.call, kind)
                        };
                        self.suspect(fault, evaluator, watch);
                    }
                }
                None
            }
            _ => None,
        };
        if let Some(mut fault) = fault {
            heap.add_route(&mut fault);
            self.suspect(fault, evaluator, watch);
        }
    }

    fn accessed<'p>(
        &mut self,
        pointer: Pointer,
        place: Node<'p>,
        is_write: bool,
        evaluator: &Evaluator<'_, 'p>,
        watch: &Watch<'_, 'p>,
    ) -> Option<Fault> {
        let (space, machine) = (evaluator.block(pointer.block).space, &evaluator.state.machine);
        let is_usual = match evaluator.thread {
            Some(_) => {
                !space.is_plain_host() && space != Space::Symbol
                    || evaluator.block(pointer.block).is_constant
            }
            None => !matches!(
                space,
                Space::Device | Space::Variable | Space::Symbol | Space::DeviceHeap
            ),
        };
        if is_usual && !machine.has_ended(pointer.block.number())
            || space == Space::Unknown && evaluator.thread.is_some()
        {
            return None;
        }
        if place.ty.class().is_some_and(|class| evaluator.sema.layout(class).is_empty) {
            return None;
        }
        if evaluator.thread.is_some() {
            // An object of a class that is out of view may be empty, as a functor is.
            if place.ty.is_unknown()
                && evaluator.block(pointer.block).ty.is_some_and(|it| it.is_unknown())
            {
                return None;
            }
            let kind = machine.kernel_access(
                &evaluator.describe(pointer, watch.spelling(pointer.block, evaluator)),
            )?;
            return watch.in_kernel(kind, place, evaluator);
        }
        let kind = machine
            .host_access(&evaluator.describe(pointer, evaluator.quote(pointer_in(place))))?;
        Some(Fault::new(
            &evaluator.call_named(if is_write { "write" } else { "read" }, place.at),
            kind,
        ))
    }

    /// A call that is given the handle of one of CUDA's libraries needs its memory to be live.
    fn given_away<'p>(
        &mut self,
        arguments: &[(Value<'p>, Node<'p>)],
        node: Node<'p>,
        evaluator: &mut Evaluator<'_, 'p>,
        watch: &mut Watch<'_, 'p>,
    ) {
        let is_handle = |it: &(Value, Node)| {
            it.1.ty
                .pointee()
                .and_then(|to| to.class())
                .is_some_and(|class| class.is_library("__library_context"))
        };
        let name = if let ExprKind::UnknownCall { name, .. } = node.kind { name } else { None };
        for (value, argument) in
            arguments.iter().filter(|it| matches!(it.0, Value::Pointer(_) | Value::Choice(_)))
        {
            let Some(pointer) = evaluator.pointer(value) else { continue };
            self.note_use(pointer.block, evaluator);
            if let Some(name) = name.filter(|_| arguments.iter().any(is_handle))
                && let Some(kind) = evaluator
                    .state
                    .machine
                    .stale(&evaluator.describe(pointer, evaluator.quote(argument)))
            {
                watch.report(Fault::new(&evaluator.call_named(&name, node.at), kind), evaluator);
            }
        }
    }

    fn note_use(&mut self, block: BlockId, evaluator: &Evaluator) {
        let conditions = &evaluator.state.conditions;
        if conditions.len() > 0 && evaluator.block(block).space != Space::Unknown {
            let uses = self.uses.entry(block.number()).or_default();
            if uses.len() < MAX_USES && !uses.last().is_some_and(|last| last.is_same(conditions)) {
                uses.push(conditions.clone());
            }
        }
    }

    fn suspect<'p>(
        &mut self,
        mut fault: Fault,
        evaluator: &mut Evaluator<'_, 'p>,
        watch: &mut Watch<'_, 'p>,
    ) {
        let Some(block) = wrong_kind(&fault.kind) else { return watch.report(fault, evaluator) };
        let conditions: Vec<Term> = evaluator.state.conditions.iter().collect();
        let symbols = evaluator.terms.symbols(&conditions);
        let is_about_it = |symbol: &Term| {
            self.answers
                .get(symbol)
                .is_some_and(|blocks| blocks.iter().any(|it| it.number() == block))
        };
        // A GPU that can reach pageable memory says so, and the program may have asked.
        let asked_gpu = matches!(fault.kind, FaultKind::HostPointerInKernel(_))
            && symbols.iter().any(|it| {
                evaluator.terms.source(*it) == Some(Source::Device)
                    && evaluator.terms.range(*it).least == 0
                    && evaluator.terms.range(*it).most > 999
            });
        // The flag that chose the allocator may be the one that is tested here, after it was forgotten.
        let may_be_excluded = self.births.get(&block).is_some_and(|birth| {
            birth.iter().any(|it| {
                evaluator.decide(it).is_none() && !evaluator.terms.depends_on(it, Source::Device)
            }) && conditions.iter().any(|it| {
                evaluator.terms.depends_on(*it, Source::Unknown)
                    && birth.decide(&evaluator.terms, *it).is_none()
            })
        });
        if symbols.iter().any(is_about_it)
            || asked_gpu
            || may_be_excluded
            || self.suspects.len() > 4 * MAX_USES
        {
            return;
        }
        fault.is_certain &= !evaluator.repetition.is_speculative;
        if watch.start == crate::cpp::eval::Start::MainWithoutArguments {
            fault.witness.get_or_insert(super::findings::WITHOUT_ARGUMENTS.into());
        }
        if !self.suspects.iter().any(|known| known.0 == fault) {
            self.suspects.push((
                fault,
                block,
                conditions.into_iter().map(|it| evaluator.terms.not(it)).collect(),
            ));
        }
    }

    /// A pointer that each side of an open condition handles in its own way is taken to reach the
    /// right one.
    pub fn finish(self, findings: &mut Findings) {
        for (fault, block, opposites) in self.suspects {
            let mut uses = self.uses.get(&block).into_iter().flatten();
            if !uses.any(|path| path.iter().any(|condition| opposites.contains(&condition))) {
                findings.add_fault(fault);
            }
        }
    }
}
