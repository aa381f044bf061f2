//! The shapes and types of arrays: NumPy's, CuPy's, PyTorch's, Numba's and PyCUDA's.

use std::rc::Rc;

use crate::script::eval::Evaluator;
use crate::script::value::{Arguments, Array, Class, Dtype, Home, Int, Type, Value};
use crate::symbolic::{Op, Range, Term};

pub fn new(
    run: &mut Evaluator,
    shape: Option<Vec<Term>>,
    dtype: Option<Dtype>,
    home: Home,
) -> Value {
    Value::Array(Rc::new(Array { id: run.fresh_id(), shape, dtype, home }))
}

/// A shape that is given as one number or as a sequence.
pub fn shape_from(run: &mut Evaluator, value: &Value) -> Option<Vec<Term>> {
    let extents = match value {
        Value::Int(_) => vec![value.clone()],
        _ => run.items(value)?,
    };
    let terms: Vec<Term> = extents.iter().map(|extent| run.term(extent)).collect();
    // `reshape` takes -1 for what is left.
    terms.iter().all(|term| run.range(*term).most >= 0).then_some(terms)
}

pub fn call(run: &mut Evaluator, path: &str, arguments: &Arguments) -> Option<Value> {
    let (library, name) = path.rsplit_once('.')?;
    let home = match library {
        "numpy" | "numpy.random" | "numpy.random.generator" => Home::Host,
        "cupy" | "cupy.random" | "cupy.random.generator" | "numba.cuda" | "pycuda.gpuarray" => {
            Home::Device
        }
        "torch" => Home::Unknown,
        "pycuda.driver" if matches!(name, "In" | "Out" | "InOut") => Home::Device,
        _ => return None,
    };
    let (first, is_torch) = (arguments.at(0), library == "torch");
    let float = if is_torch { None } else { Some(Dtype::FLOAT64) };
    // The type at a position, or else the function's own.
    let dtype = |position: usize, default: Option<Dtype>| match arguments
        .get(if is_torch { usize::MAX } else { position }, "dtype")
    {
        None | Some(Value::Nothing) => default,
        Some(given) => given.as_dtype(),
    };
    let like = if let Value::Array(array) = &first { Some(&**array) } else { None };
    let (shape, dtype) = match name {
        "default_rng" | "RandomState" => {
            return Some(Value::Library(format!("{library}.generator").into()));
        }
        "dtype" => return Some(first),
        "zeros" | "ones" | "empty" | "rand" | "randn" if is_torch || name.starts_with("rand") => {
            let is_spread = arguments.positional.len() > 1 || matches!(first, Value::Int(_));
            let extents =
                if is_spread { Value::tuple(arguments.positional.iter().cloned()) } else { first };
            (
                shape_from(run, &extents).filter(|_| !arguments.has_more_positional),
                dtype(usize::MAX, float),
            )
        }
        "zeros" | "ones" | "empty" | "ndarray" | "device_array" | "pinned_array"
        | "mapped_array" | "managed_array" => {
            (shape_from(run, &arguments.get(0, "shape")?), dtype(1, float))
        }
        "full" => {
            (shape_from(run, &first), dtype(2, dtype_of(&arguments.at(1)).filter(|_| !is_torch)))
        }
        "zeros_like" | "ones_like" | "empty_like" | "device_array_like" | "full_like"
        | "rand_like" | "randn_like" => {
            let shape = like
                .and_then(|it| it.shape.clone())
                .filter(|_| arguments.keyword("shape").is_none());
            (shape, dtype(1 + usize::from(name == "full_like"), like.and_then(|it| it.dtype)))
        }
        "asarray" | "array" | "ascontiguousarray" | "to_device" | "to_gpu" | "as_cuda_array"
        | "from_numpy" | "asnumpy" | "In" | "Out" | "InOut" => {
            let takes_dtype = name.ends_with("array") && name != "as_cuda_array";
            let own = like.and_then(|it| it.dtype);
            let shape = like
                .and_then(|it| it.shape.clone())
                .filter(|_| arguments.keyword("ndmin").is_none());
            let home = if name == "asnumpy" { Home::Host } else { home };
            return Some(new(run, shape, if takes_dtype { dtype(1, own) } else { own }, home));
        }
        "arange" => {
            let is_whole = arguments.positional.iter().all(|it| dtype_of(it) == Some(Dtype::INT64));
            let shape =
                if arguments.positional.len() == 1 { shape_from(run, &first) } else { None };
            (shape, dtype(3, is_whole.then_some(Dtype::INT64)))
        }
        "linspace" => {
            let is_plain = [first, arguments.at(1)]
                .iter()
                .all(|it| matches!(dtype_of(it), Some(Dtype::INT64 | Dtype::FLOAT64)));
            let shape = arguments.get(2, "num").and_then(|count| shape_from(run, &count));
            (shape.filter(|_| is_plain), dtype(5, float.filter(|_| is_plain)))
        }
        "random" | "standard_normal" | "random_sample" | "uniform" | "normal" | "integers"
        | "randint"
            if !is_torch =>
        {
            let position =
                if matches!(name, "uniform" | "normal" | "integers" | "randint") { 2 } else { 0 };
            let default =
                if matches!(name, "integers" | "randint") { Some(Dtype::INT64) } else { float };
            (shape_from(run, &arguments.get(position, "size")?), dtype(position + 1, default))
        }
        _ => return None,
    };
    Some(new(run, shape, dtype, home))
}

