//! The library's functions that have no body, by their exact names.

use super::Run;
use super::call::Site;
use super::expression::opaque;
use super::value::Lanes;
use crate::block::{Barrier, Basis, Completion, CopyQueue, Int, Shuffle, Value, Vote, WARP};
use crate::cpp::sema::{Loc, identity_of};
use crate::cpp::summary::is_writable_pointer;
use crate::model::Action;

impl<'p> Run<'_, 'p> {
    pub(super) fn call_builtin(&mut self, name: &str, site: &Site<'p>) -> Lanes<'p> {
        let operands: Vec<Value> =
            (0..site.values.len()).map(|position| self.operand(site, position)).collect();
        let (at, constant) = (site.node.at, |value: &Value| u32::try_from(value.constant()?).ok());
        let result = match (name, &operands[..]) {
            (
                "__syncthreads" | "__syncthreads_and" | "__syncthreads_count" | "__syncthreads_or",
                _,
            ) => {
                self.barrier(Barrier::BLOCK, at);
                Value::unknown(self.machine.fresh(), Basis::Loaded)
            }
            ("__synchronize_grid", _) => {
                self.machine.blocks_synchronise();
                self.barrier(Barrier::BLOCK, at);
                0.into()
            }
            ("__barrier_sync" | "__barrier_sync_count", [number, count @ ..]) => {
                self.named_barrier(number, count.first(), true, at);
                0.into()
            }
            ("__synchronize_somehow", _) => {
                self.do_anything(at);
                0.into()
            }
            ("__collective", [_, bytes, needed]) => {
                let step = self.step(at);
                self.machine.needs_threads(&step, constant(needed).unwrap_or(0) as usize);
                match self.access(&site.values[0], constant(bytes).unwrap_or(1).into(), true) {
                    Some(storage) => {
                        let step = self.wait(at);
                        self.machine.collective(&step, storage, true);
                    }
                    None => self.barrier(Barrier::BLOCK, at),
                }
                0.into()
            }
            ("__atomic", [_, operand, initialises]) => {
                self.atomic(site, operand, initialises.constant() == Some(1))
            }
            ("__pipeline_memcpy_async", [_, _, bytes, _]) => {
                self.start_copy([&site.values[0], &site.values[1]], constant(bytes), at);
                0.into()
            }
            ("__pipeline_commit", _) => {
                let step = self.wait(at);
                self.machine.commit_copies(&step, CopyQueue::Plain);
                0.into()
            }
            ("__pipeline_wait_prior", [pending]) => {
                let step = self.wait(at);
                self.machine.wait_for_copies(&step, CopyQueue::Plain, constant(pending));
                0.into()
            }
            ("memcpy" | "memmove", [_, _, bytes]) if let Some(bytes) = constant(bytes) => {
                let [to, from] = [&site.values[0], &site.values[1]];
                if !self.copy_within(to, from, bytes.into(), [at; 2]) {
                    self.copy_data(to, from, bytes.into(), [at; 2]);
                }
                return to.clone();
            }
            ("memset", [_, value, bytes]) if let Some(bytes) = constant(bytes) => {
                let value = if value.constant() == Some(0) { value.clone() } else { self.guess() };
                self.fill(&site.values[0], bytes.into(), value.into(), at);
                return site.values[0].clone();
            }
            ("__frozen" | "__extent", _) => return site.values[0].clone(),
            ("__is_constant", [value]) => i64::from(value.constant().is_some()).into(),
            ("__data" | "malloc", _) => self.data(),
            ("__of_block", _) => Value::unknown(self.machine.fresh(), Basis::Loaded),
            ("printf", _) => {
                let step = self.step(at);
                self.machine.act(&step);
                self.guess()
            }
            _ if let Some(result) = self.warp_operation(name, &operands, at) => result,
            (_, [word]) if let Some(result) = count_bits(name, word) => result,
            _ => self.compute(name, operands, site),
        };
        let result = self.charged(result);
        self.give(site, result.into())
    }

    /// An argument as one value: of a class, all that it holds.
    fn operand(&mut self, site: &Site<'p>, position: usize) -> Value {
        match site.arguments.get(position) {
            Some(node) if node.is_place() => self.digest(&site.values[position], node.ty, node.at),
            _ => self.number(&site.values[position]),
        }
    }

    fn digest(
        &mut self,
        address: &Lanes<'p>,
        ty: crate::cpp::sema::Type<'p>,
        at: Loc<'p>,
    ) -> Value {
        let held = self.load(address, ty, at);
        self.number(&held)
    }

    /// It only computes, and writes through its pointers.
    fn compute(&mut self, name: &str, mut operands: Vec<Value>, site: &Site<'p>) -> Value {
        for (value, node) in site.values.iter().zip(site.arguments) {
            if !node.is_place() && is_writable_pointer(node.ty) {
                self.write_somewhere(value, node.at);
            }
        }
        if let (Some(object), crate::cpp::sema::ir::ExprKind::Call(call)) =
            (&site.object, &site.node.kind)
        {
            operands.extend(call.object.map(|node| self.digest(object, node.ty, node.at)));
        }
        opaque(identity_of(name).cast_signed(), &operands.iter().collect::<Vec<_>>())
    }

    /// The step of something that waits.
    pub(super) fn wait(&mut self, at: Loc<'p>) -> crate::block::Step {
        self.waits += 1;
        self.step(at)
    }

    fn barrier(&mut self, barrier: Barrier, at: Loc<'p>) {
        let step = self.wait(at);
        self.leads.has_worked = true;
        self.machine.barrier(&step, barrier);
    }

    pub(super) fn named_barrier(
        &mut self,
        number: &Value,
        count: Option<&Value>,
        waits: bool,
        at: Loc<'p>,
    ) {
        const BARRIERS: usize = 16;
        let (threads, count) =
            (self.state.threads, count.map(|it| u32::try_from(it.constant()?).ok()));
        let (Some(groups), false) = (number.groups(&threads, BARRIERS), count == Some(None)) else {
            self.machine.lose_count();
            return self.wait_somehow(at);
        };
        self.counted_arrivals += u32::from(count.is_some());
        for (number, group) in groups {
            self.state.threads = group;
            self.barrier(
                Barrier { number: number as u32, count: count.flatten(), waits, is_aligned: false },
                at,
            );
        }
        self.state.threads = threads;
    }

    fn atomic(&mut self, site: &Site<'p>, operand: &Value, initialises: bool) -> Value {
        let bytes = self.sema.size_of(site.node.ty).bytes;
        let Some(access) = self.access(&site.values[0], bytes, true) else {
            self.write_somewhere(&site.values[0], site.node.at);
            return self.data().resting_on(Basis::Signal);
        };
        let step = self.step(site.node.at);
        self.machine.atomic(&step, access, Some(operand.clone()), initialises)
    }

    pub(super) fn start_copy(
        &mut self,
        [to, from]: [&Lanes<'p>; 2],
        bytes: Option<u32>,
        at: Loc<'p>,
    ) {
        let Some(target) = bytes.and_then(|bytes| self.access(to, bytes.into(), true)) else {
            return self.do_anything(at);
        };
        let step = self.step(at);
        if let Some(source) = self.access(from, target.bytes.into(), false) {
            self.machine.read(&step, source);
        }
        self.machine.copy(&step, target, Action::CopyIn, Completion::Group(CopyQueue::Plain));
    }

    fn warp_operation(&mut self, name: &str, operands: &[Value], at: Loc<'p>) -> Option<Value> {
        let shuffle = match name {
            "__shfl_sync" => Some(Shuffle::Index),
            "__shfl_up_sync" => Some(Shuffle::Up),
            "__shfl_down_sync" => Some(Shuffle::Down),
            "__shfl_xor_sync" => Some(Shuffle::Butterfly),
            _ => None,
        };
        let vote = match name {
            "__all_sync" => Some(Vote::All),
            "__any_sync" => Some(Vote::Any),
            "__ballot_sync" => Some(Vote::Ballot),
            _ => None,
        };
        Some(match (name, operands) {
            (_, [members, value, lane, width]) if let Some(shuffle) = shuffle => {
                let (step, lanes) = (self.wait(at), self.lanes());
                let limit = if matches!(shuffle, Shuffle::Up) { 0 } else { WARP as i64 - 1 };
                let clamp = Value::function(0, &[width], |[width, ..]| {
                    (WARP as i64).wrapping_sub(width) << 8 | limit
                });
                let sources = || shuffle.sources(&lanes, lane, &clamp);
                self.machine.shuffle(&step, members, sources, Some(value))?
            }
            (_, [members, predicate]) if let Some(vote) = vote => {
                let (step, truth) =
                    (self.wait(at), self.truth(&predicate.clone().into(), Int::I32));
                self.machine.vote(&step, members, vote, Some(&truth))
            }
            ("__syncwarp", [members]) => {
                let step = self.wait(at);
                self.machine.warp_barrier(&step, members);
                0.into()
            }
            ("__warp_reduce", [members, _]) => {
                let step = self.wait(at);
                self.machine.warp_collective(&step, members)
            }
            ("__activemask", _) => {
                let step = self.step(at);
                self.machine.active_lanes(&step)
            }
            ("__shfl" | "__shfl_up" | "__shfl_down" | "__shfl_xor", _) => self.guess(),
            _ => return None,
        })
    }

    pub(super) fn lanes(&self) -> Value {
        Value::from_fn(self.machine.threads(), |thread| (thread % WARP) as i64)
    }
}

fn count_bits(name: &str, word: &Value) -> Option<Value> {
    let count: fn(u32) -> u32 = match name {
        "__popc" => u32::count_ones,
        "__clz" => u32::leading_zeros,
        "__ffs" => |word| (word.trailing_zeros() + 1) % 33,
        "__brev" => u32::reverse_bits,
        _ => return None,
    };
    Some(Value::function(identity_of(name).cast_signed(), &[word], |[word, ..]| {
        count(word as u32).into()
    }))
}
