//! A kernel with its launch, as the block machine's search tries it.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::blocks::{Blocks, ODD_BLOCK, SPARE_THREADS};
use super::call::Site;
use super::control::State;
use super::given::{Argument, Given, Values};
use super::value::{Lanes, Number};
use super::{Frame, Run};
use crate::block::search::{self, Choice, Detail, Driver, Inputs, Outline, Setup, Trial, Verdict};
use crate::block::{Basis, Machine, Mask, Path, Round, Value, WARP, sampled_blocks};
use crate::cpp::eval::Evaluator;
use crate::cpp::sema::{Instance, Sema};
use crate::cpp::summary::{Effects, Summaries};
use crate::model::{
    Memory, Mistake, Region, Shape, Size, ThreadCheck, ThreadChecks, ThreadFault, volume,
};
use crate::symbolic::{Assignment, Node, Problem, Source, Term, Terms};
use crate::text::grouped;

struct Subject<'r, 'p> {
    sema: &'r Sema<'p>,
    summaries: &'r Summaries,
    terms: &'r Terms,
    kernel: &'p Instance<'p>,
    given: &'r Given<'p>,
    /// For each block that is tried, the inputs that give it.
    inputs: FxHashMap<[u32; 3], Assignment>,
    spent: u64,
}

/// Gives the steps that it took, too.
pub fn check<'p>(
    evaluator: &mut Evaluator<'_, 'p>,
    kernel: &'p Instance<'p>,
    given: &Given<'p>,
    checks: ThreadChecks,
) -> (Verdict, u64) {
    let (sema, summaries) = (evaluator.sema, evaluator.summaries);
    let effects = summaries.of(sema, sema.on_device(kernel, None), None).effects;
    let start = evaluator.terms.work();
    let Blocks { cases, usual, rare, inputs } = Blocks::of(evaluator, kernel, given, effects);
    let searched = evaluator.terms.work() - start;
    let mut outline = Outline {
        block: cases.first().copied(),
        usual,
        rare,
        has_grid: given.grid.iter().all(|it| evaluator.range(*it).exact().is_some()),
        has_effects: effects
            .intersects(Effects::SYNCHRONIZES | Effects::NAMES_SHARED | Effects::WRITES),
        names_shared: effects.intersects(Effects::NAMES_SHARED | Effects::HAS_BARRIER),
        may_skip_barrier: effects.contains(Effects::HAS_BARRIER),
    };
    let mut subject =
        Subject { sema, summaries, terms: &evaluator.terms, kernel, given, inputs, spent: 0 };
    let mut verdict = search::check(&mut subject, &outline, checks);
    for &block in cases.iter().skip(1) {
        if verdict.faults.is_empty() {
            outline.block = Some(block);
            verdict.faults = search::check(&mut subject, &outline, checks).faults;
        }
    }
    if verdict.faults.is_empty() {
        verdict.faults = subject.odd_block_faults(checks, outline).unwrap_or_default();
    }
    (verdict, subject.spent + searched)
}

impl Driver for Subject<'_, '_> {
    /// Every run follows the data.
    fn run(&mut self, setup: Setup, _: Detail) -> Trial {
        self.try_with(setup).unwrap_or_default()
    }

    fn has_one_detail(&self) -> bool {
        true
    }

    fn spent(&self) -> u64 {
        self.spent
    }
}

