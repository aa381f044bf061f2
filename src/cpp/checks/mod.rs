//! The checks on source. Each watches the evaluator's events, and keeps its own state.

mod alignment;
mod bounds;
mod deallocators;
pub mod extension;
mod findings;
mod heap;
mod launches;
mod leaks;
mod members;
mod outputs;
mod overflow;
mod overruns;
mod pointers;
mod results;
mod sizes;
mod streams;
mod surplus;
mod threads;
mod thresholds;
mod watch;
mod witness;

pub use deallocators::Deallocators;
pub use findings::{Findings, Gap, key_of, list_unfinished_calls};
pub use members::Members;
pub use watch::Retry;

use super::eval::{Evaluator, Event, Observer, Start};
use watch::{Reach, Running, Watch};

/// Searches for a witness that one check makes in one run of a kernel.
const MAX_SEARCHES: usize = 48;

/// All the checks of one run.
pub struct Checks<'f, 'p> {
    watch: Watch<'f, 'p>,
    alignment: alignment::Alignment,
    bounds: bounds::Bounds,
    extension: extension::Extension,
    heap: heap::Heap,
    launches: launches::Launches,
    leaks: leaks::Leaks<'p>,
    outputs: outputs::Outputs,
    overflow: overflow::Overflow<'p>,
    pointers: pointers::Pointers,
    results: results::Results,
    sizes: sizes::Sizes<'p>,
    streams: streams::Streams,
}

impl<'f, 'p> Checks<'f, 'p> {
    pub fn new(findings: &'f mut Findings, start: Start) -> Self {
        Self {
            watch: Watch { findings, start, launch: None, retries: Vec::new() },
            alignment: Default::default(),
            bounds: Default::default(),
            extension: Default::default(),
            heap: Default::default(),
            launches: Default::default(),
            leaks: Default::default(),
            outputs: Default::default(),
            overflow: Default::default(),
            pointers: Default::default(),
            results: Default::default(),
            sizes: Default::default(),
            streams: Default::default(),
        }
    }

    /// Reports what had to wait for the end of the run.
    pub fn finish(mut self) -> Vec<Retry<'p>> {
        self.pointers.finish(self.watch.findings);
        self.results.finish(self.watch.findings);
        self.launches.finish(&mut self.watch);
        self.watch.findings.conduct.extend(self.extension.finish());
        self.watch.retries
    }
}

impl<'p> Observer<'p> for Checks<'_, 'p> {
    fn observe(&mut self, event: &Event<'_, 'p>, evaluator: &mut Evaluator<'_, 'p>) {
        let watch = &mut self.watch;
        if let (Event::Launch(launched), None) = (event, &evaluator.thread) {
            watch.launch = Some(Running::of(launched, evaluator));
        }
        watch.findings.observe(event, evaluator);
        watch.findings.members.observe(event, evaluator);
        watch.findings.deallocators.observe(event, evaluator);
        self.heap.observe(event, evaluator, watch);
        self.pointers.observe(event, evaluator, watch, &self.heap);
        self.alignment.observe(event, evaluator, watch);
        self.bounds.observe(event, evaluator, watch);
        self.overflow.observe(event, evaluator, watch);
        self.sizes.observe(event, evaluator, watch);
        self.outputs.observe(event, evaluator, watch);
        self.streams.observe(event, evaluator, watch);
        self.extension.observe(event, evaluator);
        self.launches.observe(event, evaluator, watch);
        self.leaks.observe(event, evaluator, watch);
        self.results.observe(event, evaluator, watch);
        if let (Event::KernelEnd(_), None) = (event, &evaluator.thread) {
            watch.launch = None;
        }
    }
}
