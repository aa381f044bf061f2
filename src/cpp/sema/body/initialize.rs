//! How an object of any type gets its first value.

use super::*;
use crate::cpp::sema::conversion::{Conversion, Reach};
use crate::cpp::sema::layout::Field;
use crate::cpp::sema::overload::Resolution;
use crate::cpp::sema::{Extent, TypeKind};

/// Of a longer array, the elements are not made or copied one by one.
const MAX_ELEMENTS: u64 = 64;
/// A longer table of numbers is not followed.
const MAX_LISTED: usize = 512;

#[derive(Clone, Copy)]
pub enum Init<'a, 'p> {
    /// Nothing is written.
    Default,
    /// `= value` or braces.
    Copy(Node<'p>),
    /// `(arguments)`, which zeroes when there are none.
    Direct(&'a [Node<'p>]),
}

impl<'a, 'p> Init<'a, 'p> {
    pub fn of(written: &ast::Initializer, arguments: &'a [Node<'p>]) -> Self {
        match (written, arguments) {
            (ast::Initializer::None, _) => Self::Default,
            (ast::Initializer::Copy(_) | ast::Initializer::List(_), [only]) => Self::Copy(only),
            _ => Self::Direct(arguments),
        }
    }
}

type Elements<'a, 'p> = &'a [(Option<Name>, Node<'p>)];