impl<'p> Subject<'_, 'p> {
    /// `None` if the host would not launch it so.
    fn chosen(&self, setup: Setup) -> Option<FxHashMap<Term, i128>> {
        let mut chosen = FxHashMap::default();
        if let Some(inputs) = self.inputs.get(&setup.block) {
            let own = self.terms.symbols(&self.given.block).into_iter();
            chosen.extend(own.filter_map(|symbol| Some((symbol, inputs.get(symbol)?))));
        }
        if let Inputs::Partial(choice @ Choice { parameter, value, .. }) = setup.inputs {
            let symbol = self.given.symbols[parameter as usize];
            chosen.insert(symbol, value.into());
            let mut others = self.terms.symbols(&self.given.grid[..1]);
            others.retain(|it| {
                self.small_count().is_some_and(|it| it == choice) && !chosen.contains_key(it)
            });
            chosen.extend(others.into_iter().map(|it| (it, 1)));
            let symbols = [symbol];
            let problem =
                Problem::for_witness(self.terms, &self.given.host, &symbols).or_else(|| {
                    Problem::new(self.terms, &self.given.host, &symbols)
                        .filter(|_| choice.is_remote)
                })?;
            problem.with_fixed(|it| chosen.get(&it).copied()).near(|_| 1)?;
            self.given.host.range(self.terms, symbol).contains(value.into()).then_some(())?;
        }
        Some(chosen)
    }

    fn try_with(&mut self, setup: Setup) -> Option<Trial> {
        let mut values = Values::new(self.given, self.terms, self.chosen(setup)?);
        let extents = self.given.grid.map(|it| values.of(it));
        let grid = match extents
            .each_ref()
            .map(|it| u32::try_from(it.constant()?).ok().filter(|it| *it > 0))
        {
            [Some(x), Some(y), Some(z)] => Some([x, y, z]),
            _ => None,
        };
        let mut run =
            Run::new(self, Machine::new(setup.block, grid.map(volume), setup.checks)?, setup);
        run.machine.rule_out(setup.ruled_out);
        // Whatever gives the block will do for the kernel, but proves nothing of the host's sizes.
        let is_chosen = |it| matches!(self.terms.source(it), Some(Source::Input | Source::Query));
        let shared = values.of(self.given.shared);
        if shared.basis() == Basis::Own
            || self.terms.symbols(&[self.given.shared]).into_iter().all(is_chosen)
        {
            run.regions.dynamic_bytes = shared.constant().and_then(|it| it.try_into().ok());
        }
        let is_input = |it: Term| self.terms.source(it) == Some(Source::Input);
        let identities = self
            .given
            .symbols
            .iter()
            .map(|it| is_input(*it).then(|| values.of(*it).identity_of(0)));
        run.guards.inputs = identities.collect();
        let buffers = run.declare_buffers(self.given, &mut values);
        let mut run_block = |run: &mut Run<'_, 'p>, index| {
            run.start_block(self.kernel, index, setup.block, &extents);
            let arguments = self
                .given
                .arguments
                .iter()
                .map(|it| run.argument(it, &buffers, &mut values))
                .collect();
            run.run_kernel(self.kernel, arguments);
        };
        match grid {
            Some(grid) => {
                sampled_blocks(grid).into_iter().for_each(|index| run_block(&mut run, index))
            }
            None => {
                run_block(&mut run, [0; 3]);
                // A block that the grid may not have shows nothing, unless the kernel is meant for many.
                for (axis, extent) in extents.iter().enumerate() {
                    let may_race =
                        run.leads.shared_stores[axis] && setup.checks.has(ThreadCheck::GlobalRace);
                    if (may_race || setup.inputs == Inputs::Open && axis == 0)
                        && extent.range().low >= 2
                        && self.given.is_launched
                        && (axis == 0 || self.names_axis(axis))
                    {
                        run_block(&mut run, std::array::from_fn(|own| (own == axis).into()));
                    }
                }
            }
        }
        self.spent += run.spent();
        run.leads.barrier_conditions = run.machine.barrier_conditions();
        if !run.regions.has_shared && run.waits == 0 {
            run.leads.partial_blocks.clear();
        } else if setup.inputs == Inputs::Ample {
            run.leads.partial_blocks.retain(|it| self.given.is_launched || !it.is_remote);
            run.leads.partial_blocks.extend(self.rounded_block(setup));
            if run.leads.partial_blocks.is_empty() && run.guards.has_bounded_grid {
                run.leads.partial_blocks.extend(self.small_count());
            }
        }
        let mut outcome = run.machine.finish(|site| run.sites.trace(site));
        // A test that was assumed to pass may be what keeps to a buffer's size, or to the last block's.
        let is_grid_chosen = extents.iter().any(|it| it.basis() != Basis::Own);
        outcome.faults.retain(|fault| match fault.mistake {
            // The checks on formulas say from which input on.
            Mistake::Overflow { .. } if is_grid_chosen => false,
            _ if run.guards.assumed == 0 => true,
            Mistake::Overrun => {
                !fault.grounds.inputs
                    || fault.place.as_ref().is_none_or(|it| it.region.memory != Memory::Global)
            }
            Mistake::Unwritten => !is_grid_chosen || fault.actor.block == [0; 3],
            _ => true,
        });
        for fault in &mut outcome.faults {
            fault.grounds.inputs |= self.given.is_one_case
                || self.inputs.contains_key(&setup.block)
                || grid.is_none() && fault.actor.block != [0; 3];
            if let Inputs::Partial(choice) = setup.inputs {
                (fault.grounds.inputs, fault.grounds.condition) =
                    (true, Some(self.condition(choice).into()));
                fault.grounds.is_threshold = choice.is_remote;
            }
        }
        Some(Trial {
            faults: outcome.faults,
            is_understood: outcome.is_understood,
            has_suspicions: false,
            leads: run.leads,
        })
    }

    /// Whether the host sets this axis of the grid itself. A whole `dim3` that it is given is most often flat.
    fn names_axis(&self, axis: usize) -> bool {
        !matches!(self.terms.node(self.given.grid[axis]), Node::Symbol(_))
|| self.given.arguments.iter().any(|it| matches!(it, Argument::Number(it) if self.terms.symbols(&[*it]).contains(&self.given.grid[axis])))
    }

    /// For a grid whose count is a product, or comes from unseen code: one factor is small, and the others are 1.
    fn small_count(&self) -> Option<Choice> {
        let of_block = self.terms.symbols(&self.given.block);
        let symbol = self
            .terms
            .symbols(&self.given.grid[..1])
            .into_iter()
            .find(|it| !of_block.contains(it))?;
        let parameter = self.given.symbols.iter().position(|it| *it == symbol)? as u32;
        let value = WARP as i64 - i64::from(SPARE_THREADS);
        let is_size = matches!(self.terms.source(symbol), Some(Source::Input | Source::Unknown));
        (is_size && self.given.is_launched).then_some(Choice {
            parameter,
            offset: 0,
            value,
            is_remote: true,
        })
    }

    /// An input from which the host rounds up to this block, with a value that leaves threads to spare.
    fn rounded_block(&self, setup: Setup) -> Option<Choice> {
        let (chosen, extent) = (self.chosen(setup)?, self.given.block[0]);
        let [symbol] = self.terms.symbols(&[extent])[..] else { return None };
        let value = chosen.get(&symbol)? - i128::from(SPARE_THREADS);
        let parameter = self.given.symbols.iter().position(|it| *it == symbol)? as u32;
        let is_rounded = (1..setup.block[0].into()).contains(&value)
            && self.terms.evaluate(extent, &|_| Some(value))? == setup.block[0].into();
        is_rounded.then_some(Choice { parameter, offset: 0, value: value as i64, is_remote: false })
    }

    /// What fails if the host makes the block as wide as an input that is no whole number of warps.
    fn odd_block_faults(
        &mut self,
        checks: ThreadChecks,
        outline: Outline,
    ) -> Option<Vec<ThreadFault>> {
        let inputs = self.inputs.get(&ODD_BLOCK)?;
        let [symbol] = self.terms.symbols(&self.given.block)[..] else { return None };
        let parameter = self.given.symbols.iter().position(|it| *it == symbol)? as u32;
        let value = inputs.get(symbol)?.try_into().ok()?;
        let condition = self.condition(Choice { parameter, offset: 0, value, is_remote: true });
        let wanted =
            [ThreadCheck::WarpMask, ThreadCheck::UninitializedShared, ThreadCheck::OutOfBounds];
        let checks = wanted.into_iter().filter(|it| checks.has(*it)).collect();
        let outline = Outline { block: Some(ODD_BLOCK), may_skip_barrier: false, ..outline };
        let mut faults = search::check(self, &outline, checks).faults;
        for fault in &mut faults {
            fault.grounds.is_threshold = true;
            fault.grounds.condition.get_or_insert(condition.as_str().into());
        }
        Some(faults)
    }

    fn condition(&self, choice: Choice) -> String {
        let name = self.terms.name(self.given.symbols[choice.parameter as usize]);
        let name = name.map_or("the size".into(), |name| format!("`{name}`"));
        let is_product = self.small_count() == Some(choice)
            && self.terms.symbols(&self.given.grid[..1]).len() > 1;
        let others = if is_product { " and the grid's other sizes are 1" } else { "" };
        format!("when {name} is {}{others}", grouped(choice.value.unsigned_abs()))
    }
}

