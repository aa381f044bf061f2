//! Numba's `cuda.jit`, its launches, and the arrays that a kernel declares.

use std::rc::Rc;

use super::arrays;
use crate::model::Frontend;
use crate::script::eval::Evaluator;
use crate::script::value::{Arguments, Body, Home, Kernel, Place, Sizes, Value};

/// `[grid, block, stream, shared]`.
pub fn sizes(indices: &[Value]) -> Sizes {
    let at = |position: usize| indices.get(position).cloned();
    Sizes {
        grid: at(0).unwrap_or_default(),
        block: at(1).unwrap_or_default(),
        shared: at(3).unwrap_or(Value::Nothing),
        cluster: Value::Nothing,
    }
}

pub fn call(run: &mut Evaluator, path: &str, arguments: &Arguments, at: Place) -> Option<Value> {
    match path.strip_prefix("numba.cuda.")? {
        "jit" => Some(match arguments.positional.last() {
            Some(Value::Function(methods)) => {
                let bounds = arguments.keyword("launch_bounds").unwrap_or_default();
                let threads =
                    run.items(&bounds).and_then(|items| items.first().cloned()).unwrap_or(bounds);
                let kernel = Rc::new(Kernel {
                    max_threads: run.exact(&threads).and_then(|threads| threads.try_into().ok()),
                    ..Kernel::new(
                        Frontend::Numba,
                        methods[0].function.name.clone(),
                        Body::Function(methods.clone()),
                    )
                });
                let is_device =
                    arguments.keyword("device").is_some_and(|it| run.exact(&it) != Some(0));
                run.findings.define(&kernel, !is_device);
                Value::Kernel(kernel)
            }
            // A function from elsewhere, or a signature that cannot be told from one.
            Some(Value::Unknown | Value::Input(_)) if arguments.positional.len() > 1 => {
                Value::Kernel(Rc::new(Kernel::new(Frontend::Numba, "kernel".into(), Body::Unseen)))
            }
            _ => run
                .partial(path, Arguments { positional: vec![Value::Nothing], ..arguments.clone() }),
        }),
        space @ ("local.array" | "shared.array") => {
            let shape = arrays::shape_from(run, &arguments.get(0, "shape")?);
            let dtype = arguments.get(1, "dtype")?.as_dtype();
            let home = if space == "local.array" { Home::Local(at) } else { Home::Device };
            let array = arrays::new(run, shape, dtype, home);
            run.declare(&array, at);
            Some(array)
        }
        _ => None,
    }
}

pub fn method(
    run: &mut Evaluator,
    kernel: &Rc<Kernel>,
    name: &str,
    arguments: &Arguments,
) -> Option<Value> {
    let shared = arguments.get(3, "sharedmem").unwrap_or(Value::Nothing);
    let (grid, block) = match name {
        "specialize" => return Some(Value::Kernel(kernel.clone())),
        "configure" => (arguments.get(0, "griddim")?, arguments.get(1, "blockdim")?),
        // With no tasks it launches nothing, and with no block size it asks the driver.
        "forall" => match arguments.get(1, "tpb").filter(|it| run.exact(it) != Some(0)) {
            Some(block) => {
                let (tasks, threads) = (run.term(&arguments.get(0, "ntasks")?), run.term(&block));
                let grid = Value::int(run.ceil_div(tasks, threads));
                (if run.exact(&grid) == Some(0) { Value::Unknown } else { grid }, block)
            }
            None => (Value::Unknown, run.largest_block(kernel.max_threads)),
        },
        _ => return None,
    };
    Some(Value::Configured(Rc::new((
        kernel.clone(),
        Sizes { grid, block, shared, cluster: Value::Nothing },
    ))))
}
