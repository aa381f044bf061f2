//! What host code does, as far as the rules need to know.

use super::{Kernel, Launch};

/// A launch found in source or in a trace, with all that is known of its kernel.
#[derive(Clone, Debug)]
pub struct LaunchSite {
    pub launch: Launch,
    pub kernel: Kernel,
}

/// What the host machine saw, from source or from a trace.
#[derive(Clone, Debug, Default)]
pub struct HostFacts {
    pub launches: Vec<LaunchSite>,
}