impl<'r, 'p> Run<'r, 'p> {
    fn new(subject: &Subject<'r, 'p>, machine: Machine, setup: Setup<'r>) -> Self {
        Self {
            sema: subject.sema,
            summaries: subject.summaries,
            machine,
            state: State {
                threads: Mask::EMPTY,
                path: Path::CERTAIN,
                slots: Rc::default(),
                memory: Default::default(),
            },
            frames: vec![Frame::new(None)],
            objects: Default::default(),
            regions: Default::default(),
            globals: FxHashMap::default(),
            sites: Default::default(),
            inputs: setup.inputs,
            guards: Default::default(),
            assumptions: Default::default(),
            leads: Default::default(),
            is_answered: setup.is_answered,
            round: Round::None,
            general_depth: 0,
            current: Lanes::Unset,
            departures: 0,
            forks: 0,
            unknown_forks: 0,
            shared_writes: 0,
            shared_reads: 0,
            waits: 0,
            counted_arrivals: 0,
            steps: 0,
            is_stopped: false,
        }
    }

    fn declare_buffers(&mut self, given: &Given<'p>, values: &mut Values) -> Vec<Value> {
        let each = given.buffers.iter().map(|buffer| {
            let size = buffer.size.and_then(|it| u64::try_from(values.of(it).constant()?).ok());
            let region = self.machine.region(Region {
                name: buffer.name.clone(),
                parameter: Some(buffer.parameter),
                shape: buffer
                    .element_bytes
                    .map(|element_bytes| Shape { element_bytes, extents: vec![0] }),
                ..Region::new(Memory::Global, size.map_or(Size::Unknown, Size::Known))
            });
            if buffer.may_be_null {
                let is_set = Value::unknown(self.machine.fresh(), Basis::Input);
                self.regions.optional.insert(region, is_set);
            }
            Value::known(0).pointing_into(region)
        });
        each.collect()
    }

