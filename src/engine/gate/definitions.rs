//! Where the kernel that a finding is about is defined, in its input and in source.

use std::path::Path;

use rustc_hash::FxHashMap;

use crate::engine::origins;
use crate::model::host::HostFacts;
use crate::model::{Diagnostic, Image, Input, Kernel, Severity, name};
use crate::source::{Location, Sources};

pub struct Definitions<'a> {
    by_file: FxHashMap<(&'a str, &'a str), &'a Kernel>,
    in_source: FxHashMap<String, Vec<&'a Location>>,
}

/// The name that a kernel has both in source and once compiled.
pub fn source_name(symbol: &str) -> String {
    name::template(super::identity::stable_symbol(symbol)).replace("(anonymous namespace)::", "")
}

impl<'a> Definitions<'a> {
    pub fn new(images: &'a [Image], host: &'a HostFacts) -> Self {
        let mut all = Self { by_file: FxHashMap::default(), in_source: FxHashMap::default() };
        for kernel in images.iter().flat_map(|image| &image.kernels) {
            all.by_file.entry((&kernel.location.file, &kernel.name)).or_insert(kernel);
        }
        for (name, place) in &host.definitions {
            all.in_source.entry(source_name(name)).or_default().push(place);
        }
        all
    }

    pub fn of(&self, found: &Diagnostic, sources: &dyn Sources) -> Vec<Location> {
        let Some(symbol) = &found.kernel else { return Vec::new() };
        let Some(kernel) = self.by_file.get(&(&*found.location.file, &**symbol)) else {
            return self.namesakes(symbol, &found.location.file);
        };
        let mut probe = [Diagnostic::new(Severity::Note, &kernel.location, "")];
        origins::keep_existing(&mut probe, sources);
        let [Diagnostic { location, .. }] = probe;
        let mut places = match kernel.input {
            Input::Source => Vec::new(),
            _ => self.namesakes(symbol, &location.shown().file),
        };
        places.extend(location.origin.as_deref().cloned());
        places.push(location);
        places
    }

    /// The definitions in source with the kernel's name; of several, those in a file named alike.
    fn namesakes(&self, symbol: &str, file: &str) -> Vec<Location> {
        if self.in_source.is_empty() {
            return Vec::new();
        }
        let all = self.in_source.get(&source_name(symbol)).map_or(&[][..], Vec::as_slice);
        let is_unique = all.iter().all(|place| place.file == all[0].file);
        let is_alike = |place: &Location| {
            Path::new(&*place.file).file_prefix() == Path::new(file).file_prefix()
        };
        all.iter()
            .filter(|place| is_unique || is_alike(place))
            .map(|&place| place.clone())
            .collect()
    }
}
