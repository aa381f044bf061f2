//! The registers that are live at each instruction of a code section.
//!
//! A call of a routine in the same section reads what that routine reads before writing it, and
//! writes all that it writes, and what is live at the routine's peak is live at the call.
//! Any other call follows the calling convention.

use rustc_hash::FxHashMap;

use super::blocks::Blocks;
use super::routines::Routine;
use crate::flow::{self, Liveness};
use crate::sass::decode::{Encoding, Operands};
use crate::sass::{Callee, Function, Op};
use crate::target::Arch;

const INSTRUCTION_BYTES: u32 = 16;
const REGISTERS: usize = 256;
/// ptxas counts two registers beyond those that the code names.
pub const HIDDEN_REGISTERS: u64 = 2;
const STACK_POINTER: u32 = 1;
const RETURN_ADDRESS: std::ops::Range<u32> = 20..22;

/// Whether the calling convention lets a callee overwrite a register.
fn is_scratch(register: u32) -> bool {
    matches!(register, 0 | 3..16) || (register >= 32 && register % 8 < 4)
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Registers([u64; REGISTERS / 64]);

impl Registers {
    pub fn count(self) -> u32 {
        self.0.iter().map(|word| word.count_ones()).sum()
    }

    pub fn iter(self) -> impl Iterator<Item = u32> {
        (0..).zip(self.0).flat_map(|(index, word): (u32, u64)| {
            let rests = std::iter::successors(Some(word), |rest| Some(rest & rest.wrapping_sub(1)));
            rests.take_while(|&rest| rest != 0).map(move |rest| 64 * index + rest.trailing_zeros())
        })
    }

    fn insert(&mut self, register: u32) {
        self.0[register as usize / 64] |= 1 << (register % 64);
    }

    fn with(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] | other.0[word]))
    }

    fn without(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] & !other.0[word]))
    }
}

impl FromIterator<u32> for Registers {
    fn from_iter<I: IntoIterator<Item = u32>>(registers: I) -> Self {
        let mut set = Self::default();
        registers.into_iter().for_each(|register| set.insert(register));
        set
    }
}

/// What an instruction does to the registers, or a routine as a whole.
#[derive(Clone, Copy, Default)]
pub struct Effect {
    reads: Registers,
    pub writes: Registers,
    /// The most that it uses at once.
    held: Registers,
    is_guarded: bool,
}

impl Effect {
    fn kills(&self) -> Registers {
        if self.is_guarded { Registers::default() } else { self.writes }
    }
}

/// Of one routine, by instruction.
pub struct Course {
    pub effects: Vec<Effect>,
    /// What each reads and writes, and what is live across it.
    pub live: Vec<Registers>,
}

impl flow::Operands for Course {
    fn instruction_count(&self) -> usize {
        self.effects.len()
    }

    fn register_count(&self) -> usize {
        REGISTERS
    }

    fn read_by(&self, instruction: usize) -> impl Iterator<Item = u32> {
        self.effects[instruction].reads.iter()
    }

    fn written_by(&self, instruction: usize) -> impl Iterator<Item = u32> {
        self.effects[instruction].writes.iter()
    }

    fn killed_by(&self, instruction: usize) -> impl Iterator<Item = u32> {
        self.effects[instruction].kills().iter()
    }
}

/// One for each routine; `None` where the operands are not in view.
pub fn courses(function: &Function, routines: &[Routine], arch: Arch) -> Vec<Option<Course>> {
    let mut wholes = FxHashMap::default();
    let mut courses = Vec::new();
    // Callees mostly follow their callers. The second pass serves those that do not.
    for _ in 0..routines.len().min(2) {
        let course = |routine: &Routine| {
            let (course, whole) = Course::of(function, routine, arch, &wholes)?;
            wholes.insert(routine.code.start, whole);
            Some(course)
        };
        courses = routines.iter().rev().map(course).collect();
    }
    courses.reverse();
    courses
}

impl Course {
    /// With the effect of the whole routine. `callees` holds that of others, by their offsets.
    fn of(
        function: &Function,
        routine: &Routine,
        arch: Arch,
        callees: &FxHashMap<u32, Effect>,
    ) -> Option<(Self, Effect)> {
        let index = |offset: u32| (offset / INSTRUCTION_BYTES) as usize;
        let first = index(routine.code.start);
        let words =
            function.words.get(first..index(routine.code.end)).filter(|words| !words.is_empty())?;
        let effect = |&word: &u128| {
            let operands = Operands::of(word, arch);
            Effect {
                reads: operands.reads().collect(),
                writes: operands.writes().collect(),
                held: operands.writes().collect(),
                is_guarded: operands.is_guarded,
            }
        };
        let mut course = Self {
            effects: words.iter().map(effect).collect(),
            live: vec![Registers::default(); words.len()],
        };
        let named = function
            .registers
            .guess_or_least()
            .saturating_sub(HIDDEN_REGISTERS)
            .min(REGISTERS as u64);
        let scratch: Registers = (0..named as u32).filter(|&it| is_scratch(it)).collect();
        for event in
            routine.events.iter().filter(|event| routine.branch_target(&event.op).is_none())
        {
            let callee = match &event.op {
                Op::Call(Callee::At(target)) => callees.get(target).copied().unwrap_or_default(),
                Op::Call(_) => Effect {
                    reads: RETURN_ADDRESS.collect(),
                    writes: scratch,
                    held: scratch,
                    is_guarded: false,
                },
                _ => continue,
            };
            let call = course.effects.get_mut(index(event.offset) - first)?;
            (call.reads, call.writes) = (call.reads.with(callee.reads), callee.writes);
            call.held = callee.held;
        }
        let blocks = Blocks::new(function, routine, Encoding::Volta).by_instruction()?;
        // Scratch registers that are first written under a guard are no arguments.
        let unguarded = course.effects.iter().map(|effect| Effect { is_guarded: false, ..*effect });
        let whole = match routine.code.start {
            0 => Effect::default(),
            _ => Self { effects: unguarded.collect(), live: course.live.clone() }.solve(&blocks),
        };
        course.solve(&blocks);
        Some((course, whole))
    }

    /// Fills in what is live, and gives the effect of the whole routine.
    fn solve(&mut self, blocks: &flow::Blocks) -> Effect {
        for range in Liveness::of(self, blocks).ranges {
            for live in &mut self.live[range.start as usize..range.end as usize] {
                live.insert(range.register);
            }
        }
        let entry = self.effects[0];
        let mut whole = Effect {
            reads: self.live[0].without(entry.kills()).with(entry.reads),
            ..Effect::default()
        };
        for (live, effect) in self.live.iter_mut().zip(&self.effects) {
            *live = live.with(effect.reads).with(effect.held);
            live.insert(STACK_POINTER);
            whole.writes = whole.writes.with(effect.writes);
            whole.held = std::cmp::max_by_key(whole.held, *live, |set| set.count());
        }
        whole
    }
}
