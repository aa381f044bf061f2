//! The files that no output may replace, whether or not the run read them.

use std::path::Path;

use super::destination;
use crate::engine::{binaries, sources};
use crate::ptx;
use crate::settings::{baseline, config};
use crate::source::decode;
use crate::source::extension;
use crate::toolchain::RealPath;

/// Beside those of CUDA and C++: device code, pieces that are included, and the other languages
/// and build files of CUDA projects. No report is given such a name on purpose.
const EXTENSIONS: &str = "ptx cubin fatbin sass inc def in i ii cuinc rsp hip cl comp glsl hlsl metal ll \
    mlir s asm f for f90 f95 f03 f08 cuf py pyi pyx pxd ipynb jl rs go java cs m mm swift zig lua r js ts \
    sh bash bat ps1 cmake mk make bzl bazel ninja vcxproj toml";
const NAMES: [&str; 8] = [
    config::FILE_NAME,
    "compile_commands.json",
    "CMakeLists.txt",
    "Makefile",
    "GNUmakefile",
    "Dockerfile",
    "BUILD",
    "meson.build",
];
/// No line of a report starts with one of these, since excerpts stand behind a line number.
const CODE_STARTS: [&str; 9] = [
    "#!",
    "#include",
    "#define",
    "#pragma",
    "#ifndef",
    "#ifdef",
    "__global__",
    "__device__",
    "template <",
];

/// Whether the file at `path` is source code or another kind of input, by its name or its start.
pub fn is_spared(path: &Path) -> bool {
    let Ok(real) = path.real_path() else { return false };
    if destination::is_stream(path) {
        return false;
    }
    let head = destination::head(path);
    let text = decode(&head);
    let starts_code = |line: &str| CODE_STARTS.iter().any(|start| line.starts_with(start));
    has_source_name(path)
        || has_source_name(&real)
        || binaries::is_binary(&head)
        || baseline::is_baseline(&text)
        || ptx::is_ptx(&text)
        || text.lines().any(starts_code)
}

fn has_source_name(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    sources::has_source_extension(&name.to_string_lossy())
        || extension::is_among(path, &Vec::from_iter(EXTENSIONS.split_whitespace()))
        || NAMES.iter().any(|known| name == *known)
}
