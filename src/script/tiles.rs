//! Reads a Triton kernel's body, for offsets that pass 32 bits and for buffers that it updates in place.
//!
//! A tile is stood in for by one lane: `arange` and `program_id` are symbols that take every value.
//! A mask is a condition on the access. Both sides of a branch that is not constant are read, and
//! what they assign becomes unknown.

use rustc_hash::FxHashMap;

use super::eval::Evaluator;
use super::library::triton::configurations;
use super::syntax::ast::{Argument, Expr, Kind, Name, Role};
use super::value::{Arguments, Closure, Kernel, Place, Tuning, Value};
use super::witness;
use crate::model::host::{Call, Fault, FaultKind};
use crate::model::{
    Action, Actor, Frontend, Grounds, Memory, Mistake, Region, Site, Size, ThreadCheck,
    ThreadFault, Trace,
};
use crate::source::Span;
use crate::symbolic::{Conditions, Op, Range, Source, Term};
use crate::target::limits::MAX_GRID;

const LARGEST_OFFSET: i128 = i32::MAX as i128;
/// The operations that give the same result when they are applied again.
const IDEMPOTENT: [&str; 6] = ["maximum", "minimum", "clamp", "abs", "where", "to"];

/// A set of the kernel's parameters, by position.
type Buffers = u128;

#[derive(Clone, Default)]
struct Lane {
    /// `None` if it is no integer that is followed.
    term: Option<Term>,
    is_narrow: bool,
    /// Where a product of 32-bit values first went into it.
    product: Option<Span>,
    /// The parameter that it points into, with the 32-bit offsets that were added.
    buffer: Option<usize>,
    offsets: Vec<(Term, Span)>,
    /// The buffers whose contents it was computed from, and those of which it is a mere copy or cap.
    loaded: Buffers,
    changed: Buffers,
    /// A name from outside the kernel.
    outer: Option<Value>,
}

struct Body<'r, 'a> {
    run: &'r mut Evaluator<'a>,
    closure: &'r Closure,
    names: Vec<Name>,
    /// For each parameter, the first that was given the same tensor.
    aliases: Vec<usize>,
    grid: Option<[Term; 3]>,
    programs: [Option<Term>; 3],
    variables: FxHashMap<Name, Lane>,
    conditions: Conditions,
    /// How many branches and loops that may not run are around.
    doubt: u32,
    stored: Buffers,
    updates: Vec<(usize, Span)>,
    overflow: Option<ThreadFault>,
}

/// With no `grid`, no launch is in view.
pub fn check(
    run: &mut Evaluator,
    kernel: &Kernel,
    grid: Option<[Term; 3]>,
    arguments: &Arguments,
) -> Vec<ThreadFault> {
    let Some(closure) = kernel.closure() else { return Vec::new() };
    let named = run.named_arguments(closure, arguments);
    let same = |value: &Value| {
        named.iter().position(|(_, other)| {
            matches!(value, Value::Array(_) | Value::Input(_)) && other == value
        })
    };
    let mut body = Body {
        names: named.iter().map(|(name, _)| name.clone()).collect(),
        aliases: named
            .iter()
            .enumerate()
            .map(|(index, (_, value))| same(value).unwrap_or(index))
            .collect(),
        conditions: run.state.conditions.clone(),
        run,
        closure,
        grid,
        programs: [None; 3],
        variables: FxHashMap::default(),
        doubt: 0,
        stored: 0,
        updates: Vec::new(),
        overflow: None,
    };
    for (position, (name, value)) in named.iter().enumerate() {
        let mut lane = body.of_host(value);
        if !matches!(value, Value::Int(_)) && position < Buffers::BITS as usize {
            lane.buffer = Some(position);
        }
        body.variables.insert(name.clone(), lane);
    }
    body.eval(&closure.function.body);
    if let Some(tuning) = &kernel.tuning {
        body.report_updates(kernel, tuning);
    }
    Vec::from_iter(body.overflow)
}

impl Body<'_, '_> {
    /// An integer argument has 32 bits if it fits them, so a witness stays below that.
    fn of_host(&mut self, value: &Value) -> Lane {
        if !matches!(value, Value::Int(_) | Value::Input(_)) {
            return Lane { outer: Some(value.clone()), ..Lane::default() };
        }
        let term = self.run.term(value);
        let is_narrow = self.conditions.range(&self.run.terms, term).least <= LARGEST_OFFSET;
        if is_narrow {
            let largest = self.run.terms.constant(LARGEST_OFFSET);
            self.assume(Op::LessEqual, term, largest);
        }
        Lane { term: Some(term), is_narrow, ..Lane::default() }
    }

