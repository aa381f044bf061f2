//! Code actions: a finding's mechanical fix, and a comment that suppresses it.

use std::collections::HashMap;

use gen_lsp_types::{self as lsp, CodeActionKind};

use super::document::Document;
use super::findings::Finding;
use crate::source::SourceFile;

pub fn actions<'a>(
    document: &Document,
    findings: impl Iterator<Item = &'a Finding>,
    asked: lsp::Range,
    only: Option<&[String]>,
) -> Vec<lsp::CodeAction> {
    let is_wanted = |kind: &String| kind == "quickfix" || kind.is_empty();
    if only.is_some_and(|kinds| !kinds.iter().any(is_wanted)) {
        return Vec::new();
    }
    let is_near = |finding: &&Finding| {
        let own = finding.diagnostic.range;
        own.start.line <= asked.end.line && asked.start.line <= own.end.line
    };
    let mut actions: Vec<lsp::CodeAction> = Vec::new();
    for finding in findings.filter(is_near) {
        let repair = finding.fix.as_ref().map(|fix| lsp::CodeAction {
            is_preferred: Some(true),
            ..action(fix.title.clone(), finding, &fix.uri, fix.edit.clone())
        });
        let suppression = finding.suppressible.and_then(|rule| {
            let edit = suppression(&document.file, finding.diagnostic.range.start.line, rule)?;
            Some(action(format!("Suppress {rule} here"), finding, &document.uri, edit))
        });
        for offered in repair.into_iter().chain(suppression) {
            if actions.iter().all(|earlier| earlier.edit != offered.edit) {
                actions.push(offered);
            }
        }
    }
    actions.sort_by_key(|action| action.is_preferred.is_none());
    actions
}

fn action(
    title: String,
    finding: &Finding,
    uri: &lsp::Uri,
    edit: lsp::TextEdit,
) -> lsp::CodeAction {
    let changes = Some(HashMap::from([(uri.clone(), vec![edit])]));
    lsp::CodeAction {
        title,
        kind: Some(CodeActionKind::QuickFix),
        diagnostics: Some(vec![finding.diagnostic.clone()]),
        edit: Some(lsp::WorkspaceEdit { changes, ..lsp::WorkspaceEdit::default() }),
        ..lsp::CodeAction::default()
    }
}

/// A comment above `line`, counted from 0. Inside a `#define` it would end the macro.
fn suppression(file: &SourceFile, line: u32, rule: &str) -> Option<lsp::TextEdit> {
    let text_of = |line: u32| &file.text()[file.line_span(line + 1).range()];
    if line > 0 && text_of(line - 1).ends_with('\\') {
        return None;
    }
    let code = text_of(line);
    let indent = &code[..code.len() - code.trim_start_matches([' ', '\t']).len()];
    let is_crlf = file.text()[file.line_span(1).end as usize..].starts_with('\r');
    let ending = if is_crlf { "\r\n" } else { "\n" };
    let start = lsp::Position { line, character: 0 };
    let opener = if crate::script::has_script_extension(file.name()) { "#" } else { "//" };
    let new_text = format!("{indent}{opener} ptxlint: allow({rule}){ending}");
    Some(lsp::TextEdit { range: lsp::Range { start, end: start }, new_text })
}
