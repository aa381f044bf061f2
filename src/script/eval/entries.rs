//! Where runs start: at the top of the file, and then at each function that nothing there has called.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::state::State;
use super::{Evaluator, MAX_ENTRY_STEPS, MAX_FILE_STEPS};
use crate::host::Machine;
use crate::script::syntax::ast::{Expr, Kind, Name, Passing};
use crate::script::value::{Arguments, Closure, Place, ScopeId, Value};
use crate::source::{Assembly, SourceFile, Span};
use crate::symbolic::Conditions;

const CONSTRUCTORS: [&str; 3] = ["__init__", "setUp", "setup_method"];

impl Evaluator<'_> {
    pub fn run_file(&mut self, file: Arc<SourceFile<'static>>) {
        let module = self.new_scope(None);
        let mut name = Assembly::default();
        name.push("__main__", &file, Span::default());
        let name = self.text(name).unwrap_or_default();
        self.state.set(module, "__name__".into(), name);
        self.run_in(module, file);

        self.enter(module, 0);
        let mut defined = std::mem::take(&mut self.defined);
        defined.iter().for_each(|(closure, _)| {
            self.note_assignments(&closure.function.body, &closure.function.name)
        });
        // A function whose name is seldom written is likelier to call the others, with real values.
        let text = self.files[0].clone();
        let mut mentions = FxHashMap::<&str, usize>::default();
        for word in text.text().split(|it: char| !it.is_alphanumeric() && !"_!".contains(it)) {
            *mentions.entry(word).or_default() += 1;
        }
        defined.sort_by_key(|(closure, _)| mentions.get(&*closure.function.name).copied());
        let start = self.start_of_entries(module);
        for (closure, class) in defined {
            if !self.visited.contains(&closure.place()) && !self.findings.is_kernel(&closure) {
                self.begin_entry(&start);
                self.run_entry(&closure, class);
            }
        }
        self.begin_entry(&start);
        self.survey_the_rest();
    }

    /// Any function may have run before an entry point.
    fn start_of_entries(&mut self, module: ScopeId) -> State {
        for name in self.reassigned.clone() {
            let holders =
                self.state.scopes.iter().filter(|(_, it)| it.variables.contains_key(&name));
            for scope in holders.map(|(id, _)| *id).collect::<Vec<_>>() {
                if !matches!(
                    self.state.get(scope, &name),
                    Some(Value::Function(_) | Value::Library(_))
                ) {
                    self.state.set(scope, name.clone(), Value::Unknown);
                }
            }
        }
        // A dictionary or list at the top of a module is often filled in later.
        let globals = self.state.scopes[&module].variables.values().cloned().collect::<Vec<_>>();
        for value in globals {
            let is_empty = match &value {
                Value::Record(scope) => {
                    self.state.scopes.get(scope).is_some_and(|it| it.variables.is_empty())
                }
                Value::List(_) => self.items(&value).is_some_and(|items| items.is_empty()),
                _ => false,
            };
            if is_empty {
                self.forget(&value);
            }
        }
        State { conditions: Conditions::default(), machine: Machine::new(), ..self.state.clone() }
    }

    fn begin_entry(&mut self, start: &State) {
        self.entry += 1;
        self.step_limit = (self.steps + MAX_ENTRY_STEPS).min(MAX_FILE_STEPS);
        self.resume(Some(start.clone()));
    }

    fn run_entry(&mut self, closure: &Closure, class: Option<ScopeId>) {
        let takes_self = closure.function.parameters.first().and_then(|it| it.target.name());
        let object = class.filter(|_| takes_self.is_some_and(|name| &**name == "self"));
        let object = object.map(|class| self.new_scope(Some(class)));
        if let Some(object) = object.filter(|_| !CONSTRUCTORS.contains(&&*closure.function.name)) {
            for name in CONSTRUCTORS {
                if let Some(Value::Function(constructor)) = self.state.find(object, name).cloned() {
                    self.run_with_inputs(&constructor[0], Some(object));
                    self.is_dead = false;
                }
            }
            for name in self.reassigned.clone() {
                if self.state.get(object, &name).is_some() {
                    self.state.set(object, name, Value::Unknown);
                }
            }
        }
        self.run_with_inputs(closure, object);
    }

    fn run_with_inputs(&mut self, closure: &Closure, object: Option<ScopeId>) {
        let mut arguments = Arguments {
            has_more_keywords: true,
            has_more_positional: true,
            ..Arguments::default()
        };
        let mut defaults = Arguments::default();
        for (index, parameter) in closure.function.parameters.iter().enumerate() {
            let name = parameter.target.name().cloned();
            let value = match (object, &name) {
                (Some(object), _) if index == 0 => Value::Object(object),
                (_, Some(name)) => self.input(name.to_string()),
                _ => Value::Unknown,
            };
            let both = [Some(&mut arguments), parameter.default.is_none().then_some(&mut defaults)];
            for all in both.into_iter().flatten() {
                match (parameter.passing, &name) {
                    (Passing::Positional, _) => all.positional.push(value.clone()),
                    (Passing::Keyword, Some(name)) => {
                        all.keywords.push((name.clone(), value.clone()))
                    }
                    _ => {}
                }
            }
        }
        // A default is a call that the code itself suggests.
        let has_size_default =
            closure.function.parameters.iter().filter_map(|it| it.default.as_ref()).any(|it| {
                matches!(
                    it.kind,
                    Kind::Int(2..) | Kind::Tuple(_) | Kind::Name(_) | Kind::Operator(..)
                )
            });
        if has_size_default {
            let before = self.state.clone();
            self.run(closure, &defaults);
            self.resume(Some(before));
        }
        self.run(closure, &arguments);
    }

    /// Notes the globals and members that a function other than a constructor assigns.
    fn note_assignments(&mut self, expr: &Expr, function: &Name) {
        let mut visit = |inner: &Expr| self.note_assignments(inner, function);
        match &expr.kind {
            Kind::Block(parts) => parts.iter().for_each(visit),
            Kind::If(_, then, otherwise) => [then, otherwise].into_iter().for_each(|it| visit(it)),
            Kind::Try(body, handlers) => handlers.iter().chain([&**body]).for_each(visit),
            Kind::For(_, _, body)
            | Kind::While(_, body)
            | Kind::With(_, body)
            | Kind::Return(body) => visit(body),
            Kind::Global(names) => self.reassigned.extend(names.iter().cloned()),
            Kind::Assign(target, _) | Kind::Update(_, target, _)
                if !CONSTRUCTORS.contains(&&**function) =>
            {
                let targets = if let Kind::Tuple(all) = &target.kind {
                    &all[..]
                } else {
                    std::slice::from_ref(&**target)
                };
                for target in targets {
                    if let Kind::Member(_, name) = &target.kind {
                        self.reassigned.insert(name.clone());
                    }
                }
            }
            _ => {}
        }
    }

    /// Runs a kernel's body apart from the host's path, which goes on as it was.
    pub fn apart<T>(&mut self, at: Place, work: impl FnOnce(&mut Self) -> T) -> T {
        let (before, calls) =
            (self.state.clone(), std::mem::replace(&mut self.calls, vec![at.span]));
        let (was_dead, doubt) = (self.is_dead, std::mem::take(&mut self.doubt));
        let result = work(self);
        (self.state, self.calls, self.is_dead, self.doubt) = (before, calls, was_dead, doubt);
        result
    }
}
