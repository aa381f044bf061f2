//! The flags that the commands share.

use std::path::PathBuf;

use crate::model::{Extent, Launch, Setting};
use crate::settings::{Exact, Settings};
use crate::target::{Arch, Device, Driver, Targets};

#[derive(clap::Args)]
pub struct Options {
    #[arg(long)]
    arch: Vec<Arch>,
    #[arg(long)]
    device: Vec<Device>,
    #[arg(long)]
    driver: Option<Driver>,
    #[arg(long, value_parser = extents)]
    block: Option<[u64; 3]>,
    #[arg(long, value_parser = extents)]
    grid: Option<[u64; 3]>,
    #[arg(long)]
    shared: Option<u64>,
    #[arg(long)]
    exact: bool,
    #[arg(long)]
    isolated: bool,
}

fn extents(text: &str) -> Result<[u64; 3], String> {
    let mut extents = [1; 3];
    for (extent, part) in extents.iter_mut().zip(text.split(',')) {
        *extent = part.parse().map_err(|_| "write it as X,Y,Z".to_owned())?;
    }
    Ok(extents)
}

impl Options {
    /// The flags over the configuration that is found upward from `paths`.
    pub fn settings(&self, _paths: &[PathBuf]) -> Result<Settings, String> {
        let mut settings = Settings::default();
        settings.rules.targets =
            Targets { archs: self.arch.clone(), devices: self.device.clone(), driver: self.driver };
        settings.exact = self.exact.then(Exact::default);
        let known =
            |extents: Option<[u64; 3]>| extents.map(|e| e.map(Extent::known)).unwrap_or_default();
        settings.launch = (self.block.is_some() || self.grid.is_some() || self.shared.is_some())
            .then(|| Launch {
                grid: known(self.grid),
                block: known(self.block),
                dynamic_shared: self.shared.map(Extent::known).unwrap_or_default(),
                shared_opt_in: Setting::Unknown,
                ..Launch::default()
            });
        Ok(settings)
    }
}
