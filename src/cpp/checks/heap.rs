//! The device heap: results of `malloc` that are not tested, pointers that reach the host, and
//! launches that need more than the heap has.

use rustc_hash::FxHashMap;

use super::Watch;
use crate::cpp::eval::{BlockId, Evaluator, Event, Launched, Value};
use crate::cpp::sema::ir::Node;
use crate::model::host::{Fault, FaultKind, Limit, Role, Space};
use crate::model::{Hazards, HeapEscape, Label, Setting, Sink, Site, UncheckedAllocation, name};
use crate::symbolic::{Source, Term};
use crate::target::limits::DEFAULT_HEAP_BYTES;

/// Threads that every GPU runs at once, if it has the work.
const RESIDENT_THREADS: u64 = 16_384;
/// Of sizes that depend on the thread, so many are added up. The rest count as the least.
const MAX_SUMMED_THREADS: u64 = 1 << 17;

/// A call of `malloc` or `new` in the running kernel.
struct Request {
    block: BlockId,
    site: Site,
    succeeds: Term,
    bytes: Option<Term>,
    least: u64,
    /// How many rounds of a loop it stands for.
    times: u64,
    /// Those under which a thread makes it.
    conditions: Vec<Term>,
    /// The thread's index, then the block's.
    indices: [[Term; 3]; 2],
    is_tested: bool,
    is_freed: bool,
    /// A null result ends the kernel.
    is_fatal: bool,
}

/// What a launch asks of the heap by one request.
struct Demand<'r> {
    request: &'r Request,
    threads: u64,
    /// At least this many bytes, on average.
    each: u64,
}

#[derive(Default)]
pub struct Heap {
    requests: Vec<Request>,
    /// Those of earlier launches whose results nothing has tested.
    untested: Vec<Request>,
    /// How pointers to each block reached the host.
    routes: FxHashMap<u64, Vec<Label>>,
}

