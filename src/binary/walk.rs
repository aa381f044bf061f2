//! Goes through the members of a binary file, in parallel.

use std::io::Cursor;
use std::sync::{Arc, Mutex, PoisonError};

use memchr::memmem;
use rayon::prelude::*;

use super::budget::Budget;
use super::host::{self, Purpose};
use super::{Entry, Fault, Format, Kind, SIGNATURES, cubin, fatbin, slice, wheel};
use super::{LFS_POINTER, THIN_ARCHIVE, is_lfs_pointer};
use crate::model::{Cpu, Placement};
use crate::target::Arch;

/// A file, or one member of an archive or wheel.
#[derive(Debug, Default)]
pub struct Member<'a> {
    pub name: Option<Arc<str>>,
    pub bundles: Vec<Bundle<'a>>,
    pub host: Option<Cpu>,
    /// Why the bundles may not be all.
    pub fault: Option<Fault>,
}

/// Images that are alternatives to each other.
#[derive(Debug)]
pub struct Bundle<'a> {
    pub placement: Placement,
    pub entries: Vec<Entry<'a>>,
    /// The targets of the cubins that are left out of `entries`, since linked ones supersede them.
    pub superseded: Vec<Arch>,
}

impl<'a> Bundle<'a> {
    fn new(placement: Placement, mut entries: Vec<Entry<'a>>) -> Self {
        let mut superseded = Vec::new();
        if placement == Placement::Unlinked {
            let cubins = entries.iter().filter(|entry| entry.kind == Kind::Cubin);
            superseded.extend(cubins.filter_map(|entry| entry.arch));
            entries.retain(|entry| entry.kind == Kind::Ptx);
        }
        Self { placement, entries, superseded }
    }
}

/// What a walk gave for each member, in file order, and the members that it left out.
pub struct Walked<T> {
    pub results: Vec<T>,
    pub excluded: Vec<String>,
}

/// Visits each member that holds device code or is damaged, unless it is excluded by its name.
pub fn walk<T: Send>(
    bytes: &[u8],
    excludes: &(dyn Fn(&str) -> bool + Sync),
    visit: impl Fn(&Member) -> T + Sync,
) -> Result<Walked<T>, Fault> {
    let budget = Budget::for_file(bytes.len());
    let walker = Walker { budget, excludes, excluded: Mutex::default(), visit };
    let results = match Format::of(bytes) {
        Some(Format::Zip) => walker.wheel(None, bytes, 0)?,
        _ => walker.file(None, bytes, 0),
    };
    // Which member ran out first depends on the threads, so the file fails as a whole.
    walker.budget.check()?;
    let mut excluded = walker.excluded.into_inner().unwrap_or_else(PoisonError::into_inner);
    excluded.sort();
    Ok(Walked { results, excluded })
}

/// An image's name and bytes.
pub type RawImage = (Option<Arc<str>>, Vec<u8>);

/// The decompressed images whose names are `wanted`. A loose cubin has no name.
pub fn images(
    bytes: &[u8],
    wanted: impl Fn(Option<&str>) -> bool + Sync,
) -> Result<Vec<RawImage>, Fault> {
    let members = walk(bytes, &|_| false, |member| {
        let entries = member.bundles.iter().flat_map(|bundle| &bundle.entries);
        entries
            .filter(|entry| wanted(entry.name.as_deref()))
            .map(|entry| Ok((entry.name.clone(), entry.unpack()?.into_owned())))
            .collect::<Vec<_>>()
    })?;
    members.results.into_iter().flatten().collect()
}

/// Zip files and archives inside one another. A zip file can be made to hold itself.
const MAX_NESTING: usize = 4;

struct Walker<'a, F> {
    budget: Budget,
    excludes: &'a (dyn Fn(&str) -> bool + Sync),
    excluded: Mutex<Vec<String>>,
    visit: F,
}

