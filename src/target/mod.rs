//! Where code must run: architectures, GPU models and drivers, and what each allows.

mod arch;
mod device;
mod driver;
pub mod limits;
mod occupancy;

pub use arch::{Arch, Variant};
pub use device::Device;
pub use driver::{CudaRelease, Driver, PtxVersion};
pub use limits::Limits;
pub use occupancy::{BlockDemand, Limiter, Occupancy};

/// What the user named. With nothing named, each module's own target is used.
#[derive(Clone, Debug, Default)]
pub struct Targets {
    pub archs: Vec<Arch>,
    pub devices: Vec<Device>,
    pub driver: Option<Driver>,
}

impl Targets {
    /// The architectures named or implied by a device, sorted, each once.
    pub fn all_archs(&self) -> Vec<Arch> {
        let implied = self.devices.iter().map(|device| device.arch);
        let mut archs: Vec<Arch> = self.archs.iter().copied().chain(implied).collect();
        archs.sort_unstable();
        archs.dedup();
        archs
    }
}
