//! Device code: what a thread sees, and what is noted as it runs.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Interpreter;
use crate::cuda::ir::{Name, Qualifier, Variable};
use crate::host::domain::*;
use crate::model::host::{Call, Space};
use crate::model::*;
use crate::source::Span;

/// Levels of recursion that are counted, at most.
const MAX_RECURSION: u64 = 2500;
/// Smaller arrays may well live in registers, and threaten no limit.
const LEAST_LOCAL_BYTES: u64 = 2048;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// Any thread of any launch, with unknown arguments.
    Survey,
    /// Any thread of one launch. Its stores take effect.
    Launch,
    /// One particular thread.
    Probe,
    /// One thread whose every allocation fails.
    Starved,
}

pub struct Run {
    pub mode: Mode,
    pub launch: Option<Call>,
    /// `threadIdx`, `blockIdx`, `blockDim` and `gridDim`.
    pub indices: [Typed; 4],
    pub dynamic_shared: Ptr,
    pub dynamic_bytes: Int,
    /// How many frames were open before the kernel's.
    pub depth: usize,
    /// How the launch spells each pointer that it passes, by block.
    pub spellings: FxHashMap<u64, Arc<str>>,
    pub seen: Seen,
}

pub struct HeapUse {
    pub id: u64,
    pub site: Site,
    pub bytes: u64,
    /// How many rounds of a loop it stands for.
    pub times: u64,
    pub is_freed: bool,
}

#[derive(Default)]
pub struct Seen {
    pub calls: Calls,
    pub unseen: BTreeSet<Arc<str>>,
    pub hazards: Hazards,
    pub shared: FxHashMap<usize, (Typed, u64)>,
    pub uses_dynamic_shared: bool,
    /// Each large local with its block, its function and the large locals live beside it.
    pub locals: Vec<(u64, LocalArray, Arc<str>, Vec<u64>)>,
    pub indexed: FxHashSet<u64>,
    pub has_double: bool,
    pub heap: Vec<HeapUse>,
    pub tested: FxHashSet<u64>,
    /// The blocks behind the kernel's parameters.
    pub parameters: Vec<Option<u64>>,
    /// Something holds for some threads only, so single ones are worth running.
    pub wants_probes: bool,
    /// It stores a pointer, or makes an access that may be misaligned.
    pub is_delicate: bool,
    /// The first element of an array that would lie past the dynamic shared memory.
    pub first_beyond: Option<u64>,
    pub has_crashed: bool,
    /// The blocks and sizes of the arrays that are live at a function's call of itself.
    pub recursive_arrays: Vec<(u64, u64)>,
    pub recursion: u64,
}

