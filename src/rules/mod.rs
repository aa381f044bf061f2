//! The rules: one file each, judging the model and never asking where its evidence came from.

pub mod accesses;
pub mod compatibility;
mod context;
mod host;
mod kernel;
mod launch;
mod options;
pub mod policy;
pub mod script;
mod threads;

pub use context::Context;
pub use kernel::{LOW_OCCUPANCY, spill_words, step_words};
pub use options::*;

use crate::model::host::HostFacts;
use crate::model::{Diagnostic, Image, Kernel, Launch, Status, SyntaxError, Unchecked};

/// A rule and the parts of the model that it looks at. Make one with `Rule { .., ..rule!(..) }`.
pub struct Rule {
    pub name: &'static str,
    /// `rules/NAME/README.md`.
    pub page: &'static str,
    /// Off until it is given a level.
    pub opt_in: bool,
    /// What the driver answers when it loads a module, or launches a kernel, that has one of its errors.
    pub load_errors: fn(&Diagnostic) -> &'static [Status],
    pub launch_errors: &'static [Status],
    /// A kernel that has one of its findings may fault while it runs.
    pub may_fault: bool,
    pub syntax: Option<fn(&SyntaxError, &mut Context)>,
    pub unchecked: Option<fn(&Unchecked, &mut Context)>,
    /// Images that are alternatives to each other.
    pub bundle: Option<fn(&[Image], &mut Context)>,
    /// All the images of the run.
    pub images: Option<fn(&[Image], &mut Context)>,
    pub kernel: Option<fn(&Kernel, &mut Context)>,
    pub launch: Option<fn(&Kernel, &Launch, &mut Context)>,
    pub host: Option<fn(&HostFacts, &mut Context)>,
}

/// A rule with its page that looks at nothing yet.
macro_rules! rule {
    ($name:literal) => {
        $crate::rules::Rule {
            name: $name,
            page: include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/rules/", $name, "/README.md")),
            opt_in: false,
            load_errors: |_| &[],
            launch_errors: &[],
            may_fault: false,
            syntax: None,
            unchecked: None,
            bundle: None,
            images: None,
            kernel: None,
            launch: None,
            host: None,
        }
    };
}
pub(crate) use rule;

impl Rule {
    pub fn all() -> impl Iterator<Item = &'static Rule> + Clone {
        [
            kernel::RULES,
            threads::RULES,
            accesses::RULES,
            launch::RULES,
            compatibility::RULES,
            host::RULES,
            script::RULES,
            policy::RULES,
        ]
        .into_iter()
        .flatten()
        .copied()
    }

    pub fn named(name: &str) -> Option<&'static Rule> {
        Self::all().find(|rule| rule.name == name)
    }

    /// The one line under the page's title.
    pub fn summary(&self) -> &'static str {
        self.page.lines().skip(1).find(|line| !line.is_empty()).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::Rule;

    #[test]
    fn each_folder_is_a_rule_with_a_whole_page() {
        let folders = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/rules")).unwrap();
        let mut folders: Vec<_> = folders.map(|entry| entry.unwrap().file_name()).collect();
        folders.retain(|name| name != "README.md");
        let mut names: Vec<_> = Rule::all().map(|rule| rule.name).collect();
        folders.sort();
        names.sort_unstable();
        assert_eq!(folders, names);
        for rule in Rule::all() {
            assert!(rule.page.starts_with(&format!("# {}\n", rule.name)), "{}", rule.name);
            assert!(rule.summary().ends_with('.'), "{}", rule.name);
            for heading in ["## Symptom", "## Cause", "## Fix", "## Exceptions"] {
                assert!(rule.page.contains(heading), "{} lacks {heading}", rule.name);
            }
        }
    }
}
