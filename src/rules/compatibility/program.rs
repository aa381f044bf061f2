//! Groups the bundles of a run, so that each library gets one finding and not one for each module.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::gpu::{Gpu, virtual_name};
use super::relink::{Loss, Relink};
use crate::model::{Code, Cpu, Diagnostic, Fit, Image, Input, Placement, Severity, name, pick};
use crate::source::Location;
use crate::target::{Arch, Driver};
use crate::text::{counted, grouped, listed, listed_up_to};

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

    /// The object or library that holds it, inside an archive or wheel.
    pub fn holder(self) -> Option<&'a str> {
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
            && !self.first().packing.is_cached
            && (self.placement() == Placement::Unlinked || self.kernels().next().is_some())
    }
}

/// The bundles of one library or program, those that lie loose in a wheel, or one that stands alone.
pub struct Program<'a> {
    /// Its name inside a wheel.
    pub member: Option<&'a str>,
    pub bundles: Vec<Bundle<'a>>,
}

impl<'a> Program<'a> {
    /// Those of one file are next to each other.
    pub fn all(images: &'a [Image]) -> Vec<Self> {
        let bundles = images.chunk_by(Image::is_alternative_to).map(Bundle);
        let bundles: Vec<Bundle> = bundles.filter(|bundle| bundle.can_be_judged()).collect();
        let together = |a: &Bundle, b: &Bundle| {
            a.first().location.file == b.first().location.file
                && !a.stands_alone()
                && !b.stands_alone()
        };
        let mut programs = Vec::new();
        for of_file in bundles.chunk_by(together) {
            let (loose, packed): (Vec<Bundle>, Vec<Bundle>) =
                of_file.iter().partition(|bundle| bundle.placement() == Placement::Loose);
            let libraries = packed.chunk_by(|a, b| a.first().member() == b.first().member());
            programs.extend(libraries.map(|bundles| Self {
                member: bundles[0].first().member(),
                bundles: bundles.to_vec(),
            }));
            if !loose.is_empty() {
                programs.push(Self { member: None, bundles: loose });
            }
        }
        programs
    }

    /// The programs of each file: the libraries of a wheel, or else most often one.
    pub fn by_file(programs: &[Self]) -> impl Iterator<Item = &[Self]> {
        let file = |program: &Self| &program.bundles[0].first().location.file;
        programs.chunk_by(move |a, b| {
            file(a) == file(b) && !a.bundles[0].stands_alone() && !b.bundles[0].stands_alone()
        })
    }

    /// What a message calls it.
    pub fn name(&self) -> String {
        self.member.map_or("it".to_owned(), |member| format!("`{member}`"))
    }

    /// Names its member in a finding that names no image of it.
    pub fn place(&self, found: Diagnostic) -> Diagnostic {
        Diagnostic { image: found.image.or(self.member.map(Arc::from)), ..found }
    }

    /// The bundles that the driver turns to on `gpu`: the linker's output, or the relocatable
    /// modules where it links those again.
    pub fn loaded_on(&self, gpu: Option<Arch>) -> Vec<Bundle<'a>> {
        let mut loaded = Vec::new();
        for linked in self.by_holder() {
            let relink = gpu.and_then(|gpu| Relink::of(linked, gpu));
            let is_replaced = |bundle: &Bundle| {
                bundle.placement() == Placement::Unlinked
                    || relink.as_ref().is_some_and(|relink| relink.replaces(*bundle))
            };
            loaded.extend(linked.iter().filter(|bundle| !is_replaced(bundle)));
            loaded.extend(relink.into_iter().flat_map(|relink| relink.running));
        }
        loaded
    }

    /// The bundles of each object of an archive, or else all.
    pub fn by_holder(&self) -> impl Iterator<Item = &[Bundle<'a>]> {
        self.bundles.chunk_by(|a, b| a.holder() == b.holder())
    }

    /// What comes of the relocatable modules that have no code for `gpu`, at its worst.
    pub fn relink_loss(&self, gpu: Arch) -> Option<(&'a Image, Loss<'a>)> {
        let relinks = self.by_holder().filter_map(|linked| Relink::of(linked, gpu));
        let losses = relinks.filter_map(|it| Some((it.replaced[0].first(), it.loss()?)));
        losses.min_by_key(|(_, loss)| matches!(loss, Loss::Possible))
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
        let (part, all) =
            (kernel_names(part).len() as u64, kernel_names(&self.bundles).len() as u64);
        if part >= all {
            return None;
        }
        let (part, all) = (grouped(part), counted(all, "kernel"));
        Some(match self.member {
            Some(member) => format!("{part} of the {all} of `{member}`"),
            None => format!("{part} of its {all}"),
        })
    }

    /// "cubins for sm_80 and sm_90, and PTX for compute_90a".
    pub fn contents(&self, bundles: &[Bundle]) -> String {
        let targets = |is_ptx| -> BTreeSet<Arch> {
            let images = bundles.iter().flat_map(|bundle| bundle.0);
            images
                .filter(|image| image.is_ptx() == is_ptx)
                .filter_map(|image| image.target)
                .collect()
        };
        let (cubins, ptx) = (targets(false), targets(true));
        let cubins_text = format!("cubins for {}", listed(&cubins));
        let ptx_text = format!("PTX for {}", listed(ptx.iter().copied().map(virtual_name)));
        let is_linked = bundles.iter().any(|bundle| bundle.placement() == Placement::Linked);
        let mut modules = self.bundles.iter().filter(|it| it.placement() == Placement::Unlinked);
        match (cubins.is_empty(), ptx.is_empty()) {
            (true, _) => ptx_text,
            _ if is_linked && modules.any(|module| module.first().is_ptx()) => {
                format!("{cubins_text}, and no PTX that runs there")
            }
            (_, true) => format!("{cubins_text}, and no PTX"),
            _ => format!("{cubins_text}, and {ptx_text}"),
        }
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
    let named = names.iter().take(SHOWN).map(|symbol| format!("`{}`", name::short(symbol)));
    // Those that are only counted need not be demangled.
    listed_up_to(named.chain(names.iter().skip(SHOWN).map(|_| String::new())), SHOWN)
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
