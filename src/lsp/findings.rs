//! Findings in the protocol's terms.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::sync::Arc;

use gen_lsp_types::{self as lsp, DiagnosticSeverity};
use rustc_hash::FxHashMap;

use super::built::Built;
use super::document::{Document, Documents, canonical_name, uri_of};
use super::pages;
use super::positions::Encoding;
use crate::engine::Outcome;
use crate::model::{Diagnostic, Fix, Gravity, Severity};
use crate::report::excerpt::underlined;
use crate::report::style::sentence;
use crate::rules::Rule;
use crate::source::{Location, Position, Range, Sources};
use crate::text::counted;
use crate::workspace::Files;

/// Editors slow down with more than this.
const MAX_FINDINGS: usize = 1000;

pub struct Finding {
    /// The canonical name of the file to show it in.
    pub file: Arc<str>,
    pub diagnostic: lsp::Diagnostic,
    /// The rule, if a comment at the finding can suppress it.
    pub suppressible: Option<&'static str>,
    pub fix: Option<Repair>,
}

pub struct Repair {
    pub title: String,
    pub uri: lsp::Uri,
    pub edit: lsp::TextEdit,
}

impl Finding {
    /// A remark on the document as a whole.
    pub fn on_whole(document: &Document, message: &str) -> Self {
        let diagnostic = lsp::Diagnostic {
            severity: Some(DiagnosticSeverity::Information),
            source: Some("ptxlint".into()),
            message: lsp::Message::String(sentence(message)),
            ..lsp::Diagnostic::default()
        };
        Self { file: document.name().clone(), diagnostic, suppressible: None, fix: None }
    }
}

pub struct Translator<'a> {
    document: &'a Document,
    documents: &'a Documents,
    encoding: Encoding,
    built: Vec<(&'a Built, String)>,
    files: &'a Files,
    names: RefCell<FxHashMap<Arc<str>, Arc<str>>>,
}

impl<'a> Translator<'a> {
    pub fn new(
        document: &'a Document,
        documents: &'a Documents,
        encoding: Encoding,
        built: &'a [Built],
        files: &'a Files,
    ) -> Self {
        let built = built.iter().map(|built| (built, built.describe(document))).collect();
        Self { document, documents, encoding, built, files, names: RefCell::default() }
    }

    pub fn findings(&self, outcome: &Outcome) -> Vec<Finding> {
        // Style sheets share the extension of SASS listings.
        if outcome.files == 0 && self.document.name().to_ascii_lowercase().ends_with(".sass") {
            return Vec::new();
        }
        let mut shown: Vec<&Diagnostic> = outcome.diagnostics.iter().collect();
        shown.sort_by_key(|found| Reverse(found.severity));
        // A header is built into many files, which would all say the same of it.
        let mut seen = rustc_hash::FxHashSet::default();
        shown.retain(|found| seen.insert((self.place(&found.location), &found.message)));
        let left_out = shown.len().saturating_sub(MAX_FINDINGS) as u64;
        let mut findings: Vec<_> =
            shown.iter().take(MAX_FINDINGS).map(|found| self.finding(found)).collect();

        let mut remark = |text: String| findings.push(Finding::on_whole(self.document, &text));
        if left_out > 0 {
            remark(format!("{} not shown; run ptxlint for all", counted(left_out, "more finding")));
        }
        // Beside a syntax error it goes without saying, and would come and go with each key.
        if outcome.diagnostics.iter().all(|found| found.rule != "syntax-error") {
            let gaps = outcome
                .unchecked
                .iter()
                .filter(|it| matches!(it.gravity, Gravity::Listed | Gravity::Syntax));
            gaps.take(MAX_FINDINGS).for_each(|gap| remark(format!("not checked: {}", gap.reason)));
        }
        findings
    }

