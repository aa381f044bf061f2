//! From declarations of the index to functions that can be run.

use super::deduce::Deduction;
use super::function::{Overload, is_specialization, template_head};
use super::lookup::Wanted;
use super::{Argument, Class, Declaration, Entity, Global, Instance, Scope, Sema, ViewId};
use crate::cpp::syntax::ast::{self, Item};
use crate::model::Bounds;

impl<'p> Sema<'p> {
    /// A function that is defined by the declaration, or in the classes `holders` that it opens,
    /// with nothing known of any template argument.
    pub fn open_function(
        &self,
        declaration: &Declaration<'p>,
        holders: &[&'p Item],
        function: &'p ast::Function,
        view: ViewId,
    ) -> Option<&'p Instance<'p>> {
        let mut scope = self.scope_of(declaration, view);
        for holder in holders {
            scope = self.open_class(holder, scope)?;
        }
        if !function.name.qualifiers.is_empty() && holders.is_empty() {
            scope = self.open_member(declaration.item, function, scope).unwrap_or(scope);
        }
        // Declarations elsewhere may add to it: `static`, `__global__`, or defaults.
        let named = match scope.chain().find_map(Scope::class) {
            Some(class) => self.own_member(class, function.name.last.name, Wanted::Anything),
            None => self.look_up_in_namespace(
                declaration.namespace,
                function.name.last.name,
                view,
                Wanted::Anything,
            ),
        };
        let overloads =
            if let Some(Entity::Functions(set)) = named { self.overloads(set) } else { &[] };
        let is_it = |instance: &&'p Instance<'p>| {
            self.definition(instance).is_some_and(|it| std::ptr::eq(it.0, function))
        };
        let is_near =
            |it: &&&Overload| it.declaration().parameters.len() == function.parameters.len();
        let own = overloads.iter().find(|it| std::ptr::eq(it.declaration(), function));
        let known = match own {
            _ if is_specialization(function) => self.instantiation(function, scope, overloads),
            Some(own) => self.open_instance(own),
            None => {
                overloads.iter().filter(is_near).filter_map(|it| self.open_instance(it)).find(is_it)
            }
        };
        known.filter(is_it).or_else(|| {
            self.open_instance(self.arenas.overloads.alloc(self.lone_overload((function, scope))))
        })
    }

    fn open_class(&self, item: &'p Item, outer: &'p Scope<'p>) -> Option<&'p Scope<'p>> {
        let Item::Record(record) = item else { return None };
        let name = record.name.last.name;
        let Some(head) = record.templates.last() else {
            return match self.record_entity(name, vec![(item, outer)]) {
                Entity::Type(ty) => Some(self.definition_of(ty.class()?)?.scope),
                _ => None,
            };
        };
        let binding = self.bind(head, &vec![Some(Argument::Unknown); head.len()], outer, &[])?;
        let template = match self.look_up(name, outer, Wanted::Types) {
            Some(Entity::Template(template)) => Some(template),
            _ => None,
        };
        let arguments = match &record.name.last.arguments {
            Some(written) => self.list(self.resolve_arguments(written, binding.scope)),
            None => binding.arguments,
        };
        let class = self.new_class(name, outer, template, arguments);
        Some(self.define_as(class, record, binding.scope)?.scope)
    }

    /// The scope of a member that is defined outside its class.
    fn open_member(
        &self,
        item: &'p Item,
        function: &'p ast::Function,
        outer: &'p Scope<'p>,
    ) -> Option<&'p Scope<'p>> {
        let has_arguments = function.name.qualifiers.iter().any(|it| it.arguments.is_some());
        let scope = match function.templates.first() {
            Some(head) if has_arguments => {
                self.bind(head, &vec![Some(Argument::Unknown); head.len()], outer, &[])?.scope
            }
            _ => outer,
        };
        let owner = match self.resolve_qualifiers(&function.name, scope).flatten() {
            Some(Entity::Type(ty)) => ty.class(),
            _ => None,
        };
        Some(owner.and_then(|class| self.scope_as_member(class, item, outer)).unwrap_or(scope))
    }

    /// The instance that `template void f<int>(int*);` names.
    fn instantiation(
        &self,
        function: &'p ast::Function,
        scope: &'p Scope<'p>,
        overloads: &[&'p Overload<'p>],
    ) -> Option<&'p Instance<'p>> {
        let explicit = function
            .name
            .last
            .arguments
            .as_ref()
            .map(|it| self.resolve_arguments(it, scope))
            .unwrap_or_default();
        let parameters = self.lone_overload((function, scope)).pattern;
        overloads.iter().filter(|it| it.arity > 0 || it.class.is_some()).find_map(|overload| {
            let mut found = self.deal(template_head(overload.declaration()), &explicit)?;
            let mut deduction = Deduction::new(self, overload.arity);
            if deduction.lists(overload.pattern, parameters) == super::deduce::Match::No {
                return None;
            }
            found
                .iter_mut()
                .zip(deduction.found)
                .for_each(|(slot, deduced)| *slot = slot.or(deduced));
            self.instance(overload, &found)
        })
    }

    /// The functions that an explicit instantiation of a function or a class brings into being.
    pub fn instantiated_by(
        &self,
        declaration: &Declaration<'p>,
        view: ViewId,
    ) -> Vec<&'p Instance<'p>> {
        let scope = self.scope_of(declaration, view);
        match declaration.item {
            Item::FunctionInstantiation(function) => {
                match self.resolve_name(&function.name, scope, Wanted::Anything) {
                    Some(Entity::Functions(set)) => self
                        .instantiation(function, scope, self.overloads(set))
                        .into_iter()
                        .collect(),
                    _ => Vec::new(),
                }
            }
            Item::ClassInstantiation(path) => match self.resolve_path(path, scope, Wanted::Types) {
                Some(Entity::Type(ty)) if let Some(class) = ty.class() => self.methods(class),
                _ => Vec::new(),
            },
            _ => Vec::new(),
        }
    }

    fn methods(&self, class: &'p Class<'p>) -> Vec<&'p Instance<'p>> {
        let Some(definition) = self.definition_of(class) else { return Vec::new() };
        let mut names: Vec<_> = definition
            .members
            .items
            .iter()
            .filter(|it| matches!(it, Item::Function(_)))
            .flat_map(Item::names)
            .collect();
        names.sort_unstable();
        names.dedup();
        let sets = names.into_iter().filter_map(|name| {
            match self.own_member(class, name, Wanted::Anything)? {
                Entity::Functions(set) => Some(self.overloads(set)),
                _ => None,
            }
        });
        sets.flatten().filter(|it| it.arity == 0).filter_map(|it| self.instance(it, &[])).collect()
    }

    /// What calling a closure runs, with nothing known of the arguments.
    pub fn call_operator(&self, closure: &'p Class<'p>) -> Option<&'p Instance<'p>> {
        self.open_instance(self.overloads(closure.closure.get()?.call).first()?)
    }

    pub fn global_declared_by(
        &self,
        declaration: &Declaration<'p>,
        view: ViewId,
    ) -> Option<&'p Global<'p>> {
        let Item::Variable(variable) = declaration.item else { return None };
        match self.resolve_name(
            &variable.name,
            self.scope_of(declaration, view),
            Wanted::Anything,
        )? {
            Entity::Global(global) => Some(global),
            _ => None,
        }
    }

    /// `threadIdx` or the like, as the kernel's file has it.
    pub fn built_in_variable(
        &self,
        name: &str,
        kernel: &'p Instance<'p>,
    ) -> Option<&'p Global<'p>> {
        match self.look_up_in_namespace(
            super::NamespaceId::GLOBAL,
            name.into(),
            kernel.scope.view,
            Wanted::Anything,
        )? {
            Entity::Global(global) => Some(global),
            _ => None,
        }
    }

    /// What a kernel's declarations say of its launches.
    pub fn bounds(&self, kernel: &'p Instance<'p>) -> Bounds {
        let mut bounds = Bounds::default();
        let arguments: Vec<_> = kernel.arguments.iter().copied().map(Some).collect();
        let declared = kernel.overload.declarations.iter().filter_map(|(function, outer)| {
            Some((*function, self.bind(template_head(function), &arguments, outer, &[])?.scope))
        });
        for (function, scope) in self.definition(kernel).into_iter().chain(declared) {
            let mut numbers = |list: &'p ast::Numbers| -> Vec<Option<u32>> {
                bounds.location.get_or_insert_with(|| scope.loc(list.at).location());
                let each =
                    list.values.iter().map(|value| match self.value_argument(value, scope) {
                        Argument::Value(value, _) => u32::try_from(value).ok(),
                        _ => None,
                    });
                each.collect()
            };
            let [threads, cluster] =
                [&function.specifiers.launch_bounds, &function.specifiers.cluster_dims]
                    .map(|list| list.as_deref().map(&mut numbers));
            if let Some([Some(most @ 1..), rest @ ..]) = threads.as_deref() {
                (bounds.max_threads, bounds.min_blocks) =
                    (Some([*most, 1, 1]), rest.first().copied().flatten());
            }
            if let Some(extents) =
                cluster.and_then(|list| list.into_iter().collect::<Option<Vec<_>>>())
            {
                bounds.cluster =
                    Some([0, 1, 2].map(|axis| extents.get(axis).copied().unwrap_or(1)));
            }
        }
        bounds
    }
}
