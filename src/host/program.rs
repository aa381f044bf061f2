//! The source files of a run, indexed by name and linked to each other.

use std::path::{Component, Path};
use std::sync::{Arc, LazyLock};

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::domain::Candidate;
use crate::cuda::Unit;
use crate::cuda::ir::{
    Expr, ExprKind, Function, Head, Initializer, Item, Name, Part, Qualifier, Type, Variable,
};
use crate::source::{SourceFile, Sources};

/// The name of the file that models CUDA's and the standard library's types.
pub const LIBRARY: &str = "<library>";

static LIBRARY_UNIT: LazyLock<Unit> = LazyLock::new(|| {
    struct Nothing;
    impl Sources for Nothing {
        fn open(&self, _: &str) -> Option<Arc<SourceFile<'static>>> {
            None
        }
    }
    Unit::parse(
        &SourceFile::new(LIBRARY, include_str!("library.inc")),
        &Nothing,
        &Default::default(),
    )
});

/// Whether a name is of the runtime or driver API.
pub fn is_api(name: &str) -> bool {
    let rest = name.strip_prefix("cuda").or_else(|| name.strip_prefix("cu"));
    rest.is_some_and(|rest| rest.starts_with(|first: char| first.is_ascii_uppercase()))
}

/// The declarations of one unit.
pub struct Index<'a> {
    pub unit: &'a Unit,
    folders: Vec<Component<'a>>,
    items: FxHashMap<Name, Vec<&'a Item>>,
    /// Every function with a body, in source order, each with the class that holds it.
    pub functions: Vec<&'a Arc<Function>>,
    /// The bodies that `__CUDA_ARCH__` gives them on the device, by their addresses.
    device_twins: FxHashMap<usize, &'a Arc<Function>>,
    classes: FxHashSet<Name>,
    /// The namespaces and classes that something is declared inside.
    scopes: FxHashSet<&'a [Name]>,
    pub has_main: bool,
}

impl<'a> Index<'a> {
    fn new(unit: &'a Unit) -> Self {
        let mut index = Self::of_parts(unit, unit.parts());
        let on_device = Self::of_parts(unit, unit.device_parts()).functions;
        let place = |it: &Function| (it.head.name.clone(), it.head.source.locate(it.head.span));
        let twins: FxHashMap<_, _> = on_device.into_iter().map(|it| (place(it), it)).collect();
        let own = index.functions.iter().filter(|_| !twins.is_empty());
        index.device_twins = own
            .filter_map(|it| Some((Arc::as_ptr(it) as usize, *twins.get(&place(it))?)))
            .collect();
        index
    }

    fn of_parts(unit: &'a Unit, parts: impl Iterator<Item = &'a Part>) -> Self {
        let mut index = Self {
            unit,
            folders: Path::new(&*unit.name)
                .parent()
                .iter()
                .flat_map(|it| it.components())
                .collect(),
            items: FxHashMap::default(),
            functions: Vec::new(),
            device_twins: FxHashMap::default(),
            classes: FxHashSet::default(),
            scopes: FxHashSet::default(),
            has_main: false,
        };
        for item in parts.flat_map(|part| &part.items) {
            index.items.entry(item.head().name.clone()).or_default().push(item);
            index.gather(item);
        }
        index.has_main = index.functions.iter().any(|function| is_main(function));
        index
    }

    fn gather(&mut self, item: &'a Item) {
        if !item.head().is_qualified {
            self.scopes.insert(&item.head().scope);
        }
        match item {
            Item::Function(function) if function.body.is_some() => self.functions.push(function),
            Item::Alias(alias) => {
                if let Type::Record(record) = &alias.ty
                    && record.head.name == alias.head.name
                {
                    self.classes.insert(record.head.name.clone());
                    record.members.iter().for_each(|member| self.gather(member));
                }
            }
            _ => {}
        }
    }

