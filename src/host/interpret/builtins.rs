//! Functions whose bodies are not in view: the C library, and the helpers of `library.inc`.

use std::sync::Arc;

use super::{Interpreter, Start};
use crate::cuda::ir::{Expr, Name, Op, Text};
use crate::host::domain::*;
use crate::host::program::is_api;
use crate::model::host::{Block, Deallocator, Space};
use crate::source::Span;

/// They read their arguments, and keep and change nothing.
const HARMLESS: [&str; 44] = [
    "printf",
    "fprintf",
    "puts",
    "fputs",
    "putchar",
    "perror",
    "fflush",
    "fopen",
    "fclose",
    "strlen",
    "strcmp",
    "strncmp",
    "strcasecmp",
    "strstr",
    "memcmp",
    "atoi",
    "atol",
    "atoll",
    "atof",
    "stoi",
    "stol",
    "stoll",
    "stoul",
    "stoull",
    "strtol",
    "strtoul",
    "strtoll",
    "strtoull",
    "rand",
    "srand",
    "time",
    "clock",
    "getenv",
    "abs",
    "fabs",
    "fabsf",
    "sqrt",
    "sqrtf",
    "sin",
    "cos",
    "exp",
    "log",
    "to_string",
    "fwrite",
];
/// C libraries of the toolkit and around it, which take every argument by value.
const LIBRARIES: [&str; 11] = [
    "cublas", "cufft", "curand", "cusparse", "cusolver", "cudnn", "npp", "nccl", "nvrtc", "nvtx",
    "MPI_",
];

