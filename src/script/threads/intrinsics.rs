//! What `numba.cuda` gives a kernel.

use super::{Driver, Lanes, operate, seed};
use crate::block::{Barrier, Basis, Value};
use crate::model::{Frontend, Memory};
use crate::script::syntax::ast::{Argument, Expr, Kind, Name, Role};
use crate::script::value::{self, Dtype};
use crate::source::Span;
use crate::target::limits::WARP_SIZE;

impl Driver<'_, '_> {
    fn block_extent(&self, axis: usize) -> Value {
        Value::known(self.block[axis].into())
    }

    fn grid_extent(&self, axis: usize) -> Value {
        self.grid[axis].map_or_else(
            || Value::unknown(seed(("grid", axis)), Basis::Guess),
            |extent| Value::known(extent.into()),
        )
    }

    pub(super) fn member(&mut self, holder: Lanes, name: &Name) -> Lanes {
        match holder {
            Lanes::Array(view) if let Some(property) = self.property(&view, name) => property,
            Lanes::Outer(outer) => Lanes::Number(
                match (outer.path(), ["x", "y", "z"].iter().position(|it| *it == &**name)) {
                    (Some("numba.cuda.threadIdx"), Some(axis)) => {
                        self.read_axes[axis] = true;
                        self.machine.thread_index(axis)
                    }
                    (Some("numba.cuda.blockIdx"), Some(axis)) => {
                        Value::known(self.index[axis].into())
                    }
                    (Some("numba.cuda.blockDim"), Some(axis)) => self.block_extent(axis),
                    (Some("numba.cuda.gridDim"), Some(axis)) => self.grid_extent(axis),
                    (Some("numba.cuda"), _) if &**name == "warpsize" => {
                        Value::known(WARP_SIZE as i64)
                    }
                    (Some("numba.cuda"), _) if &**name == "laneid" => {
                        Value::from_fn(self.machine.threads(), |thread| {
                            thread as i64 % WARP_SIZE as i64
                        })
                    }
                    _ => {
                        let member = self.run.member(&outer, name);
                        return self.of_host(&member);
                    }
                },
            ),
            _ => self.guess(),
        }
    }

    /// `variable` is the name that the result is given.
    pub(super) fn call(
        &mut self,
        callee: &Expr,
        arguments: &[Argument],
        variable: Option<&Name>,
        span: Span,
    ) -> Lanes {
        let callee = match (self.eval(callee), &callee.kind) {
            (Lanes::Outer(callee), _) => callee,
            // `grid.sync()`, on a group that is not followed.
            (_, Kind::Member(_, name)) if &**name == "sync" => {
                value::Value::Library("numba.cuda.cg.grid.sync".into())
            }
            _ => value::Value::Unknown,
        };
        let mut arguments: Vec<&Argument> = arguments.iter().collect();
        // The shape comes before the type, in whichever order they are named.
        arguments.sort_by_key(|it| it.role == Role::Keyword("dtype".into()));
        let has_keywords = arguments.iter().any(|it| it.role != Role::Positional);
        let operands: Vec<Lanes> =
            arguments.iter().map(|argument| self.eval(&argument.value)).collect();
        if let value::Value::Kernel(function) = &callee
            && let (Frontend::Numba, Some(closure), false) =
                (function.frontend, function.closure(), has_keywords)
        {
            return self.call_function(closure, operands, span);
        }
        self.intrinsic(callee.path().unwrap_or_default(), operands, variable, span).unwrap_or_else(
            || {
                self.lose_track(span);
                self.guess()
            },
        )
    }

