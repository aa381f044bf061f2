//! The registers that a block needs when it is ordered to hide latency.

use super::super::class::Class;
use super::super::fold::{Folded, Memory, Motion, Step};
use super::super::lifetimes::Lifetimes;

/// In cycles. Probe `arithmetic_cycles` gives 1 or 2 by architecture, and in a sweep 1 is 0.2 better.
const ISSUE: u32 = 1;
/// Probe `arithmetic_cycles`.
const ARITHMETIC: u32 = 4;
const SLOW_ARITHMETIC: u32 = 8;
/// What ptxas assumes, as the work that it puts behind each shows. Probe `load_cycles`.
const FAR_LOAD: u32 = 300;
const NEAR_LOAD: u32 = 40;
const EXCHANGE: u32 = 24;

/// Cycles before the end of the block.
type Lead = u32;

/// When a value is first and last used; zero if it is not.
#[derive(Clone, Copy, Default)]
struct Uses {
    first: Lead,
    last: Lead,
}

/// The earliest of the later loads from one kind of memory.
#[derive(Clone, Copy, Default)]
struct LaterLoads {
    base: Option<usize>,
    at_base: Lead,
    elsewhere: Lead,
}

/// What the steps after this point demand of those before it.
#[derive(Default)]
struct Order {
    now: Lead,
    loads: [LaterLoads; Memory::COUNT],
    stores: [Lead; Memory::COUNT],
    pinned: Lead,
}

/// Starts each step as late as it can without keeping a user waiting, in its written order otherwise.
pub struct LatencySchedule<'a> {
    folded: &'a Folded,
    lifetimes: &'a Lifetimes,
    uses: Vec<Uses>,
    /// A lead in the high half, and in the low half the change in live bytes as time runs back.
    changes: Vec<u64>,
}

impl<'a> LatencySchedule<'a> {
    pub fn new(folded: &'a Folded, lifetimes: &'a Lifetimes) -> Self {
        Self {
            folded,
            lifetimes,
            uses: vec![Uses::default(); folded.operands.len()],
            changes: Vec::new(),
        }
    }

    /// In bytes. It can be asked once for each block.
    pub fn peak(&mut self, block: usize) -> u32 {
        let mut order = Order::default();
        self.changes.clear();
        for step in self.folded.steps[self.lifetimes.steps[block].clone()].iter().rev() {
            order.now = order.now.saturating_add(u32::from(step.cost.size) * ISSUE).max(1);
            let first_use =
                step.result_slots().map(|slot| self.uses[slot].first).max().unwrap_or(0);
            let needed = if first_use > 0 { first_use.saturating_add(latency(step)) } else { 0 };
            let lead = order.admit(step, self.lifetimes.base(step), needed.max(order.now));
            self.note(step, lead);
        }
        self.changes.sort_unstable();
        let mut live = self.lifetimes.bytes_at_entry[block] as i32;
        let lives = self.changes.iter().rev().map(|&change| {
            live -= (change as u32 ^ 1 << 31) as i32;
            live
        });
        lives.max().unwrap_or(0).max(self.lifetimes.bytes_at_entry[block] as i32) as u32
    }

    fn note(&mut self, step: &Step, lead: Lead) {
        for slot in step.input_slots() {
            let uses = &mut self.uses[self.lifetimes.value(slot)];
            *uses = Uses {
                first: uses.first.max(lead),
                last: if uses.last == 0 { lead } else { uses.last.min(lead) },
            };
        }
        // A value is named by its first slot, so all its uses are known once that is reached.
        for slot in step.result_slots().start..step.input_slots().end {
            let bytes = i32::from(self.folded.value_at(slot).bytes);
            let (last, escapes) = (self.uses[slot].last, self.lifetimes.escapes[slot]);
            if bytes == 0 || self.lifetimes.value(slot) != slot {
                continue;
            }
            if slot < step.input_slots().start && (escapes || last > 0) {
                self.change(lead, bytes);
            }
            if last > 0 && !escapes {
                self.change(last, -bytes);
            }
        }
        if step.cost.scratch > 0 {
            self.change(lead, step.cost.scratch_bytes() as i32);
            self.change(lead - 1, -(step.cost.scratch_bytes() as i32));
        }
    }

    /// At one time, what is freed is counted first.
    fn change(&mut self, lead: Lead, bytes: i32) {
        self.changes.push(u64::from(lead) << 32 | u64::from(-bytes as u32 ^ 1 << 31));
    }
}

impl Order {
    /// Moves a step up until it is ahead of all that it must not pass.
    fn admit(&mut self, step: &Step, base: Option<usize>, mut lead: Lead) -> Lead {
        let ahead = |of: Lead| of.saturating_add(1);
        match step.motion {
            Motion::Load(memory) => {
                lead = lead.max(ahead(self.stores[memory as usize]));
                let later = &mut self.loads[memory as usize];
                if later.base != base {
                    *later = LaterLoads {
                        base,
                        at_base: 0,
                        elsewhere: later.elsewhere.max(later.at_base),
                    };
                }
                later.at_base = later.at_base.max(lead);
            }
            Motion::Store(memory) => {
                let later = self.loads[memory as usize];
                let at_base = if later.base == base { 0 } else { later.at_base };
                lead = lead.max(ahead(self.pinned.max(later.elsewhere).max(at_base)));
                (self.stores[memory as usize], self.pinned) = (lead, lead);
            }
            Motion::Fence => {
                lead = lead.max(ahead(self.before_loads(Memory::ReadOnly as usize)));
                self.stores[..Memory::ReadOnly as usize].fill(lead);
                (self.pinned, self.now) = (lead, lead);
            }
            Motion::Pinned if !step.cost.class.is_warp() && step.cost.class != Class::Guard => {
                lead = lead.max(ahead(self.pinned));
                self.pinned = lead;
            }
            // The branch to a slow path ends a block of machine code.
            Motion::Free if step.cost.routine.is_some() => {
                lead = lead.max(ahead(self.before_loads(Memory::COUNT)));
                (self.pinned, self.now) = (lead, lead);
            }
            Motion::Free | Motion::Pinned => {}
        }
        lead
    }

    fn before_loads(&self, kinds: usize) -> Lead {
        self.loads[..kinds]
            .iter()
            .fold(self.pinned, |lead, later| lead.max(later.at_base).max(later.elsewhere))
    }
}

fn latency(step: &Step) -> Lead {
    match (step.motion, step.cost.class) {
        (Motion::Load(memory), _) if memory.is_far() => FAR_LOAD,
        (Motion::Load(_), _) => NEAR_LOAD,
        (
            _,
            Class::Fused
            | Class::Bank
            | Class::Literal
            | Class::Copy
            | Class::Initial
            | Class::Pack,
        ) => 1,
        (_, Class::Double | Class::WideLiteral | Class::Convert) => SLOW_ARITHMETIC,
        (_, class) if class.is_warp() || matches!(class, Class::Tensor | Class::Special) => {
            EXCHANGE
        }
        _ => ARITHMETIC * u32::from(step.cost.size.max(1)),
    }
}
