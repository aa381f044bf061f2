//! What a run is asked for, and what its user has said of the code.

use super::effort::IsAbandoned;
use crate::model::{InputRanges, Kernel, ThreadChecks};

#[derive(Clone, Copy)]
pub struct Request<'r> {
    /// Those of the block machine that some rule needs.
    pub checks: ThreadChecks,
    pub inputs: &'r InputRanges,
    /// For a kernel that the source does not launch.
    pub launch_of: &'r (dyn Fn(&Kernel) -> StatedLaunch + Sync),
    pub is_abandoned: IsAbandoned<'r>,
    /// Included code is run only as far as the files' own code leads to it.
    pub starts_in_own_code: bool,
}

#[derive(Default)]
pub struct StatedLaunch {
    pub grid: Option<[u64; 3]>,
    pub block: Option<[u64; 3]>,
    pub shared: Option<u64>,
    pub arguments: Vec<StatedArgument>,
}

pub enum StatedArgument {
    Integer(i64),
    Buffer { bytes: u64 },
    Other,
}
