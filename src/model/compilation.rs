//! What a compiler's command line says about one source file.

use std::path::PathBuf;

use crate::target::Arch;

/// The options that decide what text a source file stands for. The default is no command at all.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Compilation {
    /// `-iquote`: searched first, and only for `#include "…"`.
    pub quote_dirs: Vec<PathBuf>,
    /// `-I`.
    pub include_dirs: Vec<PathBuf>,
    /// `-isystem` and `-idirafter`: searched last.
    pub system_dirs: Vec<PathBuf>,
    /// In the order in which they take effect. Those that other options imply come first.
    pub macros: Vec<MacroOption>,
    /// `-include`, read after the macros and before the file. One that the command's folders do
    /// not hold keeps its bare name.
    pub forced_includes: Vec<PathBuf>,
    /// Whether it is compiled as CUDA, whatever its extension; `None` without a command.
    pub is_cuda: Option<bool>,
    /// The C++ standard: 17 for `-std=c++17`.
    pub standard: Option<u8>,
    /// The virtual architectures, lowest first. Each has a device pass, in which `__CUDA_ARCH__`
    /// is ten times its number. Empty if the compiler chooses.
    pub archs: Vec<Arch>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MacroOption {
    /// `-D`. The name has its parameters, if there are any.
    Define { name: String, value: String },
    /// `-U`.
    Undefine { name: String },
}

impl Compilation {
    /// The folders that an `#include` searches, after the includer's own if it is quoted.
    pub fn search_path(&self, is_quoted: bool) -> impl Iterator<Item = &PathBuf> {
        let quote_dirs = if is_quoted { &self.quote_dirs[..] } else { &[] };
        quote_dirs.iter().chain(&self.include_dirs).chain(&self.system_dirs)
    }
}

impl MacroOption {
    /// From `NAME` or `NAME=VALUE`.
    pub fn define(option: &str) -> Self {
        let (name, value) = option.split_once('=').unwrap_or((option, "1"));
        Self::Define { name: name.into(), value: value.into() }
    }

    /// Without its parameters.
    pub fn name(&self) -> &str {
        let (Self::Define { name, .. } | Self::Undefine { name }) = self;
        name.split_once('(').map_or(name, |(name, _)| name)
    }

    /// The line of source that has the same effect.
    pub fn directive(&self) -> String {
        let line = match self {
            Self::Define { name, value } => format!("#define {name} {value}"),
            Self::Undefine { name } => format!("#undef {name}"),
        };
        line.replace(['\n', '\r'], " ") + "\n"
    }
}
