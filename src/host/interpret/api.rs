//! The runtime and driver APIs, as operations of the machine.

use std::rc::Rc;

use super::Interpreter;
use super::leaks::Allocated;
use crate::cuda::ir::Name;
use crate::host::domain::*;
use crate::host::machine::Attribute;
use crate::model::Setting;
use crate::model::host::{Deallocator, Fault, FaultKind, Limit, Space};
use crate::source::Span;
use crate::target::limits::DEFAULT_HEAP_BYTES;

/// By their numbers in both APIs.
const LIMITS: [Limit; 3] = [Limit::Stack, Limit::PrintfBuffer, Limit::Heap];

/// Without the suffixes that tell versions and stream modes apart.
pub fn base_name(name: &str) -> &str {
    ["_ptsz", "_ptds", "_v2", "Async"]
        .into_iter()
        .fold(name, |name, suffix| name.strip_suffix(suffix).unwrap_or(name))
}

impl Interpreter<'_> {
    /// Every call is taken to succeed, so the paths that handle errors are not followed.
    pub(super) fn call_api(&mut self, name: &Name, arguments: Vec<Typed>, span: Span) -> Typed {
        self.history.calls += 1;
        self.history.last_call = span;
        let is_discarded = self.history.discarded == span;
        if name.ends_with("LastError") && !is_discarded {
            self.history.ignored.clear();
        } else if is_discarded && !name.ends_with("LastError") {
            self.note_ignored(name, span, false);
        }
        let is_modelled = self.manage_memory(name, &arguments, span)
            || self.copy_or_fill(name, &arguments, span)
            || self.configure(name, &arguments, span)
            || self.launch_by_call(name, &arguments, span);
        if !is_modelled {
            self.call_library(name, arguments, span);
        }
        let has_no_status = name.contains("Query")
            || name.contains("GetError")
            || name.contains("Create") && name.contains("Desc");
        if has_no_status { Typed::unknown() } else { Typed::int(Ty::INT, 0) }
    }

    pub(super) fn note_ignored(&mut self, name: &str, span: Span, is_launch: bool) {
        if !self.in_library() && self.muted == 0 && self.history.ignored.len() < 1000 {
            let fault =
                Fault::new(&self.call_named(name, span), FaultKind::ResultIgnored { is_launch });
            // The driver API keeps no last error that a later call could collect.
            match is_launch || name.starts_with("cuda") {
                true => self.history.ignored.push(fault),
                false => self.report(fault),
            }
        }
    }

    /// A C function that may write through its pointers, and needs their memory to be live.
    pub(super) fn call_library(&mut self, name: &str, arguments: Vec<Typed>, span: Span) {
        let may_keep = ["Graph", "Free", "Ipc", "Destroy", "Release", "Unmap"]
            .iter()
            .any(|word| name.contains(word));
        for argument in arguments {
            let value = if argument.ty.class().is_some() {
                argument.value.clone()
            } else {
                self.load(&argument)
            };
            match &value {
                Value::Function(_) if name.contains("Callback") || name.contains("HostFunc") => {
                    drop(self.unknown_call(None, None, &[argument]))
                }
                Value::Pointer(pointer) => {
                    let described = self.describe(pointer, argument.span);
                    let stale = self
                        .state
                        .machine
                        .stale(&described)
                        .filter(|_| !name.contains("Attribute") && !name.contains("Graph"));
                    self.report(stale.map(|kind| Fault::new(&self.call_named(name, span), kind)));
                    if may_keep {
                        self.lose(&value);
                    }
                    self.forget_pointee(&argument, &value);
                }
                _ => {}
            }
        }
    }

    fn manage_memory(&mut self, name: &str, arguments: &[Typed], span: Span) -> bool {
        match (base_name(name), arguments) {
            (
                "cudaMalloc" | "cuMemAlloc" | "cudaMallocFromPool" | "cuMemAllocFromPool",
                [out, bytes, ..],
            ) => {
                self.allocate(name, Space::Device, out, Some(bytes), span);
            }
            ("cudaMallocManaged" | "cuMemAllocManaged", [out, bytes, ..]) => {
                self.allocate(name, Space::Managed, out, Some(bytes), span)
            }
            (
                "cudaMallocHost" | "cudaHostAlloc" | "cuMemAllocHost" | "cuMemHostAlloc",
                [out, bytes, ..],
            ) => {
                self.allocate(name, Space::Pinned, out, Some(bytes), span);
            }
            ("cudaMallocPitch" | "cuMemAllocPitch", [out, pitch, width, height, ..]) => {
                let [width, _] = [width, height].map(|size| self.size_argument(name, size, span));
                let least = width.map_or(0, |width| width.least.max(0));
                self.write_out(pitch, Value::Int(Int::between(least, 1 << 48).with_stride(128, 0)));
                self.allocate(name, Space::Device, out, None, span);
            }
            ("cudaFree" | "cuMemFree", [pointer, ..]) => {
                self.release(name, pointer, Deallocator::Device, span)
            }
            ("cudaFreeHost" | "cuMemFreeHost", [pointer]) => {
                self.release(name, pointer, Deallocator::Pinned, span)
            }
            ("cudaHostRegister" | "cuMemHostRegister", [pointer, ..]) => {
                if let Value::Pointer(pointer) = self.load(pointer) {
                    self.state.machine.register(&pointer.block);
                }
            }
            (
                "cudaPointerGetAttributes" | "cuPointerGetAttribute" | "cuPointerGetAttributes",
                [.., pointer],
            ) => {
                if let Value::Pointer(pointer) = self.load(pointer) {
                    self.state.machine.exempt(&pointer.block);
                }
                return false;
            }
            ("cudaHostGetDevicePointer" | "cuMemHostGetDevicePointer", [out, pointer, ..]) => {
                let mapped = self.load(pointer);
                let is_pinned = mapped.pointer().is_some_and(|it| it.block.space == Space::Pinned);
                self.lose(&mapped);
                self.write_out(out, if is_pinned { mapped } else { Value::UNKNOWN });
            }
            ("cudaDeviceReset" | "cudaThreadExit" | "cuDevicePrimaryCtxReset", _) => {
                self.check_leaks();
                self.state.machine.reset(&self.call_named(name, span));
            }
            _ => return false,
        }
        true
    }

    /// Stores through an argument such as `&pointer`.
    pub(super) fn write_out(&mut self, out: &Typed, value: Value) {
        let ty = match (out.ty.element(), &value) {
            (Some(ty @ Ty::Int { .. }), Value::Int(_)) => ty.clone(),
            _ => Ty::Void.pointer(),
        };
        let place = Typed { span: out.span, ..Typed::place(ty, self.address(out)) };
        self.store(&place, value);
    }

    /// Reports a size that has overflowed, which is then no longer known.
    pub(super) fn size_argument(&mut self, name: &str, size: &Typed, span: Span) -> Option<Int> {
        let size = *self.convert(size, &Ty::SIZE).int()?;
        let Some(overflow) = self.history.overflows.get(usize::from(size.overflow).wrapping_sub(1))
        else {
            return Some(size);
        };
        let super::operators::Overflow { expression, exact, wrapped, bits } = overflow;
        let kind = FaultKind::SizeOverflow {
            expression: expression.clone(),
            exact: *exact,
            wrapped: *wrapped,
            bits: *bits,
        };
        self.report(Fault::new(&self.call_named(name, span), kind));
        None
    }

    fn allocate(
        &mut self,
        name: &str,
        space: Space,
        out: &Typed,
        bytes: Option<&Typed>,
        span: Span,
    ) {
        let bytes = bytes.and_then(|bytes| self.size_argument(name, bytes, span));
        // For no bytes it gives a null pointer, which must not pass for an allocation left out.
        if bytes.is_some_and(|bytes| bytes.exact() == Some(0)) {
            return self.write_out(out, Value::UNKNOWN);
        }
        let call =
            self.call_named(if self.in_library() { "thrust::device_vector" } else { name }, span);
        let pointer = self.new_block(
            space,
            bytes.and_then(|bytes| bytes.unsigned()),
            Some(call),
            Rest::Unset,
        );
        self.history.sizes.extend(bytes.map(|bytes| (pointer.block.id, bytes)));
        self.state.machine.allocate(&pointer.block);
        if self.repetition.times == 1 {
            let allocated = Allocated {
                block: pointer.block.clone(),
                repeat: self.repetition.location(),
                depth: self.frames.len(),
            };
            self.history.allocations.push(allocated);
        }
        self.write_out(out, Value::Pointer(pointer));
    }

    pub(super) fn release(&mut self, name: &str, pointer: &Typed, by: Deallocator, span: Span) {
        let value = match pointer.ty.class() {
            Some(_) => self.convert(pointer, &Ty::Void.pointer()),
            None if by == Deallocator::Host => self.load(pointer),
            None => self.address(pointer),
        };
        if by == Deallocator::Kernel {
            self.note_free(&value, span);
        }
        let Value::Pointer(known) = &value else { return };
        let described = self.describe(known, pointer.span);
        let call = self.call_named(name, span);
        let has_moved = known.offset.least > 0 && !known.is_rough && !known.is_blurred;
        let fault = self.state.machine.free(&described, by, &call).or_else(|| {
            let is_inside = has_moved && known.block.space.is_cuda_allocation();
            is_inside.then(|| Fault::new(&call, FaultKind::InteriorFree(described)))
        });
        if fault.is_some() {
            // What it holds was meant to be freed with it, so the one finding covers that too.
            self.lose(&value);
        }
        self.report(fault);
    }

    fn configure(&mut self, name: &str, arguments: &[Typed], span: Span) -> bool {
        match (base_name(name), arguments) {
            ("cudaDeviceSetLimit" | "cudaThreadSetLimit" | "cuCtxSetLimit", [limit, bytes]) => {
                let bytes =
                    self.size_argument(name, bytes, span).and_then(|bytes| bytes.unsigned());
                match self.load(limit).unsigned() {
                    Some(index) if let Some(limit) = LIMITS.get(index as usize) => {
                        let call = self.call_named(name, span);
                        let fault = self.state.machine.set_limit(*limit, bytes, &call);
                        self.report(fault);
                    }
                    Some(_) => {}
                    None => self.state.machine.forget_limits(),
                }
            }
            ("cudaDeviceGetLimit" | "cudaThreadGetLimit" | "cuCtxGetLimit", [out, limit]) => {
                let limit =
                    self.load(limit).unsigned().and_then(|index| LIMITS.get(index as usize));
                let bytes = match limit.map(|it| (it, self.state.machine.limit(*it))) {
                    // The driver may round it up.
                    Some((_, &Setting::Set(bytes))) => Int::between(bytes.into(), u64::MAX.into()),
                    Some((Limit::Heap, Setting::Unset)) => Int::of(DEFAULT_HEAP_BYTES),
                    _ => return false,
                };
                self.write_out(out, Value::Int(bytes));
            }
            (
                "cudaFuncSetAttribute" | "cuFuncSetAttribute" | "cuKernelSetAttribute",
                [kernel, which, value, ..],
            ) => {
                let attribute = match self.load(which).unsigned() {
                    Some(8) => Attribute::SharedOptIn,
                    Some(14) => Attribute::LargeCluster,
                    None if name.contains("Kernel")
                        || !self
                            .written(which.span)
                            .is_some_and(|it| it.starts_with("cudaFuncAttribute")) =>
                    {
                        self.state.machine.set_attribute(None, Attribute::SharedOptIn, None);
                        return true;
                    }
                    _ => return true,
                };
                let (kernel, value) = (self.kernel_name(kernel), self.load(value).unsigned());
                self.state.machine.set_attribute(kernel.as_ref(), attribute, value);
            }
            (
                "cudaGraphLaunch" | "cuGraphLaunch" | "cudaStreamEndCapture" | "cuStreamEndCapture",
                _,
            ) => {
                self.state.machine.launch_graph();
                return false;
            }
            ("cudaSetDevice", [device]) => {
                let device = self.load(device).unsigned();
                self.state.machine.select_device(device);
            }
            ("cuCtxSetCurrent" | "cuCtxPushCurrent" | "cuCtxCreate" | "cuCtxDestroy", _)
                if !self.history.launched.is_empty() =>
            {
                self.state.machine.select_device(None);
                return false;
            }
            (
                "cuModuleGetFunction" | "cuLibraryGetKernel" | "cudaLibraryGetKernel",
                [out, _, text],
            ) => {
                let text = self.load(text);
                let kernel = self.literal_at(&text).map(|text| {
                    Value::Function(Rc::new(Callee::Named(Name::new(&text.value), None)))
                });
                self.write_out(out, kernel.unwrap_or(Value::UNKNOWN));
            }
            _ => return false,
        }
        true
    }
}
