//! Who calls whom: direct calls, target lists, tables and function pointers.

use rustc_hash::FxHashMap;

use super::summary::Summary;
use crate::flow::CallGraph;
use crate::ptx::{Base, Body, Instruction, LabelKind, Module, Signature, Variable, call};

/// What one call can reach.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Callee<'a> {
    Function(u32),
    /// A name that nothing declares.
    Undeclared(&'a str),
    /// One of a `.calltargets` list or a table.
    OneOf(Vec<u32>),
    /// Any function whose address is taken and whose signature fits, or one out of view.
    Pointer(Option<Signature>),
}

impl<'a> Callee<'a> {
    pub fn of(module: &Module, body: &Body<'a>, instruction: &Instruction) -> Self {
        let base = |position| body.at(instruction, position).next().map(|operand| operand.base);
        match (base(call::CALLEE), base(call::TARGETS)) {
            (Some(Base::Function(function)), _) => Self::Function(function),
            (Some(Base::Undeclared(name)), _) => Self::Undeclared(body.undeclared[name as usize]),
            (_, Some(Base::Label(label))) => match &body.labels[label as usize].kind {
                LabelKind::Calls(functions) => Self::OneOf(functions.clone()),
                LabelKind::Prototype(signature) => Self::Pointer(Some(signature.clone())),
                _ => Self::Pointer(None),
            },
            (_, Some(Base::Global(table))) => {
                Self::OneOf(mentioned(module, &module.globals[table as usize]).collect())
            }
            (_, Some(Base::Variable(table))) => {
                Self::OneOf(mentioned(module, &body.variables[table as usize]).collect())
            }
            _ => Self::Pointer(None),
        }
    }

    /// The name of a direct callee whose body is out of view.
    pub fn unseen_name<'m>(&self, module: &Module<'m>) -> Option<&'m str>
    where
        'a: 'm,
    {
        match *self {
            Self::Undeclared(name) => Some(name),
            Self::Function(function) => {
                let function = &module.functions[function as usize];
                function.body.is_none().then_some(function.name)
            }
            _ => None,
        }
    }
}

/// The functions in a variable's initialiser.
pub fn mentioned(module: &Module, variable: &Variable) -> impl Iterator<Item = u32> {
    variable.mentions.iter().filter_map(|name| module.function_named(name))
}

/// The module's call graph. Its first nodes are the module's functions. After them comes a node for
/// each signature that is called through a pointer, so that edges do not multiply.
pub struct Calls {
    pub graph: CallGraph,
    pointers: FxHashMap<Option<Signature>, u32>,
}

impl Calls {
    pub fn new(module: &Module, summaries: &[Summary]) -> Self {
        let (mut pointers, mut edges) = (FxHashMap::default(), Vec::new());
        for (caller, summary) in (0..).zip(summaries) {
            for call in &summary.calls {
                if let Callee::Pointer(signature) = &call.callee {
                    let node = (summaries.len() + pointers.len()) as u32;
                    pointers.entry(signature.clone()).or_insert(node);
                }
                edges.extend(nodes(&pointers, &call.callee).iter().map(|&callee| (caller, callee)));
            }
        }
        if !pointers.is_empty() {
            let in_tables = module.globals.iter().flat_map(|variable| mentioned(module, variable));
            let in_code =
                summaries.iter().flat_map(|summary| summary.addresses_taken.iter().copied());
            for taken in in_tables.chain(in_code) {
                let function = &module.functions[taken as usize];
                let fitting =
                    [Some(function.signature()), None].into_iter().filter(|_| !function.is_kernel);
                edges.extend(
                    fitting.filter_map(|signature| Some((*pointers.get(&signature)?, taken))),
                );
            }
        }
        Self { graph: CallGraph::new(summaries.len() + pointers.len(), edges), pointers }
    }

    /// The nodes of the graph that a call leads to.
    pub fn nodes<'c>(&'c self, callee: &'c Callee) -> &'c [u32] {
        nodes(&self.pointers, callee)
    }
}

fn nodes<'c>(pointers: &'c FxHashMap<Option<Signature>, u32>, callee: &'c Callee) -> &'c [u32] {
    match callee {
        Callee::Function(function) => std::slice::from_ref(function),
        Callee::OneOf(functions) => functions,
        Callee::Pointer(signature) => pointers.get(signature).map_or(&[], std::slice::from_ref),
        Callee::Undeclared(_) => &[],
    }
}
