//! Sizes, alignments and offsets, as on 64-bit Linux.

use std::rc::Rc;

use super::{Frame, Interpreter};
use crate::cuda::ir::{Initializer, Item, Qualifier, Type};
use crate::host::domain::{Class, Field, Layout, Ty};

/// Room for a member of unknown type, and for the made-up offsets of its own members.
pub const UNKNOWN_BYTES: u64 = 1 << 12;
/// Room for an array of unknown length. More would outgrow the strides that tell members apart.
const OPEN_ARRAY_BYTES: u64 = 1 << 22;
const MAX_BYTES: u64 = 1 << 48;

impl Interpreter<'_> {
    /// The bytes, and whether they are more than a guess.
    pub(super) fn size(&mut self, ty: &Ty) -> Option<(u64, bool)> {
        Some(match ty {
            Ty::Void | Ty::Bool => (1, true),
            Ty::Int { bytes, .. } | Ty::Float { bytes } => (u64::from(*bytes), true),
            Ty::Pointer(_) => (8, true),
            Ty::Function => (8, false),
            Ty::Unknown | Ty::List(_) => (UNKNOWN_BYTES, false),
            Ty::Array(element, count) => {
                let (each, is_exact) = self.size(element)?;
                (each.checked_mul((*count)?).filter(|bytes| *bytes <= MAX_BYTES)?, is_exact)
            }
            Ty::Class(class) => {
                let layout = self.layout(class);
                (layout.bytes, layout.is_exact)
            }
        })
    }

    pub(super) fn exact_size(&mut self, ty: &Ty) -> Option<u64> {
        self.size(ty).filter(|size| size.1).map(|size| size.0)
    }

    /// Of the cell that holds a scalar.
    pub(super) fn width(&mut self, ty: &Ty) -> u64 {
        self.exact_size(ty).unwrap_or(8)
    }

    pub(super) fn alignment(&mut self, ty: &Ty) -> u64 {
        match ty {
            Ty::Array(element, _) => self.alignment(element),
            Ty::Class(class) => self.layout(class).alignment,
            Ty::Unknown => 1,
            _ => self.width(ty),
        }
    }

    pub(super) fn has_behaviour(&mut self, ty: &Ty) -> bool {
        match ty {
            Ty::Array(element, _) => self.has_behaviour(element),
            Ty::Class(class) => self.layout(class).has_behaviour,
            _ => false,
        }
    }

    pub(super) fn layout(&mut self, class: &Rc<Class>) -> Rc<Layout> {
        if let Some(known) = self.types.layouts.get(&class.id) {
            return known.clone();
        }
        // A class that contains itself finds this.
        let guess = Rc::new(Layout { bytes: UNKNOWN_BYTES, alignment: 1, ..Layout::default() });
        self.types.layouts.insert(class.id, guess.clone());
        let frame = Frame::new(&class.record.head, class.unit, Some(class.clone()), Vec::new());
        self.types.open.push(class.id);
        let layout = self.nested_type(|this| Some(this.within(frame, |this| this.lay_out(class))));
        self.types.open.pop();
        let layout = layout.map_or(guess, Rc::new);
        self.types.layouts.insert(class.id, layout.clone());
        if self.state.is_dead {
            self.types.layouts.remove(&class.id);
        }
        layout
    }

    fn lay_out(&mut self, class: &Class) -> Layout {
        let record = &class.record;
        let is_exact = !record.head.qualifiers.has(Qualifier::Packed);
        let mut layout = Layout { alignment: 1, is_exact, ..Layout::default() };
        for base in &record.bases {
            let ty = self.part_type(base);
            let is_empty = ty.class().is_some_and(|base| self.layout(base).bytes == 1);
            let offset = if is_empty { 0 } else { self.place(&mut layout, &ty, 1, false) };
            // Members may reuse a base's padding.
            layout.is_exact &= is_empty || (layout.alignment <= 4 && !self.has_behaviour(&ty));
            layout.has_behaviour |= self.has_behaviour(&ty);
            layout.bases.extend(ty.class().map(|base| (base.clone(), offset)));
        }
        // Members may be named in the types of later ones.
        self.types.layouts.insert(
            class.id,
            Rc::new(Layout { bases: layout.bases.clone(), fields: Vec::new(), ..layout }),
        );
        for member in &record.members {
            let head = member.head();
            match member {
                Item::Function(_) => {
                    layout.is_exact &= !head.qualifiers.has(Qualifier::Virtual);
                    layout.has_behaviour |= head.name.trim_start_matches('~') == &*record.head.name
                        || &*head.name == "operator=";
                }
                Item::Variable(variable) if !head.qualifiers.has(Qualifier::Static) => {
                    let (ty, is_reference) = (
                        self.part_type(&variable.ty),
                        matches!(variable.ty, Type::Reference { .. }),
                    );
                    let stored = if is_reference { Ty::SIZE } else { ty.clone() };
                    let wanted = self.wanted_alignment(&head.qualifiers, &mut layout);
                    let offset = self.place(&mut layout, &stored, wanted, record.is_union);
                    layout.is_exact &= !variable.is_bit_field;
                    layout.has_behaviour |= self.has_behaviour(&stored)
                        || !matches!(variable.initializer, Initializer::None);
                    layout.fields.push(Field {
                        variable: variable.clone(),
                        ty,
                        offset,
                        is_reference,
                    });
                }
                _ => {}
            }
        }
        layout.alignment =
            layout.alignment.max(self.wanted_alignment(&record.head.qualifiers, &mut layout));
        layout.bytes = layout.bytes.max(1).next_multiple_of(layout.alignment);
        layout
    }

    /// No class can contain itself, and one that tried would be walked without end.
    fn part_type(&mut self, written: &Type) -> Ty {
        let ty = self.resolve(written);
        let mut inner = &ty;
        while let Ty::Array(element, _) = inner {
            inner = element;
        }
        let is_open = inner.class().is_some_and(|class| self.types.open.contains(&class.id));
        if is_open && !matches!(written, Type::Reference { .. }) { Ty::Unknown } else { ty }
    }

    fn wanted_alignment(
        &mut self,
        qualifiers: &crate::cuda::ir::Qualifiers,
        layout: &mut Layout,
    ) -> u64 {
        let Some(written) = &qualifiers.alignment else { return 1 };
        let wanted =
            self.evaluate(written).value.unsigned().filter(|bytes| (1..=1 << 20).contains(bytes));
        layout.is_exact &= wanted.is_some();
        wanted.unwrap_or(1)
    }

    /// Adds a member, and gives its offset.
    fn place(&mut self, layout: &mut Layout, ty: &Ty, wanted: u64, overlaps: bool) -> u64 {
        let (bytes, is_exact) = self.size(ty).unwrap_or((OPEN_ARRAY_BYTES, false));
        let alignment = self.alignment(ty).max(wanted);
        let offset = if overlaps { 0 } else { layout.bytes.next_multiple_of(alignment) };
        layout.bytes = layout.bytes.max(offset + bytes).min(MAX_BYTES);
        layout.alignment = layout.alignment.max(alignment);
        layout.is_exact &= is_exact;
        offset
    }
}
