//! Sizes, alignments and offsets, by the Itanium ABI on a 64-bit machine.
//!
//! Where that cannot be followed, members still get places of their own so that their values stay
//! apart, and the size is marked as not exact.

use super::lookup::Wanted;
use super::types::Extent;
use super::{Argument, Class, Entity, Sema, Type, TypeKind};
use crate::cpp::syntax::ast::{self, Flags, FunctionKind, Item, Name};

pub const POINTER_BYTES: u64 = 8;
/// The room that is left for an array of unknown length.
const UNKNOWN_LENGTH: u64 = 1 << 12;
/// Larger objects do not exist, and sums of these never overflow.
const MAX_BYTES: u64 = 1 << 48;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size {
    pub bytes: u64,
    pub alignment: u64,
    pub is_exact: bool,
}

impl Size {
    const GUESSED: Self = Self { bytes: POINTER_BYTES, alignment: POINTER_BYTES, is_exact: false };

    const fn scalar(bytes: u64) -> Self {
        Self { bytes, alignment: bytes, is_exact: true }
    }

    pub fn exact(self) -> Option<u64> {
        self.is_exact.then_some(self.bytes)
    }
}

pub struct Layout<'p> {
    pub size: Size,
    /// Its bases, then its data members.
    pub fields: Vec<Field<'p>>,
    pub is_union: bool,
    pub is_empty: bool,
    /// It has virtual functions, and says at offset 0 which class it was made as.
    pub is_polymorphic: bool,
    /// Copying it is copying its bytes.
    pub is_trivially_copied: bool,
    pub is_trivially_destroyed: bool,
    /// Making it without arguments does nothing.
    pub is_trivially_made: bool,
    pub has_constructors: bool,
    /// It is or holds a model that stands for more members than it has, so its size is not the original's.
    pub is_abridged: bool,
}

#[derive(Clone, Copy)]
pub struct Field<'p> {
    pub kind: FieldKind<'p>,
    pub ty: Type<'p>,
    pub offset: u64,
    pub is_exact: bool,
}

#[derive(Clone, Copy)]
pub enum FieldKind<'p> {
    Base,
    /// With its position among the class's items.
    Member(&'p ast::Variable, u32),
    Anonymous,
    Capture,
}

impl<'p> Field<'p> {
    pub fn variable(&self) -> Option<&'p ast::Variable> {
        if let FieldKind::Member(variable, _) = self.kind { Some(variable) } else { None }
    }

    pub fn name(&self) -> Option<Name> {
        self.variable().map(|variable| variable.name.last.name)
    }
}

impl<'p> Layout<'p> {
    pub(super) fn empty() -> Self {
        Self {
            size: Size { bytes: 0, alignment: 1, is_exact: true },
            fields: Vec::new(),
            is_union: false,
            is_empty: true,
            is_polymorphic: false,
            is_trivially_copied: true,
            is_trivially_destroyed: true,
            is_trivially_made: true,
            has_constructors: false,
            is_abridged: false,
        }
    }

    fn out_of_view() -> Self {
        Self { size: Size::GUESSED, is_empty: false, has_constructors: true, ..Self::empty() }
    }

    /// Puts a field after the others, and gives its offset.
    pub(super) fn add(
        &mut self,
        sema: &Sema<'p>,
        kind: FieldKind<'p>,
        ty: Type<'p>,
        alignment: u64,
    ) -> u64 {
        let mut size = sema.size_of(ty);
        size.alignment = size.alignment.max(alignment);
        if let Some(inner) = ty.innermost().class().map(|class| sema.layout(class)) {
            self.is_trivially_copied &= inner.is_trivially_copied;
            self.is_trivially_destroyed &= inner.is_trivially_destroyed || self.is_union;
            self.is_trivially_made &= inner.is_trivially_made;
            self.is_abridged |= inner.is_abridged;
            if matches!(kind, FieldKind::Base) {
                self.is_polymorphic |= inner.is_polymorphic;
                // A base that is no plain struct may lend its padding to what follows.
                let used = inner
                    .fields
                    .last()
                    .map_or(size.bytes, |last| last.offset + sema.size_of(last.ty).bytes);
                size.is_exact &=
                    used >= size.bytes || !inner.has_constructors && !inner.is_polymorphic;
                size.bytes *= u64::from(!inner.is_empty);
            }
        }
        let offset = if self.is_union || size.bytes == 0 && matches!(kind, FieldKind::Base) {
            0
        } else {
            self.size.bytes.next_multiple_of(size.alignment)
        };
        self.fields.push(Field {
            kind,
            ty,
            offset,
            is_exact: offset == 0 || self.size.is_exact && size.is_exact,
        });
        self.is_empty &= size.bytes == 0;
        self.size = Size {
            bytes: self.size.bytes.max(offset + size.bytes).min(MAX_BYTES),
            alignment: self.size.alignment.max(size.alignment),
            is_exact: self.size.is_exact && size.is_exact,
        };
        offset
    }