impl Interpreter<'_> {
    pub(super) fn mode(&self) -> Option<Mode> {
        self.device.as_ref().map(|run| run.mode)
    }

    pub(super) fn is_surveying(&self) -> bool {
        self.mode() == Some(Mode::Survey)
    }

    pub(super) fn is_probing(&self) -> bool {
        matches!(self.mode(), Some(Mode::Probe | Mode::Starved))
    }

    pub(super) fn is_starved(&self) -> bool {
        self.mode() == Some(Mode::Starved)
    }

    pub(super) fn has_barriers(&self) -> bool {
        self.device.is_some() && !self.is_probing()
    }

    pub(super) fn is_in_kernel_body(&self) -> bool {
        self.device.as_ref().is_some_and(|run| self.frames.len() == run.depth + 1)
    }

    pub(super) fn note(&mut self, change: impl FnOnce(&mut Seen)) {
        if let (Some(run), 0, false) = (&mut self.device, self.muted, self.state.is_dead) {
            change(&mut run.seen);
        }
    }

    pub(super) fn thread_variable(&self, name: &Name) -> Option<Typed> {
        let index = ["threadIdx", "blockIdx", "blockDim", "gridDim"]
            .iter()
            .position(|known| *known == &**name)?;
        Some(self.device.as_ref()?.indices[index].clone())
    }

    pub(super) fn shared_variable(&mut self, variable: &Arc<Variable>) -> Typed {
        let (ty, key) = (self.resolve(&variable.ty), Arc::as_ptr(variable) as usize);
        let Some(run) = &mut self.device else { return Typed::unknown() };
        if variable.head.qualifiers.has(Qualifier::Extern) {
            run.seen.uses_dynamic_shared = true;
            return Typed::place(ty, Value::Pointer(run.dynamic_shared.clone()));
        } else if let Some((known, _)) = run.seen.shared.get(&key).filter(|known| known.0.ty == ty)
        {
            return known.clone();
        }
        self.note_declared_type(&ty);
        let bytes = self.exact_size(&ty);
        let object = Typed::place(
            ty,
            Value::Pointer(self.new_block(Space::Shared, bytes, None, Rest::Unset)),
        );
        self.note(|seen| drop(seen.shared.insert(key, (object.clone(), bytes.unwrap_or(0)))));
        object
    }

    pub(super) fn call_intrinsic(&mut self, name: &Name, arguments: &[Typed], span: Span) -> Typed {
        let is_math =
            name.ends_with('f') && !name.ends_with("printf") && !name.starts_with("__half");
        let values: Vec<_> = arguments
            .iter()
            .map(|it| {
                if is_math && it.ty.element().is_none() {
                    self.convert(it, &Ty::Float { bytes: 4 })
                } else {
                    self.load(it)
                }
            })
            .collect();
        let mut varies = values.iter().any(Value::varies);
        match &**name {
            _ if name.starts_with("__syncthreads") => {
                self.barrier(span);
                varies = false;
            }
            "printf" | "vprintf" => {
                let site = Arc::new(self.site(span));
                self.note(|seen| _ = seen.calls.printf.get_or_insert(site));
            }
            "__trap" | "__assert_fail" | "abort" => self.trap(),
            // A butterfly of these leaves the same value in every thread.
            "__shfl_xor_sync" if let Some(shared) = arguments.get(1) => {
                self.narrow(shared, Value::UNKNOWN);
                return Typed::new(shared.ty.clone(), Value::UNKNOWN);
            }
            "curand_uniform" | "curand_normal" => {
                self.unknown_call(None, None, arguments);
                let real = Real { varies: true, ..Real::default() };
                return Typed::new(Ty::Float { bytes: 4 }, Value::Real(real));
            }
            _ if name.starts_with("atomic")
                && let Some(target) = arguments.first() =>
            {
                let ty = target.ty.element().cloned().unwrap_or_default();
                let place =
                    Typed { span: target.span, ..Typed::place(ty.clone(), values[0].clone()) };
                let pointer = values[1..].iter().rfind(|value| value.pointer().is_some()).cloned();
                self.store(&place, pointer.unwrap_or(Value::UNKNOWN));
                return Typed::new(ty, Value::Unknown { varies: true });
            }
            _ if is_math && values.iter().all(|value| value.pointer().is_none()) => {
                return Typed::new(
                    Ty::Float { bytes: 4 },
                    Value::Real(Real { varies, ..Real::default() }),
                );
            }
            // Most intrinsics are overloaded, and give the type that they get.
            "exp" | "log" | "sin" | "cos" | "tanh" | "fabs" | "abs" | "rsqrt" | "fma" | "erf"
                if let Some(first) =
                    arguments.first().filter(|it| matches!(it.ty, Ty::Float { .. })) =>
            {
                return Typed::new(
                    first.ty.clone(),
                    Value::Real(Real {
                        constant: None,
                        is_literal: false,
                        varies,
                        ..super::operators::real(&values[0])
                    }),
                );
            }
            _ if name.starts_with("__") && values.iter().all(|value| value.pointer().is_none()) => {
                varies &=
                    !["__shfl_sync", "__ballot", "__any", "__all", "__reduce", "__activemask"]
                        .iter()
                        .any(|it| name.starts_with(it));
            }
            _ => drop(self.unknown_call(None, None, arguments)),
        }
        Typed::new(Ty::Unknown, Value::Unknown { varies })
    }

    pub(super) fn trap(&mut self) {
        let is_certain = self.state.guards.is_empty();
        self.note(|seen| seen.has_crashed |= is_certain);
        // The whole kernel ends, so the threads that go on have parted from no others.
        self.state.is_dead = true;
    }

    fn barrier(&mut self, span: Span) {
        self.work();
        if self.state.guards.iter().any(|guard| guard.branch.is_some()) {
            let site = Rc::new(self.site(span));
            for guard in &mut self.state.guards {
                guard.barrier.get_or_insert(site.clone());
            }
        }
    }

    /// A store that other threads can see, or a barrier.
    fn work(&mut self) {
        self.state.work += 1;
        std::mem::take(&mut self.state.skipped)
            .into_iter()
            .for_each(|it| self.found_divergence(it));
    }

    pub(super) fn found_divergence(&mut self, found: DivergentBarrier) {
        self.note(|seen| {
            if seen.hazards.divergent_barriers.iter().all(|known| known.barrier != found.barrier) {
                Hazards::extend(&mut seen.hazards.divergent_barriers, &[found]);
            }
        });
    }

    pub(super) fn note_unseen(&mut self, name: Option<&Name>) {
        self.note(|seen| match name {
            Some(name) => _ = seen.unseen.insert(name.text.clone()),
            None => seen.calls.indirect = true,
        });
    }

    /// Says whether to follow the recursive call. `latest` is the frame that it repeats.
    pub(super) fn note_recursion(&mut self, span: Span, latest: usize, is_certain: bool) -> bool {
        // Compilers turn a tail call into a jump.
        let is_tail = self.history.tail_call == Some(span)
            || matches!(self.frame().function.as_ref().and_then(|it| it.body.as_ref()?.last()), Some(crate::cuda::ir::Stmt::Expr(last)) if last.span == span);
        let (call, is_probe) = (self.site(span), self.mode() == Some(Mode::Probe));
        let address = |frame: &super::Frame| frame.function.as_ref().map(Arc::as_ptr);
        let first = self.frames.iter().position(|it| address(it) == address(&self.frames[latest]));
        let depth = (self.frames.len() + 1 - first.unwrap_or(latest)) as u64;
        let is_direct = latest + 1 == self.frames.len();
        let locals = self.frame().locals.iter().filter(|local| is_direct && local.is_owned);
        let arrays =
            locals.filter_map(super::unknown::object).filter(|it| matches!(it.ty, Ty::Array(..)));
        let blocks = arrays.filter_map(|array| array.value.pointer()).map(|it| &it.block);
        let arrays: Vec<_> = blocks.map(|block| (block.id, block.bytes.unwrap_or(0))).collect();
        self.note(|seen| {
            if !is_tail {
                if seen.calls.recursion.is_none() {
                    seen.recursive_arrays = arrays;
                }
                seen.calls
                    .recursion
                    .get_or_insert_with(|| Arc::new(Recursion { call, bytes_per_level: None }));
                seen.recursion = seen.recursion.max(if is_certain { depth } else { 0 });
            }
        });
        is_probe && is_certain && depth < MAX_RECURSION
    }

    pub(super) fn note_declared_type(&mut self, ty: &Ty) {
        let mut inner = ty;
        while let Some(element) = inner.element() {
            inner = element;
        }
        if *inner == (Ty::Float { bytes: 8 }) {
            self.note(|seen| seen.has_double = true);
        }
    }

    pub(super) fn note_promotion(&mut self, promoted: &Promoted) {
        let found = Promotion {
            site: promoted.site.clone(),
            literal: Some(promoted.literal.clone()).filter(|it| !it.is_empty()),
        };
        self.note(|seen| {
            Hazards::extend(
                &mut seen.hazards.promotions,
                (!promoted.is_harmless).then_some(found).as_slice(),
            )
        });
    }

    pub(super) fn note_local_array(&mut self, variable: &Variable, object: &Typed) {
        self.note_declared_type(&object.ty);
        let is_own = |it: &&Ptr| {
            self.is_surveying()
                && !matches!(variable.ty, crate::cuda::ir::Type::Reference { .. })
                && it.block.bytes >= Some(LEAST_LOCAL_BYTES)
        };
        let Some(pointer) = object.value.pointer().filter(is_own) else { return };
        let Site { function, location } = self.site(variable.head.span);
        let array = LocalArray {
            name: variable.head.name.text.clone(),
            bytes: pointer.block.bytes.unwrap_or(0),
            declared: location,
        };
        let live: Vec<u64> = self.state.memory.ids().collect();
        self.note(|seen| {
            let beside =
                seen.locals.iter().map(|local| local.0).filter(|id| live.contains(id)).collect();
            seen.locals.push((pointer.block.id, array, function, beside));
        });
    }

    pub(super) fn note_index(&mut self, address: &Value, index: &Value) {
        if let Some(pointer) = address
            .pointer()
            .filter(|it| it.block.space == Space::Local && index.unsigned().is_none())
        {
            self.note(|seen| _ = seen.indexed.insert(pointer.block.id));
        }
    }

    pub(super) fn allocate_in_kernel(&mut self, name: &str, bytes: &Value, span: Span) -> Value {
        self.history.calls += 1;
        if self.mode() == Some(Mode::Starved) {
            return Value::ZERO;
        }
        let site = self.site(span);
        let pointer = self.new_block(
            Space::DeviceHeap,
            None,
            Some(Call::new(name, site.location.clone())),
            Rest::Unset,
        );
        let times = if self.state.guards.is_empty() { self.repetition.times } else { 0 };
        let bytes = bytes.int().filter(|_| times > 0);
        let bytes = bytes.map_or(0, |bytes| u64::try_from(bytes.least).unwrap_or(0));
        let (id, may_be_null) = (pointer.block.id, !self.is_probing());
        self.note(|seen| {
            seen.calls.malloc.get_or_insert_with(|| Arc::new(site.clone()));
            seen.heap.push(HeapUse { id, site, bytes, times, is_freed: false });
        });
        Value::Pointer(Ptr { may_be_null, ..pointer })
    }

    pub(super) fn note_free(&mut self, pointer: &Value, span: Span) {
        let (site, freed) =
            (self.site(span), pointer.pointer().filter(|it| !it.is_blurred).map(|it| it.block.id));
        self.note(|seen| {
            seen.calls.free.get_or_insert_with(|| Arc::new(site));
            seen.heap
                .iter_mut()
                .for_each(|used| used.is_freed |= freed.is_none_or(|id| id == used.id));
        });
    }

    pub(super) fn note_null_test(&mut self, pointer: &Ptr) {
        self.note(|seen| match pointer.is_blurred {
            true => seen.tested.extend(seen.heap.iter().map(|used| used.id)),
            false => _ = seen.tested.insert(pointer.block.id),
        });
    }

    /// A store by device code to memory that is not the thread's own.
    pub(super) fn note_store(&mut self, to: &Ptr, value: &Value, span: Span) {
        self.work();
        self.note(|seen| seen.is_delicate |= value.pointer().is_some());
        let Some(stored) = value.pointer().filter(|it| it.block.space == Space::DeviceHeap) else {
            return;
        };
        let (store, launch) =
            (self.site(span), self.device.as_ref().and_then(|run| run.launch.clone()));
        if matches!(to.block.space, Space::Shared | Space::DynamicShared | Space::DeviceHeap) {
            return;
        } else if let Some(launch) = launch {
            let label = |location, text: String| Label { location, text };
            let route = vec![
                label(store.location, "the pointer is stored here".into()),
                label(launch.location, format!("`{}` is launched here", name::short(&launch.name))),
            ];
            self.blocks.routes.entry(stored.block.id).or_insert(route);
            return;
        }
        self.note(|seen| {
            let Some(used) = seen.heap.iter().find(|used| used.id == stored.block.id) else {
                return;
            };
            let sink = match (
                seen.parameters.iter().position(|id| *id == Some(to.block.id)),
                &to.block.origin,
            ) {
                (Some(index), _) => Sink::Param(index as u32),
                (_, Some(variable)) if to.block.space == Space::Variable => {
                    Sink::Variable(variable.name.clone())
                }
                _ => Sink::Global,
            };
            Hazards::extend(
                &mut seen.hazards.heap_escapes,
                &[HeapEscape { allocation: used.site.clone(), store, sink }],
            );
        });
    }

    /// The same for a copy of a whole object.
    pub(super) fn note_copy(&mut self, to: &Typed, bytes: Option<u64>) {
        let Some(target) =
            to.value.pointer().filter(|it| self.device.is_some() && it.block.space != Space::Local)
        else {
            return;
        };
        let held = self
            .contents(target.block.id)
            .map(|contents| contents.values_at(&target.offset, bytes.unwrap_or(1 << 62)));
        held.into_iter()
            .flatten()
            .chain([Value::UNKNOWN])
            .for_each(|value| self.note_store(target, &value, to.span));
    }
}
