//! A kernel with its launch, as the block machine's search tries it.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::blocks::Blocks;
use super::call::Site;
use super::control::State;
use super::given::{Argument, Given, Values};
use super::value::{Lanes, Number};
use super::{Frame, Run};
use crate::block::search::{self, Detail, Driver, Inputs, Leads, Outline, Setup, Trial, Verdict};
use crate::block::{Basis, Machine, Mask, Path, Round, Value, sampled_blocks};
use crate::cpp::eval::Evaluator;
use crate::cpp::sema::{Instance, Sema};
use crate::cpp::summary::{Effects, Summaries};
use crate::model::{Memory, Mistake, Region, Shape, Size, ThreadCheck, ThreadChecks, volume};
use crate::symbolic::{Assignment, Source, Term, Terms};

pub(super) struct Subject<'r, 'p> {
    sema: &'r Sema<'p>,
    summaries: &'r Summaries,
    pub terms: &'r Terms,
    kernel: &'p Instance<'p>,
    pub given: &'r Given<'p>,
    /// For each block that is tried, the inputs that give it.
    pub inputs: FxHashMap<[u32; 3], Assignment>,
    /// The position among the launch's symbols of one by which threads divide, and the value that it is tried with.
    pub divisor: Option<(u32, Option<i64>)>,
    pub counts_warps: bool,
    names_shared: bool,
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
    let Blocks { cases, usual, rare, capped, inputs } =
        Blocks::of(evaluator, kernel, given, effects);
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
    let mut subject = Subject {
        sema,
        summaries,
        terms: &evaluator.terms,
        kernel,
        given,
        inputs,
        divisor: None,
        counts_warps: false,
        names_shared: outline.names_shared,
        spent: 0,
    };
    let mut verdict = search::check(&mut subject, &outline, checks);
    for &block in cases.iter().skip(1) {
        if verdict.faults.is_empty() {
            outline.block = Some(block);
            verdict.faults = search::check(&mut subject, &outline, checks).faults;
        }
    }
    if verdict.faults.is_empty() && outline.names_shared {
        let races = subject.races_in_wide_blocks(checks, &outline, capped);
        verdict.faults =
            races.or_else(|| subject.races_for_any_divisor(checks, &outline)).unwrap_or_default();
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
    /// Whether the next block along an axis can show more. One that the grid may not have shows nothing.
    fn needs_neighbour(&self, axis: usize, leads: &Leads, setup: Setup) -> bool {
        // The grid may be flat along any axis that the kernel does not use.
        let is_meant = leads.block_axes[axis] || axis == 0 && leads.shared_stores == [true; 3];
        let may_race = leads.shared_stores[axis] && setup.checks.has(ThreadCheck::GlobalRace);
        let may_differ = leads.block_tests[axis]
            && self.names_shared
            && setup.checks.has(ThreadCheck::SharedRace);
        self.given.is_launched
            && (may_differ || may_race && is_meant || axis == 0 && setup.inputs == Inputs::Open)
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
                for (axis, extent) in extents.iter().enumerate() {
                    if extent.range().low >= 2 && self.needs_neighbour(axis, &run.leads, setup) {
                        run_block(&mut run, std::array::from_fn(|own| (own == axis).into()));
                    }
                }
            }
        }
        self.spent += run.spent();
        run.leads.barrier_conditions = run.machine.barrier_conditions();
        self.complete_choices(&mut run, setup);
        self.counts_warps |= run.leads.counts_warps;
        self.divisor = self.divisor.or(run.leads.divisor.map(|position| (position, None)));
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
