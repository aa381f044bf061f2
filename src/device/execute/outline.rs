//! What a function can do that the block machine watches, and where.

use std::ops::BitOr;
use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use super::plan::{Detail, Plan};
use crate::device::code::{Code, Form};
use crate::device::values::Variation;
use crate::ptx::{Base, Instruction, Op, Space, Special, Type, call};

/// A function with loops nested deeper than this is not run.
const MAX_LOOP_DEPTH: u32 = 32;
const MAX_UNSEEN_CALLEES: usize = 64;

/// What instructions may do, of all that the machine watches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Effects(u8);

impl Effects {
    pub const NONE: Self = Self(0);
    /// Any access or call.
    const OTHER: Self = Self(1);
    pub const SHARED: Self = Self(1 << 1);
    pub const WRITES_SHARED: Self = Self(1 << 2);
    pub const WRITES_LOCAL: Self = Self(1 << 3);
    pub const WRITES_GLOBAL: Self = Self(1 << 4);
    pub const WARP: Self = Self(1 << 5);
    pub const BARRIER: Self = Self(1 << 6);
    /// It waits for copies, or is a call that may do anything.
    pub const WAITS: Self = Self(1 << 7);
    /// What other threads may count on: a lane of a shuffle, or a cell of a tile.
    pub const FOR_OTHERS: Self = Self(Self::WARP.0 | Self::WRITES_SHARED.0);
    pub const SYNCHRONISES: Self = Self(Self::WARP.0 | Self::BARRIER.0 | Self::WAITS.0);

    pub fn has(self, any_of: Self) -> bool {
        self.0 & any_of.0 != 0
    }
}

impl BitOr for Effects {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// What is known of a function whatever the detail.
pub struct Outline {
    /// Of each instruction, and of the whole.
    effects: Vec<Effects>,
    pub all_effects: Effects,
    /// By block: the effects of the loop that it heads.
    pub loop_effects: Vec<Effects>,
    /// By header: the edges that leave its loop, as far as it takes to tell whether there is one.
    exits: FxHashMap<u32, Option<(u32, u32)>>,
    /// By block: how many effects can only be reached by the one edge that enters it.
    pub weights: Vec<u32>,
    /// By block: whether its branch can keep threads from doing something for others.
    pub guards_others: Vec<bool>,
    /// The axes of `%tid` and of `%ctaid` that it reads. Lanes count as the x axis.
    pub thread_axes: [bool; 3],
    pub block_axes: [bool; 3],
    /// A barrier of its own stands under a condition on which threads can disagree.
    pub may_skip_barrier: bool,
    /// The callees that do.
    pub guarded_callees: Vec<u32>,
    pub callees: Vec<u32>,
    /// It calls so many functions that are out of view, and none in view, that it counts as one of them.
    pub is_opaque: bool,
    plans: [OnceLock<Plan>; 4],
}

impl Outline {
    pub fn of(code: &Code) -> Option<Self> {
        let (form, cfg) = (code.form()?, &code.blocks.cfg);
        let blocks = cfg.block_count() as usize;
        let mut outline = Self {
            effects: vec![Effects::NONE; code.body.instructions.len()],
            all_effects: Effects::NONE,
            loop_effects: vec![Effects::NONE; blocks],
            exits: FxHashMap::default(),
            weights: vec![0; blocks],
            guards_others: vec![false; blocks],
            thread_axes: [false; 3],
            block_axes: [false; 3],
            may_skip_barrier: false,
            guarded_callees: Vec::new(),
            callees: Vec::new(),
            is_opaque: false,
            plans: Default::default(),
        };
        let order = &form.structure.order;
        let (has_generic, mut pending) = (code.has_generic_pointers(), Vec::new());
        let mut dominated = vec![0_u32; blocks];
        for (position, &block) in order.blocks.iter().enumerate().rev() {
            if cfg.loop_depth(block) > MAX_LOOP_DEPTH {
                return None;
            }
            outline.note_exits(code, form, block);
            let (own, mut all) = (block as usize, Effects::NONE);
            for index in code.blocks.instructions(block) {
                let effects =
                    outline.note(code, form, index, has_generic, form.values.is_parted[own]);
                dominated[own] += u32::from(effects != Effects::NONE);
                all = all | effects;
            }
            outline.all_effects = outline.all_effects | all;
            pending.extend(all.has(Effects::FOR_OTHERS).then_some(block));
            outline.loop_effects[own] = outline.loop_effects[own] | all;
            if let Some(header) = cfg.loops.parent(block) {
                outline.loop_effects[header as usize] =
                    outline.loop_effects[header as usize] | outline.loop_effects[own];
            }
            if let Some(above) = form.ssa.dominators.parent(block) {
                dominated[above as usize] += dominated[own];
            }
            let mut entries =
                cfg.predecessors(block).filter(|&from| (order.position(from) as usize) < position);
            if entries.nth(1).is_none() {
                outline.weights[own] = dominated[own];
            }
        }
        while let Some(block) = pending.pop() {
            let deciders = form.structure.deciders[block as usize].iter();
            pending.extend(
                deciders.filter(|&&it| {
                    !std::mem::replace(&mut outline.guards_others[it as usize], true)
                }),
            );
        }
        // A guarded return has one edge, and so is no decider.
        for (block, range) in code.blocks.all() {
            let last = &code.body.instructions[range.end - 1];
            outline.guards_others[block as usize] |= matches!(last.op(), Op::Ret | Op::Exit)
                && outline.all_effects.has(Effects::FOR_OTHERS);
        }
        for callees in [&mut outline.callees, &mut outline.guarded_callees] {
            callees.sort_unstable();
            callees.dedup();
        }
        outline.thread_axes[0] |= outline.all_effects.has(Effects::WARP);
        outline.is_opaque = outline.callees.len() > MAX_UNSEEN_CALLEES
            && outline.callees.iter().all(|&it| code.module.functions[it as usize].body.is_none());
        Some(outline)
    }

