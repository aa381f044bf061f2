//! `report --sizes`: where the bytes of device code go.

mod formats;

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::hash::Hash;

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::summary;
use crate::engine::Outcome;
use crate::engine::gate::release::Release;
use crate::model::{Code, Image, Kernel, Placement, name};
use crate::sass::decode::Encoding;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum SizeKey {
    /// By architecture, with PTX apart from cubins
    Arch,
    /// By file, and by member of an archive or wheel
    File,
    /// By kernel name without its template arguments
    Template,
    /// Kernels that are there more than once for an architecture
    Duplicates,
}

/// The totals of one group. For duplicates they cover all copies but the first.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Row {
    name: String,
    /// The release that it counts, if the inputs hold several of one wheel or library.
    #[serde(skip_serializing_if = "Option::is_none")]
    release: Option<String>,
    kernels: u64,
    /// The machine code of its kernels.
    code_bytes: u64,
    /// Some of the code is estimated from PTX, or of unknown size.
    estimated: bool,
    /// Its images with their data and symbols, decompressed, and as they are in the file.
    image_bytes: Option<u64>,
    stored_bytes: Option<u64>,
    /// Other kernels with the same instructions.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    same_code_as: BTreeSet<String>,
    /// Where the duplicates are.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    places: BTreeSet<String>,
}

impl Row {
    fn add_kernel(&mut self, kernel: &Kernel) {
        let instructions = kernel.resources.sass_instructions;
        let bytes = Encoding::of(kernel.arch).bytes(instructions.guess_or_least());
        self.kernels += 1;
        self.code_bytes = self.code_bytes.saturating_add(bytes);
        self.estimated |= !instructions.is_exact();
    }

    fn add_image(&mut self, image: &Image) {
        if has_code(image) {
            image.kernels.iter().for_each(|kernel| self.add_kernel(kernel));
        }
        let stored = Some(image.packing.stored_bytes).filter(|&bytes| bytes > 0);
        if let Some(stored) = stored.or((image.bytes > 0).then_some(image.bytes)) {
            *self.image_bytes.get_or_insert(0) += image.bytes;
            *self.stored_bytes.get_or_insert(0) += stored;
        }
    }
}

/// PTX in a container takes room as text; only loose PTX stands for the code to be made of it.
fn has_code(image: &Image) -> bool {
    !image.is_ptx() || image.packing.placement == Placement::Loose
}

pub struct Sizes<'a> {
    outcome: &'a Outcome,
    key: SizeKey,
    /// Largest first.
    rows: Vec<Row>,
    /// How many of them to show for each release.
    top: usize,
}

impl<'a> Sizes<'a> {
    pub fn new(outcome: &'a Outcome, key: SizeKey, top: Option<usize>) -> Self {
        let mut rows = Vec::new();
        for (release, images) in by_release(outcome) {
            let coded = images.iter().filter(|image| has_code(image));
            let kernels: Vec<&Kernel> = coded.flat_map(|image| &image.kernels).collect();
            let own = match key {
                SizeKey::Arch => by_image(&images, arch_name),
                SizeKey::File => by_image(&images, file_name),
                SizeKey::Template => by_template(&kernels),
                SizeKey::Duplicates => duplicates(&kernels),
            };
            rows.extend(
                own.into_iter().map(|row| Row { release: release.map(str::to_owned), ..row }),
            );
        }
        rows.sort_by_cached_key(|row| {
            (row.release.clone(), Reverse((row.stored_bytes, row.code_bytes)), row.name.clone())
        });
        Self { outcome, key, rows, top: top.unwrap_or(usize::MAX) }
    }

    fn releases(&self) -> impl Iterator<Item = &[Row]> {
        self.rows.chunk_by(|a, b| a.release == b.release)
    }

    fn shown(&self) -> Vec<&Row> {
        self.releases().flat_map(|rows| rows.iter().take(self.top)).collect()
    }
}

/// The images of each release of a wheel or library that is there in several, and then all others.
fn by_release(outcome: &Outcome) -> FxHashMap<Option<&str>, Vec<&Image>> {
    let files: BTreeSet<&str> = outcome.images.iter().map(|it| &*it.location.file).collect();
    let named = files.into_iter().filter_map(|file| Some((Release::of(file)?.name, file)));
    let several = groups(named).into_values().filter(|files| files.len() > 1);
    let releases: BTreeSet<&str> = several.flatten().collect();
    groups(outcome.images.iter().map(|it| (releases.get(&*it.location.file).copied(), it)))
}

fn groups<K: Eq + Hash, T>(items: impl Iterator<Item = (K, T)>) -> FxHashMap<K, Vec<T>> {
    let mut groups = FxHashMap::<K, Vec<T>>::default();
    items.for_each(|(key, item)| groups.entry(key).or_default().push(item));
    groups
}

fn arch_name(image: &Image) -> String {
    let arch = image.target.map_or("unknown".into(), |arch| arch.to_string());
    match image.code {
        Code::Ptx(_) => format!("PTX for {arch}"),
        Code::Unread => "not read".into(),
        _ => arch,
    }
}

fn file_name(image: &Image) -> String {
    let member = image.name.as_deref().and_then(|name| match image.packing.placement {
        Placement::Loose if image.location.range.is_none() => Some(name),
        _ => Some(name.rsplit_once('/')?.0),
    });
    summary::place(&image.location.file, member)
}

fn by_image(images: &[&Image], name: fn(&Image) -> String) -> Vec<Row> {
    let row = |(name, images): (String, Vec<&Image>)| {
        let mut row = Row { name, ..Row::default() };
        images.into_iter().for_each(|image| row.add_image(image));
        row
    };
    let images = images.iter().copied().filter(|image| !image.is_stand_in());
    groups(images.map(|image| (name(image), image))).into_iter().map(row).collect()
}

fn by_template(kernels: &[&Kernel]) -> Vec<Row> {
    let by_name = groups(kernels.iter().map(|&kernel| (&*kernel.name, kernel)));
    let templates: Vec<_> =
        by_name.par_iter().map(|(symbol, same)| (name::template(symbol), same)).collect();
    let row = |(name, instances): (String, Vec<&Vec<&Kernel>>)| {
        let mut row = Row { name, ..Row::default() };
        instances.into_iter().flatten().for_each(|kernel| row.add_kernel(kernel));
        row
    };
    groups(templates.into_iter()).into_iter().map(row).collect()
}

/// A kernel is a duplicate of the first with its name, or else of the first with its instructions.
fn duplicates(kernels: &[&Kernel]) -> Vec<Row> {
    let (mut by_name, mut by_code) = (FxHashMap::default(), FxHashMap::default());
    let mut rows = FxHashMap::<&str, Row>::default();
    for &kernel in kernels {
        let named = *by_name.entry((kernel.arch, kernel.input, &*kernel.name)).or_insert(kernel);
        let first = match kernel.code_hash {
            Some(hash) if std::ptr::eq(named, kernel) => {
                *by_code.entry((kernel.arch, hash)).or_insert(kernel)
            }
            _ => named,
        };
        if std::ptr::eq(first, kernel) {
            continue;
        }
        let new = || Row { name: first.name.to_string(), ..Row::default() };
        let row = rows.entry(&first.name).or_insert_with(new);
        row.add_kernel(kernel);
        row.same_code_as.extend((first.name != kernel.name).then(|| kernel.name.to_string()));
        row.places
            .extend([first, kernel].map(|k| summary::place(&k.location.file, k.image.as_deref())));
    }
    rows.into_values().collect()
}
