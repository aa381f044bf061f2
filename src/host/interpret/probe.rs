//! Runs a launch: all its threads as one, and then single threads where that leaves a question.

use super::Interpreter;
use super::device::{HeapUse, Mode, Seen};
use super::overload::Instance;
use super::survey::{Survey, Threads};
use crate::cuda::ir::{Op, Type};
use crate::host::domain::*;
use crate::model::host::{Call, Fault, FaultKind, Limit, Space};
use crate::model::{Hazards, Setting};
use crate::target::limits::{DEFAULT_HEAP_BYTES, MAX_BLOCK, MAX_GRID, WARP_SIZE};

/// Even a small GPU runs this many threads at once.
const RESIDENT_THREADS: u64 = 16_384;

pub struct Shape {
    pub grid: [Int; 3],
    pub block: [Int; 3],
    pub shared: Int,
    /// Bytes of the device heap in use before it.
    pub held: u64,
}

impl Shape {
    pub fn all_threads(&self) -> Threads {
        let below = |count: Int, limit: u64, thread_axis: Option<u8>| {
            let mut index = Int::between(0, count.most.clamp(1, limit.into()) - 1);
            index.thread_axis = thread_axis.filter(|_| index.most > 0);
            index.varies = index.thread_axis.is_some();
            index.granule = if index.varies { index.most.ilog2() as u8 + 1 } else { 0 };
            index
        };
        [
            [0, 1, 2].map(|axis| below(self.block[axis], MAX_BLOCK[axis], Some(axis as u8))),
            [0, 1, 2].map(|axis| below(self.grid[axis], MAX_GRID[axis], None)),
        ]
    }
}

/// How many there are, if all extents are known.
fn volume(extents: &[Int; 3]) -> Option<u64> {
    extents.iter().try_fold(1_u64, |count, extent| count.checked_mul(extent.unsigned()?))
}

/// The index with this rank, x fastest.
fn nth(extents: &[Int; 3], mut rank: u64) -> [Int; 3] {
    extents.map(|extent| {
        let count = extent.unsigned().unwrap_or(u64::MAX).max(1);
        let index = rank % count;
        rank /= count;
        Int::of(index)
    })
}

struct Launched<'a> {
    instance: &'a Instance,
    arguments: Vec<Typed>,
    shape: &'a Shape,
    call: &'a Call,
}

