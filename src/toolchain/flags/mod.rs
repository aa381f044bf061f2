//! What is taken from a compiler's command line, read as that compiler reads it.
//!
//! Anything not listed here is dropped, so no option that names a program, a plugin or an output
//! gets through.

mod dialect;
mod parser;
mod ptxas;
#[cfg(test)]
mod tests;
pub(super) mod words;

use std::path::{Path, PathBuf};

use crate::model::Compilation;
use crate::target::Arch;

const RELOCATABLE: &str = "--relocatable-device-code=true";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct BuildFlags {
    pub compilation: Compilation,
    pub targets: Vec<CodeTarget>,
    /// Options that change the code.
    pub nvcc: Vec<String>,
    pub ptxas: Vec<String>,
    /// Device code is optimised again when it is linked.
    pub is_link_time_optimized: bool,
    pub options_files: Vec<PathBuf>,
    /// The options files that could not be read, each with the reason.
    pub unread: Vec<(PathBuf, String)>,
}

/// `-gencode arch=compute_80,code=sm_86`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CodeTarget {
    /// What the PTX is assembled for. Where only PTX is kept, it is the same as `virtual_arch`.
    pub real_arch: Arch,
    pub virtual_arch: Arch,
}

/// Where a command's paths lead.
pub(super) trait Disk {
    /// A path as the command spells it, from here.
    fn locate(&self, path: &str) -> PathBuf;
    fn read(&self, path: &Path) -> Result<String, String>;
}

impl BuildFlags {
    /// `command` starts with the program, and compiles `file`.
    pub(super) fn parse(command: &[String], file: &Path, disk: &dyn Disk) -> Self {
        parser::parse(command, file, disk)
    }

    /// Whether the code has full debug information, which rules out `-lineinfo`.
    pub fn is_debug(&self) -> bool {
        self.has("--device-debug")
    }

    pub fn is_relocatable(&self) -> bool {
        self.has(RELOCATABLE)
    }

    fn has(&self, option: &str) -> bool {
        self.nvcc.iter().any(|own| own == option)
    }
}
