//! What the libraries do, by their exact names.

pub mod arrays;
mod builtins;
mod cuda_source;
pub mod julia;
mod numba;
pub mod triton;

use std::rc::Rc;

use super::Language;
use super::eval::Evaluator;
use super::syntax::ast::Name;
use super::value::{Arguments, Body, Kernel, Place, Sizes, Value};
use crate::model::Frontend;

/// The packages that are never looked for beside a script.
const MODELLED: [&str; 14] = [
    "numba",
    "numpy",
    "cupy",
    "cupyx",
    "pycuda",
    "cuda",
    "torch",
    "triton",
    "math",
    "string",
    "functools",
    "textwrap",
    "sys",
    "argparse",
];
/// Other names of the same thing, by their start.
const ALIASES: [(&str, &str); 9] = [
    ("numba.cuda.types.", "numba."),
    ("numba.types.", "numba."),
    ("numba.core.types.", "numba."),
    ("cuda.core.experimental.", "cuda.core."),
    ("cuda.cuda.", "cuda.bindings.driver."),
    ("cuda.nvrtc.", "cuda.bindings.nvrtc."),
    ("CUDA.", ""),
    ("KernelAbstractions.", ""),
    ("Base.", ""),
];
/// What `from MODULE import *` is known to give.
const EXPORTS: [&str; 8] = [
    "numba.cuda",
    "math.ceil",
    "math.floor",
    "pycuda.compiler.SourceModule",
    "cupy.RawKernel",
    "cupy.RawModule",
    "numba.float32",
    "numba.float64",
];

pub fn is_modelled(path: &str) -> bool {
    MODELLED.contains(&path.split('.').next().unwrap_or(path))
}

/// Whether it neither changes a list nor checks a size, though its result is not followed.
fn is_harmless(path: &str) -> bool {
    let is_numeric = |(library, name): (&str, &str)| {
        matches!(library, "numpy" | "cupy" | "torch" | "math") && !name.starts_with('_')
    };
    path.rsplit_once('.').is_some_and(is_numeric)
}

pub fn is_exported(path: &str) -> bool {
    EXPORTS.contains(&path)
}

pub fn canonical(path: &str) -> String {
    let renamed =
        ALIASES.iter().find_map(|(old, new)| Some(format!("{new}{}", path.strip_prefix(old)?)));
    renamed.unwrap_or_else(|| path.to_owned())
}

pub fn named(path: String) -> Value {
    if path.len() > 200 { Value::Unknown } else { Value::Library(canonical(&path).into()) }
}

pub fn member(run: &mut Evaluator, path: &str, name: &str) -> Value {
    match (path, name) {
        ("sys", "argv") => run.input("sys.argv".to_owned()),
        _ => named(format!("{path}.{name}")),
    }
}

/// A member that is data, and no method.
pub fn property(run: &mut Evaluator, holder: &Value, name: &Name) -> Option<Value> {
    match (holder, &**name) {
        (Value::Array(array), _) => arrays::property(run, array, name),
        (Value::Kernel(_), "fun" | "kernel" | "attributes") => Some(holder.clone()),
        (Value::Kernel(_), "max_threads_per_block") => Some(run.largest_block(None)),
        (Value::Tuple(items), "x" | "y" | "z") => items.get("xyz".find(&**name)?).cloned(),
        _ => None,
    }
}

pub fn is_shared_attribute(key: &Value) -> bool {
    let name = key.leaf().unwrap_or_default();
    let name = name.trim_start_matches("CU_").trim_start_matches("FUNC_ATTRIBUTE_");
    name == "MAX_DYNAMIC_SHARED_SIZE_BYTES"
}

/// `kernel[…]`.
pub fn configure(kernel: &Rc<Kernel>, indices: &[Value]) -> Value {
    let sizes = match (kernel.frontend, indices) {
        (Frontend::Numba, [Value::Tuple(all)]) => numba::sizes(all),
        (Frontend::Numba, _) => numba::sizes(indices),
        (Frontend::Triton, [grid]) => Sizes { grid: grid.clone(), ..Sizes::default() },
        (Frontend::Triton, _) => {
            Sizes { grid: Value::tuple(indices.iter().cloned()), ..Sizes::default() }
        }
        _ => return Value::Unknown,
    };
    Value::Configured(Rc::new((kernel.clone(), sizes)))
}

/// `None` if it is not known what the callee does.
pub fn call(
    run: &mut Evaluator,
    callee: &Value,
    arguments: &Arguments,
    at: Place,
) -> Option<Value> {
    match callee {
        Value::Library(path) if run.language == Language::Julia => {
            julia::call(run, path, arguments, at)
                .or_else(|| builtins::call(run, path, arguments, at))
        }
        Value::Library(path) => match path.split_once('.') {
            Some(("numba", _)) => numba::call(run, path, arguments, at),
            Some(("triton", _)) => triton::call(run, path, arguments, at),
            _ => cuda_source::call(run, path, arguments, at),
        }
        .or_else(|| builtins::call(run, path, arguments, at))
        .or_else(|| arrays::call(run, path, arguments))
        .or_else(|| is_harmless(path).then_some(Value::Unknown)),
        Value::Method(method) => match &method.0 {
            Value::Array(array) => arrays::method(run, array, &method.1, arguments),
            Value::Kernel(kernel) if kernel.frontend == Frontend::Numba => {
                numba::method(run, kernel, &method.1, arguments)
            }
            holder => cuda_source::method(run, holder, &method.1, arguments, at)
                .or_else(|| builtins::method(run, holder, &method.1, arguments)),
        },
        Value::Configured(configured) => {
            let (kernel, sizes) = &**configured;
            match kernel.frontend {
                Frontend::Triton => triton::launch(run, kernel, &sizes.grid, arguments, at),
                Frontend::Julia => julia::launch_over_range(run, kernel, sizes, arguments, at),
                _ => run.launch(kernel, sizes, arguments, at),
            }
            Some(Value::Nothing)
        }
        Value::Kernel(kernel) => match (kernel.frontend, &kernel.body) {
            (Frontend::Numba, Body::Function(methods)) if run.survey.is_some() => {
                Some(run.run(&methods[0], arguments))
            }
            (Frontend::Numba | Frontend::Triton, _) => None,
            (Frontend::Julia, _) => Some(julia::launch(run, kernel, arguments, at)),
            _ => Some(cuda_source::launch(run, kernel, arguments, at)),
        },
        _ => None,
    }
}
