//! One check of one buffer, on the engine and configuration that the command line uses.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::SystemTime;

use super::builds::Build;
use super::built::{self, Built};
use super::document::{Document, Documents, canonical_name};
use super::findings::{Finding, Translator};
use super::positions::Encoding;
use super::stamp::Watched;
use crate::engine::sources::Unit;
use crate::engine::{self, Facts, Outcome};
use crate::model::{Diagnostic, LineScope, Severity};
use crate::settings::{Invalid, Overrides, Settings, config};
use crate::source::Location;
use crate::workspace::{self, Entry, Files};

pub struct Job {
    pub document: Document,
    pub documents: Documents,
    pub builds: Vec<Arc<Build>>,
    /// The builds that the last check read.
    pub known: Vec<Built>,
    /// Where to look for the configuration of a buffer that is no file.
    pub root: Option<PathBuf>,
    pub encoding: Encoding,
    pub is_abandoned: Arc<AtomicBool>,
}

pub struct Analysis {
    pub document: Document,
    pub settings: Settings,
    pub outcome: Outcome,
    pub findings: Vec<Finding>,
    /// The builds that it was given, and those of them that it read.
    pub builds: Vec<Arc<Build>>,
    pub built: Vec<Built>,
    /// The files that it used, each with the revision of its buffer if it was open.
    pub used: BTreeMap<Arc<str>, Option<u64>>,
    pub watched: Watched,
    /// Held so that the next check need not parse the same headers again.
    units: Vec<Unit>,
}

impl Analysis {
    /// Whether it saw the file as the editor has it now.
    pub fn is_current_on(&self, name: &str, documents: &Documents) -> bool {
        self.used.get(name).is_none_or(|seen| *seen == documents.get(name).map(|d| d.revision))
    }

    pub fn is_current(&self, documents: &Documents) -> bool {
        self.used.keys().all(|name| self.is_current_on(name, documents))
    }
}

impl Job {
    pub fn run(self) -> Analysis {
        let began = SystemTime::now();
        let own_folder = self.document.path.as_deref().and_then(Path::parent).map(Path::to_owned);
        let mut files =
            Files::new(&Vec::from_iter(own_folder.into_iter().chain(self.root.clone())), &[]);
        files.is_abandoned = self.is_abandoned.clone();
        self.documents.values().for_each(|open| files.overlay(open.file.clone()));
        let mut analysis = Analysis {
            document: self.document.clone(),
            settings: Settings::default(),
            outcome: Outcome::default(),
            findings: Vec::new(),
            builds: self.builds.clone(),
            built: Vec::new(),
            used: BTreeMap::new(),
            watched: Watched::default(),
            units: Vec::new(),
        };
        if catch_unwind(AssertUnwindSafe(|| self.check(&mut analysis, &files))).is_err() {
            let reason =
                "not checked: ptxlint failed on this text; this is a bug, please report it";
            analysis.findings = vec![Finding::on_whole(&self.document, reason)];
        }
        let opened = files.opened_names();
        let names = opened.iter().chain([self.document.name()]);
        analysis.used = (names.map(|name| canonical_name(name, &self.documents)))
            .map(|name| (name.clone(), self.documents.get(&name).map(|open| open.revision)))
            .collect();
        let on_disk = analysis.used.iter().filter(|(_, revision)| revision.is_none());
        let on_disk = on_disk.map(|(name, _)| PathBuf::from(&**name));
        let folders = self.place().into_iter().flat_map(Path::ancestors);
        let configs = folders.map(|folder| folder.join(config::FILE_NAME));
        let paths = on_disk.chain(configs).chain(analysis.settings.read_from.iter().cloned());
        analysis.watched = Watched::new(paths, began);
        analysis
    }

    fn place(&self) -> Option<&Path> {
        self.document.path.as_deref().or(self.root.as_deref())
    }

    fn check(&self, analysis: &mut Analysis, files: &Files) {
        let (settings, invalid) = self.settings();
        let document = &self.document;
        let is_excluded = document.path.as_ref().is_some_and(|p| settings.excludes_with_folders(p));
        if !is_excluded && !document.file.text().trim().is_empty() {
            let load = |build| Built::load(build, document, &settings, &self.known);
            analysis.built = self.builds.iter().map(load).collect();
            let entry = Entry::new(Path::new(&**document.name()), false);
            let own = workspace::read(&entry, &settings, files);
            analysis.units.clone_from(&own.units);
            let built = analysis.built.iter().map(|built| Facts::clone(&built.facts));
            let facts = std::iter::once(own).chain(built).collect();
            analysis.outcome = engine::judge_adjusted(facts, &settings, files, |outcome| {
                if !analysis.built.is_empty() {
                    built::relocate(outcome, &analysis.built, document, files);
                }
            });
        }
        let translator =
            Translator::new(&self.document, &self.documents, self.encoding, &analysis.built, files);
        analysis.findings = translator.findings(&analysis.outcome);
        if let Some(invalid) = invalid {
            analysis.findings.extend(self.config_findings(&invalid, &translator));
        }
        analysis.settings = settings;
    }

    /// The defaults stand in for a configuration that cannot be used.
    fn settings(&self) -> (Settings, Option<Invalid>) {
        let overrides = Overrides {
            detail: !self.document.is_source(),
            lines: LineScope::Source,
            starts_in_own_code: true,
            ..Overrides::default()
        };
        let configured = self.place().map(|path| workspace::config::settings_for(path, &overrides));
        let defaults = || Settings::new(&overrides, std::env::current_dir().unwrap_or_default());
        match configured {
            Some(Ok(settings)) => (settings, None),
            Some(Err(invalid)) => (defaults(), Some(invalid)),
            None => (defaults(), None),
        }
    }

    fn config_findings(&self, invalid: &Invalid, translator: &Translator) -> Vec<Finding> {
        let whole = Location::whole(self.document.name().clone());
        let message = format!("checked with the default settings: {}", invalid.message);
        let mut here = Diagnostic::new(Severity::Warning, &whole, message);
        let there = invalid.location.as_ref().map(|location| {
            here = here.clone().related(location, "in the configuration");
            Diagnostic::new(Severity::Error, location, &invalid.message)
        });
        there.iter().chain([&here]).map(|found| translator.finding(found)).collect()
    }
}
