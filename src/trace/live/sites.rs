//! From a call's stack to the line of the user's program that made it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use gimli::{EndianSlice, RunTimeEndian};
use object::{CompressionFormat, Object, ObjectSection, SymbolMap, SymbolMapName};
use rustc_hash::FxHashMap;

use super::folder::TRACER_NAME;
use crate::model::Status;
use crate::model::name;
use crate::trace::event::{Call, Site};

const CUDA_OBJECTS: [&str; 4] = [TRACER_NAME, "libcupti.so", "libcuda.so", "libcudart.so"];
/// Parts of the paths of sources that are not the user's.
const FOREIGN_SOURCES: [&str; 13] = [
    ".cudafe1.",
    "/crt/",
    "/cuda_runtime.h",
    "/cuda_runtime_api.h",
    "/usr/include/",
    "/include/cccl/",
    "/include/thrust/",
    "/include/cub/",
    "/rustc/",
    "/.cargo/registry/",
    "/site-packages/",
    "/dist-packages/",
    "/lib/python3",
];

/// A process's files of host code, by where they end, each with its path and bias.
#[derive(Default)]
pub struct Objects(BTreeMap<u64, (Arc<str>, u64)>);

impl Objects {
    pub fn add(&mut self, path: String, bias: u64, end: u64) {
        self.0.insert(end, (path.into(), bias));
    }

    /// The file, and the address in it of the call that returns to `address`.
    fn locate(&self, address: u64) -> Option<(&Arc<str>, u64)> {
        let (_, (path, bias)) = self.0.range(address..).next()?;
        Some((path, address.checked_sub(*bias)?.checked_sub(1)?))
    }
}

struct Frame {
    function: String,
    source: Option<(Arc<str>, u32, u32)>,
}

#[derive(Default)]
pub struct Sites {
    binaries: FxHashMap<Arc<str>, Option<Binary>>,
}

impl Sites {
    pub fn find(&mut self, call: &Call, objects: &Objects) -> Site {
        let file_name = |path: &str| path.rsplit('/').next().unwrap_or(path).to_owned();
        let is_cuda = |path: &str| CUDA_OBJECTS.iter().any(|own| file_name(path).starts_with(own));
        let callers = call.stack.iter().filter_map(|&address| objects.locate(address));
        let callers: Vec<_> = callers.filter(|(path, _)| !is_cuda(path)).collect();
        let object = callers.first().map(|(path, _)| file_name(path));
        let python = call.python.as_deref().and_then(python_line);
        let kernel = call.operation.kernel().map(|kernel| bare_name(kernel));
        // nvcc wraps a launch in a function named for the kernel, and puts that at the kernel's line.
        let is_glue = |frame: &Frame| {
            frame.function.contains("device_stub") || Some(bare_name(&frame.function)) == kernel
        };
        let mut frames = callers.iter().flat_map(|&(path, address)| self.frames(path, address));
        let source =
            frames.find_map(|frame| frame.source.clone().filter(|_| !is_glue(&frame))).or(python);
        let needs_function = source.is_none() && call.status != Status::SUCCESS;
        let function = callers.iter().filter(|_| needs_function).find_map(|&(path, address)| {
            let frame = Frame { function: self.binary(path)?.symbol(address)?, source: None };
            let name = bare_name(&frame.function);
            let is_runtime = ["cuda", "libcudart"]
                .iter()
                .any(|own| name.trim_start_matches('_').starts_with(own));
            (!is_glue(&frame) && !is_runtime).then_some(frame.function)
        });
        Site { source, function, object }
    }

    fn binary(&mut self, path: &Arc<str>) -> Option<&mut Binary> {
        self.binaries.entry(path.clone()).or_insert_with(|| Binary::open(path)).as_mut()
    }

    fn frames(&mut self, path: &Arc<str>, address: u64) -> Vec<Frame> {
        // An interpreter's own source says nothing about the script.
        let name = path.rsplit('/').next().unwrap_or_default().trim_start_matches("lib");
        if name.starts_with("python") || path.contains("/lib/python3") {
            return Vec::new();
        }
        self.binary(path).map(|binary| binary.frames(address)).unwrap_or_default()
    }
}

