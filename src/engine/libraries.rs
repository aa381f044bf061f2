//! The `[[library]]` sections that no input matches.
//!
//! A library that is gone has lost its GPUs too, but only a run that sees all that is shipped can
//! tell that it is gone.

use super::Facts;
use crate::model::{Diagnostic, Gravity, Image, Unchecked};
use crate::rules::Context;
use crate::rules::compatibility::support_lost::{self, Requirement};
use crate::settings::Settings;

#[derive(Default)]
pub struct Missing {
    pub findings: Vec<Diagnostic>,
    pub unjudged: Vec<Unchecked>,
}

pub fn missing(facts: &Facts, settings: &Settings) -> Missing {
    let (options, mut missing) = (&settings.rules, Missing::default());
    if !options.can_fire(&support_lost::RULE) || facts.files == 0 {
        return missing;
    }
    let is_shipped = |image: &Image| {
        image.member().is_some() || (settings.covers_project && image.packing.host.is_some())
    };
    let sees_all = facts.images.iter().any(is_shipped);
    let is_matched = |required: &Requirement| {
        let mut bundles = facts.images.chunk_by(Image::is_alternative_to);
        bundles.any(|bundle| required.matches(&bundle[0].location.file, bundle[0].member()))
    };
    let is_excluded = |required: &Requirement| {
        facts.excluded.iter().any(|(file, members)| {
            members.iter().any(|member| required.matches(file, Some(member)))
        })
    };
    for required in options.libraries.iter().filter(|required| !is_matched(required)) {
        if sees_all && !is_excluded(required) {
            missing.findings.extend(Context::new(options, &[]).run(|rule, context| {
                if rule.name == support_lost::RULE.name {
                    context.report(required.unmatched());
                }
            }));
        } else {
            let reason = format!("no library of the inputs is held to `{}`", required.name);
            let file = &required.location.file;
            missing.unjudged.push(Unchecked::new(file, Gravity::Unjudged, reason));
        }
    }
    missing
}
