//! A launch as the evaluator has it, and the values that a run makes of its formulas.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::expression::apply;
use super::memory::scalars;
use crate::block::{Basis, Interval, Value};
use crate::cpp::eval::{self, BlockId, Evaluator, Sizes};
use crate::cpp::sema::{Instance, Type, identity_of};
use crate::model::host::Space;
use crate::symbolic::{Assignment, Conditions, Node, Op, Problem, Term, Terms};

/// Of a larger struct, no member is known.
const MAX_MEMBERS: usize = 256;
/// An input is taken to be about this large where the block leaves it any choice.
pub const AMPLE: i128 = 2_500;

pub struct Given<'p> {
    pub grid: [Term; 3],
    pub block: [Term; 3],
    pub shared: Term,
    pub arguments: Vec<Argument<'p>>,
    pub buffers: Vec<Buffer>,
    /// Those of the host, with a grid of several blocks if it may have them.
    pub conditions: Conditions,
    /// Those of the host alone.
    pub host: Conditions,
    /// False if no launch is in view.
    pub is_launched: bool,
    /// Its block is one of several that the host chooses among, by a test of some input.
    pub is_one_case: bool,
    /// All that the formulas rest on, in the order in which they occur.
    pub symbols: Vec<Term>,
}

#[derive(Clone)]
pub enum Argument<'p> {
    Unknown,
    Number(Term),
    Real(Option<f64>),
    Pointer { buffer: usize, offset: Term },
    Function(&'p Instance<'p>),
    Object(Vec<(u64, Type<'p>, Argument<'p>)>),
}

pub struct Buffer {
    block: BlockId,
    pub size: Option<Term>,
    pub name: Option<Arc<str>>,
    pub parameter: u32,
    pub element_bytes: Option<u64>,
    pub may_be_null: bool,
}

impl<'p> Given<'p> {
    pub fn of(
        evaluator: &mut Evaluator<'_, 'p>,
        kernel: &'p Instance<'p>,
        values: &[eval::Value<'p>],
        sizes: &Sizes<'p>,
    ) -> Self {
        let [grid, block] = [sizes.grid, sizes.block].map(|extents| extents.map(|it| it.term));
        let mut conditions = evaluator.state.conditions.clone();
        for (extent, least) in grid.map(|it| (it, 1)).into_iter().chain(grid.map(|it| (it, 2))) {
            let (least, mut narrowed) = (evaluator.terms.constant(least), conditions.clone());
            let is_ample = evaluator.terms.apply(Op::GreaterEqual, extent, least);
            if narrowed.assume(&mut evaluator.terms, is_ample) {
                conditions = narrowed;
            }
        }
        let (arguments, buffers, symbols) = Default::default();
        let mut given = Self {
            grid,
            block,
            shared: sizes.shared.term,
            arguments,
            buffers,
            conditions,
            symbols,
            host: evaluator.state.conditions.clone(),
            is_launched: evaluator.frames.len() > 1,
            is_one_case: block.iter().any(|it| {
                evaluator.terms.exact(*it).is_none() && evaluator.range(*it).exact().is_some()
            }),
        };
        grid.into_iter()
            .chain(block)
            .chain([given.shared])
            .for_each(|term| _ = given.noted(&evaluator.terms, term));
        let names =
            evaluator.sema.definition(kernel).map(|it| &it.0.parameters[..]).unwrap_or_default();
        for ((value, parameter), position) in values.iter().zip(&kernel.parameters).zip(0..) {
            let first = given.buffers.len();
            let argument = given.argument(evaluator, value, parameter.ty);
            for buffer in &mut given.buffers[first..] {
                let name = names
                    .get(parameter.position)
                    .and_then(|it| it.name)
                    .filter(|_| !parameter.ty.is_aggregate());
                (buffer.parameter, buffer.name) = (position, name.map(|it| it.as_str().into()));
            }
            given.arguments.push(argument);
        }
        given
    }

    fn noted(&mut self, terms: &Terms, term: Term) -> Term {
        for symbol in terms.symbols(&[term]) {
            if !self.symbols.contains(&symbol) {
                self.symbols.push(symbol);
            }
        }
        term
    }

    fn argument(
        &mut self,
        evaluator: &mut Evaluator<'_, 'p>,
        value: &eval::Value<'p>,
        ty: Type<'p>,
    ) -> Argument<'p> {
        if ty.is_aggregate() {
            let each = scalars(evaluator.sema, ty, MAX_MEMBERS)
                .unwrap_or_default()
                .into_iter()
                .map(|(offset, ty)| {
                    let place = evaluator.at_offset(value, offset);
                    let member = evaluator.load(&place, ty);
                    (offset, ty, self.argument(evaluator, &member, ty))
                });
            return Argument::Object(each.collect());
        }
        match evaluator.settled(value) {
            eval::Value::Function(function) => Argument::Function(function),
            eval::Value::Real(eval::Real::Constant(real)) => Argument::Real(Some(real)),
            eval::Value::Real(_) => Argument::Real(None),
            eval::Value::Int(int) if ty.pointee().is_none() || int.term == Term::ZERO => {
                Argument::Number(self.noted(&evaluator.terms, int.term))
            }
            value => self.pointer(evaluator, &value, ty).unwrap_or(Argument::Unknown),
        }
    }