    fn note(
        &mut self,
        code: &Code,
        form: &Form,
        index: usize,
        has_generic: bool,
        is_parted: bool,
    ) -> Effects {
        let instruction = &code.body.instructions[index];
        let is_guarded = || {
            is_parted
                || form.values.variation(form.ssa.guard(index)).has(Variation::PLAINLY_THREADS)
        };
        for input in code.body.inputs(instruction) {
            match input.base {
                Base::Special(Special::ThreadIndex(axis)) => {
                    self.thread_axes[usize::from(axis)] = true
                }
                Base::Special(Special::BlockIndex(axis)) => {
                    self.block_axes[usize::from(axis)] = true
                }
                Base::Special(Special::Lane | Special::Warp | Special::LaneMask(_)) => {
                    self.thread_axes[0] = true
                }
                Base::Function(callee)
                    if instruction.op() == Op::Call && input.position == call::CALLEE =>
                {
                    self.callees.push(callee);
                    self.guarded_callees.extend(is_guarded().then_some(callee));
                }
                _ => {}
            }
        }
        let effects = effects_of(code, form, instruction, has_generic);
        self.may_skip_barrier |= effects == Effects::BARRIER && is_guarded();
        self.effects[index] = effects;
        effects
    }

    fn note_exits(&mut self, code: &Code, form: &Form, block: u32) {
        let (cfg, structure) = (&code.blocks.cfg, &form.structure);
        let last = &code.body.instructions[code.blocks.instructions(block).end - 1];
        let may_return = cfg.successors(block).count()
            < 1 + usize::from(
                last.guard.is_some() && matches!(last.op(), Op::Branch | Op::Ret | Op::Exit),
            );
        let sides = cfg.successors(block).filter(|&side| !structure.is_doomed(side)).map(Some);
        for side in sides.chain(may_return.then_some(None)) {
            let around =
                std::iter::successors(cfg.loops.around(block), |&header| cfg.loops.parent(header));
            for header in around
                .take_while(|&header| side.is_none_or(|side| !structure.order.holds(header, side)))
            {
                self.exits
                    .entry(header)
                    .and_modify(|exit| *exit = None)
                    .or_insert(side.map(|side| (block, side)));
            }
        }
    }

