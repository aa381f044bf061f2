//! The file that `verify --save-device` writes and `--device` reads.

use serde::{Deserialize, Serialize};

use super::Device;

const SCHEMA: u64 = 1;
const MAX_SMS: u64 = 1 << 16;

/// Unknown keys are ignored, so that a later release can add some.
#[derive(Serialize, Deserialize)]
struct Profile {
    schema: u64,
    name: String,
    arch: String,
    sms: u64,
    memory_bytes: u64,
    free_bytes: Option<u64>,
}

impl Device {
    pub fn to_profile(&self) -> String {
        let profile = Profile {
            schema: SCHEMA,
            name: self.name.to_string(),
            arch: self.arch.to_string(),
            sms: self.sms,
            memory_bytes: self.memory_bytes,
            free_bytes: self.free_bytes,
        };
        serde_json::to_string_pretty(&profile).unwrap_or_default() + "\n"
    }

    pub fn from_profile(text: &str) -> Result<Self, String> {
        let foreign = |error: serde_json::Error| {
            format!("it is not a profile from `ptxlint verify --save-device`: {error}")
        };
        let value: serde_json::Value = serde_json::from_str(text).map_err(foreign)?;
        if let Some(schema) = value["schema"].as_u64().filter(|&schema| schema > SCHEMA) {
            return Err(format!("it has schema {schema}, which needs a newer ptxlint"));
        }
        let profile: Profile = serde_json::from_value(value).map_err(foreign)?;
        if !(1..=MAX_SMS).contains(&profile.sms) {
            return Err(format!("`sms` is {}, but must be from 1 to {MAX_SMS}", profile.sms));
        }
        if profile.memory_bytes < profile.free_bytes.unwrap_or(0).max(1) {
            return Err("`memory_bytes` must be positive and no less than `free_bytes`".into());
        }
        Ok(Self {
            name: profile.name.into(),
            arch: profile.arch.parse()?,
            sms: profile.sms,
            memory_bytes: profile.memory_bytes,
            free_bytes: profile.free_bytes,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn a30() -> Device {
        Device { free_bytes: Some(1 << 34), .."A30".parse().unwrap() }
    }

    #[test]
    fn a_profile_gives_back_its_device() {
        assert_eq!(Device::from_profile(&a30().to_profile()), Ok(a30()));
    }

    #[test]
    fn a_bad_profile_is_refused_with_its_cause() {
        for (old, new, cause) in [
            ("\"schema\": 1", "\"schema\": 2", "newer ptxlint"),
            ("\"sms\": 56", "\"sms\": 0", "`sms` is 0"),
            ("\"sms\"", "\"cores\"", "missing field `sms`"),
            ("sm_80", "ampere", "not an architecture"),
            ("17179869184", "99999999999", "no less than"),
            ("{", "", "not a profile"),
        ] {
            let error = Device::from_profile(&a30().to_profile().replace(old, new)).unwrap_err();
            assert!(error.contains(cause), "{error}");
        }
    }
}
