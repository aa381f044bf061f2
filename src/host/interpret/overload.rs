//! Chooses among functions of one name.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

use super::types::{arguments_of, deduce, qualified};
use super::{Frame, Interpreter};
use crate::cuda::ir::*;
use crate::host::domain::*;

/// A function with its template arguments.
#[derive(Clone)]
pub struct Instance {
    pub function: Arc<Function>,
    pub unit: usize,
    /// Another declaration of it, which may hold defaults and qualifiers.
    pub prototype: Option<Candidate>,
    pub bindings: Vec<Local>,
    pub class: Option<Rc<Class>>,
    pub arguments: Vec<Meaning>,
}

impl Instance {
    pub fn name(&self) -> String {
        qualified(&self.function.head, &self.arguments)
    }

    pub fn heads(&self) -> impl Iterator<Item = &Head> {
        [&self.function]
            .into_iter()
            .chain(self.prototype.as_ref().map(|it| &it.function))
            .map(|it| &it.head)
    }

    pub fn has(&self, qualifier: Qualifier) -> bool {
        self.heads().any(|head| head.qualifiers.has(qualifier))
    }

    pub fn frame(&self) -> Frame {
        Frame::new(&self.function.head, self.unit, self.class.clone(), self.bindings.clone())
    }
}

/// How well an argument fits a parameter.
const EXACT: u32 = 8;
const CONVERTED: u32 = 4;
const POSSIBLE: u32 = 2;

impl Interpreter<'_> {
    /// `None` if none fits or the choice cannot be made. With no `arguments`, any would do.
    pub(super) fn choose_overload(
        &mut self,
        callee: &Callee,
        arguments: Option<&[Typed]>,
    ) -> Option<Instance> {
        let (candidates, written, class) = match callee {
            Callee::Overloads { candidates, arguments, class } => {
                (candidates, arguments.as_deref(), class)
            }
            Callee::Closure(Closure {
                candidate: Candidate { function, unit },
                captures,
                class,
                ..
            }) => {
                let (function, bindings) = (function.clone(), captures.clone());
                return Some(Instance {
                    function,
                    unit: *unit,
                    prototype: None,
                    bindings,
                    class: class.clone(),
                    arguments: Vec::new(),
                });
            }
            Callee::Named(..) => return None,
        };
        let mut viable: Vec<Instance> = Vec::new();
        for candidate in candidates.iter().filter(|it| it.function.head.specializes.is_none()) {
            let prototype = candidates.iter().find(|it| {
                it.function.body.is_none() && is_same_signature(&it.function, &candidate.function)
            });
            let is_defined = |it: &Candidate| {
                it.function.body.is_some() && is_same_signature(&it.function, &candidate.function)
            };
            let is_repeat = || {
                candidates.iter().any(is_defined)
                    || viable.iter().any(|it| is_same_signature(&it.function, &candidate.function))
            };
            let takes_all = arguments.is_none_or(|given| {
                takes(&candidate.function, prototype.map(|it| &*it.function), given.len())
            });
            if takes_all && (candidate.function.body.is_some() || !is_repeat()) {
                viable.push(self.instance(
                    candidate,
                    prototype,
                    class,
                    written,
                    arguments.unwrap_or_default(),
                ));
            }
        }
        if written.is_some() && viable.len() > 1 {
            viable.retain(|instance| !instance.function.head.template.is_empty());
        }
        let chosen = if viable.len() == 1 { viable.pop()? } else { self.best(viable, arguments?)? };
        self.specialized(chosen, candidates)
    }

    fn instance(
        &mut self,
        candidate: &Candidate,
        prototype: Option<&Candidate>,
        class: &Option<Rc<Class>>,
        written: Option<&[Meaning]>,
        arguments: &[Typed],
    ) -> Instance {
        let Candidate { function, unit } = candidate.clone();
        let mut deduced = Vec::new();
        for (parameter, argument) in
            function.parameters.iter().zip(arguments).filter(|_| !function.head.template.is_empty())
        {
            let is_reference = matches!(parameter.ty, Type::Reference { .. });
            deduce(
                &function.head,
                &parameter.ty,
                &if is_reference { argument.ty.clone() } else { argument.ty.decayed() },
                &mut deduced,
            );
        }
        // Defaults of template parameters stand on the first declaration.
        let has_defaults = |it: &&Candidate| {
            it.function.head.template.iter().any(|parameter| parameter.default.is_some())
        };
        let head = prototype.filter(has_defaults).map_or(&function.head, |it| &it.function.head);
        let bindings =
            self.bind_template(head, unit, class.as_ref(), written.unwrap_or_default(), deduced);
        let arguments = arguments_of(&function.head, &bindings);
        Instance {
            function,
            unit,
            prototype: prototype.cloned(),
            bindings,
            class: class.clone(),
            arguments,
        }
    }

    fn specialized(&mut self, chosen: Instance, candidates: &[Candidate]) -> Option<Instance> {
        for Candidate { function, unit } in candidates {
            if let (Some(pattern), Some(_)) = (&function.head.specializes, &function.body)
                && function.parameters.len() == chosen.function.parameters.len()
                && self.specializes(&function.head, *unit, pattern, &chosen.arguments)?.is_some()
            {
                return Some(Instance { function: function.clone(), unit: *unit, ..chosen });
            }
        }
        Some(chosen)
    }

    fn best(&mut self, viable: Vec<Instance>, arguments: &[Typed]) -> Option<Instance> {
        let scored = viable.into_iter().filter_map(|it| Some((self.fitness(&it, arguments)?, it)));
        let mut scored: Vec<_> = scored.collect();
        scored.sort_by_key(|(score, _)| std::cmp::Reverse(*score));
        match &scored[..] {
            // A pair that differs only in `const`, and names the same things, does the same.
            [(best, first), (next, second), ..]
                if best == next
                    && !(first.class.is_some()
                        && is_same_signature(&first.function, &second.function)
                        && names_used(&first.function) == names_used(&second.function)) =>
            {
                None
            }
            _ => scored.into_iter().next().map(|(_, instance)| instance),
        }
    }

    pub(super) fn fitness(&mut self, instance: &Instance, arguments: &[Typed]) -> Option<u32> {
        let function = &instance.function;
        self.within(instance.frame(), |this| {
            let mut total = u32::from(function.head.template.is_empty());
            for (parameter, argument) in function.parameters.iter().zip(arguments) {
                let is_movable = !matches!(argument.form, Form::Place | Form::ConstPlace);
                let binding = match &parameter.ty {
                    Type::Reference { is_rvalue: true, .. }
                        if !is_movable
                            && argument.ty.class().is_some()
                            && function.head.template.is_empty() =>
                    {
                        return None;
                    }
                    Type::Reference { is_rvalue, .. } => u32::from(*is_rvalue == is_movable),
                    _ => 1,
                };
                let ty = this.resolve(&parameter.ty);
                total += 2 * (this.fit_of(&ty, argument)? + binding);
            }
            Some(total)
        })
    }

    fn fit_of(&mut self, parameter: &Ty, argument: &Typed) -> Option<u32> {
        let converts = |class: &Class, name: &str| {
            class.record.members.iter().any(|item| &*item.head().name == name)
        };
        Some(match (parameter, &argument.ty.decayed()) {
            (Ty::Unknown, _) | (_, Ty::Unknown | Ty::List(_)) => POSSIBLE + 1,
            (a, b) if a == b || *a == argument.ty => EXACT,
            (Ty::Class(class), _) if self.upcast(argument, class).is_some() => CONVERTED,
            (Ty::Class(class), _) => {
                converts(class, &class.record.head.name).then_some(POSSIBLE - 1)?
            }
            (_, Ty::Class(class)) => converts(class, "operator").then_some(POSSIBLE)?,
            (Ty::Pointer(a), Ty::Pointer(b)) => {
                let is_open = |ty: &Ty| matches!(ty, Ty::Void | Ty::Unknown | Ty::Class(_));
                (is_open(a) || is_open(b)).then_some(CONVERTED)?
            }
            (Ty::Pointer(_) | Ty::Function, _) => argument.value.is_zero().then_some(POSSIBLE)?,
            (Ty::Bool, _) => POSSIBLE,
            (_, Ty::Pointer(_) | Ty::Function) => return None,
            (Ty::Int { .. }, Ty::Int { .. }) | (Ty::Float { .. }, Ty::Float { .. }) => {
                CONVERTED + 1
            }
            _ => CONVERTED,
        })
    }
}

