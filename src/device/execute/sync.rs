//! Barriers, mbarriers, shuffles and votes.

use smallvec::SmallVec;

use super::frame::Frame;
use super::run::Run;
use crate::block::{Access, Barrier, Basis, Int, Mask, Shuffle, Step, Value, Vote, WARP};
use crate::ptx::{Instruction, Space, Type};
use crate::ssa::Input;

/// The cluster's barrier comes after the sixteen that have numbers.
const CLUSTER_BARRIER: u32 = 16;
const MBARRIER_BYTES: u32 = 8;
const WORD: Type = Type::Bits(32);

impl<'r> Run<'r> {
    fn words(
        &mut self,
        frame: &Frame<'r>,
        inputs: impl Iterator<Item = Input<'r>>,
    ) -> SmallVec<[Value; 4]> {
        inputs.map(|input| self.read(frame, input, WORD)).collect()
    }

    pub fn barrier(&mut self, frame: &mut Frame<'r>, step: &Step, instruction: &Instruction) {
        let inputs = self.words(frame, frame.inputs(instruction));
        if instruction.has("warp") {
            return self.machine.warp_barrier(step, inputs.first().unwrap_or(&(-1).into()));
        }
        if instruction.has("cluster") {
            return self.cluster_barrier(step, instruction);
        }
        let is_reduction = instruction.has("red");
        let (inputs, truth) = inputs.split_at(inputs.len().saturating_sub(is_reduction.into()));
        let numbers = inputs
            .first()
            .and_then(|number| number.groups(&step.threads, CLUSTER_BARRIER as usize));
        let count = inputs.get(1).map(|count| count.groups(&step.threads, 1));
        let (Some(numbers), None | Some(Some(_))) = (numbers, &count) else {
            self.give_unknown(frame, instruction, Basis::Guess);
            return self.machine.lose_count();
        };
        let count = count.flatten().and_then(|groups| Some(groups.first()?.0 as u32));
        // A barrier for more threads than there are shows that the block is too small.
        self.leads.has_aborted |= count
            .is_some_and(|count| count as usize > self.machine.threads().next_multiple_of(WARP));
        let waits = !instruction.has("arrive");
        self.arrivals += u64::from(!waits);
        // `bar` is short for `barrier.aligned`.
        let is_aligned = instruction.opcode() == "bar" || instruction.has("aligned");
        for (number, threads) in numbers {
            let barrier =
                Barrier { number: number as u32 % CLUSTER_BARRIER, count, waits, is_aligned };
            self.machine.barrier(&Step { threads, ..*step }, barrier);
        }
        if let [truth] = truth {
            let result = self.reduce(step, instruction, truth, count.is_none());
            frame.give(instruction, [result]);
        }
    }

    /// The result of `bar.red`.
    fn reduce(
        &mut self,
        step: &Step,
        instruction: &Instruction,
        truth: &Value,
        is_whole_block: bool,
    ) -> Value {
        let (yes, unknown) = truth.truth(&step.threads);
        let is_everyone = is_whole_block && step.threads == Mask::first(self.machine.threads());
        if !is_everyone || self.machine.paths().is_per_thread(step.path) {
            return self.guess();
        }
        let result = if !unknown.is_empty() {
            Value::unknown(self.machine.fresh(), Basis::Loaded)
        } else if instruction.has("popc") {
            Value::known(yes.count() as i64)
        } else {
            Value::known(
                if instruction.has("and") { yes == step.threads } else { !yes.is_empty() }.into(),
            )
        };
        result.resting_on(truth.basis())
    }

    /// The other blocks of the cluster are not run, and may have written to this one's memory.
    fn cluster_barrier(&mut self, step: &Step, instruction: &Instruction) {
        self.machine.blocks_synchronise();
        if instruction.has("arrive") {
            self.machine
                .barrier(step, Barrier { number: CLUSTER_BARRIER, waits: false, ..Barrier::BLOCK });
        } else {
            self.machine.wait_at_barrier(step, CLUSTER_BARRIER);
            self.machine.write_anywhere(step, None);
        }
    }

    /// The mbarrier at an address. If it is not in the block's own memory, the count is lost.
    pub fn mbarrier_at(
        &mut self,
        frame: &Frame<'r>,
        step: &Step,
        address: Option<Input>,
    ) -> Option<Access> {
        self.arrivals += 1;
        let address = address.map(|address| self.read(frame, address, Type::Bits(64)));
        let targets =
            address.map(|address| self.targets(step, &address, Space::Shared, MBARRIER_BYTES));
        match targets {
            Some((mut targets, true)) if targets.len() == 1 => {
                targets.pop().map(|(_, access)| access)
            }
            _ => {
                self.machine.lose_count();
                None
            }
        }
    }

    pub fn arrive_once(&mut self, frame: &Frame<'r>, step: &Step, instruction: &Instruction) {
        if instruction.text.contains("multicast") {
            self.machine.lose_count();
        } else if let Some(mbarrier) =
            self.mbarrier_at(frame, step, frame.inputs(instruction).next())
        {
            self.machine.arrive_at_mbarrier(step, &mbarrier, &0.into(), &1.into());
        }
    }

