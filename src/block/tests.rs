//! Drives the machine by hand, as a driver of source would.

use super::*;
use crate::model::{
    Absence, Action, Memory, Mistake, Region, Site, Size, ThreadCheck, ThreadChecks, ThreadFault,
    Trace,
};
use crate::source::Location;

const THREADS: usize = 64;
const RACE: Mistake = Mistake::Race { is_warp_synchronous: false };

/// A block of two warps, with a word of shared memory for each thread.
struct Block {
    machine: Machine,
    all: Step,
    index: Value,
    tile: RegionId,
    output: RegionId,
}

impl Block {
    fn new() -> Self {
        use ThreadCheck::*;
        let checks = [
            SharedRace,
            GlobalRace,
            OutOfBounds,
            UninitializedShared,
            WarpMask,
            AsyncHazard,
            IndexOverflow,
            DivergentBarrier,
        ];
        let checks: ThreadChecks = checks.into_iter().collect();
        let mut machine = Machine::new([THREADS as u32, 1, 1], Some(2), checks).unwrap();
        let tile = machine.region(Region::new(Memory::Shared, Size::Known(4 * THREADS as u64)));
        let output = machine.region(Region::new(Memory::Global, Size::Unknown));
        machine.start_block([0; 3]);
        let all = Step {
            site: SiteId(0),
            threads: Mask::first(THREADS),
            path: Path::CERTAIN,
            round: Round::None,
        };
        Self { index: machine.thread_index(0), machine, all, tile, output }
    }

    fn only(&self, test: impl Fn(usize) -> bool) -> Step {
        Step { threads: self.all.threads.filter(test), ..self.all }
    }

    fn mirrored(&self) -> Value {
        Value::known(THREADS as i64 - 1).minus(&self.index)
    }

    fn cell(&self, index: &Value) -> Access {
        Access::new(self.tile, index.times(&4.into()), 4)
    }

    /// Each thread stores its index in its own cell.
    fn fill(&mut self, step: Step) {
        self.machine.store(&step, self.cell(&self.index), Some(self.index.clone()));
    }

    fn load(&mut self, step: Step, index: &Value) -> Value {
        self.machine.load(&step, self.cell(index))
    }

    fn sync(&mut self) {
        self.machine.barrier(&self.all, Barrier::BLOCK);
    }

    fn output(&mut self, step: Step, value: Value) {
        self.machine.store(
            &step,
            Access::new(self.output, self.index.times(&4.into()), 4),
            Some(value),
        );
    }

    fn data(&mut self) -> Value {
        Value::unknown_each(THREADS, self.machine.fresh(), Basis::Loaded)
    }

    fn outcome(mut self) -> machine::Outcome {
        self.machine.end_block(true);
        self.machine.finish(|site| {
            let location = Location::point("k.cu".into(), site.0, 1);
            Trace { site: Site { function: "k".into(), location }, calls: Vec::new() }
        })
    }

    fn faults(self) -> Vec<ThreadFault> {
        self.outcome().faults
    }

    fn mistakes(self) -> Vec<Mistake> {
        self.faults().iter().map(|fault| fault.mistake).collect()
    }
}

/// The mistakes of a program without its fix, after checking that it has none with it.
fn unfixed(program: impl Fn(&mut Block, bool)) -> Vec<Mistake> {
    let [broken, fixed] = [false, true].map(|is_fixed| {
        let mut block = Block::new();
        program(&mut block, is_fixed);
        block.mistakes()
    });
    assert_eq!(fixed, []);
    broken
}

