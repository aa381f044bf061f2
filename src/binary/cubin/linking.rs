//! What a relocatable cubin already shows of the figures that linking will give.

use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{Dfs, Reversed};
use rustc_hash::FxHashMap;

use crate::sass::Function;

/// A kernel records only the registers of its own body, and the linker gives it the most that any
/// function it reaches needs. Functions of other modules may raise that again.
pub fn raise_registers(functions: &mut [Function]) {
    let mut calls = DiGraph::<(), ()>::new();
    let nodes: Vec<NodeIndex> = functions.iter().map(|_| calls.add_node(())).collect();
    let by_name: FxHashMap<&str, NodeIndex> =
        functions.iter().map(|function| &*function.name).zip(nodes.iter().copied()).collect();
    // A kernel that is launched from the device has registers of its own.
    let is_called = |callee: &&NodeIndex| !functions[callee.index()].is_kernel;
    for (function, &caller) in functions.iter().zip(&nodes) {
        let callees = function.callees.iter().filter_map(|callee| by_name.get(&**callee));
        calls.extend_with_edges(callees.filter(is_called).map(|&callee| (caller, callee)));
    }

    // From the hungriest function down, each claims the callers that none before it has.
    let mut hungriest_first = nodes;
    hungriest_first
        .sort_by_key(|node| std::cmp::Reverse(functions[node.index()].registers.at_least()));
    let callers = Reversed(&calls);
    let mut search = Dfs::empty(callers);
    for callee in hungriest_first {
        let registers = functions[callee.index()].registers;
        search.move_to(callee);
        while let Some(caller) = search.next(callers) {
            functions[caller.index()].registers = registers;
        }
    }
}