    pub fn mbarrier(&mut self, frame: &mut Frame<'r>, step: &Step, instruction: &Instruction) {
        let action = instruction.text.split('.').nth(1).unwrap_or_default().trim();
        let waits = matches!(action, "test_wait" | "try_wait");
        self.give_unknown(frame, instruction, Basis::Guess);
        if waits {
            // The machine does the waiting, so the loop around the test ends at once.
            frame.give(instruction, [1.into()]);
        }
        if matches!(action, "inval" | "pending_count") {
            return;
        }
        let Some(mbarrier) = self.mbarrier_at(frame, step, frame.inputs(instruction).next()) else {
            return;
        };
        let operands = self.words(frame, frame.inputs(instruction).skip(1));
        let (zero, one) = (Value::known(0), Value::known(1));
        let (bytes, count) = match (action, operands.first()) {
            ("init", Some(count)) => return self.machine.init_mbarrier(step, &mbarrier, count),
            (_, state) if waits => {
                let parity = if instruction.has("parity") { state } else { None };
                return self.machine.wait_at_mbarrier(step, &mbarrier, parity);
            }
            ("arrive", Some(bytes)) if instruction.has("expect_tx") => (bytes, &one),
            ("arrive", count) => (&zero, count.unwrap_or(&one)),
            ("expect_tx", Some(bytes)) => (bytes, &zero),
            ("complete_tx", Some(bytes)) => (&zero.minus(bytes), &zero),
            _ => return self.machine.lose_count(),
        };
        self.machine.arrive_at_mbarrier(step, &mbarrier, bytes, count);
    }

    /// The mask of an operation of a warp. Before Volta it had none, and took the active lanes.
    fn members(&mut self, frame: &Frame<'r>, step: &Step, instruction: &Instruction) -> Value {
        match frame.inputs(instruction).last() {
            Some(mask) if instruction.has("sync") => self.read(frame, mask, WORD),
            _ => self.machine.active_lanes(step),
        }
    }

    pub fn shuffle(&mut self, frame: &mut Frame<'r>, step: &Step, instruction: &Instruction) {
        let modes = [
            ("down", Shuffle::Down),
            ("bfly", Shuffle::Butterfly),
            ("idx", Shuffle::Index),
            ("up", Shuffle::Up),
        ];
        let mode = modes.into_iter().find(|(name, _)| instruction.has(name));
        let inputs = self.words(frame, frame.inputs(instruction).take(3));
        let (Some((_, mode)), [value, operand, clamp], [result, rest @ ..]) =
            (mode, inputs.as_slice(), frame.results(instruction))
        else {
            return self.give_unknown(frame, instruction, Basis::Guess);
        };
        let (members, lanes) = (self.members(frame, step, instruction), self.lanes());
        let sources = || mode.sources(&lanes, operand, clamp);
        let value = frame.plan.needs(*result).then_some(value);
        if let Some(shuffled) = self.machine.shuffle(step, &members, sources, value) {
            frame.set(*result, shuffled);
        }
        if let Some(&in_range) = rest.first().filter(|&&in_range| frame.plan.needs(in_range)) {
            frame.set(in_range, mode.is_in_range(&lanes, operand, clamp));
        }
    }

    pub fn vote(&mut self, frame: &mut Frame<'r>, step: &Step, instruction: &Instruction) {
        let members = self.members(frame, step, instruction);
        let result = match instruction.opcode() {
            "activemask" => members.wrapped(Int::I32),
            "vote" => {
                let votes = [("ballot", Vote::Ballot), ("any", Vote::Any), ("all", Vote::All)];
                let vote = votes
                    .into_iter()
                    .find(|(name, _)| instruction.has(name))
                    .map_or(Vote::Uniform, |(_, vote)| vote);
                let input =
                    frame.inputs(instruction).next().filter(|_| frame.needs_any(instruction));
                let truth = input.map(|input| match input {
                    (operand, predicate) if operand.register().is_some() && !operand.is_negated => {
                        self.settle(frame, step, predicate, None, 1).truth
                    }
                    _ => self.read(frame, input, Type::Pred),
                });
                self.machine.vote(step, &members, vote, truth.as_ref()).wrapped(Int::I32)
            }
            "elect" => return self.elect(frame, step, instruction, &members),
            _ => {
                self.give_unknown(frame, instruction, Basis::Guess);
                let shared = self.machine.warp_collective(step, &members);
                if instruction.opcode() != "redux" {
                    return;
                }
                shared
            }
        };
        frame.give(instruction, [result]);
    }

    /// Any one lane may be elected; here it is the lowest.
    fn elect(
        &mut self,
        frame: &mut Frame<'r>,
        step: &Step,
        instruction: &Instruction,
        members: &Value,
    ) {
        self.machine.warp_collective(step, members);
        let (active, lanes) = (self.machine.active_lanes(step), self.lanes());
        let lowest = |[members, active, ..]: [i64; 4]| {
            i64::from((members & active).trailing_zeros()) % WARP as i64
        };
        let leader = Value::function(0, &[members, &active], lowest);
        let is_leader = leader.compare(crate::block::Comparison::Equal, Int::I32, &lanes);
        frame.give(instruction, [leader, is_leader]);
    }
}
