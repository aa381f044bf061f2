//! Where variables and buffers lie, and what a kernel's parameters hold.
//!
//! Each region gets a made-up address, far from all others and the same in every state space. A
//! pointer is then a plain number, which can be aligned, swizzled and stored like any other. A pointer
//! parameter whose buffer is not given is an unknown, and addresses near it lie in its region.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::FieldValue;
use super::frame::Frame;
use super::run::Run;
use crate::block::search::Inputs;
use crate::block::{Access, Basis, Int, Mask, RegionId, Step, Value, identity};
use crate::model::{Memory, Region, Size, name};
use crate::ptx::{Base, Space, Variable};

/// Shared addresses have 32 bits, and each region has `1 << SHARED_BITS` of them to itself.
const SHARED_BITS: u32 = 21;
const OTHER_BITS: u32 = 44;
/// Code for pairs of blocks clears this bit of a shared address, so none has it.
const PEER_BIT: i64 = 1 << 24;
/// An address this near to an unknown parameter is an offset from it.
const NEAR: u64 = 1 << 40;
/// With real arguments, a lower address is an offset from a null pointer.
const NULL_REACH: i64 = 1 << 28;
const MAX_PARAMETERS: usize = 64;
/// The threads of one access may point into this many regions.
const MAX_TARGETS: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key {
    /// By where it is declared, which is unique in a module.
    Variable(u32),
    DynamicShared,
    Buffer {
        parameter: u32,
        offset: u32,
    },
}

/// A number among the kernel's parameters that is not given.
struct Unknown {
    identity: i64,
    parameter: u32,
    offset: i64,
    region: Option<RegionId>,
}

#[derive(Default)]
pub struct Addresses {
    placed: FxHashMap<Key, Value>,
    /// By the start of each, and the other way round.
    regions: FxHashMap<i64, RegionId>,
    starts: FxHashMap<RegionId, i64>,
    last_shared: i64,
    /// The regions that are the kernel's parameters themselves.
    parameters: FxHashMap<RegionId, u32>,
    unknowns: Vec<Unknown>,
    other_global: Option<RegionId>,
    /// An empty region at address 0.
    null: Option<RegionId>,
    pub has_generic_shared: bool,
}

/// The accesses of one instruction, by region. Threads whose address is not understood are in none.
pub type Targets = SmallVec<[(Step, Access); 1]>;

/// The start of the region that an address would lie in.
fn start_near(address: i64) -> i64 {
    let bits = if address.unsigned_abs() < 1 << 32 { SHARED_BITS } else { OTHER_BITS };
    address.wrapping_add(1 << (bits - 1)) >> bits << bits
}

/// `tile`, of the mangled name of a variable inside a function.
fn source_name(variable: &Variable) -> Option<Arc<str>> {
    let whole = name::demangled(variable.name);
    let name = whole.rsplit("::").next().unwrap_or(&whole);
    (!name.starts_with("__local_depot")).then(|| crate::text::clipped(name, 60).into())
}

impl Addresses {
    /// The parameter and offset of the unknown that a value exceeds by a constant, and that constant.
    pub fn parameter_near(&self, value: &Value) -> Option<(u32, i64, i64)> {
        let excess = |unknown: &Unknown| value.identity_of(0).wrapping_sub(unknown.identity);
        let near = self.unknowns.iter().find(|unknown| excess(unknown).unsigned_abs() < NEAR)?;
        value.is_uniform().then(|| (near.parameter, near.offset, excess(near)))
    }

    pub fn parameter_of(&self, region: RegionId) -> Option<u32> {
        self.parameters.get(&region).copied()
    }
}

impl<'r> Run<'r> {
    fn place(&mut self, key: Key, region: impl FnOnce() -> Region) -> Value {
        if let Some(address) = self.addresses.placed.get(&key) {
            return address.clone();
        }
        let (region, addresses) = (region(), &mut self.addresses);
        let start = if region.memory.is_shared() {
            addresses.last_shared += 1 << SHARED_BITS;
            addresses.last_shared += addresses.last_shared & PEER_BIT;
            Some(addresses.last_shared).filter(|&start| start < i32::MAX.into())
        } else {
            (addresses.regions.len() as i64 + 1).checked_mul(1 << OTHER_BITS)
        };
        let Some(start) = start else { return self.guess() };
        let id = self.machine.region(region);
        addresses.regions.insert(start, id);
        addresses.starts.insert(id, start);
        addresses.placed.entry(key).or_insert(Value::known(start).pointing_into(id)).clone()
    }

