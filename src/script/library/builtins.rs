//! The functions of each language itself that sizes are computed with.

use std::rc::Rc;

use crate::script::Language;
use crate::script::eval::Evaluator;
use crate::script::value::{Arguments, Class, Dtype, ITEMS, Int, Place, Type, Value};
use crate::source::Assembly;
use crate::symbolic::{Op, Term};

/// They change nothing that they are given, and check nothing of it.
const HARMLESS: [&str; 12] = [
    "print",
    "println",
    "display",
    "show",
    "repr",
    "isinstance",
    "type",
    "hasattr",
    "string",
    "cuprintln",
    "typeof",
    "synchronize",
];

pub fn call(run: &mut Evaluator, path: &str, arguments: &Arguments, at: Place) -> Option<Value> {
    let (first, second) = (arguments.at(0), arguments.at(1));
    let name = path.strip_prefix("math.").or(path.strip_prefix("numpy.")).unwrap_or(path);
    let is_julia = run.language == Language::Julia;
    if arguments.has_more_positional {
        return None;
    }
    Some(match (name, &arguments.positional[..]) {
        _ if HARMLESS.contains(&path) => Value::Unknown,
        ("exit" | "sys.exit" | "error" | "throw", _) => {
            run.stop();
            Value::Unknown
        }
        (
            "+" | "-" | "*" | "/" | "//" | "%" | "**" | "<<" | ">>" | "<" | "<=" | ">" | ">="
            | "==",
            [a, b],
        ) => run.operate(name, a, b),
        ("div" | "fld", [a, b]) => run.operate("//", a, b),
        ("rem" | "mod", [a, b]) => run.operate("%", a, b),
        ("cld" | "fld1" | "triton.cdiv", [a, b]) => {
            let (a, b) = (run.term(a), run.term(b));
            Value::int(run.ceil_div(a, b))
        }
        ("divmod" | "divrem", [a, b]) => {
            Value::tuple([run.operate("//", a, b), run.operate("%", a, b)])
        }
        ("ceil" | "floor" | "trunc", [.., value]) => {
            let rounded = rounded(run, value, name == "ceil")?;
            // NumPy's result is a float, and so is Julia's unless it is given a type.
            let is_float =
                path.starts_with("numpy.") || (is_julia && arguments.positional.len() == 1);
            if is_float { Value::Quotient(rounded, Term::ONE) } else { Value::int(rounded) }
        }
        ("int", [value]) => Value::int(rounded(run, value, false)?),
        ("float", [value]) if !is_julia => match value {
            Value::Int(int) => Value::Quotient(int.term, Term::ONE),
            _ => Value::Float(run.float(value), None),
        },
        ("min" | "max" | "minimum" | "maximum" | "sum" | "prod", [_, ..])
            if arguments.keywords.is_empty() =>
        {
            let items = if let [all] = &arguments.positional[..] {
                run.items(all)?
            } else {
                arguments.positional.clone()
            };
            let op = match name {
                "min" | "minimum" => Op::Min,
                "max" | "maximum" => Op::Max,
                "sum" => Op::Add,
                _ => Op::Mul,
            };
            if items
                .iter()
                .any(|it| !matches!(it, Value::Int(_) | Value::Input(_) | Value::Unknown))
            {
                return None;
            }
            let terms: Vec<Term> = items.iter().map(|it| run.term(it)).collect();
            let term = terms.into_iter().reduce(|a, b| run.terms.apply(op, a, b))?;
            Value::Int(Int { term, ty: Type::Unsure, made_at: None })
        }
        ("clamp", [value, least, most]) => {
            let [value, least, most] = [value, least, most].map(|it| run.term(it));
            let raised = run.terms.apply(Op::Max, value, least);
            Value::int(run.terms.apply(Op::Min, raised, most))
        }
        ("triton.next_power_of_2", [value]) => power_of_two(run, value, true),
        ("nextpow" | "prevpow", [base, value]) if run.exact(base) == Some(2) => {
            power_of_two(run, value, name == "nextpow")
        }
        ("sqrt", [value]) => Value::Float(run.float(value).map(f64::sqrt), None),
        ("isqrt", [value]) => run.constant(run.exact(value)?.checked_isqrt()?),
        ("len" | "length", [value]) => length(run, value, name)?,
        ("tuple" | "Tuple" | "Dims", [value]) if path != "tuple" || !is_julia => {
            Value::tuple(run.items(value)?)
        }
        ("tuple", all) => Value::tuple(all.iter().cloned()),
        ("list" | "collect", [value]) => {
            let items = run.items(value);
            run.list(items)
        }
        ("reversed" | "reverse", [value]) => Value::tuple(run.items(value)?.into_iter().rev()),
        ("zip", all) => {
            let all: Vec<Vec<Value>> = all.iter().map(|it| run.items(it)).collect::<Option<_>>()?;
            let rows = 0..all.iter().map(Vec::len).min()?;
            Value::tuple(rows.map(|row| Value::tuple(all.iter().map(|items| items[row].clone()))))
        }
        ("enumerate", [value]) if arguments.keywords.is_empty() => {
            let numbered = run.items(value)?.into_iter().zip(i64::from(is_julia)..);
            Value::tuple(numbered.map(|(item, index)| Value::tuple([run.constant(index), item])))
        }
        ("map", [function, all @ ..]) => {
            let all: Vec<Vec<Value>> = all.iter().map(|it| run.items(it)).collect::<Option<_>>()?;
            let rows = 0..all.iter().map(Vec::len).min()?;
            Value::tuple(rows.map(|row| {
                run.call(
                    function,
                    Arguments::of(all.iter().map(|it| it[row].clone()).collect()),
                    at,
                )
            }))
        }
        ("dict", []) => run.record(arguments.keywords.iter().cloned(), arguments.has_more_keywords),
        ("range", [end]) if !is_julia => Value::Range(Term::ZERO, run.term(end), Term::ONE),
        ("range" | ":", [start, end, step @ ..]) if is_julia == (name == ":") => {
            let (start, end) = (run.term(start), run.term(end));
            let step = step.first().map_or(Term::ONE, |step| run.term(step));
            // Julia's range holds its end.
            let past = if is_julia { run.range(step).exact()?.signum() } else { 0 };
            Value::Range(start, run.terms.offset(end, past), step)
        }
        ("str", [Value::Text(_)])
        | ("str.encode" | "bytes" | "textwrap.dedent" | "staticmethod", [_, ..]) => first,
        ("str", [value]) => {
            let mut text = Assembly::default();
            text.push(&run.formatted(value, "")?, &run.files[at.file], at.span);
            run.text(text)?
        }
        ("string.Template", [Value::Text(_)]) => first,
        ("functools.partial", [function, rest @ ..]) => Value::Partial(Rc::new((
            function.clone(),
            Arguments { positional: rest.to_vec(), ..arguments.clone() },
        ))),
        ("functools.cache" | "functools.lru_cache" | "cupy.memoize", [Value::Function(_)]) => first,
        ("functools.lru_cache" | "cupy.memoize", _) => Value::Library("functools.cache".into()),
        ("argparse.ArgumentParser", _) => Value::Library("argparse.parser".into()),
        ("argparse.parser.parse_args", _) => run.input("args".to_owned()),
        ("parse" | "convert", [_, _]) if is_julia => Value::int(rounded(run, &second, false)?),
        (_, [value]) if !matches!(value, Value::List(_) | Value::Tuple(_) | Value::Array(_)) => {
            let (library, leaf) = path.rsplit_once('.').unwrap_or(("", path));
            let is_type = matches!(library, "numpy" | "cupy" | "numba") || is_julia;
            scalar(run, Dtype::named(leaf).filter(|_| is_type)?, value)
        }
        _ => return None,
    })
}

