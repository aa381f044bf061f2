//! The launch that flags and the configuration give a kernel, as its threads are to be run with it.

use crate::device::{Field, FieldValue, GivenLaunch};
use crate::model::{Bounds, Input, Kernel, volume};
use crate::ptx::Function;
use crate::settings::{Argument, Number, Settings};
use crate::source::Location;
use crate::target::limits::MAX_BLOCK;

/// `None` for a kernel that `--kernel` leaves out, or whose launch cannot happen as it is given.
pub fn of(settings: &Settings, function: &Function, file: &Location) -> Option<GivenLaunch> {
    let kernel = Kernel::new(function.name.into(), file.clone(), Input::Ptx, None);
    if !settings.selects(&kernel) {
        return None;
    }
    let given = settings.rules.launch_of(&kernel);
    let mut launch = GivenLaunch { dynamic_shared: given.shared, ..GivenLaunch::default() };
    if let Some(block) = given.block {
        launch.block = Some(extents(block).filter(|&block| admits(&function.bounds, block))?);
    }
    if let Some(grid) = given.grid.filter(|_| !function.bounds.grid_counts_clusters) {
        launch.grid = Some(extents(grid)?);
    }
    if let Some(arguments) = settings.trial_of(&kernel).args {
        if arguments.len() != function.params.len() {
            return None;
        }
        let lay_out = |(argument, parameter): (&Argument, &crate::ptx::Variable)| {
            let mut fields = Vec::new();
            add_fields(&mut fields, argument, 0, u32::try_from(parameter.bytes).ok()?)?;
            Some(fields)
        };
        launch.arguments =
            Some(arguments.iter().zip(&function.params).map(lay_out).collect::<Option<_>>()?);
    }
    Some(launch)
}

/// A block that cannot launch is another rule's.
pub fn admits(bounds: &Bounds, block: [u32; 3]) -> bool {
    block.into_iter().zip(MAX_BLOCK).all(|(extent, most)| u64::from(extent) <= most)
        && bounds.thread_limit().is_none_or(|limit| volume(block) <= limit)
        && bounds.required_threads.is_none_or(|required| required == block)
}

pub fn extents(given: [u64; 3]) -> Option<[u32; 3]> {
    let [x, y, z] = given.map(|extent| u32::try_from(extent).ok().filter(|&extent| extent > 0));
    Some([x?, y?, z?])
}

/// `None` if the argument does not fit its bytes.
fn add_fields(fields: &mut Vec<Field>, argument: &Argument, offset: u32, bytes: u32) -> Option<()> {
    let value = match (argument, bytes) {
        (Argument::Number(Number::Integer(number)), 1..=8) => FieldValue::Bits(*number),
        (Argument::Number(Number::Float(number)), 4) => {
            FieldValue::Bits((*number as f32).to_bits().cast_signed().into())
        }
        (Argument::Number(Number::Float(number)), 8) => {
            FieldValue::Bits(number.to_bits().cast_signed())
        }
        (Argument::Buffer { buffer, .. }, 8) => FieldValue::Buffer(*buffer),
        (Argument::Struct { fields: members }, _) => {
            return members.iter().try_for_each(|member| {
                let usual = if matches!(member.value, Argument::Buffer { .. }) { 8 } else { 4 };
                let size = member.size.unwrap_or(usual);
                bytes.checked_sub(member.offset)?.checked_sub(size)?;
                add_fields(fields, &member.value, offset + member.offset, size)
            });
        }
        _ => return None,
    };
    fields.push(Field { offset, bytes, value });
    Some(())
}
