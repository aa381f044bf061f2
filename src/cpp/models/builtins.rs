//! The C library, and the primitives from which the models in C++ are built.

use super::{Table, powers};
use crate::cpp::eval::{Evaluator, Event, Fill, Invocation, MAX_EXTENT, Pointer, Real, Value};
use crate::model::host::Space;
use crate::symbolic::{Op, Range, Source, Term, Width};

pub const TABLE: Table = &[
    (&["__input"], 0, |it, call| {
        let input = it.symbol(Source::Input, call.node.ty);
        it.name_input(&input, || None, call.node);
        Some(input)
    }),
    (&["__extent"], 1, |it, call| {
        if let Some(term) = call.value(0).term() {
            // The size along an axis that is not known is no element of the data.
            if it.thread.is_none() && it.terms.source(term) == Some(Source::Data) {
                it.terms.admit(term);
                it.name_input(call.value(0), || None, call.node);
            }
            it.terms.restrict(term, Range::between(0, MAX_EXTENT));
        }
        Some(call.value(0).clone())
    }),
    (&["__frozen"], 1, |it, call| {
        if let Some(pointer) = it.pointer(call.value(0)).filter(|it| it.is_exact) {
            it.block_mut(pointer.block).is_constant = true;
        }
        Some(call.value(0).clone())
    }),
    (&["__property"], 2, |it, call| {
        let [least, most] = [0, 1].map(|at| call.unsigned(it, at).unwrap_or(0).into());
        Some(it.terms.symbol(Source::Device, Range::between(least, most)).into())
    }),
    (&["__is_constant"], 1, |it, call| {
        let is_constant = call.value(0).term().is_some_and(|term| it.range(term).exact().is_some());
        Some(it.constant(is_constant))
    }),
    (&["__forget"], 1, |it, call| {
        let object = it.sema.unknown_node(it.sema.basic.unknown, call.node.at);
        it.forget_pointee(
            call.value(0),
            original(call.arguments[0].1)
                .filter(|node| node.ty.pointee().is_some_and(|to| !to.is_const))
                .unwrap_or(object),
        );
        None
    }),
    (&["__release"], 1, |it, call| {
        it.escape(call.value(0));
        None
    }),
    (&["__resize"], 2, resize),
    (&["exit", "_exit", "_Exit", "quick_exit"], 0, |it, _| {
        it.emit(Event::End);
        None
    }),
    (&["__trap", "__assert_fail", "abort"], 0, |it, _| {
        it.emit(Event::Trap);
        None
    }),
    (&["malloc"], 1, |it, call| allocate(it, call, 0)),
    (&["aligned_alloc", "memalign"], 2, |it, call| allocate(it, call, 1)),
    (&["calloc"], 2, |it, call| {
        let [count, each] = [0, 1].map(|at| call.integer(it, at, Width::U64).term);
        let bytes = it.terms.apply(Op::Mul, count, each);
        let block = it.allocate(call.name, Some(bytes), call.node);
        it.fill(&block, Some(u64::MAX), Fill::Zero);
        Some(block)
    }),
    (&["memcpy", "memmove"], 3, |it, call| {
        let bytes = call.unsigned(it, 2);
        if bytes != Some(0) {
            it.emit(Event::Access {
                address: call.value(1),
                place: call.arguments[1].1,
                stored: None,
            });
            it.emit(Event::Access {
                address: call.value(0),
                place: call.arguments[0].1,
                stored: Some(call.value(1)),
            });
            it.copy(call.value(0), call.value(1), bytes);
        }
        Some(call.value(0).clone())
    }),
    (&["memset"], 3, |it, call| {
        let bytes = call.unsigned(it, 2);
        if bytes != Some(0) {
            it.emit(Event::Access {
                address: call.value(0),
                place: call.arguments[0].1,
                stored: Some(&Value::ZERO),
            });
        }
        if *call.value(1) == Value::ZERO && it.thread.is_none() {
            it.fill(call.value(0), bytes, Fill::Zero)
        } else {
            it.fill_with_unknowns(call.value(0), bytes)
        }
        Some(call.value(0).clone())
    }),
    (
        &[
            "fread",
            "fgets",
            "fwrite",
            "fill",
            "fill_n",
            "iota",
            "sort",
            "accumulate",
            "max_element",
            "min_element",
        ],
        1,
        |it, call| {
            let (address, node) = &call.arguments[0];
            let is_read =
                matches!(call.name, "fwrite" | "accumulate" | "max_element" | "min_element");
            if node.ty.pointee().is_some() {
                it.emit(Event::Access {
                    address,
                    place: node,
                    stored: (!is_read).then_some(&Value::ZERO),
                });
            }
            if !is_read {
                it.forget_arguments(call.arguments);
            }
            Some(it.unknown(call.node.ty))
        },
    ),
    (&["scanf", "fscanf", "sscanf"], 1, |it, call| {
        it.forget_arguments(&call.arguments[usize::from(call.name != "scanf")..]);
        for (position, (_, node)) in call.arguments.iter().enumerate().skip(1) {
            if let Some(ty) =
                node.ty.pointee().filter(|to| to.width().is_some_and(|width| width.bits > 8))
            {
                let input = it.symbol(Source::Input, ty);
                it.name_input(&input, || None, original(node).and_then(original).unwrap_or(node));
                call.write_out(it, position, input);
            }
        }
        Some(it.unknown(call.node.ty))
    }),
    (&["printf", "fprintf", "puts", "fputs", "strcmp", "strncmp", "memcmp"], 0, |it, call| {
        Some(it.unknown(call.node.ty))
    }),
    (&["strlen"], 1, |it, call| {
        let text =
            it.pointer(call.value(0)).filter(|pointer| *pointer == Pointer::to(pointer.block));
        let length = text.and_then(|pointer| {
            Some(it.block(pointer.block).text.as_ref()?.split('\0').next()?.len())
        });
        Some(match length {
            Some(length) => it.constant(length as u64),
            None => it.terms.symbol(Source::Unknown, Range::between(0, MAX_EXTENT)).into(),
        })
    }),
    // Without arguments there are no options.
    (&["getopt", "getopt_long"], 1, |it, call| {
        it.forget_arguments(call.arguments.get(3..).unwrap_or_default());
        Some(if call.unsigned(it, 0) == Some(1) {
            it.constant(-1)
        } else {
            it.unknown(call.node.ty)
        })
    }),
    (&["getenv"], 1, |it, call| {
        Some(if it.has_no_arguments { Value::ZERO } else { it.unknown(call.node.ty) })
    }),
    (&["rand"], 0, |it, _| {
        Some(it.terms.symbol(Source::Unknown, Range::between(0, i32::MAX.into())).into())
    }),
    (&["ceil", "ceilf", "floor", "floorf", "trunc", "truncf"], 1, round),
    (
        &[
            "sqrt", "sqrtf", "log2", "log2f", "log", "logf", "log10", "log10f", "exp", "exp2",
            "exp2f", "fabs", "fabsf", "round", "roundf", "cbrt",
        ],
        1,
        compute,
    ),
    (&["pow", "powf", "fmin", "fminf", "fmax", "fmaxf"], 2, compute),
    (
        &[
            "__clz",
            "__builtin_clz",
            "__popc",
            "__builtin_popcount",
            "__ffs",
            "__builtin_ffs",
            "__builtin_ctz",
        ],
        1,
        |it, call| {
            let Some(word) = call.unsigned(it, 0).map(|it| it as u32) else {
                if it.thread.is_none() && matches!(call.name, "__clz" | "__builtin_clz") {
                    let word = call.integer(it, 0, Width { bits: 32, is_signed: false }).term;
                    return Some(powers::leading_zeros(it, word).into());
                }
                return Some(it.terms.symbol(Source::Unknown, Range::between(0, 32)).into());
            };
            Some(it.constant(match call.name {
                "__clz" | "__builtin_clz" => word.leading_zeros(),
                "__builtin_ctz" => word.trailing_zeros(),
                "__ffs" | "__builtin_ffs" => (word.trailing_zeros() + 1) % 33,
                _ => word.count_ones(),
            }))
        },
    ),
    (&["__atomic"], 3, |it, call| {
        if call.value(2).term() == Some(Term::ZERO) {
            it.emit(Event::Update { address: call.value(0), place: call.arguments[0].1 });
        }
        it.emit(Event::Access {
            address: call.value(0),
            place: call.arguments[0].1,
            stored: Some(call.value(1)),
        });
        let stored = if call.value(1).is_number() {
            it.unknown(call.node.ty)
        } else {
            call.value(1).clone()
        };
        it.store(call.value(0), it.sema.size_of(call.node.ty).bytes, stored);
        let result = it.unknown(call.node.ty);
        let is_sum = it.frame().function.is_some_and(|function| function.name() == "atomicAdd");
        if let (true, Some(result), Some(step)) = (is_sum, result.term(), call.unsigned(it, 1)) {
            it.emit(Event::Counted { result, address: call.value(0), step });
        }
        Some(result)
    }),
    (&["__synchronize_grid"], 0, |it, _| {
        it.emit(Event::GridBarrier);
        None
    }),
    (&["__end_of_life"], 1, |it, call| {
        let block = it.pointer(call.value(0)).filter(|pointer| pointer.is_exact)?.block;
        it.state.machine.end_host_memory(block.number());
        None
    }),
];

