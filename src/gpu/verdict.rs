//! Predicts a launch with the rules of `check`, and holds the outcome against that.

use serde::Serialize;

use super::causes::{launch_errors, load_errors, may_fault};
use super::modules::Module;
use super::protocol::{HeapPointer, Observation, Outcome};
use super::{Plan, Trial};
use crate::engine::{self, Facts};
use crate::figure::Figure;
use crate::model::{Diagnostic, Image, Kernel, Status};
use crate::rules::Rule;
use crate::settings::Settings;
use crate::workspace::Files;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stage {
    LoadRefused,
    LaunchRefused,
    /// It launches, and whether it then faults depends on its data.
    MayFault,
    Launches,
}

pub struct Prediction {
    pub stage: Stage,
    /// Any of these would bear it out; the first is the usual one.
    pub errors: Vec<Status>,
    pub rules: Vec<&'static str>,
    /// False if it rests on an estimate.
    pub is_certain: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Agrees,
    /// Neither the prediction nor the kernel is to blame, as for a fault under made-up arguments.
    Inconclusive,
    /// It failed, and no rule says why.
    Unexplained,
    WrongPrediction,
}

type Errors = fn(&Diagnostic) -> &'static [Status];

impl Prediction {
    fn refusal(stage: Stage, findings: &[Diagnostic], errors: Errors) -> Option<Self> {
        let causes: Vec<_> = findings.iter().filter(|found| !errors(found).is_empty()).collect();
        let mut errors: Vec<Status> =
            causes.iter().flat_map(|found| errors(found)).copied().collect();
        if stage == Stage::LaunchRefused {
            // The driver looks at the sizes before it reserves anything.
            errors.sort_by_key(|&status| status != Status::INVALID_VALUE);
        }
        (!causes.is_empty()).then(|| Self {
            stage,
            errors,
            rules: rules_of(causes),
            is_certain: true,
        })
    }

    fn launches(findings: &[Diagnostic]) -> Self {
        let rules = rules_of(findings.iter().filter(|found| may_fault(found)));
        let stage = if rules.is_empty() { Stage::Launches } else { Stage::MayFault };
        Self { stage, errors: Vec::new(), rules, is_certain: stage == Stage::Launches }
    }

    fn is_refusal(&self) -> bool {
        matches!(self.stage, Stage::LoadRefused | Stage::LaunchRefused)
    }
}

fn rules_of<'a>(findings: impl IntoIterator<Item = &'a Diagnostic>) -> Vec<&'static str> {
    let mut rules: Vec<_> = findings.into_iter().map(|found| found.rule).collect();
    rules.sort_unstable();
    rules.dedup();
    rules
}

/// Judges the kernels of one module. The user's levels play no part in a prediction: the GPU does
/// not read the configuration.
pub struct Judge<'a> {
    module: &'a Module,
    settings: &'a Settings,
    files: &'a Files,
    load_faults: Vec<Diagnostic>,
}

impl<'a> Judge<'a> {
    pub fn new(module: &'a Module, settings: &'a Settings, files: &'a Files) -> Self {
        let facts = Facts {
            images: module.alternatives.clone(),
            syntax_errors: module.syntax_errors.clone(),
            ..Facts::default()
        };
        let mut load_faults = engine::judge(facts, &plain(settings), files).diagnostics;
        load_faults.retain(|found| !load_errors(found).is_empty());
        Self { module, settings, files, load_faults }
    }

    pub fn trial(&self, kernel: &Kernel, plan: Plan, observation: Observation) -> Trial {
        let findings = |kernel: Kernel| self.findings(kernel, &plan, observation.free_bytes);
        let expected = findings(kernel.clone());
        let prediction = Prediction::refusal(Stage::LoadRefused, &self.load_faults, load_errors)
            .or_else(|| Prediction::refusal(Stage::LaunchRefused, &expected, launch_errors))
            .or_else(|| {
                let guessed = findings(with_guesses_taken(kernel));
                let likely = Prediction::refusal(Stage::LaunchRefused, &guessed, launch_errors)?;
                Some(Prediction { is_certain: false, ..likely })
            })
            .unwrap_or_else(|| Prediction::launches(&expected));
        let mut actual = kernel.clone();
        observation.attributes.apply(&mut actual);
        let diagnostics = self.explanation(findings(actual), &plan, &observation);
        let verdict = verdict(&prediction, &observation.outcome, &plan, !diagnostics.is_empty());
        Trial { kernel: kernel.clone(), plan, prediction, observation, verdict, diagnostics }
    }

