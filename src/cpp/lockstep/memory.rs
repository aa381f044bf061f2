//! Loads, stores and copies, in the machine's memory or in a thread's own.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Run;
use super::value::{Lanes, Number};
use crate::block::{Access, Basis, RegionId, Value};
use crate::cpp::sema::ir::Node;
use crate::cpp::sema::{Extent, Global, Loc, POINTER_BYTES, Sema, Storage, Type, TypeKind};
use crate::cpp::syntax::ast::{Flags, TokenRange};
use crate::model::{Memory, Region, Shape, Size};

/// A larger struct is copied as one piece of data.
const MAX_SCALARS: usize = 16;

#[derive(Default)]
pub struct Regions {
    pub dynamic_bytes: Option<u64>,
    dynamic: Option<RegionId>,
    /// Whether each buffer that may be absent is there.
    pub optional: FxHashMap<RegionId, Value>,
    locals: FxHashMap<(usize, TokenRange), RegionId>,
    /// What each variable that is a pointer leads to.
    buffers: FxHashMap<RegionId, RegionId>,
    pub has_shared: bool,
    /// Those in global memory through which threads may be passing data to each other.
    written: FxHashSet<RegionId>,
}

impl Regions {
    /// Whether a pointer into the region is other than null.
    pub fn is_set(&self, region: RegionId) -> Value {
        self.optional.get(&region).cloned().unwrap_or_else(|| 1.into())
    }
}

/// The offsets and types of the scalars in an object, unless there are more than `most`.
pub fn scalars<'p>(sema: &Sema<'p>, ty: Type<'p>, most: usize) -> Option<Vec<(u64, Type<'p>)>> {
    let (mut all, mut pending) = (Vec::new(), vec![(0, ty)]);
    while let Some((offset, ty)) = pending.pop() {
        match ty.kind() {
            TypeKind::Array(element, Extent::Known(count)) if count <= most as u64 => {
                let stride = sema.size_of(element).bytes;
                pending.extend((0..count).rev().map(|at| (offset + at * stride, element)));
            }
            TypeKind::Array(..) => return None,
            TypeKind::Class(class) => {
                let layout = sema.layout(class);
                let fields =
                    layout.fields.iter().take(if layout.is_union { 1 } else { usize::MAX });
                pending.extend(fields.rev().map(|field| (offset + field.offset, field.ty)));
            }
            _ => all.push((offset, ty)),
        }
        if all.len() + pending.len() > most {
            return None;
        }
    }
    Some(all)
}

fn region_of<'p>(sema: &Sema<'p>, memory: Memory, name: &str, ty: Type<'p>) -> Region {
    let (mut extents, mut inner) = (Vec::new(), ty);
    while let TypeKind::Array(element, extent) = inner.kind() {
        extents.push(if let Extent::Known(count) = extent { count } else { 0 });
        inner = element;
    }
    let is_whole = !extents.iter().skip(1).any(|it| *it == 0);
    let element_bytes = sema.size_of(inner).exact().filter(|_| is_whole);
    Region {
        name: Some(Arc::from(name)),
        shape: element_bytes.map(|element_bytes| Shape { element_bytes, extents }),
        ..Region::new(memory, sema.size_of(ty).exact().map_or(Size::Unknown, Size::Known))
    }
}

