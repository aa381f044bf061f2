//! CUDA.jl and KernelAbstractions, and the parts of Julia's own library that Python lacks.

use std::rc::Rc;

use super::arrays;
use crate::model::Frontend;
use crate::model::host::Limit;
use crate::script::eval::Evaluator;
use crate::script::syntax::ast::{Argument, Kind, Role};
use crate::script::value::{Arguments, Body, Dtype, Home, Kernel, Place, Sizes, Value};
use crate::symbolic::{Op, Range, Source};
use crate::target::limits::{MAX_THREADS_PER_BLOCK, WARP_SIZE};

/// The macros whose result is that of their last argument.
const TRANSPARENT: [&str; 12] = [
    "sync",
    "inbounds",
    "inline",
    "noinline",
    "views",
    "time",
    "fastmath",
    "static",
    "simd",
    "propagate_inbounds",
    "allowscalar",
    "show",
];

pub fn expand(run: &mut Evaluator, name: &str, arguments: &[Argument], at: Place) -> Value {
    let Some(last) = arguments.last().map(|it| &it.value) else { return Value::Unknown };
    match name {
        "cuda" => return cuda(run, arguments, at).unwrap_or_default(),
        "kernel" if let Kind::Method(function) = &last.kind => {
            let Value::Function(methods) = run.eval(last) else { return Value::Unknown };
            let kernel = Rc::new(Kernel::new(
                Frontend::Julia,
                function.name.clone(),
                Body::Function(methods),
            ));
            run.findings.define(&kernel, true);
            let constructor = run.partial("@kernel", Arguments::of(vec![Value::Kernel(kernel)]));
            run.bind(&function.name, constructor);
        }
        "assert" => run.require(&arguments[0].value),
        "test_throws" | "test_broken" => _ = run.expecting_failure(last),
        "test_skip" | "eval" | "generated" => {}
        "cuprintf" | "cuprint" | "cuprintln" | "cushow" => run.note_use(Limit::PrintfBuffer, at),
        "cuStaticSharedMem" | "cuDynamicSharedMem" | "localmem" => {
            let function = if name == "cuDynamicSharedMem" {
                "CuDynamicSharedArray"
            } else {
                "CuStaticSharedArray"
            };
            let arguments = run.arguments(arguments);
            return call(run, function, &arguments, at).unwrap_or_default();
        }
        "testset" => {
            // Each has a scope of its own, and the next runs whatever became of it.
            run.apart(at, |run| run.in_new_scope(last));
        }
        _ => {
            let results: Vec<Value> = arguments.iter().map(|it| run.eval(&it.value)).collect();
            if TRANSPARENT.contains(&name) {
                return results.into_iter().next_back().unwrap_or_default();
            }
        }
    }
    Value::Unknown
}

fn cuda(run: &mut Evaluator, arguments: &[Argument], at: Place) -> Option<Value> {
    let (call, options) = arguments.split_last()?;
    let Kind::Call(callee, passed) = &call.value.kind else { return None };
    let mut all = Arguments::default();
    for Argument { role, value } in options {
        // `@cuda threads blocks k()` names its options by their variables.
        match (role, value.name()) {
            (Role::Keyword(name), _) | (_, Some(name)) => {
                all.keywords.push((name.clone(), run.eval(value)))
            }
            _ => all.has_more_keywords = true,
        }
    }
    let (function, passed) = (run.eval(callee), run.arguments(passed));
    let body = match &function {
        Value::Function(methods) => {
            run.method_for(methods, &passed).map(|it| Body::Function([it].into()))
        }
        _ => None,
    };
    let name = run.written(Place { span: callee.span, ..at }).into();
    let max_threads = all.keyword("maxthreads").and_then(|it| run.exact(&it)?.try_into().ok());
    let kernel = Rc::new(Kernel {
        max_threads,
        ..Kernel::new(Frontend::Julia, name, body.unwrap_or(Body::Unseen))
    });
    run.findings.define(&kernel, true);
    let is_not = |key| all.keyword(key).map(|it| run.exact(&it));
    if matches!(is_not("launch"), None | Some(Some(1)))
        && matches!(is_not("dynamic"), None | Some(Some(0)))
    {
        launch(
            run,
            &kernel,
            &Arguments {
                keywords: all.keywords,
                has_more_keywords: all.has_more_keywords,
                ..passed
            },
            at,
        );
    }
    Some(Value::Kernel(kernel))
}

