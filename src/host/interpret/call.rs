//! Calls functions, methods and lambdas.

use std::rc::Rc;
use std::sync::Arc;

use super::objects::{Temporary, has_auto};
use super::overload::Instance;
use super::{Frame, Interpreter};
use crate::cuda::ir::*;
use crate::host::domain::*;
use crate::source::Span;

/// Steps for one call of a host function that leads to CUDA, and of one that does not.
const STEPS_WITH_CUDA: i64 = 400_000;
const STEPS_WITHOUT_CUDA: i64 = 2_000;
/// Calls that may be open at once, outside the search for a kernel's depth of recursion.
const MAX_CALLS: usize = 100;

impl Interpreter<'_> {
    pub(super) fn eval_call(&mut self, callee: &Expr, written: &[Expr], span: Span) -> Typed {
        let (function, object) = match &callee.kind {
            ExprKind::Name(path) => match self.look_up(path) {
                Some(Meaning::Type(ty)) => {
                    let arguments = self.eval_all(written);
                    self.frame_mut().at = span;
                    return self.make(ty, arguments);
                }
                Some(Meaning::Object(function)) => match self.virtual_receiver(path, &function) {
                    Some(object) => {
                        return self.eval_method_call(object, &path.last, written, span);
                    }
                    None => (function, self.this()),
                },
                _ if &*path.last.name == "assert" => return self.assertion(written),
                _ => {
                    let qualifier = path.qualifiers.last().map(|segment| segment.name.clone());
                    let callee = Callee::Named(path.last.name.clone(), qualifier);
                    (Typed::new(Ty::Function, Value::Function(Rc::new(callee))), None)
                }
            },
            ExprKind::Member { of, member, is_arrow } => {
                let object = self.object_of(of, *is_arrow);
                return self.eval_method_call(object, member, written, span);
            }
            _ => (self.eval(callee), None),
        };
        let arguments = self.eval_all(written);
        if let (Value::Function(callee), Some(first)) = (&function.value, written.first()) {
            self.check_symbol_spelling(callee, first, written.get(1), span);
        }
        self.call(&function, object, arguments, span)
    }

    pub(super) fn call(
        &mut self,
        function: &Typed,
        object: Option<Typed>,
        arguments: Vec<Typed>,
        span: Span,
    ) -> Typed {
        self.frame_mut().at = span;
        if function.ty.class().is_some()
            && let Some(result) = self.call_method(function, "operator()", arguments.clone(), span)
        {
            return result;
        }
        let Value::Function(callee) = self.load(function) else {
            self.note_unseen(None);
            self.forget_globals_if_host();
            return Typed::new(Ty::Unknown, self.unknown_call(None, None, &arguments));
        };
        let object = match &*callee {
            Callee::Named(name, qualifier) => {
                return self.call_external(name, qualifier.as_ref(), arguments, span);
            }
            Callee::Closure(Closure { class: Some(class), this: Some(this), .. }) => {
                Some(Typed::place(Ty::Class(class.clone()), this.clone()))
            }
            Callee::Overloads { class: Some(class), .. } => object.map(|object| {
                // A virtual call goes from a base down to the class itself.
                self.upcast(&object, class)
                    .unwrap_or(Typed { ty: Ty::Class(class.clone()), ..object })
            }),
            _ => None,
        };
        // A base may have another overload, which a `using` or a virtual call brings in.
        let chosen = self.choose_overload(&callee, Some(&arguments)).filter(|it| {
            it.class.as_ref().is_none_or(|class| class.record.bases.is_empty())
                || self.fitness(it, &arguments).is_some()
        });
        match (chosen, &*callee) {
            (Some(instance), _) => self.run_instance(&instance, object, arguments, span),
            (None, Callee::Overloads { candidates, class: None, .. })
                if let Some(first) = candidates.first() =>
            {
                self.call_external(&first.function.head.name, None, arguments, span)
            }
            _ => Typed::new(Ty::Unknown, self.unknown_call(None, object.as_ref(), &arguments)),
        }
    }

    fn forget_globals_if_host(&mut self) {
        if self.device.is_none() {
            self.forget_globals();
        }
    }

    pub(super) fn run_instance(
        &mut self,
        instance: &Instance,
        object: Option<Typed>,
        arguments: Vec<Typed>,
        span: Span,
    ) -> Typed {
        let function = &instance.function;
        let is_own = instance.unit != self.program.library();
        if function.body.is_none() && crate::host::program::is_api(&function.head.name) {
            return self.call_external(&function.head.name, None, arguments, span);
        } else if function.body.is_none() {
            self.note_unseen(Some(&function.head.name));
        } else if self.device.is_none() && instance.has(Qualifier::Global) {
            // Without a launch, the runtime refuses the call and the body never runs.
            return Typed::unknown();
        } else if self.may_enter(instance, span) {
            let this = object.as_ref().map(|object| object.value.clone());
            if self.device.is_some() || !is_own {
                return self.invoke(instance, this, arguments);
            }
            self.findings.visit(function);
            let reaches_cuda = self.program.reaches_cuda(function)
                || arguments.iter().any(|it| it.ty == Ty::Function);
            let steps = if reaches_cuda { STEPS_WITH_CUDA } else { STEPS_WITHOUT_CUDA };
            if let Some(result) =
                self.bounded(steps, |it| it.invoke(instance, this, arguments.clone()))
            {
                return result;
            } else if reaches_cuda && self.fuel >= 0 {
                self.findings.give_up(&function.head);
                self.forget_everything();
            }
        }
        let value = self.unknown_call(Some(function), object.as_ref(), &arguments);
        let ty = self.within(instance.frame(), |this| this.resolve(&function.result));
        if ty.is_aggregate() || matches!(function.result, Type::Reference { .. }) {
            return Typed::place(ty, self.any(&Ty::Void.pointer(), value.varies()));
        }
        Typed::new(ty.clone(), self.any(&ty, value.varies()))
    }

    /// Recursion is followed only while it is certain to go on.
    fn may_enter(&mut self, instance: &Instance, span: Span) -> bool {
        let is_same = |frame: &Frame| {
            frame.function.as_ref().is_some_and(|it| Arc::ptr_eq(it, &instance.function))
                && frame.class == instance.class
                && (instance.arguments.is_empty()
                    || super::types::arguments_of(&instance.function.head, &frame.locals)
                        .iter()
                        .map(Meaning::to_string)
                        .eq(instance.arguments.iter().map(Meaning::to_string)))
        };
        let Some(latest) = self.frames.iter().rposition(is_same) else {
            return self.frames.len() < MAX_CALLS || self.is_probing();
        };
        let is_certain = self.frames[latest].guards >= self.state.guards.len();
        match self.device {
            Some(_) => self.note_recursion(span, latest, is_certain),
            None => is_certain && self.frames.len() < MAX_CALLS,
        }
    }

    pub(super) fn invoke(
        &mut self,
        instance: &Instance,
        this: Option<Value>,
        mut arguments: Vec<Typed>,
    ) -> Typed {
        let function = &instance.function;
        self.add_defaults(instance, &mut arguments);
        let receiver = this.clone().unwrap_or(Value::UNKNOWN);
        let twin = self.program.units[instance.unit].device_twin(function);
        let seen = twin.filter(|_| self.device.is_some()).unwrap_or(function);
        let frame = Frame {
            this,
            source: seen.head.source.clone(),
            function: Some(function.clone()),
            guards: self.state.guards.len(),
            ..instance.frame()
        };
        let allocations = self.history.allocations.len();
        let result = self.rejoining(|it| it.within(frame, |it| it.run_body(seen, arguments)));
        self.check_lost_allocations(allocations, &[&result.value, &receiver]);
        if result.form == Form::Temporary {
            self.blocks.temporaries.extend(Temporary::at(&result.value));
        }
        result
    }

    fn add_defaults(&mut self, instance: &Instance, arguments: &mut Vec<Typed>) {
        for index in arguments.len()..instance.function.parameters.len() {
            let declarations = [&instance.function]
                .into_iter()
                .chain(instance.prototype.as_ref().map(|it| &it.function));
            let default = declarations
                .into_iter()
                .find_map(|it| Some((&it.head, it.parameters.get(index)?.default.as_ref()?)));
            let Some((head, default)) = default else { break };
            let frame = Frame { source: head.source.clone(), ..instance.frame() };
            arguments.push(self.within(frame, |this| this.eval(default)));
        }
    }

    fn run_body(&mut self, function: &Function, arguments: Vec<Typed>) -> Typed {
        let departures = self.history.returns;
        let mut arguments = arguments.into_iter();
        for parameter in &function.parameters {
            let local = if parameter.is_pack {
                Local::alias(&parameter.name, Meaning::Pack(arguments.by_ref().collect()))
            } else {
                let argument = arguments.next().unwrap_or_else(Typed::unknown);
                self.bind_parameter(parameter, argument)
            };
            self.frame_mut().locals.push(local);
        }
        arguments.for_each(|extra| {
            let value = self.quietly(|this| this.load(&extra));
            self.lose(&value);
        });
        if let Some(object) = self.this().filter(|this| {
            this.ty.class().is_some_and(|it| it.record.head.name == function.head.name)
        }) {
            self.run_initializers(function, &object);
        }
        self.sequence(function.body.as_deref().unwrap_or_default());
        self.unwind(0, None);
        let mut result = Typed::unknown();
        if let Some((returned, value)) = self.frame_mut().exit.take() {
            let fell_off = std::mem::replace(&mut self.state, returned);
            result = value;
            self.merge_exit(fell_off, None);
        }
        self.history.departures -= self.history.returns - departures;
        self.history.returns = departures;
        result
    }

    /// An argument's faults belong to the caller, whose text its span is in.
    fn bind_parameter(&mut self, parameter: &Parameter, mut argument: Typed) -> Local {
        let Some(callee) = self.frames.pop() else {
            return Local::alias(&parameter.name, Meaning::Object(argument));
        };
        let is_copied = !matches!(parameter.ty, Type::Reference { .. });
        if is_copied && argument.ty.class().is_some() {
            self.check_access(&argument, false);
        } else if is_copied {
            argument = self.rvalue(argument);
        }
        self.frames.push(callee);
        let span = self.frame().at;
        let is_checked =
            is_copied && argument.ty.class().is_some_and(|class| !self.layout(class).has_behaviour);
        self.muted += u32::from(is_checked);
        let local = self.bind(&parameter.name, &parameter.ty, Typed { span, ..argument });
        self.muted -= u32::from(is_checked);
        local
    }

    fn run_initializers(&mut self, function: &Function, object: &Typed) {
        let Some(class) = object.ty.class() else { return };
        let given = |this: &mut Self, _, name: &Name| {
            let written =
                function.initializers.iter().find(|initializer| initializer.0 == *name)?;
            Some(this.eval_all(&written.1))
        };
        match given(self, None, &function.head.name) {
            Some(delegated) => self.construct(object, delegated),
            None => self.construct_parts(object, class, given),
        }
    }

    pub(super) fn leave_function(&mut self, value: Option<&Expr>) {
        let Some(function) = self.frame().function.clone() else { return self.die() };
        self.history.tail_call = value.map(|value| value.span);
        let result = value.map(|value| self.eval(value));
        let (mut result, kept) =
            result.map_or((Typed::unknown(), None), |result| self.result_of(&function, result));
        self.unwind(0, kept);
        if self.state.is_dead {
            return;
        }
        self.check_early_exit(&result.value);
        if let Some((earlier, first)) = self.frame_mut().exit.take() {
            let later = std::mem::replace(&mut self.state, earlier);
            let second = std::mem::replace(&mut result, first);
            self.merge_exit(later, Some((&mut result, second)));
        }
        self.history.departures += 1;
        self.history.returns += 1;
        self.frame_mut().exit = Some((self.state.leave(), result));
    }

    /// Threads that leave the kernel wait at no barrier.
    fn merge_exit(&mut self, mut other: super::state::State, results: Option<(&mut Typed, Typed)>) {
        if self.is_in_kernel_body() {
            self.state
                .guards
                .iter_mut()
                .chain(&mut other.guards)
                .for_each(|guard| guard.barrier = None);
        }
        self.merge_with(other, false, results);
    }

    /// The result as the caller gets it, and the local variable that lives on in it.
    fn result_of(&mut self, function: &Function, value: Typed) -> (Typed, Option<u64>) {
        let ty = if has_auto(&function.result) {
            value.ty.clone()
        } else {
            self.resolve(&function.result)
        };
        if matches!(function.result, Type::Reference { .. }) {
            let place = self.materialize(value);
            return (
                Typed {
                    ty: if ty == Ty::Unknown { place.ty.clone() } else { ty },
                    form: Form::Place,
                    ..place
                },
                None,
            );
        } else if ty.class().is_none() {
            let ty = if ty == Ty::Unknown && value.ty.class().is_none() {
                value.ty.decayed()
            } else {
                ty.decayed()
            };
            if value.ty.class().is_some()
                || matches!(value.ty, Ty::List(_))
                || value.ty == Ty::Unknown
            {
                self.hand_on(&value);
            }
            return (Typed::new(ty.clone(), self.convert(&value, &ty)), None);
        }
        let slot = self
            .frame()
            .result_slot
            .clone()
            .unwrap_or_else(|| self.storage(ty, self.stack(), None));
        self.frame_mut().result_slot = Some(slot.clone());
        let mut owned =
            self.frame().locals.iter().filter(|it| it.is_owned).filter_map(super::unknown::object);
        let is_local = owned.any(|it| it.value == value.value && it.ty == value.ty);
        let kept =
            value.value.pointer().filter(|_| is_local && value.ty == slot.ty).map(|it| it.block.id);
        if kept.is_some() {
            self.copy_object(&slot, &value)
        } else if is_local && value.form == Form::Place {
            self.initialize(&slot, Typed { form: Form::Moved, ..value })
        } else {
            self.initialize(&slot, value)
        }
        (Typed { form: Form::Temporary, ..slot }, kept)
    }

    /// What goes into a result of unknown type can no longer be followed.
    fn hand_on(&mut self, value: &Typed) {
        match &value.ty {
            Ty::List(List(items)) => items.iter().for_each(|item| {
                let held = self.quietly(|this| this.rvalue(item.1.clone()));
                self.lose(&held.value);
            }),
            _ => self.lose(&value.value),
        }
    }
}
