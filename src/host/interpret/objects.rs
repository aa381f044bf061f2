//! Gives variables, temporaries and `new` their storage.

use super::Interpreter;
use crate::cuda::ir::*;
use crate::host::domain::*;
use crate::model::host::{Call, Deallocator, Space};
use crate::source::Span;

/// An object made for the statement in hand.
#[derive(Default)]
pub struct Temporary {
    pub id: u64,
    /// The object, and how many conditions were open, when code in view borrowed it.
    lent: Option<(Typed, usize)>,
}

impl Temporary {
    pub fn at(address: &Value) -> Option<Self> {
        Some(Self { id: address.pointer()?.block.id, lent: None })
    }
}

pub fn has_auto(ty: &Type) -> bool {
    match ty {
        Type::Const(inner) | Type::Pointer(inner) | Type::Reference { to: inner, .. } => {
            has_auto(inner)
        }
        other => matches!(other, Type::Auto),
    }
}

impl Interpreter<'_> {
    pub(super) fn storage(&mut self, ty: Ty, space: Space, origin: Option<Call>) -> Typed {
        let rest = match (&ty, space) {
            (Ty::Unknown, _) => Rest::Unknown,
            (_, Space::Static | Space::Variable) => Rest::Zero,
            _ => Rest::Unset,
        };
        let bytes = self.exact_size(&ty);
        Typed::place(ty, Value::Pointer(self.new_block(space, bytes, origin, rest)))
    }

    pub(super) fn temporary(&mut self, ty: Ty) -> Typed {
        let object = self.storage(ty, self.stack(), None);
        self.blocks.temporaries.extend(Temporary::at(&object.value));
        Typed { form: Form::Temporary, ..object }
    }

    fn temporary_of(&mut self, object: &Typed) -> Option<&mut Temporary> {
        let id = object.value.pointer().filter(|_| object.form == Form::Temporary)?.block.id;
        self.blocks.temporaries.iter_mut().rfind(|temporary| temporary.id == id)
    }

    /// A reference to a part of a temporary may keep the whole alive.
    fn prolong(&mut self, part: &Typed) {
        let id = part.value.pointer().map(|pointer| pointer.block.id);
        self.blocks
            .temporaries
            .iter_mut()
            .filter(|it| Some(it.id) == id)
            .for_each(|it| *it = Temporary::default());
    }

    /// A temporary whose member is used, or that is passed by reference, is not elided.
    pub(super) fn note_lent(&mut self, object: &Typed) {
        let (guards, is_on_host) = (self.state.guards.len(), self.device.is_none());
        let is_whole = object.value.pointer().is_some_and(|it| it.offset.exact() == Some(0));
        if let Some(temporary) = self.temporary_of(object).filter(|_| is_on_host && is_whole) {
            temporary.lent.get_or_insert_with(|| (object.clone(), guards));
        }
    }

    /// Takes a temporary over, so that it outlives its statement. False if it is none.
    pub(super) fn adopt(&mut self, object: &Typed) -> bool {
        self.temporary_of(object).map(std::mem::take).is_some()
    }

    /// Whatever they hold when no destructor is certain to run counts as handed on.
    pub(super) fn end_temporaries(&mut self, kept: usize) {
        while self.blocks.temporaries.len() > kept {
            let Temporary { id, lent } = self.blocks.temporaries.pop().unwrap_or_default();
            if let Some((object, guards)) = lent
                && guards == self.state.guards.len()
                && !self.blocks.lost.contains(&id)
            {
                self.destroy(&Typed { form: Form::Place, ..object });
            }
            let contents = self.state.memory.remove(id);
            contents
                .iter()
                .flat_map(|contents| contents.values())
                .for_each(|value| self.lose(value));
        }
    }

    /// Gives a value an address.
    pub(super) fn materialize(&mut self, value: Typed) -> Typed {
        if value.form != Form::Value {
            return value;
        }
        let object = self.storage(
            value.ty.clone(),
            if self.device.is_some() { Space::Local } else { Space::Static },
            None,
        );
        self.initialize(&object, value);
        object
    }

    /// Runs a variable's definition. Says whether the storage is its own.
    pub(super) fn define(&mut self, variable: &Variable, space: Space) -> (Typed, bool) {
        let (head, written) = (&variable.head, &variable.ty);
        let mut arguments = match &variable.initializer {
            Initializer::None => Vec::new(),
            Initializer::Value(value)
                if matches!(written, Type::Reference { .. }) && !written.is_const() =>
            {
                vec![self.eval_target(value)]
            }
            Initializer::Value(value) => vec![self.eval(value)],
            Initializer::Arguments(arguments) => self.eval_all(arguments),
        };
        self.frame_mut().at = head.span;
        let is_local = matches!(space, Space::Stack | Space::Local);
        if is_local && !matches!(written, Type::Array(..)) && arguments.len() == 1 {
            let span = arguments[0].span;
            let local = self.bind_at(&head.name, written, arguments.remove(0), Some(head.span));
            let object = super::unknown::object(&local).cloned().unwrap_or_else(Typed::unknown);
            self.note_definition(&object, span);
            return (object, local.is_owned);
        }
        let ty = match (self.resolve(written), arguments.first().map(|first| &first.ty)) {
            (_, Some(given)) if has_auto(written) => given.decayed(),
            (Ty::Array(element, None), Some(Ty::List(List(items))))
                if matches!(written, Type::Array(_, None)) =>
            {
                let is_flat =
                    element.is_aggregate() && items.iter().any(|item| item.1.ty.range().is_some());
                Ty::Array(element, Some(items.len() as u64).filter(|_| !is_flat))
            }
            (Ty::Array(element, None), _)
                if let Initializer::Value(Expr { kind: ExprKind::Text(text), .. }) =
                    &variable.initializer
                    && matches!(
                        (written, &*element),
                        (Type::Array(_, None), Ty::Int { bytes: 1, .. })
                    ) =>
            {
                Ty::Array(element, Some(text.value.len() as u64 + 1))
            }
            (ty, _) => ty,
        };
        let origin = (ty.is_aggregate() || !is_local)
            .then(|| Call::new(head.name.text.clone(), self.locate(head.span)));
        let mut object =
            self.storage(ty, if space == Space::Variable { Space::Static } else { space }, origin);
        object.span = head.span;
        self.construct(&object, arguments);
        if let (Value::Pointer(pointer), Space::Variable) = (&mut object.value, space) {
            std::sync::Arc::make_mut(&mut pointer.block).space = space;
        }
        object.form = if written.is_const() { Form::ConstPlace } else { Form::Place };
        (object, true)
    }

    /// A variable or parameter of the written type, initialized from `value`.
    pub(super) fn bind(&mut self, name: &Name, written: &Type, value: Typed) -> Local {
        self.bind_at(name, written, value, None)
    }

    fn bind_at(
        &mut self,
        name: &Name,
        written: &Type,
        value: Typed,
        declared: Option<Span>,
    ) -> Local {
        let is_reference = matches!(written, Type::Reference { .. });
        let ty = match self.resolve(written) {
            _ if has_auto(written) && is_reference => value.ty.clone(),
            Ty::Unknown if has_auto(written) => value.ty.decayed(),
            Ty::Pointer(_) if has_auto(written) && value.ty.element().is_some() => {
                value.ty.decayed()
            }
            ty => ty,
        };
        let form = if written.is_const() { Form::ConstPlace } else { Form::Place };
        let local = |object: Typed, is_owned| Local {
            name: name.clone(),
            meaning: Meaning::Object(Typed { form, ..object }),
            is_owned,
        };
        if matches!(ty, Ty::List(_)) {
            return Local::alias(name, Meaning::Object(value));
        } else if value.form == Form::Temporary
            && (value.ty == ty || (is_reference && ty == Ty::Unknown))
            && !(is_reference && declared.is_none() && value.ty.class().is_some())
            && self.adopt(&value)
        {
            return local(value, true);
        } else if is_reference && value.form != Form::Value {
            let referent = match &ty {
                Ty::Class(class) if value.ty != Ty::Unknown => self.upcast(&value, class),
                Ty::Unknown => Some(value.clone()),
                _ if ty == value.ty || !written.is_const() || value.ty == Ty::Unknown => {
                    Some(Typed { ty: ty.clone(), ..value.clone() })
                }
                _ => None,
            };
            if let Some(referent) = referent {
                match declared {
                    Some(_) => self.prolong(&value),
                    None => self.note_lent(&value),
                }
                let is_moved = value.form == Form::Moved || value.form == Form::Temporary;
                self.history
                    .forwarded
                    .extend(referent.value.pointer().filter(|_| is_moved).map(|it| it.block.id));
                return local(referent, false);
            }
        }
        self.note_declared_type(&ty);
        let origin = declared
            .filter(|_| ty.is_aggregate())
            .map(|span| Call::new(name.text.clone(), self.locate(span)));
        let object = Typed { span: value.span, ..self.storage(ty, self.stack(), origin) };
        self.initialize(&object, value);
        if self.device.is_none() && object.ty.range().is_some() && !self.in_library() {
            let term = self.load(&object).int().and_then(|int| int.term);
            self.terms.name(term, || name.text.clone());
        }
        local(object, true)
    }

    /// `T(a, b)`, `T{a, b}` or a cast.
    pub(super) fn make(&mut self, ty: Ty, mut arguments: Vec<Typed>) -> Typed {
        match arguments.pop_if(|_| !ty.is_aggregate()) {
            Some(only)
                if arguments.is_empty()
                    && !(ty == Ty::Unknown && matches!(only.ty, Ty::List(_) | Ty::Class(_))) =>
            {
                self.note_declared_type(&ty);
                Typed::new(ty.clone(), self.convert(&only, &ty))
            }
            None if ty.range().is_some() || ty.element().is_some() && !ty.is_aggregate() => {
                Typed::new(ty, Value::ZERO)
            }
            last => {
                arguments.extend(last);
                let object = self.temporary(ty);
                if arguments.is_empty() {
                    self.zero(&object);
                }
                self.construct(&object, arguments);
                object
            }
        }
    }

    pub(super) fn zero(&mut self, object: &Typed) {
        let bytes = self.size(&object.ty).map(|size| size.0);
        self.clear(
            &object.value,
            bytes,
            if object.ty == Ty::Unknown { Rest::Unknown } else { Rest::Zero },
        );
    }

    pub(super) fn initialize(&mut self, object: &Typed, from: Typed) {
        match (&object.ty, &from.ty) {
            (Ty::Class(_) | Ty::Array(..), _) => self.construct(object, vec![from]),
            (Ty::Unknown, Ty::List(_)) => drop(self.unknown_call(None, Some(object), &[from])),
            (Ty::Unknown, Ty::Class(_)) => {
                self.lose(&from.value);
                self.store(object, Value::UNKNOWN);
            }
            (Ty::Unknown, Ty::Unknown)
                if from.form != Form::Value
                    && from.value.pointer().is_some_and(|it| !it.is_rough)
                    && object.value.pointer().is_some_and(|it| !it.is_rough) =>
            {
                self.check_access(&from, false);
                self.copy_contents(&object.value, &from.value, Some(super::layout::UNKNOWN_BYTES));
            }
            _ => {
                let value = self.convert(&from, &object.ty);
                self.store(object, value);
            }
        }
    }

    pub(super) fn eval_new(&mut self, new: &New, span: Span) -> Typed {
        let element = self.resolve(&new.ty);
        let count = new.count.as_ref().map(|count| self.evaluate(count).value);
        let arguments = new.arguments.as_ref().map(|arguments| self.eval_all(arguments));
        let address = match &new.placement {
            Some(placement) => self.evaluate(placement).value,
            None if self.has_own_allocator(&element) => {
                Value::Pointer(self.new_block(Space::Unknown, None, None, Rest::Unset))
            }
            None => {
                let each = self.exact_size(&element).map_or(Int::between(1, 1 << 40), Int::of);
                let many = count.as_ref().map_or(Some(Int::of(1)), |count| count.int().copied());
                let bytes = many.map_or(Value::UNKNOWN, |many| {
                    Value::Int(self.calculate(Op::Mul, &many, &each))
                });
                let is_open = matches!(element, Ty::Array(_, None));
                self.allocate_plain("new", if is_open { &Value::UNKNOWN } else { &bytes }, span)
            }
        };
        self.frame_mut().at = span;
        match (&count, &element) {
            (None, Ty::Array(..)) => {}
            (None, _) if !address.is_zero() => {
                // Whether it is null is tested before the constructor runs.
                let checked = address
                    .pointer()
                    .map(|it| Value::Pointer(Ptr { may_be_null: false, ..it.clone() }));
                let object = Typed {
                    span,
                    ..Typed::place(element.clone(), checked.unwrap_or(Value::UNKNOWN))
                };
                self.construct(&object, arguments.unwrap_or_default());
            }
            _ if arguments.is_some() || self.has_behaviour(&element) => self.forget(&address, None),
            _ => {}
        }
        Typed::new(element.pointer(), address)
    }

    pub(super) fn eval_delete(&mut self, pointer: &Expr, is_array: bool, span: Span) -> Typed {
        let pointer = self.evaluate(pointer);
        let mut object =
            Typed::place(pointer.ty.element().cloned().unwrap_or_default(), pointer.value.clone());
        let made_as =
            pointer.value.pointer().and_then(|pointer| self.blocks.classes.get(&pointer.block.id));
        object.ty = made_as.map_or(object.ty, |class| Ty::Class(class.clone()));
        self.frame_mut().at = span;
        let has_own_operator = self.has_own_allocator(&object.ty);
        match pointer.value.pointer() {
            Some(known) if !is_array && !known.is_blurred && !has_own_operator => {
                self.destroy(&object)
            }
            _ if self.has_behaviour(&object.ty) || has_own_operator => self.lose(&pointer.value),
            _ => {}
        }
        if !has_own_operator {
            let by = if self.device.is_some() { Deallocator::Kernel } else { Deallocator::Host };
            self.release("delete", &pointer, by, span);
        }
        Typed::unknown()
    }

    /// Whether the class has an `operator new` of its own, as classes in managed memory do.
    fn has_own_allocator(&mut self, ty: &Ty) -> bool {
        let segment = Segment { name: Name::new("operatornew"), arguments: None };
        ty.class().is_some_and(|class| self.member(class, None, &segment).is_some())
            || self.look_up(&Path::plain(segment.name)).is_some()
    }
}
