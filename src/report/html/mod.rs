//! `--format html`: one page with its data, style and script inside it.
//!
//! The page gets its data as JSON and builds elements from it, so no input is ever read as markup.

mod data;
mod lines;
mod rows;

use std::io::{self, Write};

use super::{Listing, View, defuse};

const STYLE: &str = include_str!("page.css");
const BODY: &str = include_str!("body.html");
const SCRIPTS: [&str; 6] = [
    include_str!("dom.js"),
    include_str!("charts.js"),
    include_str!("graph.js"),
    include_str!("lines.js"),
    include_str!("detail.js"),
    include_str!("table.js"),
];
const HEAD: &str = r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:">
<link rel="icon" href="data:,">
<title>ptxlint report</title>"#;

pub fn write(out: &mut dyn Write, listing: &Listing, view: View) -> io::Result<()> {
    // In JSON a `<` can only stand in a string, where this escape means the same.
    let data = defuse::json(serde_json::to_string(&data::Page::new(listing, view))?)
        .replace('<', "\\u003c");
    writeln!(out, "{HEAD}\n<style>\n{STYLE}</style>\n{BODY}")?;
    writeln!(out, "<script id=\"data\" type=\"application/json\">{data}</script>")?;
    writeln!(out, "<script>\n\"use strict\";\n{}</script>\n</html>", SCRIPTS.join("\n"))
}