pub fn launch(run: &mut Evaluator, kernel: &Rc<Kernel>, arguments: &Arguments, at: Place) -> Value {
    let one = run.constant(1);
    let given = |name| arguments.keyword(name);
    let sizes = Sizes {
        grid: given("blocks").unwrap_or(one.clone()),
        block: given("threads").unwrap_or(one),
        shared: given("shmem").unwrap_or(Value::Nothing),
        cluster: given("clustersize").unwrap_or(Value::Nothing),
    };
    run.launch(
        kernel,
        &sizes,
        &Arguments { keywords: Vec::new(), has_more_keywords: false, ..arguments.clone() },
        at,
    );
    Value::Nothing
}

/// KernelAbstractions gives CUDA one axis: a workgroup's items, and the number of workgroups.
pub fn launch_over_range(
    run: &mut Evaluator,
    kernel: &Rc<Kernel>,
    sizes: &Sizes,
    arguments: &Arguments,
    at: Place,
) {
    let given = |name, fixed: &Value| {
        arguments.keyword(name).filter(|it| *it != Value::Nothing).unwrap_or(fixed.clone())
    };
    let workgroup = given("workgroupsize", &sizes.block);
    let block = match run.items(&workgroup) {
        Some(extents) => {
            extents.into_iter().reduce(|a, b| run.operate("*", &a, &b)).unwrap_or_default()
        }
        None if workgroup == Value::Nothing => run.largest_block(None),
        None => workgroup,
    };
    let sizes =
        Sizes { grid: Value::Unknown, block, shared: Value::Nothing, cluster: Value::Nothing };
    run.launch(
        kernel,
        &sizes,
        &Arguments { keywords: Vec::new(), has_more_keywords: false, ..arguments.clone() },
        at,
    );
}

/// What stands in the braces of the type `base`, for a value of it.
pub fn type_parameters(run: &mut Evaluator, base: &str, value: &Value) -> Vec<Value> {
    match value {
        Value::Partial(wrapped) if base == "Val" && wrapped.0.path() == Some("Val") => {
            vec![wrapped.1.at(0)]
        }
        Value::Library(_) if base == "Type" => vec![value.clone()],
        Value::Array(array)
            if ["Array", "Vector", "Matrix"].iter().any(|kind| base.ends_with(kind)) =>
        {
            ["dtype", "ndim"]
                .iter()
                .map(|name| arrays::property(run, array, name).unwrap_or_default())
                .collect()
        }
        _ => Vec::new(),
    }
}