#[test]
fn a_write_after_a_read_races_and_names_both() {
    let mut block = Block::new();
    block.fill(Step { round: Round::Number(0), ..block.all });
    block.sync();
    block.load(Step { site: SiteId(7), round: Round::Number(0), ..block.all }, &block.mirrored());
    let data = block.data();
    block.machine.store(
        &Step { round: Round::Number(1), ..block.all },
        block.cell(&block.index),
        Some(data),
    );
    let [fault] = &block.faults()[..] else { panic!("not one fault") };
    let other = fault.other.as_ref().unwrap();
    assert_eq!((fault.mistake, &fault.grounds), (RACE, &Default::default()));
    assert_eq!(
        (fault.actor.thread[0], fault.actor.action, fault.actor.round),
        (0, Action::Write, Some(1))
    );
    assert_eq!((other.thread[0], other.action, other.round), (63, Action::Read, Some(0)));
    assert_eq!(other.trace.site.location.start().unwrap().line, 7);
}

#[test]
fn a_barrier_of_the_warp_orders_only_its_lanes() {
    let exchange = |distance: i64| {
        move |block: &mut Block, is_fixed: bool| {
            block.fill(block.all);
            match (distance < 32, is_fixed) {
                (true, false) => {}
                (false, true) => block.sync(),
                _ => block.machine.warp_barrier(&block.all, &(-1).into()),
            }
            block.load(block.all, &block.index.binary(Binary::Xor, Int::I32, &distance.into()));
        }
    };
    assert_eq!(unfixed(exchange(1)), [Mistake::Race { is_warp_synchronous: true }]);
    assert_eq!(unfixed(exchange(32)), [RACE]);
}

#[test]
fn threads_that_store_the_same_unknown_do_not_race() {
    let mistakes = unfixed(|block, is_same| {
        let value = if is_same { Value::unknown(1, Basis::Loaded) } else { block.data() };
        block.machine.store(&block.all, block.cell(&0.into()), Some(value));
        block.load(block.all, &0.into());
    });
    assert_eq!(mistakes, [RACE]);
}

#[test]
fn a_value_that_one_thread_hands_to_all_is_uniform() {
    let mut block = Block::new();
    let data = block.data();
    block.machine.store(
        &block.only(|thread| thread == 5),
        block.cell(&0.into()),
        Some(data.clone()),
    );
    block.sync();
    let shared = block.load(block.all, &0.into());
    assert!(shared.is_uniform() && shared.identity_of(40) == data.identity_of(5));
}

#[test]
fn a_guard_on_loaded_data_may_admit_one_thread_alone() {
    let mistakes = unfixed(|block, is_fixed| {
        let truth = block.data().compare(Comparison::Less, Int::I32, &0.into());
        let [Some(guarded), _] = block.machine.branch(&block.all, &truth, false) else { panic!() };
        block.machine.store(&guarded, block.cell(&0.into()), Some(block.index.clone()));
        if is_fixed {
            block.sync();
        }
        block.load(block.all, &0.into());
    });
    assert_eq!(mistakes, [RACE]);
}

#[test]
fn the_two_sides_of_a_uniform_unknown_do_not_meet() {
    let mut block = Block::new();
    let flag = Value::unknown(1, Basis::Input).compare(Comparison::Equal, Int::I32, &0.into());
    let [Some(then), Some(otherwise)] = block.machine.branch(&block.all, &flag, false) else {
        panic!()
    };
    block.fill(then);
    block.load(otherwise, &block.mirrored());
    assert_eq!(block.mistakes(), []);
}

#[test]
fn loaded_indices_race_only_with_more_writers_than_cells() {
    let mistakes = unfixed(|block, has_room| {
        block.fill(block.all);
        block.sync();
        let bin =
            block.data().binary(Binary::And, Int::I32, &if has_room { 63 } else { 15 }.into());
        let count = block.load(block.all, &bin).plus(&1.into());
        block.machine.store(&block.all, block.cell(&bin), Some(count));
    });
    assert_eq!(mistakes, [Mistake::Crowding { writers: 64, cells: 16 }]);
}

#[test]
fn a_loaded_index_races_with_a_write_of_the_whole_table() {
    let mistakes = unfixed(|block, is_fixed| {
        block.fill(block.all);
        if is_fixed {
            block.sync();
        }
        let key = block.data();
        block.load(block.all, &key);
    });
    assert_eq!(mistakes, [RACE]);
}