/// The expression under one conversion.
fn original<'p>(node: crate::cpp::sema::ir::Node<'p>) -> Option<crate::cpp::sema::ir::Node<'p>> {
    if let crate::cpp::sema::ir::ExprKind::Same(inner) = node.kind { Some(inner) } else { None }
}

fn allocate<'p>(
    evaluator: &mut Evaluator<'_, 'p>,
    call: &Invocation<'_, 'p>,
    position: usize,
) -> Option<Value<'p>> {
    let bytes = call.integer(evaluator, position, Width::U64).term;
    let is_sane = evaluator.range(bytes).least < 1 << 62;
    Some(evaluator.allocate(call.name, is_sane.then_some(bytes), call.node))
}

/// The contents move to a new block, whose size may differ.
fn resize<'p>(evaluator: &mut Evaluator<'_, 'p>, call: &Invocation<'_, 'p>) -> Option<Value<'p>> {
    let bytes = call.integer(evaluator, 1, Width::U64).term;
    let old = evaluator.pointer(call.value(0));
    if old.is_some_and(|old| evaluator.block(old.block).space != Space::Pageable)
        || old.is_none() && *call.value(0) != Value::ZERO
    {
        evaluator.escape(call.value(0));
        return Some(evaluator.unknown(call.node.ty));
    }
    let new = evaluator.allocate("malloc", Some(bytes), call.node);
    if let (Some(old), Value::Pointer(made)) = (old, &new) {
        evaluator.block_mut(made.block).origin = evaluator.block(old.block).origin;
        evaluator.move_contents(old, made.block);
    }
    Some(new)
}

