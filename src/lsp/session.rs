//! The open documents, their latest results, and which of them to check next.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crossbeam_channel::Sender;

use super::analysis::{Analysis, Job};
use super::builds::{Build, Index, Roots};
use super::client::Client;
use super::document::{Document, Documents};
use super::findings::Finding;
use super::positions::Encoding;
use crate::api::STACK_BYTES;

/// Several run at once, so that a huge file does not hold up a small one.
const MAX_RUNNING: usize = 4;
/// How deep to look for builds around a file that is in no workspace folder.
const LOOSE_DEPTH: usize = 2;

#[derive(Default)]
pub struct Session {
    pub encoding: Encoding,
    pub client: Client,
    pub folders: Vec<PathBuf>,
    pub documents: Documents,
    index: Index,
    analyses: BTreeMap<Arc<str>, Analysis>,
    /// Documents to check again; the last goes first.
    due: Vec<Arc<str>>,
    /// Each with the flag that abandons it.
    running: BTreeMap<Arc<str>, Arc<AtomicBool>>,
}

impl Session {
    /// The result for the document as it is now.
    pub fn analysis(&self, document: &Document) -> Option<&Analysis> {
        self.analyses.get(document.name()).filter(|a| a.document.revision == document.revision)
    }

    /// What all documents' checks found in this file as it is now.
    pub fn findings_in<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Finding> {
        let current = self.analyses.values().filter(|a| a.is_current_on(name, &self.documents));
        current.flat_map(|analysis| &analysis.findings).filter(move |found| &*found.file == name)
    }

    pub fn files_with_findings(&self) -> BTreeSet<Arc<str>> {
        self.analyses.values().flat_map(|a| &a.findings).map(|found| found.file.clone()).collect()
    }

    /// A document was opened, edited or closed.
    pub fn touch(&mut self, name: &Arc<str>) {
        self.analyses.retain(|name, _| self.documents.contains_key(name));
        self.recheck(|analysis, session| !analysis.is_current(&session.documents));
        self.make_due(name.clone());
    }

    pub fn recheck(&mut self, is_stale: impl Fn(&Analysis, &Self) -> bool) {
        let stale = self.analyses.iter().filter(|(_, analysis)| is_stale(analysis, self));
        let stale: Vec<_> = stale.map(|(name, _)| name.clone()).collect();
        stale.into_iter().for_each(|name| self.make_due(name));
    }

    pub fn recheck_changed_files(&mut self) {
        self.recheck(|analysis, session| {
            !session.running.contains_key(analysis.document.name())
                && analysis.watched.has_changed()
        });
    }

    pub fn set_index(&mut self, index: Index) {
        self.index = index;
        self.recheck(|analysis, session| !session.has_current_builds(analysis));
    }

    /// Where the builds of the open source files may be.
    pub fn roots(&self) -> Roots {
        let sources = self.documents.values().filter(|open| open.is_source());
        let root = |path: &PathBuf| {
            let folder = self.folders.iter().filter(|folder| path.starts_with(folder)).min();
            let around = || Some((path.parent()?.to_owned(), LOOSE_DEPTH));
            folder.map(|folder| (folder.clone(), usize::MAX)).or_else(around)
        };
        sources.filter_map(|open| root(open.path.as_ref()?)).collect()
    }

    /// Starts what is due, at most one check for each document.
    pub fn start_checks(&mut self, results: &Sender<Analysis>) {
        self.due.retain(|name| self.documents.contains_key(name));
        while self.running.len() < MAX_RUNNING
            && let Some(next) = self.due.iter().rposition(|name| !self.running.contains_key(name))
        {
            let (job, results) = (self.job(&self.documents[&self.due[next]]), results.clone());
            let is_abandoned = job.is_abandoned.clone();
            let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
            // Without a thread to spare, the check stays due.
            if thread.spawn(move || results.send(job.run()).is_ok()).is_err() {
                return;
            }
            self.running.insert(self.due.remove(next), is_abandoned);
        }
    }

    /// Its text has changed, so the check that is running need not end.
    pub fn abandon(&self, name: &str) {
        self.running.get(name).into_iter().for_each(|flag| flag.store(true, Ordering::Relaxed));
    }

    /// Keeps a result unless its document has changed since; says whether it did.
    pub fn finish(&mut self, analysis: Analysis) -> bool {
        let name = analysis.document.name().clone();
        if self
            .running
            .remove(&name)
            .is_some_and(|is_abandoned| is_abandoned.load(Ordering::Relaxed))
        {
            self.make_due(name);
            return false;
        }
        if !analysis.is_current(&self.documents) || !self.has_current_builds(&analysis) {
            self.make_due(name.clone());
        }
        let is_kept = analysis.is_current_on(&name, &self.documents);
        if is_kept {
            self.analyses.insert(name, analysis);
        }
        is_kept
    }

    fn make_due(&mut self, name: Arc<str>) {
        self.due.retain(|other| *other != name);
        self.due.push(name);
    }

    fn builds_of(&self, document: &Document) -> Vec<Arc<Build>> {
        let source = document.path.as_ref().filter(|_| document.is_source());
        source.map(|path| self.index.builds_of(path)).unwrap_or_default()
    }

    fn has_current_builds(&self, analysis: &Analysis) -> bool {
        analysis.builds == self.builds_of(&analysis.document)
    }

    fn job(&self, document: &Document) -> Job {
        Job {
            document: document.clone(),
            documents: self.documents.clone(),
            builds: self.builds_of(document),
            known: self.analyses.get(document.name()).map(|a| a.built.clone()).unwrap_or_default(),
            root: self.folders.first().cloned(),
            encoding: self.encoding,
            is_abandoned: Arc::default(),
        }
    }
}