#[test]
fn a_consumer_that_is_run_first_waits_for_its_producer() {
    let mistakes = unfixed(|block, is_fixed| {
        let (consumers, producers) =
            (block.only(|thread| thread < 32), block.only(|thread| thread >= 32));
        let full = Barrier { number: 1, count: Some(64), ..Barrier::BLOCK };
        block.machine.barrier(&consumers, full);
        block.load(consumers, &block.mirrored());
        if is_fixed {
            block.fill(producers);
        }
        block.machine.barrier(&producers, Barrier { waits: false, ..full });
        if !is_fixed {
            block.fill(producers);
        }
    });
    assert_eq!(mistakes, [RACE]);
}

#[test]
fn an_mbarrier_ends_a_bulk_copy() {
    let mistakes = unfixed(|block, waits| {
        let region = block.machine.region(Region::new(Memory::Shared, Size::Known(8)));
        let (mbarrier, first) =
            (Access::new(region, 0.into(), 8), block.only(|thread| thread == 0));
        block.machine.init_mbarrier(&first, &mbarrier, &1.into());
        block.sync();
        block.machine.arrive_at_mbarrier(&first, &mbarrier, &256.into(), &1.into());
        let whole = Access::new(block.tile, 0.into(), 256);
        block.machine.copy(&first, whole, Action::CopyIn, Completion::Mbarrier(mbarrier.clone()));
        if waits {
            block.machine.wait_at_mbarrier(&block.all, &mbarrier, Some(&0.into()));
        }
        block.load(block.all, &block.mirrored());
    });
    assert_eq!(mistakes, [Mistake::InFlight]);
}

#[test]
fn a_wait_leaves_the_newest_groups_in_flight() {
    let mistakes = unfixed(|block, is_fixed| {
        let group = Completion::Group(CopyQueue::Plain);
        block.machine.copy(&block.all, block.cell(&block.index), Action::CopyIn, group);
        block.machine.commit_copies(&block.all, CopyQueue::Plain);
        block.machine.commit_copies(&block.all, CopyQueue::Plain);
        block.machine.wait_for_copies(
            &block.all,
            CopyQueue::Plain,
            Some(if is_fixed { 1 } else { 2 }),
        );
        block.sync();
        block.load(block.all, &block.mirrored());
    });
    assert_eq!(mistakes, [Mistake::InFlight]);
}

#[test]
fn a_collective_needs_a_barrier_before_its_storage_is_used_again() {
    let mistakes = unfixed(|block, is_fixed| {
        let storage = Access::new(block.tile, 0.into(), 32);
        block.machine.collective(&block.all, storage.clone(), true);
        if is_fixed {
            block.sync();
        }
        block.machine.collective(&block.all, storage, true);
    });
    assert_eq!(mistakes, [RACE]);
}

#[test]
fn synchronisation_that_is_not_understood_orders_everything() {
    let mistakes = unfixed(|block, synchronises| {
        block.fill(block.all);
        if synchronises {
            block.machine.synchronise_somehow(&block.all);
        }
        block.load(block.all, &block.mirrored());
    });
    assert_eq!(mistakes, [RACE]);
}

#[test]
fn unwritten_memory_is_a_fault_only_where_it_is_used() {
    let mistakes = unfixed(|block, is_dropped| {
        block.fill(block.only(|thread| thread < 6));
        block.sync();
        let value = block.load(block.all, &block.index.clone());
        let is_kept =
            block.index.compare(Comparison::Less, Int::I32, &if is_dropped { 6 } else { 7 }.into());
        block.output(block.all, is_kept.select(&value, &0.into()).plus(&1.into()));
    });
    assert_eq!(mistakes, [Mistake::Unwritten]);
}

