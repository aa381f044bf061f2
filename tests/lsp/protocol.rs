//! The life cycle, positions, URIs and malformed messages.

use serde_json::{Value, json};

use crate::client::{Client, range, range_of};
use crate::{DEEP, empty_folder, with_code};

const RULE: &str = "local-memory-limit";

#[test]
fn the_life_cycle_is_kept() {
    let folder = empty_folder();
    let mut client = Client::spawn(folder.path());
    let mut code = |method| client.request(method, json!({}))["error"]["code"].take();
    assert_eq!(code("textDocument/hover"), -32002);
    assert_eq!(code("initialize"), Value::Null);
    assert_eq!(code("textDocument/rename"), -32601);
    assert_eq!(code("textDocument/hover"), -32602);
    assert_eq!(code("shutdown"), Value::Null);
    assert_eq!(code("textDocument/hover"), -32600);
    client.notify("exit", Value::Null);
    assert_eq!(client.server.wait().unwrap().code(), Some(0));

    let mut abandoned = Client::start(folder.path());
    abandoned.server.stdin.take();
    assert_eq!(abandoned.server.wait().unwrap().code(), Some(1));
}

#[test]
fn malformed_messages_do_not_stop_the_server() {
    let folder = empty_folder();
    let mut client = Client::start(folder.path());
    for body in ["{not json", "[]", "", r#"{"method":"textDocument/didOpen","params":7}"#] {
        client.send(body);
    }
    client.wait_for(|message| message["unreadable"].as_str().is_some_and(|m| m.contains("-32700")));
    client.send(r#"{"id":"odd","method":7}"#);
    assert_eq!(client.wait_for(|message| message["id"] == "odd")["error"]["code"], -32600);
    client.write(b"no header\r\n\r\nContent-Length: many\r\n\r\n\xff\xfe");
    client.write(b"Content-Length: 99999999999999\r\n\r\nContent-Length: 2\r\n\r\n{\"cut\": 1}");
    client.change("never-opened.ptx", 2, json!([{"text": ""}]));
    assert!(with_code(&client.open("k.ptx", DEEP), RULE).is_some());
}

#[test]
fn positions_follow_the_agreed_encoding_and_any_line_end() {
    let folder = empty_folder();
    for (encoding, width, line_end) in
        [("utf-16", 3, "\r\n"), ("utf-8", 6, "\n"), ("utf-32", 2, "\r")]
    {
        let offer = json!({"general": {"positionEncodings": ["other", encoding]}});
        let mut client = Client::start_with(folder.path(), offer);
        assert_eq!(client.capabilities["positionEncoding"], encoding);
        let text = DEEP.replace("\t@%p bra again", "/*é😀*/bra nowhere").replace('\n', line_end);
        let found = client.open("k.ptx", &text);
        let label = range(27, width + 8, width + 15);
        assert_eq!(with_code(&found, "syntax-error").unwrap()["range"], label);
        assert!(with_code(&client.edit("k.ptx", 2, label, "again"), "syntax-error").is_none());
    }
}

#[test]
fn a_uri_comes_back_as_it_was_spelt() {
    let folder = empty_folder();
    let mut client = Client::start(folder.path());
    let root = client.uri("");
    for uri in [
        format!("{root}a%20b%23%c3%a9%25.ptx"),
        format!("{root}no/such/../folder/K.PTX"),
        "untitled:Untitled-1".to_owned(),
        "git:/k.ptx?%7B%22ref%22%3A%22HEAD%22%7D".to_owned(),
    ] {
        assert!(with_code(&client.open(&uri, DEEP), RULE).is_some(), "{uri}");
    }
}

#[test]
fn several_changes_in_one_message_apply_in_order() {
    let folder = empty_folder();
    let mut client = Client::start(folder.path());
    client.open("k.ptx", DEEP);
    let changes = json!([
        {"range": range_of(DEEP, "600000"), "text": "700000"},
        {"range": range(0, 0, 0), "text": "\n\n"},
        {"range": range(17, 27, 28), "text": "8"},
    ]);
    client.change("k.ptx", 2, changes);
    let found = client.diagnostics_of_version("k.ptx", 2);
    assert!(with_code(&found, RULE).unwrap()["message"].as_str().unwrap().contains("800,000"));
}

#[test]
fn results_belong_to_their_version_and_never_go_back() {
    let folder = empty_folder();
    let mut client = Client::start(folder.path());
    client.open("k.ptx", DEEP);
    for version in 2..=200 {
        let text = DEEP.replace("600000", &(600_000 + version * 1000).to_string());
        client.change("k.ptx", version, json!([{"text": text}]));
    }
    let mut last = 1;
    while last < 200 {
        let published = client.published("k.ptx");
        let version = published["version"].as_i64().unwrap();
        let found = with_code(published["diagnostics"].as_array().unwrap(), RULE).unwrap();
        assert!(found["message"].as_str().unwrap().contains(&format!("{},000", 600 + version)));
        assert!(version > last);
        last = version;
    }
}

#[test]
fn every_stage_of_typing_gets_an_answer() {
    let folder = empty_folder();
    let mut client = Client::start(folder.path());
    for (name, text) in [("k.ptx", DEEP), ("k.cu", crate::source::WRONG_FREE)] {
        client.open(name, "");
        for (version, end) in (2..).zip((1..text.len()).step_by(7)) {
            client.change(name, version, json!([{"text": &text[..end]}]));
            let found = client.diagnostics_of_version(name, version);
            assert!(!json!(found).to_string().contains("this is a bug"), "{}", &text[..end]);
            let place =
                json!({"position": {"line": text[..end].matches('\n').count(), "character": 9}});
            for method in ["documentSymbol", "references", "hover"] {
                client.ask(method, name, place.clone());
            }
        }
    }
}

#[test]
fn a_client_gets_only_what_it_has_offered_to_take() {
    let folder = empty_folder();
    let mut client = Client::start_with(folder.path(), json!({}));
    assert_eq!(client.capabilities["codeActionProvider"], false);
    let place = with_code(&client.open("k.ptx", DEEP), RULE).unwrap()["range"].clone();
    let asked = json!({"range": place, "context": {"diagnostics": []}});
    assert_eq!(client.ask("codeAction", "k.ptx", asked), Value::Null);
    let name = range_of(DEEP, ".entry")["end"].clone();
    let position =
        json!({"line": name["line"], "character": name["character"].as_u64().unwrap() + 1});
    let hover = client.ask("hover", "k.ptx", json!({"position": position}));
    assert_eq!(hover["contents"]["kind"], "plaintext");
    assert!(!hover["contents"]["value"].as_str().unwrap().contains(['|', '*']), "{hover}");
}

#[cfg(unix)]
#[test]
fn a_file_is_still_served_after_a_link_to_it_is_closed() {
    let folder = crate::common::folder_with(&[("k.ptx", DEEP)]);
    std::os::unix::fs::symlink("k.ptx", folder.path().join("link.ptx")).unwrap();
    let mut client = Client::start(folder.path());
    assert!(!client.open("k.ptx", DEEP).is_empty() && !client.open("link.ptx", DEEP).is_empty());
    client
        .notify("textDocument/didClose", json!({"textDocument": {"uri": client.uri("link.ptx")}}));
    client.change("k.ptx", 2, json!([{"text": ""}]));
    assert_eq!(client.diagnostics_of_version("k.ptx", 2), [] as [Value; 0]);
}
