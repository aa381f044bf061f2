//! The general registers that an instruction of sm_70 or later reads and writes.
//!
//! An instruction has four fields for registers: the destination at bit 16, and sources at bits 24,
//! 32 and 64. Its opcode says which of them it uses, and its modifiers how many registers in a row
//! each stands for. Uniform registers and predicates have files of their own, and are left out.

use std::fmt;
use std::ops::Range;

use super::access_bytes;
use super::volta::Word;
use crate::model::AccessKind;
use crate::target::Arch;

/// `RZ`, which reads as zero and takes no room.
const ZERO: u32 = 255;
const FIELDS: [u32; 4] = [16, 24, 32, 64];

#[derive(Clone, Debug)]
pub struct Operands {
    /// The opcode without its modifiers; `None` for one that is not known.
    pub name: Option<&'static str>,
    writes: [Range<u32>; 2],
    reads: [Range<u32>; 3],
    pub is_guarded: bool,
}

/// An opcode, and how many registers each of [`FIELDS`] stands for.
type Form = (&'static str, [u32; 4]);

impl Operands {
    pub fn of(word: u128, arch: Arch) -> Self {
        let word = Word(word);
        let form = if word.opcode() & 0x1ff < 0x114 { arithmetic(word, arch) } else { other(word) };
        let run = |field: u32, count: u32| {
            let first = word.bits(field, 8) as u32;
            first..(first + count).min(ZERO)
        };
        let counts = form.map_or([0; 4], |(_, counts)| counts);
        let [result, a, b, c] = std::array::from_fn(|field| run(FIELDS[field], counts[field]));
        let name = form.map(|(name, _)| name);
        let (writes, reads) = match name {
            // A texture's third and fourth results go to the last field.
            Some("TEX") => ([result, c], [a, b, 0..0]),
            // A copy's destination is an address.
            Some("LDGSTS") => ([0..0, 0..0], [result, a, 0..0]),
            _ => ([result, 0..0], [a, b, c]),
        };
        Self { name, writes, reads, is_guarded: word.is_guarded() }
    }

    pub fn writes(&self) -> impl Iterator<Item = u32> + use<> {
        self.writes.clone().into_iter().flatten()
    }

    pub fn reads(&self) -> impl Iterator<Item = u32> + use<> {
        self.reads.clone().into_iter().flatten()
    }

    pub fn accesses(&self) -> &'static [AccessKind] {
        match self.name.unwrap_or_default() {
            "LDG" => &[AccessKind::GlobalLoad],
            "STG" | "ATOMG" | "RED" => &[AccessKind::GlobalStore],
            "LDS" | "LDSM" => &[AccessKind::SharedLoad],
            "STS" | "STSM" | "ATOMS" => &[AccessKind::SharedStore],
            "LDGSTS" => &[AccessKind::GlobalLoad, AccessKind::SharedStore],
            _ => &[],
        }
    }
}

/// `LDG R4-R7 ← R2-R3`.
impl fmt::Display for Operands {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |runs: &[Range<u32>]| {
            let named = runs.iter().filter(|run| !run.is_empty()).map(|run| match run.len() {
                1 => format!(" R{}", run.start),
                _ => format!(" R{}-R{}", run.start, run.end - 1),
            });
            named.collect::<Vec<_>>().join(",")
        };
        let (writes, reads) = (list(&self.writes), list(&self.reads));
        let arrow = if writes.is_empty() || reads.is_empty() { "" } else { " ←" };
        write!(f, "{}{writes}{arrow}{reads}", self.name.unwrap_or("?"))
    }
}

