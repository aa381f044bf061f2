//! What each line of a kernel costs, for `annotate`, the HTML report and editors.

use std::sync::Arc;

use super::{AccessKind, Resources};
use crate::figure::Figure;
use crate::source::Location;

/// Which kernels get their [`Lines`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum LineScope {
    #[default]
    None,
    /// Those with line information.
    Source,
    /// The others too, with a line for each instruction.
    AnyCode,
}

#[derive(Clone, Debug, Default)]
pub struct Lines {
    /// In the order in which the code first comes to them.
    pub lines: Vec<Line>,
    /// They are lines of the user's source, and not the instructions themselves.
    pub are_of_source: bool,
    /// They were counted in PTX, which ptxas has yet to rewrite.
    pub are_estimates: bool,
    pub peak: Option<Peak>,
    /// The bytes that would be spilled under each cap on registers.
    pub spills_under_caps: Vec<(u64, Figure)>,
}

/// A line of source or of PTX, or an instruction in a binary.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Spot {
    pub location: Location,
    /// Of a machine instruction that has no line.
    pub offset: Option<u32>,
}

#[derive(Clone, Debug)]
pub struct Line {
    pub spot: Spot,
    /// What the instruction is, if there is no text to quote.
    pub text: Option<Arc<str>>,
    pub instructions: u32,
    /// The most that are live at one of them.
    pub registers: Option<u32>,
    pub spills: Option<Spills>,
    pub loop_depth: u32,
    pub accesses: Vec<AccessKind>,
}

/// Counts of instructions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Spills {
    pub stores: u32,
    pub loads: u32,
    /// Of the deepest.
    pub loop_depth: u32,
}

impl Spills {
    pub fn count(self) -> u32 {
        self.stores + self.loads
    }

    pub fn add(&mut self, other: Self) {
        self.stores += other.stores;
        self.loads += other.loads;
        self.loop_depth = self.loop_depth.max(other.loop_depth);
    }
}

/// Where the most registers are live.
#[derive(Clone, Debug)]
pub struct Peak {
    pub spot: Spot,
    pub registers: u32,
    /// The lines that last wrote them, with how many each; the most first.
    pub values: Vec<(Spot, u32)>,
}

impl Lines {
    /// The caps at which the warps of an SM change: as far down as is worth trying, and for a kernel
    /// that spills also up.
    pub fn caps_for(resources: &Resources) -> impl Iterator<Item = u64> + use<> {
        const CAPS: [u64; 11] = [255, 168, 128, 96, 80, 72, 64, 56, 48, 40, 32];
        let registers = resources.registers.guess_or_least();
        let spills = resources.spill_store_bytes.guess_or_least() > 0;
        CAPS.into_iter().filter(move |&cap| {
            if cap < registers { 5 * cap >= 2 * registers } else { spills && cap > registers }
        })
    }

    pub fn locations_mut(&mut self) -> impl Iterator<Item = &mut Location> {
        let peak = self
            .peak
            .iter_mut()
            .flat_map(|peak| peak.values.iter_mut().map(|(spot, _)| spot).chain([&mut peak.spot]));
        self.lines.iter_mut().map(|line| &mut line.spot).chain(peak).map(|spot| &mut spot.location)
    }
}
