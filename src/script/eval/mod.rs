//! Runs a script on values that may be unknown. Nothing of it is ever imported or executed.
//!
//! It takes both ways at a branch that it cannot decide, and joins them afterwards. What a library
//! does is for `library` to say.

mod call;
mod entries;
mod flow;
mod format;
mod members;
mod modules;
mod operators;
mod state;

use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use self::state::{Scope, State};
use super::findings::Findings;
use super::survey::Survey;
use super::syntax::ast::{Expr, Kind, Name, Segment};
use super::value::{Arguments, Closure, IS_OPEN, ITEMS, Input, Int, Place, ScopeId, Value};
use super::{Language, library};
use crate::host::Machine;
use crate::model::ThreadChecks;
use crate::source::{Assembly, Location, SourceFile, Sources, Span};
use crate::symbolic::{Conditions, Range, Source, Term, Terms};

/// For one entry point, and for one file with all of them.
const MAX_ENTRY_STEPS: u64 = 300_000;
const MAX_FILE_STEPS: u64 = 5_000_000;
const MAX_THREAD_STEPS: u64 = 500_000;
/// Expressions and calls inside one another.
const MAX_DEPTH: u32 = 600;
/// No size that a program is given is larger.
const LARGEST_INPUT: i128 = 1 << 44;
pub const MAX_TEXT_BYTES: usize = 1 << 20;

struct Frame {
    scope: ScopeId,
    file: usize,
    /// The names that `global` or `nonlocal` leave to an outer scope.
    outer_names: Vec<Name>,
    /// The paths that have left by `return`, with their result.
    returned: Option<(State, Value)>,
    /// For each loop around, the paths that have left by `break`, and by `continue`.
    loops: Vec<[Option<State>; 2]>,
    /// For each comprehension around, its items while they are known.
    yielded: Vec<Option<Vec<Value>>>,
    is_captured: bool,
}

pub struct Evaluator<'a> {
    pub language: Language,
    pub checks: ThreadChecks,
    pub terms: Terms,
    pub state: State,
    pub findings: Findings,
    /// What a kernel's body declares and uses, while one is being read.
    pub survey: Option<Survey>,
    /// A test expects what runs now to fail.
    pub is_expected_to_fail: bool,
    /// A handler waits for what runs now.
    pub is_in_try: bool,
    /// Counts the runs: the module's own is 0.
    pub entry: usize,
    pub files: Vec<Arc<SourceFile<'static>>>,
    sources: &'a dyn Sources,
    modules: FxHashMap<String, Value>,
    starred: Vec<Name>,
    /// No path reaches the code in hand.
    is_dead: bool,
    /// How many undecided branches and open loops are around it.
    doubt: u32,
    frames: Vec<Frame>,
    calls: Vec<Span>,
    next_id: usize,
    /// The members of inputs, and their values as integers, so that each is the same every time.
    input_members: FxHashMap<(usize, Name), Value>,
    input_terms: FxHashMap<usize, Term>,
    /// Each function that was defined, with its class, and those that have been run.
    defined: Vec<(Closure, Option<ScopeId>)>,
    visited: FxHashSet<Place>,
    /// The variables and members that some function assigns, which an entry point cannot rely on.
    reassigned: FxHashSet<Name>,
    steps: u64,
    thread_steps: u64,
    step_limit: u64,
    depth: u32,
}

impl<'a> Evaluator<'a> {
    pub fn new(language: Language, sources: &'a dyn Sources, checks: ThreadChecks) -> Self {
        let state = State {
            scopes: FxHashMap::default(),
            conditions: Conditions::default(),
            machine: Machine::new(),
        };
        Self {
            language,
            checks,
            terms: Terms::default(),
            state,
            findings: Findings::default(),
            survey: None,
            is_expected_to_fail: false,
            is_in_try: false,
            entry: 0,
            files: Vec::new(),
            sources,
            modules: FxHashMap::default(),
            starred: Vec::new(),
            is_dead: false,
            doubt: 0,
            frames: Vec::new(),
            calls: Vec::new(),
            next_id: 0,
            input_members: FxHashMap::default(),
            input_terms: FxHashMap::default(),
            defined: Vec::new(),
            visited: FxHashSet::default(),
            reassigned: FxHashSet::default(),
            steps: 0,
            thread_steps: 0,
            step_limit: MAX_ENTRY_STEPS,
            depth: 0,
        }
    }