impl<'p> Run<'_, 'p> {
    pub(super) fn global(&mut self, global: &'p Global<'p>) -> Lanes<'p> {
        if let Some(known) = self.globals.get(&global.identity) {
            return known.clone();
        }
        let (ty, flags) = (self.sema.type_of_global(global), global.declaration.specifiers.flags);
        let memory = match global.storage {
            Storage::Shared => Memory::Shared,
            Storage::DynamicShared => Memory::DynamicShared,
            _ if ty.is_const || global.storage == Storage::Host => return self.constant(global),
            _ if flags.contains(Flags::CONSTANT) => Memory::Constant,
            _ => Memory::Global,
        };
        let mut region = region_of(self.sema, memory, &global.name(), ty);
        self.regions.has_shared |= memory.is_shared();
        let id = match self.regions.dynamic {
            Some(dynamic) if memory == Memory::DynamicShared => dynamic,
            _ if memory == Memory::DynamicShared => {
                region.size = self.regions.dynamic_bytes.map_or(Size::Unknown, Size::Known);
                *self.regions.dynamic.insert(self.machine.region(region))
            }
            _ => self.machine.region(region),
        };
        let address = Lanes::from(Value::known(0).pointing_into(id));
        self.globals.insert(global.identity, address.clone());
        address
    }

    fn constant(&mut self, global: &'p Global<'p>) -> Lanes<'p> {
        let object = self.objects.add(None);
        self.globals.insert(global.identity, object.into());
        if let Some(body) = self.sema.initializer(global).filter(|_| !global.is_local) {
            self.run_initializer(body, object.into());
            self.make_constant(object);
        }
        object.into()
    }

    pub(super) fn advance(&mut self, pointer: &Lanes<'p>, bytes: &Lanes<'p>) -> Lanes<'p> {
        let by = self.number(bytes);
        match pointer {
            Lanes::Own(object, offset) => Lanes::Own(*object, offset.plus(&by)),
            Lanes::Number(base) if by.constant() == Some(0) && !bytes.is_of_grid() => {
                Lanes::Number(base.clone())
            }
            _ => {
                let moved = self.number(pointer).plus(&by);
                Lanes::derived(self.charged(moved), &[pointer, bytes])
            }
        }
    }

    pub(super) fn at_offset(&mut self, pointer: &Lanes<'p>, offset: u64) -> Lanes<'p> {
        self.advance(pointer, &Value::known(offset.cast_signed()).into())
    }

    /// The access, if the address lies in one of the machine's regions.
    pub(super) fn access(
        &mut self,
        address: &Lanes<'p>,
        bytes: u64,
        is_write: bool,
    ) -> Option<Access> {
        let Lanes::Number(Number { value, .. }) = address else { return None };
        let region = value.origin()?;
        for (axis, is_used) in self.leads.block_axes.iter_mut().enumerate() {
            *is_used |= address.grid_axes() >> axis & 1 != 0;
        }
        if self.machine.describe(region).memory.is_shared() {
            *(if is_write { &mut self.shared_writes } else { &mut self.shared_reads }) += 1;
            self.leads.has_worked = true;
        } else if is_write {
            for (axis, may_meet) in self.leads.shared_stores.iter_mut().enumerate() {
                *may_meet |= address.grid_axes() >> axis & 1 == 0;
            }
            self.regions.written.insert(region);
        } else {
            self.shared_reads += u32::from(self.regions.written.contains(&region));
        }
        Some(Access::new(region, value.clone(), bytes.try_into().ok()?))
    }

    pub(super) fn load(&mut self, address: &Lanes<'p>, ty: Type<'p>, at: Loc<'p>) -> Lanes<'p> {
        let bytes = self.sema.size_of(ty).bytes;
        if !self.is_alive() {
            return Lanes::Unset;
        } else if let Lanes::Own(object, offset) = address {
            self.check_bounds(address, bytes, false, at);
            return self.read_own(*object, offset, bytes);
        }
        let Some(access) = self.access(address, bytes, false) else {
            let address = self.stray(address);
            let loaded = Value::opaque(self.machine.fresh(), &[&address]).resting_on(Basis::Loaded);
            return self
                .charged(if ty.is_volatile { loaded.resting_on(Basis::Signal) } else { loaded })
                .into();
        };
        let (step, variable) = (self.step(at), access.region);
        let loaded = self.machine.load(&step, Access { is_volatile: ty.is_volatile, ..access });
        if ty.pointee().is_some()
            && let Some(buffer) = self.buffer_behind(&loaded, variable, ty)
        {
            return buffer.into();
        }
        match ty.width() {
            Some(_) => loaded.within(super::value::int_of(ty).range()).into(),
            None => loaded.into(),
        }
    }

    /// A pointer that the host has left in a `__device__` variable leads to a buffer, as a parameter does.
    fn buffer_behind(&mut self, loaded: &Value, variable: RegionId, ty: Type<'p>) -> Option<Value> {
        let holder = self.machine.describe(variable);
        let is_hosts = matches!(holder.memory, Memory::Global | Memory::Constant)
            && holder.size == Size::Known(POINTER_BYTES)
            && holder.parameter.is_none()
            && loaded.basis() == Basis::Loaded
            && loaded.is_uniform();
        let name = holder.name.clone().filter(|_| is_hosts)?;
        let element_bytes = self.sema.size_of(ty.pointee()?).exact()?;
        let region = *self.regions.buffers.entry(variable).or_insert_with(|| {
            self.machine.region(Region {
                name: Some(name),
                shape: Some(Shape { element_bytes, extents: vec![0] }),
                ..Region::new(Memory::Global, Size::Unknown)
            })
        });
        self.regions
            .optional
            .entry(region)
            .or_insert_with(|| Value::unknown(self.machine.fresh(), Basis::Input));
        Some(Value::known(0).pointing_into(region))
    }

    pub(super) fn store(
        &mut self,
        address: &Lanes<'p>,
        ty: Type<'p>,
        value: Lanes<'p>,
        at: Loc<'p>,
    ) {
        let bytes = self.sema.size_of(ty).bytes;
        if !self.is_alive() {
            return;
        } else if let Lanes::Own(object, offset) = address {
            self.check_bounds(address, bytes, true, at);
            return self.write_own(*object, offset, bytes, value);
        }
        self.lose_sight(&value);
        let Some(access) = self.access(address, bytes, true) else {
            return self.write_somewhere(address, at);
        };
        let (step, value) = (self.step(at), self.number(&value));
        self.machine.store(&step, Access { is_volatile: ty.is_volatile, ..access }, Some(value));
    }

    /// An address that is in no region. Unless it was loaded, it may be one of shared memory.
    fn stray(&mut self, address: &Lanes<'p>) -> Value {
        let address = self.number(address);
        if address.basis() >= Basis::Guess && self.regions.has_shared {
            self.machine.not_understood();
        }
        address
    }

    /// Something is written through the pointer, or through those that it leads to.
    pub(super) fn write_somewhere(&mut self, address: &Lanes<'p>, at: Loc<'p>) {
        if !self.is_alive() {
            return;
        }
        let step = self.step(at);
        match address {
            Lanes::Own(..) => return self.forget_reachable(std::slice::from_ref(address)),
            Lanes::Number(it) if let Some(region) = it.value.origin() => {
                self.shared_writes += u32::from(self.machine.describe(region).memory.is_shared());
                self.machine.write_anywhere(&step, Some(region));
            }
            _ if self.stray(address).basis() >= Basis::Guess => {
                self.shared_writes += 1;
                self.machine.write_anywhere(&step, None);
                self.forget_lost();
            }
            _ => {}
        }
        self.machine.act(&step);
    }

    /// Only an access that may lie outside one of the user's arrays is told to the machine.
    fn check_bounds(&mut self, address: &Lanes<'p>, bytes: u64, is_write: bool, at: Loc<'p>) {
        let Lanes::Own(object, offset) = address else { return };
        let Some(local) =
            self.objects.local(*object).filter(|it| it.ty.is_array() && offset.is_known())
        else {
            return;
        };
        let (Some(name), Some(size)) = (local.name, self.sema.size_of(local.ty).exact()) else {
            return;
        };
        if offset.range().low >= 0
            && offset.range().high.saturating_add_unsigned(bytes) <= size.cast_signed()
        {
            return;
        }
        let region = *self.regions.locals.entry(local.at.key()).or_insert_with(|| {
            self.machine.region(region_of(self.sema, Memory::Local, &name, local.ty))
        });
        let (step, access) = (self.step(at), Access::new(region, offset.clone(), bytes as u32));
        if is_write {
            self.machine.store(&step, access, None)
        } else {
            self.machine.read(&step, access)
        }
    }

    /// `source` is the object that is copied, and `at` the place that it is copied to.
    pub(super) fn copy(&mut self, to: &Lanes<'p>, from: &Lanes<'p>, source: Node<'p>, at: Loc<'p>) {
        let bytes = self.sema.size_of(source.ty).bytes;
        if self.copy_within(to, from, bytes, [at, source.at]) {
            return;
        }
        // A compiler loads only those members of a struct that are used, so the others race with nothing.
        let is_struct = source.ty.class().is_some_and(|class| !class.outer.part.is_library);
        let from = &match from {
            Lanes::Number(it) if is_struct && !self.leads_to_shared(std::slice::from_ref(from)) => {
                Value::opaque(0, &[&it.value])
                    .with_basis(it.value.basis().min(Basis::Loaded))
                    .into()
            }
            _ => from.clone(),
        };
        let Some(parts) = scalars(self.sema, source.ty, MAX_SCALARS).filter(|it| !it.is_empty())
        else {
            return self.copy_data(to, from, bytes, [at, source.at]);
        };
        let each = parts.iter().map(|(offset, ty)| {
            let place = self.at_offset(from, *offset);
            self.load(&place, ty.qualified_like(source.ty), source.at)
        });
        for (value, (offset, ty)) in each.collect::<Vec<_>>().into_iter().zip(&parts) {
            let place = self.at_offset(to, *offset);
            self.store(&place, *ty, value, at);
        }
    }

    /// Copies between a thread's own objects, if that is what they are.
    pub(super) fn copy_within(
        &mut self,
        to: &Lanes<'p>,
        from: &Lanes<'p>,
        bytes: u64,
        at: [Loc<'p>; 2],
    ) -> bool {
        let fixed = |address: &Lanes| match address {
            Lanes::Own(object, offset) => Some((*object, offset.constant()?)),
            _ => None,
        };
        let Some((target, source)) = fixed(to).zip(fixed(from)) else { return false };
        self.check_bounds(from, bytes, false, at[1]);
        self.check_bounds(to, bytes, true, at[0]);
        self.copy_own(target, source, bytes);
        true
    }

    /// A copy whose values are not followed.
    pub(super) fn copy_data(
        &mut self,
        to: &Lanes<'p>,
        from: &Lanes<'p>,
        bytes: u64,
        at: [Loc<'p>; 2],
    ) {
        let mut data = self.guess();
        if let Some(access) = self.access(from, bytes, false).filter(|_| self.is_alive()) {
            // What comes from different addresses may differ.
            if self.machine.describe(access.region).memory == Memory::Global {
                data = Value::opaque(access.region.index() as i64, &[&access.offset])
                    .with_basis(access.offset.basis().max(Basis::Loaded));
            }
            let step = self.step(at[1]);
            self.machine.read(&step, access);
        }
        self.fill(to, bytes, data.into(), at[0]);
    }

    /// Sets every byte, to zero or to something that is not known.
    pub(super) fn fill(&mut self, to: &Lanes<'p>, bytes: u64, value: Lanes<'p>, at: Loc<'p>) {
        if !self.is_alive() {
            return;
        } else if let Lanes::Own(object, offset) = to {
            return self.write_own(*object, offset, bytes, value);
        }
        match self.access(to, bytes, true) {
            Some(access) => {
                let (step, value) = (self.step(at), self.number(&value));
                self.machine.store(&step, access, Some(value));
            }
            None => self.write_somewhere(to, at),
        }
    }
}
