//! CUDA's error codes. The driver and the runtime share the numbers, but not the names.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Status(pub u32);

/// The code, what follows `CUDA_ERROR_`, and what follows `cudaError`.
const NAMES: [(u32, &str, &str); 40] = [
    (1, "INVALID_VALUE", "InvalidValue"),
    (2, "OUT_OF_MEMORY", "MemoryAllocation"),
    (3, "NOT_INITIALIZED", "InitializationError"),
    (4, "DEINITIALIZED", "CudartUnloading"),
    (9, "", "InvalidConfiguration"),
    (12, "", "InvalidPitchValue"),
    (13, "", "InvalidSymbol"),
    (21, "", "InvalidMemcpyDirection"),
    (34, "STUB_LIBRARY", "StubLibrary"),
    (35, "", "InsufficientDriver"),
    (46, "DEVICE_UNAVAILABLE", "DevicesUnavailable"),
    (98, "", "InvalidDeviceFunction"),
    (100, "NO_DEVICE", "NoDevice"),
    (101, "INVALID_DEVICE", "InvalidDevice"),
    (200, "INVALID_IMAGE", "InvalidKernelImage"),
    (201, "INVALID_CONTEXT", "DeviceUninitialized"),
    (209, "NO_BINARY_FOR_GPU", "NoKernelImageForDevice"),
    (215, "UNSUPPORTED_LIMIT", "UnsupportedLimit"),
    (218, "INVALID_PTX", "InvalidPtx"),
    (221, "JIT_COMPILER_NOT_FOUND", "JitCompilerNotFound"),
    (222, "UNSUPPORTED_PTX_VERSION", "UnsupportedPtxVersion"),
    (300, "INVALID_SOURCE", "InvalidSource"),
    (301, "FILE_NOT_FOUND", "FileNotFound"),
    (400, "INVALID_HANDLE", "InvalidResourceHandle"),
    (500, "NOT_FOUND", "SymbolNotFound"),
    (700, "ILLEGAL_ADDRESS", "IllegalAddress"),
    (701, "LAUNCH_OUT_OF_RESOURCES", "LaunchOutOfResources"),
    (702, "LAUNCH_TIMEOUT", "LaunchTimeout"),
    (710, "ASSERT", "Assert"),
    (712, "HOST_MEMORY_ALREADY_REGISTERED", "HostMemoryAlreadyRegistered"),
    (714, "HARDWARE_STACK_ERROR", "HardwareStackError"),
    (715, "ILLEGAL_INSTRUCTION", "IllegalInstruction"),
    (716, "MISALIGNED_ADDRESS", "MisalignedAddress"),
    (717, "INVALID_ADDRESS_SPACE", "InvalidAddressSpace"),
    (718, "INVALID_PC", "InvalidPc"),
    (719, "LAUNCH_FAILED", "LaunchFailure"),
    (720, "COOPERATIVE_LAUNCH_TOO_LARGE", "CooperativeLaunchTooLarge"),
    (801, "NOT_SUPPORTED", "NotSupported"),
    (803, "SYSTEM_DRIVER_MISMATCH", "SystemDriverMismatch"),
    (912, "INVALID_CLUSTER_SIZE", "InvalidClusterSize"),
];

impl Status {
    pub const SUCCESS: Self = Self(0);
    pub const INVALID_VALUE: Self = Self(1);
    pub const OUT_OF_MEMORY: Self = Self(2);
    pub const INVALID_CONFIGURATION: Self = Self(9);
    pub const NO_DEVICE: Self = Self(100);
    pub const INVALID_IMAGE: Self = Self(200);
    pub const NO_BINARY: Self = Self(209);
    pub const INVALID_PTX: Self = Self(218);
    pub const PTX_VERSION: Self = Self(222);
    pub const NOT_FOUND: Self = Self(500);
    pub const OUT_OF_RESOURCES: Self = Self(701);
    pub const CLUSTER_SIZE: Self = Self(912);

    fn names(self) -> Option<&'static (u32, &'static str, &'static str)> {
        NAMES.iter().find(|row| row.0 == self.0)
    }

    /// `INVALID_VALUE`.
    pub fn brief(self) -> String {
        match self.names() {
            Some((_, name, _)) if !name.is_empty() => (*name).to_owned(),
            _ if self == Self::SUCCESS => "success".into(),
            _ => format!("error {}", self.0),
        }
    }

    /// `CUDA_ERROR_INVALID_VALUE`.
    pub fn driver_name(self) -> String {
        match self.names() {
            Some((_, name, _)) if !name.is_empty() => format!("CUDA_ERROR_{name}"),
            _ if self == Self::SUCCESS => "CUDA_SUCCESS".into(),
            _ => format!("CUDA error {}", self.0),
        }
    }

    /// The name under which the caller of `function` knows it.
    pub fn name_from(self, function: &str) -> String {
        match self.names() {
            Some((_, _, name)) if function.starts_with("cuda") => format!("cudaError{name}"),
            _ => self.driver_name(),
        }
    }

    /// Whether it says that a kernel faulted, after which every call in the context fails.
    pub fn is_fault(self) -> bool {
        matches!(self.0, 700 | 702 | 710 | 714..=719)
    }
}
