//! Reads a `[[library]]` section of `ptxlint.toml`.

use super::field::Field;
use super::{Invalid, paths, values};
use crate::rules::compatibility::support_lost::Requirement;
use crate::target::Targets;

pub fn read(table: Field) -> Result<Requirement, Invalid> {
    let keys = ["name", "device", "arch", "driver", "native", "any"];
    let [Some(name), devices, archs, driver, native, any] = table.keys(keys)? else {
        return Err(
            table.fault("this section needs a `name`; write `name = \"*\"` for every library")
        );
    };
    let mut targets = Targets::default();
    if let Some(devices) = devices {
        targets.devices = devices.each(|item| item.parsed(str::parse))?;
    }
    if let Some(archs) = archs {
        targets.archs = archs.each(|item| item.parsed(values::arch))?;
    }
    if targets.all_archs().is_empty() {
        return Err(name.fault("this section needs a `device` or an `arch` to run on"));
    }
    targets.driver = driver.map(|driver| driver.parsed(str::parse)).transpose()?;
    let is_set = |flag: Option<Field>| flag.map_or(Ok(false), Field::boolean);
    // It matches the end of a path, wherever the build or the wheel has put the library.
    let glob =
        name.parsed(|name| paths::exclusion(&format!("**/{}", name.trim_start_matches("./"))))?;
    Ok(Requirement {
        name: name.string()?.to_owned(),
        glob: glob.compile_matcher(),
        location: name.location(),
        targets,
        is_native: is_set(native)?,
        is_any_enough: is_set(any)?,
    })
}