/// `numpy.int32(n)` and its like.
pub fn scalar(run: &mut Evaluator, dtype: Dtype, value: &Value) -> Value {
    if !dtype.is_integer() {
        return Value::Float(run.float(value), Some(dtype));
    }
    let term = rounded(run, value, false).unwrap_or_else(|| run.term(&Value::Unknown));
    let term = if dtype.class == Class::Bool { run.terms.truth(term) } else { term };
    Value::Int(Int { term, ty: Type::Of(dtype), made_at: None })
}

fn rounded(run: &mut Evaluator, value: &Value, is_up: bool) -> Option<Term> {
    if let Some(number) = run.float(value).filter(|it| it.abs() < 1e15) {
        return Some(run.terms.constant(if is_up { number.ceil() } else { number.floor() } as i64));
    }
    match *value {
        Value::Int(_) | Value::Input(_) => Some(run.term(value)),
        Value::Quotient(a, b) if is_up => Some(run.ceil_div(a, b)),
        Value::Quotient(a, b) => Some(run.floor_div(a, b)),
        _ => None,
    }
}

/// Of a value that is not known, it is a choice among the powers that its range allows.
fn power_of_two(run: &mut Evaluator, value: &Value, is_up: bool) -> Value {
    let term = run.term(value);
    let mut power = run.terms.constant(1_i64 << 44);
    for bits in (0..44).rev() {
        let size = run.terms.constant(1_i64 << bits);
        let bound = run.terms.constant(if is_up { 1_i64 << bits } else { (2_i64 << bits) - 1 });
        let fits = run.terms.apply(Op::LessEqual, term, bound);
        power = run.terms.select(fits, size, power);
    }
    Value::int(power)
}

