//! Reads PTX into images.

pub(super) mod launch;

use std::sync::Arc;

use rayon::prelude::*;

use super::{Facts, Reader, Unread};
use crate::device::{self, Depth, Locate, Measure, Request};
use crate::figure::{Figure, Origin};
use crate::model::{Code, Gravity, Image, LineScope, Packing, SyntaxError, Unchecked};
use crate::preprocess;
use crate::ptx::{self, Fault, MAX_FAULTS, Module, Space};
use crate::settings::Settings;
use crate::source::{Location, SourceFile};
use crate::target::{Arch, Targets};

/// Gives one image for each module of the text.
pub fn read(reader: Reader, file: &SourceFile) -> Result<Facts, Unread> {
    if let Some(plain) = without_colours(file.text()) {
        return read(reader, &file.rewritten(plain));
    }
    let claims_ptx = file.name().to_ascii_lowercase().ends_with(".ptx");
    let is_ptx = ptx::is_ptx(file.text()) || (claims_ptx && ptx::has_version(file.text()));
    if (is_ptx || claims_ptx) && ptx::needs_preprocessor(file.text()) {
        return read_expanded(reader, file);
    } else if !is_ptx {
        return Err(Unread::Foreign(what_it_is(file.text())));
    }
    // The lines are counted while the outline, which one thread reads, is not yet done.
    let read =
        || read_modules(reader.settings, file.name(), file.text(), &|span| file.locate(span));
    Ok(rayon::join(read, || file.index_lines()).0)
}

/// Reads a compiler's own PTX, whose exact figures a cubin beside it gives, without estimating them.
pub fn read_compiled(reader: Reader, file: &SourceFile) -> Result<Facts, Unread> {
    if reader.settings.detail || !ptx::is_ptx(file.text()) {
        return read(reader, file);
    }
    Ok(analyse(reader.settings, Depth::Hazards, file.name(), file.text(), &|span| {
        file.locate(span)
    }))
}

fn read_expanded(reader: Reader, file: &SourceFile) -> Result<Facts, Unread> {
    let settings = reader.settings;
    let compilation = settings.compilation();
    let options = preprocess::Options::new(reader.sources, &compilation);
    let (expanded, faults) = preprocess::expand(file, options);
    if let Some(reason) = preprocess::limit_reached(&faults) {
        return Err(Unread::Broken(reason));
    } else if !ptx::is_ptx(&expanded.text) && !ptx::has_version(&expanded.text) && faults.is_empty()
    {
        return Err(Unread::Foreign(what_it_is(file.text())));
    }
    let mut facts =
        read_modules(settings, file.name(), &expanded.text, &|span| expanded.locate(span));
    let errors = faults.into_iter().map(|fault| SyntaxError {
        location: fault.location,
        image: None,
        message: fault.message,
    });
    facts.syntax_errors.extend(errors);
    Ok(facts)
}

pub(super) fn read_modules(
    settings: &Settings,
    name: &Arc<str>,
    text: &str,
    locate: Locate,
) -> Facts {
    analyse(
        settings,
        if settings.detail { Depth::Detail } else { Depth::Figures },
        name,
        text,
        locate,
    )
}

fn analyse(
    settings: &Settings,
    depth: Depth,
    name: &Arc<str>,
    text: &str,
    locate: Locate,
) -> Facts {
    let (modules, mut faults) = ptx::parse(text);
    let (checks, file) = (settings.rules.thread_checks(), Location::whole(name.clone()));
    let launch_of = &|function: &ptx::Function| launch::of(settings, function, &file);
    let lines = settings.lines;
    let measure = match lines {
        LineScope::None => settings.rules.judges_accesses().then_some(Measure::Costly),
        LineScope::Source | LineScope::AnyCode => Some(Measure::Survey),
    };
    let analyses: Vec<_> = (modules.par_iter())
        .map(|module| {
            let archs = archs(module, &settings.rules.targets);
            device::analyse(
                module,
                Request { archs: &archs, depth, locate, lines, checks, measure, launch_of },
            )
        })
        .collect();
    let mut facts = Facts::default();
    for (index, (module, mut analysis)) in modules.iter().zip(analyses).enumerate() {
        let number: Option<Arc<str>> = (modules.len() > 1).then(|| (index + 1).to_string().into());
        analysis.kernels.iter_mut().for_each(|kernel| kernel.image.clone_from(&number));
        let gaps =
            analysis.gaps.into_iter().map(|reason| Unchecked::new(name, Gravity::Listed, reason));
        facts.unchecked.extend(gaps.map(|gap| Unchecked { image: number.clone(), ..gap }));
        faults.append(&mut analysis.faults);
        let mut image =
            Image { name: number, kernels: analysis.kernels, ..image(module, name, locate) };
        if let Some(earlier) = facts.images.last() {
            image.bundle = earlier.bundle + u32::from(!are_alternatives(earlier, &image));
        }
        facts.images.push(image);
    }
    add_faults(&mut facts, faults, &modules, name, locate);
    facts
}

