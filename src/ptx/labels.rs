//! Labels are visible in their whole scope, so their uses are resolved when it ends.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::{Base, Body, Fault, Label, LabelKind};
use crate::source::Span;
use crate::text::clipped;

#[derive(Clone, Copy)]
pub enum Use {
    /// By this operand, which must be a label.
    Branch(usize),
    /// By this operand, which is undeclared if it is no label.
    Operand(usize),
    /// In the `.branchtargets` list that has this label.
    List(u32),
}

#[derive(Default)]
pub struct Labels<'a> {
    /// Indices of the labels that the open scopes define.
    defined: Vec<u32>,
    pending: Vec<(Cow<'a, str>, Span, Use)>,
}

impl<'a> Labels<'a> {
    /// The point to return to when the scope that starts here ends.
    pub fn depth(&self) -> (usize, usize) {
        (self.defined.len(), self.pending.len())
    }

    pub fn define(&mut self, label: Label<'a>, body: &mut Body<'a>) {
        self.defined.push(body.labels.len() as u32);
        body.labels.push(label);
    }

    pub fn mention(&mut self, name: Cow<'a, str>, span: Span, by: Use) {
        self.pending.push((name, span, by));
    }

    /// Drops the uses that a broken statement made.
    pub fn forget_since(&mut self, (_, pending): (usize, usize)) {
        self.pending.truncate(pending);
    }

    pub fn leave(
        &mut self,
        (defined, pending): (usize, usize),
        body: &mut Body<'a>,
        faults: &mut Vec<Fault>,
    ) {
        if defined == self.defined.len() {
            return;
        }
        let mut by_name = FxHashMap::default();
        by_name.reserve(self.defined.len() - defined);
        for index in self.defined.drain(defined..) {
            let label = &body.labels[index as usize];
            if by_name.insert(label.name.clone(), index).is_some() {
                let message = format!("the label `{}` is defined twice", clipped(&label.name, 60));
                faults.push(Fault { span: label.span, message });
            }
        }
        let resolved = |(name, _, by): &mut (Cow<str>, Span, Use)| {
            by_name.get(&**name).map(|&label| bind(*by, label, body)).is_some()
        };
        self.pending.extract_if(pending.., resolved).for_each(drop);
    }

    /// Deals with the uses that no scope defined.
    pub fn finish(self, text: &'a str, body: &mut Body<'a>, faults: &mut Vec<Fault>) {
        let mut undeclared = FxHashMap::default();
        for (name, span, by) in self.pending {
            if let Use::Operand(operand) = by {
                let index = *undeclared.entry(name).or_insert_with(|| {
                    body.undeclared.push(&text[span.range()]);
                    body.undeclared.len() as u32 - 1
                });
                body.operands[operand].base = Base::Undeclared(index);
            } else {
                faults.push(Fault {
                    span,
                    message: format!("the label `{}` is not defined", clipped(&name, 60)),
                });
                body.labels.push(Label { name, kind: LabelKind::Undefined, span });
                bind(by, body.labels.len() as u32 - 1, body);
            }
        }
    }
}

fn bind(by: Use, label: u32, body: &mut Body) {
    match by {
        Use::Branch(operand) | Use::Operand(operand) => {
            body.operands[operand].base = Base::Label(label)
        }
        Use::List(list) => {
            if let LabelKind::Branches(targets) = &mut body.labels[list as usize].kind {
                targets.push(label);
            }
        }
    }
}