    fn assume(&mut self, op: Op, a: Term, b: Term) {
        let condition = self.run.terms.apply(op, a, b);
        self.conditions.assume(&mut self.run.terms, condition);
    }

    fn index_below(&mut self, end: Term, most: i128) -> Term {
        let most = most.min(self.conditions.range(&self.run.terms, end).most - 1).max(0);
        let index = self.run.terms.symbol(Source::Index, Range::between(0, most));
        self.assume(Op::Less, index, end);
        index
    }

    fn truth(&mut self, lane: &Lane) -> Term {
        match (lane.term, &lane.outer) {
            (Some(term), _) => self.run.terms.truth(term),
            (None, Some(value)) => self.run.truth(value),
            _ => self.run.unknown_truth(),
        }
    }

    fn eval(&mut self, expr: &Expr) -> Lane {
        if !self.run.spend(1) {
            return Lane::default();
        }
        match &expr.kind {
            Kind::Int(value) => {
                let value = self.run.constant(*value);
                self.of_host(&value)
            }
            Kind::Name(name) => self.variables.get(name).cloned().unwrap_or_else(|| {
                let value = self.run.lookup(self.closure.scope, name);
                self.of_host(&value)
            }),
            Kind::Member(holder, name) => match self.eval(holder).outer {
                Some(library @ Value::Library(_)) => {
                    Lane { outer: Some(self.run.member(&library, name)), ..Lane::default() }
                }
                _ => Lane::default(),
            },
            // `x[:, None]` has the same lanes.
            Kind::Index(tile, _) => Lane { outer: None, ..self.eval(tile) },
            Kind::Operator(symbol, left, right) => {
                let (left, right) = (self.eval(left), self.eval(right));
                self.operate(symbol, left, right, expr.span)
            }
            Kind::And(left, right) | Kind::Or(left, right) => {
                let [left, right] = [left, right].map(|side| {
                    let side = self.eval(side);
                    self.truth(&side)
                });
                let op = if matches!(expr.kind, Kind::And(..)) { Op::And } else { Op::Or };
                Lane { term: Some(self.run.terms.apply(op, left, right)), ..Lane::default() }
            }
            Kind::Call(callee, arguments) => self.call(callee, arguments, expr.span),
            Kind::Assign(target, value) => {
                let value = self.eval(value);
                self.assign(target, value.clone());
                value
            }
            Kind::Update(symbol, target, value) => {
                let (old, value) = (self.eval(target), self.eval(value));
                let new = self.operate(symbol, old, value, expr.span);
                self.assign(target, new);
                Lane::default()
            }
            Kind::Block(statements) => {
                statements.iter().fold(Lane::default(), |_, it| self.eval(it))
            }
            Kind::If(test, then, otherwise) => self.branch(test, then, otherwise),
            Kind::For(target, values, body) => self.perhaps(|this| {
                let counter = this.counter(values).unwrap_or_default();
                this.assign(target, counter);
                this.eval(body)
            }),
            Kind::While(_, body) => self.perhaps(|this| this.eval(body)),
            // What follows runs for the programs that are left, which is not followed.
            Kind::Return(_) => {
                self.doubt += 1;
                Lane::default()
            }
            Kind::Tuple(parts) | Kind::List(parts) | Kind::Other(parts) => {
                let parts: Vec<Lane> = parts.iter().map(|part| self.eval(part)).collect();
                computed(&parts, true)
            }
            _ => Lane::default(),
        }
    }

    fn assign(&mut self, target: &Expr, lane: Lane) {
        match &target.kind {
            Kind::Name(name) => _ = self.variables.insert(name.clone(), lane),
            Kind::Tuple(targets) => targets
                .iter()
                .for_each(|it| self.assign(it, computed(std::slice::from_ref(&lane), false))),
            _ => {}
        }
    }

    fn branch(&mut self, test: &Expr, then: &Expr, otherwise: &Expr) -> Lane {
        let test = self.eval(test);
        let test = self.truth(&test);
        match self.conditions.decide(&self.run.terms, test) {
            Some(holds) => self.eval(if holds { then } else { otherwise }),
            None => {
                let sides = [then, otherwise].map(|side| {
                    self.doubt += 1;
                    let lane = self.perhaps(|this| this.eval(side));
                    self.doubt -= 1;
                    lane
                });
                computed(&sides, false)
            }
        }
    }

