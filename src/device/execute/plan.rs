//! What a run of a function has to do: the effects that it watches, and the slice of values and
//! branches that those depend on.

use rustc_hash::FxHashMap;

use super::outline::{Effects, Outline, is_integral, origin_of, space_of};
use crate::device::code::{Code, Form};
use crate::device::values::Buffers;
use crate::ptx::{Base, Flag, Instruction, Op, Space};
use crate::ssa::{Definition, ENTRY, Input, ValueId};

/// How much of a function is run. Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    /// Its barriers.
    Barriers,
    /// All synchronisation and all addresses, but those in buffers that it only reads.
    Conflicts,
    Addresses,
    /// Also all that is stored.
    Data,
}

/// One instruction that a run executes.
#[derive(Clone, Copy)]
pub struct Task {
    pub instruction: u32,
    /// It is a store whose value is computed.
    pub has_data: bool,
}

pub struct Plan {
    /// For each value its place in a frame; 0 if it is not computed.
    slots: Vec<u32>,
    pub slot_count: usize,
    tasks: Vec<Task>,
    /// Where the tasks of each block start, and then their number.
    task_starts: Vec<u32>,
    is_read: Vec<bool>,
    /// By block: whether its branch matters. If not, threads go straight to where its sides meet.
    pub decides: Vec<bool>,
    /// For each loop's header, the values that are defined in the loop and read after it.
    live_out: FxHashMap<u32, Vec<ValueId>>,
}

impl Plan {
    pub fn of(code: &Code, form: &Form, outline: &Outline, detail: Detail) -> Self {
        let (count, blocks) = (form.ssa.values.len(), code.blocks.cfg.block_count() as usize);
        let mut slicer = Slicer {
            code,
            form,
            outline,
            detail,
            slots: vec![0; count],
            slot_count: 1,
            pending: Vec::new(),
            is_watched: vec![false; code.body.instructions.len()],
            has_data: vec![false; code.body.instructions.len()],
            matters: vec![false; blocks],
            decides: vec![false; blocks],
            pending_blocks: Vec::new(),
            stores: FxHashMap::default(),
            live_out: FxHashMap::default(),
        };
        slicer.slice();
        let Slicer { slots, slot_count, is_watched, has_data, decides, mut live_out, .. } = slicer;
        for values in live_out.values_mut() {
            values.sort_unstable();
            values.dedup();
        }
        let (mut tasks, mut task_starts) = (Vec::new(), vec![0]);
        for (_, range) in code.blocks.all() {
            let is_task = |&index: &usize| {
                let results = form.ssa.results(code.body, &code.body.instructions[index]);
                is_watched[index] || results.iter().any(|it| slots[it.index()] != 0)
            };
            let task = |index: usize| Task { instruction: index as u32, has_data: has_data[index] };
            tasks.extend(range.filter(is_task).map(task));
            task_starts.push(tasks.len() as u32);
        }
        let is_read = form.ssa.read_values(code.body);
        Self {
            slots,
            slot_count: slot_count as usize,
            tasks,
            task_starts,
            is_read,
            decides,
            live_out,
        }
    }

    pub fn slot(&self, value: ValueId) -> usize {
        self.slots[value.index()] as usize
    }

    pub fn needs(&self, value: ValueId) -> bool {
        self.slot(value) != 0
    }

    /// Whether the code reads it at all.
    pub fn is_read(&self, value: ValueId) -> bool {
        self.is_read[value.index()] && value != ValueId::UNDEFINED
    }

    pub fn tasks(&self, block: u32) -> &[Task] {
        &self.tasks[self.task_starts[block as usize] as usize
            ..self.task_starts[block as usize + 1] as usize]
    }

    pub fn live_out(&self, header: u32) -> &[ValueId] {
        self.live_out.get(&header).map_or(&[], Vec::as_slice)
    }
}

struct Slicer<'a> {
    code: &'a Code<'a>,
    form: &'a Form,
    outline: &'a Outline,
    detail: Detail,
    slots: Vec<u32>,
    slot_count: u32,
    pending: Vec<ValueId>,
    /// By instruction.
    is_watched: Vec<bool>,
    has_data: Vec<bool>,
    /// By block: whether it has to be run, and whether its branch has.
    matters: Vec<bool>,
    decides: Vec<bool>,
    pending_blocks: Vec<u32>,
    /// The stores whose values no load has asked for yet, with their blocks, by their variable.
    stores: FxHashMap<Option<Base>, Vec<(usize, u32)>>,
    live_out: FxHashMap<u32, Vec<ValueId>>,
}