    pub(super) fn finish(mut self) -> Self {
        self.size.bytes = self.size.bytes.max(1).next_multiple_of(self.size.alignment);
        self
    }
}

impl<'p> Sema<'p> {
    pub fn size_of(&self, ty: Type<'p>) -> Size {
        match ty.kind() {
            _ if let Some(width) = ty.width() => Size::scalar(u64::from(width.bits).div_ceil(8)),
            TypeKind::Void => Size::scalar(1),
            TypeKind::Float { bytes } => Size::scalar(bytes.into()),
            TypeKind::Null | TypeKind::Pointer(_) | TypeKind::Reference { .. } => {
                Size::scalar(POINTER_BYTES)
            }
            TypeKind::Array(element, extent) => {
                let each = self.size_of(element);
                let (count, is_known) = if let Extent::Known(count) = extent {
                    (count, true)
                } else {
                    (UNKNOWN_LENGTH, false)
                };
                Size {
                    bytes: each.bytes.saturating_mul(count).min(MAX_BYTES),
                    is_exact: each.is_exact && is_known,
                    ..each
                }
            }
            TypeKind::Class(class) => self.layout(class).size,
            _ => Size::GUESSED,
        }
    }

    pub fn layout(&self, class: &'p Class<'p>) -> &'p Layout<'p> {
        let made = class.layout.get_or_make(|| {
            self.nested(|| self.lay_out(class)).flatten().unwrap_or_else(Layout::out_of_view)
        });
        made.unwrap_or_else(|| self.arenas.layouts.alloc(Layout::out_of_view()))
    }

