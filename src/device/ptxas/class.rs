//! What each PTX instruction becomes in machine code.

use crate::ptx::{Flag, Instruction, Op, Space, Type};

macro_rules! classes {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// Kinds of work, which ptxas compiles with different overheads.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Class { $($(#[$doc])* $name,)* }

        const CLASSES: &[Class] = &[$(Class::$name,)*];
    };
}

classes! {
    Float,
    Double,
    /// Double precision with a literal that takes two moves.
    WideLiteral,
    Integer,
    /// Integers of 64 bits.
    Wide,
    /// Integers of 8 or 16 bits.
    Narrow,
    Convert,
    Compare,
    /// On predicates.
    Logic,
    /// Of a register that is written more than once.
    Copy,
    /// A literal put into such a register.
    Initial,
    /// Joins or splits a vector.
    Pack,
    /// Computed when compiling.
    Literal,
    /// A read of a parameter or constant.
    Bank,
    /// A read of a special register.
    Special,
    /// A part of the instruction that uses it.
    Fused,
    Global,
    Shared,
    /// An access to shared memory that merges with its neighbour.
    Adjacent,
    Generic,
    /// Of a call.
    Argument,
    Atomic,
    Texture,
    AsyncCopy,
    /// Tensor memory, bulk copies and their barriers.
    Async,
    Tensor,
    Warp,
    /// An exchange with a computed mask, for which a second path is emitted.
    MaskedWarp,
    /// An exchange where the warp may be split, which needs that path too.
    DivergentWarp,
    Barrier,
    Branch,
    /// One that has become the guard of the instructions that it skipped.
    Guard,
    /// One over few instructions, which needs no point to reconverge at.
    ShortBranch,
    DivergentBranch,
    /// With no condition.
    Jump,
    Call,
    /// The inline part of what calls a [`Routine`].
    SlowPath,
    Division,
    Other,
    /// Not instructions, but the places where paths meet, functions and unrolled loops.
    Join,
    Function,
    Unrolled,
    /// The further copies of loops that ptxas unrolls only sometimes: see [`super::unroll::Doubt`].
    AliasedCopies,
    GuardedCopies,
    ArithmeticCopies,
}

impl Class {
    pub fn is_warp(self) -> bool {
        matches!(self, Self::Warp | Self::MaskedWarp | Self::DivergentWarp)
    }
}

/// Machine instructions by class, and the routines that they call.
#[derive(Clone, Debug)]
pub struct Work {
    sizes: [u32; CLASSES.len()],
    routines: u16,
}

impl Default for Work {
    fn default() -> Self {
        Self { sizes: [0; CLASSES.len()], routines: 0 }
    }
}

impl Work {
    pub fn add(&mut self, class: Class, size: u32) {
        self.sizes[class as usize] = self.sizes[class as usize].saturating_add(size);
    }

    pub fn count(&mut self, cost: Cost, copies: u32) {
        self.add(cost.class, u32::from(cost.size) * copies);
        self.routines |= cost.routine.map_or(0, |routine| 1 << routine as u16);
    }

    pub fn merge(&mut self, other: &Self) {
        other.classes().for_each(|(class, size)| self.add(class, size));
        self.routines |= other.routines;
    }

    pub fn of(&self, class: Class) -> u32 {
        self.sizes[class as usize]
    }

    pub fn classes(&self) -> impl Iterator<Item = (Class, u32)> {
        CLASSES.iter().copied().zip(self.sizes)
    }

    pub fn total(&self) -> u64 {
        self.sizes[..Class::AliasedCopies as usize].iter().copied().map(u64::from).sum()
    }

    pub fn calls_routine(&self) -> bool {
        self.routines != 0
    }

    /// Their instructions, and how many of those are of double precision.
    pub fn routine_sizes(&self) -> (u32, u32) {
        let called = (0..).zip(Routine::SIZES).filter(|(index, _)| self.routines & 1 << index != 0);
        let doubles = Routine::DivideDouble as u16..=Routine::InverseRootDouble as u16;
        called.fold((0, 0), |(all, of_doubles), (index, (size, _))| {
            (all + size, of_doubles + if doubles.contains(&index) { size } else { 0 })
        })
    }
}

/// A routine that ptxas appends once to a kernel that needs it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Routine {
    Divide,
    Reciprocal,
    Root,
    DivideDouble,
    ReciprocalDouble,
    RootDouble,
    InverseRootDouble,
    DivideSigned,
    DivideUnsigned,
    RemainderSigned,
    RemainderUnsigned,
    DivideNarrow,
}

