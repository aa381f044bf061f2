//! What the tracer sends, one JSON object to a line. Saved traces hold the same, so fields may be
//! added, never removed or changed.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::gpu::causes::Attributes;
use crate::model::Status;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
pub enum Event {
    Start {
        pid: u32,
        program: Arc<str>,
        /// Why nothing will be recorded.
        detached: Option<String>,
    },
    Device(Gpu),
    /// A file of host code, for the stacks that follow.
    Object {
        path: String,
        bias: u64,
        end: u64,
    },
    /// Machine code was loaded.
    Module {
        image: u64,
    },
    Call(Box<Call>),
    /// Some of the process's calls were not seen.
    Gap {
        reason: String,
    },
    /// The process's counters, which are read once it has ended.
    End {
        /// Each kernel's counter, and its launches.
        launches: Vec<(u32, u64)>,
        unsent_failures: u64,
    },
}

/// Launches by counter.
pub type Counts = BTreeMap<u32, u64>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Gpu {
    pub index: u32,
    pub name: String,
    pub arch: u16,
    pub sms: u64,
    pub memory_bytes: u64,
    /// 13000 for CUDA 13.0.
    pub cuda: u32,
    /// Its kernels can use ordinary memory of the host.
    #[serde(default)]
    pub reaches_pageable: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Call {
    pub name: Arc<str>,
    pub status: Status,
    pub context: u64,
    pub device: Option<u32>,
    pub operation: Operation,
    /// Return addresses and Python's traceback, from which `site` is worked out on arrival.
    #[serde(default, skip_serializing)]
    pub stack: Vec<u64>,
    #[serde(skip_serializing)]
    pub python: Option<String>,
    #[serde(default)]
    pub site: Site,
}

/// Where the program made a call.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Site {
    /// File, line and column.
    pub source: Option<(Arc<str>, u32, u32)>,
    /// Without source, the function by its symbol.
    pub function: Option<String>,
    /// The name of the file whose code called CUDA.
    pub object: Option<String>,
}

const NVIDIA_LIBRARIES: [&str; 12] = [
    "libcublas",
    "libcudnn",
    "libcufft",
    "libcufile",
    "libcurand",
    "libcusolver",
    "libcusparse",
    "libcutensor",
    "libnccl",
    "libnvinfer",
    "libnvshmem",
    "libuct",
];
const FRAMEWORKS: [&str; 3] = ["libtorch", "libtensorflow", "libonnxruntime"];

impl Site {
    pub fn is_in_nvidia_library(&self) -> bool {
        self.is_in(&NVIDIA_LIBRARIES)
    }

    pub fn is_in_framework(&self) -> bool {
        self.is_in(&FRAMEWORKS)
    }

    fn is_in(&self, libraries: &[&str]) -> bool {
        let object = self.object.as_deref().unwrap_or_default();
        libraries.iter().any(|library| object.starts_with(library))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Operation {
    Allocate {
        memory: Memory,
        bytes: u64,
        address: Option<u64>,
        free_bytes: Option<u64>,
    },
    Free {
        memory: Memory,
        pointer: Probe,
    },
    Copy {
        to: Probe,
        from: Probe,
        bytes: u64,
        direction: Option<Direction>,
    },
    Fill {
        pointer: Probe,
        bytes: u64,
    },
    Symbol {
        symbol: Probe,
        bytes: u64,
        offset: u64,
    },
    Limit {
        limit: u32,
        value: u64,
    },
    Attribute {
        kernel: Function,
        attribute: u32,
        value: u64,
    },
    Launch(Launch),
    Queued(Queued),
    Order(Step),
    /// A stream's capture has begun.
    Capture,
    Load {
        image: Option<u64>,
        path: Option<Arc<str>>,
        kernel: Option<Arc<str>>,
    },
    Reset,
    #[serde(other)]
    Other,
}

impl Operation {
    pub fn kernel(&self) -> Option<&Arc<str>> {
        match self {
            Self::Launch(Launch { kernel, .. })
            | Self::Queued(Queued { kernel, .. })
            | Self::Attribute { kernel, .. } => kernel.name.as_ref(),
            Self::Order(Step::Launch { launch, .. }) => launch.kernel.name.as_ref(),
            Self::Load { kernel, .. } => kernel.as_ref(),
            _ => None,
        }
    }
}

/// A call that queues work, orders it or waits for it. A `marker` is one of CUDA's events.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "step", rename_all = "kebab-case")]
pub enum Step {
    Stream {
        stream: u64,
        is_blocking: bool,
    },
    Launch {
        stream: u64,
        launch: Box<Queued>,
    },
    Copy {
        stream: u64,
        is_async: bool,
        to: u64,
        /// A fill has none.
        from: Option<u64>,
        bytes: u64,
        /// Of the first bytes of a pinned source.
        digest: Option<u64>,
    },
    Allocate {
        stream: u64,
    },
    Free {
        stream: u64,
        address: u64,
    },
    Record {
        stream: u64,
        marker: u64,
    },
    StreamWaits {
        stream: u64,
        marker: u64,
    },
    WaitForStream {
        stream: u64,
    },
    WaitForEvent {
        marker: u64,
    },
    /// Anything may have been waited for.
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Launch {
    pub kernel: Function,
    pub grid: [u64; 3],
    pub block: [u64; 3],
    pub cluster: Option<[u64; 3]>,
    pub shared: u64,
    pub stack_limit: Option<u64>,
    pub free_bytes: Option<u64>,
    pub counter: Option<u32>,
}

/// A launch with its arguments: a sample, or one that may have caused the fault that follows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Queued {
    pub kernel: Function,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared: u64,
    pub arguments: Option<Vec<Vec<u8>>>,
    /// How many launches of its kernel came before it, and how many allocations and frees.
    pub ordinal: Option<u64>,
    pub memory_events: u64,
    /// The images of its machine code and of what that was made from, where they are known.
    pub module: Option<u64>,
    pub code: Option<u64>,
    /// False if the call's site is that of an earlier launch of the kernel.
    pub is_site_own: bool,
    #[serde(default)]
    pub is_suspect: bool,
    /// Work that is not among the suspects was running too.
    #[serde(default)]
    pub has_others: bool,
    /// The numbers among its arguments that lead to memory of the host.
    #[serde(default)]
    pub host_addresses: Vec<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Function {
    pub name: Option<Arc<str>>,
    #[serde(flatten)]
    pub attributes: Attributes,
    pub max_dynamic_shared: Option<u64>,
    pub cluster_x: Option<u32>,
    pub cluster_y: Option<u32>,
    pub cluster_z: Option<u32>,
    pub large_cluster: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Memory {
    Device,
    Pinned,
    Managed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Direction {
    HostToHost,
    HostToDevice,
    DeviceToHost,
    DeviceToDevice,
    Inferred,
}

/// An address, and what was there when the call failed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Probe {
    pub address: u64,
    #[serde(default)]
    pub region: Region,
    /// Of the allocation, if CUDA knows one.
    pub start: Option<u64>,
    pub bytes: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Region {
    Device,
    Pinned,
    Managed,
    Stack,
    Host,
    /// Set aside with no access, as for device memory.
    Reserved,
    Unmapped,
    #[default]
    Unknown,
}
