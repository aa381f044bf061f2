//! Which GPUs and drivers each library runs on.
//!
//! For each GPU, every module of a library is given to the driver's choice (`model::pick`). The
//! library runs as well as its worst module does, and needs the newest driver that any of them, or
//! the GPU itself, needs. Modules that the program loads only if it wants to count only where it
//! has no others.

use std::collections::BTreeSet;
use std::sync::Arc;

use rayon::prelude::*;

use super::gpu::{Gpu, Unsupported, first_ptx, virtual_name};
use super::program::{Bundle, Program, kernel_names, some_kernels, some_of};
use super::relink::Loss;
use super::stubs;
pub use super::stubs::Stub;
use crate::model::{Code, Cpu, Fit, Image, Input, Placement};
use crate::target::{Arch, CudaRelease, Driver, Limits, PtxVersion, Targets};
use crate::text::listed;

/// Stands for a release that is newer than the table of drivers.
const FUTURE_RELEASE: CudaRelease = CudaRelease { major: u16::MAX, minor: 0 };
/// NVIDIA gives this branch as the lowest for CUDA 11; the one before it never came out for Linux.
const FIRST_OF_CUDA_11: u16 = 450;

/// How a library runs on a GPU, worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Runs {
    No,
    /// Some of its modules have no code for it.
    Partly,
    /// NVIDIA does not promise it, or the code that would decide it could not be read.
    Unsure,
    /// After the driver has compiled PTX.
    Ptx,
    Cubin,
}

impl Runs {
    pub fn name(self) -> &'static str {
        match self {
            Self::No => "no",
            Self::Partly => "partly",
            Self::Unsure => "unsure",
            Self::Ptx => "ptx",
            Self::Cubin => "cubin",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Support {
    pub arch: Arch,
    pub runs: Runs,
    /// The lowest branch; `None` if it runs under none, or only under one newer than the table.
    pub min_driver: Option<u16>,
    /// Why it does not simply run from cubins. It names neither the library nor the GPU.
    pub reason: Option<String>,
}

/// A library, program or other file of compiled code, on its own or in a wheel.
pub struct Library<'a> {
    pub file: &'a Arc<str>,
    pub member: Option<&'a str>,
    images: &'a [Image],
    program: Program<'a>,
}

/// The architectures in ptxlint's tables, and any others that are named.
pub fn known_archs(targets: &Targets) -> Vec<Arch> {
    let named = targets.all_archs().into_iter().map(|arch| arch.number);
    let numbers: BTreeSet<u16> = Limits::all().iter().map(|it| it.number).chain(named).collect();
    numbers.into_iter().map(Arch::sm).collect()
}

impl<'a> Library<'a> {
    pub fn all(images: &'a [Image]) -> Vec<Self> {
        let together =
            |a: &Image, b: &Image| a.location.file == b.location.file && a.member() == b.member();
        images.chunk_by(together).filter_map(Self::new).collect()
    }

    /// `None` for source, and for a build log, which does not show what else was built.
    fn new(images: &'a [Image]) -> Option<Self> {
        let is_compiled = |bundle: &Bundle| {
            let image = bundle.first();
            image.code != Code::Source && image.kernels.iter().all(|it| it.input != Input::Log)
        };
        let bundles = images.chunk_by(Image::is_alternative_to).map(Bundle);
        let mut bundles: Vec<Bundle> = bundles.filter(is_compiled).collect();
        // The device linker adds a module without kernels or PTX, which no launch needs.
        let has_kernels = |bundle: &Bundle| bundle.kernels().next().is_some();
        if bundles.iter().any(has_kernels) {
            bundles.retain(|it| has_kernels(it) || it.placement() == Placement::Unlinked);
        }
        let first = bundles.first()?.first();
        // Reasons say "its kernels", so that libraries can share them.
        let program = Program { member: None, bundles };
        Some(Self { file: &first.location.file, member: first.member(), images, program })
    }

    /// Whether it is one cubin or PTX file, and no container.
    pub fn is_loose(&self) -> bool {
        self.program.bundles.iter().all(|bundle| bundle.placement() == Placement::Loose)
    }

    pub fn host(&self) -> Option<Cpu> {
        self.images.iter().find_map(|image| image.packing.host)
    }

    /// The newest CUDA release that built a cubin of it. Failing that, nvcc's PTX tells its own.
    pub fn toolkit(&self) -> Option<CudaRelease> {
        let images = || self.program.bundles.iter().flat_map(|bundle| bundle.0);
        match images().filter_map(|image| image.packing.toolkit).max() {
            Some(toolkit) => Some(CudaRelease { major: toolkit / 10, minor: toolkit % 10 }),
            None if self.is_loose() => None,
            None => images().filter_map(Image::ptx_version).max()?.first_driver()?.cuda_release(),
        }
    }

