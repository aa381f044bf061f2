//! The main loop, and the life cycle that the protocol prescribes.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::time::Duration;

use crossbeam_channel::{Sender, select_biased, tick, unbounded};
use gen_lsp_types::{self as lsp, Uri};
use lsp_server::{ErrorCode, Message, Notification, Request, RequestId, Response};
use serde::Deserialize;
use serde_json::{Value, from_value, json};

use super::analysis::Analysis;
use super::builds::{self, Roots};
use super::client::Client;
use super::document::{self, Document};
use super::positions::Encoding;
use super::publish::Publisher;
use super::requests::{self, Answer};
use super::session::Session;
use super::transport;

/// How often headers and the configuration are looked at for changes.
const POLL_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Starting,
    Serving,
    ShutDown,
}

struct Server {
    phase: Phase,
    session: Session,
    publisher: Publisher,
    /// Requests that wait for a check.
    waiting: Vec<Request>,
    /// Buffers of a file that is open under another name too, as through a link, and was used there last.
    shadowed: Vec<Document>,
    /// The requests with which the client can be told to ask for lenses or hints again.
    refreshes: Vec<String>,
    requests_sent: u64,
    search: Sender<Roots>,
}

/// Serves until the client says `exit` or goes away. True if it asked to shut down first.
pub fn serve() -> bool {
    let incoming = transport::listen();
    let (search, indexes) = builds::watch();
    let ((finish, finished), clock) = (unbounded(), tick(POLL_INTERVAL));
    let mut server = Server {
        phase: Phase::Starting,
        session: Session::default(),
        publisher: Publisher::default(),
        waiting: Vec::new(),
        shadowed: Vec::new(),
        refreshes: Vec::new(),
        requests_sent: 0,
        search,
    };
    loop {
        // The client comes first, so that a result is held against every edit that has arrived.
        select_biased! {
            recv(incoming) -> message => match message {
                Err(_) => break,
                Ok(Ok(Message::Notification(note))) if note.method == "exit" => break,
                Ok(Ok(Message::Notification(note))) => server.on_notification(note),
                Ok(Ok(Message::Request(request))) => server.on_request(request),
                Ok(Ok(Message::Response(_))) => {}
                Ok(Err(malformed)) => transport::refuse(malformed),
            },
            recv(finished) -> analysis => analysis.into_iter().for_each(|a| server.on_result(a)),
            recv(indexes) -> index => index.into_iter().for_each(|i| server.session.set_index(i)),
            recv(clock) -> _ => server.session.recheck_changed_files(),
        }
        if incoming.is_empty() && server.phase == Phase::Serving {
            server.session.start_checks(&finish);
        }
    }
    server.phase == Phase::ShutDown
}

impl Server {
    fn on_request(&mut self, request: Request) {
        self.bring_forward(&request.params);
        let refusal = |code, reason: &str| Err((code, reason.to_owned()));
        let answer = match (self.phase, request.method.as_str()) {
            (Phase::Starting, "initialize") => Ok(self.initialize(&request.params)),
            (Phase::Starting, _) => refusal(ErrorCode::ServerNotInitialized, "not initialized yet"),
            (Phase::ShutDown, _) => refusal(ErrorCode::InvalidRequest, "already shut down"),
            (_, "initialize") => refusal(ErrorCode::InvalidRequest, "already initialized"),
            (_, "shutdown") => {
                self.phase = Phase::ShutDown;
                self.give_up(ErrorCode::RequestCanceled, |_, _| true);
                Ok(Value::Null)
            }
            _ if requests::must_wait(&request, &self.session) => return self.waiting.push(request),
            _ => catch_unwind(AssertUnwindSafe(|| requests::answer(&request, &self.session)))
                .unwrap_or_else(|_| refusal(ErrorCode::InternalError, "ptxlint failed on it")),
        };
        respond(request.id, answer);
    }

    fn initialize(&mut self, params: &Value) -> Value {
        let client = &params["capabilities"];
        let offered = client["general"]["positionEncodings"].as_array().into_iter().flatten();
        let known = |name: &Value| Encoding::ALL.into_iter().find(|known| name == known.name());
        self.session.encoding = offered.filter_map(known).next().unwrap_or_default();
        self.session.client = Client::of(client);
        self.session.folders = folders(&params["workspaceFolders"]);
        if self.session.folders.is_empty() {
            self.session.folders.extend(path(&params["rootUri"]));
        }
        self.refreshes = (["codeLens", "inlayHint"].iter())
            .filter(|feature| client["workspace"][feature]["refreshSupport"] == true)
            .map(|feature| format!("workspace/{feature}/refresh"))
            .collect();
        self.phase = Phase::Serving;
        json!({
            "capabilities": requests::capabilities(&self.session),
            "serverInfo": {"name": "ptxlint", "version": env!("CARGO_PKG_VERSION")},
        })
    }