    fn pointer(
        &mut self,
        evaluator: &mut Evaluator<'_, 'p>,
        value: &eval::Value<'p>,
        ty: Type<'p>,
    ) -> Option<Argument<'p>> {
        let mut pointer = evaluator.pointer(value).filter(|it| it.is_measured)?;
        if !pointer.is_exact {
            pointer = eval::Pointer::to(evaluator.new_block(Space::Unknown, None, None));
        }
        let buffer =
            self.buffers.iter().position(|it| it.block == pointer.block).unwrap_or_else(|| {
                let is_set = evaluator.truth(value);
                let size = evaluator.block(pointer.block).size.filter(|it| {
                    !evaluator.block(pointer.block).space.is_plain_host()
                        && evaluator.range(*it).exact().is_some()
                        && !evaluator.state.machine.has_ended(pointer.block.number())
                });
                self.buffers.push(Buffer {
                    block: pointer.block,
                    size,
                    name: None,
                    parameter: 0,
                    element_bytes: ty.pointee().and_then(|to| evaluator.sema.size_of(to).exact()),
                    may_be_null: evaluator.decide(is_set).is_none(),
                });
                self.buffers.len() - 1
            });
        Some(Argument::Pointer { buffer, offset: self.noted(&evaluator.terms, pointer.offset) })
    }

    /// Inputs for which the host gives the kernel this block.
    pub fn inputs_for(&self, terms: &mut Terms, block: [u32; 3]) -> Option<Assignment> {
        let mut conditions = self.conditions.clone();
        for (extent, wanted) in self.block.into_iter().zip(block) {
            let wanted = terms.constant(wanted);
            let is_equal = terms.apply(Op::Equal, extent, wanted);
            conditions.assume(terms, is_equal).then_some(())?;
        }
        let values = Problem::new(terms, &conditions, &self.block)?.near(|_| AMPLE)?;
        let is_met = self
            .block
            .into_iter()
            .zip(block)
            .all(|(it, wanted)| values.value(terms, it) == Some(wanted.into()));
        is_met.then_some(values)
    }

    /// Equal for launches that would run alike.
    pub fn fingerprint(&self, terms: &Terms) -> u64 {
        fn add(argument: &Argument, values: &mut Values, all: &mut Vec<i64>) {
            match argument {
                Argument::Number(term) => all.push(values.of(*term).identity_of(0)),
                Argument::Pointer { buffer, offset } => {
                    all.extend([*buffer as i64, values.of(*offset).identity_of(0)])
                }
                Argument::Function(function) => all.push(function.identity.cast_signed()),
                Argument::Object(members) => members.iter().for_each(|it| add(&it.2, values, all)),
                Argument::Unknown | Argument::Real(_) => {}
            }
        }
        let (mut values, mut all) = (Values::new(self, terms, FxHashMap::default()), Vec::new());
        let sizes = self.grid.into_iter().chain(self.block).chain([self.shared]);
        all.extend(
            sizes
                .chain(self.buffers.iter().filter_map(|it| it.size))
                .map(|it| values.of(it).identity_of(0)),
        );
        self.arguments.iter().for_each(|argument| add(argument, &mut values, &mut all));
        identity_of(all)
    }
}

/// Turns formulas into the machine's values.
pub struct Values<'g, 'p> {
    given: &'g Given<'p>,
    terms: &'g Terms,
    chosen: FxHashMap<Term, i128>,
    made: FxHashMap<Term, Value>,
}

impl<'g, 'p> Values<'g, 'p> {
    pub fn new(given: &'g Given<'p>, terms: &'g Terms, chosen: FxHashMap<Term, i128>) -> Self {
        Self { given, terms, chosen, made: FxHashMap::default() }
    }

    pub fn of(&mut self, term: Term) -> Value {
        if let Some(value) = self.made.get(&term) {
            return value.clone();
        }
        let value = self.make(term);
        self.made.insert(term, value.clone());
        value
    }

    /// Arithmetic on unknowns is taken not to overflow.
    fn make(&mut self, term: Term) -> Value {
        let range = self.given.conditions.range(self.terms, term);
        if let Some(exact) = range.exact() {
            return Value::known(exact as i64);
        } else if let Some(chosen) =
            self.terms.evaluate(term, &|symbol| self.chosen.get(&symbol).copied())
        {
            return Value::known(chosen as i64).resting_on(Basis::Input);
        }
        let value = match self.terms.node(term) {
            Node::Wrap(_, inner) => self.of(inner),
            Node::Apply(op, a, b) => apply(op, &self.of(a), &self.of(b)),
            Node::Select(condition, yes, no) => {
                self.of(condition).select(&self.of(yes), &self.of(no))
            }
            _ => {
                let position = self.given.symbols.iter().position(|it| *it == term).unwrap_or(0);
                let multiple = (0..=10)
                    .rev()
                    .map(|power| 1 << power)
                    .find(|it| range.remainder(*it) == Some(0))
                    .unwrap_or(1);
                Value::unknown(identity_of(("input", position)).cast_signed(), Basis::Input)
                    .times(&multiple.cast_signed().into())
            }
        };
        let [low, high] =
            [range.least, range.most].map(|it| it.clamp(i64::MIN.into(), i64::MAX.into()) as i64);
        value.within(Interval::new(low, high))
    }
}
