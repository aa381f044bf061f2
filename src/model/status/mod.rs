//! CUDA's error codes. The driver and the runtime share the numbers, but not the names.

mod table;

use std::fmt;

use serde::{Deserialize, Serialize};

/// What a call returned. It may be newer than the table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Status(pub u32);

pub struct CudaError {
    pub status: Status,
    runtime_name: &'static str,
    driver_name: &'static str,
    /// What `cudaGetErrorString` gives, or the driver's own words.
    pub message: &'static str,
    pub effect: Effect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// The program can go on.
    CallFails,
    /// A kernel faulted, after which every call in the context fails.
    KernelFault,
    /// The same, but for a reason outside the kernels, such as the hardware.
    ContextLost,
}

impl CudaError {
    pub fn all() -> &'static [Self] {
        table::ERRORS
    }

    /// In the runtime's enum, then in the driver's.
    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        [self.runtime_name, self.driver_name].into_iter().filter(|name| !name.is_empty())
    }
}

impl Status {
    /// Which of these comes depends on the driver and on the call.
    pub const OF_BAD_CODE: &[Self] = &[Self::INVALID_PTX, Self::INVALID_IMAGE];
    pub const OF_BAD_LAUNCH: &[Self] = &[Self::INVALID_VALUE, Self::INVALID_CONFIGURATION];

    pub const SUCCESS: Self = Self(0);
    pub const INVALID_VALUE: Self = Self(1);
    pub const OUT_OF_MEMORY: Self = Self(2);
    pub const INVALID_CONFIGURATION: Self = Self(9);
    pub const INSUFFICIENT_DRIVER: Self = Self(35);
    pub const NO_DEVICE: Self = Self(100);
    pub const INVALID_IMAGE: Self = Self(200);
    pub const NO_BINARY: Self = Self(209);
    pub const INVALID_PTX: Self = Self(218);
    pub const PTX_VERSION: Self = Self(222);
    pub const NOT_FOUND: Self = Self(500);
    pub const ILLEGAL_ADDRESS: Self = Self(700);
    pub const MISALIGNED_ADDRESS: Self = Self(716);
    pub const COOPERATIVE_TOO_LARGE: Self = Self(720);
    pub const CAPTURE_UNSUPPORTED: Self = Self(900);
    pub const CAPTURE_INVALIDATED: Self = Self(901);
    pub const CAPTURE_IMPLICIT: Self = Self(906);
    pub const CAPTURED_EVENT: Self = Self(907);
    pub const OUT_OF_RESOURCES: Self = Self(701);
    pub const CLUSTER_SIZE: Self = Self(912);

    pub fn error(self) -> Option<&'static CudaError> {
        let index = table::ERRORS.binary_search_by_key(&self, |error| error.status).ok()?;
        Some(&table::ERRORS[index])
    }

    pub fn effect(self) -> Effect {
        self.error().map_or(Effect::CallFails, |error| error.effect)
    }

    /// Whether no program can recover from it.
    pub fn is_fatal(self) -> bool {
        self.effect() != Effect::CallFails
    }

    /// `INVALID_VALUE`.
    pub fn brief(self) -> String {
        match self.error().and_then(|error| error.driver_name.strip_prefix("CUDA_ERROR_")) {
            Some(name) => name.into(),
            None if self == Self::SUCCESS => "success".into(),
            None => format!("error {}", self.0),
        }
    }

    /// `CUDA_ERROR_INVALID_VALUE`.
    pub fn driver_name(self) -> String {
        match self.error() {
            Some(error) if !error.driver_name.is_empty() => error.driver_name.into(),
            _ if self == Self::SUCCESS => "CUDA_SUCCESS".into(),
            _ => format!("CUDA error {}", self.0),
        }
    }

    /// The name under which the caller of `function` knows it.
    pub fn name_from(self, function: &str) -> String {
        match self.error().and_then(|error| error.names().next()) {
            Some(name) if function.starts_with("cuda") => name.into(),
            _ => self.driver_name(),
        }
    }
}

/// For a finding's help: `cudaErrorInvalidValue, "invalid argument"`. With `{:#}`, for code that
/// either API may load: `"invalid argument" (cudaErrorInvalidValue, CUDA_ERROR_INVALID_VALUE)`.
impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(error) = self.error() else { return f.write_str(&self.driver_name()) };
        let names: Vec<&str> = error.names().collect();
        if f.alternate() {
            write!(f, "\"{}\" ({})", error.message, names.join(", "))
        } else {
            write!(f, "{}, \"{}\"", names[0], error.message)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_error_is_found_by_its_number_and_has_a_name() {
        for error in CudaError::all() {
            assert!(std::ptr::eq(error.status.error().unwrap(), error), "{}", error.message);
            assert!(error.names().next().is_some(), "{}", error.message);
        }
    }

    #[test]
    fn a_status_is_named_as_its_caller_knows_it() {
        assert_eq!(Status(900).name_from("cudaMalloc"), "cudaErrorStreamCaptureUnsupported");
        assert_eq!(Status(900).name_from("cuMemAlloc"), "CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED");
        assert_eq!(Status(916).name_from("cudaMalloc"), "CUDA_ERROR_KEY_ROTATION");
        assert_eq!(Status(998).name_from("cudaMalloc"), "CUDA error 998");
    }
}