/// The low nine bits are the operation. The next three say which source is no register.
fn arithmetic(word: Word, arch: Arch) -> Option<Form> {
    let wide_if = |bit| 1 + word.bits(bit, 1) as u32;
    let converted = |low| if word.bits(low, 2) == 3 { 2 } else { 1 };
    let conversion = [converted(75), 0, converted(84), 0];
    let (operation, layout) = (word.opcode() & 0x1ff, word.opcode() >> 9);
    let (name, [result, a, b, c]) = match operation {
        0x002 => ("MOV", [wide_if(80), 0, wide_if(80), 0]),
        0x003 => ("P2R", [1, 1, 1, 0]),
        0x004 => ("R2P", [0, 1, 1, 0]),
        0x005 => ("CS2R", [wide_if(80), 0, 0, 0]),
        0x006 => ("VOTE", [1, 0, 0, 0]),
        0x007 if layout == 3 => return Some(("SEL", [2, 2, 2, 0])),
        0x007 if matches!(layout, 2 | 7) => ("SEL", [2, 2, 0, 0]),
        0x007 => ("SEL", [1, 1, 1, 0]),
        0x008 => ("FSEL", [1, 1, 1, 0]),
        0x009 => ("FMNMX", [1, 1, 1, 0]),
        0x00a => ("FSET", [1, 1, 1, 0]),
        0x00b => ("FSETP", [0, 1, 1, 0]),
        0x00c => ("ISETP", [0, wide_if(80), wide_if(80), 0]),
        0x00f => ("VIMNMX3", [1; 4]),
        0x010 => ("IADD3", [1; 4]),
        0x011 => ("LEA", [1; 4]),
        0x012 => ("LOP3", [1; 4]),
        0x013 => ("IABS", [1, 0, 1, 0]),
        0x014 | 0x015 => ("VABSDIFF", [1; 4]),
        0x016 => ("PRMT", [1; 4]),
        0x017 if arch.number >= 100 => ("IMNMX", [wide_if(74), wide_if(74), wide_if(74), 0]),
        0x017 => ("IMNMX", [1, 1, 1, 0]),
        0x019 => ("SHF", [1; 4]),
        0x01a => ("SGXT", [1, 1, 1, 0]),
        0x01b => ("BMSK", [1, 1, 1, 0]),
        0x01c => ("PLOP3", [0; 4]),
        0x020 => ("FMUL", [1, 1, 1, 0]),
        0x021 => ("FADD", [1, 1, 1, 0]),
        0x023 => ("FFMA", [1; 4]),
        0x024 => ("IMAD", [1; 4]),
        0x025 => ("IMAD.WIDE", [2, 1, 1, 2]),
        0x026 => ("IDP", [1; 4]),
        0x027 => ("IMAD.HI", [1, 1, 1, 2]),
        0x028 => ("DMUL", [2, 2, 2, 0]),
        0x029 => ("DADD", [2, 2, 0, 2]),
        0x02a => ("DSETP", [0, 2, 2, 0]),
        0x02b => ("DFMA", [2; 4]),
        0x02f => ("ELECT", [0; 4]),
        0x030 => ("HADD2", [1, 1, 1, 0]),
        0x031 => ("HFMA2", [1; 4]),
        0x032 => ("HMUL2", [1, 1, 1, 0]),
        0x033 => ("HSET2", [1, 1, 1, 0]),
        0x034 => ("HSETP2", [0, 1, 1, 0]),
        0x035 if arch.number >= 100 => ("IADD", [wide_if(73), wide_if(73), wide_if(73), 0]),
        0x035 => ("HFMA2", [1; 4]),
        0x036 if arch.number >= 80 => ("VIADD", [1, 1, 1, 0]),
        0x036 => ("HMMA", [2; 4]),
        0x038 => ("I2I", [1, 0, 1, 0]),
        0x039 => ("I2IP", [1; 4]),
        0x03a => ("MOVM", [1, 1, 0, 0]),
        0x03b => return Some(("LDSM", [1 << word.bits(72, 2), 1, 0, 0])),
        0x03e => ("F2FP", [1; 4]),
        0x040 => ("HMNMX2", [1, 1, 1, 0]),
        0x043 => ("F2IP", [1; 4]),
        0x044 => return Some(("STSM", [0, 1, 1 << word.bits(72, 2), 0])),
        0x045 => ("I2FP", [1, 0, 1, 0]),
        0x046 => ("VIADDMNMX", [1; 4]),
        0x048 => ("VIMNMX", [1, 1, 1, 0]),
        0x049..=0x04b => packed(word, operation),
        0x037 | 0x03c | 0x03d | 0x03f | 0x07a | 0x07f => return Some(matrix(word, operation)),
        0x076 => ("FMNMX3", [1; 4]),
        0x0ca => ("R2UR", [0, 1, 0, 0]),
        0x04c..=0x0ff => ("(uniform)", [0; 4]),
        0x100 => ("FLO", [1, 0, 1, 0]),
        0x101 => ("BREV", [1, 0, 1, 0]),
        0x102 => ("FCHK", [0, 1, 1, 0]),
        0x104 | 0x110 => ("F2F", conversion),
        0x105 | 0x111 => ("F2I", conversion),
        0x106 | 0x112 => ("I2F", conversion),
        0x107 | 0x113 => ("FRND", conversion),
        0x108 => ("MUFU", [1, 0, 1, 0]),
        0x109 => ("POPC", [1, 0, 1, 0]),
        _ => return None,
    };
    // When the last source is a constant, the one before it moves to its field.
    let sources = match layout {
        1 => [b, c],
        2 | 3 | 7 if c > 0 => [0, b],
        2 | 3 | 7 => [0, 0],
        _ => [0, c],
    };
    Some((name, [result, a, sources[0], sources[1]]))
}