fn round<'p>(evaluator: &mut Evaluator<'_, 'p>, call: &Invocation<'_, 'p>) -> Option<Value<'p>> {
    let is_up = matches!(call.name, "ceil" | "ceilf");
    Some(Value::Real(match evaluator.real(call.value(0)) {
        Real::Constant(real) if is_up => Real::Constant(real.ceil()),
        Real::Constant(real) => Real::Constant(if matches!(call.name, "floor" | "floorf") {
            real.floor()
        } else {
            real.trunc()
        }),
        // Sizes are not negative.
        Real::Ratio(above, below) => {
            let spare = if is_up { evaluator.terms.offset(below, -1) } else { Term::ZERO };
            let above = evaluator.terms.apply(Op::Add, above, spare);
            Real::Ratio(evaluator.terms.apply(Op::Div, above, below), Term::ONE)
        }
        real if let Some(of) = real.log2_of() => {
            let doubled = evaluator.terms.scale(of, 2);
            let of = if is_up { evaluator.terms.offset(doubled, -1) } else { of };
            Real::Ratio(evaluator.terms.log2(of), Term::ONE)
        }
        _ => Real::Unknown,
    }))
}

fn compute<'p>(evaluator: &mut Evaluator<'_, 'p>, call: &Invocation<'_, 'p>) -> Option<Value<'p>> {
    let each = call
        .arguments
        .iter()
        .map(|it| if let Real::Constant(real) = evaluator.real(&it.0) { Some(real) } else { None });
    let result = each.collect::<Option<Vec<f64>>>().and_then(|all| match (call.name, &all[..]) {
        ("sqrt" | "sqrtf", [x]) => Some(x.sqrt()),
        ("cbrt", [x]) => Some(x.cbrt()),
        ("log2" | "log2f", [x]) => Some(x.log2()),
        ("log" | "logf", [x]) => Some(x.ln()),
        ("exp", [x]) => Some(x.exp()),
        ("log10" | "log10f", [x]) => Some(x.log10()),
        ("exp2" | "exp2f", [x]) => Some(x.exp2()),
        ("fabs" | "fabsf", [x]) => Some(x.abs()),
        ("round" | "roundf", [x]) => Some(x.round()),
        ("pow" | "powf", [x, y]) => Some(x.powf(*y)),
        ("fmin" | "fminf", [x, y]) => Some(x.min(*y)),
        ("fmax" | "fmaxf", [x, y]) => Some(x.max(*y)),
        _ => None,
    });
    Some(Value::Real(result.map_or_else(|| powers::of_formula(evaluator, call), Real::Constant)))
}
