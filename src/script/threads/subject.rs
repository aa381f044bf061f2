//! A Numba kernel with its launch, run with the launch's block or else with the usual ones.

use super::{Driver, Flow, Frame};
use crate::block::search::{self, Detail, Inputs, Leads, Outline, Setup, Trial};
use crate::block::{self, Assumptions, Machine, Mask, Path, Round, SiteId, Step};
use crate::model::{
    Bounds, Launch, Memory, Mistake, Site, ThreadChecks, ThreadFault, Trace, volume,
};
use crate::script::eval::Evaluator;
use crate::script::syntax::ast::Name;
use crate::script::value::{Arguments, Closure, Kernel, Place, Value};

/// What a step of the script is worth in the machine's and the driver's.
const WORK_PER_STEP: u64 = 100;

#[derive(Default)]
pub struct Outcome {
    pub faults: Vec<ThreadFault>,
    /// The end of the furthest access to dynamic shared memory that is certain.
    pub dynamic_end: Option<(u64, Place)>,
    pub is_understood: bool,
}

struct Subject<'r, 'a> {
    run: &'r mut Evaluator<'a>,
    closure: &'r Closure,
    arguments: Vec<(Name, Value)>,
    grid: [Option<u32>; 3],
    /// That of the latest run.
    dynamic_end: Option<(u64, Place)>,
    spent: u64,
}

pub fn check(
    run: &mut Evaluator,
    kernel: &Kernel,
    launch: &Launch,
    arguments: &Arguments,
) -> Outcome {
    let is_empty = launch.grid.iter().chain(&launch.block).any(|it| it.value == Some(0));
    let Some(closure) = kernel.closure().filter(|_| !is_empty) else { return Outcome::default() };
    let [grid, block] = [&launch.grid, &launch.block]
        .map(|extents| extents.each_ref().map(|it| u32::try_from(it.value?).ok()));
    let (checks, arguments) = (run.checks, run.named_arguments(closure, arguments));
    let mut subject = Subject { run, closure, arguments, grid, dynamic_end: None, spent: 0 };
    let [Some(x), Some(y), Some(z)] = block else {
        return subject.with_usual_blocks(block, checks);
    };
    let trial = subject.with_block([x, y, z], checks);
    Outcome {
        faults: trial.faults,
        dynamic_end: subject.dynamic_end,
        is_understood: trial.is_understood,
    }
}

impl Subject<'_, '_> {
    fn with_block(&mut self, block: [u32; 3], checks: ThreadChecks) -> Trial {
        let setup = Setup {
            block,
            inputs: Inputs::Ample,
            checks,
            ruled_out: None,
            is_answered: &|_| false,
        };
        search::Driver::run(self, setup, Detail::Data)
    }

    fn with_usual_blocks(&mut self, known: [Option<u32>; 3], checks: ThreadChecks) -> Outcome {
        if checks.is_empty() {
            return Outcome::default();
        }
        let read = self.with_block([1; 3], ThreadChecks::default()).leads.block_axes;
        let axes = std::array::from_fn(|axis| read[axis] && known[axis] != Some(1));
        let (usual, rare) = search::blocks(axes, &Bounds::default());
        let [usual, rare] = [usual, rare].map(|blocks| {
            let own = |block: [u32; 3]| std::array::from_fn(|at| known[at].unwrap_or(block[at]));
            blocks.into_iter().map(own).collect()
        });
        let outline = Outline {
            block: None,
            usual,
            rare,
            has_grid: false,
            has_effects: true,
            names_shared: false,
            may_skip_barrier: false,
        };
        let mut verdict = search::check(self, &outline, checks);
        // The script may well choose its block to suit its arrays.
        verdict.faults.retain(|fault| {
            fault.mistake != Mistake::Overrun
                || fault.place.as_ref().is_some_and(|it| it.region.memory != Memory::Global)
        });
        Outcome { faults: verdict.faults, dynamic_end: None, is_understood: verdict.is_checked }
    }
}

impl search::Driver for Subject<'_, '_> {
    fn run(&mut self, setup: Setup, _: Detail) -> Trial {
        let blocks = if let [Some(x), Some(y), Some(z)] = self.grid {
            Some(volume([x, y, z]))
        } else {
            None
        };
        let Some(machine) = Machine::new(setup.block, blocks, setup.checks) else {
            return Trial::default();
        };
        let (frames, sites, site_numbers, declared) = Default::default();
        let mut driver = Driver {
            run: self.run,
            machine,
            block: setup.block,
            grid: self.grid,
            index: [0; 3],
            read_axes: [false; 3],
            flow: None,
            frames,
            sites,
            site_numbers,
            declared,
            dynamic: None,
            dynamic_end: None,
            last_load: None,
            assumptions: Assumptions::default(),
            jumps: 0,
            work: 0,
        };
        driver.run_blocks(self.closure, self.arguments.clone());
        let outcome = driver.machine.finish(|site| {
            let (function, place, calls) = &driver.sites[site.0 as usize];
            let site = Site { function: (**function).into(), location: driver.run.locate(*place) };
            Trace { site, calls: calls.iter().map(|call| driver.run.locate(*call)).collect() }
        });
        let work = driver.work + driver.machine.work();
        let trial = Trial {
            faults: outcome.faults,
            is_understood: outcome.is_understood && !driver.is_spent(),
            has_suspicions: false,
            leads: Leads { block_axes: driver.read_axes, has_worked: true, ..Leads::default() },
        };
        (self.dynamic_end, self.spent) = (driver.dynamic_end, self.spent + work);
        self.run.spend_on_threads(work / WORK_PER_STEP);
        trial
    }

    fn has_one_detail(&self) -> bool {
        true
    }

    fn spent(&self) -> u64 {
        self.spent
    }
}

impl Driver<'_, '_> {
    fn run_blocks(&mut self, closure: &Closure, arguments: Vec<(Name, Value)>) {
        let variables = self.parameters(arguments);
        for index in block::sampled_blocks(self.grid.map(|extent| extent.unwrap_or(1))) {
            if self.is_spent() {
                break;
            }
            self.index = index;
            self.machine.start_block(index);
            let threads = Mask::first(self.machine.threads());
            let step = Step { site: SiteId(0), threads, path: Path::CERTAIN, round: Round::None };
            self.flow = Some(Flow { step, variables: variables.clone() });
            self.frames = vec![Frame {
                closure: closure.clone(),
                calls: Vec::new(),
                returned: None,
                loops: Vec::new(),
            }];
            self.eval(&closure.function.body);
            self.machine.end_block(!self.is_spent());
        }
    }
}