/// The named architectures that the module can be compiled for, or else its own target.
fn archs(module: &Module, targets: &Targets) -> Vec<Option<Arch>> {
    let own = module.target.map(|(arch, _)| arch);
    let usable =
        targets.all_archs().into_iter().filter(|&gpu| own.is_none_or(|own| own.ptx_runs_on(gpu)));
    // `sm_90a` code stays `sm_90a` on a GPU that was named as `sm_90`.
    let mut archs: Vec<_> = usable
        .map(|gpu| {
            own.filter(|own| own.is_same_chip(gpu) && own.variant > gpu.variant).or(Some(gpu))
        })
        .collect();
    archs.dedup();
    if archs.is_empty() { vec![own] } else { archs }
}

fn image(module: &Module, file: &Arc<str>, locate: Locate) -> Image {
    let constants = module
        .globals
        .iter()
        .filter(|variable| variable.space == Space::Const && !variable.is_extern);
    let end_after = |end: u64, variable: &ptx::Variable| {
        end.checked_next_multiple_of(variable.align.max(1).into())
            .unwrap_or(u64::MAX)
            .saturating_add(variable.bytes)
    };
    let least = constants.clone().map(|variable| variable.bytes).fold(0, u64::saturating_add);
    let laid_out = constants.clone().fold(0, end_after);
    Image {
        location: module
            .target
            .map_or_else(|| Location::whole(file.clone()), |(_, span)| locate(span)),
        name: None,
        bundle: 0,
        code: Code::Ptx(module.version.map(|(version, span)| (version, locate(span)))),
        target: module.target.map(|(arch, _)| arch),
        bytes: module.span.range().len() as u64,
        packing: Packing::default(),
        constant_bytes: Figure::new(least, Some(laid_out), Some(laid_out), Origin::Ptx),
        largest_constant: constants
            .max_by_key(|variable| variable.bytes)
            .map(|variable| locate(variable.span)),
        kernels: Vec::new(),
        dropped: Vec::new(),
    }
}

/// In a dump, the builds of one source file for several targets follow each other.
fn are_alternatives(earlier: &Image, later: &Image) -> bool {
    let shares_kernel =
        |first: &crate::model::Kernel| later.kernels.iter().any(|kernel| kernel.name == first.name);
    earlier.target != later.target
        && earlier.kernels.first().map_or(later.kernels.is_empty(), shares_kernel)
}

fn add_faults(
    facts: &mut Facts,
    mut faults: Vec<Fault>,
    modules: &[Module],
    file: &Arc<str>,
    locate: Locate,
) {
    faults.sort_by_key(|fault| fault.span.start);
    let mut skip = |reason| facts.unchecked.push(Unchecked::new(file, Gravity::Syntax, reason));
    // What cannot be read in a version from the future is not known to be wrong.
    let future = modules
        .iter()
        .filter_map(|module| module.version)
        .find(|(version, _)| version.first_driver().is_none());
    if let (Some((version, _)), Some(first)) = (future, faults.first()) {
        // An included file may be one whose words must not be quoted.
        let place = locate(first.span);
        let fault = if place.file == *file { &first.message } else { "it does not parse" };
        let reason = format!("PTX {version} is newer than ptxlint knows, and at {place} {fault}");
        return facts.unchecked.push(Unchecked::new(file, Gravity::Unreadable, reason));
    } else if faults.len() >= MAX_FAULTS {
        skip(format!("only its first {MAX_FAULTS} syntax errors are shown"));
    } else if !faults.is_empty() {
        skip("statements with syntax errors are left out of its figures".into());
    }
    let errors = faults.into_iter().take(MAX_FAULTS);
    facts.syntax_errors.extend(errors.map(|fault| SyntaxError {
        location: locate(fault.span),
        image: None,
        message: fault.message,
    }));
}

/// Julia's listings may carry terminal colours.
fn without_colours(text: &str) -> Option<String> {
    memchr::memchr(0x1b, text.as_bytes())?;
    let mut pieces = text.split('\x1b');
    let mut plain = pieces.next()?.to_owned();
    for piece in pieces {
        let code = piece
            .strip_prefix('[')
            .map(|code| code.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';'));
        plain += code.and_then(|rest| rest.strip_prefix('m')).unwrap_or(piece);
    }
    Some(plain)
}

/// Other formats use the extension `.ptx` too.
fn what_it_is(text: &str) -> String {
    let head = &text[..text.floor_char_boundary(1024)];
    let is_numbers =
        head.chars().all(|c| c.is_ascii_digit() || c.is_whitespace() || ".-+eE".contains(c));
    let kind = match head.trim_start() {
        "" if text.trim().is_empty() => return "it is empty".into(),
        _ if head.contains(['\0', char::REPLACEMENT_CHARACTER]) => "binary data",
        start if start.starts_with('<') => "XML or HTML",
        _ if is_numbers => "rows of numbers, such as a point cloud",
        _ => "text with no `.version` directive",
    };
    format!("it is not NVIDIA PTX or another known format, but {kind}")
}
