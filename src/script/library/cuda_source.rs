//! The libraries that compile CUDA C++ from a string: CuPy, PyCUDA, cuda-python and PyTorch.

use std::rc::Rc;

use crate::model::Frontend;
use crate::script::eval::Evaluator;
use crate::script::value::{Arguments, Body, Kernel, Place, Sizes, Value};
use crate::source::Assembly;

/// What `load_inline` puts before `cuda_sources`.
const TORCH_PRELUDE: &str =
    "#include <torch/types.h>\n#include <cuda.h>\n#include <cuda_runtime.h>\n";

pub fn call(run: &mut Evaluator, path: &str, arguments: &Arguments, at: Place) -> Option<Value> {
    let first = arguments.at(0);
    // The bindings give a status before each result.
    let succeeded = |result| Value::tuple([Value::Unknown, result]);
    Some(match path {
        "cupy.RawKernel" => {
            let module = compile(
                run,
                Frontend::CuPy,
                &arguments.get(0, "code")?,
                arguments.get(2, "options"),
                at,
            );
            kernel(run, &module, Frontend::CuPy, &arguments.get(1, "name")?)
        }
        "cupy.RawModule" => match arguments.keyword("code") {
            Some(code) => compile(run, Frontend::CuPy, &code, arguments.keyword("options"), at),
            None => run.partial("cupy.module", Arguments::default()),
        },
        "pycuda.compiler.SourceModule" | "pycuda.compiler.DynamicSourceModule" => compile(
            run,
            Frontend::PyCuda,
            &arguments.get(0, "source")?,
            arguments.get(2, "options"),
            at,
        ),
        "cuda.core.Program" => {
            compile(run, Frontend::CudaPython, &arguments.get(0, "code")?, None, at)
        }
        "cuda.core.LaunchConfig" => run.partial(path, arguments.clone()),
        "cuda.core.launch" => {
            let (Value::Partial(config), Value::Kernel(kernel)) =
                (arguments.at(1), arguments.at(2))
            else {
                return None;
            };
            let given = |position, name| config.1.get(position, name).unwrap_or(Value::Nothing);
            let cluster = given(1, "cluster");
            // With a cluster, the grid counts clusters.
            let grid = if cluster == Value::Nothing { given(0, "grid") } else { Value::Unknown };
            let sizes =
                Sizes { grid, block: given(2, "block"), shared: given(3, "shmem_size"), cluster };
            let passed =
                Arguments { positional: arguments.positional[3..].to_vec(), ..arguments.clone() };
            run.launch(&kernel, &sizes, &passed, at);
            Value::Nothing
        }
        "cuda.bindings.nvrtc.nvrtcCreateProgram" => {
            succeeded(compile(run, Frontend::CudaPython, &first, None, at))
        }
        "cuda.bindings.driver.cuModuleGetFunction" | "cuda.bindings.driver.cuLibraryGetKernel" => {
            let name = arguments.at(1);
            let module = run.findings.only_source_with(name.text().unwrap_or_default());
            succeeded(kernel(
                run,
                &module.map(Value::Compiled).unwrap_or_default(),
                Frontend::CudaPython,
                &name,
            ))
        }
        "cuda.bindings.driver.cuFuncSetAttribute" | "cupy.cuda.driver.funcSetAttribute" => {
            set_attribute(run, &first, &arguments.at(1), &arguments.at(2));
            Value::Unknown
        }
        "cuda.bindings.driver.cuKernelSetAttribute" => {
            set_attribute(run, &arguments.at(2), &first, &arguments.at(1));
            Value::Unknown
        }
        "cuda.bindings.driver.cuLaunchKernel" => {
            let kernel = match first {
                Value::Kernel(kernel) => kernel,
                _ => Rc::new(Kernel::new(Frontend::CudaPython, "kernel".into(), Body::Unseen)),
            };
            let extents =
                |from: usize| Value::tuple((from..from + 3).map(|position| arguments.at(position)));
            let sizes = Sizes {
                grid: extents(1),
                block: extents(4),
                shared: arguments.at(7),
                cluster: Value::Nothing,
            };
            run.launch(
                &kernel,
                &sizes,
                &Arguments { has_more_positional: true, ..Arguments::default() },
                at,
            );
            Value::tuple([Value::Unknown])
        }
        "torch.cuda.set_device" | "torch.cuda.device" | "torch.cuda.device_of" => {
            run.findings.selects_device = true;
            Value::Unknown
        }
        "torch.device" => {
            run.findings.names_other_device |=
                arguments.positional.len() > 1 && run.exact(&arguments.at(1)) != Some(0);
            Value::Unknown
        }
        "torch.utils.cpp_extension.load_inline" => {
            let sources = arguments.get(2, "cuda_sources")?;
            let mut all = Assembly::default();
            all.push(TORCH_PRELUDE, &run.files[at.file], at.span);
            let mut is_whole = true;
            for source in run.items(&sources).unwrap_or(vec![sources]) {
                match source {
                    Value::Text(source) => all.append(&source),
                    _ => is_whole = false,
                }
                all.push("\n", &run.files[at.file], at.span);
            }
            let code = run.text(all).filter(|_| is_whole).unwrap_or_default();
            compile(run, Frontend::CudaPython, &code, arguments.keyword("extra_cuda_cflags"), at);
            Value::Unknown
        }
        _ => return None,
    })
}

