//! Joins the lines of a kernel and its callees, and estimates its spills under other caps.

use std::sync::Arc;

use super::callee::Callee;
use super::estimate::Estimator;
use super::line_table::LineTable;
use super::summary::Summary;
use crate::model::{Kernel, Lines};

/// How many of a kernel's callees have their lines shown with it.
const MAX_CALLEES: usize = 64;

/// Those of a kernel and of the functions that it calls. `position` is its place in the estimator.
pub fn of_kernel(
    summaries: &[Summary],
    root: u32,
    kernel: &Kernel,
    estimator: &Estimator,
    position: usize,
) -> Option<Arc<Lines>> {
    let own = summaries[root as usize].lines.as_deref()?;
    let (mut functions, mut table) = (vec![root], LineTable::default());
    for next in 0..MAX_CALLEES {
        let Some(summary) = functions.get(next).map(|&function| &summaries[function as usize])
        else {
            break;
        };
        let lines = summary.lines.iter().filter(|lines| lines.are_of_source == own.are_of_source);
        // Instructions that are only numbered would be taken for the kernel's own.
        for line in lines
            .flat_map(|lines| &lines.lines)
            .filter(|line| next == 0 || line.spot.offset.is_none())
        {
            table.add(line.clone());
        }
        for call in &summary.calls {
            if let Callee::Function(callee) = call.callee
                && functions.len() < MAX_CALLEES
                && !functions.contains(&callee)
            {
                functions.push(callee);
            }
        }
    }
    let spills_under = |cap: u64| {
        let mut capped = kernel.clone();
        (capped.bounds.max_registers, capped.bounds.min_blocks) = (Some(cap as u32), None);
        estimator.estimate(position, &mut capped);
        (cap, capped.resources.spill_store_bytes)
    };
    let caps = Lines::caps_for(&kernel.resources);
    Some(Arc::new(Lines {
        lines: table.lines,
        spills_under_caps: caps.map(spills_under).collect(),
        peak: own.peak.clone(),
        ..*own
    }))
}
