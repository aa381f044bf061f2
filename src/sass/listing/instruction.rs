//! One instruction as both tools print it: `/*0170*/ @!P0 OPCODE.MOD operands ;`.

use nom::bytes::complete::{tag, take_till1, take_until, take_while1};
use nom::character::complete::{char, hex_digit1, space0};
use nom::combinator::{map_res, opt, verify};
use nom::sequence::{delimited, preceded, terminated};
use nom::{IResult, Parser};

use crate::model::InstructionClass as Class;
use crate::sass::{Callee, Op};

#[derive(Clone, Copy, Debug)]
pub struct Instruction<'a> {
    pub offset: u32,
    guard: Option<&'a str>,
    base: &'a str,
    modifiers: &'a str,
    operands: &'a str,
    /// The text of nvdisasm's `(*"..."*)`.
    pub annotation: &'a str,
    /// Its encoding, as far as the listing has shown it.
    pub word: Option<u128>,
}

/// The `/*0170*/` that starts a line of code or data.
pub fn offset(line: &str) -> IResult<&str, u32> {
    let number = map_res(hex_digit1, |digits| u32::from_str_radix(digits, 16));
    let number = verify(number, |&offset| i32::try_from(offset).is_ok());
    terminated(delimited(tag("/*"), number, tag("*/")), space0).parse(line)
}

pub fn parse(line: &str) -> Option<Instruction<'_>> {
    let is_opcode = |c: char| c.is_ascii_alphanumeric() || c == '.' || c == '_';
    let guard = preceded(char('@'), terminated(take_till1(char::is_whitespace), space0));
    let opcode = verify(take_while1(is_opcode), |word: &str| {
        word.starts_with(|c: char| c.is_ascii_uppercase())
    });
    // Before sm_70, braces enclose a pair of instructions that issue together.
    let pair = terminated(char('{'), space0);
    let (rest, (offset, _, guard, opcode)) =
        (offset, opt(pair), opt(guard), opcode).parse(line).ok()?;
    let rest = rest.split_once("/*").map_or(rest, |(rest, _)| rest);
    let rest = rest.trim_end().trim_end_matches(['}', ';', ' ', '\t']);
    let annotated: IResult<_, _> =
        (take_until("(*\""), delimited(tag("(*\""), take_until("\""), tag("\""))).parse(rest);
    let (operands, annotation) = annotated.map_or((rest, ""), |(_, parts)| parts);
    let (base, modifiers) = opcode.split_once('.').unwrap_or((opcode, ""));
    Some(Instruction {
        offset,
        guard,
        base,
        modifiers,
        operands: operands.trim(),
        annotation,
        word: encoding(line),
    })
}

/// The `/* 0x000fe20000000800 */` that ends a line: half of an instruction of sm_70 or later.
pub fn encoding(line: &str) -> Option<u128> {
    let (digits, _) = line.rsplit_once("/* 0x")?.1.split_once(" */")?;
    u64::from_str_radix(digits, 16).ok().map(u128::from)
}

fn hex(text: &str) -> Option<i64> {
    let (sign, digits) = text.strip_prefix('-').map_or((1, text), |digits| (-1, digits));
    Some(sign * i64::from(u32::from_str_radix(digits.strip_prefix("0x")?, 16).ok()?))
}

impl<'a> Instruction<'a> {
    fn has(&self, modifier: &str) -> bool {
        self.modifiers.split('.').any(|found| found == modifier)
    }

