//! What an opcode and its modifiers say. Unknown ones are kept, as `Other`.

/// Opcodes that an analysis tells apart. Ask [`super::Instruction::text`] about the rest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Op {
    Mov,
    Cvt,
    Cvta,
    Add,
    Sub,
    Mul,
    /// `mad` and `fma`.
    Mad,
    Div,
    Rem,
    Rcp,
    Sqrt,
    Rsqrt,
    /// `sin`, `cos`, `ex2`, `lg2` and `tanh`.
    Transcendental,
    Abs,
    Neg,
    MinMax,
    And,
    Or,
    Xor,
    Not,
    Shl,
    Shr,
    Setp,
    Selp,
    /// Other arithmetic whose result depends on its operands alone: `prmt`, `bfe`, `lop3`, `addc`...
    Arithmetic,
    /// `ld` and `ldu`.
    Load,
    Store,
    Atom,
    Red,
    /// `cp.async` and its kin.
    Copy,
    /// Texture and surface instructions.
    Texture,
    /// `ldmatrix`, `stmatrix`, `movmatrix`, `wmma.load` and `wmma.store`.
    MatrixMove,
    /// `mma` and `wmma.mma`.
    Mma,
    Wgmma,
    Tcgen05,
    Shfl,
    /// `vote`, `match`, `redux`, `elect` and `activemask`.
    Vote,
    /// `bar` and `barrier`.
    Barrier,
    Mbarrier,
    /// `membar` and `fence`.
    Fence,
    Branch,
    /// `brx.idx`.
    BranchTable,
    Call,
    Ret,
    Exit,
    Trap,
    Alloca,
    SetMaxRegisters,
    /// A known instruction that writes no register: `prefetch`, `nanosleep`, `brkpt`...
    Effect,
    #[default]
    Other,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Type {
    #[default]
    None,
    Pred,
    /// Untyped, signed and unsigned, by their bits.
    Bits(u8),
    Signed(u8),
    Unsigned(u8),
    /// `f16` and `bf16`.
    Half,
    /// `f16x2` and `bf16x2`.
    HalfPair,
    /// `f32` and `tf32`.
    F32,
    F64,
    /// Any other packed format, such as `e4m3x2`, by its bits.
    Packed(u8),
    /// `.texref`, `.samplerref` and `.surfref`.
    Handle,
}

impl Type {
    pub fn bytes(self) -> u32 {
        match self {
            Self::None => 0,
            Self::Pred => 1,
            Self::Bits(bits) | Self::Signed(bits) | Self::Unsigned(bits) | Self::Packed(bits) => {
                u32::from(bits).div_ceil(8)
            }
            Self::Half => 2,
            Self::HalfPair | Self::F32 => 4,
            Self::F64 | Self::Handle => 8,
        }
    }

    pub fn is_integer(self) -> bool {
        matches!(self, Self::Bits(_) | Self::Signed(_) | Self::Unsigned(_))
    }

