//! What each name means inside a body. `%r<N>` is kept as a range and never expanded.

use rustc_hash::FxHashMap;

use super::token::MAX_NESTING;
use super::{Base, Body, Register, RegisterId, Space, Type, Variable};

const UNUSED: u32 = u32::MAX;
const RECENT: usize = 16;

struct Binding<'a> {
    name: &'a str,
    /// The size of a range.
    count: Option<u64>,
    meaning: Meaning,
    /// The binding of the same name that this one hides.
    hidden: Option<u32>,
}

enum Meaning {
    /// `used` holds the number of each member that has been seen, up to some index.
    Registers {
        ty: Type,
        lanes: u8,
        serial: u32,
        used: Vec<RegisterId>,
    },
    Variable {
        index: u32,
        stride: u64,
    },
}

#[derive(Default)]
pub struct Names<'a> {
    bindings: Vec<Binding<'a>>,
    plain: FxHashMap<&'a str, u32>,
    ranges: FxHashMap<&'a str, u32>,
    /// Members of ranges whose index is too high for a table.
    sparse: FxHashMap<(u32, u64), RegisterId>,
    /// How many more table slots the body's size justifies.
    slots_left: u64,
    declared: u32,
    /// Ranges that were found lately, by their packed prefix: most operands need no more than this.
    recent: [(u64, u32); RECENT],
    /// While false, as it is for most compilers, `%r5` can only be a member of a range.
    has_plain_numbered: bool,
    has_numbered_prefix: bool,
}

fn ends_in_digit(name: &str) -> bool {
    name.as_bytes().last().is_some_and(u8::is_ascii_digit)
}

/// `%r12` as `%r` and `12`.
pub fn split_number(name: &str) -> (&str, &str) {
    name.split_at(name.bytes().rposition(|byte| !byte.is_ascii_digit()).map_or(0, |last| last + 1))
}

impl<'a> Names<'a> {
    pub fn for_body(bytes: usize) -> Self {
        Self { slots_left: 1024 + bytes as u64, ..Self::default() }
    }

    /// The point to return to when the scope that starts here ends.
    pub fn depth(&self) -> usize {
        self.bindings.len()
    }

    pub fn leave(&mut self, depth: usize) {
        for binding in self.bindings.drain(depth..).rev() {
            if binding.count.is_some() {
                self.recent = Default::default();
            }
            let table = if binding.count.is_some() { &mut self.ranges } else { &mut self.plain };
            match binding.hidden {
                Some(hidden) => table.insert(binding.name, hidden),
                None => table.remove(binding.name),
            };
        }
    }

    /// Binds a name. Anything but a register is also added to the body's variables.
    pub fn declare(&mut self, variable: Variable<'a>, body: &mut Body<'a>) {
        let Variable { name, count, ty, lanes, .. } = variable;
        self.declared += 1;
        let meaning = if variable.space == Space::Register {
            Meaning::Registers { ty, lanes, serial: self.declared, used: Vec::new() }
        } else {
            let stride = variable.bytes.checked_div(count.unwrap_or(1)).unwrap_or(0);
            body.variables.push(variable);
            Meaning::Variable { index: body.variables.len() as u32 - 1, stride }
        };
        self.has_plain_numbered |= count.is_none() && name.starts_with('%') && ends_in_digit(name);
        if count.is_some() {
            self.recent = Default::default();
        }
        self.has_numbered_prefix |= count.is_some() && ends_in_digit(name);
        let table = if count.is_some() { &mut self.ranges } else { &mut self.plain };
        let hidden = table.insert(name, self.bindings.len() as u32);
        self.bindings.push(Binding { name, count, meaning, hidden });
    }

    /// Whether `name` looks like a member of a declared range, such as `%r99` beside `%r<8>`.
    pub fn is_past_a_range(&self, name: &str) -> bool {
        ends_in_digit(name) && self.ranges.contains_key(split_number(name).0)
    }