    pub fn device_twin(&self, function: &Arc<Function>) -> Option<&'a Arc<Function>> {
        self.device_twins.get(&(Arc::as_ptr(function) as usize)).copied()
    }

    pub fn named(&self, name: &Name) -> &[&'a Item] {
        self.items.get(name).map_or(&[], Vec::as_slice)
    }

    /// Whether one of this unit's definitions is in `scope`.
    fn is_in(&self, head: &Head, scope: &[Name]) -> bool {
        if self.scopes.contains(&head.scope[..]) {
            return head.scope == scope;
        }
        head.scope == scope || (head.scope.last() == scope.last() && self.scopes.contains(scope))
    }

    /// Whether the innermost of `scope` is a class.
    pub fn is_member(&self, scope: &[Name]) -> bool {
        scope.last().is_some_and(|inner| self.classes.contains(inner))
    }
}

pub fn is_main(function: &Function) -> bool {
    &*function.head.name == "main" && function.head.scope.is_empty()
}

pub struct Program<'a> {
    /// The library's is the last.
    pub units: Vec<Index<'a>>,
    /// Definitions that other units can link to.
    exported: FxHashMap<Name, Vec<(usize, &'a Item)>>,
    /// Names of functions and classes whose code leads to CUDA.
    reaching: FxHashSet<Name>,
    /// Whether any code sets an attribute of a kernel.
    pub sets_attributes: bool,
    /// Whether any code asks if the GPU can reach ordinary host memory.
    pub asks_about_pageable: bool,
}

