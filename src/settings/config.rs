//! Reads `ptxlint.toml`. `ptxlint.schema.json` describes the same keys to editors.

use std::path::Path;

use super::field::{Field, with_document};
use super::invalid::unknown;
use super::layer::Threshold;
use super::{Invalid, Layer, Selector, library, paths, section, values};
use crate::rules::Level;
use crate::source::SourceFile;

pub const FILE_NAME: &str = "ptxlint.toml";

const KEYS: [&str; 12] = [
    "arch",
    "device",
    "driver",
    "exclude",
    "include-dirs",
    "defines",
    "compile-commands",
    "baseline",
    "rules",
    "inputs",
    "kernel",
    "library",
];

/// A key beside `level` in one rule's table.
struct RuleKey {
    rule: &'static str,
    key: &'static str,
    read: fn(Field) -> Result<u64, Invalid>,
    set: Threshold,
}

const RULE_KEYS: [RuleKey; 5] = [
    RuleKey {
        rule: "oversized-kernel",
        key: "max-instructions",
        read: |field| field.number(),
        set: |options, value| options.max_instructions = value,
    },
    RuleKey {
        rule: "low-occupancy",
        key: "min-occupancy",
        read: |field| field.percent(),
        set: |options, value| options.min_occupancy = value,
    },
    RuleKey {
        rule: "local-memory-reservation",
        key: "max-memory-share",
        read: |field| field.percent(),
        set: |options, value| options.max_memory_share = value,
    },
    RuleKey {
        rule: "local-array",
        key: "min-bytes",
        read: |field| field.bytes(),
        set: |options, value| options.min_array_bytes = value,
    },
    RuleKey {
        rule: "budget-exceeded",
        key: "gate-estimates",
        read: |field| field.boolean().map(u64::from),
        set: |options, value| options.gate_estimates = value != 0,
    },
];

/// Paths in the file are relative to `folder`, which holds it.
pub fn parse(file: &SourceFile, folder: &Path) -> Result<Layer, Invalid> {
    with_document(file, |document| {
        let mut layer = Layer::default();
        document
            .entries()?
            .into_iter()
            .try_for_each(|field| read_key(field, folder, &mut layer))?;
        Ok(layer)
    })
}

fn read_key(field: Field, folder: &Path, layer: &mut Layer) -> Result<(), Invalid> {
    let path = |field: Field| Ok(folder.join(field.string()?));
    match field.key {
        "arch" => layer.archs = field.each(|item| item.parsed(values::arch))?,
        "device" => {
            for item in field.items() {
                item.parsed(|name| layer.add_device(name, folder))?;
            }
        }
        "driver" => layer.driver = Some(field.parsed(str::parse)?),
        "exclude" => {
            layer.exclude = field.each(|item| item.string().and(item.parsed(paths::exclusion)))?;
        }
        "include-dirs" => layer.include_dirs = field.each(path)?,
        "defines" => layer.defines = field.each(|item| item.parsed(values::define))?,
        "compile-commands" => layer.compile_commands = Some(path(field)?),
        "baseline" => layer.baseline = Some(path(field)?),
        "rules" => {
            field.entries()?.into_iter().try_for_each(|rule| read_rule(rule, layer))?;
            // A table has no order, so `all` goes under the rules that are named.
            layer.levels.sort_by_key(|&(selector, _)| selector != Selector::All);
        }
        "inputs" => {
            for input in field.entries()? {
                layer.inputs.insert(input.key.to_owned(), input_range(input)?);
            }
        }
        "kernel" => {
            for (section, trial) in field.each(section::read)? {
                layer.trials.push((section.pattern.clone(), trial));
                layer.sections.push(section);
            }
        }
        "library" => layer.libraries = field.each(library::read)?,
        "exact" | "ptxas" | "nvcc" => {
            return Err(field.key_fault(format!(
                "a configuration cannot make ptxlint run a program; pass `--{}` instead",
                field.key
            )));
        }
        _ => return Err(field.unknown_key(&KEYS)),
    }
    Ok(())
}

fn read_rule(field: Field, layer: &mut Layer) -> Result<(), Invalid> {
    let selector: Selector = field.key.parse().map_err(|message: String| {
        let is_misplaced = KEYS.contains(&field.key);
        let moved = || format!("`{}` must stand above the first table of the file", field.key);
        field.key_fault(if is_misplaced { moved() } else { message })
    })?;
    if !field.value.is_table() {
        layer.levels.push((selector, level(field)?));
        return Ok(());
    }
    let own = || RULE_KEYS.iter().filter(|key| selector == Selector::Rule(key.rule));
    for entry in field.entries()? {
        match own().find(|own| own.key == entry.key) {
            Some(key) => layer.thresholds.push((key.set, (key.read)(entry)?)),
            None if entry.key == "level" => layer.levels.push((selector, level(entry)?)),
            None => {
                let known: Vec<_> = ["level"].into_iter().chain(own().map(|own| own.key)).collect();
                return Err(entry.unknown_key(&known));
            }
        }
    }
    Ok(())
}

fn input_range(field: Field) -> Result<std::ops::RangeInclusive<u64>, Invalid> {
    let [min, max] = field.keys(["min", "max"])?;
    let (min, max) = (min.map_or(Ok(0), Field::number)?, max.map_or(Ok(u64::MAX), Field::number)?);
    if min > max {
        return Err(field.fault("`min` is above `max`"));
    }
    Ok(min..=max)
}

fn level(field: Field) -> Result<Level, Invalid> {
    const ADVICE: &str = "the levels are `allow`, `warn` and `deny`";
    let word =
        field.value.as_str().ok_or_else(|| field.expected("\"allow\", \"warn\" or \"deny\""))?;
    match values::canonical(word).as_str() {
        "allow" => Ok(Level::Allow),
        "warn" => Ok(Level::Warn),
        "deny" => Ok(Level::Deny),
        _ => Err(field.fault(unknown("level", word, ["allow", "warn", "deny"], ADVICE))),
    }
}
