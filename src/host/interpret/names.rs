//! Finds what a name stands for.

use std::f64::consts;
use std::rc::Rc;
use std::sync::Arc;

use super::{Frame, Interpreter};
use crate::cuda::ir::*;
use crate::host::domain::*;
use crate::model::host::{Block, Call, Space};

/// Macros of `math.h`, which stand for literals without a suffix.
const MATH_CONSTANTS: [(&str, f64); 10] = [
    ("M_E", consts::E),
    ("M_LN2", consts::LN_2),
    ("M_LN10", consts::LN_10),
    ("M_PI", consts::PI),
    ("M_PI_2", consts::FRAC_PI_2),
    ("M_PI_4", consts::FRAC_PI_4),
    ("M_1_PI", consts::FRAC_1_PI),
    ("M_2_PI", consts::FRAC_2_PI),
    ("M_SQRT2", consts::SQRT_2),
    ("M_SQRT1_2", consts::FRAC_1_SQRT_2),
];

impl Interpreter<'_> {
    pub(super) fn look_up(&mut self, path: &Path) -> Option<Meaning> {
        self.find(&path.qualifiers, &path.last, false)
    }

    /// With `wants_type`, a class wins over a function of its name.
    pub(super) fn find(
        &mut self,
        qualifiers: &[Segment],
        last: &Segment,
        wants_type: bool,
    ) -> Option<Meaning> {
        let Some((inner, outer)) = qualifiers.split_last() else {
            return self.find_plain(last, wants_type);
        };
        if inner.name.is_empty() {
            return self.find_global(qualifiers, last, wants_type);
        }
        match self.find(outer, inner, true) {
            Some(Meaning::Type(Ty::Class(class))) => {
                let this = self.this().and_then(|this| self.upcast(&this, &class));
                self.member(&class, this.as_ref(), last)
            }
            // An enumeration, which may be a class's or a function's own.
            Some(Meaning::Type(Ty::Int { .. })) => self
                .find_global(std::slice::from_ref(inner), last, false)
                .or_else(|| self.find(outer, last, false)),
            _ => self.find_global(qualifiers, last, wants_type),
        }
    }

    fn find_plain(&mut self, segment: &Segment, wants_type: bool) -> Option<Meaning> {
        if let Some(local) =
            self.frame().locals.iter().rev().find(|local| local.name == segment.name)
        {
            return Some(local.meaning.clone());
        }
        let (mut class, mut this) = (self.frame().class.clone(), self.this());
        while let Some(current) = class {
            if current.record.head.name == segment.name && segment.arguments.is_none() {
                return Some(Meaning::Type(Ty::Class(current)));
            } else if let Some(local) =
                current.bindings.iter().rev().find(|local| local.name == segment.name)
            {
                return Some(local.meaning.clone());
            } else if let Some(member) = self.member(&current, this.take().as_ref(), segment) {
                return Some(member);
            }
            class = current.outer.clone();
        }
        self.thread_variable(&segment.name)
            .map(Meaning::Object)
            .or_else(|| self.find_global(&[], segment, wants_type))
    }

    pub(super) fn this(&self) -> Option<Typed> {
        let frame = self.frame();
        Some(Typed::place(Ty::Class(frame.class.clone()?), frame.this.clone()?))
    }

    /// Every namespace counts as opened by a `using`; the nearest declaration wins.
    fn find_global(
        &mut self,
        qualifiers: &[Segment],
        segment: &Segment,
        wants_type: bool,
    ) -> Option<Meaning> {
        let program = self.program;
        let mut outer: Vec<Name> = qualifiers.iter().map(|it| self.namespace(&it.name)).collect();
        let qualifier = outer.pop();
        let user = self.own_frames().next().map(|frame| frame.unit).filter(|_| !self.in_library());
        for unit in user.into_iter().chain([program.library()]) {
            let index = &program.units[unit];
            let is_visible = |item: &&Item| {
                let scope = &item.head().scope;
                let is_in = |name: &Name| match name.is_empty() {
                    true => scope.iter().all(|outer| outer.is_empty()),
                    false => scope.contains(name),
                };
                // The library's model is flatter than the namespaces that it stands for.
                let is_inside = qualifier.as_ref().is_none_or(is_in)
                    && (unit == program.library()
                        || outer.iter().all(|it| it.is_empty() || is_in(it)))
                    && (!index.is_member(scope) || scope.last() == qualifier.as_ref());
                is_inside && (!wants_type || !matches!(item, Item::Function(_)))
            };
            let mut items: Vec<&Item> =
                index.named(&segment.name).iter().copied().filter(is_visible).collect();
            let nearness = |item: &Item| {
                let scope = &item.head().scope;
                let shared =
                    scope.iter().zip(&self.frame().scope).take_while(|(a, b)| a == b).count();
                (scope[shared..].iter().all(|name| name.is_empty()), shared)
            };
            let nearest = items.iter().map(|item| nearness(item)).max();
            items.retain(|item| Some(nearness(item)) == nearest);
            if !items.is_empty() {
                return self.meaning(&items, unit, None, segment);
            }
        }
        None
    }

    /// Follows `namespace a = b;`.
    fn namespace(&self, name: &Name) -> Name {
        match self.program.units[self.frame().unit].named(name) {
            [Item::Alias(alias), ..] if let Type::Named(path) = &alias.ty => path.last.name.clone(),
            _ if &**name == "cg" => Name::new("cooperative_groups"),
            _ => name.clone(),
        }
    }

    fn meaning(
        &mut self,
        items: &[&Item],
        unit: usize,
        class: Option<&Rc<Class>>,
        segment: &Segment,
    ) -> Option<Meaning> {
        let arguments = segment.arguments.as_ref().map(|written| self.template_arguments(written));
        let functions: Vec<_> = items
            .iter()
            .filter_map(|item| if let Item::Function(it) = item { Some(it) } else { None })
            .collect();
        if !functions.is_empty() {
            let candidates = self.program.with_definitions(unit, &functions);
            let callee = Callee::Overloads { candidates, arguments, class: class.cloned() };
            return Some(Meaning::Object(Typed::new(
                Ty::Function,
                Value::Function(Rc::new(callee)),
            )));
        }
        let variables = items
            .iter()
            .filter_map(|item| if let Item::Variable(it) = item { Some(it) } else { None });
        let Some(variable) = variables.min_by_key(|it| it.is_declaration()) else {
            return Some(Meaning::Type(self.named_type(items, unit, class, arguments)));
        };
        let bindings = match &variable.head.template[..] {
            [] => Vec::new(),
            _ if items.len() > 1 => return Some(Meaning::Object(Typed::unknown())),
            _ => self.bind_template(
                &variable.head,
                unit,
                class,
                &arguments.unwrap_or_default(),
                Vec::new(),
            ),
        };
        Some(Meaning::Object(self.global(variable, unit, class.cloned(), bindings)))
    }

    /// A member of the class or of its bases. Fields are those of `object`.
    pub(super) fn member(
        &mut self,
        class: &Rc<Class>,
        object: Option<&Typed>,
        segment: &Segment,
    ) -> Option<Meaning> {
        let items: Vec<&Item> =
            class.record.members.iter().filter(|item| item.head().name == segment.name).collect();
        let is_field = |item: &&Item| matches!(item, Item::Variable(it) if !it.head.qualifiers.has(Qualifier::Static));
        if !items.is_empty() && !items.iter().any(is_field) {
            return self.meaning(&items, class.unit, Some(class), segment);
        } else if items.is_empty() && class.record.bases.is_empty() && object.is_none() {
            return None;
        }
        let layout = self.layout(class);
        let nowhere = Typed::place(Ty::Class(class.clone()), Value::UNKNOWN);
        let whole = object.unwrap_or(&nowhere);
        if let Some(field) =
            layout.fields.iter().find(|field| field.variable.head.name == segment.name)
        {
            return Some(Meaning::Object(self.field(whole, field, &layout)));
        }
        let unnamed = layout.fields.iter().filter(|field| field.variable.head.name.is_empty());
        let unnamed = unnamed.filter_map(|field| Some((field.ty.class()?.clone(), field.offset)));
        layout.bases.iter().cloned().chain(unnamed).find_map(|(inner, offset)| {
            let address =
                self.offset_by(&whole.value, &Int::of(offset), !layout.is_exact && offset > 0);
            let part = Typed { ty: Ty::Class(inner.clone()), value: address, ..whole.clone() };
            self.member(&inner, Some(&part), segment)
        })
    }

    pub(super) fn field(&mut self, object: &Typed, field: &Field, layout: &Layout) -> Typed {
        let address = self.offset_by(
            &object.value,
            &Int::of(field.offset),
            !layout.is_exact && field.offset > 0,
        );
        if field.variable.is_bit_field {
            return Typed::place(field.ty.clone(), Value::Unknown { varies: address.varies() });
        } else if field.is_reference {
            let referent = self.load(&Typed::place(field.ty.clone().pointer(), address));
            return Typed::place(field.ty.clone(), referent);
        }
        let form = if object.form == Form::ConstPlace { Form::ConstPlace } else { Form::Place };
        Typed { form, ..Typed::place(field.ty.clone(), address) }
    }

    /// The part of the object that is of class `to`.
    pub(super) fn upcast(&mut self, object: &Typed, to: &Rc<Class>) -> Option<Typed> {
        let class = object.ty.class()?;
        if class == to {
            return Some(object.clone());
        }
        self.layout(class).bases.iter().find_map(|(base, offset)| {
            let value = self.offset_by(&object.value, &Int::of(*offset), false);
            self.upcast(&Typed { ty: Ty::Class(base.clone()), value, ..object.clone() }, to)
        })
    }

    /// A variable that lives for the whole program. It is initialized when it is first named.
    pub(super) fn global(
        &mut self,
        variable: &Arc<Variable>,
        unit: usize,
        class: Option<Rc<Class>>,
        bindings: Vec<Local>,
    ) -> Typed {
        let head = &variable.head;
        if head.qualifiers.has(Qualifier::Shared) {
            return self.within(Frame::new(head, unit, class, bindings), |this| {
                this.shared_variable(variable)
            });
        }
        let is_declaration = variable.is_declaration();
        if is_declaration
            && let [(unit, Item::Variable(defined)), ..] =
                self.program.linked(unit, &head.name, &head.scope)[..]
        {
            return self.global(defined, unit, None, Vec::new());
        }
        // A constant in a template differs from one instance to the next.
        let is_shared = bindings.is_empty() || !variable.ty.is_const();
        let owner = class.as_ref().map_or(0, |class| class.id);
        let key = (Arc::as_ptr(variable) as usize, owner, self.instance_name(head, &bindings));
        if let Some(known) =
            self.blocks.globals.get(&key).filter(|known| is_shared || known.value == Value::Unset)
        {
            return self.as_seen(known.clone());
        }
        self.blocks.globals.insert(key.clone(), Typed::new(Ty::Unknown, Value::Unset));
        let (device, repetition) = (
            self.device.take(),
            std::mem::replace(&mut self.repetition, super::loops::Repetition::once()),
        );
        let object = self.within(Frame::new(head, unit, class, bindings), |this| {
            this.first_value(variable, is_declaration)
        });
        (self.device, self.repetition) = (device, repetition);
        self.blocks.globals.insert(key, object.clone());
        self.as_seen(object)
    }

    /// Each instance of a template has its own variables, a function's static ones included.
    fn instance_name(&self, variable: &Head, bindings: &[Local]) -> String {
        let function = self.frame().function.as_ref().filter(|_| variable.template.is_empty());
        let template = &function.map_or(variable, |function| &function.head).template;
        let is_argument = |local: &&Local| {
            matches!(local.meaning, Meaning::Type(_))
                || template.iter().any(|parameter| parameter.name == local.name)
        };
        let parameters = function.iter().flat_map(|function| &function.parameters);
        let generic = parameters.filter(|it| super::objects::has_auto(&it.ty)).filter_map(|it| {
            super::unknown::object(bindings.iter().find(|local| local.name == it.name)?)
        });
        let arguments = bindings.iter().filter(is_argument).map(|it| format!("{},", it.meaning));
        arguments.chain(generic.map(|object| format!("{},", object.ty))).collect()
    }

    fn first_value(&mut self, variable: &Variable, is_declaration: bool) -> Typed {
        let has = |qualifier| variable.head.qualifiers.has(qualifier);
        let is_symbol =
            !has(Qualifier::Managed) && (has(Qualifier::Device) || has(Qualifier::Constant));
        let space = match is_symbol {
            true => Space::Variable,
            false if has(Qualifier::Managed) => Space::Unknown,
            false => Space::Static,
        };
        let is_const = variable.ty.is_const();
        let (mut object, _) = self.quietly(|this| this.define(variable, space));
        if is_const
            && !is_symbol
            && !object.ty.is_aggregate()
            && !is_declaration
            && !matches!(variable.initializer, Initializer::None)
        {
            let value = self.load(&object);
            if let Some(pointer) = object.value.pointer() {
                self.state.memory.remove(pointer.block.id);
            }
            return Typed::new(object.ty, value);
        }
        let Some(pointer) = object.value.pointer().cloned() else { return object };
        let (id, is_bare) = (pointer.block.id, matches!(variable.initializer, Initializer::None));
        let is_elsewhere = is_declaration || (is_bare && self.frame().class.is_some());
        let is_known =
            !is_elsewhere && !self.state.is_dead && (is_const || !self.blocks.are_globals_stale);
        let first = self.state.memory.remove(id).unwrap_or_default();
        if !is_known {
            first.values().for_each(|value| self.lose(value));
        }
        self.blocks.initial.insert(id, if is_known { first } else { Rc::default() });
        self.blocks.mutable.extend((!is_const).then_some(id));
        if is_symbol {
            let origin =
                Call::new(variable.head.name.text.clone(), self.locate(variable.head.span));
            let shadow =
                self.new_block(Space::Symbol, pointer.block.bytes, Some(origin), Rest::Unknown);
            self.blocks.on_device.insert(shadow.block.id, pointer);
            object.value = Value::Pointer(shadow);
        }
        object
    }

    /// Device code sees its own copy of a symbol, and of a constant.
    fn as_seen(&self, mut object: Typed) -> Typed {
        if let (Value::Pointer(pointer), true) = (&mut object.value, self.device.is_some()) {
            if let Some(copy) = self.blocks.on_device.get(&pointer.block.id) {
                *pointer = copy.clone();
            } else if pointer.block.space == Space::Static {
                pointer.block =
                    Arc::new(Block { space: Space::Unknown, ..Block::clone(&pointer.block) });
            }
        }
        object
    }

    /// A name that nothing in view declares: a variable of unknown type, unless it is called.
    pub(super) fn undeclared(&mut self, path: &Path) -> Typed {
        let name = &path.last.name;
        if crate::host::program::is_api(name) || &**name == "free" {
            let callee = Callee::Named(name.clone(), None);
            return Typed::new(Ty::Function, Value::Function(Rc::new(callee)));
        } else if let Some(&(_, value)) = MATH_CONSTANTS.iter().find(|known| known.0 == &**name) {
            return super::expression::real_literal(value, 8);
        } else if !path.qualifiers.is_empty() || self.device.is_some() {
            return Typed::unknown();
        } else if let Some(known) = self.blocks.undeclared.get(name) {
            return known.clone();
        }
        let pointer = self.new_block(Space::Unknown, None, None, Rest::Unknown);
        self.blocks.mutable.push(pointer.block.id);
        self.blocks.initial.insert(pointer.block.id, Rc::default());
        let object = Typed::place(Ty::Unknown, Value::Pointer(pointer));
        self.blocks.undeclared.insert(name.clone(), object.clone());
        object
    }
}
