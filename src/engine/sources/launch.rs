//! The launch that flags and the configuration give a kernel in source.

use crate::cpp::{StatedArgument, StatedLaunch};
use crate::engine::ptx::launch::{admits, extents};
use crate::model::Kernel;
use crate::settings::{Argument, Number, Settings};

pub fn of(settings: &Settings, kernel: &Kernel) -> StatedLaunch {
    let given = settings.rules.launch_of(kernel);
    let can_launch =
        |block: &[u64; 3]| extents(*block).is_some_and(|it| admits(&kernel.bounds, it));
    if given.block.is_some_and(|block| !can_launch(&block)) {
        return StatedLaunch::default();
    }
    let arguments = settings.trial_of(kernel).args.unwrap_or_default();
    let arguments = arguments.iter().map(|argument| match *argument {
        Argument::Number(Number::Integer(number)) => StatedArgument::Integer(number),
        Argument::Buffer { buffer, .. } => StatedArgument::Buffer { bytes: buffer },
        _ => StatedArgument::Other,
    });
    StatedLaunch {
        grid: given.grid.filter(|grid| extents(*grid).is_some()),
        block: given.block,
        shared: given.shared,
        arguments: arguments.collect(),
    }
}
