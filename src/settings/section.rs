//! Reads a `[[kernel]]` section of `ptxlint.toml`.

use toml::de::DeValue;

use super::field::Field;
use super::{Argument, Invalid, Number, Trial, arguments, values};
use crate::rules::policy::{Budget, GivenLaunch, OptIn, Pattern, Resource, Section};

const LAUNCH_KEYS: [&str; 9] = [
    "grid",
    "block",
    "cluster",
    "shared",
    "shared-opt-in",
    "large-cluster",
    "stack-limit",
    "heap-limit",
    "args",
];

pub fn read(table: Field) -> Result<(Section, Trial), Invalid> {
    let [Some(name), allow, budgets, parts] = table.keys(["name", "allow", "budget", "launch"])?
    else {
        return Err(
            table.fault("this section needs a `name`; write `name = \"*\"` for every kernel")
        );
    };
    let allowed = |item: Field| Ok((item.parsed(values::rule)?.name, item.location()));
    let mut section = Section {
        pattern: Pattern::new(name.string()?),
        location: name.location(),
        allow: allow.map(|rules| rules.each(allowed)).transpose()?.unwrap_or_default(),
        budgets: Vec::new(),
        launch: GivenLaunch::default(),
    };
    for field in budgets.map(Field::entries).transpose()?.unwrap_or_default() {
        section.budgets.push(budget(field)?);
    }
    let mut trial = Trial::default();
    for field in parts.map(Field::entries).transpose()?.unwrap_or_default() {
        launch_part(field, &mut section.launch, &mut trial)?;
    }
    Ok((section, trial))
}

fn budget(field: Field) -> Result<Budget, Invalid> {
    let resource = (Resource::ALL.into_iter().find(|resource| resource.key() == field.key))
        .ok_or_else(|| field.unknown_key(&Resource::ALL.map(Resource::key)))?;
    let limit = match resource {
        Resource::Registers | Resource::Instructions => field.number()?,
        Resource::SpillBytes | Resource::StackBytes | Resource::SharedBytes => field.bytes()?,
        Resource::Occupancy => field.percent()?,
    };
    Ok(Budget { resource, limit, location: field.location() })
}

fn launch_part(field: Field, launch: &mut GivenLaunch, trial: &mut Trial) -> Result<(), Invalid> {
    match field.key {
        "grid" => launch.grid = Some(field.extents()?),
        "block" => launch.block = Some(field.extents()?),
        "cluster" => launch.cluster = Some(field.extents()?),
        "shared" => launch.shared = Some(field.bytes()?),
        "shared-opt-in" => launch.shared_opt_in = Some(opt_in(field)?),
        "large-cluster" => launch.large_cluster = Some(field.boolean()?),
        "heap-limit" => trial.heap_limit = Some(field.bytes()?),
        "args" => trial.args = Some(field.each(argument)?),
        "stack-limit" => launch.stack_limit = Some(field.bytes()?),
        _ => return Err(field.unknown_key(&LAUNCH_KEYS)),
    }
    Ok(())
}

fn opt_in(field: Field) -> Result<OptIn, Invalid> {
    match field.value.as_bool() {
        Some(true) => Ok(OptIn::Enough),
        Some(false) => Ok(OptIn::No),
        None => field.bytes().map(OptIn::Bytes),
    }
}

fn argument(field: Field) -> Result<Argument, Invalid> {
    if !field.value.is_table() {
        return number(field).map(Argument::Number);
    }
    match field.keys(["buffer", "fill", "fields"])? {
        [Some(buffer), fill, None] => {
            Ok(Argument::Buffer { buffer: buffer.bytes()?, fill: fill.map(number).transpose()? })
        }
        [None, None, Some(fields)] => Ok(Argument::Struct { fields: fields.each(member)? }),
        _ => {
            Err(field.fault("an argument has either `buffer`, with `fill` if wanted, or `fields`"))
        }
    }
}

fn member(field: Field) -> Result<arguments::Field, Invalid> {
    let [Some(offset), size, Some(value)] = field.keys(["offset", "size", "value"])? else {
        return Err(field.fault("a field needs an `offset` and a `value`"));
    };
    let narrow =
        |field: Field| u32::try_from(field.number()?).map_err(|_| field.fault("too large"));
    let (offset, size) = (narrow(offset)?, size.map(narrow).transpose()?);
    Ok(arguments::Field { offset, size, value: argument(value)? })
}

fn number(field: Field) -> Result<Number, Invalid> {
    let number = match field.value {
        // An unsigned value past the signed range has the same bits.
        DeValue::Integer(integer) => i64::from_str_radix(integer.as_str(), integer.radix())
            .ok()
            .or_else(|| field.number().ok().map(u64::cast_signed))
            .map(Number::Integer),
        DeValue::Float(float) => {
            float.as_str().parse().ok().filter(|value: &f64| value.is_finite()).map(Number::Float)
        }
        DeValue::Boolean(value) => Some(Number::Integer(i64::from(*value))),
        _ => return Err(field.expected("a number")),
    };
    number.ok_or_else(|| field.fault("this is not a finite number of 64 bits"))
}