impl Interpreter<'_> {
    /// Gives how deep the kernel recurses, at least.
    pub(super) fn run_launch(
        &mut self,
        instance: &Instance,
        survey: &Survey,
        given: &[Typed],
        shape: &Shape,
        call: &Call,
    ) -> Option<u64> {
        if survey.is_plain && self.are_plain(given) {
            self.skip_kernel(given, true, call);
            return None;
        }
        let is_empty = shape.grid.iter().chain(&shape.block).any(|extent| extent.most < 1);
        let (arguments, copies) = self.by_value(instance, given);
        let launched = Launched { instance, arguments, shape, call };
        let (before, mut depth) = (self.state.clone(), None);
        let run = (survey.is_complete && !is_empty).then(|| {
            self.run_kernel(
                instance,
                &launched.arguments,
                shape,
                shape.all_threads(),
                Mode::Launch,
                Some(call),
            )
        });
        match run {
            Some((seen, true)) => {
                let divergent =
                    self.findings.divergent.entry(survey.kernel.name.clone()).or_default();
                Hazards::extend(divergent, &seen.hazards.divergent_barriers);
                let after = std::mem::replace(&mut self.state, before);
                if seen.wants_probes || seen.calls.recursion.is_some() {
                    depth = self.probe_corners(&launched, &seen);
                }
                let held = seen.calls.malloc.as_ref().and_then(|_| self.check_heap(&launched));
                self.state = after;
                held.inspect(|held| self.state.machine.hold_heap(*held));
            }
            _ => {
                if run.is_some() {
                    self.findings.give_up(&instance.function.head);
                }
                self.quietly(|this| this.skip_kernel(given, false, call));
            }
        }
        copies.iter().for_each(|copy| self.destroy(copy));
        depth
    }

    /// Whether they are numbers and aligned, live device buffers, with no pointers behind them.
    fn are_plain(&mut self, arguments: &[Typed]) -> bool {
        let is_flat = |this: &Self, pointer: &Ptr| {
            this.contents(pointer.block.id).is_none_or(|it| it.pointers().next().is_none())
        };
        self.blocks.on_device.values().all(|symbol| is_flat(self, symbol))
            && arguments.iter().all(|argument| match self.quietly(|this| this.load(argument)) {
                Value::Pointer(pointer) => {
                    matches!(pointer.block.space, Space::Device | Space::Managed | Space::Unknown)
                        && pointer.offset.remainder(16) == Some(0)
                        && !self.state.machine.has_ended(&pointer.block)
                        && is_flat(self, &pointer)
                }
                Value::Function(_) => false,
                _ => argument.ty.class().is_none(),
            })
    }

    /// The arguments as the device gets them, and the copies that the host destroys afterwards.
    fn by_value(&mut self, instance: &Instance, given: &[Typed]) -> (Vec<Typed>, Vec<Typed>) {
        let mut copies = Vec::new();
        let arguments = given.iter().enumerate().map(|(index, argument)| {
            let parameter =
                instance.function.parameters.get(index).filter(|parameter| !parameter.is_pack);
            let ty = parameter.map_or(argument.ty.decayed(), |it| {
                self.within(instance.frame(), |this| this.resolve(&it.ty))
            });
            let ty = if ty == Ty::Unknown { argument.ty.decayed() } else { ty };
            if parameter.is_some_and(|it| matches!(it.ty, Type::Reference { .. }))
                && argument.form != Form::Value
            {
                return argument.clone();
            } else if ty.class().is_none() && (ty != Ty::Unknown || argument.form == Form::Value) {
                return Typed {
                    span: argument.span,
                    ..Typed::new(ty.clone(), self.convert(argument, &ty))
                };
            }
            let copy = self.temporary(ty);
            self.initialize(&copy, argument.clone());
            copies.extend(
                (argument.form != Form::Temporary && copy.ty.class().is_some())
                    .then(|| copy.clone()),
            );
            // The device gets its bytes, and neither constructs nor destroys it.
            let bytes = self.size(&copy.ty).map(|size| size.0);
            let sent = Value::Pointer(self.new_block(Space::Local, bytes, None, Rest::Unset));
            self.blocks.temporaries.extend(super::objects::Temporary::at(&sent));
            self.copy_contents(&sent, &copy.value, bytes);
            Typed::place(copy.ty, sent)
        });
        (arguments.collect(), copies)
    }

    fn probe(&mut self, launched: &Launched, threads: Threads, mode: Mode) -> Seen {
        let Launched { instance, arguments, shape, call } = launched;
        self.aside(|this| this.run_kernel(instance, arguments, shape, threads, mode, Some(call)).0)
    }

    /// The last threads reach furthest, and the second thread and warp show a stride.
    fn probe_corners(&mut self, launched: &Launched, seen: &Seen) -> Option<u64> {
        let Shape { grid, block, .. } = launched.shape;
        let [last_thread, last_block] = [block, grid]
            .map(|extents| extents.map(|extent| self.calculate(Op::Sub, &extent, &Int::of(1))));
        let second = |extents: &[Int; 3]| extents.map(|extent| Int::of(extent.least > 1));
        let first = [Int::of(0); 3];
        let mut corners = vec![[last_thread, first], [first, last_block]];
        corners.extend(seen.is_delicate.then(|| [second(block), second(grid)]));
        // A guard may stop the last thread, and let others through.
        let count = volume(block).unwrap_or(1).max(1);
        let last_warp = (count - 1) / WARP_SIZE * WARP_SIZE;
        let ranks = seen.first_beyond.into_iter().flat_map(|rank| [rank, last_warp]);
        let ranks = ranks.chain(seen.is_delicate.then_some(WARP_SIZE));
        corners.extend(
            ranks
                .filter(|rank| (1..count - 1).contains(rank))
                .map(|rank| [nth(block, rank), first]),
        );
        corners.dedup();
        corners
            .into_iter()
            .map(|threads| self.probe(launched, threads, Mode::Probe).recursion)
            .max()
            .filter(|depth| *depth > 0)
    }

    /// Reports a heap that must run out. Gives the bytes that stay in use after the launch.
    fn check_heap(&mut self, launched: &Launched) -> Option<u64> {
        let Shape { grid, block, held, .. } = launched.shape;
        let (heap, is_default) = match self.state.machine.limit(Limit::Heap) {
            Setting::Unknown => return None,
            Setting::Unset => (DEFAULT_HEAP_BYTES, true),
            Setting::Set(bytes) => (*bytes, false),
        };
        let first = self.probe(launched, [[Int::of(0); 3]; 2], Mode::Probe);
        let largest =
            first.heap.iter().max_by_key(|used| used.bytes).filter(|used| used.bytes > 0)?;
        let kept = |heap: &[HeapUse]| {
            heap.iter()
                .filter(|used| !used.is_freed)
                .map(|used| used.bytes.saturating_mul(used.times))
                .fold(0, u64::saturating_add)
        };
        let is_kept = kept(&first.heap) > 0;
        let demand = |seen: &Seen| {
            if is_kept {
                kept(&seen.heap)
            } else {
                seen.heap.iter().map(|used| used.bytes).max().unwrap_or(0)
            }
        };
        let each = demand(&first);
        let mut asks_as_much = |thread, of_block| {
            demand(&self.probe(launched, [nth(block, thread), nth(grid, of_block)], Mode::Probe))
                >= each
        };
        let per_block = leading(volume(block).unwrap_or(1), |thread| asks_as_much(thread, 0));
        let blocks =
            leading(volume(grid).unwrap_or(1), |of_block| asks_as_much(per_block - 1, of_block));
        let threads =
            per_block.saturating_mul(blocks).min(if is_kept { u64::MAX } else { RESIDENT_THREADS });
        let times = if is_kept && self.state.machine.heap_held() == *held {
            self.repetition.times
        } else {
            1
        };
        let (needed, held) = (threads.saturating_mul(each), self.state.machine.heap_held());
        let held = held.saturating_add(needed.saturating_mul(times.saturating_sub(1)));
        if held.saturating_add(needed) >= heap
            && self.probe(launched, [[Int::of(0); 3]; 2], Mode::Starved).has_crashed
        {
            let fault = Fault::new(
                launched.call,
                FaultKind::HeapExhausted { threads, each, held, heap, is_default },
            );
            let (kernel, access) =
                (Some(launched.call.name.clone()), Some(largest.site.location.clone()));
            self.report(Fault { kernel, access, is_certain: is_kept || each >= heap, ..fault });
        }
        (is_kept && first.calls.free.is_none() && times > 0).then(|| held.saturating_add(needed))
    }
}

/// How many of `0..count` pass the test before the first that does not. The first is known to.
fn leading(count: u64, mut passes: impl FnMut(u64) -> bool) -> u64 {
    // A test such as `index % 32 == 0` passes here and there, and counts as one.
    if count < 2 || !passes(1) {
        return 1;
    } else if passes(count - 1) {
        return count;
    }
    let (mut passed, mut failed) = (1, count - 1);
    while failed - passed > 1 {
        let middle = passed.midpoint(failed);
        *(if passes(middle) { &mut passed } else { &mut failed }) = middle;
    }
    failed
}