    /// Reads code that may run any number of times. Afterwards only where its values came from is known.
    fn perhaps(&mut self, read: impl FnOnce(&mut Self) -> Lane) -> Lane {
        let (before, conditions) = (self.variables.clone(), self.conditions.clone());
        let result = read(self);
        for (name, lane) in &mut self.variables {
            let old = before.get(name).cloned().unwrap_or_default();
            if (old.term, &old.offsets) != (lane.term, &lane.offsets) {
                (lane.term, lane.offsets, lane.outer) = (None, Vec::new(), None);
            }
            (lane.loaded, lane.changed) = (lane.loaded | old.loaded, lane.changed | old.changed);
        }
        self.conditions = conditions;
        result
    }

    /// The variable of a loop over `range(…)`.
    fn counter(&mut self, values: &Expr) -> Option<Lane> {
        let Kind::Call(_, arguments) = &values.kind else { return None };
        let bounds = arguments
            .iter()
            .filter(|it| it.role == Role::Positional)
            .map(|it| self.eval(&it.value));
        let bounds: Vec<Lane> = bounds.collect();
        let (start, end, step) = match &bounds[..] {
            [end] => (Term::ZERO, end.term?, Term::ONE),
            [start, end] => (start.term?, end.term?, Term::ONE),
            [start, end, step] => (start.term?, end.term?, step.term?),
            _ => return None,
        };
        let round = self.run.terms.symbol(Source::Index, Range::between(0, LARGEST_OFFSET));
        let stride = self.run.terms.apply(Op::Mul, round, step);
        let counter = self.run.terms.apply(Op::Add, start, stride);
        self.assume(Op::Less, counter, end);
        Some(Lane {
            term: Some(counter),
            is_narrow: bounds.iter().all(|it| it.is_narrow),
            ..Lane::default()
        })
    }

    fn operate(&mut self, symbol: &str, left: Lane, right: Lane, span: Span) -> Lane {
        let mut result = computed(&[left.clone(), right.clone()], true);
        let is_mask = |lane: &Lane| {
            lane.term.is_some_and(|term| self.run.terms.range(term).is_within(&Range::BOOLEAN))
        };
        let op = match symbol {
            "//" => Some(Op::Div),
            "&" if is_mask(&left) || is_mask(&right) => {
                let (left, right) = (self.truth(&left), self.truth(&right));
                return Lane { term: Some(self.run.terms.apply(Op::And, left, right)), ..result };
            }
            "/" => None,
            _ => Op::from_symbol(symbol),
        };
        result.term =
            op.zip(left.term.zip(right.term)).map(|(op, (a, b))| self.run.terms.apply(op, a, b));
        result.is_narrow = left.is_narrow && right.is_narrow;
        result.product =
            left.product.or(right.product).or((symbol == "*" && result.is_narrow).then_some(span));
        // Of an input it is not known whether it is a tensor, so the left one is taken for it.
        let (pointer, offset) = if left.buffer.is_some() { (left, right) } else { (right, left) };
        if matches!(symbol, "+" | "-") && pointer.buffer.is_some() {
            (result.buffer, result.offsets) = (pointer.buffer, pointer.offsets);
            result.offsets.extend(
                offset.term.zip(offset.product).filter(|_| offset.is_narrow && symbol == "+"),
            );
        }
        result
    }