impl<'a> Program<'a> {
    pub fn new(units: &[&'a Unit]) -> Self {
        let mut units: Vec<Index> = units.par_iter().map(|unit| Index::new(unit)).collect();
        let mut exported: FxHashMap<Name, Vec<_>> = FxHashMap::default();
        for (number, index) in units.iter().enumerate() {
            for item in
                index.unit.parts().flat_map(|part| &part.items).filter(|item| is_exported(item))
            {
                exported.entry(item.head().name.clone()).or_default().push((number, item));
            }
        }
        let mut seen = FxHashSet::default();
        let functions = units.iter().flat_map(|index| index.functions.iter().copied());
        let functions: Vec<_> =
            functions.filter(|function| seen.insert(Arc::as_ptr(function))).collect();
        let mentions = || functions.iter().flat_map(|it| &it.mentions);
        let sets_attributes = mentions().any(|name| name.ends_with("SetAttribute"));
        let asks_about_pageable = mentions().any(|name| {
            name.ends_with("ageableMemoryAccess") || name.ends_with("PAGEABLE_MEMORY_ACCESS")
        });
        let reaching = reaching(&functions);
        units.push(Index::new(&LIBRARY_UNIT));
        Self { units, exported, reaching, sets_attributes, asks_about_pageable }
    }

    pub fn library(&self) -> usize {
        self.units.len() - 1
    }

    /// By names alone, so it may say yes too often.
    pub fn reaches_cuda(&self, function: &Function) -> bool {
        uses_cuda(function)
            || function
                .mentions
                .iter()
                .any(|name| self.reaching.contains(name) && *name != function.head.name)
    }

    /// Whether a constructor or the function that gives its first value may lead to CUDA.
    pub fn is_made_with_cuda(&self, variable: &Variable) -> bool {
        let leads_there = |name: &Name| self.reaching.contains(name);
        let by_call = match &variable.initializer {
            Initializer::Value(Expr { kind: ExprKind::Call(callee, _), .. }) => {
                match &callee.kind {
                    ExprKind::Name(path) => is_api(&path.last.name) || leads_there(&path.last.name),
                    ExprKind::Lambda(lambda) => self.reaches_cuda(&lambda.function),
                    _ => false,
                }
            }
            _ => false,
        };
        let by_class = match variable.ty.unqualified() {
            Type::Named(path) => leads_there(&path.last.name),
            Type::Record(record) => leads_there(&record.head.name),
            _ => false,
        };
        variable.head.template.is_empty() && (by_call || by_class)
    }

    /// The definitions that a declaration in `from` links to: those of the one nearest unit.
    pub fn linked(&self, from: usize, name: &Name, scope: &[Name]) -> Vec<(usize, &'a Item)> {
        let here = &self.units[from];
        let nearness = |unit: usize| {
            let (ours, theirs) = (&here.folders, &self.units[unit].folders);
            let shared = ours.iter().zip(theirs).take_while(|(a, b)| a == b).count();
            (shared, shared == ours.len() && shared == theirs.len())
        };
        let all = self.exported.get(name).map_or(&[][..], Vec::as_slice).iter().copied();
        let mut found: Vec<_> = all
            .filter(|(unit, item)| {
                *unit != from
                    && self.units[*unit].is_in(item.head(), scope)
                    && !(here.has_main && self.units[*unit].has_main)
            })
            .collect();
        if found.first().map(|it| it.0) != found.last().map(|it| it.0) {
            let nearest = found.iter().map(|(unit, _)| nearness(*unit)).max();
            found.retain(|(unit, _)| Some(nearness(*unit)) == nearest);
        }
        let is_one_place = found.windows(2).all(|pair| {
            pair[0].0 == pair[1].0
                || Arc::ptr_eq(&pair[0].1.head().source, &pair[1].1.head().source)
        });
        let first = found.first().map(|(unit, _)| *unit).filter(|_| is_one_place);
        found.retain(|(unit, _)| Some(*unit) == first);
        found
    }

    /// The declarations, and the definitions that lie apart from them.
    pub fn with_definitions(&self, unit: usize, declared: &[&Arc<Function>]) -> Vec<Candidate> {
        let candidate =
            |function: &Arc<Function>, unit| Candidate { function: function.clone(), unit };
        let mut all: Vec<_> = declared.iter().map(|function| candidate(function, unit)).collect();
        let Some(bare) = declared.iter().find(|function| function.body.is_none()) else {
            return all;
        };
        let (name, scope) = (&bare.head.name, &bare.head.scope);
        let own = self.units[unit].named(name).iter().map(|item| (unit, *item));
        for (unit, item) in own.chain(self.linked(unit, name, scope)) {
            if let Item::Function(function) = item
                && function.body.is_some()
                && self.units[unit].is_in(&function.head, scope)
                && !all.iter().any(|known| Arc::ptr_eq(&known.function, function))
            {
                all.push(candidate(function, unit));
            }
        }
        all
    }
}

fn is_exported(item: &Item) -> bool {
    let head = item.head();
    let is_local =
        head.qualifiers.has(Qualifier::Static) || head.scope.iter().any(|name| name.is_empty());
    !is_local
        && match item {
            Item::Function(function) => function.body.is_some(),
            Item::Variable(variable) => !variable.is_declaration(),
            Item::Alias(_) => false,
        }
}

pub fn uses_cuda(function: &Function) -> bool {
    function.has_launch || function.mentions.iter().any(|name| is_api(name))
}

fn reaching(functions: &[&Arc<Function>]) -> FxHashSet<Name> {
    let mut callers: FxHashMap<&Name, Vec<&Function>> = FxHashMap::default();
    let defined: FxHashSet<&Name> = functions.iter().map(|function| &function.head.name).collect();
    for function in functions {
        for name in function.mentions.iter().filter(|name| defined.contains(name)) {
            callers.entry(name).or_default().push(function);
        }
    }
    let mut pending: Vec<&Function> =
        functions.iter().map(|it| &***it).filter(|it| uses_cuda(it)).collect();
    let mut reaching = FxHashSet::default();
    while let Some(function) = pending.pop() {
        let name = Name::new(function.head.name.trim_start_matches('~'));
        pending.extend(callers.remove(&name).unwrap_or_default());
        reaching.insert(name);
    }
    reaching
}