    /// The address of a variable.
    pub fn address_of(&mut self, frame: &Frame, base: Base) -> Value {
        let signature = match base {
            Base::Variable(index)
                if (index as usize) < frame.code.body.signature_registers.len() =>
            {
                Some(index)
            }
            _ => None,
        };
        if let Some(index) = signature.filter(|_| !frame.code.function.is_kernel) {
            return frame
                .signature
                .get(index as usize)
                .cloned()
                .flatten()
                .unwrap_or_else(|| self.guess_each());
        }
        let Some(variable) = frame.code.variable(base) else { return self.guess() };
        // An array that is defined elsewhere may be declared with any size.
        let is_sized = variable.bytes > 0 && !variable.is_extern;
        let size = if is_sized { Size::Known(variable.bytes) } else { Size::Unknown };
        let (key, own) = (Key::Variable(variable.span.start), |memory| (memory, size));
        let (key, (memory, size)) = match variable.space {
            Space::Shared if variable.bytes == 0 => {
                let size = self.launch.dynamic_shared.map_or(Size::Unknown, Size::Known);
                (Key::DynamicShared, (Memory::DynamicShared, size))
            }
            Space::Shared => (key, own(Memory::Shared)),
            Space::Local => (key, own(Memory::Local)),
            Space::Const => (key, own(Memory::Constant)),
            Space::Global => (key, own(Memory::Global)),
            Space::Param if signature.is_some() => (key, (Memory::Constant, Size::Unknown)),
            Space::Param => (key, (Memory::Local, Size::Unknown)),
            _ => return self.guess(),
        };
        let name = || if variable.space == Space::Param { None } else { source_name(variable) };
        let address = self.place(key, || Region { name: name(), ..Region::new(memory, size) });
        if let (Some(index), Some(region)) = (signature, address.origin()) {
            self.addresses.parameters.insert(region, index);
        }
        address
    }

    /// All global memory that is not known to be some variable's or parameter's.
    pub fn other_global(&mut self) -> RegionId {
        let new = || self.machine.region(Region::new(Memory::Global, Size::Unknown));
        *self.addresses.other_global.get_or_insert_with(new)
    }

    /// Some bytes of one of the kernel's parameters.
    pub fn parameter(&mut self, parameter: u32, offset: i64, bytes: u32) -> Value {
        if let Inputs::Partial(choice) = self.inputs
            && (choice.parameter, choice.offset) == (parameter, offset)
        {
            return Value::known(choice.value).resting_on(Basis::Input);
        }
        let Some(fields) =
            self.launch.arguments.as_ref().and_then(|all| all.get(parameter as usize))
        else {
            // What holds for an unknown holds for any input, so it weakens no finding by itself.
            let value = Value::unknown(
                identity(parameter.into(), offset << 8 | i64::from(bytes)),
                Basis::Own,
            );
            let (identity, unknowns) = (value.identity_of(0), &mut self.addresses.unknowns);
            if unknowns.len() < MAX_PARAMETERS
                && unknowns.iter().all(|known| known.identity != identity)
            {
                unknowns.push(Unknown { identity, parameter, offset, region: None });
            }
            return value;
        };
        let (wanted, mut bits) = (offset..offset.saturating_add(bytes.min(8).into()), 0);
        for field in fields {
            let own = i64::from(field.offset)..i64::from(field.offset) + i64::from(field.bytes);
            let shared = own.start.max(wanted.start)..own.end.min(wanted.end);
            match field.value {
                _ if shared.is_empty() => {}
                FieldValue::Bits(number) if own == wanted => return number.into(),
                FieldValue::Bits(number) => {
                    let byte = |at: i64| {
                        (number >> (8 * (at - own.start)).min(63) & 0xFF) << (8 * (at - offset))
                    };
                    bits |= shared.map(byte).fold(0, |all, byte| all | byte);
                }
                FieldValue::Buffer(size) if own == wanted => {
                    let size = if size >> (OTHER_BITS - 2) == 0 {
                        Size::Known(size)
                    } else {
                        Size::Unknown
                    };
                    let region = || Region {
                        parameter: Some(parameter),
                        ..Region::new(Memory::Global, size)
                    };
                    return self.place(Key::Buffer { parameter, offset: field.offset }, region);
                }
                FieldValue::Inside { buffer, bytes, offset } if own == wanted => {
                    let region = || Region {
                        parameter: Some(buffer),
                        ..Region::new(Memory::Global, Size::Known(bytes))
                    };
                    return self
                        .place(Key::Buffer { parameter: buffer, offset: 0 }, region)
                        .plus(&offset.into());
                }
                _ => return self.guess(),
            }
        }
        bits.into()
    }

