//! Calls and launches whose errors nothing looks at.

use super::{Findings, Watch};
use crate::cpp::eval::{Evaluator, Event};
use crate::model::host::{Fault, FaultKind};

const MAX_PENDING: usize = 1_000;

#[derive(Default)]
pub struct Results {
    /// Those whose errors a later `cudaGetLastError` may still collect.
    pending: Vec<Fault>,
    /// The `<<<>>>` that is being made.
    is_launching: bool,
}

impl Results {
    pub fn observe<'p>(
        &mut self,
        event: &Event<'_, 'p>,
        evaluator: &Evaluator<'_, 'p>,
        watch: &mut Watch<'_, 'p>,
    ) {
        let ignored = |name: &str, is_launch| {
            Fault::new(
                &evaluator.call_named(name, evaluator.frame().at),
                FaultKind::ResultIgnored { is_launch },
            )
        };
        match *event {
            _ if evaluator.thread.is_some() => {}
            Event::ApiCall { name: "<<<>>>", .. } => self.is_launching = true,
            Event::ApiCall { collects: true, is_discarded: false, .. } => self.pending.clear(),
            _ if self.pending.len() >= MAX_PENDING => {}
            Event::Launch(launched) if std::mem::take(&mut self.is_launching) => {
                self.pending.push(ignored(&launched.call.name, true))
            }
            Event::ApiCall { name, is_discarded: true, collects: false }
                if !evaluator.frame().is_library =>
            {
                // The driver API keeps no last error that a later call could collect.
                if name.starts_with("cuda") {
                    self.pending.push(ignored(name, false))
                } else {
                    watch.findings.add_fault(ignored(name, false))
                }
            }
            _ => {}
        }
    }

    pub fn finish(self, findings: &mut Findings) {
        self.pending.into_iter().for_each(|fault| findings.add_fault(fault));
    }
}
