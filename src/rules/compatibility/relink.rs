//! What the driver does with relocatable code on a GPU that the linker's cubins do not suit: it
//! links the modules that have a cubin or PTX for it, and leaves the others out.

use std::collections::BTreeSet;

use super::program::{Bundle, kernel_names};
use crate::model::{Image, Placement};
use crate::target::Arch;

pub struct Relink<'a> {
    gpu: Arch,
    /// The linker's output that is not used.
    pub replaced: Vec<Bundle<'a>>,
    /// The modules that are linked in its place.
    pub running: Vec<Bundle<'a>>,
    is_whole: bool,
}

/// What comes of leaving modules out.
pub enum Loss<'a> {
    Kernels(BTreeSet<&'a str>),
    /// Something that a kernel calls, or a kernel itself, may have been in one.
    Possible,
}

impl<'a> Relink<'a> {
    /// `None` if the linker's output is the best that `member` has for `gpu`.
    pub fn of(member: &[Bundle<'a>], gpu: Arch) -> Option<Self> {
        let placed =
            |placement| member.iter().copied().filter(move |it| it.placement() == placement);
        let (running, left_out): (Vec<_>, Vec<_>) =
            placed(Placement::Unlinked).partition(|module| module.fit(gpu).is_some());
        let worst_fit = running.iter().map(|module| module.fit(gpu)).min()?;
        let replaced: Vec<_> =
            placed(Placement::Linked).filter(|it| it.fit(gpu) < worst_fit).collect();
        let relink = Self { gpu, replaced, running, is_whole: left_out.is_empty() };
        // NVIDIA's device runtime has a cubin for every GPU, which alone helps no kernel.
        let helps = relink.is_whole || relink.picked().any(|image| !image.kernels.is_empty());
        (helps && !relink.replaced.is_empty()).then_some(relink)
    }

    pub fn replaces(&self, bundle: Bundle) -> bool {
        self.replaced.iter().any(|replaced| std::ptr::eq(replaced.0, bundle.0))
    }

    pub fn loss(&self) -> Option<Loss<'a>> {
        if self.is_whole {
            return None;
        }
        let lost = &kernel_names(&self.replaced) - &kernel_names(&self.running);
        // The kernels of a module that runs from its cubin are not known.
        if !lost.is_empty() && !self.picked().any(Image::is_stand_in) {
            return Some(Loss::Kernels(lost));
        }
        let mut kernels = self.picked().flat_map(|image| &image.kernels);
        let may_lose = !lost.is_empty() || kernels.any(|kernel| !kernel.calls.unseen.is_empty());
        may_lose.then_some(Loss::Possible)
    }

    fn picked(&self) -> impl Iterator<Item = &'a Image> {
        self.running.iter().filter_map(|module| module.pick(self.gpu, None))
    }
}
