//! The table of known GPUs.

use std::io::{self, Write};

use serde_json::{Value, json};

use super::style::{Tone, wrapped};
use super::table::{Column, Table};
use super::{View, json, wire};
use crate::target::Device;
use crate::target::limits::MAX_STACK_BYTES;
use crate::text::{grouped, size};

/// The largest frame whose reservation for all resident threads fits the GPU's memory.
fn largest_stack(device: &Device) -> u64 {
    (device.memory_bytes / device.resident_threads().max(1)).min(MAX_STACK_BYTES)
}

pub fn write_table(out: &mut dyn Write, devices: &[Device], view: View) -> io::Result<()> {
    let mut table = Table::new([
        Column::left("device"),
        Column::left("arch"),
        Column::right("SMs"),
        Column::right("memory"),
        Column::right("threads/SM").optional(2),
        Column::right("shared/block"),
        Column::right("stack").optional(1),
    ]);
    for device in devices {
        let limits = device.arch.limits();
        table.row([
            device.name.to_string(),
            device.arch.to_string(),
            grouped(device.sms),
            size(device.memory_bytes),
            grouped(limits.threads_per_sm),
            size(limits.shared_per_block),
            size(largest_stack(device)),
        ]);
    }
    table.write(out, view)?;
    writeln!(out)?;
    let legend = "Shared memory over 48 KiB needs the opt-in. Stack is the most per thread that \
        could be reserved if all memory were free. Name a GPU with `--device`; for one that is \
        not listed, use `--arch`.";
    let lines = wrapped(legend, view.prose_width());
    lines.iter().try_for_each(|line| writeln!(out, "{}", view.paint(Tone::Faint, line)))
}

pub fn write_json(out: &mut dyn Write, devices: &[Device]) -> io::Result<()> {
    write!(out, "{{\"schema\":{},\n\"devices\":", wire::SCHEMA)?;
    json::write_list(out, devices, entry)?;
    writeln!(out, "}}")
}

fn entry(device: &Device) -> Value {
    let limits = device.arch.limits();
    json!({
        "name": device.name,
        "arch": device.arch.to_string(),
        "sms": device.sms,
        "memory_bytes": device.memory_bytes,
        "threads_per_sm": limits.threads_per_sm,
        "blocks_per_sm": limits.blocks_per_sm,
        "shared_bytes_per_sm": limits.shared_per_sm,
        "shared_bytes_per_block": limits.shared_per_block,
        "largest_stack_bytes": largest_stack(device),
    })
}
