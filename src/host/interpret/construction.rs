//! Runs constructors, copies and destructors.

use std::rc::Rc;

use super::{Frame, Interpreter};
use crate::cuda::ir::*;
use crate::host::domain::*;
use crate::source::Span;

/// Of a longer array of objects, the rest are neither constructed nor destroyed.
const MAX_ELEMENTS: u64 = 8;

/// What stands in braces, each with the member that it is designated for.
type Items = Rc<[(Option<Name>, Typed)]>;

fn takes_list(item: &Item) -> bool {
    let Item::Function(function) = item else { return false };
    let Some(first) = function.parameters.first() else { return false };
    let ty = if let Type::Reference { to, .. } = &first.ty { to } else { &first.ty };
    matches!(ty.unqualified(), Type::Named(path) if &*path.last.name == "initializer_list")
}

impl Interpreter<'_> {
    pub(super) fn construct(&mut self, object: &Typed, mut arguments: Vec<Typed>) {
        if !self.step() {
            return;
        }
        let list = match &arguments[..] {
            [Typed { ty: Ty::List(List(items)), .. }] => Some(items.clone()),
            _ => None,
        };
        self.depth += 1;
        match &object.ty {
            Ty::Class(class) => self.construct_class(object, class, arguments, list),
            Ty::Array(..) if list.is_some() || arguments.is_empty() => {
                self.construct_array(object, list)
            }
            Ty::Array(..) => self.copy_array(object, &arguments[0]),
            _ if arguments.len() > 1 => drop(self.unknown_call(None, Some(object), &arguments)),
            _ => arguments.pop().into_iter().for_each(|only| self.initialize(object, only)),
        }
        self.depth -= 1;
    }

    fn element(&mut self, array: &Typed, index: u64) -> Typed {
        let ty = array.ty.element().cloned().unwrap_or_default();
        let address = self.advance(&array.value, &ty, &Value::Int(Int::of(index)), Op::Add);
        Typed { form: array.form, span: array.span, ..Typed::place(ty, address) }
    }

    fn construct_array(&mut self, array: &Typed, list: Option<Items>) {
        let Ty::Array(element, count) = &array.ty else { return };
        let items = list.as_deref().unwrap_or_default();
        let is_flat = element.is_aggregate()
            && items.iter().any(|item| item.1.ty.range().is_some() && !item.1.value.is_zero());
        if is_flat || items.len() > 128 {
            return self.forget(&array.value, None);
        } else if list.is_some() {
            self.zero(array);
        }
        let made =
            if self.has_behaviour(element) { count.unwrap_or(0).min(MAX_ELEMENTS) } else { 0 };
        if made > 0 && *count != Some(made) {
            self.forget(&array.value, None);
        }
        for index in 0..made.max(items.len() as u64) {
            let place = self.element(array, index);
            self.construct(
                &place,
                items.get(index as usize).map(|item| item.1.clone()).into_iter().collect(),
            );
        }
    }

    fn copy_array(&mut self, array: &Typed, original: &Typed) {
        self.copy_object(array, original);
        match &array.ty {
            _ if original.ty != array.ty || !self.has_behaviour(&array.ty) => {}
            Ty::Array(_, Some(count @ ..=MAX_ELEMENTS)) => (0..*count).for_each(|index| {
                let [to, from] = [array, original].map(|whole| self.element(whole, index));
                self.construct(&to, vec![from]);
            }),
            _ => [array, original].into_iter().for_each(|whole| self.hand_over(whole, true)),
        }
    }

    fn construct_class(
        &mut self,
        object: &Typed,
        class: &Rc<Class>,
        arguments: Vec<Typed>,
        list: Option<Items>,
    ) {
        let name = &class.record.head.name;
        let is_constructor =
            |item: &Item| matches!(item, Item::Function(it) if it.head.name == *name);
        let has_constructors = class.record.members.iter().any(is_constructor);
        if let Some(start) = object.value.pointer().filter(|_| !class.record.bases.is_empty()) {
            self.blocks.derived.insert(start.block.id);
            if start.offset.exact() == Some(0) {
                self.blocks.classes.entry(start.block.id).or_insert_with(|| class.clone());
            }
        }
        let is_sequence = class.unit == self.program.library() && name.ends_with("vector");
        let arguments = match list {
            Some(items) if is_sequence => return self.construct_sequence(object, &items),
            Some(items)
                if !items.is_empty()
                    && class
                        .record
                        .members
                        .iter()
                        .any(|it| is_constructor(it) && takes_list(it)) =>
            {
                let items: Vec<_> = items.iter().map(|item| item.1.clone()).collect();
                return drop(self.unknown_call(None, Some(object), &items));
            }
            Some(items)
                if !has_constructors
                    && items
                        .first()
                        .is_none_or(|only| items.len() > 1 || only.1.ty != object.ty) =>
            {
                self.zero(object);
                return self.construct_members(object, class, &items);
            }
            Some(items) => items.iter().map(|item| item.1.clone()).collect(),
            None => arguments,
        };
        if &*class.name == "dim3" {
            self.note_extents(object, &arguments);
        }
        let original = if let [only] = &arguments[..] { self.upcast(only, class) } else { None };
        match original {
            Some(original) if self.adopt(&original) => {
                self.copy_object(object, &original);
                if let Some(pointer) = original.value.pointer() {
                    self.state.memory.remove(pointer.block.id);
                }
            }
            _ if has_constructors
                && self.call_special(object, class, name, &arguments, original.is_some()) => {}
            Some(original) => self.each_member(object, Some(&original), |this, to, from| {
                this.construct(to, vec![from])
            }),
            None if arguments.is_empty() => self.construct_members(object, class, &[]),
            None if !has_constructors && let [(base, _)] = &self.layout(class).bases[..] => {
                self.construct(&Typed { ty: Ty::Class(base.clone()), ..object.clone() }, arguments);
            }
            None if !has_constructors
                && class.unit == self.program.library()
                && arguments.len() > 1 =>
            {
                let items: Vec<_> = arguments.into_iter().map(|item| (None, item)).collect();
                self.construct_members(object, class, &items);
            }
            None => {
                self.unknown_call(None, Some(object), &arguments);
                self.check_access(object, true);
            }
        }
    }

    fn construct_sequence(&mut self, object: &Typed, items: &[(Option<Name>, Typed)]) {
        self.construct(object, vec![Typed::int(Ty::SIZE, items.len() as u64)]);
        let is_on_host =
            object.ty.class().is_some_and(|class| &*class.record.head.name == "vector");
        for (index, item) in items.iter().enumerate().take(if is_on_host { 64 } else { 0 }) {
            let element =
                self.index(object.clone(), Typed::int(Ty::SIZE, index as u64), object.span);
            self.initialize(&element, item.1.clone());
        }
    }

    /// From the items of a list, in order or by name; the others get their defaults.
    fn construct_members(
        &mut self,
        object: &Typed,
        class: &Rc<Class>,
        items: &[(Option<Name>, Typed)],
    ) {
        let layout = self.layout(class);
        let is_flat = |(field, item): (&Field, &(_, Typed))| {
            matches!(field.ty, Ty::Array(..)) && !matches!(item.1.ty, Ty::List(_))
        };
        let has_flat_array = layout.fields.iter().zip(items).any(is_flat);
        if let ([only], true) = (&layout.fields[..], has_flat_array) {
            let array = self.field(object, only, &layout);
            return self.construct_array(&array, Some(items.into()));
        } else if has_flat_array
            || items.len() > layout.fields.len()
            || (!items.is_empty() && !layout.bases.is_empty())
        {
            let items: Vec<_> = items
                .iter()
                .map(|item| item.1.clone())
                .filter(|item| !item.value.is_zero())
                .collect();
            return drop(
                (!items.is_empty()).then(|| self.unknown_call(None, Some(object), &items)),
            );
        }
        self.construct_parts(object, class, |_, index, name| {
            let named = items.iter().find(|item| item.0.as_ref() == Some(name));
            named
                .or(items.get(index?).filter(|item| item.0.is_none()))
                .map(|item| vec![item.1.clone()])
        });
    }

    /// Constructs the bases and fields. `given` has the arguments for one, by position and name.
    pub(super) fn construct_parts(
        &mut self,
        object: &Typed,
        class: &Rc<Class>,
        given: impl Fn(&mut Self, Option<usize>, &Name) -> Option<Vec<Typed>>,
    ) {
        let layout = self.layout(class);
        for (base, _) in &layout.bases {
            let arguments = given(self, None, &base.record.head.name).unwrap_or_default();
            self.upcast(object, base).inspect(|part| self.construct(part, arguments));
        }
        for (index, field) in layout.fields.iter().enumerate() {
            let arguments = given(self, Some(index), &field.variable.head.name);
            let is_given = arguments.is_some();
            let mut arguments = arguments.unwrap_or_else(|| self.default_of(object, class, field));
            let address = self.offset_by(
                &object.value,
                &Int::of(field.offset),
                !layout.is_exact && field.offset > 0,
            );
            let place = Typed { span: object.span, ..Typed::place(field.ty.clone(), address) };
            match arguments.pop_if(|_| field.is_reference) {
                Some(referent) => {
                    let address = self.materialize(referent).value;
                    self.store(&Typed { ty: Ty::SIZE, ..place }, address);
                }
                None if is_given
                    && arguments.is_empty()
                    && !self.has_behaviour(&field.ty)
                    && !field.ty.is_aggregate() =>
                {
                    self.store(&place, Value::ZERO);
                }
                None if arguments.is_empty() && !self.has_behaviour(&field.ty) => {}
                None => self.construct(&place, arguments),
            }
        }
    }

    fn default_of(&mut self, object: &Typed, class: &Rc<Class>, field: &Field) -> Vec<Typed> {
        let Initializer::Value(value) = &field.variable.initializer else { return Vec::new() };
        let frame = Frame::new(&field.variable.head, class.unit, Some(class.clone()), Vec::new());
        let value = self
            .within(Frame { this: Some(object.value.clone()), ..frame }, |this| this.eval(value));
        vec![Typed { span: Span::default(), ..value }]
    }

    /// Bit for bit.
    pub(super) fn copy_object(&mut self, to: &Typed, from: &Typed) {
        self.check_access(from, false);
        self.check_access(to, true);
        let bytes = self.size(&to.ty).map(|size| size.0);
        let source = if from.form == Form::Value { &Value::UNKNOWN } else { &from.value };
        self.copy_contents(&to.value, source, bytes);
        self.note_copy(to, bytes);
    }

    /// Copies the object, and then lets `visit` redo each part that has code of its own for that.
    /// With no `original` the parts are taken last first, as they are destroyed.
    fn each_member(
        &mut self,
        object: &Typed,
        original: Option<&Typed>,
        visit: impl Fn(&mut Self, &Typed, Typed),
    ) {
        let Some(class) = object.ty.class() else { return };
        let layout = self.layout(class);
        original.inspect(|original| self.copy_object(object, original));
        let bases = layout.bases.iter().map(|(base, offset)| (Ty::Class(base.clone()), *offset));
        let fields = layout
            .fields
            .iter()
            .filter(|it| !it.is_reference)
            .map(|field| (field.ty.clone(), field.offset));
        let mut parts: Vec<_> = bases
            .chain(fields)
            .filter(|_| layout.has_behaviour && !class.record.is_union)
            .collect();
        if original.is_none() {
            parts.reverse();
        }
        for (ty, offset) in parts {
            if self.has_behaviour(&ty) || ty == Ty::Unknown && original.is_none() {
                let [to, from] = [object, original.unwrap_or(object)].map(|whole| Typed {
                    ty: ty.clone(),
                    value: self.offset_by(
                        &whole.value,
                        &Int::of(offset),
                        !layout.is_exact && offset > 0,
                    ),
                    form: if whole.form == Form::Temporary { Form::Moved } else { whole.form },
                    span: whole.span,
                });
                visit(self, &to, from);
            }
        }
    }

    pub(super) fn assign_object(&mut self, to: &Typed, mut from: Typed, span: Span) {
        let Some(class) = to.ty.class() else { return };
        if self.upcast(&from, class).is_none() {
            if self.call_special(to, class, &Name::new("operator="), &[from.clone()], false) {
                return;
            }
            from = self.make(to.ty.clone(), vec![from]);
        }
        if !self.call_special(to, class, &Name::new("operator="), &[from.clone()], true) {
            // What the members' own operators would release is not followed.
            if self.has_behaviour(&to.ty) && &*class.name != "dim3" {
                self.lose(&to.value);
            }
            self.frame_mut().at = span;
            self.each_member(to, Some(&from), |this, to, from| this.construct(to, vec![from]));
        }
    }

    pub(super) fn destroy(&mut self, object: &Typed) {
        match &object.ty {
            // It may well have a destructor.
            Ty::Unknown => self.lose(&object.value),
            _ if !self.has_behaviour(&object.ty.clone()) || !self.step() => {}
            Ty::Array(_, count) => {
                for index in (0..count.unwrap_or(0).min(MAX_ELEMENTS)).rev() {
                    let element = self.element(object, index);
                    self.destroy(&element);
                }
                self.lose(&object.value);
            }
            Ty::Class(class) => {
                self.call_special(
                    object,
                    class,
                    &Name::new(&format!("~{}", class.record.head.name)),
                    &[],
                    false,
                );
                self.each_member(object, None, |this, part, _| this.destroy(part));
            }
            _ => {}
        }
    }
}
