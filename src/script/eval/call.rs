//! Functions, methods and classes.

use std::rc::Rc;

use super::{Evaluator, Frame};
use crate::script::syntax::ast::{Argument, Expr, Function, Kind, Name, Passing, Role};
use crate::script::value::{Arguments, Closure, IS_OPEN, ITEMS, Place, ScopeId, Value};
use crate::script::{Language, library};

const MAX_CALL_DEPTH: usize = 24;

impl Evaluator<'_> {
    /// A member of an input or array is a method only where it is called: `size` can be either.
    pub(super) fn callee(&mut self, expr: &Expr) -> Value {
        let Kind::Member(holder, name) = &expr.kind else { return self.eval(expr) };
        match self.eval(holder) {
            holder @ (Value::Input(_) | Value::Array(_) | Value::Unknown) => {
                Value::Method(Rc::new((holder, name.clone())))
            }
            holder => self.member(&holder, name),
        }
    }

    pub fn arguments(&mut self, arguments: &[Argument]) -> Arguments {
        let mut all = Arguments::default();
        for Argument { role, value } in arguments {
            match role {
                Role::Positional => self.add_positional(value, &mut all),
                Role::Keyword(name) => all.keywords.push((name.clone(), self.eval(value))),
                Role::Keywords => {
                    let value = self.eval(value);
                    self.spread_keywords(&value, &mut all);
                }
            }
        }
        all
    }

    pub(super) fn add_positional(&mut self, expr: &Expr, all: &mut Arguments) {
        let items = match &expr.kind {
            Kind::Splat(inner) => {
                let value = self.eval(inner);
                self.items(&value)
            }
            _ => Some(vec![self.eval(expr)]),
        };
        match items {
            Some(items) if !all.has_more_positional => all.positional.extend(items),
            _ => all.has_more_positional = true,
        }
    }

    pub fn spread_keywords(&self, value: &Value, all: &mut Arguments) {
        let scope =
            if let Value::Record(scope) = value { self.state.scopes.get(scope) } else { None };
        all.has_more_keywords |= scope.is_none_or(|scope| scope.variables.contains_key(IS_OPEN));
        let entries = scope.into_iter().flat_map(|scope| &scope.variables);
        all.keywords.extend(
            entries
                .filter(|(key, _)| &***key != IS_OPEN)
                .map(|(key, value)| (key.clone(), value.clone())),
        );
    }

    pub fn call(&mut self, callee: &Value, mut arguments: Arguments, at: Place) -> Value {
        if self.is_dead || !self.spend(1) {
            return Value::Unknown;
        }
        let result = match callee {
            Value::Function(methods) => {
                self.method_for(methods, &arguments).map(|closure| self.run(&closure, &arguments))
            }
            Value::Partial(partial) => {
                let (function, first) = &**partial;
                arguments.positional.splice(..0, first.positional.iter().cloned());
                arguments.keywords.splice(..0, first.keywords.iter().cloned());
                arguments.has_more_keywords |= first.has_more_keywords;
                return self.call(function, arguments, at);
            }
            Value::Class(class) => {
                let object = Value::Object(self.new_scope(Some(*class)));
                let constructor = self.member(&object, &"__init__".into());
                self.call(&constructor, arguments, at);
                return object;
            }
            Value::Object(_) => {
                let method = self.member(callee, &"__call__".into());
                return self.call(&method, arguments, at);
            }
            _ => library::call(self, callee, &arguments, at),
        };
        result.unwrap_or_else(|| self.call_unseen(callee, &arguments))
    }

    /// Code out of view may change what it is given.
    fn call_unseen(&mut self, callee: &Value, arguments: &Arguments) -> Value {
        for value in arguments.values().chain([callee]) {
            self.forget(value);
        }
        Value::Unknown
    }

    pub fn forget(&mut self, value: &Value) {
        match value {
            Value::List(scope) => self.state.set(*scope, ITEMS.into(), Value::Unknown),
            Value::Record(scope) | Value::Object(scope) => {
                let Some(members) = self.state.scopes.get_mut(scope) else { return };
                let members = &mut Rc::make_mut(members).variables;
                let is_data = |it: &&mut Value| {
                    !matches!(it, Value::Function(_) | Value::Kernel(_) | Value::Library(_))
                };
                members.values_mut().filter(is_data).for_each(|member| *member = Value::Unknown);
                members.insert(IS_OPEN.into(), Value::Unknown);
            }
            Value::Kernel(kernel) => self.opt_in(Some(kernel), &Value::Unknown),
            Value::Method(method) => self.forget(&method.0),
            // It may have checked the number.
            Value::Int(int) => self.terms.withdraw_inputs(int.term),
            Value::Input(input) => {
                if let Some(term) = self.input_terms.get(&input.id) {
                    self.terms.withdraw_inputs(*term);
                }
            }
            _ => {}
        }
    }

    /// Julia's types are not followed, so only the number of arguments can choose.
    pub fn method_for(&self, methods: &[Closure], arguments: &Arguments) -> Option<Closure> {
        let takes = |closure: &&Closure| {
            let all = closure.function.parameters.iter();
            let positional = all.clone().filter(|it| it.passing == Passing::Positional);
            let (least, most) =
                (positional.clone().filter(|it| it.default.is_none()).count(), positional.count());
            let has_rest = all.clone().any(|it| it.passing == Passing::Rest);
            let given = arguments.positional.len();
            self.language == Language::Python
                || ((given >= least || arguments.has_more_positional)
                    && (given <= most || has_rest))
        };
        let mut fitting = methods.iter().filter(takes);
        let (first, second) = (fitting.next(), fitting.next());
        if second.is_none() { first.cloned() } else { None }
    }

    pub fn run(&mut self, closure: &Closure, arguments: &Arguments) -> Value {
        let function = &closure.function;
        if self.calls.len() >= MAX_CALL_DEPTH || self.calls.contains(&function.span) {
            return Value::Unknown;
        }
        self.visited.insert(closure.place());
        self.calls.push(function.span);
        let scope = self.new_scope(Some(closure.scope));
        self.enter(scope, closure.file);
        self.bind_parameters(function, arguments);
        self.eval(&function.body);
        let ended = self.leave().map(|state| (state, Value::Nothing));
        let frame = self.frames.pop().expect("it was entered above");
        let (state, value) = self.either(frame.returned, ended).unzip();
        self.resume(state);
        self.calls.pop();
        if !frame.is_captured {
            self.state.scopes.remove(&scope);
        }
        value.unwrap_or_default()
    }

    pub(super) fn enter(&mut self, scope: ScopeId, file: usize) {
        let (outer_names, loops, yielded) = Default::default();
        self.frames.push(Frame {
            scope,
            file,
            outer_names,
            returned: None,
            loops,
            yielded,
            is_captured: false,
        });
    }

    /// Each parameter that has a name, with its argument.
    pub fn named_arguments(
        &mut self,
        closure: &Closure,
        arguments: &Arguments,
    ) -> Vec<(Name, Value)> {
        let scope = self.new_scope(Some(closure.scope));
        self.enter(scope, closure.file);
        self.bind_parameters(&closure.function, arguments);
        self.frames.pop();
        let names = closure.function.parameters.iter().filter_map(|it| it.target.name());
        let named = names.map(|name| (name.clone(), self.lookup(scope, name))).collect();
        self.state.scopes.remove(&scope);
        named
    }

    fn bind_parameters(&mut self, function: &Function, arguments: &Arguments) {
        let scope = self.frame().scope;
        let is_named =
            |key: &Name| function.parameters.iter().any(|it| it.target.name() == Some(key));
        let mut positional = arguments.positional.iter().cloned();
        for parameter in &function.parameters {
            let by_name = || arguments.keyword(parameter.target.name()?);
            let given = match parameter.passing {
                Passing::Positional => positional
                    .next()
                    .or_else(by_name)
                    .or(arguments.has_more_positional.then_some(Value::Unknown)),
                Passing::Keyword => by_name(),
                Passing::Variable => None,
                Passing::Rest if arguments.has_more_positional => None,
                Passing::Rest => Some(Value::tuple(positional.by_ref())),
                Passing::Keywords => {
                    let others = arguments.keywords.iter().filter(|(key, _)| !is_named(key));
                    Some(self.record(others.cloned(), arguments.has_more_keywords))
                }
            };
            let value =
                given.or_else(|| Some(self.eval(parameter.default.as_ref()?))).unwrap_or_default();
            if let Some(Expr { kind: Kind::Parametric(base, variables), .. }) =
                &parameter.annotation
            {
                let is_variable = |name: &Name| {
                    function
                        .parameters
                        .iter()
                        .any(|it| it.passing == Passing::Variable && it.target.name() == Some(name))
                };
                let parameters =
                    library::julia::type_parameters(self, base.name().map_or("", |it| it), &value);
                for (variable, known) in variables.iter().zip(parameters) {
                    if let Some(name) = variable.name().filter(|name| is_variable(name)) {
                        self.state.set(scope, name.clone(), known);
                    }
                }
            }
            match parameter.target.name() {
                Some(name) => {
                    let value = self.named(name, value);
                    self.state.set(scope, name.clone(), value);
                }
                None => self.assign(&parameter.target, value),
            }
        }
    }

    pub(super) fn close(&mut self, function: &Rc<Function>) -> Closure {
        self.frame_mut().is_captured = true;
        let closure = Closure {
            function: function.clone(),
            scope: self.frame().scope,
            file: self.frame().file,
        };
        if self.calls.is_empty() && closure.file == 0 && function.name_span != function.span {
            self.defined.push((closure.clone(), None));
        }
        closure
    }

    pub(super) fn define_method(&mut self, function: &Rc<Function>) -> Value {
        let closure = self.close(function);
        let mut methods = match self.state.get(closure.scope, &function.name) {
            Some(Value::Function(methods)) => methods.to_vec(),
            _ => Vec::new(),
        };
        methods.retain(|earlier| !Rc::ptr_eq(&earlier.function, function));
        let scope = closure.scope;
        methods.push(closure);
        let value = Value::Function(methods.into());
        self.state.set(scope, function.name.clone(), value.clone());
        value
    }

    pub(super) fn class(&mut self, bases: &[Expr], body: &Expr) -> Value {
        let bases: Vec<Value> = bases.iter().map(|base| self.eval(base)).collect();
        let (outer, file) = (self.frame().scope, self.frame().file);
        self.frame_mut().is_captured = true;
        let inside = self.new_scope(Some(outer));
        self.enter(inside, file);
        self.eval(body);
        self.frames.pop();
        let base = bases
            .iter()
            .find_map(|it| if let Value::Class(base) = it { Some(*base) } else { None });
        let class = self.new_scope(base);
        let members = self.state.scopes.remove(&inside).unwrap_or_default();
        // Methods do not see the names of their class's body.
        self.state
            .scopes
            .insert(inside, Rc::new(super::Scope { parent: Some(outer), ..Default::default() }));
        members
            .variables
            .iter()
            .for_each(|(name, value)| self.state.set(class, name.clone(), value.clone()));
        let methods = self.defined.iter_mut().filter(|(closure, _)| closure.scope == inside);
        methods.for_each(|(_, own)| *own = Some(class));
        Value::Class(class)
    }

    /// Julia's `f.(a, b)`, over tuples and scalars.
    pub(super) fn broadcast(&mut self, callee: &Value, operands: &[Value], at: Place) -> Value {
        if let Some(array) = operands.iter().find(|it| matches!(it, Value::Array(_))) {
            return library::arrays::computed_from(self, array, operands);
        }
        let items: Vec<_> = operands.iter().map(|it| self.items(it)).collect();
        let Some(length) = items.iter().flatten().map(Vec::len).max() else {
            return Value::Unknown;
        };
        Value::tuple((0..length).map(|index| {
            let each = operands.iter().zip(&items).map(|(operand, items)| match items {
                Some(items) => {
                    items.get(if items.len() == 1 { 0 } else { index }).cloned().unwrap_or_default()
                }
                None if matches!(operand, Value::Input(_)) => self.nth(operand, index),
                None => operand.clone(),
            });
            let arguments = Arguments::of(each.collect());
            self.call(callee, arguments, at)
        }))
    }
}