    pub fn eval(&mut self, expr: &Expr) -> Value {
        self.steps += 1;
        if self.steps > self.step_limit || self.depth > MAX_DEPTH {
            self.is_dead = true;
            self.findings.cut_short.get_or_insert(self.place(expr.span));
        }
        if self.is_dead {
            return Value::Unknown;
        }
        self.depth += 1;
        let mut value = self.expression(expr);
        self.depth -= 1;
        if let Value::Int(Int { made_at: made_at @ None, .. }) = &mut value {
            *made_at = Some(self.place(expr.span));
        }
        if value.is_small() { value } else { Value::Unknown }
    }

    fn expression(&mut self, expr: &Expr) -> Value {
        let at = self.place(expr.span);
        match &expr.kind {
            Kind::Int(value) => self.constant(*value),
            Kind::Float(value) => Value::Float(Some(*value), None),
            Kind::Bool(value) => Value::boolean(self.terms.constant(*value)),
            Kind::Nothing => Value::Nothing,
            Kind::Text(segments) => self.string(segments).unwrap_or_default(),
            Kind::Name(name) => match self.lookup(self.frame().scope, name) {
                Value::Library(path) if self.language == Language::Julia && &*path == "ARGS" => {
                    self.input(path.to_string())
                }
                value => value,
            },
            Kind::Member(value, name) => {
                let value = self.eval(value);
                self.member(&value, name)
            }
            Kind::Index(value, indices) => {
                let (value, indices) = (self.eval(value), self.spread(indices));
                indices.map(|indices| self.index(&value, &indices)).unwrap_or_default()
            }
            Kind::Slice(start, end) => {
                let bounds =
                    [start, end].map(|it| it.as_ref().map_or(Value::Nothing, |it| self.eval(it)));
                self.partial("slice", Arguments::of(bounds.into()))
            }
            Kind::Parametric(base, parameters) => {
                let (base, parameters) = (self.eval(base), self.spread(parameters));
                Value::Partial(Rc::new((
                    base,
                    Arguments::of(vec![Value::tuple(parameters.unwrap_or_default())]),
                )))
            }
            Kind::Call(callee, arguments) => {
                let (callee, arguments) = (self.callee(callee), self.arguments(arguments));
                self.call(&callee, arguments, at)
            }
            Kind::Broadcast(callee, arguments) => {
                let (callee, arguments) = (self.eval(callee), self.arguments(arguments));
                self.broadcast(&callee, &arguments.positional, at)
            }
            Kind::Macro(name, arguments) => library::julia::expand(self, name, arguments, at),
            Kind::Operator(symbol, left, right) => {
                let (left, right) = (self.eval(left), self.eval(right));
                self.operate(symbol, &left, &right)
            }
            Kind::Tuple(items) => self.spread(items).map(Value::tuple).unwrap_or_default(),
            Kind::List(items) => {
                let items = self.spread(items);
                self.list(items)
            }
            Kind::Record(entries) => self.record_of(entries),
            Kind::Assign(target, value) => {
                let value = self.eval(value);
                self.assign(target, value.clone());
                value
            }
            Kind::Update(symbol, target, value) => {
                let (old, value) = (self.eval(target), self.eval(value));
                let new = match &old {
                    // An array is updated in place, and keeps its type.
                    Value::Array(_) if self.language == Language::Python => old.clone(),
                    _ => self.operate(symbol, &old, &value),
                };
                self.assign(target, new);
                Value::Nothing
            }
            Kind::Function(function) => Value::Function([self.close(function)].into()),
            Kind::Method(function) => self.define_method(function),
            Kind::Class(bases, body) => self.class(bases, body),
            Kind::Import(path) => self.import(path),
            Kind::ImportAll(path) => self.import_all(path),
            Kind::Global(names) => {
                self.frame_mut().outer_names.extend(names.iter().cloned());
                Value::Nothing
            }
            Kind::Splat(inner) => {
                self.eval(inner);
                Value::Unknown
            }
            Kind::Other(parts) => {
                parts.iter().for_each(|part| _ = self.eval(part));
                Value::Unknown
            }
            _ => self.control(expr),
        }
    }

    fn frame(&self) -> &Frame {
        self.frames.last().expect("a module is being run")
    }

