//! A call graph over numbered functions, for summarising each function once.

use petgraph::Direction;
use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;
use rayon::prelude::*;

use super::loops::number;

/// Fewer sums than this are not worth sharing between threads.
const BATCH: usize = 256;
/// Each batch of roots needs a table of its own.
const MAX_BATCHES: usize = 64;

#[derive(Clone, Debug)]
pub struct CallGraph {
    graph: DiGraph<(), ()>,
    components: Vec<Vec<u32>>,
    component_of: Vec<u32>,
}

impl CallGraph {
    pub fn new(functions: usize, mut calls: Vec<(u32, u32)>) -> Self {
        // petgraph lists neighbours last in, first out; this makes them ascend.
        calls.sort_unstable_by(|a, b| b.cmp(a));
        calls.dedup();
        let mut graph = DiGraph::with_capacity(functions, calls.len());
        (0..functions).for_each(|_| _ = graph.add_node(()));
        graph.extend_with_edges(calls);
        // `tarjan_scc` recurses, and overflows the stack on long chains.
        let components: Vec<Vec<u32>> = kosaraju_scc(&graph)
            .into_iter()
            .map(|nodes| nodes.into_iter().map(number).collect())
            .collect();
        let mut component_of = vec![0; functions];
        for (component, members) in (0..).zip(&components) {
            members.iter().for_each(|&member| component_of[member as usize] = component);
        }
        Self { graph, components, component_of }
    }

    /// Each once.
    pub fn callees(&self, function: u32) -> impl Iterator<Item = u32> {
        self.graph.neighbors(function.into()).map(number)
    }

    /// Each once.
    pub fn callers(&self, function: u32) -> impl Iterator<Item = u32> {
        self.graph.neighbors_directed(function.into(), Direction::Incoming).map(number)
    }

    /// Sets of functions that all reach each other, callees before their callers.
    pub fn components(&self) -> &[Vec<u32>] {
        &self.components
    }

    pub fn component_of(&self, function: u32) -> usize {
        self.component_of[function as usize] as usize
    }

    /// Whether this call lies on a cycle.
    pub fn closes_cycle(&self, caller: u32, callee: u32) -> bool {
        self.component_of(caller) == self.component_of(callee)
    }

    /// The functions that `roots` reach, themselves included, as a flag for each function.
    pub fn reached_from(&self, roots: impl IntoIterator<Item = u32>) -> Vec<bool> {
        let mut reached = vec![false; self.component_of.len()];
        let mut pending: Vec<u32> = roots.into_iter().collect();
        while let Some(function) = pending.pop() {
            if !std::mem::replace(&mut reached[function as usize], true) {
                pending.extend(self.callees(function));
            }
        }
        reached
    }

