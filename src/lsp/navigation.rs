//! Definitions, references and the outline of PTX. In C++ they are left to clangd.

use std::ops::Range;

use gen_lsp_types::{self as lsp, SymbolKind};

use super::document::Document;
use super::names::{Name, Names, Role};
use super::positions::Encoding;
use crate::model::name;
use crate::ptx::{self, Function, Module};

const MAX_REFERENCES: usize = 10_000;
const MAX_LABELS: usize = 1000;

pub struct Occurrences {
    pub definition: Range<usize>,
    pub uses: Vec<Range<usize>>,
}

fn modules(document: &Document) -> Vec<Module<'_>> {
    let text = document.file.text();
    let is_ptx = !document.is_source()
        && !crate::script::has_script_extension(document.name())
        && (ptx::is_ptx(text) || ptx::has_version(text));
    if is_ptx { ptx::parse(text).0 } else { Vec::new() }
}

/// From its first result or its name to the end of its body.
fn extent(function: &Function) -> Range<usize> {
    let start = function.results.first().map_or(function.span, |result| result.span).start;
    let end = function.body.unwrap_or(function.span).end.max(function.span.end);
    start.min(function.span.start) as usize..end as usize
}

/// The names in a function, from the `(` before its results.
fn names_in<'a>(text: &'a str, function: &Function) -> Names<'a> {
    let Range { start, end } = extent(function);
    let opening = text[..start].rfind('(').filter(|_| !function.results.is_empty());
    Names::read(text, opening.unwrap_or(start)..end)
}

/// Of the label, register, variable or function at `offset`.
pub fn occurrences(document: &Document, offset: usize) -> Option<Occurrences> {
    let text = document.file.text();
    let modules = modules(document);
    let module = modules.iter().rfind(|module| module.span.start as usize <= offset)?;
    let function = module.functions.iter().find(|function| extent(function).contains(&offset));
    let bytes = |uses: Vec<Name>| uses.iter().take(MAX_REFERENCES).map(Name::bytes).collect();
    if let Some(function) = function {
        let names = names_in(text, function);
        if let (Some(declaration), uses) = names.resolve(names.at(offset)?) {
            return Some(Occurrences { definition: declaration.bytes(), uses: bytes(uses) });
        }
    }
    let names = Names::read(text, module.span.range());
    let name = names.at(offset)?;
    let functions = module.functions.iter().map(|function| (function.name, function.span));
    let globals = module.globals.iter().map(|variable| (variable.name, variable.span));
    let (_, span) = functions.chain(globals).find(|(own, _)| *own == name.text)?;
    let start = span.start as usize;
    let mut uses = names.resolve(name).1;
    uses.retain(|other| other.start != start);
    Some(Occurrences { definition: start..start + name.text.len(), uses: bytes(uses) })
}

pub fn symbols(document: &Document, encoding: Encoding) -> Vec<lsp::DocumentSymbol> {
    let symbol = |name: String, kind, whole: Range<usize>, own: Range<usize>| lsp::DocumentSymbol {
        name,
        detail: None,
        kind,
        tags: None,
        #[expect(deprecated, reason = "the struct has no default")]
        deprecated: None,
        range: encoding.span(&document.file, whole),
        selection_range: encoding.span(&document.file, own),
        children: None,
    };
    let mut symbols = Vec::new();
    for module in modules(document) {
        symbols.extend(module.globals.iter().map(|global| {
            let detail = Some(crate::text::size(global.bytes)).filter(|_| global.bytes > 0);
            let (name, bytes) = (name::short(global.name), global.span.range());
            lsp::DocumentSymbol {
                detail,
                ..symbol(name, SymbolKind::Variable, bytes.clone(), bytes)
            }
        }));
        for function in module.functions.iter().filter(|function| function.body.is_some()) {
            let names = names_in(document.file.text(), function).all;
            let labels = names.iter().filter(|name| name.role == Role::Label).take(MAX_LABELS);
            let labels =
                labels.map(|l| symbol(l.text.into(), SymbolKind::Key, l.bytes(), l.bytes()));
            let (name, own) = (name::short(function.name), function.span.range());
            symbols.push(lsp::DocumentSymbol {
                detail: Some(if function.is_kernel { "kernel" } else { "function" }.into()),
                children: Some(labels.collect()),
                ..symbol(name, SymbolKind::Function, extent(function), own)
            });
        }
    }
    symbols.retain(|symbol| !symbol.name.is_empty());
    symbols.sort_by_key(|symbol| symbol.range);
    symbols
}