impl Routine {
    /// Its instructions and the registers that it works in, measured on sm_90 with ptxas 13.0.
    pub const SIZES: [(u32, u32); 12] = [
        (105, 8),
        (52, 7),
        (23, 4),
        (92, 16),
        (41, 6),
        (30, 12),
        (30, 6),
        (86, 14),
        (70, 10),
        (78, 12),
        (66, 10),
        (19, 4),
    ];
}

#[derive(Clone, Copy, Debug)]
pub struct Cost {
    pub class: Class,
    /// Machine instructions, as measured on the instruction alone.
    pub size: u8,
    /// Registers that it needs besides its operands.
    pub scratch: u8,
    pub routine: Option<Routine>,
}

impl Cost {
    pub const fn new(class: Class, size: u8) -> Self {
        Self { class, size, scratch: 0, routine: None }
    }

    pub fn scratch_bytes(self) -> u32 {
        u32::from(self.scratch) * 4
    }

    fn calling(routine: Routine, size: u8) -> Self {
        let scratch = Routine::SIZES[routine as usize].1 as u8;
        Self { class: Class::SlowPath, size, scratch, routine: Some(routine) }
    }

    pub fn of(instruction: &Instruction, last_is_literal: bool) -> Self {
        let mnemonic = instruction.mnemonic;
        let plain = |class| Self::new(class, 1);
        match mnemonic.op {
            Op::Div | Op::Rem | Op::Rcp | Op::Sqrt | Op::Rsqrt | Op::Transcendental => {
                expansion(instruction, last_is_literal)
            }
            Op::Mov if mnemonic.ty == Type::Pred => plain(Class::Logic),
            Op::Mov => Self::new(Class::Copy, mnemonic.ty.bytes().div_ceil(4) as u8),
            Op::Cvt if mnemonic.ty.is_integer() && mnemonic.source_ty.is_integer() => {
                let widens = mnemonic.ty.bytes() > mnemonic.source_ty.bytes();
                let is_narrow = mnemonic.source_ty.bytes() < 4;
                Self::new(if is_narrow { Class::Narrow } else { Class::Wide }, widens.into())
            }
            Op::Cvt => plain(Class::Convert),
            Op::Cvta => Self::new(Class::Wide, if mnemonic.space == Space::Global { 0 } else { 2 }),
            Op::Setp => Self::new(Class::Compare, if is_wide(mnemonic.ty) { 2 } else { 1 }),
            Op::Load | Op::Store => plain(match mnemonic.space {
                Space::Param => Class::Argument,
                Space::Shared | Space::Const | Space::Local => Class::Shared,
                Space::Generic => Class::Generic,
                _ => Class::Global,
            }),
            Op::Atom | Op::Red => atomic(instruction),
            Op::MatrixMove | Op::Mma if instruction.text.starts_with("wmma") => {
                match (instruction.has("f64"), mnemonic.op) {
                    (true, Op::Mma) => plain(Class::Double),
                    (true, _) => Self::new(Class::Generic, 3),
                    (false, Op::Mma) => Self::new(Class::Tensor, 2),
                    (false, _) => Self::new(Class::Tensor, 6),
                }
            }
            Op::MatrixMove => plain(Class::Shared),
            Op::Mma | Op::Wgmma => plain(Class::Tensor),
            Op::Shfl | Op::Vote => plain(Class::Warp),
            Op::Barrier | Op::Fence => plain(Class::Barrier),
            Op::Copy if !instruction.text.contains("bulk") => plain(Class::AsyncCopy),
            Op::Copy | Op::Mbarrier | Op::Tcgen05 => plain(Class::Async),
            Op::Texture => plain(Class::Texture),
            Op::Branch | Op::Ret | Op::Exit if instruction.guard.is_some() => plain(Class::Branch),
            Op::Branch | Op::Ret | Op::Exit | Op::Trap => plain(Class::Jump),
            Op::BranchTable => Self::new(Class::Branch, 4),
            Op::Call => plain(Class::Call),
            Op::Alloca | Op::SetMaxRegisters | Op::Effect | Op::Other => plain(Class::Other),
            _ => arithmetic(instruction),
        }
    }
}

pub fn is_wide(ty: Type) -> bool {
    ty.is_integer() && ty.bytes() == 8
}

