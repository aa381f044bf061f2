//! Finds the build flag that would bring skipped text into view.

use ustr::Ustr;

use super::Preprocessor;
use super::lexer::{Kind, Token};
use super::outline::{ARCH_PREFIX, Run, Segment};
use crate::source::Location;

/// Kernels or launches under a condition that a macro, if it were defined, would make true.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HiddenCode {
    /// `None` if it takes another architecture.
    pub flag: Option<Ustr>,
    /// The directive that hides it.
    pub location: Location,
    pub kernels: u32,
    pub launches: u32,
}

impl Preprocessor<'_> {
    pub(super) fn note_hidden_code(&mut self, run: &Run) {
        if run.kernels + run.launches == 0 {
            return;
        }
        if let Some((flag, head)) = self.enabling_flag() {
            let location = self.innermost().outline.file.locate(head.place);
            let (kernels, launches) = (run.kernels, run.launches);
            self.output.hidden_code.push(HiddenCode { flag, location, kernels, launches });
        }
    }

    /// `line` follows a `#define` that is skipped.
    pub(super) fn note_hidden_macro(&mut self, line: &[Token]) {
        if let Some(name) = line.first()
            && !self.macros.contains_key(&name.text)
            && !self.output.hidden_macros.contains_key(&name.text)
            && let Some((Some(flag), _)) = self.enabling_flag()
        {
            self.output.hidden_macros.insert(name.text, flag);
        }
    }

    /// A macro whose definition would select the outermost branch that is being skipped.
    fn enabling_flag(&mut self) -> Option<(Option<Ustr>, Token)> {
        let open = self.innermost();
        let outline = open.outline.clone();
        let skipped = open.conditions.iter().find(|condition| !condition.is_live)?;
        let branches = skipped.branches.iter().filter_map(|at| match &outline.segments[*at] {
            Segment::Directive(directive) => Some(directive),
            Segment::Text(_) => None,
        });
        let branches: Vec<_> = branches.collect();
        let (wanted, earlier) = branches.split_last()?;
        let tested = branches.iter().flat_map(|directive| &directive.rest);
        for name in tested.clone().filter(|token| is_flag(token)).map(|token| token.text) {
            if self.macros.contains_key(&name) {
                continue;
            }
            self.define(&format!("{name} 1"));
            let is_selected = earlier.iter().all(|it| self.value_of(it) == Some(false))
                && self.value_of(wanted) == Some(true);
            self.macros.remove(&name);
            if is_selected {
                return Some((Some(name), wanted.head));
            }
        }
        let is_arch = |token: &Token| token.text.starts_with(ARCH_PREFIX);
        let names_arch = |token: &Token| {
            is_arch(token)
                || self
                    .macros
                    .get(&token.text)
                    .is_some_and(|it| it.body.iter().any(|it| is_arch(&it.0)))
        };
        tested.into_iter().any(names_arch).then_some((None, wanted.head))
    }
}

/// Reserved names are the compiler's to define, and tell other compilers and systems apart.
fn is_flag(token: &Token) -> bool {
    let is_reserved = matches!(token.text.as_bytes(), [b'_', b'_' | b'A'..=b'Z', ..]);
    let is_operator = matches!(token.text.as_str(), "defined" | "and" | "or" | "not" | "false");
    token.kind == Kind::Name && !is_reserved && !is_operator
}
