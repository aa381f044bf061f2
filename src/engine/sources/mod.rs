//! Reads CUDA source, and runs its host code against the kernels in view.

mod embedded;
mod hidden;
mod join;
mod launch;

use rustc_hash::FxHashSet;

use super::{Facts, Reader, Unread};
use crate::model::host::HostFacts;
use crate::model::{Gravity, Unchecked};
use crate::preprocess::{lexemes, limit_reached};
use crate::settings::Settings;
use crate::source::Sources;
use crate::source::{SourceFile, extension};
use crate::{cpp, text};

pub use crate::cpp::Unit;

/// Larger files are generated data.
const MAX_SOURCE_BYTES: usize = 16 << 20;

pub fn has_cuda_extension(name: &str) -> bool {
    extension::is_among(name, &extension::CUDA)
}

pub fn has_source_extension(name: &str) -> bool {
    has_cuda_extension(name) || extension::is_among(name, &extension::C_AND_CPP)
}

pub fn is_header(name: &str) -> bool {
    !extension::is_among(name, &extension::TRANSLATION_UNITS)
}

/// By its extension, or in a stream by what only CUDA C++ has.
pub fn is_source(file: &SourceFile) -> bool {
    let (name, text) = (file.name(), file.text());
    if has_source_extension(name) {
        return text.contains('"') || !crate::ptx::is_ptx(text);
    }
    let marks = ["__global__ ", ">>>(", "cudaMalloc("];
    let is_stream = &**name == "-" || name.starts_with("/dev/fd/") || &**name == "/dev/stdin";
    is_stream && marks.iter().any(|mark| text.contains(mark)) && !crate::ptx::is_ptx(text)
}

/// Whether it names the API, launches a kernel, or includes a header that is CUDA source.
fn uses_cuda(text: &str) -> bool {
    let may = |mark: &str| memchr::memmem::find(text.as_bytes(), mark.as_bytes()).is_some();
    let is_cuda = |word: &str| {
        cpp::api_name(word).is_some()
            || matches!(word, "__global__" | "__device__")
            || word.contains(".cuh")
            || word.contains(".entry")
    };
    let may_name = may("cu") || may("__global__") || may("__device__") || may(".entry");
    (may_name && lexemes(text, 0).any(|word| is_cuda(&text[word.span.range()])))
        || ((may("<<<") || may("<< <")) && has_launch(text))
}

/// Whether `<<<` is closed by `>>>(`, with any spaces between the marks, which formatters add.
fn has_launch(text: &str) -> bool {
    let tokens: Vec<&str> = lexemes(text, 0).map(|word| &text[word.span.range()]).collect();
    tokens.split(|token| *token == ";").any(|statement| {
        let mut fours = statement.windows(4);
        fours.any(|four| four[0] != "operator" && matches!(four[1..3], ["<<<", _] | ["<<", "<"]))
            && fours.any(|four| four == [">", ">", ">", "("])
    })
}

pub fn read(reader: Reader, file: &SourceFile) -> Result<Facts, Unread> {
    let (name, compilation) = (file.name(), reader.settings.compilation());
    if extension::is_among(&**name, &extension::C_AND_CPP)
        && compilation.is_cuda != Some(true)
        && !uses_cuda(file.text())
    {
        return Err(Unread::Foreign("it does not use CUDA".into()));
    } else if file.text().len() > MAX_SOURCE_BYTES {
        let limit = text::size(MAX_SOURCE_BYTES as u64);
        return Err(Unread::Broken(format!("it is over the limit of {limit} for a source file")));
    }
    let archs = reader.settings.rules.targets.all_archs();
    let unit = Unit::parse(file, reader.sources, &compilation, &archs);
    if let Some(reason) = limit_reached(&unit.faults) {
        return Err(Unread::Broken(reason));
    }
    let mut facts = embedded::read(reader, &unit);
    for fault in &unit.faults {
        let line = fault.location.start().map_or(1, |start| start.line);
        facts.unchecked.push(Unchecked::new(
            &fault.location.file,
            Gravity::Listed,
            format!("line {line}: {}", fault.message),
        ));
    }
    facts.units.push(unit);
    Ok(facts)
}

/// Runs the host code of `facts.units`. It may add to the images and to what is unchecked.
pub fn analyse(facts: &mut Facts, settings: &Settings, sources: &dyn Sources) -> HostFacts {
    let mut host = analyse_together(facts, settings, sources);
    // A launch must not meet a kernel that another command compiled.
    for mut further in std::mem::take(&mut facts.further_commands) {
        host.append(analyse_together(&mut further, settings, sources));
        facts.append(further);
    }
    host
}

fn analyse_together(facts: &mut Facts, settings: &Settings, sources: &dyn Sources) -> HostFacts {
    if facts.units.is_empty() {
        return HostFacts::default();
    }
    // A header is checked where it is included, with the macros that it has there.
    let includers = facts.units.iter().filter(|unit| !is_header(&unit.name));
    let included: FxHashSet<&str> =
        includers.flat_map(|unit| &unit.included).map(|name| &**name).collect();
    let is_included =
        |unit: &Unit| included.contains(unit.name.strip_prefix("./").unwrap_or(&unit.name));
    let units: Vec<&Unit> = facts.units.iter().filter(|unit| !is_included(unit)).collect();
    let request = cpp::Request {
        checks: settings.rules.thread_checks(),
        inputs: &settings.rules.inputs,
        launch_of: &|kernel| launch::of(settings, kernel),
        is_abandoned: &|| sources.is_abandoned(),
        starts_in_own_code: settings.starts_in_own_code,
    };
    let mut analysis = cpp::analyse(&units, request);
    facts.unchecked.extend(hidden::listed(&units));
    facts.unchecked.append(&mut analysis.unchecked);
    embedded::drop_repeats(&mut facts.images);
    join::join(analysis, &units, &mut facts.images, settings)
}
