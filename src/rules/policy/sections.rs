//! What the user has set for particular kernels.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use wildmatch::WildMatch;

use crate::model::{Extent, Launch, Setting, name};
use crate::source::Location;

/// A glob over kernel names, with `*` and `?`.
#[derive(Clone, Debug)]
pub struct Pattern {
    pub text: String,
    glob: WildMatch,
}

/// A kernel's symbol, demangled at most once however many patterns it is held against.
pub struct Names<'a> {
    symbol: &'a str,
    spellings: OnceCell<[String; 5]>,
}

impl<'a> Names<'a> {
    pub fn of(symbol: &'a str) -> Self {
        Self { symbol, spellings: OnceCell::new() }
    }

    fn spellings(&self) -> &[String] {
        self.spellings.get_or_init(|| {
            let (qualified, template) = (name::qualified(self.symbol), name::template(self.symbol));
            let bare = template.rsplit("::").next().unwrap_or_default();
            let scope = &template[..template.len() - bare.len()];
            let unscoped = qualified.strip_prefix(scope).unwrap_or(bare);
            [&name::demangled(self.symbol), &*qualified, &template, unscoped, bare].map(unspaced)
        })
    }
}

fn unspaced(text: &str) -> String {
    text.split_whitespace().collect()
}

impl Pattern {
    pub fn new(text: &str) -> Self {
        Self { text: text.to_owned(), glob: WildMatch::new(&unspaced(text)) }
    }

    /// By the symbol, or by the demangled name with or without its namespaces, template arguments
    /// and parameters.
    pub fn matches(&self, names: &Names) -> bool {
        self.glob.matches(names.symbol) || names.spellings().iter().any(|n| self.glob.matches(n))
    }
}

/// Finds the patterns that match a kernel without trying them all.
#[derive(Clone, Debug, Default)]
pub struct PatternIndex {
    patterns: Vec<Pattern>,
    /// Their positions, by what stands before the first wildcard.
    by_prefix: FxHashMap<String, Vec<usize>>,
    prefix_lengths: BTreeSet<usize>,
}

impl PatternIndex {
    pub fn push(&mut self, pattern: &Pattern) {
        let prefix = unspaced(pattern.text.split(['*', '?']).next().unwrap_or_default());
        self.prefix_lengths.insert(prefix.len());
        self.by_prefix.entry(prefix).or_default().push(self.patterns.len());
        self.patterns.push(pattern.clone());
    }

    /// The positions of those that match the symbol.
    pub fn matching(&self, symbol: &str) -> BTreeSet<usize> {
        if self.patterns.is_empty() {
            return BTreeSet::new();
        }
        let names = Names::of(symbol);
        let spellings = names.spellings().iter().map(String::as_str).chain([symbol]);
        let prefixes = spellings.flat_map(|name| {
            self.prefix_lengths.range(..=name.len()).filter_map(|length| name.get(..*length))
        });
        let mut found: BTreeSet<usize> =
            prefixes.filter_map(|it| self.by_prefix.get(it)).flatten().copied().collect();
        found.retain(|position| self.patterns[*position].matches(&names));
        found
    }
}

/// A figure that a budget can bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Resource {
    Registers,
    SpillBytes,
    StackBytes,
    SharedBytes,
    Instructions,
    /// Percent of an SM's warps; the only one that is a floor.
    Occupancy,
}

impl Resource {
    pub const ALL: [Self; 6] = [
        Self::Registers,
        Self::SpillBytes,
        Self::StackBytes,
        Self::SharedBytes,
        Self::Instructions,
        Self::Occupancy,
    ];

    /// Its key in a budget.
    pub fn key(self) -> &'static str {
        match self {
            Self::Registers => "registers",
            Self::SpillBytes => "spill-bytes",
            Self::StackBytes => "stack-bytes",
            Self::SharedBytes => "shared-bytes",
            Self::Instructions => "instructions",
            Self::Occupancy => "occupancy",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Budget {
    pub resource: Resource,
    pub limit: u64,
    pub location: Location,
}

/// How much dynamic shared memory the program asks to be allowed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OptIn {
    No,
    /// As much as the launch uses.
    Enough,
    Bytes(u64),
}

/// The parts of a launch that the user has given.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct GivenLaunch {
    pub grid: Option<[u64; 3]>,
    pub block: Option<[u64; 3]>,
    pub cluster: Option<[u64; 3]>,
    pub shared: Option<u64>,
    pub shared_opt_in: Option<OptIn>,
    pub large_cluster: Option<bool>,
    pub stack_limit: Option<u64>,
}

impl GivenLaunch {
    /// Each part from `self` if it has it, else from `under`.
    pub fn over(self, under: Self) -> Self {
        Self {
            grid: self.grid.or(under.grid),
            block: self.block.or(under.block),
            cluster: self.cluster.or(under.cluster),
            shared: self.shared.or(under.shared),
            shared_opt_in: self.shared_opt_in.or(under.shared_opt_in),
            large_cluster: self.large_cluster.or(under.large_cluster),
            stack_limit: self.stack_limit.or(under.stack_limit),
        }
    }

    /// `None` if nothing was given.
    pub fn launch(&self) -> Option<Launch> {
        let known = |extents: Option<[u64; 3]>| extents.map(|extents| extents.map(Extent::known));
        let setting = |value: Option<u64>| value.map_or(Setting::Unknown, Setting::Set);
        (*self != Self::default()).then(|| Launch {
            grid: known(self.grid).unwrap_or_default(),
            block: known(self.block).unwrap_or_default(),
            cluster: known(self.cluster),
            dynamic_shared: self.shared.map(Extent::known).unwrap_or_default(),
            shared_opt_in: match self.shared_opt_in {
                None => Setting::Unknown,
                Some(OptIn::No) => Setting::Unset,
                Some(OptIn::Enough) => setting(self.shared),
                Some(OptIn::Bytes(bytes)) => Setting::Set(bytes),
            },
            large_cluster_opt_in: match self.large_cluster {
                Some(false) => Setting::Unset,
                given => setting(given.map(u64::from)),
            },
            stack_limit: setting(self.stack_limit),
            ..Launch::default()
        })
    }
}

/// A `[[kernel]]` section. Where several match a kernel, the later wins for each key.
#[derive(Clone, Debug)]
pub struct Section {
    pub pattern: Pattern,
    /// Where its name stands.
    pub location: Location,
    pub allow: Vec<(&'static str, Location)>,
    pub budgets: Vec<Budget>,
    pub launch: GivenLaunch,
}

impl Section {
    pub fn asks_for_a_check(&self) -> bool {
        !self.budgets.is_empty() || self.launch != GivenLaunch::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kernel_is_matched_by_any_of_its_names() {
        let matches = |text| Pattern::new(text).matches(&Names::of("_ZN2ns4gemmIfLi4EEEvPT_"));
        for text in ["gemm", "gemm*", "ns::gemm", "gemm<float,4>", "ns::*<float, ?>", "_ZN2ns*"] {
            assert!(matches(text), "{text}");
        }
        for text in ["gem", "other::gemm", "gemm<double*", "float"] {
            assert!(!matches(text), "{text}");
        }
    }
}