/// Arithmetic on pairs of floats, each source of which may be one float for both.
fn packed(word: Word, operation: u64) -> Form {
    let pair_unless = |bit| 2 - word.bits(bit, 1) as u32;
    let (a, b, c) = (pair_unless(82), pair_unless(88), pair_unless(84));
    match operation {
        0x049 => ("FFMA2", [2, a, b, c]),
        0x04a => ("FMUL2", [2, a, b, 0]),
        _ => ("FADD2", [2, a, b, 0]),
    }
}

/// A warp's matrix product, whose fragments depend on its shape.
fn matrix(word: Word, operation: u64) -> Form {
    let is_set = |bit| word.bits(bit, 1) == 1;
    let (name, sums, b) = match operation {
        0x03c => {
            let is_deep = is_set(75) || (is_set(83) && !is_set(78));
            ("HMMA", if is_set(76) { 4 } else { 2 }, if is_deep { 2 } else { 1 })
        }
        0x037 | 0x03d if !is_set(86) => return ("IMMA", [2, 1, 1, 2]),
        0x037 | 0x03d => ("IMMA", 4, if is_set(75) != is_set(83) || is_set(85) { 2 } else { 1 }),
        0x03f if word.bits(76, 2) == 0 => return ("DMMA", [4, 2, 2, 4]),
        0x03f => ("DMMA", 8, 1 << word.bits(76, 2)),
        _ => ("QMMA", 4, 2),
    };
    (name, [sums, 2 * b, b, sums])
}

/// Memory, control flow and the rest, whose layouts are fixed.
fn other(word: Word) -> Option<Form> {
    let is_set = |bit| word.bits(bit, 1) == 1;
    let data = u32::from(access_bytes(word.bits(73, 3))).div_ceil(4);
    // Beside a uniform register, the general one may be an offset of 32 bits.
    let address = if is_set(if is_set(91) { 90 } else { 72 }) { 2 } else { 1 };
    let atom = if matches!(word.bits(73, 3), 2 | 5 | 6) { 2 } else { 1 };
    let float_atom = match word.bits(73, 4) {
        10 | 15 => 2,
        11 => 4,
        _ => 1,
    };
    let tensor_columns = 1 << word.bits(83, 3);
    Some(match word.opcode() {
        0x381 | 0x981 => ("LDG", [data, address, 0, 0]),
        0x386 | 0x986 => ("STG", [0, address, data, 0]),
        0x980 => ("LD", [data, address, 0, 0]),
        0x385 => ("ST", [0, address, 0, data]),
        0x985 => ("ST", [0, address, data, 0]),
        0xb82 | 0x582 => ("LDC", [data, 1, 0, 0]),
        0x983 => ("LDL", [data, 1, 0, 0]),
        0x387 | 0x987 => ("STL", [0, 1, data, 0]),
        0x984 => ("LDS", [data, 1, 0, 0]),
        0x388 | 0x988 => ("STS", [0, 1, data, 0]),
        0xdae | 0xfae => ("LDGSTS", [1, 2, 0, 0]),
        0x38a | 0x98a => ("ATOM", [atom, address, atom, 0]),
        0x38b => ("ATOM", [atom, address, atom, atom]),
        0x9a2 => ("ATOM", [float_atom, address, float_atom, 0]),
        0x3a8 | 0x9a8 => ("ATOMG", [atom, address, atom, 0]),
        0x3a9 => ("ATOMG", [atom, address, atom, atom]),
        0x9a3 => ("ATOMG", [float_atom, address, float_atom, 0]),
        0x98e => ("RED", [0, address, atom, 0]),
        0x9a6 => ("RED", [0, address, float_atom, 0]),
        0x38c | 0x98c => ("ATOMS", [atom, 1, atom, 0]),
        0x38d => ("ATOMS", [atom, 1, atom, atom]),
        0xf8c => ("ATOMS", [1, 1, 0, 0]),
        0x389 => ("SHFL", [1; 4]),
        0x589 => ("SHFL", [1, 1, 1, 0]),
        0x989 => ("SHFL", [1, 1, 0, 1]),
        0xf89 => ("SHFL", [1, 1, 0, 0]),
        0x3a1 => ("MATCH", [1, 1 + u32::from(is_set(73)), 0, 0]),
        0x3c4 => ("REDUX", [0, 1, 0, 0]),
        0x919 => ("S2R", [1, 0, 0, 0]),
        0x31c => ("B2R", [1, 0, 0, 0]),
        0x355 => ("BMOV", [1, 0, 0, 0]),
        0x356 => ("BMOV", [0, 0, 1, 0]),
        0x34e | 0x94e => ("LEPC", [2, 0, 0, 0]),
        0x31d | 0x51d | 0x91d => ("BAR", [0, 0, 1, 0]),
        0x348 if is_set(86) => ("WARPSYNC", [0, 1, 0, 0]),
        0x348 => ("WARPSYNC", [0, 0, 1, 0]),
        0x343 | 0x344 => ("CALL", [0, 2, 0, 0]),
        0x949 => ("BRX", [0, 2, 0, 0]),
        0x950 => ("RET", [0, 2, 0, 0]),
        0x5a7 => ("SYNCS", [0, 1, 1, 0]),
        0x9a7 => ("SYNCS", [2, 1, 1, 0]),
        0x9ed => ("STTM", [0, 0, tensor_columns, 0]),
        0x9ee => ("LDTM", [tensor_columns, 0, 0, 0]),
        0x9f0..=0x9f3 | 0xdf0..=0xdf3 => warpgroup_matrix(word),
        0xb9d | 0xf9d => ("SUST", [0, 2, data, 0]),
        0xb99 | 0xf99 => ("SULD", [data, 2, 0, 0]),
        opcode if (0x160..=0x170).contains(&(opcode & 0x1ff)) => {
            let results = word.bits(72, 4).count_ones();
            (
                "TEX",
                [
                    results.min(2),
                    1 + u32::from(word.bits(61, 3) != 0),
                    1,
                    results.saturating_sub(2),
                ],
            )
        }
        opcode => (without_registers(opcode)?, [0; 4]),
    })
}

