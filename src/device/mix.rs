//! Counts PTX instructions by class.

use crate::model::{InstructionClass as Class, InstructionMix};
use crate::ptx::{Body, Mnemonic, Op, Space, Type};

pub fn of(body: &Body) -> InstructionMix {
    let mut mix = InstructionMix::default();
    body.instructions.iter().for_each(|instruction| mix.count(class(instruction.mnemonic)));
    mix
}

fn class(mnemonic: Mnemonic) -> Class {
    match mnemonic.op {
        Op::Load | Op::Store | Op::Copy | Op::MatrixMove | Op::Texture => match mnemonic.space {
            Space::Global => Class::GlobalMemory,
            Space::Shared => Class::SharedMemory,
            Space::Local => Class::LocalMemory,
            _ => Class::OtherMemory,
        },
        Op::Atom | Op::Red => Class::Atomic,
        Op::Mma | Op::Wgmma | Op::Tcgen05 => Class::Tensor,
        Op::Barrier | Op::Mbarrier | Op::Fence => Class::Barrier,
        Op::Branch | Op::BranchTable | Op::Ret | Op::Exit | Op::Trap => Class::Branch,
        Op::Call => Class::Call,
        Op::Mov | Op::Selp => Class::Other,
        _ if mnemonic.ty == Type::F64 || mnemonic.source_ty == Type::F64 => Class::Fp64,
        _ => Class::Other,
    }
}
