//! From what the driver said of a kernel and its launch to the model that the rules judge.

use super::event::{self, Function};
use crate::model::{Extent, Kernel, Launch, Setting};
use crate::source::Location;
use crate::target::Arch;
use crate::target::limits::{DEFAULT_SHARED_BYTES, DEFAULT_STACK_BYTES};

/// Adds the driver's evidence to a record, which may know nothing yet.
pub fn completed(mut kernel: Kernel, function: &Function, arch: Option<Arch>) -> Kernel {
    kernel.arch = arch.or(kernel.arch);
    function.attributes.apply(&mut kernel);
    // A largest block that registers do not account for comes from launch bounds.
    let by_registers = kernel.largest_block().guess();
    if let Some(most) = function.attributes.max_threads.filter(|&most| Some(most) < by_registers) {
        kernel.bounds.max_threads = Some([most as u32, 1, 1]);
    }
    if let (Some(x @ 1..), Some(y), Some(z)) =
        (function.cluster_x, function.cluster_y, function.cluster_z)
    {
        kernel.bounds.cluster = Some([x, y.max(1), z.max(1)]);
    }
    kernel
}

pub fn launch(traced: &event::Launch, location: &Location) -> Launch {
    let function = &traced.kernel;
    let default_shared =
        function.attributes.shared_bytes.and_then(|fixed| DEFAULT_SHARED_BYTES.checked_sub(fixed));
    Launch {
        grid: traced.grid.map(Extent::known),
        block: traced.block.map(Extent::known),
        cluster: traced.cluster.map(|cluster| cluster.map(Extent::known)),
        dynamic_shared: Extent::known(traced.shared),
        shared_opt_in: setting(function.max_dynamic_shared, default_shared),
        large_cluster_opt_in: setting(function.large_cluster, Some(0)),
        stack_limit: setting(traced.stack_limit, Some(DEFAULT_STACK_BYTES)),
        location: Some(location.clone()),
        ..Launch::default()
    }
}

fn setting(value: Option<u64>, default: Option<u64>) -> Setting {
    match value {
        None => Setting::Unknown,
        _ if value == default => Setting::Unset,
        Some(value) => Setting::Set(value),
    }
}