impl<T: Send, F: Fn(&Member) -> T + Sync> Walker<'_, F> {
    fn leaves_out(&self, name: &str) -> bool {
        let is_excluded = (self.excludes)(name);
        if is_excluded {
            self.excluded.lock().unwrap_or_else(PoisonError::into_inner).push(name.to_owned());
        }
        is_excluded
    }

    /// `depth` is the number of containers around it.
    fn file(&self, name: Option<&str>, bytes: &[u8], depth: usize) -> Vec<T> {
        let read = match Format::of(bytes) {
            Some(Format::Zip | Format::Archive) if depth == MAX_NESTING => Err(format!(
                "containers nest deeper than the limit of {MAX_NESTING} here; unpack the outer one"
            )),
            Some(Format::Zip) => self.wheel(name, bytes, depth),
            Some(Format::Archive) => self.archive(name, bytes, depth),
            None if is_lfs_pointer(bytes) => Err(LFS_POINTER.into()),
            None if name.is_some_and(wheel::is_device_code) => {
                Err("it is no cubin or fatbin".into())
            }
            _ => Ok(self.object(name, bytes)),
        };
        read.unwrap_or_else(|fault| self.damaged(name, fault))
    }

    fn wheel(&self, outer: Option<&str>, bytes: &[u8], depth: usize) -> Result<Vec<T>, Fault> {
        let zip = wheel::open(Cursor::new(bytes))?;
        let member = |index| {
            let (mut zip, name) = (zip.clone(), inside(outer, &wheel::name(&zip, index)));
            if !wheel::is_wanted(&mut zip, index) || self.leaves_out(&name) {
                return Vec::new();
            }
            match wheel::unpack(&mut zip, index, &self.budget) {
                Ok(bytes) => self.file(Some(&name), &bytes, depth + 1),
                Err(fault) => self.damaged(Some(&name), fault),
            }
        };
        Ok((0..zip.len()).into_par_iter().with_max_len(1).flat_map_iter(member).collect())
    }

    fn archive(&self, name: Option<&str>, bytes: &[u8], depth: usize) -> Result<Vec<T>, Fault> {
        let Some(mut members) = host::members(bytes)? else {
            return if name.is_some() { Err(THIN_ARCHIVE.into()) } else { Ok(Vec::new()) };
        };
        number_repeats(members.iter_mut().map(|member| &mut member.name));
        // A pattern such as `*.o` is there for a build's loose objects, not to empty its library.
        if !members.iter().all(|member| (self.excludes)(&inside(name, &member.name))) {
            members.retain(|member| !self.leaves_out(&inside(name, &member.name)));
        }
        let member = |member: &host::ArchiveMember| {
            let name = inside(name, &member.name);
            match slice(bytes, member.offset, member.size) {
                Some(bytes) => self.file(Some(&name), bytes, depth + 1),
                None => self.damaged(Some(&name), "the archive is cut off in this member".into()),
            }
        };
        Ok(members.par_iter().with_max_len(1).flat_map_iter(member).collect())
    }

    fn object(&self, name: Option<&str>, bytes: &[u8]) -> Vec<T> {
        let mut member = Member { name: name.map(Arc::from), ..Member::default() };
        let mut loose = |kind| {
            let mut entry = Entry::loose(kind, bytes);
            entry.name.clone_from(&member.name);
            member.bundles.push(Bundle::new(Placement::Loose, vec![entry]));
        };
        match Format::of(bytes) {
            Some(Format::Cubin) => loose(Kind::Cubin),
            Some(Format::Fatbin) => member.fault = member.add_all(bytes, Placement::Fatbin).err(),
            Some(Format::Host) => member.fault = member.add_host(bytes).err(),
            None if name.is_some_and(wheel::is_ptx) => loose(Kind::Ptx),
            _ => {}
        }
        let entries = member.bundles.iter_mut().flat_map(|bundle| &mut bundle.entries);
        for (index, entry) in entries.enumerate().filter(|_| !is_loose(bytes)) {
            entry.name = Some(inside(name, &(index + 1).to_string()).into());
            if entry.charge(&self.budget).is_err() {
                return Vec::new();
            }
        }
        let is_empty = member.bundles.is_empty() && member.fault.is_none();
        if is_empty { Vec::new() } else { vec![(self.visit)(&member)] }
    }

    fn damaged(&self, name: Option<&str>, fault: Fault) -> Vec<T> {
        let member = Member { name: name.map(Arc::from), fault: Some(fault), ..Member::default() };
        vec![(self.visit)(&member)]
    }
}