    fn frame_mut(&mut self) -> &mut Frame {
        self.frames.last_mut().expect("a module is being run")
    }

    fn place(&self, span: Span) -> Place {
        Place { file: self.frame().file, span }
    }

    pub fn locate(&self, place: Place) -> Location {
        self.files[place.file].locate(place.span)
    }

    pub fn written(&self, place: Place) -> &str {
        self.files[place.file].text().get(place.span.range()).unwrap_or_default()
    }

    pub fn fresh_id(&mut self) -> usize {
        self.next_id += 1;
        self.next_id
    }

    /// Counts work that is done outside `eval`.
    pub fn spend(&mut self, steps: u64) -> bool {
        self.steps += steps;
        self.steps <= self.step_limit
    }

    /// Kernels' threads have a budget of their own, so that they cannot cut the host's run short.
    pub fn spend_on_threads(&mut self, steps: u64) {
        self.thread_steps += steps;
    }

    pub fn may_run_threads(&self) -> bool {
        self.thread_steps < MAX_THREAD_STEPS
    }

    fn new_scope(&mut self, parent: Option<ScopeId>) -> ScopeId {
        let id = ScopeId(self.fresh_id());
        self.state.scopes.insert(id, Rc::new(Scope { parent, ..Scope::default() }));
        id
    }

    /// A name that the script does not define is the language's or a package's.
    pub fn lookup(&self, scope: ScopeId, name: &Name) -> Value {
        if let Some(value) = self.state.find(scope, name) {
            return value.clone();
        }
        let mut exported =
            self.starred.iter().map(|module| library::canonical(&format!("{module}.{name}")));
        let path = exported.find(|path| library::is_exported(path));
        library::named(path.unwrap_or_else(|| name.to_string()))
    }

    pub fn constant(&mut self, value: impl Into<i128>) -> Value {
        Value::int(self.terms.constant(value))
    }

    pub fn input(&mut self, name: String) -> Value {
        Value::Input(Rc::new(Input { id: self.fresh_id(), name, is_unseen: false }))
    }

    /// Gives an unknown value an identity once it has a name, so that it is the same wherever that stands.
    fn named(&mut self, name: &str, value: Value) -> Value {
        if value != Value::Unknown {
            return value;
        }
        Value::Input(Rc::new(Input { id: self.fresh_id(), name: name.to_owned(), is_unseen: true }))
    }

    /// The value as an integer, which may be unknown.
    pub fn term(&mut self, value: &Value) -> Term {
        match value {
            Value::Int(int) => int.term,
            Value::Input(input) => *self.input_terms.entry(input.id).or_insert_with(|| {
                if input.is_unseen {
                    return self.terms.symbol(Source::Unknown, Range::ANY);
                }
                let symbol = self.terms.symbol(Source::Input, Range::between(0, LARGEST_INPUT));
                self.terms.set_name(symbol, input.name.as_str().into());
                symbol
            }),
            _ => self.terms.symbol(Source::Unknown, Range::ANY),
        }
    }

    pub fn range(&self, term: Term) -> Range {
        self.state.conditions.range(&self.terms, term)
    }

    pub fn exact(&self, value: &Value) -> Option<i128> {
        if let Value::Int(int) = value { self.range(int.term).exact() } else { None }
    }

    pub fn list(&mut self, items: Option<Vec<Value>>) -> Value {
        let scope = self.new_scope(None);
        self.state.set(scope, ITEMS.into(), items.map(Value::tuple).unwrap_or_default());
        Value::List(scope)
    }

    pub fn record(
        &mut self,
        entries: impl IntoIterator<Item = (Name, Value)>,
        is_open: bool,
    ) -> Value {
        let scope = self.new_scope(None);
        let marks = is_open.then(|| (IS_OPEN.into(), Value::Unknown));
        entries.into_iter().chain(marks).for_each(|(key, value)| self.state.set(scope, key, value));
        Value::Record(scope)
    }

    /// A library's function with its first arguments. It also stands for an object that they made.
    pub fn partial(&self, path: &str, arguments: Arguments) -> Value {
        Value::Partial(Rc::new((Value::Library(path.into()), arguments)))
    }

