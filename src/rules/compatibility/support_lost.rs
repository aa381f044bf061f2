//! A library does not run where its `[[library]]` section says that it must.

use globset::GlobMatcher;

use super::gpu::Gpu;
use super::support::{Library, Runs, Support};
use crate::model::{Diagnostic, Image, Severity};
use crate::rules::{Context, Rule, rule};
use crate::source::Location;
use crate::target::Targets;

pub const RULE: Rule = Rule { images: Some(check), ..rule!("support-lost") };

/// A `[[library]]` section.
#[derive(Clone, Debug)]
pub struct Requirement {
    pub name: String,
    pub glob: GlobMatcher,
    /// Where its name stands.
    pub location: Location,
    pub targets: Targets,
    /// It must have cubins, so that the driver compiles nothing.
    pub is_native: bool,
    /// The libraries that match are alternatives, of which one must run on each GPU.
    pub is_any_enough: bool,
}

impl Requirement {
    /// The name of a wheel stands for all its libraries.
    pub fn matches(&self, file: &str, member: Option<&str>) -> bool {
        self.glob.is_match(file) || member.is_some_and(|member| self.glob.is_match(member))
    }

    /// The finding for a run that has all that is shipped, and no such library.
    pub fn unmatched(&self) -> Diagnostic {
        let message = format!("no library with device code matches `{}`", self.name);
        Diagnostic::new(Severity::Error, &self.location, message)
            .help("Build it again, or correct the name. `ptxlint support` lists the libraries.")
            .subject(&self.name)
    }

    fn is_met_by(&self, support: &Support) -> bool {
        support.runs >= if self.is_native { Runs::Cubin } else { Runs::Ptx }
    }
}

fn check(images: &[Image], context: &mut Context) {
    let options = context.options;
    if options.libraries.is_empty() {
        return;
    }
    let libraries = Library::all(images);
    for required in &options.libraries {
        let matching: Vec<&Library> =
            libraries.iter().filter(|it| required.matches(it.file, it.member)).collect();
        let driver = required.targets.driver.or(options.targets.driver);
        for gpu in Gpu::all(&required.targets) {
            let mut short: Vec<(&Library, Support)> =
                matching.iter().map(|&it| (it, it.support_on(&gpu, driver))).collect();
            short.retain(|(_, support)| !required.is_met_by(support));
            if !required.is_any_enough {
                for (library, support) in &short {
                    context.report(finding(required, library, &gpu, support));
                }
            } else if short.len() == matching.len()
                && let Some((library, support)) = short
                    .iter()
                    .max_by_key(|(_, it)| (it.runs, it.min_driver.map(std::cmp::Reverse)))
            {
                let mut found = finding(required, library, &gpu, support);
                if short.len() > 1 {
                    found.message += &format!(" (the best of {} that match)", short.len());
                }
                context.report(found);
            }
        }
    }
}

fn finding(required: &Requirement, library: &Library, gpu: &Gpu, support: &Support) -> Diagnostic {
    let name = library.member.map_or("it".to_owned(), |member| format!("`{member}`"));
    let how = match support.runs {
        Runs::Ptx => " from cubins",
        Runs::Partly => " in full",
        _ => "",
    };
    let reason = support.reason.as_deref().unwrap_or_default();
    let message = format!("{name} must run on {gpu}{how}, but {reason}");
    let fix = match (support.runs, support.min_driver) {
        (Runs::No, Some(_)) => "Build it with the driver's own release of CUDA".to_owned(),
        _ => format!("Add {} to its build", gpu.gencode()),
    };
    let help = format!("{fix}. If that GPU is dropped on purpose, take it out of the section.");
    let found = Diagnostic::new(Severity::Error, &Location::whole(library.file.clone()), message)
        .related(&required.location, "required here")
        .help(help)
        .subject(gpu.arch.to_string());
    Diagnostic { image: library.member.map(Into::into), archs: vec![gpu.arch], ..found }
}
