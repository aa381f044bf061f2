//! Reads what `cuobjdump -sass`, `cuobjdump -res-usage` and `nvdisasm` print.

mod code;
mod data;
mod instruction;
mod module;

use memchr::memmem;

use self::module::ModuleReader;
use super::Module;
use crate::source::{SourceFile, Span};
use crate::target::{Arch, PtxVersion};

/// One image of a listing.
pub struct Part<'a> {
    /// Its first line.
    pub heading: Span,
    /// The archive member that it is from.
    pub member: Option<&'a str>,
    /// It is from a fatbin.
    pub is_packed: bool,
    pub arch: Option<Arch>,
    pub content: Content,
}

pub enum Content {
    /// With the lines of code that made no sense.
    Machine(Module, Vec<Span>),
    /// Its text is there only under `cuobjdump -ptx`.
    Ptx(Option<PtxVersion>, Option<Span>),
    Other,
}

/// Whether a line starts a function in one of the listings' ways, and code or figures follow.
pub fn is_listing(text: &str) -> bool {
    let follows = |mark: &str, is_proof: fn(&str) -> bool| {
        memmem::find_iter(text.as_bytes(), mark).take(8).any(|at| {
            let rest = &text[at..text.floor_char_boundary(at + PROOF_BYTES)];
            rest.lines().skip(1).take(32).any(|line| is_proof(line.trim()))
        })
    };
    let is_code = |line: &str| instruction::parse(line).is_some();
    follows("Function : ", is_code)
        || follows("\"ax\",@progbits", is_code)
        || follows("Resource usage:", |line| line.starts_with("REG:"))
}

/// nvdisasm repeats a function's name, which can be long, several times before its code.
const PROOF_BYTES: usize = 1 << 18;

fn span_in(text: &str, part: &str) -> Span {
    let start = part.as_ptr() as usize - text.as_ptr() as usize;
    Span::new(start, start + part.len())
}

pub fn parse<'a>(file: &'a SourceFile<'a>) -> Vec<Part<'a>> {
    let mut parser = Parser { file, parts: Vec::new(), member: None, open: None };
    file.text()
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty())
        .for_each(|line| parser.line(line));
    parser.close();
    parser.parts
}

struct Parser<'a> {
    file: &'a SourceFile<'a>,
    parts: Vec<Part<'a>>,
    member: Option<&'a str>,
    /// Reads into the last part, if that is machine code.
    open: Option<ModuleReader<'a>>,
}

impl<'a> Parser<'a> {
    fn close(&mut self) {
        if let (Some(reader), Some(part)) = (self.open.take(), self.parts.last_mut()) {
            let (module, unread) = reader.finish();
            part.arch = module.arch;
            part.content = Content::Machine(module, unread);
        }
    }

    /// `kind` is that of a fatbin's entry.
    fn start(&mut self, line: &str, kind: Option<&str>) {
        self.close();
        self.open = matches!(kind, None | Some("elf")).then(|| ModuleReader::new(self.file));
        self.parts.push(Part {
            heading: span_in(self.file.text(), line),
            member: self.member,
            is_packed: kind.is_some(),
            arch: None,
            content: if kind == Some("ptx") { Content::Ptx(None, None) } else { Content::Other },
        });
    }

    fn line(&mut self, line: &'a str) {
        if let Some(kind) =
            line.strip_prefix("Fatbin ").and_then(|rest| rest.strip_suffix(" code:"))
        {
            return self.start(line, Some(kind));
        } else if let Some(path) =
            line.strip_prefix("member ").and_then(|rest| rest.strip_suffix(':'))
        {
            self.member = path.rsplit(':').next();
            return;
        }
        let named =
            ["arch = ", "code for ", ".target"].iter().find_map(|key| line.strip_prefix(key));
        let arch: Option<Arch> = named.and_then(|rest| rest.split(',').next()?.parse().ok());
        // Listings of several cubins may have been joined.
        let starts_another =
            arch.is_some() && self.open.as_ref().is_some_and(ModuleReader::has_code);
        if self.parts.is_empty() || starts_another {
            self.start(line, None);
        }
        let span = span_in(self.file.text(), line);
        let Some(part) = self.parts.last_mut() else { return };
        if arch.is_some() && part.arch.is_none() {
            part.arch = arch;
            part.heading = if part.is_packed { part.heading } else { span };
            self.open.iter_mut().for_each(|reader| reader.module.arch = arch);
        }
        match (&mut self.open, &mut part.content) {
            (Some(reader), _) => reader.line(line),
            (_, Content::Ptx(_, Some(text))) => text.end = span.end,
            (_, Content::Ptx(_, text)) if line.starts_with(".version") => *text = Some(span),
            (_, Content::Ptx(version @ None, _)) => *version = code_version(line),
            _ => {}
        }
    }
}

/// `code version = [9,0]`.
fn code_version(line: &str) -> Option<PtxVersion> {
    let (major, minor) =
        line.strip_prefix("code version = [")?.strip_suffix(']')?.split_once(',')?;
    Some(PtxVersion::new(major.parse().ok()?, minor.parse().ok()?))
}