    pub fn finding(&self, found: &Diagnostic) -> Finding {
        let place = self.place(&found.location);
        let rule = Rule::named(found.rule);
        let diagnostic = lsp::Diagnostic {
            range: self.underlined(place),
            severity: Some(match found.severity {
                Severity::Error => DiagnosticSeverity::Error,
                Severity::Warning => DiagnosticSeverity::Warning,
                Severity::Note => DiagnosticSeverity::Information,
            }),
            code: rule.map(|rule| lsp::Code::String(rule.name.into())),
            code_description: rule.and_then(pages::link).map(|href| lsp::CodeDescription { href }),
            source: Some("ptxlint".into()),
            message: lsp::Message::String(self.message(found)),
            related_information: Some(self.related(found)).filter(|related| !related.is_empty()),
            ..lsp::Diagnostic::default()
        };
        let is_suppressible = |rule: &&str| {
            place.range.is_some() && !["syntax-error", "unused-suppression"].contains(rule)
        };
        Finding {
            file: self.name(&place.file),
            diagnostic,
            suppressible: rule.map(|rule| rule.name).filter(is_suppressible),
            fix: found.fix.as_ref().and_then(|fix| self.repair(fix)),
        }
    }

    /// Someone who has opened compiled code wants its own lines.
    fn place<'l>(&self, location: &'l Location) -> &'l Location {
        if self.document.is_source() { location.shown() } else { location }
    }

    fn message(&self, found: &Diagnostic) -> String {
        let build = self.built.iter().find(|(built, _)| built.holds(&found.location));
        let from = build.map(|(_, description)| format!(" (in {description})"));
        let mut lines = vec![sentence(&(found.message.clone() + &from.unwrap_or_default()))];
        lines.extend(found.help.iter().flat_map(|help| help.lines()).map(sentence));
        lines.join("\n")
    }

    fn related(&self, found: &Diagnostic) -> Vec<lsp::DiagnosticRelatedInformation> {
        let story = found.related.iter().map(|label| (self.place(&label.location), &*label.text));
        let counterpart = match &found.location.origin {
            Some(_) if self.document.is_source() => Some((&found.location, "in the build")),
            Some(origin) => Some((&**origin, "compiled from here")),
            None => None,
        };
        let link = |(place, text): (&Location, &str)| {
            let uri = uri_of(&self.name(&place.file), self.documents)?;
            let location = lsp::Location { uri, range: self.underlined(place) };
            Some(lsp::DiagnosticRelatedInformation { location, message: sentence(text) })
        };
        story
            .chain(counterpart.filter(|(place, _)| place.range.is_some()))
            .filter_map(link)
            .collect()
    }

    fn repair(&self, fix: &Fix) -> Option<Repair> {
        let file = self.files.open(&fix.location.file)?;
        let range = self.encoding.range(&file, fix.location.range?);
        Some(Repair {
            title: fix.title.clone(),
            uri: uri_of(&self.name(&fix.location.file), self.documents)?,
            edit: lsp::TextEdit { range, new_text: fix.replacement.clone() },
        })
    }

    /// A point is widened to its statement, and a whole file narrowed to its first line.
    fn underlined(&self, place: &Location) -> lsp::Range {
        let first = Position::new(1, 1);
        let range = place.range.unwrap_or(Range { start: first, end: first });
        // A build is too large to read again on each key, and its text is ASCII.
        let is_build = self.built.iter().any(|(built, _)| built.holds(place));
        let plain = |at: Position| lsp::Position {
            line: at.line.saturating_sub(1),
            character: at.column.saturating_sub(1),
        };
        match if is_build { None } else { self.files.open(&place.file) } {
            None => lsp::Range { start: plain(range.start), end: plain(range.end) },
            Some(file) if range.start == range.end => {
                self.encoding.span(&file, underlined(&file, range))
            }
            Some(file) => self.encoding.range(&file, range),
        }
    }

    fn name(&self, name: &Arc<str>) -> Arc<str> {
        let mut names = self.names.borrow_mut();
        names.entry(name.clone()).or_insert_with(|| canonical_name(name, self.documents)).clone()
    }
}
