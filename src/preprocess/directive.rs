//! Reads the files, and runs their directives.

use std::path::Path;
use std::sync::Arc;

use ustr::Ustr;

use super::lexer::{Kind, Token, spell};
use super::macros::Macro;
use super::outline::{Directive, Outline, Piece, Segment};
use super::{Fault, FaultKind, MAX_INCLUDE_DEPTH, MAX_INCLUDED_BYTES, Preprocessor};
use crate::source::{Include, Location, SourceFile, normalized};
use crate::text;

/// A file being read.
pub struct Open {
    pub outline: Arc<Outline>,
    /// The segment to read next.
    pub next: usize,
    pub conditions: Vec<Condition>,
}

pub struct Condition {
    /// The positions of the `#if` and of each `#elif` and `#else` so far.
    pub branches: Vec<usize>,
    pub is_live: bool,
    /// No later branch can be live.
    is_settled: bool,
}

impl Open {
    pub fn is_live(&self) -> bool {
        self.conditions.last().is_none_or(|condition| condition.is_live)
    }

    pub fn directive(&self, position: usize) -> &Directive {
        match &self.outline.segments[position] {
            Segment::Directive(directive) => directive,
            Segment::Text(_) => unreachable!("a branch starts at a directive"),
        }
    }
}

impl Preprocessor<'_> {
    /// Reads a file and all that it includes.
    pub(super) fn read(&mut self, outline: Arc<Outline>) {
        self.output.outlines.push(outline.clone());
        self.open.push(Open { outline: outline.clone(), next: 0, conditions: Vec::new() });
        while let Some(position) = self.next_run() {
            self.expand_run(&outline, position);
        }
        let open = self.innermost();
        if let Some(unclosed) =
            open.conditions.first().map(|it| open.directive(it.branches[0]).head)
        {
            self.fault(FaultKind::Syntax, unclosed.place, "this `#if` has no `#endif`");
        }
        if let Some(start) = outline.open_comment {
            self.fault(FaultKind::Syntax, start, "this comment never ends");
        }
        self.open.pop();
    }

    pub(super) fn innermost(&self) -> &Open {
        self.open.last().expect("a file is being read")
    }

    fn innermost_mut(&mut self) -> &mut Open {
        self.open.last_mut().expect("a file is being read")
    }

    /// Runs directives up to the next run of live text in the file, and gives its position.
    pub(super) fn next_run(&mut self) -> Option<usize> {
        let outline = self.innermost().outline.clone();
        while !self.is_stopped {
            let open = self.innermost_mut();
            let (position, is_live) = (open.next, open.is_live());
            let segment = outline.segments.get(position)?;
            open.next += 1;
            match segment {
                Segment::Directive(directive) => self.run_directive(directive, position, is_live),
                Segment::Text(_) if is_live => return Some(position),
                Segment::Text(run) => self.note_hidden_code(run),
            }
        }
        None
    }

    fn run_directive(&mut self, directive: &Directive, position: usize, is_live: bool) {
        let Directive { head, rest, definition } = directive;
        match head.text.as_str() {
            "if" | "ifdef" | "ifndef" => {
                let holds = is_live && self.holds(directive);
                let is_settled = holds || !is_live;
                let condition = Condition { branches: vec![position], is_live: holds, is_settled };
                self.innermost_mut().conditions.push(condition);
            }
            "elif" | "elifdef" | "elifndef" | "else" | "endif" => self.branch(directive, position),
            "define" if !is_live => self.note_hidden_macro(rest),
            _ if !is_live => {}
            "define" => match definition.get_or_init(|| Macro::parse(rest)) {
                // Only a build for the CPU empties it, and that is never the one with the kernels.
                Ok(defined) if defined.name == "__shared__" && defined.body.is_empty() => {}
                Ok(defined) => _ = self.macros.insert(defined.name, defined.clone()),
                Err(message) => self.fault(FaultKind::Syntax, head.place, *message),
            },
            "undef" if let Some(name) = rest.first() => _ = self.macros.remove(&name.text),
            // Its text could not become part of the argument in hand.
            "include" | "import" | "pragma" if self.is_in_arguments => {}
            "include" | "import" => self.include(head, rest),
            "pragma" => self.pragma(head, rest),
            "error" => {
                let message = format!("#error {}", text::clipped(&spell(rest), 200));
                self.fault(FaultKind::Syntax, head.place, message);
            }
            _ => {}
        }
    }

    fn branch(&mut self, directive: &Directive, position: usize) {
        let head = &directive.head;
        let Some(Condition { mut branches, is_settled, .. }) =
            self.innermost_mut().conditions.pop()
        else {
            let message = format!("this `#{}` has no `#if`", head.text);
            return self.fault(FaultKind::Syntax, head.place, message);
        };
        if !head.is("endif") {
            let is_live = !is_settled && self.holds(directive);
            branches.push(position);
            let condition = Condition { branches, is_live, is_settled: is_settled || is_live };
            self.innermost_mut().conditions.push(condition);
        }
    }

    fn pragma(&mut self, head: &Token, words: &[Token]) {
        let file = self.innermost().outline.file.clone();
        match words.first().map(|word| word.text.as_str()) {
            Some("once") => _ = self.read_once.insert(file.name().clone()),
            Some("pack") => self.pack(words),
            Some("omp" | "acc") => {
                let token = Token { kind: Kind::Pragma, text: spell(words).into(), ..*head };
                self.output.pieces.push(Arc::new(Piece::new(&file, vec![token])));
            }
            _ => {}
        }
    }

    /// While `#pragma pack` is in force, every class is given the attribute that means the same.
    fn pack(&mut self, words: &[Token]) {
        let has = |word| words.iter().any(|token| token.is(word));
        let is_set = words.iter().any(|token| token.kind == Kind::Number);
        let was_packing = self.packing.last() == Some(&true);
        if !has("push") {
            self.packing.pop();
        }
        if !has("pop") {
            self.packing.push(is_set || (has("push") && was_packing));
        }
        for key in ["struct", "class"] {
            self.macros.remove(&Ustr::from(key));
            if self.packing.last() == Some(&true) {
                self.define(&format!("{key} {key} __attribute__((packed))"));
            }
        }
    }

    /// From the text that would follow `#define`.
    pub(super) fn define(&mut self, text: &str) {
        if let Ok(defined) = Macro::from_text(text) {
            self.macros.insert(defined.name, defined);
        }
    }

    fn include(&mut self, head: &Token, line: &[Token]) {
        let expanded;
        let line = if line.first().is_some_and(|first| first.kind == Kind::Name) {
            expanded = self.expand_all(line.to_vec());
            &expanded
        } else {
            line
        };
        let Some((name, is_quoted)) = header_name(line) else {
            return self.fault(FaultKind::Syntax, head.place, "`#include` needs a file name");
        };
        let is_modelled = (self.options.is_modelled)(&name);
        let found =
            if is_modelled { self.beside(&name, is_quoted) } else { self.find(&name, is_quoted) };
        let Some(file) = found else {
            if !is_modelled {
                self.note_missing(name, is_quoted, &line[0]);
            }
            return;
        };
        if self.read_once.contains(file.name()) {
            return;
        }
        let outline = Outline::shared(&file);
        if outline.guard.is_some_and(|guard| self.macros.contains_key(&guard)) {
            return;
        }
        // Opening even an empty file has a cost.
        self.included_bytes += file.text().len().max(1024);
        if self.open.len() > MAX_INCLUDE_DEPTH {
            let message = format!("includes nest more than {MAX_INCLUDE_DEPTH} deep");
            self.fault(FaultKind::Limit, head.place, message);
        } else if self.included_bytes > MAX_INCLUDED_BYTES {
            let message = format!("it includes over {}", text::size(MAX_INCLUDED_BYTES as u64));
            self.fault(FaultKind::Limit, head.place, message);
        } else {
            self.read(outline);
        }
    }

    fn note_missing(&mut self, name: String, is_quoted: bool, at: &Token) {
        if self.output.missing_headers.contains(&name) {
            return;
        }
        if is_quoted {
            let message = format!("`{name}` was not found; give its folder with -I");
            self.fault(FaultKind::MissingInclude, at.place, message);
        }
        self.output.missing_headers.insert(name);
    }

    /// A project may have a `"math.h"` of its own.
    fn beside(&self, name: &str, is_quoted: bool) -> Option<Arc<SourceFile<'static>>> {
        let includer = self.innermost().outline.file.name();
        let place = Include { name, is_quoted, includer, folders: &[] }.places().next()?;
        self.options.sources.open(&place.to_string_lossy()).filter(|it| it.name() != includer)
    }

    pub(super) fn find(&self, name: &str, is_quoted: bool) -> Option<Arc<SourceFile<'static>>> {
        let includer = self.innermost().outline.file.name();
        let folders: Vec<&Path> =
            self.options.compilation.search_path(is_quoted).map(|it| &**it).collect();
        self.options.sources.include(Include { name, is_quoted, includer, folders: &folders })
    }

    /// Reads `header` before `main`, as `-include` does.
    pub(super) fn force_include(&mut self, header: &Path, main: &SourceFile) {
        let name = normalized(header).to_string_lossy().into_owned();
        if let Some(file) = self.options.sources.open(&name) {
            self.read(Outline::shared(&file));
        } else if !(self.options.is_modelled)(&name) {
            self.output.faults.push(Fault {
                kind: FaultKind::MissingInclude,
                location: Location::whole(main.name().clone()),
                message: format!("`{name}`, which the build includes first, was not found"),
            });
        }
    }
}

/// The name, and whether it is in quotes.
pub fn header_name(line: &[Token]) -> Option<(String, bool)> {
    let spelled = spell(line).replace('\\', "/");
    match spelled.strip_prefix('"') {
        Some(rest) => Some((rest.split_once('"')?.0.to_owned(), true)),
        None => Some((spelled.strip_prefix('<')?.split_once('>')?.0.to_owned(), false)),
    }
}
