//! Finds each kernel of the new build in the old one.

use std::collections::VecDeque;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::engine::gate::identity::{stable_name, without_parameters};
use crate::engine::gate::release::unversioned;
use crate::report::wire::Kernel;

pub type Pair<'a> = (Option<&'a Kernel>, Option<&'a Kernel>);

/// A kernel's names and places, each from the strictest spelling to the loosest.
struct Identity<'a> {
    kernel: &'a Kernel,
    names: [String; 3],
    places: [String; 4],
}

/// What must agree in one pass, as indices into an [`Identity`].
#[derive(Clone, Copy)]
struct Pass {
    name: usize,
    place: usize,
    input: bool,
    arch: bool,
}

impl Pass {
    fn all() -> impl Iterator<Item = Self> {
        let alike = [(true, true), (false, true), (true, false), (false, false)];
        alike.into_iter().flat_map(|(input, arch)| {
            let by_signature = (0..4).flat_map(|place| [(0, place), (1, place)]);
            let steps = by_signature.chain((0..4).map(|place| (2, place)));
            steps.map(move |(name, place)| Self { name, place, input, arch })
        })
    }

    fn key<'a>(self, identity: &'a Identity) -> [&'a str; 4] {
        let input = if self.input { &*identity.kernel.input } else { "" };
        let arch = identity.kernel.arch.as_deref().filter(|_| self.arch).unwrap_or_default();
        [&identity.names[self.name], &identity.places[self.place], input, arch]
    }
}

/// In the new build's order, then the kernels that only the old one has.
pub fn pair<'a>(old: &'a [Kernel], new: &'a [Kernel]) -> Vec<Pair<'a>> {
    let (before, after) = rayon::join(|| identities(old), || identities(new));
    let mut partners = vec![None; new.len()];
    let mut is_taken = vec![false; old.len()];
    for pass in Pass::all() {
        let mut offers = FxHashMap::<_, VecDeque<usize>>::default();
        for (index, identity) in before.iter().enumerate().filter(|(index, _)| !is_taken[*index]) {
            offers.entry(pass.key(identity)).or_default().push_back(index);
        }
        for (partner, identity) in
            partners.iter_mut().zip(&after).filter(|(found, _)| found.is_none())
        {
            if let Some(index) = offers.get_mut(&pass.key(identity)).and_then(VecDeque::pop_front) {
                (*partner, is_taken[index]) = (Some(&old[index]), true);
            }
        }
    }
    let removed = old.iter().zip(is_taken).filter(|(_, is_taken)| !is_taken);
    let kept = partners.into_iter().zip(new.iter().map(Some));
    kept.chain(removed.map(|(kernel, _)| (Some(kernel), None))).collect()
}

fn identities<'a>(kernels: &'a [Kernel]) -> Vec<Identity<'a>> {
    let root = shared_folder(kernels).len();
    let identity = |kernel: &'a Kernel| {
        let Kernel { name, file, image, .. } = kernel;
        let stable = stable_name(name);
        let bare = without_parameters(&stable).to_owned();
        let inside = unversioned(&file[root..]);
        let file_name = inside.rsplit(SEPARATORS).next().unwrap_or_default();
        let with_image = format!("{inside}\0{}", unversioned(image.as_deref().unwrap_or_default()));
        let places = [with_image, inside.clone(), file_name.to_owned(), String::new()];
        Identity { kernel, names: [name.to_string(), stable, bare], places }
    };
    kernels.par_iter().map(identity).collect()
}

const SEPARATORS: [char; 2] = ['/', '\\'];

/// The folder that holds all the kernels' files, with its last separator.
fn shared_folder(kernels: &[Kernel]) -> &str {
    let folder_of =
        |path| str::trim_end_matches(path, |character| !SEPARATORS.contains(&character));
    let mut folder = kernels.first().map_or("", |first| folder_of(&first.file));
    for kernel in kernels {
        while !kernel.file.starts_with(folder) {
            folder = folder_of(&folder[..folder.len() - 1]);
        }
    }
    folder
}