    fn record_of(&mut self, entries: &[(Option<Expr>, Expr)]) -> Value {
        let mut all = Arguments::default();
        for (key, value) in entries {
            let (key, value) = (key.as_ref().map(|key| self.eval(key)), self.eval(value));
            match key.as_ref().map(Value::text) {
                Some(Some(key)) => all.keywords.push((key.into(), value)),
                Some(None) => all.has_more_keywords = true,
                None => self.spread_keywords(&value, &mut all),
            }
        }
        self.record(all.keywords, all.has_more_keywords)
    }

    fn string(&mut self, segments: &[Segment]) -> Option<Value> {
        let file = self.files[self.frame().file].clone();
        if let [Segment::Literal(start, _), rest @ ..] = segments
            && let Some(number) = start.strip_prefix("cuda:")
        {
            self.findings.names_other_device |= if number.is_empty() {
                !rest.is_empty()
            } else {
                number.parse::<u8>().is_ok_and(|it| it > 0)
            };
        }
        let mut text = Assembly::default();
        for segment in segments {
            match segment {
                Segment::Literal(literal, span) => text.push(literal, &file, *span),
                Segment::Field(expr, format) => match self.eval(expr) {
                    Value::Text(inner) if format.is_empty() => text.append(&inner),
                    value => text.push(&self.formatted(&value, format)?, &file, expr.span),
                },
            }
        }
        self.text(text)
    }

    pub fn is_certain(&self) -> bool {
        self.doubt == 0
    }

    pub fn text(&mut self, text: Assembly) -> Option<Value> {
        self.spend(text.text().len() as u64 / 256);
        (text.text().len() <= MAX_TEXT_BYTES).then(|| Value::Text(Rc::new(text)))
    }

    /// The items of a tuple or list, with those that are spread; `None` if their number is unknown.
    fn spread(&mut self, items: &[Expr]) -> Option<Vec<Value>> {
        let mut all = Arguments::default();
        items.iter().for_each(|item| self.add_positional(item, &mut all));
        (!all.has_more_positional).then_some(all.positional)
    }

    fn assign(&mut self, target: &Expr, value: Value) {
        match &target.kind {
            Kind::Name(name) => self.bind(name, value),
            Kind::Tuple(targets) | Kind::List(targets) => {
                let known = self.items(&value);
                let rest = targets.iter().position(|it| matches!(it.kind, Kind::Splat(_)));
                for (index, target) in targets.iter().enumerate() {
                    let item = match (&known, rest) {
                        (Some(items), Some(rest)) if index > rest => (items.len() + index)
                            .checked_sub(targets.len())
                            .map(|at| items[at].clone()),
                        (_, Some(rest)) if index >= rest => None,
                        (Some(items), _) => items.get(index).cloned(),
                        (None, _) => Some(self.nth(&value, index)),
                    };
                    self.assign(target, item.unwrap_or_default());
                }
            }
            Kind::Splat(inner) => self.assign(inner, Value::Unknown),
            Kind::Record(fields) => {
                for (_, field) in fields {
                    let item = field.name().map(|name| self.member(&value, name));
                    self.assign(field, item.unwrap_or_default());
                }
            }
            Kind::Member(holder, name) => {
                let holder = self.eval(holder);
                self.set_member(&holder, name, value);
            }
            Kind::Index(holder, indices) => {
                let (holder, indices) = (self.eval(holder), self.spread(indices));
                self.set_item(&holder, &indices.unwrap_or_default(), value);
            }
            _ => {}
        }
    }

    pub fn in_new_scope(&mut self, body: &Expr) {
        let outer = self.frame().scope;
        self.frame_mut().scope = self.new_scope(Some(outer));
        self.eval(body);
        self.frame_mut().scope = outer;
    }

    pub fn bind(&mut self, name: &Name, value: Value) {
        let Frame { scope, outer_names, .. } = self.frame();
        let parent = self.state.scopes.get(scope).and_then(|scope| scope.parent);
        let owner = self.state.owner(*scope, name);
        // In Julia a closure assigns the variables of the function around it.
        let is_outer_local = self.language == Language::Julia
            && owner.is_some_and(|owner| self.state.scopes[&owner].parent.is_some());
        let scope = match parent {
            Some(parent) if outer_names.contains(name) => owner.unwrap_or(parent),
            _ if is_outer_local => owner.unwrap_or(*scope),
            _ => *scope,
        };
        let value = self.named(name, value);
        self.state.set(scope, name.clone(), value);
    }
}
