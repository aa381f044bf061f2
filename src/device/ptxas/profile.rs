//! What the estimate keeps of one function, for any architecture.

use super::class::{Class, Cost, Work};
use super::fold::{Folded, Memory, Motion};
use super::frame::Locals;
use super::lifetimes::Lifetimes;
use super::memory::SharedVariable;
use super::outline::Outline;
use super::predicate::Regions;
use super::schedule::{Peaks, peaks};
use super::unroll::{CountedLoop, Doubt, Unrolling, counted_loops};
use crate::device::code::Code;
use crate::flow::Cfg;
use crate::ptx::Op;

/// A partly unrolled loop is there four times, then twice, then once. Probe `unrolled_copies`.
const UNROLLED_COPIES: u32 = 7;

#[derive(Default)]
pub struct Profile {
    pub peaks: Peaks,
    pub bytes_across_calls: u32,
    pub work: Work,
    pub outline: Outline,
    pub locals: Locals,
    pub shared: Vec<SharedVariable>,
    /// The highest count that `setmaxnreg` asks for.
    pub requested_registers: Option<u32>,
}

impl Profile {
    pub fn of(code: &Code) -> Self {
        if code.body.instructions.is_empty() {
            return Self { shared: SharedVariable::of_function(code), ..Self::default() };
        }
        let optimises = !code.module.is_debug;
        let regions = Regions::of(code);
        let folded = Folded::of(code, &regions);
        let lifetimes = Lifetimes::of(&folded, &regions.blocks);
        let loops = counted_loops(code, &regions, &folded);
        let (peaks, bytes_across_calls) = peaks(&folded, &lifetimes, &loops, optimises);
        let requests =
            folded.steps.iter().filter(|step| step.op == Op::SetMaxRegisters).filter_map(|step| {
                code.body
                    .inputs(&code.body.instructions[step.instruction as usize])
                    .first()?
                    .integer()
            });
        Self {
            peaks,
            bytes_across_calls,
            outline: Outline::of(&regions.blocks.cfg, &folded, &lifetimes, &loops),
            work: work(&regions.blocks.cfg, &folded, &loops),
            locals: Locals::of(code, &loops),
            shared: SharedVariable::of_function(code),
            requested_registers: requests.max().and_then(|count| count.try_into().ok()),
        }
    }
}

fn work(cfg: &Cfg, folded: &Folded, loops: &[CountedLoop]) -> Work {
    let mut work = Work::default();
    folded.steps.iter().for_each(|step| work.count(step.cost, 1));
    loops.iter().for_each(|counted| add_copies(&mut work, folded, counted));

    let joins = (0..cfg.block_count()).filter(|&block| cfg.predecessors(block).nth(1).is_some());
    work.add(Class::Join, joins.count() as u32);
    work.add(Class::Function, 1);
    work
}

fn add_copies(work: &mut Work, folded: &Folded, counted: &CountedLoop) {
    let (copies, is_whole) = match counted.unrolling {
        Unrolling::None => return,
        Unrolling::Partial => (UNROLLED_COPIES, false),

        Unrolling::Whole(trips) => (trips, true),
    };
    work.add(Class::Unrolled, (counted.unrolling == Unrolling::Partial).into());
    for step in &folded.steps[counted.steps.clone()] {
        // The copies share their counters, and the offsets that they add go into their addresses.
        let counts =
            step.op == Op::Branch || (matches!(step.op, Op::Add | Op::Setp) && step.has_literal);
        let is_index = matches!(step.cost.class, Class::Integer | Class::Wide | Class::Fused)
            && step.result_slots().all(|slot| !folded.value_at(slot).varies);
        // Neighbouring stores to a frame become vectors.
        if is_whole && step.motion == Motion::Store(Memory::Local) {
            work.count(step.cost, copies / 4);
        } else if !(counts || (is_whole && is_index)) {
            let class = match counted.doubt {
                Some(Doubt::Aliased) => Class::AliasedCopies,
                Some(Doubt::Guarded) => Class::GuardedCopies,
                Some(Doubt::Arithmetic) => Class::ArithmeticCopies,
                None => step.cost.class,
            };
            work.count(Cost { class, ..step.cost }, copies - 1);
        }
    }
}
