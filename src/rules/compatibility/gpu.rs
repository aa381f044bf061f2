//! The GPUs that the user named, and what it takes to build for them.

use std::fmt;

use crate::target::{Arch, CudaRelease, Driver, PtxVersion, Targets, Variant};
use crate::text::listed;

/// One compute capability, with the named devices that have it.
pub struct Gpu {
    pub arch: Arch,
    devices: Vec<String>,
}

/// Why a driver does not know a GPU.
#[derive(Clone, Copy)]
pub enum Unsupported {
    NotYet { first: Driver },
    Dropped { last: Driver },
}

impl Gpu {
    pub fn of(arch: Arch) -> Self {
        Self { arch, devices: Vec::new() }
    }

    pub fn all(targets: &Targets) -> Vec<Self> {
        let mut archs: Vec<Arch> =
            targets.all_archs().iter().map(|arch| Arch::sm(arch.number)).collect();
        archs.dedup();
        let named = |arch: Arch| {
            let devices = targets.devices.iter().filter(|device| device.arch.is_same_chip(arch));
            Self { arch, devices: devices.map(|device| device.name.to_string()).collect() }
        };
        archs.into_iter().map(named).collect()
    }

    pub fn unsupported_by(&self, driver: Driver) -> Option<Unsupported> {
        let first = first_ptx(self.arch).and_then(PtxVersion::first_driver);
        if let Some(first) = first.filter(|&first| driver.is_older_than(first)) {
            return Some(Unsupported::NotYet { first });
        }
        let (major, minor) = match self.arch.number {
            // Kepler, and then Maxwell, Pascal and Volta.
            30..50 => (11, 4),
            50..75 => (13, 0),
            _ => return None,
        };
        let last = CudaRelease { major, minor }.first_driver()?;
        let is_dropped = driver.is_at_least(CudaRelease { major, minor: minor + 1 });
        is_dropped.then_some(Unsupported::Dropped { last })
    }

    /// Whether it shares its chip with an Arm CPU. Other chips may come to be sm_121, so that
    /// counts only for a named model.
    pub fn needs_arm_host(&self) -> bool {
        self.arch.is_tegra() || self.devices.iter().any(|name| name.contains("GB10"))
    }

    /// The nvcc flag that builds a cubin for it.
    pub fn gencode(&self) -> String {
        format!("`-gencode arch=compute_{0},code=sm_{0}`", self.arch.number)
    }
}

impl fmt::Display for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.devices[..] {
            [] => write!(f, "{}", self.arch),
            devices => write!(f, "the {} ({})", listed(devices), self.arch),
        }
    }
}

/// `compute_90a` for `sm_90a`.
pub fn virtual_name(arch: Arch) -> String {
    arch.to_string().replacen("sm", "compute", 1)
}

/// The first version of PTX that has this target.
pub fn first_ptx(arch: Arch) -> Option<PtxVersion> {
    let (major, minor) = match (arch.number, arch.variant) {
        (100 | 101 | 120, Variant::Family) | (103 | 121, _) => (8, 8),
        (90, Variant::Specific) => (8, 0),
        (50, _) => (4, 0),
        (52, _) => (4, 1),
        (53, _) => (4, 2),
        (60..=62, _) => (5, 0),
        (70, _) => (6, 0),
        (72, _) => (6, 1),
        (75, _) => (6, 3),
        (80, _) => (7, 0),
        (86, _) => (7, 1),
        (87, _) => (7, 4),
        (89 | 90, _) => (7, 8),
        (100 | 101, _) => (8, 6),
        (120, _) => (8, 7),
        (88 | 110, _) => (9, 0),
        (107, _) => (9, 4),
        _ => return None,
    };
    Some(PtxVersion::new(major, minor))
}
