//! Reads the files, and runs their directives.

use std::cell::Cell;
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use super::lexer::{Kind, Token, token_at};
use super::{Fault, FaultKind, MAX_INCLUDE_DEPTH, MAX_INCLUDED_BYTES, Preprocessor};
use crate::source::{Location, SourceFile};
use crate::text;

pub struct Macro {
    /// `None` for an object-like macro. A variadic one's last takes the rest.
    pub parameters: Option<usize>,
    pub is_variadic: bool,
    /// Each token with the parameter that it names.
    pub body: Vec<(Token, Option<usize>)>,
    pub is_active: Cell<bool>,
}

/// A file being read.
pub struct Open {
    file: u32,
    offset: usize,
    conditions: Vec<Condition>,
    /// The name in an opening `#ifndef`, while that may still turn out to enclose the whole file.
    guard: Option<Box<str>>,
}

struct Condition {
    opening: Token,
    is_live: bool,
    /// No later branch can be live.
    is_settled: bool,
    /// Another architecture might take a branch that is not live here.
    is_per_arch: bool,
}

impl Preprocessor<'_> {
    pub(super) fn enter(&mut self, file: Arc<SourceFile<'static>>) {
        let index = self.texts.files.len() as u32;
        self.open.push(Open { file: index, offset: 0, conditions: Vec::new(), guard: None });
        self.texts.files.push(file);
        self.output.cut();
    }

    /// The next token that the files give once their directives have run.
    pub(super) fn next_in_file(&mut self) -> Option<Token> {
        while !self.is_stopped {
            let open = self.open.last_mut()?;
            let text = self.texts.files[open.file as usize].text();
            let Some(token) = token_at(text, open.file, open.offset) else {
                self.leave();
                continue;
            };
            let is_first = open.offset == 0;
            open.offset = token.spelling.end as usize;
            if open.conditions.is_empty() {
                open.guard = None;
            }
            if token.starts_line && token.is(b'#') {
                let line = self.rest_of_line();
                self.directive(&line, is_first);
            } else if open.conditions.last().is_none_or(|condition| condition.is_live) {
                return Some(token);
            } else if self.is_under_arch_condition() && self.declares_kernel(&token) {
                let message =
                    "a kernel under a condition on `__CUDA_ARCH__` was not read as source";
                self.fault(FaultKind::DeviceOnlyKernel, &token, message);
            }
        }
        None
    }

    fn is_under_arch_condition(&self) -> bool {
        let innermost = self.open.last().and_then(|open| open.conditions.last());
        innermost.is_some_and(|condition| condition.is_per_arch)
    }

    fn declares_kernel(&self, token: &Token) -> bool {
        let is_global = |token: &Token| self.texts.of(token) == "__global__";
        let definition = self.macros.get(self.texts.of(token));
        is_global(token) || definition.is_some_and(|it| it.body.iter().any(|(it, _)| is_global(it)))
    }

    fn names_arch(&self, line: &[Token]) -> bool {
        let mut names = line.iter().map(|token| self.texts.of(token));
        names.any(|name| name.starts_with("__CUDA_ARCH") || self.per_arch.contains(name))
    }

    fn leave(&mut self) {
        let Some(open) = self.open.pop() else { return };
        if let Some(condition) = open.conditions.first() {
            self.fault(FaultKind::Syntax, &condition.opening, "this `#if` has no `#endif`");
        } else if open.guard.is_some() {
            let name = self.texts.files[open.file as usize].name().clone();
            self.guards.entry(name).or_insert(open.guard);
        }
        self.output.cut();
    }

    fn rest_of_line(&mut self) -> Vec<Token> {
        let Some(open) = self.open.last_mut() else { return Vec::new() };
        let text = self.texts.files[open.file as usize].text();
        std::iter::from_fn(|| {
            let token = token_at(text, open.file, open.offset).filter(|next| !next.starts_line)?;
            open.offset = token.spelling.end as usize;
            Some(token)
        })
        .collect()
    }

    fn directive(&mut self, line: &[Token], is_first: bool) {
        let (Some((head, rest)), Some(open)) = (line.split_first(), self.open.last_mut()) else {
            return;
        };
        let is_live = open.conditions.last().is_none_or(|condition| condition.is_live);
        let name = self.texts.of(head).to_owned();
        match name.as_str() {
            "if" | "ifdef" | "ifndef" => {
                if is_first && name == "ifndef" {
                    open.guard = rest.first().map(|guard| self.texts.of(guard).into());
                }
                let holds = is_live && self.holds(&name, head, rest);
                let is_per_arch =
                    if is_live { self.names_arch(rest) } else { self.is_under_arch_condition() };
                let is_settled = holds || !is_live;
                let condition =
                    Condition { opening: *head, is_live: holds, is_settled, is_per_arch };
                if let Some(open) = self.open.last_mut() {
                    open.conditions.push(condition);
                }
            }
            "elif" | "elifdef" | "elifndef" | "else" | "endif" => self.branch(&name, head, rest),
            "define" => {
                if self.is_under_arch_condition() || self.names_arch(rest) {
                    self.per_arch.extend(rest.first().map(|name| self.texts.of(name).into()));
                }
                if is_live {
                    self.define(head, rest);
                }
            }
            _ if !is_live => {}
            "undef" => drop(rest.first().map(|name| self.macros.remove(self.texts.of(name)))),
            "include" | "import" => self.include(head, rest),
            "pragma" if rest.first().is_some_and(|word| self.texts.of(word) == "once") => {
                self.guards.insert(self.texts.files[head.file as usize].name().clone(), None);
            }
            "pragma" if rest.first().is_some_and(|word| self.texts.of(word) == "pack") => {
                let has = |word| rest.iter().any(|token| self.texts.of(token) == word);
                let is_set = rest.iter().any(|token| token.kind == Kind::Number);
                let is_packing = self.packing.last() == Some(&true);
                if !has("push") {
                    self.packing.pop();
                }
                self.packing.extend((!has("pop")).then_some(is_set || (has("push") && is_packing)));
            }
            "error" => {
                let message = format!("#error {}", text::clipped(&self.spell(rest), 200));
                self.fault(FaultKind::Syntax, head, message);
            }
            _ => {}
        }
    }

    fn branch(&mut self, name: &str, head: &Token, rest: &[Token]) {
        let Some(mut open) = self.open.pop() else { return };
        match open.conditions.pop() {
            None => self.fault(FaultKind::Syntax, head, format!("this `#{name}` has no `#if`")),
            Some(_) if name == "endif" => {}
            Some(Condition { opening, is_settled, is_per_arch, .. }) => {
                if open.conditions.is_empty() {
                    open.guard = None;
                }
                let is_live = !is_settled && (name == "else" || self.holds(&name[2..], head, rest));
                open.conditions.push(Condition {
                    opening,
                    is_live,
                    is_settled: is_settled || is_live,
                    is_per_arch: is_per_arch || (!is_settled && self.names_arch(rest)),
                });
            }
        }
        self.open.push(open);
    }

    fn define(&mut self, head: &Token, line: &[Token]) {
        let Some((name, mut body)) = line.split_first().filter(|line| line.0.kind == Kind::Name)
        else {
            return self.fault(FaultKind::Syntax, head, "`#define` needs a name");
        };
        let (mut names, mut is_variadic) = (None, false);
        if body.first().is_some_and(|next| next.is(b'(') && !next.follows_space) {
            let Some(close) = body.iter().position(|token| token.is(b')')) else {
                return self.fault(FaultKind::Syntax, name, "the macro's parameters never end");
            };
            let list = &body[1..close];
            is_variadic = list.last().is_some_and(|last| last.is(b'.'));
            let each = list.split(|token| token.is(b',')).filter_map(<[Token]>::first);
            let each = each.map(|it| if it.is(b'.') { "__VA_ARGS__" } else { self.texts.of(it) });
            names = Some(each.zip(0..).collect::<rustc_hash::FxHashMap<_, usize>>());
            body = &body[close + 1..];
        }
        let parameter = |token| names.as_ref()?.get(self.texts.of(token)).copied();
        let definition = Macro {
            parameters: names.as_ref().map(|names| names.values().max().map_or(0, |last| last + 1)),
            is_variadic,
            body: body.iter().map(|token| (*token, parameter(token))).collect(),
            is_active: Cell::new(false),
        };
        self.macros.insert(self.texts.of(name).into(), Rc::new(definition));
    }

    fn include(&mut self, head: &Token, line: &[Token]) {
        let is_computed = line.first().is_some_and(|first| first.kind == Kind::Name);
        let line = if is_computed { self.expand_all(line.to_vec()) } else { line.to_vec() };
        let Some((name, is_quoted)) = self.header_name(&line) else {
            return self.fault(FaultKind::Syntax, head, "`#include` needs a file name");
        };
        if !(self.options.follows)(&name) {
            return;
        }
        let Some(file) = self.find(&name, is_quoted, head) else {
            if is_quoted && self.missing.insert(name.clone()) {
                let message = format!("`{name}` was not found; give its folder with -I");
                self.fault(FaultKind::MissingInclude, &line[0], message);
            }
            return;
        };
        let guard = self.guards.get(file.name());
        if guard.is_some_and(|it| it.as_ref().is_none_or(|name| self.macros.contains_key(name))) {
            return;
        }
        // Opening even an empty file has a cost.
        self.included_bytes += file.text().len().max(1024);
        if self.open.len() > MAX_INCLUDE_DEPTH {
            let message = format!("includes nest more than {MAX_INCLUDE_DEPTH} deep");
            self.fault(FaultKind::Limit, head, message);
        } else if self.included_bytes > MAX_INCLUDED_BYTES {
            let message = format!("it includes over {}", text::size(MAX_INCLUDED_BYTES as u64));
            self.fault(FaultKind::Limit, head, message);
        } else {
            self.enter(file);
        }
    }

    /// Makes `header` the next file to be read, as `-include` does for `main`.
    pub(super) fn force_include(&mut self, header: &Path, main: &SourceFile) {
        let name = tidy(header);
        if let Some(file) = self.options.sources.open(&name) {
            self.enter(file);
        } else if (self.options.follows)(&name) {
            self.faults.push(Fault {
                kind: FaultKind::MissingInclude,
                location: Location::whole(main.name().clone()),
                message: format!("`{name}`, which the build includes first, was not found"),
            });
        }
    }

    /// The name, and whether it is in quotes.
    pub(super) fn header_name(&self, line: &[Token]) -> Option<(String, bool)> {
        let spelled = self.spell(line).replace('\\', "/");
        match spelled.strip_prefix('"') {
            Some(rest) => Some((rest.split_once('"')?.0.to_owned(), true)),
            None => Some((spelled.strip_prefix('<')?.split_once('>')?.0.to_owned(), false)),
        }
    }

    /// After the compiler's own places, tries those where projects usually keep their headers.
    pub(super) fn find(
        &self,
        name: &str,
        is_quoted: bool,
        at: &Token,
    ) -> Option<Arc<SourceFile<'static>>> {
        let includer = self.texts.files[at.file as usize].name();
        let here = Path::new(&**includer).parent().unwrap_or(Path::new(""));
        let is_own = is_quoted || name.ends_with(".cuh");
        let usual = here
            .ancestors()
            .take(if is_own { 4 } else { 0 })
            .filter(|above| above.is_relative() || above.components().count() > 2)
            .flat_map(|above| ["", "include", "inc", "common"].map(|folder| above.join(folder)));
        is_quoted
            .then(|| here.to_owned())
            .into_iter()
            .chain(self.options.compilation.search_path(is_quoted).cloned())
            .chain(usual)
            .find_map(|folder| self.options.sources.open(&tidy(&folder.join(name))))
    }

    pub(super) fn spell(&self, tokens: &[Token]) -> String {
        let mut text = String::new();
        for token in tokens {
            if token.follows_space && !text.is_empty() {
                text.push(' ');
            }
            text += self.texts.of(token);
        }
        text
    }
}

/// Without `.` and `folder/..`, so that one file has one name.
fn tidy(path: &Path) -> String {
    let mut tidy = PathBuf::new();
    for part in path.components().filter(|part| *part != Component::CurDir) {
        if part == Component::ParentDir && tidy.file_name().is_some() {
            tidy.pop();
        } else {
            tidy.push(part);
        }
    }
    tidy.to_string_lossy().into_owned()
}