pub fn call(run: &mut Evaluator, name: &str, arguments: &Arguments, at: Place) -> Option<Value> {
    let (first, second) = (arguments.at(0), arguments.at(1));
    Some(match (name, &arguments.positional[..]) {
        ("@kernel", [Value::Kernel(kernel), backend, rest @ ..]) => {
            // Another backend has other limits.
            let is_cpu = backend.path() == Some("CPU");
            let block = if is_cpu {
                Value::Unknown
            } else {
                rest.first().cloned().unwrap_or(Value::Nothing)
            };
            if is_cpu {
                Value::Unknown
            } else {
                Value::Configured(Rc::new((kernel.clone(), Sizes { block, ..Sizes::default() })))
            }
        }
        ("CPU", _) => Value::Library("CPU".into()),
        ("include", [Value::Text(path)]) => {
            run.include(path.text());
            Value::Unknown
        }
        ("Val", [_]) => run.partial(name, arguments.clone()),
        ("attributes" | "cudaconvert", [_]) => first,
        ("cufunction", [Value::Function(methods), ..]) => Value::Kernel(Rc::new(Kernel::new(
            Frontend::Julia,
            methods[0].function.name.clone(),
            Body::Unseen,
        ))),
        ("cuFuncSetAttribute", [kernel, _, value]) => {
            let value = if super::is_shared_attribute(&second) { value } else { &Value::Unknown };
            run.opt_in(if let Value::Kernel(kernel) = kernel { Some(kernel) } else { None }, value);
            Value::Nothing
        }
        ("launch_configuration", _) => {
            let mut threads = run.largest_block(None);
            if let Some(cap) =
                arguments.keyword("max_threads").filter(|cap| run.exact(cap) != Some(0))
            {
                let (most, cap) = (run.term(&threads), run.term(&cap));
                threads = Value::int(run.terms.apply(Op::Min, most, cap));
            }
            let blocks = Value::int(run.terms.symbol(Source::Device, Range::between(1, 1 << 14)));
            run.record([("blocks".into(), blocks), ("threads".into(), threads)], false)
        }
        ("maxthreads", [_]) => run.largest_block(None),
        ("warpsize", _) => run.constant(WARP_SIZE),
        ("attribute", [_, key])
            if key.leaf()?.trim_start_matches("CU_")
                == "DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK" =>
        {
            run.constant(MAX_THREADS_PER_BLOCK)
        }
        ("limit!", [key, size]) => {
            let limit = match key.leaf()?.trim_start_matches("CU_") {
                "LIMIT_MALLOC_HEAP_SIZE" => Limit::Heap,
                "LIMIT_PRINTF_FIFO_SIZE" => Limit::PrintfBuffer,
                _ => return None,
            };
            run.set_limit(limit, size, at);
            Value::Nothing
        }
        ("device!" | "device_reset!" | "context!", _) => {
            run.state.machine = crate::host::Machine::new();
            run.opt_in(None, &Value::Unknown);
            return None;
        }
        ("malloc", _) => {
            run.allocate(&first, at);
            Value::Unknown
        }
        ("free", _) => {
            run.survey.as_mut()?.frees = true;
            Value::Nothing
        }
        ("threadIdx" | "blockIdx", []) => run.index_of(name == "blockIdx")?,
        ("blockDim", []) => run.survey.as_ref()?.block.clone(),
        ("CuStaticSharedArray" | "CuDynamicSharedArray", [_, _, rest @ ..]) => {
            let shape = arrays::shape_from(run, &second);
            let array = arrays::new(run, shape, first.as_dtype(), Home::Device);
            match name {
                "CuStaticSharedArray" => run.declare(&array, at),
                _ => run.declare_dynamic(&array, rest.first(), at),
            }
            array
        }
        ("sizeof", [Value::Array(array)]) => Value::int(arrays::bytes(run, array)?),
        ("sizeof", [_]) => run.constant(first.as_dtype()?.bytes),
        ("eltype", [Value::Array(array)]) => arrays::property(run, array, "dtype")?,
        ("size", [_, rest @ ..]) => {
            let shape = match &first {
                Value::Array(array) => arrays::property(run, array, "shape")?,
                _ => run.part_of(&first, "size", |name| format!("size({name})")),
            };
            if rest.is_empty() { shape } else { run.index(&shape, rest) }
        }
        ("ntuple", [function, count]) => {
            let count = run.exact(count).filter(|count| (0..=8).contains(count))?;
            Value::tuple((1..=count).map(|index| {
                let index = run.constant(index);
                run.call(function, Arguments::of(vec![index]), at)
            }))
        }
        ("CuArray" | "Array" | "copy" | "similar" | "zero" | "cu", [Value::Array(array)]) => {
            let dtype = if name == "cu" { None } else { array.dtype };
            arrays::new(run, array.shape.clone(), dtype, Home::Unknown)
        }
        (
            "CuArray" | "CuVector" | "CuMatrix" | "Array",
            [Value::Tuple(parameters), undefined, extents @ ..],
        ) if undefined.path() == Some("undef") => {
            array(run, parameters.first().and_then(Value::as_dtype), extents, arguments)
        }
        ("zeros" | "ones" | "rand" | "randn", [Value::Library(_), extents @ ..])
            if !extents.is_empty() =>
        {
            array(run, first.as_dtype(), extents, arguments)
        }
        ("zeros" | "ones" | "rand" | "randn", extents @ [Value::Int(_), ..])
        | ("fill", [_, extents @ ..]) => array(run, None, extents, arguments),
        _ => return None,
    })
}

fn array(
    run: &mut Evaluator,
    dtype: Option<Dtype>,
    extents: &[Value],
    arguments: &Arguments,
) -> Value {
    let extents =
        if let [only] = extents { only.clone() } else { Value::tuple(extents.iter().cloned()) };
    let shape = arrays::shape_from(run, &extents).filter(|_| !arguments.has_more_positional);
    arrays::new(run, shape, dtype, Home::Unknown)
}
