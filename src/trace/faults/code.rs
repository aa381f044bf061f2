//! The PTX that a launched kernel was compiled from, and the names of its parameters.

use std::sync::Arc;

use crate::binary::cubin::EmbeddedPtx;
use crate::binary::{self, Kind};
use crate::cpp::Unit;
use crate::device::{self, GivenLaunch, Replay};
use crate::engine::Reader;
use crate::model::{Compilation, name};
use crate::source::{self, Location, SourceFile, Span};
use crate::target::Arch;
use crate::trace::images::Access;

pub enum Code {
    /// From its own cubin.
    Embedded(EmbeddedPtx),
    /// From the fatbin or text that its module was loaded from.
    Loaded(String),
}

impl Code {
    pub fn find(
        module: Option<u64>,
        code: Option<u64>,
        gpu: Option<Arch>,
        access: Access,
    ) -> Option<Self> {
        let from = |image: Option<u64>, read: &dyn Fn(&[u8]) -> Option<Self>| {
            let found = read(&access.store.read(access.pid, image?)?)?;
            access.store.keep(access.pid, image?);
            Some(found)
        };
        from(module, &|cubin| EmbeddedPtx::of(cubin).map(Self::Embedded))
            .or_else(|| from(code, &|bytes| ptx_for(bytes, gpu?).map(Self::Loaded)))
    }

    /// Its places are in `program`, with their source as their origin.
    pub fn replay(&self, kernel: &str, launch: &GivenLaunch, program: &Arc<str>) -> Option<Replay> {
        let text = match self {
            Self::Embedded(ptx) => &ptx.text,
            Self::Loaded(text) => text,
        };
        let file = SourceFile::new(program.clone(), &**text);
        let mut replay = device::replay(text, &|span: Span| file.locate(span), kernel, launch)?;
        for location in replay.locations_mut() {
            if let (Self::Embedded(ptx), Some(start)) = (self, location.start()) {
                location.origin = ptx.origin(start.line).map(Arc::new);
            }
            location.range = None;
        }
        Some(replay)
    }
}

/// PTX for an older architecture may be other code than the GPU ran, so it is not taken.
fn ptx_for(image: &[u8], gpu: Arch) -> Option<String> {
    if binary::Format::of(image).is_none() {
        return Some(source::decode(image).into_owned());
    }
    let walked = binary::walk(image, &|_| false, |member| {
        let entries = member.bundles.iter().flat_map(|bundle| &bundle.entries);
        let usable =
            entries.filter(|entry| entry.arch.is_some_and(|arch| arch.number <= gpu.number));
        let newest = usable
            .max_by_key(|entry| (entry.arch.map(|arch| arch.number), entry.kind == Kind::Ptx))?;
        Some(
            source::decode(&newest.unpack().ok().filter(|_| newest.kind == Kind::Ptx)?)
                .into_owned(),
        )
    });
    walked.ok()?.results.into_iter().flatten().next()
}

/// As the source at one of these places declares them.
pub fn parameter_names<'a>(
    kernel: &str,
    count: usize,
    places: impl Iterator<Item = &'a Location>,
    reader: Reader,
) -> Vec<Option<Arc<str>>> {
    let template = name::template(kernel);
    let bare = template.rsplit("::").next().unwrap_or_default();
    let mut files = places.filter_map(|place| reader.sources.quote(&place.shown().file));
    let names = files.find_map(|file| {
        Unit::parse(&file, reader.sources, &Compilation::default(), &[])
            .parameter_names(bare, count)
    });
    names.unwrap_or_else(|| vec![None; count])
}

/// The bytes of what a parameter points to, if the kernel's symbol gives it a built-in type.
pub fn element_bytes(kernel: &str, parameter: usize) -> Option<u64> {
    let signature = name::demangled(kernel);
    let list = signature.strip_suffix(')')?.rsplit_once('(')?.1;
    let pointee =
        list.split(", ").nth(parameter).filter(|_| !list.contains('<'))?.strip_suffix('*')?;
    match pointee.trim_end_matches(" const").trim_start_matches("unsigned ") {
        "char" | "signed char" | "bool" => Some(1),
        "short" | "__half" | "__nv_bfloat16" => Some(2),
        "int" | "float" => Some(4),
        "long" | "long long" | "double" | "float2" | "int2" => Some(8),
        "float4" | "int4" | "uint4" | "double2" => Some(16),
        _ => None,
    }
}
