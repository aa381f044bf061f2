//! Puts events into an order that a GPU could have run them in.
//!
//! A driver runs one side of a branch to its end before the other. Where the sides wait for each
//! other, as producers and consumers do, the events of threads that cannot go on are held back.

use super::checks::Landing;
use super::event::Touch;
use super::sync::{MbarrierKey, Phase};
use super::{Barrier, CopyQueue, Machine, Mask, Path, RegionId, Skipped};

/// With more events held back than this, the threads are taken never to go on.
const MAX_HELD: usize = 1 << 12;

#[derive(Clone)]
pub(super) enum Event {
    Touch(Touch),
    /// With the mbarrier that it reports to, or else its queue.
    Copy(Touch, Result<MbarrierKey, CopyQueue>),
    Commit(CopyQueue),
    WaitForCopies(CopyQueue, Option<u32>),
    JoinWarps,
    Arrive(Barrier, Path),
    Pass(u32),
    InitMbarrier(MbarrierKey, u32),
    /// Each thread adds to the bytes that the phase expects, and then arrives this many times.
    ArriveAtMbarrier {
        key: MbarrierKey,
        bytes: i64,
        count: u32,
        path: Path,
    },
    AttachCopies(MbarrierKey),
    /// A copy of unknown size brings all the bytes that are expected.
    CompleteBytes(MbarrierKey),
    PassMbarrier(MbarrierKey, Phase),
    WriteAnywhere(Option<RegionId>),
    SynchroniseSomehow,
    Skip(Skipped),
    Exit,
}

#[derive(Default)]
pub(super) struct Schedule {
    held: Vec<(Mask, Event)>,
    /// The threads that have an event held back.
    pub waiting: Mask,
    /// The order can no longer be followed, so nothing that depends on it is judged in this block.
    pub is_lost: bool,
    /// A barrier has completed since the events that are held were last tried.
    pub has_moved: bool,
}

impl Machine {
    pub(super) fn submit(&mut self, threads: Mask, event: Event) {
        if self.schedule.is_lost {
            return;
        }
        let ready = self.ready(threads, &self.schedule.waiting, &event);
        if ready != threads {
            self.schedule.held.push((threads - ready, event.clone()));
            self.schedule.waiting |= threads - ready;
        }
        if !ready.is_empty() {
            self.apply(ready, event);
        }
        while std::mem::take(&mut self.schedule.has_moved) && !self.schedule.held.is_empty() {
            self.replay();
        }
        if self.schedule.held.len() > MAX_HELD {
            self.lose_order();
        }
    }

    fn replay(&mut self) {
        let mut held = std::mem::take(&mut self.schedule.held);
        let mut waiting = Mask::EMPTY;
        self.scene.work += 4 * held.len() as u64;
        held.retain_mut(|(threads, event)| {
            let ready = self.ready(*threads, &waiting, event);
            if !ready.is_empty() && !self.schedule.is_lost {
                self.apply(ready, event.clone());
            }
            *threads -= ready;
            waiting |= *threads;
            !threads.is_empty()
        });
        if !self.schedule.is_lost {
            (self.schedule.held, self.schedule.waiting) = (held, waiting);
        }
    }

    pub(super) fn lose_order(&mut self) {
        self.schedule = Schedule { is_lost: true, ..Schedule::default() };
        self.not_understood();
    }

    /// The threads that can run an event now, when those in `waiting` have earlier ones to run.
    fn ready(&self, threads: Mask, waiting: &Mask, event: &Event) -> Mask {
        let free = threads - *waiting;
        match event {
            Event::JoinWarps if free != threads => {
                let mut whole = Mask::EMPTY;
                for (warp, lanes) in
                    free.warps().filter(|&(warp, lanes)| lanes == threads.warp(warp))
                {
                    whole.add_lanes(warp, lanes);
                }
                whole
            }
            Event::Pass(number) => free - self.barriers.arrived(*number),
            Event::PassMbarrier(key, phase) => self.barriers.can_pass(*key, *phase, free),
            _ => free,
        }
    }

    fn apply(&mut self, threads: Mask, event: Event) {
        match event {
            Event::Touch(mut touch) => {
                touch.step.threads = threads;
                self.observe(&touch);
            }
            Event::Copy(mut touch, ending) => {
                touch.step.threads = threads;
                self.observe(&touch);
                let landing = match ending {
                    Ok(key) => self.count_bytes(key, &touch).map(Landing::Phase),
                    Err(queue) => Some(Landing::Group(queue, 0)),
                };
                if let Some(landing) = landing {
                    self.observers.copies.start(touch, landing);
                }
            }
            Event::Commit(queue) => self.observers.copies.commit(&threads, queue),
            Event::WaitForCopies(queue, pending) => {
                for touch in self.observers.copies.wait(&threads, queue, pending) {
                    self.observers.races.complete(&mut self.scene, &touch);
                }
            }
            Event::JoinWarps => self.scene.order.join_warps(threads),
            Event::Arrive(barrier, path) => self.arrive(threads, barrier, path),
            Event::Pass(number) => self.pass(threads, number),
            Event::InitMbarrier(key, count) => self.reset_mbarrier(key, count),
            Event::ArriveAtMbarrier { key, bytes, count, path } => {
                self.count_arrivals(threads, key, bytes, count, path);
            }
            Event::AttachCopies(key) => self.attach_copies(threads, key),
            Event::CompleteBytes(key) => self.complete_bytes(key),
            Event::PassMbarrier(key, _) => self.pass_mbarrier(threads, key),
            Event::WriteAnywhere(region) => {
                self.observers.unwritten.write_anywhere(region);
                match region {
                    Some(region) => self.contents.forget(region),
                    None => self.contents.forget_shared(),
                }
            }
            Event::SynchroniseSomehow => {
                self.scene.order.order_all();
                self.observers.copies.forget();
                self.contents.forget_shared();
                self.doubtful |= threads;
            }
            Event::Skip(skipped) => {
                if skipped.writes_shared {
                    self.apply(threads, Event::WriteAnywhere(None));
                }
                if skipped.synchronises {
                    self.scene.order.order_all();
                    self.observers.copies.forget();
                }
            }
            Event::Exit => self.leave(threads),
        }
    }
}