fn takes(function: &Function, prototype: Option<&Function>, count: usize) -> bool {
    let required = |it: &Function| {
        it.parameters.iter().filter(|it| it.default.is_none() && !it.is_pack).count()
    };
    let is_open =
        function.takes_more || function.parameters.last().is_some_and(|last| last.is_pack);
    count >= required(function).min(prototype.map_or(usize::MAX, required))
        && (is_open || count <= function.parameters.len())
}

fn names_used(function: &Function) -> BTreeSet<&str> {
    let names = function.mentions.iter().map(|name| name.trim_start_matches("const_"));
    names.filter(|name| !matches!(*name, "const" | "constexpr" | "noexcept" | "this")).collect()
}

fn is_same_signature(a: &Function, b: &Function) -> bool {
    a.parameters.len() == b.parameters.len()
        && a.parameters.iter().zip(&b.parameters).all(|(a, b)| is_same_type(&a.ty, &b.ty))
}

/// As written, and blind to `const`.
fn is_same_type(a: &Type, b: &Type) -> bool {
    match (a.unqualified(), b.unqualified()) {
        (Type::Pointer(a), Type::Pointer(b)) | (Type::Array(a, _), Type::Array(b, _)) => {
            is_same_type(a, b)
        }
        (Type::Reference { to: a, is_rvalue: x }, Type::Reference { to: b, is_rvalue: y }) => {
            x == y && is_same_type(a, b)
        }
        (Type::Named(a), Type::Named(b)) => a.last.name == b.last.name,
        (Type::Int { bytes: a, is_signed: x }, Type::Int { bytes: b, is_signed: y }) => {
            (a, x) == (b, y)
        }
        (Type::Float { bytes: a }, Type::Float { bytes: b }) => a == b,
        (Type::Named(_), Type::Int { .. }) | (Type::Int { .. }, Type::Named(_)) => false,
        (a, b) => std::mem::discriminant(a) == std::mem::discriminant(b),
    }
}
