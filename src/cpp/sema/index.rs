//! One table of the namespace-level declarations of all files.
//!
//! A part that many files include is entered once. Each file sees it through a view, which is the
//! set of parts that the file has, so that a name never resolves to another file's declaration.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use ustr::UstrMap;

use crate::cpp::syntax::Part;
use crate::cpp::syntax::ast::{Item, Name, Path, Root};
use crate::target::Arch;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NamespaceId(u32);

impl NamespaceId {
    pub const GLOBAL: Self = Self(0);

    pub fn is_global(self) -> bool {
        self == Self::GLOBAL
    }
}

/// A file as one pass of the compiler sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ViewId(u32);

/// A part, inside the namespaces that were open where it was included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct PlacementId(u32);

#[derive(Clone, Copy)]
pub struct Declaration<'u> {
    pub item: &'u Item,
    pub part: &'u Part,
    pub placement: PlacementId,
    pub namespace: NamespaceId,
    /// It stands in an unnamed namespace.
    pub is_internal: bool,
}

#[derive(Default)]
pub struct Namespace<'u> {
    pub name: Name,
    pub parent: Option<NamespaceId>,
    pub is_inline: bool,
    pub children: UstrMap<NamespaceId>,
    pub inline_children: Vec<NamespaceId>,
    pub members: UstrMap<Vec<Declaration<'u>>>,
    /// `using namespace`.
    pub directives: Vec<Declaration<'u>>,
    openers: Vec<PlacementId>,
}

struct View {
    file: Arc<str>,
    /// Sorted.
    placements: Vec<PlacementId>,
    /// For the host's pass: the device's, each with the architectures that it serves.
    device: Vec<(Vec<Arch>, ViewId)>,
}

/// The braces that are open between two declarations.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Nesting {
    outer: usize,
    namespace: NamespaceId,
    is_internal: bool,
}

pub struct Index<'u> {
    namespaces: Vec<Namespace<'u>>,
    views: Vec<View>,
    /// For each placement, the first view that has it.
    homes: Vec<ViewId>,
    /// Members that are defined outside their class, by the class's name and their own.
    out_of_line: FxHashMap<(Name, Name), Vec<Declaration<'u>>>,
    /// Every declaration, in the order in which it was first met.
    declarations: Vec<Declaration<'u>>,
    nestings: Vec<Nesting>,
    known_nestings: FxHashMap<Nesting, usize>,
    /// By a part's address and the nesting before it: its placement, and the nesting after it.
    placed: FxHashMap<(usize, usize), (PlacementId, usize)>,
}

impl Default for Index<'_> {
    fn default() -> Self {
        Self {
            namespaces: vec![Namespace::default()],
            views: Vec::new(),
            homes: Vec::new(),
            out_of_line: FxHashMap::default(),
            declarations: Vec::new(),
            nestings: vec![Nesting {
                outer: 0,
                namespace: NamespaceId::GLOBAL,
                is_internal: false,
            }],
            known_nestings: FxHashMap::default(),
            placed: FxHashMap::default(),
        }
    }
}

impl<'u> Index<'u> {
    pub fn add_view(&mut self, file: &Arc<str>, parts: &'u [Arc<Part>]) -> ViewId {
        let view = ViewId(self.views.len() as u32);
        let (mut placements, mut nesting) = (Vec::with_capacity(parts.len()), 0);
        for part in parts {
            let key = (Arc::as_ptr(part) as usize, nesting);
            let placement;
            (placement, nesting) = match self.placed.get(&key) {
                Some(known) => *known,
                None => {
                    let placed = self.place(part, nesting, view);
                    self.placed.insert(key, placed);
                    placed
                }
            };
            placements.push(placement);
        }
        placements.sort_unstable();
        self.views.push(View { file: file.clone(), placements, device: Vec::new() });
        view
    }

    /// Device passes are added after every host pass.
    pub fn add_device_view(
        &mut self,
        host: ViewId,
        archs: &[Arch],
        parts: &'u [Arc<Part>],
    ) -> ViewId {
        let view = self.add_view(&self.file(host).clone(), parts);
        self.views[host.0 as usize].device.push((archs.to_vec(), view));
        view
    }

    /// The passes that see the file's device code. Empty if it has no view apart from this one.
    pub fn device_views(&self, view: ViewId) -> &[(Vec<Arch>, ViewId)] {
        &self.views[view.0 as usize].device
    }

    /// The pass of the file `other` that is to it what `view` is to the file `host`.
    pub fn same_pass(&self, view: ViewId, host: ViewId, other: ViewId) -> ViewId {
        let position = self.device_views(host).iter().position(|pass| pass.1 == view);
        position.and_then(|it| self.device_views(other).get(it)).map_or(other, |pass| pass.1)
    }