    fn call(&mut self, callee: &Expr, arguments: &[Argument], span: Span) -> Lane {
        let (mut operands, mut mask) = (Vec::new(), None);
        let name: Name = match &callee.kind {
            Kind::Member(holder, name) => {
                let holder = self.eval(holder);
                let is_language =
                    holder.outer.as_ref().and_then(Value::path) == Some("triton.language");
                operands.extend((!is_language).then_some(holder));
                name.clone()
            }
            _ => {
                let path = self
                    .eval(callee)
                    .outer
                    .and_then(|it| Some(it.path()?.to_owned()))
                    .unwrap_or_default();
                path.strip_prefix("triton.language.").unwrap_or_default().into()
            }
        };
        for Argument { role, value } in arguments {
            let lane = self.eval(value);
            match role {
                Role::Keyword(key) if &**key == "mask" => mask = Some(lane),
                Role::Keyword(key)
                    if !matches!(
                        &**key,
                        "axis" | "value" | "val" | "pointer" | "base" | "dtype"
                    ) => {}
                _ => operands.push(lane),
            }
        }
        let narrow = |term| Lane { term, is_narrow: true, ..Lane::default() };
        match (&*name, &operands[..]) {
            ("program_id", [axis]) => narrow(self.program(axis)),
            ("num_programs", [axis]) => {
                narrow(self.axis(axis).zip(self.grid).map(|(axis, grid)| grid[axis]))
            }
            ("arange", [Lane { term: Some(start), .. }, Lane { term: Some(end), .. }]) => {
                let length = self.run.terms.apply(Op::Sub, *end, *start);
                let lane = self.index_below(length, 1 << 20);
                narrow(Some(self.run.terms.apply(Op::Add, *start, lane)))
            }
            ("cdiv", [a @ Lane { term: Some(x), .. }, b @ Lane { term: Some(y), .. }]) => Lane {
                is_narrow: a.is_narrow && b.is_narrow,
                ..narrow(Some(self.run.ceil_div(*x, *y)))
            },
            (
                "multiple_of" | "max_contiguous" | "max_constancy" | "advance" | "make_block_ptr",
                [first, ..],
            ) => first.clone(),
            ("to" | "cast", [value, ty]) => {
                let bytes = ty
                    .outer
                    .as_ref()
                    .and_then(Value::as_dtype)
                    .filter(|it| it.is_integer())
                    .map(|it| it.bytes);
                // A product that has wrapped stays so when it is widened.
                let is_narrow = value.is_narrow && (bytes == Some(4) || value.product.is_some());
                let wide = Lane { is_narrow: false, product: None, ..value.clone() };
                if bytes == Some(8) && is_narrow {
                    self.check_offsets(
                        &Lane {
                            offsets: Vec::from_iter(value.term.zip(value.product)),
                            ..Lane::default()
                        },
                        None,
                        span,
                        Action::Compute,
                    );
                }
                if bytes == Some(4) {
                    value.clone()
                } else {
                    Lane { term: value.term.filter(|_| bytes == Some(8)), ..wide }
                }
            }
            ("load", [pointer, rest @ ..]) => {
                self.check_offsets(pointer, mask.as_ref().or(rest.first()), span, Action::Read);
                // What the kernel has stored itself is no input of it.
                Lane { loaded: self.buffer_of(pointer) & !self.stored, ..Lane::default() }
            }
            ("store" | "atomic_add", [pointer, value, rest @ ..]) => {
                self.check_offsets(pointer, mask.as_ref().or(rest.first()), span, Action::Write);
                let buffer = self.buffer_of(pointer);
                let accumulates = &*name == "atomic_add" && buffer & !self.stored != 0;
                if accumulates || value.changed & buffer != 0 {
                    self.updates.extend(pointer.buffer.map(|position| (position, span)));
                }
                self.stored |= if &*name == "store" { buffer } else { 0 };
                Lane::default()
            }
            _ => computed(&operands, !IDEMPOTENT.contains(&&*name)),
        }
    }

    fn buffer_of(&self, pointer: &Lane) -> Buffers {
        pointer.buffer.map_or(0, |position| 1 << self.aliases[position])
    }

    fn axis(&self, axis: &Lane) -> Option<usize> {
        self.run.terms.exact(axis.term?)?.try_into().ok().filter(|axis| *axis < 3)
    }

    fn program(&mut self, axis: &Lane) -> Option<Term> {
        let (axis, grid) = (self.axis(axis)?, self.grid?);
        let program = self.programs[axis]
            .unwrap_or_else(|| self.index_below(grid[axis], i128::from(MAX_GRID[axis]) - 1));
        // A branch or loop may have dropped the condition with its own.
        self.assume(Op::Less, program, grid[axis]);
        self.programs[axis] = Some(program);
        Some(program)
    }

