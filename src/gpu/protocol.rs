//! What passes between `verify` and its worker. [`Card`] and [`Observation`] are also part of the
//! JSON report, so their fields are kept for ever.

use serde::{Deserialize, Serialize};

use super::causes::Attributes;
use crate::model::Status;
use crate::target::{Arch, Device, Driver};

/// Starts each of the worker's lines, which share its output with whatever kernels print.
pub const MARK: &str = "ptxlint-worker:";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Card {
    pub name: String,
    /// 90 for compute capability 9.0.
    pub capability: u16,
    pub sms: u64,
    pub memory_bytes: u64,
    pub free_bytes: u64,
    pub threads_per_sm: u64,
    pub registers_per_block: u64,
    pub shared_per_block: u64,
    /// The CUDA release of the driver, such as `13.0`.
    pub cuda: String,
    /// The driver's own version, where the system tells it.
    pub driver: Option<String>,
}

impl Card {
    pub fn device(&self) -> Device {
        Device {
            name: self.name.clone().into(),
            arch: Arch::sm(self.capability),
            sms: self.sms,
            memory_bytes: self.memory_bytes,
            free_bytes: Some(self.free_bytes),
        }
    }

    /// By its CUDA release, which a compatibility package can raise above the kernel module's.
    pub fn branch(&self) -> Option<Driver> {
        Driver::of_cuda(&self.cuda)
    }

    /// The limits on which the card and the rules' table disagree: name, card, table.
    pub fn departures(&self) -> Vec<(&'static str, u64, u64)> {
        let table = Arch::sm(self.capability).limits();
        let mut limits = vec![
            ("threads per SM", self.threads_per_sm, table.threads_per_sm),
            ("registers per block", self.registers_per_block, table.registers_per_block),
            ("bytes of shared memory per block", self.shared_per_block, table.shared_per_block),
        ];
        limits.retain(|(_, card, table)| card != table);
        limits
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// That many bytes of image follow the line.
    Load(usize),
    Attempt(Box<Attempt>),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attempt {
    pub kernel: String,
    pub grid: [u64; 3],
    pub block: [u64; 3],
    pub cluster: Option<[u64; 3]>,
    pub shared: u64,
    pub shared_opt_in: Option<u64>,
    pub large_cluster: bool,
    pub stack_limit: Option<u64>,
    pub heap_limit: Option<u64>,
    pub params: Vec<Vec<u8>>,
    pub buffers: Vec<Buffer>,
    /// If a pointer from the device heap should be sought: the variables that may hold it.
    pub heap_search: Option<Vec<String>>,
}

impl Attempt {
    pub fn threads(&self) -> u64 {
        self.block.into_iter().fold(1, u64::saturating_mul)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Buffer {
    pub bytes: u64,
    pub fill: u32,
    /// Each parameter, and offset in it, that gets the buffer's address.
    pub uses: Vec<(usize, usize)>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {
    Ready(Card),
    Unavailable(String),
    Loaded(Option<Outcome>),
    /// What is known so far, in case the kernel never ends.
    Running(Observation),
    Done {
        observation: Observation,
        is_spoiled: bool,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Observation {
    #[serde(flatten)]
    pub outcome: Outcome,
    #[serde(flatten)]
    pub attributes: Attributes,
    pub blocks_per_sm: Option<u64>,
    /// Just before the launch.
    pub free_bytes: Option<u64>,
    /// By how much the launch lowered that.
    pub reserved_bytes: Option<u64>,
    pub heap_pointer: Option<HeapPointer>,
}

impl From<Outcome> for Observation {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, ..Self::default() }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "outcome", rename_all = "kebab-case")]
pub enum Outcome {
    LoadRefused {
        code: Status,
        log: String,
    },
    LoadTimedOut,
    /// A call that prepares the launch failed: an allocation, a limit or an attribute.
    SetupRefused {
        call: String,
        code: Status,
    },
    LaunchRefused {
        code: Status,
    },
    Completed,
    Faulted {
        code: Status,
    },
    #[default]
    TimedOut,
    /// The worker died inside the driver.
    Crashed,
}

impl Outcome {
    pub fn status(&self) -> Option<Status> {
        match *self {
            Self::LoadRefused { code, .. }
            | Self::SetupRefused { code, .. }
            | Self::LaunchRefused { code }
            | Self::Faulted { code } => Some(code),
            _ => None,
        }
    }
}

/// A pointer from the device heap that the kernel left behind, and the host's tries at using it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HeapPointer {
    pub address: u64,
    pub found_in: String,
    pub copy: Status,
    pub free: Status,
}
