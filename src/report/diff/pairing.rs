//! Finds each kernel of the new build in the old one: by library, then architecture, then name.

use std::collections::VecDeque;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::instances;
use super::places::Places;
use crate::engine::gate::identity::{stable_name, without_parameters};
use crate::engine::gate::release::unversioned;
use crate::model::{library, name};
use crate::report::wire::Kernel;

#[derive(Clone, Copy)]
pub struct Pair<'a> {
    pub old: Option<&'a Kernel>,
    pub new: Option<&'a Kernel>,
    /// They are instances of one template, with different arguments.
    pub is_other_instance: bool,
}

/// A kernel's names and places, each from the strictest spelling to the loosest.
struct Identity<'a> {
    kernel: &'a Kernel,
    names: [String; 3],
    places: [String; 5],
    /// Several libraries of its build hold it, so it is not followed out of its own.
    is_pinned: bool,
}

const STABLE_NAME: usize = 1;
const BARE_NAME: usize = 2;
const LIBRARY: usize = 2;
const ANYWHERE: usize = 4;

/// What must agree in one pass, as indices into an [`Identity`].
#[derive(Clone, Copy)]
struct Pass {
    name: usize,
    place: usize,
    input: bool,
    arch: bool,
}

impl Pass {
    fn all(arch: bool) -> impl Iterator<Item = Self> {
        [true, false].into_iter().flat_map(move |input| {
            let by_signature = (0..=ANYWHERE).flat_map(|place| [(0, place), (STABLE_NAME, place)]);
            let steps = by_signature.chain((1..=ANYWHERE).map(|place| (BARE_NAME, place)));
            steps.map(move |(name, place)| Self { name, place, input, arch })
        })
    }

    fn key<'a>(self, identity: &'a Identity) -> Option<[&'a str; 4]> {
        if self.place == ANYWHERE && identity.is_pinned {
            return None;
        }
        let input = if self.input { &*identity.kernel.input } else { "" };
        let arch = if self.arch { identity.kernel.arch.as_deref() } else { None };
        let (name, place) = (&identity.names[self.name], &identity.places[self.place]);
        Some([name, place, input, arch.unwrap_or_default()])
    }
}

/// In the new build's order, then the kernels that only the old one has.
pub fn pair<'a>(old: &'a [Kernel], new: &'a [Kernel], across_archs: bool) -> Vec<Pair<'a>> {
    let (before, after) = rayon::join(|| identities(old), || identities(new));
    let mut matching = Matching {
        before: &before,
        after: &after,
        partners: vec![None; new.len()],
        is_taken: vec![false; old.len()],
    };
    Pass::all(true).for_each(|pass| matching.by_name(pass));
    if across_archs {
        Pass::all(false).for_each(|pass| matching.by_name(pass));
    }
    matching.by_template();

    let Matching { partners, is_taken, .. } = matching;
    let kept = partners.into_iter().zip(&after).map(|(partner, identity)| Pair {
        old: partner.map(|index| &old[index]),
        new: Some(identity.kernel),
        is_other_instance: partner
            .is_some_and(|index| before[index].names[BARE_NAME] != identity.names[BARE_NAME]),
    });
    let removed = old.iter().zip(is_taken).filter(|(_, is_taken)| !is_taken);
    let removed =
        removed.map(|(it, _)| Pair { old: Some(it), new: None, is_other_instance: false });
    kept.chain(removed).collect()
}

struct Matching<'m, 'a> {
    before: &'m [Identity<'a>],
    after: &'m [Identity<'a>],
    /// For each new kernel, its index in the old build.
    partners: Vec<Option<usize>>,
    is_taken: Vec<bool>,
}

impl Matching<'_, '_> {
    fn unpaired(&self) -> [Vec<usize>; 2] {
        [
            (0..self.before.len()).filter(|&index| !self.is_taken[index]).collect(),
            (0..self.after.len()).filter(|&index| self.partners[index].is_none()).collect(),
        ]
    }

    fn join(&mut self, old: usize, new: usize) {
        (self.partners[new], self.is_taken[old]) = (Some(old), true);
    }

    fn by_name(&mut self, pass: Pass) {
        let [old, new] = self.unpaired();
        let (before, after) = (self.before, self.after);
        let mut offers = FxHashMap::<_, VecDeque<usize>>::default();
        for index in old {
            if let Some(key) = pass.key(&before[index]) {
                offers.entry(key).or_default().push_back(index);
            }
        }
        for index in new {
            let offer = pass.key(&after[index]).and_then(|key| offers.get_mut(&key)?.pop_front());
            if let Some(partner) = offer {
                self.join(partner, index);
            }
        }
    }

    /// Pairs what is left of each template, within one library and architecture.
    fn by_template(&mut self) {
        let sides = [self.before, self.after];
        let mut templates = FxHashMap::<&str, String>::default();
        let mut groups = FxHashMap::<_, [Vec<usize>; 2]>::default();
        for (side, unpaired) in self.unpaired().into_iter().enumerate() {
            for index in unpaired {
                let Identity { kernel, names, places, .. } = &sides[side][index];
                let template = templates.entry(&names[BARE_NAME]);
                let template =
                    template.or_insert_with(|| stable_name(&name::template(&kernel.name)));
                let key = (template.clone(), &places[LIBRARY], &kernel.arch, &kernel.input);
                groups.entry(key).or_default()[side].push(index);
            }
        }
        let pairs = groups.into_par_iter().flat_map_iter(|(_, group)| {
            let [old, new] = [0, 1].map(|side| -> Vec<&str> {
                group[side].iter().map(|&index| &*sides[side][index].names[BARE_NAME]).collect()
            });
            let closest = instances::closest(&old, &new).into_iter();
            closest.map(move |(old, new)| (group[0][old], group[1][new]))
        });
        pairs.collect::<Vec<_>>().into_iter().for_each(|(old, new)| self.join(old, new));
    }
}

fn identities<'a>(kernels: &'a [Kernel]) -> Vec<Identity<'a>> {
    let places = Places::new(kernels.iter().map(|kernel| &*kernel.file));
    let identity = |kernel: &'a Kernel| {
        let stable = stable_name(&kernel.name);
        let bare = without_parameters(&stable).to_owned();
        let [library, file_name] = places.of(&kernel.file, kernel.member());
        // An image's number moves with every architecture that is added before it.
        let holder = kernel.image.as_deref().and_then(library::holder).unwrap_or_default();
        let object = format!("{library}\0{}", unversioned(holder));
        // Of the copies in one library, those that stayed as they were find each other first.
        let copy =
            format!("{object}\0{:?}", (kernel.registers.value, kernel.sass_instructions.value));
        Identity {
            kernel,
            names: [kernel.name.to_string(), stable, bare]
                .map(|it| name::with_options(it, kernel.options())),
            places: [copy, object, library, file_name, String::new()],
            is_pinned: false,
        }
    };
    let mut identities: Vec<Identity> = kernels.par_iter().map(identity).collect();
    let mut homes = FxHashMap::<&str, Option<&str>>::default();
    for it in identities.iter().filter(|it| it.kernel.is_in_library()) {
        let home = homes.entry(&it.names[STABLE_NAME]).or_insert(Some(&it.places[LIBRARY]));
        home.take_if(|home| *home != it.places[LIBRARY]);
    }
    let has_several = |it: &Identity| homes.get(&*it.names[STABLE_NAME]) == Some(&None);
    let pinned: Vec<bool> = identities.iter().map(has_several).collect();
    identities.iter_mut().zip(pinned).for_each(|(it, is_pinned)| it.is_pinned = is_pinned);
    identities
}
