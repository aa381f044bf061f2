//! Which findings belong on which row of the page.

use rustc_hash::FxHashMap;

use crate::model::{Diagnostic, Input, Kernel, name};
use crate::report::Listing;
use crate::source::Location;

/// The findings of each entry, and those that are on none.
pub fn findings<'a>(listing: &Listing<'a>) -> (Vec<Vec<&'a Diagnostic>>, Vec<&'a Diagnostic>) {
    let rows = Rows::new(listing);
    let mut on_rows = vec![Vec::new(); listing.entries.len()];
    let mut others = Vec::new();
    for found in &listing.outcome.diagnostics {
        let mut is_placed = false;
        for row in rows.of(found) {
            if let Some(own) = on_build(found, rows.kernels[row]) {
                on_rows[row].push(own);
                is_placed = true;
            }
        }
        if !is_placed {
            others.push(found);
        }
    }
    (on_rows, others)
}

struct Rows<'a> {
    kernels: Vec<&'a Kernel>,
    by_symbol: FxHashMap<&'a str, Vec<usize>>,
    /// Source may name a template where the rows are its instances, or their compiled code.
    by_template: FxHashMap<String, Vec<usize>>,
    /// The definitions of the kernels that are launched at each place.
    launched: FxHashMap<&'a Location, Vec<&'a Location>>,
}

impl<'a> Rows<'a> {
    fn new(listing: &Listing<'a>) -> Self {
        let kernels: Vec<&Kernel> = listing.entries.iter().map(|entry| entry.kernel).collect();
        let host = &listing.outcome.host;
        let mut by_symbol = FxHashMap::<_, Vec<_>>::default();
        let mut by_template = FxHashMap::<_, Vec<_>>::default();
        for (row, kernel) in kernels.iter().enumerate() {
            by_symbol.entry(&*kernel.name).or_default().push(row);
            if !host.definitions.is_empty() {
                by_template.entry(template(&kernel.name)).or_default().push(row);
            }
        }
        let mut launched = FxHashMap::<_, Vec<_>>::default();
        for site in &host.launches {
            if let Some(place) = &site.launch.location {
                launched.entry(place).or_default().push(&site.kernel.location);
            }
        }
        Self { kernels, by_symbol, by_template, launched }
    }

    /// The rows of its kernel. Of namesakes, those that the finding points at or launches.
    fn of(&self, found: &Diagnostic) -> Vec<usize> {
        let Some(symbol) = found.kernel.as_deref() else { return Vec::new() };
        let named = self.by_symbol.get(symbol).or_else(|| self.by_template.get(&template(symbol)));
        let named = named.map_or(&[][..], Vec::as_slice);
        let related = found.related.iter().map(|label| &label.location);
        let places: Vec<&Location> = std::iter::once(&found.location).chain(related).collect();
        let launched: Vec<&Location> =
            places.iter().filter_map(|it| self.launched.get(it)).flatten().copied().collect();
        let tests: [&dyn Fn(&Location) -> bool; 5] = [
            &|defined| launched.contains(&defined),
            &|defined| defined.file == found.location.file,
            &|defined| places.iter().any(|place| place.shown().file == defined.shown().file),
            // In source, a kernel with no namesake is the one that is meant.
            &|defined| {
                found.image.is_none()
                    && named.iter().all(|&row| self.kernels[row].location.file == defined.file)
            },
            // Its definition has no row, as its builds stand for it.
            &|_| {
                found.image.is_none()
                    && named.iter().all(|&row| self.kernels[row].input != Input::Source)
            },
        ];
        let passing = tests.into_iter().map(|test| -> Vec<usize> {
            named.iter().copied().filter(|&row| test(&self.kernels[row].location)).collect()
        });
        passing.into_iter().find(|rows| !rows.is_empty()).unwrap_or_default()
    }
}

fn template(symbol: &str) -> String {
    name::template(symbol).replace("(anonymous namespace)::", "")
}

/// The finding as it holds for this build of its kernel, with that build's own figures.
fn on_build<'a>(found: &'a Diagnostic, kernel: &Kernel) -> Option<&'a Diagnostic> {
    let holds = |build: &&Diagnostic| {
        let is_same_arch = build.archs.is_empty()
            || kernel.arch.is_none_or(|arch| build.archs.iter().any(|it| it.is_same_chip(arch)));
        let is_same_image = build.image.is_none() || build.image == kernel.image;
        // A cubin has one record, which is judged for each named GPU that loads it.
        let is_this_cubin = kernel.input == Input::Cubin
            && build.location.file == kernel.location.file
            && build.image == kernel.image;
        is_this_cubin || (is_same_image && is_same_arch)
    };
    if found.builds.is_empty() {
        Some(found).filter(holds)
    } else {
        found.builds.iter().find(holds)
    }
}