fn length(run: &mut Evaluator, value: &Value, function: &str) -> Option<Value> {
    match value {
        Value::Array(array) if function == "len" => {
            Some(Value::int(*array.shape.as_ref()?.first()?))
        }
        Value::Array(array) => super::arrays::property(run, array, "size"),
        Value::Input(_) => Some(super::arrays::size_of_input(run, value, function, |name| {
            format!("{function}({name})")
        })),
        _ => {
            let count = run.items(value)?.len();
            Some(run.constant(count as u64))
        }
    }
}

pub fn method(
    run: &mut Evaluator,
    holder: &Value,
    name: &str,
    arguments: &Arguments,
) -> Option<Value> {
    match (holder, name) {
        (Value::Text(_), "encode" | "decode" | "strip" | "lstrip" | "rstrip")
            if arguments.positional.is_empty() || name.ends_with("code") =>
        {
            Some(holder.clone())
        }
        (Value::Text(template), "format") => run.with_fields(template, arguments),
        (Value::Text(template), "substitute" | "safe_substitute") => {
            let mut all = arguments.clone();
            arguments.positional.iter().for_each(|mapping| run.spread_keywords(mapping, &mut all));
            run.substituted(template, &all)
        }
        (Value::Text(text), "replace") if arguments.positional.len() == 2 => run.replaced(
            text,
            arguments.at(0).text().filter(|old| !old.is_empty())?,
            arguments.at(1).text()?,
        ),
        (Value::Text(separator), "join") => {
            let mut all = Assembly::default();
            for (index, item) in run.items(&arguments.at(0))?.iter().enumerate() {
                let Value::Text(item) = item else { return None };
                if index > 0 {
                    all.append(separator);
                }
                all.append(item);
                if !run.spend(item.text().len() as u64 / 64) {
                    return None;
                }
            }
            run.text(all)
        }
        (Value::List(scope), "append") => {
            let items = run
                .items(holder)
                .map(|items| Value::tuple(items.into_iter().chain([arguments.at(0)])));
            run.state.set(*scope, ITEMS.into(), items.unwrap_or_default());
            Some(Value::Nothing)
        }
        (Value::Record(scope), "get") => {
            Some(run.state.get(*scope, arguments.at(0).text()?).cloned().unwrap_or_default())
        }
        (Value::Record(_), "items" | "keys" | "values") => Some(Value::Unknown),
        (Value::Int(_), "bit_length") => {
            Some(run.constant(128 - run.exact(holder)?.abs().leading_zeros()))
        }
        (Value::Input(_), _) => super::arrays::method_of_input(run, holder, name, arguments),
        _ => None,
    }
}