impl<'a> Member<'a> {
    fn add_host(&mut self, bytes: &'a [u8]) -> Result<(), Fault> {
        let mut regions = host::regions(bytes)?;
        self.host = host::cpu(bytes);
        let is_linked = regions.iter().any(|region| region.purpose == Purpose::Fatbins);
        // Registered code is numbered first, as cuobjdump lists it.
        regions.sort_by_key(|region| region.purpose as u8);
        for region in regions {
            let section = slice(bytes, region.offset, region.size)
                .ok_or("it is cut off: a section lies past the end of the file")?;
            match region.purpose {
                Purpose::Data => self.add_found(section),
                _ if section.iter().all(|&byte| byte == 0) => {
                    return Err("it is damaged: its section of device code is blank".into());
                }
                Purpose::Relocatable if is_linked => self.add_all(section, Placement::Unlinked)?,
                _ => self.add_all(section, Placement::Fatbin)?,
            }
        }
        Ok(())
    }

    /// Adds containers that stand back to back, with zeros between them.
    fn add_all(&mut self, mut bytes: &'a [u8], placement: Placement) -> Result<(), Fault> {
        while let Some(start) = bytes.iter().position(|&byte| byte != 0) {
            let (entries, length) = fatbin::parse(&bytes[start..])?;
            self.bundles.push(Bundle::new(placement, entries));
            bytes = &bytes[start + length..];
        }
        Ok(())
    }

    /// Adds the fatbins and cubins among other data, where a signature alone proves nothing.
    fn add_found(&mut self, bytes: &'a [u8]) {
        let starts = SIGNATURES.iter().flat_map(|signature| memmem::find_iter(bytes, signature));
        let mut starts: Vec<usize> = starts.collect();
        starts.sort_unstable();
        let (mut end, mut failures) = (0, 0);
        for start in starts {
            if start < end {
                continue;
            }
            match found_at(&bytes[start..]) {
                Some((entries, length)) => {
                    self.bundles.push(Bundle::new(Placement::Data, entries));
                    end = start + length;
                }
                None if failures == MAX_FALSE_SIGNATURES => return,
                None => failures += 1,
            }
        }
    }
}

/// The entries of the fatbin or cubin that `bytes` starts with, and its length.
fn found_at(bytes: &[u8]) -> Option<(Vec<Entry<'_>>, usize)> {
    if Format::of(bytes)? == Format::Cubin {
        let cubin = cubin::leading(bytes)?;
        return Some((vec![Entry::loose(Kind::Cubin, cubin)], cubin.len()));
    }
    fatbin::parse(bytes).ok().filter(|(entries, _)| !entries.is_empty())
}

/// Each can take a pass over the rest of its section.
const MAX_FALSE_SIGNATURES: usize = 256;

fn is_loose(bytes: &[u8]) -> bool {
    !matches!(Format::of(bytes), Some(Format::Fatbin | Format::Host))
}

fn inside(outer: Option<&str>, inner: &str) -> String {
    outer.map_or_else(|| inner.to_owned(), |outer| format!("{outer}/{inner}"))
}

/// An archive may hold several members of one name: the second becomes `name#2`.
fn number_repeats<'a>(names: impl Iterator<Item = &'a mut String>) {
    let mut seen = rustc_hash::FxHashMap::<String, u32>::default();
    for name in names {
        let count = seen.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1);
        if *count > 1 {
            *name += &format!("#{count}");
        }
    }
}
