//! Moves every location from PTX that nobody will see to the source that it was compiled from.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::model::{Hazards, Image, Kernel, Site, ThreadFault, name};

use crate::source::{Location, Sources, Span};
use crate::toolchain::Tool;
use crate::workspace::Entry;

/// How far below the line that the compiler recorded a kernel's name is looked for.
const NAME_LINES: u32 = 3;

pub struct Relocator<'a> {
    entry: &'a Entry,
    /// The entry's path as nvcc was given it.
    path: &'a Path,
    nvcc: &'a Tool,
    sources: &'a dyn Sources,
    /// The user's name for each recorded path; `None` for the toolkit's and the system's headers.
    names: FxHashMap<Arc<str>, Option<Arc<str>>>,
}

impl<'a> Relocator<'a> {
    pub fn new(entry: &'a Entry, path: &'a Path, nvcc: &'a Tool, sources: &'a dyn Sources) -> Self {
        Self { entry, path, nvcc, sources, names: FxHashMap::default() }
    }

    pub fn image(&mut self, image: &mut Image) {
        image.location = Location::whole(self.entry.name.clone());
        image.largest_constant = None;
        image.kernels.iter_mut().for_each(|kernel| self.kernel(kernel));
    }

    fn kernel(&mut self, kernel: &mut Kernel) {
        let home = match self.in_users_file(&kernel.location) {
            Some(line) => self.name_near(line, &kernel.name),
            None => Location::whole(self.entry.name.clone()),
        };
        kernel.location = home.clone();
        // Its lines are the PTX's.
        kernel.detail = None;
        for location in locations(kernel) {
            *location = self.in_users_file(location).unwrap_or_else(|| home.clone());
        }
        kernel.bounds.location = kernel.bounds.location.take().map(|_| home);
    }

    fn in_users_file(&mut self, compiled: &Location) -> Option<Location> {
        let recorded = compiled.origin.as_deref()?;
        let (entry, path, nvcc) = (self.entry, self.path, self.nvcc);
        let name = self.names.entry(recorded.file.clone()).or_insert_with(|| {
            let recorded = Path::new(&*recorded.file);
            let is_users = || {
                recorded.is_file() && !nvcc.ships(recorded) && !recorded.starts_with("/usr/include")
            };
            if recorded == path {
                Some(entry.name.clone())
            } else {
                is_users().then(|| header_name(recorded, entry, path))
            }
        });
        let range = recorded.range.filter(|range| range.start.line > 0)?;
        Some(Location::at(name.clone()?, range))
    }

    /// The kernel's name in its definition, or failing that the line.
    fn name_near(&self, line: Location, symbol: &str) -> Location {
        let template = name::template(symbol);
        let word = template.rsplit("::").next().unwrap_or(&template);
        let find = || {
            let (file, first) = (self.sources.open(&line.file)?, line.start()?.line);
            let (start, end) = (
                file.line_span(first).start as usize,
                file.line_span(first + NAME_LINES).end as usize,
            );
            let text = &file.text()[start..end];
            let is_word = |c: char| c.is_alphanumeric() || c == '_';
            let (at, _) = text.match_indices(word).find(|&(at, _)| {
                !text[..at].ends_with(is_word) && !text[at + word.len()..].starts_with(is_word)
            })?;
            Some(file.locate(Span::new(start + at, start + at + word.len())))
        };
        find().unwrap_or(line)
    }
}

/// A header's path as the user would reach it: by way of the source's folder, or from here.
fn header_name(header: &Path, entry: &Entry, source: &Path) -> Arc<str> {
    let beside = || Some(entry.path.parent()?.join(header.strip_prefix(source.parent()?).ok()?));
    let from_here =
        || Some(PathBuf::from(header.strip_prefix(std::env::current_dir().ok()?).ok()?));
    beside().or_else(from_here).unwrap_or_else(|| header.to_owned()).to_string_lossy().into()
}

/// Every location in a kernel's evidence.
fn locations(kernel: &mut Kernel) -> Vec<&mut Location> {
    let Hazards {
        heap_escapes,
        unchecked_allocations,
        indexed_arrays,
        thread_faults,
        promotions,
        peak_pressure,
        spill_bytes_by_depth: _,
        spill_places,
        spill_instructions: _,
        access_costs,
        features,
        dropped,
        tensor_memory_faults,
    } = Arc::make_mut(&mut kernel.hazards);
    let (calls, stack) = (&mut kernel.calls, &mut kernel.stack);
    let shared = [&mut calls.malloc, &mut calls.free, &mut calls.printf, &mut stack.alloca];
    let mut sites: Vec<&mut Site> = shared.into_iter().flatten().map(Arc::make_mut).collect();
    sites.extend(calls.recursion.iter_mut().map(|recursion| &mut Arc::make_mut(recursion).call));
    sites.extend(
        heap_escapes.iter_mut().flat_map(|escape| [&mut escape.allocation, &mut escape.store]),
    );
    sites.extend(
        unchecked_allocations.iter_mut().flat_map(|used| [&mut used.allocation, &mut used.access]),
    );

    sites.extend(promotions.iter_mut().map(|promotion| &mut promotion.site));
    sites.extend(peak_pressure.iter_mut().map(|(_, hotspot)| &mut hotspot.site));

    let mut locations: Vec<&mut Location> =
        sites.into_iter().map(|site| &mut site.location).collect();
    locations.extend(thread_faults.iter_mut().flat_map(ThreadFault::locations_mut));
    locations.extend(spill_places.iter_mut().map(|(spot, _)| &mut spot.location));
    locations
        .extend(access_costs.accesses.iter_mut().flat_map(|access| access.trace.locations_mut()));
    locations.extend(features.iter_mut().map(|(_, location)| location));
    locations.extend(dropped.iter_mut().map(|dropped| &mut dropped.location));
    for fault in tensor_memory_faults {
        locations.extend(std::iter::once(&mut fault.location).chain(&mut fault.other));
    }
    locations
        .extend(kernel.lines.iter_mut().flat_map(|lines| Arc::make_mut(lines).locations_mut()));
    for indexed in indexed_arrays {
        locations.extend([&mut indexed.array.declared, &mut indexed.access.location]);
        locations.extend(indexed.index.as_mut().map(|(_, location)| location));
    }
    let arrays = stack.frames.iter_mut().flat_map(|frame| &mut Arc::make_mut(frame).arrays);
    locations.extend(arrays.map(|array| &mut array.declared));
    locations
}