    fn operands(&self) -> impl DoubleEndedIterator<Item = &'a str> {
        self.operands.split(',').map(str::trim)
    }

    pub fn class(&self) -> Class {
        match self.base {
            "LDL" | "STL" => Class::LocalMemory,
            "LDG" | "STG" | "LDGSTS" => Class::GlobalMemory,
            "LDS" | "STS" | "LDSM" | "STSM" => Class::SharedMemory,
            "LD" | "ST" | "LDC" | "ULDC" | "LDCU" => Class::OtherMemory,
            "ATOM" | "ATOMG" | "ATOMS" | "RED" | "REDG" => Class::Atomic,
            "BAR" | "UCGABAR_ARV" | "UCGABAR_WAIT" => Class::Barrier,
            "BRA" | "BRX" | "BRXU" | "RET" | "EXIT" | "BRK" | "CONT" | "SYNC" => Class::Branch,
            "CALL" | "CAL" | "JCAL" => Class::Call,
            "DADD" | "DMUL" | "DFMA" | "DSETP" => Class::Fp64,
            base if base.ends_with("MMA") => Class::Tensor,
            _ => Class::Other,
        }
    }

    pub fn is_nop(&self) -> bool {
        self.base == "NOP"
    }

    pub fn is_conditional(&self) -> bool {
        let has_predicate = || {
            self.has("DIV")
                || self.has("CONV")
                || self.operands().any(|operand| {
                    let name = operand.trim_start_matches(['!', 'U']);
                    name.starts_with("CC.")
                        || name.strip_prefix('P').is_some_and(|n| n.parse::<u8>().is_ok())
                })
        };
        self.guard.is_some_and(|guard| guard != "PT")
            || (matches!(self.class(), Class::Branch | Class::Call) && has_predicate())
    }

    /// The name in `` `(name) ``.
    fn label(&self) -> Option<&'a str> {
        self.operands.rsplit_once("`(")?.1.strip_suffix(')')
    }

    /// `find` gives the offset of a label in this section.
    pub fn op(&self, find: impl Fn(&str) -> Option<u32>) -> Option<Op> {
        let target = || match self.label() {
            Some(label) => find(label),
            None => u32::try_from(hex(self.operands().next_back()?)?).ok(),
        };
        Some(match self.base {
            "LDL" => Op::LocalLoad(self.access_bytes()),
            "STL" => Op::LocalStore(self.access_bytes()),
            "BRA" => Op::Branch(target().unwrap_or(u32::MAX)),
            "BRX" | "BRXU" | "BRK" | "CONT" | "SYNC" => Op::Jump,
            "RET" => Op::Return,
            "EXIT" => Op::Exit,
            "CALL" | "CAL" | "JCAL" => Op::Call(match (self.label(), target()) {
                _ if self.operands.starts_with(['R', 'U']) => Callee::Pointer,
                (_, Some(target)) if self.has("REL") || self.base == "CAL" => Callee::At(target),
                (Some(name), _) => Callee::Named(name.into()),
                _ => Callee::Unresolved,
            }),
            "USETMAXREG" => Op::TradeRegisters,
            "WARPGROUP" if self.has("DEPBAR") && self.operands.ends_with(" 0x0") => Op::AwaitWgmmas,
            base if base.ends_with("GMMA") => Op::Wgmma,
            _ => return self.stack_op(),
        })
    }

    fn access_bytes(&self) -> u8 {
        let widths = [("128", 16), ("64", 8), ("U16", 2), ("S16", 2), ("U8", 1), ("S8", 1)];
        widths.into_iter().find(|(modifier, _)| self.has(modifier)).map_or(4, |(_, bytes)| bytes)
    }

    /// An addition to R1, the stack pointer.
    fn stack_op(&self) -> Option<Op> {
        self.operands.strip_prefix("R1,")?;
        let is_addition =
            matches!(self.base, "IADD" | "IADD3" | "IADD32I" | "VIADD") || self.has("IADD");
        let terms = || self.operands().skip(1).map(|term| term.trim_end_matches(".reuse"));
        if !is_addition || !terms().any(|term| term == "R1") {
            return None;
        }
        let is_variable =
            |term: &str| register(term.trim_start_matches(['-', 'U'])).is_some() && term != "R1";
        if terms().any(is_variable) {
            return Some(Op::Alloca);
        }
        let amount = terms().find_map(hex)? as i32;
        (amount < 0).then(|| Op::Reserve(amount.unsigned_abs()))
    }

    /// With `setmaxnreg`, some warps use more registers than the kernel is launched with.
    pub fn trades_registers(&self) -> bool {
        self.base == "USETMAXREG"
    }

    pub fn highest_register(&self) -> Option<u8> {
        let operands =
            self.operands.split_once('`').map_or(self.operands, |(operands, _)| operands);
        operands.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter_map(register).max()
    }

    /// The highest named barrier that it may use, plus one; `None` if a register says which.
    pub fn barriers(&self) -> Option<u32> {
        match self.base {
            "BAR" => u32::try_from(hex(self.operands().next()?)? + 1).ok(),
            _ => Some(0),
        }
    }
}

fn register(word: &str) -> Option<u8> {
    word.strip_prefix('R')?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_gives_its_guard_registers_and_offset() {
        let line = "/*0a30*/               @!P0 FADD R17, R3, R12 ;";
        assert_eq!(offset(line).unwrap().1, 0xa30);
        let instruction = parse(line).unwrap();
        assert!(instruction.is_conditional() && !instruction.is_nop());
        assert_eq!(instruction.highest_register(), Some(17));
        assert!(parse("/*0a40*/                    NOP;").unwrap().is_nop());
    }
}