    fn findings(&self, kernel: Kernel, plan: &Plan, free_bytes: Option<u64>) -> Vec<Diagnostic> {
        let mut settings = plain(self.settings);
        settings.rules.launch = plan.launch();
        for device in &mut settings.rules.targets.devices {
            device.free_bytes = free_bytes.or(device.free_bytes);
        }
        let image = Image { kernels: vec![kernel], ..self.module.image.clone() };
        let facts = Facts { images: vec![image], ..Facts::default() };
        engine::judge(facts, &settings, self.files).diagnostics
    }

    /// The findings that account for what was seen.
    fn explanation(
        &self,
        mut findings: Vec<Diagnostic>,
        plan: &Plan,
        seen: &Observation,
    ) -> Vec<Diagnostic> {
        match (&seen.outcome, &seen.heap_pointer) {
            (Outcome::LoadRefused { .. }, _) => return self.load_faults.clone(),
            (Outcome::LaunchRefused { code }, _)
                if findings.iter().any(|found| launch_errors(found).contains(code)) =>
            {
                findings.retain(|found| !launch_errors(found).is_empty());
                return findings;
            }
            (Outcome::SetupRefused { call, .. }, _) if call == "cuFuncSetAttribute" => {
                findings.retain(|found| found.rule == "shared-memory-limit");
                return findings;
            }
            (Outcome::Faulted { .. }, _) if plan.has_given_arguments => {
                findings.retain(may_fault);
                return findings;
            }
            (_, Some(pointer)) => return self.confirmed_escapes(findings, pointer),
            _ => {}
        }
        Vec::new()
    }

    /// An escape is no failure of the launch, so here the user's level for it holds.
    fn confirmed_escapes(
        &self,
        findings: Vec<Diagnostic>,
        pointer: &HeapPointer,
    ) -> Vec<Diagnostic> {
        let options = &self.settings.rules;
        let rule = Rule::named("device-heap-escape").filter(|rule| options.is_enabled(rule));
        let Some(rule) = rule.filter(|_| pointer.copy != Status::SUCCESS) else {
            return Vec::new();
        };
        let confirmed = |found: Diagnostic| Diagnostic {
            severity: options.severity(rule, found.severity),
            help: Some(format!(
                "Confirmed: the kernel left {:#x} in {}; cuMemcpyDtoH of it gave {}, and cuMemFree {}. {}",
                pointer.address,
                pointer.found_in,
                pointer.copy.driver_name(),
                pointer.free.driver_name(),
                found.help.as_deref().unwrap_or_default(),
            )),
            ..found
        };
        findings.into_iter().filter(|found| found.rule == rule.name).map(confirmed).collect()
    }
}

/// The default settings, on the same GPU.
fn plain(settings: &Settings) -> Settings {
    let mut plain = Settings::default();
    plain.rules.targets = settings.rules.targets.clone();
    plain
}

/// The kernel as it is if every estimate is right.
fn with_guesses_taken(kernel: &Kernel) -> Kernel {
    let mut kernel = kernel.clone();
    let resources = &mut kernel.resources;
    for figure in
        [&mut resources.registers, &mut resources.stack_bytes, &mut resources.shared_bytes]
    {
        *figure = figure.guess().map_or(*figure, |guess| Figure::exact(guess, figure.origin()));
    }
    kernel
}

fn verdict(prediction: &Prediction, outcome: &Outcome, plan: &Plan, is_explained: bool) -> Verdict {
    let refusal = |stage, code| match prediction.stage == stage && prediction.errors.contains(code)
    {
        true if is_explained => Verdict::Agrees,
        _ if is_explained || prediction.is_refusal() => Verdict::WrongPrediction,
        _ => Verdict::Unexplained,
    };
    match outcome {
        // Code that has yet to be linked cannot be loaded alone.
        Outcome::LoadRefused { log, .. } if !is_explained && log.contains("Unresolved extern") => {
            Verdict::Inconclusive
        }
        Outcome::LoadRefused { code, .. } => refusal(Stage::LoadRefused, code),
        Outcome::LaunchRefused { code } => refusal(Stage::LaunchRefused, code),
        Outcome::SetupRefused { code, .. } if is_explained => refusal(Stage::LaunchRefused, code),
        Outcome::SetupRefused { call, .. } if call == "cuMemAlloc" && !plan.has_given_arguments => {
            Verdict::Inconclusive
        }
        Outcome::SetupRefused { .. } | Outcome::LoadTimedOut | Outcome::Crashed => {
            Verdict::Unexplained
        }
        _ if prediction.is_refusal() => Verdict::WrongPrediction,
        Outcome::Completed => Verdict::Agrees,
        _ if !plan.has_given_arguments => Verdict::Inconclusive,
        _ if is_explained => Verdict::Agrees,
        _ => Verdict::Unexplained,
    }
}
