//! The top level of a file: its modules and their declarations, with bodies passed over.

use std::collections::hash_map::Entry;

use nom::Parser;
use nom::character::complete::{char, u16};
use nom::combinator::opt;
use nom::sequence::{separated_pair, terminated};

use super::ahead::Ahead;
use super::declaration::{Linkage, declaration, linkage};
use super::expression::count;
use super::header::{header, pragma};
use super::scan::{after_braces, next_line_with};
use super::token::{
    Error, Parsed, after_line, between, comma_list, dotted, expected, mark, name, peek, skip,
    span_of,
};
use super::{Base, Fault, Function, MAX_FAULTS, Module, Space, Variable, debug};
use crate::source::{Span, recorded_path};
use crate::target::PtxVersion;

/// Lines that can only be at the top level, where reading resumes after a fault.
const TOP_LEVEL: [&str; 7] =
    [".visible", ".entry", ".func", ".weak", ".extern .func", ".version", "Fatbin "];
/// What cuobjdump prints between modules.
const BANNERS: [&str; 2] = ["Fatbin ", "member "];

/// The modules of `text`, and what is wrong outside their bodies.
pub fn parse(text: &str) -> (Vec<Module<'_>>, Vec<Fault>) {
    parse_with(text, Ahead::of(text))
}

fn parse_with<'a>(text: &'a str, mut ahead: Ahead<'a>) -> (Vec<Module<'a>>, Vec<Fault>) {
    let mut outline = Outline { text, ..Outline::default() };
    let mut rest = skip(text);
    while !rest.is_empty() && outline.faults.len() < MAX_FAULTS {
        if !outline.has_open_body
            && let Some(kernel) = ahead.take(text.len() - rest.len())
            && let Some(body) = kernel.body
        {
            outline.define(kernel);
            rest = skip(&text[body.end as usize..]);
            continue;
        }
        rest = skip(match outline.statement(rest) {
            Ok((rest, ())) => rest,
            Err(error) => outline.recover(rest, Error::of(error)),
        });
    }
    outline.finish_module(text.len());
    (outline.modules, outline.faults)
}

/// Whether `text` starts as PTX does, and has something that only PTX has.
pub fn is_ptx(text: &str) -> bool {
    let start = skip(text);
    match dotted(start) {
        Ok((rest, "version")) => peek(rest).1 != b'"',
        Ok((
            _,
            "target" | "entry" | "visible" | "func" | "extern" | "weak" | "global" | "const"
            | "shared" | "file",
        )) => has_version(text) || (text.contains(".entry") && text.contains(".reg")),
        _ => BANNERS.iter().any(|banner| start.starts_with(banner)) && has_version(text),
    }
}

/// Whether some line is a PTX `.version` directive.
pub fn has_version(text: &str) -> bool {
    memchr::memmem::find_iter(text.as_bytes(), ".version").any(|at| {
        let before = text[..at].trim_end_matches([' ', '\t']);
        (before.is_empty() || before.ends_with('\n'))
            && version(&text[at + ".version".len()..]).is_ok()
    })
}

fn version(input: &str) -> Parsed<'_, PtxVersion> {
    separated_pair(u16, char('.'), u16)
        .map(|(major, minor)| PtxVersion::new(major, minor))
        .parse(skip(input))
}

#[derive(Default)]
struct Outline<'a> {
    text: &'a str,
    modules: Vec<Module<'a>>,
    module: Module<'a>,
    aliases: Vec<(&'a str, &'a str)>,
    faults: Vec<Fault>,
    /// Once a body has no end, searching the whole rest of the file for each would be quadratic.
    has_open_body: bool,
}

impl<'a> Outline<'a> {
    fn statement(&mut self, input: &'a str) -> Parsed<'a, ()> {
        let (after_linkage, linkage) = linkage(input);
        let Ok((rest, word)) = dotted(after_linkage) else {
            return match input.as_bytes() {
                [b';', ..] => Ok((&input[1..], ())),
                [b'@', b'@', ..] => Ok((after_line(input), ())),
                _ if BANNERS.iter().any(|banner| input.starts_with(banner)) => {
                    Ok((next_line_with(input, &[".version"]), ()))
                }
                _ => expected(after_linkage, "a directive such as `.entry`"),
            };
        };
        match word {
            "entry" | "func" => self.function(rest, linkage, word == "entry"),
            "version" => self.version(input, rest),
            "target" => self.target(input, rest),
            "address_size" => count.map(drop).parse(rest),
            "pragma" => pragma.map(drop).parse(rest),
            "loc" => debug::loc.map(drop).parse(rest),
            "loc_intermediate" => debug::place.map(drop).parse(rest),
            "nv_intermediate_source_section" => debug::intermediate_sources(rest),
            "file" => debug::file
                .map(|(index, path)| _ = self.module.files.insert(index, recorded_path(path)))
                .parse(rest),
            "alias" => terminated(separated_pair(name, mark(b','), name), mark(b';'))
                .map(|alias| self.aliases.push(alias))
                .parse(rest),
            "section" => {
                let (start, _) = (dotted.or(name), mark(b'{')).parse(rest)?;
                let braces = &rest[rest.len() - start.len() - 1..];
                Ok((self.after_block(braces), ()))
            }
            _ if word == "align" || Space::named(word.as_bytes()).is_some() => {
                declaration(self.text, after_linkage, linkage, |variable| self.declare(variable))
            }
            _ => expected(after_linkage, "a directive such as `.entry`"),
        }
    }

    fn version(&mut self, start: &'a str, input: &'a str) -> Parsed<'a, ()> {
        let offset = span_of(self.text, start).start as usize;
        if self.module.version.is_some() || !self.module.functions.is_empty() {
            self.finish_module(offset);
        }
        // Templates leave a placeholder here.
        let (rest, version) = version
            .map(Some)
            .or(name.map(|_| None))
            .parse(input)
            .or_else(|_| expected(input, "a version such as 8.0"))?;
        self.module.version =
            version.map(|version| (version, span_of(self.text, between(start, rest))));
        Ok((rest, ()))
    }