    fn intrinsic(
        &mut self,
        path: &str,
        operands: Vec<Lanes>,
        variable: Option<&Name>,
        span: Span,
    ) -> Option<Lanes> {
        let step = self.step(span)?;
        let numbers: Vec<Value> =
            operands.iter().map(|operand| self.number(operand.clone())).collect();
        let pure = || Value::opaque(seed(path), &numbers.iter().collect::<Vec<_>>());
        let name = path.strip_prefix("numba.cuda.").unwrap_or(path);
        Some(Lanes::Number(match (name, &operands[..]) {
            ("grid" | "gridsize", [_]) => {
                let axes = usize::try_from(numbers[0].constant()?).ok()?;
                self.read_axes.iter_mut().take(axes).for_each(|it| *it |= name == "grid");
                let along = |axis: usize| {
                    let first =
                        Value::known(i64::from(self.index[axis]) * i64::from(self.block[axis]));
                    match name {
                        "grid" => first.plus(&self.machine.thread_index(axis)),
                        _ => self.grid_extent(axis).times(&self.block_extent(axis)),
                    }
                };
                match axes {
                    1 => along(0),
                    2 | 3 => {
                        return Some(Lanes::Tuple(
                            (0..axes).map(along).map(Lanes::Number).collect(),
                        ));
                    }
                    _ => return None,
                }
            }
            ("shared.array" | "local.array", [shape, dtype, ..]) => {
                let memory = if name == "local.array" { Memory::Local } else { Memory::Shared };
                let dtype = if let Lanes::Outer(dtype) = dtype { dtype.as_dtype() } else { None };
                return self.declare(memory, variable, shape.clone(), dtype, span);
            }
            (
                "syncthreads" | "syncthreads_count" | "syncthreads_and" | "syncthreads_or"
                | "cg.grid.sync",
                _,
            ) => {
                if name == "cg.grid.sync" {
                    self.machine.blocks_synchronise();
                }
                self.machine.barrier(&step, Barrier::BLOCK);
                Value::unknown(self.machine.fresh(), Basis::Guess)
            }
            ("syncwarp", _) => {
                self.machine
                    .warp_barrier(&step, numbers.first().unwrap_or(&Value::known(u32::MAX.into())));
                Value::known(0)
            }
            (
                "cg.this_grid" | "threadfence" | "threadfence_block" | "threadfence_system"
                | "print",
                _,
            ) => Value::known(0),
            (_, [Lanes::Array(view), index, _, ..])
                if name.starts_with("atomic.") && name != "atomic.compare_and_swap" =>
            {
                let indices = self.indices(vec![index.clone()]);
                let access = self.element(view, &indices)?;
                self.note_dynamic(&access, span);
                self.machine.atomic(&step, access, numbers.last().cloned(), name == "atomic.exch")
            }
            (
                "shfl_sync" | "shfl_up_sync" | "shfl_down_sync" | "shfl_xor_sync" | "ballot_sync"
                | "all_sync" | "any_sync" | "activemask",
                _,
            ) => {
                return Some(self.guess());
            }
            ("len", [Lanes::Array(view)]) => view.extent(0),
            ("len", [Lanes::Tuple(items)]) => Value::known(items.len() as i64),
            ("min" | "max", [_, _, ..]) => {
                numbers.iter().cloned().reduce(|a, b| operate(name, &a, &b))?
            }
            ("abs", [_]) => operate("max", &numbers[0], &Value::known(0).minus(&numbers[0])),
            // Only a whole number is known, and a type that is wide enough leaves it as it is.
            (_, [_]) if let Some(dtype) = Dtype::named(name.rsplit('.').next()?) => {
                if numbers[0].is_known() && dtype.bytes >= 4 && numbers[0].range().low >= 0 {
                    numbers[0].clone()
                } else {
                    pure()
                }
            }
            _ if ["math.", "cmath.", "libdevice.", "fp16."]
                .iter()
                .any(|module| name.starts_with(module)) =>
            {
                pure()
            }
            ("round" | "pow" | "fma" | "popc" | "brev" | "clz" | "ffs" | "cbrt" | "selp", _) => {
                pure()
            }
            // They touch only the calling thread's own state.
            _ if name.starts_with("random.xoroshiro128p_") => return Some(self.guess()),
            _ => return None,
        }))
    }
}