/// The type that NumPy gives a scalar.
pub fn dtype_of(value: &Value) -> Option<Dtype> {
    match value {
        Value::Int(Int { ty: Type::Native, .. }) => Some(Dtype::INT64),
        Value::Int(Int { ty: Type::Of(dtype), .. }) | Value::Float(_, Some(dtype)) => Some(*dtype),
        Value::Float(_, None) => Some(Dtype::FLOAT64),
        _ => None,
    }
}

/// The result of arithmetic on `operands`, of which `array` is one.
pub fn computed_from(run: &mut Evaluator, array: &Value, operands: &[Value]) -> Value {
    let Value::Array(array) = array else { return Value::Unknown };
    let keeps_shape = |it: &Value| match it {
        Value::Array(other) => other.shape == array.shape,
        _ => matches!(it, Value::Int(_) | Value::Float(..)),
    };
    let keeps_type = |it: &Value| match it {
        Value::Array(other) => other.dtype == array.dtype,
        _ => matches!(it, Value::Int(Int { ty: Type::Native, .. }) | Value::Float(_, None)),
    };
    let is_known = !operands.is_empty();
    let shape =
        if is_known && operands.iter().all(keeps_shape) { array.shape.clone() } else { None };
    let is_float = array.dtype.is_some_and(|dtype| dtype.class == Class::Float);
    let is_python = run.language == crate::script::Language::Python;
    let dtype = if is_known && is_float && is_python && operands.iter().all(keeps_type) {
        array.dtype
    } else {
        None
    };
    new(
        run,
        shape,
        dtype,
        if matches!(array.home, Home::Local(_)) { Home::Unknown } else { array.home },
    )
}

pub fn element_count(run: &mut Evaluator, array: &Array) -> Option<Term> {
    Some(
        array
            .shape
            .as_ref()?
            .iter()
            .fold(Term::ONE, |all, next| run.terms.apply(Op::Mul, all, *next)),
    )
}

pub fn bytes(run: &mut Evaluator, array: &Array) -> Option<Term> {
    let count = element_count(run, array)?;
    Some(run.terms.scale(count, array.dtype?.bytes.into()))
}

pub fn property(run: &mut Evaluator, array: &Array, name: &str) -> Option<Value> {
    let value = match name {
        "shape" => {
            array.shape.as_ref().map(|shape| Value::tuple(shape.iter().copied().map(Value::int)))
        }
        "size" => element_count(run, array).map(Value::int),
        "nbytes" => bytes(run, array).map(Value::int),
        "itemsize" => array.dtype.map(|dtype| run.constant(dtype.bytes)),
        "ndim" => array.shape.as_ref().map(|shape| run.constant(shape.len() as u64)),
        "dtype" => {
            array.dtype.map(|dtype| Value::Library(format!("numpy.{}", dtype.name()).into()))
        }
        _ => None,
    };
    Some(value.unwrap_or_default())
}

