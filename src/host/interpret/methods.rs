//! Finds the method that a call on an object runs.

use std::rc::Rc;

use super::Interpreter;
use crate::cuda::ir::*;
use crate::host::domain::*;
use crate::source::Span;

fn is_virtual(method: &Typed) -> bool {
    let Value::Function(callee) = &method.value else { return false };
    let Callee::Overloads { candidates, .. } = &**callee else { return false };
    candidates.iter().any(|it| it.function.head.qualifiers.has(Qualifier::Virtual))
}

impl Interpreter<'_> {
    /// The object, if a bare name inside a method makes a virtual call on it.
    pub(super) fn virtual_receiver(&self, path: &Path, function: &Typed) -> Option<Typed> {
        let this = self.this().filter(|_| path.qualifiers.is_empty() && is_virtual(function))?;
        let caller = self.frame().function.as_ref()?.head.name.trim_start_matches('~');
        // While it is made or destroyed, an object is of the class whose code is running.
        (caller != &*this.ty.class()?.record.head.name).then_some(this)
    }

    pub(super) fn eval_method_call(
        &mut self,
        object: Typed,
        member: &Segment,
        written: &[Expr],
        span: Span,
    ) -> Typed {
        let (method, arguments) = (self.method(&object, member), self.eval_all(written));
        match method {
            Some(method) => self.call(&method, Some(object), arguments, span),
            None => self.unknown_method(&object, &member.name, &arguments),
        }
    }

    fn unknown_method(&mut self, object: &Typed, name: &str, arguments: &[Typed]) -> Typed {
        let only_reads =
            ["size", "length", "empty", "c_str", "count", "good", "is_open"].contains(&name);
        let varies = self.device.is_some()
            && (name.starts_with("thread_") || name.starts_with("meta_group_rank"));
        if only_reads || self.device.is_some() && object.ty == Ty::Unknown {
            return Typed::new(Ty::Unknown, Value::Unknown { varies });
        }
        Typed::new(Ty::Unknown, self.unknown_call(None, Some(object), arguments))
    }

    /// Follows a virtual call if the object's class is known.
    fn method(&mut self, object: &Typed, member: &Segment) -> Option<Typed> {
        let class = object.ty.class()?;
        let Meaning::Object(method) = self.member(class, Some(object), member)? else {
            return None;
        };
        if !is_virtual(&method) {
            return Some(method);
        }
        if let Some(actual) = self.made_as(&object.value)
            && let Some(Meaning::Object(found)) = self.member(&actual, Some(object), member)
        {
            return Some(found);
        }
        let is_as_declared = |it: &Ptr| {
            let is_plain = it.block.space.is_plain_host() && it.block.bytes.is_some();
            is_plain && !it.is_blurred && !self.blocks.derived.contains(&it.block.id)
        };
        object.value.pointer().is_some_and(is_as_declared).then_some(method)
    }

    pub(super) fn call_method(
        &mut self,
        object: &Typed,
        name: &str,
        arguments: Vec<Typed>,
        span: Span,
    ) -> Option<Typed> {
        let method = self.method(object, &Segment { name: Name::new(name), arguments: None })?;
        Some(self.call(&method, Some(object.clone()), arguments, span))
    }

    /// Runs a constructor, destructor or `operator=` of the class itself. False if the compiler's
    /// own would run instead.
    pub(super) fn call_special(
        &mut self,
        object: &Typed,
        class: &Rc<Class>,
        name: &Name,
        arguments: &[Typed],
        is_copy: bool,
    ) -> bool {
        let copies = |function: &Function| {
            matches!(function.parameters.first().map(|it| &it.ty), Some(Type::Reference { to, .. }) if matches!(to.unqualified(), Type::Named(path) if path.last.name == class.record.head.name))
                || matches!(function.parameters.first().map(|it| it.ty.unqualified()), Some(Type::Named(path)) if path.last.name == class.record.head.name)
        };
        let declared = class
            .record
            .members
            .iter()
            .filter_map(|item| if let Item::Function(it) = item { Some(it) } else { None });
        let declared: Vec<_> = declared.filter(|function| function.head.name == *name).collect();
        let mut candidates = self.program.with_definitions(class.unit, &declared);
        candidates.retain(|it| copies(&it.function) == is_copy);
        let callee = Callee::Overloads { candidates, arguments: None, class: Some(class.clone()) };
        let chosen = self.choose_overload(&callee, Some(arguments));
        let Some(instance) = chosen.filter(|it| {
            let may_not_fit = is_copy || &**name == "operator=";
            !it.has(Qualifier::Defaulted) && (!may_not_fit || self.fitness(it, arguments).is_some())
        }) else {
            return false;
        };
        self.run_instance(&instance, Some(object.clone()), arguments.to_vec(), self.frame().at);
        true
    }
}
