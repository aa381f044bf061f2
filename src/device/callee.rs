//! What a call can reach: a function, a list of targets, a table or a pointer.

use crate::ptx::{Base, Body, Instruction, LabelKind, Module, Signature, Variable, call};

/// What one call can reach.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Callee<'a> {
    Function(u32),
    /// A name that nothing declares.
    Undeclared(&'a str),
    /// One of a `.calltargets` list or a table.
    OneOf(Vec<u32>),
    /// Any function whose address is taken and whose signature fits, or one out of view.
    Pointer(Option<Signature>),
}

impl<'a> Callee<'a> {
    pub fn of(module: &Module, body: &Body<'a>, instruction: &Instruction) -> Self {
        let base = |position| body.at(instruction, position).next().map(|operand| operand.base);
        match (base(call::CALLEE), base(call::TARGETS)) {
            (Some(Base::Function(function)), _) => Self::Function(function),
            (Some(Base::Undeclared(name)), _) => Self::Undeclared(body.undeclared[name as usize]),
            (_, Some(Base::Label(label))) => match &body.labels[label as usize].kind {
                LabelKind::Calls(functions) => Self::OneOf(functions.clone()),
                LabelKind::Prototype(signature) => Self::Pointer(Some(signature.clone())),
                _ => Self::Pointer(None),
            },
            (_, Some(Base::Global(table))) => {
                Self::OneOf(mentioned(module, &module.globals[table as usize]).collect())
            }
            (_, Some(Base::Variable(table))) => {
                Self::OneOf(mentioned(module, &body.variables[table as usize]).collect())
            }
            _ => Self::Pointer(None),
        }
    }

    /// The name of a direct callee whose body is out of view.
    pub fn unseen_name<'m>(&self, module: &Module<'m>) -> Option<&'m str>
    where
        'a: 'm,
    {
        match *self {
            Self::Undeclared(name) => Some(name),
            Self::Function(function) => {
                let function = &module.functions[function as usize];
                function.body.is_none().then_some(function.name)
            }
            _ => None,
        }
    }
}

/// The functions in a variable's initialiser.
pub fn mentioned(module: &Module, variable: &Variable) -> impl Iterator<Item = u32> {
    variable.mentions.iter().filter_map(|name| module.function_named(name))
}
