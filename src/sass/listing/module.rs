//! Reads the lines that list one cubin.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::code::Code;
use super::data::{Data, Symbols};
use super::instruction;
use crate::figure::{Figure, Origin};
use crate::model::Input;
use crate::sass::decode::Encoding;
use crate::sass::{Function, Module, Op, Spills, Stack, attributes};
use crate::source::{Location, SourceFile, Span, recorded_path};

#[derive(Default)]
enum Section<'a> {
    #[default]
    None,
    /// The code of the function with this index.
    Code(usize, Code<'a>),
    Data(&'a str, Data),
    /// The line after `Function name:` in `cuobjdump -res-usage`.
    Usage(usize),
}

pub struct ModuleReader<'a> {
    file: &'a SourceFile<'a>,
    pub module: Module,
    by_name: FxHashMap<&'a str, usize>,
    section: Section<'a>,
    data: Vec<(&'a str, Data)>,
    symbols: Symbols<'a>,
    /// Whether the listing says which functions are kernels.
    marks_kernels: bool,
    /// Lines of code that made no sense, or at which a function breaks off.
    pub unread: Vec<Span>,
}

impl<'a> ModuleReader<'a> {
    pub fn new(file: &'a SourceFile<'a>) -> Self {
        Self {
            file,
            module: Module::new(Input::Sass, None),
            by_name: FxHashMap::default(),
            section: Section::None,
            data: Vec::new(),
            symbols: Symbols::default(),
            marks_kernels: false,
            unread: Vec::new(),
        }
    }

    pub fn has_code(&self) -> bool {
        matches!(self.section, Section::Code(..))
            || self.module.functions.iter().any(|f| f.body.is_some())
    }

    fn span(&self, part: &str) -> Span {
        super::span_in(self.file.text(), part)
    }

    fn function(&mut self, name: &'a str) -> usize {
        let location = self.file.locate(self.span(name));
        *self.by_name.entry(name).or_insert_with(|| {
            self.module.functions.push(Function::new(name.into(), location, Input::Sass));
            self.module.functions.len() - 1
        })
    }

    fn enter(&mut self, section: Section<'a>) {
        match std::mem::replace(&mut self.section, section) {
            Section::Code(_, code) if code.cut_off_at().is_some() => {
                self.unread.extend(code.cut_off_at())
            }
            Section::Code(index, code) => {
                code.finish(
                    &mut self.module.functions[index],
                    Encoding::of(self.module.arch),
                    self.file,
                );
            }
            Section::Data(name, mut data) => {
                data.end_record();
                self.data.push((name, data));
            }
            Section::None | Section::Usage(_) => {}
        }
    }

    fn enter_code(&mut self, name: &'a str) {
        let index = self.function(name);
        self.enter(Section::Code(index, Code::default()));
    }

    /// `line` is trimmed.
    pub fn line(&mut self, line: &'a str) {
        let span = self.span(line);
        let (statement, is_placed) =
            instruction::offset(line).map_or((line, false), |(rest, _)| (rest, true));
        let (word, rest) = statement.split_once(char::is_whitespace).unwrap_or((statement, ""));
        let rest = rest.trim_start();
        match (word, &mut self.section) {
            (_, Section::Code(_, code)) if is_placed && !word.starts_with('.') => {
                if !instruction::parse(line).is_some_and(|found| code.push(found, span)) {
                    self.unread.push(span);
                }
            }
            ("/*", Section::Code(_, code)) => {
                code.complete(instruction::encoding(line).unwrap_or(0))
            }
            (".section", _) => self.enter_section(rest.split(',').next().unwrap_or(rest)),
            ("Function", _) => match (rest.strip_prefix(':'), rest.strip_suffix(':')) {
                (Some(name), _) => self.enter_code(name.trim()),
                (_, Some(name)) => {
                    let index = self.function(name);
                    self.enter(Section::Usage(index));
                }
                _ => {}
            },
            ("..........", _) => self.enter(Section::None),
            (".elftype", _) => self.module.is_relocatable = rest.contains("ET_REL"),
            (".headerflags", _) if self.module.arch.is_none() => {
                let number = rest
                    .split_once("EF_CUDA_SM")
                    .and_then(|(_, rest)| rest.split([' ', '"']).next());
                self.module.arch = number.and_then(|number| number.parse().ok());
            }
            (_, &mut Section::Usage(index)) => self.read_usage(index, line),
            (_, Section::Data(name, data)) if line.starts_with("//----- nvinfo") => {
                if name.starts_with(".nv.info") {
                    data.start_record();
                }
            }
            (_, Section::Data(_, data)) => data.push(word, rest, &mut self.symbols),
            (_, Section::Code(..)) => self.read_in_code(word, rest),
            (_, Section::None) => {
                let bank =
                    line.split_whitespace().find_map(|field| field.strip_prefix("CONSTANT[3]:"));
                self.module.constant_bytes =
                    bank.and_then(|b| b.parse().ok()).or(self.module.constant_bytes);
            }
        }
    }

    fn enter_section(&mut self, name: &'a str) {
        self.module.is_debug |= name == ".nv_debug_info_reg_sass";
        match name.strip_prefix(".text.") {
            Some(function) => self.enter_code(function),
            None if name.starts_with(".nv.") => self.enter(Section::Data(name, Data::default())),
            None => self.enter(Section::None),
        }
    }

    fn read_in_code(&mut self, word: &'a str, rest: &'a str) {
        let Section::Code(index, code) = &mut self.section else { return };
        let function = &mut self.module.functions[*index];
        let number = |key: &str| -> Option<u32> {
            rest.split_once(key)?.1.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
        };
        if let Some(label) = word.strip_suffix(':') {
            self.marks_kernels = true;
            code.label(label);
        } else if word == "//##" {
            code.source = source_line(rest).map(Arc::new);
        } else if word == ".other" && code.is_empty() {
            function.is_kernel |= rest.contains("STO_CUDA_ENTRY");
        } else if let Some(count) = number("SHI_REGISTERS=") {
            function.registers = Figure::exact(count.into(), Origin::Sass);
        } else if let Some(count) = number("SHF_BARRIERS=") {
            function.barriers = Some(count);
        }
    }

    /// `REG:24 STACK:96 SHARED:0 LOCAL:0 CONSTANT[0]:540`. Only kernels have constant bank 0.
    fn read_usage(&mut self, index: usize, line: &str) {
        self.section = Section::None;
        self.marks_kernels = true;
        let function = &mut self.module.functions[index];
        for (key, value) in line.split_whitespace().filter_map(|field| field.split_once(':')) {
            match (key, value.parse::<u32>()) {
                ("REG", Ok(count @ 1..)) => {
                    function.registers = Figure::exact(count.into(), Origin::Sass)
                }
                ("STACK", bytes) => function.stack = bytes.map_or(Stack::Unbounded, Stack::Bytes),
                ("SHARED", bytes) => function.shared_section_bytes = bytes.ok().map(u64::from),
                ("CONSTANT[0]", _) => function.is_kernel = true,
                _ => {}
            }
        }
    }

    pub fn finish(mut self) -> (Module, Vec<Span>) {
        self.enter(Section::None);
        if self.data.iter().any(|(name, _)| *name == ".nv.info") {
            self.read_data();
        }
        let functions = &mut self.module.functions;
        if !self.marks_kernels {
            functions.iter_mut().for_each(|function| function.is_kernel = exits_first(function));
        }
        Spills::mark_rest(functions, false);
        (self.module, self.unread)
    }

    /// The listing shows every section, so what is absent is zero.
    fn read_data(&mut self) {
        self.module.constant_bytes = Some(0);
        let functions = &mut self.module.functions;
        for function in functions.iter_mut() {
            (function.shared_section_bytes, function.param_bytes) = (Some(0), Some(0));
            function.barriers.get_or_insert(0);
        }
        for (name, data) in &self.data {
            let after = |prefix| self.by_name.get(name.strip_prefix(prefix)?).copied();
            if *name == ".nv.constant3" {
                self.module.constant_bytes = Some(data.size);
            } else if let Some(index) = after(".nv.shared.") {
                functions[index].shared_section_bytes = Some(data.size);
            }
            let owner = after(".nv.info.");
            for record in attributes::records(&data.bytes).flatten() {
                let named = || self.by_name.get(&*self.symbols.name(record.symbol()?)?).copied();
                if let Some(index) = owner.or_else(named) {
                    record.apply(&mut functions[index], Origin::Sass, |symbol| {
                        self.symbols.name(symbol)
                    });
                }
            }
        }
    }
}

/// A kernel leaves by `EXIT` before any embedded callee returns; a device function returns.
fn exits_first(function: &Function) -> bool {
    let mut events = function.body.iter().flat_map(|body| &body.events);
    events
        .find(|event| matches!(event.op, Op::Exit | Op::Return))
        .is_none_or(|event| event.op == Op::Exit)
}

/// The outermost place of `File "a.h", line 3 inlined at "k.cu", line 9`.
fn source_line(comment: &str) -> Option<Location> {
    let (before, line) = comment.rsplit_once("\", line ")?;
    let line = line.split_whitespace().next()?.parse().ok()?;
    Some(Location::point(recorded_path(before.rsplit_once('"')?.1).into(), line, 0))
}