/// A module. One whose source is not known still has kernels, whose launches are checked.
fn compile(
    run: &mut Evaluator,
    frontend: Frontend,
    code: &Value,
    options: Option<Value>,
    at: Place,
) -> Value {
    let options = options.and_then(|options| run.items(&options)).unwrap_or_default();
    let defines = options
        .iter()
        .filter_map(|option| Some(option.text()?.strip_prefix("-D")?.trim().to_owned()));
    let text = if let Value::Text(text) = code { Some(text) } else { None };
    Value::Compiled(run.findings.add_source(frontend, text, defines.collect(), at))
}

fn kernel(run: &mut Evaluator, module: &Value, frontend: Frontend, name: &Value) -> Value {
    let body = match module {
        Value::Compiled(module)
            if name.text().is_some() && run.findings.sources[*module].text.is_some() =>
        {
            Body::Compiled(*module)
        }
        _ => Body::Unseen,
    };
    Value::Kernel(Rc::new(Kernel::new(frontend, name.text().unwrap_or("kernel").into(), body)))
}

fn set_attribute(run: &mut Evaluator, kernel: &Value, attribute: &Value, value: &Value) {
    let kernel = if let Value::Kernel(kernel) = kernel { Some(kernel) } else { None };
    if super::is_shared_attribute(attribute) {
        run.opt_in(kernel, value);
    } else if attribute.leaf().is_none_or(|name| !name.contains(char::is_uppercase)) {
        run.opt_in(kernel, &Value::Unknown);
    }
}

pub fn method(
    run: &mut Evaluator,
    holder: &Value,
    name: &str,
    arguments: &Arguments,
    at: Place,
) -> Option<Value> {
    Some(match (holder, name) {
        (Value::Compiled(module), "get_function" | "get_kernel") => {
            kernel(run, holder, run.findings.sources[*module].frontend, &arguments.get(0, "name")?)
        }
        (Value::Partial(module), "get_function") if module.0.path() == Some("cupy.module") => {
            kernel(run, holder, Frontend::CuPy, &arguments.get(0, "name")?)
        }
        (Value::Compiled(_), "compile") | (Value::Kernel(_), "prepare" | "compile") => {
            holder.clone()
        }
        (Value::Kernel(_) | Value::Unknown | Value::Input(_), "set_attribute") => {
            set_attribute(run, holder, &arguments.at(0), &arguments.at(1));
            Value::Nothing
        }
        (
            Value::Kernel(kernel),
            "prepared_call" | "prepared_timed_call" | "prepared_async_call",
        ) => {
            let shared = arguments.keyword("shared_size").unwrap_or(Value::Nothing);
            let sizes = Sizes {
                grid: arguments.at(0),
                block: arguments.at(1),
                shared,
                cluster: Value::Nothing,
            };
            // `prepare` has said how each argument is converted.
            run.launch(
                kernel,
                &sizes,
                &Arguments { has_more_positional: true, ..Arguments::default() },
                at,
            );
            Value::Unknown
        }
        _ => return None,
    })
}

/// A call of the kernel itself.
pub fn launch(run: &mut Evaluator, kernel: &Rc<Kernel>, arguments: &Arguments, at: Place) -> Value {
    let or_nothing = |value: Option<Value>| value.unwrap_or(Value::Nothing);
    let (grid, block, shared, passed) = if kernel.frontend == Frontend::CuPy {
        let passed = arguments.get(2, "args").and_then(|all| run.items(&all));
        let passed = Arguments {
            has_more_positional: passed.is_none(),
            ..Arguments::of(passed.unwrap_or_default())
        };
        (
            arguments.get(0, "grid"),
            arguments.get(1, "block"),
            arguments.keyword("shared_mem"),
            passed,
        )
    } else {
        let grid = arguments.keyword("grid").or(Some(run.constant(1)));
        (grid, arguments.keyword("block"), arguments.keyword("shared"), arguments.clone())
    };
    let sizes = Sizes {
        grid: or_nothing(grid),
        block: or_nothing(block),
        shared: or_nothing(shared),
        cluster: Value::Nothing,
    };
    run.launch(kernel, &sizes, &passed, at);
    Value::Unknown
}
