//! Drives `ptxlint lsp` as an editor would.

#[path = "../common/mod.rs"]
mod common;

mod client;
mod protocol;
mod ptx;
mod source;

use serde_json::{Value, json};

use client::Client;

/// Its frame is over the limit.
const DEEP: &str = include_str!("deep.ptx");

fn empty_folder() -> tempfile::TempDir {
    tempfile::tempdir().unwrap()
}

fn with_code<'a>(diagnostics: &'a [Value], code: &str) -> Option<&'a Value> {
    diagnostics.iter().find(|diagnostic| diagnostic["code"] == code)
}

/// The parameters of a request at the start of `part`.
fn at(text: &str, part: &str) -> Value {
    json!({"position": client::range_of(text, part)["start"]})
}

/// Waits until a file is published with a finding of this rule, and returns it.
fn appears(client: &mut Client, name: &str, code: &str) -> Value {
    loop {
        let published = client.published(name);
        if let Some(found) = with_code(published["diagnostics"].as_array().unwrap(), code) {
            return found.clone();
        }
    }
}

fn vanishes(client: &mut Client, name: &str, code: &str) {
    while with_code(client.published(name)["diagnostics"].as_array().unwrap(), code).is_some() {}
}

/// Applies the action on a finding whose title holds `title`, and returns the new diagnostics.
fn act(client: &mut Client, name: &str, version: i64, found: &Value, title: &str) -> Vec<Value> {
    let params = json!({"range": found["range"], "context": {"diagnostics": [found]}});
    let actions = client.ask("codeAction", name, params);
    let is_meant = |action: &&Value| action["title"].as_str().unwrap().contains(title);
    let action = actions.as_array().unwrap().iter().find(is_meant).expect("the action is offered");
    let edit = &action["edit"]["changes"][client.uri(name)][0];
    client.edit(name, version, edit["range"].clone(), edit["newText"].as_str().unwrap())
}