impl<'p> Builder<'_, 'p> {
    /// `None` if it is left unwritten. For a reference, the place that it is bound to.
    pub(super) fn initialize(
        &mut self,
        ty: Type<'p>,
        init: Init<'_, 'p>,
        at: TokenRange,
    ) -> Option<Node<'p>> {
        let (only, is_explicit) = match init {
            Init::Copy(only) => (only, false),
            Init::Direct([only]) => (*only, true),
            Init::Default if ty.is_unknown() => return Some(self.unknown(ty, at)),
            Init::Default => return self.by_default(ty, false, at),
            Init::Direct([]) => return self.by_default(ty, true, at),
            Init::Direct(arguments) => return Some(self.by_constructor(ty, arguments, at)),
        };
        Some(match &only.kind {
            _ if ty.is_reference() => self.bind_reference(only, ty),
            ExprKind::List(elements) => {
                let sema = self.sema;
                sema.nested(|| self.of_list(ty, elements, at))??
            }
            // A class that is out of view may take over a pointer or an object that it is made from.
            _ if ty.is_unknown()
                && (only.ty.class().is_some() || is_explicit && !only.ty.is_arithmetic()) =>
            {
                let given =
                    if only.ty.class().is_some() { self.read_only(only) } else { self.value(only) };
                self.unknown_call(None, vec![given], ty, at)
            }
            _ if ty.is_unknown() => {
                let value = self.value(only);
                self.derived(
                    value.integer().map_or(ExprKind::Same(value), ExprKind::Integer),
                    ty,
                    value,
                )
            }
            _ if ty.is_array()
                && only.ty.unqualified() == ty.unqualified()
                && !matches!(only.kind, ExprKind::Text(_)) =>
            {
                self.copy_of(only)
            }
            _ if ty.is_array() => self.derived(ExprKind::Unknown, ty, only),
            _ if let Some(class) = ty.class() => self.of_one(class, only, is_explicit, at),
            _ => self.scalar(only, ty, is_explicit),
        })
    }

    fn read_only(&mut self, object: Node<'p>) -> Node<'p> {
        let place = self.materialized(object);
        self.node(
            ExprKind::Same(place),
            place.ty.qualified(place.category == Category::Place, false),
            place.category,
            place.at,
        )
    }

    fn aggregate(
        &self,
        ty: Type<'p>,
        parts: Vec<(u64, Node<'p>)>,
        is_zeroed: bool,
        at: TokenRange,
    ) -> Node<'p> {
        self.value_of(ExprKind::Aggregate { parts, is_zeroed, address: None }, ty, at)
    }

    fn by_default(&mut self, ty: Type<'p>, is_zeroed: bool, at: TokenRange) -> Option<Node<'p>> {
        let sema = self.sema;
        let Some(class) =
            ty.innermost().class().filter(|class| !sema.layout(class).is_trivially_made)
        else {
            return is_zeroed.then(|| match ty.kind() {
                _ if ty.is_aggregate() => self.aggregate(ty, Vec::new(), true, at),
                _ if ty.is_unknown() || ty.is_reference() => {
                    self.unknown(ty.without_reference(), at)
                }
                TypeKind::Float { .. } => self.value_of(ExprKind::Real(0.0), ty.unqualified(), at),
                _ => self.integer(0, ty.unqualified(), at),
            });
        };
        if let TypeKind::Array(element, extent) = ty.kind() {
            return Some(match extent {
                Extent::Known(count @ ..=MAX_ELEMENTS) => {
                    let element = self.by_default(element, is_zeroed, at)?;
                    self.value_of(ExprKind::Repeat { element, count }, ty, at)
                }
                _ => self.unknown(ty, at),
            });
        }
        Some(match sema.choose_constructor(class, &[], Reach::User) {
            Resolution::Chosen { instance, .. }
                if self.is_written(instance)
                    && instance.overload.class.is_some_and(|it| it.identity == class.identity) =>
            {
                self.call_instance(instance, None, &[], true, self.loc(at))
            }
            Resolution::Undecided(_) => self.unknown(ty, at),
            _ => sema.nested(|| self.member_by_member(class, &mut &[][..], is_zeroed, None, at))?,
        })
    }

    /// Whether it is the user's own, and not one that the compiler is asked to write.
    fn is_written(&self, instance: &'p Instance<'p>) -> bool {
        !self
            .sema
            .definition(instance)
            .is_some_and(|it| matches!(it.0.body, ast::Body::Defaulted | ast::Body::Deleted))
    }

    /// What a member gets that nothing names: its own initialiser, or its type's default.
    pub(super) fn default_for_field(
        &mut self,
        class: &'p Class<'p>,
        field: &Field<'p>,
        at: TokenRange,
    ) -> Option<Node<'p>> {
        match (field.variable(), self.sema.definition_of(class)) {
            (Some(variable), Some(definition))
                if !matches!(variable.initializer, ast::Initializer::None) =>
            {
                self.within(definition.scope, |it| {
                    it.initialize_as_written(field.ty, &variable.initializer, variable.name.at)
                })
            }
            _ if self.sema.layout(class).is_union => None,
            _ => self.initialize(field.ty, Init::Default, at),
        }
    }

    /// Takes what it needs from `elements`. `inherited` makes one base by that base's constructor.
    fn member_by_member(
        &mut self,
        class: &'p Class<'p>,
        elements: &mut Elements<'_, 'p>,
        is_zeroed: bool,
        inherited: Option<Node<'p>>,
        at: TokenRange,
    ) -> Node<'p> {
        let (layout, pointer) = (self.sema.layout(class), self.sema.pointer_to(class.ty()));
        let address = (!layout.is_trivially_made).then(|| self.new_local(None, pointer, at));
        let this = address.map(|id| {
            self.place(
                ExprKind::Same(self.value_of(ExprKind::Load(self.local(id, at)), pointer, at)),
                class.ty(),
                at,
            )
        });
        let mut parts = Vec::new();
        for field in &layout.fields {
            let is_given = elements.first().is_some_and(|(name, _)| {
                name.is_none() && (!layout.is_union || parts.is_empty())
                    || *name == field.name() && name.is_some()
            });
            let value = match inherited {
                Some(base) if base.ty == field.ty && matches!(field.kind, FieldKind::Base) => {
                    Some(base)
                }
                _ if is_given => self.of_elements(field.ty, elements, at),
                _ => {
                    let outer = std::mem::replace(&mut self.object, this);
                    let value = self.default_for_field(class, field, at);
                    self.object = outer;
                    value
                }
            };
            parts.extend(value.map(|value| {
                (field.offset, if field.ty.is_reference() { self.address_of(value) } else { value })
            }));
        }
        if layout.is_polymorphic {
            parts.push((0, self.value_of(ExprKind::Become(class), class.ty(), at)));
        }
        self.value_of(ExprKind::Aggregate { parts, is_zeroed, address }, class.ty(), at)
    }

    /// Whether the element makes a whole object of the type, rather than its first member.
    pub(super) fn fills_alone(&self, element: Node<'p>, ty: Type<'p>) -> bool {
        let takes_members = ty.is_array()
            || ty.class().is_some_and(|class| {
                !self.sema.layout(class).has_constructors
                    && !self.sema.layout(class).fields.is_empty()
            });
        !takes_members
            || matches!(element.kind, ExprKind::List(_))
            || matches!(element.kind, ExprKind::Text(_))
                && ty.element().is_some_and(Type::is_integral)
            || ty.class().is_some()
                && self.sema.conversion(element, ty, Reach::User) != Conversion::Impossible
    }

    /// One subobject from the first element, or from as many as its members take.
    fn of_elements(
        &mut self,
        ty: Type<'p>,
        elements: &mut Elements<'_, 'p>,
        at: TokenRange,
    ) -> Option<Node<'p>> {
        let (&(_, first), rest) = elements.split_first()?;
        if !self.fills_alone(first, ty) {
            let sema = self.sema;
            return sema.nested(|| self.fill(ty, elements, at));
        }
        *elements = rest;
        self.initialize(ty, Init::Copy(first), at)
    }

    fn fill(&mut self, ty: Type<'p>, elements: &mut Elements<'_, 'p>, at: TokenRange) -> Node<'p> {
        let TypeKind::Array(element, extent) = ty.kind() else {
            return match ty.class() {
                Some(class) => self.member_by_member(class, elements, true, None, at),
                None => self.unknown(ty, at),
            };
        };
        let (stride, mut parts) = (self.sema.size_of(element).bytes, Vec::new());
        let count = if let Extent::Known(count) = extent { count } else { elements.len() as u64 };
        let is_trivial = element
            .innermost()
            .class()
            .is_none_or(|class| self.sema.layout(class).is_trivially_made);
        for position in 0..count {
            let left = elements.len();
            let value = match left {
                0 if is_trivial => break,
                0 if position >= MAX_ELEMENTS => return self.unknown(ty, at),
                0 => self.by_default(element, true, at),
                _ => self.of_elements(element, elements, at),
            };
            parts.extend(value.map(|value| (position * stride, value)));
            if left > 0 && elements.len() == left {
                break;
            }
        }
        self.aggregate(ty, parts, true, at)
    }

    fn of_list(
        &mut self,
        ty: Type<'p>,
        mut elements: Elements<'_, 'p>,
        at: TokenRange,
    ) -> Option<Node<'p>> {
        let (sema, arguments): (_, Vec<Node>) =
            (self.sema, elements.iter().map(|it| it.1).collect());
        let Some(class) = ty.class() else {
            return match arguments[..] {
                _ if ty.is_array() && arguments.len() > MAX_LISTED => Some(self.unknown(ty, at)),
                [only]
                    if ty.is_array()
                        && self.fills_alone(only, ty)
                        && matches!(only.kind, ExprKind::Text(_)) =>
                {
                    Some(self.unknown(ty, at))
                }
                _ if ty.is_array() => Some(self.fill(ty, &mut elements, at)),
                _ => self.initialize(ty, Init::Direct(&arguments), at),
            };
        };
        if let Some(element) = sema.listed_type(ty) {
            let array =
                sema.make_type(TypeKind::Array(element, Extent::Known(arguments.len() as u64)));
            let items = self.fill(array, &mut elements, at);
            let items = self.materialized(items);
            let items = self.extended(items);
            let count = self.integer(arguments.len() as i128, sema.basic.size, at);
            return Some(self.aggregate(
                ty,
                vec![(0, self.address_of(items)), (crate::cpp::sema::POINTER_BYTES, count)],
                false,
                at,
            ));
        }
        match arguments[..] {
            [] if sema.layout(class).has_constructors => self.by_default(ty, true, at),
            [only] if matches!(sema.relation(only.ty, ty), Conversion::Costs(_)) => {
                Some(self.of_one(class, only, true, at))
            }
            _ if !sema.layout(class).has_constructors => Some(self.fill(ty, &mut elements, at)),
            _ => {
                let whole =
                    self.value_of(ExprKind::List(elements.to_vec()), sema.basic.unknown, at);
                match sema.list_constructor(class) {
                    Some(list)
                        if sema.conversion(whole, list, Reach::User) != Conversion::Impossible =>
                    {
                        let list = self.converted(whole, list);
                        Some(self.by_constructor(ty, &[list], at))
                    }
                    _ => Some(self.by_constructor(ty, &arguments, at)),
                }
            }
        }
    }

    fn of_one(
        &mut self,
        class: &'p Class<'p>,
        source: Node<'p>,
        is_explicit: bool,
        at: TokenRange,
    ) -> Node<'p> {
        let (sema, ty) = (self.sema, class.ty());
        match sema.relation(source.ty, ty) {
            Conversion::EXACT if !source.is_place() => return source,
            Conversion::Costs(_) => {
                let source = self.materialized(source);
                let source = self.viewed_as(source, ty);
                return self.copy_of(source);
            }
            // What is out of view may be of this very class, or an integer as for a `dim3`.
            Conversion::Unknown
                if !source.ty.is_aggregate()
                    && !matches!(source.kind, ExprKind::Overloads { .. }) =>
            {
                return self.of_unknown(class, source, at);
            }
            _ => {}
        }
        if let Some(from) = source.ty.class()
            && !matches!(
                sema.choose_constructor(class, &[source], Reach::Standard),
                Resolution::Chosen { .. }
            )
            && let Some((instance, _)) =
                sema.choose_conversion(from, source.ty.is_const, ty, is_explicit)
        {
            let converted = self.call_instance(instance, Some(source), &[], true, source.at);
            return if converted.is_place() { self.copy_of(converted) } else { converted };
        }
        self.by_constructor(ty, &[source], at)
    }

    fn of_unknown(&mut self, class: &'p Class<'p>, source: Node<'p>, at: TokenRange) -> Node<'p> {
        let unsigned = self.sema.basic.unsigned;
        if class.is_library("dim3") {
            let x = self.scalar(source, unsigned, true);
            // A number has no other extents, but an unknown value may be a `dim3` itself.
            let is_number = matches!(source.kind, ExprKind::Integer(_) | ExprKind::Binary(..));
            let rest =
                if is_number { self.integer(1, unsigned, at) } else { self.unknown(unsigned, at) };
            return self.aggregate(class.ty(), vec![(0, x), (4, rest), (8, rest)], false, at);
        }
        let value = self.value(source);
        self.unknown_call(None, vec![value], class.ty(), at)
    }

    /// A copy of the object at this place, or what is moved out of it.
    fn copy_of(&mut self, source: Node<'p>) -> Node<'p> {
        let (sema, ty) = (self.sema, source.ty.unqualified());
        if !source.is_place() {
            return source;
        }
        if ty.innermost().class().is_none_or(|class| sema.layout(class).is_trivially_copied) {
            return self.derived(ExprKind::Load(source), ty, source);
        }
        if let Some(class) = ty.class()
            && let Resolution::Chosen { instance, .. } =
                sema.choose_constructor(class, &[source], Reach::Standard)
            && instance.overload.class.is_some_and(|it| it.identity == class.identity)
            && sema.takes_own_class(instance.declaration(), class, instance.scope)
            && self.is_written(instance)
        {
            return self.call_instance(instance, None, &[source], true, source.at);
        }
        let mut statements = Vec::new();
        let held = self.held(source, &mut statements);
        let each =
            self.parts_of(held).into_iter().map(|(offset, part)| match part.ty.is_aggregate() {
                true => (
                    offset,
                    sema.nested(|| self.copy_of(part))
                        .unwrap_or_else(|| self.derived(ExprKind::Unknown, part.ty, part)),
                ),
                false => (offset, self.derived(ExprKind::Load(part), part.ty.unqualified(), part)),
            });
        let mut parts: Vec<_> = each.collect();
        if let Some(class) = ty.class().filter(|class| sema.layout(class).is_polymorphic) {
            parts.push((0, self.derived(ExprKind::Become(class), ty, source)));
        }
        let made = self.derived(
            ExprKind::Aggregate { parts, is_zeroed: false, address: None },
            ty,
            source,
        );
        self.derived(ExprKind::After(statements, made), ty, source)
    }

    /// The storage of each member or element, with its offset. A reference is seen as a pointer.
    pub(super) fn parts_of(&mut self, whole: Node<'p>) -> Vec<(u64, Node<'p>)> {
        let part = |offset: u64, ty: Type<'p>, is_exact| {
            let ty = if ty.is_reference() {
                self.sema.pointer_to(ty)
            } else {
                ty.qualified_like(whole.ty)
            };
            (
                offset,
                self.node(
                    ExprKind::Field { object: whole, offset: offset as i64, is_exact, name: None },
                    ty,
                    whole.category,
                    whole.at,
                ),
            )
        };
        match whole.ty.kind() {
            TypeKind::Class(class) => self
                .sema
                .layout(class)
                .fields
                .iter()
                .map(|it| part(it.offset, it.ty, it.is_exact))
                .collect(),
            TypeKind::Array(element, Extent::Known(count @ ..=MAX_ELEMENTS)) => {
                let size = self.sema.size_of(element);
                (0..count)
                    .map(|position| part(position * size.bytes, element, size.is_exact))
                    .collect()
            }
            _ => Vec::new(),
        }
    }

    fn by_constructor(&mut self, ty: Type<'p>, arguments: &[Node<'p>], at: TokenRange) -> Node<'p> {
        let (sema, Some(class)) = (self.sema, ty.class()) else {
            return self.unknown_call(None, arguments.to_vec(), ty.without_reference(), at);
        };
        match self.narrowed(sema.choose_constructor(class, arguments, Reach::User)) {
            Resolution::Chosen { instance, is_certain } if self.is_written(instance) => {
                let call = sema.nested(|| {
                    self.call_instance(instance, None, arguments, is_certain, self.loc(at))
                });
                match call {
                    Some(call) if call.ty == class.ty() => call,
                    Some(base) => self.member_by_member(class, &mut &[][..], false, Some(base), at),
                    None => self.unknown(ty, at),
                }
            }
            Resolution::None if !sema.layout(class).has_constructors => {
                let elements: Vec<_> = arguments.iter().map(|argument| (None, *argument)).collect();
                self.member_by_member(class, &mut &elements[..], true, None, at)
            }
            _ => self.unknown_call(None, arguments.to_vec(), class.ty(), at),
        }
    }
}