    fn lay_out(&self, class: &'p Class<'p>) -> Option<Layout<'p>> {
        let definition = self.definition_of(class)?;
        let (record, members, scope) = (definition.record, definition.members, definition.scope);
        let mut layout = Layout { is_union: record.is_union, ..Layout::empty() };
        let functions = || {
            members
                .items
                .iter()
                .filter_map(|item| if let Item::Function(it) = item { Some(&**it) } else { None })
        };
        let bases = self.bases(class);
        let is_polymorphic =
            |base: &Type<'p>| base.class().is_some_and(|base| self.layout(base).is_polymorphic);
        if (functions().any(|it| it.has(Flags::VIRTUAL)) || bases.iter().any(is_polymorphic))
            && !bases.first().is_some_and(is_polymorphic)
        {
            layout.size =
                Size { is_exact: !bases.iter().any(is_polymorphic), ..Size::scalar(POINTER_BYTES) };
            (layout.is_polymorphic, layout.is_empty) = (true, false);
        }
        let is_irregular = record.specifiers.flags.intersects(Flags::PACKED | Flags::UNKNOWN_MACRO);
        layout.size.is_exact &= !is_irregular && !record.has_virtual_base && !members.is_damaged;
        for base in bases {
            layout.add(self, FieldKind::Base, *base, 1);
        }
        for (item, position) in members.items.iter().zip(0..) {
            match item {
                Item::Variable(variable) if !variable.specifiers.flags.contains(Flags::STATIC) => {
                    layout.is_abridged |= variable.name.last.name == self.names.more;
                    let alignment = self.stated_alignment(&variable.specifiers, scope);
                    let is_irregular =
                        variable.specifiers.flags.intersects(Flags::PACKED | Flags::UNKNOWN_MACRO);
                    layout.size.is_exact &=
                        alignment.is_some() && !variable.is_bit_field && !is_irregular;
                    layout.is_trivially_made &=
                        matches!(variable.initializer, ast::Initializer::None);
                    // The width of a bit field is not followed, so neither is its value.
                    let ty = if variable.is_bit_field {
                        self.basic.unknown
                    } else {
                        self.resolve_type(&variable.ty, scope)
                    };
                    layout.add(
                        self,
                        FieldKind::Member(variable, position),
                        ty,
                        alignment.unwrap_or(1),
                    );
                }
                Item::Record(inner) if inner.is_anonymous => {
                    layout.add(
                        self,
                        FieldKind::Anonymous,
                        self.anonymous_class(item, scope)?.ty(),
                        1,
                    );
                }
                Item::Using(path) if path.last.name == self.names.constructor => {
                    layout.has_constructors = true
                }
                _ => {}
            }
        }
        for function in functions() {
            let is_provided = !matches!(function.body, ast::Body::Defaulted | ast::Body::Deleted);
            let is_constructor = function.kind == FunctionKind::Constructor;
            let is_special = is_constructor || function.name.last.name == self.names.assign;
            layout.has_constructors |= is_constructor && is_provided;
            layout.is_trivially_made &= !(is_constructor
                && is_provided
                && function.parameters.iter().all(|it| it.default.is_some() || it.is_pack));
            layout.is_trivially_destroyed &=
                !(function.kind == FunctionKind::Destructor && is_provided);
            layout.is_trivially_copied &=
                !(is_special && is_provided && self.takes_own_class(function, class, scope));
        }
        layout.is_trivially_made &= !layout.is_polymorphic;
        let alignment = self.stated_alignment(&record.specifiers, scope);
        layout.size.is_exact &= alignment.is_some();
        layout.size.alignment = layout.size.alignment.max(alignment.unwrap_or(1));
        Some(layout.finish())
    }

    /// Whether it copies or moves an object of the class.
    pub(super) fn takes_own_class(
        &self,
        function: &'p ast::Function,
        class: &'p Class<'p>,
        scope: &'p super::Scope<'p>,
    ) -> bool {
        let [first, rest @ ..] = &function.parameters[..] else { return false };
        function.templates.is_empty()
            && rest.iter().all(|it| it.default.is_some())
            && self.resolve_type(&first.ty, scope).without_reference().unqualified() == class.ty()
    }

    /// 1 if none is stated; `None` if one is, and is not known.
    pub fn stated_alignment(
        &self,
        specifiers: &'p ast::Specifiers,
        scope: &'p super::Scope<'p>,
    ) -> Option<u64> {
        let Some(written) = &specifiers.alignment else { return Some(1) };
        match self.resolve_argument(written, scope) {
            Argument::Value(bytes @ 0..=0x10_0000, _) => Some((bytes as u64).max(1)),
            Argument::Type(ty) if !ty.is_unknown() => Some(self.size_of(ty).alignment),
            _ => None,
        }
    }

    /// Where `inner`, a base or an anonymous member at any depth, lies in `outer`.
    pub fn subobject(&self, outer: &'p Class<'p>, inner: &'p Class<'p>) -> Option<(u64, bool)> {
        if outer.identity == inner.identity {
            return Some((0, true));
        }
        let holders = self
            .layout(outer)
            .fields
            .iter()
            .filter(|it| matches!(it.kind, FieldKind::Base | FieldKind::Anonymous));
        holders.into_iter().find_map(|field| {
            let (offset, is_exact) = self.subobject(field.ty.class()?, inner)?;
            Some((field.offset + offset, field.is_exact && is_exact))
        })
    }

    /// The member at this position among the items of `owner`, as it lies in `outer`.
    pub fn field(
        &self,
        outer: &'p Class<'p>,
        owner: &'p Class<'p>,
        position: u32,
    ) -> Option<Field<'p>> {
        let (offset, is_exact) = self.subobject(outer, owner)?;
        let own = self
            .layout(owner)
            .fields
            .iter()
            .find(|it| matches!(it.kind, FieldKind::Member(_, at) if at == position))?;
        Some(Field { offset: offset + own.offset, is_exact: is_exact && own.is_exact, ..*own })
    }

    pub fn field_named(&self, class: &'p Class<'p>, name: &str) -> Option<Field<'p>> {
        match self.look_up_in_class(class, name.into(), Wanted::Anything)? {
            Entity::Field(owner, position) => self.field(class, owner, position),
            _ => None,
        }
    }
}
