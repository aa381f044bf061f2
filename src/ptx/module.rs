//! A module's declarations. Bodies stay text until [`Module::body`] parses them, one at a time.

use std::borrow::Cow;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Base, Space};
use crate::model::Bounds;
use crate::source::Span;
use crate::target::{Arch, PtxVersion};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub span: Span,
    pub message: String,
}

#[derive(Clone, Debug)]
pub struct Variable<'a> {
    pub name: &'a str,
    /// Its name and dimensions.
    pub span: Span,
    pub space: Space,
    pub ty: super::Type,
    /// 1, or its vector width.
    pub lanes: u8,
    pub align: u32,
    /// All of it; 0 if it has no size, as dynamic shared memory does.
    pub bytes: u64,
    /// `Some(4)` for `s<4>`, which declares `s0` to `s3`.
    pub count: Option<u64>,
    pub is_extern: bool,
    /// A parameter marked `.ptr`.
    pub is_pointer: bool,
    /// The names in its initialiser, each once.
    pub mentions: Vec<&'a str>,
}

/// The sizes of a function's results and parameters, by which indirect calls are matched.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Signature {
    pub results: SmallVec<[u32; 1]>,
    pub params: SmallVec<[u32; 4]>,
}

#[derive(Clone, Debug)]
pub struct Function<'a> {
    pub name: &'a str,
    /// Its name, in the definition if there is one.
    pub span: Span,
    pub is_kernel: bool,
    pub never_returns: bool,
    pub results: Vec<Variable<'a>>,
    pub params: Vec<Variable<'a>>,
    /// Without their location, which is `bounds_span`.
    pub bounds: Bounds,
    pub bounds_span: Option<Span>,
    /// The strings of the `.pragma` directives before its body.
    pub pragmas: Vec<&'a str>,
    /// From `{` to `}`; `None` if it is only declared.
    pub body: Option<Span>,
}

impl Function<'_> {
    pub fn signature(&self) -> Signature {
        Signature::of(&self.results, &self.params)
    }
}

impl Signature {
    pub(super) fn of(results: &[Variable], params: &[Variable]) -> Self {
        let size = |variable: &Variable| u32::try_from(variable.bytes).unwrap_or(u32::MAX);
        Self {
            results: results.iter().map(size).collect(),
            params: params.iter().map(size).collect(),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Module<'a> {
    /// The whole file, which all spans index.
    pub(super) text: &'a str,
    pub span: Span,
    pub version: Option<(PtxVersion, Span)>,
    pub target: Option<(Arch, Span)>,
    /// The target has `debug`, so ptxas does not optimise.
    pub is_debug: bool,
    /// Each once, however often it is declared.
    pub functions: Vec<Function<'a>>,
    pub globals: Vec<Variable<'a>>,
    /// The paths that `.file` gives.
    pub files: FxHashMap<u32, Cow<'a, str>>,
    pub(super) symbols: FxHashMap<&'a str, Base>,
}

impl Module<'_> {
    /// The function or variable of this name.
    pub fn symbol(&self, name: &str) -> Option<Base> {
        self.symbols.get(name).copied()
    }

    pub fn function_named(&self, name: &str) -> Option<u32> {
        if let Base::Function(index) = self.symbol(name)? { Some(index) } else { None }
    }
}