    fn target(&mut self, start: &'a str, input: &'a str) -> Parsed<'a, ()> {
        let (rest, words) = comma_list(name).parse(input)?;
        self.module.is_debug |= words.contains(&"debug");
        if let Some(arch) = words.iter().find_map(|word| word.parse().ok()) {
            self.module.target = Some((arch, span_of(self.text, between(start, rest))));
        }
        Ok((rest, ()))
    }

    fn function(&mut self, input: &'a str, linkage: Linkage, is_kernel: bool) -> Parsed<'a, ()> {
        let (rest, mut function) = header(self.text, input, is_kernel)?;
        let rest = match peek(rest) {
            (start, b'{') => {
                let rest = self.after_block(start);
                function.body = Some(span_of(self.text, between(start, rest)));
                rest
            }
            (_, b';' | b'.') => opt(mark(b';')).parse(rest)?.0,
            (_, 0) if linkage.is_extern => rest,
            _ => return expected(rest, "`{` or `;`"),
        };
        self.define(function);
        Ok((rest, ()))
    }

    /// What follows the block that `start` opens. One with no end stops at the next function.
    fn after_block(&mut self, start: &'a str) -> &'a str {
        let until_next = || between(start, next_line_with(start, &TOP_LEVEL));
        let within = if self.has_open_body { until_next() } else { start };
        if let Some(rest) = after_braces(within) {
            return &start[within.len() - rest.len()..];
        }
        self.has_open_body = true;
        let message = "this `{` is never closed; is the file cut short?".to_owned();
        self.faults.push(Fault { span: span_of(self.text, &start[..1]), message });
        &start[until_next().len()..]
    }

    fn define(&mut self, function: Function<'a>) {
        let functions = &mut self.module.functions;
        if let Some(&Base::Function(index)) = self.module.symbols.get(function.name) {
            let earlier = &mut functions[index as usize];
            if earlier.body.is_none() {
                *earlier = Function {
                    never_returns: earlier.never_returns || function.never_returns,
                    ..function
                };
            } else if function.body.is_some() {
                let message =
                    format!("`{}` is defined twice", crate::model::name::short(function.name));
                self.faults.push(Fault { span: function.span, message });
            }
        } else {
            self.module.symbols.insert(function.name, Base::Function(functions.len() as u32));
            functions.push(function);
        }
    }

    fn declare(&mut self, variable: Variable<'a>) {
        let globals = &mut self.module.globals;
        match self.module.symbols.entry(variable.name) {
            Entry::Occupied(earlier) => {
                if let (Base::Global(index), false) = (*earlier.get(), variable.is_extern) {
                    globals[index as usize] = variable;
                }
            }
            Entry::Vacant(free) => {
                free.insert(Base::Global(globals.len() as u32));
                globals.push(variable);
            }
        }
    }

    fn recover(&mut self, start: &'a str, error: Error<'a>) -> &'a str {
        self.faults.push(error.fault(self.text));
        if error.is_unended_line() {
            error.at
        } else if skip(error.at).starts_with("/*") {
            &start[start.len()..]
        } else if matches!(dotted(linkage(start).0), Ok((_, "entry" | "func"))) {
            next_line_with(start, &TOP_LEVEL)
        } else {
            let others =
                [".target", ".global", ".const", ".shared", ".extern", ".file", ".section"];
            next_line_with(start, &[TOP_LEVEL, others].concat())
        }
    }

    fn finish_module(&mut self, end: usize) {
        let next = Module { span: Span::new(end, end), ..Module::default() };
        let mut module = std::mem::replace(&mut self.module, next);
        for (alias, meant) in self.aliases.drain(..) {
            module.symbol(meant).map(|meant| module.symbols.insert(alias, meant));
        }
        module.text = self.text;
        module.span.end = end as u32;
        self.modules.push(module);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reading_ahead_changes_nothing() {
        let kernel = |name| format!("\n.visible .entry {name}(.param .u64 p)\n{{\n ret; // é\n}}");
        let [a, b, c, hidden] = ["a", "b", "c", "hidden"].map(kernel);
        let whole = format!(
            ".version 8.0{a}/*{hidden}*/\n.visible .entry b();{b}{a}\n.version 8.1\r{c}\
             \n.visible .entry broken({b}\n.visible .entry open() {{{a}"
        );
        let taken = Ahead::in_pieces(&whole, 64).take(".version 8.0\n".len());
        assert_eq!(taken.map(|kernel| kernel.name), Some("a"));
        for (end, _) in whole.char_indices() {
            let text = &whole[..end];
            let plain = format!("{:?}", parse(text));
            for piece_bytes in [20, 64, 1000] {
                let shared = parse_with(text, Ahead::in_pieces(text, piece_bytes));
                assert_eq!(format!("{shared:?}"), plain);
            }
        }
    }
}