    fn on_notification(&mut self, Notification { method, params }: Notification) {
        if self.phase != Phase::Serving {
            return;
        }
        let taken = catch_unwind(AssertUnwindSafe(|| self.take(&method, params)));
        if let Ok(Err(error)) = taken {
            let log = json!({"type": 2, "message": format!("`{method}` was ignored: {error}")});
            transport::send(Notification::new("window/logMessage".into(), log));
        }
    }

    fn take(&mut self, method: &str, params: Value) -> serde_json::Result<()> {
        self.bring_forward(&params);
        let subject = requests::subject(&params, &self.session).cloned();
        match (method, subject) {
            ("textDocument/didOpen", _) => {
                let opened: lsp::DidOpenTextDocumentParams = from_value(params)?;
                self.store(Document::open(opened.text_document));
                self.search_builds();
            }
            ("textDocument/didChange", Some(mut document)) => {
                let change: lsp::DidChangeTextDocumentParams = from_value(params)?;
                let version = change.text_document.version;
                document.edit(version, change.content_changes, self.session.encoding);
                self.store(document);
            }
            ("textDocument/didSave", Some(document)) => {
                self.session.touch(document.name());
                self.session.recheck_changed_files();
            }
            ("textDocument/didClose", Some(document)) => self.close(&document),
            ("workspace/didChangeWatchedFiles" | "workspace/didChangeConfiguration", _) => {
                self.session.recheck_changed_files();
                self.search_builds();
            }
            ("workspace/didChangeWorkspaceFolders", _) => {
                let removed = folders(&params["event"]["removed"]);
                self.session.folders.retain(|folder| !removed.contains(folder));
                self.session.folders.extend(folders(&params["event"]["added"]));
                self.search_builds();
            }
            ("$/cancelRequest", _) => {
                let id = RequestId::deserialize(&params["id"])?;
                self.give_up(ErrorCode::RequestCanceled, |request, _| request.id == id);
            }
            _ => {}
        }
        Ok(())
    }

    fn bring_forward(&mut self, params: &Value) {
        let uri = Uri::deserialize(&params["textDocument"]["uri"]).ok();
        let meant = self.shadowed.extract_if(.., |it| Some(&it.uri) == uri.as_ref()).next();
        meant.into_iter().for_each(|document| self.store(document));
    }

    fn store(&mut self, document: Document) {
        let (name, uri) = (document.name().clone(), document.uri.clone());
        self.give_up_on(&name);
        let replaced = self.session.documents.insert(name.clone(), document);
        self.shadowed.extend(replaced.filter(|it| it.uri != uri));
        self.session.touch(&name);
    }

    fn close(&mut self, document: &Document) {
        self.give_up_on(document.name());
        self.session.documents.remove(document.name());
        self.session.touch(document.name());
        self.publisher.close(document.name(), &document.uri);
        let other = self.shadowed.extract_if(.., |it| it.name() == document.name()).next();
        other.into_iter().for_each(|other| self.store(other));
        self.publisher.update(&self.session, None);
        self.search_builds();
    }

    fn search_builds(&self) {
        // The searching thread outlives this sender.
        let _ = self.search.send(self.session.roots());
    }

    fn on_result(&mut self, analysis: Analysis) {
        let document = analysis.document.clone();
        // With the text unchanged, the client has no reason of its own to ask again.
        let is_repeat = self.session.analysis(&document).is_some();
        if !self.session.finish(analysis) || self.phase != Phase::Serving {
            return;
        }
        self.publisher.update(&self.session, Some(document.name()));
        for request in std::mem::take(&mut self.waiting) {
            self.on_request(request);
        }
        for method in self.refreshes.iter().filter(|_| is_repeat) {
            self.requests_sent += 1;
            let id = format!("refresh-{}", self.requests_sent).into();
            transport::send(Request::new(id, method.clone(), Value::Null));
        }
    }

    /// The positions in a waiting request mean nothing in another version of the text.
    fn give_up_on(&mut self, name: &str) {
        self.session.abandon(name);
        self.give_up(ErrorCode::ContentModified, |request, session| {
            requests::subject(&request.params, session).is_some_and(|open| &**open.name() == name)
        });
    }

    fn give_up(&mut self, code: ErrorCode, is_meant: impl Fn(&Request, &Session) -> bool) {
        for request in self.waiting.extract_if(.., |request| is_meant(request, &self.session)) {
            respond(request.id, Err((code, "it was overtaken before its check was done".into())));
        }
    }
}

fn respond(id: RequestId, answer: Answer) {
    transport::send(match answer {
        Ok(result) => Response { id, response_result: Ok(result) },
        Err((code, reason)) => Response::new_err(id, code as i32, reason),
    });
}

fn path(uri: &Value) -> Option<PathBuf> {
    document::path_of(&Uri::deserialize(uri).ok()?)
}

fn folders(list: &Value) -> Vec<PathBuf> {
    list.as_array().into_iter().flatten().filter_map(|folder| path(&folder["uri"])).collect()
}
