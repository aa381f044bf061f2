//! Tells the client each file's diagnostics, which may come from the checks of several documents.

use std::collections::BTreeMap;
use std::sync::Arc;

use gen_lsp_types::{self as lsp, PublishDiagnosticsParams, Uri};
use lsp_server::Notification;
use rustc_hash::FxHashSet;

use super::document::uri_of;
use super::session::Session;
use super::transport;

#[derive(Default)]
pub struct Publisher {
    /// What the client shows, for each file that has any.
    shown: BTreeMap<Arc<str>, (Uri, Vec<lsp::Diagnostic>)>,
}

impl Publisher {
    /// Sends all that differs from what the client shows, and `checked` even if it does not.
    pub fn update(&mut self, session: &Session, checked: Option<&Arc<str>>) {
        let mut names = session.files_with_findings();
        names.extend(self.shown.keys().chain(checked).cloned());
        for name in names {
            let open = session.documents.get(&name);
            // Its turn comes when its own check of the newest text is done.
            if open.is_some_and(|document| session.analysis(document).is_none()) {
                continue;
            }
            let mut seen = FxHashSet::default();
            let found = session.findings_in(&name).map(|finding| &finding.diagnostic);
            let diagnostics: Vec<_> = found.filter(|found| seen.insert(*found)).cloned().collect();
            let (known_uri, before) = self.shown.remove(&name).unzip();
            let uri = open.map(|document| document.uri.clone()).or(known_uri);
            let Some(uri) = uri.or_else(|| uri_of(&name, &session.documents)) else { continue };
            if Some(&name) == checked || diagnostics != before.unwrap_or_default() {
                send(&uri, open.map(|document| document.version), diagnostics.clone());
            }
            if !diagnostics.is_empty() {
                self.shown.insert(name, (uri, diagnostics));
            }
        }
    }

    /// Clears a document that was closed, under the spelling that the client used for it.
    pub fn close(&mut self, name: &str, uri: &Uri) {
        self.shown.remove(name);
        send(uri, None, Vec::new());
    }
}

fn send(uri: &Uri, version: Option<i32>, diagnostics: Vec<lsp::Diagnostic>) {
    let params = PublishDiagnosticsParams { uri: uri.clone(), version, diagnostics };
    transport::send(Notification::new("textDocument/publishDiagnostics".into(), params));
}
