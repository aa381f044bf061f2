//! One piece of device code, as the driver would load it.

use std::sync::Arc;

use super::Kernel;
use crate::figure::Figure;
use crate::source::Location;
use crate::target::{Arch, Driver, PtxVersion};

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
    /// Left over from linking, and never loaded.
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

    pub fn is_alternative_to(&self, other: &Self) -> bool {
        self.bundle == other.bundle && self.location.file == other.location.file
    }

    /// Whether it is PTX of a version that `driver` cannot compile.
    pub fn is_too_new_for(&self, driver: Option<Driver>) -> bool {
        let versions = self.ptx_version().zip(driver.and_then(Driver::newest_ptx));
        versions.is_some_and(|(own, newest)| own > newest)
    }

    /// The higher, the sooner the driver loads it for `gpu`; `None` if it cannot run there.
    pub fn preference(
        &self,
        gpu: Arch,
        driver: Option<Driver>,
    ) -> Option<(bool, bool, Option<Arch>)> {
        let runs = match self.code {
            Code::Ptx(_) => self.target.is_none_or(|target| target.ptx_runs_on(gpu)),
            Code::Machine => self.target.is_none_or(|target| target.binary_runs_on(gpu)),
            Code::Source | Code::Unread => false,
        };
        runs.then_some((!self.is_ptx(), !self.is_too_new_for(driver), self.target))
    }
}

/// The image that the driver takes for `gpu`: the newest cubin that runs, or else the newest PTX.
/// It may be PTX that the driver then fails to compile.
pub fn pick(bundle: &[Image], gpu: Arch, driver: Option<Driver>) -> Option<&Image> {
    let ranked =
        bundle.iter().rev().filter_map(|image| Some((image.preference(gpu, driver)?, image)));
    ranked.max_by_key(|(preference, _)| *preference).map(|(_, image)| image)
}
