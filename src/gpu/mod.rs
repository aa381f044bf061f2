//! `ptxlint verify`: launches kernels on a real GPU and holds the predictions against it.

pub mod causes;
mod driver;
mod modules;
mod plan;
pub mod protocol;
mod supervisor;
mod verdict;
mod worker;

use std::path::PathBuf;

pub use plan::Plan;
pub use supervisor::{Supervisor, TimeLimits};
pub use verdict::{Prediction, Stage, Verdict};
pub use worker::serve;

use crate::figure::Figure;
use crate::model::{Diagnostic, Gravity, Kernel, Unchecked};
use crate::settings::Settings;
use crate::target::limits::DEFAULT_STACK_BYTES;
use crate::target::{Occupancy, Targets};
use crate::workspace::{Files, Progress};
use modules::Module;
use protocol::{Attempt, Card, Observation};

/// A real GPU, or the record of one.
pub trait Gpu {
    fn card(&self) -> &Card;

    /// The image of the kernels that follow.
    fn load(&mut self, image: Vec<u8>);

    /// An error ends the run: the GPU can no longer be used.
    fn attempt(&mut self, kernel: &Kernel, attempt: &Attempt) -> Result<Observation, String>;
}

/// One kernel's launch, as predicted and as it went.
pub struct Trial {
    /// As the analysis sees it.
    pub kernel: Kernel,
    pub plan: Plan,
    pub prediction: Prediction,
    pub observation: Observation,
    pub verdict: Verdict,
    /// Why it failed, by the driver's own figures.
    pub diagnostics: Vec<Diagnostic>,
}

pub struct Verification {
    pub card: Card,
    pub trials: Vec<Trial>,
    pub unchecked: Vec<Unchecked>,
}

pub fn verify(
    paths: &[PathBuf],
    mut settings: Settings,
    files: &Files,
    gpu: &mut dyn Gpu,
    progress: Progress,
) -> Verification {
    let card = gpu.card().clone();
    settings.rules.targets =
        Targets { archs: Vec::new(), devices: vec![card.device()], driver: card.branch() };
    // It tells which parameters are pointers.
    settings.detail = true;
    let (inputs, unchecked) = modules::find(paths, &settings, files);
    let total = inputs.iter().flat_map(|input| &input.modules).map(|m| m.kernels.len()).sum();
    let mut verification = Verification { card, trials: Vec::new(), unchecked };
    let mut lost: Option<String> = None;
    for input in &inputs {
        let images = match &lost {
            None => input.images(&settings, files),
            Some(reason) => Err(reason.clone()),
        };
        let tried = images.and_then(|images| {
            input.modules.iter().zip(images).try_for_each(|(module, image)| {
                gpu.load(image);
                let report = |done| progress(done, total);
                try_module(module, &settings, files, gpu, &mut verification, &report)
                    .inspect_err(|reason| lost = Some(reason.clone()))
            })
        });
        if let Err(reason) = tried {
            verification.unchecked.push(Unchecked::new(&input.entry.name, Gravity::Failed, reason));
        }
    }
    verification
}

fn try_module(
    module: &Module,
    settings: &Settings,
    files: &Files,
    gpu: &mut dyn Gpu,
    verification: &mut Verification,
    progress: &dyn Fn(usize),
) -> Result<(), String> {
    let judge = verdict::Judge::new(module, settings, files);
    for kernel in &module.kernels {
        progress(verification.trials.len());
        match Plan::new(kernel, module.params_of(kernel), settings) {
            Ok(plan) => {
                let observation = gpu.attempt(kernel, &plan.attempt)?;
                verification.trials.push(judge.trial(kernel, plan, observation));
            }
            Err(reason) => verification.unchecked.push(Unchecked {
                image: kernel.image.clone(),
                ..Unchecked::new(&kernel.location.file, Gravity::Failed, reason)
            }),
        }
    }
    Ok(())
}

impl Trial {
    /// Whether something went wrong that was not down to made-up arguments.
    pub fn has_failed(&self) -> bool {
        self.observation.outcome != protocol::Outcome::Completed
            && self.verdict != Verdict::Inconclusive
    }

    /// The resident blocks per SM that the analysis expects of this launch.
    pub fn estimated_occupancy(&self) -> Option<Occupancy> {
        self.kernel.occupancy(Some(self.plan.attempt.threads()), self.plan.attempt.shared)
    }

    /// What the launch should take beyond the stack that the context already holds.
    pub fn estimated_reservation(&self, card: &Card) -> Figure {
        let held = self.plan.attempt.stack_limit.unwrap_or(DEFAULT_STACK_BYTES);
        let beyond = self.kernel.resources.stack_bytes.map(|stack| stack.saturating_sub(held));
        beyond.times(card.sms.saturating_mul(card.threads_per_sm))
    }
}
