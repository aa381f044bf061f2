//! An editor's side of the protocol, over the real binary.

use std::collections::VecDeque;
use std::io::{BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use lsp_server::Message;
use serde_json::{Value, json};

/// Only keeps a broken server from hanging the tests.
const PATIENCE: Duration = Duration::from_secs(120);

pub struct Client {
    pub server: Child,
    pub folder: PathBuf,
    pub capabilities: Value,
    incoming: Receiver<Value>,
    /// Messages that arrived while another was awaited.
    passed: VecDeque<Value>,
    requests: i64,
    _cache: tempfile::TempDir,
}

impl Client {
    /// A server that has not been initialized.
    pub fn spawn(folder: &Path) -> Self {
        let cache = tempfile::tempdir().unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_ptxlint"));
        command.args(["lsp", "--stdio"]).env("XDG_CACHE_HOME", cache.path());
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut output = BufReader::new(server.stdout.take().unwrap());
        let (sender, incoming) = channel();
        std::thread::spawn(move || {
            loop {
                let message = match Message::read(&mut output) {
                    Ok(Some(message)) => json!(message),
                    Ok(None) => return,
                    // lsp-server cannot read the null id that answers a message without one.
                    Err(error) => json!({"unreadable": error.to_string()}),
                };
                if sender.send(message).is_err() {
                    return;
                }
            }
        });
        let (folder, passed) = (folder.to_owned(), VecDeque::new());
        Self {
            server,
            folder,
            capabilities: Value::Null,
            incoming,
            passed,
            requests: 0,
            _cache: cache,
        }
    }

    pub fn start(folder: &Path) -> Self {
        let literals = json!({"codeActionKind": {"valueSet": ["quickfix"]}});
        let document = json!({"hover": {"contentFormat": ["markdown"]}, "codeAction": {"codeActionLiteralSupport": literals}});
        Self::start_with(folder, json!({"textDocument": document}))
    }

    pub fn start_with(folder: &Path, capabilities: Value) -> Self {
        let mut client = Self::spawn(folder);
        let params =
            json!({"processId": null, "rootUri": client.uri(""), "capabilities": capabilities});
        client.capabilities = client.request("initialize", params)["result"]["capabilities"].take();
        client.notify("initialized", json!({}));
        client
    }

    /// A name with a scheme is taken as a URI.
    pub fn uri(&self, name: &str) -> String {
        let of_file = || url::Url::from_file_path(self.folder.join(name)).unwrap().into();
        if name.contains(':') { name.to_owned() } else { of_file() }
    }

    pub fn write(&mut self, bytes: &[u8]) {
        self.server.stdin.as_mut().unwrap().write_all(bytes).unwrap();
    }

    pub fn send(&mut self, body: &str) {
        self.write(format!("Content-Length: {}\r\n\r\n{body}", body.len()).as_bytes());
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        self.send(&json!({"jsonrpc": "2.0", "method": method, "params": params}).to_string());
    }

    /// The whole response.
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        self.requests += 1;
        let id = self.requests;
        self.send(
            &json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}).to_string(),
        );
        self.wait_for(|message| message["id"] == id)
    }

    /// The result of a request about a document.
    pub fn ask(&mut self, method: &str, name: &str, mut params: Value) -> Value {
        params["textDocument"] = json!({"uri": self.uri(name)});
        let mut response = self.request(&format!("textDocument/{method}"), params);
        assert!(response["error"].is_null(), "{response}");
        response["result"].take()
    }

    pub fn wait_for(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        if let Some(index) = self.passed.iter().position(&is_wanted) {
            return self.passed.remove(index).unwrap();
        }
        loop {
            match self.incoming.recv_timeout(PATIENCE) {
                Ok(message) if is_wanted(&message) => return message,
                Ok(message) => self.passed.push_back(message),
                Err(error) => panic!("{error}; other messages: {:#?}", self.passed),
            }
        }
    }

    /// The parameters of the next `publishDiagnostics` for a file.
    pub fn published(&mut self, name: &str) -> Value {
        let uri = self.uri(name);
        self.wait_for(|message| message["params"]["uri"] == uri)["params"].take()
    }

    pub fn diagnostics_of_version(&mut self, name: &str, version: i64) -> Vec<Value> {
        loop {
            let published = self.published(name);
            if published["version"] == version {
                return published["diagnostics"].as_array().unwrap().clone();
            }
        }
    }

    /// Opens a buffer as version 1, and returns its first diagnostics.
    pub fn open(&mut self, name: &str, text: &str) -> Vec<Value> {
        let language = if text.contains(".version") { "ptx" } else { "cuda" };
        let item =
            json!({"uri": self.uri(name), "languageId": language, "version": 1, "text": text});
        self.notify("textDocument/didOpen", json!({"textDocument": item}));
        self.diagnostics_of_version(name, 1)
    }

    pub fn change(&mut self, name: &str, version: i64, changes: Value) {
        let document = json!({"uri": self.uri(name), "version": version});
        self.notify(
            "textDocument/didChange",
            json!({"textDocument": document, "contentChanges": changes}),
        );
    }

    pub fn edit(&mut self, name: &str, version: i64, range: Value, text: &str) -> Vec<Value> {
        self.change(name, version, json!([{"range": range, "text": text}]));
        self.diagnostics_of_version(name, version)
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = self.server.kill().and_then(|()| self.server.wait());
    }
}

pub fn range(line: usize, from: usize, to: usize) -> Value {
    json!({"start": {"line": line, "character": from}, "end": {"line": line, "character": to}})
}

/// The first `part` of `text`, in UTF-16 units.
pub fn range_of(text: &str, part: &str) -> Value {
    let before = &text[..text.find(part).unwrap()];
    let from = before.rsplit('\n').next().unwrap().encode_utf16().count();
    range(before.matches('\n').count(), from, from + part.encode_utf16().count())
}