fn warpgroup_matrix(word: Word) -> Form {
    let columns = 8 * (word.bits(53, 6) as u32 + 1);
    let has_halves = matches!(word.opcode() & 0xf, 0 | 3) && word.bits(75, 1) == 0;
    let sums = columns / if has_halves { 4 } else { 2 };
    ("GMMA", [sums, if word.opcode() >> 9 == 6 { 4 } else { 0 }, 0, sums])
}

fn without_registers(opcode: u64) -> Option<&'static str> {
    Some(match opcode {
        0x918 => "NOP",
        0x91a => "DEPBAR",
        0xb1d => "BAR",
        0x941 => "BSYNC",
        0x942 => "BREAK",
        0x943 | 0x944 => "CALL",
        0x945 => "BSSY",
        0x946 => "YIELD",
        0x547 | 0x947 => "BRA",
        0x948 => "WARPSYNC",
        0x94d => "EXIT",
        0x95c => "BPT",
        0x992 => "MEMBAR",
        0x7ac => "LDCU",
        0x9af => "LDGDEPBAR",
        0x9c3 => "S2UR",
        0x9c5 => "WARPGROUP",
        0x9c8 => "USETMAXREG",
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn registers_are_those_that_nvdisasm_marks() {
        for (word, marked) in [
            (0x000e_2400_0000_0a00_0000_8200_ff0c_7b82, "LDC R12-R13"),
            (0x001f_ca00_0f8e_0203_0000_0004_0000_7c24, "IMAD R0 ← R0, R3"),
            (0x0040_5c10_0000_001c_0c10_7237, "IMMA R16-R19 ← R12-R15, R28-R29, R16-R19"),
            (0x0000_3008_0000_0020_1018_723f, "DMMA R24-R31 ← R16-R31, R32-R39, R8-R15"),
            (0x001e_e506_0000_0004_0204_73a9, "ATOMG R4-R5 ← R2-R3, R4-R5, R6-R7"),
            (0x0870_0818_00e0_0000_0c18_79f0, "GMMA R24-R55 ← R24-R55"),
        ] {
            assert_eq!(Operands::of(word, Arch::sm(90)).to_string(), marked);
        }
    }
}