    /// `isspacep`.
    pub fn is_in_space(&mut self, address: &Value, space: Space) -> Value {
        let Some(region) = address.origin() else {
            return Value::opaque(space as i64, &[address])
                .within(Int::BOOL.range())
                .resting_on(Basis::Guess);
        };
        let own = match self.machine.describe(region).memory {
            Memory::Shared | Memory::DynamicShared => Space::Shared,
            Memory::Local => Space::Local,
            Memory::Constant => Space::Const,
            Memory::Global => Space::Global,
        };
        Value::known((own == space).into())
    }

    /// The region of one thread's address, and its start.
    fn region_at(
        &mut self,
        address: &Value,
        thread: usize,
        space: Space,
    ) -> Option<(RegionId, i64)> {
        let (number, addresses) = (address.identity_of(thread), &self.addresses);
        let tagged =
            address.origin().and_then(|region| Some((region, *addresses.starts.get(&region)?)));
        let start = start_near(number);
        match (addresses.regions.get(&start), tagged) {
            (Some(&near), Some((region, _))) if near != region && address.is_known() => {
                // An index far outside its array lands near another.
                let is_inside = match self.machine.describe(near).size {
                    Size::Known(size) => (0..size as i64).contains(&(number - start)),
                    _ => number >= start,
                };
                return if is_inside { Some((near, start)) } else { tagged };
            }
            (_, Some(_)) => return tagged,
            (Some(&near), None)
                if address.is_known() || (number - start).unsigned_abs() < 1 << 24 =>
            {
                return Some((near, start));
            }
            _ => {}
        }
        if !matches!(space, Space::Global | Space::Generic) {
            return None;
        }
        if self.replay.is_some() && address.is_known() && (0..NULL_REACH).contains(&number) {
            let new = || self.machine.region(Region::new(Memory::Global, Size::Known(0)));
            return Some((*self.addresses.null.get_or_insert_with(new), 0));
        }
        let is_near =
            |unknown: &&mut Unknown| number.wrapping_sub(unknown.identity).unsigned_abs() < NEAR;
        if let Some(unknown) = self.addresses.unknowns.iter_mut().find(is_near) {
            let region = Region {
                parameter: Some(unknown.parameter),
                ..Region::new(Memory::Global, Size::Unknown)
            };
            return Some((
                *unknown.region.get_or_insert_with(|| self.machine.region(region)),
                unknown.identity,
            ));
        }
        let may_be_private = address.basis() >= Basis::Guess;
        let is_global = space == Space::Global || address.origin().is_some() || !may_be_private;
        is_global.then(|| (self.other_global(), 0))
    }

    /// Gives the accesses, and whether they cover all the threads.
    pub fn targets(
        &mut self,
        step: &Step,
        address: &Value,
        space: Space,
        bytes: u32,
    ) -> (Targets, bool) {
        let address =
            &if space == Space::Shared { address.wrapped(Int::I32) } else { address.clone() };
        let (mut targets, mut rest, mut is_whole) = (Targets::new(), step.threads, true);
        let range = address.range();
        let is_one_region = address.origin().is_some()
            || !address.is_known()
            || start_near(range.low) == start_near(range.high);
        while let Some(first) = rest.lowest() {
            if targets.len() == MAX_TARGETS {
                return (targets, false);
            }
            let start = start_near(address.identity_of(first));
            let threads: Mask = if is_one_region {
                rest
            } else {
                rest.filter(|thread| start_near(address.identity_of(thread)) == start)
            };
            rest -= threads;
            match self.region_at(address, first, space) {
                Some((region, start)) => {
                    let access = Access::new(region, address.minus(&start.into()), bytes);
                    targets.push((Step { threads, ..*step }, access));
                }
                None => is_whole = false,
            }
        }
        (targets, is_whole)
    }
}