fn arithmetic(instruction: &Instruction) -> Cost {
    let mnemonic = instruction.mnemonic;
    match (mnemonic.ty, mnemonic.op) {
        (Type::Pred, _) => Cost::new(Class::Logic, 1),
        (Type::F64, Op::MinMax) => Cost::new(Class::Integer, 7),
        (Type::F64, Op::Selp) => Cost::new(Class::Integer, 2),
        (Type::F64, _) => Cost::new(Class::Double, 1),
        (Type::F32 | Type::Half | Type::HalfPair, _) => Cost::new(Class::Float, 1),
        (ty, op) if is_wide(ty) => Cost::new(
            Class::Wide,
            match op {
                Op::Mul | Op::Mad if mnemonic.is(Flag::High) => 8,
                Op::Mul | Op::Mad | Op::MinMax | Op::Abs => 4,
                _ => 2,
            },
        ),
        (ty, _) if ty.bytes() < 4 => Cost::new(Class::Narrow, 1),
        (_, Op::Arithmetic) if ["bf", "cl"].iter().any(|two| instruction.text.starts_with(two)) => {
            Cost::new(Class::Integer, 2)
        }
        _ => Cost::new(Class::Integer, 1),
    }
}

fn expansion(instruction: &Instruction, by_literal: bool) -> Cost {
    let mnemonic = instruction.mnemonic;
    let flushes = mnemonic.is(Flag::FlushToZero);
    let is_signed = matches!(mnemonic.ty, Type::Signed(_));
    let inline = |size, scratch| Cost { scratch, ..Cost::new(Class::Division, size) };
    match (mnemonic.op, mnemonic.ty) {
        (Op::Div, ty) if is_wide(ty) && is_signed => Cost::calling(Routine::DivideSigned, 6),
        (Op::Div, ty) if is_wide(ty) => Cost::calling(Routine::DivideUnsigned, 6),
        (Op::Rem, ty) if is_wide(ty) && is_signed => Cost::calling(Routine::RemainderSigned, 6),
        (Op::Rem, ty) if is_wide(ty) => Cost::calling(Routine::RemainderUnsigned, 6),
        (_, Type::Signed(16) | Type::Unsigned(16)) => Cost::calling(Routine::DivideNarrow, 3),
        (_, ty) if ty.is_integer() && by_literal => inline(10, 2),
        (_, ty) if ty.is_integer() => inline(if is_signed { 24 } else { 18 }, 4),
        (Op::Div, Type::F64) => Cost::calling(Routine::DivideDouble, 20),
        (Op::Rcp, Type::F64) if !flushes => Cost::calling(Routine::ReciprocalDouble, 16),
        (Op::Sqrt, Type::F64) => Cost::calling(Routine::RootDouble, 25),
        (Op::Rsqrt, Type::F64) if !flushes => Cost::calling(Routine::InverseRootDouble, 19),
        (Op::Div, _) if mnemonic.is(Flag::Rounded) => Cost::calling(Routine::Divide, 14),
        (Op::Rcp, _) if mnemonic.is(Flag::Rounded) => Cost::calling(Routine::Reciprocal, 13),
        (Op::Sqrt, _) if mnemonic.is(Flag::Rounded) => Cost::calling(Routine::Root, 14),
        (Op::Div, _) if by_literal => Cost::new(Class::Float, 1),
        (Op::Div, _) if mnemonic.is(Flag::Full) => inline(8, 1),
        (Op::Div, _) => inline(if flushes { 2 } else { 5 }, 0),
        _ if instruction.text.starts_with("sin") || instruction.text.starts_with("cos") => {
            Cost::new(Class::Float, 2)
        }
        _ if flushes || mnemonic.ty != Type::F32 || instruction.text.starts_with("tanh") => {
            Cost::new(Class::Float, 1)
        }
        (Op::Rcp, _) => Cost::new(Class::Float, 7),
        _ => Cost::new(Class::Float, 4),
    }
}

/// What the hardware lacks becomes a compare-and-swap loop.
fn atomic(instruction: &Instruction) -> Cost {
    let mnemonic = instruction.mnemonic;
    let size = match (mnemonic.space, mnemonic.ty) {
        (_, Type::Half) => 16,
        (Space::Generic, Type::F32 | Type::F64) => 30,
        (Space::Shared, ty) if !ty.is_integer() || is_wide(ty) => 7,
        _ => 1,
    };
    Cost { scratch: if size > 1 { 3 } else { 0 }, ..Cost::new(Class::Atomic, size) }
}
