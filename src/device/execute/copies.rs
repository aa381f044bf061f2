//! Asynchronous copies, and the loads and stores of matrices.

use smallvec::SmallVec;

use super::frame::Frame;
use super::run::Run;
use crate::block::{
    Basis, Binary, Completion, CopyQueue, Int, MAX_SHARED_BYTES, Mask, Step, Value, WARP,
};
use crate::model::Action;
use crate::ptx::{Instruction, Space, Type};
use crate::ssa::Input;

/// A row of the matrices that `ldmatrix` and `stmatrix` move, of which each has eight.
const ROW_BYTES: u32 = 16;
const ROWS: usize = 8;

impl<'r> Run<'r> {
    pub fn copy(&mut self, frame: &mut Frame<'r>, step: &Step, instruction: &Instruction) {
        let inputs: SmallVec<[Input; 4]> = frame.inputs(instruction).collect();
        let queue = if instruction.has("bulk") { CopyQueue::Bulk } else { CopyQueue::Plain };
        if instruction.has("commit_group") {
            self.machine.commit_copies(step, queue);
        } else if instruction.has("wait_group") || instruction.has("wait_all") {
            let pending =
                inputs.first().and_then(|(operand, _)| u32::try_from(operand.integer()?).ok());
            self.machine.wait_for_copies(step, queue, pending);
        } else if instruction.has("arrive") {
            let Some(mbarrier) = self.mbarrier_at(frame, step, inputs.first().copied()) else {
                return;
            };
            self.machine.await_copies_at_mbarrier(step, &mbarrier);
            if instruction.has("noinc") {
                self.machine.arrive_at_mbarrier(step, &mbarrier, &0.into(), &1.into());
            }
        } else if instruction.has("prefetch") {
        } else if instruction.text.contains("multicast")
            || self.start_copy(frame, step, instruction, &inputs).is_none()
        {
            self.copy_somewhere(frame, step, instruction, &inputs);
        }
    }

    /// `None` if it is not a copy of a known size between global and shared memory.
    fn start_copy(
        &mut self,
        frame: &Frame<'r>,
        step: &Step,
        copy: &Instruction,
        inputs: &[Input],
    ) -> Option<()> {
        let [to, from, size, rest @ ..] = inputs else { return None };
        if copy.has("tensor") || !copy.has("global") {
            return None;
        }
        let bytes = self.read(frame, *size, Type::Unsigned(32)).constant();
        let bytes = bytes.filter(|bytes| (1..=MAX_SHARED_BYTES).contains(bytes))? as u32;
        let [to, from] = [to, from].map(|&address| self.read(frame, address, Type::Bits(64)));
        if copy.mnemonic.space == Space::Global {
            for (step, access) in self.resolve(step, Some(from), Space::Shared, bytes, false) {
                self.machine.copy(
                    &step,
                    access,
                    Action::CopyOut,
                    Completion::Group(CopyQueue::Bulk),
                );
            }
            for (step, access) in self.resolve(step, Some(to), Space::Global, bytes, true) {
                self.machine.atomic(&step, access, None, false);
            }
            return Some(());
        }
        let (completion, readers) = if copy.has("bulk") {
            (
                Completion::Mbarrier(self.mbarrier_at(frame, step, rest.first().copied())?),
                step.threads,
            )
        } else {
            let has_limit = rest.len() > usize::from(copy.has("L2::cache_hint"));
            let readers = if has_limit {
                self.whole_readers(frame, step, rest[0], bytes)
            } else {
                step.threads
            };
            (Completion::Group(CopyQueue::Plain), readers)
        };
        let sources = self.resolve(
            &Step { threads: readers, ..*step },
            Some(from),
            Space::Global,
            bytes,
            false,
        );
        let destinations = self.resolve(step, Some(to), Space::Shared, bytes, true);
        if let ([(step, from)], [(_, to)], Some(_)) =
            (sources.as_slice(), destinations.as_slice(), self.measure)
            && !copy.has("bulk")
        {
            self.machine.request_copy(step, from, to, copy.has("cg"));
        }
        for (step, access) in sources {
            self.machine.read(&step, access);
        }
        for (step, access) in destinations {
            self.machine.copy(&step, access, Action::CopyIn, completion.clone());
        }
        Some(())
    }

