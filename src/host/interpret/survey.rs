//! Runs a kernel, and sums up what it can do with any arguments.

use std::mem::replace;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Interpreter;
use super::device::{Mode, Run, Seen};
use super::entry::DEVICE_STEPS;
use super::loops::Repetition;
use super::overload::Instance;
use super::probe::Shape;
use super::state::State;
use crate::cuda::ir::{Expr, Name, Path, Type};
use crate::figure::{Figure, Origin};
use crate::host::domain::*;
use crate::host::machine::Machine;
use crate::model::host::{Call, Space};
use crate::model::{Bounds, Frame, Input, Kernel, Stack};
use crate::source::Span;
use crate::target::limits::{MAX_BLOCK, MAX_GRID};

/// Steps for one run of a kernel.
const KERNEL_STEPS: i64 = 150_000;

pub struct Survey {
    pub kernel: Kernel,
    /// The file that it was read for.
    pub unit: usize,
    pub is_complete: bool,
    /// Given whole, live device buffers, a run of it could find nothing more.
    pub is_plain: bool,
}

/// Which threads to run: `threadIdx` and `blockIdx`.
pub type Threads = [[Int; 3]; 2];

impl Interpreter<'_> {
    pub(super) fn unknown_arguments(&mut self, instance: &Instance) -> Vec<Typed> {
        let parameters = instance.function.parameters.iter().filter(|parameter| !parameter.is_pack);
        let each = parameters.map(|parameter| {
            let ty = self.within(instance.frame(), |this| this.resolve(&parameter.ty));
            if ty.is_aggregate()
                || ty == Ty::Unknown
                || matches!(parameter.ty, Type::Reference { .. })
            {
                Typed::place(
                    ty,
                    Value::Pointer(self.new_block(Space::Unknown, None, None, Rest::Unknown)),
                )
            } else {
                Typed::new(ty.clone(), self.any(&ty, false))
            }
        });
        each.collect()
    }

    /// Only the functions among `arguments` count, as they are compiled into the kernel.
    pub(super) fn survey(&mut self, instance: &Instance, arguments: &[Typed]) -> Arc<Survey> {
        let functions: Vec<_> = arguments
            .iter()
            .map(|it| (it.ty == Ty::Function).then(|| self.rvalue(it.clone())))
            .collect();
        let lambdas = functions.iter().flatten().filter_map(|it| match &it.value {
            Value::Function(callee) if let Callee::Closure(closure) = &**callee => {
                Some(closure.candidate.function.head.span.start)
            }
            _ => None,
        });
        let key = (
            Arc::as_ptr(&instance.function) as usize,
            format!("{} {:?}", instance.name(), lambdas.collect::<Vec<_>>()),
        );
        if let Some(known) = self.findings.surveys.get(&key) {
            return known.clone();
        }
        self.findings.visit(&instance.function);
        let (outer, muted) =
            (replace(&mut self.state, State::new(Machine::new())), std::mem::take(&mut self.muted));
        let mut arguments = self.unknown_arguments(instance);
        for (argument, function) in arguments.iter_mut().zip(functions) {
            match function {
                Some(function) => *argument = function,
                // Numbers that the host chooses are no inputs of a witness here.
                None if argument.value.int().is_some() => argument.value = Value::UNKNOWN,
                None => {}
            }
        }
        let any = |limits: [u64; 3]| limits.map(|most| Int::between(1, most.into()));
        let shape = Shape { grid: any(MAX_GRID), block: any(MAX_BLOCK), shared: Int::ANY, held: 0 };
        let (seen, is_complete) =
            self.run_kernel(instance, &arguments, &shape, shape.all_threads(), Mode::Survey, None);
        let is_plain = is_complete
            && !(seen.is_delicate || seen.uses_dynamic_shared || seen.calls.indirect)
            && !instance
                .function
                .parameters
                .iter()
                .any(|it| matches!(it.ty, Type::Reference { .. }))
            && seen.calls.malloc.is_none()
            && seen.calls.free.is_none()
            && seen.calls.recursion.is_none()
            && seen.hazards.divergent_barriers.is_empty();
        let kernel = self.record(instance, seen);
        (self.state, self.muted) = (outer, muted);
        if !is_complete {
            self.findings.give_up(&instance.function.head);
        }
        let survey = Arc::new(Survey { kernel, unit: instance.unit, is_complete, is_plain });
        self.findings.surveys.insert(key, survey.clone());
        survey
    }

    /// Says whether the steps sufficed. Device code spends steps of its own.
    pub(super) fn run_kernel(
        &mut self,
        instance: &Instance,
        arguments: &[Typed],
        shape: &Shape,
        threads: Threads,
        mode: Mode,
        launch: Option<&Call>,
    ) -> (Seen, bool) {
        let granted = KERNEL_STEPS.min(DEVICE_STEPS - self.history.device_steps);
        let (fuel, repetition) =
            (replace(&mut self.fuel, granted), replace(&mut self.repetition, Repetition::once()));
        let (guards, counts) =
            (std::mem::take(&mut self.state.guards), (self.history.departures, self.history.calls));
        let spelled = arguments
            .iter()
            .filter_map(|it| Some((it.value.pointer()?.block.id, self.written(it.span)?)));
        let spellings: FxHashMap<_, _> = spelled.collect();
        let indices = [threads[0], threads[1], shape.block, shape.grid]
            .map(|values| self.index_variable(values));
        let dynamic_shared = self.new_block(Space::DynamicShared, None, None, Rest::Unknown);
        let blocks = arguments.iter().map(|it| it.value.pointer().map(|pointer| pointer.block.id));
        let seen = Seen { parameters: blocks.collect(), ..Seen::default() };
        let (launch, depth) = (launch.cloned(), self.frames.len());
        self.device = Some(Box::new(Run {
            mode,
            launch,
            indices,
            dynamic_shared,
            dynamic_bytes: shape.shared,
            depth,
            spellings,
            seen,
        }));
        let before = self.state.clone();
        let is_complete =
            self.bounded(granted, |this| this.invoke(instance, None, arguments.to_vec())).is_some();
        // The host goes on, even if every thread traps.
        if self.state.is_dead {
            self.state = before;
        }
        let run = self.device.take();
        let own = run
            .iter()
            .flat_map(|run| run.indices.iter().chain(run.seen.shared.values().map(|it| &it.0)));
        own.filter_map(|it| it.value.pointer())
            .for_each(|pointer| drop(self.state.memory.remove(pointer.block.id)));
        self.history.device_steps += granted - self.fuel;
        (self.fuel, self.repetition, self.state.guards, self.state.skipped) =
            (fuel, repetition, guards, Vec::new());
        (self.history.departures, self.history.calls) = counts;
        (run.map(|run| run.seen).unwrap_or_default(), is_complete)
    }

    fn index_variable(&mut self, values: [Int; 3]) -> Typed {
        let ty = self.resolve(&Type::Named(Box::new(Path::plain(Name::new("uint3")))));
        let pointer = self.new_block(Space::Local, Some(12), None, Rest::Unset);
        for (axis, value) in (0..).zip(values) {
            self.edit(pointer.block.id, |contents, joiner| {
                contents.write(&Int::of(axis * 4), 4, Value::Int(value), joiner)
            });
        }
        Typed::place(ty, Value::Pointer(pointer))
    }

    pub(super) fn bounds(&mut self, instance: &Instance) -> Bounds {
        let mut bounds = Bounds::default();
        for head in instance.heads() {
            let frame = || super::Frame { source: head.source.clone(), ..instance.frame() };
            let mut numbers = |list: &(Span, Vec<Expr>)| {
                bounds.location.get_or_insert_with(|| head.source.locate(list.0));
                let value = |this: &mut Self, expr| {
                    this.evaluate(expr).value.unsigned().and_then(|value| u32::try_from(value).ok())
                };
                self.within(frame(), |this| {
                    list.1.iter().map(|expr| value(this, expr)).collect::<Vec<_>>()
                })
            };
            let [threads, cluster] = [&head.qualifiers.launch_bounds, &head.qualifiers.cluster]
                .map(|list| list.as_deref().map(&mut numbers));
            if let Some([Some(most @ 1..), rest @ ..]) = threads.as_deref() {
                (bounds.max_threads, bounds.min_blocks) =
                    (Some([*most, 1, 1]), rest.first().copied().flatten());
            }
            if let Some(extents) = cluster
                .and_then(|list| list.into_iter().collect::<Option<Vec<_>>>())
                .filter(|it| !it.is_empty())
            {
                bounds.cluster =
                    Some([0, 1, 2].map(|axis| extents.get(axis).copied().unwrap_or(1)));
            }
        }
        bounds
    }

    /// A compiler may drop any variable, so sizes from source are estimates.
    fn record(&mut self, instance: &Instance, mut seen: Seen) -> Kernel {
        let head = &instance.function.head;
        let mut kernel =
            Kernel::new(instance.name().into(), head.source.locate(head.span), Input::Source, None);
        kernel.bounds = self.bounds(instance);
        kernel.uses_dynamic_shared = seen.uses_dynamic_shared;
        let shared = seen.shared.values().map(|shared| shared.1).fold(0, u64::saturating_add);
        kernel.resources.shared_bytes = Figure::estimate(shared, Origin::Source);
        kernel.stack = stack(&seen);
        let stack_bytes =
            kernel.stack.frames.iter().map(|frame| frame.bytes).fold(0, u64::saturating_add);
        if stack_bytes > 0 {
            kernel.resources.stack_bytes = Figure::estimate(stack_bytes, Origin::Source);
        }
        if let Some(recursion) = &mut seen.calls.recursion {
            let is_in_memory =
                |(id, bytes): &&(u64, u64)| seen.indexed.contains(id) || *bytes >= 1024;
            let bytes = seen.recursive_arrays.iter().filter(is_in_memory).map(|array| array.1);
            let bytes = bytes.fold(0, u64::saturating_add);
            Arc::make_mut(recursion).bytes_per_level = (bytes > 0).then_some(bytes);
        }
        // A kernel that declares a `double` has chosen its precision.
        if seen.has_double {
            seen.hazards.promotions.clear();
        }
        kernel.calls =
            crate::model::Calls { unseen: seen.unseen.into_iter().collect(), ..seen.calls };
        kernel.hazards = Arc::new(seen.hazards);
        kernel
    }
}

/// The largest set of arrays that are live together and indexed at run time.
fn stack(seen: &Seen) -> Stack {
    let indexed = || seen.locals.iter().filter(|local| seen.indexed.contains(&local.0));
    let together = indexed().map(|last| {
        indexed().filter(|it| it.0 == last.0 || last.3.contains(&it.0)).collect::<Vec<_>>()
    });
    let largest = together
        .max_by_key(|all| all.iter().map(|local| local.1.bytes).sum::<u64>())
        .unwrap_or_default();
    let frames = largest.chunk_by(|a, b| a.2 == b.2).take(Stack::MAX_FRAMES).map(|locals| {
        let mut arrays: Vec<_> = locals.iter().map(|local| local.1.clone()).collect();
        arrays.sort_by_key(|array| std::cmp::Reverse(array.bytes));
        Arc::new(Frame {
            function: locals[0].2.clone(),
            bytes: arrays.iter().map(|array| array.bytes).sum(),
            arrays,
        })
    });
    let frames: Vec<_> = frames.collect();
    Stack { depth: frames.len() as u32, frames, alloca: None }
}
