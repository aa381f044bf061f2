//! GPU models, found by the names that people and `nvidia-smi` use.

mod profile;

use std::borrow::Cow;
use std::str::FromStr;

use super::Arch;
use crate::text::{self, GIB};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Device {
    pub name: Cow<'static, str>,
    pub arch: Arch,
    pub sms: u64,
    /// The nominal size for a model, of which the driver reports a few percent less.
    pub memory_bytes: u64,
    /// What a new context found free, if the profile was taken from a real GPU.
    pub free_bytes: Option<u64>,
}

const fn model(name: &'static str, arch: u16, sms: u64, gib: u64) -> Device {
    let (name, arch) = (Cow::Borrowed(name), Arch::sm(arch));
    Device { name, arch, sms, memory_bytes: gib * GIB, free_bytes: None }
}

/// Where a name fits several, the first is meant. That is the variant with most memory for each
/// thread, so that an error holds for all of them.
static MODELS: &[Device] = &[
    model("M60", 52, 16, 8),
    model("Jetson Nano", 53, 1, 4),
    model("P100", 60, 56, 16),
    model("GTX 1080 Ti", 61, 28, 11),
    model("V100 32GB", 70, 80, 32),
    model("V100 16GB", 70, 80, 16),
    model("Jetson AGX Xavier 32GB", 72, 8, 32),
    model("Jetson AGX Xavier 16GB", 72, 8, 16),
    model("T4", 75, 40, 16),
    model("RTX 2080 Ti", 75, 68, 11),
    model("A30", 80, 56, 24),
    model("A100 80GB", 80, 108, 80),
    model("A100 40GB", 80, 108, 40),
    model("A10", 86, 72, 24),
    model("A10G", 86, 80, 24),
    model("A40", 86, 84, 48),
    model("RTX A6000", 86, 84, 48),
    model("RTX 3060", 86, 28, 12),
    model("RTX 3080", 86, 68, 10),
    model("RTX 3090", 86, 82, 24),
    model("Jetson AGX Orin 64GB", 87, 16, 64),
    model("Jetson AGX Orin 32GB", 87, 14, 32),
    model("Jetson Orin NX 16GB", 87, 8, 16),
    model("Jetson Orin Nano 8GB", 87, 8, 8),
    model("L4", 89, 58, 24),
    model("L40", 89, 142, 48),
    model("L40S", 89, 142, 48),
    model("RTX 6000 Ada", 89, 142, 48),
    model("RTX 4060", 89, 24, 8),
    model("RTX 4070", 89, 46, 12),
    model("RTX 4080", 89, 76, 16),
    model("RTX 4090", 89, 128, 24),
    // The exception: a plain "H100" is the SXM card, as in `nvidia-smi`.
    model("H100 SXM", 90, 132, 80),
    model("H100 PCIe", 90, 114, 80),
    model("H100 NVL", 90, 132, 94),
    model("H200", 90, 132, 141),
    model("B200", 100, 148, 180),
    model("B300", 103, 148, 288),
    model("Jetson AGX Thor", 110, 20, 128),
    model("RTX 5070", 120, 48, 12),
    model("RTX 5080", 120, 84, 16),
    model("RTX 5090", 120, 170, 32),
    model("RTX PRO 6000 Blackwell", 120, 188, 96),
    model("GB10", 121, 48, 128),
];

/// Words that may be left out of a model's name.
const OPTIONAL: [&str; 7] = ["rtx", "gtx", "jetson", "agx", "blackwell", "sxm", "pcie"];
/// Words that say nothing about which model is meant.
const NOISE: [&str; 7] =
    ["nvidia", "geforce", "tesla", "generation", "edition", "workstation", "server"];

impl Device {
    pub fn all() -> &'static [Device] {
        MODELS
    }

    /// The threads that the GPU can hold at once, for each of which the stack is reserved.
    pub fn resident_threads(&self) -> u64 {
        self.sms.saturating_mul(self.arch.limits().threads_per_sm)
    }
}

/// Splits at punctuation and after `rtx`, and joins a memory size to its unit.
fn words(name: &str) -> Vec<String> {
    let name = name.to_lowercase().replace(" gb ", "gb ").replace("dgx spark", "gb10");
    let name = name.strip_suffix(" gb").map_or(name.clone(), |rest| format!("{rest}gb"));
    let name = name.replace("rtx", "rtx ").replace("gtx", "gtx ").replace("0ti", "0 ti");
    name.split(|c: char| !c.is_alphanumeric())
        .map(|word| if word.starts_with("sxm") { "sxm" } else { word })
        .filter(|word| !word.is_empty() && !word.starts_with("hbm") && !NOISE.contains(word))
        .map(str::to_owned)
        .collect()
}

/// How many of the `wanted` words the model's name has; `None` if it is another model.
fn agreement(wanted: &[String], model: &Device) -> Option<usize> {
    let own = words(&model.name);
    let memory = format!("{}gb", model.memory_bytes / GIB);
    let is_optional = |word: &String| *word == memory || OPTIONAL.contains(&word.as_str());
    let covers =
        |all: &[String], by: &[String]| all.iter().all(|w| by.contains(w) || is_optional(w));
    (covers(&own, wanted) && covers(wanted, &own))
        .then(|| wanted.iter().filter(|word| own.contains(word)).count())
}

impl FromStr for Device {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let wanted = words(name);
        let matches = MODELS.iter().rev().filter_map(|m| Some((agreement(&wanted, m)?, m)));
        if let Some((_, model)) = matches.max_by_key(|&(agreement, _)| agreement) {
            return Ok(model.clone());
        }
        let hint = text::closest(&wanted.join(" "), MODELS.iter().map(|model| &*model.name))
            .map_or(String::new(), |model| format!(" did you mean `{model}`?"));
        Err(format!(
            "unknown GPU `{name}`;{hint} `ptxlint devices` lists the known ones, and `--arch` serves for others"
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn models_are_found_by_their_usual_names() {
        for (written, meant) in [
            ("a30", "A30"),
            ("rtx 4090", "RTX 4090"),
            ("RTX4090", "RTX 4090"),
            ("4090", "RTX 4090"),
            ("NVIDIA GeForce RTX 2080Ti", "RTX 2080 Ti"),
            ("NVIDIA A100-SXM4-80GB", "A100 80GB"),
            ("A100-PCIE-40GB", "A100 40GB"),
            ("A100 40 GB", "A100 40GB"),
            ("A100", "A100 80GB"),
            ("H100", "H100 SXM"),
            ("NVIDIA H100 80GB HBM3", "H100 SXM"),
            ("h100-pcie", "H100 PCIe"),
            ("Tesla V100-SXM2-16GB", "V100 16GB"),
            ("NVIDIA RTX 6000 Ada Generation", "RTX 6000 Ada"),
            ("DGX Spark", "GB10"),
        ] {
            assert_eq!(written.parse::<Device>().unwrap().name, meant, "{written}");
        }
        for model in MODELS {
            assert_eq!(&model.name.parse::<Device>().unwrap(), model);
        }
    }

    #[test]
    fn a_near_name_is_another_model() {
        for name in ["RTX 4070 Ti", "RTX 4090 Laptop GPU", "A100 20GB", "A3", ""] {
            assert!(name.parse::<Device>().is_err(), "{name}");
        }
    }
}