/// `k` for `ns::k<float>(float*)`, mangled or not.
fn bare_name(symbol: &str) -> String {
    name::template(symbol).rsplit("::").next().unwrap_or_default().to_owned()
}

/// The innermost frame of a traceback that is the user's own.
fn python_line(traceback: &str) -> Option<(Arc<str>, u32, u32)> {
    traceback.lines().find_map(|frame| {
        let (path, rest) = frame.trim().strip_prefix("File \"")?.rsplit_once("\", line ")?;
        Some((users_file(path)?, rest.split(' ').next()?.parse().ok()?, 0))
    })
}

/// The file's name as seen from here, if it exists and is not a library's.
fn users_file(path: &str) -> Option<Arc<str>> {
    if FOREIGN_SOURCES.iter().any(|part| path.contains(part)) || !Path::new(path).is_file() {
        return None;
    }
    let path: PathBuf = Path::new(path).components().collect();
    let here = std::env::current_dir().unwrap_or_default();
    Some(path.strip_prefix(here).unwrap_or(&path).to_string_lossy().into())
}

struct Binary {
    file: object::File<'static>,
    lines: Option<addr2line::Context<EndianSlice<'static, RunTimeEndian>>>,
    symbols: Option<SymbolMap<SymbolMapName<'static>>>,
}

impl Binary {
    /// It stays mapped for the rest of the run.
    fn open(path: &str) -> Option<Self> {
        #[allow(unsafe_code, reason = "a library can be gigabytes, of which little is read")]
        // SAFETY: the traced program has the same file mapped, so it is not being rewritten.
        let map = unsafe { memmap2::Mmap::map(&std::fs::File::open(path).ok()?) }.ok()?;
        let file = object::File::parse(&Box::leak(Box::new(map))[..]).ok()?;
        let endian =
            if file.is_little_endian() { RunTimeEndian::Little } else { RunTimeEndian::Big };
        let section = |id: gimli::SectionId| {
            let data =
                file.section_by_name(id.name()).and_then(|section| section.compressed_data().ok());
            let plain = data.filter(|data| data.format == CompressionFormat::None);
            Ok::<_, gimli::Error>(EndianSlice::new(plain.map_or(&[], |data| data.data), endian))
        };
        let lines = gimli::Dwarf::load(section).and_then(addr2line::Context::from_dwarf).ok();
        Some(Self { file, lines, symbols: None })
    }

    /// Innermost first: inlined functions have frames too.
    fn frames(&self, address: u64) -> Vec<Frame> {
        let found =
            self.lines.as_ref().and_then(|lines| lines.find_frames(address).skip_all_loads().ok());
        let Some(mut found) = found else { return Vec::new() };
        let frames = std::iter::from_fn(|| found.next().ok().flatten()).map(|frame| Frame {
            function: frame
                .function
                .and_then(|name| Some(name.raw_name().ok()?.into_owned()))
                .unwrap_or_default(),
            source: frame
                .location
                .and_then(|at| Some((users_file(at.file?)?, at.line?, at.column.unwrap_or(0)))),
        });
        frames.collect()
    }

    fn symbol(&mut self, address: u64) -> Option<String> {
        let symbols = self.symbols.get_or_insert_with(|| self.file.symbol_map());
        symbols.containing(address).map(|symbol| symbol.name().to_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_line_of_python_is_the_innermost_that_is_the_users() {
        let traceback = concat!(
            "Stack (most recent call first):\n",
            "  File \"/venv/lib/python3.12/site-packages/numba/driver.py\", line 3 in launch\n",
            "  File \"<frozen runpy>\", line 5 in run\n",
            "  File \"",
            env!("CARGO_MANIFEST_DIR"),
            "/build.rs\", line 12 in <module>\n",
        );
        assert_eq!(python_line(traceback), Some(("build.rs".into(), 12, 0)));
    }
}