pub fn method(
    run: &mut Evaluator,
    array: &Rc<Array>,
    name: &str,
    arguments: &Arguments,
) -> Option<Value> {
    let (shape, first) = (array.shape.clone(), arguments.at(0));
    Some(match name {
        "astype" => new(run, shape, arguments.get(0, "dtype")?.as_dtype(), array.home),
        "copy" | "clone" => new(run, shape, array.dtype, array.home),
        "get" | "copy_to_host" => new(run, shape, array.dtype, Home::Host),
        "contiguous" | "cuda" => Value::Array(array.clone()),
        "to" | "half" | "float" | "double" => new(run, shape, None, Home::Unknown),
        "ravel" | "flatten" if arguments.positional.is_empty() => {
            let shape = element_count(run, array).map(|count| vec![count]);
            new(run, shape, array.dtype, array.home)
        }
        "reshape" => {
            let extents = if arguments.positional.len() > 1 {
                Value::tuple(arguments.positional.iter().cloned())
            } else {
                first
            };
            let shape = shape_from(run, &extents).filter(|_| !arguments.has_more_positional);
            new(run, shape, array.dtype, array.home)
        }
        "numel" => Value::int(element_count(run, array)?),
        "size" | "stride" => {
            let mut sizes = shape?;
            if name == "stride" {
                // Only what a constructor gave has a shape, and that is contiguous.
                let mut stride = Term::ONE;
                for size in sizes.iter_mut().rev() {
                    (*size, stride) = (stride, run.terms.apply(Op::Mul, stride, *size));
                }
            }
            let all = Value::tuple(sizes.into_iter().map(Value::int));
            if arguments.positional.is_empty() { all } else { run.index(&all, &[first]) }
        }
        _ => return None,
    })
}

/// A view, whose extent is not followed; or an element.
pub fn indexed(run: &mut Evaluator, array: &Array, indices: &[Value]) -> Value {
    let is_dynamic = indices.iter().any(|index| run.exact(index).is_none());
    if let (Home::Local(place), Some(survey), true) = (array.home, &mut run.survey, is_dynamic) {
        survey.indexed.insert(place);
    }
    let is_slice =
        |index: &Value| matches!(index, Value::Partial(it) if it.0.path() == Some("slice"));
    if indices.iter().any(is_slice) {
        new(run, None, array.dtype, array.home)
    } else {
        Value::Unknown
    }
}

/// A part of an input that counts something, and so is at least 1.
pub fn size_of_input(
    run: &mut Evaluator,
    input: &Value,
    key: &str,
    spell: impl FnOnce(&str) -> String,
) -> Value {
    let part = run.part_of(input, key, spell);
    let term = run.term(&part);
    run.terms.restrict(term, Range::between(1, Range::ANY.most));
    Value::int(term)
}

pub fn method_of_input(
    run: &mut Evaluator,
    input: &Value,
    name: &str,
    arguments: &Arguments,
) -> Option<Value> {
    match (name, &arguments.positional[..]) {
        ("contiguous" | "cuda" | "to", _) => Some(input.clone()),
        ("view" | "reshape" | "new_empty" | "new_zeros" | "expand", _) => Some(Value::Unknown),
        ("numel", []) => {
            Some(size_of_input(run, input, name, |holder| format!("{holder}.numel()")))
        }
        ("size", []) => Some(run.member(input, &"shape".into())),
        ("size", [axis]) => {
            let shape = run.member(input, &"shape".into());
            Some(run.index(&shape, std::slice::from_ref(axis)))
        }
        ("stride", [axis]) => {
            let call = format!("stride({})", run.exact(axis)?);
            Some(size_of_input(run, input, &call, |holder| format!("{holder}.{call}")))
        }
        _ => None,
    }
}
