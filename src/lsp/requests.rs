//! Answers the requests about a document.

use gen_lsp_types::{self as lsp, Uri};
use lsp_server::{ErrorCode, Request};
use serde::Deserialize;
use serde_json::{Value, json};

use super::document::{self, Document};
use super::positions::Encoding;
use super::session::Session;
use super::{actions, figures, lines, navigation};

pub type Answer = Result<Value, (ErrorCode, String)>;

/// The requests that wait until the document's check is done.
const NEED_ANALYSIS: [&str; 4] = [
    "textDocument/hover",
    "textDocument/codeLens",
    "textDocument/inlayHint",
    "textDocument/codeAction",
];
const NEED_TEXT: [&str; 3] =
    ["textDocument/definition", "textDocument/references", "textDocument/documentSymbol"];

pub fn capabilities(session: &Session) -> Value {
    let takes_actions = session.client.takes_action_literals;
    let actions =
        if takes_actions { json!({"codeActionKinds": ["quickfix"]}) } else { false.into() };
    json!({
        "positionEncoding": session.encoding.name(),
        "textDocumentSync": {"openClose": true, "change": 2, "save": {"includeText": false}},
        "hoverProvider": true,
        "codeLensProvider": {"resolveProvider": false},
        "inlayHintProvider": true,
        "codeActionProvider": actions,
        "definitionProvider": true,
        "referencesProvider": true,
        "documentSymbolProvider": {"label": "ptxlint"},
        "workspace": {"workspaceFolders": {"supported": true, "changeNotifications": true}},
    })
}

/// The open document that a request or notification is about.
pub fn subject<'a>(params: &Value, session: &'a Session) -> Option<&'a Document> {
    let uri = Uri::deserialize(params.pointer("/textDocument/uri")?).ok()?;
    document::named(&uri, &session.documents)
}

pub fn must_wait(request: &Request, session: &Session) -> bool {
    NEED_ANALYSIS.contains(&request.method.as_str())
        && subject(&request.params, session).is_some_and(|open| session.analysis(open).is_none())
}

pub fn answer(request: &Request, session: &Session) -> Answer {
    let (method, params) = (request.method.as_str(), &request.params);
    if !NEED_ANALYSIS.contains(&method) && !NEED_TEXT.contains(&method) {
        return Err((ErrorCode::MethodNotFound, format!("ptxlint does not serve `{method}`")));
    }
    field::<lsp::TextDocumentIdentifier>(params, "textDocument")?;
    let Some(document) = subject(params, session) else { return Ok(Value::Null) };
    let (analysis, encoding) = (session.analysis(document), session.encoding);
    Ok(match (method, analysis) {
        ("textDocument/hover", Some(analysis)) => {
            let at = field(params, "position")?;
            let hover =
                figures::hover(analysis, at, encoding).or_else(|| lines::hover(analysis, at));
            json!(hover.map(|hover| session.client.readable(hover)))
        }
        ("textDocument/codeLens", Some(analysis)) => json!(figures::lenses(analysis, encoding)),
        ("textDocument/inlayHint", Some(analysis)) => {
            let range = field(params, "range")?;
            json!(
                [figures::hints, lines::hints]
                    .map(|hints| hints(analysis, range, encoding))
                    .concat()
            )
        }
        ("textDocument/codeAction", Some(_)) if session.client.takes_action_literals => {
            let only: Option<Vec<String>> = field(&params["context"], "only")?;
            let findings = session.findings_in(document.name());
            json!(actions::actions(document, findings, field(params, "range")?, only.as_deref()))
        }
        ("textDocument/documentSymbol", _) => json!(navigation::symbols(document, encoding)),
        ("textDocument/definition", _) => places(document, params, encoding, false)?,
        ("textDocument/references", _) => places(document, params, encoding, true)?,
        _ => Value::Null,
    })
}

fn places(document: &Document, params: &Value, encoding: Encoding, with_uses: bool) -> Answer {
    let offset = encoding.offset(&document.file, field(params, "position")?);
    let Some(found) = navigation::occurrences(document, offset) else { return Ok(Value::Null) };
    let with_definition = !with_uses || params["context"]["includeDeclaration"] == true;
    let definition = with_definition.then_some(found.definition);
    let uses = if with_uses { found.uses } else { Vec::new() };
    let place = |bytes| lsp::Location {
        uri: document.uri.clone(),
        range: encoding.span(&document.file, bytes),
    };
    Ok(json!(definition.into_iter().chain(uses).map(place).collect::<Vec<_>>()))
}

/// Only the fields that are used are read, so that a client's additions do no harm.
fn field<'a, T: Deserialize<'a>>(params: &'a Value, name: &str) -> Result<T, (ErrorCode, String)> {
    T::deserialize(&params[name])
        .map_err(|error| (ErrorCode::InvalidParams, format!("`{name}` is not valid: {error}")))
}