    pub fn kernel_count(&self) -> usize {
        kernel_names(&self.program.bundles).len()
    }

    /// What its device code takes in the file, after compression.
    pub fn stored_bytes(&self) -> u64 {
        let stored = |image: &Image| match image.packing.stored_bytes {
            0 => image.bytes,
            bytes => bytes,
        };
        self.images.iter().map(stored).sum()
    }

    pub fn cubin_targets(&self) -> BTreeSet<Arch> {
        self.targets(|image| image.code == Code::Machine)
    }

    pub fn ptx_targets(&self) -> BTreeSet<Arch> {
        self.targets(Image::is_ptx)
    }

    fn targets(&self, is_wanted: impl Fn(&Image) -> bool) -> BTreeSet<Arch> {
        let images = self.program.bundles.iter().flat_map(|bundle| bundle.0);
        images.filter(|image| is_wanted(image)).filter_map(|image| image.target).collect()
    }

    /// The kernels that do nothing on some of `gpus`, and real work on others.
    pub fn stubs(&self, gpus: &[Arch]) -> Vec<Stub> {
        let gpus = gpus.iter().filter(|&&arch| !self.is_foreign_to(&Gpu::of(arch)));
        stubs::find(&self.program, &gpus.copied().collect::<Vec<_>>())
    }

    /// On each of `archs`, under the driver of `targets` if it names one.
    pub fn support(&self, archs: &[Arch], targets: &Targets) -> Vec<Support> {
        let named = Gpu::all(targets);
        let on_arch = |&arch: &Arch| match named.iter().find(|gpu| gpu.arch == arch) {
            Some(gpu) => self.support_on(gpu, targets.driver),
            None => self.support_on(&Gpu::of(arch), targets.driver),
        };
        archs.par_iter().map(on_arch).collect()
    }

    fn is_foreign_to(&self, gpu: &Gpu) -> bool {
        self.program.bundles.iter().all(|bundle| bundle.is_foreign_to(gpu))
    }

    pub(super) fn support_on(&self, gpu: &Gpu, driver: Option<Driver>) -> Support {
        let never = |reason| Support { arch: gpu.arch, runs: Runs::No, min_driver: None, reason };
        if let Some(host) = self.host().filter(|_| self.is_foreign_to(gpu)) {
            let reason =
                format!("it is built for {}, and the GPU comes with an Arm CPU", host.name());
            return never(Some(reason));
        }
        let modules = Modules::on(&self.program, gpu.arch);
        let (runs, reason) = self.verdict(&modules, gpu.arch);
        if modules.running.is_empty() {
            return Support { runs, ..never(reason) };
        }
        let needed = self.needed_release(&modules, gpu.arch);
        let lowest = needed.and_then(CudaRelease::first_driver);
        if let Some(Unsupported::Dropped { last }) = lowest.and_then(|it| gpu.unsupported_by(it)) {
            return never(Some(format!("it needs a driver after {last}, the last for the GPU")));
        }
        let min_driver = lowest.and_then(Driver::branch).map(|branch| match needed {
            Some(CudaRelease { major: 11, minor: 0 }) => FIRST_OF_CUDA_11,
            _ => branch,
        });
        match driver.and_then(|driver| refusal(gpu, driver, needed, min_driver)) {
            Some(refusal) => Support { min_driver, ..never(Some(refusal)) },
            None => Support { arch: gpu.arch, runs, min_driver, reason },
        }
    }

