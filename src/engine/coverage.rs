//! How much of a run's code the rules on launches and threads could see.

use super::Outcome;

#[derive(Clone, Copy, Debug)]
pub struct Coverage {
    /// The places in source that launch a kernel.
    pub launches: usize,
    /// Those whose block and grid are constants or formulas of inputs.
    pub launches_sized: usize,
    pub kernels: usize,
    /// Those of which a block ran to its end, with every barrier and shared access understood.
    /// `None` if no threads were run.
    pub kernels_checked: Option<usize>,
}

impl Outcome {
    pub fn coverage(&self) -> Coverage {
        let places = &self.host.sized;
        let verdicts = self.kernels().filter_map(|kernel| kernel.are_threads_checked);
        Coverage {
            launches: places.len(),
            launches_sized: places.values().filter(|is_sized| **is_sized).count(),
            kernels: self.kernels().count(),
            kernels_checked: verdicts.map(usize::from).reduce(|sum, one| sum + one),
        }
    }
}