impl Interpreter<'_> {
    pub(super) fn call_external(
        &mut self,
        name: &Name,
        qualifier: Option<&Name>,
        arguments: Vec<Typed>,
        span: Span,
    ) -> Typed {
        if let Some(result) = self
            .math_builtin(name, &arguments, span)
            .or_else(|| self.pure_builtin(name, &arguments))
            .or_else(|| self.memory_builtin(name, &arguments, span))
        {
            return result;
        } else if self.device.is_some() {
            return self.call_intrinsic(name, &arguments, span);
        } else if is_api(name) {
            return self.call_api(name, arguments, span);
        }
        let is_status = |argument: &Typed| {
            argument.span == self.history.last_call && argument.form == Form::Value
        };
        self.findings.reads_arguments |= name.starts_with("getopt");
        match &**name {
            "exit" | "_exit" | "abort" | "quick_exit" | "terminate" => {
                self.check_leaks_at_exit();
                self.die();
            }
            "getopt" | "getopt_long" if self.start == Start::MainWithoutArguments => {
                return Typed::int(Ty::INT, -1);
            }
            "omp_get_thread_num" | "rand" => {
                return Typed::new(Ty::INT, Value::Int(Int::between(0, i32::MAX.into())));
            }
            // A wrapper such as `CHECK(cudaFree(p))` from a header that is out of view.
            _ if arguments.first().is_some_and(is_status) => return arguments[0].clone(),
            _ if HARMLESS.contains(&&**name) => {
                let reads_memory =
                    name.starts_with("mem") || name.starts_with("fw") || name.starts_with("str");
                for argument in arguments.into_iter().map(|it| self.rvalue(it)).collect::<Vec<_>>()
                {
                    if reads_memory && argument.value.pointer().is_some() {
                        self.check_access(&Typed { form: Form::Place, ..argument }, false);
                    }
                }
            }
            _ if LIBRARIES.iter().any(|prefix| name.starts_with(prefix)) => {
                self.call_library(name, arguments, span)
            }
            _ => {
                if name.contains("LastCudaError") || name.contains("LastError") {
                    self.history.ignored.clear();
                }
                let is_standard = qualifier.is_some_and(|name| &**name == "std");
                if is_standard
                    && [
                        "fill",
                        "fill_n",
                        "copy",
                        "copy_n",
                        "iota",
                        "accumulate",
                        "sort",
                        "generate",
                    ]
                    .contains(&&**name)
                {
                    let first = arguments
                        .first()
                        .map(|first| self.rvalue(first.clone()))
                        .filter(|it| it.ty.element().is_some());
                    first.inspect(|first| {
                        self.check_access(&Typed { form: Form::Place, ..first.clone() }, false)
                    });
                }
                // Setting up the device is what helpers of such names do.
                if qualifier.is_none()
                    && ["init", "setup", "config", "limit", "reset"]
                        .iter()
                        .any(|word| name.to_lowercase().contains(word))
                {
                    self.state.machine.forget_limits();
                }
                return Typed::new(Ty::Unknown, self.unknown_call(None, None, &arguments));
            }
        }
        Typed::unknown()
    }

    pub(super) fn assertion(&mut self, arguments: &[Expr]) -> Typed {
        if let Some(condition) = arguments.first() {
            self.choose(
                |this| this.test(condition),
                |this, holds| {
                    if !holds {
                        this.trap();
                    }
                    Typed::unknown()
                },
            );
        }
        Typed::unknown()
    }

    fn pure_builtin(&mut self, name: &str, arguments: &[Typed]) -> Option<Typed> {
        Some(match (name, arguments) {
            ("move", [only]) if only.form != Form::Value && only.form != Form::Temporary => {
                Typed { form: Form::Moved, ..only.clone() }
            }
            ("forward", [only])
                if only
                    .value
                    .pointer()
                    .is_some_and(|it| self.history.forwarded.contains(&it.block.id))
                    && only.form == Form::Place =>
            {
                Typed { form: Form::Moved, ..only.clone() }
            }
            ("ref", [only]) => {
                // A copy of the wrapper may write to it.
                if !only.ty.is_aggregate() {
                    self.hand_over(only, true);
                }
                only.clone()
            }
            ("move" | "forward" | "cref" | "raw_pointer_cast", [only])
            | ("__builtin_expect", [only, _]) => only.clone(),
            ("__any", []) => Typed::unknown(),
            ("__is_constant", [only]) => Typed::int(Ty::Bool, self.load(only).unsigned().is_some()),
            ("__property", []) => Typed::new(
                Ty::INT,
                Value::Int(self.terms.input(Int::between(1, 1 << 30), InputKind::Device)),
            ),
            ("__block_size", [kernel, most]) => {
                let most = self.load(most);
                Typed::new(Ty::INT, Value::Int(self.best_block_size(kernel, &most)))
            }
            ("__length", [range]) => match &range.ty {
                Ty::Array(_, Some(count)) => Typed::int(Ty::LONG, *count),
                Ty::List(List(items)) => Typed::int(Ty::LONG, items.len() as u64),
                _ if self.is_sequence(range) => {
                    self.call_method(range, "size", Vec::new(), range.span)?
                }
                _ => Typed::unknown(),
            },
            ("__part", [whole, index]) => self.part_of(whole, index),
            ("__largest", [zero]) => zero
                .ty
                .range()
                .map_or_else(Typed::unknown, |(_, most)| Typed::int(zero.ty.clone(), most)),
            ("__is_on_host", [pointer]) => {
                let value = self.load(pointer);
                Typed::int(
                    Ty::Bool,
                    value.pointer().is_some_and(|it| it.block.space.is_plain_host()),
                )
            }
            ("strlen", [text]) => {
                let address = self.quietly(|this| this.load(text));
                let literal = self.literal_at(&address).filter(|it| !it.value.contains('\0'))?;
                Typed::int(Ty::SIZE, literal.value.len() as u64)
            }
            ("__element", [range, index]) => self.element_of(range, index),
            _ => return None,
        })
    }

    fn is_sequence(&self, range: &Typed) -> bool {
        range.ty.class().is_some_and(|class| class.unit == self.program.library())
    }

    fn element_of(&mut self, range: &Typed, index: &Typed) -> Typed {
        let index = self.rvalue(index.clone());
        match &range.ty {
            Ty::List(List(items))
                if let Some(item) =
                    index.value.unsigned().and_then(|at| items.get(at as usize)) =>
            {
                self.rvalue(item.1.clone())
            }
            Ty::Array(..) => self.index(range.clone(), index, range.span),
            _ if self.is_sequence(range) => self.index(range.clone(), index, range.span),
            _ => Typed::new(Ty::Unknown, self.unknown_call(None, Some(range), &[])),
        }
    }

    /// `std::get`.
    fn part_of(&mut self, whole: &Typed, index: &Typed) -> Typed {
        let class = whole.ty.class().filter(|_| self.is_sequence(whole));
        match (class, self.load(index).unsigned()) {
            (Some(class), Some(_)) if &*class.record.head.name == "array" => {
                self.element_of(whole, index)
            }
            (Some(class), Some(index))
                if let layout = self.layout(class)
                    && let Some(field) = layout.fields.get(index as usize) =>
            {
                self.field(whole, field, &layout)
            }
            _ => Typed::new(Ty::Unknown, self.unknown_call(None, Some(whole), &[])),
        }
    }

    /// The string literal that starts at this address.
    pub(super) fn literal_at(&self, address: &Value) -> Option<&Arc<Text>> {
        let start = address.pointer().filter(|it| !it.is_blurred && it.offset.exact() == Some(0));
        self.blocks.texts.get(&start?.block.id)
    }

    fn memory_builtin(&mut self, name: &str, arguments: &[Typed], span: Span) -> Option<Typed> {
        let address = match (name, arguments) {
            ("malloc", [bytes])
            | ("aligned_alloc" | "memalign" | "__nv_aligned_device_malloc", [_, bytes]) => {
                let bytes = if name.starts_with("__nv") { &arguments[0] } else { bytes };
                let bytes = self.convert(bytes, &Ty::SIZE);
                self.allocate_plain(name, &bytes, span)
            }
            ("calloc", [count, each]) => {
                let count = Typed::new(Ty::SIZE, self.convert(count, &Ty::SIZE));
                let bytes = self.binary(Op::Mul, count, each.clone(), span);
                self.allocate_plain(name, &bytes.value, span)
            }
            ("free", [pointer]) => {
                let by =
                    if self.device.is_some() { Deallocator::Kernel } else { Deallocator::Host };
                self.release(name, pointer, by, span);
                Value::UNKNOWN
            }
            ("memcpy" | "memmove", [to, from, bytes]) => {
                let (to, from, bytes) = (
                    self.bytes_at(to, true),
                    self.bytes_at(from, false),
                    self.load(bytes).unsigned(),
                );
                self.copy_contents(&to.value, &from.value, bytes);
                self.note_copy(&to, bytes);
                to.value
            }
            ("memset", [to, byte, bytes]) => {
                let (to, bytes) = (self.bytes_at(to, true), self.load(bytes).unsigned());
                let is_zero = self.load(byte).is_zero() && bytes.is_some();
                self.clear(&to.value, bytes, if is_zero { Rest::Zero } else { Rest::Unknown });
                to.value
            }
            ("fread", [to, ..]) => {
                let to = self.bytes_at(to, true);
                self.clear(&to.value, None, Rest::Unknown);
                return Some(Typed::unknown());
            }
            ("__forget" | "__release" | "__resize", [pointer, rest @ ..]) => {
                let address = self.load(pointer);
                match (name, address.pointer(), rest) {
                    ("__resize", Some(old), [bytes]) => {
                        let bytes = self.load(bytes);
                        self.history.sizes.remove(&old.block.id);
                        if bytes.int().is_some() {
                            self.edit(old.block.id, |contents, _| contents.forget_numbers());
                        }
                        let block =
                            Arc::new(Block { bytes: bytes.unsigned(), ..Block::clone(&old.block) });
                        return Some(Typed::new(
                            pointer.ty.clone(),
                            Value::Pointer(Ptr { block, ..old.clone() }),
                        ));
                    }
                    ("__forget", ..) => {
                        let bytes = pointer
                            .ty
                            .element()
                            .filter(|it| it.class().is_some())
                            .and_then(|it| self.size(it));
                        let is_whole = address.pointer().is_some_and(|it| {
                            it.block.space == Space::Pageable && it.offset.exact() == Some(0)
                        });
                        self.clear(
                            &address,
                            bytes.map(|size| size.0).filter(|_| !is_whole),
                            Rest::Unknown,
                        );
                    }
                    _ => self.lose(&address),
                }
                Value::UNKNOWN
            }
            _ => return None,
        };
        Some(Typed::new(Ty::Void.pointer(), address))
    }

    /// The place that a function such as `memcpy` reads or writes.
    fn bytes_at(&mut self, pointer: &Typed, is_write: bool) -> Typed {
        let place = Typed { span: pointer.span, ..Typed::place(Ty::Void, self.address(pointer)) };
        self.check_access(&place, is_write);
        place
    }

    /// `malloc` or `new`, on either side.
    pub(super) fn allocate_plain(&mut self, name: &str, bytes: &Value, span: Span) -> Value {
        if self.device.is_some() {
            return self.allocate_in_kernel(name, bytes, span);
        }
        let container =
            self.frame().class.as_ref().filter(|_| self.in_library() && name == "malloc");
        let has_allocator = container
            .and_then(|class| class.arguments.get(1))
            .is_some_and(|it| !matches!(it, Meaning::Type(Ty::Void)));
        let container = container.map(|class| format!("std::{}", class.record.head.name));
        let origin = self.call_named(container.as_deref().unwrap_or(name), span);
        // A size that overflowed is a finding of its own.
        let bytes = bytes.int().filter(|bytes| bytes.overflow == 0);
        let pointer = self.new_block(
            if has_allocator { Space::Unknown } else { Space::Pageable },
            bytes.and_then(Int::unsigned),
            Some(origin),
            Rest::Unset,
        );
        self.history.sizes.extend(bytes.map(|bytes| (pointer.block.id, *bytes)));
        Value::Pointer(pointer)
    }
}