    fn verdict(&self, modules: &Modules, gpu: Arch) -> (Runs, Option<String>) {
        let (program, Modules { running, missing, has_unread }) = (&self.program, modules);
        let with_fit = |fit| -> Vec<Bundle> {
            running.iter().copied().filter(|bundle| bundle.fit(gpu) == Some(fit)).collect()
        };
        let part = |bundles: &[Bundle]| match bundles.len() < running.len() {
            true => program.share(bundles).map_or(String::new(), |it| format!(" for {it}")),
            false => String::new(),
        };
        let picked = |bundles: &[Bundle]| -> BTreeSet<Arch> {
            bundles.iter().filter_map(|bundle| bundle.pick(gpu, None)?.target).collect()
        };
        let (unpromised, compiled) = (with_fit(Fit::UnpromisedCubin), with_fit(Fit::Ptx));
        let (runs, reason) = if running.is_empty() && !has_unread {
            (Runs::No, format!("it has only {}", program.contents(missing)))
        } else if !missing.is_empty() {
            let share = program.share(missing).unwrap_or("some builds of its kernels".to_owned());
            let (contents, examples) = (program.contents(missing), some_kernels(missing));
            (Runs::Partly, format!("for {share} it has only {contents}: {examples}"))
        } else if let Some((_, loss)) = program.relink_loss(gpu) {
            let lost = match loss {
                Loss::Kernels(names) => format!("{} cannot be launched", some_of(&names)),
                Loss::Possible => "a kernel that needs one fails".to_owned(),
            };
            (Runs::Partly, format!("some relocatable modules have no code there, so {lost}"))
        } else if *has_unread {
            (Runs::Unsure, "the code that it may have there could not be read".to_owned())
        } else if !unpromised.is_empty() {
            let (targets, part) = (listed(picked(&unpromised)), part(&unpromised));
            let rule = "NVIDIA promises none between a Jetson and another GPU";
            (Runs::Unsure, format!("it has only a cubin for {targets}{part}, and {rule}"))
        } else if !compiled.is_empty() {
            let targets = listed(picked(&compiled).into_iter().map(virtual_name));
            (Runs::Ptx, format!("the driver compiles PTX of {targets}{}", part(&compiled)))
        } else {
            return (Runs::Cubin, None);
        };
        (runs, Some(reason))
    }

    /// The oldest CUDA release whose driver knows the GPU and loads all that runs there.
    fn needed_release(&self, modules: &Modules, gpu: Arch) -> Option<CudaRelease> {
        let of_image = |image: &Image| {
            if image.is_stand_in() {
                return self.toolkit().map(|toolkit| CudaRelease { minor: 0, ..toolkit });
            }
            image.packing.needs().max(image.ptx_version().map(release_of))
        };
        let of_module = |bundle: &Bundle| {
            let best = bundle.fit(gpu);
            let fits = |image: &&Image| image.preference(gpu, None).map(|(fit, _)| fit) == best;
            bundle.0.iter().filter(fits).map(of_image).min().flatten()
        };
        let for_gpu = first_ptx(gpu).map(release_of);
        modules.running.iter().map(of_module).chain([for_gpu]).max().flatten()
    }
}

fn release_of(version: PtxVersion) -> CudaRelease {
    version.first_driver().and_then(Driver::cuda_release).unwrap_or(FUTURE_RELEASE)
}

/// Why code that needs the release `needed` does not run on `gpu` under `driver`.
fn refusal(
    gpu: &Gpu,
    driver: Driver,
    needed: Option<CudaRelease>,
    min_driver: Option<u16>,
) -> Option<String> {
    if let Some(Unsupported::Dropped { last }) = gpu.unsupported_by(driver) {
        return Some(format!(
            "driver {driver} no longer supports the GPU; {last} is the last that does"
        ));
    }
    if driver.is_at_least(needed?) {
        return None;
    }
    Some(match min_driver {
        Some(lowest) => format!("it needs driver {lowest} or later, not {driver}"),
        None => format!("it needs a newer driver than {driver}"),
    })
}

/// The modules of a library that count on one GPU.
struct Modules<'a> {
    running: Vec<Bundle<'a>>,
    missing: Vec<Bundle<'a>>,
    /// A module has nothing for the GPU but an image that could not be read.
    has_unread: bool,
}

impl<'a> Modules<'a> {
    fn on(program: &Program<'a>, gpu: Arch) -> Self {
        let (mut running, mut missing): (Vec<Bundle>, Vec<Bundle>) =
            program.loaded_on(Some(gpu)).into_iter().partition(|it| it.fit(gpu).is_some());
        if running.iter().any(|bundle| !bundle.is_optional()) {
            running.retain(|bundle| !bundle.is_optional());
        } else {
            // The program takes the best of what it holds.
            let best = running.iter().map(|bundle| bundle.fit(gpu)).max().flatten();
            running.retain(|bundle| bundle.fit(gpu) == best);
        }
        if !running.is_empty() {
            missing.retain(|bundle| !bundle.is_optional());
        }
        let may_run = |image: &Image| {
            image.code == Code::Unread && image.target.is_none_or(|it| it.ptx_runs_on(gpu))
        };
        let count = missing.len();
        missing.retain(|bundle| !bundle.0.iter().any(may_run));
        Self { has_unread: missing.len() < count, running, missing }
    }
}