    pub(super) fn named(word: &[u8]) -> Option<Self> {
        Some(match word {
            b"b32" => Self::Bits(32),
            b"b64" => Self::Bits(64),
            b"f32" | b"tf32" => Self::F32,
            b"f64" => Self::F64,
            b"s32" => Self::Signed(32),
            b"s64" => Self::Signed(64),
            b"u32" => Self::Unsigned(32),
            b"u64" => Self::Unsigned(64),
            b"pred" => Self::Pred,
            b"b8" => Self::Bits(8),
            b"b16" => Self::Bits(16),
            b"b128" => Self::Bits(128),
            b"s8" => Self::Signed(8),
            b"s16" => Self::Signed(16),
            b"u8" => Self::Unsigned(8),
            b"u16" => Self::Unsigned(16),
            b"f16" | b"bf16" => Self::Half,
            b"f16x2" | b"bf16x2" => Self::HalfPair,
            b"e4m3" | b"e5m2" | b"e2m1x2" => Self::Packed(8),
            b"e4m3x2" | b"e5m2x2" | b"e2m3x2" | b"e3m2x2" | b"ue8m0x2" => Self::Packed(16),
            b"s16x2" | b"u16x2" | b"e4m3x4" | b"e5m2x4" => Self::Packed(32),
            b"f32x2" => Self::Packed(64),
            b"texref" | b"samplerref" | b"surfref" => Self::Handle,
            _ => return None,
        })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Space {
    #[default]
    Generic,
    Register,
    Param,
    Local,
    Shared,
    Global,
    Const,
    Texture,
}

impl Space {
    pub(super) fn named(word: &[u8]) -> Option<Self> {
        Some(match word {
            b"global" => Self::Global,
            b"param" | b"param::entry" | b"param::func" => Self::Param,
            b"shared" | b"shared::cta" | b"shared::cluster" => Self::Shared,
            b"local" => Self::Local,
            b"const" => Self::Const,
            b"reg" => Self::Register,
            b"tex" => Self::Texture,
            _ => return None,
        })
    }
}

/// Modifiers that are asked about often. For others there is [`super::Instruction::has`].
#[derive(Clone, Copy, Debug)]
#[repr(u16)]
pub enum Flag {
    Wide = 1,
    High = 1 << 1,
    Approx = 1 << 2,
    /// `div.full`.
    Full = 1 << 3,
    FlushToZero = 1 << 4,
    /// `.rn`, `.rz`, `.rm` or `.rp`.
    Rounded = 1 << 5,
    /// `.volatile`, or an ordering such as `.acquire`.
    Ordered = 1 << 6,
    /// `ld.global.nc`.
    ReadOnly = 1 << 7,
    /// `.uni`.
    Uniform = 1 << 8,
    /// `cvta.to`.
    To = 1 << 9,
    Volatile = 1 << 10,
    /// `.sat`.
    Saturated = 1 << 11,
}

/// What `setp` tests. The forms for unsigned and unordered operands are not told apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Relation {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Relation {
    fn named(word: &[u8]) -> Option<Self> {
        Some(match word {
            b"eq" | b"equ" => Self::Equal,
            b"ne" | b"neu" => Self::NotEqual,
            b"lt" | b"ltu" | b"lo" => Self::Less,
            b"le" | b"leu" | b"ls" => Self::LessOrEqual,
            b"gt" | b"gtu" | b"hi" => Self::Greater,
            b"ge" | b"geu" | b"hs" => Self::GreaterOrEqual,
            _ => return None,
        })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mnemonic {
    pub op: Op,
    /// The first type named: of the result, for `cvt`.
    pub ty: Type,
    /// The second type named, or else the first.
    pub source_ty: Type,
    /// The first state space named.
    pub space: Space,
    /// 1, or the width that `.v2`, `.v4` or `.v8` gives.
    pub lanes: u8,
    /// Of `setp`.
    pub relation: Option<Relation>,
    flags: u16,
}

impl Mnemonic {
    pub fn is(self, flag: Flag) -> bool {
        self.flags & flag as u16 != 0
    }

    pub(super) fn new(opcode: &[u8]) -> Self {
        Self { op: op_named(opcode), lanes: 1, ..Self::default() }
    }

    /// Takes in one modifier, given without its dot.
    pub(super) fn modify(&mut self, word: &[u8]) {
        if let Some(ty) = Type::named(word) {
            if self.ty == Type::None {
                (self.ty, self.source_ty) = (ty, ty);
            } else if self.source_ty == self.ty {
                self.source_ty = ty;
            }
        } else if let Some(space) = Space::named(word) {
            if self.space == Space::Generic {
                self.space = space;
            }
        } else if let [b'v', width @ (b'2' | b'4' | b'8')] = word {
            self.lanes = width - b'0';
        } else if self.op == Op::Mma && matches!(word, b"load" | b"store") {
            self.op = Op::MatrixMove;
        } else if self.op == Op::Setp && self.relation.is_none() {
            self.relation = Relation::named(word);
        } else if word == b"volatile" {
            self.flags |= Flag::Volatile as u16 | Flag::Ordered as u16;
        } else if let Some(flag) = flag_named(word) {
            self.flags |= flag as u16;
        }
    }

    /// Whether its first operand is a result, unless that is an address or a constant.
    pub(super) fn writes_first_operand(self, text: &str) -> bool {
        match self.op {
            Op::Barrier => text.contains(".red"),
            Op::Tcgen05 => text.contains(".ld"),
            Op::Branch | Op::BranchTable | Op::Effect | Op::Fence | Op::SetMaxRegisters => false,
            Op::Store | Op::Red | Op::Copy => false,
            _ => true,
        }
    }
}

fn flag_named(word: &[u8]) -> Option<Flag> {
    Some(match word {
        b"wide" => Flag::Wide,
        b"hi" => Flag::High,
        b"approx" => Flag::Approx,
        b"full" => Flag::Full,
        b"ftz" => Flag::FlushToZero,
        b"rn" | b"rz" | b"rm" | b"rp" => Flag::Rounded,
        b"relaxed" | b"acquire" | b"release" | b"acq_rel" | b"mmio" => Flag::Ordered,
        b"nc" => Flag::ReadOnly,
        b"uni" => Flag::Uniform,
        b"to" => Flag::To,
        b"sat" => Flag::Saturated,
        _ => return None,
    })
}

fn op_named(opcode: &[u8]) -> Op {
    match opcode {
        b"mov" => Op::Mov,
        b"cvt" => Op::Cvt,
        b"cvta" => Op::Cvta,
        b"add" => Op::Add,
        b"sub" => Op::Sub,
        b"mul" => Op::Mul,
        b"mad" | b"fma" => Op::Mad,
        b"div" => Op::Div,
        b"rem" => Op::Rem,
        b"rcp" => Op::Rcp,
        b"sqrt" => Op::Sqrt,
        b"rsqrt" => Op::Rsqrt,
        b"sin" | b"cos" | b"ex2" | b"lg2" | b"tanh" => Op::Transcendental,
        b"abs" => Op::Abs,
        b"neg" => Op::Neg,
        b"min" | b"max" => Op::MinMax,
        b"and" => Op::And,
        b"or" => Op::Or,
        b"xor" => Op::Xor,
        b"not" => Op::Not,
        b"shl" => Op::Shl,
        b"shr" => Op::Shr,
        b"setp" => Op::Setp,
        b"selp" => Op::Selp,
        b"addc" | b"subc" | b"madc" | b"mul24" | b"mad24" | b"sad" | b"popc" | b"clz"
        | b"bfind" | b"fns" | b"brev" | b"bfe" | b"bfi" | b"bmsk" | b"szext" | b"dp4a"
        | b"dp2a" | b"testp" | b"copysign" | b"set" | b"slct" | b"cnot" | b"lop3" | b"shf"
        | b"prmt" | b"isspacep" | b"mapa" => Op::Arithmetic,
        b"ld" | b"ldu" => Op::Load,
        b"st" => Op::Store,
        b"atom" => Op::Atom,
        b"red" => Op::Red,
        b"cp" => Op::Copy,
        b"tex" | b"tld4" | b"txq" | b"suld" | b"sust" | b"sured" | b"suq" => Op::Texture,
        b"ldmatrix" | b"stmatrix" | b"movmatrix" => Op::MatrixMove,
        b"mma" | b"wmma" => Op::Mma,
        b"wgmma" => Op::Wgmma,
        b"tcgen05" => Op::Tcgen05,
        b"shfl" => Op::Shfl,
        b"vote" | b"match" | b"redux" | b"elect" | b"activemask" => Op::Vote,
        b"bar" | b"barrier" => Op::Barrier,
        b"mbarrier" => Op::Mbarrier,
        b"membar" | b"fence" => Op::Fence,
        b"bra" => Op::Branch,
        b"brx" => Op::BranchTable,
        b"call" => Op::Call,
        b"ret" => Op::Ret,
        b"exit" => Op::Exit,
        b"trap" => Op::Trap,
        b"alloca" => Op::Alloca,
        b"setmaxnreg" => Op::SetMaxRegisters,
        b"prefetch" | b"prefetchu" | b"nanosleep" | b"brkpt" | b"pmevent" | b"stackrestore"
        | b"discard" | b"applypriority" | b"griddepcontrol" | b"tensormap" => Op::Effect,
        _ => Op::Other,
    }
}