    fn place(&mut self, part: &'u Part, mut nesting: usize, view: ViewId) -> (PlacementId, usize) {
        let placement = PlacementId(self.homes.len() as u32);
        self.homes.push(view);
        for item in &part.items {
            let Nesting { outer, namespace, is_internal } = self.nestings[nesting];
            match item {
                Item::Open { names, is_inline, is_unnamed } => {
                    let inner = names.iter().fold(namespace, |outer, name| {
                        self.open(outer, *name, *is_inline, placement)
                    });
                    let opened = Nesting {
                        outer: nesting,
                        namespace: inner,
                        is_internal: is_internal || *is_unnamed,
                    };
                    nesting = *self.known_nestings.entry(opened).or_insert_with(|| {
                        self.nestings.push(opened);
                        self.nestings.len() - 1
                    });
                }
                Item::Close => nesting = outer,
                _ => self.declare(Declaration { item, part, placement, namespace, is_internal }),
            }
        }
        (placement, nesting)
    }

    fn open(
        &mut self,
        outer: NamespaceId,
        name: Name,
        is_inline: bool,
        by: PlacementId,
    ) -> NamespaceId {
        let next = NamespaceId(self.namespaces.len() as u32);
        let id = *self.namespaces[outer.0 as usize].children.entry(name).or_insert(next);
        if id == next {
            self.namespaces.push(Namespace {
                name,
                parent: Some(outer),
                is_inline,
                ..Namespace::default()
            });
            self.namespaces[outer.0 as usize].inline_children.extend(is_inline.then_some(id));
        }
        self.namespaces[id.0 as usize].openers.push(by);
        id
    }

    fn declare(&mut self, mut declaration: Declaration<'u>) {
        let path = match declaration.item {
            Item::Function(function) => Some(&function.name),
            Item::Variable(variable) => Some(&variable.name),
            Item::Record(record) => Some(&record.name),
            _ => None,
        };
        if let Some(path) = path
            && let Some(class) = path.qualifiers.last()
        {
            match self.qualifying_namespace(path, declaration.namespace) {
                Some(namespace) => declaration.namespace = namespace,
                None => {
                    self.out_of_line
                        .entry((class.name, path.last.name))
                        .or_default()
                        .push(declaration);
                    return self.declarations.push(declaration);
                }
            }
        }
        self.declarations.push(declaration);
        let namespace = &mut self.namespaces[declaration.namespace.0 as usize];
        if let Item::UsingNamespace(_) = declaration.item {
            namespace.directives.push(declaration);
        }
        for name in declaration.item.names() {
            namespace.members.entry(name).or_default().push(declaration);
        }
    }

    /// The namespace that the qualifiers of a declared name lead to, unless they name a class.
    fn qualifying_namespace(&self, path: &Path, here: NamespaceId) -> Option<NamespaceId> {
        let start = if matches!(path.root, Root::Global) { NamespaceId::GLOBAL } else { here };
        let used = |outer: NamespaceId| {
            self.namespace(outer).directives.iter().filter_map(move |directive| {
                let Item::UsingNamespace(path) = directive.item else { return None };
                let mut names = path.qualifiers.iter().chain([&path.last]);
                names.try_fold(outer, |outer, segment| {
                    self.namespace(outer).children.get(&segment.name).copied()
                })
            })
        };
        let mut searched =
            self.enclosing(start).flat_map(|outer| std::iter::once(outer).chain(used(outer)));
        searched.find_map(|outer| {
            path.qualifiers.iter().try_fold(outer, |outer, segment| {
                let namespace = self.namespace(outer);
                let is_class =
                    segment.arguments.is_some() || namespace.members.contains_key(&segment.name);
                if is_class { None } else { namespace.children.get(&segment.name).copied() }
            })
        })
    }

    pub fn namespace(&self, id: NamespaceId) -> &Namespace<'u> {
        &self.namespaces[id.0 as usize]
    }

    /// The namespace and those around it, innermost first.
    pub fn enclosing(&self, id: NamespaceId) -> impl Iterator<Item = NamespaceId> {
        std::iter::successors(Some(id), |id| self.namespace(*id).parent)
    }

    pub fn sees(&self, view: ViewId, placement: PlacementId) -> bool {
        self.views[view.0 as usize].placements.binary_search(&placement).is_ok()
    }

    pub fn sees_namespace(&self, view: ViewId, id: NamespaceId) -> bool {
        self.namespace(id).openers.iter().any(|opener| self.sees(view, *opener))
    }

    /// The first view that has the declaration.
    pub fn home(&self, declaration: &Declaration) -> ViewId {
        self.homes[declaration.placement.0 as usize]
    }

    pub fn file(&self, view: ViewId) -> &Arc<str> {
        &self.views[view.0 as usize].file
    }

    pub fn out_of_line(&self, class: Name, member: Name) -> &[Declaration<'u>] {
        self.out_of_line.get(&(class, member)).map_or(&[], Vec::as_slice)
    }

    /// The variables of the user's own that the view has, in the order in which they were first met.
    pub fn variables_of(&self, view: ViewId) -> impl Iterator<Item = &Declaration<'u>> {
        let each = self.views[view.0 as usize].placements.iter().flat_map(|placement| {
            let first = self.declarations.partition_point(|it| it.placement < *placement);
            self.declarations[first..]
                .iter()
                .take_while(|it| it.placement == *placement && !it.part.is_library)
        });
        each.filter(|it| matches!(it.item, Item::Variable(_)))
    }

    pub fn declarations(&self) -> &[Declaration<'u>] {
        &self.declarations
    }
}