    fn check_offsets(&mut self, pointer: &Lane, mask: Option<&Lane>, access: Span, action: Action) {
        if self.overflow.is_some()
            || self.doubt > 0
            || !self.run.checks.has(ThreadCheck::IndexOverflow)
        {
            return;
        }
        let mut conditions = self.conditions.clone();
        if let Some(mask) = mask {
            let admits = self.truth(mask);
            conditions.assume(&mut self.run.terms, admits);
        }
        let largest = self.run.terms.constant(LARGEST_OFFSET);
        for &(offset, product) in &pointer.offsets {
            let symbols = self.run.terms.symbols(&[offset]);
            let goal = self.run.terms.apply(Op::Greater, offset, largest);
            let is_of_program =
                self.programs.iter().flatten().any(|program| symbols.contains(program));
            if !is_of_program || !self.run.spend(200) {
                continue;
            }
            let Some(values) = witness::smallest(&self.run.terms, &conditions, goal) else {
                continue;
            };
            let Some(exact) =
                values.value(&self.run.terms, offset).and_then(|it| i64::try_from(it).ok())
            else {
                continue;
            };
            let sizes = self
                .grid
                .into_iter()
                .flatten()
                .fold(offset, |all, size| self.run.terms.apply(Op::Add, all, size));
            let condition = witness::in_words(&self.run.terms, &values, sizes);
            let inputs = self
                .run
                .terms
                .symbols(&[sizes])
                .into_iter()
                .filter(|it| self.run.terms.source(*it) == Some(Source::Input));
            let is_threshold = inputs.into_iter().any(|input| !witness::is_capped(self.run, input));
            let block = self
                .programs
                .map(|program| program.and_then(|it| values.get(it)).unwrap_or(0) as u32);
            let actor = |span, action| {
                let location = self.run.locate(Place { file: self.closure.file, span });
                let site = Site { function: (*self.closure.function.name).into(), location };
                Actor {
                    thread: [0; 3],
                    block,
                    action,
                    trace: Trace { site, calls: Vec::new() },
                    round: None,
                }
            };
            let name = pointer.buffer.map(|position| (*self.names[position]).into());
            let region = Region { name, ..Region::new(Memory::Global, Size::Unknown) };
            self.overflow = Some(ThreadFault {
                check: ThreadCheck::IndexOverflow,
                mistake: Mistake::Overflow { exact, wrapped: (exact as i32).into() },
                grounds: Grounds {
                    inputs: condition.is_some(),
                    condition: condition.map(Into::into),
                    is_threshold,
                    ..Grounds::default()
                },
                block: [1; 3],
                actor: actor(product, Action::Compute),
                other: Some(actor(access, action)),
                place: Some(crate::model::Place { region, offset: None, bytes: 1 }),
            });
            return;
        }
    }

    fn report_updates(&mut self, kernel: &Kernel, tuning: &Tuning) {
        let options = &tuning.options;
        let all = configurations(self.run, tuning);
        let has_hook = |it: &Arguments| {
            ["pre_hook", "post_hook"].iter().any(|hook| it.keyword(hook).is_some())
        };
        // With one configuration nothing is timed. Unseen ones may bring a hook.
        if all.as_ref().is_none_or(|all| all.len() < 2 || all.iter().any(has_hook))
            || has_hook(options)
        {
            return;
        }
        let mut restored: Buffers = 0;
        for list in
            [options.get(3, "reset_to_zero"), options.get(4, "restore_value")].into_iter().flatten()
        {
            let Some(names) = self.run.items(&list).or((list == Value::Nothing).then(Vec::new))
            else {
                return;
            };
            let is_listed =
                |name: &Name| names.iter().any(|it| it.text().is_none_or(|it| it == &**name));
            for (_, alias) in self
                .names
                .iter()
                .zip(&self.aliases)
                .take(Buffers::BITS as usize)
                .filter(|it| is_listed(it.0))
            {
                restored |= 1 << alias;
            }
        }
        for (position, span) in std::mem::take(&mut self.updates) {
            if restored & 1 << self.aliases[position] == 0 {
                restored |= 1 << self.aliases[position];
                let call = Call::new(&*kernel.name, self.run.locate(tuning.at));
                let fault = Fault::new(
                    &call,
                    FaultKind::TuningUpdates { parameter: self.names[position].to_string() },
                );
                let access = Some(self.run.locate(Place { file: self.closure.file, span }));
                self.run.report(
                    Fault { kernel: Some(call.name), access, is_certain: false, ..fault },
                    Frontend::Triton,
                );
            }
        }
    }
}

/// A value that is not followed. `changes`: computing it twice is not the same as once.
fn computed(operands: &[Lane], changes: bool) -> Lane {
    let loaded = operands.iter().fold(0, |all, lane| all | lane.loaded);
    let changed =
        operands.iter().fold(if changes { loaded } else { 0 }, |all, lane| all | lane.changed);
    Lane { loaded, changed, ..Lane::default() }
}
