//! One parsed function with its graphs, as every analysis sees it.

use std::sync::{Arc, OnceLock};

use super::parsed::Parsed;
use super::structure::Structure;
use super::values::Values;
use crate::flow::{Blocks, Liveness};
use crate::model::Site;
use crate::ptx::{Body, Function, Loc, Module};
use crate::source::{Location, Span, is_library_header};
use crate::ssa::Ssa;

/// Finds a span of the module's text in the user's file.
pub type Locate<'a> = &'a (dyn Fn(Span) -> Location + Sync);

/// How far back to look for the `.loc` that an `inlined_at` refers to.
const INLINE_SEARCH: usize = 2000;

pub struct Code<'a> {
    parsed: Parsed<'a>,
    pub name: Arc<str>,
    form: OnceLock<Option<Form>>,
    locate: Locate<'a>,
}

/// A function as values, with what is known of them.
pub struct Form {
    pub ssa: Ssa,
    pub structure: Structure,
    pub values: Values,
}

impl<'a> std::ops::Deref for Code<'a> {
    type Target = Parsed<'a>;

    fn deref(&self) -> &Self::Target {
        &self.parsed
    }
}

impl<'a> Code<'a> {
    pub fn new(
        module: &'a Module<'a>,
        function: &'a Function<'a>,
        body: &'a Body<'a>,
        locate: Locate<'a>,
    ) -> Self {
        let parsed = Parsed { module, function, body, blocks: Blocks::of(body) };
        Self { parsed, name: function.name.into(), form: OnceLock::new(), locate }
    }

    pub fn liveness(&self) -> Liveness {
        Liveness::of(self.body, &self.blocks)
    }

    /// It is built when first asked for, as many functions never need it. `None` if the function has
    /// too many branches.
    pub fn form(&self) -> Option<&Form> {
        let build = || {
            let ssa = Ssa::of(self.function, self.body, &self.blocks)?;
            let structure = Structure::of(self)?;
            Some(Form { values: Values::of(self, &ssa, &structure), ssa, structure })
        };
        self.form.get_or_init(build).as_ref()
    }

    /// Whether an analysis asked for the form in vain.
    pub fn lacks_form(&self) -> bool {
        matches!(self.form.get(), Some(None))
    }

    /// A place in the PTX alone.
    pub fn locate(&self, span: Span) -> Location {
        (self.locate)(span)
    }

    /// A declaration, which in source is shown at the function's first line.
    pub fn declaration(&self, span: Span) -> Location {
        self.locate(span).compiled_from(self.origins(1).next())
    }

    pub fn location(&self, instruction: usize) -> Location {
        let origin = self.origins(self.line_entries(instruction)).next();
        self.locate(self.body.instructions[instruction].span).compiled_from(origin)
    }

    /// The calls in the user's source by which an instruction was inlined, innermost first.
    pub fn inlined_calls(&self, instruction: usize) -> impl Iterator<Item = Location> {
        let place = self.locate(self.body.instructions[instruction].span);
        let callers = self.origins(self.line_entries(instruction)).skip(1);
        callers.map(move |caller| place.clone().compiled_from(Some(caller)))
    }

    pub fn site(&self, instruction: usize) -> Site {
        Site { function: self.name.clone(), location: self.location(instruction) }
    }

    /// How many `.loc` directives stand before an instruction.
    fn line_entries(&self, instruction: usize) -> usize {
        self.body.lines.partition_point(|entry| entry.first_instruction as usize <= instruction)
    }

    /// The line of the last of the first `entries` directives, and then those of the calls that it
    /// was inlined at. A line in a library header is left out if it has a caller.
    fn origins(&self, entries: usize) -> impl Iterator<Item = Location> {
        let path = |loc: Loc| self.module.files.get(&loc.file).map(|path| &**path);
        let lines = self.body.lines.get(..entries).unwrap_or_default();
        let mut earlier = lines.iter().rev().take(INLINE_SEARCH);
        let own = earlier.find(|entry| entry.at.line > 0).map(|entry| (entry.at, entry.inlined_at));
        let chain = std::iter::successors(own, move |&(_, caller)| {
            let outer = caller?;
            Some((
                outer,
                earlier.find(|entry| entry.at == outer).and_then(|entry| entry.inlined_at),
            ))
        });
        chain
            .filter(move |&(at, caller)| {
                caller.is_none() || !path(at).is_none_or(is_library_header)
            })
            .map_while(move |(at, _)| match at.line {
                0 => None,
                line => Some(Location::point(path(at)?.into(), line, at.column)),
            })
    }
}
