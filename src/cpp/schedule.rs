//! Decides where runs start, so that all code that leads to CUDA is run, and callers come before
//! the functions that they call.
//!
//! It goes by the names that a body mentions, which takes no parsing. That finds more calls than
//! there are, so it may put off a start or add one that finds nothing, but it decides no finding.

use rustc_hash::{FxHashMap, FxHashSet};
use ustr::{UstrMap, UstrSet};

use super::effort::FunctionKey;
use super::library;
use super::sema::{Declaration, Index, ViewId};
use super::syntax::Part;
use super::syntax::ast::{self, Flags, FunctionKind, Item, Name};

/// A function with a body, outside the library.
pub struct Candidate<'u> {
    pub key: FunctionKey,
    pub function: &'u ast::Function,
    pub declaration: Declaration<'u>,
    /// The classes that it is defined in, outermost first.
    pub holders: Vec<&'u Item>,
    /// The first view that has it.
    pub view: ViewId,
    /// What its callers mention.
    name: Name,
    mentions: Vec<Name>,
}

impl Candidate<'_> {
    pub fn is_kernel(&self) -> bool {
        self.function.has(Flags::GLOBAL)
    }

    pub fn is_main(&self) -> bool {
        self.name == "main" && self.holders.is_empty() && self.declaration.namespace.is_global()
    }

    fn is_host(&self) -> bool {
        !self.is_kernel() && (self.function.has(Flags::HOST) || !self.function.has(Flags::DEVICE))
    }
}

/// How near a function is to CUDA, by the names that it mentions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nearness {
    /// It is certain not to lead there.
    Apart,
    /// It names a function that may.
    Indirect,
    /// It names the API, or has a launch.
    Direct,
}

pub struct Schedule<'u> {
    pub candidates: Vec<Candidate<'u>>,
    /// The functions that may lead to CUDA, and their names.
    reaching: FxHashMap<FunctionKey, Nearness>,
    reaching_names: UstrSet,
}

impl<'u> Schedule<'u> {
    pub fn new(index: &Index<'u>) -> Self {
        let (mut candidates, mut known) = (Vec::new(), FxHashSet::default());
        for declaration in index.declarations().iter().filter(|it| !it.part.is_library) {
            let mut add = |function: &'u ast::Function, holders: &[&'u Item]| {
                let key = FunctionKey::of(function, declaration.part);
                if known.insert(key) {
                    let (name, view) = (called_as(function, holders), index.home(declaration));
                    candidates.push(Candidate {
                        key,
                        function,
                        declaration: *declaration,
                        holders: holders.to_vec(),
                        view,
                        name,
                        mentions: Vec::new(),
                    });
                }
            };
            each_function(declaration.item, &mut Vec::new(), &mut add);
        }
        let mut pending = Vec::new();
        let mut callers: UstrMap<Vec<usize>> = UstrMap::default();
        let mut api: UstrMap<bool> = UstrMap::default();
        for (position, candidate) in
            candidates.iter_mut().enumerate().filter(|(_, it)| it.is_host())
        {
            let has_launch;
            (candidate.mentions, has_launch) =
                mentions(candidate.function.at, candidate.declaration.part);
            candidate
                .mentions
                .iter()
                .for_each(|name| callers.entry(*name).or_default().push(position));
            let mut is_api = |name: &Name| {
                *api.entry(*name).or_insert_with(|| library::api_name(name).is_some())
            };
            if has_launch || candidate.mentions.iter().any(&mut is_api) {
                pending.push(position);
            }
        }
        let mut reaching: FxHashMap<FunctionKey, Nearness> =
            pending.iter().map(|position| (candidates[*position].key, Nearness::Direct)).collect();
        let mut reaching_names = UstrSet::default();
        while let Some(position) = pending.pop() {
            let name = candidates[position].name;
            if reaching_names.insert(name) {
                for caller in callers.get(&name).into_iter().flatten() {
                    reaching.entry(candidates[*caller].key).or_insert_with(|| {
                        pending.push(*caller);
                        Nearness::Indirect
                    });
                }
            }
        }
        Self { candidates, reaching, reaching_names }
    }

    pub fn reaches_cuda(&self, key: FunctionKey) -> bool {
        self.reaching.contains_key(&key)
    }

    pub fn nearness(&self, key: FunctionKey) -> Nearness {
        self.reaching.get(&key).copied().unwrap_or(Nearness::Apart)
    }

    /// Whether the code names something that may lead to CUDA.
    pub fn mentions_cuda(&self, at: ast::TokenRange, part: &Part) -> bool {
        let (names, has_launch) = mentions(at, part);
        has_launch
            || names
                .iter()
                .any(|name| self.reaching_names.contains(name) || library::api_name(name).is_some())
    }

    /// The host functions that lead to CUDA and have not been run.
    pub fn pending(&self, visited: &FxHashSet<FunctionKey>) -> Vec<&Candidate<'u>> {
        self.candidates
            .iter()
            .filter(|it| self.reaches_cuda(it.key) && !visited.contains(&it.key))
            .collect()
    }
}