impl Slicer<'_> {
    fn slice(&mut self) {
        let (code, ssa, outline) = (self.code, &self.form.ssa, self.outline);
        // Other functions may load what this one stores.
        let stands_alone = code.function.is_kernel && outline.callees.is_empty();
        let (structure, written) = (&self.form.structure, self.written_buffers());
        for &block in structure.order.blocks.iter().filter(|&&block| !structure.is_doomed(block)) {
            let range = code.blocks.instructions(block);
            for index in range.clone().filter(|&index| outline.effects(index) != Effects::NONE) {
                let instruction = &code.body.instructions[index];
                let is_watched = match self.detail {
                    Detail::Barriers => {
                        outline.effects(index) == Effects::BARRIER || instruction.op() == Op::Call
                    }
                    Detail::Conflicts => {
                        !stands_alone || !self.reads_only_input(instruction, written)
                    }
                    Detail::Addresses | Detail::Data => true,
                };
                if is_watched {
                    self.add_effect(index, block);
                }
                self.offer_data(index, block, stands_alone);
            }
            // Where threads leave the function, or fail an assertion, the sides of a branch never meet.
            let (last, cfg) = (&code.body.instructions[range.end - 1], &code.blocks.cfg);
            let is_open = last.guard.is_some()
                && cfg.successors(block).filter(|&side| !structure.is_doomed(side)).count() < 2;
            if is_open || structure.post_dominators.parent(block).is_none() || last.op() == Op::Exit
            {
                self.add_branch(block);
            }
        }
        ssa.returned.iter().for_each(|&(block, _, value)| self.need(value, block));
        loop {
            if let Some(value) = self.pending.pop() {
                self.add_definition(value);
            } else if let Some(block) = self.pending_blocks.pop() {
                structure.deciders[block as usize]
                    .iter()
                    .for_each(|&decider| self.add_branch(decider));
            } else {
                return;
            }
        }
    }

    fn buffers_of(&self, access: &Instruction) -> Buffers {
        self.form
            .ssa
            .address(self.code.body, access)
            .map_or(0, |(_, address)| self.form.values.buffers(address))
    }

    fn written_buffers(&self) -> Buffers {
        let writes = self
            .code
            .instructions()
            .filter(|&(index, _)| self.outline.effects(index).has(Effects::WRITES_GLOBAL));
        writes.fold(0, |all, (_, instruction)| all | self.buffers_of(instruction))
    }

    /// Whether it is a load from a buffer that the kernel does not write to.
    fn reads_only_input(&self, load: &Instruction, written: Buffers) -> bool {
        let is_of_buffer = || {
            load.mnemonic.space == Space::Global && origin_of(self.code, self.form, load).is_none()
        };
        load.op() == Op::Load
            && is_of_buffer()
            && (load.mnemonic.is(Flag::ReadOnly) || self.buffers_of(load) & written == 0)
    }

    fn add_block(&mut self, block: u32) {
        if !std::mem::replace(&mut self.matters[block as usize], true) {
            self.pending_blocks.push(block);
        }
    }

    fn add_branch(&mut self, block: u32) {
        self.add_block(block);
        let index = self.code.blocks.instructions(block).end - 1;
        let last = &self.code.body.instructions[index];
        let is_jump =
            matches!(last.op(), Op::Branch | Op::BranchTable | Op::Ret | Op::Exit | Op::Trap);
        if !std::mem::replace(&mut self.decides[block as usize], true) && is_jump {
            self.need(self.form.ssa.guard(index), block);
            self.need_inputs(last, block, |_, _| true);
        }
    }

    /// A value is read in a block.
    fn need(&mut self, value: ValueId, reader: u32) {
        if value == ValueId::UNDEFINED {
            return;
        }
        let loops = &self.code.blocks.cfg.loops;
        let mut around = loops.around(self.form.ssa.value(value).block);
        while let Some(header) =
            around.filter(|&header| !self.form.structure.order.holds(header, reader))
        {
            self.live_out.entry(header).or_default().push(value);
            around = loops.parent(header);
        }
        if self.slots[value.index()] == 0 {
            self.slots[value.index()] = self.slot_count;
            self.slot_count += 1;
            self.pending.push(value);
        }
    }

    fn need_inputs(
        &mut self,
        instruction: &Instruction,
        block: u32,
        which: impl Fn(usize, Input) -> bool,
    ) {
        for (position, input) in self.form.ssa.inputs(self.code.body, instruction).enumerate() {
            if which(position, input) {
                self.need(input.1, block);
            }
        }
    }

    fn add_effect(&mut self, index: usize, block: u32) {
        if std::mem::replace(&mut self.is_watched[index], true) {
            return;
        }
        self.add_block(block);
        let (code, form) = (self.code, self.form);
        let instruction = &code.body.instructions[index];
        let last = code.body.inputs(instruction).len().saturating_sub(1);
        self.need(form.ssa.guard(index), block);
        self.need_inputs(instruction, block, |position, (operand, _)| match instruction.op() {
            Op::Barrier | Op::Mbarrier | Op::Copy | Op::Call => true,
            Op::Shfl => position > 0,
            Op::Vote => position == last,
            Op::MatrixMove => operand.is_address || position == last,
            Op::Texture => false,
            _ => operand.is_address,
        });
    }

    /// Computes what a store writes, now or once a load asks for it.
    fn offer_data(&mut self, index: usize, block: u32, stands_alone: bool) {
        let (code, form) = (self.code, self.form);
        let instruction = &code.body.instructions[index];
        if !matches!(instruction.op(), Op::Store | Op::Atom | Op::Red) {
            return;
        }
        let is_private = matches!(
            space_of(code, form, instruction),
            Space::Shared | Space::Local | Space::Param | Space::Generic
        );
        let may_be_index = instruction.op() == Op::Store && is_private && is_integral(instruction);
        if self.detail == Detail::Data || (may_be_index && !stands_alone) {
            self.add_data(index, block);
        } else if may_be_index {
            self.stores.entry(origin_of(code, form, instruction)).or_default().push((index, block));
        }
    }

    fn add_data(&mut self, store: usize, block: u32) {
        self.has_data[store] = true;
        self.add_effect(store, block);
        self.need_inputs(&self.code.body.instructions[store], block, |_, _| true);
    }

    fn add_definition(&mut self, value: ValueId) {
        let (code, ssa) = (self.code, &self.form.ssa);
        let block = ssa.value(value).block;
        self.add_block(block);
        match ssa.value(value).definition {
            Definition::Undefined | Definition::Parameter(_) => {}
            Definition::Phi(phi) => {
                for &(from, input) in &ssa.phis[phi as usize].inputs {
                    if from != ENTRY {
                        self.add_branch(from);
                    }
                    self.need(input, if from == ENTRY { 0 } else { from });
                }
            }
            Definition::Select { instruction, new, old } => {
                [new, old, ssa.guard(instruction as usize)]
                    .into_iter()
                    .for_each(|input| self.need(input, block));
            }
            Definition::Result { instruction } => {
                let (index, instruction) =
                    (instruction as usize, &code.body.instructions[instruction as usize]);
                if self.outline.effects(index) != Effects::NONE {
                    self.add_effect(index, block);
                }
                let is_followed = match instruction.op() {
                    Op::Mma | Op::Wgmma | Op::MatrixMove | Op::Tcgen05 | Op::Atom => false,
                    Op::Load | Op::Shfl | Op::Vote => true,
                    _ => self.detail == Detail::Data || is_integral(instruction),
                };
                self.need_inputs(instruction, block, |_, _| is_followed);
                if instruction.op() == Op::Load && !self.stores.is_empty() {
                    self.add_stores_for(instruction);
                }
            }
        }
    }

    fn add_stores_for(&mut self, load: &Instruction) {
        let space = space_of(self.code, self.form, load);
        if !matches!(space, Space::Shared | Space::Local | Space::Generic) || !is_integral(load) {
            return;
        }
        let stores: Vec<_> = match origin_of(self.code, self.form, load) {
            None => self.stores.drain().flat_map(|(_, stores)| stores).collect(),
            origin => {
                [origin, None].iter().filter_map(|key| self.stores.remove(key)).flatten().collect()
            }
        };
        stores.into_iter().for_each(|(store, block)| self.add_data(store, block));
    }
}
