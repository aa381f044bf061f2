//! Groups the bundles of a run, so that a library gets one finding and not one for each module.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::gpu::Gpu;
use super::relink::Relink;
use crate::model::{Code, Cpu, Diagnostic, Fit, Image, Input, Placement, Severity, name, pick};
use crate::source::Location;
use crate::target::{Arch, Driver};
use crate::text::{counted, grouped, listed};

/// Images that are alternatives to each other. There is at least one.
#[derive(Clone, Copy)]
pub struct Bundle<'a>(pub &'a [Image]);

impl<'a> Bundle<'a> {
    pub fn first(self) -> &'a Image {
        &self.0[0]
    }

    pub fn placement(self) -> Placement {
        self.first().packing.placement
    }

    pub fn pick(self, gpu: Arch, driver: Option<Driver>) -> Option<&'a Image> {
        pick(self.0, gpu, driver)
    }

    /// Of its best image, under a driver that is new enough.
    pub fn fit(self, gpu: Arch) -> Option<Fit> {
        self.0.iter().filter_map(|image| image.preference(gpu, None)).map(|(fit, _)| fit).max()
    }

    pub fn kernels(self) -> impl Iterator<Item = &'a str> {
        self.0.iter().flat_map(|image| &image.kernels).map(|kernel| &*kernel.name)
    }

    /// A file of its own, a module of a dump or a string in source, as opposed to a container's part.
    pub fn stands_alone(self) -> bool {
        let image = self.first();
        self.placement() == Placement::Loose
            && (image.name.is_none() || image.location.range.is_some())
    }

    /// The program chooses for itself whether to load it.
    pub fn is_optional(self) -> bool {
        matches!(self.placement(), Placement::Data | Placement::Loose) && !self.stands_alone()
    }

    /// The archive or wheel member that holds it.
    pub fn member(self) -> Option<&'a str> {
        Some(self.first().name.as_ref()?.rsplit_once('/')?.0)
    }

    /// Whether it is built for a CPU that `gpu` is never paired with.
    pub fn is_foreign_to(self, gpu: &Gpu) -> bool {
        gpu.needs_arm_host() && self.first().packing.host.is_some_and(|host| host != Cpu::Aarch64)
    }

    /// It has kernels to launch or is linked with some, and all that the driver could choose from is known.
    fn can_be_judged(self) -> bool {
        let is_known = |image: &Image| match image.code {
            Code::Ptx(_) => true,
            // A build log does not show what else was built.
            Code::Machine => {
                image.kernels.iter().all(|k| matches!(k.input, Input::Cubin | Input::Sass))
            }
            Code::Source | Code::Unread => false,
        };
        self.0.iter().all(is_known)
            && (self.placement() == Placement::Unlinked || self.kernels().next().is_some())
    }
}

/// The bundles of one container, or one that stands alone.
pub struct Program<'a> {
    pub bundles: Vec<Bundle<'a>>,
}

impl<'a> Program<'a> {
    pub fn all(images: &'a [Image]) -> Vec<Self> {
        let bundles = images.chunk_by(Image::is_alternative_to).map(Bundle);
        let bundles: Vec<Bundle> = bundles.filter(|bundle| bundle.can_be_judged()).collect();
        let together = |a: &Bundle, b: &Bundle| {
            a.first().location.file == b.first().location.file
                && !a.stands_alone()
                && !b.stands_alone()
        };
        bundles.chunk_by(together).map(|bundles| Self { bundles: bundles.to_vec() }).collect()
    }

    /// The bundles that the driver turns to on `gpu`: the linker's output, or the relocatable
    /// modules where it links those again.
    pub fn loaded_on(&self, gpu: Option<Arch>) -> Vec<Bundle<'a>> {
        let mut loaded = Vec::new();
        for member in self.members() {
            let relink = gpu.and_then(|gpu| Relink::of(member, gpu));
            let is_replaced = |bundle: &Bundle| {
                bundle.placement() == Placement::Unlinked
                    || relink.as_ref().is_some_and(|relink| relink.replaces(*bundle))
            };
            loaded.extend(member.iter().filter(|bundle| !is_replaced(bundle)));
            loaded.extend(relink.into_iter().flat_map(|relink| relink.running));
        }
        loaded
    }

    /// The bundles of each member of an archive or wheel, or else all.
    pub fn members(&self) -> impl Iterator<Item = &[Bundle<'a>]> {
        self.bundles.chunk_by(|a, b| a.member() == b.member())
    }

    /// `Some` for a file that is one image.
    pub fn only_image(&self) -> Option<&'a Image> {
        match self.bundles[..] {
            [bundle @ Bundle([image])] if bundle.stands_alone() => Some(image),
            _ => None,
        }
    }

    /// "3 of its 249 kernels", or `None` if they are all.
    pub fn share(&self, part: &[Bundle]) -> Option<String> {
        let (part, all) = (kernel_names(part).len(), kernel_names(&self.bundles).len());
        (part < all)
            .then(|| format!("{} of its {}", grouped(part as u64), counted(all as u64, "kernel")))
    }
}

pub fn kernel_names<'a>(bundles: &[Bundle<'a>]) -> BTreeSet<&'a str> {
    bundles.iter().flat_map(|bundle| bundle.kernels()).collect()
}

/// "`a`, `b`, `c` and 7 more".
pub fn some_kernels(bundles: &[Bundle]) -> String {
    some_of(&kernel_names(bundles))
}

pub fn some_of(names: &BTreeSet<&str>) -> String {
    const SHOWN: usize = 3;
    let mut shown: Vec<String> =
        names.iter().take(SHOWN).map(|n| format!("`{}`", name::short(n))).collect();
    shown.extend(
        (names.len() > SHOWN).then(|| format!("{} more", grouped((names.len() - SHOWN) as u64))),
    );
    listed(shown)
}

/// A finding on an image, for these architectures.
pub fn finding(
    severity: Severity,
    location: &Location,
    image: Option<&Arc<str>>,
    archs: impl IntoIterator<Item = Arch>,
    message: String,
) -> Diagnostic {
    Diagnostic {
        image: image.cloned(),
        archs: archs.into_iter().collect(),
        ..Diagnostic::new(severity, location, message)
    }
}