impl Heap {
    pub fn observe<'p>(
        &mut self,
        event: &Event<'_, 'p>,
        evaluator: &mut Evaluator<'_, 'p>,
        watch: &mut Watch<'_, 'p>,
    ) {
        // The host may learn of a failure from anything that it copies.
        if matches!(event, Event::Transfer { .. }) {
            self.untested.clear();
        }
        match *event {
            Event::HeapAllocation { block, bytes, succeeds } => {
                let Some(thread) = &evaluator.thread else { return };
                self.requests.push(Request {
                    block,
                    site: evaluator.site(
                        evaluator.block(block).origin.map_or(evaluator.frame().at, |it| it.1),
                    ),
                    succeeds,
                    bytes,
                    least: bytes
                        .map_or(0, |bytes| evaluator.range(bytes).least.try_into().unwrap_or(0)),
                    times: evaluator
                        .repetition
                        .further
                        .map_or(1, |further| further.saturating_add(1)),
                    conditions: watch.kernel_conditions(evaluator),
                    indices: [thread.thread_index, thread.block_index],
                    is_tested: false,
                    is_freed: false,
                    is_fatal: false,
                });
            }
            Event::Transfer { pointer, role: Role::Source, call, .. }
                if !self.routes.is_empty() =>
            {
                for id in evaluator.reachable(evaluator.contents(pointer.block).values()) {
                    if let Some(route) =
                        self.routes.get_mut(&id.number()).filter(|route| route.len() == 2)
                    {
                        route.push(Label {
                            location: call.location.clone(),
                            text: "the pointer is copied to the host".into(),
                        });
                    }
                }
            }
            _ if self.requests.is_empty() && self.untested.is_empty() => {}
            Event::Branch { condition } => {
                let tested = evaluator.terms.symbols(&[condition]);
                self.requests
                    .iter_mut()
                    .chain(&mut self.untested)
                    .for_each(|it| it.is_tested |= tested.contains(&it.succeeds));
            }
            Event::Trap => {
                let on_path = evaluator
                    .terms
                    .symbols(&Vec::from_iter(evaluator.state.conditions.iter().next()));
                self.requests
                    .iter_mut()
                    .for_each(|it| it.is_fatal |= on_path.contains(&it.succeeds));
            }
            Event::HeapFree { address } => {
                let freed = evaluator.pointer(address).filter(|it| it.is_exact).map(|it| it.block);
                self.requests
                    .iter_mut()
                    .for_each(|it| it.is_freed |= freed.is_none_or(|block| block == it.block));
            }
            Event::Access { address, place, stored } => {
                self.accessed(address, place, stored, evaluator, watch)
            }
            Event::KernelEnd(launched) if evaluator.thread.is_none() => {
                self.check_size(launched, evaluator, watch);
                self.untested.extend(self.requests.drain(..).filter(|it| !it.is_tested));
            }
            _ => {}
        }
    }

    pub fn add_route(&self, fault: &mut Fault) {
        if let FaultKind::HeapAccess(pointer) = &mut fault.kind {
            pointer.route = self.routes.get(&pointer.block.id).cloned().unwrap_or_default();
        }
    }

    fn hazards<'w, 'p>(
        evaluator: &Evaluator<'_, 'p>,
        watch: &'w mut Watch<'_, 'p>,
    ) -> Option<&'w mut Hazards> {
        let kernel = evaluator.frames.get(evaluator.thread.as_ref()?.host_frames)?.function?;
        Some(
            watch
                .findings
                .hazards
                .entry((evaluator.sema.loc_of(kernel).location(), kernel.qualified_name().into()))
                .or_default(),
        )
    }

    fn accessed<'p>(
        &mut self,
        address: &Value<'p>,
        place: Node<'p>,
        stored: Option<&Value<'p>>,
        evaluator: &mut Evaluator<'_, 'p>,
        watch: &mut Watch<'_, 'p>,
    ) {
        if evaluator.thread.is_some()
            && let Value::Choice(choice) = evaluator.settled(address)
            && let Some(request) = self
                .requests
                .iter_mut()
                .chain(&mut self.untested)
                .find(|it| it.succeeds == choice.condition && !it.is_tested)
        {
            (request.is_tested, request.is_fatal) = (true, true);
            let found = UncheckedAllocation {
                allocation: request.site.clone(),
                access: evaluator.site(place.at),
            };
            if let Some(hazards) = Self::hazards(evaluator, watch).filter(|it| {
                it.unchecked_allocations.iter().all(|known| known.allocation != found.allocation)
            }) {
                Hazards::extend(&mut hazards.unchecked_allocations, &[found]);
            }
        }
        let (Some(stored), Some(to)) = (stored, evaluator.pointer(address)) else { return };
        if matches!(
            evaluator.block(to.block).space,
            Space::Shared | Space::DynamicShared | Space::DeviceHeap | Space::Local
        ) {
            return;
        }
        let (reached, store) = (evaluator.reachable([stored]), evaluator.site(place.at));
        for request in self.requests.iter().filter(|it| reached.contains(&it.block)) {
            if let Some(launch) = &watch.launch {
                let route = vec![
                    Label {
                        location: store.location.clone(),
                        text: "the pointer is stored here".into(),
                    },
                    Label {
                        location: launch.call.location.clone(),
                        text: format!("`{}` is launched here", name::short(&launch.call.name)),
                    },
                ];
                self.routes.entry(request.block.number()).or_insert(route);
                continue;
            }
            let kernel = evaluator
                .thread
                .as_ref()
                .and_then(|thread| evaluator.frames.get(thread.host_frames));
            let parameter = kernel.and_then(|it| {
                it.arguments.iter().position(|it| evaluator.existing_block(&it.0) == Some(to.block))
            });
            let sink = match (parameter, evaluator.block(to.block).origin) {
                (Some(position), _) => Sink::Param(position as u32),
                (None, Some((variable, _))) => Sink::Variable(variable.as_str().into()),
                (None, None) => Sink::Global,
            };
            if let Some(hazards) = Self::hazards(evaluator, watch) {
                Hazards::extend(
                    &mut hazards.heap_escapes,
                    &[HeapEscape { allocation: request.site.clone(), store: store.clone(), sink }],
                );
            }
        }
    }

    fn check_size<'p>(
        &self,
        launched: &Launched<'_, 'p>,
        evaluator: &mut Evaluator<'_, 'p>,
        watch: &mut Watch<'_, 'p>,
    ) -> Option<()> {
        let (heap, is_default) = match evaluator.state.machine.limit(Limit::Heap) {
            Setting::Unknown => return None,
            Setting::Unset => (DEFAULT_HEAP_BYTES, true),
            Setting::Set(bytes) => (*bytes, false),
        };
        let counted: Vec<_> =
            self.requests.iter().filter_map(|it| self.demand(it, launched, evaluator)).collect();
        let largest = counted
            .iter()
            .filter(|it| it.each > 0 && !launched.is_deferred)
            .max_by_key(|it| it.each.saturating_mul(it.threads))?;
        let kept = counted
            .iter()
            .filter(|it| !it.request.is_freed && it.threads >= largest.threads)
            .fold(0_u64, |all, it| all.saturating_add(it.each.saturating_mul(it.request.times)));
        let (each, threads) = if kept > 0 {
            (kept, largest.threads)
        } else {
            (largest.each, largest.threads.min(RESIDENT_THREADS))
        };
        let is_mean = counted.iter().any(|it| it.each != it.request.least);
        let (needed, held) = (threads.saturating_mul(each), evaluator.state.machine.heap_held());
        let repeats = if kept > 0 && held == launched.heap_held {
            evaluator.repetition.further
        } else {
            Some(0)
        };
        let held = held.saturating_add(needed.saturating_mul(repeats.unwrap_or(0)));
        if held.saturating_add(needed) >= heap && self.requests.iter().any(|it| it.is_fatal) {
            let fault = Fault::new(
                launched.call,
                FaultKind::HeapExhausted { threads, each, is_mean, held, heap, is_default },
            );
            let (kernel, access) =
                (Some(launched.call.name.clone()), Some(largest.request.site.location.clone()));
            watch.report(
                Fault { kernel, access, is_certain: kept > 0 || each >= heap, ..fault },
                evaluator,
            );
        }
        if kept > 0 && launched.record.calls.free.is_none() {
            evaluator.state.machine.hold_heap(held.saturating_add(needed));
        }
        Some(())
    }

    /// It counts the threads that are certain to make the request, from the first.
    fn demand<'r>(
        &self,
        request: &'r Request,
        launched: &Launched,
        evaluator: &Evaluator,
    ) -> Option<Demand<'r>> {
        let [block, grid] = [launched.sizes.block, launched.sizes.grid]
            .map(|sizes| sizes.map(|it| evaluator.range(it.term).unsigned().unwrap_or(1).max(1)));
        let index = |symbol: Term, thread: u64, of_block: u64| {
            let mut axes = [(thread, block), (of_block, grid)]
                .into_iter()
                .zip(request.indices)
                .flat_map(|((nth, [x, y, _]), symbols)| {
                    symbols.into_iter().zip([nth % x, nth / x % y, nth / x / y])
                });
            axes.find(|it| it.0 == symbol).map(|it| i128::from(it.1))
        };
        let makes = |thread: u64, of_block: u64| {
            let value = |symbol: Term| {
                let has_succeeded =
                    self.requests.iter().any(|it| it.succeeds == symbol).then_some(1);
                index(symbol, thread, of_block).or(has_succeeded).or((evaluator
                    .terms
                    .source(symbol)
                    == Some(Source::Index))
                .then_some(0))
            };
            let mut own =
                request.conditions.iter().filter(|it| !is_launch_bound(evaluator, **it, request));
            own.all(|it| evaluator.terms.evaluate(*it, &value).is_some_and(|holds| holds != 0))
        };
        if !makes(0, 0) {
            return None;
        }
        let volume = |extents: [u64; 3]| extents.into_iter().fold(1, u64::saturating_mul);
        let per_block = leading(volume(block), |thread| makes(thread, 0));
        let threads = per_block
            .saturating_mul(leading(volume(grid), |of_block| makes(per_block - 1, of_block)));
        let summed =
            threads.min(if request.is_freed { RESIDENT_THREADS } else { MAX_SUMMED_THREADS });
        let surplus =
            request.bytes.filter(|it| evaluator.terms.exact(*it).is_none()).and_then(|bytes| {
                let of_thread = |nth| {
                    evaluator
                        .terms
                        .evaluate(bytes, &|symbol| index(symbol, nth % per_block, nth / per_block))
                };
                (0..summed).try_fold(0_u64, |all, nth| {
                    Some(all.saturating_add(
                        u64::try_from(of_thread(nth)?).ok()?.saturating_sub(request.least),
                    ))
                })
            });
        let mean_surplus = surplus.unwrap_or(0) / if request.is_freed { summed } else { threads };
        Some(Demand { request, threads, each: request.least.saturating_add(mean_surplus) })
    }
}

/// `threadIdx.x < blockDim.x` or the like, which the first thread passes whatever the launch.
fn is_launch_bound(evaluator: &Evaluator, condition: Term, request: &Request) -> bool {
    matches!(evaluator.terms.node(condition), crate::symbolic::Node::Apply(crate::symbolic::Op::Less, index, bound)
        if evaluator.terms.exact(bound).is_none() && request.indices.as_flattened().contains(&index) && request.conditions.iter().rev().take(6).any(|it| *it == condition))
}

/// How many of `0..count` pass the test before the first that does not. The first is known to.
fn leading(count: u64, passes: impl Fn(u64) -> bool) -> u64 {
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