/// Those of the functions that no other among them may call from another file, callers first.
/// With `takes_all`, the rest come after those.
pub fn callers_first<'c, 'u>(
    pending: &[&'c Candidate<'u>],
    takes_all: bool,
) -> Vec<&'c Candidate<'u>> {
    let mut by_name: UstrMap<Vec<usize>> = UstrMap::default();
    pending
        .iter()
        .enumerate()
        .for_each(|(position, it)| by_name.entry(it.name).or_default().push(position));
    // For each name, how many of them mention it, and the files that those are in.
    let mut waits: FxHashMap<Name, (usize, FxHashSet<ViewId>)> = FxHashMap::default();
    let called = |caller: &'c Candidate<'u>| {
        caller
            .mentions
            .iter()
            .filter(|name| **name != caller.name && by_name.contains_key(*name))
            .copied()
            .collect::<Vec<_>>()
    };
    for caller in pending {
        for name in called(caller) {
            let (count, views) = waits.entry(name).or_default();
            *count += 1;
            views.insert(caller.view);
        }
    }
    let mut ordered: Vec<usize> =
        (0..pending.len()).filter(|at| !waits.contains_key(&pending[*at].name)).collect();
    let mut next = 0;
    while let Some(&caller) = ordered.get(next) {
        next += 1;
        for name in called(pending[caller]) {
            let Some((count, views)) = waits.get_mut(&name) else { continue };
            *count -= 1;
            if *count == 0 {
                let is_ready = |at: &&usize| {
                    takes_all || views.len() == 1 && views.contains(&pending[**at].view)
                };
                ordered.extend(by_name[&name].iter().filter(is_ready));
            }
        }
    }
    if takes_all {
        let taken: FxHashSet<usize> = ordered.iter().copied().collect();
        // A helper usually stands before its callers.
        ordered.extend((0..pending.len()).rev().filter(|at| !taken.contains(at)));
    }
    ordered.into_iter().map(|at| pending[at]).collect()
}

fn each_function<'u>(
    item: &'u Item,
    holders: &mut Vec<&'u Item>,
    visit: &mut impl FnMut(&'u ast::Function, &[&'u Item]),
) {
    match item {
        Item::Function(function) if function.has_body() => visit(function, holders),
        Item::Record(record) => {
            holders.push(item);
            record
                .members
                .iter()
                .flat_map(|members| &members.items)
                .for_each(|member| each_function(member, holders, visit));
            holders.pop();
        }
        _ => {}
    }
}

/// What is called without being named goes by the name of its class.
fn called_as(function: &ast::Function, holders: &[&Item]) -> Name {
    let own = function.name.last.name;
    if function.kind == FunctionKind::Plain && !own.starts_with("operator") {
        return own;
    }
    let class = holders.last().and_then(|holder| holder.names().pop());
    function.name.qualifiers.last().map(|it| it.name).or(class).unwrap_or(own)
}

/// The names in the code, each once, and whether it has a launch.
fn mentions(at: ast::TokenRange, part: &Part) -> (Vec<Name>, bool) {
    let (mut seen, mut has_launch) = (UstrSet::default(), false);
    let mut names = Vec::new();
    for (position, token) in
        at.indices().zip(part.tokens.all().get(at.indices()).unwrap_or_default())
    {
        match token.kind {
            crate::preprocess::Kind::Name if seen.insert(token.text) => names.push(token.text),
            crate::preprocess::Kind::Mark if token.text.starts_with("<<") => {
                has_launch |= part.tokens.launch_at(position).is_some()
            }
            _ => {}
        }
    }
    (names, has_launch)
}