    /// The threads that are known to read all their bytes. Others fill in zeros.
    fn whole_readers(&mut self, frame: &Frame<'r>, step: &Step, limit: Input, bytes: u32) -> Mask {
        let is_predicate = frame.form.ssa.value(limit.1).ty == Type::Pred;
        let (limit, whole) = (
            self.read(frame, limit, Type::Unsigned(32)),
            if is_predicate { 0 } else { bytes.into() },
        );
        step.threads.filter(|thread| limit.get(thread) == Some(whole))
    }

    /// A copy whose extent is in a tensor map, or is not known for another reason.
    fn copy_somewhere(
        &mut self,
        frame: &Frame<'r>,
        step: &Step,
        copy: &Instruction,
        inputs: &[Input],
    ) {
        self.machine.not_understood();
        self.machine.act(step);
        if copy.mnemonic.space != Space::Shared {
            return;
        }
        let region = inputs.first().and_then(|&to| self.read(frame, to, Type::Bits(64)).origin());
        let last_address = inputs.iter().rfind(|(operand, _)| operand.is_address).copied();
        if !copy.text.contains("mbarrier") {
            self.machine.write_anywhere(step, region);
        } else if copy.text.contains("multicast") {
            self.machine.lose_count();
        } else if let Some(mbarrier) = self.mbarrier_at(frame, step, last_address) {
            self.machine.copy_somewhere(step, region, &mbarrier);
        }
    }

    /// A warp moves a matrix as one, so each row is put down to one lane and the warp waits around it.
    pub fn move_matrix(&mut self, frame: &mut Frame<'r>, step: &Step, instruction: &Instruction) {
        self.give_unknown(frame, instruction, Basis::Guess);
        let (space, writes) = (instruction.mnemonic.space, frame.results(instruction).is_empty());
        let address = self.address(frame, instruction);
        let Some((address, rows, bytes)) =
            address.and_then(|address| self.rows(frame, instruction, address))
        else {
            self.resolve(step, None, space, 0, writes);
            return;
        };
        let (lanes, threads) =
            (self.machine.active_lanes(step), step.threads.filter(|thread| thread % WARP < rows));
        self.machine.warp_barrier(step, &lanes);
        if !threads.is_empty() {
            let rows =
                self.resolve(&Step { threads, ..*step }, Some(address), space, bytes, writes);
            self.request_matrix(step, &rows, instruction, writes);
            for (step, access) in rows {
                if writes {
                    let data = self.guess_each();
                    self.machine.store(&step, access, Some(data));
                } else {
                    self.machine.read(&step, access);
                }
            }
        }
        self.machine.warp_barrier(step, &lanes);
    }

    /// The address of each lane's row, the number of rows, and the bytes in one.
    fn rows(
        &mut self,
        frame: &Frame<'r>,
        instruction: &Instruction,
        address: Value,
    ) -> Option<(Value, usize, u32)> {
        if instruction.opcode() != "wmma" {
            let matrices = [("x1", 1), ("x2", 2), ("x4", 4)]
                .into_iter()
                .find(|(name, _)| instruction.has(name))?
                .1;
            return instruction.has("m8n8").then_some((address, matrices * ROWS, ROW_BYTES));
        }
        let shape = instruction.text.split('.').find_map(shape_named)?;
        let [m, n, k] = shape;
        let (rows, columns) = match ["a", "b"].iter().position(|name| instruction.has(name)) {
            Some(0) => (m, k),
            Some(_) => (k, n),
            None => (m, n),
        };
        let (rows, columns) =
            if instruction.has("col") { (columns, rows) } else { (rows, columns) };
        let element = Some(instruction.mnemonic.ty.bytes())
            .filter(|&bytes| bytes > 0 && rows as usize <= WARP)?;
        let stride = frame.inputs(instruction).find(|(operand, _)| operand.position == 2);
        let stride = stride.map_or(i64::from(columns).into(), |stride| {
            self.read(frame, stride, Type::Unsigned(32))
        });
        let row = self.lanes().binary(Binary::Min, Int::I32, &(i64::from(rows) - 1).into());
        Some((
            address.plus(&row.times(&stride).times(&i64::from(element).into())),
            rows as usize,
            u32::from(columns) * element,
        ))
    }
}

/// `m16n8k32` as its three extents.
fn shape_named(word: &str) -> Option<[u8; 3]> {
    let (m, rest) = word.strip_prefix('m')?.split_once('n')?;
    let (n, k) = rest.split_once('k')?;
    Some([m.parse().ok()?, n.parse().ok()?, k.parse().ok()?])
}