    /// What `name` stands for, and the offset of a member inside a range of variables.
    #[inline]
    pub fn resolve(&mut self, name: &'a str, body: &mut Body<'a>) -> Option<(Base, i64)> {
        let member = self.member(name);
        let may_be_plain = member.is_none() || self.has_plain_numbered || !name.starts_with('%');
        let plain =
            if may_be_plain { self.plain.get(name).map(|&binding| (binding, 0)) } else { None };
        Some(self.meaning(member.max(plain)?, name, body))
    }

    #[inline(always)]
    fn meaning(
        &mut self,
        (binding, member): (u32, u64),
        name: &'a str,
        body: &mut Body<'a>,
    ) -> (Base, i64) {
        match &mut self.bindings[binding as usize].meaning {
            Meaning::Variable { index, stride } => {
                (Base::Variable(*index), (member * *stride) as i64)
            }
            Meaning::Registers { ty, lanes, serial, used } => {
                let missing = (member + 1).saturating_sub(used.len() as u64);
                if missing > 0 && missing <= self.slots_left && self.sparse.is_empty() {
                    self.slots_left -= missing;
                    used.resize(member as usize + 1, UNUSED);
                }
                let slot = match used.get_mut(member as usize) {
                    Some(slot) => slot,
                    None => self.sparse.entry((*serial, member)).or_insert(UNUSED),
                };
                if *slot == UNUSED {
                    *slot = body.registers.len() as u32;
                    body.registers.push(Register { name, ty: *ty, lanes: *lanes });
                }
                (Base::Register(*slot), 0)
            }
        }
    }

    /// Most operands are like `%rd12,`: a member of a range and nothing more. This reads one in a
    /// single pass, and gives the rest of the input with what [`Self::resolve`] would.
    #[inline(always)]
    pub fn whole_member(
        &mut self,
        input: &'a str,
        body: &mut Body<'a>,
    ) -> Option<(&'a str, (Base, i64))> {
        let window @ [b'%', ..] = input.as_bytes().first_chunk::<16>()? else { return None };
        let (mut prefix, mut index, mut end) = (u64::from(b'%'), 0, 1);
        while end < 8 && window[end].is_ascii_lowercase() {
            (prefix, end) = (prefix << 8 | u64::from(window[end]), end + 1);
        }
        let letters = end;
        while end < 15 && window[end].is_ascii_digit() {
            (index, end) = (index * 10 + u64::from(window[end] - b'0'), end + 1);
        }
        let is_whole = end > letters && matches!(window[end], b',' | b';' | b']' | b'}');
        if !is_whole || self.has_plain_numbered {
            return None;
        }
        let slot = &mut self.recent[(prefix.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 60) as usize];
        if slot.0 != prefix {
            *slot = (prefix, *self.ranges.get(&input[..letters])?);
        }
        let (binding, (name, rest)) = (slot.1, input.split_at(end));
        (self.bindings[binding as usize].count > Some(index))
            .then(|| (rest, self.meaning((binding, index), name, body)))
    }

    /// The innermost range that holds `name`, and its index there.
    fn member(&self, name: &str) -> Option<(u32, u64)> {
        let (prefix, digits) = split_number(name);
        if digits.is_empty() || digits.len() > 19 {
            return None;
        }
        let splits = if self.has_numbered_prefix { digits.len() } else { 1 };
        (prefix.len()..prefix.len() + splits).find_map(|split| {
            let index =
                name.bytes().skip(split).fold(0, |sum, digit| sum * 10 + u64::from(digit - b'0'));
            let innermost = self.ranges.get(&name[..split]).copied();
            std::iter::successors(innermost, |&binding| self.bindings[binding as usize].hidden)
                .take(MAX_NESTING)
                .find(|&binding| self.bindings[binding as usize].count > Some(index))
                .map(|binding| (binding, index))
        })
    }
}
