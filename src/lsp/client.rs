//! What the editor has said that it can take.

use gen_lsp_types as lsp;
use pulldown_cmark::{Event, Options, Parser, TagEnd};
use serde_json::Value;

#[derive(Clone, Copy, Default)]
pub struct Client {
    takes_markdown: bool,
    /// Without these a server may only offer commands, of which ptxlint has none.
    pub takes_action_literals: bool,
}

impl Client {
    pub fn of(capabilities: &Value) -> Self {
        let document = &capabilities["textDocument"];
        let mut formats = document["hover"]["contentFormat"].as_array().into_iter().flatten();
        Self {
            takes_markdown: formats.any(|format| format == "markdown"),
            takes_action_literals: document["codeAction"]["codeActionLiteralSupport"].is_object(),
        }
    }

    pub fn readable(self, mut hover: lsp::Hover) -> lsp::Hover {
        if let (false, lsp::Contents::MarkupContent(content)) =
            (self.takes_markdown, &mut hover.contents)
        {
            (content.kind, content.value) = (lsp::MarkupKind::PlainText, plain(&content.value));
        }
        hover
    }
}

fn plain(markdown: &str) -> String {
    let mut text = String::new();
    for event in Parser::new_ext(markdown, Options::ENABLE_TABLES) {
        match event {
            Event::Text(part) | Event::Code(part) => text += &part,
            Event::End(TagEnd::TableCell) => text += "  ",
            Event::SoftBreak | Event::HardBreak => text += "\n",
            Event::End(TagEnd::TableHead | TagEnd::TableRow | TagEnd::Item | TagEnd::Table) => {
                text += "\n"
            }
            Event::End(TagEnd::Paragraph | TagEnd::Heading(_)) => text += "\n\n",
            _ => {}
        }
    }
    text.trim_end().to_owned()
}
