//! The words for what an access costs and for its remedy, in findings and in `annotate`.

use crate::model::{AccessCost, AccessKind, Change, Traffic};
use crate::rules::threads::region_name;
use crate::text::counted;

/// `4` or `4.5`.
pub fn average(value: f64) -> String {
    format!("{value:.1}").trim_end_matches(".0").to_owned()
}

/// `32 wavefronts where 1 would do`.
pub fn against_ideal(kind: AccessKind, traffic: &Traffic) -> String {
    let Some([cost, ideal]) = traffic.average().map(|both| both.map(average)) else {
        return format!("an unknown number of {}s", kind.unit());
    };
    let about = if traffic.is_estimate { "an estimated " } else { "" };
    format!("{about}{cost} {}s where {ideal} would do", kind.unit())
}

/// The other fields of a small structure come with the same sectors, which the cache then serves.
pub(super) fn is_worth_a_warning(access: &AccessCost) -> bool {
    !access.remedy.is_some_and(|remedy| matches!(remedy.change, Change::SplitFields { .. }))
}

/// A sentence with the change, and what it does to the cost.
pub fn remedy(access: &AccessCost) -> Option<String> {
    let (remedy, region) = (access.remedy?, region_name(&access.region));
    let change = match remedy.change {
        Change::PadRows { row, pad, element } if element <= 8 => format!(
            "Pad each row of {region} from {} to {} elements of {}",
            row / element,
            (row + pad) / element,
            counted(element.into(), "byte")
        ),
        Change::PadRows { row, pad, .. } => format!("Pad each row of {region} from {row} to {} bytes", row + pad),
        Change::Skew { run, pad, element } => {
            let times = if pad == element { String::new() } else { format!(" * {}", pad / element) };
            format!(
                "Give neighbouring threads neighbouring elements, or index {region} as `i + i / {}{times}`",
                run / element
            )
        }
        Change::SwapAxes => "Exchange the roles of x and y, so that `threadIdx.x` runs along the last index".into(),
        Change::Tile => "Pass the data through a tile of shared memory, so that `threadIdx.x` runs along the last \
                         index both where it is read and where it is written"
            .into(),
        Change::ShareRows => "Each thread walks along a stretch of its own. Let the lanes of a warp take neighbouring \
                              elements and step by their number, or transpose the data"
            .into(),
        Change::SplitFields { stride } => format!(
            "Neighbouring threads are {stride} bytes apart. Keep each field in an array of its own, or move the \
             whole structure with vector accesses"
        ),
    };
    Some(format!(
        "{change}: {} become {}.",
        counted(remedy.before.into(), access.kind.unit()),
        remedy.after
    ))
}