    fn argument(
        &mut self,
        argument: &Argument<'p>,
        buffers: &[Value],
        values: &mut Values,
    ) -> Lanes<'p> {
        match argument {
            Argument::Unknown => self.guess().into(),
            Argument::Number(term) => values.of(*term).into(),
            Argument::Real(Some(real)) => {
                Value::unknown(real.to_bits().cast_signed(), Basis::Own).into()
            }
            Argument::Real(None) => Value::unknown(self.machine.fresh(), Basis::Input).into(),
            Argument::Pointer { buffer, offset } => {
                buffers[*buffer].plus(&values.of(*offset)).into()
            }
            Argument::Function(function) => Lanes::Function(function),
            Argument::Object(members) => {
                let object = self.objects.add(None);
                for (offset, ty, member) in members {
                    let value = self.argument(member, buffers, values);
                    self.write_own(
                        object,
                        &offset.cast_signed().into(),
                        self.sema.size_of(*ty).bytes,
                        value,
                    );
                }
                object.into()
            }
        }
    }

    fn start_block(
        &mut self,
        kernel: &'p Instance<'p>,
        index: [u32; 3],
        block: [u32; 3],
        grid: &[Value; 3],
    ) {
        self.is_stopped |= (self.is_answered)(&self.machine);
        self.machine.start_block(index);
        (self.state.threads, self.state.path) =
            (Mask::first(self.machine.threads()), Path::CERTAIN);
        (self.state.memory, self.departures) = Default::default();
        let known = |extents: [u32; 3]| extents.map(|it| Value::known(it.into()));
        let variables = [
            ("threadIdx", std::array::from_fn(|axis| self.machine.thread_index(axis))),
            ("blockIdx", known(index)),
            ("blockDim", known(block)),
            ("gridDim", grid.clone()),
        ];
        for (name, values) in variables {
            let object = self.objects.add(None);
            for (axis, value) in (0..).zip(values) {
                let number = Number { value, grid_axes: u8::from(name == "blockIdx") << axis };
                self.write_own(object, &(4 * axis).into(), 4, Lanes::Number(number));
            }
            self.make_constant(object);
            self.globals.extend(
                self.sema.built_in_variable(name, kernel).map(|it| (it.identity, object.into())),
            );
        }
    }

    fn run_kernel(&mut self, kernel: &'p Instance<'p>, values: Vec<Lanes<'p>>) {
        if self.is_stopped {
            return;
        }
        let node = self.sema.unknown_node(self.sema.basic.void, self.sema.loc_of(kernel));
        self.invoke(kernel, Site { object: None, values, arguments: &[], destination: None, node });
        self.machine.end_block(!self.is_stopped);
    }
}