#[test]
fn a_lane_that_has_exited_is_a_fault_only_where_it_is_needed() {
    let mistakes = unfixed(|block, is_dropped| {
        let staying = block.only(|thread| thread < 40);
        block.machine.exit(&(block.all.threads - staying.threads));
        let (data, lanes) = (block.data(), block.index.binary(Binary::And, Int::I32, &31.into()));
        let sources = || Shuffle::Down.sources(&lanes, &1.into(), &31.into());
        let next = block.machine.shuffle(&staying, &(-1).into(), sources, Some(&data)).unwrap();
        block.output(block.only(|thread| thread < if is_dropped { 39 } else { 40 }), next);
    });
    assert_eq!(mistakes, [Mistake::SourceAbsent { source: 8, absence: Absence::Exited }]);
}

#[test]
fn threads_may_skip_a_barrier_if_they_do_nothing_more() {
    let mistakes = unfixed(|block, is_idle| {
        let truth = block.index.compare(Comparison::Less, Int::I32, &16.into());
        let [Some(then), _] = block.machine.branch(&block.all, &truth, true) else { panic!() };
        block.machine.barrier(&then, Barrier::BLOCK);
        block.machine.resume(&block.all);
        if !is_idle {
            block.output(block.all, 0.into());
        }
    });
    assert_eq!(mistakes, [Mistake::SkippedBarrier]);
}

#[test]
fn an_offset_that_wraps_is_one_fault_and_no_overrun() {
    let mut block = Block::new();
    let buffer = block.machine.region(Region::new(Memory::Global, Size::Known(1 << 33)));
    let row = Value::known(50_000).times(&50_000.into()).computed_at(|| SiteId(3), Int::I32);
    let offset = row.plus(&block.index).convert(Int::I32, Int::I64);
    block.machine.store(&block.all, Access::new(buffer, offset, 1), None);
    let [fault] = &block.faults()[..] else { panic!("not one fault") };
    assert_eq!(fault.mistake, Mistake::Overflow { exact: 2_500_000_000, wrapped: -1_794_967_296 });
    assert_eq!(fault.actor.trace.site.location.start().unwrap().line, 3);
}

#[test]
fn only_a_store_is_held_against_an_implied_size() {
    let mistakes = unfixed(|block, only_reads| {
        let buffer = block.machine.region(Region::new(Memory::Global, Size::Implied(60)));
        let access = Access::new(buffer, block.index.clone(), 1);
        if only_reads {
            block.machine.read(&block.all, access)
        } else {
            block.machine.store(&block.all, access, None)
        }
    });
    assert_eq!(mistakes, [Mistake::Overrun]);
}

#[test]
fn a_barrier_does_not_order_two_blocks() {
    let mistakes = unfixed(|block, is_cleared_before| {
        let (total, first) =
            (Access::new(block.output, 0.into(), 4), block.only(|thread| thread == 0));
        if !is_cleared_before {
            block.machine.store(&first, total.clone(), Some(0.into()));
        }
        block.sync();
        block.machine.atomic(&block.all, total.clone(), None, false);
        block.machine.end_block(true);
        block.machine.start_block([1, 0, 0]);
        block.machine.atomic(&block.all, total, None, false);
    });
    assert_eq!(mistakes, [RACE]);
}

#[test]
fn a_barrier_that_never_completes_is_not_understood() {
    let mut block = Block::new();
    block.machine.barrier(&block.all, Barrier { number: 1, count: Some(128), ..Barrier::BLOCK });
    assert!(!block.outcome().is_understood && Block::new().outcome().is_understood);
}

#[test]
fn the_corners_and_neighbours_stand_for_a_grid() {
    assert_eq!(sampled_blocks([1, 1, 1]), [[0; 3]]);
    assert_eq!(sampled_blocks([9, 2, 1]), [[0, 0, 0], [1, 0, 0], [0, 1, 0], [8, 0, 0], [8, 1, 0]]);
}