    /// The edge that leaves a loop, if there is no other way out.
    pub fn only_exit(&self, header: u32) -> Option<(u32, u32)> {
        *self.exits.get(&header)?
    }

    pub fn effects(&self, instruction: usize) -> Effects {
        self.effects[instruction]
    }

    pub fn plan(&self, code: &Code, form: &Form, detail: Detail) -> &Plan {
        self.plans[detail as usize].get_or_init(|| Plan::of(code, form, self, detail))
    }
}

/// The space of an access: as written, or else that of the variable that its address comes from.
pub fn space_of(code: &Code, form: &Form, instruction: &Instruction) -> Space {
    let variable = || code.variable(origin_of(code, form, instruction)?);
    match instruction.mnemonic.space {
        Space::Generic => variable().map_or(Space::Generic, |variable| variable.space),
        space => space,
    }
}

pub fn origin_of(code: &Code, form: &Form, access: &Instruction) -> Option<Base> {
    Some(form.values.address(form.ssa.address(code.body, access)?)?.variable)
}

fn effects_of(code: &Code, form: &Form, instruction: &Instruction, has_generic: bool) -> Effects {
    let written = Effects::SHARED | Effects::WRITES_SHARED;
    let anywhere = written | Effects::WRITES_LOCAL | Effects::WRITES_GLOBAL;
    let access = |writes: bool| match (space_of(code, form, instruction), writes) {
        (Space::Shared, true) => written,
        (Space::Shared, false) => Effects::SHARED,
        (Space::Local, true) => Effects::WRITES_LOCAL,
        (Space::Param, true) => Effects::OTHER,
        (Space::Param, false) => Effects::NONE,
        (Space::Generic, true) if has_generic => anywhere,
        (Space::Generic, false) if has_generic => Effects::SHARED,
        (_, true) => Effects::WRITES_GLOBAL,
        (_, false) => Effects::OTHER,
    };
    let has_address = || code.body.address(instruction).is_some();
    match instruction.op() {
        Op::Load => access(false),
        Op::Store => access(true),
        // An update of a cell initialises nothing, but it does leave it unknown.
        Op::Atom | Op::Red if space_of(code, form, instruction) == Space::Shared => Effects::SHARED,
        Op::Atom | Op::Red => access(true),
        Op::MatrixMove if has_address() => {
            access(code.body.results(instruction).is_empty()) | Effects::WARP
        }
        Op::Copy if has_address() => written | Effects::WRITES_GLOBAL,
        Op::Copy => Effects::WAITS,
        Op::Mbarrier | Op::Wgmma | Op::Tcgen05 => Effects::SHARED | Effects::WAITS,
        Op::Barrier if instruction.has("warp") => Effects::WARP,
        Op::Barrier => Effects::BARRIER,
        Op::Shfl | Op::Vote => Effects::WARP,
        Op::Call => anywhere | Effects::WAITS,
        Op::Texture if code.body.results(instruction).is_empty() => Effects::OTHER,
        Op::Other if has_address() => access(true),
        _ => Effects::NONE,
    }
}

/// Whether an instruction computes with integers or moves bits, as against with floats.
pub fn is_integral(instruction: &Instruction) -> bool {
    let is_whole = |ty: Type| ty.is_integer() || matches!(ty, Type::Pred | Type::None);
    let mnemonic = instruction.mnemonic;
    matches!(mnemonic.op, Op::Mov | Op::Selp)
        || (is_whole(mnemonic.ty) && is_whole(mnemonic.source_ty))
}
