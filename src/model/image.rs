//! One piece of device code, as the driver would load it.

use std::sync::Arc;

use super::{Dropped, Kernel, library};
use crate::figure::Figure;
use crate::source::Location;
use crate::target::{Arch, CudaRelease, Driver, PtxVersion};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Code {
    /// With its `.version`, and where that stands.
    Ptx(Option<(PtxVersion, Location)>),
    Machine,
    Source,
    /// LTO-IR, or an unknown kind.
    Unread,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Placement {
    /// A file of its own.
    #[default]
    Loose,
    /// In a fatbin, from which the driver picks.
    Fatbin,
    /// Among a program's data, which the program loads only if it wants to.
    Data,
    /// The device linker's output. The modules that it was made from are `Unlinked`.
    Linked,
    /// A relocatable module, which the driver links anew if no `Linked` cubin runs on the GPU.
    /// Its cubins are not read: an empty image stands in for each GPU that needs no PTX.
    Unlinked,
    /// In a listing, which may not show all alternatives.
    Listing,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Packing {
    pub placement: Placement,
    /// Its size in the file, compressed or not; 0 outside a container.
    pub stored_bytes: u64,
    /// The CUDA release that built it: 129 for 12.9.
    pub toolkit: Option<u16>,
    pub is_zstd: bool,
    /// In the cache of a library that compiles again for another GPU or driver.
    pub is_cached: bool,
    /// Of the program or library that holds it.
    pub host: Option<Cpu>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cpu {
    X86_64,
    Aarch64,
    Power,
}

impl Cpu {
    pub fn name(self) -> &'static str {
        match self {
            Self::X86_64 => "x86-64",
            Self::Aarch64 => "aarch64",
            Self::Power => "POWER",
        }
    }
}

impl Packing {
    /// The oldest release whose driver reads it. A cubin loads under any driver of its toolkit's
    /// major release.
    pub fn needs(&self) -> Option<CudaRelease> {
        let for_toolkit = self.toolkit.map(|toolkit| CudaRelease { major: toolkit / 10, minor: 0 });
        for_toolkit.max(self.is_zstd.then_some(CudaRelease::FIRST_WITH_ZSTD))
    }

    pub fn is_readable_by(&self, driver: Driver) -> bool {
        self.needs().is_none_or(|release| driver.is_at_least(release))
    }
}

/// How well an image suits a GPU, worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    /// PTX that the driver is too old to compile.
    NewerPtx,
    /// A cubin of the same major version, between a Tegra chip and another.
    UnpromisedCubin,
    Ptx,
    Cubin,
}

#[derive(Clone, Debug)]
pub struct Image {
    /// The `.target` line, or the file.
    pub location: Location,
    /// The member and entry inside a container.
    pub name: Option<Arc<str>>,
    /// Images of one file with the same number are alternatives, of which the driver picks one.
    pub bundle: u32,
    pub code: Code,
    /// What it was built for.
    pub target: Option<Arch>,
    pub bytes: u64,
    pub packing: Packing,
    /// `__constant__` data, which its kernels share.
    pub constant_bytes: Figure,
    pub largest_constant: Option<Location>,
    /// For PTX, one record for each kernel and each architecture asked for.
    pub kernels: Vec<Kernel>,
    /// From a build log, which need not say which kernel it means.
    pub dropped: Vec<Dropped>,
}

impl Image {
    /// An image of which nothing is known yet.
    pub fn unread(location: Location) -> Self {
        Self {
            location,
            name: None,
            bundle: 0,
            code: Code::Unread,
            target: None,
            bytes: 0,
            packing: Packing::default(),
            constant_bytes: Figure::default(),
            largest_constant: None,
            kernels: Vec::new(),
            dropped: Vec::new(),
        }
    }

    pub fn is_ptx(&self) -> bool {
        matches!(self.code, Code::Ptx(_))
    }

    pub fn ptx_version(&self) -> Option<PtxVersion> {
        match &self.code {
            Code::Ptx(version) => version.as_ref().map(|(version, _)| *version),
            _ => None,
        }
    }

    /// The library that holds it, if its file is a wheel or zip file.
    pub fn member(&self) -> Option<&str> {
        let name = self.name.as_deref()?;
        if self.location.range.is_some() {
            None
        } else {
            library::member(&self.location.file, name)
        }
    }

    pub fn is_alternative_to(&self, other: &Self) -> bool {
        self.bundle == other.bundle && self.location.file == other.location.file
    }

    /// Whether it is PTX of a version that `driver` cannot compile.
    pub fn is_too_new_for(&self, driver: Option<Driver>) -> bool {
        let versions = self.ptx_version().zip(driver.and_then(Driver::newest_ptx));
        versions.is_some_and(|(own, newest)| own > newest)
    }

    pub fn loads_under(&self, driver: Driver) -> bool {
        self.packing.is_readable_by(driver) && !self.is_too_new_for(Some(driver))
    }

    /// Whether it only tells that a relocatable module has a cubin for its target.
    pub fn is_stand_in(&self) -> bool {
        self.packing.placement == Placement::Unlinked && self.code == Code::Machine
    }

    /// The higher, the sooner the driver loads it for `gpu`; `None` if it cannot run there.
    pub fn preference(&self, gpu: Arch, driver: Option<Driver>) -> Option<(Fit, Option<Arch>)> {
        let target = self.target.unwrap_or(gpu);
        let fit = match self.code {
            Code::Ptx(_) if !target.ptx_runs_on(gpu) => return None,
            Code::Ptx(_) if self.is_too_new_for(driver) => Fit::NewerPtx,
            Code::Ptx(_) => Fit::Ptx,
            Code::Machine if target.binary_is_promised_on(gpu) => Fit::Cubin,
            Code::Machine if target.binary_runs_on(gpu) => Fit::UnpromisedCubin,
            Code::Machine | Code::Source | Code::Unread => return None,
        };
        Some((fit, self.target))
    }
}

/// The image that the driver takes for `gpu`: the newest cubin that runs, or else the newest PTX.
/// It may be PTX that the driver then fails to compile.
pub fn pick(bundle: &[Image], gpu: Arch, driver: Option<Driver>) -> Option<&Image> {
    let ranked =
        bundle.iter().rev().filter_map(|image| Some((image.preference(gpu, driver)?, image)));
    ranked.max_by_key(|(preference, _)| *preference).map(|(_, image)| image)
}
