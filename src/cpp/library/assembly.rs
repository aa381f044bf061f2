//! What inline PTX does, as far as its opcodes tell.

/// Opcodes that touch memory, wait, or exchange values between threads. All others only compute.
const WITH_EFFECTS: [&str; 29] = [
    "activemask",
    "atom",
    "bar",
    "barrier",
    "bra",
    "call",
    "clusterlaunchcontrol",
    "cp",
    "elect",
    "exit",
    "ld",
    "ldmatrix",
    "ldu",
    "mapa",
    "match",
    "mbarrier",
    "movmatrix",
    "multimem",
    "red",
    "redux",
    "ret",
    "shfl",
    "st",
    "stmatrix",
    "tcgen05",
    "trap",
    "vote",
    "wgmma",
    "wmma",
];

/// One instruction: `cp.async.wait_group %0` has the parts `cp`, `async` and `wait_group`.
#[derive(Debug, PartialEq, Eq)]
pub struct Instruction<'t> {
    pub parts: Vec<&'t str>,
    pub operands: Vec<Operand<'t>>,
    pub is_guarded: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand<'t> {
    /// `%2` or `[%2]`: the statement's outputs are counted first, then its inputs.
    Given(usize),
    Number(i64),
    Other(&'t str),
}

impl Instruction<'_> {
    pub fn only_computes(&self) -> bool {
        !WITH_EFFECTS.contains(&self.parts[0])
    }

    /// A load or store that names global memory, and no ordering.
    pub fn is_plain_global_access(&self) -> bool {
        let orders = |part: &&str| matches!(*part, "volatile" | "acquire" | "release" | "relaxed");
        matches!(self.parts[0], "ld" | "ldu" | "st")
            && self.parts.contains(&"global")
            && !self.parts.iter().any(orders)
    }
}

pub fn instructions(text: &str) -> impl Iterator<Item = Instruction<'_>> {
    text.split(';').filter_map(|statement| {
        let statement =
            statement.trim_start_matches(|it: char| it.is_whitespace() || "{}".contains(it));
        let (is_guarded, rest) = match statement.strip_prefix('@') {
            Some(guarded) => (true, guarded.split_once(char::is_whitespace)?.1.trim_start()),
            None => (false, statement),
        };
        let (opcode, operands) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
        if opcode.is_empty() || opcode.starts_with('.') {
            return None;
        }
        // What follows a label is not looked into.
        let opcode = if opcode.ends_with(':') { "bra" } else { opcode };
        let operands = operands.split(',').map(str::trim).filter(|it| !it.is_empty()).map(operand);
        Some(Instruction {
            parts: opcode.split('.').collect(),
            operands: operands.collect(),
            is_guarded,
        })
    })
}

fn operand(text: &str) -> Operand<'_> {
    let bare = text.trim_matches(['[', ']', '{', '}', ' ']);
    match bare.strip_prefix('%').map(str::parse) {
        Some(Ok(position)) => Operand::Given(position),
        _ => bare.parse().map_or(Operand::Other(bare.trim_start_matches('%')), Operand::Number),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn declarations_and_guards_are_set_aside() {
        let text = "{ .reg .pred p;\n setp.ne.b32 p, %0, 0;\n @p cp.async.cg.shared.global [%1], [%2], 16;\n}";
        let [compare, copy] = &instructions(text).collect::<Vec<_>>()[..] else { panic!("two") };
        assert!(compare.only_computes() && !copy.only_computes() && copy.is_guarded);
        assert_eq!(copy.operands, [Operand::Given(1), Operand::Given(2), Operand::Number(16)]);
    }
}
