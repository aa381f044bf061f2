//! Who calls whom: direct calls, target lists, tables and function pointers.

use rustc_hash::FxHashMap;

use super::callee::{Callee, mentioned};
use super::summary::Summary;
use crate::flow::CallGraph;
use crate::ptx::{Module, Signature};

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