    /// For each root, the sum of `own` over the functions that it reaches, each counted once.
    ///
    /// A function with one caller is first added into that caller, so that many roots above one long
    /// chain do not each walk it. `seal` is applied to each such sum.
    pub fn totals<T: Default + Send + Sync>(
        &self,
        roots: &[u32],
        own: impl Fn(u32) -> T + Sync,
        add: impl Fn(&mut T, &T) + Send + Sync,
        seal: impl Fn(&mut T) + Sync,
    ) -> impl IndexedParallelIterator<Item = T> {
        let owners = self.owners(roots);
        let owner = |function: u32| owners[self.component_of(function)];
        let mut functions: Vec<u32> = (0..self.component_of.len() as u32).collect();
        functions.sort_by_key(|&function| owner(function));
        let groups: Vec<&[u32]> = functions.chunk_by(|&a, &b| owner(a) == owner(b)).collect();
        let mut group_of = vec![0; functions.len()];
        for (index, group) in groups.iter().enumerate() {
            group.iter().for_each(|&function| group_of[function as usize] = index);
        }
        let sum_up = |(index, group): (usize, &&[u32])| {
            let mut sum = T::default();
            group.iter().for_each(|&function| add(&mut sum, &own(function)));
            seal(&mut sum);
            let callees = group.iter().flat_map(|&function| self.callees(function));
            let mut below: Vec<usize> =
                callees.map(|it| group_of[it as usize]).filter(|&other| other != index).collect();
            below.sort_unstable();
            below.dedup();
            (sum, below)
        };
        let sums: Vec<_> = groups.par_iter().with_min_len(BATCH).enumerate().map(sum_up).collect();
        // Where all below a group is one plain chain, that chain's total is made once. Callees come first.
        let mut is_whole: Vec<bool> = sums.iter().map(|(_, below)| below.is_empty()).collect();
        let mut is_called = vec![false; sums.len()];
        sums.iter().flat_map(|(_, below)| below).for_each(|&group| is_called[group] = true);
        let mut wholes: Vec<Option<T>> = Vec::new();
        for (index, (sum, below)) in sums.iter().enumerate() {
            let whole = match below[..] {
                [only] if is_called[index] && is_whole[only] => {
                    let mut whole = T::default();
                    [sum, wholes[only].as_ref().unwrap_or(&sums[only].0)]
                        .into_iter()
                        .for_each(|part| add(&mut whole, part));
                    is_whole[index] = true;
                    Some(whole)
                }
                _ => None,
            };
            wholes.push(whole);
        }
        let count = sums.len();
        let total = move |counted_for: &mut Vec<usize>, (turn, &root): (usize, &u32)| {
            let mut total = T::default();
            let mut pending = vec![group_of[root as usize]];
            if let [only] = sums[pending[0]].1[..]
                && let Some(whole) = &wholes[only]
            {
                [&sums[pending[0]].0, whole].into_iter().for_each(|part| add(&mut total, part));
                return total;
            }
            while let Some(part) = pending.pop() {
                if std::mem::replace(&mut counted_for[part], turn + 1) != turn + 1 {
                    add(&mut total, &sums[part].0);
                    pending.extend(&sums[part].1);
                }
            }
            total
        };
        let batch = BATCH.max(roots.len() / MAX_BATCHES);
        roots.par_iter().with_min_len(batch).enumerate().map_init(move || vec![0; count], total)
    }

    /// For each component, the one through which all calls to it come; itself if there is none.
    fn owners(&self, roots: &[u32]) -> Vec<usize> {
        let mut is_root = vec![false; self.components.len()];
        roots.iter().for_each(|&root| is_root[self.component_of(root)] = true);
        let mut owners: Vec<usize> = (0..self.components.len()).collect();
        for (component, members) in
            self.components.iter().enumerate().rev().filter(|(c, _)| !is_root[*c])
        {
            let callers = members.iter().flat_map(|&member| self.callers(member));
            let mut above = callers
                .map(|caller| self.component_of(caller))
                .filter(|&c| c != component)
                .map(|c| owners[c]);
            if let Some(first) = above.next()
                && above.all(|other| other == first)
            {
                owners[component] = first;
            }
        }
        owners
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn totals_count_each_function_once() {
        // Two roots share a diamond that ends in a cycle.
        let calls = vec![(0, 2), (1, 2), (1, 3), (2, 3), (2, 4), (3, 5), (4, 5), (5, 6), (6, 5)];
        let graph = CallGraph::new(8, calls);
        let totals = graph.totals(
            &[0, 1, 4],
            |function| 1_u32 << function,
            |sum, part| *sum += part,
            |_| (),
        );
        assert_eq!(totals.collect::<Vec<_>>(), [0b111_1101, 0b111_1110, 0b111_0000]);
        assert!(graph.closes_cycle(6, 5) && !graph.closes_cycle(4, 5));
    }

    #[test]
    fn totals_along_a_chain_with_a_root_on_each_link() {
        let graph = CallGraph::new(6, vec![(1, 0), (2, 1), (3, 0), (4, 1), (5, 2)]);
        let totals = graph.totals(
            &[3, 4, 5],
            |function| 1_u32 << function,
            |sum, part| *sum += part,
            |_| (),
        );
        assert_eq!(totals.collect::<Vec<_>>(), [0b1001, 0b1_0011, 0b10_0111]);
    }
}
