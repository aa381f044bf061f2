//! Runs a launch that really happened, with its arguments, for the accesses that may have faulted.

use rustc_hash::FxHashSet;

use super::GivenLaunch;
use super::addresses::Targets;
use super::footprint::{Footprint, Used};
use super::frame::Frame;
use super::measure::surveyed_blocks;
use super::plan::Detail;
use super::program::{Bodies, Program};
use super::run::Run;
use super::trial::Subject;
use crate::block::search::Inputs;
use crate::block::{Basis, Machine, SiteId, Step, sampled_blocks};
use crate::device::Locate;
use crate::model::{Memory, ThreadCheck, ThreadFault, Trace, volume};
use crate::ptx::{self, Instruction, Op, Space};
use crate::source::Location;
use crate::ssa::{Definition, ValueId};

/// No further block is started after this many steps.
const MAX_STEPS: u64 = 1 << 25;
const MAX_UNCLEAR: usize = 8;
/// The values that are looked through for the load behind an address.
const MAX_FEEDERS: usize = 256;

#[derive(Debug, Default)]
pub struct Replay {
    /// Overruns and wrapped offsets. A null pointer leads to an empty region of no parameter.
    pub faults: Vec<ThreadFault>,
    pub misaligned: Option<Misaligned>,
    /// Accesses whose addresses depend on memory, each with the load that they come from.
    pub unclear: Vec<(Trace, Trace)>,
    pub footprint: Vec<Used>,
}

#[derive(Debug)]
pub struct Misaligned {
    pub access: Trace,
    pub bytes: u32,
    pub remainder: u32,
    /// The number of the buffer, if it is in one.
    pub buffer: Option<u32>,
}

#[derive(Default)]
pub struct Notes {
    misaligned: Option<Misaligned>,
    unclear: Vec<(SiteId, SiteId)>,
    /// The accesses whose loads have been looked for.
    traced: FxHashSet<SiteId>,
    footprint: Footprint,
}

impl Replay {
    pub fn locations_mut(&mut self) -> impl Iterator<Item = &mut Location> {
        let unclear = self.unclear.iter_mut().flat_map(|(access, load)| [access, load]);
        let traces = unclear.chain(self.misaligned.iter_mut().map(|it| &mut it.access));
        self.faults
            .iter_mut()
            .flat_map(ThreadFault::locations_mut)
            .chain(traces.flat_map(Trace::locations_mut))
    }
}

/// `None` if the PTX has no such kernel, or it cannot be followed.
pub fn replay(text: &str, locate: Locate, kernel: &str, launch: &GivenLaunch) -> Option<Replay> {
    let (grid, block, arguments) = (launch.grid?, launch.block?, launch.arguments.as_ref()?);
    let (modules, _) = ptx::parse(text);
    let is_it = |it: &ptx::Function| {
        it.is_kernel && it.name == kernel && it.body.is_some() && it.params.len() == arguments.len()
    };
    let (module, index) = modules
        .iter()
        .find_map(|module| Some((module, module.functions.iter().position(is_it)?)))?;
    let bodies = Bodies::new(module, true);
    let program = Program::new(module, &bodies, locate);
    let (kernel, callees) = (program.routine(index as u32)?, |index| program.routine(index));
    let checks = [ThreadCheck::OutOfBounds, ThreadCheck::IndexOverflow].into_iter().collect();
    let machine = Machine::new(block, Some(volume(grid)), checks)?;
    let mut run = Run::new(machine, block, launch, &callees, Detail::Addresses, Inputs::Ample);
    run.replay = Some(Notes::default());
    let subject = Subject { kernel, callees: &callees, launch, spent: 0 };
    let mut done = FxHashSet::default();
    for index in sampled_blocks(grid)
        .into_iter()
        .chain(subject.tail_blocks(grid, block))
        .chain(surveyed_blocks(grid))
    {
        if run.spent() < MAX_STEPS && done.insert(index) {
            run.run_block(kernel, index);
        }
    }
    let Notes { misaligned, unclear, mut footprint, .. } = run.replay.take()?;
    footprint.may_signal |= kernel.code.body.instructions.iter().any(|it| it.op() == Op::Fence);
    let mut faults = run.machine.finish(|site| run.trace(site)).faults;
    faults.retain(|fault| checks.has(fault.check));
    let unclear =
        unclear.into_iter().map(|(access, load)| (run.trace(access), run.trace(load))).collect();
    Some(Replay { faults, misaligned, unclear, footprint: footprint.ends() })
}

impl<'r> Run<'r> {
    pub fn note_for_replay(
        &mut self,
        frame: &Frame<'r>,
        step: &Step,
        instruction: &Instruction,
        targets: &Targets,
        is_known: bool,
    ) {
        let Some(mut notes) = self.replay.take() else { return };
        self.add_to_footprint(&mut notes.footprint, frame, instruction, targets);
        match is_known.then_some(targets) {
            Some(targets) if notes.misaligned.is_none() => {
                notes.misaligned = self.misaligned(targets)
            }
            None if notes.unclear.len() < MAX_UNCLEAR && notes.traced.insert(step.site) => {
                let load = feeding_load(frame, frame.instruction_at(step.site));
                notes.unclear.extend(load.map(|load| (step.site, frame.site(load))));
            }
            _ => {}
        }
        self.replay = Some(notes);
    }

    fn misaligned(&self, targets: &Targets) -> Option<Misaligned> {
        targets.iter().find_map(|(step, access)| {
            let region = self.machine.describe(access.region);
            let is_certain =
                self.machine.paths().basis(step.path).max(access.offset.basis()) == Basis::Own;
            if !is_certain
                || access.bytes < 2
                || matches!(region.memory, Memory::Local | Memory::Constant)
            {
                return None;
            }
            let remainders = step.threads.iter().filter_map(|thread| access.offset.get(thread));
            let remainder = remainders
                .map(|offset| offset.rem_euclid(access.bytes.into()) as u32)
                .find(|it| *it != 0)?;
            Some(Misaligned {
                access: self.trace(step.site),
                bytes: access.bytes,
                remainder,
                buffer: region.parameter,
            })
        })
    }
}

/// The nearest instruction on the way to an access's address that takes a value from memory or a call.
fn feeding_load(frame: &Frame, access: usize) -> Option<usize> {
    let (body, ssa) = (frame.code.body, &frame.form.ssa);
    let mut values = vec![ssa.address(body, &body.instructions[access])?.1];
    for next in 0..MAX_FEEDERS {
        let inputs: Vec<ValueId> = match ssa.value(*values.get(next)?).definition {
            Definition::Result { instruction: index } => {
                let instruction = &body.instructions[index as usize];
                let is_argument = instruction.mnemonic.space == Space::Param
                    && frame.kernel_parameter(instruction).is_some();
                if matches!(instruction.op(), Op::Load | Op::Atom | Op::Call | Op::Texture)
                    && !is_argument
                {
                    return Some(index as usize);
                }
                frame.inputs(instruction).map(|input| input.1).collect()
            }
            Definition::Select { new, old, .. } => vec![new, old],
            Definition::Phi(phi) => {
                ssa.phis[phi as usize].inputs.iter().map(|input| input.1).collect()
            }
            Definition::Undefined | Definition::Parameter(_) => Vec::new(),
        };
        for input in inputs {
            if !values.contains(&input) {
                values.push(input);
            }
        }
    }
    None
}
