//! What an editor gets in PTX and SASS.

use std::fs;

use serde_json::{Value, json};

use crate::client::{Client, range, range_of};
use crate::common::folder_with;
use crate::{DEEP, act, appears, at, empty_folder, vanishes, with_code};

const RULE: &str = "local-memory-limit";

#[test]
fn the_buffer_is_checked_not_the_file() {
    let folder = folder_with(&[("k.ptx", DEEP.replace("600000", "16"))]);
    let mut client = Client::start(folder.path());
    let found = client.open("k.ptx", DEEP);
    let found = with_code(&found, RULE).unwrap();
    assert_eq!((&found["severity"], &found["range"]["start"]["line"]), (&json!(1), &json!(15)));
    let page = url::Url::parse(found["codeDescription"]["href"].as_str().unwrap()).unwrap();
    assert!(fs::read_to_string(page.to_file_path().unwrap()).unwrap().contains("## Fix"));

    let document = json!({"textDocument": {"uri": client.uri("k.ptx")}});
    client.notify("textDocument/didSave", document.clone());
    appears(&mut client, "k.ptx", RULE);
    assert_eq!(client.edit("k.ptx", 2, range_of(DEEP, "600000"), "16"), [] as [Value; 0]);
    client.change("k.ptx", 3, json!([{"text": DEEP}]));
    appears(&mut client, "k.ptx", RULE);
    client.notify("textDocument/didClose", document);
    assert_eq!(client.published("k.ptx")["diagnostics"], json!([]));
}

#[test]
fn a_changed_configuration_is_noticed() {
    let folder = empty_folder();
    let config = folder.path().join("ptxlint.toml");
    let mut client = Client::start(folder.path());
    assert!(with_code(&client.open("k.ptx", DEEP), RULE).is_some());
    fs::write(&config, "[rules]\nlocal-memory-limit = \"allow\"\n").unwrap();
    vanishes(&mut client, "k.ptx", RULE);

    fs::write(&config, "\nptxas = \"./ptxas\"\n").unwrap();
    let fault = client.published("ptxlint.toml");
    assert_eq!(fault["diagnostics"][0]["range"], range(1, 0, 5));
    appears(&mut client, "k.ptx", RULE);
    fs::remove_file(&config).unwrap();
    assert_eq!(client.published("ptxlint.toml")["diagnostics"], json!([]));
}

#[test]
fn a_buffer_has_its_nearest_configuration_within_its_repository() {
    let allowing = "[rules]\nlocal-memory-limit = \"allow\"\n";
    let folder = crate::common::folder_with(&[
        ("ptxlint.toml", allowing),
        ("repo/.git/HEAD", ""),
        ("repo/lax/ptxlint.toml", allowing),
    ]);
    let mut client = Client::start(&folder.path().join("repo"));
    assert!(with_code(&client.open("k.ptx", DEEP), RULE).is_some());
    assert!(with_code(&client.open("lax/k.ptx", DEEP), RULE).is_none());
}

#[test]
fn a_finding_can_be_suppressed() {
    let folder = empty_folder();
    let mut client = Client::start(folder.path());
    let found = client.open("k.ptx", &DEEP.replace('\n', "\r\n"));
    let found = act(&mut client, "k.ptx", 2, with_code(&found, RULE).unwrap(), RULE);
    assert!(with_code(&found, RULE).or(with_code(&found, "unused-suppression")).is_none());
}

#[test]
fn a_kernel_has_a_hover_a_lens_and_hints() {
    let folder = empty_folder();
    let mut client = Client::start(folder.path());
    client.open("k.ptx", DEEP);
    let hover = client.ask("hover", "k.ptx", at(DEEP, "4deep"));
    let text = hover["contents"]["value"].as_str().unwrap();
    for part in
        ["**deep** on sm_80", "Registers: `~", "600,0", "Occupancy: `~100%`", "Largest block"]
    {
        assert!(text.contains(part), "no {part} in {text}");
    }
    assert_eq!(client.ask("hover", "k.ptx", at(DEEP, "setp")), Value::Null);

    let lenses = client.ask("codeLens", "k.ptx", json!({}));
    assert_eq!(lenses[0]["range"], range_of(DEEP, "_Z4deepPj"));
    assert!(lenses[0]["command"]["title"].as_str().unwrap().contains("~100% occupancy"));

    let lines = json!({"start": {"line": 22, "character": 0}, "end": {"line": 24, "character": 0}});
    let hints = client.ask("inlayHint", "k.ptx", json!({"range": lines}));
    assert_eq!(hints[0]["label"], "6 live, peak", "{hints}");
    assert_eq!(hints[0]["position"], range_of(DEEP, "%rd2, [%rd1];")["end"]);
}

#[test]
fn names_lead_to_their_definitions_and_uses() {
    let folder = empty_folder();
    let mut client = Client::start(folder.path());
    client.open("k.ptx", DEEP);
    for (used, defined_on, used_on) in [
        ("again;", 21, json!([27])),
        ("twice, (", 4, json!([32])),
        ("%r1, 0;", 17, json!([25, 26, 31, 33, 35])),
        ("%r1, [value]", 6, json!([7, 8, 8, 8, 9])),
        ("result],", 4, json!([9])),
        ("out];", 13, json!([19])),
        ("depot;", 15, json!([20])),
    ] {
        let mut lines = |method| {
            let places = client.ask(method, "k.ptx", at(DEEP, used));
            let places = places.as_array().unwrap().iter();
            places.map(|place| place["range"]["start"]["line"].clone()).collect::<Value>()
        };
        assert_eq!(
            (lines("definition"), lines("references")),
            (json!([defined_on]), used_on),
            "{used}"
        );
    }
    let symbols = client.ask("documentSymbol", "k.ptx", json!({}));
    let names =
        [&symbols[0], &symbols[1], &symbols[1]["children"][0]].map(|symbol| &symbol["name"]);
    assert_eq!(names, ["twice", "deep", "again"]);
}

#[test]
fn a_sass_listing_is_checked_too() {
    let text = "\tcode for sm_80\n\t\tFunction : idle\n        /*0000*/ MOV R1, c[0x0][0x28] ;\n\
        /*0010*/ IADD3 R1, R1, -0x927c0, RZ ;\n/*0020*/ STL [R1], RZ ;\n/*0030*/ EXIT ;\n";
    let folder = empty_folder();
    let mut client = Client::start(folder.path());
    assert!(with_code(&client.open("k.sass", text), RULE).is_some());
    let lenses = client.ask("codeLens", "k.sass", json!({}));
    assert!(
        lenses[0]["command"]["title"].as_str().unwrap().contains("600,000 B stack"),
        "{lenses}"
    );
}
