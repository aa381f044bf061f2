//! What a rule is given, and where its findings go.

use super::{Options, Rule};
use crate::model::{Code, Diagnostic, Image, Kernel};
use crate::target::{Device, PtxVersion};

pub struct Context<'a> {
    pub options: &'a Options,
    /// The named GPUs that would run the kernel in hand; all of them if there is no kernel.
    pub devices: &'a [&'a Device],
    /// The image that holds the kernel in hand, if one is in view.
    pub image: Option<&'a Image>,
    kernel: Option<&'a Kernel>,
    found: Vec<Diagnostic>,
}

impl<'a> Context<'a> {
    pub fn new(options: &'a Options, devices: &'a [&'a Device]) -> Self {
        Self { options, devices, image: None, kernel: None, found: Vec::new() }
    }

    pub fn about(self, kernel: &'a Kernel, image: Option<&'a Image>) -> Self {
        Self { kernel: Some(kernel), image, ..self }
    }

    /// The version of the PTX in hand.
    pub fn ptx_version(&self) -> Option<PtxVersion> {
        match &self.image?.code {
            Code::Ptx(version) => version.as_ref().map(|(version, _)| *version),
            _ => None,
        }
    }

    pub fn report(&mut self, diagnostic: Diagnostic) {
        self.found.push(diagnostic);
    }

    /// Calls `apply` for each enabled rule, and returns the findings at their final severity.
    pub fn run(mut self, apply: impl Fn(&Rule, &mut Self)) -> Vec<Diagnostic> {
        for rule in Rule::all().filter(|rule| self.options.is_enabled(rule)) {
            let start = self.found.len();
            apply(rule, &mut self);
            for diagnostic in &mut self.found[start..] {
                diagnostic.rule = rule.name;
                diagnostic.severity = self.options.severity(rule, diagnostic.severity);
                if let Some(kernel) = self.kernel {
                    diagnostic.kernel = Some(kernel.name.clone());
                    diagnostic.image.clone_from(&kernel.image);
                    diagnostic.archs.extend(kernel.arch);
                }
            }
        }
        self.found
    }
}
