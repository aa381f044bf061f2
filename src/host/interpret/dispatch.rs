//! Runs an `if`, whose outcome the program may fix though the interpreter cannot tell it.

use super::Interpreter;
use super::condition::Test;
use crate::cuda::ir::{Expr, Stmt};
use crate::host::domain::Typed;
use crate::model::host::FaultKind;
use crate::preprocess::words;
use crate::source::Span;

/// The words of a pointer's expression that do not tell it from other pointers.
const COMMON_WORDS: [&str; 11] = [
    "const",
    "void",
    "char",
    "int",
    "float",
    "double",
    "data",
    "get",
    "this",
    "static_cast",
    "reinterpret_cast",
];

impl Interpreter<'_> {
    pub(super) fn branch(
        &mut self,
        condition: &Expr,
        bodies: [Option<&Stmt>; 2],
        sides: &[Span; 2],
        is_constexpr: bool,
    ) {
        let is_split = std::cell::Cell::new(false);
        let test = |this: &mut Self| {
            let test = this.test(condition);
            is_split.set(matches!(test, Test::Split(_)));
            test
        };
        let jumps = |this: &Self| this.history.departures - this.history.returns;
        let (open, jumped) = (self.state.guards.len(), jumps(self));
        self.choose(test, |this, holds| {
            let is_opaque = is_split.get()
                && this.device.is_none()
                && this.state.guards.last().is_some_and(|guard| guard.term.is_none());
            let outer = this.other_sides.len();
            let other = is_opaque.then(|| (this.frame().source.clone(), sides[usize::from(holds)]));
            this.other_sides.extend(other);
            // One side of an `if constexpr` is never compiled.
            let is_doubted = u32::from(is_split.get() && is_constexpr && this.device.is_none());
            this.muted += is_doubted;
            bodies[usize::from(!holds)].inspect(|body| this.exec(body));
            this.muted -= is_doubted;
            this.other_sides.truncate(outer);
            Typed::unknown()
        });
        // Threads that have left the kernel are waited for by no barrier.
        if self.is_in_kernel_body() && jumps(self) == jumped {
            self.state.guards.iter_mut().skip(open).for_each(|guard| guard.branch = None);
        }
    }

    /// Whether a pointer is in the wrong space only for a case that the code treats apart, as in
    /// `if (place == "cuda") cudaFree(p); else free(p);`.
    pub(super) fn is_provided_for(&self, fault: &FaultKind) -> bool {
        let pointer = match fault {
            FaultKind::HostPointerInKernel(_) if self.program.asks_about_pageable => return true,
            FaultKind::HostPointerInKernel(pointer)
            | FaultKind::DevicePointerOnHost(pointer)
            | FaultKind::WrongDeallocator(pointer, _)
            | FaultKind::Direction { pointer, .. } => pointer,
            _ => return false,
        };
        let own: Vec<&str> = names_in(pointer.written.as_deref().unwrap_or_default()).collect();
        self.other_sides.iter().any(|(source, span)| {
            names_in(source.text.get(span.range()).unwrap_or_default()).any(|it| own.contains(&it))
        })
    }
}

fn names_in(text: &str) -> impl Iterator<Item = &str> {
    let is_name =
        |word: &&str| word.starts_with(|first: char| first.is_alphabetic() || first == '_');
    words(text)
        .map(|word| &text[word.range()])
        .filter(is_name)
        .filter(|it| !COMMON_WORDS.contains(it))
}
