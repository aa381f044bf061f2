//! The libraries of two builds, side by side.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Build;
use super::pairing::Pair;
use super::places::Places;
use crate::report::wire::{Kernel, Library};

/// A library's file and member; `None` for all the kernels that are in no library.
type Key<'a> = Option<(&'a str, Option<&'a str>)>;

/// An architecture, and whether it is PTX that a library holds beside its machine code.
type Target<'a> = (Option<&'a str>, bool);

/// A library on one side.
pub struct Side<'a> {
    pub key: Key<'a>,
    /// The architectures of its machine code and of its PTX.
    pub cubins: BTreeSet<&'a str>,
    pub ptx: BTreeSet<&'a str>,
    /// Its size and where it runs, which early reports and loose files do not tell.
    pub support: Option<&'a Library>,
    kernels: Vec<&'a Kernel>,
}

impl Side<'_> {
    pub fn kernel_count(&self) -> usize {
        let listed = || self.kernels.iter().map(|it| &it.name).collect::<FxHashSet<&Arc<str>>>();
        self.support.map_or_else(|| listed().len(), |library| library.kernels)
    }
}

/// A library that one build has, or both.
pub struct Compared<'a> {
    pub old: Option<Side<'a>>,
    pub new: Option<Side<'a>>,
}

/// Why a kernel is on one side only.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Kernel,
    Arch,
    Library,
}

pub struct Libraries<'a> {
    pub all: Vec<Compared<'a>>,
    /// For the old and the new build: what the other side of each library has kernels for.
    counterparts: [FxHashMap<Key<'a>, FxHashSet<Target<'a>>>; 2],
}

fn key_of(kernel: &Kernel) -> Key<'_> {
    kernel.is_in_library().then(|| (&*kernel.file, kernel.member()))
}

fn target_of(kernel: &Kernel) -> Target<'_> {
    (kernel.arch.as_deref(), kernel.is_in_library() && kernel.input == "ptx")
}

impl<'a> Libraries<'a> {
    pub fn new(old: &'a Build, new: &'a Build, pairs: &[Pair<'a>]) -> Self {
        // Both sides are read alike, so that an early report does not seem to differ.
        let (before, after) = match (&old.libraries, &new.libraries) {
            (Some(before), Some(after)) => (sides(old, before), sides(new, after)),
            _ => (sides(old, &[]), sides(new, &[])),
        };
        let partners = partners(&before, &after, pairs);
        let mut before: Vec<Option<Side>> = before.into_iter().map(Some).collect();
        let mut all: Vec<Compared> = (after.into_iter().zip(partners))
            .map(|(new, partner)| Compared {
                old: partner.and_then(|index| before[index].take()),
                new: Some(new),
            })
            .collect();
        all.extend(before.into_iter().flatten().map(|old| Compared { old: Some(old), new: None }));

        let mut counterparts = [FxHashMap::default(), FxHashMap::default()];
        for (old, new) in all.iter().filter_map(|it| it.old.as_ref().zip(it.new.as_ref())) {
            counterparts[0].insert(old.key, new.kernels.iter().copied().map(target_of).collect());
            counterparts[1].insert(new.key, old.kernels.iter().copied().map(target_of).collect());
        }
        Self { all, counterparts }
    }

    /// For a kernel without a partner.
    pub fn cause(&self, kernel: &'a Kernel, is_new: bool) -> Cause {
        match self.counterparts[usize::from(is_new)].get(&key_of(kernel)) {
            Some(targets) if targets.contains(&target_of(kernel)) => Cause::Kernel,
            Some(targets) if !targets.is_empty() && kernel.arch.is_some() => Cause::Arch,
            None if kernel.is_in_library() => Cause::Library,
            _ => Cause::Kernel,
        }
    }
}

fn sides<'a>(build: &'a Build, libraries: &'a [Library]) -> Vec<Side<'a>> {
    let names = |archs: &'a [String]| archs.iter().map(String::as_str).collect();
    let mut sides = BTreeMap::<Key, Side>::new();
    for library in libraries {
        let key = Some((&*library.file, library.member.as_deref()));
        let (cubins, ptx) = (names(&library.cubins), names(&library.ptx));
        sides.insert(key, Side { key, cubins, ptx, support: Some(library), kernels: Vec::new() });
    }
    for kernel in &build.kernels {
        let key = key_of(kernel);
        let side = sides.entry(key).or_insert_with(|| Side {
            key,
            cubins: BTreeSet::new(),
            ptx: BTreeSet::new(),
            support: None,
            kernels: Vec::new(),
        });
        side.kernels.push(kernel);
        if side.support.is_none() {
            let (arch, is_ptx) = target_of(kernel);
            if is_ptx { &mut side.ptx } else { &mut side.cubins }.extend(arch);
        }
    }
    sides.into_values().collect()
}

/// For each new library, the old one with its path, or its name, or most of its kernels.
fn partners(old: &[Side], new: &[Side], pairs: &[Pair]) -> Vec<Option<usize>> {
    let spellings = |sides: &[Side]| -> Vec<Option<[String; 2]>> {
        let places = Places::new(sides.iter().filter_map(|side| Some(side.key?.0)));
        sides.iter().map(|side| side.key.map(|(file, member)| places.of(file, member))).collect()
    };
    let (before, after) = (spellings(old), spellings(new));
    let mut partners = vec![None; new.len()];
    let mut free: BTreeSet<usize> = (0..old.len()).collect();
    for strictness in 0..2 {
        let offers = free.iter().map(|&i| (before[i].as_ref().map(|it| &it[strictness]), i));
        let mut offers: FxHashMap<_, usize> = offers.collect();
        for (partner, names) in partners.iter_mut().zip(&after).filter(|it| it.0.is_none()) {
            *partner = offers.remove(&names.as_ref().map(|it| &it[strictness]));
            partner.inspect(|index| _ = free.remove(index));
        }
    }
    let mut links = FxHashMap::<(Key, Key), usize>::default();
    for (old, new) in pairs.iter().filter_map(|pair| pair.old.zip(pair.new)) {
        *links.entry((key_of(old), key_of(new))).or_default() += 1;
    }
    for (partner, side) in partners.iter_mut().zip(new).filter(|it| it.0.is_none()) {
        let is_renamed = |&index: &usize| {
            let shared = links.get(&(old[index].key, side.key)).copied().unwrap_or(0);
            2 * shared > old[index].kernels.len().min(side.kernels.len())
        };
        *partner = free.iter().copied().find(is_renamed);
        partner.inspect(|index| _ = free.remove(index));
    }
    partners
}
